use std::{str::FromStr, time::Duration};

use crate::ids::{Invalid, invalid};

/// So many events a second.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Rate(f64);

impl Rate {
    /// A bound keeps every wait within what a clock can add.
    const LOWEST: f64 = 0.001;

    pub fn time_for(self, events: usize) -> Duration {
        Duration::from_secs_f64(events as f64 / self.0)
    }
}

impl FromStr for Rate {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        let rate = text.parse().ok().filter(|rate: &f64| rate.is_finite() && *rate >= Self::LOWEST);
        let help = || invalid!("write a number of events a second, such as 200 or 0.5, and at least {}", Self::LOWEST);
        rate.map(Self).ok_or_else(help)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_rate_is_a_finite_number_above_zero() {
        let time_for_ten = |text: &str| text.parse::<Rate>().ok().map(|rate| rate.time_for(10).as_millis());
        assert_eq!(["200", "0.5", "1e300"].map(time_for_ten), [Some(50), Some(20_000), Some(0)]);
        for nonsense in ["0", "-1", "1e-300", "inf", "NaN", "", "fast", "10/s"] {
            assert_eq!(time_for_ten(nonsense), None, "{nonsense}");
        }
    }
}
