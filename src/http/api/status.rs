//! How this instance is doing.

use std::sync::Mutex;

use schemars::JsonSchema;
use serde::Serialize;

use super::{Answer, Call, Operation, WorkQueue, operation::NoQuery};
use crate::{
    health::{Problem, Severity},
    ids::{Digest, Prefixes},
    telemetry::{self, PartitionStatus, teams::FileStatus},
};

const MAX_WARNINGS: usize = 100;

pub fn operations() -> Vec<Operation> {
    let summary = "The state of this instance, and its problems";
    vec![Operation::get("/v1/status", "getStatus", summary, status).in_queue(WorkQueue::Status)]
}

/// The policy's warnings, with its generation. Those of a large catalog take long to find.
#[derive(Default)]
pub struct Warnings(Mutex<Option<(u64, Vec<String>)>>);

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "InstanceStatus")]
struct Status {
    version: &'static str,
    /// This instance's clock, by which trust expires.
    now: String,
    started_at: String,
    /// False under `semroute serve`.
    routing: bool,
    /// As `/readyz` says.
    ready: bool,
    not_ready: Option<String>,
    /// The severity of the worst problem. Null if there is none.
    severity: Option<Severity>,
    /// All that is wrong now, the worst first.
    problems: Vec<Problem>,
    group: String,
    /// Rises with each change to the config or to a signed file.
    generation: u64,
    /// The same on all instances whose configs decide alike.
    routes_digest: Digest,
    prefixes: Prefixes,
    /// The input topics that the config names, and those that this instance reads by a pattern.
    inputs: Vec<String>,
    /// The input partitions that this instance has.
    partitions: Vec<PartitionStatus>,
    /// The sum of their lags. Null if any is unknown, or there is no partition.
    lag: Option<i64>,
    /// The files that `include` bounds.
    team_files: Vec<FileStatus>,
    /// What looks wrong in the policy and is no error: the first 100.
    warnings: Vec<String>,
}

fn status(call: &Call, _: NoQuery) -> Answer<Status> {
    let (server, policy, generation) = (&call.server, call.policy(), call.in_force.generation);
    let not_ready = server.health.readiness().err().map(|why| why.to_string());
    let (problems, partitions) = (server.health.problems(call.now), telemetry::partition_statuses());
    let mut inputs: Vec<_> = policy.settings().inputs.iter().filter_map(|input| input.topic.clone()).collect();
    for partition in &partitions {
        if !inputs.contains(&partition.topic) {
            inputs.push(partition.topic.clone());
        }
    }
    let mut warnings = server.warnings.0.lock().unwrap();
    warnings.take_if(|(found_in, _)| *found_in != generation);
    let (_, warnings) =
        warnings.get_or_insert_with(|| (generation, call.in_force.warnings().into_iter().take(MAX_WARNINGS).collect()));
    Ok(Status {
        version: env!("CARGO_PKG_VERSION"),
        now: call.now.to_string(),
        started_at: server.started_at.to_string(),
        routing: server.health.routing,
        ready: not_ready.is_none(),
        not_ready,
        severity: problems.first().map(|worst| worst.severity),
        problems,
        group: call.in_force.config.group.clone(),
        generation,
        routes_digest: policy.routes_digest(),
        prefixes: call.in_force.config.prefixes.clone(),
        inputs,
        lag: partitions.iter().map(|one| one.lag).sum::<Option<i64>>().filter(|_| !partitions.is_empty()),
        partitions,
        team_files: telemetry::teams::files(),
        warnings: warnings.clone(),
    })
}
