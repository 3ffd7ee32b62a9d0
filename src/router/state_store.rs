//! A service's one way to the state topic: a view that is kept up to date, and writes that nobody has to wait for.

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, mpsc},
    thread,
    time::Duration,
};

use serde::Serialize;

use super::Topics;
use crate::{
    config::Side,
    kafka::{Error, Outgoing, Result, Sender, StateView},
    telemetry::Throttle,
};

/// For one write, and for the last ones at a stop.
const PATIENCE: Duration = Duration::from_secs(8);
/// What a redrive has marked is left out: it can be millions of records.
const KEPT: &[&str] = &["bookmark/", "start/", "trigger/"];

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
    later: mpsc::Sender<Errand>,
}

#[derive(Clone)]
struct Output {
    topics: Topics,
    sender: Sender,
}

enum Errand {
    Write(String, Vec<u8>),
    /// Answer once all before has been tried.
    Flush(mpsc::Sender<()>),
}

impl StateStore {
    pub fn new(topics: &Topics) -> Result<Self> {
        let sender = Sender::new(topics.admin(Side::Destination).cluster(), PATIENCE)?;
        let (output, (later, errands)) = (Output { topics: topics.clone(), sender }, mpsc::channel());
        let writer = output.clone();
        (thread::Builder::new().name("state".into()).spawn(move || writer.keep_writing(&errands)))
            .map_err(|error| Error::other(format!("cannot start a thread: {error}")))?;
        Ok(Self { view: Arc::new(Mutex::new(StateView::new(topics.state(), KEPT))), output, later })
    }

    /// The topic as it is now. It blocks, and so does every other call until the view is dropped.
    pub fn read(&self) -> Result<MutexGuard<'_, StateView>> {
        let mut view = self.view.lock().expect("no panic holds it");
        view.refresh()?;
        Ok(view)
    }

    /// Waits for the acknowledgement.
    pub fn write(&self, records: &StateRecords) -> Result<()> {
        self.output.write(records)
    }

    /// Returns at once. The write is tried until it succeeds, or a later value of its key replaces it.
    pub fn write_later(&self, key: String, value: Vec<u8>) {
        let _ = self.later.send(Errand::Write(key, value));
    }

    /// Gives what `write_later` has been handed some seconds to be written.
    pub fn flush(&self) {
        let (done, is_done) = mpsc::channel();
        let _ = self.later.send(Errand::Flush(done));
        let _ = is_done.recv_timeout(PATIENCE);
    }
}

impl Output {
    fn write(&self, records: &StateRecords) -> Result<()> {
        if records.is_empty() {
            return Ok(());
        }
        let state = self.topics.state();
        let records: Vec<_> = records.iter().map(|(key, value)| state.record(key, Some(value))).collect();
        self.topics.ensure(Side::Destination, &records[0].topic)?;
        self.sender.send_blocking(&records.iter().map(|record| Outgoing::of(&record.view())).collect::<Vec<_>>())
    }

    fn keep_writing(&self, errands: &mpsc::Receiver<Errand>) {
        let (throttle, mut unwritten) = (Throttle::default(), StateRecords::new());
        loop {
            let first = match errands.recv_timeout(Duration::from_secs(2)) {
                Err(mpsc::RecvTimeoutError::Disconnected) => return,
                received => received.ok(),
            };
            let mut waiting = Vec::new();
            for errand in first.into_iter().chain(errands.try_iter()) {
                match errand {
                    Errand::Write(key, value) => drop(unwritten.insert(key, value)),
                    Errand::Flush(done) => waiting.push(done),
                }
            }
            match self.write(&unwritten) {
                Ok(()) => unwritten.clear(),
                Err(error) if throttle.admit("").is_some() => tracing::warn!("the state topic lags: {error}"),
                Err(_) => {}
            }
            waiting.into_iter().for_each(|done| _ = done.send(()));
        }
    }
}
