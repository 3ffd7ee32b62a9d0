//! Deleting some dead letters of a partition: the others are copied to its end, and all before the copies is deleted.
//!
//! A copy has its original's bytes and timestamp, so every release takes the two for one entry, as it does the repeats
//! of at-least-once. Hence a kill needs no recovery: until the deletion, the partition only has more repeats.

use std::{
    collections::{BTreeMap, HashMap, HashSet},
    ops::ControlFlow,
    time::Duration,
};

use anyhow::{Context as _, bail};
use jiff::Timestamp;

use crate::{
    config::Side,
    holding::{
        HoldingTopic,
        index::{Index, second_of},
        marks,
    },
    ids::excerpt,
    kafka::{Admin, At, Partition, Range, Reader},
    record::{
        OwnedRecord, Record,
        held::{
            Entry, EntryError, EntryKey, Owner,
            entry_headers::{EntryHeaders, is_of_another},
            with_unfolded,
        },
    },
    redrive::Lock,
    stop::Stop,
    telemetry::progress,
    topics::{PlacedSender, Topics, is_nudge, roll},
};

/// The records and bytes that are gathered before any is written.
const BATCH: (usize, usize) = (4096, 8 << 20);
/// A copy takes time to reach the broker.
const TIMESTAMP_MARGIN: Duration = Duration::from_secs(600);

/// The records of one partition that are not to be carried.
#[derive(Default)]
pub struct Doomed {
    /// Entries, by `marks::key_of`.
    pub entries: HashSet<EntryKey>,
    /// Records that are no entries.
    pub offsets: HashSet<i64>,
    /// A copy from this offset on is carried all the same: it may lie in the segment that the roll has opened.
    pub before: i64,
}

/// Why no record may be deleted from the partition that has this one. Only an entry's own group can carry its marks.
pub fn obstacle(stored: &Record<'_>, entry: &Result<Entry<'_>, EntryError>, owner: Owner<'_>) -> Option<String> {
    let at = stored.offset;
    match entry {
        _ if is_of_another(stored, owner) => {
            let whose = entry.as_ref().ok().filter(|entry| entry.owner.group != owner.group);
            let name = whose.map(|entry| format!(" (`{}`)", excerpt(entry.owner.group))).unwrap_or_default();
            Some(format!(
                "it holds another group's dead letters{name}, as at offset {at}. Give each group a `deadLetter.topic` \
                 of its own"
            ))
        }
        Err(why @ EntryError::LaterFormat(_)) => Some(format!("at offset {at}, {why}")),
        _ => None,
    }
}

pub fn refusal(partition: &Partition, obstacle: &str) -> String {
    format!("nothing is deleted from {partition}: {obstacle}")
}

/// The last copy of an entry that is to be carried.
struct Kept {
    /// Of the first record with its timestamp, so that what a killed run has copied keeps its place.
    offset: i64,
    timestamp: Option<i64>,
}

/// What lies before a partition's cut.
struct Plan {
    /// From the partition's beginning to just after the roll's record.
    range: Range,
    kept: HashMap<EntryKey, Kept>,
    /// Records that are no entries, and are carried as they are.
    strays: Vec<i64>,
    /// The partition has been read up to here.
    end: i64,
}

pub struct Carrier<'a> {
    topics: &'a Topics,
    admin: &'a Admin,
    lock: &'a mut Lock,
    stop: &'a Stop,
    reader: Reader,
    sender: PlacedSender,
    /// The topic replaces or refuses any earlier timestamp.
    earliest_timestamp: i64,
}

impl<'a> Carrier<'a> {
    pub fn new(topics: &'a Topics, lock: &'a mut Lock, stop: &'a Stop) -> anyhow::Result<Self> {
        let (side, topic) = HoldingTopic::DeadLetter.place(topics.config());
        let (admin, info) = (topics.admin(side), topics.describe_anew(side, &topic)?.info);
        let earliest_timestamp = match info.max_behind_ms {
            _ if info.stamps_on_append => i64::MAX,
            Some(behind) => (Timestamp::now() + TIMESTAMP_MARGIN).as_millisecond().saturating_sub(behind),
            None => i64::MIN,
        };
        let (reader, sender) = (Reader::new(admin.cluster())?, PlacedSender::new(topics, side)?);
        Ok(Self { topics, admin, lock, stop, reader, sender, earliest_timestamp })
    }

    /// `newest` is the latest timestamp of the doomed records at least.
    pub fn delete(&mut self, doomed: &BTreeMap<i32, Doomed>, newest: i64) -> anyhow::Result<()> {
        let (side, topic) = HoldingTopic::DeadLetter.place(self.topics.config());
        let partitions: Vec<_> = doomed.keys().map(|number| Partition::new(&topic, *number)).collect();
        let Some(first) = partitions.first() else { return Ok(()) };
        // This deletes nothing, and shows a missing ACL before any entry has been copied.
        self.admin.delete_before(&first.at(0))?;
        roll(self.topics, side, &topic, &doomed.keys().copied().collect(), newest)?;

        let (mut plans, mut indexes) = (Vec::new(), Vec::new());
        for (partition, doomed) in partitions.iter().zip(doomed.values()) {
            indexes.resize_with(partition.number as usize + 1, Index::default);
            plans.push(self.plan(partition, doomed, &mut indexes[partition.number as usize])?);
        }
        marks::remove_served(&self.topics.state(), &mut indexes)?;
        for plan in plans {
            let unserved = &indexes[plan.range.partition.number as usize];
            self.carry(plan, unserved)?;
        }
        Ok(())
    }

