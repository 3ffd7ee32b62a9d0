//! The driver of a `Gate`: the tasks of retractions wait at it, and the supervisor tells it what it has looked up.

use std::{
    sync::{Mutex, MutexGuard, PoisonError},
    time::Instant,
};

use jiff::Timestamp;
use tokio::sync::Notify;

use super::gate::{Awaited, Backlogs, Gate, Retracted, Ticket};
use crate::telemetry::triggers::HeldBack;

#[derive(Default)]
pub struct SharedGate {
    machine: Mutex<Gate>,
    news: Notify,
}

/// Leaves the gate when it is dropped, since a wait may be cancelled.
struct Place<'a>(&'a SharedGate, Ticket);

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.0.machine().leave(self.1);
    }
}

impl SharedGate {
    pub fn machine(&self) -> MutexGuard<'_, Gate> {
        self.machine.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Waits until the retraction may be delivered.
    pub async fn pass(&self, retracted: Retracted, read_at: Instant) {
        let place = Place(self, self.machine().enter(retracted, read_at, Instant::now()));
        loop {
            let news = self.news.notified();
            if self.machine().may_pass(place.1) {
                return;
            }
            news.await;
        }
    }

    pub fn tell(&self, began: Instant, found: Result<Backlogs, String>) {
        self.machine().looked(began, found, Instant::now());
        self.news.notify_waiters();
    }

    pub fn held_back(&self) -> Vec<HeldBack> {
        let all = self.machine().awaited();
        let describe = |(awaited, (retractions, since)): (_, (_, Instant))| HeldBack {
            by: match awaited {
                Awaited::Trigger(name) => Ok(name),
                Awaited::Offsets(cause) => Err(cause),
            },
            retractions,
            since: Timestamp::now() - since.elapsed(),
        };
        all.into_iter().map(describe).collect()
    }
}
