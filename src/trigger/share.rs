//! One trigger's part of one partition, for as long as this instance has it.

use std::{
    sync::{
        Arc, Mutex, MutexGuard,
        atomic::{AtomicUsize, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use super::{
    cursor::Cursor,
    delivery::{Deliverer, unless},
    job::Job,
    window::Window,
};
use crate::{
    kafka::{Partition, TopicId},
    offsets::Obstacle,
    record::{ROUTE_HEADER, Record},
    stop::Stop,
};

/// Resuming fetches anew, so a little room is used only this often.
const TOP_UP_AFTER: Duration = Duration::from_secs(1);

/// The size of one trigger's unfinished events, and what they may take.
#[derive(Default)]
pub struct Load {
    pub bytes: AtomicUsize,
    pub most: AtomicUsize,
    /// What each partition may have whatever the others take, so that none starves.
    pub floor: AtomicUsize,
}

/// The supervisor, the pump and the task of each key all hold it.
pub struct Share {
    pub partition: Partition,
    pub topic_id: Option<TopicId>,
    load: Arc<Load>,
    abandoned: Stop,
    state: Mutex<State>,
}

pub struct State {
    window: Window<Arc<Job>>,
    pub cursor: Cursor,
    deliverer: Arc<Deliverer>,
    /// Raised when `deliverer` is to start no more calls.
    relieved: Stop,
    /// Nothing is read from this offset on, while an earlier topic has a backlog.
    pub limit: i64,
    /// The partition's end, as last seen.
    pub end: i64,
    /// Why it can be read no further.
    pub obstacle: Option<Obstacle>,
    full_since: Option<Instant>,
    is_leaving: bool,
    is_closed: bool,
    tasks: usize,
}

impl State {
    /// All before this offset is finished, or is not the trigger's as far as is known.
    pub fn finished_to(&self) -> i64 {
        self.window.oldest().unwrap_or(i64::MAX).min(self.cursor.next())
    }

    /// The offset to commit.
    pub fn mark(&self) -> i64 {
        self.finished_to().min(self.cursor.sure_to())
    }

    pub fn is_busy(&self) -> bool {
        self.tasks > 0
    }

    pub fn is_reading(&self) -> bool {
        !self.is_leaving && self.obstacle.is_none() && self.full_since.is_none() && self.cursor.next() < self.limit
    }

    /// Calls under way end as they began, and every later one is the new deliverer's. No finished event is repeated.
    pub fn set_deliverer(&mut self, deliverer: &Arc<Deliverer>) {
        self.deliverer = deliverer.clone();
        std::mem::take(&mut self.relieved).raise();
    }

    /// Nothing more is read. Says whether what has been read may soon be finished.
    pub fn stop_reading(&mut self) -> bool {
        self.is_leaving = true;
        self.is_busy() && self.deliverer.stuck().is_none()
    }

    /// No call starts after this.
    pub fn close(&mut self) {
        (self.is_leaving, self.is_closed) = (true, true);
        self.relieved.raise();
    }

    /// Whether a fetch that has given all from `from` up to `offset` has left out nothing that is wanted here.
    fn is_served_by(&self, from: i64, offset: i64) -> bool {
        self.is_reading() && (from..=offset).contains(&self.cursor.next())
    }
}

impl Share {
    pub fn new(
        partition: Partition,
        topic_id: Option<TopicId>,
        cursor: Cursor,
        deliverer: &Arc<Deliverer>,
        load: &Arc<Load>,
    ) -> Self {
        let state = State {
            window: Window::default(),
            end: cursor.next(),
            cursor,
            deliverer: deliverer.clone(),
            relieved: Stop::default(),
            limit: 0,
            obstacle: None,
            full_since: None,
            is_leaving: false,
            is_closed: false,
            tasks: 0,
        };
        Self { partition, topic_id, load: load.clone(), abandoned: Stop::default(), state: Mutex::new(state) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        // A panic stops the service, which still commits what is finished.
        self.state.lock().unwrap_or_else(std::sync::PoisonError::into_inner)
    }

    /// The offset from which it would take records now.
    pub fn wanted(&self, now: Instant) -> Option<i64> {
        let mut state = self.state();
        if let Some(since) = state.full_since {
            let (span, most) = (state.window.span(), u64::from(state.deliverer.target.config.window.get()));
            let has_room = span <= most / 2 || span < most && now > since + TOP_UP_AFTER;
            state.full_since = Some(since).filter(|_| !has_room || self.is_too_heavy(&state, 2));
        }
        state.is_reading().then(|| state.cursor.next())
    }

    fn is_too_heavy(&self, state: &State, times: usize) -> bool {
        let Load { bytes, most, floor } = &*self.load;
        bytes.load(Relaxed) * times > most.load(Relaxed) && state.window.bytes() * times > floor.load(Relaxed)
    }

    /// Offers the first record at or after `from`. `job` is made once for all triggers that take the record.
    /// Says whether the same fetch can go on serving this share.
    pub fn offer(self: &Arc<Self>, from: i64, record: &Record<'_>, job: &mut Option<Arc<Job>>, now: Instant) -> bool {
        let mut state = self.state();
        if !state.is_served_by(from, record.offset) {
            return state.is_reading() && state.cursor.next() > record.offset;
        }
        let (route, limit) = (record.header(ROUTE_HEADER).and_then(|header| header.value_text()), state.limit);
        if record.offset >= limit {
            state.cursor.reach(limit);
        } else if state.cursor.offer(record.offset, route, now) {
            let job = job.get_or_insert_with(|| Arc::new(Job::new(record))).clone();
            self.load.bytes.fetch_add(job.size(), Relaxed);
            if let Some(first) = state.window.add(record.offset, record.key, job.size(), job) {
                state.tasks += 1;
                state.deliverer.context.runtime.spawn(self.clone().deliver_in_turn(first));
            }
            if state.window.span() >= state.deliverer.target.config.window.get().into() || self.is_too_heavy(&state, 1)
            {
                state.full_since = Some(now);
            }
        }
        state.is_reading()
    }

    /// There is no record from `from` up to `offset`.
    pub fn reach(&self, from: i64, offset: i64) {
        let mut state = self.state();
        if state.is_served_by(from, offset) {
            let reached = offset.min(state.limit);
            state.cursor.reach(reached);
        }
    }

    /// Ends the calls under way too.
    pub fn abandon(&self) {
        self.state().close();
        self.abandoned.raise();
    }

    /// Delivers the events of one key, for as long as there are any.
    async fn deliver_in_turn(self: Arc<Self>, first: Arc<Job>) {
        let _guard = self.state().deliverer.context.stop.on_panic("a task that delivers for a trigger");
        let mut turn = Some(first);
        while let Some(job) = turn.take() {
            let terms = Some(self.state()).filter(|state| !state.is_closed);
            let Some((deliverer, relieved)) = terms.map(|state| (state.deliverer.clone(), state.relieved.clone()))
            else {
                break;
            };
            turn = match unless(&self.abandoned, deliverer.deliver(&job, &relieved)).await {
                Some(true) => {
                    self.load.bytes.fetch_sub(job.size(), Relaxed);
                    self.state().window.finish(job.offset, job.record.key.as_deref())
                }
                _ => Some(job),
            };
        }
        self.state().tasks -= 1;
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.load.bytes.fetch_sub(self.state().window.bytes(), Relaxed);
    }
}
