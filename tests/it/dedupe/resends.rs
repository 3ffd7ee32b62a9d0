//! What counts as a resend.

use std::collections::BTreeSet;

use serde_json::json;

use super::DEDUPE;
use crate::operational::GUARANTEES;
use crate::order::scene::{AT_LEAST_ONCE, EXACTLY_ONCE, PLACED, Scene};
use crate::support::{Record, Service, eventually};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_resend_is_ignored_whether_the_first_copy_is_routed_held_or_on_its_way_and_with_an_empty_disk() {
    const TELLING: &str = "s-an-id-that-tells-of-a-person";
    for guarantee in GUARANTEES {
        let scene = Scene::new(guarantee, 1, DEDUPE);
        let mut service = scene.start();
        scene.send(&format!("a1 a1 h1:new h1:new {TELLING}"));
        scene.wait_until_consumed();
        // Only `type`, `dataschema` and the payload have to be the same.
        let later = scene.event_with("a1", json!({"time": "2026-08-15T09:00:00Z"})).key("z").header("attempt", "2");
        scene.kafka.produce(&[later, scene.event("h1:new")]);
        let routed = format!("a1 {TELLING}");
        scene.expect_soon(&routed, "h1:semantic_mapping_missing");
        let duplicates = [("outcome", "ignored"), ("reason", "duplicate")];
        eventually("four duplicates to be counted", || service.metric("semroute_events_total", &duplicates) == 4.0);
        service.kill();

        scene.empty_the_state_folder();
        scene.map(&[("new", PLACED)]);
        scene.send("a1 h1:new a2");
        scene.run_to_end();
        scene.expect(&format!("a1 a2 h1 {TELLING}"), "");
        let stored = scene.kafka.read(&scene.topic("identities"));
        let bytes = stored.iter().flat_map(|record| [&record.key, &record.value]).flatten();
        let texts: Vec<_> = bytes.map(|bytes| String::from_utf8_lossy(bytes)).collect();
        assert!(!texts.is_empty() && !texts.iter().any(|text| text.contains(TELLING)), "{stored:?}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_identity_is_source_and_id_or_what_by_binds_within_one_partition_of_one_input() {
    let scene = Scene::new(AT_LEAST_ONCE, 2, DEDUPE);
    scene.set_inputs(&[("in", DEDUPE), ("other", DEDUPE), ("bound", "dedupe: {within: 1h, by: data.ref}")]);
    scene.send("p1 o1 s1");
    scene.send_to("in", 1, "p1 p1");
    scene.send_to("other", 0, "o1 o1");
    let bound = |word, data| Record { topic: scene.topic("bound"), ..scene.event_with(word, json!({"data": data})) };
    scene.kafka.produce(&[
        scene.event_with("s1", json!({"source": "/till"})),
        // End to end, its source and id are those of s1.
        scene.event_with("s1", json!({"source": "/shops", "id": "1"})),
        bound("b1", json!({"ref": 7})),
        bound("b2", json!({"ref": 7})),
        bound("b1", json!({"ref": 8})),
        bound("n1", json!({})),
        bound("n1", json!({})),
        bound("u1", json!(r#"{"ref": 9}"#)),
    ]);
    scene.run_to_end();
    scene.expect("1 b1 b1 n1 n1 o1 o1 p1 p1 s1 s1", "u1:payload_unreadable");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn release_and_redrive_send_every_resend_of_what_could_not_be_read_as_an_event() {
    let scene = Scene::new(AT_LEAST_ONCE, 1, &format!("wrap: plain, {DEDUPE}"));
    let sign_wrapper = |id: &str, source: &str| {
        let attributes = format!("id: '{id}', source: {source}, type: {{const: com.example.order.placed}}");
        scene.write("catalog/wrappers.yaml", &format!("wrappers: [{{id: plain, attributes: {{{attributes}}}}}]"));
        scene.sign();
    };
    let plain = |value: serde_json::Value| Record::to(&scene.input).value(value.to_string());
    let (unreadable, malformed) = (json!({"body": r#"{"id": "u1"}"#, "shop": "s"}), json!({"body": {"id": "m1"}}));
    scene.kafka.produce(&[&unreadable, &unreadable, &malformed, &malformed].map(|value| plain(value.clone())));
    sign_wrapper("data.body.id", "data.shop");
    scene.run_to_end();
    scene.expect("", "?:payload_unreadable ?:payload_unreadable");

    sign_wrapper("data.body[json].id", "{const: s}");
    scene.run_to_end();
    scene.run(&["dead-letter", "redrive"]);
    scene.expect("m1 m1 u1 u1", "");
}

/// Every event is sent twice. An instance is killed amid them, and two with an empty disk go on, each with two workers.
/// Gives the number of repeats.
fn route_through_a_kill(guarantee: &str) -> usize {
    const COUNT: usize = 6000;
    let scene = Scene::new(guarantee, 4, DEDUPE);
    scene.configure("workers: 2");
    scene.add_property("transaction.timeout.ms: 10000");
    let event = |number: usize| scene.event(&format!("a{number}")).key(number.to_string()).partition(number as i32 % 4);
    let events: Vec<_> = (0..COUNT).map(event).collect();
    let twice: Vec<_> = events.chunks(500).flat_map(|chunk| [chunk, chunk]).flatten().cloned().collect();
    scene.kafka.produce(&twice);
    let written = || scene.kafka.end_offsets(&scene.topic("out")).iter().sum::<i64>() as usize;

    // One worker may route it all while `start` still waits for the other to be ready.
    Service::spawn(&mut scene.command(&["run"])).kill_when(|| written() > COUNT / 4);
    assert!(written() < COUNT, "the kill came too late to test anything");
    scene.empty_the_state_folder();
    let mut services = [scene.start(), scene.start()];
    scene.wait_until_consumed();

    // The survivor takes over partitions whose identities the other has stored.
    services[0].stop();
    scene.kafka.produce(&events);
    scene.wait_until_consumed();
    services[1].stop();
    let copies = scene.kafka.wait_for(&scene.topic("out"), COUNT);
    let ids: BTreeSet<_> = copies.iter().map(|copy| copy.attribute("id")).collect();
    let origins: BTreeSet<_> = copies.iter().map(|copy| copy.header_text("semroute.origin")).collect();
    assert_eq!([ids.len(), origins.len()], [COUNT, COUNT], "each identity arrives, from one record alone");
    copies.len() - COUNT
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_crash_never_makes_a_first_copy_a_duplicate() {
    route_through_a_kill(AT_LEAST_ONCE);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn each_identity_arrives_just_once_under_exactly_once() {
    assert_eq!(route_through_a_kill(EXACTLY_ONCE), 0, "repeats");
}