    /// The read waits for open transactions, so the cut lies below the last stable offset.
    fn plan(&mut self, partition: &Partition, doomed: &Doomed, index: &mut Index) -> anyhow::Result<Plan> {
        let (from, end) = (self.offset(partition, At::Beginning)?, self.offset(partition, At::HighWatermark)?);
        let (owner, mut cut, mut kept, mut strays) = (self.topics.owner(), None, HashMap::new(), Vec::new());
        self.scan(&Range { partition: partition.clone(), from, to: end }, &mut |stored| {
            if is_nudge(stored) {
                cut = Some(stored.offset + 1);
                return Ok(());
            }
            with_unfolded(stored, |stored| {
                let entry = Entry::read(stored);
                if let Some(why) = obstacle(stored, &entry, owner) {
                    bail!(refusal(partition, &why));
                }
                let Some((entry, headers)) = entry.ok().zip(EntryHeaders::at(stored)) else {
                    strays.extend((!doomed.offsets.contains(&stored.offset)).then_some(stored.offset));
                    return Ok(());
                };
                let key = marks::key_of(headers.id, &entry.owes);
                if stored.offset >= doomed.before || !doomed.entries.contains(&key) {
                    index.insert(key, stored, &headers, second_of(stored));
                    if kept.get(&key).is_none_or(|earlier: &Kept| earlier.timestamp != stored.timestamp) {
                        kept.insert(key, Kept { offset: stored.offset, timestamp: stored.timestamp });
                    }
                }
                Ok(())
            })
        })?;
        let to = cut.with_context(|| format!("cannot find where {partition} has rolled: run the command again"))?;
        kept.retain(|_, kept| kept.offset < to);
        Ok(Plan { range: Range { partition: partition.clone(), from, to }, kept, strays, end })
    }

    fn carry(&mut self, Plan { range, mut kept, strays, end }: Plan, unserved: &Index) -> anyhow::Result<()> {
        let (partition, earliest) = (&range.partition, Some(self.earliest_timestamp));
        // Only its timestamp tells the copy of a served entry from a new dead letter. Without that it is left behind.
        kept.retain(|key, kept| unserved.get(*key).is_some() || kept.timestamp >= earliest);
        let carried: HashSet<_> = kept.values().map(|kept| kept.offset).chain(strays).collect();
        kept.retain(|key, _| unserved.get(*key).is_none());
        let served = kept;

        // The marks go first, so that no copy is ever without one.
        if !served.is_empty() {
            let (state, sender) = (self.topics.state(), PlacedSender::new(self.topics, Side::Destination)?);
            let offsets: HashSet<_> = served.values().map(|kept| kept.offset).collect();
            self.write_for_each(&range, &sender, &mut |stored| {
                offsets
                    .contains(&stored.offset)
                    .then(|| with_unfolded(stored, |stored| marks::mark_for_copies(&state, stored)))
                    .flatten()
            })?;
        }
        let (sender, copy) = (self.sender.clone(), |stored: &Record<'_>| {
            Record { timestamp: stored.timestamp.filter(|time| Some(*time) >= earliest), ..*stored }.to_owned_record()
        });
        self.write_for_each(&range, &sender, &mut |stored| carried.contains(&stored.offset).then(|| copy(stored)))?;

        // An entry's last copy counts, so one that has been dead-lettered anew meanwhile has to follow the served copy.
        if !served.is_empty() {
            let meanwhile = Range { from: end, to: self.offset(partition, At::HighWatermark)?, ..range.clone() };
            self.write_for_each(&meanwhile, &sender, &mut |stored| {
                let key = with_unfolded(stored, |stored| {
                    Some(marks::key_of(EntryHeaders::at(stored)?.id, &Entry::read(stored).ok()?.owes))
                });
                (served.get(&key?)?.timestamp != stored.timestamp).then(|| copy(stored))
            })?;
        }
        self.lock.renew()?;
        Ok(self.admin.delete_before(&partition.at(range.to))?)
    }

    fn offset(&self, partition: &Partition, at: At) -> anyhow::Result<i64> {
        Ok(self.admin.offsets(std::slice::from_ref(partition), at)?[0])
    }

    fn scan(&mut self, range: &Range, visit: &mut dyn FnMut(&Record<'_>) -> anyhow::Result<()>) -> anyhow::Result<()> {
        let (bar, mut visited) = (progress("carrying dead letters", Some(range.span())), Ok(()));
        self.reader.scan(std::slice::from_ref(range), &mut |stored| {
            bar.inc(1);
            visited = self.lock.go_on(self.stop).and_then(|()| visit(stored));
            if visited.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        bar.finish_and_clear();
        visited
    }

    /// Writes what `make` gives for the records of a range, in their order, and waits for the acknowledgements.
    fn write_for_each(
        &mut self,
        range: &Range,
        sender: &PlacedSender,
        make: &mut dyn FnMut(&Record<'_>) -> Option<OwnedRecord>,
    ) -> anyhow::Result<()> {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        self.scan(range, &mut |stored| {
            batch.extend(make(stored).inspect(|record| bytes += record.view().footprint()));
            if batch.len() >= BATCH.0 || bytes >= BATCH.1 {
                bytes = 0;
                sender.send(&std::mem::take(&mut batch))?;
            }
            Ok(())
        })?;
        self.lock.renew()?;
        Ok(sender.send(&batch)?)
    }
}
