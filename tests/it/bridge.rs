//! `destination`: reading one cluster and writing to another.

use std::collections::BTreeSet;

use crate::run::numbered::{FAN_OUT, mixed, repeats_with_nothing_lost, unmapped};
use crate::run::{orders_on_kafka, wait_for_partitions};
use crate::support::{Cluster, Kafka, Workspace, eventually};
use crate::teams::fleet::a_bridge_keeps_last_good_files_on_its_destination;

/// One test, since each needs a second broker.
#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_bridge_writes_to_another_cluster() {
    let mut far = Cluster::start(1, "");
    holding_topics_can_stay_on_the_source(&far.kafka());
    two_sources_share_one_destination(&far.kafka());
    a_bridge_keeps_last_good_files_on_its_destination(&far.kafka());
    an_outage_of_the_destination_loses_nothing_through_a_rebalance(&mut far);
    an_outage_of_the_source_is_waited_out(&mut far);
}

fn holding_topics_can_stay_on_the_source(far: &Kafka) {
    let (near, workspace, input) = orders_on_kafka(1);
    workspace.configure(&format!("destination: {{brokers: \"{}\"}}\ndeadLetter: {{cluster: source}}", far.brokers));
    near.produce(&mixed(&input, 0..20));
    workspace.run(&["run", "--until-end"]);
    let counts =
        |kafka: &Kafka| ["out", "quarantine", "dead-letter"].map(|topic| kafka.read(&workspace.topic(topic)).len());
    assert_eq!((counts(&near), counts(far)), ([0, 0, 1], [18, 1, 0]));
}

/// The same group holds the same record from the same origin on each cluster.
fn two_sources_share_one_destination(far: &Kafka) {
    let (near, workspace, input) = orders_on_kafka(1);
    far.create_topic(&input, 1);
    let bridge = |source: &Kafka| {
        let (from, to) = (&source.brokers, &far.brokers);
        workspace.configure(&format!("kafka: {{brokers: '{from}'}}\ndestination: {{brokers: '{to}'}}"));
        workspace.run(&["run", "--until-end"]);
    };
    for source in [&near, far] {
        source.produce(&[unmapped(&input, 0).timestamp(1000)]);
        bridge(source);
    }
    let held = far.live(&workspace.topic("quarantine"));
    let clusters: BTreeSet<_> = held.iter().map(|entry| entry.header_text("semroute.cluster")).collect();
    assert_eq!((held.len(), clusters.len()), (2, 2));

    // Each releases its own entry, and leaves the other's.
    workspace.edit("catalog/mappings.yaml", "order.placed}", "order.lost}");
    workspace.sign();
    for (source, released) in [(&near, 1), (far, 2)] {
        bridge(source);
        let counts = (far.read(&workspace.topic("out")).len(), far.live(&workspace.topic("quarantine")).len());
        assert_eq!(counts, (released, 2 - released));
    }
}

fn an_outage_of_the_source_is_waited_out(far: &mut Cluster) {
    let (source, near, workspace) = (far.kafka(), Kafka::shared(), Workspace::orders());
    let (input, from, to) = (workspace.topic("in"), &source.brokers, &near.brokers);
    source.create_topic(&input, 2);
    workspace.configure(&format!("kafka: {{brokers: '{from}'}}\ndestination: {{brokers: '{to}'}}\n{FAN_OUT}"));
    let mut service = workspace.start();
    let mut inputs = source.produce(&mixed(&input, 0..200));
    near.wait_for(&workspace.topic("out"), 1);

    far.nodes[0].process().pause();
    eventually("it not to be ready", || service.get("/readyz").status == 503);
    far.nodes[0].process().resume();
    service.wait_until_ready();
    inputs.extend(source.produce(&mixed(&input, 200..400)));
    source.wait_until_consumed(workspace.group(), &input);
    service.stop();
    repeats_with_nothing_lost(&near, &workspace, &inputs);
}

fn an_outage_of_the_destination_loses_nothing_through_a_rebalance(far: &mut Cluster) {
    const WINDOW: usize = 100;
    let (near, workspace, input) = orders_on_kafka(2);
    let destination =
        format!("{{brokers: \"{}\", properties: {{queue.buffering.max.messages: {WINDOW}}}}}", far.brokers());
    workspace.configure(&format!("workers: 1\ndestination: {destination}\n{FAN_OUT}"));
    let (mut leaving, staying) = (workspace.start(), workspace.start());
    wait_for_partitions(&leaving, "running", 1);
    wait_for_partitions(&staying, "running", 1);
    let mut inputs = near.produce(&mixed(&input, 0..200));
    near.wait_until_consumed(workspace.group(), &input);
    let (before, taken) = (near.committed(workspace.group(), &input), staying.metric("semroute_events_total", &[]));

    far.nodes[0].process().pause();
    inputs.extend(near.produce(&mixed(&input, 200..5000)));
    wait_for_partitions(&staying, "waiting", 1);
    leaving.stop();
    wait_for_partitions(&staying, "waiting", 2);
    assert_eq!(near.committed(workspace.group(), &input), before);
    assert!(staying.metric("semroute_events_total", &[]) <= taken + WINDOW as f64, "it reads on without room to write");
    assert!(staying.log().contains("does not acknowledge writes"));

    far.nodes[0].process().resume();
    near.wait_until_consumed(workspace.group(), &input);
    repeats_with_nothing_lost(&far.kafka(), &workspace, &inputs);
    eventually("the wait to end", || staying.metric("semroute_partitions", &[("state", "running")]) == 2.0);
}
