//! Reading a holding topic as it is now, outside any group.

use std::{fmt::Display, ops::ControlFlow};

use super::{
    Filter, Held, Tally,
    index::{EntryPlace, Index, second_of},
    marks, window,
};
use crate::{
    config::{Config, Side},
    kafka,
    kafka::{At, Range, Reader},
    record::{
        Record,
        held::{Entry, EntryKey, Owner, entry_headers::EntryHeaders, with_unfolded},
    },
    telemetry::{Throttle, progress, quarantine::METRICS},
    topics::{Topics, is_nudge},
    writer::{Fence, Producers, Writer},
};

/// One of the two holding topics.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HoldingTopic {
    Quarantine,
    DeadLetter,
}

impl HoldingTopic {
    pub fn place(self, config: &Config) -> (Side, String) {
        match self {
            Self::Quarantine => (config.quarantine.cluster, config.quarantine_topic()),
            Self::DeadLetter => (config.dead_letter.cluster, config.dead_letter_topic()),
        }
    }
}

/// Reports the records of a holding topic that are no entries, without flooding the log.
#[derive(Default)]
pub struct UnreadableRecords {
    reported: usize,
    throttle: Throttle,
}

impl UnreadableRecords {
    const ALWAYS_REPORTED: usize = 20;

    pub fn report(&mut self, stored: &Record<'_>, why: &dyn Display) {
        METRICS.unreadable.inc();
        self.reported += 1;
        if self.reported <= Self::ALWAYS_REPORTED || self.throttle.admit("").is_some() {
            let so_far = (self.reported > Self::ALWAYS_REPORTED).then_some(self.reported);
            tracing::warn!(so_far, "the record at {} is left alone: {why}", stored.origin());
        }
    }
}

/// Notes one record of the quarantine in its partition's index, and gives what it was if it is an entry of `owner`.
/// It takes a new entry at a glance, so that one may yet prove damaged.
pub fn follow<'a>(
    index: &mut Index,
    stored: &Record<'a>,
    owner: Owner<'_>,
    unreadable: &mut UnreadableRecords,
) -> Option<EntryHeaders<'a>> {
    let key = stored.key.and_then(EntryKey::of);
    if stored.value.is_none() {
        index.remove(key?);
        return None;
    }
    let headers = EntryHeaders::at(stored)
        .filter(|headers| headers.held_by.is_some() && stored.key == Some(headers.id.as_bytes()));
    let Some((key, headers)) = key.zip(headers) else {
        unreadable.report(
            stored,
            &with_unfolded(stored, |stored| Entry::read(stored).err())
                .map_or_else(|| "it is a dead letter".to_owned(), |why| why.to_string()),
        );
        return None;
    };
    if headers.owner != owner {
        return None;
    }
    if let Some(earlier) = index.insert(key, stored, &headers, second_of(stored)) {
        if let Some(why) = with_unfolded(stored, |stored| Entry::read(stored).err()) {
            unreadable.report(stored, &why);
            index.put(key, earlier);
            return None;
        }
        index.insert(key, stored, &headers, earlier.since);
    }
    Some(headers)
}

/// This config's entries on one holding topic, up to where it ended when it was opened.
pub struct Holding {
    topics: Topics,
    shelf: HoldingTopic,
    ranges: Vec<Range>,
    reader: Reader,
    unreadable: UnreadableRecords,
}

impl Holding {
    /// A topic that does not exist is empty.
    pub fn open(topics: &Topics, shelf: HoldingTopic) -> kafka::Result<Self> {
        let (side, topic) = shelf.place(topics.config());
        let admin = topics.admin(side);
        let ranges = admin.ranges(&topic, At::Beginning, At::HighWatermark)?;
        let reader = Reader::new(admin.cluster())?;
        Ok(Self { topics: topics.clone(), shelf, ranges, reader, unreadable: UnreadableRecords::default() })
    }

    /// One for each partition, in their order.
    pub fn ranges(&self) -> &[Range] {
        &self.ranges
    }

    /// Whether the topic has no record at all.
    pub fn is_blank(&self) -> bool {
        self.ranges.iter().all(|range| range.span() == 0)
    }

