//! Where requests' work runs: off the async threads, one job at a time, and with pauses while events are routed.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use tokio::{sync::Mutex, task::spawn_blocking, time};

use super::error::{Answer, ApiError};
use crate::pacing::RateLimit;

/// A request that has waited this long for its turn is refused.
const MAX_WAIT: Duration = Duration::from_secs(10);
/// Beside a router, a lane works at most one part in this many of the time.
const SHARE: u32 = 5;
/// How far it may run ahead of that share, so that a person's few requests never pause.
const ALLOWANCE: Duration = Duration::from_secs(1);
/// A longer job mostly waited for the network.
const MAX_CHARGE: Duration = Duration::from_millis(250);

/// Work that can wait for another system has a lane of its own, so that it holds up nothing else.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Lookup,
    /// Signed files, so that no burst of look-ups delays a revocation on its way to a fleet.
    Download,
    Explain,
    Quarantine,
    Metrics,
}

#[derive(Clone)]
pub struct Lanes {
    paced: bool,
    /// For each lane, when its next job may start. The lock is the turn.
    due: [Arc<Mutex<RateLimit>>; 5],
}

impl Lanes {
    pub fn new(paced: bool) -> Self {
        Self { paced, due: std::array::from_fn(|_| Arc::new(Mutex::new(RateLimit::new(ALLOWANCE, Instant::now())))) }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        lane: Lane,
        job: impl FnOnce() -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let mut due = time::timeout(MAX_WAIT, self.due[lane as usize].clone().lock_owned()).await.map_err(|_| {
            ApiError::new(StatusCode::TOO_MANY_REQUESTS, "busy", "other requests are still being served")
                .recover("Ask again in a moment.")
        })?;
        if let Some(pause) = due.delay(Instant::now()).filter(|_| self.paced) {
            time::sleep(pause).await;
        }
        // The job keeps the turn, even if its client hangs up.
        let done = spawn_blocking(move || {
            let start = Instant::now();
            let answer = job();
            due.charge(start.elapsed().min(MAX_CHARGE) * SHARE, start);
            answer
        });
        let failed =
            |_| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", "the request failed; the log says why");
        done.await.map_err(failed)?
    }
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;

    use futures_util::FutureExt;

    use super::*;

    #[tokio::test]
    async fn an_abandoned_job_keeps_its_turn_and_holds_up_no_other_lane() {
        let lanes = Lanes::new(false);
        let (finish, finished) = mpsc::channel::<()>();
        assert!(lanes.run(Lane::Explain, move || Ok(finished.recv())).now_or_never().is_none());
        assert!(lanes.due[Lane::Explain as usize].try_lock().is_err());
        assert_eq!(lanes.run(Lane::Lookup, || Ok(1)).await.unwrap(), 1);
        finish.send(()).unwrap();
        assert_eq!(lanes.run(Lane::Explain, || Ok(2)).await.unwrap(), 2);
    }

    #[tokio::test]
    async fn beside_a_router_a_job_waits_until_past_work_is_within_the_share() {
        let (lanes, start, work) = (Lanes::new(true), Instant::now(), Duration::from_millis(20));
        lanes.due[Lane::Lookup as usize].lock().await.charge(ALLOWANCE, start);
        lanes
            .run(Lane::Lookup, move || {
                std::thread::sleep(work);
                Ok(())
            })
            .await
            .unwrap();
        let next = lanes.run(Lane::Lookup, || Ok(Instant::now())).await.unwrap();
        assert!(next - start >= work * SHARE);
    }
}
