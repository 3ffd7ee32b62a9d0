//! A signal to finish cleanly, for threads and tasks alike.

use std::{
    sync::{Arc, OnceLock},
    time::{Duration, Instant},
};

use tokio_util::sync::CancellationToken;

#[derive(Clone, Default)]
pub struct Stop {
    token: CancellationToken,
    panicked: Arc<OnceLock<&'static str>>,
}

impl Stop {
    pub fn raise(&self) {
        self.token.cancel();
    }

    /// Raised with this one, or alone. A panic under it counts in this one's `outcome`.
    pub fn for_a_part(&self) -> Self {
        Self { token: self.token.child_token(), panicked: self.panicked.clone() }
    }

    pub fn is_raised(&self) -> bool {
        self.token.is_cancelled()
    }

    /// Sleeps this thread for `time`, or less if the signal comes. Says whether it has.
    pub fn sleep(&self, time: Duration) -> bool {
        let end = Instant::now() + time;
        while !self.is_raised() && Instant::now() < end {
            std::thread::sleep(end.saturating_duration_since(Instant::now()).min(Duration::from_millis(100)));
        }
        self.is_raised()
    }

    pub async fn raised(&self) {
        self.token.cancelled().await;
    }

    /// Raises the signal if the thread or task that holds the guard panics. A service must not go on without that part.
    pub fn on_panic(&self, part: &'static str) -> PanicGuard {
        PanicGuard(self.clone(), part)
    }

    /// Fails if a panic has raised the signal.
    pub fn outcome(&self) -> anyhow::Result<()> {
        self.panicked
            .get()
            .map_or(Ok(()), |part| Err(anyhow::anyhow!("{part} has panicked, so the service has stopped")))
    }
}

#[must_use]
pub struct PanicGuard(Stop, &'static str);

impl Drop for PanicGuard {
    fn drop(&mut self) {
        let Self(stop, part) = self;
        if std::thread::panicking() {
            stop.panicked.get_or_init(|| *part);
            stop.raise();
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_task_that_panics_stops_the_service_and_one_that_ends_or_is_aborted_does_not() {
        let stop = Stop::default();
        let spawn = |panics: bool| {
            let stop = stop.clone();
            tokio::spawn(async move {
                let _guard = stop.on_panic("the task");
                tokio::task::yield_now().await;
                assert!(!panics);
            })
        };
        spawn(false).await.unwrap();
        let aborted = spawn(true);
        aborted.abort();
        assert!(aborted.await.is_err() && !stop.is_raised() && stop.outcome().is_ok());
        assert!(spawn(true).await.is_err() && stop.is_raised());
        assert!(stop.outcome().unwrap_err().to_string().starts_with("the task has panicked"));
    }
}
