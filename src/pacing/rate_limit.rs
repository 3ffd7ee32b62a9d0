use std::time::{Duration, Instant};

/// A leaky bucket measured in time. Each piece of work has a cost, such as the interval between two calls, and the
/// passing of time pays costs off. It reads no clock, and the caller does the waiting.
#[derive(Debug)]
pub struct RateLimit {
    /// When all costs so far will have been paid off.
    paid_until: Instant,
    burst: Duration,
}

impl RateLimit {
    /// Work may start while the unpaid costs are at most `burst`.
    pub fn new(burst: Duration, now: Instant) -> Self {
        Self { paid_until: now, burst }
    }

    /// How long the next piece of work has to wait. None if it may start now.
    pub fn delay(&self, now: Instant) -> Option<Duration> {
        Some(self.paid_until.saturating_duration_since(now + self.burst)).filter(|delay| !delay.is_zero())
    }

    /// Adds the cost of work that began at `start`. Idle time before `start` pays for nothing.
    pub fn charge(&mut self, cost: Duration, start: Instant) {
        self.paid_until = self.paid_until.max(start) + cost;
    }

    /// Takes back an earlier charge.
    pub fn refund(&mut self, cost: Duration) {
        self.paid_until -= cost;
    }

    /// No work starts before `end`, and no burst follows the pause.
    pub fn pause_until(&mut self, end: Instant) {
        self.paid_until = self.paid_until.max(end + self.burst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    #[test]
    fn work_past_the_burst_waits_however_long_the_limit_was_idle() {
        let created = Instant::now();
        let (mut limit, now) = (RateLimit::new(2 * SECOND, created), created + 60 * SECOND);
        let delays = [(); 4].map(|()| {
            limit.charge(SECOND, now);
            limit.delay(now)
        });
        assert_eq!(delays, [None, None, Some(SECOND), Some(2 * SECOND)]);
        assert_eq!(limit.delay(now + 2 * SECOND), None);
    }

    #[test]
    fn refunded_work_delays_nothing() {
        let now = Instant::now();
        let mut limit = RateLimit::new(Duration::ZERO, now);
        limit.charge(SECOND, now);
        limit.refund(SECOND);
        assert_eq!(limit.delay(now), None);
    }

    #[test]
    fn the_longest_pause_holds_whatever_the_burst() {
        let now = Instant::now();
        let mut limit = RateLimit::new(10 * SECOND, now);
        limit.pause_until(now + 5 * SECOND);
        limit.pause_until(now + SECOND);
        assert_eq!(limit.delay(now), Some(5 * SECOND));
    }
}
