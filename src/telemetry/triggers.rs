//! The metrics of triggers, and how each is doing.

use std::{
    collections::BTreeSet,
    sync::{Arc, LazyLock},
};

use arc_swap::ArcSwap;
use jiff::Timestamp;
use prometheus::{
    Histogram, HistogramVec, IntCounter, IntCounterVec, IntGauge, IntGaugeVec, register_histogram_vec,
    register_int_counter_vec, register_int_gauge_vec,
};

use crate::ids::Reason;

struct Families {
    lag: IntGaugeVec,
    stopped_partitions: IntGaugeVec,
    waiting: IntGaugeVec,
    attempts: IntCounterVec,
    events: IntCounterVec,
    seconds: HistogramVec,
}

static FAMILIES: LazyLock<Families> = LazyLock::new(|| register().expect("each metric has its own name"));

fn register() -> prometheus::Result<Families> {
    Ok(Families {
        lag: register_int_gauge_vec!(
            "semroute_trigger_lag",
            "Records from a trigger's oldest unfinished event to the end of its topic, on this instance's partitions.",
            &["trigger"]
        )?,
        stopped_partitions: register_int_gauge_vec!(
            "semroute_trigger_stopped_partitions",
            "Partitions of this instance at which a trigger has stopped, until an operator says where it goes on.",
            &["trigger"]
        )?,
        waiting: register_int_gauge_vec!(
            "semroute_trigger_waiting",
            "Events whose last attempt failed and that will be tried again, and retractions that wait for another trigger.",
            &["trigger", "reason"]
        )?,
        attempts: register_int_counter_vec!(
            "semroute_trigger_attempts_total",
            "Attempts to deliver an event, by result: delivered, refused, failed, or waiting for a tool.",
            &["trigger", "result"]
        )?,
        events: register_int_counter_vec!(
            "semroute_trigger_events_total",
            "Events that a trigger has finished with, by outcome: delivered or dead-lettered.",
            &["trigger", "outcome"]
        )?,
        seconds: register_histogram_vec!(
            "semroute_trigger_attempt_seconds",
            "How long an attempt took.",
            &["trigger"],
            vec![0.005, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0]
        )?,
    })
}

/// One trigger's series. They exist from its start, so that a first failure shows as a rise.
pub struct TriggerMetrics {
    name: String,
    pub lag: IntGauge,
    pub stopped_partitions: IntGauge,
    pub seconds: Histogram,
    pub delivered: IntCounter,
    pub dead_lettered: IntCounter,
    pub attempts_delivered: IntCounter,
    pub attempts_refused: IntCounter,
    pub attempts_failed: IntCounter,
    pub attempts_waiting: IntCounter,
}

impl TriggerMetrics {
    pub fn of(name: &str) -> Self {
        let attempts = |result| FAMILIES.attempts.with_label_values(&[name, result]);
        let metrics = Self {
            name: name.to_owned(),
            lag: FAMILIES.lag.with_label_values(&[name]),
            stopped_partitions: FAMILIES.stopped_partitions.with_label_values(&[name]),
            seconds: FAMILIES.seconds.with_label_values(&[name]),
            delivered: FAMILIES.events.with_label_values(&[name, "delivered"]),
            dead_lettered: FAMILIES.events.with_label_values(&[name, "dead-lettered"]),
            attempts_delivered: attempts("delivered"),
            attempts_refused: attempts("refused"),
            attempts_failed: attempts("failed"),
            attempts_waiting: attempts("waiting"),
        };
        metrics.waiting(None);
        metrics
    }

    /// With no reason, it is the target that fails.
    pub fn waiting(&self, reason: Option<Reason>) -> IntGauge {
        FAMILIES.waiting.with_label_values(&[&*self.name, waiting_label(reason)])
    }
}

pub fn waiting_label(reason: Option<Reason>) -> &'static str {
    reason.map_or("target_unavailable", Reason::code)
}

/// A running trigger, on this instance's partitions.
#[derive(Clone, Debug)]
pub struct TriggerStatus {
    pub name: String,
    pub lag: i64,
    pub delivered: u64,
    pub dead_lettered: u64,
    /// The last failure, and since when there have been events that wait for another attempt.
    pub failing: Option<(String, Timestamp)>,
    pub held_back: Vec<HeldBack>,
    /// Why it cannot read each partition that needs an operator.
    pub stoppages: Vec<String>,
}

/// Retractions that are not yet delivered, lest they overtake the calls that they undo.
#[derive(Clone, Debug)]
pub struct HeldBack {
    /// The trigger that has yet to pass their copies, or why that cannot be told.
    pub by: Result<String, String>,
    pub retractions: usize,
    pub since: Timestamp,
}

impl HeldBack {
    fn label(&self) -> String {
        self.by.as_ref().map_or("offsets_unknown".to_owned(), |trigger| format!("behind:{trigger}"))
    }
}

static STATUSES: LazyLock<ArcSwap<Vec<TriggerStatus>>> = LazyLock::new(ArcSwap::default);

pub fn statuses() -> Arc<Vec<TriggerStatus>> {
    STATUSES.load_full()
}

pub fn set_statuses(statuses: Vec<TriggerStatus>) {
    let mut series = BTreeSet::new();
    for (name, held) in statuses.iter().flat_map(|status| status.held_back.iter().map(|held| (&status.name, held))) {
        FAMILIES.waiting.with_label_values(&[name, &held.label()]).set(held.retractions as i64);
        series.insert((name.clone(), held.label()));
    }
    for status in STATUSES.swap(Arc::new(statuses)).iter() {
        let labels = status.held_back.iter().map(HeldBack::label);
        for label in labels.filter(|label| !series.contains(&(status.name.clone(), label.clone()))) {
            FAMILIES.waiting.with_label_values(&[&status.name, &label]).set(0);
        }
    }
}
