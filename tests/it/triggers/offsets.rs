//! A trigger's offsets: lost, of a topic that is gone, or left by an earlier release.

use rdkafka::consumer::{BaseConsumer, Consumer};

use super::*;
use crate::support::{Record, Response};

fn with_hook() -> (Workspace, Kafka, StandIn, String) {
    let receiver = StandIn::start(|_| Response::new(200, ""));
    let (ws, kafka) = orders_with(&[&hook("hook", &receiver.url("/"), "")]);
    let group = format!("{}.trigger.hook", ws.group());
    (ws, kafka, receiver, group)
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_trigger_whose_offsets_have_expired_repeats_nothing_and_goes_on_when_it_is_told_to() {
    let (ws, kafka, receiver, group) = with_hook();
    place(&ws, &kafka, 0..20);
    ws.run(&["run", "--until-end"]);
    kafka.delete_group(&group);
    place(&ws, &kafka, 20..30);
    ws.fail(&["run", "--until-end"]).expect_text("has run before").expect_text(&format!("--group {group}"));
    assert_eq!(to(&receiver, "/"), Vec::from_iter(0..20));
    ws.run(&["offsets", "resume"]).expect_text(&group);
    ws.run(&["run", "--until-end"]);
    assert_eq!(to(&receiver, "/"), Vec::from_iter(0..30));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_trigger_whose_topic_is_recreated_stops_before_any_call_and_goes_on_once_its_offsets_are_reset() {
    let (ws, kafka, receiver, group) = with_hook();
    let (mut service, topic) = (ws.start(), ws.topic("out"));
    place(&ws, &kafka, 0..20);
    wait_for_delivered(&service, "hook", 20);
    kafka.wait_until_consumed(&group, &topic);
    service.pause();
    kafka.delete_topic(&topic);
    kafka.create_topic(&topic, 2);
    kafka.produce(
        &(100..200).map(|number| order(&topic, number).header("semroute.route", "placed")).collect::<Vec<_>>(),
    );
    service.resume();
    service.wait_for_log("the topic was deleted and recreated");
    eventually("both partitions to stop", || service.metric("semroute_trigger_stopped_partitions", &[]) == 2.0);
    assert_eq!(to(&receiver, "/"), Vec::from_iter(0..20));

    // A trigger's group has no members, so this needs no stop.
    ws.run(&["offsets", "resume"]).expect_text("on the recreated topic");
    wait_for_delivered(&service, "hook", 120);
    assert_eq!(to(&receiver, "/"), Vec::from_iter((0..20).chain(100..200)));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_trigger_goes_on_from_the_start_and_the_offsets_of_the_first_release_once_that_has_stopped() {
    let (ws, kafka, receiver, group) = with_hook();
    let (config, topic) = (ws.read("semroute.yaml"), ws.topic("out"));
    set_triggers(&ws, &[]);
    kafka.produce(&[Record::to(&ws.topic("in")).value("a dead letter names the cluster")]);
    ws.run(&["run", "--until-end"]);
    let copy = |number: usize| order(&topic, number).header("semroute.route", "placed").partition(number as i32 / 10);
    kafka.produce(&(0..20).map(copy).collect::<Vec<_>>());
    let cluster = kafka.read(&ws.topic("dead-letter"))[0].header_text("semroute.cluster").unwrap();
    let start = Record::to(&ws.topic("state")).key(format!("{cluster}/{}/start/trigger/hook", ws.group()));
    kafka.produce(&[start.value(serde_json::json!({"format": 1, "offsets": {&topic: [2, 6]}}).to_string())]);
    kafka.set_offset(&group, &topic, 0, 8);
    let member: BaseConsumer =
        kafka.config().set("group.id", &group).set("enable.auto.commit", "false").create().unwrap();
    member.subscribe(&[&topic]).unwrap();
    eventually("the old member to join", || member.poll(std::time::Duration::from_millis(50)).is_some());

    ws.write("semroute.yaml", &config);
    let mut service = ws.start();
    service.wait_for_log("it waits for an earlier release");
    assert!(receiver.requests().is_empty());
    drop(member);
    wait_for_delivered(&service, "hook", 6);
    service.stop();
    assert_eq!(to(&receiver, "/"), [8, 9, 16, 17, 18, 19]);
}
