//! One thread that reads, decides and writes: the driver of an `Assignment`. This file has its loop and carries out the
//! commands. `records` has the path of a record, `offsets` where a partition is read from, and `report` what is told.

mod offsets;
mod recalling;
mod records;
mod report;
mod sidetrack;
mod wait_budget;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use self::{sidetrack::Sidetrack, wait_budget::WaitBudget};
use super::{
    assignment::{Assignment, Command, Event},
    input_partition::InputPartition,
    job::JobEnd,
    shared::WorkerShared,
    tally::UnsettledCounts,
};
use crate::{
    config::Guarantee,
    kafka::{Consumer, GroupMember, Membership, Polled, Rejoin, Result},
    offsets::OffsetOwner,
    telemetry::{
        self, Part,
        routing::{IdentityCount, METRICS},
    },
    writer::Writer,
};

/// The records that share one reading of the clock and the policy, and one ticket.
const BURST: usize = 256;
/// How often offsets advance, which under exactly-once is how long a transaction lasts.
const TICK: Duration = Duration::from_millis(100);
/// How often a worker with nothing under way wakes.
const IDLE_TICK: Duration = Duration::from_millis(400);

pub struct Worker {
    shared: Arc<WorkerShared>,
    number: usize,
    assignment: Assignment,
    writer: Writer,
    /// Started for the first partition that needs it.
    sidetrack: Option<Sidetrack>,
    wait_budget: WaitBudget,
    counts: UnsettledCounts,
    identities_counted: IdentityCount,
    /// The member's `metadata_count` when the topics' ids were last checked.
    checked_metadata: u64,
    next_id_check: Instant,
    until_sample: u32,
    next_tick: Instant,
    next_report: Instant,
}

impl Worker {
    /// Makes the connections, so that a fault in them fails the start. It gives what the worker's thread is to run:
    /// route until the work is over, then commit what is done.
    pub fn prepare(shared: &Arc<WorkerShared>, number: usize) -> Result<impl FnOnce() -> Result<()> + Send + use<>> {
        let (config, now) = (shared.context.config.clone(), Instant::now());
        let rejoin = if shared.goal.is_some() { Rejoin::Never } else { Rejoin::WhenExpelled };
        let mut member = GroupMember::new(rejoin, move || {
            let transactional = config.guarantee == Guarantee::ExactlyOnce;
            Consumer::new(&config.kafka, &Membership { group: &config.group, name: &name(number), transactional })
        })?;
        let mut worker = Self {
            shared: shared.clone(),
            number,
            assignment: Assignment::default(),
            writer: Writer::new(&shared.topics, &name(number))?.never_waiting(),
            sidetrack: None,
            wait_budget: WaitBudget::new(shared.context.config.wait_for.0),
            counts: UnsettledCounts::default(),
            identities_counted: IdentityCount::default(),
            checked_metadata: 0,
            next_id_check: now,
            until_sample: 0,
            next_tick: now,
            next_report: now,
        };
        Ok(move || {
            worker.note_joining();
            let routed = worker.route(&mut member);
            let stopped = worker.run(Event::Stopping, &member);
            telemetry::report_partitions(number, Vec::new());
            // After an edit of `inputs`, there may be fewer workers.
            [Part::Joining(number), Part::Reading(number)].into_iter().for_each(Part::clear);
            // The writer is purged before the group hears that its partitions are free.
            drop(worker);
            routed.and(stopped)
        })
    }

    fn route(&mut self, member: &mut GroupMember) -> Result<()> {
        loop {
            let now = Instant::now();
            if now >= self.next_tick {
                if self.shared.is_over() {
                    return Ok(());
                }
                member.subscribe(&self.shared.subscription.load())?;
                self.tick(member)?;
            }
            let longest = if self.assignment.has_jobs() { Duration::from_millis(5) } else { IDLE_TICK };
            let wait = self.next_tick.saturating_duration_since(now).clamp(Duration::from_millis(1), longest);
            if self.writer.machine().is_full() && self.assignment.partitions().iter().any(InputPartition::is_fetching) {
                // If this lasts, a tick pauses the partitions, and the consumer is polled again to stay in its group.
                self.writer.poll(wait);
            } else if let Some(polled) = member.poll(wait)? {
                self.burst(polled, member)?;
                self.counts.end_burst(self.writer.machine().ledger().latest());
                self.writer.poll(Duration::ZERO);
            }
            self.execute_commands(member)?;
            while self.take_job_end(Duration::ZERO) {
                self.execute_commands(member)?;
            }
        }
    }

    fn tick(&mut self, member: &GroupMember) -> Result<()> {
        let are_topics_checked = self.check_topic_ids(member, Instant::now());
        self.writer.poll(Duration::ZERO);
        self.run(Event::Tick { are_topics_checked }, member)?;
        self.report(member);
        let is_idle = self.shared.goal.is_none() && self.assignment.partitions().iter().all(InputPartition::is_idle);
        self.next_tick = Instant::now() + if is_idle { IDLE_TICK } else { TICK };
        Ok(())
    }

    fn burst(&mut self, first: Polled<'_>, member: &GroupMember) -> Result<()> {
        let (moment, mut next) = (self.moment(), Some(first));
        self.next_tick = self.next_tick.min(moment.instant + TICK);
        for taken in 1.. {
            match next {
                None => break,
                Some(Polled::Record(received)) => self.take(&received, member, &moment),
                Some(Polled::End(position)) => self.reach_end(&position, member, moment.instant),
                // These can take long, after which the moment is stale.
                Some(Polled::Assigned(partitions)) => return self.take_on(partitions, member),
                Some(Polled::Revoked { partitions, lost }) => {
                    return self.run(Event::Revoked { partitions, lost }, member);
                }
                Some(Polled::Failed { partition, error }) => return self.fail_to_read(partition, error, member),
            }
            if taken == BURST || self.writer.machine().is_full() || !self.assignment.is_at_rest(self.writer.machine()) {
                break;
            }
            next = member.poll(Duration::ZERO)?;
        }
        Ok(())
    }

