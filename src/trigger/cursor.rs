//! How far a trigger has looked in a partition, and which of the records there are its own.
//!
//! Another instance may have renamed the trigger's route before this one hears of it, so a record that is passed over
//! may prove to be the trigger's after all. No offset is committed past one until the state topic has shown otherwise.

use std::{
    collections::VecDeque,
    ops::Range,
    time::{Duration, Instant},
};

/// An instance writes a trigger's new history within this time of routing under the new config.
const NOTICE: Duration = Duration::from_secs(5);
/// Records that are passed over within this time are confirmed together.
const GRAIN: Duration = Duration::from_secs(1);

/// Each route whose copies are the trigger's, and at which offsets.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Filter(pub Vec<(String, Range<i64>)>);

impl Filter {
    fn admits(&self, offset: i64, route: &str) -> bool {
        self.0.iter().any(|(name, offsets)| name == route && offsets.contains(&offset))
    }
}

pub struct Cursor {
    next: i64,
    filter: Filter,
    /// While records are read a second time: each earlier filter, and the offset that it had come to.
    earlier: Vec<(Filter, i64)>,
    /// The first offset of each run of records that were passed over, and when the run began.
    unconfirmed: VecDeque<(i64, Instant)>,
}

impl Cursor {
    pub fn new(next: i64, filter: Filter) -> Self {
        Self { next, filter, earlier: Vec::new(), unconfirmed: VecDeque::new() }
    }

    pub fn next(&self) -> i64 {
        self.next
    }

    /// There is no record before this offset that has not been offered.
    pub fn reach(&mut self, offset: i64) {
        self.next = self.next.max(offset);
        self.earlier.retain(|(_, until)| *until > self.next);
    }

    /// Moves past a record, and says whether it is to be delivered. `route` is none if semroute did not write it.
    pub fn offer(&mut self, offset: i64, route: Option<&str>, now: Instant) -> bool {
        let was_taken =
            |route| self.earlier.iter().any(|(filter, until)| offset < *until && filter.admits(offset, route));
        let route = route.filter(|route| !was_taken(route));
        let is_own = route.is_some_and(|route| self.filter.admits(offset, route));
        if route.is_some() && !is_own && self.unconfirmed.back().is_none_or(|(_, began)| now > *began + GRAIN) {
            self.unconfirmed.push_back((offset, now));
        }
        self.reach(offset + 1);
        is_own
    }

    /// Goes back to what was passed over, if the new filter may admit it.
    pub fn set_filter(&mut self, filter: Filter) {
        if filter == self.filter {
            return;
        }
        let before = std::mem::replace(&mut self.filter, filter);
        if let Some((offset, _)) = std::mem::take(&mut self.unconfirmed).pop_front() {
            self.earlier.push((before, std::mem::replace(&mut self.next, offset)));
        }
    }

    /// The filter is that of the state topic as it was at this time.
    pub fn confirm(&mut self, as_of: Instant) {
        self.unconfirmed.retain(|(_, began)| *began + GRAIN + NOTICE > as_of);
    }

    /// For a partition that is given up, where waiting would hold up the group and a lower offset would repeat calls.
    pub fn confirm_all(&mut self) {
        self.unconfirmed.clear();
    }

    pub fn has_doubts(&self) -> bool {
        !self.unconfirmed.is_empty()
    }

    /// Nothing before this offset can still prove to be the trigger's.
    pub fn sure_to(&self) -> i64 {
        self.unconfirmed.front().map_or(self.next, |(offset, _)| *offset)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn routes(names: &[&str]) -> Filter {
        Filter(names.iter().map(|name| (name.to_string(), 0..i64::MAX)).collect())
    }

    fn read(cursor: &mut Cursor, log: &[&str], now: Instant) -> Vec<i64> {
        (cursor.next()..log.len() as i64)
            .filter(|offset| cursor.offer(*offset, Some(log[*offset as usize]), now))
            .collect()
    }

    #[test]
    fn copies_under_a_name_that_is_learnt_late_are_delivered_once_and_no_other_again() {
        let (log, now) = (["a", "b", "a", "c", "b", "a"], Instant::now());
        let mut cursor = Cursor::new(0, routes(&["a"]));
        assert_eq!((read(&mut cursor, &log[..5], now), cursor.sure_to()), (vec![0, 2], 1));
        cursor.set_filter(routes(&["a", "b"]));
        assert_eq!(read(&mut cursor, &log[..4], now), [1]);
        cursor.set_filter(routes(&["a", "b", "c"]));
        assert_eq!((read(&mut cursor, &log, now), cursor.sure_to()), (vec![3, 4, 5], 6));
    }

    #[test]
    fn another_routes_copies_hold_the_offset_back_only_until_the_state_topic_has_had_its_time() {
        let (mut cursor, now) = (Cursor::new(0, routes(&["a"])), Instant::now());
        read(&mut cursor, &["a", "other", "a"], now);
        read(&mut cursor, &["a", "other", "a", "other", "a"], now + NOTICE);
        let sure_after = |time| {
            cursor.confirm(now + time);
            cursor.sure_to()
        };
        assert_eq!([NOTICE, NOTICE + GRAIN, 2 * NOTICE + GRAIN].map(sure_after), [1, 3, 5]);
    }
}
