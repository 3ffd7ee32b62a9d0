//! One input partition in a worker's hands.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::detour::Detour;
use crate::{
    ids::Finding,
    kafka::{Consumer, Error, Kind, Partition, TopicId},
    offsets::BookmarkSchedule,
    record::OwnedRecord,
    telemetry::{PartitionState, PartitionStatus},
    writer::BatchNumber,
};

pub struct Lane {
    pub partition: Partition,
    /// Of the topic that the offsets are of.
    pub topic_id: Option<TopicId>,
    pub bookmarks: BookmarkSchedule,
    /// The next offset to decide. Like `done`, it is `BEGINNING` until the first offset is known.
    pub next: i64,
    /// All that the records before this offset caused is safely written.
    pub done: i64,
    /// Whether `done` has moved since the partition was taken on.
    pub has_moved: bool,
    /// Where `done` moves to as each batch of writes settles.
    pending: VecDeque<(BatchNumber, i64)>,
    /// Whether the consumer gives its records, in order from `next`.
    pub is_fetching: bool,
    /// Nothing is read from this offset on.
    pub end: i64,
    pub parked: Option<Parked>,
    pub stuck: Option<Stuck>,
    /// While its records are written by the sidetrack.
    pub detour: Option<Detour>,
}

/// The record at which the partition waits.
pub struct Parked {
    pub record: OwnedRecord,
    /// None while its schema is first being fetched.
    pub finding: Option<Finding>,
    pub retry_at: Instant,
}

/// Why the partition does not get past an offset.
pub struct Stuck {
    offset: i64,
    pub error: Error,
    pub since: Instant,
    /// None if trying again cannot help.
    retry_at: Option<Instant>,
}

impl Lane {
    pub fn new(
        partition: Partition,
        topic_id: Option<TopicId>,
        bookmarks: BookmarkSchedule,
        offset: i64,
        end: i64,
    ) -> Self {
        Self {
            partition,
            topic_id,
            bookmarks,
            next: offset,
            done: offset,
            has_moved: false,
            pending: VecDeque::new(),
            is_fetching: true,
            end,
            parked: None,
            stuck: None,
            detour: None,
        }
    }

    /// All before `next` has been decided, and what it caused is in `batch` or an earlier one.
    #[inline]
    pub fn advance(&mut self, next: i64, batch: BatchNumber) {
        self.next = next;
        if self.has_work_aside() {
            return;
        }
        match self.pending.back_mut() {
            Some(last) if last.0 == batch => last.1 = next,
            _ => self.pending.push_back((batch, next)),
        }
    }

    pub fn has_pending(&self) -> bool {
        !self.pending.is_empty()
    }

    /// Where `done` moves to once all that is pending has settled.
    pub fn pending_end(&self) -> Option<i64> {
        self.pending.back().map(|(_, next)| *next)
    }

    #[inline]
    pub fn has_work_aside(&self) -> bool {
        self.detour.as_ref().is_some_and(Detour::has_work)
    }

    pub fn is_away(&self) -> bool {
        self.detour.as_ref().is_some_and(Detour::is_away)
    }

    /// Whether the next record goes by the sidetrack. A detour that is over ends here.
    #[inline]
    pub fn is_on_detour(&mut self, now: Instant) -> bool {
        self.detour.take_if(|detour| !detour.has_work() && detour.is_ending(self.next, now));
        self.detour.is_some()
    }

    /// Has all up to `offset` written by the sidetrack, which can tell whether one of those records is at fault.
    pub fn suspect(&mut self, offset: i64, now: Instant) {
        self.detour.get_or_insert_with(|| Detour::up_to(offset, now)).extend_to(offset);
    }

    /// All that the records before `done` caused is safely written.
    pub fn reach(&mut self, done: i64) {
        (self.done, self.has_moved) = (done, true);
        if self.stuck.as_ref().is_some_and(|stuck| stuck.retry_at.is_some() && done > stuck.offset) {
            self.unstick();
        }
    }

    /// Moves `done` over the batches that have settled, and says whether it has moved.
    pub fn settle(&mut self, has_settled: impl Fn(BatchNumber) -> bool) -> bool {
        let before = self.done;
        while let Some((_, next)) = self.pending.pop_front_if(|(batch, _)| has_settled(*batch)) {
            self.reach(next);
        }
        self.done != before
    }

