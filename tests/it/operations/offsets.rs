//! Inputs that are made anew, and offsets that Kafka forgets.

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};
use serde_json::json;

use crate::operational::GUARANTEES;
use crate::run::numbered::{ids, orders, unmapped};
use crate::run::{orders_on_kafka, set_properties, wait_for_partitions};
use crate::support::{Kafka, PATIENCE, eventually};

fn recreate(kafka: &Kafka, topic: &str) {
    kafka.delete_topic(topic);
    kafka.create_topic(topic, 1);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_input_that_is_recreated_under_a_frozen_router_stops_before_any_of_its_records_is_routed() {
    for (guarantee, protocol) in GUARANTEES.into_iter().zip(["classic", "consumer"]) {
        let (kafka, workspace, input) = orders_on_kafka(1);
        workspace.configure(&format!("guarantee: {guarantee}"));
        set_properties(&kafka, &workspace, &format!("group.protocol: {protocol}"));
        let (mut service, routed) = (workspace.start(), || ids(&kafka.read(&workspace.topic("out"))));
        kafka.produce(&orders(&input, 0..100));
        kafka.wait_until_consumed(workspace.group(), &input);
        kafka.wait_for(&workspace.topic("state"), 1);
        service.pause();
        recreate(&kafka, &input);
        kafka.produce(&orders(&input, 100..400));
        service.resume();
        service.wait_for_log(&format!("{input}/0 stops: the topic was deleted and recreated"));
        wait_for_partitions(&service, "stopped", 1);
        workspace.fail(&["offsets", "resume"]).expect_text("stop the instances");
        service.stop();
        workspace.fail(&["run", "--until-end"]).expect_text("--reset-offsets --to-earliest");
        assert_eq!(routed(), Vec::from_iter(0..100), "{guarantee}");

        kafka.set_offset(workspace.group(), &input, 0, 0);
        workspace.run(&["run", "--until-end"]);
        assert_eq!(routed(), Vec::from_iter(0..400), "{guarantee}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_input_that_is_recreated_while_no_router_runs_stops_until_it_is_resumed() {
    for start in ["earliest", "latest"] {
        let (kafka, workspace, input) = orders_on_kafka(1);
        workspace.configure(&format!("start: {start}"));
        kafka.produce(&orders(&input, 0..100));
        workspace.run(&["run", "--until-end"]);
        recreate(&kafka, &input);
        kafka.produce(&orders(&input, 100..400));
        workspace.fail(&["run", "--until-end"]).expect_text("recreated").expect_text("semroute offsets resume");

        let reset = workspace.run(&["offsets", "resume", "--json"]).json().remove(0);
        assert_eq!((&reset["cause"], &reset["offset"]), (&json!("topic_recreated"), &json!(0)));
        workspace.run(&["run", "--until-end"]).expect_text("300 routed");
        workspace.run(&["offsets", "resume"]).expect_text("no partition has stopped");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_state_topic_that_is_deleted_under_a_router_gets_its_starts_and_bookmarks_back() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    workspace.configure("guarantee: exactly-once\nstart: latest");
    let mut service = workspace.start();
    kafka.produce(&orders(&input, 0..20));
    kafka.wait_until_consumed(workspace.group(), &input);
    kafka.wait_for(&workspace.topic("state"), 2);
    kafka.delete_topic(&workspace.topic("state"));
    service.wait_for_log("the state topic was deleted");
    kafka.wait_for(&workspace.topic("state"), 2);
    service.stop();
    recreate(&kafka, &input);
    kafka.produce(&orders(&input, 20..120));
    workspace.run(&["offsets", "resume"]).expect_text("on the recreated topic");
    workspace.run(&["run", "--until-end"]).expect_text("100 routed");
}

/// `hold_up` keeps the router's next write or read of the state topic under way, for as long as its result lives.
fn a_stop_restores_a_state_topic_that_is_deleted<T>(properties: &str, hold_up: impl Fn(&Kafka, &str) -> T) {
    let (kafka, workspace, input) = orders_on_kafka(1);
    let state = workspace.topic("state");
    workspace.configure("start: latest");
    set_properties(&kafka, &workspace, properties);
    let mut service = workspace.start();
    wait_for_partitions(&service, "running", 1);
    let _held_up = hold_up(&kafka, &state);
    kafka.produce(&orders(&input, 0..20));
    kafka.wait_until_consumed(workspace.group(), &input);
    kafka.delete_topic(&state);
    service.stop();
    let records = kafka.live(&state);
    let has = |kind| records.iter().any(|record| record.key_text().unwrap().contains(kind));
    assert!(has("/start/") && has("/bookmark/"), "{}", service.log());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_state_topic_that_is_deleted_during_a_write_is_restored_by_the_stop() {
    a_stop_restores_a_state_topic_that_is_deleted("linger.ms: 1500", |_, _| ());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_state_topic_that_is_deleted_during_a_read_is_restored_by_the_stop() {
    a_stop_restores_a_state_topic_that_is_deleted("", |kafka, state| {
        let producer: BaseProducer = kafka.config().set("transactional.id", state).create().unwrap();
        producer.init_transactions(PATIENCE).unwrap();
        producer.begin_transaction().unwrap();
        producer.send(BaseRecord::to(state).key("of another group").payload("")).map_err(|(error, _)| error).unwrap();
        producer.flush(PATIENCE).unwrap();
        producer
    });
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_group_whose_offsets_have_expired_stops_until_it_is_told_to_go_on_or_to_start_over() {
    for guarantee in GUARANTEES {
        let (kafka, workspace, input) = orders_on_kafka(1);
        workspace.configure(&format!("guarantee: {guarantee}"));
        let routed = || ids(&kafka.read(&workspace.topic("out")));
        kafka.produce(&orders(&input, 0..5));
        workspace.run(&["run", "--until-end"]);
        kafka.delete_group(workspace.group());
        kafka.produce(&orders(&input, 5..8));
        let output = workspace.fail(&["run", "--until-end"]).expect_text("has run before, up to offset 5");
        output.expect_text("--to-offset 5").expect_text("offsets resume").expect_text("offsets restart");
        workspace.run(&["offsets", "restart", "--dry-run"]).expect_text("goes on at offset 0 of 8");
        assert_eq!((routed().len(), kafka.committed(workspace.group(), &input)), (5, vec![None]));

        workspace.run(&["offsets", "resume"]).expect_text("goes on at offset 5 of 8");
        workspace.run(&["run", "--until-end"]);
        assert_eq!(routed(), Vec::from_iter(0..8), "{guarantee}");

        kafka.delete_group(workspace.group());
        workspace.run(&["offsets", "restart"]);
        workspace.run(&["run", "--until-end"]);
        assert_eq!(routed(), Vec::from_iter((0..8).chain(0..8)), "{guarantee}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_group_with_offsets_and_no_bookmarks_goes_on_and_is_known_from_then_on_even_if_it_is_killed() {
    for guarantee in GUARANTEES {
        let (kafka, workspace, input) = orders_on_kafka(1);
        workspace.configure(&format!("guarantee: {guarantee}"));
        set_properties(&kafka, &workspace, "session.timeout.ms: 3000, heartbeat.interval.ms: 500");
        kafka.produce(&orders(&input, 0..8));
        kafka.set_offset(workspace.group(), &input, 0, 5);
        let mut service = workspace.start();
        assert_eq!(ids(&kafka.wait_for(&workspace.topic("out"), 3)), [5, 6, 7]);
        kafka.wait_for(&workspace.topic("state"), 1);
        service.kill();
        kafka.delete_group(workspace.group());
        workspace.fail(&["run", "--until-end"]).expect_text("has run before");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_quarantine_that_is_recreated_and_grows_past_its_old_end_is_read_anew() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    let (quarantine, mut service) = (workspace.topic("quarantine"), workspace.start());
    kafka.produce(&(0..12).map(|number| unmapped(&input, number)).collect::<Vec<_>>());
    eventually("twelve entries", || service.metric("semroute_quarantine_entries", &[]) == 12.0);
    let entries = kafka.read(&quarantine);
    service.pause();
    kafka.delete_topic(&quarantine);
    kafka.create_topic_with(&quarantine, 1, &[("cleanup.policy", "compact")]);
    // As from a backup: seven of the entries, which take more offsets than the twelve did.
    kafka.produce(&[&entries[..5], &vec![entries[5].clone(); 10], &entries[6..7]].concat());
    service.resume();
    eventually("seven entries", || service.metric("semroute_quarantine_entries", &[]) == 7.0);
}
