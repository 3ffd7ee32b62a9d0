//! The owner of some of the quarantine's partitions: the driver that joins their machines to Kafka and the clock.

use std::{
    cell::RefCell,
    time::{Duration, Instant},
};

use anyhow::bail;
use indicatif::ProgressBar;
use jiff::Timestamp;

use super::{
    committed::RouterOffsets,
    current::Current,
    held_partition::{Command, Event, HeldPartition, Selection, next_command},
    horizon::Horizon,
    pass::{PassContext, release_window},
    report::{Report, publish_holdings},
    stranded::Stranded,
};
use crate::{
    backlog::Reading,
    config::{Guarantee, Release},
    context::Context,
    holding::{Filter, HoldingTopic, Redecider, Tally, UnreadableRecords, add, follow},
    kafka::{self, At, BEGINNING, Consumer, Error, GroupMember, Kind, Membership, Polled, Reader, Rejoin, TopicId},
    pacing::Rate,
    stop::Stop,
    telemetry::{Part, Throttle, progress, quarantine::METRICS},
    topics::Topics,
    writer::Writer,
};

/// How soon a change of policy is noticed.
const TICK: Duration = Duration::from_millis(250);
/// The same while entries wait for their turn, since a worker may be pausing for them.
const QUICK_TICK: Duration = Duration::from_millis(25);
/// How long the group is kept after the last follower, which is more than a busy key's worker takes to pause.
const LINGER: Duration = Duration::from_secs(3);
/// How long a command waits for routers that are releasing followers to leave the group.
const WAIT_FOR_ROUTERS: Duration = Duration::from_secs(20);
/// The most records that are followed between two looks at what else there is to do.
const BURST: usize = 32_768;
/// A last pass may have to wait for a dead member's session, or its transaction, to time out.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(75);
/// How long a failed pass is told of, unless a later step succeeds. It outlasts the next attempt.
const FAILURE_TOLD: Duration = Duration::from_secs(45);

pub enum Duty<'a> {
    /// Follow the quarantine for the metrics, until followers are stranded.
    Watch(&'a RefCell<Stranded>),
    /// Release the followers that have their turn, until there are none.
    Followers,
    Release,
    Command(Filter, Option<Rate>),
}

/// Serves until `stop`, the duty's end, or `finishing` and a last pass. Gives all that it did, and its number of partitions.
pub fn serve(context: &Context, topics: &Topics, duty: &Duty<'_>, finishing: &Stop) -> anyhow::Result<(Tally, usize)> {
    let (side, topic) = HoldingTopic::Quarantine.place(topics.config());
    // A watcher has a group of its own, so that the command can own every partition.
    let purpose = if matches!(duty, Duty::Watch(_)) { "watch" } else { "release" };
    let name = if matches!(duty, Duty::Command(..)) { "release-command" } else { purpose };
    let group = format!("{}.{purpose}.{}", topics.owner().group, topics.owner().cluster);
    let mut cluster = topics.admin(side).cluster().clone();
    if context.config.has_order() {
        // A transaction's marker shows only in an empty fetch, and each pass over followers waits for the last one's.
        cluster.properties.entry("fetch.wait.max.ms".to_owned()).or_insert_with(|| "100".into());
    }
    let connect = move || Consumer::frugal(&cluster, &Membership { group: &group, name, transactional: true });
    let mut member = GroupMember::new(Rejoin::WhenExpelled, connect)?;
    member.subscribe(std::slice::from_ref(&topic))?;
    let in_force = context.live.load_full();
    let mut owner = Owner {
        context,
        topics,
        duty,
        topic,
        redecider: Redecider::for_writing(&in_force.schemas),
        recoveries: in_force.schemas.recoveries(),
        current: Current::new(in_force),
        partitions: Vec::new(),
        topic_id: None,
        checked_metadata: 0,
        is_assigned: false,
        is_finishing: false,
        clients: None,
        router_offsets: RouterOffsets::new(topics),
        read_to_end: Vec::new(),
        unreadable: UnreadableRecords::default(),
        throttle: Throttle::default(),
        report: Report::default(),
        bar: if matches!(duty, Duty::Command(..)) { progress("releasing", None) } else { ProgressBar::hidden() },
        last_progress: Instant::now(),
        last_error: None,
    };
    if owner.is_transactional() && !matches!(duty, Duty::Watch(_)) {
        // That ends a transaction which a predecessor has left open. If it fails, the first pass tries again.
        let _ = owner.connect();
    }
    let served = owner.run(&mut member, finishing);
    owner.bar.finish_and_clear();
    owner.report.conclude(context, &owner.current);
    owner.report_deferred();
    served.map(|()| (owner.report.total, owner.partitions.len()))
}

