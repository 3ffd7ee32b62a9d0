//! Teams' files with several instances, and with a second cluster.

use super::*;
use crate::release::ids_on;

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_instance_that_joins_during_a_typo_routes_as_the_others_do_exactly_once() {
    let (kafka, workspace) = (Kafka::shared(), shop([("a", "personal: omit"), ("b", "")]));
    workspace.configure("guarantee: exactly-once\nworkers: 1");
    kafka.create_topic(&workspace.topic("in"), 2);
    let send = |round: &str| {
        kafka.produce(&[0, 1].map(|place| order(&workspace, &format!("{round}{place}")).partition(place)));
        kafka.wait_until_consumed(workspace.group(), &workspace.topic("in"));
    };
    write_team(&workspace, "a", "routes: [{CLEAN}]", "");
    let mut first = workspace.start();
    send("a");

    write_team(&workspace, "a", "routes: [{ROUTE}]", "");
    expect_state(&first, "a/a", "a/routes.yaml");
    let mut second = workspace.start();
    workspace.write(&file_of("b"), &routes("b", &["x"]));
    [&first, &second].into_iter().for_each(|service| expect_state(service, "a/a b/x", "a/routes.yaml"));
    crate::run::wait_for_partitions(&second, "running", 1);
    send("b");
    first.stop();
    send("c");
    second.stop();

    assert_eq!(ids_on(&kafka, &workspace, "a"), ["a0", "a1", "b0", "b1", "c0", "c1"]);
    assert_eq!(ids_on(&kafka, &workspace, "b.x"), ["b0", "b1", "c0", "c1"]);
    assert!(!format!("{:?}", kafka.read(&workspace.topic("a"))).contains(EMAIL));
}

/// A part of the bridge's test, which has the second broker.
pub fn a_bridge_keeps_last_good_files_on_its_destination(far: &Kafka) {
    let (near, workspace) = (Kafka::shared(), shop([("a", "personal: omit")]));
    workspace.configure(&format!("destination: {{brokers: '{}'}}", far.brokers));
    near.create_topic(&workspace.topic("in"), 1);
    for (id, text) in [("1", "routes: [{CLEAN}]"), ("2", "routes: [{CLEAN")] {
        write_team(&workspace, "a", text, "");
        near.produce(&[order(&workspace, id)]);
        workspace.run(&["run", "--until-end"]);
    }
    assert_eq!(ids_on(far, &workspace, "a"), ["1", "2"]);
    assert_eq!(["a", "state"].map(|topic| near.partitions(&workspace.topic(topic))), [0, 0]);
}
