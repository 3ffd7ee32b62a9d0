//! One thread that reads, decides and writes. This file has the path of a record; `upkeep` has all that is done
//! between records, `group` what a rebalance or a failure calls for, and `offsets` where each partition is read from.
//! A partition whose records a topic may refuse takes a `detour` by the `sidetrack`.

mod detour;
mod group;
mod lane;
mod offsets;
mod sidetrack;
mod tally;
mod upkeep;
mod wait_budget;

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use lane::{Lane, Parked, passes_by_itself};
use sidetrack::{Item, Sidetrack};
use tally::{Counts, Tally};
use wait_budget::{WaitBudget, Waited};

use super::supervisor::WorkerShared;
use crate::{
    config::Guarantee,
    decision::{Decisions, Options, decide},
    ids::{Finding, Outcome, Reason},
    kafka::{self, Consumer, Error, Kind, Membership, Outgoing, Polled, Received},
    record::Record,
    store::InForce,
    telemetry::{self, routing::METRICS},
    topics::Topics,
    writer::{BatchNumber, Occasion, Writer},
};

/// The records that share one reading of the clock and the policy, and one ticket.
const BURST: usize = 256;
/// How often offsets advance, which under exactly-once is how long a transaction lasts.
const TICK: Duration = Duration::from_millis(100);
/// How often a worker with nothing under way wakes.
const IDLE_TICK: Duration = Duration::from_millis(400);
/// One decision in this many is timed.
const SAMPLE: u32 = 128;
/// A nearby registry answers within this time, which is far less than pausing a partition costs.
const BRIEF_FETCH: Duration = Duration::from_millis(50);

/// A worker's connections. They are made before its thread, so that a fault in them fails the start.
pub struct Equipment {
    number: usize,
    consumer: Consumer,
    writer: Writer,
}

impl Equipment {
    pub fn new(topics: &Topics, number: usize) -> kafka::Result<Self> {
        let (consumer, mut writer) = (consumer(topics, number)?, Writer::new(topics, &name(number))?);
        writer.outlet().is_hasty = true;
        Ok(Self { number, consumer, writer })
    }
}

fn name(number: usize) -> String {
    format!("worker-{number}")
}

fn consumer(topics: &Topics, number: usize) -> kafka::Result<Consumer> {
    let config = topics.config();
    let transactional = config.guarantee == Guarantee::ExactlyOnce;
    Consumer::new(&config.kafka, &Membership { group: &config.group, name: &name(number), transactional })
}

/// Routes until the shared's work is over, then commits what is done.
pub fn run(
    shared: &Arc<WorkerShared>,
    Equipment { number, consumer: mut member, mut writer }: Equipment,
) -> anyhow::Result<()> {
    loop {
        let routed;
        (routed, writer) = run_as(shared, number, &member, writer);
        match (routed, member.ending()) {
            (Ok(()), _) => return Ok(()),
            (Err(error), None) => return Err(error),
            (Err(_), Some(error)) if error.kind != Kind::Expelled || shared.goal.is_some() => return Err(error.into()),
            (Err(_), Some(error)) => {
                if shared.throttle.admit("expelled").is_some() {
                    tracing::error!("{error}");
                }
                shared.context.stop.sleep(Consumer::REJOIN_AFTER);
                member = consumer(&shared.topics, number)?;
            }
        }
    }
}

