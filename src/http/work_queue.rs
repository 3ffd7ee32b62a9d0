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
/// Beside a router, a queue works at most one part in this many of the time.
const SHARE: u32 = 5;
/// How far it may run ahead of that share, so that a person's few requests never pause.
const ALLOWANCE: Duration = Duration::from_secs(1);
/// A longer job mostly waited for the network.
const MAX_CHARGE: Duration = Duration::from_millis(250);

/// Work that can wait for another system has a queue of its own, so that it holds up nothing else.
#[derive(Clone, Copy, PartialEq)]
pub enum WorkQueue {
    Lookup,
    /// Signed files, so that no burst of look-ups delays a revocation on its way to a fleet.
    Download,
    Explain,
    Quarantine,
    DeadLetters,
    /// Whoever waits for the status takes the instance to be gone.
    Status,
    Metrics,
}

#[derive(Clone)]
pub struct WorkQueues {
    paced: bool,
    /// For each queue, when its next job may start. The lock is the turn.
    due: [Arc<Mutex<RateLimit>>; 7],
}

impl WorkQueues {
    pub fn new(paced: bool) -> Self {
        Self { paced, due: std::array::from_fn(|_| Arc::new(Mutex::new(RateLimit::new(ALLOWANCE, Instant::now())))) }
    }

    pub async fn run<T: Send + 'static>(
        &self,
        queue: WorkQueue,
        job: impl FnOnce() -> Answer<T> + Send + 'static,
    ) -> Answer<T> {
        let mut due = time::timeout(MAX_WAIT, self.due[queue as usize].clone().lock_owned()).await.map_err(|_| {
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
    async fn an_abandoned_job_keeps_its_turn_and_holds_up_no_other_queue() {
        let queues = WorkQueues::new(false);
        let (finish, finished) = mpsc::channel::<()>();
        assert!(queues.run(WorkQueue::Explain, move || Ok(finished.recv())).now_or_never().is_none());
        assert!(queues.due[WorkQueue::Explain as usize].try_lock().is_err());
        assert_eq!(queues.run(WorkQueue::Lookup, || Ok(1)).await.unwrap(), 1);
        finish.send(()).unwrap();
        assert_eq!(queues.run(WorkQueue::Explain, || Ok(2)).await.unwrap(), 2);
    }

    #[tokio::test]
    async fn beside_a_router_a_job_waits_until_past_work_is_within_the_share() {
        let (queues, start, work) = (WorkQueues::new(true), Instant::now(), Duration::from_millis(20));
        queues.due[WorkQueue::Lookup as usize].lock().await.charge(ALLOWANCE, start);
        queues
            .run(WorkQueue::Lookup, move || {
                std::thread::sleep(work);
                Ok(())
            })
            .await
            .unwrap();
        let next = queues.run(WorkQueue::Lookup, || Ok(Instant::now())).await.unwrap();
        assert!(next - start >= work * SHARE);
    }
}
