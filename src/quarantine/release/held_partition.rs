//! One partition of the quarantine as a state machine: when its owner catches up, and which entries it decides again.

use std::{
    collections::{BTreeMap, HashSet},
    time::{Duration, Instant},
};

use super::horizon::Horizon;
use crate::{
    backlog::Backlog,
    holding::index::{Cause, EntryPlace, Index},
    ids::Reason,
    kafka::{Partition, Position},
    pacing::Backoff,
    policy::Policy,
    record::held::EntryKey,
};

/// The rest between tries of what a schema registry may explain, and what each such entry adds to it.
/// That keeps the tries to about a hundredth of a core.
const RETRY_REST: (Duration, Duration) = (Duration::from_secs(5), Duration::from_millis(2));
const AFTER_FAILURE: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(8) };
/// Between looks at the committed offsets, while entries wait for those. A worker may be pausing for such entries.
const LOOK_AGAIN: Backoff = Backoff { first: Duration::from_millis(50), longest: Duration::from_secs(1) };
/// The looks in vain that make one step of `LOOK_AGAIN`.
const LOOKS_FOR_A_STEP: u32 = 25;
/// For one pass. The first of them may yet be held for a reason of its own, which makes reading the rest a waste.
const MOST_FOLLOWERS: usize = 32_768;

enum State {
    /// No entry is known that the policy in force has yet to decide.
    Settled,
    /// There may be entries to decide, from this time on.
    Due {
        at: Instant,
    },
    /// Up to the horizon's high watermark, so that the index knows of every tombstone that has been written.
    CatchingUp,
    Releasing(Pass),
}

/// The entries that were to be decided when the partition had been read to `planned_at`.
struct Pass {
    places: Vec<EntryPlace>,
    done: usize,
    planned_at: i64,
    with_retries: bool,
    /// False if it takes only entries whose turn has come.
    has_selection: bool,
    /// Whether more have come since.
    is_outdated: bool,
}

/// Which entries a pass takes on.
#[derive(Clone, Copy)]
pub enum Selection<'a> {
    All,
    /// Those that were held under another policy than the one that this `held_by` names.
    NotHeldBy(&'a str),
    /// None but the followers that have their turn, which every pass takes.
    Followers,
}

pub enum Event<'a> {
    /// All before `next` is in the index. The last record may be an entry that another policy has held.
    Followed {
        next: i64,
        is_to_be_decided: bool,
    },
    PolicyChanged,
    /// A typed route has got an id. The rest between tries grows with the entries, and can be hours after an outage.
    RegistryRecovered,
    /// Whether an authority has a heartbeat, and no trust is stale. That changes with no new policy, and on each
    /// instance at its own time, so what is held as stale is then tried like what a registry may explain.
    HeartbeatsVouch(bool),
    /// A last pass is asked for.
    Finishing,
    /// The partition may take a step. `retries` is false once a last pass has been asked for.
    Turn {
        policy: &'a Policy,
        selection: Selection<'a>,
        retries: bool,
        may_start_pass: bool,
    },
    /// Answers `Command::FindWatermark`.
    Watermark(Horizon),
    /// Answers `Command::ReleaseWindow`.
    WindowCommitted {
        entries: usize,
    },
    /// Answers `FindWatermark` or `ReleaseWindow`.
    Failed,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Command {
    /// Under exactly-once, first wait for the last owner's transaction, whose tombstones then lie below the watermark.
    /// The horizon is to have the backlog's `ordered_sources`.
    FindWatermark,
    /// Forget what the last pass has learnt of registries.
    StartPass,
    /// Decide the first of the `remaining` entries again, and commit that.
    ReleaseWindow,
}

pub struct HeldPartition {
    pub partition: Partition,
    pub index: Index,
    pub backlog: Backlog,
    pub horizon: Horizon,
    /// The entries that a pass has left out, since their input's offset was not committed past these places.
    pub deferred: BTreeMap<EntryKey, Position>,
    /// When to look at the committed offsets again, and how often that has been in vain.
    look: (Instant, u32),
    /// Whether there may be entries that the selection takes.
    has_news: bool,
    /// A last pass ends at the committed offsets that it has first seen.
    is_finishing: bool,
    state: State,
    /// All before this offset is in the index.
    position: i64,
    /// All before this offset has been decided under the policy in force.
    decided_to: i64,
    /// When to try the schema registries' reasons again.
    retry_at: Instant,
    retries_stale: bool,
    failures: u32,
}

