//! Holding the windows of a command to a rate.
//!
//! A short wait is spent within the window. A longer one ends it, so that no transaction is open meanwhile, and is spent
//! in empty windows, between which the caller answers its group and looks for Ctrl-C as it always does.

use std::time::{Duration, Instant};

use crate::{
    pacing::{Rate, RateLimit},
    stop::Stop,
};

/// The longest that a window waits for turns. Under exactly-once, readers get its events at once.
const WINDOW: Duration = Duration::from_secs(1);
const EMPTY_WINDOW: Duration = Duration::from_millis(100);
/// How much of the time that went on committing and fetching is made up for.
const CATCH_UP: Duration = Duration::from_millis(250);

pub struct Pace {
    rate: Rate,
    stop: Stop,
    /// None until the first event, so that the time before it buys no burst.
    limit: Option<RateLimit>,
    /// Of the window under way, from its first turn on.
    window_end: Option<Instant>,
    /// Whether the last record that asked for a turn has been denied it.
    has_denied: bool,
}

impl Pace {
    pub fn new(rate: Rate, stop: &Stop) -> Self {
        Self { rate, stop: stop.clone(), limit: None, window_end: None, has_denied: false }
    }

    fn delay(&self, now: Instant) -> Option<Duration> {
        self.limit.as_ref()?.delay(now)
    }

    pub fn take_turn(&mut self, events: usize, now: Instant) -> bool {
        let (delay, end) = (self.delay(now).unwrap_or_default(), *self.window_end.get_or_insert(now + WINDOW));
        self.has_denied = now + delay >= end || self.stop.sleep(delay);
        if !self.has_denied {
            let first = || {
                let mut limit = RateLimit::new(CATCH_UP, now);
                limit.pause_until(now);
                limit
            };
            self.limit.get_or_insert_with(first).charge(self.rate.time_for(events), now);
        }
        !self.has_denied
    }

    /// False if the record that was denied its turn has longer to wait, of which a moment has then passed.
    pub fn opens_window(&mut self, now: Instant) -> bool {
        if let Some(delay) = self.delay(now).filter(|_| self.has_denied) {
            self.stop.sleep(delay.min(EMPTY_WINDOW));
            return false;
        }
        (self.window_end, self.has_denied) = (None, false);
        true
    }

    pub fn has_denied(&self) -> bool {
        self.has_denied
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn pace(rate: &str) -> Pace {
        Pace::new(rate.parse().unwrap(), &Stop::default())
    }

    #[test]
    fn a_long_wait_ends_the_window_and_none_opens_until_it_is_over() {
        let (mut pace, start) = (pace("0.1"), Instant::now());
        let after = |seconds| start + Duration::from_secs(seconds);
        assert!(pace.take_turn(3, start));
        assert!(pace.opens_window(after(1)), "what is only looked at does not wait");
        assert!(!pace.take_turn(1, after(1)));
        assert_eq!([29, 30].map(|seconds| pace.opens_window(after(seconds))), [false, true]);
        assert!(pace.take_turn(1, after(30)));
    }

    #[test]
    fn an_idle_time_buys_a_small_burst_and_a_stop_ends_the_turns() {
        let (mut pace, start) = (pace("100"), Instant::now());
        assert!(pace.take_turn(1, start));
        assert_eq!(pace.delay(start), Some(Duration::from_millis(10)));
        let later = start + Duration::from_secs(60);
        assert!(pace.opens_window(later));
        assert_eq!((0..100).take_while(|_| pace.delay(later).is_none() && pace.take_turn(1, later)).count(), 26);
        pace.stop.raise();
        assert!(!pace.take_turn(1, later));
    }
}
