//! Release with kills, several instances, and holding topics that are not as they should be.

use super::{check_released, sign_mapping, wait_until_empty, with_unmapped};
use crate::support::{Record, eventually};

/// Kills both of two instances, and then one of their successors. Gives the number of repeats.
fn release_through_kills(guarantee: &str) -> usize {
    const COUNT: usize = 20_000;
    let (kafka, workspace) = with_unmapped(4, COUNT);
    workspace.configure(&format!("guarantee: {guarantee}"));
    workspace.run(&["run", "--until-end"]);
    let mut services = [workspace.start(), workspace.start()];
    let written = || kafka.end_offsets(&workspace.topic("out")).iter().sum::<i64>();
    sign_mapping(&workspace, "exactMatch");

    services[0].kill_when(|| written() > 0);
    services[1].kill();
    let before = written();
    assert!(before < COUNT as i64, "the kill came too late to test anything");
    services = [workspace.start(), workspace.start()];
    services[0].kill_when(|| written() > before + 10);

    kafka.wait_for(&workspace.topic("out"), COUNT);
    wait_until_empty(&kafka, &workspace);
    services[1].stop();
    check_released(&kafka, &workspace, COUNT)
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn kills_during_a_release_lose_nothing() {
    release_through_kills("at-least-once");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn kills_during_a_release_repeat_nothing_under_exactly_once() {
    assert_eq!(release_through_kills("exactly-once"), 0, "repeats");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn foreign_and_damaged_records_are_reported_and_left_alone() {
    let (kafka, workspace) = with_unmapped(1, 3);
    let quarantine = workspace.topic("quarantine");
    workspace.run(&["run", "--until-end"]);
    let last = kafka.read(&quarantine).pop().unwrap();
    let tombstone = Record::to(&quarantine).key(last.key.clone().unwrap());
    let damaged = last.clone().value(last.json().to_string().replace("p-2", "p-9"));
    let strays = kafka.produce(&[Record::to(&quarantine).key("note").value("not ours"), tombstone, damaged]);

    sign_mapping(&workspace, "exactMatch");
    (workspace.run(&["run", "--until-end"]))
        .expect_text(&format!("{} is left alone: semroute did not write it", strays[0].position()))
        .expect_text(&format!("{} is left alone: it is damaged", strays[2].position()));
    let ids: Vec<_> =
        kafka.read(&workspace.topic("out")).iter().map(|output| output.attribute("id").unwrap()).collect();
    assert_eq!(ids, ["0", "1"]);
    let left: Vec<_> = kafka.live(&quarantine).iter().map(Record::position).collect();
    assert_eq!(left, [strays[0].position(), strays[2].position()]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_holding_topic_with_the_wrong_cleanup_policy_is_refused_with_the_command_that_mends_it() {
    for (name, wrong, right) in [("quarantine", "compact,delete", "compact"), ("dead-letter", "compact", "delete")] {
        let (kafka, workspace) = with_unmapped(1, 1);
        let topic = workspace.topic(name);
        kafka.create_topic_with(&topic, 1, &[("cleanup.policy", wrong)]);
        workspace.fail(&["run"]).expect_text(&format!("--alter --topic {topic} --add-config cleanup.policy={right}"));
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn another_groups_entries_on_a_shared_topic_are_not_touched() {
    let (kafka, workspace) = with_unmapped(1, 5);
    workspace.configure("quarantine: {topic: $PREFIX.quarantine}");
    workspace.run(&["run", "--until-end"]);
    sign_mapping(&workspace, "exactMatch");
    workspace.configure("group: $PREFIX-other\nstart: latest");
    workspace.run(&["run", "--until-end"]);
    assert_eq!((kafka.read(&workspace.topic("out")).len(), kafka.live(&workspace.topic("quarantine")).len()), (0, 5));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn two_instances_share_a_release_and_repeat_nothing() {
    const COUNT: usize = 1000;
    let (kafka, workspace) = with_unmapped(4, COUNT);
    workspace.run(&["run", "--until-end"]);
    let mut services = [workspace.start(), workspace.start()];
    let each = |name| services.each_ref().map(|service| service.metric(name, &[]) as usize);
    let shares = eventually("each to follow a share", || {
        Some(each("semroute_quarantine_entries")).filter(|[one, other]| one * other > 0 && one + other == COUNT)
    });
    sign_mapping(&workspace, "exactMatch");
    eventually("each to release its share", || each("semroute_released_total") == shares);
    services.iter_mut().for_each(|service| service.stop());
    assert_eq!(check_released(&kafka, &workspace, COUNT), 0, "repeats");
}