    /// Goes back to `done`: what has not settled will be read again.
    pub fn rewind(&mut self, consumer: &Consumer) {
        self.pause(consumer);
        self.pending.clear();
        self.detour.iter_mut().for_each(Detour::forget_gathered);
        (self.next, self.parked) = (self.done, None);
    }

    pub fn pause(&mut self, consumer: &Consumer) {
        if std::mem::take(&mut self.is_fetching) {
            consumer.pause(&self.partition);
        }
    }

    /// Pauses or resumes the partition, as its state calls for.
    pub fn steer(&mut self, consumer: &Consumer, now: Instant) {
        if self.parked.is_some() || self.next >= self.end || self.is_barred(now) {
            self.pause(consumer);
        } else if !self.is_fetching {
            // If it fails, the next round tries again.
            self.is_fetching = consumer.resume_at(&self.partition, self.next).is_ok();
        }
    }

    /// Whether the next record has to wait. After a rewind, those before the one that is stuck still go through.
    pub fn is_barred(&self, now: Instant) -> bool {
        self.stuck.as_ref().is_some_and(|stuck| self.next >= stuck.offset && stuck.retry_at.is_none_or(|at| now < at))
            || self.detour.as_ref().is_some_and(|detour| detour.is_closed(self.next, now))
    }

    /// Whether all before the offset at which it is stuck is done.
    pub fn is_settled_up_to_trouble(&self) -> bool {
        self.stuck.as_ref().is_some_and(|stuck| self.done >= stuck.offset)
    }

    /// Stops at `next`. It tries again after a time that grows with the trouble's age, unless that cannot help.
    pub fn stick(&mut self, consumer: &Consumer, error: Error) {
        self.pause(consumer);
        if self.is_halted() {
            return;
        }
        let now = Instant::now();
        let since = self.stuck.as_ref().map_or(now, |stuck| stuck.since);
        let rest = ((now - since) / 2).clamp(Duration::from_secs(1), Duration::from_secs(10));
        let retry_at = (error.kind != Kind::OutOfRange).then_some(now + rest);
        self.stuck = Some(Stuck { offset: self.next, error, since, retry_at });
    }

    /// Reads nothing more, from any offset, until an operator has said where to go on.
    pub fn halt(&mut self, consumer: &Consumer, error: Error) {
        self.pause(consumer);
        self.parked = None;
        self.stuck = Some(Stuck { offset: i64::MIN, error, since: Instant::now(), retry_at: None });
    }

    /// Whether its offset is left for an operator to move.
    pub fn is_halted(&self) -> bool {
        self.stuck.as_ref().is_some_and(|stuck| stuck.retry_at.is_none())
    }

    pub fn unstick(&mut self) {
        if self.stuck.take().is_some() {
            tracing::info!("{} goes on", self.partition);
        }
    }

    /// `held_up` says why the whole worker cannot write, if it cannot.
    pub fn status(&self, end: Option<i64>, held_up: Option<&Error>) -> PartitionStatus {
        let waits_for = self.parked.as_ref().and_then(|parked| parked.finding.as_ref());
        let (state, detail) = match (&self.stuck, waits_for, held_up) {
            (Some(stuck), ..) if passes_by_itself(&stuck.error) => {
                (PartitionState::Waiting, Some(stuck.error.to_string()))
            }
            (Some(stuck), ..) => (PartitionState::Stopped, Some(stuck.error.to_string())),
            (None, Some(finding), _) => (PartitionState::Waiting, Some(finding.to_string())),
            (None, None, Some(error)) => (PartitionState::Waiting, Some(error.to_string())),
            (None, None, None) => (PartitionState::Running, None),
        };
        let offset = Some(self.done).filter(|offset| *offset >= 0);
        PartitionStatus {
            topic: self.partition.topic.clone(),
            partition: self.partition.number,
            state,
            offset,
            lag: end.zip(offset).map(|(end, offset)| (end - offset).max(0)),
            reason: waits_for.map(|finding| finding.reason.code()),
            detail,
        }
    }
}

pub fn passes_by_itself(error: &Error) -> bool {
    matches!(error.kind, Kind::Other | Kind::Purged)
}
