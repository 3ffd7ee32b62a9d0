//! After a failed write: giving up all that is not safe, reconnecting, and reading it again.

use std::time::{Duration, Instant};

use super::{Assignment, Command, phase::Outage};
use crate::{
    kafka::{Error, Partition, Result},
    router::input_partition::Event::{Rewind, Suspected},
    writer::WriterMachine,
};

/// With no acknowledgement for this long, the partitions are said to wait.
const REPORT_AFTER: Duration = Duration::from_secs(5);

impl Assignment {
    #[cold]
    pub(super) fn go_back(&mut self, cause: Error, writer: &WriterMachine, now: Instant) {
        if !writer.is_transactional() {
            self.advance(writer, now);
        }
        self.commands.push_back(Command::Purge(cause.clone()));
        for place in 0..self.partitions.len() {
            // A job on the sidetrack rests on nothing of this writer.
            if self.partitions[place].job().is_some() {
                continue;
            }
            if cause.kind.is_refusal() && self.partitions[place].has_pending() {
                self.tell(place, Suspected, now);
            }
            self.tell(place, Rewind { committed: None }, now);
        }
        self.unsettled_since = None;
        self.outage.fail(cause, now);
    }

    /// A transaction whose commit failed may have been committed all the same. The new producer has settled that.
    pub(super) fn read_back(&mut self, reconnected: Result<()>, writer: &WriterMachine, now: Instant) {
        if reconnected.is_err() || !writer.is_transactional() {
            return self.resume(reconnected.map(|()| Vec::new()), now);
        }
        let unsure = self.partitions.iter().filter(|one| one.job().is_none() && !one.is_halted());
        self.commands.push_back(Command::ReadOffsets(unsure.map(|one| one.partition.clone()).collect()));
    }

    pub(super) fn resume(&mut self, committed: Result<Vec<(Partition, Option<i64>)>>, now: Instant) {
        match committed {
            Ok(all) => {
                for (partition, committed) in all {
                    let Some(place) = self.place_of(&partition.topic, partition.number) else { continue };
                    self.tell(place, Rewind { committed }, now);
                }
                self.outage.reconnect();
            }
            Err(error) => {
                self.commands.push_back(Command::FailWriter(error.clone()));
                self.outage.fail(error, now);
            }
        }
    }

    /// Why the worker cannot write at all, and for how long it has been so.
    pub fn held_up(&self, writer: &WriterMachine, now: Instant) -> Option<(Error, Duration)> {
        match (&self.outage, self.unsettled_for(now)) {
            (Outage::Down { error, since, failures: 2.., .. }, _) => Some((error.clone(), now - *since)),
            (_, unsettled) => (unsettled > REPORT_AFTER).then(|| (writer.unacknowledged_error().clone(), unsettled)),
        }
    }
}
