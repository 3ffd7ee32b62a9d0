//! Problems with this instance's input partitions: one for all partitions of a topic that have the same trouble.

use std::collections::BTreeMap;

use super::{
    Problem,
    Severity::{Critical, Warning},
    problem::{some_of, split_remedy},
};
use crate::{
    ids::Reason,
    telemetry::{PartitionState, PartitionStatus},
};

pub fn problems(partitions: &[PartitionStatus]) -> Vec<Problem> {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    for one in partitions.iter().filter(|one| one.state != PartitionState::Running) {
        // The details of one trouble differ in their partitions, offsets and schema ids.
        let trouble = one.detail.as_deref().unwrap_or_default().replace(|c: char| c.is_ascii_digit(), "");
        groups.entry((&one.topic, one.state.code(), trouble)).or_default().push(one);
    }
    groups.values().map(|group| problem(group)).collect()
}

fn problem(group: &[&PartitionStatus]) -> Problem {
    let PartitionStatus { topic, state, reason, detail, .. } = group[0];
    let (detail, numbers) = (detail.as_deref().unwrap_or_default(), some_of(group.iter().map(|one| one.partition)));
    let usual = reason.and_then(|code| code.parse().ok()).map(Reason::remedy).filter(|usual| detail.ends_with(usual));
    let (cause, remedy) = match usual {
        Some(usual) => (detail[..detail.len() - usual.len()].trim_end(), Some(usual)),
        None => split_remedy(detail),
    };
    let (severity, code, verbs, otherwise, meanwhile) = match (state, reason) {
        (PartitionState::Stopped, _) => (
            Critical,
            "partitions_stopped",
            ["has stopped", "have stopped"],
            "Mend what the cause names.",
            "Nothing is skipped meanwhile.",
        ),
        (_, Some(_)) => (
            Warning,
            "partitions_waiting",
            ["waits", "wait"],
            "Mend what the cause names.",
            "After `waitFor` such events go to the quarantine.",
        ),
        (_, None) => (
            Warning,
            "partitions_waiting",
            ["waits", "wait"],
            "Look at the brokers.",
            "What is not safely written is tried again.",
        ),
    };
    let (noun, verb) = if group.len() == 1 { ("partition", verbs[0]) } else { ("partitions", verbs[1]) };
    let cause = format!("{noun} {numbers} of `{topic}` {verb}: {cause}");
    Problem::new(severity, code, cause, format!("{}. {meanwhile}", remedy.unwrap_or(otherwise).trim_end_matches('.')))
        .about(topic)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn partitions_in_the_same_trouble_are_told_once_and_its_remedy_apart() {
        let status = |partition, state, detail: &str| PartitionStatus {
            topic: "orders".into(),
            partition,
            state,
            offset: None,
            lag: None,
            reason: None,
            detail: Some(detail.into()),
        };
        let gone = |number| status(number, PartitionState::Stopped, &format!("offset {number} is gone. Reset it"));
        let mut all: Vec<_> = (0..7).map(gone).collect();
        all.extend([status(7, PartitionState::Stopped, "denied"), status(8, PartitionState::Running, "")]);
        let told: Vec<_> = problems(&all).into_iter().map(|problem| [problem.cause, problem.remedy]).collect();
        assert_eq!(
            told,
            [
                [
                    "Partition 7 of `orders` has stopped: denied.",
                    "Mend what the cause names. Nothing is skipped meanwhile."
                ],
                [
                    "Partitions 0, 1, 2, 3, 4 and 2 more of `orders` have stopped: offset 0 is gone.",
                    "Reset it. Nothing is skipped meanwhile."
                ],
            ]
        );
    }
}
