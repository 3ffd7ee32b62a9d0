//! Finished spans on their way to the collector. Adding one never waits: when there is no room, it is dropped.

use std::{
    collections::VecDeque,
    sync::{Arc, Condvar, LazyLock, Mutex, MutexGuard, PoisonError},
    thread,
    time::{Duration, SystemTime},
};

use prometheus::{IntCounterVec, register_int_counter_vec};
use tokio::{runtime::Runtime, sync::Notify, time::timeout};

use super::{settings::Settings, span::Span};
use crate::telemetry::Throttle;

/// How long the last spans may delay the end of the process.
const LAST_CHANCE: Duration = Duration::from_secs(3);
const WRONG_PATH: &str =
    ". `/v1/traces` is added to OTEL_EXPORTER_OTLP_ENDPOINT, and not to OTEL_EXPORTER_OTLP_TRACES_ENDPOINT";

static SPANS: LazyLock<IntCounterVec> = LazyLock::new(|| {
    register_int_counter_vec!(
        "semroute_spans_total",
        "Sampled spans, by whether they were exported, failed to be, or were dropped for lack of room.",
        &["result"]
    )
    .expect("the name is valid and registered once")
});

pub struct Queue {
    /// In spans.
    pub capacity: usize,
    batch: usize,
    state: Mutex<State>,
    /// Told when a batch is full, and at the end.
    is_due: Notify,
    has_ended: Condvar,
}

#[derive(Default)]
struct State {
    spans: VecDeque<Span>,
    /// Since the exporter's thread has last logged that.
    dropped: u64,
    is_closed: bool,
    has_ended: bool,
}

impl Queue {
    /// Starts the thread that calls `export`, whose error is fit for the log.
    pub(super) fn start(
        settings: &Settings,
        runtime: Runtime,
        export: impl AsyncFn(Vec<Span>) -> Result<(), String> + Send + 'static,
    ) -> std::io::Result<Arc<Self>> {
        let (state, is_due, has_ended) = Default::default();
        let queue = Arc::new(Self { capacity: settings.queue, batch: settings.batch, state, is_due, has_ended });
        // At zero from the start, so that the first loss shows as a rise.
        ["exported", "failed", "dropped"].into_iter().for_each(|result| count(result, 0));
        let (shared, settings) = (queue.clone(), settings.clone());
        thread::Builder::new().name("traces".into()).spawn(move || {
            runtime.block_on(shared.keep_exporting(&settings, export));
            shared.state().has_ended = true;
            shared.has_ended.notify_all();
        })?;
        Ok(queue)
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Ends the span now.
    pub fn push(&self, mut span: Span) {
        span.end = SystemTime::now().max(span.start);
        let mut state = self.state();
        if state.spans.len() >= self.capacity {
            drop(state);
            return self.count_dropped();
        }
        state.spans.push_back(span);
        if state.spans.len() == self.batch {
            self.is_due.notify_one();
        }
    }

    pub fn count_dropped(&self) {
        count("dropped", 1);
        self.state().dropped += 1;
    }

    pub(super) fn close(&self) {
        self.state().is_closed = true;
        self.is_due.notify_one();
        let waited = self.has_ended.wait_timeout_while(self.state(), LAST_CHANCE, |state| !state.has_ended);
        if waited.is_ok_and(|(_, waited)| waited.timed_out()) {
            tracing::warn!("the last spans are lost: the collector has not taken them within {LAST_CHANCE:?}");
        }
    }

    fn is_idle(&self) -> bool {
        let state = self.state();
        state.spans.len() < self.batch && !state.is_closed
    }

    async fn keep_exporting(&self, settings: &Settings, export: impl AsyncFn(Vec<Span>) -> Result<(), String>) {
        let (throttle, collector) = (Throttle::default(), settings.collector());
        loop {
            if self.is_idle() {
                let _ = timeout(settings.delay, self.is_due.notified()).await;
            }
            let (spans, dropped, is_closed) = {
                let mut state = self.state();
                let taken = state.spans.len().min(self.batch);
                (Vec::from_iter(state.spans.drain(..taken)), std::mem::take(&mut state.dropped), state.is_closed)
            };
            if dropped > 0
                && let Some(others) = throttle.admit_many("dropped", dropped)
            {
                let spans = others + 1;
                tracing::warn!(spans, "spans come faster than they are exported, and are dropped: sample fewer");
            }
            let taken = spans.len() as u64;
            match (taken, is_closed) {
                (0, true) => return,
                (0, false) => continue,
                _ => {}
            }
            let late = |_| Err(format!("no answer within {:?}", settings.export_timeout));
            let Err(cause) = timeout(settings.export_timeout, export(spans)).await.unwrap_or_else(late) else {
                count("exported", taken);
                continue;
            };
            count("failed", taken);
            if let Some(others) = throttle.admit_many("failed", taken) {
                let advice = if cause.contains("code: 404") { WRONG_PATH } else { "" };
                tracing::warn!(collector, spans = others + 1, "cannot export spans: {cause}{advice}");
            }
            if is_closed {
                return;
            }
        }
    }
}

fn count(result: &str, spans: u64) {
    SPANS.with_label_values(&[result]).inc_by(spans);
}
