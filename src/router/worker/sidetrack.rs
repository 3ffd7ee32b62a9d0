//! A worker's second thread, with a writer of its own, for the partitions whose records a topic may refuse.
//!
//! A refused batch spoils its producer and aborts its transaction, and finding the record at fault takes a round trip
//! for each. Here that delays only the partitions in trouble, which take turns.

use std::{
    collections::VecDeque,
    sync::mpsc,
    thread,
    time::{Duration, Instant},
};

use super::{
    Moment,
    tally::{Counts, Tally},
};
use crate::{
    config::Side,
    decision::{Options, decide},
    ids::{Finding, Outcome},
    kafka::{Error, GroupOffsets, Kind, Member, Partition, Result},
    record::{OwnedRecord, held::Entry},
    router::supervisor::WorkerShared,
    stop::Stop,
    writer::{Occasion, Writer},
};

/// After this time a job is committed as far as it has come, and the next partition has its turn.
const TURN: Duration = Duration::from_millis(300);
/// A failed batch makes the writer careful, so the next try finds the record at fault.
const TRIES: usize = 3;

/// A record as its worker has decided it, or one whose headers cannot be read.
pub struct Item {
    pub record: OwnedRecord,
    pub bytes: usize,
    pub moment: Moment,
    pub is_impatient: bool,
    pub unreadable: Option<Finding>,
}

/// Consecutive records of one partition. All before them is safely written.
pub struct Job {
    pub number: u64,
    pub partition: Partition,
    pub items: VecDeque<Item>,
    /// Under exactly-once.
    pub member: Option<Member>,
    /// Raised when the partition is given up: nothing more of the job may be written.
    pub cancel: Stop,
}

/// How far a job has come.
pub struct Progress {
    /// With the items that are left.
    pub job: Job,
    /// All before this offset is safely written, and committed under exactly-once. None if nothing is.
    pub done: Option<i64>,
    pub counts: Counts,
    /// Why the first item that is left cannot be written. It has to be read again.
    pub failure: Option<Error>,
    /// Whether the worker's own writer would have met a refusal, or have had to wait.
    pub needed_care: bool,
    pub topics_written: Vec<(Side, String)>,
}

pub struct Sidetrack {
    pub jobs: mpsc::Sender<Job>,
    pub progress: mpsc::Receiver<Progress>,
}

impl Sidetrack {
    /// The thread ends when this is dropped. It connects when it gets its first job.
    pub fn start(shared: &std::sync::Arc<WorkerShared>, worker: &str) -> std::io::Result<Self> {
        let ((jobs, queue), (report, progress)) = (mpsc::channel(), mpsc::channel());
        let (shared, name) = (shared.clone(), format!("{worker}-aside"));
        let thread = thread::Builder::new().name(name.clone()).stack_size(crate::context::STACK_BYTES);
        thread.spawn(move || {
            let _guard = shared.context.stop.on_panic("a worker's second thread");
            let mut runner = Runner { shared: &shared, name, writer: None };
            queue.into_iter().try_for_each(|job| report.send(runner.run(job)).map_err(drop))
        })?;
        Ok(Self { jobs, progress })
    }
}

struct Runner<'a> {
    shared: &'a WorkerShared,
    name: String,
    writer: Option<Writer>,
}

