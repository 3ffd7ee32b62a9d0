//! A worker and its sidetrack, around the real `Assignment`, `decide`, `Writer` and `job::run`.

use std::{cell::RefCell, collections::VecDeque, rc::Rc, sync::Arc, time::Duration};

use jiff::Timestamp;

use super::{
    super::{
        model::{
            Milestone, Millis,
            group::{Change, GroupName},
            log::Topic,
        },
        scenario::Quirk,
        world::{Actor, World},
    },
    consumer::{Consumer, Fetched, Generation, committed},
    readers::Followed,
    transport::{SimulatedWriter, writer},
};
use crate::{
    decision::{Options, decide},
    ids::Reason,
    kafka::{BEGINNING, Partition, Result},
    offsets::BookmarkSchedule,
    record::Record,
    router::{
        assignment::{Assignment, Command, Event, Notice, Place},
        input_partition::InputPartition,
        job::{self, Item, Job, JobEnd, JobNumber, Moment, Written},
    },
    schema::NoSchemas,
    stop::Stop,
    writer::Occasion,
};

pub fn start(world: &Rc<World>, process: usize) {
    world.spawn(Some(process), Starting { world: world.clone(), process });
}

/// An instance whose producer cannot be made does not start, and is started again.
struct Starting {
    world: Rc<World>,
    process: usize,
}

impl Actor for Starting {
    fn step(&mut self) -> Option<Millis> {
        let (world, process) = (&self.world, self.process);
        let producer = world.model().producers.len();
        let Ok(writer) = writer(world, process, "worker", None) else { return Some(500) };
        if !world.model().processes[process].is_dead {
            let consumer = Consumer::join(world, process, GroupName::Router);
            world.model().producers[producer].worker = Some(consumer.id);
            let (assignment, jobs, cancellations) = Default::default();
            let (writer, followed) = (writer.never_waiting(), Followed::start(world, process));
            world.spawn(
                Some(process),
                Worker {
                    world: world.clone(),
                    consumer,
                    assignment,
                    writer,
                    followed,
                    jobs,
                    cancellations,
                    next_tick: 0,
                },
            );
        }
        None
    }
}

#[derive(Default)]
struct Jobs {
    queued: VecDeque<Job<Generation>>,
    ended: VecDeque<(JobEnd, Written)>,
    /// The sidetrack's, while it has no job.
    writer: Option<SimulatedWriter>,
    is_running: bool,
}

struct Worker {
    world: Rc<World>,
    consumer: Consumer,
    assignment: Assignment,
    writer: SimulatedWriter,
    followed: Followed,
    jobs: Rc<RefCell<Jobs>>,
    cancellations: Vec<(JobNumber, Stop)>,
    next_tick: Millis,
}

impl Actor for Worker {
    fn step(&mut self) -> Option<Millis> {
        self.writer.poll(Duration::ZERO);
        while self.world.random(0..3) > 0 && self.take_job_end() {
            self.execute_commands();
        }
        self.execute_commands();
        if self.consumer.is_stopping() {
            self.run(Event::Stopping);
            self.writer.discard();
            self.consumer.leave();
            return None;
        }
        match self.consumer.change() {
            Some(Change::Assigned(partitions)) => self.take_on(&partitions),
            Some(Change::Revoked { partitions, lost }) => {
                let partitions = partitions.into_iter().map(|one| Topic::Input.partition(one)).collect();
                self.run(Event::Revoked { partitions, lost });
            }
            None => {}
        }
        let has_read = self.burst();
        if !(has_read && self.world.millis() < self.next_tick) {
            let are_topics_checked = self.world.random(0..50) > 0;
            self.run(Event::Tick { are_topics_checked });
            self.next_tick = self.world.millis() + self.world.random(20..200);
        }
        Some(self.world.random(if has_read { 1..60 } else { 100..900 }))
    }
}

impl Worker {
    fn tell(&mut self, event: Event) {
        self.assignment.handle(event, self.writer.machine(), self.world.now());
    }

    fn run(&mut self, event: Event) {
        self.tell(event);
        self.execute_commands();
    }

    fn execute_commands(&mut self) {
        while let Some(command) = self.assignment.next_command(self.writer.machine(), self.world.now()) {
            if let Some(answer) = self.execute(command) {
                self.tell(answer);
            }
        }
    }

    fn take_on(&mut self, partitions: &[usize]) {
        let mut added = Vec::new();
        for &partition in partitions {
            let offset = loop {
                match self.consumer.committed(partition) {
                    Ok(offset) => break offset.unwrap_or(BEGINNING),
                    Err(_) if self.consumer.is_dead() => return,
                    Err(_) => self.world.block(self.consumer.process, 200),
                }
            };
            let (start, bookmarks) =
                (Topic::Input.partition(partition).at(offset), BookmarkSchedule::new(None, self.world.now()));
            let recall = self.followed.recall(&self.world, &start);
            added.push(InputPartition::new(start, i64::MAX, None, bookmarks).with_recall(recall));
        }
        added.iter().for_each(|one| self.consumer.seek(one.partition.number as usize, one.next()));
        self.run(Event::Assigned(added));
    }

