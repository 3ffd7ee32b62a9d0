//! One partition of the quarantine as a state machine: when its owner catches up, and which entries it decides again.

use std::time::{Duration, Instant};

use crate::{
    holding::index::{Cause, EntryPlace, Index},
    ids::Reason,
    kafka::Partition,
    pacing::Backoff,
};

/// The rest between tries of what a schema registry may explain, and what each such entry adds to it.
/// That keeps the tries to about a hundredth of a core.
const RETRY_REST: (Duration, Duration) = (Duration::from_secs(5), Duration::from_millis(2));
const AFTER_FAILURE: Backoff = Backoff { first: Duration::from_millis(250), longest: Duration::from_secs(8) };

enum State {
    /// No entry is known that the policy in force has yet to decide.
    Settled,
    /// There may be entries to decide, from this time on.
    Due {
        at: Instant,
    },
    /// Up to this high watermark, so that the index knows of every tombstone that has been written.
    CatchingUp {
        watermark: i64,
    },
    Releasing(Pass),
}

/// The entries that were to be decided when the partition had been read to `planned_at`.
struct Pass {
    places: Vec<EntryPlace>,
    done: usize,
    planned_at: i64,
    with_retries: bool,
    /// Whether more have come since.
    is_outdated: bool,
}

/// Which entries a pass takes on.
#[derive(Clone, Copy)]
pub enum Selection<'a> {
    All,
    /// Those that were held under another policy than the one that this `held_by` names.
    NotHeldBy(&'a str),
}

pub enum Event<'a> {
    /// All before `next` is in the index. The last record may be an entry that another policy has held.
    Followed {
        next: i64,
        is_to_be_decided: bool,
    },
    PolicyChanged,
    /// A last pass is asked for.
    Finishing,
    /// The partition may take a step. `retries` is false once a last pass has been asked for.
    Turn {
        selection: Selection<'a>,
        retries: bool,
        may_start_pass: bool,
    },
    /// Answers `Command::FindWatermark`.
    Watermark(i64),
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
    FindWatermark,
    /// Forget what the last pass has learnt of registries.
    StartPass,
    /// Decide the first of the `remaining` entries again, and commit that.
    ReleaseWindow,
}

pub struct HeldPartition {
    pub partition: Partition,
    pub index: Index,
    state: State,
    /// All before this offset is in the index.
    position: i64,
    /// All before this offset has been decided under the policy in force.
    decided_to: i64,
    /// When to try the schema registries' reasons again.
    retry_at: Instant,
    failures: u32,
}

impl HeldPartition {
    /// It is followed from its beginning.
    pub fn new(partition: Partition, now: Instant) -> Self {
        let (index, state) = (Index::default(), State::Due { at: now });
        Self { partition, index, state, position: 0, decided_to: 0, retry_at: now, failures: 0 }
    }

    pub fn handle(&mut self, event: Event<'_>, now: Instant) -> Option<Command> {
        match (event, &mut self.state) {
            (Event::Followed { next, is_to_be_decided }, state) => {
                self.position = self.position.max(next);
                match state {
                    State::Settled if is_to_be_decided => *state = State::Due { at: now },
                    State::Releasing(pass) => pass.is_outdated |= is_to_be_decided,
                    _ => {}
                }
            }
            (Event::PolicyChanged, state) => (*state, self.decided_to) = (State::Due { at: now }, 0),
            (Event::Finishing, State::Due { .. }) => self.retry_at = now,
            (Event::Finishing, state) => (*state, self.retry_at) = (State::Due { at: now }, now),
            (Event::Turn { retries, .. }, State::Settled) => {
                let wants_retry = retries && now >= self.retry_at && self.index.causes().any(rests_on_registry);
                return wants_retry.then_some(Command::FindWatermark);
            }
            (Event::Turn { .. }, State::Due { at }) => return (now >= *at).then_some(Command::FindWatermark),
            (Event::Turn { selection, may_start_pass, .. }, State::CatchingUp { watermark }) => {
                if self.position >= *watermark && may_start_pass {
                    self.state = State::Releasing(self.plan(selection, now));
                    self.go_on(0, now);
                    return Some(Command::StartPass);
                }
            }
            (Event::Turn { .. }, State::Releasing(_)) => return Some(Command::ReleaseWindow),
            (Event::Watermark(watermark), state) => *state = State::CatchingUp { watermark },
            (Event::WindowCommitted { entries }, _) => self.go_on(entries, now),
            // The commit may have succeeded. Reading to the high watermark again shows which tombstones have landed.
            (Event::Failed, state) => {
                self.failures += 1;
                *state = State::Due { at: now + AFTER_FAILURE.after(self.failures) };
            }
        }
        None
    }

