//! One pass over a partition's entries. Each window of it is committed as one: outputs first, then tombstones.

use std::{ops::ControlFlow, sync::Arc, time::Instant};

use crate::{
    decision::Decision,
    holding::{
        Filter, Held, HoldingTopic, Redecider, Tally, UnreadableRecords,
        index::{EntryPlace, Index, Key},
        is_unchanged, window,
    },
    ids::Outcome,
    kafka::{Partition, Reader, Result},
    record::OwnedRecord,
    store::InForce,
    topics::Topics,
    writer::{Fence, Writer, entry_of},
};

/// The policy in force, and what an entry that it holds says of it.
pub struct Current {
    pub in_force: Arc<InForce>,
    pub held_by: String,
}

pub struct Pass {
    pub places: Vec<EntryPlace>,
    pub done: usize,
    /// Where the partition had been read to when the pass was planned.
    pub planned_at: i64,
    pub with_retries: bool,
    pub redecider: Redecider,
}

/// All that a pass works with, but for its own partition.
pub struct Bench<'a> {
    pub topics: &'a Topics,
    pub current: &'a Current,
    pub filter: &'a Filter,
    pub reader: &'a mut Reader,
    pub writer: &'a mut Writer,
    pub unreadable: &'a mut UnreadableRecords,
    pub fence: Option<Fence<'a>>,
}

impl Pass {
    /// Decides and commits the next window. After an error, what it has written may count or not.
    pub fn step(&mut self, partition: &Partition, index: &mut Index, bench: Bench<'_>) -> Result<Tally> {
        let Bench { topics, current, filter, reader, writer, unreadable, fence } = bench;
        let (done, tally) = writer.write_all(fence, &mut |writer| {
            let (started, mut tally, mut written) = (Instant::now(), Tally::default(), Ok(()));
            let done = window::read(reader, partition, &self.places[self.done..], &mut |turn, stored| {
                // It may have been discarded since the pass was planned.
                let Some(key) = stored.key.and_then(Key::of).filter(|key| index.get(*key).is_some()) else {
                    return ControlFlow::Continue(());
                };
                match Held::read(stored, turn.since) {
                    Ok(held) if filter.admits(&held) => {
                        written = self.settle(&held, topics, current, writer, &mut tally)
                    }
                    Ok(_) => {}
                    Err(why) => {
                        unreadable.report(stored, &why);
                        if index.get(key).is_some_and(|slot| slot.offset == stored.offset) {
                            index.remove(key);
                        }
                    }
                }
                let goes_on = written.is_ok() && started.elapsed() < window::MAX_TIME;
                if goes_on { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
            })?;
            written.map(|()| (done, tally))
        })?;
        self.done += done;
        Ok(tally)
    }

    fn settle(
        &self,
        held: &Held<'_>,
        topics: &Topics,
        current: &Current,
        writer: &mut Writer,
        tally: &mut Tally,
    ) -> Result<()> {
        let write = |decisions: &[Decision<'_>]| write(held, decisions, topics, current, writer, tally);
        self.redecider.redecide(&current.in_force.policy, held, write).unwrap_or_else(|cause| {
            tally.skip(&cause);
            Ok(())
        })
    }
}

/// The outputs, and then the entry's next version or its tombstone.
fn write(
    held: &Held<'_>,
    decisions: &[Decision<'_>],
    topics: &Topics,
    current: &Current,
    writer: &mut Writer,
    tally: &mut Tally,
) -> Result<()> {
    if is_unchanged(&held.entry, decisions) {
        tally.unchanged += 1;
        return Ok(());
    }
    let (side, topic) = HoldingTopic::Quarantine.place(topics.config());
    let rewritten = match decisions {
        [same] if same.outcome == Outcome::Quarantined && same.record().element == held.entry.record.element => {
            entry_of(topics.owner(), same, &current.held_by)
        }
        _ => None,
    };
    let (refusals, last) = match rewritten {
        Some(rewritten) => {
            let refusals = writer.write_outputs(decisions)?;
            if let Some(stopgap) = rewritten.stopgap_after(&held.entry) {
                writer.afterwards(side, OwnedRecord { partition: held.partition, ..stopgap.to_record(&topic) });
            }
            (refusals, rewritten.to_record(&topic))
        }
        None => (writer.write(&current.in_force, decisions)?, held.tombstone(topic)),
    };
    writer.afterwards(side, OwnedRecord { partition: held.partition, ..last });
    tally.count(decisions, &refusals);
    Ok(())
}