    /// Says whether the consumer has given anything.
    fn burst(&mut self) -> bool {
        let mut has_read = false;
        for _ in 0..self.world.random(1..6) {
            let Some(fetched) = (!self.writer.machine().is_full()).then(|| self.consumer.fetch()).flatten() else {
                break;
            };
            has_read = true;
            match fetched {
                Fetched::Record(stored) => {
                    let record = stored.record.view();
                    let place = self.assignment.place_of(record.topic, record.partition).expect("it is assigned");
                    if self.assignment.admits(place, record.offset, self.writer.machine(), self.world.now()) {
                        self.route_record(place, &record);
                    }
                }
                Fetched::End { partition, offset } => {
                    let place =
                        self.assignment.place_of(Topic::Input.name(), partition as i32).expect("it is assigned");
                    self.tell(Event::ReachedEnd { place, offset });
                }
            }
            self.execute_commands();
        }
        has_read
    }

    fn route_record(&mut self, place: Place, record: &Record<'_>) {
        let mut model = self.world.model();
        if model.checker.input(record.value.unwrap()[0]).quirk == Quirk::NeedsRegistry
            && model.now < model.troubles.registry_down
        {
            model.reach(Milestone::RecordWaited);
            drop(model);
            let finding = Some(Reason::SchemaRegistryUnavailable.because("it is down"));
            return self.tell(Event::MustWait { place, record: Arc::new(record.to_owned_record()), finding });
        }
        let time = Timestamp::from_millisecond(model.now as i64).unwrap();
        drop(model);
        let moment = Moment { in_force: self.consumer.edition().in_force(), time, instant: self.world.now() };
        let input = self.assignment.partition_mut(place);
        let options = Options { earlier: input.recall.as_deref().map(|recall| recall as _), ..Options::at(time) };
        let decisions = decide(&moment.in_force.policy, &NoSchemas, record, &options).unwrap();
        if input.recall.as_mut().is_some_and(|recall| recall.pauses_for(&decisions, moment.instant)) {
            self.world.model().reach(Milestone::PausedForFollowers);
            return self.tell(Event::MustWait { place, record: Arc::new(record.to_owned_record()), finding: None });
        }
        let firsts =
            decisions.iter().filter_map(|decision| decision.sighting).map(|sighting| sighting.seen.first.get());
        if !input.has_moved() && firsts.min().is_some_and(|first| first < input.done()) {
            self.world.model().reach(Milestone::ResendKnownFromTopic);
        }
        let occasion = Occasion::Live { in_force: &moment.in_force, now: time, headers: None };
        let is_on_detour = input.is_on_detour(moment.instant);
        let written = if is_on_detour { Ok(None) } else { self.writer.write_if_plain(occasion, &decisions) };
        if let (Some(recall), Ok(refusals)) = (&mut input.recall, &written) {
            recall.note(&decisions, refusals.as_deref().unwrap_or_default(), time.as_millisecond());
        }
        let event = match written {
            Ok(Some(_)) => Event::Written { place, next: record.offset + 1 },
            Ok(None) => Event::SetAside { place, item: Box::new(Item::new(record, &decisions, &moment)) },
            Err(error) => Event::CannotWrite { place, error },
        };
        self.tell(event);
    }

