//! The time in which a partition's records are written by the sidetrack, and not by the worker's own writer.

use std::{
    collections::VecDeque,
    mem::{replace, take},
    time::{Duration, Instant},
};

use super::job::{Item, JobNumber};

/// A partition goes back to the worker's own writer once it has needed no care for this long.
const CALM: Duration = Duration::from_secs(30);
/// The records and bytes that one partition gathers while it waits for its turn.
const ROOM: (usize, usize) = (10_000, 8 << 20);

pub struct Detour {
    /// Decided, and waiting for the next job.
    gathered: VecDeque<Item>,
    gathered_bytes: usize,
    /// The job that the sidetrack has, and its bytes.
    job: Option<(JobNumber, usize)>,
    /// The detour lasts at least up to this offset, and until this time.
    until_offset: i64,
    until: Instant,
}

impl Detour {
    pub fn up_to(offset: i64, until: Instant) -> Self {
        Self { gathered: VecDeque::new(), gathered_bytes: 0, job: None, until_offset: offset, until }
    }

    pub fn extend_to(&mut self, offset: i64) {
        self.until_offset = self.until_offset.max(offset);
    }

    pub fn gather(&mut self, item: Item) {
        self.gathered_bytes += item.bytes;
        self.gathered.push_back(item);
    }

    pub fn forget_gathered(&mut self) {
        (self.gathered, self.gathered_bytes) = Default::default();
    }

    /// Makes a job of all that is gathered.
    pub fn start_job(&mut self, number: JobNumber) -> VecDeque<Item> {
        self.job = Some((number, take(&mut self.gathered_bytes)));
        take(&mut self.gathered)
    }

    /// The items that are `left` come first in the next job.
    pub fn end_job(&mut self, left: VecDeque<Item>, probed_or_waited: bool, now: Instant) {
        self.job = None;
        if probed_or_waited {
            self.until = now + CALM;
        }
        self.gathered_bytes += left.iter().map(|item| item.bytes).sum::<usize>();
        let later = replace(&mut self.gathered, left);
        self.gathered.extend(later);
    }

    pub fn job(&self) -> Option<JobNumber> {
        self.job.map(|(number, _)| number)
    }

    pub fn has_work(&self) -> bool {
        self.job.is_some() || !self.gathered.is_empty()
    }

    pub fn is_ending(&self, next: i64, now: Instant) -> bool {
        next >= self.until_offset && now >= self.until
    }

    /// Whether no more is to be read for now.
    pub fn is_closed(&self, next: i64, now: Instant) -> bool {
        self.gathered.len() >= ROOM.0 || self.gathered_bytes >= ROOM.1 || self.has_work() && self.is_ending(next, now)
    }

    pub fn bytes(&self) -> usize {
        self.gathered_bytes + self.job.map_or(0, |(_, bytes)| bytes)
    }
}