struct Owner<'a> {
    context: &'a Context,
    topics: &'a Topics,
    duty: &'a Duty<'a>,
    topic: String,
    current: Current,
    /// Of the pass that is under way.
    redecider: Redecider,
    /// `SchemaCache::recoveries`, as last seen.
    recoveries: u64,
    partitions: Vec<HeldPartition>,
    /// Of the topic that the indexes are of, and the member's `metadata_count` when that was last checked.
    topic_id: Option<TopicId>,
    checked_metadata: u64,
    is_assigned: bool,
    is_finishing: bool,
    /// Made for the first pass, since most routers are idle here.
    clients: Option<(Reader, Writer)>,
    router_offsets: RouterOffsets<'a>,
    /// The numbers of the partitions that have been followed to their ends.
    read_to_end: Vec<i32>,
    unreadable: UnreadableRecords,
    throttle: Throttle,
    report: Report,
    bar: ProgressBar,
    last_progress: Instant,
    last_error: Option<Error>,
}

impl Owner<'_> {
    fn run(&mut self, member: &mut GroupMember, finishing: &Stop) -> anyhow::Result<()> {
        let mut next_metrics = Instant::now();
        while !self.context.stop.is_raised() {
            member.subscribe(std::slice::from_ref(&self.topic))?;
            self.notice_policy();
            self.notice_recovery();
            self.notice_heartbeats();
            self.notice_new_topic(member)?;
            if finishing.is_raised() && self.has_finished()? {
                break;
            }
            let has_worked = !matches!(self.duty, Duty::Watch(_)) && self.work(member)?;
            let is_awaited = self.partitions.iter().any(HeldPartition::has_entries_in_turn);
            let tick = if is_awaited && !matches!(self.duty, Duty::Watch(_)) { QUICK_TICK } else { TICK };
            self.follow(member, if has_worked { Duration::ZERO } else { tick })?;
            if self.partitions.iter().all(HeldPartition::is_settled) || self.report.is_overdue() {
                self.report.conclude(self.context, &self.current);
            }
            if Instant::now() >= next_metrics {
                publish_holdings(&self.partitions, Timestamp::now());
                next_metrics = Instant::now() + 2 * TICK;
                if self.is_duty_over() {
                    break;
                }
            }
        }
        Ok(())
    }

    fn is_duty_over(&mut self) -> bool {
        let Self { partitions, read_to_end, current, .. } = self;
        match self.duty {
            Duty::Watch(stranded) => {
                let whole = partitions.iter_mut().filter(|held| read_to_end.contains(&held.partition.number));
                let firsts = whole.flat_map(|held| held.backlog.first_due(&current.in_force.policy)).collect();
                stranded.borrow_mut().are_any(firsts, Instant::now())
            }
            Duty::Followers => {
                let is_idle = self.is_assigned && partitions.iter().all(HeldPartition::is_settled);
                is_idle && !self.is_finishing && self.last_progress.elapsed() > LINGER
            }
            Duty::Release | Duty::Command(..) => false,
        }
    }

    fn report_deferred(&mut self) {
        let deferred = self.partitions.iter().map(|held| held.deferred.len() as u64).sum();
        if deferred > 0 && matches!(self.duty, Duty::Command(..)) {
            let cause = "its input has an `order`, and no router has committed an offset past it";
            add(&mut self.report.total.skipped, cause, deferred);
        }
    }

    fn is_transactional(&self) -> bool {
        self.context.config.guarantee == Guarantee::ExactlyOnce
    }

    fn notice_policy(&mut self) {
        if self.context.live.load().generation == self.current.in_force.generation {
            return;
        }
        let current = Current::new(self.context.live.load_full());
        let has_new_registries = !current.in_force.schemas.is(&self.current.in_force.schemas);
        if has_new_registries {
            self.redecider = Redecider::for_writing(&current.in_force.schemas);
        }
        if has_new_registries || current.differs_from(&self.current) {
            self.report.conclude(self.context, &self.current);
            self.partitions.iter_mut().for_each(|held| _ = held.handle(Event::PolicyChanged, Instant::now()));
        }
        self.current = current;
    }

    fn notice_heartbeats(&mut self) {
        let policy = &self.current.in_force.policy;
        let vouch = policy.authorities().iter().any(|authority| authority.heartbeat.is_some())
            && policy.expired_files(jiff::Timestamp::now()).next().is_none();
        self.partitions.iter_mut().for_each(|held| _ = held.handle(Event::HeartbeatsVouch(vouch), Instant::now()));
    }

    fn notice_recovery(&mut self) {
        let recoveries = self.current.in_force.schemas.recoveries();
        if std::mem::replace(&mut self.recoveries, recoveries) != recoveries {
            self.partitions.iter_mut().for_each(|held| _ = held.handle(Event::RegistryRecovered, Instant::now()));
        }
    }

    /// A quarantine that is made anew may have grown past the old offsets, so that none is out of range.
    fn notice_new_topic(&mut self, member: &GroupMember) -> kafka::Result<()> {
        let (admin, count) = (self.topics.admin(self.context.config.quarantine.cluster), member.metadata_count());
        let Some(Ok(layouts)) = (count != self.checked_metadata).then(|| admin.layouts([self.topic.as_str()])) else {
            return Ok(());
        };
        self.checked_metadata = count;
        let Some(id) = layouts.id(&self.topic) else { return Ok(()) };
        let is_new = self.topic_id.replace(id.clone()).is_some_and(|before| before != *id);
        if is_new { self.read_anew(member) } else { Ok(()) }
    }

    /// The topic has been recreated or truncated. Only a new assignment makes such a partition give records again.
    fn read_anew(&self, member: &GroupMember) -> kafka::Result<()> {
        tracing::warn!("{} no longer has what was read from it, and is read anew", self.topic);
        member.start_over()
    }

    fn has_finished(&mut self) -> anyhow::Result<bool> {
        if !std::mem::replace(&mut self.is_finishing, true) {
            self.last_progress = Instant::now();
            self.partitions.iter_mut().for_each(|held| _ = held.handle(Event::Finishing, Instant::now()));
        }
        if matches!(self.duty, Duty::Watch(_)) {
            return Ok(true);
        }
        if self.is_assigned && self.partitions.iter().all(HeldPartition::is_settled) {
            return Ok(!self.awaits_routers()?);
        }
        let timeout = match self.duty {
            Duty::Command(..) => Some(SHORTEST_TIMEOUT),
            _ => self.context.config.wait_for.0.map(|wait_for| wait_for.max(SHORTEST_TIMEOUT)),
        };
        if timeout.is_some_and(|timeout| self.last_progress.elapsed() > timeout) {
            let cause = self.last_error.as_ref().map_or("Kafka does not answer", |error| &error.message);
            bail!("held events cannot be released: {cause}");
        }
        Ok(false)
    }

    /// Under manual release, a router is in the group only for as long as followers take.
    fn awaits_routers(&self) -> kafka::Result<bool> {
        let config = &self.context.config;
        let may_wait = matches!(self.duty, Duty::Command(..))
            && config.quarantine.release == Release::Manual
            && config.has_order()
            && self.last_progress.elapsed() < WAIT_FOR_ROUTERS;
        Ok(may_wait
            && self.partitions.len() < self.topics.admin(config.quarantine.cluster).partitions(&self.topic)?.len())
    }

    /// Takes in what has been written to the quarantine, and answers the group.
    fn follow(&mut self, member: &GroupMember, mut wait: Duration) -> anyhow::Result<()> {
        let (owner, mut now) = (self.topics.owner(), None);
        let in_force = self.current.in_force.clone();
        let schemas = in_force.schemas.blocking();
        let reading = Reading { owner, policy: &in_force.policy, schemas: &schemas };
        for _ in 0..BURST {
            let polled = member.poll(std::mem::take(&mut wait))?;
            let Some(polled) = polled else { break };
            let now = *now.get_or_insert_with(Instant::now);
            match polled {
                Polled::Record(received) => {
                    let Some(held) = numbered(&mut self.partitions, received.partition()) else { continue };
                    let headers = received.headers();
                    let stored = received.record(&headers);
                    let entry = follow(&mut held.index, &stored, owner, &mut self.unreadable);
                    held.backlog.follow(&stored, reading);
                    // A last pass ends at the watermark that it has taken.
                    let is_to_be_decided =
                        !self.is_finishing && entry.is_some_and(|entry| entry.held_by != Some(&self.current.held_by));
                    held.handle(Event::Followed { next: received.offset() + 1, is_to_be_decided }, now);
                    if self.is_finishing && held.is_catching_up() {
                        self.last_progress = now;
                    }
                }
                Polled::End(end) => {
                    if let Some(held) = numbered(&mut self.partitions, end.partition.number) {
                        held.handle(Event::Followed { next: end.offset, is_to_be_decided: false }, now);
                        self.read_to_end
                            .extend(Some(end.partition.number).filter(|new| !self.read_to_end.contains(new)));
                    }
                }
                Polled::Assigned(partitions) => {
                    member
                        .read_from(&partitions.iter().map(|partition| partition.at(BEGINNING)).collect::<Vec<_>>())?;
                    self.partitions.retain(|held| !partitions.contains(&held.partition));
                    self.read_to_end.retain(|number| partitions.iter().all(|new| new.number != *number));
                    for partition in partitions {
                        let mut held = HeldPartition::new(partition, now);
                        if self.is_finishing {
                            held.handle(Event::Finishing, now);
                        }
                        self.partitions.push(held);
                    }
                    (self.is_assigned, self.last_progress) = (true, now);
                    Part::Release.clear();
                }
                Polled::Revoked { partitions, .. } => {
                    member.give_up(&partitions)?;
                    self.partitions.retain(|held| !partitions.contains(&held.partition));
                    self.is_assigned = !self.partitions.is_empty();
                }
                Polled::Failed { partition: Some(_), error } if error.kind == Kind::OutOfRange => {
                    self.read_anew(member)?
                }
                Polled::Failed { error, .. } if error.kind == Kind::Expelled && self.is_finishing => bail!(error),
                Polled::Failed { error, .. } => {
                    if matches!(error.kind, Kind::Denied | Kind::Expelled) && !matches!(self.duty, Duty::Watch(_)) {
                        Part::Release.report_denial(self.is_assigned, &error);
                    }
                    self.complain(error)?
                }
            }
        }
        Ok(())
    }

    /// Carries out the partitions' commands, but for one window at most. Says whether there was any.
    fn work(&mut self, member: &GroupMember) -> anyhow::Result<bool> {
        let (now, mut has_worked) = (Instant::now(), false);
        loop {
            let selection = match self.duty {
                Duty::Command(..) => Selection::All,
                Duty::Release => Selection::NotHeldBy(&self.current.held_by),
                Duty::Followers | Duty::Watch(_) => Selection::Followers,
            };
            let turn = (&self.current.in_force.policy, selection);
            let Some((place, command)) = next_command(&mut self.partitions, turn, !self.is_finishing, now) else {
                return Ok(has_worked);
            };
            has_worked = true;
            let answer = match command {
                Command::FindWatermark => self.find_watermark(place, member).map(Event::Watermark),
                Command::ReleaseWindow => self.release(place, member).map(|entries| Event::WindowCommitted { entries }),
                Command::StartPass => {
                    self.redecider = Redecider::for_writing(&self.current.in_force.schemas);
                    // Looking for committed offsets is no progress, or a router would never leave the group.
                    if !matches!(self.duty, Duty::Followers) {
                        self.last_progress = Instant::now();
                    }
                    continue;
                }
            };
            let answer = answer.or_else(|error| {
                METRICS.failures.inc();
                Part::Release.report_for(FAILURE_TOLD, &error);
                self.complain(error).map(|()| Event::Failed)
            })?;
            let has_failed = matches!(answer, Event::Failed);
            self.partitions[place].handle(answer, Instant::now());
            if !has_failed && self.partitions.iter().all(HeldPartition::is_settled) {
                Part::Release.clear();
            }
            if command == Command::ReleaseWindow {
                return Ok(true);
            }
        }
    }

    fn find_watermark(&mut self, place: usize, member: &GroupMember) -> kafka::Result<Horizon> {
        let (held, is_transactional) = (&self.partitions[place], self.is_transactional());
        let (partition, side) = (std::slice::from_ref(&held.partition), self.context.config.quarantine.cluster);
        let sources = held.backlog.ordered_sources(&self.current.in_force.policy).cloned().collect();
        self.router_offsets.horizon(sources, || {
            if is_transactional {
                // Reading the group's offset waits for a transaction that has one pending.
                member.consumer().committed(partition)?;
            }
            Ok(self.topics.admin(side).offsets(partition, At::HighWatermark)?[0])
        })
    }

    fn connect(&mut self) -> kafka::Result<()> {
        if self.clients.is_none() {
            // The writer sizes its batches for the topics that it knows. What is wrong with one shows when it is written.
            self.topics.prepare(&self.current.in_force.config.routes);
            let reader = Reader::new(self.context.config.cluster(self.context.config.quarantine.cluster))?;
            let rate = if let Duty::Command(_, rate) = self.duty { *rate } else { None };
            self.clients = Some((reader, Writer::new(self.topics, "release")?.paced(rate, &self.context.stop)));
        }
        Ok(())
    }

    /// Says how many entries are done with.
    fn release(&mut self, place: usize, member: &GroupMember) -> kafka::Result<usize> {
        self.connect()?;
        let (held, (reader, writer)) = (&mut self.partitions[place], self.clients.as_mut().expect("it has connected"));
        if member.is_lost() {
            return Err(Error::other(format!("the group has given {} to another member", held.partition)));
        }
        let (positions, everything) = ([held.partition.at(held.position())], Filter::default());
        let pass = PassContext {
            current: &self.current,
            redecider: &self.redecider,
            filter: if let Duty::Command(filter, _) = self.duty { filter } else { &everything },
            reader,
            writer,
            unreadable: &mut self.unreadable,
            fence: (&|| member.consumer().generation(), &positions),
        };
        let (entries, tally) = release_window(held, pass)?;
        self.report.add(&tally, held.are_retries(entries));
        self.bar.inc(entries as u64);
        self.last_progress = Instant::now();
        Ok(entries)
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

fn numbered(partitions: &mut [HeldPartition], number: i32) -> Option<&mut HeldPartition> {
    partitions.iter_mut().find(|held| held.partition.number == number)
}
