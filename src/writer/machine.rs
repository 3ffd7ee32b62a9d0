//! The writer as a state machine: what is unacknowledged, in which order a commit goes, and what a failure ends.

use std::{
    mem::{replace, take},
    time::{Duration, Instant},
};

use super::ledger::Ledger;
use crate::kafka::{Error, Kind, Ticket};

/// How long a write may stay unacknowledged while its writer waits for it.
pub const ACK_TIMEOUT: Duration = Duration::from_secs(30);

enum State {
    Writing,
    /// Waits for every acknowledgement.
    Flushing {
        deadline: Instant,
        then: AfterFlush,
    },
    /// The broker has been asked to commit the transaction.
    Committing,
    /// Nothing more may be written, and the producers may still have records queued.
    Failed(Error),
    /// The producers are gone, with all that they had queued.
    Discarded(Error),
}

#[derive(Clone, Copy)]
enum AfterFlush {
    /// Only here is a time-out no failure.
    Report,
    GoOn,
    QueueAfterwards,
    Commit {
        has_offsets: bool,
    },
}

pub enum Event {
    /// A record is about to be queued, under the ledger's ticket. If that fails, its batch never settles.
    Queueing {
        bytes: usize,
    },
    WrittenByProbe,
    /// Acknowledgements are about to be taken.
    Polling,
    Acknowledged {
        ticket: Ticket,
        records: usize,
    },
    Failed(Error),
    /// A failure that had been reported as `Kind::Purged` has this cause.
    Explained(Error),
    /// Wait this long at most for all acknowledgements.
    Wait(Duration),
    /// Wait for all acknowledgements, or fail.
    Flush,
    Commit,
    /// Answers `Command::Hurry` and `Command::Poll`.
    Polled {
        is_interrupted: bool,
    },
    /// Answers `Command::QueueAfterwards`.
    AfterwardsQueued {
        has_offsets: bool,
    },
    /// Answers `Command::CommitTransaction`, unless that has failed.
    Committed,
    Discard,
    Connected,
}

#[derive(Debug, PartialEq, Eq)]
pub enum Command {
    BeginTransaction,
    /// Send what is queued without waiting for `linger.ms`.
    Hurry,
    Poll,
    /// Queue the records that may be written only once all others are safe.
    QueueAfterwards,
    /// With `begins`, the transaction has offsets alone and has yet to begin.
    CommitTransaction {
        begins: bool,
    },
    DropProducers {
        aborts: bool,
    },
}

pub struct WriterMachine {
    state: State,
    ledger: Ledger,
    is_transactional: bool,
    is_in_transaction: bool,
    /// The records since the last commit, all of which a caller writes again after a failure.
    uncommitted: usize,
    /// The records and bytes that may be unacknowledged.
    in_flight_limit: (usize, usize),
    /// What to say while writes stay unacknowledged.
    unacknowledged_error: Error,
}

impl WriterMachine {
    pub fn new(is_transactional: bool, in_flight_limit: (usize, usize), unacknowledged_error: Error) -> Self {
        Self {
            state: State::Writing,
            ledger: Ledger::default(),
            is_transactional,
            is_in_transaction: false,
            uncommitted: 0,
            in_flight_limit,
            unacknowledged_error,
        }
    }

    /// A wait, a flush or a commit is over when there is no more command. `failure` then says how it has ended.
    #[inline]
    pub fn handle(&mut self, event: Event, now: impl FnOnce() -> Instant) -> Option<Command> {
        match event {
            Event::Queueing { bytes } => {
                self.ledger.add(bytes);
                self.uncommitted += 1;
                let begins = self.is_transactional && !replace(&mut self.is_in_transaction, true);
                return begins.then_some(Command::BeginTransaction);
            }
            Event::WrittenByProbe => self.uncommitted += 1,
            Event::Polling => self.ledger.seal(),
            Event::Acknowledged { ticket, records } => self.ledger.acknowledge(ticket, records),
            Event::Failed(error) => self.fail(error),
            Event::Explained(cause) => self.state = State::Failed(cause),
            Event::Wait(timeout) => return self.flush(now() + timeout, AfterFlush::Report),
            Event::Flush => return self.flush(now() + ACK_TIMEOUT, AfterFlush::GoOn),
            Event::Commit => return self.flush(now() + ACK_TIMEOUT, AfterFlush::QueueAfterwards),
            Event::AfterwardsQueued { has_offsets } => {
                return self.flush(now() + ACK_TIMEOUT, AfterFlush::Commit { has_offsets });
            }
            Event::Polled { is_interrupted } => return self.after_poll(is_interrupted, now()),
            Event::Committed => (self.state, self.is_in_transaction, self.uncommitted) = (State::Writing, false, 0),
            Event::Discard => {
                let cause = self.failure().cloned().unwrap_or_else(|| Error::other("the producer has been closed"));
                (self.state, self.uncommitted) = (State::Discarded(cause), 0);
                self.ledger.clear();
                return Some(Command::DropProducers { aborts: take(&mut self.is_in_transaction) });
            }
            Event::Connected => self.state = State::Writing,
        }
        None
    }