impl Runner<'_> {
    fn run(&mut self, job: Job) -> Progress {
        let (counts, topics_written) = Default::default();
        let mut progress = Progress { job, done: None, counts, failure: None, needed_care: false, topics_written };
        match self.writer.take().map_or_else(|| Writer::new(&self.shared.topics, &self.name), Ok) {
            Ok(mut writer) => {
                writer.outlet().interrupt = progress.job.cancel.clone();
                progress.failure = self.write(&mut writer, &mut progress).err();
                progress.needed_care = writer.outlet().take_needed_care() || progress.failure.is_some();
                self.writer = Some(writer);
            }
            Err(error) => progress.failure = Some(error),
        }
        progress
    }

    fn write(&self, writer: &mut Writer, progress: &mut Progress) -> Result<()> {
        let (mut most, mut obstacle, mut tries) = (progress.job.items.len(), None, 0);
        while most > 0 && !progress.job.cancel.is_raised() {
            if writer.outlet().failure().is_some() {
                writer.recover()?;
            }
            let mut tally = Tally::default();
            let (written, stopped) = self.write_items(writer, &progress.job, most, &mut tally);
            let is_spoilt = writer.outlet().failure().is_some();
            if let Some(error) = stopped.filter(|_| !is_spoilt) {
                obstacle = Some(error);
                if writer.outlet().is_transactional() {
                    // The transaction may have some of the outputs of the record at fault.
                    writer.outlet().spoil(Error::other("a record cannot be written"));
                    writer.abandon();
                    most = written;
                    continue;
                }
            }
            let Err(error) = self.commit(writer, &progress.job, written) else {
                progress.done = progress.job.items.drain(..written).next_back().map(|last| last.record.offset + 1);
                (progress.counts, progress.topics_written) = (tally.take(), writer.outlet().take_written());
                break;
            };
            tries += 1;
            if tries == TRIES || !(error.kind.is_refusal() || matches!(error.kind, Kind::Denied | Kind::Missing)) {
                return Err(error);
            }
        }
        obstacle.map_or(Ok(()), Err)
    }

    /// How many of the first `most` items it has handed to the writer whole, and what has stopped it at the next.
    fn write_items(&self, writer: &mut Writer, job: &Job, most: usize, tally: &mut Tally) -> (usize, Option<Error>) {
        let started = Instant::now();
        for (place, item) in job.items.iter().take(most).enumerate() {
            // The tally's indexes are those of one policy.
            let is_other_policy = item.moment.in_force.generation != job.items[0].moment.in_force.generation;
            if place > 0 && (is_other_policy || started.elapsed() > TURN) {
                return (place, None);
            }
            if let Err(error) = self.write_item(writer, item, tally) {
                return (place, Some(error));
            }
        }
        (most, None)
    }

    fn write_item(&self, writer: &mut Writer, item: &Item, tally: &mut Tally) -> Result<()> {
        let (record, Moment { in_force, time, .. }) = (item.record.view(), &item.moment);
        if let Some(finding) = &item.unreadable {
            writer.hold(&Entry::new(self.shared.topics.owner(), record, finding))?;
            tally.count_other(Outcome::DeadLettered, finding, || (record.origin().text(), None));
            return Ok(());
        }
        let options = Options { impatient: item.is_impatient, ..Options::at(*time) };
        let decided = decide(&in_force.policy, &self.shared.context.schemas, &record, &options).ok();
        // The cache of schemas has changed since the worker decided. Waiting is the worker's business.
        let decisions = decided.filter(|all| all.iter().all(|decision| decision.outcome != Outcome::Waiting));
        let decisions = decisions.ok_or_else(|| Error::other("a schema has to be fetched again"))?;
        let occasion = Occasion::Live { in_force, now: jiff::Timestamp::now(), source: None };
        writer.write_decisions(occasion, &decisions).map(|refusals| tally.count(&decisions, &refusals))
    }

    /// After an error, nothing of these items is left in the writer, and under exactly-once none is committed.
    fn commit(&self, writer: &mut Writer, job: &Job, items: usize) -> Result<()> {
        let next = items.checked_sub(1).map(|last| job.partition.at(job.items[last].record.offset + 1));
        let drained = writer.outlet().drain().inspect_err(|_| writer.abandon());
        let Some((member, next)) = job.member.as_ref().zip(next).filter(|_| drained.is_ok()) else { return drained };
        let Err(error) = writer.outlet().commit(Some((member, std::slice::from_ref(&next)))) else { return Ok(()) };
        // The commit may have succeeded. A new producer settles it, and the group's offset then tells.
        let _ = writer.recover();
        let config = &self.shared.context.config;
        let (mut offsets, partitions) = (GroupOffsets::new(&config.kafka), [next.partition]);
        loop {
            if let Some(Ok(committed)) = offsets.read(&[(&config.group, &partitions)]).pop() {
                let is_committed = committed[0].as_ref().is_some_and(|committed| committed.offset >= next.offset);
                return if is_committed { Ok(()) } else { Err(error) };
            }
            if job.cancel.sleep(Duration::from_millis(200)) {
                return Err(error);
            }
        }
    }
}
