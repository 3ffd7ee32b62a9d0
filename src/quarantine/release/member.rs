//! A member of the group that releases.

use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};
use indicatif::ProgressBar;
use jiff::Timestamp;

use super::{
    lane::{Lane, Stage},
    pass::{Bench, Current, Pass},
    report::{Report, publish_holdings},
};
use crate::{
    config::Guarantee,
    context::Context,
    holding::{Filter, HoldingTopic, Redecider, Tally, UnreadableRecords, follow},
    kafka,
    kafka::{At, BEGINNING, Consumer, Error, Kind, Membership, Partition, Polled, Reader, TopicId},
    stop::Stop,
    store::InForce,
    telemetry::{Throttle, progress, quarantine::METRICS},
    topics::Topics,
    writer::{Writer, held_by},
};

/// How soon a change of policy is noticed.
const TICK: Duration = Duration::from_millis(250);
/// The most records that are followed between two looks at what else there is to do.
const BURST: usize = 32_768;
/// A last pass may have to wait for a dead member's session, or its transaction, to time out.
const MIN_PATIENCE: Duration = Duration::from_secs(75);

pub enum Duty {
    /// Follow the quarantine for the metrics alone.
    Watch,
    Release,
    Command(Filter),
}

pub struct Member<'m> {
    context: &'m Context,
    topics: &'m Topics,
    duty: &'m Duty,
    consumer: &'m Consumer,
    current: Current,
    lanes: Vec<Lane>,
    /// Of the topic that the lanes' indexes are of, and the consumer's `metadata_count` when that was last checked.
    topic_id: Option<TopicId>,
    checked_metadata: u64,
    is_assigned: bool,
    is_finishing: bool,
    /// Made for the first pass, since most routers are idle here.
    tools: Option<(Reader, Writer)>,
    unreadable: UnreadableRecords,
    throttle: Throttle,
    report: Report,
    bar: ProgressBar,
    last_progress: Instant,
    last_error: Option<Error>,
}