    /// The first failure stands, unless it says only that a record was given up because of another.
    fn fail(&mut self, error: Error) {
        match &mut self.state {
            State::Failed(known) | State::Discarded(known) => {
                if known.kind == Kind::Purged && error.kind != Kind::Purged {
                    *known = error;
                }
            }
            state => *state = State::Failed(error),
        }
    }

    fn flush(&mut self, deadline: Instant, then: AfterFlush) -> Option<Command> {
        if self.failure().is_some() {
            return None;
        }
        self.state = State::Flushing { deadline, then };
        Some(Command::Hurry)
    }

    fn after_poll(&mut self, is_interrupted: bool, now: Instant) -> Option<Command> {
        let State::Flushing { deadline, then } = self.state else { return None };
        if !self.is_acknowledged() && !is_interrupted && now < deadline {
            return Some(Command::Poll);
        }
        self.state = State::Writing;
        match then {
            AfterFlush::Report => {}
            _ if is_interrupted || !self.is_acknowledged() => self.fail(self.unacknowledged_error.clone()),
            AfterFlush::GoOn => {}
            AfterFlush::QueueAfterwards => return Some(Command::QueueAfterwards),
            AfterFlush::Commit { has_offsets } if self.is_in_transaction || has_offsets && self.is_transactional => {
                self.state = State::Committing;
                return Some(Command::CommitTransaction { begins: !replace(&mut self.is_in_transaction, true) });
            }
            AfterFlush::Commit { .. } => self.uncommitted = 0,
        }
        None
    }

    #[inline]
    pub fn failure(&self) -> Option<&Error> {
        if let State::Failed(error) | State::Discarded(error) = &self.state { Some(error) } else { None }
    }

    pub fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    pub fn is_transactional(&self) -> bool {
        self.is_transactional
    }

    pub fn is_in_transaction(&self) -> bool {
        self.is_in_transaction
    }

    pub fn is_acknowledged(&self) -> bool {
        self.ledger.load().0 == 0
    }

    pub fn is_full(&self) -> bool {
        let (records, bytes) = self.ledger.load();
        records >= self.in_flight_limit.0 || bytes >= self.in_flight_limit.1
    }

    /// Whether this much may be queued without a wait in between.
    pub fn takes_at_once(&self, bytes: usize) -> bool {
        bytes <= self.in_flight_limit.1.max(32 << 20)
    }

    /// How many records are written again after a failure of this ticket's batch, up to and with that batch.
    pub fn records_to_repeat(&self, ticket: Ticket) -> usize {
        self.uncommitted.saturating_sub(self.ledger.records_after(ticket))
    }

    pub fn unacknowledged_error(&self) -> &Error {
        &self.unacknowledged_error
    }
}

#[cfg(test)]
mod tests {
    use super::{Command::*, *};

    const POLLED: Event = Event::Polled { is_interrupted: false };

    /// The command, and the kind of the failure that stands.
    type Reaction = (Option<Command>, Option<Kind>);

    fn with_one_record(is_transactional: bool) -> (impl FnMut(Event, u64) -> Reaction, Event) {
        let (mut machine, start) = (WriterMachine::new(is_transactional, (9, 99), Error::other("")), Instant::now());
        let acknowledged = Event::Acknowledged { ticket: machine.ledger.ticket(), records: 1 };
        let mut give = move |event, seconds| {
            (machine.handle(event, || start + Duration::from_secs(seconds)), machine.failure().map(|error| error.kind))
        };
        assert_eq!(give(Event::Queueing { bytes: 1 }, 0).0, is_transactional.then_some(BeginTransaction));
        give(Event::Polling, 0);
        (give, acknowledged)
    }

    #[test]
    fn a_tombstone_and_the_commit_wait_for_the_outputs() {
        let (mut give, acknowledged) = with_one_record(true);
        let events =
            [Event::Commit, POLLED, acknowledged, POLLED, Event::AfterwardsQueued { has_offsets: true }, POLLED];
        let commit = CommitTransaction { begins: false };
        assert_eq!(
            events.map(|event| give(event, 1).0),
            [Some(Hurry), Some(Poll), None, Some(QueueAfterwards), Some(Hurry), Some(commit)]
        );
    }

    #[test]
    fn silence_fails_a_flush_and_only_ends_a_wait() {
        let (mut give, _) = with_one_record(false);
        give(Event::Wait(Duration::from_secs(8)), 0);
        assert_eq!([7, 8].map(|seconds| give(POLLED, seconds)), [(Some(Poll), None), (None, None)]);
        give(Event::Flush, 10);
        assert_eq!([39, 40].map(|seconds| give(POLLED, seconds)), [(Some(Poll), None), (None, Some(Kind::Other))]);
    }

    #[test]
    fn a_cause_outranks_the_purge_that_it_brought_and_any_later_failure() {
        let (mut give, _) = with_one_record(false);
        let kinds = [Kind::Purged, Kind::TooLarge, Kind::Other];
        let standing = kinds.map(|kind| give(Event::Failed(Error { kind, ..Error::other("") }), 0).1.unwrap());
        assert_eq!(standing, [Kind::Purged, Kind::TooLarge, Kind::TooLarge]);
    }
}
