//! Brokers that go down under traffic.

use super::*;
use crate::{run::numbered::mixed, support::Cluster, triggers::place};

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn a_bridge_counts_what_is_acknowledged_and_knows_no_lag_without_its_source() {
    let (mut source, mut destination) = (Cluster::start(1, ""), Cluster::start(1, ""));
    let (workspace, near, far) = (Workspace::orders(), source.kafka(), destination.kafka());
    workspace
        .configure(&format!("kafka: {{brokers: '{}'}}\ndestination: {{brokers: '{}'}}", near.brokers, far.brokers));
    near.create_topic(&workspace.topic("in"), 2);
    let console = Watched::start(&workspace);
    place(&workspace, &near, 0..100);
    far.wait_for(&workspace.topic("out"), 100);
    assert_eq!(console.shows_what_the_topics_have(&far), [100, 0, 0]);

    destination.nodes[0].process().kill();
    place(&workspace, &near, 100..150);
    console.tells("critical", "destination_unreachable", "Cannot reach Kafka");
    place(&workspace, &near, 150..200);
    console.tells("warning", "partitions_waiting", ".in` wait:");
    console.browser.sees_only(&figure_of("Lag"), &["100"]);
    console.browser.sees(&tile("routed"), "0/s 100 in all");
    console.browser.sees_only(&figure_of("Held now"), &["unknown"]);
    for metric in ["semroute_events_total", "semroute_outputs_total", "semroute_concept_outputs_total"] {
        assert_eq!(console.service.metric(metric, &[]), 100.0, "{metric}");
    }
    console.browser.click(&tile("Held now"));
    console.browser.sees("main .notice", "Cannot read the quarantine");

    destination.nodes[0].restart();
    far.wait_for(&workspace.topic("out"), 200);
    console.is_well();
    assert_eq!(console.shows_what_the_topics_have(&far), [200, 0, 0]);

    source.nodes[0].process().kill();
    console.tells("critical", "kafka_unreachable", "Cannot reach Kafka");
    console.browser.sees(&tile("Lag"), "unknown no answer");
    console.status(&[]).expect_text("Lag: unknown");
    assert!(!console.service.get("/metrics").text().contains("semroute_lag_records{"));
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn with_one_of_three_brokers_down_the_figures_still_match_the_topics() {
    let mut cluster = Cluster::start(3, "");
    let (workspace, kafka) = (Workspace::orders(), cluster.kafka());
    let [input, lonely] = ["in", "lonely"].map(|name| workspace.topic(name));
    workspace.configure(&format!(
        "kafka: {{brokers: '{}'}}\nguarantee: exactly-once\ninputs: [{{topic: {input}}}, {{topic: {lonely}}}]",
        kafka.brokers
    ));
    kafka.create_topic(&input, 3);
    // One replica each, so that every broker is the only one with some partition.
    kafka.create_replicated_topic(&lonely, 3, 1, &[]);
    let console = Watched::start(&workspace);
    kafka.produce(&mixed(&input, 0..100));
    kafka.wait_for(&workspace.topic("out"), 90);
    console.is_well();

    cluster.nodes[0].process().kill();
    console.tells("warning", "broker_down", "Broker 1 of the `kafka` cluster is down");
    console.tells("critical", "partitions_offline", &format!("No broker leads {lonely}/"));
    console.browser.sees(&figure_of("Lag"), "unknown");
    kafka.produce(&mixed(&input, 100..200));
    kafka.wait_for(&workspace.topic("out"), 180);
    assert_eq!(console.shows_what_the_topics_have(&kafka), [180, 10, 10]);
    for (view, lead) in [("#quarantine", "10 held events"), ("#dead-letters", "10 dead letters")] {
        console.browser.open(view);
        console.browser.sees(".heading", lead);
        console.browser.sees(".entry pre", "");
    }

    cluster.nodes[0].restart();
    console.is_well();
}
