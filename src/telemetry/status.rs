//! How the router in this process is doing, for probes, the API and the console.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Mutex, MutexGuard},
    time::{Duration, Instant},
};

use schemars::JsonSchema;
use serde::Serialize;

use super::routing::METRICS;

/// A worker reports twice a second, unless a call to Kafka blocks it.
const LONGEST_SILENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
pub struct PartitionStatus {
    pub topic: String,
    pub partition: i32,
    pub state: PartitionState,
    /// All before this offset is safely routed.
    pub offset: Option<i64>,
    /// Null while the partition's end is unknown.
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
    #[error("it is shutting down")]
    ShuttingDown,
    /// Kafka does not answer, with the client's message.
    #[error("{0}")]
    Kafka(String),
}

/// The input partitions whose ends cannot be asked for, so that the last known lag says nothing.
#[derive(PartialEq)]
pub enum OutOfReach {
    All,
    Some(BTreeSet<(String, i32)>),
}

struct StatusBoard {
    readiness: Result<(), NotReady>,
    out_of_reach: OutOfReach,
    inputs_found: Option<Vec<String>>,
    /// Each with the time of its report.
    by_worker: BTreeMap<usize, (Instant, Vec<PartitionStatus>)>,
}

fn board() -> MutexGuard<'static, StatusBoard> {
    static BOARD: Mutex<StatusBoard> = Mutex::new(StatusBoard {
        readiness: Err(NotReady::Starting),
        out_of_reach: OutOfReach::Some(BTreeSet::new()),
        inputs_found: None,
        by_worker: BTreeMap::new(),
    });
    BOARD.lock().expect("no panic holds it")
}

impl StatusBoard {
    fn partitions(&self) -> impl Iterator<Item = &PartitionStatus> {
        self.by_worker.values().flat_map(|(_, partitions)| partitions)
    }

    fn lag_of(&self, status: &PartitionStatus) -> Option<i64> {
        let is_in_reach = match &self.out_of_reach {
            _ if matches!(self.readiness, Err(NotReady::Kafka(_))) => false,
            OutOfReach::All => false,
            OutOfReach::Some(some) => some.is_empty() || !some.contains(&(status.topic.clone(), status.partition)),
        };
        status.lag.filter(|_| is_in_reach)
    }

    fn publish_lags<'a>(&self, partitions: impl Iterator<Item = &'a PartitionStatus>) {
        partitions.for_each(|status| publish_lag(status, self.lag_of(status)));
    }
}

fn publish_lag(status: &PartitionStatus, lag: Option<i64>) {
    let labels = [&status.topic, &status.partition.to_string()];
    match lag {
        Some(lag) => METRICS.lag.with_label_values(&labels).set(lag),
        None => drop(METRICS.lag.remove_label_values(&labels)),
    }
}

/// Ready means that the workers run and Kafka answers. A partition that waits or has stopped does not count.
pub fn readiness() -> Result<(), NotReady> {
    board().readiness.clone()
}

pub fn set_readiness(readiness: Result<(), NotReady>) {
    let mut board = board();
    board.readiness = readiness;
    board.publish_lags(board.partitions());
}

pub fn set_out_of_reach(partitions: OutOfReach) {
    let mut board = board();
    if board.out_of_reach != partitions {
        board.out_of_reach = partitions;
        board.publish_lags(board.partitions());
    }
}

/// The input topics that the router subscribes to. None until it has started.
pub fn inputs_found() -> Option<Vec<String>> {
    board().inputs_found.clone()
}

pub fn set_inputs_found(topics: &[String]) {
    board().inputs_found = Some(topics.to_vec());
}

/// Replaces what one worker has to say of its partitions.
pub fn report_partitions(worker: usize, partitions: Vec<PartitionStatus>) {
    let mut board = board();
    let before = board.by_worker.insert(worker, (Instant::now(), partitions)).map(|(_, all)| all).unwrap_or_default();
    let (_, now) = &board.by_worker[&worker];
    let same = |a: &PartitionStatus, b: &PartitionStatus| a.partition == b.partition && a.topic == b.topic;
    if before.len() != now.len() || !before.iter().zip(now).all(|(a, b)| same(a, b)) {
        let gone = before.iter().filter(|old| !board.partitions().any(|kept| same(old, kept)));
        gone.for_each(|gone| publish_lag(gone, None));
    }
    board.publish_lags(now.iter());
    for state in [PartitionState::Running, PartitionState::Waiting, PartitionState::Stopped] {
        let count = board.partitions().filter(|status| status.state == state).count();
        METRICS.partitions.with_label_values(&[state.code()]).set(count as i64);
    }
}

pub fn partition_statuses() -> Vec<PartitionStatus> {
    let (board, mut partitions) = (board(), Vec::new());
    for (reported_at, reported) in board.by_worker.values() {
        let is_blocked = reported_at.elapsed() > LONGEST_SILENCE;
        partitions.extend(reported.iter().map(|status| {
            let mut status = PartitionStatus { lag: board.lag_of(status).filter(|_| !is_blocked), ..status.clone() };
            if is_blocked && status.state == PartitionState::Running {
                (status.state, status.detail) = (PartitionState::Waiting, Some("a call to Kafka is unanswered".into()));
            }
            status
        }));
    }
    partitions.sort_by(|a, b| (&a.topic, a.partition).cmp(&(&b.topic, b.partition)));
    partitions
}
