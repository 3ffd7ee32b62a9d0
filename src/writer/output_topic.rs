//! What a writer knows of one topic that it writes: its settings, and what has lately gone wrong there.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use crate::{
    config::Side,
    kafka::{Error, Kind, TopicInfo},
    topics::{Described, TimestampLimits},
};

/// How long a topic that failed for no fault of a record is left alone.
const REST: Duration = Duration::from_secs(3);
/// After a refusal that nothing foretold, this many more records are probed: the next refusal may not be far.
const PROBES_AFTER_A_SURPRISE: usize = 256;

/// A topic's place among those of its writer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TopicIndex(pub usize);

#[derive(Default)]
pub enum Access {
    #[default]
    Closed,
    Open,
    /// For no fault of a record.
    Failed {
        at: Instant,
        error: Error,
    },
}

#[derive(Default)]
pub struct OutputTopic {
    pub side: Side,
    pub name: String,
    pub info: TopicInfo,
    pub timestamps: Arc<TimestampLimits>,
    pub described_at: Option<Instant>,
    pub access: Access,
    /// This many records are still to be put to the broker one at a time.
    to_probe: usize,
    /// Whether its settings may be other than they were described.
    pub has_refused: bool,
    pub is_written: bool,
}

impl OutputTopic {
    pub fn new(side: Side, name: &str) -> Self {
        Self { side, name: name.to_owned(), ..Self::default() }
    }

    pub fn learn(&mut self, Described { at, info, timestamps }: Described) {
        (self.described_at, self.info, self.timestamps) = (Some(at), info, timestamps);
    }

    pub fn is_over_limit(&self, size: usize) -> bool {
        self.info.max_message_bytes.is_some_and(|limit| size > limit)
    }

    pub fn needs_probing(&self) -> bool {
        self.to_probe > 0
    }

    pub fn probe_at_least(&mut self, records: usize) {
        self.to_probe = self.to_probe.max(records);
    }

    /// The failure for which the topic is still left alone.
    pub fn recent_failure(&self, now: Instant) -> Option<&Error> {
        match &self.access {
            Access::Failed { at, error } if now < *at + REST => Some(error),
            _ => None,
        }
    }

    /// `was_foreseen` says whether the record is over the topic's known limit.
    pub fn note_probe(&mut self, failure: Option<&Error>, was_foreseen: bool, now: Instant) {
        match failure {
            Some(Error { kind: Kind::TooLarge | Kind::Refused, .. }) if !was_foreseen => {
                self.probe_at_least(PROBES_AFTER_A_SURPRISE)
            }
            Some(error) if !error.kind.is_refusal() => self.access = Access::Failed { at: now, error: error.clone() },
            _ => self.to_probe -= 1,
        }
    }

    /// Another writer has written to this topic, so what failed here has passed.
    pub fn forget_failures(&mut self) {
        self.to_probe = 0;
        if matches!(self.access, Access::Failed { .. }) {
            self.access = Access::Closed;
        }
    }

    /// Its producer is gone.
    pub fn close(&mut self) {
        self.is_written = false;
        if matches!(self.access, Access::Open) {
            self.access = Access::Closed;
        }
    }
}