/// The same, for as long as one consumer lasts.
fn run_as(
    shared: &Arc<WorkerShared>,
    number: usize,
    consumer: &Consumer,
    writer: Writer,
) -> (anyhow::Result<()>, Writer) {
    let now = Instant::now();
    let mut worker = Worker {
        shared,
        number,
        consumer,
        writer,
        subscription: Arc::default(),
        lanes: Vec::new(),
        last_lane: 0,
        generation: shared.context.live.load().generation,
        wait_budget: WaitBudget::new(shared.context.config.wait_for.0),
        tally: Tally::default(),
        unsettled_counts: VecDeque::new(),
        sidetrack: None,
        jobs_handed_out: 0,
        jobs_collected: 0,
        checked_metadata: 0,
        next_id_check: now,
        until_sample: 0,
        next_tick: now,
        next_report: now,
        unsettled_since: None,
        outage: None,
    };
    let routed = worker.route();
    let all: Vec<_> = worker.lanes.iter().map(|lane| lane.partition.clone()).collect();
    worker.wind_up(&all);
    worker.let_go(&all, || Error::other("the router is stopping"));
    telemetry::report_partitions(number, Vec::new());
    (routed, worker.writer)
}

struct Worker<'w> {
    shared: &'w Arc<WorkerShared>,
    number: usize,
    consumer: &'w Consumer,
    writer: Writer,
    subscription: Arc<Vec<String>>,
    /// Sorted by partition.
    lanes: Vec<Lane>,
    /// Records come in long runs from one partition.
    last_lane: usize,
    /// Of the policy that the tally's indexes belong to.
    generation: u64,
    wait_budget: WaitBudget,
    tally: Tally,
    /// Each is published when its batch settles, so that a record which is read again is counted once.
    unsettled_counts: VecDeque<(BatchNumber, Counts)>,
    /// Started for the first partition that needs it.
    sidetrack: Option<Sidetrack>,
    jobs_handed_out: u64,
    jobs_collected: u64,
    /// The consumer's `metadata_count` when the topics' ids were last checked.
    checked_metadata: u64,
    next_id_check: Instant,
    until_sample: u32,
    next_tick: Instant,
    next_report: Instant,
    /// Since when writes have been outstanding with none settling.
    unsettled_since: Option<Instant>,
    outage: Option<group::Outage>,
}

/// What is read once for a burst of records.
#[derive(Clone)]
struct Moment {
    in_force: Arc<InForce>,
    time: Timestamp,
    instant: Instant,
}

/// What keeps a record from being written yet.
struct Wait(Option<Finding>);

