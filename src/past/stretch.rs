//! Reading what topics still have, outside any group.

use std::ops::ControlFlow;

use jiff::Timestamp;

use crate::{
    kafka::{Admin, At, Range, Reader},
    record::Record,
    telemetry::progress,
};

/// Which records of each partition to read. The default is all.
#[derive(Clone, Copy, Debug, Default)]
pub struct Stretch {
    pub since: Option<Timestamp>,
    /// Before this time.
    pub until: Option<Timestamp>,
    /// At most this many, from the end.
    pub last: Option<u32>,
}

impl Stretch {
    /// Visits each committed record, in order within a partition. Gives the number of offsets that `last` has left out.
    pub fn read(
        &self,
        admin: &Admin,
        topics: &[String],
        visit: &mut dyn FnMut(&Record<'_>) -> anyhow::Result<()>,
    ) -> anyhow::Result<u64> {
        let (ranges, left_out) = self.ranges(admin, topics)?;
        scan(admin, &ranges, &mut |record| if self.has_time_of(record) { visit(record) } else { Ok(()) })?;
        Ok(left_out)
    }

    /// Where its records lie, among some of other times, and the number of offsets that `last` has left out.
    pub fn ranges(&self, admin: &Admin, topics: &[String]) -> anyhow::Result<(Vec<Range>, u64)> {
        let (mut ranges, mut left_out) = (Vec::new(), 0);
        for topic in topics {
            // Producers set the timestamps, so a record from before `until` can lie anywhere.
            ranges.extend(admin.ranges(topic, self.start(), At::End)?);
        }
        for range in &mut ranges {
            let surplus = self.last.map_or(0, |last| range.span().saturating_sub(last.into()));
            range.from += surplus as i64;
            left_out += surplus;
        }
        Ok((ranges, left_out))
    }

    /// No record before this place has a time within it.
    pub fn start(&self) -> At {
        self.since.map_or(At::Beginning, |since| At::Time(since.as_millisecond()))
    }

    pub fn has_time_of(&self, record: &Record<'_>) -> bool {
        let [since, until] = [self.since, self.until].map(|time| time.map(Timestamp::as_millisecond));
        let is_within = |time| since.is_none_or(|since| time >= since) && until.is_none_or(|until| time < until);
        record.timestamp.is_none_or(is_within)
    }
}

/// Visits each committed record of these ranges, in order within a partition.
pub fn scan(
    admin: &Admin,
    ranges: &[Range],
    visit: &mut dyn FnMut(&Record<'_>) -> anyhow::Result<()>,
) -> anyhow::Result<()> {
    let bar = progress("reading records", Some(ranges.iter().map(Range::span).sum()));
    let mut visited = Ok(());
    Reader::new(admin.cluster())?.scan(ranges, &mut |record| {
        bar.inc(1);
        visited = visit(record);
        if visited.is_ok() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
    })?;
    bar.finish_and_clear();
    visited
}
