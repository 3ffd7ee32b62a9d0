//! Held events flow on once a signed change explains them.

mod blocked;
mod commands;
mod faults;
mod hindsight;
mod onboarding;
mod owed;
mod past;
mod preview;
mod rate;
mod redrive;
mod routes;
mod trust;

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::support::{Kafka, Record, Workspace, eventually};

pub const NEW_TYPE: &str = "com.partner.order.placed";

/// An event that [`Workspace::orders`] has no mapping for. Its id is `number`, and its key one of a hundred.
pub fn unmapped(topic: &str, number: usize) -> Record {
    let event = json!({
        "specversion": "1.0",
        "id": number.to_string(),
        "source": "/partner",
        "type": NEW_TYPE,
        "data": {"order_id": format!("p-{number}"), "isEven": number.is_multiple_of(2)},
    });
    Record::event(topic, event).key(format!("customer-{}", number % 100))
}

pub fn retyped(record: Record, event_type: &str) -> Record {
    let mut event = record.json();
    event["type"] = json!(event_type);
    record.value(event.to_string())
}

/// The orders set-up, with `count` unmapped events on its input.
pub fn with_unmapped(partitions: i32, count: usize) -> (Kafka, Workspace) {
    let (kafka, workspace) = (Kafka::shared(), Workspace::orders());
    let topic = workspace.topic("in");
    kafka.create_topic(&topic, partitions);
    kafka.produce(&(0..count).map(|number| unmapped(&topic, number)).collect::<Vec<_>>());
    let session = "session.timeout.ms: \"3000\", heartbeat.interval.ms: \"300\"";
    workspace.configure(&format!("workers: 1\nkafka: {{brokers: \"{}\", properties: {{{session}}}}}", kafka.brokers));
    (kafka, workspace)
}

/// Writes a mapping for [`unmapped`] events, which is yet to be signed.
pub fn write_mapping(workspace: &Workspace, relation: &str) {
    let mapping =
        format!("id: partner, match: {{type: {NEW_TYPE}}}, concept: shop:event/order-placed, relation: {relation}");
    workspace.write("catalog/partner.yaml", &format!("mappings: [{{{mapping}}}]"));
}

pub fn sign_mapping(workspace: &Workspace, relation: &str) {
    write_mapping(workspace, relation);
    workspace.sign();
}

pub fn wait_until_empty(kafka: &Kafka, workspace: &Workspace) {
    eventually("the quarantine to be empty", || kafka.live(&workspace.topic("quarantine")).is_empty());
}

/// Checks that events `0..count` were released to `out`, and each key's first copies in order. Counts the repeats.
#[track_caller]
pub fn check_released(kafka: &Kafka, workspace: &Workspace, count: usize) -> usize {
    let outputs = kafka.read(&workspace.topic("out"));
    let (mut seen, mut latest) = (BTreeSet::new(), BTreeMap::new());
    for output in &outputs {
        let event = output.json();
        let number: usize = event["id"].as_str().unwrap().parse().unwrap();
        assert!(event["semanticreleased"].is_string(), "{output:?}");
        if seen.insert(number) {
            let previous = latest.insert(&output.key, number);
            assert!(previous < Some(number), "{number} came after {previous:?}, of the same key");
        }
    }
    assert_eq!((seen.len(), seen.last()), (count, Some(&(count - 1))));
    assert_eq!(kafka.live(&workspace.topic("quarantine")).len(), 0, "entries still held");
    outputs.len() - count
}

/// The event ids that `quarantine list` or `dead-letter list` gives under this filter, sorted.
#[track_caller]
pub fn listed(workspace: &Workspace, shelf: &str, filter: &[&str]) -> Vec<String> {
    let entries = workspace.run(&[&[shelf, "list", "--json"], filter].concat()).json();
    sorted(entries.iter().map(|entry| entry["id"].as_str().unwrap().to_owned()))
}

/// The ids of the events on one of the workspace's topics, sorted.
pub fn ids_on(kafka: &Kafka, workspace: &Workspace, topic: &str) -> Vec<String> {
    sorted(kafka.read(&workspace.topic(topic)).iter().map(|record| record.attribute("id").unwrap()))
}

fn sorted(ids: impl Iterator<Item = String>) -> Vec<String> {
    let mut ids: Vec<_> = ids.collect();
    ids.sort();
    ids
}

/// The data of each audit event of this kind.
pub fn audited(kafka: &Kafka, workspace: &Workspace, kind: &str) -> Vec<Value> {
    let is_it = |event: &&Record| event.attribute("type") == Some(format!("semroute.{kind}"));
    kafka.read(&workspace.topic("audit")).iter().filter(is_it).map(Record::data).collect()
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn signing_releases_what_is_held_and_the_metrics_and_audit_say_so() {
    let (kafka, workspace) = with_unmapped(3, 300);
    let mut service = workspace.start();
    let held = || service.metric("semroute_quarantine_entries", &[("reason", "semantic_mapping_missing")]);
    eventually("300 entries in the metric", || held() == 300.0);
    eventually("the oldest to age", || service.metric("semroute_quarantine_oldest_age_seconds", &[]) >= 1.0);

    sign_mapping(&workspace, "exactMatch");
    eventually("the metric to fall", || held() == 0.0);
    assert_eq!(check_released(&kafka, &workspace, 300), 0, "repeats");
    assert_eq!(service.metric("semroute_released_total", &[("outcome", "routed")]), 300.0);
    assert_eq!(service.metric("semroute_quarantine_oldest_age_seconds", &[]), 0.0);
    service.stop();
    let passes = audited(&kafka, &workspace, "quarantine.released");
    assert_eq!(passes.iter().map(|pass| pass["routed"].as_u64().unwrap()).sum::<u64>(), 300);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_change_that_explains_nothing_rewrites_nothing() {
    let (kafka, workspace) = with_unmapped(2, 20);
    workspace.run(&["run", "--until-end"]);
    let ends = kafka.end_offsets(&workspace.topic("quarantine"));
    workspace.sign();
    workspace.run(&["run", "--until-end"]).expect_text("20 held as before");
    assert_eq!(kafka.end_offsets(&workspace.topic("quarantine")), ends);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn rewritten_entries_are_released_in_source_order_after_the_log_cleaner_has_run() {
    const COUNT: usize = 10_000;
    let (kafka, workspace) = with_unmapped(2, COUNT);
    let quarantine = workspace.topic("quarantine");
    let eager = [("cleanup.policy", "compact"), ("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0")];
    kafka.create_topic_with(&quarantine, 2, &eager);
    workspace.run(&["run", "--until-end"]);

    // Some keys have all their entries moved to the end of the log, and others one in ten.
    write_mapping(&workspace, "closeMatch");
    workspace.edit(
        "catalog/partner.yaml",
        "match: {",
        "match: {data.order_id: {suffix: [\"0\", \"1\", \"11\", \"102\", \"303\"]}, ",
    );
    workspace.sign();
    workspace.run(&["run", "--until-end"]);
    let entries = || kafka.read(&quarantine).into_iter().filter(|record| record.value.is_some()).count();
    assert!(kafka.end_offsets(&quarantine).iter().sum::<i64>() > COUNT as i64 + 2000, "entries were rewritten");
    eventually("the log cleaner to drop the first versions", || {
        // A segment is cleaned only once a later record has closed it.
        kafka.produce(&[0, 1].map(|partition| Record::to(&quarantine).key("nudge").partition(partition)));
        entries() == COUNT
    });

    sign_mapping(&workspace, "exactMatch");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(check_released(&kafka, &workspace, COUNT), 0, "repeats");
}
