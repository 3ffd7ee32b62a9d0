//! One window of a pass over a partition's entries. It is committed as one: outputs first, then tombstones.

use std::cell::RefCell;

use super::{current::Current, held_partition::HeldPartition, outcome::write};
use crate::{
    backlog::Queued,
    decision::Decision,
    holding::{Filter, Held, Redecider, Tally, UnreadableRecords, is_unchanged, window},
    ids::Reason,
    kafka::{Partition, Position, Result, Scan},
    record::held::EntryKey,
    writer::{Fence, Transport, Writer, entry_of},
};

/// All that a pass works with, but for its own partition.
pub struct PassContext<'a, T: Transport> {
    pub current: &'a Current,
    pub redecider: &'a Redecider,
    pub filter: &'a Filter,
    pub reader: &'a mut dyn Scan,
    pub writer: &'a mut Writer<T>,
    pub unreadable: &'a mut UnreadableRecords,
    pub fence: Fence<'a, T>,
}

/// Says how many entries are done with, and what has become of them. After an error, the window may count or not.
pub fn release_window<T: Transport>(partition: &mut HeldPartition, pass: PassContext<'_, T>) -> Result<(usize, Tally)> {
    let PassContext { current, redecider, filter, reader, writer, unreadable, fence } = pass;
    let backlog = RefCell::new(std::mem::take(&mut partition.backlog));
    let HeldPartition { index, horizon, .. } = &*partition;
    let (policy, places, has_selection) = (&current.in_force.policy, partition.remaining(), partition.has_selection());
    let mut damaged = Vec::new();
    let released = writer.write_window(
        Some(fence),
        |visit| {
            // Each entry is decided as if those before it had been committed.
            backlog.borrow_mut().start_trial();
            window::read(reader, &partition.partition, places, visit)
        },
        |place, stored, writer, served: &mut Served| {
            // The entry may have been discarded since the pass was planned.
            let Some((key, slot)) = stored.key.and_then(EntryKey::of).and_then(|key| Some((key, index.get(key)?)))
            else {
                return Ok(());
            };
            let held = match Held::read(stored, places[place].since) {
                Ok(held) => held,
                Err(why) => {
                    unreadable.report(stored, &why);
                    damaged.extend((slot.offset == stored.offset).then_some(key));
                    return Ok(());
                }
            };
            let (record, is_named) = (&held.entry.record, filter.admits(&held));
            let is_counted = is_named && has_selection;
            if !is_named && held.entry.reason != Reason::EarlierEventHeld.code() {
                return Ok(());
            }
            if !policy.compiled_input(record.topic).order.is_none() {
                let origin = Partition::new(record.topic, record.partition).at(record.offset);
                if backlog.borrow().is_waiting(key, policy) {
                    served.tally.unchanged += u64::from(is_counted);
                    served.deferrals.push((key, None));
                    return Ok(());
                }
                let is_committed = horizon.allows(&origin.partition, origin.offset, stored.offset);
                served.deferrals.push((key, (!is_committed).then_some(origin)));
                if !is_committed {
                    return Ok(());
                }
            }
            let (known, tally) = (backlog.borrow(), &mut served.tally);
            let redecided =
                redecider.redecide(policy, &held, Some(&known.before(&held.entry, held.partition)), |decisions| {
                    if !is_unchanged(&held.entry, decisions) && !writer.take_turn(decisions.len()) {
                        served.deferrals.pop_if(|(last, _)| *last == key);
                        return Ok(None);
                    }
                    let is_written = write(&held, decisions, current, writer, tally)?;
                    Ok(is_written.then(|| entries_left(&held, decisions)))
                });
            drop(known);
            match redecided {
                Ok(left) => {
                    left?.into_iter().for_each(|left| backlog.borrow_mut().replace(key, record, left, held.partition))
                }
                Err(cause) => tally.skip(&cause.to_string()),
            }
            Ok(())
        },
    );
    partition.backlog = backlog.into_inner();
    partition.backlog.end_trial(released.is_ok());
    for key in damaged {
        partition.index.remove(key);
        partition.backlog.remove(key);
    }
    let (entries, Served { tally, deferrals }) = released?;
    for (key, origin) in deferrals {
        match origin {
            Some(origin) => partition.deferred.insert(key, origin),
            None => partition.deferred.remove(&key),
        };
    }
    Ok((entries, tally))
}

#[derive(Default)]
struct Served {
    tally: Tally,
    /// For each entry of an ordered input: its origin, if the input's offset is not committed past that.
    deferrals: Vec<(EntryKey, Option<Position>)>,
}

/// What takes the place of an entry in its key's queue.
fn entries_left(held: &Held<'_>, decisions: &[Decision<'_>]) -> Vec<(EntryKey, Queued)> {
    let left = |decision| {
        let queued = Queued::of(decision)?;
        Some((entry_of(held.entry.owner, decision, "")?.id().key(), queued))
    };
    decisions.iter().filter_map(left).collect()
}