impl HeldPartition {
    /// It is followed from its beginning.
    pub fn new(partition: Partition, now: Instant) -> Self {
        Self {
            partition,
            index: Index::default(),
            backlog: Backlog::for_release(),
            horizon: Horizon::default(),
            deferred: BTreeMap::new(),
            look: (now, 0),
            has_news: true,
            is_finishing: false,
            state: State::Due { at: now },
            position: 0,
            decided_to: 0,
            retry_at: now,
            retries_stale: false,
            failures: 0,
        }
    }

    pub fn handle(&mut self, event: Event<'_>, now: Instant) -> Option<Command> {
        match (event, &mut self.state) {
            (Event::Followed { next, is_to_be_decided }, state) => {
                self.position = self.position.max(next);
                self.has_news |= is_to_be_decided;
                match state {
                    State::Settled if is_to_be_decided => *state = State::Due { at: now },
                    State::Releasing(pass) => pass.is_outdated |= is_to_be_decided,
                    _ => {}
                }
            }
            (Event::PolicyChanged, state) => {
                (*state, self.decided_to, self.has_news) = (State::Due { at: now }, 0, true);
                self.backlog.stir_all();
            }
            (Event::RegistryRecovered, state) => {
                self.retry_at = now;
                if let State::Releasing(pass) = state {
                    pass.with_retries = false;
                }
            }
            (Event::HeartbeatsVouch(vouch), _) => {
                if !std::mem::replace(&mut self.retries_stale, vouch) && vouch {
                    return self.handle(Event::RegistryRecovered, now);
                }
            }
            (Event::Finishing, state) => {
                if !matches!(state, State::Due { .. }) {
                    *state = State::Due { at: now };
                }
                (self.retry_at, self.is_finishing, self.has_news, self.horizon) = (now, true, true, Horizon::default());
                self.backlog.stir_all();
            }
            (Event::Turn { policy, selection, retries, .. }, State::Settled) => {
                let retries = retries && !matches!(selection, Selection::Followers);
                let wants_retry = retries
                    && now >= self.retry_at
                    && self.index.causes().any(|cause| is_polled(cause, self.retries_stale));
                let looks = now >= self.look.0 && (!self.deferred.is_empty() || self.backlog.has_due(policy));
                return (wants_retry || looks && !self.is_finishing).then_some(Command::FindWatermark);
            }
            (Event::Turn { .. }, State::Due { at }) => return (now >= *at).then_some(Command::FindWatermark),
            (Event::Turn { policy, selection, may_start_pass, .. }, State::CatchingUp) => {
                if self.position < self.horizon.watermark || !may_start_pass {
                    return None;
                }
                if self.backlog.ordered_sources(policy).any(|source| !self.horizon.uncommitted.contains_key(source)) {
                    return Some(Command::FindWatermark);
                }
                self.state = State::Releasing(self.plan(policy, selection, now));
                self.go_on(0, now);
                return Some(Command::StartPass);
            }
            (Event::Turn { .. }, State::Releasing(_)) => return Some(Command::ReleaseWindow),
            (Event::Watermark(mut horizon), state) => {
                for (source, first) in self.horizon.uncommitted.iter().filter(|_| self.is_finishing) {
                    horizon.uncommitted.entry(source.clone()).and_modify(|span| span.start = first.start);
                }
                (*state, self.horizon) = (State::CatchingUp, horizon);
            }
            (Event::WindowCommitted { entries }, _) => self.go_on(entries, now),
            // The commit may have succeeded. Reading to the high watermark again shows which tombstones have landed.
            (Event::Failed, state) => {
                self.failures += 1;
                *state = State::Due { at: now + AFTER_FAILURE.after(self.failures) };
                self.backlog.stir_all();
            }
        }
        None
    }

