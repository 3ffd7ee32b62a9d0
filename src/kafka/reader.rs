//! Reads stretches of topics outside any group, so that it can commit nothing.

use std::{
    ops::ControlFlow,
    time::{Duration, Instant},
};

use super::{
    FetchPurpose, Fetcher, Partition, Polled,
    error::{Error, Result},
};
use crate::{config::Cluster, record::Record};

/// Longer than an abandoned transaction holds back its readers.
const MAX_SILENCE: Duration = Duration::from_secs(75);

/// The offsets from `from` up to, but not including, `to`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Range {
    pub partition: Partition,
    pub from: i64,
    pub to: i64,
}

impl Range {
    /// At least the number of its records.
    pub fn span(&self) -> u64 {
        (self.to - self.from).max(0) as u64
    }
}

/// `Reader::scan`, for code that the simulator runs too.
pub trait Scan {
    fn scan(&mut self, ranges: &[Range], visit: &mut dyn FnMut(&Record<'_>) -> ControlFlow<()>) -> Result<()>;
}

impl Scan for Reader {
    fn scan(&mut self, ranges: &[Range], visit: &mut dyn FnMut(&Record<'_>) -> ControlFlow<()>) -> Result<()> {
        Reader::scan(self, ranges, visit)
    }
}

pub struct Reader(Fetcher);

impl Reader {
    pub fn new(cluster: &Cluster) -> Result<Self> {
        Fetcher::new(cluster, FetchPurpose::Scan).map(Self)
    }

    /// One that also gives the records of open and aborted transactions.
    pub fn of_all_written(cluster: &Cluster) -> Result<Self> {
        Fetcher::new(cluster, FetchPurpose::Search).map(Self)
    }

    /// Calls `visit` with each committed record of these ranges until it breaks: in order within a partition, while
    /// partitions interleave. Give one range for a partition, such as those of `Admin::ranges`.
    pub fn scan(&mut self, ranges: &[Range], visit: &mut dyn FnMut(&Record<'_>) -> ControlFlow<()>) -> Result<()> {
        self.scan_unless(&|| false, ranges, visit)
    }

    /// `scan`, which asks `is_futile` whenever nothing comes, and fails if that says so.
    pub fn scan_unless(
        &mut self,
        is_futile: &dyn Fn() -> bool,
        ranges: &[Range],
        visit: &mut dyn FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        let scanned = self.read_all(is_futile, ranges.iter().filter(|range| range.from < range.to).collect(), visit);
        self.0.stop_all();
        scanned
    }

    fn read_all(
        &self,
        is_futile: &dyn Fn() -> bool,
        mut open: Vec<&Range>,
        visit: &mut dyn FnMut(&Record<'_>) -> ControlFlow<()>,
    ) -> Result<()> {
        let Self(fetcher) = self;
        for (place, range) in open.iter().enumerate() {
            assert!(open[..place].iter().all(|other| other.partition != range.partition), "a partition has one range");
            fetcher.start(&range.partition.at(range.from))?;
        }
        let mut silent_since = None;
        while let Some(first) = open.first() {
            let Some(polled) = fetcher.poll(Duration::from_millis(500)) else {
                if silent_since.get_or_insert_with(Instant::now).elapsed() > MAX_SILENCE || is_futile() {
                    let cause = fetcher.client.log().last_trouble();
                    let cause = cause.as_deref().unwrap_or("a transaction stays open there");
                    let Range { partition, to, .. } = first;
                    return Err(Error::other(format!("cannot read {partition} up to offset {to}: {cause}")));
                }
                continue;
            };
            silent_since = None;
            let find = |topic: &str, number| {
                open.iter().position(|range| range.partition.number == number && range.partition.topic == topic)
            };
            let (index, next) = match polled {
                Polled::Record(received) => {
                    let Some(index) = find(received.topic(), received.partition()) else { continue };
                    let is_wanted = (open[index].from..open[index].to).contains(&received.offset());
                    if is_wanted && visit(&received.record(&received.headers())).is_break() {
                        break;
                    }
                    (index, received.offset() + 1)
                }
                Polled::End(end) => {
                    let Some(index) = find(&end.partition.topic, end.partition.number) else { continue };
                    (index, end.offset)
                }
                Polled::Failed { error, .. } => return Err(error),
                Polled::Assigned(_) | Polled::Revoked { .. } => continue,
            };
            if next >= open[index].to {
                fetcher.stop(&open.swap_remove(index).partition);
            }
        }
        Ok(())
    }
}