    fn plan(&self, selection: Selection<'_>, now: Instant) -> Pass {
        let with_retries = now >= self.retry_at;
        let is_retried = |cause: &Cause| with_retries && rests_on_registry(cause);
        let places = match selection {
            Selection::All => self.index.in_source_order(&|_, _| true),
            Selection::NotHeldBy(policy) if self.index.causes().any(|one| one.held_by != policy || is_retried(one)) => {
                self.index.in_source_order(&|slot, cause| {
                    is_retried(cause) || (slot.offset >= self.decided_to && cause.held_by != policy)
                })
            }
            Selection::NotHeldBy(_) => Vec::new(),
        };
        Pass { places, done: 0, planned_at: self.position, with_retries, is_outdated: false }
    }

    fn go_on(&mut self, entries: usize, now: Instant) {
        let State::Releasing(pass) = &mut self.state else { return };
        pass.done += entries;
        if pass.done < pass.places.len() {
            return;
        }
        if pass.with_retries {
            let waiting = self.index.causes().filter(|cause| rests_on_registry(cause)).map(|cause| cause.entries);
            self.retry_at = now + RETRY_REST.0 + RETRY_REST.1 * waiting.sum::<usize>() as u32;
        }
        (self.decided_to, self.failures) = (pass.planned_at, 0);
        self.state = if pass.is_outdated { State::Due { at: now } } else { State::Settled };
    }

    pub fn position(&self) -> i64 {
        self.position
    }

    pub fn is_settled(&self) -> bool {
        matches!(self.state, State::Settled)
    }

    pub fn is_catching_up(&self) -> bool {
        matches!(self.state, State::CatchingUp { .. })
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
    selection: Selection<'_>,
    retries: bool,
    now: Instant,
) -> Option<(usize, Command)> {
    let may_start_pass = !partitions.iter().any(|held| matches!(held.state, State::Releasing(_)));
    let turn = || Event::Turn { selection, retries, may_start_pass };
    partitions.iter_mut().enumerate().find_map(|(place, held)| Some((place, held.handle(turn(), now)?)))
}

/// Whether a change in a registry, of which nobody tells us, can end the cause.
fn rests_on_registry(cause: &Cause) -> bool {
    use Reason::*;
    matches!(cause.reason, Some(SchemaRegistryUnavailable | SchemaUnknown | SchemaMismatch | SchemaNotAllowed))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::{
        holding::index::Key,
        record::{
            OwnedRecord,
            held::{Owner, entry_headers::EntryHeaders},
        },
    };

    fn follow_entry(held: &mut HeldPartition, offset: i64, now: Instant) {
        let (owner, origin) = (Owner { group: "g", cluster: "c" }, "in/0/0".parse().unwrap());
        let headers = EntryHeaders { owner, id: "", origin, reason: "route_missing", held_by: Some("old") };
        held.index.insert(Key(offset as u64, 0), &OwnedRecord { offset, ..Default::default() }.view(), &headers, 0);
        held.handle(Event::Followed { next: offset + 1, is_to_be_decided: true }, now);
    }

    #[test]
    fn an_entry_that_a_stale_instance_holds_during_a_pass_gets_a_pass_of_its_own() {
        let now = Instant::now();
        let held = &mut [HeldPartition::new(Partition::new("q", 0), now)];
        let next = |held: &mut [_; 1]| next_command(held, Selection::NotHeldBy("new"), true, now).map(|(_, next)| next);
        follow_entry(&mut held[0], 0, now);
        for offset in [0, 1] {
            assert_eq!(next(held), Some(Command::FindWatermark));
            held[0].handle(Event::Watermark(offset + 1), now);
            assert_eq!([next(held), next(held)], [Some(Command::StartPass), Some(Command::ReleaseWindow)]);
            assert_eq!(held[0].remaining().iter().map(|place| place.offset).collect::<Vec<_>>(), [offset]);
            if offset == 0 {
                follow_entry(&mut held[0], 1, now);
            }
            held[0].handle(Event::WindowCommitted { entries: 1 }, now);
        }
        assert_eq!(next(held), None);
    }
}
