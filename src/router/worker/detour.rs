//! The worker's side of the sidetrack: which partitions go by it, and the jobs that are made of their records.

use std::{
    collections::VecDeque,
    time::{Duration, Instant},
};

use super::{
    Lane, Worker, name,
    sidetrack::{Item, Job, Progress, Sidetrack},
};
use crate::{
    kafka::{Error, Result},
    stop::Stop,
};

/// A partition goes back to the worker's own writer once it has needed no care for this long.
const CALM: Duration = Duration::from_secs(30);
/// What one partition gathers while it waits for its turn, in records and bytes; and all of a worker's together.
const LANE_ROOM: (usize, usize) = (10_000, 8 << 20);
const WORKER_ROOM: usize = 32 << 20;

/// A partition's time on the sidetrack.
pub struct Detour {
    /// Decided, and waiting for the next job.
    gathered: VecDeque<Item>,
    gathered_bytes: usize,
    away: Option<Away>,
    /// It lasts at least up to this offset, and until this time.
    until_offset: i64,
    until: Instant,
}

/// The job that the sidetrack has.
struct Away {
    number: u64,
    bytes: usize,
    cancel: Stop,
}

impl Drop for Away {
    fn drop(&mut self) {
        self.cancel.raise();
    }
}

impl Detour {
    pub fn up_to(offset: i64, now: Instant) -> Self {
        Self { gathered: VecDeque::new(), gathered_bytes: 0, away: None, until_offset: offset, until: now }
    }

    pub fn extend_to(&mut self, offset: i64) {
        self.until_offset = self.until_offset.max(offset);
    }

    pub fn is_away(&self) -> bool {
        self.away.is_some()
    }

    pub fn has_work(&self) -> bool {
        self.is_away() || !self.gathered.is_empty()
    }

    pub fn is_ending(&self, next: i64, now: Instant) -> bool {
        next >= self.until_offset && now >= self.until
    }

    /// Whether no more is to be read for now.
    pub fn is_closed(&self, next: i64, now: Instant) -> bool {
        self.gathered.len() >= LANE_ROOM.0
            || self.gathered_bytes >= LANE_ROOM.1
            || self.has_work() && self.is_ending(next, now)
    }

    pub fn forget_gathered(&mut self) {
        (self.gathered, self.gathered_bytes) = Default::default();
    }

    fn bytes(&self) -> usize {
        self.gathered_bytes + self.away.as_ref().map_or(0, |away| away.bytes)
    }
}

impl Worker<'_> {
    pub(super) fn has_room_aside(&self) -> bool {
        self.lanes.iter().flat_map(|lane| &lane.detour).map(Detour::bytes).sum::<usize>() < WORKER_ROOM
    }

    pub(super) fn has_jobs_away(&self) -> bool {
        self.sidetrack.is_some() && self.lanes.iter().any(Lane::is_away)
    }

    #[cold]
    pub(super) fn set_aside(&mut self, place: usize, item: Item) {
        if !self.has_room_aside() {
            return self.lanes[place].pause(self.consumer);
        }
        let (lane, next) = (&mut self.lanes[place], item.record.offset + 1);
        // The sidetrack has a moment to say that this partition needs care, before the detour would end.
        let detour = lane.detour.get_or_insert_with(|| Detour::up_to(next, item.moment.instant + super::TICK * 10));
        detour.gathered_bytes += item.bytes;
        detour.gathered.push_back(item);
        lane.next = next;
    }

    /// Gives the sidetrack a job for each partition that has records for it, and nothing else under way.
    pub(super) fn hand_out_jobs(&mut self) {
        for place in 0..self.lanes.len() {
            let lane = &self.lanes[place];
            if lane.has_work_aside()
                && !lane.is_away()
                && !lane.has_pending()
                && let Err(error) = self.hand_out_job(place)
            {
                self.fail_aside(place, error);
            }
        }
    }

    fn hand_out_job(&mut self, place: usize) -> Result<()> {
        let member = self.writer.outlet().is_transactional().then(|| self.consumer.member()).transpose()?;
        let no_thread = |error| Error::other(format!("cannot start a thread: {error}"));
        let sidetrack = match &mut self.sidetrack {
            Some(sidetrack) => sidetrack,
            none => none.insert(Sidetrack::start(self.shared, &name(self.number)).map_err(no_thread)?),
        };
        let Lane { partition, detour: Some(detour), .. } = &mut self.lanes[place] else { return Ok(()) };
        self.jobs_handed_out += 1;
        let (number, cancel, items) = (self.jobs_handed_out, Stop::default(), std::mem::take(&mut detour.gathered));
        detour.away = Some(Away { number, bytes: std::mem::take(&mut detour.gathered_bytes), cancel: cancel.clone() });
        let job = Job { number, partition: partition.clone(), items, member, cancel };
        sidetrack.jobs.send(job).map_err(|_| Error::other("the worker's second thread has ended"))
    }

    /// Takes in what the sidetrack has done, waiting up to `wait` for the first of it. Says whether there was any.
    pub(super) fn collect_progress(&mut self, wait: Duration) -> bool {
        let Some(sidetrack) = &self.sidetrack else { return false };
        let first = sidetrack.progress.recv_timeout(wait).ok();
        let all: Vec<_> = first.into_iter().chain(sidetrack.progress.try_iter()).collect();
        let has_any = !all.is_empty();
        all.into_iter().for_each(|progress| self.note_progress(progress));
        has_any
    }

    fn note_progress(&mut self, Progress { job, done, counts, failure, needed_care, topics_written }: Progress) {
        self.jobs_collected = job.number;
        counts.publish();
        topics_written.iter().for_each(|(side, topic)| self.writer.outlet().trust(*side, topic));
        let Some(place) = self.lane_of(&job.partition.topic, job.partition.number) else { return };
        let lane = &mut self.lanes[place];
        let Some(detour) = &mut lane.detour else { return };
        if detour.away.take_if(|away| away.number == job.number).is_none() {
            return;
        }
        if needed_care {
            detour.until = Instant::now() + CALM;
        }
        detour.gathered_bytes += job.items.iter().map(|item| item.bytes).sum::<usize>();
        let later = std::mem::replace(&mut detour.gathered, job.items);
        detour.gathered.extend(later);
        if let Some(done) = done {
            lane.reach(done);
            self.outage.take_if(|outage| outage.is_over());
            if job.member.is_none() {
                self.consumer.store(&[job.partition.at(done)]);
            }
        }
        let lane = &mut self.lanes[place];
        match failure {
            Some(error) => self.fail_aside(place, error),
            // The partition may end in transactions' markers.
            None if lane.next > lane.done => lane.advance(lane.next, self.writer.outlet().ledger.latest()),
            None => {}
        }
    }

    fn fail_aside(&mut self, place: usize, error: Error) {
        let lane = &mut self.lanes[place];
        lane.rewind(self.consumer);
        self.stop_at_next(place, error);
    }

    /// Ends the jobs of partitions that are no longer this worker's, and waits a moment until the sidetrack has let go.
    pub(super) fn await_cancelled_jobs(&mut self) {
        const PATIENCE: Duration = Duration::from_secs(3);
        let started = Instant::now();
        let is_kept = |worker: &Self| {
            let mut away = worker.lanes.iter().flat_map(|lane| lane.detour.as_ref()?.away.as_ref());
            away.any(|away| away.number == worker.jobs_collected + 1)
        };
        while self.jobs_collected < self.jobs_handed_out && !is_kept(self) && started.elapsed() < PATIENCE {
            self.collect_progress(Duration::from_millis(50));
        }
    }
}
