//! Holds retractions back, as a state machine, until no other trigger can still be called with the copies that they undo.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::Range,
    time::{Duration, Instant},
};

use crate::kafka::Position;

/// Offsets are committed this often, so there is no news sooner.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// The shortest pause between looks, which is for a retraction that no look has told of.
const SHORTEST_PAUSE: Duration = Duration::from_millis(200);
/// An operator may have moved a trigger back since an older look.
const FRESH_FOR: Duration = Duration::from_secs(2);

/// The copy that a retraction takes back.
#[derive(Clone, Debug, PartialEq)]
pub struct Retracted {
    pub route: String,
    pub copy: Position,
}

/// Offsets of one partition with which a trigger may still be called, if only again after a crash.
#[derive(Clone, Debug, PartialEq)]
pub struct Backlog {
    pub trigger: String,
    /// None for a route that the config no longer has, which may be any of today's under an earlier name.
    pub route: Option<String>,
    pub partition: i32,
    pub offsets: Range<i64>,
}

/// For each topic that has been looked up.
pub type Backlogs = BTreeMap<String, Vec<Backlog>>;

/// What a retraction waits for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Awaited {
    Trigger(String),
    /// The other triggers' offsets, which cannot be read for this cause.
    Offsets(String),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Ticket(u64);

struct Waiter {
    retracted: Retracted,
    /// Only a look that began after this tells of its copy.
    needs_look_after: Instant,
    since: Instant,
}

#[derive(Default)]
pub struct Gate {
    /// The last look that succeeded, and when it began.
    known: Option<(Instant, Backlogs)>,
    /// Why the last look failed, if it did.
    failure: Option<String>,
    looked_at: Option<Instant>,
    has_newcomers: bool,
    waiting: BTreeMap<Ticket, Waiter>,
    tickets: u64,
}

impl Gate {
    /// The retraction waits until it leaves.
    pub fn enter(&mut self, retracted: Retracted, read_at: Instant, now: Instant) -> Ticket {
        // The copy was written before its retraction, and so before that was read.
        let needs_look_after = now.checked_sub(FRESH_FOR).map_or(read_at, |recently| recently.max(read_at));
        let waiter = Waiter { retracted, needs_look_after, since: now };
        self.has_newcomers |= self.backlogs_for(&waiter).is_none();
        self.tickets += 1;
        self.waiting.insert(Ticket(self.tickets), waiter);
        Ticket(self.tickets)
    }

    pub fn leave(&mut self, ticket: Ticket) {
        self.waiting.remove(&ticket);
    }

    pub fn may_pass(&self, ticket: Ticket) -> bool {
        self.waiting.get(&ticket).and_then(|one| self.triggers_before(one)).is_some_and(|mut all| all.next().is_none())
    }

    /// The topics whose backlogs are to be looked up now, if any. Answer with `looked`.
    pub fn wanted(&self, now: Instant) -> Option<BTreeSet<String>> {
        let pause = if self.has_newcomers && self.failure.is_none() { SHORTEST_PAUSE } else { LOOK_EVERY };
        let is_due = !self.waiting.is_empty() && self.looked_at.is_none_or(|at| now >= at + pause);
        is_due.then(|| self.waiting.values().map(|waiter| waiter.retracted.copy.partition.topic.clone()).collect())
    }

    pub fn looked(&mut self, began: Instant, found: Result<Backlogs, String>, now: Instant) {
        self.failure = found.map(|backlogs| self.known = Some((began, backlogs))).err();
        self.has_newcomers = self.waiting.values().any(|waiter| self.backlogs_for(waiter).is_none());
        self.looked_at = Some(now);
    }