    /// Visits each entry that is still held and that `filter` admits, in source order.
    pub fn for_each(
        &mut self,
        filter: &Filter,
        visit: &mut dyn FnMut(&Held<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let plan = self.plan()?;
        let bar = progress("reading entries", Some(plan.iter().map(|places| places.len() as u64).sum()));
        let mut visited = Ok(());
        for (partition, places) in plan.iter().enumerate() {
            let mut rest = &places[..];
            while !rest.is_empty() && visited.is_ok() {
                let done =
                    window::read(&mut self.reader, &self.ranges[partition].partition, rest, &mut |place, stored| {
                        visited = admitted(stored, &rest[place], filter, &mut self.unreadable)
                            .map_or(Ok(()), |held| visit(&held));
                        if visited.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
                    })?;
                rest = &rest[done..];
                bar.inc(done as u64);
            }
        }
        bar.finish_and_clear();
        visited
    }

    /// Visits the entries at these partitions and offsets, unless they have been compacted away.
    pub fn read_at(&mut self, places: &[(i32, i64)], visit: &mut dyn FnMut(&Held<'_>)) -> kafka::Result<()> {
        for Range { partition, from, to } in &self.ranges {
            let own =
                places.iter().filter(|(number, offset)| *number == partition.number && (*from..*to).contains(offset));
            let mut own: Vec<_> = own.map(|&(_, offset)| EntryPlace { offset, since: 0, kibibytes: 0 }).collect();
            // In the log's order, no record has to be kept for its turn.
            own.sort_unstable_by_key(|place| place.offset);
            let mut rest = &own[..];
            while !rest.is_empty() {
                let done = window::read(&mut self.reader, partition, rest, &mut |_, stored| {
                    Held::read(stored, second_of(stored)).iter().for_each(&mut *visit);
                    ControlFlow::Continue(())
                })?;
                rest = &rest[done..];
            }
        }
        Ok(())
    }

    /// For each partition, the entries that are still held, in source order.
    pub fn plan(&mut self) -> kafka::Result<Vec<Vec<EntryPlace>>> {
        let Self { topics, shelf, ranges, reader, unreadable } = self;
        let mut indexes: Vec<_> = ranges.iter().map(|_| Index::default()).collect();
        let (owner, bar) = (topics.owner(), progress("finding entries", Some(ranges.iter().map(Range::span).sum())));
        reader.scan(ranges, &mut |stored| {
            let index = &mut indexes[stored.partition as usize];
            bar.inc(1);
            if *shelf == HoldingTopic::Quarantine {
                follow(index, stored, owner, unreadable);
                return ControlFlow::Continue(());
            }
            with_unfolded(stored, |stored| match (Entry::read(stored), EntryHeaders::at(stored)) {
                (Ok(entry), Some(headers)) if entry.owner == owner => {
                    index.insert(marks::key_of(headers.id, &entry.owes), stored, &headers, second_of(stored));
                }
                (Ok(_), _) => {}
                (Err(_), _) if is_nudge(stored) => {}
                (Err(why), _) => unreadable.report(stored, &why),
            });
            ControlFlow::Continue(())
        })?;
        bar.finish_and_clear();
        if *shelf == HoldingTopic::DeadLetter && indexes.iter().any(|index| index.oldest().is_some()) {
            marks::remove_served(&topics.state(), &mut indexes)?;
        }
        Ok(indexes.into_iter().map(|index| index.in_source_order(&|_, _| true)).collect())
    }

    /// Has `serve` write what one window of these entries calls for, and commits that. Says how many are done with.
    pub fn write_window(
        &mut self,
        (partition, places): (usize, &[EntryPlace]),
        filter: &Filter,
        (writer, fence): (&mut Writer, Fence<'_, Producers>),
        serve: &mut dyn FnMut(&Held<'_>, &mut Writer, &mut Tally) -> kafka::Result<()>,
    ) -> kafka::Result<(usize, Tally)> {
        let Self { reader, ranges, unreadable, .. } = self;
        writer.write_window(
            Some(fence),
            |visit| window::read(reader, &ranges[partition].partition, places, visit),
            |place, stored, writer, tally| {
                admitted(stored, &places[place], filter, unreadable).map_or(Ok(()), |held| serve(&held, writer, tally))
            },
        )
    }
}

fn admitted<'a>(
    stored: &Record<'a>,
    place: &EntryPlace,
    filter: &Filter,
    unreadable: &mut UnreadableRecords,
) -> Option<Held<'a>> {
    Held::read(stored, place.since)
        .map_err(|why| unreadable.report(stored, &why))
        .ok()
        .filter(|held| filter.admits(held))
}
