//! One trigger on the route `a`: its supervisor, pump and calls, around the real `TriggerPartition` and history.

use std::{
    rc::Rc,
    sync::{Arc, atomic::Ordering::Relaxed},
};

use super::{
    super::{
        model::{
            Milestone, Millis,
            group::{Change, GroupName},
            log::{PARTITIONS, Stored, Topic},
        },
        scenario::NAMES_OF_A,
        world::{Actor, World},
    },
    consumer::Consumer,
};
use crate::trigger::partition::{Command, Event, Load, TriggerPartition};

struct Share {
    machine: TriggerPartition<Rc<Stored>>,
    /// Each has one attempt under way.
    calls: Vec<Rc<Stored>>,
    are_calls_stopped: bool,
}

pub struct Trigger {
    world: Rc<World>,
    consumer: Consumer,
    load: Arc<Load>,
    is_owned: [bool; PARTITIONS],
    shares: [Option<Share>; PARTITIONS],
    /// The partitions that are being handed over. Nothing is opened or committed meanwhile.
    leaving: Option<Vec<usize>>,
    /// The number of sources in the history, as it was last read.
    known_sources: usize,
    next_survey: Millis,
}

impl Actor for Trigger {
    fn step(&mut self) -> Option<Millis> {
        if self.leaving.is_none() {
            self.answer_group();
        }
        let mut is_busy = self.leaving.is_some();
        for partition in 0..PARTITIONS {
            is_busy |= self.pump(partition) | self.call(partition);
        }
        match self.leaving.take() {
            Some(leaving) if !self.hand_over(&leaving) => self.leaving = Some(leaving),
            Some(_) if self.consumer.is_stopping() && self.shares.iter().all(Option::is_none) => {
                self.consumer.leave();
                return None;
            }
            Some(_) => {}
            None => self.survey(),
        }
        Some(self.world.random(if is_busy { 50..500 } else { 400..1500 }))
    }
}

impl Trigger {
    pub fn new(world: &Rc<World>, process: usize) -> Self {
        let (consumer, load) = (Consumer::join(world, process, GroupName::Triggers), Arc::<Load>::default());
        load.most.store(world.random(2..20) as usize, Relaxed);
        load.floor.store(1, Relaxed);
        let (is_owned, shares) = Default::default();
        Self { world: world.clone(), consumer, load, is_owned, shares, leaving: None, known_sources: 0, next_survey: 0 }
    }

    /// Carries out the commands that are about calls, and gives any other.
    fn tell(&mut self, partition: usize, event: Event<'_, Rc<Stored>>) -> Option<Command<Rc<Stored>>> {
        let share = self.shares[partition].as_mut()?;
        match share.machine.handle(event, self.world.now())? {
            Command::Call(copy) => share.calls.push(copy),
            Command::StopCalls => share.are_calls_stopped = true,
            other => return Some(other),
        }
        None
    }

    fn answer_group(&mut self) {
        match self.consumer.change() {
            _ if self.consumer.is_stopping() => self.leaving = Some((0..PARTITIONS).collect()),
            Some(Change::Assigned(partitions)) => partitions.into_iter().for_each(|one| self.is_owned[one] = true),
            Some(Change::Revoked { partitions, lost: false }) => self.leaving = Some(partitions),
            Some(Change::Revoked { partitions, lost: true }) => self.give_up(&partitions),
            None => {}
        }
        for partition in 0..PARTITIONS {
            if self.leaving.is_none() && self.is_owned[partition] && self.shares[partition].is_none() {
                self.open(partition);
            }
        }
    }

    fn open(&mut self, partition: usize) {
        let Ok(start) = self.consumer.committed(partition) else { return };
        let machine = TriggerPartition::new(start.unwrap_or(0), self.world.random(1..8), &self.load, self.world.now());
        self.shares[partition] = Some(Share { machine, calls: Vec::new(), are_calls_stopped: false });
        self.known_sources = 0;
        self.read_history();
    }

    fn give_up(&mut self, partitions: &[usize]) {
        partitions.iter().for_each(|&one| (self.is_owned[one], self.shares[one]) = (false, None));
        self.consumer.give_up(partitions);
    }

