//! Which records are read, and from where.

use super::numbered::{ids, orders};
use super::{orders_on_kafka, set_properties, wait_for_partitions};
use crate::support::{Record, order};

fn sorted_ids(records: &[Record]) -> Vec<usize> {
    let mut ids = ids(records);
    ids.sort();
    ids
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn topics_and_partitions_that_appear_while_running_are_read_from_their_beginning() {
    new_topics_and_partitions_are_read("classic");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn new_topics_and_partitions_are_read_with_the_consumer_protocol_too() {
    new_topics_and_partitions_are_read("consumer");
}

fn new_topics_and_partitions_are_read(protocol: &str) {
    let (kafka, workspace, input) = orders_on_kafka(1);
    workspace.configure("start: latest\ninputs: [{pattern: \"$PREFIX[.]in\"}, {topic: $PREFIX.later}]");
    set_properties(&kafka, &workspace, &format!("topic.metadata.refresh.interval.ms: 500, group.protocol: {protocol}"));
    kafka.produce(&[order(&input, 0)]);
    let mut service = workspace.start();
    service.wait_for_log("does not exist yet");
    wait_for_partitions(&service, "running", 1);
    for (topic, number) in [("in-too", 1), ("later", 2), ("not-in", 9)] {
        kafka.create_topic(&workspace.topic(topic), 1);
        kafka.produce(&[order(&workspace.topic(topic), number)]);
    }
    kafka.add_partition(&input);
    kafka.produce(&[order(&input, 3).partition(1)]);
    kafka.wait_for(&workspace.topic("out"), 3);
    service.stop();
    assert_eq!(sorted_ids(&kafka.read(&workspace.topic("out"))), [1, 2, 3]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn start_latest_skips_the_backlog_once_even_if_the_offsets_are_lost() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    workspace.configure("start: latest");
    kafka.produce(&orders(&input, 0..3));
    workspace.run(&["run", "--until-end"]).expect_text("0 routed");
    kafka.produce(&orders(&input, 3..5));
    kafka.delete_group(workspace.group());
    workspace.run(&["run", "--until-end"]);
    assert_eq!(ids(&kafka.read(&workspace.topic("out"))), [3, 4]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_offset_out_of_range_stops_its_partition_alone_and_says_how_to_go_on() {
    let (kafka, workspace, input) = orders_on_kafka(2);
    kafka.produce(&[order(&input, 0).partition(0)]);
    workspace.run(&["run", "--until-end"]);
    kafka.produce(&[order(&input, 1).partition(0), order(&input, 2).partition(0), order(&input, 3).partition(1)]);
    kafka.delete_records(&input, 0, 2);

    let output = workspace
        .fail(&["run", "--until-end"])
        .expect_text(&format!("{input}/0 stops at offset 1, which is out of range"));
    output.expect_text(&format!("--topic {input}:0 --reset-offsets --to-earliest"));
    assert_eq!(sorted_ids(&kafka.read(&workspace.topic("out"))), [0, 3]);
    assert_eq!(kafka.committed(workspace.group(), &input), [Some(1), Some(1)]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn records_without_a_key_keep_their_partitions_order_and_their_timestamps() {
    let (kafka, workspace, input) = orders_on_kafka(3);
    kafka.create_topic(&workspace.topic("out"), 2);
    let keyless = |number| {
        Record { key: None, ..order(&input, number) }.partition(number as i32 % 3).timestamp(1 + number as i64)
    };
    kafka.produce(&(0..900).map(keyless).collect::<Vec<_>>());
    workspace.run(&["run", "--until-end"]);
    let routed = kafka.read(&workspace.topic("out"));
    for source in 0..3 {
        let from_it: Vec<_> = routed.iter().zip(ids(&routed)).filter(|(_, number)| number % 3 == source).collect();
        let found: Vec<_> =
            from_it.iter().map(|(record, number)| (*number, record.partition, record.timestamp)).collect();
        let expected =
            (source..900).step_by(3).map(|number| (number, Some(source as i32 % 2), Some(1 + number as i64)));
        assert_eq!(found, expected.collect::<Vec<_>>());
    }
}