    fn plan(&mut self, policy: &Policy, selection: Selection<'_>, now: Instant) -> Pass {
        let with_retries = now >= self.retry_at && !matches!(selection, Selection::Followers);
        let retries_stale = self.retries_stale;
        let is_retried = |cause: &Cause| with_retries && is_polled(cause, retries_stale);
        let has_selection = match selection {
            Selection::All => self.has_news,
            Selection::NotHeldBy(policy) => {
                self.index.causes().any(|one| self.has_news && one.held_by != policy || is_retried(one))
            }
            Selection::Followers => false,
        };
        let in_turn = self.take_entries_in_turn(policy, now);
        let places = match selection {
            Selection::All if has_selection => self.index.in_source_order(&|_, _| true),
            Selection::NotHeldBy(policy) if has_selection => {
                let in_turn: HashSet<_> = in_turn.iter().map(|place| place.offset).collect();
                self.index.in_source_order(&|slot, cause| {
                    let is_outdated = slot.offset >= self.decided_to && cause.held_by != policy;
                    is_retried(cause) || is_outdated || in_turn.contains(&slot.offset)
                })
            }
            _ => in_turn,
        };
        Pass { places, done: 0, planned_at: self.position, with_retries, has_selection, is_outdated: false }
    }

    /// The followers whose turn has come, and the deferred entries that the committed offsets have passed.
    fn take_entries_in_turn(&mut self, policy: &Policy, now: Instant) -> Vec<EntryPlace> {
        let Self { index, backlog, horizon, deferred, .. } = self;
        let is_committed = |source: &Partition, offset, key| {
            policy.compiled_input(&source.topic).order.is_none()
                || index.get(key).is_some_and(|slot| horizon.allows(source, offset, slot.offset))
        };
        let mut due = backlog.take_due(policy, MOST_FOLLOWERS, &is_committed);
        deferred.retain(|key, _| index.get(*key).is_some());
        let passed = deferred.iter().filter(|(key, at)| is_committed(&at.partition, at.offset, **key));
        due.entries.extend(passed.map(|(key, _)| *key));
        let in_vain =
            if due.entries.is_empty() && (due.has_uncommitted || !deferred.is_empty()) { self.look.1 + 1 } else { 0 };
        self.look = (now + LOOK_AGAIN.after(in_vain.div_ceil(LOOKS_FOR_A_STEP)), in_vain);
        index.places_of(&due.entries)
    }

    fn go_on(&mut self, entries: usize, now: Instant) {
        let State::Releasing(pass) = &mut self.state else { return };
        pass.done += entries;
        if pass.done < pass.places.len() {
            return;
        }
        if pass.with_retries {
            let waiting =
                self.index.causes().filter(|cause| is_polled(cause, self.retries_stale)).map(|cause| cause.entries);
            self.retry_at = now + RETRY_REST.0 + RETRY_REST.1 * waiting.sum::<usize>() as u32;
        }
        (self.decided_to, self.failures, self.has_news) = (pass.planned_at, 0, pass.is_outdated);
        let may_have_freed_others = pass.done > 0 && self.backlog.is_stirred();
        self.state = if pass.is_outdated || may_have_freed_others { State::Due { at: now } } else { State::Settled };
    }

    /// Whether entries wait for nothing but their input's committed offset, or their next pass.
    pub fn has_entries_in_turn(&self) -> bool {
        !self.deferred.is_empty() || self.backlog.is_stirred()
    }

    /// Whether the pass under way takes more than the entries whose turn has come.
    pub fn has_selection(&self) -> bool {
        matches!(self.state, State::Releasing(Pass { has_selection: true, .. }))
    }

    pub fn position(&self) -> i64 {
        self.position
    }

    pub fn is_settled(&self) -> bool {
        matches!(self.state, State::Settled)
    }

    pub fn is_catching_up(&self) -> bool {
        matches!(self.state, State::CatchingUp)
    }

    /// The entries that the pass has yet to decide, in their order.
    pub fn remaining(&self) -> &[EntryPlace] {
        if let State::Releasing(pass) = &self.state { &pass.places[pass.done..] } else { &[] }
    }