    /// Says whether any record has been offered.
    fn pump(&mut self, partition: usize) -> bool {
        let Some(Command::Fetch(mut from)) = self.tell(partition, Event::Steer) else { return false };
        let (most, model) = (self.world.random(1..5) as usize, self.world.model());
        let (log, end) = (model.log(Topic::A, partition), model.log(Topic::A, partition).stable as i64);
        let copies: Vec<_> = log.read(from).take(most).cloned().collect();
        drop(model);
        for copy in &copies {
            self.tell(partition, Event::Fetched { from, record: &copy.record.view(), job: &mut || (copy.clone(), 1) });
            from = copy.record.offset + 1;
        }
        if copies.len() < most {
            self.tell(partition, Event::Gap { from, to: end });
        }
        !copies.is_empty()
    }

    /// Ends some of the attempts, in any order. Says whether there were any that could succeed.
    fn call(&mut self, partition: usize) -> bool {
        let Some(share) = &mut self.shares[partition] else { return false };
        let (mut calls, are_calls_stopped) = (std::mem::take(&mut share.calls), share.are_calls_stopped);
        let has_calls = !calls.is_empty() && !self.is_target_down();
        self.world.model().random.shuffle(&mut calls);
        for copy in calls {
            let is_accepted = has_calls && !self.consumer.is_dead() && self.world.random(0..4) > 0;
            if is_accepted {
                let mut model = self.world.model();
                model.trace(format_args!("{} calls with A/{partition}@{}", self.consumer.id, copy.record.offset));
                model.checker.called(&copy);
            }
            if is_accepted && !self.world.model().loses_one(self.consumer.process) {
                self.tell(
                    partition,
                    Event::CallFinished { offset: copy.record.offset, key: copy.record.key.as_deref() },
                );
            } else if are_calls_stopped {
                self.tell(partition, Event::CallStopped(copy));
            } else if let Some(share) = &mut self.shares[partition] {
                share.calls.push(copy);
            }
        }
        has_calls
    }

    fn is_target_down(&self) -> bool {
        self.world.millis() < self.world.model().troubles.target_down
    }

    /// Takes it a step on, and says whether it is done.
    fn hand_over(&mut self, leaving: &[usize]) -> bool {
        let (is_target_stuck, mut is_over) = (self.is_target_down(), true);
        for &partition in leaving {
            is_over &=
                self.tell(partition, Event::Leave { is_target_stuck }).is_some() || self.shares[partition].is_none();
        }
        if is_over {
            if self.read_history() {
                leaving.iter().for_each(|&partition| _ = self.tell(partition, Event::Confirmed(None)));
            }
            leaving.iter().for_each(|&partition| self.commit(partition, true));
            self.give_up(leaving);
        }
        is_over
    }

    fn survey(&mut self) {
        if self.world.millis() < self.next_survey {
            return;
        }
        self.next_survey = self.world.millis() + 1000;
        let started = self.world.now();
        // The state topic is read less often than offsets are committed.
        if self.world.random(0..3) == 0 && self.read_history() {
            (0..PARTITIONS).for_each(|partition| _ = self.tell(partition, Event::Confirmed(Some(started))));
        }
        if !self.consumer.is_lost() {
            (0..PARTITIONS).for_each(|partition| self.commit(partition, false));
        }
    }

    /// Says whether the state topic could be read.
    fn read_history(&mut self) -> bool {
        let (route, mut model) = (NAMES_OF_A[self.consumer.edition().name_of_a], self.world.model());
        let (is_read, sources) = (!model.loses_one(self.consumer.process), model.trigger_history.sources.len());
        if !is_read || std::mem::replace(&mut self.known_sources, sources) == sources {
            return is_read;
        }
        let itinerary =
            model.trigger_history.clone().seen_from(route, "a").expect("an instance has recorded its route");
        drop(model);
        for partition in 0..PARTITIONS {
            let progress = |trigger: &Self| trigger.shares[partition].as_ref().map(|share| share.machine.finished_to());
            let (before, filter) = (progress(self), itinerary.filter("a", partition as i32, None));
            self.tell(partition, Event::Filtered { filter, limit: itinerary.limit(0, "a", partition as i32, None) });
            if progress(self) < before {
                self.world.model().reach(Milestone::TriggerWentBack);
            }
        }
        true
    }

    fn commit(&mut self, partition: usize, is_last: bool) {
        if let Some(Command::Commit(offset)) = self.tell(partition, Event::CommitTime { is_last })
            && self.consumer.commit(&[(partition, offset)]).is_ok()
        {
            self.tell(partition, Event::Committed(offset));
        }
    }
}
