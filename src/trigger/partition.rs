//! One trigger's part of one partition as a state machine: what is read, which calls start, and what is committed.

use std::{
    sync::{
        Arc,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use super::{
    cursor::{Cursor, Filter},
    window::Window,
};
use crate::{
    offsets::Obstacle,
    record::{ROUTE_HEADER, Record},
};

/// Resuming fetches anew, so a little room is used only this often.
const TOP_UP_AFTER: Duration = Duration::from_secs(1);
/// How long calls under way may take to end when their partition is given up. The next owner repeats the rest.
const GRACE: Duration = Duration::from_secs(5);
/// The first part of that time, in which calls still start. An event that is finished ahead of another would be repeated.
const LAST_CALLS: Duration = Duration::from_secs(2);
/// The offsets of a group without members expire, counted from their last commit.
const RENEW_AFTER: Duration = Duration::from_secs(30);

/// The size of one trigger's unfinished events over all its partitions, and what they may take.
#[derive(Default)]
pub struct Load {
    pub bytes: AtomicUsize,
    pub most: AtomicUsize,
    /// What each partition may have whatever the others take, so that none starves.
    pub floor: AtomicUsize,
}

enum State {
    Reading,
    /// Its unfinished events have filled the trigger's `window`, or its memory.
    Full {
        since: Instant,
    },
    /// Its offset is gone, or its topic has been made anew. What has been read is still delivered.
    Blocked,
    /// It is being given up, and what has been read is still delivered.
    Leaving {
        since: Instant,
    },
    /// No call starts any more.
    Closed {
        since: Instant,
    },
}

/// `J` is an event on its way to the target.
pub enum Event<'a, J> {
    /// A fetch from `from` has given this record first. `job` gives its event, with the size.
    Fetched {
        from: i64,
        record: &'a Record<'a>,
        job: &'a mut dyn FnMut() -> (J, usize),
    },
    /// A fetch has shown that there is no record from `from` up to `to`.
    Gap {
        from: i64,
        to: i64,
    },
    /// Where to fetch from is being settled.
    Steer,
    Obstructed(Obstacle),

    /// The event has been delivered or dead-lettered.
    CallFinished {
        offset: i64,
        key: Option<&'a [u8]>,
    },
    /// Its calls have been stopped before the event was finished.
    CallStopped(J),

    /// Which records are the trigger's, and from which offset on none may be read while an earlier topic has a backlog.
    Filtered {
        filter: Filter,
        limit: i64,
    },
    /// The trigger's `window` has been edited.
    Resized(u64),
    /// The filter is that of the state topic as it was at this time. None takes the filter as final, for a hand-over.
    Confirmed(Option<Instant>),

    /// Offsets are being committed: as usual, or before the partition is given up.
    CommitTime {
        is_last: bool,
    },
    Committed(i64),
    /// Give this again and again until `Command::LetGo`, so that the next owner neither repeats nor overtakes calls.
    Leave {
        is_target_stuck: bool,
    },
    /// Others may have the partition already.
    Abandoned,
}

pub enum Command<J> {
    /// Its records are wanted from this offset on.
    Fetch(i64),
    /// Try until the event is finished, and answer `CallFinished` or `CallStopped`.
    Call(J),
    /// Let the attempts under way end, and start no other.
    StopCalls,
    /// Answer `Committed` if that succeeds.
    Commit(i64),
    LetGo,
}

pub struct TriggerPartition<J> {
    state: State,
    cursor: Cursor,
    window: Window<J>,
    /// The trigger's `window`.
    most_events: u64,
    load: Arc<Load>,
    limit: i64,
    /// Why it can be read no further.
    obstacle: Option<Obstacle>,
    /// The `Command::Call`s that are unanswered.
    calls: usize,
    committed: (i64, Instant),
}

impl<J> TriggerPartition<J> {
    /// `start` has just been committed. Nothing is read before `Event::Filtered`.
    pub fn new(start: i64, most_events: u64, load: &Arc<Load>, now: Instant) -> Self {
        Self {
            state: State::Reading,
            cursor: Cursor::new(start, Filter::default()),
            window: Window::default(),
            most_events,
            load: load.clone(),
            limit: 0,
            obstacle: None,
            calls: 0,
            committed: (start, now),
        }
    }

    pub fn handle(&mut self, event: Event<'_, J>, now: Instant) -> Option<Command<J>> {
        match event {
            Event::Fetched { from, record, job } if self.is_served_by(from, record.offset) => {
                return self.take(record, job, now);
            }
            Event::Gap { from, to } if self.is_served_by(from, to) => self.cursor.reach(to.min(self.limit)),
            Event::Fetched { .. } | Event::Gap { .. } => {}
            Event::Steer => return self.steer(now),
            Event::Obstructed(obstacle) => self.obstruct(obstacle),
            Event::CallFinished { offset, key } => {
                let (before, next) = (self.window.bytes(), self.window.finish(offset, key));
                self.load.bytes.fetch_sub(before - self.window.bytes(), Relaxed);
                self.calls -= 1;
                return self.call(next?);
            }
            Event::CallStopped(job) => {
                self.calls -= 1;
                return self.call(job);
            }
            Event::Filtered { filter, limit } => {
                self.cursor.set_filter(filter);
                self.limit = limit;
            }
            Event::Resized(most_events) => self.most_events = most_events,
            Event::Confirmed(Some(as_of)) => self.cursor.confirm(as_of),
            Event::Confirmed(None) => self.cursor.confirm_all(),
            Event::CommitTime { is_last } => {
                let (mark, (committed, at)) = (self.finished_to().min(self.cursor.sure_to()), self.committed);
                let is_due = is_last || mark != committed || now > at + RENEW_AFTER;
                // An offset of a topic that is gone would undo an operator's reset.
                return (is_due && self.obstacle != Some(Obstacle::Recreated)).then_some(Command::Commit(mark));
            }
            Event::Committed(offset) => self.committed = (offset, now),
            Event::Leave { is_target_stuck } => return self.leave(is_target_stuck, now),
            Event::Abandoned => {
                self.state = State::Closed { since: now };
                return Some(Command::StopCalls);
            }
        }
        None
    }

    fn take(&mut self, record: &Record<'_>, job: &mut dyn FnMut() -> (J, usize), now: Instant) -> Option<Command<J>> {
        if record.offset >= self.limit {
            self.cursor.reach(self.limit);
            return None;
        }
        let route = record.header(ROUTE_HEADER).and_then(|header| header.value_text());
        let (job, size) = self.cursor.offer(record.offset, route, now).then(job)?;
        self.load.bytes.fetch_add(size, Relaxed);
        let first_of_its_key = self.window.add(record.offset, record.key, size, job);
        if self.window.span() >= self.most_events || self.is_too_heavy(1) {
            self.state = State::Full { since: now };
        }
        self.call(first_of_its_key?)
    }

    fn call(&mut self, job: J) -> Option<Command<J>> {
        let may_start = !matches!(self.state, State::Closed { .. });
        self.calls += usize::from(may_start);
        may_start.then_some(Command::Call(job))
    }

    fn steer(&mut self, now: Instant) -> Option<Command<J>> {
        if let State::Full { since } = self.state {
            let (span, most) = (self.window.span(), self.most_events);
            let has_room = span <= most / 2 || span < most && now > since + TOP_UP_AFTER;
            if has_room && !self.is_too_heavy(2) {
                self.state = State::Reading;
            }
        }
        self.wanted().map(Command::Fetch)
    }

    /// Whether so many times the unfinished events would be over the memory budget.
    fn is_too_heavy(&self, times: usize) -> bool {
        let Load { bytes, most, floor } = &*self.load;
        bytes.load(Relaxed) * times > most.load(Relaxed) && self.window.bytes() * times > floor.load(Relaxed)
    }

    fn obstruct(&mut self, obstacle: Obstacle) {
        match obstacle {
            Obstacle::OutOfRange { offset } if offset != self.cursor.next() || self.obstacle.is_some() => return,
            _ => self.obstacle = Some(obstacle),
        }
        if matches!(self.state, State::Reading | State::Full { .. }) {
            self.state = State::Blocked;
        }
    }

    fn leave(&mut self, is_target_stuck: bool, now: Instant) -> Option<Command<J>> {
        let since = match self.state {
            State::Closed { since } => return (!self.is_busy() || now >= since + GRACE).then_some(Command::LetGo),
            State::Leaving { since } => since,
            State::Reading | State::Full { .. } | State::Blocked => now,
        };
        let may_finish_soon = self.is_busy() && !is_target_stuck && now < since + LAST_CALLS;
        self.state = if may_finish_soon { State::Leaving { since } } else { State::Closed { since } };
        (!may_finish_soon).then_some(Command::StopCalls)
    }

    /// Whether a fetch that has given all from `from` up to `offset` has left out nothing that is wanted here.
    fn is_served_by(&self, from: i64, offset: i64) -> bool {
        self.wanted().is_some_and(|next| (from..=offset).contains(&next))
    }

    /// The offset from which it takes records now.
    pub fn wanted(&self) -> Option<i64> {
        Some(self.cursor.next()).filter(|next| matches!(self.state, State::Reading) && *next < self.limit)
    }

    /// All before this offset is finished, or is not the trigger's as far as is known.
    pub fn finished_to(&self) -> i64 {
        self.window.oldest().unwrap_or(i64::MAX).min(self.cursor.next())
    }

    pub fn committed(&self) -> i64 {
        self.committed.0
    }

    pub fn obstacle(&self) -> Option<Obstacle> {
        self.obstacle
    }

    pub fn is_busy(&self) -> bool {
        self.calls > 0
    }

    /// How many keys have an event under way.
    pub fn calls(&self) -> usize {
        self.calls
    }

    /// Whether a record that it has passed over may yet prove to be the trigger's.
    pub fn has_doubts(&self) -> bool {
        self.cursor.has_doubts()
    }
}

impl<J> Drop for TriggerPartition<J> {
    fn drop(&mut self) {
        self.load.bytes.fetch_sub(self.window.bytes(), Relaxed);
    }
}
