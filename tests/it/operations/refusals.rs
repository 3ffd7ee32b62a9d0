//! What a topic refuses is its own partition's trouble.

use serde_json::json;

use super::{DAY_MS, now_ms};
use crate::operational::{GUARANTEES, large_order};
use crate::run::numbered::{FAN_OUT, ids, orders};
use crate::run::{orders_on_kafka, wait_for_partitions};
use crate::support::{Kafka, Record, eventually, order};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_timestamp_that_the_topic_refuses_is_replaced_and_kept_in_a_header() {
    for guarantee in GUARANTEES {
        let (kafka, workspace, input) = orders_on_kafka(1);
        let (odd, now) = (workspace.topic("odd"), now_ms());
        workspace
            .configure(&format!("guarantee: {guarantee}\nworkers: 1\ninputs: [{{topic: {input}}}, {{topic: {odd}}}]"));
        kafka.create_topic_with(&odd, 1, &[("message.timestamp.after.max.ms", &i64::MAX.to_string())]);
        kafka.create_topic_with(
            &workspace.topic("out"),
            1,
            &[("message.timestamp.before.max.ms", &DAY_MS.to_string())],
        );
        let dated = |number: usize| order(&odd, number).timestamp([now + DAY_MS, 1000, now][number % 3]);
        let inputs = kafka.produce(&(0..300).map(dated).chain(orders(&input, 300..600)).collect::<Vec<_>>());
        let output = workspace.run(&["run", "--until-end", "--json"]);
        assert_eq!(output.json()[0]["outcomes"], json!({"routed": 600}), "{guarantee}");
        assert!(!output.stderr.contains("is read again"), "{}", output.stderr);

        let routed = kafka.read(&workspace.topic("out"));
        let (odd, sound): (Vec<_>, Vec<_>) = ids(&routed).into_iter().partition(|number| *number < 300);
        assert_eq!([odd, sound].concat(), Vec::from_iter(0..600), "{guarantee}");
        for (copy, number) in routed.iter().zip(ids(&routed)).filter(|(_, number)| *number < 300) {
            let (original, kept) = (inputs[number].timestamp.unwrap(), copy.header_text("semroute.timestamp"));
            match number % 3 {
                2 => assert_eq!((copy.timestamp, kept), (Some(original), None)),
                _ => assert!(kept == Some(original.to_string()) && (now..now_ms()).contains(&copy.timestamp.unwrap())),
            }
        }
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn when_even_the_present_time_is_refused_the_remedy_is_about_clocks() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    // To this topic, every clock is behind.
    kafka.create_topic_with(&workspace.topic("dead-letter"), 1, &[("message.timestamp.before.max.ms", "0")]);
    kafka.produce(&[Record::to(&input).value("{broken")]);
    let output = workspace.fail(&["run", "--until-end"]).expect_text("stops at offset 0").expect_text("set the clock");
    assert!(!output.stderr.contains("max.message.bytes"), "{}", output.stderr);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_event_that_is_too_large_only_uncompressed_is_routed_in_its_place_live_and_on_release() {
    for guarantee in GUARANTEES {
        let (kafka, workspace, input) = orders_on_kafka(1);
        workspace.configure(&format!("guarantee: {guarantee}\nroutes: []"));
        let compressing = Kafka::at(&kafka.brokers, &[("compression.type", "gzip")]);
        let with_a_large_one = |first| {
            let mut inputs = orders(&input, first..first + 3);
            let mut event = inputs[1].json();
            event["data"]["note"] = json!("again and ".repeat(180_000));
            inputs[1].value = Some(event.to_string().into());
            compressing.produce(&inputs);
            workspace.run(&["run", "--until-end"]);
        };
        with_a_large_one(0);
        workspace.configure(FAN_OUT);
        workspace.run(&["run", "--until-end"]);
        with_a_large_one(3);
        for topic in ["out", "copy"] {
            assert_eq!(ids(&kafka.read(&workspace.topic(topic))), Vec::from_iter(0..6), "{guarantee}");
        }
        assert_eq!(kafka.read(&workspace.topic("dead-letter")), []);
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn records_that_only_the_broker_knows_to_refuse_are_found_within_their_batch_and_counted_once() {
    for guarantee in GUARANTEES {
        let (kafka, workspace, input) = orders_on_kafka(1);
        workspace.configure(&format!("guarantee: {guarantee}"));
        let (service, output) = (workspace.start(), workspace.topic("out"));
        kafka.produce(&[order(&input, 0)]);
        kafka.wait_until_consumed(workspace.group(), &input);
        kafka.set_topic_configs(&output, &[("cleanup.policy", "compact")]);
        let keyless_tens =
            |number| Record { key: order(&input, number).key.filter(|_| number % 10 != 0), ..order(&input, number) };
        kafka.produce(&(1..50).map(keyless_tens).collect::<Vec<_>>());
        kafka.wait_until_consumed(workspace.group(), &input);

        let expected: Vec<_> = (0..50).filter(|number| *number == 0 || number % 10 != 0).collect();
        assert_eq!(ids(&kafka.read(&output)), expected, "{guarantee}");
        assert_eq!(ids(&kafka.read(&workspace.topic("dead-letter"))), [10, 20, 30, 40], "{guarantee}");
        let counted = |outcome| service.metric("semroute_events_total", &[("outcome", outcome)]);
        eventually("all to be counted", || counted("routed") + counted("dead-lettered") >= 50.0);
        assert_eq!([counted("routed"), counted("dead-lettered")], [46.0, 4.0], "{guarantee}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn partitions_that_meet_refusal_after_refusal_cost_a_sound_one_no_failed_write() {
    for guarantee in GUARANTEES {
        let (kafka, workspace, input) = orders_on_kafka(3);
        workspace.configure(&format!("guarantee: {guarantee}\nworkers: 1"));
        kafka.create_topic_with(&workspace.topic("out"), 1, &[("max.message.bytes", "5000")]);
        kafka.create_topic_with(&workspace.topic("dead-letter"), 1, &[("max.message.bytes", "20000")]);
        let refused = (1000..1030).map(|number| large_order(&input, number, 8000).partition(0));
        let fits_nowhere = large_order(&input, 2000, 30_000).partition(1);
        let sound = (0..2000).map(|number| order(&input, number).partition(2));
        kafka.produce(&refused.chain([fits_nowhere]).chain(sound).collect::<Vec<_>>());
        let mut service = workspace.start();
        wait_for_partitions(&service, "stopped", 1);
        eventually("the others", || kafka.committed(workspace.group(), &input) == [Some(30), Some(0), Some(2000)]);

        kafka.set_topic_configs(&workspace.topic("dead-letter"), &[("max.message.bytes", "50000")]);
        kafka.wait_until_consumed(workspace.group(), &input);
        assert_eq!(service.metric("semroute_write_failures_total", &[]), 0.0, "{guarantee}");
        service.stop();
        assert_eq!(ids(&kafka.read(&workspace.topic("out"))), Vec::from_iter(0..2000), "{guarantee}");
        assert_eq!(ids(&kafka.read(&workspace.topic("dead-letter"))), Vec::from_iter((1000..1030).chain([2000])));
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_fan_out_that_is_larger_than_a_workers_window_is_written_in_parts() {
    for guarantee in GUARANTEES {
        let (kafka, workspace, input) = orders_on_kafka(1);
        let route = |number| format!("{{name: r{number}, concept: shop:event/order-placed, topic: $PREFIX.out}}");
        workspace.configure(&format!(
            "guarantee: {guarantee}\nroutes: [{}]",
            (0..50).map(route).collect::<Vec<_>>().join(", ")
        ));
        kafka.produce(&[order(&input, 0), order(&input, 1).header("note", "x".repeat(900_000)), order(&input, 2)]);
        workspace.run(&["run", "--until-end"]);
        assert_eq!(ids(&kafka.read(&workspace.topic("out"))), [[0; 50], [1; 50], [2; 50]].concat(), "{guarantee}");
    }
}
