//! Problems with Kafka and its topics.

use super::{
    Problem,
    Severity::{Critical, Warning},
    problem::some_of,
    survey::ClusterState,
};
use crate::{
    config::{Config, Side},
    ids::sentence,
    policy::Input,
};

/// In one problem, when all are missing.
const INPUTS_TOLD: usize = 3;

pub fn unreachable(side: Side, cause: &str) -> Problem {
    let (code, remedy) = match side {
        Side::Source => {
            ("kafka_unreachable", "Bring the cluster back. Routing then goes on by itself, and loses nothing.")
        }
        Side::Destination => (
            "destination_unreachable",
            "Bring the `destination` cluster back. Until then events wait on the inputs, and none is lost.",
        ),
    };
    Problem::new(Critical, code, cause, remedy)
}

pub fn problems(cluster: &ClusterState, config: &Config, problems: &mut Vec<Problem>) {
    let ClusterState { side, outage, findings } = cluster;
    let key = if *side == Side::Source { "kafka" } else { "destination" };
    if let Some((cause, since)) = outage {
        problems.push(unreachable(*side, cause).about(key).since(*since));
    }
    if !findings.brokers_down.is_empty() {
        let (noun, verb) = if findings.brokers_down.len() == 1 { ("broker", "is") } else { ("brokers", "are") };
        let cause = format!("{noun} {} of the `{key}` cluster {verb} down", some_of(&findings.brokers_down));
        let remedy = "Bring it back before another fails. Partitions that have a replica elsewhere go on.";
        problems.push(Problem::new(Warning, "broker_down", cause, remedy).about(key));
    }
    if !findings.leaderless.is_empty() {
        let cause = format!("no broker leads {}, so nothing is read or written there", some_of(&findings.leaderless));
        let remedy = "Bring back a broker that has a replica. Until then events wait, and none is lost.";
        problems.push(Problem::new(Critical, "partitions_offline", cause, remedy).about(key));
    }
    if !findings.missing_outputs.is_empty() {
        let cause = format!(
            "topics to be written do not exist, or may not be described: {}",
            some_of(&findings.missing_outputs)
        );
        let remedy = match config.create_topics {
            true => {
                "Create them, or let the next record for each do so. A trigger that read one then needs `semroute offsets resume`."
            }
            false => {
                "Create them, with the command that the log gives. Until then an event for one stops its partition."
            }
        };
        problems.push(Problem::new(Warning, "output_missing", cause, remedy).about(key));
    }
    problems.extend(findings.settings.iter().cloned());
    if *side == Side::Source && outage.is_none() {
        problems.extend(missing_inputs(cluster, &config.inputs));
    }
}

fn missing_inputs(source: &ClusterState, inputs: &[Input]) -> Vec<Problem> {
    let Some(found) = crate::telemetry::inputs_found() else { return Vec::new() };
    let missing = |input: &Input| match (&input.topic, &input.pattern) {
        (Some(topic), _) => {
            let hint = source.findings.missing_inputs.get(topic)?.as_ref();
            let hint = hint.map(|near| format!(". The cluster has `{near}`")).unwrap_or_default();
            Some((topic.clone(), format!("the input topic `{topic}` does not exist, or may not be described{hint}")))
        }
        (None, pattern) => {
            let pattern = String::from(pattern.clone().filter(|_| !found.iter().any(|topic| input.reads(topic)))?);
            Some((pattern.clone(), format!("no topic matches the input pattern `{pattern}`")))
        }
    };
    let missing: Vec<_> = inputs.iter().filter_map(missing).collect();
    let remedy = "Create the topic, which is then read at once, or mend `inputs`.";
    if missing.len() == inputs.len() {
        let causes: Vec<_> = missing.iter().take(INPUTS_TOLD).map(|(_, cause)| sentence(cause)).collect();
        let cause = format!("nothing is read, since no input exists. {}", causes.join(". "));
        return vec![Problem::new(Critical, "no_input", cause, remedy)];
    }
    missing.iter().map(|(name, cause)| Problem::new(Warning, "input_missing", cause, remedy).about(name)).collect()
}