    /// Whether so many of the remaining entries have all been decided under this policy before.
    pub fn are_retries(&self, entries: usize) -> bool {
        self.remaining()[..entries].iter().all(|place| place.offset < self.decided_to)
    }
}

/// Gives each partition its turn, until one has a command. One pass at a time bounds the memory for their plans.
pub fn next_command(
    partitions: &mut [HeldPartition],
    (policy, selection): (&Policy, Selection<'_>),
    retries: bool,
    now: Instant,
) -> Option<(usize, Command)> {
    let may_start_pass = !partitions.iter().any(|held| matches!(held.state, State::Releasing(_)));
    let turn = || Event::Turn { policy, selection, retries, may_start_pass };
    partitions.iter_mut().enumerate().find_map(|(place, held)| Some((place, held.handle(turn(), now)?)))
}

/// Whether such entries can be freed by something that brings no new policy.
fn is_polled(cause: &Cause, retries_stale: bool) -> bool {
    cause.reason.is_some_and(|reason| reason.rests_on_registry() || retries_stale && reason == Reason::RegistryStale)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::{
        OwnedRecord,
        held::{Owner, entry_headers::EntryHeaders},
    };

    fn follow_entry(held: &mut HeldPartition, offset: i64, reason: &str, now: Instant) {
        let (owner, origin) = (Owner { group: "g", cluster: "c" }, "in/0/0".parse().unwrap());
        let headers = EntryHeaders { owner, id: "", origin, reason, held_by: Some("old") };
        held.index.insert(
            EntryKey(offset as u64, 0),
            &OwnedRecord { offset, ..Default::default() }.view(),
            &headers,
            0,
        );
        held.handle(Event::Followed { next: offset + 1, is_to_be_decided: true }, now);
    }

    #[test]
    fn a_route_that_gets_its_id_during_a_try_ends_the_rest_after_that() {
        let (now, policy) = (Instant::now(), Policy::compile(Vec::new(), Default::default()).unwrap());
        for recovers in [false, true] {
            let held = &mut [HeldPartition::new(Partition::new("q", 0), now)];
            let next = |held: &mut [_; 1]| next_command(held, (&policy, Selection::NotHeldBy("old")), true, now);
            follow_entry(&mut held[0], 0, "schema_incompatible", now);
            held[0].handle(Event::Watermark(Horizon { watermark: 1, ..Horizon::default() }), now);
            assert_eq!([next(held), next(held)], [Some((0, Command::StartPass)), Some((0, Command::ReleaseWindow))]);
            if recovers {
                held[0].handle(Event::RegistryRecovered, now);
            }
            held[0].handle(Event::WindowCommitted { entries: 1 }, now);
            assert_eq!(next(held), recovers.then_some((0, Command::FindWatermark)));
        }
    }

    #[test]
    fn an_entry_that_a_stale_instance_holds_during_a_pass_gets_a_pass_of_its_own() {
        let now = Instant::now();
        let held = &mut [HeldPartition::new(Partition::new("q", 0), now)];
        let policy = Policy::compile(Vec::new(), Default::default()).unwrap();
        let next = |held: &mut [_; 1]| {
            next_command(held, (&policy, Selection::NotHeldBy("new")), true, now).map(|(_, next)| next)
        };
        follow_entry(&mut held[0], 0, "route_missing", now);
        for offset in [0, 1] {
            assert_eq!(next(held), Some(Command::FindWatermark));
            held[0].handle(Event::Watermark(Horizon { watermark: offset + 1, ..Horizon::default() }), now);
            assert_eq!([next(held), next(held)], [Some(Command::StartPass), Some(Command::ReleaseWindow)]);
            assert_eq!(held[0].remaining().iter().map(|place| place.offset).collect::<Vec<_>>(), [offset]);
            if offset == 0 {
                follow_entry(&mut held[0], 1, "route_missing", now);
            }
            held[0].handle(Event::WindowCommitted { entries: 1 }, now);
        }
        assert_eq!(next(held), None);
    }
}
