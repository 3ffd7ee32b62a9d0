//! An erasure from both holding topics: search, remove, and search again until nothing new is found.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::{Duration, Instant},
};

use anyhow::{bail, ensure};
use serde::Serialize;
use serde_json::json;

use super::{
    carry::{Carrier, Doomed, refusal},
    content::{Matcher, Wanted},
    search::{Found, Match, Search, Undecoded},
};
use crate::{
    config::Side,
    holding::{HoldingTopic, INTERRUPTED, MAX_NAMED},
    kafka::Partition,
    quarantine::Ending,
    redrive::Lock,
    stop::Stop,
    telemetry::AuditEvent,
    topics::{PlacedSender, Topics, finish_roll, roll, time_to_leave_disk, write_audit},
};

const MAX_ROUNDS: usize = 5;
/// A release that read an entry before its tombstone may still rewrite it, until that window of 2 s is committed.
const RELEASE_WINDOW: Duration = Duration::from_secs(3);
const MARKS_AT_ONCE: usize = 10_000;

/// It has no part of what was erased, nor of what was asked for.
#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    #[serde(flatten)]
    pub counts: Counts,
    /// How many entries could not be searched in full. They stay.
    pub undecoded: usize,
    pub undecoded_entries: Vec<Undecoded>,
    /// Each says why something that matches, or may match, is not gone in the stated time.
    pub incomplete: Vec<String>,
    /// None if nothing is erased, or if nothing bounds the time.
    pub gone_within_seconds: Option<u64>,
}

#[derive(Clone, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Counts {
    pub quarantine: u64,
    pub dead_letters: u64,
    /// Records that no `list` shows: earlier versions and repeats, what has left its topic, and what was aborted.
    pub remnants: u64,
    pub reasons: BTreeMap<String, u64>,
    /// The first `MAX_NAMED`.
    pub origins: BTreeSet<String>,
}

impl Counts {
    pub fn total(&self) -> u64 {
        self.quarantine + self.dead_letters + self.remnants
    }

    fn add(&mut self, [quarantine, dead_letters]: &[Found; 2]) {
        for (found, live) in [(quarantine, &mut self.quarantine), (dead_letters, &mut self.dead_letters)] {
            for Match { is_live, entry, .. } in found.matches.values().flatten() {
                *if *is_live { &mut *live } else { &mut self.remnants } += 1;
                let Some(entry) = entry else { continue };
                if *is_live {
                    crate::holding::add(&mut self.reasons, &entry.reason, 1);
                }
                if self.origins.len() < MAX_NAMED {
                    self.origins.insert(entry.origin.clone());
                }
            }
        }
    }
}

pub struct Erasure<'a> {
    topics: &'a Topics,
    matcher: Matcher<'a>,
    /// Of the quarantine and of the dead letters, as in `found` and `is_touched`.
    searches: [Search; 2],
    /// What has yet to be removed.
    found: [Found; 2],
    is_touched: [bool; 2],
    /// The partitions of the dead letters that have matches, and from which nothing may be deleted.
    refused: BTreeSet<i32>,
    removed: Counts,
}

impl<'a> Erasure<'a> {
    /// It writes nothing.
    pub fn survey(topics: &'a Topics, matcher: Matcher<'a>) -> anyhow::Result<Self> {
        let searches = [HoldingTopic::Quarantine, HoldingTopic::DeadLetter].map(Search::new);
        let (found, is_touched, refused, removed) = Default::default();
        let mut erasure = Self { topics, matcher, searches, found, is_touched, refused, removed };
        erasure.search(&mut || Ok(()))?;
        Ok(erasure)
    }

    fn search(&mut self, go_on: &mut dyn FnMut() -> anyhow::Result<()>) -> anyhow::Result<()> {
        for (search, found) in self.searches.iter_mut().zip(&mut self.found) {
            search.advance(self.topics, &self.matcher, found, go_on)?;
        }
        for partition in self.searches[1].obstacles.keys() {
            self.refused.extend(self.found[1].matches.remove(partition).map(|_| partition));
        }
        self.is_touched = [0, 1].map(|shelf| self.is_touched[shelf] || !self.found[shelf].matches.is_empty());
        Ok(())
    }

    /// What has been removed, and what has yet to be.
    pub fn counts(&self) -> Counts {
        let mut counts = self.removed.clone();
        counts.add(&self.found);
        counts
    }

    fn is_clean(&self) -> bool {
        self.found.iter().all(|found| found.matches.is_empty())
    }

