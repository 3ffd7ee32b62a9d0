//! Checks that run side by side, and are not waited for past their time.

use std::{
    sync::mpsc::{self, Receiver, RecvTimeoutError},
    thread,
    time::{Duration, Instant},
};

use super::finding::{Finding, Subject};
use crate::context::STACK_BYTES;

/// A thread that is late is left behind: librdkafka's calls cannot be cancelled.
pub struct Job<T> {
    subject: Subject,
    answer: Receiver<T>,
    patience: Duration,
    started: Instant,
}

impl<T: Send + 'static> Job<T> {
    pub fn start(subject: Subject, patience: Duration, work: impl FnOnce() -> T + Send + 'static) -> Self {
        let (give, answer) = mpsc::sync_channel(1);
        // A thread that cannot start drops `give`, which `wait` reports.
        let _ = thread::Builder::new().name("doctor".into()).stack_size(STACK_BYTES).spawn(move || give.send(work()));
        Self { subject, answer, patience, started: Instant::now() }
    }

    pub fn wait(self) -> Result<T, Finding> {
        self.answer.recv_timeout(self.patience.saturating_sub(self.started.elapsed())).map_err(|error| match error {
            RecvTimeoutError::Timeout => self.subject.failed(
                format!("no answer came within {:?}", self.patience),
                "See that it runs and can be reached from here, or raise --timeout.",
            ),
            RecvTimeoutError::Disconnected => self.subject.failed("the check broke off", "Run it again."),
        })
    }
}

impl Job<Vec<Finding>> {
    pub fn findings(self) -> Vec<Finding> {
        self.wait().unwrap_or_else(|late| vec![late])
    }
}