    /// The config has changed, and may have other triggers.
    pub fn forget(&mut self) {
        (self.known, self.has_newcomers) = (None, true);
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    /// How many retractions wait for each, and since when the oldest of those does.
    pub fn awaited(&self) -> BTreeMap<Awaited, (usize, Instant)> {
        let mut all = BTreeMap::new();
        for waiter in self.waiting.values() {
            let mut awaited: Vec<_> = match &self.failure {
                Some(cause) => vec![Awaited::Offsets(cause.clone())],
                None => self.triggers_before(waiter).into_iter().flatten().cloned().map(Awaited::Trigger).collect(),
            };
            awaited.sort();
            awaited.dedup();
            awaited.into_iter().for_each(|one| all.entry(one).or_insert((0, waiter.since)).0 += 1);
        }
        all
    }

    fn backlogs_for(&self, waiter: &Waiter) -> Option<&Vec<Backlog>> {
        let (_, backlogs) = self.known.as_ref().filter(|(began, _)| *began > waiter.needs_look_after)?;
        backlogs.get(&waiter.retracted.copy.partition.topic)
    }

    /// Those that have yet to pass its copy. None if that is not known.
    fn triggers_before<'a>(&'a self, waiter: &'a Waiter) -> Option<impl Iterator<Item = &'a String>> {
        let Retracted { route, copy } = &waiter.retracted;
        let has_it = move |backlog: &&Backlog| {
            backlog.partition == copy.partition.number
                && backlog.offsets.contains(&copy.offset)
                && backlog.route.as_ref().is_none_or(|own| own == route)
        };
        Some(self.backlogs_for(waiter)?.iter().filter(has_it).map(|backlog| &backlog.trigger))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::kafka::Partition;

    const MOMENT: Duration = Duration::from_millis(1);

    fn copy(route: &str, offset: i64) -> Retracted {
        Retracted { route: route.into(), copy: Partition::new("t", 0).at(offset) }
    }

    fn backlogs(all: &[(&str, Option<&str>, Range<i64>)]) -> Result<Backlogs, String> {
        let backlog = |(trigger, route, offsets): &(&str, Option<&str>, Range<i64>)| Backlog {
            trigger: trigger.to_string(),
            route: route.map(str::to_owned),
            partition: 0,
            offsets: offsets.clone(),
        };
        Ok(Backlogs::from([("t".to_owned(), all.iter().map(backlog).collect())]))
    }

    fn counts(gate: &Gate) -> Vec<(Awaited, usize)> {
        gate.awaited().into_iter().map(|(awaited, (count, _))| (awaited, count)).collect()
    }

    #[test]
    fn a_retraction_waits_for_each_backlog_that_may_have_its_copy() {
        let (mut gate, now) = (Gate::default(), Instant::now());
        let tickets = [("a", 4), ("a", 5), ("b", 5), ("b", 7), ("a", 9)];
        let tickets = tickets.map(|(route, offset)| gate.enter(copy(route, offset), now, now));
        let found = backlogs(&[("x", Some("a"), 5..9), ("x", None, 5..5), ("y", None, 7..8), ("y", Some("b"), 7..9)]);
        gate.looked(now + MOMENT, found, now + MOMENT);
        assert_eq!(tickets.map(|ticket| gate.may_pass(ticket)), [true, false, true, false, true]);
        assert_eq!(counts(&gate), ["x", "y"].map(|name| (Awaited::Trigger(name.into()), 1)));
    }

    #[test]
    fn only_a_recent_look_that_began_after_the_reading_counts() {
        let (mut gate, start) = (Gate::default(), Instant::now());
        gate.looked(start + MOMENT, backlogs(&[]), start + 3 * MOMENT);
        let mut may_pass = |read_at, now| {
            let ticket = gate.enter(copy("a", 0), read_at, now);
            gate.may_pass(ticket)
        };
        assert!(may_pass(start, start + LOOK_EVERY));
        assert!(!may_pass(start + 2 * MOMENT, start + 3 * MOMENT));
        assert!(!may_pass(start, start + 2 * FRESH_FOR));
    }

    #[test]
    fn it_looks_only_while_a_retraction_waits_and_lets_none_pass_in_doubt() {
        let (mut gate, now) = (Gate::default(), Instant::now());
        assert_eq!(gate.wanted(now), None);
        let (ticket, later) = (gate.enter(copy("a", 0), now, now), now + MOMENT);
        assert_eq!(gate.wanted(now), Some(BTreeSet::from(["t".to_owned()])));
        gate.looked(later, Err("down".into()), later);
        assert_eq!((gate.may_pass(ticket), counts(&gate)), (false, vec![(Awaited::Offsets("down".into()), 1)]));
        assert_eq!([SHORTEST_PAUSE, LOOK_EVERY].map(|pause| gate.wanted(later + pause).is_some()), [false, true]);
        gate.looked(later, backlogs(&[]), later);
        assert!(gate.may_pass(ticket));
        gate.forget();
        assert!(!gate.may_pass(ticket) && gate.wanted(later + SHORTEST_PAUSE).is_some());
        gate.leave(ticket);
        assert_eq!(gate.wanted(later + LOOK_EVERY), None);
    }
}
