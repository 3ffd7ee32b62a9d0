use std::time::Duration;

/// A pause that doubles with each failure in a row.
#[derive(Clone, Copy, Debug)]
pub struct Backoff {
    pub first: Duration,
    pub longest: Duration,
}

impl Backoff {
    /// The pause after this many failures in a row. After none, there is no pause.
    pub fn after(self, failures: u32) -> Duration {
        let doubled = |times| self.first.saturating_mul(2_u32.saturating_pow(times)).min(self.longest);
        failures.checked_sub(1).map_or(Duration::ZERO, doubled)
    }

    /// The same with a random second half, so that callers that failed together do not try again together.
    pub fn jittered_after(self, failures: u32) -> Duration {
        self.after(failures).mul_f64(0.5 + fastrand::f64() / 2.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn backoff_doubles_up_to_its_cap_with_jitter() {
        fastrand::seed(1);
        let backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(1) };
        assert_eq!(backoff.after(0), Duration::ZERO);
        for (failures, full) in [(1, 100), (2, 200), (4, 800), (5, 1000), (u32::MAX, 1000)] {
            let pause = || backoff.jittered_after(failures).as_millis();
            let pauses: Vec<_> = std::iter::repeat_with(pause).take(20).collect();
            assert!(pauses.iter().all(|pause| (full / 2..=full).contains(pause)), "{pauses:?}");
            assert!(pauses.iter().any(|pause| *pause != pauses[0]));
        }
    }
}
