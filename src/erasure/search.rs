//! One search of a holding topic, through all that its segments still have: entries, their earlier versions, those that
//! were released or redriven, and aborted transactions.

use std::{
    collections::{BTreeMap, HashSet},
    ops::ControlFlow,
};

use jiff::Timestamp;
use serde::Serialize;

use super::{
    carry::obstacle,
    content::{Matcher, Verdict},
};
use crate::{
    holding::{Holding, HoldingTopic, mark_of_erased, marks},
    kafka::{Range, Reader},
    quarantine::forgetting_of,
    record::{
        OwnedRecord, Record,
        held::{
            Entry, EntryKey,
            entry_headers::{is_of_another, with_original_key},
            with_unfolded,
        },
    },
    telemetry::progress,
    topics::{Topics, is_nudge},
};

/// So many of the records that could not be decoded are named.
const MAX_UNDECODED: usize = 1000;

/// A record that matches.
pub struct Match {
    pub offset: i64,
    /// Whether `list` shows it, and no earlier search has counted it.
    pub is_live: bool,
    /// In the quarantine its key, and among the dead letters what its copies have in common.
    pub key: Option<EntryKey>,
    /// None for a record that is damaged or foreign.
    pub entry: Option<MatchedEntry>,
    /// In the quarantine.
    pub tombstone: Option<OwnedRecord>,
}

pub struct MatchedEntry {
    pub origin: String,
    pub reason: String,
    /// For the state topic.
    pub mark: OwnedRecord,
    pub forgetting: Vec<OwnedRecord>,
}

#[derive(Clone, Serialize)]
pub struct Undecoded {
    /// `TOPIC/PARTITION/OFFSET` on the holding topic.
    pub at: String,
    pub origin: Option<String>,
    pub cause: String,
}

/// What one search has found.
#[derive(Default)]
pub struct Found {
    /// By partition.
    pub matches: BTreeMap<i32, Vec<Match>>,
    /// The latest timestamp of any record, in milliseconds.
    pub newest: i64,
}

/// Each search goes on where the last has ended.
pub struct Search {
    pub shelf: HoldingTopic,
    /// By partition.
    pub searched_to: BTreeMap<i32, i64>,
    /// The partitions of the dead letters from which nothing may be deleted, and why.
    pub obstacles: BTreeMap<i32, String>,
    /// The place of the first matching record that is not this config's to delete, and how many there are.
    pub strangers: Option<(String, u64)>,
    pub undecoded: Vec<Undecoded>,
    /// By entry, so that neither a copy nor a later version counts again.
    undecoded_ids: HashSet<Result<EntryKey, (i32, i64)>>,
    /// An entry goes with all its versions, even if only the cause of one has the text.
    matched: HashSet<EntryKey>,
    /// An entry that a release has written again is not counted again.
    counted: HashSet<(i32, Option<EntryKey>)>,
}

impl Search {
    pub fn new(shelf: HoldingTopic) -> Self {
        let (searched_to, obstacles, strangers, undecoded, undecoded_ids, matched, counted) = Default::default();
        Self { shelf, searched_to, obstacles, strangers, undecoded, undecoded_ids, matched, counted }
    }

    pub fn undecoded_count(&self) -> usize {
        self.undecoded_ids.len()
    }

    /// Adds to `found`, and looks again at which of all its matches are live. `go_on` is called for each record, and
    /// its error ends the search.
    pub fn advance(
        &mut self,
        topics: &Topics,
        matcher: &Matcher<'_>,
        found: &mut Found,
        go_on: &mut dyn FnMut() -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        let mut holding = Holding::open(topics, self.shelf)?;
        let unsearched = |range: &Range| {
            let searched_to = self.searched_to.insert(range.partition.number, range.to);
            Range { from: range.from.max(searched_to.unwrap_or_default()), ..range.clone() }
        };
        let ranges: Vec<_> = holding.ranges().iter().map(unsearched).collect();
        let bar = progress("searching", Some(ranges.iter().map(Range::span).sum()));
        let mut went_on = Ok(());
        let cluster = topics.admin(self.shelf.place(topics.config()).0).cluster();
        Reader::of_all_written(cluster)?.scan(&ranges, &mut |stored| {
            bar.inc(1);
            found.newest = found.newest.max(stored.timestamp.unwrap_or_default());
            if let Some(matched) = with_unfolded(stored, |stored| self.examine(stored, topics, matcher)) {
                self.matched.extend(matched.key);
                found.matches.entry(stored.partition).or_default().push(matched);
            }
            went_on = go_on();
            if went_on.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        bar.finish_and_clear();
        went_on?;
        if !found.matches.is_empty() {
            let plan = holding.plan()?;
            for (partition, matches) in &mut found.matches {
                let live: HashSet<_> = plan[*partition as usize].iter().map(|place| place.offset).collect();
                for matched in matches.iter().filter(|matched| matched.is_live) {
                    self.counted.remove(&(*partition, matched.key));
                }
                for matched in matches {
                    matched.is_live = live.contains(&matched.offset) && self.counted.insert((*partition, matched.key));
                }
            }
        }
        Ok(())
    }

    fn examine(&mut self, stored: &Record<'_>, topics: &Topics, matcher: &Matcher<'_>) -> Option<Match> {
        let is_quarantine = self.shelf == HoldingTopic::Quarantine;
        if is_nudge(stored) || is_quarantine && stored.value.is_none() {
            return None;
        }
        let entry = Entry::read(stored);
        if !is_quarantine && let Some(why) = obstacle(stored, &entry, topics.owner()) {
            self.obstacles.entry(stored.partition).or_insert(why);
        }
        let (entry, is_own) = (entry.ok(), !is_of_another(stored, topics.owner()));
        let key = match is_quarantine {
            true => stored.key.and_then(EntryKey::of),
            false => entry.as_ref().map(|entry| marks::key_of(entry.id().as_str(), &entry.owes)),
        };
        let verdict = match &entry {
            _ if key.is_some_and(|key| self.matched.contains(&key)) => Verdict::Matches,
            Some(entry) => matcher.judge_entry(entry),
            None => matcher.judge(&with_original_key(stored)),
        };
        match verdict {
            Verdict::Undecoded(cause) if is_own => {
                let is_new = self.undecoded_ids.insert(key.ok_or((stored.partition, stored.offset)));
                if is_new && self.undecoded.len() < MAX_UNDECODED {
                    let origin = entry.map(|entry| entry.record.origin().text());
                    self.undecoded.push(Undecoded { at: stored.origin().text(), origin, cause });
                }
                None
            }
            Verdict::Clean | Verdict::Undecoded(_) => None,
            // A foreign record's tombstone would keep its key, which may be what is to go.
            Verdict::Matches if !is_own || is_quarantine && key.is_none() => {
                self.strangers.get_or_insert_with(|| (stored.origin().text(), 0)).1 += 1;
                None
            }
            Verdict::Matches => Some(Match {
                offset: stored.offset,
                is_live: false,
                key,
                entry: entry.map(|entry| MatchedEntry {
                    origin: entry.record.origin().text(),
                    reason: entry.reason.to_owned(),
                    mark: mark_of_erased(&topics.state(), &entry, Timestamp::now()),
                    forgetting: forgetting_of(topics, &entry),
                }),
                tombstone: is_quarantine
                    .then(|| Record { timestamp: None, value: None, headers: &[], ..*stored }.to_owned_record()),
            }),
        }
    }
}