impl Member<'_> {
    /// Serves until `stop`, or until `finishing` and a last pass. Gives all that it did, and its number of partitions.
    pub fn serve(context: &Context, topics: &Topics, duty: &Duty, finishing: &Stop) -> anyhow::Result<(Tally, usize)> {
        let ((side, topic), owner) = (HoldingTopic::Quarantine.place(topics.config()), topics.owner());
        // A watcher has a group of its own, so that the command can own every partition.
        let purpose = if matches!(duty, Duty::Watch) { "watch" } else { "release" };
        let group = format!("{}.{purpose}.{}", owner.group, owner.cluster);
        let name = if matches!(duty, Duty::Command(_)) { "release-command" } else { purpose };
        let consumer =
            Consumer::frugal(topics.admin(side).cluster(), &Membership { group: &group, name, transactional: true })?;
        consumer.subscribe(&[topic])?;
        let in_force = context.live.load_full();
        let mut member = Member {
            context,
            topics,
            duty,
            consumer: &consumer,
            current: Current { held_by: held_by(&in_force.policy).text(), in_force },
            lanes: Vec::new(),
            topic_id: None,
            checked_metadata: 0,
            is_assigned: false,
            is_finishing: false,
            tools: None,
            unreadable: UnreadableRecords::default(),
            throttle: Throttle::default(),
            report: Report::default(),
            bar: if matches!(duty, Duty::Command(_)) { progress("releasing", None) } else { ProgressBar::hidden() },
            last_progress: Instant::now(),
            last_error: None,
        };
        if member.is_transactional() && !matches!(duty, Duty::Watch) {
            // That ends a transaction which a predecessor has left open. If it fails, the first pass tries again.
            let _ = member.make_tools();
        }
        let served = member.run(finishing).map_err(|error| consumer.ending().map_or(error, Into::into));
        member.bar.finish_and_clear();
        member.report.conclude(context, &member.current);
        served.map(|()| (member.report.total, member.lanes.len()))
    }

    fn run(&mut self, finishing: &Stop) -> anyhow::Result<()> {
        let mut next_metrics = Instant::now();
        while !self.context.stop.is_raised() {
            self.notice_policy();
            self.notice_new_topic()?;
            if finishing.is_raised() && self.has_finished()? {
                break;
            }
            let has_worked = !matches!(self.duty, Duty::Watch) && self.work()?;
            self.follow(if has_worked { Duration::ZERO } else { TICK })?;
            if self.lanes.iter().all(Lane::is_settled) || self.report.is_overdue() {
                self.report.conclude(self.context, &self.current);
            }
            if Instant::now() >= next_metrics {
                publish_holdings(&self.lanes, Timestamp::now());
                next_metrics = Instant::now() + 2 * TICK;
            }
        }
        Ok(())
    }

    fn is_transactional(&self) -> bool {
        self.context.config.guarantee == Guarantee::ExactlyOnce
    }

    fn notice_policy(&mut self) {
        if self.context.live.load().generation == self.current.in_force.generation {
            return;
        }
        let in_force = self.context.live.load_full();
        let held_by = held_by(&in_force.policy).text();
        // Other keys can free an entry that waits for a file which the old keys had signed.
        let keys =
            |in_force: &InForce| Vec::from_iter(in_force.policy.authorities().iter().map(|one| one.keyring.clone()));
        if held_by != self.current.held_by || keys(&in_force) != keys(&self.current.in_force) {
            self.report.conclude(self.context, &self.current);
            for lane in &mut self.lanes {
                lane.start_over();
                (lane.decided_to, lane.rests_until) = (0, Instant::now());
            }
        }
        self.current = Current { in_force, held_by };
    }

    /// A quarantine that is made anew may have grown past the old offsets, so that none is out of range.
    fn notice_new_topic(&mut self) -> kafka::Result<()> {
        let ((side, topic), count) =
            (HoldingTopic::Quarantine.place(self.topics.config()), self.consumer.metadata_count());
        let is_due = count != self.checked_metadata;
        let Some(Ok(layouts)) = is_due.then(|| self.topics.admin(side).layouts([topic.as_str()])) else {
            return Ok(());
        };
        self.checked_metadata = count;
        let Some(id) = layouts.id(&topic) else { return Ok(()) };
        let is_new = self.topic_id.replace(id.clone()).is_some_and(|before| before != *id);
        if is_new { self.read_anew(Partition::new(&topic, 0)) } else { Ok(()) }
    }

    fn has_finished(&mut self) -> anyhow::Result<bool> {
        if !std::mem::replace(&mut self.is_finishing, true) {
            self.last_progress = Instant::now();
            for lane in &mut self.lanes {
                lane.start_over();
                lane.retry_at = Instant::now();
            }
        }
        if matches!(self.duty, Duty::Watch) || (self.is_assigned && self.lanes.iter().all(Lane::is_settled)) {
            return Ok(true);
        }
        let patience = match self.duty {
            Duty::Command(_) => Some(MIN_PATIENCE),
            _ => self.context.config.wait_for.0.map(|wait_for| wait_for.max(MIN_PATIENCE)),
        };
        if patience.is_some_and(|patience| self.last_progress.elapsed() > patience) {
            let cause = self.last_error.as_ref().map_or("Kafka does not answer", |error| &error.message);
            bail!("held events cannot be released: {cause}");
        }
        Ok(false)
    }

    /// Takes in what has been written to the quarantine, and answers the group.
    fn follow(&mut self, wait: Duration) -> anyhow::Result<()> {
        let (consumer, owner) = (self.consumer, self.topics.owner());
        let rest = std::iter::from_fn(|| consumer.poll(Duration::ZERO));
        for polled in consumer.poll(wait).into_iter().chain(rest).take(BURST) {
            match polled {
                Polled::Record(received) => {
                    let Some(lane) = lane_of(&mut self.lanes, received.partition()) else { continue };
                    let headers = received.headers();
                    let entry = follow(&mut lane.index, &received.record(&headers), owner, &mut self.unreadable);
                    lane.position = received.offset() + 1;
                    // A last pass ends at the watermark that it has taken.
                    lane.is_due |=
                        !self.is_finishing && entry.is_some_and(|entry| entry.held_by != Some(&self.current.held_by));
                    if self.is_finishing && matches!(lane.stage, Stage::CatchingUp(_)) {
                        self.last_progress = Instant::now();
                    }
                }
                Polled::End(end) => {
                    if let Some(lane) = lane_of(&mut self.lanes, end.partition.number) {
                        lane.position = lane.position.max(end.offset);
                    }
                }
                Polled::Assigned(partitions) => {
                    consumer.assign(&partitions.iter().map(|partition| partition.at(BEGINNING)).collect::<Vec<_>>())?;
                    self.lanes.retain(|lane| !partitions.contains(&lane.partition));
                    self.lanes.extend(partitions.into_iter().map(Lane::new));
                    self.is_assigned = true;
                }
                Polled::Revoked { partitions, .. } => {
                    consumer.unassign(&partitions)?;
                    self.lanes.retain(|lane| !partitions.contains(&lane.partition));
                    self.is_assigned = !self.lanes.is_empty();
                }
                Polled::Failed { error, .. } if matches!(error.kind, Kind::Fatal | Kind::Expelled) => {
                    return Err(error).context("the quarantine cannot be followed");
                }
                Polled::Failed { partition: Some(partition), error } if error.kind == Kind::OutOfRange => {
                    self.read_anew(partition)?
                }
                Polled::Failed { error, .. } => self.complain(error)?,
            }
        }
        Ok(())
    }

    /// The topic has been recreated or truncated. Only a new assignment makes such a partition give records again.
    fn read_anew(&mut self, partition: Partition) -> kafka::Result<()> {
        tracing::warn!("{} no longer has what was read from it, and is read anew", partition.topic);
        self.consumer.subscribe(&[])?;
        self.consumer.subscribe(&[partition.topic])
    }

    /// Takes each partition a step on, but for one window at most. Says whether it has done anything.
    fn work(&mut self) -> anyhow::Result<bool> {
        let (now, mut has_worked) = (Instant::now(), false);
        for place in 0..self.lanes.len() {
            // One pass at a time bounds the memory for their plans.
            let is_busy = self.lanes.iter().any(|lane| matches!(lane.stage, Stage::Releasing(_)));
            let lane = &self.lanes[place];
            let stepped = match lane.stage {
                _ if now < lane.rests_until => continue,
                Stage::Following if lane.is_due || (!self.is_finishing && lane.wants_retry(now)) => {
                    self.take_watermark(place)
                }
                Stage::CatchingUp(watermark) if lane.position >= watermark && !is_busy => {
                    self.plan(place);
                    Ok(())
                }
                Stage::Releasing(_) => {
                    return self.release(place).or_else(|error| self.fail(place, error)).map(|()| true);
                }
                _ => continue,
            };
            stepped.or_else(|error| self.fail(place, error))?;
            has_worked = true;
        }
        Ok(has_worked)
    }

    fn take_watermark(&mut self, place: usize) -> kafka::Result<()> {
        let partition = [self.lanes[place].partition.clone()];
        if self.is_transactional() {
            // This waits for the last owner's transaction, whose tombstones then lie below the high watermark.
            self.consumer.committed(&partition)?;
        }
        let admin = self.topics.admin(self.context.config.quarantine.cluster);
        let lane = &mut self.lanes[place];
        (lane.stage, lane.is_due) = (Stage::CatchingUp(admin.offsets(&partition, At::HighWatermark)?[0]), false);
        Ok(())
    }

    fn plan(&mut self, place: usize) {
        let lane = &mut self.lanes[place];
        let with_retries = Instant::now() >= lane.retry_at;
        let places = match self.duty {
            Duty::Command(_) => lane.index.in_source_order(&|_, _| true),
            _ => lane.due(&self.current.held_by, with_retries),
        };
        let redecider = Redecider::new(&self.context.schemas);
        lane.is_due = false;
        lane.stage =
            Stage::Releasing(Box::new(Pass { places, done: 0, planned_at: lane.position, with_retries, redecider }));
    }

    fn make_tools(&mut self) -> kafka::Result<()> {
        if self.tools.is_none() {
            // The writer sizes its batches for the topics that it knows. What is wrong with one shows when it is written.
            self.topics.prepare(&self.current.in_force.config.routes);
            let reader = Reader::new(self.context.config.cluster(self.context.config.quarantine.cluster))?;
            self.tools = Some((reader, Writer::new(self.topics, "release")?));
        }
        Ok(())
    }

    fn release(&mut self, place: usize) -> kafka::Result<()> {
        if matches!(&self.lanes[place].stage, Stage::Releasing(pass) if !pass.places.is_empty()) {
            self.make_tools()?;
        }
        let is_fenced = self.is_transactional();
        let Lane { partition, index, position, decided_to, stage: Stage::Releasing(pass), .. } = &mut self.lanes[place]
        else {
            return Ok(());
        };
        if let Some((reader, writer)) = self.tools.as_mut().filter(|_| pass.done < pass.places.len()) {
            if self.consumer.is_lost() {
                return Err(Error::other(format!("the group has given {partition} to another member")));
            }
            let (positions, everything, before) = ([partition.at(*position)], Filter::default(), pass.done);
            let bench = Bench {
                topics: self.topics,
                current: &self.current,
                filter: if let Duty::Command(filter) = self.duty { filter } else { &everything },
                reader,
                writer,
                unreadable: &mut self.unreadable,
                fence: is_fenced.then_some((self.consumer, &positions)),
            };
            let tally = pass.step(partition, index, bench)?;
            let is_retry = pass.places[before..pass.done].iter().all(|turn| turn.offset < *decided_to);
            self.report.add(&tally, is_retry);
            self.bar.inc((pass.done - before) as u64);
        }
        self.last_progress = Instant::now();
        if pass.done == pass.places.len() {
            let (planned_at, with_retries) = (pass.planned_at, pass.with_retries);
            let lane = &mut self.lanes[place];
            (lane.stage, lane.decided_to, lane.failures) = (Stage::Following, planned_at, 0);
            if with_retries {
                lane.put_off_retry();
            }
        }
        Ok(())
    }

    /// Catching up again tells what the failed commit has done.
    fn fail(&mut self, place: usize, error: Error) -> anyhow::Result<()> {
        METRICS.failures.inc();
        let lane = &mut self.lanes[place];
        lane.start_over();
        lane.rests_until = Instant::now() + TICK * (1 << lane.failures.min(5));
        lane.failures += 1;
        self.complain(error)
    }

    fn complain(&mut self, error: Error) -> anyhow::Result<()> {
        if self.is_finishing && (matches!(error.kind, Kind::Denied | Kind::Missing) || error.kind.is_refusal()) {
            bail!("held events cannot be released: {error}");
        }
        if self.throttle.admit(&error.message).is_some() {
            tracing::warn!("held events wait for their release: {error}");
        }
        self.last_error = Some(error);
        Ok(())
    }
}

fn lane_of(lanes: &mut [Lane], partition: i32) -> Option<&mut Lane> {
    lanes.iter_mut().find(|lane| lane.partition.number == partition)
}
