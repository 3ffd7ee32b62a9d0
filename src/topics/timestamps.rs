//! Which of the inputs' timestamps a topic takes.
//!
//! A topic's settings say so by the broker's clock, which need not be ours. So a timestamp is replaced only once the
//! broker has refused one like it. What one writer learns, all of this process's writers know.

use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::Relaxed};

use crate::kafka::TopicInfo;

/// Kafka 4's default, for a topic whose settings may not be read.
const USUAL_MAX_AHEAD_MS: i64 = 3_600_000;
/// A record takes time to reach the broker.
const MARGIN_MS: i64 = 60_000;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TimestampFit {
    Taken,
    /// The settings are against it, and the broker has yet to be asked.
    Doubtful,
    Refused,
}

/// Times are in milliseconds after now, so negative for the past.
#[derive(Debug)]
pub struct TimestampLimits {
    stated: (i64, i64),
    /// Set once the broker has taken what `stated` rules out.
    is_misstated: AtomicBool,
    earliest: AtomicI64,
    latest: AtomicI64,
}

impl Default for TimestampLimits {
    fn default() -> Self {
        Self::of(&TopicInfo::default())
    }
}

impl TimestampLimits {
    pub fn of(info: &TopicInfo) -> Self {
        let stated = (-info.max_behind_ms.unwrap_or(i64::MAX), info.max_ahead_ms.unwrap_or(USUAL_MAX_AHEAD_MS));
        Self { stated, is_misstated: info.stamps_on_append.into(), earliest: i64::MIN.into(), latest: i64::MAX.into() }
    }

    #[inline]
    pub fn fit(&self, ahead: i64) -> TimestampFit {
        if !(self.earliest.load(Relaxed)..=self.latest.load(Relaxed)).contains(&ahead) {
            TimestampFit::Refused
        } else if (self.stated.0..=self.stated.1).contains(&ahead) || self.is_misstated.load(Relaxed) {
            TimestampFit::Taken
        } else {
            TimestampFit::Doubtful
        }
    }

    pub fn note_taken(&self, ahead: i64) {
        self.is_misstated.fetch_or(self.fit(ahead) == TimestampFit::Doubtful, Relaxed);
    }

    /// Where the settings do not explain the refusal, the limit is sought by halving.
    pub fn note_refused(&self, ahead: i64) {
        let is_explained = !(self.stated.0..=self.stated.1).contains(&ahead);
        if ahead > 0 {
            self.latest.fetch_min(if is_explained { self.stated.1 } else { ahead / 2 }, Relaxed);
        } else {
            let with_margin = self.stated.0 + MARGIN_MS.min(self.stated.0 / -10);
            self.earliest.fetch_max(if is_explained { with_margin } else { ahead / 2 }, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::{TimestampFit::*, *};

    const HOUR: i64 = USUAL_MAX_AHEAD_MS;

    fn an_hour_either_way() -> TimestampLimits {
        TimestampLimits::of(&TopicInfo { max_ahead_ms: Some(HOUR), max_behind_ms: Some(HOUR), ..TopicInfo::default() })
    }

    #[test]
    fn one_refusal_proves_the_setting_on_its_side() {
        let limits = an_hour_either_way();
        let fits = || [24 * HOUR, 2 * HOUR, HOUR, -2 * HOUR].map(|ahead| limits.fit(ahead));
        assert_eq!(fits(), [Doubtful, Doubtful, Taken, Doubtful]);
        limits.note_refused(24 * HOUR);
        assert_eq!(fits(), [Refused, Refused, Taken, Doubtful]);
    }

    #[test]
    fn a_clock_that_is_behind_costs_no_record_its_timestamp() {
        let limits = an_hour_either_way();
        limits.note_taken(2 * HOUR);
        assert_eq!(limits.fit(2 * HOUR), Taken);
    }

    #[test]
    fn a_limit_that_cannot_be_read_is_found_by_halving() {
        let limits = TimestampLimits::default();
        assert_eq!(limits.fit(-100 * HOUR), Taken);
        limits.note_refused(-100 * HOUR);
        assert_eq!([-60 * HOUR, -40 * HOUR].map(|ahead| limits.fit(ahead)), [Refused, Taken]);
    }
}
