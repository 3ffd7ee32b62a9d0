//! Problems with this instance's input partitions: one for each topic, state and reason.

use std::collections::BTreeMap;

use super::{
    Problem,
    Severity::{Critical, Warning},
    problem::some_of,
};
use crate::{
    ids::sentence,
    telemetry::{PartitionState, PartitionStatus},
};

/// Of the different causes that the partitions of one problem have.
const CAUSES_TOLD: usize = 2;

pub fn problems(partitions: &[PartitionStatus]) -> Vec<Problem> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for one in partitions.iter().filter(|one| one.state != PartitionState::Running) {
        groups.entry((&one.topic, one.state == PartitionState::Stopped, one.reason)).or_default().push(one);
    }
    let problem = |((topic, has_stopped, reason), group): ((&String, bool, Option<&str>), Vec<&PartitionStatus>)| {
        let mut details: Vec<_> = group.iter().filter_map(|one| one.detail.as_deref()).collect();
        details.dedup();
        let details = details.iter().take(CAUSES_TOLD).map(|detail| sentence_of(detail, topic));
        let which = match &group[..] {
            [one] => format!("partition {} of `{topic}` {}", one.partition, if has_stopped { "has" } else { "is" }),
            _ => {
                let numbers = some_of(group.iter().map(|one| one.partition));
                format!("partitions {numbers} of `{topic}` {}", if has_stopped { "have" } else { "are" })
            }
        };
        let (severity, code, state, remedy) = match (has_stopped, reason) {
            (true, _) => {
                (Critical, "partitions_stopped", "stopped", "Mend what the cause names. Nothing is skipped meanwhile.")
            }
            (false, Some(_)) => (
                Warning,
                "partitions_waiting",
                "waiting",
                "Mend what the cause names. After `waitFor` such events go to the quarantine, and are released later.",
            ),
            (false, None) => (
                Warning,
                "partitions_waiting",
                "waiting",
                "Look at the brokers. What is not safely written is tried again.",
            ),
        };
        let cause = format!("{which} {state}. {}", details.collect::<Vec<_>>().join(". "));
        Problem::new(severity, code, cause, remedy).about(topic)
    };
    groups.into_iter().map(problem).collect()
}

/// A detail may start with its topic's name, whose spelling has to stay.
fn sentence_of(detail: &str, topic: &str) -> String {
    let detail = detail.trim_end_matches('.');
    if detail.starts_with(topic) { detail.to_owned() } else { sentence(detail) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_in_the_same_trouble_are_told_once() {
        let status = |partition, state, detail: &str| PartitionStatus {
            topic: "orders".into(),
            partition,
            state,
            offset: None,
            lag: None,
            reason: None,
            detail: Some(detail.into()),
        };
        let mut all: Vec<_> = (0..7).map(|number| status(number, PartitionState::Waiting, "no answer")).collect();
        all.extend([
            status(7, PartitionState::Stopped, "orders/7 stops: denied"),
            status(8, PartitionState::Running, ""),
        ]);
        let told: Vec<_> = problems(&all).into_iter().map(|problem| (problem.severity, problem.cause)).collect();
        assert_eq!(
            told,
            [
                (Warning, "Partitions 0, 1, 2, 3, 4 and 2 more of `orders` are waiting. No answer.".into()),
                (Critical, "Partition 7 of `orders` has stopped. orders/7 stops: denied.".into()),
            ]
        );
    }
}
