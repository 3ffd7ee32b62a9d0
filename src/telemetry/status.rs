//! How the router in this process is doing, for probes, the API and the console.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard},
};

use prometheus::{IntCounterVec, core::Collector};
use schemars::JsonSchema;
use serde::Serialize;

use super::routing::METRICS;

/// Counts are since this process started.
#[derive(Clone, Debug, Serialize, JsonSchema)]
pub struct RoutingStatus {
    /// Why the router is not ready, if it is not.
    #[serde(rename = "notReady")]
    pub not_ready: Option<String>,
    /// The input partitions that this instance has.
    pub partitions: Vec<PartitionStatus>,
    /// Input events by outcome.
    pub outcomes: BTreeMap<String, u64>,
    /// Input events that were not simply routed, by reason.
    pub reasons: BTreeMap<String, u64>,
    /// Input events by mapping, as `AUTHORITY#ID`.
    pub mappings: BTreeMap<String, u64>,
    /// Records written, by route.
    pub routes: BTreeMap<String, u64>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: i32,
    pub state: PartitionState,
    /// All before this offset is safely routed.
    pub offset: Option<i64>,
    pub lag: Option<i64>,
    /// The reason's code, if it waits for a registry or for fresh trust.
    pub reason: Option<&'static str>,
    /// Why it waits or has stopped.
    pub detail: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum PartitionState {
    Running,
    /// For a registry, for fresh trust, or for Kafka to acknowledge writes.
    Waiting,
    /// Until someone mends what `detail` says.
    Stopped,
}

impl PartitionState {
    pub fn code(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Waiting => "waiting",
            Self::Stopped => "stopped",
        }
    }
}

/// Why the router is not ready.
#[derive(Clone, Debug, thiserror::Error)]
pub enum NotReady {
    #[error("the router is starting")]
    Starting,
    #[error("the router is stopping")]
    Stopping,
    /// Kafka does not answer, with the client's message.
    #[error("{0}")]
    Kafka(String),
}

struct StatusBoard {
    readiness: Result<(), NotReady>,
    by_worker: BTreeMap<usize, Vec<PartitionStatus>>,
}

fn board() -> MutexGuard<'static, StatusBoard> {
    static BOARD: Mutex<StatusBoard> =
        Mutex::new(StatusBoard { readiness: Err(NotReady::Starting), by_worker: BTreeMap::new() });
    BOARD.lock().expect("no panic holds it")
}

/// Ready means that the workers run and Kafka answers. A partition that waits or has stopped does not count.
pub fn readiness() -> Result<(), NotReady> {
    board().readiness.clone()
}

pub fn set_readiness(readiness: Result<(), NotReady>) {
    board().readiness = readiness;
}

/// Replaces what one worker has to say of its partitions.
pub fn report_partitions(worker: usize, partitions: Vec<PartitionStatus>) {
    let mut board = board();
    let before = board.by_worker.insert(worker, partitions).unwrap_or_default();
    let all = || board.by_worker.values().flatten();
    let now = &board.by_worker[&worker];
    let same = |a: &PartitionStatus, b: &PartitionStatus| a.partition == b.partition && a.topic == b.topic;
    if before.len() != now.len() || !before.iter().zip(now).all(|(a, b)| same(a, b)) {
        for gone in before.iter().filter(|old| !all().any(|kept| same(old, kept))) {
            let _ = METRICS.lag.remove_label_values(&[&gone.topic, &gone.partition.to_string()]);
        }
    }
    for status in now {
        if let Some(lag) = status.lag {
            METRICS.lag.with_label_values(&[&status.topic, &status.partition.to_string()]).set(lag);
        }
    }
    for state in [PartitionState::Running, PartitionState::Waiting, PartitionState::Stopped] {
        METRICS
            .partitions
            .with_label_values(&[state.code()])
            .set(all().filter(|status| status.state == state).count() as i64);
    }
}

pub fn partition_statuses() -> Vec<PartitionStatus> {
    let mut partitions: Vec<_> = board().by_worker.values().flatten().cloned().collect();
    partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
    partitions
}

pub fn routing_status() -> RoutingStatus {
    RoutingStatus {
        not_ready: readiness().err().map(|why| why.to_string()),
        partitions: partition_statuses(),
        outcomes: sums(&METRICS.events, "outcome"),
        reasons: sums(&METRICS.events, "reason"),
        mappings: sums(&METRICS.mapped, "mapping"),
        routes: sums(&METRICS.outputs, "route"),
    }
}

fn sums(counters: &IntCounterVec, label: &str) -> BTreeMap<String, u64> {
    let mut sums = BTreeMap::new();
    for counter in counters.collect().iter().flat_map(|family| family.get_metric()) {
        if let Some(pair) = counter.get_label().iter().find(|pair| pair.name() == label && !pair.value().is_empty()) {
            *sums.entry(pair.value().to_owned()).or_default() += counter.get_counter().get_value() as u64;
        }
    }
    sums
}
