//! Faults of the brokers, the topics and the group, rather than of an event.

use serde_json::json;

use crate::run::numbered::{FAN_OUT, ids, orders, repeats_with_nothing_lost, under_load};
use crate::run::{orders_on_kafka, set_properties, wait_for_partitions};
use crate::support::{Kafka, Record, eventually, java, order, run_with_input};

pub const GUARANTEES: [&str; 2] = ["at-least-once", "exactly-once"];

/// An order of about `size` bytes that do not compress.
pub fn large_order(topic: &str, number: usize, size: usize) -> Record {
    let (order, mut random) = (order(topic, number), fastrand::Rng::with_seed(number as u64));
    let mut event = order.json();
    event["data"]["note"] = json!("");
    let padding = size - event.to_string().len();
    event["data"]["note"] = json!(std::iter::repeat_with(|| random.alphanumeric()).take(padding).collect::<String>());
    order.value(event.to_string())
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn while_the_dead_letter_topic_is_missing_its_partition_is_stuck_and_nothing_is_lost() {
    let (kafka, workspace, input) = orders_on_kafka(2);
    workspace.configure("createTopics: false\nworkers: 1");
    for (topic, policy) in [("out", "delete"), ("audit", "delete"), ("quarantine", "compact"), ("state", "compact")] {
        kafka.create_topic_with(&workspace.topic(topic), 1, &[("cleanup.policy", policy)]);
    }
    let broken = Record::to(&input).value("{broken");
    kafka.produce(&[order(&input, 0), broken, order(&input, 1)].map(|record| record.partition(0)));
    let dead_letters = workspace.topic("dead-letter");
    workspace.fail(&["run", "--until-end"]).expect_text(&format!("--create --topic {dead_letters}"));

    let mut service = workspace.start();
    service.wait_for_log(&format!("{input}/0 stops at offset 1: the topic {dead_letters} does not exist"));
    wait_for_partitions(&service, "stopped", 1);
    kafka.produce(&[order(&input, 2).partition(1)]);
    eventually("all but the stuck events", || kafka.committed(workspace.group(), &input) == [Some(1), Some(1)]);

    kafka.create_topic(&dead_letters, 1);
    kafka.wait_until_consumed(workspace.group(), &input);
    assert_eq!(ids(&kafka.read(&workspace.topic("out"))), [0, 2, 1]);
    assert_eq!(kafka.read(&dead_letters).len(), 1);
    wait_for_partitions(&service, "stopped", 0);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_record_that_can_never_be_written_is_dead_lettered_once_and_its_neighbours_are_delivered() {
    for guarantee in GUARANTEES {
        let (kafka, workspace, input) = orders_on_kafka(1);
        workspace.configure(&format!("guarantee: {guarantee}\n{FAN_OUT}"));
        kafka.create_topic_with(&workspace.topic("out"), 1, &[("max.message.bytes", "5000")]);
        kafka.create_topic_with(&workspace.topic("copy"), 1, &[("cleanup.policy", "compact")]);
        // The others together are far larger than `out` takes in one batch.
        let mut inputs: Vec<_> = (0..60).map(|number| large_order(&input, number, 1000)).collect();
        inputs[20] = large_order(&input, 20, 4800);
        inputs[40].key = None;
        let inputs = kafka.produce(&inputs);
        workspace.run(&["run", "--until-end"]);

        let all_but = |lacking| (0..60).filter(|number| *number != lacking).collect::<Vec<_>>();
        assert_eq!(ids(&kafka.read(&workspace.topic("out"))), all_but(20), "{guarantee}");
        assert_eq!(ids(&kafka.read(&workspace.topic("copy"))), all_but(40), "{guarantee}");
        let dead = kafka.read(&workspace.topic("dead-letter"));
        assert_eq!(ids(&dead), [20, 40], "{guarantee}");
        for (entry, number, route, cause) in
            [(&dead[0], 20, "placed", "max.message.bytes=5000"), (&dead[1], 40, "copied", "compacted")]
        {
            assert_eq!(entry.value, inputs[number].value);
            assert_eq!(entry.header_text("semroute.reason").as_deref(), Some("delivery_refused"));
            assert_eq!(entry.header_text("semroute.owes-route").as_deref(), Some(route));
            assert!(entry.header_text("__dlq.errors.message").unwrap().contains(cause), "{entry:?}");
        }
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_record_that_fits_nowhere_stops_its_partition_at_that_offset() {
    for guarantee in GUARANTEES {
        let (kafka, workspace, input) = orders_on_kafka(1);
        workspace.configure(&format!("guarantee: {guarantee}"));
        for topic in ["out", "dead-letter"] {
            kafka.create_topic_with(&workspace.topic(topic), 1, &[("max.message.bytes", "5000")]);
        }
        kafka.produce(&[order(&input, 0), large_order(&input, 1, 4900), order(&input, 2)]);
        let output = workspace.fail(&["run", "--until-end"]).expect_text(&format!("{input}/0 stops at offset 1"));
        output.expect_text("raise that topic's max.message.bytes");
        assert_eq!(kafka.committed(workspace.group(), &input), [Some(1)], "{guarantee}");
        assert_eq!(ids(&kafka.read(&workspace.topic("out"))), [0], "{guarantee}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_dead_letter_that_fails_again_and_again_keeps_its_headers_and_gains_none() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    kafka.create_topic_with(&workspace.topic("out"), 1, &[("max.message.bytes", "5000")]);
    let original = kafka.produce(&[large_order(&input, 0, 4900).header("note", "from the producer")]).remove(0);
    workspace.run(&["run", "--until-end"]);
    (0..3).for_each(|_| _ = workspace.run(&["dead-letter", "redrive"]));

    let names = |entry: &Record| entry.headers.iter().map(|(name, _)| name.clone()).collect::<Vec<_>>();
    let dead = kafka.read(&workspace.topic("dead-letter"));
    for entry in &dead {
        assert!(entry.value == original.value && entry.headers.starts_with(&original.headers), "{entry:?}");
        assert_eq!(names(entry), names(&dead[0]));
    }
    let listed = workspace.run(&["dead-letter", "list", "--json"]).json();
    assert_eq!(listed.iter().map(|entry| &entry["origin"]).collect::<Vec<_>>(), [&json!(original.position())]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_record_with_too_many_headers_is_dead_lettered_between_its_neighbours() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    let mut inputs = orders(&input, 0..3);
    inputs[1].headers.resize(100_001, ("h".into(), None));
    kafka.produce(&inputs);
    workspace.run(&["run", "--until-end"]);
    assert_eq!(ids(&kafka.read(&workspace.topic("out"))), [0, 2]);
    let dead = kafka.read(&workspace.topic("dead-letter"));
    assert_eq!(ids(&dead), [1]);
    assert!(dead[0].header_text("__dlq.errors.message").unwrap().contains("more than 100,000"), "{dead:?}");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_output_topic_that_is_deleted_is_made_again_and_gets_what_followed() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    set_properties(&kafka, &workspace, "topic.metadata.propagation.max.ms: 1000");
    let _service = workspace.start();
    kafka.produce(&orders(&input, 0..5));
    kafka.wait_until_consumed(workspace.group(), &input);
    kafka.delete_topic(&workspace.topic("out"));
    kafka.produce(&orders(&input, 5..10));
    kafka.wait_until_consumed(workspace.group(), &input);
    assert_eq!(ids(&kafka.read(&workspace.topic("out"))), [5, 6, 7, 8, 9]);
}

/// Instances join and leave while writes are in flight. All stop cleanly, so nothing may be repeated either.
fn rebalance_under_load(guarantee: &str, protocol: &str) {
    let (kafka, workspace, input) = orders_on_kafka(4);
    workspace.configure(&format!("guarantee: {guarantee}\nworkers: 1\n{FAN_OUT}"));
    set_properties(&kafka, &workspace, &format!("group.protocol: {protocol}, linger.ms: 300"));
    let mut first = workspace.start();
    let inputs = under_load(&kafka, &input, || {
        let has_routed = |service: &crate::support::Service| service.metric("semroute_outputs_total", &[]) > 0.0;
        eventually("the first instance to route", || has_routed(&first));
        let mut second = workspace.start();
        eventually("the second instance to route", || has_routed(&second));
        first.stop();
        wait_for_partitions(&second, "running", 4);
        second.stop();
    });
    workspace.run(&["run", "--until-end"]);
    assert_eq!(repeats_with_nothing_lost(&kafka, &workspace, &inputs), 0);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_rebalance_mid_batch_at_least_once_with_the_classic_protocol() {
    rebalance_under_load("at-least-once", "classic");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_rebalance_mid_batch_at_least_once_with_the_consumer_protocol() {
    rebalance_under_load("at-least-once", "consumer");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_rebalance_mid_batch_exactly_once_with_the_classic_protocol() {
    rebalance_under_load("exactly-once", "classic");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_rebalance_mid_batch_exactly_once_with_the_consumer_protocol() {
    rebalance_under_load("exactly-once", "consumer");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn batches_of_every_codec_are_read() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    for (place, codec) in ["gzip", "snappy", "lz4", "zstd"].into_iter().enumerate() {
        let producer = Kafka::at(&kafka.brokers, &[("compression.type", codec), ("linger.ms", "100")]);
        producer.produce(&orders(&input, place * 50..(place + 1) * 50));
    }
    workspace.run(&["run", "--until-end"]);
    assert_eq!(ids(&kafka.read(&workspace.topic("out"))), Vec::from_iter(0..200));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_key_goes_to_the_partition_that_a_java_producer_picks() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    let output = workspace.topic("out");
    kafka.create_topic(&output, 7);
    let keys: Vec<_> = (0..60).map(|number| format!("clé-{}", "x".repeat(number))).collect();
    kafka.produce(&keys.iter().map(|key| order(&input, 0).key(key.as_str())).collect::<Vec<_>>());
    workspace.run(&["run", "--until-end"]);

    let mut producer = java("KAFKA_JARS");
    producer.args(["org.apache.kafka.tools.ConsoleProducer", "--bootstrap-server", &kafka.brokers, "--topic", &output]);
    let lines: String = keys.iter().map(|key| format!("{key}\tfrom Java\n")).collect();
    run_with_input(producer.args(["--property", "parse.key=true"]), lines).expect_status(0);
    let written = kafka.read(&output);
    for key in keys {
        let partitions: Vec<_> = written
            .iter()
            .filter(|record| record.key_text().as_ref() == Some(&key))
            .map(|record| record.partition)
            .collect();
        assert!(matches!(partitions[..], [ours, theirs] if ours == theirs), "{key} went to {partitions:?}");
    }
}
