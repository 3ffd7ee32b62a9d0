//! A job for the sidetrack: consecutive records of one partition, any of which a topic may refuse.
//!
//! A refused batch ends its producer and aborts its transaction, and finding the record at fault takes a round trip for
//! each. On the sidetrack that delays only the partitions in trouble, which take turns.

use std::{
    collections::VecDeque,
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::tally::{Counts, Tally};
use crate::{
    config::Side,
    decision::{AsTold, Decision, Options, decide},
    ids::{Finding, Outcome},
    kafka::{Error, Kind, Outgoing, Partition, Result, TopicId},
    record::{OwnedRecord, Record, identity::Sighting},
    stop::Stop,
    store::InForce,
    telemetry::traces::tracer,
    writer::{Occasion, Transport, Writer, is_wholly_dead, remembered},
};

/// After this time a job is committed as far as it has come, and the next partition has its turn.
const TURN: Duration = Duration::from_millis(300);
/// After a failed batch the writer probes, so the next try finds the record at fault.
const TRIES: usize = 3;

pub type JobNumber = u64;

/// The policy and the clocks, as they are read once for a burst of records.
#[derive(Clone)]
pub struct Moment {
    pub in_force: Arc<InForce>,
    pub time: Timestamp,
    pub instant: Instant,
}

/// A record as its worker has decided it, or one whose headers cannot be read.
pub struct Item {
    pub record: OwnedRecord,
    pub bytes: usize,
    moment: Moment,
    earlier: AsTold,
    pub is_impatient: bool,
    pub unreadable: Option<Finding>,
}

impl Item {
    pub fn new(record: &Record<'_>, decisions: &[Decision<'_>], moment: &Moment) -> Self {
        let bytes = size_of::<Self>() + size_of_val(record.headers) + Outgoing::of(record).size(&[]);
        let (record, moment, earlier) = (record.to_owned_record(), moment.clone(), AsTold::of(decisions));
        Self { record, bytes, moment, earlier, is_impatient: false, unreadable: None }
    }
}

/// All before its first item is safely written.
pub struct Job<Generation> {
    pub number: JobNumber,
    pub partition: Partition,
    pub topic_id: Option<TopicId>,
    pub items: VecDeque<Item>,
    /// Under exactly-once.
    pub generation: Option<Generation>,
    /// Raised when the partition is given up: nothing more of the job may be written.
    pub cancel: Stop,
}

/// How far a job has come.
pub struct JobEnd {
    pub number: JobNumber,
    pub left: VecDeque<Item>,
    /// All before this offset is safely written, and committed under exactly-once. None if nothing is.
    pub done: Option<i64>,
    /// Why the first item that is left cannot be written. It has to be read again.
    pub failure: Option<Error>,
    /// Whether the worker's own writer would have met a refusal, or have had to wait.
    pub probed_or_waited: bool,
}

impl JobEnd {
    pub fn unstarted(number: JobNumber, error: Error) -> Self {
        Self { number, left: VecDeque::new(), done: None, failure: Some(error), probed_or_waited: false }
    }
}

/// What a job has safely written.
#[derive(Default)]
pub struct Written {
    pub counts: Counts,
    pub topics: Vec<(Side, String)>,
}

/// Reads the group's offset in a partition, for as long as that takes. None if there is none, or the job is cancelled.
pub type ReadOffset<'a> = &'a dyn Fn(&Partition, &Stop) -> Option<i64>;

pub fn run<T: Transport<Generation: Clone>>(
    job: Job<T::Generation>,
    writer: &mut Writer<T>,
    read_offset: ReadOffset<'_>,
) -> (JobEnd, Written) {
    writer.interrupt = job.cancel.clone();
    let mut run = Run { job, writer, read_offset, done: None, written: Written::default() };
    let failure = run.write().err();
    let Run { job, writer, done, written, .. } = run;
    let probed_or_waited = writer.take_probed_or_waited() || failure.is_some();
    (JobEnd { number: job.number, left: job.items, done, failure, probed_or_waited }, written)
}

struct Run<'a, T: Transport> {
    job: Job<T::Generation>,
    writer: &'a mut Writer<T>,
    read_offset: ReadOffset<'a>,
    done: Option<i64>,
    written: Written,
}

