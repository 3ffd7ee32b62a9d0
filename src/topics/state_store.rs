//! A service's one way to the state topic: a view that is kept up to date, and writes that nobody has to wait for.
//! If the topic is deleted, what the view has is written again.

use std::{
    cell::Cell,
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, mpsc},
    thread,
    time::{Duration, Instant},
};

use serde::Serialize;

use super::Topics;
use crate::{
    config::Side,
    kafka::{Error, Outgoing, Result, Sender, StateView, TopicId},
    telemetry::Throttle,
};

/// For one write, and for the last ones at a stop.
const WRITE_TIMEOUT: Duration = Duration::from_secs(8);
/// For how long a stop tries again what fails.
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
    shared: Arc<Shared>,
    later: mpsc::Sender<Request>,
}

struct Shared {
    topics: Topics,
    view: Mutex<StateView>,
    /// With the id of the topic that it last wrote to.
    sender: Mutex<(Sender, Option<TopicId>)>,
}

enum Request {
    /// None deletes the key.
    Write(String, Option<Vec<u8>>),
    /// Answer once all before has been written, or tried for `LAST_TRIES`.
    Flush(mpsc::Sender<()>),
}

impl StateStore {
    pub fn new(topics: &Topics) -> Result<Self> {
        let (view, sender) =
            (Mutex::new(StateView::new(topics.state(), KEPT)), Mutex::new((new_sender(topics)?, None)));
        let (shared, (later, requests)) = (Arc::new(Shared { topics: topics.clone(), view, sender }), mpsc::channel());
        let writer = BackgroundWriter { shared: shared.clone(), unwritten: BTreeMap::new() };
        (thread::Builder::new().name("state".into()).spawn(move || writer.run(&requests)))
            .map_err(|error| Error::other(format!("cannot start a thread: {error}")))?;
        Ok(Self { shared, later })
    }

    /// The topic as it is now. It blocks, and so does every other call until the view is dropped.
    pub fn read(&self) -> Result<MutexGuard<'_, StateView>> {
        self.shared.refreshed_view()
    }

    /// The topic as it was last read. It blocks other calls as `read` does.
    pub fn as_last_read(&self) -> MutexGuard<'_, StateView> {
        self.shared.view()
    }

    /// Waits for the acknowledgement. The caller holds no view.
    pub fn write(&self, records: &StateRecords) -> Result<()> {
        self.shared.write(records.iter().map(|(key, value)| (key, Some(&value[..]))))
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
        if is_done.recv_timeout(WRITE_TIMEOUT).is_err() {
            tracing::warn!("the state topic does not answer, so it may lack the last bookmarks and histories");
        }
    }
}

fn new_sender(topics: &Topics) -> Result<Sender> {
    Sender::new(topics.admin(Side::Destination).cluster(), WRITE_TIMEOUT)
}

impl Shared {
    fn view(&self) -> MutexGuard<'_, StateView> {
        self.view.lock().expect("no panic holds it")
    }

    fn refreshed_view(&self) -> Result<MutexGuard<'_, StateView>> {
        let mut view = self.view();
        view.refresh()?;
        Ok(view)
    }

    fn write<'r>(&self, values: impl Iterator<Item = (&'r String, Option<&'r [u8]>)> + Clone) -> Result<()> {
        let state = self.topics.state();
        let records: Vec<_> = values.clone().map(|(key, value)| state.record(key, value)).collect();
        let Some(first) = records.first() else { return Ok(()) };
        let is_deleted = Cell::new(false);
        let send = || {
            // This creates a topic that is gone.
            self.topics.describe_anew(Side::Destination, &first.topic)?;
            let id = state.topic_id()?;
            let is_futile = || {
                is_deleted.set(state.is_deleted(id.as_ref()));
                is_deleted.get()
            };
            let outgoing: Vec<_> = records.iter().map(|record| Outgoing::of(&record.view())).collect();
            self.sender_for(id.as_ref())?.send_blocking_unless(&is_futile, &outgoing)
        };
        send().or_else(|error| if is_deleted.get() { send() } else { Err(error) })?;
        let mut view = self.view();
        values.for_each(|(key, value)| view.note_written(key, value));
        Ok(())
    }

    /// A producer takes seconds to hear of a topic that has been created again, and may still hold the old one's records.
    fn sender_for(&self, id: Option<&TopicId>) -> Result<Sender> {
        let (sender, last_id) = &mut *self.sender.lock().expect("no panic holds it");
        if TopicId::differ(last_id.as_ref(), id) {
            *sender = new_sender(&self.topics)?;
        }
        *last_id = id.cloned().or(last_id.take());
        Ok(sender.clone())
    }
}

/// The thread that writes in the background, and restores a deleted topic.
struct BackgroundWriter {
    shared: Arc<Shared>,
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
        self.shared.write(self.unwritten.iter().map(|(key, value)| (key, value.as_deref())))?;
        self.unwritten.clear();
        let lost = self.shared.refreshed_view()?.lost();
        if !lost.is_empty() && throttle.admit("deleted").is_some() {
            tracing::warn!(
                "the state topic was deleted, so its bookmarks and the triggers' histories are written again"
            );
        }
        self.shared.write(lost.iter().map(|(key, value)| (key, Some(&value[..]))))
    }
}