impl Worker<'_> {
    fn route(&mut self) -> anyhow::Result<()> {
        loop {
            let now = Instant::now();
            if now >= self.next_tick {
                if self.shared.is_over() {
                    return Ok(());
                }
                self.tick()?;
                self.next_tick = Instant::now() + if self.is_idle() { IDLE_TICK } else { TICK };
            }
            let longest = if self.has_jobs_away() { Duration::from_millis(5) } else { IDLE_TICK };
            let wait = self.next_tick.saturating_duration_since(now).clamp(Duration::from_millis(1), longest);
            if self.writer.outlet().is_full() && self.lanes.iter().any(|lane| lane.is_fetching) {
                // If this lasts, `tick` pauses the partitions, and the consumer is polled again to stay in its group.
                self.writer.outlet().poll(wait);
            } else if let Some(polled) = self.consumer.poll(wait) {
                self.burst(polled)?;
                self.close_tally_of_new_batch();
                self.writer.outlet().poll(Duration::ZERO);
            }
            self.notice_failure();
            if self.collect_progress(Duration::ZERO) {
                self.hand_out_jobs();
            }
        }
    }

    fn moment(&mut self) -> Moment {
        let in_force = self.shared.context.live.load_full();
        if std::mem::replace(&mut self.generation, in_force.generation) != in_force.generation {
            self.close_tally();
            self.tally = Tally::default();
        }
        Moment { in_force, time: Timestamp::now(), instant: Instant::now() }
    }

    fn close_tally(&mut self) {
        if !self.tally.is_empty() {
            self.unsettled_counts.push_back((self.writer.outlet().ledger.latest(), self.tally.take()));
        }
    }

    /// While one batch waits, what needs no write is counted on, so that a long stall takes no memory.
    fn close_tally_of_new_batch(&mut self) {
        let latest = self.writer.outlet().ledger.latest();
        if self.unsettled_counts.back().is_none_or(|(batch, _)| *batch != latest) {
            self.close_tally();
        }
    }

    fn burst(&mut self, first: Polled<'_>) -> anyhow::Result<()> {
        let (moment, consumer) = (self.moment(), self.consumer);
        self.next_tick = self.next_tick.min(moment.instant + TICK);
        let rest = std::iter::from_fn(|| consumer.poll(Duration::ZERO));
        for polled in std::iter::once(first).chain(rest).take(BURST) {
            match polled {
                Polled::Record(received) => self.take(&received, &moment),
                Polled::End(position) => self.reach_end(&position),
                // These can take long, after which the moment is stale.
                Polled::Assigned(partitions) => return self.take_on(partitions),
                Polled::Revoked { partitions, lost } => return self.hand_over(&partitions, lost),
                Polled::Failed { partition, error } => return self.fail_to_read(partition, error),
            }
            let outlet = self.writer.outlet();
            if outlet.is_full() || outlet.failure().is_some() {
                break;
            }
        }
        Ok(())
    }

    #[inline]
    fn lane_of(&mut self, topic: &str, number: i32) -> Option<usize> {
        let is_it = |lane: &Lane| lane.partition.number == number && lane.partition.topic == topic;
        if !self.lanes.get(self.last_lane).is_some_and(is_it) {
            let place = self
                .lanes
                .binary_search_by(|lane| (&*lane.partition.topic, lane.partition.number).cmp(&(topic, number)));
            self.last_lane = place.ok()?;
        }
        Some(self.last_lane)
    }

    fn take(&mut self, received: &Received<'_>, moment: &Moment) {
        let headers = received.headers();
        let record = received.record(&headers);
        let Some(place) = self.lane_of(record.topic, record.partition) else { return };
        let is_same_topic = self.check_topic_ids();
        let lane = &mut self.lanes[place];
        if !is_same_topic || !lane.is_fetching || lane.is_barred(moment.instant) {
            return lane.pause(self.consumer);
        }
        if record.offset >= lane.end {
            lane.advance(lane.end.max(lane.next), self.writer.outlet().ledger.latest());
            return lane.pause(self.consumer);
        }
        if lane.next < 0 {
            (lane.next, lane.done) = (record.offset, record.offset);
        }
        if headers.is_empty() && received.has_unreadable_headers() {
            let finding = Reason::EventMalformed.because(
                "The record's headers are broken, or more than 100,000. They are left out here, and remain at its origin",
            );
            return self.set_aside(place, Item { unreadable: Some(finding), ..item(&record, moment, false) });
        }
        self.pass(place, &record, Some(received), moment);
    }

    /// Decides a record and writes it, or parks it. `source` is none for one that was parked.
    fn pass(&mut self, place: usize, record: &Record<'_>, source: Option<&Received<'_>>, moment: &Moment) {
        let (decisions, is_impatient) = match self.decide(record, source.is_some(), moment) {
            Ok(decided) => decided,
            Err(Wait(finding)) => return self.park(place, record, finding, moment),
        };
        let occasion = Occasion::Live { in_force: &moment.in_force, now: moment.time, source };
        let is_on_detour = self.lanes[place].is_on_detour(moment.instant);
        match if is_on_detour { Ok(None) } else { self.writer.write_if_plain(occasion, &decisions) } {
            Ok(Some(refusals)) => {
                self.tally.count(&decisions, &refusals);
                self.lanes[place].advance(record.offset + 1, self.writer.outlet().ledger.latest());
            }
            Ok(None) => self.set_aside(place, item(record, moment, is_impatient)),
            // The writer is spoilt, maybe by another record: all is read again.
            Err(_) if self.writer.outlet().failure().is_some() => self.lanes[place].pause(self.consumer),
            Err(error) => self.stop_at_next(place, error),
        }
    }

    /// Also says whether the decisions are those of a wait that is over.
    #[inline]
    fn decide<'a>(
        &mut self,
        record: &Record<'a>,
        may_block: bool,
        moment: &'a Moment,
    ) -> Result<(Decisions<'a>, bool), Wait> {
        let (schemas, mut options, mut fetches) = (&self.shared.context.schemas, Options::at(moment.time), 0);
        loop {
            let started = (self.until_sample == 0).then(Instant::now);
            self.until_sample = self.until_sample.checked_sub(1).unwrap_or(SAMPLE - 1);
            let decided = decide(&moment.in_force.policy, schemas, record, &options);
            if let Some(started) = started {
                METRICS.decision_seconds.observe(started.elapsed().as_secs_f64());
            }
            let decisions = match decided {
                Ok(decisions) => decisions,
                Err(wanted) => {
                    schemas.request(&wanted);
                    fetches += 1;
                    if may_block && fetches <= 4 && schemas.wait(&wanted, BRIEF_FETCH) {
                        continue;
                    }
                    return Err(Wait(None));
                }
            };
            let Some(waiting) = decisions.iter().find(|decision| decision.outcome == Outcome::Waiting) else {
                return Ok((decisions, options.impatient));
            };
            let Some(finding) = waiting.finding.as_ref().filter(|_| !options.impatient) else {
                return Err(Wait(waiting.finding.clone()));
            };
            match self.wait_budget.judge(record, waiting, finding.reason, moment.instant) {
                Waited::Wait => return Err(Wait(Some(finding.clone()))),
                Waited::GiveUp => self.give_up_waiting(record, finding),
                Waited::GivenUp => {}
            }
            options.impatient = true;
        }
    }

    #[cold]
    fn give_up_waiting(&self, record: &Record<'_>, finding: &Finding) {
        let why = format!(
            "{} has waited for `waitFor`, so such events are quarantined as {}: {finding}",
            record.topic, finding.reason
        );
        match &self.shared.goal {
            Some(goal) => goal.fail(why),
            None => tracing::error!(reason = finding.reason.code(), "{why}"),
        }
    }

    #[cold]
    fn park(&mut self, place: usize, record: &Record<'_>, finding: Option<Finding>, moment: &Moment) {
        let lane = &mut self.lanes[place];
        lane.pause(self.consumer);
        if let Some(finding) = &finding
            && self.shared.throttle.admit(&format!("{} {}", record.topic, finding.reason)).is_some()
        {
            tracing::warn!(reason = finding.reason.code(), origin = record.origin().text(), "waiting: {finding}");
        }
        let retry_at = moment.instant + if finding.is_some() { 3 * TICK } else { Duration::ZERO };
        lane.parked = Some(Parked { record: record.to_owned_record(), finding, retry_at });
    }

    /// The partition's next record cannot be written.
    #[cold]
    fn stop_at_next(&mut self, place: usize, error: Error) {
        let Lane { partition, next, .. } = &self.lanes[place];
        let verb = if passes_by_itself(&error) { "waits" } else { "stops" };
        let remedy = match error.kind {
            Kind::TooLarge => ". The record has to be held there: raise that topic's max.message.bytes",
            Kind::Refused => ". The record has to be held there: have that topic take every record",
            _ => "",
        };
        let message = format!("{partition} {verb} at offset {next}: {error}{remedy}");
        self.stop_lane(place, Error { message, ..error });
    }

    fn stop_lane(&mut self, place: usize, error: Error) {
        let lane = &mut self.lanes[place];
        if self.shared.throttle.admit(&lane.partition.to_string()).is_some() {
            tracing::error!("{error}");
        }
        lane.stick(self.consumer, error);
    }
}

fn item(record: &Record<'_>, moment: &Moment, is_impatient: bool) -> Item {
    let bytes = size_of::<Item>() + size_of_val(record.headers) + Outgoing::of(record).size(&[]);
    Item { record: record.to_owned_record(), bytes, moment: moment.clone(), is_impatient, unreadable: None }
}
