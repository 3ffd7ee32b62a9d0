//! A service's one way to the state topic: a view that is kept up to date, and writes that nobody has to wait for.
//! If the topic is deleted, what the view has is written again.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, mpsc},
    thread,
    time::{Duration, Instant},
};

use serde::Serialize;

use super::Topics;
use crate::{
    config::Side,
    kafka::{Error, Outgoing, Result, Sender, StateView},
    telemetry::Throttle,
};

/// For one write, and for the last ones at a stop.
const WRITE_TIMEOUT: Duration = Duration::from_secs(8);
/// A producer takes a second or two to hear of a topic that has been created again.
const LAST_TRIES: Duration = Duration::from_secs(3);
const LOOK_EVERY: Duration = Duration::from_secs(5);
/// What a redrive or a repair has marked is left out: it can be millions of records.
const KEPT: &[&str] = &[
    "bookmark/",
    "identities/",
    "ignore/",
    "in-force/",
    "include/",
    "probation/",
    "probation-outline/",
    "start/",
    "trigger/",
];

/// Values by their keys.
pub type StateRecords = BTreeMap<String, Vec<u8>>;

pub fn state_value(value: &impl Serialize) -> Vec<u8> {
    serde_json::to_vec(value).expect("it is plain data")
}

/// Cheap to clone.
#[derive(Clone)]
pub struct StateStore {
    view: Arc<Mutex<StateView>>,
    output: Output,
    later: mpsc::Sender<Request>,
}

#[derive(Clone)]
struct Output {
    topics: Topics,
    sender: Sender,
}

enum Request {
    /// None deletes the key.
    Write(String, Option<Vec<u8>>),
    /// Read what has just been written, so that it can be restored.
    Look,
    /// Answer once all before has been written, or tried for `LAST_TRIES`.
    Flush(mpsc::Sender<()>),
}

impl StateStore {
    pub fn new(topics: &Topics) -> Result<Self> {
        let sender = Sender::new(topics.admin(Side::Destination).cluster(), WRITE_TIMEOUT)?;
        let (output, (later, requests)) = (Output { topics: topics.clone(), sender }, mpsc::channel());
        let view = Arc::new(Mutex::new(StateView::new(topics.state(), KEPT)));
        let writer = BackgroundWriter { output: output.clone(), view: view.clone(), unwritten: BTreeMap::new() };
        (thread::Builder::new().name("state".into()).spawn(move || writer.run(&requests)))
            .map_err(|error| Error::other(format!("cannot start a thread: {error}")))?;
        Ok(Self { view, output, later })
    }

    /// The topic as it is now. It blocks, and so does every other call until the view is dropped.
    pub fn read(&self) -> Result<MutexGuard<'_, StateView>> {
        refreshed(&self.view)
    }

    /// The topic as it was last read. It blocks other calls as `read` does.
    pub fn as_last_read(&self) -> MutexGuard<'_, StateView> {
        self.view.lock().expect("no panic holds it")
    }

    /// Waits for the acknowledgement.
    pub fn write(&self, records: &StateRecords) -> Result<()> {
        self.output.write(records.iter().map(|(key, value)| (key, Some(value))))?;
        let _ = self.later.send(Request::Look);
        Ok(())
    }

    /// Returns at once. The write is tried until it succeeds, or a later value of its key replaces it.
    pub fn write_later(&self, key: String, value: Vec<u8>) {
        let _ = self.later.send(Request::Write(key, Some(value)));
    }

    /// As `write_later`.
    pub fn delete_later(&self, key: String) {
        let _ = self.later.send(Request::Write(key, None));
    }

    /// Gives what `write_later` has been handed some seconds to be written.
    pub fn flush(&self) {
        let (done, is_done) = mpsc::channel();
        let _ = self.later.send(Request::Flush(done));
        let _ = is_done.recv_timeout(WRITE_TIMEOUT);
    }
}

impl Output {
    fn write<'r>(&self, records: impl Iterator<Item = (&'r String, Option<&'r Vec<u8>>)>) -> Result<()> {
        let state = self.topics.state();
        let records: Vec<_> = records.map(|(key, value)| state.record(key, value.map(Vec::as_slice))).collect();
        if records.is_empty() {
            return Ok(());
        }
        // A write to a deleted topic would wait out its whole time-out.
        self.topics.describe_anew(Side::Destination, &records[0].topic)?;
        self.sender.send_blocking(&records.iter().map(|record| Outgoing::of(&record.view())).collect::<Vec<_>>())
    }
}

fn refreshed(view: &Mutex<StateView>) -> Result<MutexGuard<'_, StateView>> {
    let mut view = view.lock().expect("no panic holds it");
    view.refresh()?;
    Ok(view)
}

/// The thread that writes in the background, and restores a deleted topic.
struct BackgroundWriter {
    output: Output,
    view: Arc<Mutex<StateView>>,
    unwritten: BTreeMap<String, Option<Vec<u8>>>,
}

impl BackgroundWriter {
    fn run(mut self, requests: &mpsc::Receiver<Request>) {
        let (throttle, mut flushes, mut rest) = (Throttle::default(), Vec::new(), LOOK_EVERY);
        loop {
            let first = match requests.recv_timeout(rest) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            for request in first.into_iter().chain(requests.try_iter()) {
                match request {
                    Request::Write(key, value) => drop(self.unwritten.insert(key, value)),
                    Request::Look => {}
                    Request::Flush(done) => flushes.push((done, Instant::now())),
                }
            }
            let result = self.write_and_restore(&throttle);
            if let Err(error) = &result
                && throttle.admit("lag").is_some()
            {
                tracing::warn!("the state topic lags: {error}");
            }
            for (done, _) in flushes.extract_if(.., |(_, asked)| result.is_ok() || asked.elapsed() > LAST_TRIES) {
                let _ = done.send(());
            }
            rest = if result.is_ok() { LOOK_EVERY } else { Duration::from_secs(1) };
        }
    }

    fn write_and_restore(&mut self, throttle: &Throttle) -> Result<()> {
        self.output.write(self.unwritten.iter().map(|(key, value)| (key, value.as_ref())))?;
        self.unwritten.clear();
        let lost = refreshed(&self.view)?.lost();
        if !lost.is_empty() && throttle.admit("deleted").is_some() {
            tracing::warn!(
                "the state topic was deleted, so its bookmarks and the triggers' histories are written again"
            );
        }
        self.output.write(lost.iter().map(|(key, value)| (key, Some(value))))
    }
}
