//! The limits on a trigger's calls to its target: how many at once, how many a second, and pauses.

use std::{
    sync::{
        Mutex,
        atomic::{AtomicU32, Ordering::Relaxed},
    },
    time::{Duration, Instant},
};

use tokio::{
    sync::{Semaphore, SemaphorePermit},
    time::sleep,
};

use crate::{config::TriggerConfig, pacing::RateLimit};

/// After this many failures with no success between them, it is the target that is in trouble and not some keys.
const OUTAGE_AFTER: u32 = 32;
const REST_IN_AN_OUTAGE: Duration = Duration::from_millis(200);
/// Timers fire late. Without this much catching up, no rate could pass one call a tick.
const TIMER_SLACK: Duration = Duration::from_millis(5);

pub struct CallLimits {
    slots: Semaphore,
    interval: Duration,
    /// Calls start in turn, so that those that a pause has held back do not start all at once.
    turn: tokio::sync::Mutex<()>,
    rate_limit: Mutex<RateLimit>,
    failures_in_a_row: AtomicU32,
}

impl CallLimits {
    pub fn new(config: &TriggerConfig) -> Self {
        Self {
            slots: Semaphore::new(config.concurrency.get() as usize),
            interval: config.rate.map_or(Duration::ZERO, |rate| Duration::from_secs_f64(1.0 / rate)),
            turn: Default::default(),
            rate_limit: Mutex::new(RateLimit::new(Duration::ZERO, Instant::now())),
            failures_in_a_row: AtomicU32::new(0),
        }
    }

    /// Waits until a call may start. It counts as under way until the permit is dropped.
    pub async fn admit(&self) -> SemaphorePermit<'_> {
        let permit = self.slots.acquire().await.expect("the semaphore is never closed");
        let _turn = self.turn.lock().await;
        while let Some(delay) = self.claim_start() {
            sleep(delay).await;
        }
        permit
    }

    /// Takes the next start if it is due, and otherwise says how long it is until then.
    fn claim_start(&self) -> Option<Duration> {
        let (mut rate_limit, now) = (self.rate_limit.lock().unwrap(), Instant::now());
        let delay = rate_limit.delay(now);
        if delay.is_none() {
            rate_limit.charge(self.interval, now - TIMER_SLACK);
        }
        delay
    }

    /// No call starts for this long.
    pub fn pause(&self, pause: Duration) {
        self.rate_limit.lock().unwrap().pause_until(Instant::now() + pause);
    }

    pub fn note_success(&self) {
        self.failures_in_a_row.store(0, Relaxed);
    }

    /// Says how long the failed call's slot stays empty. Each key backs off by itself, but thousands of keys would
    /// still flood a target that is down.
    pub fn note_failure(&self) -> Duration {
        if self.failures_in_a_row.fetch_add(1, Relaxed) < OUTAGE_AFTER { Duration::ZERO } else { REST_IN_AN_OUTAGE }
    }
}