    #[inline(always)]
    fn tell(&mut self, event: Event, now: Instant) {
        self.assignment.handle(event, self.writer.machine(), now);
    }

    fn run(&mut self, event: Event, member: &GroupMember) -> Result<()> {
        self.execute_commands(member)?;
        self.tell(event, Instant::now());
        self.execute_commands(member)
    }

    /// Carries out the assignment's commands until it has no more. No fetched record may be in use.
    fn execute_commands(&mut self, member: &GroupMember) -> Result<()> {
        while let Some(command) = self.assignment.next_command(self.writer.machine(), Instant::now()) {
            if let Some(answer) = self.execute(command, member)? {
                self.tell(answer, Instant::now());
            }
        }
        Ok(())
    }

    fn execute(&mut self, command: Command, member: &GroupMember) -> Result<Option<Event>> {
        let consumer = member.consumer();
        match command {
            Command::Pause(partition) => consumer.pause(&partition),
            Command::Seek(place, to) => {
                return Ok(consumer.resume_at(&to.partition, to.offset).err().map(|_| Event::SeekFailed(place)));
            }
            Command::DecideAgain(place, record) => self.decide_again(place, record),
            Command::WriteIdentities { place, sightings, next } => {
                let InputPartition { partition, topic_id, .. } = &self.assignment.partitions()[place];
                match self.writer.write_identities(partition, topic_id.as_ref(), &sightings) {
                    Ok(()) => return Ok(Some(Event::IdentitiesWritten { place, next })),
                    Err(error) => self.writer.fail(error),
                }
            }
            Command::StoreOffsets(positions) => consumer.store(&positions),
            Command::CommitOffsets { offsets, bookmarks } => {
                let result = consumer.commit(&offsets);
                for &(place, offset) in bookmarks.iter().filter(|_| result.is_ok()) {
                    let InputPartition { partition, topic_id, .. } = &self.assignment.partitions()[place];
                    OffsetOwner::Inputs.bookmark(&self.shared.state, &partition.at(offset), topic_id.as_ref());
                    self.bookmark_identities(place);
                }
                return Ok(Some(Event::OffsetsCommitted { bookmarks, result }));
            }
            Command::CommitTransaction(positions) => {
                let committed = self.writer.commit(Some((&|| consumer.generation(), &positions)));
                return Ok(committed.ok().map(|()| Event::TransactionCommitted));
            }
            Command::CountSettled => self.counts.publish_settled(self.writer.machine()),
            Command::AwaitWrites(timeout) => self.writer.wait(timeout),
            Command::FailWriter(error) => self.writer.fail(error),
            Command::FindCause => {
                self.writer.poll(Duration::ZERO);
                return Ok(Some(Event::CauseFound(self.writer.root_failure())));
            }
            Command::Purge(cause) => {
                self.counts.forget();
                self.writer.discard();
                METRICS.write_failures.inc();
                if self.shared.throttle.admit("write").is_some() {
                    tracing::warn!("{cause}. What is not safely written is read again");
                }
            }
            Command::Reconnect if self.shared.is_over() => {}
            Command::Reconnect => return Ok(Some(Event::Reconnected(self.writer.reconnect()))),
            Command::ReadOffsets(partitions) => {
                let offsets = consumer.committed(&partitions).map(|all| all.into_iter().map(|one| Some(one?.offset)));
                return Ok(Some(Event::OffsetsRead(offsets.map(|all| partitions.into_iter().zip(all).collect()))));
            }
            Command::StartJob { number, partition, topic_id, items } => {
                let generation = self.writer.machine().is_transactional().then(|| consumer.generation()).transpose();
                let queued =
                    generation.and_then(|it| self.sidetrack()?.queue(number, (partition, topic_id), items, it));
                return Ok(queued.err().map(|error| Event::JobEnded(JobEnd::unstarted(number, error))));
            }
            Command::CancelJob(number) => self.sidetrack.iter().for_each(|sidetrack| sidetrack.cancel(number)),
            Command::AwaitJob => _ = self.take_job_end(Duration::from_millis(50)),
            Command::GiveUp { partitions, lost } => {
                member.give_up(&partitions)?;
                self.log_change(if lost { "lost" } else { "handed over" }, &partitions);
                if lost {
                    self.note_joining();
                }
            }
            Command::Report(notice) => self.log(notice),
        }
        Ok(None)
    }

    fn sidetrack(&mut self) -> Result<&mut Sidetrack> {
        match &mut self.sidetrack {
            Some(sidetrack) => Ok(sidetrack),
            none => Ok(none.insert(Sidetrack::start(&self.shared, &name(self.number))?)),
        }
    }

    /// Says whether a job has ended within `wait`.
    fn take_job_end(&mut self, wait: Duration) -> bool {
        let Some((end, written)) = self.sidetrack.as_mut().and_then(|sidetrack| sidetrack.next_end(wait)) else {
            return false;
        };
        written.counts.publish();
        written.topics.iter().for_each(|(side, topic)| self.writer.forget_failures_of(*side, topic));
        self.tell(Event::JobEnded(end), Instant::now());
        true
    }
}

fn name(number: usize) -> String {
    format!("worker-{number}")
}
