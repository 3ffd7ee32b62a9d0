//! Holding topics that semroute did not create, or that it shares.

use serde_json::json;

use super::{MARKER, allow_dead, dead, event, held, list, workspace_on};
use crate::support::{Kafka, Record, Service, eventually, eventually_equals, run};

fn problems(service: &Service) -> String {
    let status = service.get("/v1/status").json_body();
    Vec::from_iter(status["problems"].as_array().unwrap().iter().map(|problem| problem["code"].as_str().unwrap()))
        .join(" ")
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_status_warns_of_settings_that_differ_and_erase_states_no_time_without_a_lag() {
    let kafka = Kafka::shared();
    let workspace = workspace_on(&kafka, 1, "deadLetter: {retention: '0'}");
    workspace.fail(&["check"]).expect_text("deleted as they are written");
    workspace.configure("deadLetter: {retention: 30d}");
    let [quarantine, dead_letters] = ["quarantine", "dead-letter"].map(|name| workspace.topic(name));
    kafka.create_topic_with(&quarantine, 1, &[("cleanup.policy", "compact")]);
    kafka.produce(&[held(&workspace, "erased", MARKER)]);
    let mut service = workspace.start();
    let settings = ["retention.ms", "segment.ms"].map(|name| kafka.topic_config(&dead_letters, name).unwrap());
    assert_eq!(settings, ["2592000000", "86400000"]);
    assert!(!service.log().contains("retention.ms"), "{}", service.log());

    kafka.set_topic_configs(&dead_letters, &[("retention.ms", "-1"), ("segment.ms", "499")]);
    eventually_equals("the problems", "compaction_unbounded retention_differs roll_unfinished", || problems(&service));
    let mend = format!("--topic {quarantine} --add-config max.compaction.lag.ms=86400000");
    run(workspace.command(&["status"]).env("TEST_LISTEN", &service.address)).expect_status(0).expect_text(&mend);
    kafka.wait_for(&quarantine, 1);
    let told = workspace.fail(&["erase", "--contains", MARKER, "--yes", "--json"]).expect_text(&mend).json().remove(0);
    assert_eq!([&told["quarantine"], &told["goneWithinSeconds"]], [&json!(1), &json!(null)]);

    kafka.set_topic_configs(&quarantine, &[("cleanup.policy", "compact"), ("max.compaction.lag.ms", "86400000")]);
    eventually("only the retention to differ", || problems(&service) == "retention_differs");
    service.stop();
    workspace.run(&["run", "--until-end"]).expect_text(&format!("{dead_letters} --add-config retention.ms=2592000000"));
    assert_eq!(kafka.topic_config(&dead_letters, "retention.ms").unwrap(), "-1");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_partition_with_another_groups_dead_letters_is_refused_and_one_that_stamps_its_records_is_carried() {
    let kafka = Kafka::shared();
    let workspace = workspace_on(&kafka, 2, "");
    let topic = workspace.topic("dead-letter");
    kafka.create_topic_with(&topic, 2, &[("message.timestamp.type", "LogAppendTime")]);
    kafka.produce(&[
        dead(&workspace, "shared", MARKER),
        dead(&workspace, "erased", MARKER).partition(1),
        event(&workspace, "dead", "served", json!({"passes": true})).partition(1),
        dead(&workspace, "kept", "").partition(1),
    ]);
    workspace.run(&["run", "--until-end"]);
    allow_dead(&workspace, json!({"required": ["passes"]}));
    workspace.run(&["dead-letter", "redrive"]).expect_text("1 routed");
    let other = workspace_on(&kafka, 1, &format!("deadLetter: {{topic: {topic}}}"));
    kafka.produce(&[dead(&other, "theirs", MARKER), Record::to(&topic).value("a stray").partition(1)]);
    other.run(&["run", "--until-end"]);
    let (refusal, end) =
        (format!("nothing is deleted from {topic}/0: it holds another group's"), kafka.end_offsets(&topic)[0]);

    workspace.fail(&["dead-letter", "discard", "shared", "--yes"]).expect_text(&refusal).expect_text(other.group());
    let told = workspace.fail(&["erase", "--contains", MARKER, "--yes"]).expect_text("1 erased").expect_text(&refusal);
    told.expect_text("1 matching records").expect_text("not this group's");
    let ids = |entries: Vec<serde_json::Value>| json!(Vec::from_iter(entries.iter().map(|entry| &entry["id"])));
    assert_eq!(
        [&workspace, &other].map(|one| ids(list(one, "dead-letter"))),
        [json!(["shared", "kept"]), json!(["theirs"])]
    );
    assert_eq!(kafka.end_offsets(&topic)[0], end);
    assert_eq!(kafka.read(&topic).last().unwrap().value.as_deref(), Some(&b"a stray"[..]));
}