    fn execute(&mut self, command: Command) -> Option<Event> {
        let number = |partition: &Partition| partition.number as usize;
        self.trace(&command);
        match command {
            Command::Pause(partition) => self.consumer.pause(number(&partition)),
            Command::Seek(place, _) if self.world.random(0..20) == 0 => return Some(Event::SeekFailed(place)),
            Command::Seek(_, to) => self.consumer.seek(number(&to.partition), to.offset),
            Command::DecideAgain(place, record) => self.route_record(place, &record.view()),
            Command::WriteIdentities { place, sightings, next } => {
                match self.writer.write_identities(&self.assignment.partitions()[place].partition, None, &sightings) {
                    Ok(()) => return Some(Event::IdentitiesWritten { place, next }),
                    Err(error) => self.writer.fail(error),
                }
            }
            Command::StoreOffsets(positions) => self.consumer.store(&positions),
            Command::CommitOffsets { offsets, bookmarks } => {
                let offsets: Vec<_> = offsets.iter().map(|one| (number(&one.partition), one.offset)).collect();
                return Some(Event::OffsetsCommitted { bookmarks, result: self.consumer.commit(&offsets) });
            }
            Command::CommitTransaction(positions) => {
                let committed = self.writer.commit(Some((&|| self.consumer.generation(), &positions)));
                return committed.ok().map(|()| Event::TransactionCommitted);
            }
            Command::AwaitWrites(timeout) => self.writer.wait(timeout),
            Command::FailWriter(error) => self.writer.fail(error),
            Command::FindCause => {
                self.writer.poll(Duration::ZERO);
                return Some(Event::CauseFound(self.writer.root_failure()));
            }
            Command::Purge(_) => self.writer.discard(),
            Command::Reconnect => return Some(Event::Reconnected(self.writer.reconnect())),
            Command::ReadOffsets(partitions) => {
                let read = |partition| self.consumer.committed(number(&partition)).map(|offset| (partition, offset));
                return Some(Event::OffsetsRead(partitions.into_iter().map(read).collect()));
            }
            Command::StartJob { number, partition, items, .. } => {
                let started = self.start_job(number, partition, items);
                return started.err().map(|error| Event::JobEnded(JobEnd::unstarted(number, error)));
            }
            Command::CancelJob(number) => {
                self.world.model().reach(Milestone::JobCancelled);
                self.cancellations.iter().filter(|(job, _)| *job == number).for_each(|(_, cancel)| cancel.raise());
            }
            Command::AwaitJob if self.take_job_end() => {}
            Command::AwaitJob => self.world.block(self.consumer.process, 400),
            Command::GiveUp { partitions, .. } => {
                self.consumer.give_up(&partitions.iter().map(number).collect::<Vec<_>>())
            }
            Command::Report(Notice::UnsafeWritesLeft) => self.world.model().reach(Milestone::PurgedAtHandOver),
            Command::Report(_) | Command::CountSettled => {}
        }
        None
    }

    fn trace(&self, command: &Command) {
        let (model, worker) = (self.world.model(), self.consumer.id);
        match command {
            Command::Pause(partition) => model.trace(format_args!("{worker} pauses {partition}")),
            Command::Seek(_, to) => model.trace(format_args!("{worker} seeks {} to {}", to.partition, to.offset)),
            Command::AwaitWrites(_) => model.trace(format_args!("{worker} waits for its writes")),
            Command::Purge(cause) => model.trace(format_args!("{worker} purges its writes: {cause}")),
            Command::Reconnect => model.trace(format_args!("{worker} reconnects")),
            Command::Report(Notice::Stalled(_, error)) => model.trace(format_args!("{worker} reports: {error}")),
            _ => {}
        }
    }

    fn start_job(&mut self, number: JobNumber, partition: Partition, items: VecDeque<Item>) -> Result<()> {
        let generation = self.writer.machine().is_transactional().then(|| self.consumer.generation()).transpose()?;
        self.world.model().trace(format_args!("job {number} has {} records of {partition}", items.len()));
        let (cancel, mut jobs) = (Stop::default(), self.jobs.borrow_mut());
        self.cancellations.push((number, cancel.clone()));
        jobs.queued.push_back(Job { number, partition, topic_id: None, items, generation, cancel });
        if !std::mem::replace(&mut jobs.is_running, true) {
            let (world, process) = (self.world.clone(), self.consumer.process);
            self.world.spawn(Some(process), Sidetrack { world, process, jobs: self.jobs.clone() });
        }
        Ok(())
    }

    fn take_job_end(&mut self) -> bool {
        let Some((end, written)) = self.jobs.borrow_mut().ended.pop_front() else { return false };
        self.world.model().trace(format_args!("job {} is done to {:?}, {:?}", end.number, end.done, end.failure));
        written.topics.iter().for_each(|(side, topic)| self.writer.forget_failures_of(*side, topic));
        self.tell(Event::JobEnded(end));
        true
    }
}

/// It acts for as long as there are jobs.
struct Sidetrack {
    world: Rc<World>,
    process: usize,
    jobs: Rc<RefCell<Jobs>>,
}

impl Actor for Sidetrack {
    fn step(&mut self) -> Option<Millis> {
        let (world, process) = (&self.world, self.process);
        let job = self.jobs.borrow_mut().queued.pop_front()?;
        let connected = self.jobs.borrow_mut().writer.take();
        let read_offset = |partition: &Partition, cancel: &Stop| loop {
            match committed(world, process, GroupName::Router, partition.number as usize) {
                Ok(offset) => return offset,
                Err(_) if cancel.is_raised() || world.model().processes[process].is_dead => return None,
                Err(_) => world.block(process, 200),
            }
        };
        let (end, writer) = match connected.map_or_else(|| writer(world, process, "sidetrack", None), Ok) {
            Ok(mut writer) => (job::run(job, &mut writer, &read_offset), Some(writer)),
            Err(error) => ((JobEnd::unstarted(job.number, error), Written::default()), None),
        };
        let mut jobs = self.jobs.borrow_mut();
        jobs.ended.push_back(end);
        (jobs.writer, jobs.is_running) = (writer, !jobs.queued.is_empty());
        jobs.is_running.then_some(1)
    }
}
