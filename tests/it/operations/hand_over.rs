//! A partition that changes hands while its writes are stalled.

use std::collections::BTreeMap;

use crate::run::numbered::ids;
use crate::run::{orders_on_kafka, wait_for_partitions};
use crate::support::{Cluster, Proxy, Service, eventually, free_port, order};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn what_is_queued_when_a_partition_is_given_up_never_lands_after_the_next_owners_events() {
    let hidden = format!("127.0.0.1:{}", free_port());
    let proxy = Proxy::to(&hidden);
    let destination = Cluster::start_with(1, |node| {
        format!(
            "listeners={},PROXIED://{hidden}\nadvertised.listeners=PLAINTEXT://{},PROXIED://{}\n\
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,PROXIED:PLAINTEXT,CONTROLLER:PLAINTEXT",
            node.listeners(),
            node.address(),
            proxy.address
        )
    });
    let (kafka, workspace, input) = orders_on_kafka(2);
    workspace.configure("workers: 1\ndestination: {brokers: '${DESTINATION}'}");
    let start = |brokers: &str| {
        let mut service = Service::spawn(workspace.command(&["run"]).env("DESTINATION", brokers));
        service.wait_until_ready();
        service
    };
    let send = |round: usize| {
        let event = |key: usize| order(&input, round * 100 + key).partition(key as i32 % 2);
        kafka.produce(&(0..10).map(event).collect::<Vec<_>>());
    };
    let mut first = start(&proxy.address);
    send(0);
    kafka.wait_until_consumed(workspace.group(), &input);
    proxy.cut();
    send(1);
    wait_for_partitions(&first, "waiting", 2);

    let second = start(&destination.brokers());
    wait_for_partitions(&second, "running", 1);
    send(2);
    eventually("the second instance's partition", || kafka.committed(workspace.group(), &input).contains(&Some(15)));
    proxy.restore();
    kafka.wait_until_consumed(workspace.group(), &input);
    first.stop();
    let routed = ids(&destination.kafka().read(&workspace.topic("out")));
    let last: BTreeMap<_, _> = routed.iter().map(|number| (number % 100, number / 100)).collect();
    assert_eq!(last, (0..10).map(|key| (key, 2)).collect(), "{routed:?}");
}
