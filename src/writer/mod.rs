//! Writes what decisions call for, under either guarantee: for live routing, release, redrive, replay and triggers.

mod entries;
mod instance;
mod ledger;
mod outlet;
mod outputs;
mod probe;

pub use entries::{entry_of, held_by};
use jiff::Timestamp;
pub use ledger::BatchNumber;
use outlet::{Inherited, Outlet, TargetId};

use crate::{
    config::Side,
    decision::Decision,
    ids::Finding,
    kafka::{Consumer, Kind, Outgoing, Placement, Position, Received, Result},
    record::{OwnedRecord, held::Entry},
    store::InForce,
    topics::Topics,
};

/// A group's offsets, committed with the writes. Under exactly-once nothing is committed if the member was replaced.
pub type Fence<'a> = (&'a Consumer, &'a [Position]);

/// An output that its topic will never take, and that was dead-lettered instead.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The place of its decision among those written.
    pub decision: usize,
    pub route_index: usize,
    pub finding: Finding,
}

/// One thread's writer. Write, then `commit`; `write_all` does both and deals with refusals.
///
/// After an error, call `recover` and write everything since the last commit again. If it was `commit` that failed,
/// other than with a refusal, it may have taken effect all the same: read back what counts before writing again.
pub struct Writer {
    topics: Topics,
    outlet: Outlet,
    quarantine: TargetId,
    dead_letter: TargetId,
    /// By the route's index. It is checked against the route's topic, which a reload can change.
    route_targets: Vec<Option<TargetId>>,
    /// The text of `held_by` for one generation of the policy.
    held_by: Option<(u64, String)>,
    afterwards: Vec<(Side, OwnedRecord)>,
}

#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    /// The event has just been read. The headers of `source`, the record that it came in, may be moved.
    Live {
        in_force: &'a InForce,
        now: Timestamp,
        source: Option<&'a Received<'a>>,
    },
    Later(&'a InForce),
    LaterOutputsOnly,
}

impl<'a> Occasion<'a> {
    /// The policy under which entries are held, if they are to be written.
    fn in_force(self) -> Option<&'a InForce> {
        match self {
            Self::Live { in_force, .. } | Self::Later(in_force) => Some(in_force),
            Self::LaterOutputsOnly => None,
        }
    }

    fn source(self) -> Option<&'a Received<'a>> {
        if let Self::Live { source, .. } = self { source } else { None }
    }

    /// In milliseconds. Only a live event's copies keep its timestamp.
    fn read_at(self) -> Option<i64> {
        if let Self::Live { now, .. } = self { Some(now.as_millisecond()) } else { None }
    }
}

impl Writer {
    /// `name` tells it from this process's other writers, such as `release`. Under exactly-once it blocks.
    pub fn new(topics: &Topics, name: &str) -> Result<Self> {
        let (config, mut outlet) = (topics.config(), Outlet::new(topics, name));
        let quarantine = outlet.target(config.quarantine.cluster, &config.quarantine_topic());
        let dead_letter = outlet.target(config.dead_letter.cluster, &config.dead_letter_topic());
        outlet.reconnect()?;
        let (route_targets, afterwards) = Default::default();
        Ok(Self { topics: topics.clone(), outlet, quarantine, dead_letter, route_targets, held_by: None, afterwards })
    }

    /// Writes the outputs of these decisions, and an entry for each that is quarantined or dead-lettered.
    /// This is for events that are released, redriven or replayed, so the outputs get a fresh timestamp.
    pub fn write(&mut self, in_force: &InForce, decisions: &[Decision<'_>]) -> Result<Vec<Refusal>> {
        self.write_decisions(Occasion::Later(in_force), decisions)
    }

    /// Writes the outputs alone, for a caller that deals with the entry itself. Refused ones are still dead-lettered.
    pub fn write_outputs(&mut self, decisions: &[Decision<'_>]) -> Result<Vec<Refusal>> {
        self.write_decisions(Occasion::LaterOutputsOnly, decisions)
    }

    /// Writes an entry to the quarantine if it has `held_by`, and else to the dead-letter topic.
    pub fn hold(&mut self, entry: &Entry<'_>) -> Result<()> {
        let target = if entry.held_by.is_some() { self.quarantine } else { self.dead_letter };
        self.outlet.open(target)?;
        entries::send_entry(&mut self.outlet, target, entry, None)
    }

    /// Writes any other record.
    pub fn send(&mut self, side: Side, record: &Outgoing<'_>) -> Result<()> {
        let target = self.outlet.target(side, record.topic);
        self.outlet.open(target)?;
        self.outlet.send(target, record, Inherited::NONE, record.size(&[]))
    }

    /// Has `commit` write this record once all else is acknowledged, or in the same transaction: a tombstone,
    /// a rewritten entry (`Entry::to_record`) or a mark (`State::record`). It goes to its `topic` and `partition`.
    pub fn afterwards(&mut self, side: Side, record: OwnedRecord) {
        self.afterwards.push((side, record));
    }

    /// Waits until all is acknowledged, and commits it with the fence's offsets. Under exactly-once, commit within
    /// some seconds of the first write, or the transaction times out.
    pub fn commit(&mut self, fence: Option<Fence<'_>>) -> Result<()> {
        self.outlet.drain()?;
        for (side, record) in std::mem::take(&mut self.afterwards) {
            let placed = Outgoing { placement: Placement::Following(record.partition), ..Outgoing::of(&record.view()) };
            self.send(side, &placed).inspect_err(|error| self.outlet.spoil(error.clone()))?;
        }
        self.outlet.drain()?;
        match fence.filter(|(_, positions)| !positions.is_empty()) {
            None if self.outlet.is_transactional() => self.outlet.commit(None),
            Some((consumer, positions)) if self.outlet.is_transactional() => {
                let member = consumer.member().inspect_err(|error| self.outlet.spoil(error.clone()))?;
                self.outlet.commit(Some((&member, positions)))
            }
            Some((consumer, positions)) => consumer.commit(positions),
            None => Ok(()),
        }
    }

    /// Discards what is not committed, and makes the writer usable again.
    pub fn recover(&mut self) -> Result<()> {
        self.abandon();
        self.outlet.reconnect()
    }

    /// Calls `write` and commits. If a topic refuses a batch it starts over, and then finds the record at fault,
    /// so `write` has to be fit to repeat. After an error the writer has been recovered, if it could be.
    pub fn write_all<T>(
        &mut self,
        fence: Option<Fence<'_>>,
        write: &mut dyn FnMut(&mut Self) -> Result<T>,
    ) -> Result<T> {
        if self.outlet.failure().is_some() {
            self.recover()?;
        }
        let mut tries = 0;
        loop {
            let error = match write(self).and_then(|written| self.commit(fence).map(|()| written)) {
                Ok(written) => return Ok(written),
                Err(error) if error.kind == Kind::Purged => self.outlet.root_failure(),
                Err(error) => error,
            };
            tries += 1;
            let was_a_batch = error.kind.is_refusal() && self.outlet.failure().is_some();
            if self.recover().is_err() || !was_a_batch || tries > 4 {
                return Err(error);
            }
        }
    }

    pub fn abandon(&mut self) {
        self.afterwards.clear();
        self.outlet.abandon();
    }

    pub fn outlet(&mut self) -> &mut Outlet {
        &mut self.outlet
    }
}