    /// After an error or a kill, a second run does the rest.
    pub fn carry_out(&mut self, stop: &Stop, user: Option<&str>) -> anyhow::Result<()> {
        for (side, topic) in self.searches.iter().map(|search| search.shelf.place(self.topics.config())) {
            finish_roll(self.topics, side, &topic)?;
        }
        if self.is_clean() {
            return Ok(());
        }
        let mut lock = Lock::acquire(self.topics, stop)?;
        // An entry that was sent on during the question or the wait for the lock must not be told as kept from anyone.
        self.search(&mut || lock.go_on(stop))?;
        for _ in 0..MAX_ROUNDS {
            self.audit(user)?;
            self.removed.add(&self.found);
            self.keep_origins()?;
            let ended_at = self.end_quarantined()?;
            self.delete_dead_letters(&mut lock, stop)?;
            if let Some(ended_at) = ended_at {
                ensure!(!stop.sleep(RELEASE_WINDOW.saturating_sub(ended_at.elapsed())), INTERRUPTED);
            }
            self.search(&mut || lock.go_on(stop))?;
            if self.is_clean() {
                return Ok(());
            }
        }
        bail!(
            "matching events keep being held, after {MAX_ROUNDS} rounds of erasing: stop their producer, and run this again"
        )
    }

    /// It goes first, so that nothing is erased without one.
    fn audit(&self, user: Option<&str>) -> anyhow::Result<()> {
        let mut counts = Counts::default();
        counts.add(&self.found);
        let mut data = json!(counts);
        data["by"] = json!(if matches!(self.matcher.wanted, Wanted::Key(_)) { "key" } else { "contains" });
        data["user"] = json!(user);
        let subject = self.topics.config().group.clone();
        Ok(write_audit(self.topics, vec![AuditEvent { kind: "entries.erased", subject, data }])?)
    }

    /// Before any entry goes, since no second run could find its origin.
    fn keep_origins(&self) -> anyhow::Result<()> {
        let matches = self.found.iter().flat_map(|found| found.matches.values().flatten());
        let marks: Vec<_> = matches.filter_map(|matched| Some(matched.entry.as_ref()?.mark.clone())).collect();
        let sender = PlacedSender::new(self.topics, Side::Destination)?;
        Ok(marks.chunks(MARKS_AT_ONCE).try_for_each(|marks| sender.send(marks))?)
    }

    /// Gives the time of the last tombstone, if there is one.
    fn end_quarantined(&mut self) -> anyhow::Result<Option<Instant>> {
        let Found { matches, newest } = std::mem::take(&mut self.found[0]);
        if matches.is_empty() {
            return Ok(None);
        }
        let (side, topic) = HoldingTopic::Quarantine.place(self.topics.config());
        let (partitions, mut ending) = (matches.keys().copied().collect(), Ending::new(self.topics)?);
        for Match { is_live, entry, tombstone, .. } in matches.into_values().flatten() {
            // The identity of an event that has been released stays, as that of any routed event.
            let forgetting = entry.filter(|_| is_live).map(|entry| entry.forgetting).unwrap_or_default();
            ending.add(tombstone.expect("a match in the quarantine has one"), forgetting)?;
        }
        ending.flush()?;
        let ended_at = Instant::now();
        roll(self.topics, side, &topic, &partitions, newest)?;
        Ok(Some(ended_at))
    }

    fn delete_dead_letters(&mut self, lock: &mut Lock, stop: &Stop) -> anyhow::Result<()> {
        let Found { matches, newest } = std::mem::take(&mut self.found[1]);
        if matches.is_empty() {
            return Ok(());
        }
        let doomed = matches.iter().map(|(partition, matches)| {
            let entries = matches.iter().filter_map(|matched| matched.key).collect();
            let offsets = matches.iter().map(|matched| matched.offset).collect();
            (*partition, Doomed { entries, offsets, before: self.searches[1].searched_to[partition] })
        });
        Carrier::new(self.topics, lock, stop)?.delete(&doomed.collect(), newest)
    }

    pub fn report(&self) -> Report {
        let mut report = Report { counts: self.counts(), ..Report::default() };
        let mut times = Vec::new();
        for (search, is_touched) in self.searches.iter().zip(self.is_touched) {
            let (side, topic) = search.shelf.place(self.topics.config());
            report.undecoded += search.undecoded_count();
            report.undecoded_entries.extend(search.undecoded.iter().cloned());
            let refused = search.obstacles.iter().filter(|(partition, _)| self.refused.contains(partition));
            report.incomplete.extend(refused.map(|(partition, why)| refusal(&Partition::new(&topic, *partition), why)));
            report.incomplete.extend(search.strangers.iter().map(|(first, count)| {
                format!(
                    "{count} matching records of {topic} are not this group's, and stay. The first is at {first}: run \
                     this with the config of its group, if it has one"
                )
            }));
            if is_touched {
                let unbounded =
                    |why: &_| report.incomplete.push(format!("erased bytes may stay on disk for any time: {why}"));
                times.push(time_to_leave_disk(self.topics, side, &topic).inspect_err(unbounded).ok());
            }
        }
        let outage =
            self.matcher.outage().map(|why| format!("some entries could not be decoded, so run this again: {why}"));
        report.incomplete.extend(outage);
        let longest = times.into_iter().collect::<Option<Vec<_>>>().and_then(|times| times.into_iter().max());
        Report { gone_within_seconds: longest.map(|time| time.as_secs()), ..report }
    }
}
