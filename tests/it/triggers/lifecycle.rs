use rdkafka::{
    Offset, TopicPartitionList,
    consumer::{BaseConsumer, CommitMode, Consumer},
};

use super::*;
use crate::support::Response;

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_new_trigger_starts_at_the_end_once_and_takes_only_its_own_route() {
    let receiver = StandIn::start(|_| Response::new(200, ""));
    let (ws, kafka) = orders_with(&[]);
    ws.configure(
        "guarantee: exactly-once
routes:
  - {name: placed, concept: shop:event/order-placed, topic: $PREFIX.out}
  - {name: copy, concept: shop:event/order-placed, topic: $PREFIX.out}",
    );
    place(&ws, &kafka, 0..3);
    ws.run(&["run", "--until-end"]);
    let (late, early) =
        (hook("late", &receiver.url("/late"), ""), hook("early", &receiver.url("/early"), "start: earliest"));
    set_triggers(&ws, &[&late, &early]);
    for numbers in [3..5, 5..6] {
        place(&ws, &kafka, numbers);
        ws.run(&["run", "--until-end"]);
    }
    assert_eq!((to(&receiver, "/late"), to(&receiver, "/early")), (vec![3, 4, 5], vec![0, 1, 2, 3, 4, 5]));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn triggers_reload_and_a_bad_edit_leaves_them_running() {
    let receiver = StandIn::start(|request| Response::new(if request.url == "/wrong" { 404 } else { 200 }, ""));
    let (ws, kafka) = orders_with(&[]);
    let mut service = ws.start();
    set_triggers(&ws, &[&hook("a", &receiver.url("/wrong"), "")]);
    service.wait_for_log("trigger started");
    place(&ws, &kafka, 0..2);
    service.wait_for_log("404");
    set_triggers(&ws, &[&hook("a", &receiver.url("/a"), "")]);
    wait_for_delivered(&service, "a", 2);

    ws.edit("semroute.yaml", "/a\"", "/unused\", tls: {ca: absent.pem}");
    service.wait_for_log("absent.pem");
    place(&ws, &kafka, 2..3);
    wait_for_delivered(&service, "a", 3);

    set_triggers(&ws, &[&hook("b", &receiver.url("/b"), "")]);
    service.wait_for_log("trigger started trigger=\"b\"");
    place(&ws, &kafka, 3..4);
    wait_for_delivered(&service, "b", 1);
    service.stop();
    assert_eq!((to(&receiver, "/a"), to(&receiver, "/b")), (vec![0, 1, 2], vec![3]));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_instance_that_joins_and_one_that_leaves_repeat_and_reorder_nothing() {
    let receiver = StandIn::start(|_| {
        std::thread::sleep(std::time::Duration::from_millis(40));
        Response::new(200, "")
    });
    let (ws, kafka) = orders_with(&[&hook("hook", &receiver.url("/"), "concurrency: 4")]);
    let mut first = ws.start();
    // One key for each partition, so that no event finishes ahead of an earlier one.
    let keyed = |number| order(&ws.topic("in"), number).key(["a", "d"][number % 2]);
    let mut second = ws.start();
    let mut placed = 0;
    eventually("both instances to deliver", || {
        kafka.produce(&(placed..placed + 20).map(keyed).collect::<Vec<_>>());
        placed += 20;
        wait_for_requests(&receiver, placed - 15);
        [&first, &second].iter().all(|service| service.metric("semroute_trigger_events_total", &[]) > 0.0)
    });
    kafka.wait_until_consumed(ws.group(), &ws.topic("in"));
    kafka.produce(&(placed..placed + 100).map(keyed).collect::<Vec<_>>());
    wait_for_requests(&receiver, placed + 10);
    first.stop();
    wait_for_requests(&receiver, placed + 100);
    second.stop();
    let numbers = numbers(&receiver.requests());
    assert!([0, 1].iter().all(|key| numbers.iter().filter(|number| *number % 2 == *key).is_sorted()), "{numbers:?}");
    assert_eq!(sorted(numbers), Vec::from_iter(0..placed + 100));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_offset_that_the_topic_does_not_have_is_reported_and_never_taken_for_done() {
    let receiver = StandIn::start(|_| Response::new(200, ""));
    let (ws, kafka) = orders_with(&[&hook("hook", &receiver.url("/"), "")]);
    let (group, mut offsets) = (format!("{}.trigger.hook", ws.group()), TopicPartitionList::new());
    offsets.add_partition_offset(&ws.topic("out"), 0, Offset::Offset(1000)).unwrap();
    let consumer: BaseConsumer = kafka.config().set("group.id", group).create().unwrap();
    consumer.commit(&offsets, CommitMode::Sync).unwrap();
    place(&ws, &kafka, 0..10);
    ws.fail(&["run", "--until-end"]).expect_text("lies past the end");
    ws.start().wait_for_log("reset the offset of the trigger's group");
}

#[test]
fn mistakes_in_a_trigger_are_named() {
    let ws = Workspace::orders();
    let hook = "webhook: {url: \"http://127.0.0.1:1\"";
    for (keys, words) in [
        (format!("route: plased, {hook}}}"), "did you mean `placed`"),
        ("route: placed".into(), "exactly one of `webhook`"),
        ("route: placed, webhook: {url: localhost}".into(), "no URL"),
        (format!("route: placed, rate: 0, {hook}}}"), "calls a second"),
        (format!("route: placed, {hook}, secret: \"hunter2!\"}}"), "`whsec_` and a key in base64"),
        (format!("route: placed, {hook}, secret: whsec_bmV3, mode: binary}}"), "covers no `ce-` header"),
        ("route: placed, capability: {requires: {action: shop:a, object: shop:o}}".into(), "`payload: normalized`"),
        ("route: placed, capability: {requires: {action: shp:a, object: shop:o}}".into(), "did you mean `shop`"),
    ] {
        set_triggers(&ws, &[&format!("{{name: t, {keys}}}")]);
        let output = ws.fail(&["capability", "list"]).expect_text(words).expect_text("semroute.yaml");
        assert!(!output.stderr.contains("hunter2"), "{}", output.stderr);
    }
}
