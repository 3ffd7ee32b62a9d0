//! The driver of a `TriggerPartition`, for as long as this instance has it: a lock around it, and a task for each call.

use std::{
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use super::{
    delivery::{Deliverer, unless},
    job::Job,
    partition::{Command, Event, Load, TriggerPartition},
};
use crate::{
    kafka::{Partition, Position, TopicId},
    record::Record,
    stop::Stop,
};

/// The supervisor, the pump and the task of each key all hold it.
pub struct Share {
    pub partition: Partition,
    pub topic_id: Option<TopicId>,
    abandoned: Stop,
    state: Mutex<ShareState>,
}

pub struct ShareState {
    pub machine: TriggerPartition<Arc<Job>>,
    /// The partition's end, as last seen.
    pub end: i64,
    deliverer: Arc<Deliverer>,
    /// Raised when `deliverer` is to start no more calls.
    stop_calls: Stop,
}

impl Share {
    pub fn new(start: Position, topic_id: Option<TopicId>, deliverer: &Arc<Deliverer>, load: &Arc<Load>) -> Self {
        let machine = TriggerPartition::new(start.offset, most_events(deliverer), load, Instant::now());
        let state =
            ShareState { machine, end: start.offset, deliverer: deliverer.clone(), stop_calls: Stop::default() };
        Self { partition: start.partition, topic_id, abandoned: Stop::default(), state: Mutex::new(state) }
    }

    pub fn state(&self) -> MutexGuard<'_, ShareState> {
        // A panic stops the service, which still commits what is finished.
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Carries out `Command::StopCalls`, and gives any other command.
    pub fn tell(&self, event: Event<'_, Arc<Job>>) -> Option<Command<Arc<Job>>> {
        let mut state = self.state();
        let command = state.machine.handle(event, Instant::now());
        if matches!(command, Some(Command::StopCalls)) {
            state.stop_calls.raise();
        }
        command
    }

    /// Calls under way end as they began, and every later one is the new deliverer's. No finished event is repeated.
    pub fn set_deliverer(&self, deliverer: &Arc<Deliverer>) {
        self.tell(Event::Resized(most_events(deliverer)));
        let mut state = self.state();
        state.deliverer = deliverer.clone();
        std::mem::take(&mut state.stop_calls).raise();
    }

    /// Offers the first record at or after `from`. `job` is made once for all triggers that take the record.
    /// Says whether the same fetch can go on serving this share.
    pub fn offer(self: &Arc<Self>, from: i64, record: &Record<'_>, job: &mut Option<Arc<Job>>, now: Instant) -> bool {
        let job = &mut || {
            let job = job.get_or_insert_with(|| Arc::new(Job::new(record)));
            (job.clone(), job.size())
        };
        let mut state = self.state();
        if let Some(Command::Call(first)) = state.machine.handle(Event::Fetched { from, record, job }, now) {
            let calls = self.clone().deliver_in_turn(first, state.deliverer.clone(), state.stop_calls.clone());
            state.deliverer.context.runtime.spawn(calls);
        }
        state.machine.wanted().is_some_and(|next| next > record.offset)
    }

    /// Takes the hand-over a step on, and says whether the share may be given up.
    pub fn leave(&self) -> bool {
        let deliverer = self.state().deliverer.clone();
        // The supervisor, which has to tell the gate of any news, is busy with this.
        let is_target_stuck = deliverer.stuck().is_some() || deliverer.gate.machine().waiting() > 0;
        matches!(self.tell(Event::Leave { is_target_stuck }), Some(Command::LetGo))
    }

    /// Ends the calls under way too.
    pub fn abandon(&self) {
        self.tell(Event::Abandoned);
        self.abandoned.raise();
    }

    /// Delivers the events of one key, for as long as there are any.
    async fn deliver_in_turn(self: Arc<Self>, mut job: Arc<Job>, mut deliverer: Arc<Deliverer>, mut stop_calls: Stop) {
        let _guard = deliverer.context.stop.on_panic("a task that delivers for a trigger");
        loop {
            let is_finished = unless(&self.abandoned, deliverer.deliver(&job, &stop_calls)).await == Some(true);
            let ended = match is_finished {
                true => Event::CallFinished { offset: job.offset, key: job.record.key.as_deref() },
                false => Event::CallStopped(job.clone()),
            };
            let mut state = self.state();
            let Some(Command::Call(next)) = state.machine.handle(ended, Instant::now()) else { return };
            (job, deliverer, stop_calls) = (next, state.deliverer.clone(), state.stop_calls.clone());
        }
    }
}

fn most_events(deliverer: &Deliverer) -> u64 {
    deliverer.target.config.window.get().into()
}
