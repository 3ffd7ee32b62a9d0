//! A topic that semroute creates keeps a copy as safe as its original.

use super::{DAY_MS, now_ms};
use crate::run::numbered::orders;
use crate::run::orders_on_kafka;
use crate::support::{Cluster, Workspace, eventually, order};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn created_topics_take_the_inputs_replication_and_retention_unless_the_config_says_otherwise() {
    let defaults =
        "default.replication.factor=1\nmin.insync.replicas=1\nlog.retention.ms=3600000\nlog.retention.bytes=9999999";
    let cluster = Cluster::start(3, defaults);
    let kafka = cluster.kafka();
    let created = |config: &str| {
        let workspace = Workspace::orders();
        workspace.configure(&format!("kafka: {{brokers: '{}'}}\n{config}", cluster.brokers()));
        let settings = [("min.insync.replicas", "2"), ("retention.ms", "-1"), ("retention.bytes", "-1")];
        kafka.create_replicated_topic(&workspace.topic("in"), 1, 3, &settings);
        workspace.run(&["run", "--until-end"]);
        ["out", "quarantine", "dead-letter", "state", "audit"].map(|name| {
            let topic = workspace.topic(name);
            let settings = ["min.insync.replicas", "retention.ms", "retention.bytes"];
            let [in_sync, time, size] = settings.map(|name| kafka.topic_config(&topic, name).unwrap());
            (kafka.replication(&topic), in_sync, format!("{time} {size}"))
        })
    };
    let inherited = created("");
    assert!(inherited.iter().all(|(replicas, in_sync, _)| (*replicas, &**in_sync) == (3, "2")), "{inherited:?}");
    assert_eq!(inherited[0].2, "-1 -1");

    let told = created("topics: {replication: 2, config: {min.insync.replicas: 1, retention.ms: 90000000}}");
    assert!(told.iter().all(|(replicas, in_sync, _)| (*replicas, &**in_sync) == (2, "1")), "{told:?}");
    assert_eq!([&told[0].2, &told[2].2], ["90000000 -1", "-1 -1"]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn settings_that_the_cluster_refuses_fail_the_start_and_an_unknown_retention_is_warned_of() {
    let (_, workspace, _) = orders_on_kafka(1);
    workspace.configure("topics: {replication: 2, config: {min.insync.replicas: 3}}");
    workspace.fail(&["check"]).expect_text("no write could ever succeed");
    workspace.configure("topics: {config: {retension.ms: 5}}");
    workspace.fail(&["run", "--until-end"]).expect_text("retension.ms");
    workspace.configure("topics: {}\ninputs: [{topic: $PREFIX.in}, {topic: $PREFIX.later}]");
    workspace
        .run(&["run", "--until-end"])
        .expect_text(&format!("the retention of {} cannot", workspace.topic("later")));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_copy_older_than_its_topics_retention_is_counted_unless_its_route_asks_for_the_present_time() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    workspace.configure(
        "routes:
  - {name: placed, concept: shop:event/order-placed, topic: $PREFIX.out}
  - {name: fresh, concept: shop:event/order-placed, topic: $PREFIX.fresh, timestamp: now}",
    );
    for topic in ["out", "fresh"] {
        kafka.create_topic_with(&workspace.topic(topic), 1, &[("retention.ms", &(7 * DAY_MS).to_string())]);
    }
    let (started, mut service) = (now_ms(), workspace.start());
    kafka.produce(&[vec![order(&input, 9).timestamp(started - 30 * DAY_MS)], orders(&input, 0..2)].concat());
    let fresh = kafka.wait_for(&workspace.topic("fresh"), 3).remove(0);
    assert!(fresh.timestamp >= Some(started));
    assert_eq!(fresh.header_text("semroute.timestamp"), Some((started - 30 * DAY_MS).to_string()));
    service.wait_for_log("give the route `timestamp: now`");
    let counted = |route| service.metric("semroute_outputs_past_retention_total", &[("route", route)]);
    eventually("the count", || [counted("placed"), counted("fresh")] == [1.0, 0.0]);
}