impl<T: Transport<Generation: Clone>> Run<'_, T> {
    fn write(&mut self) -> Result<()> {
        let (mut most, mut obstacle, mut tries) = (self.job.items.len(), None, 0);
        while most > 0 && !self.job.cancel.is_raised() {
            if self.writer.machine().failure().is_some() {
                self.writer.recover()?;
            }
            let (mut tally, mut sightings) = (Tally::default(), Vec::new());
            let (queued, stopped) = self.write_items(most, &mut tally, &mut sightings);
            if let Some(error) = stopped.filter(|_| self.writer.machine().failure().is_none()) {
                obstacle = Some(error);
                if self.writer.machine().is_transactional() {
                    // The transaction may have some of the outputs of the record at fault.
                    self.writer.discard();
                    most = queued;
                    continue;
                }
            }
            self.writer.write_identities_afterwards(&self.job.partition, self.job.topic_id.as_ref(), &sightings);
            let Err(error) = self.commit(queued) else {
                self.done = self.job.items.drain(..queued).next_back().map(|last| last.record.offset + 1);
                self.written = Written { counts: tally.take(), topics: self.writer.take_written() };
                break;
            };
            tries += 1;
            if tries == TRIES || !(error.kind.is_refusal() || matches!(error.kind, Kind::Denied | Kind::Missing)) {
                return Err(error);
            }
        }
        obstacle.map_or(Ok(()), Err)
    }

    /// How many of the first `most` items the writer has been given whole, and what has stopped it at the next.
    fn write_items(&mut self, most: usize, tally: &mut Tally, sightings: &mut Vec<Sighting>) -> (usize, Option<Error>) {
        let (deadline, items) = (self.writer.now() + TURN, &self.job.items);
        for (place, item) in items.iter().take(most).enumerate() {
            // The tally's indexes are those of one policy.
            let is_other_policy = item.moment.in_force.generation != items[0].moment.in_force.generation;
            if place > 0 && (is_other_policy || self.writer.now() > deadline) {
                return (place, None);
            }
            if let Err(error) = write_item(item, self.writer, tally, sightings) {
                return (place, Some(error));
            }
        }
        (most, None)
    }

    /// After an error, nothing of these items is left in the writer, and under exactly-once none is committed.
    fn commit(&mut self, items: usize) -> Result<()> {
        let Self { job, writer, read_offset, .. } = self;
        writer.flush().inspect_err(|_| writer.discard())?;
        let next = items.checked_sub(1).map(|last| job.partition.at(job.items[last].record.offset + 1));
        let Some((generation, next)) = job.generation.as_ref().zip(next) else { return writer.commit(None) };
        let Err(error) = writer.commit(Some((&|| Ok(generation.clone()), std::slice::from_ref(&next)))) else {
            return Ok(());
        };
        // The commit may have succeeded. A new producer settles it, and the group's offset then tells.
        let _ = writer.recover();
        if read_offset(&job.partition, &job.cancel) >= Some(next.offset) { Ok(()) } else { Err(error) }
    }
}

fn write_item<T: Transport>(
    item: &Item,
    writer: &mut Writer<T>,
    tally: &mut Tally,
    sightings: &mut Vec<Sighting>,
) -> Result<()> {
    let (record, Moment { in_force, time, instant }) = (item.record.view(), &item.moment);
    if let Some(finding) = &item.unreadable {
        writer.dead_letter(record, finding)?;
        tally.count_other(&in_force.policy, Outcome::DeadLettered, finding, || (record.origin().text(), None));
        return Ok(());
    }
    let (impatient, traced) = (item.is_impatient, tracer().is_some());
    let options = Options { impatient, earlier: Some(&item.earlier), traced, ..Options::for_writing(*time) };
    let decided = decide(&in_force.policy, &in_force.schemas, &record, &options).ok();
    // The cache of schemas has changed since the worker decided. Waiting is the worker's business.
    let decisions = decided.filter(|all| all.iter().all(|decision| decision.outcome != Outcome::Waiting));
    let decisions = decisions.ok_or_else(|| Error::other("a schema has to be fetched again"))?;
    let occasion = Occasion::Live { in_force, now: *time + (writer.now() - *instant), headers: None };
    let refusals = writer.write_decisions(occasion, &decisions)?;
    tally.count(&in_force.policy, &decisions, &refusals);
    sightings.extend(remembered(&decisions, &refusals));
    // The worker has noted their identities before it could know of the refusals.
    for (_, dead) in decisions.iter().enumerate().filter(|(place, _)| is_wholly_dead(&decisions, *place, &refusals)) {
        dead.first_identity().into_iter().for_each(|identity| writer.forget_afterwards(&record, identity));
    }
    Ok(())
}
