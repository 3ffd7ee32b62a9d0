//! Brokers that come back somewhere else.

use crate::support::{Cluster, Proxy, Response, StandIn, Workspace, eventually, free_port};
use crate::triggers::{place, set_triggers};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn routing_and_triggers_find_a_broker_at_its_new_address_through_the_bootstrap_server() {
    let relayed = format!("127.0.0.1:{}", free_port());
    let [bootstrap, old, new] = [(); 3].map(|()| Proxy::to(&relayed));
    let mut cluster = Cluster::start_with(1, |node| node.relayed_listener(&relayed, &old.address));
    let (kafka, workspace, receiver) =
        (cluster.kafka(), Workspace::orders(), StandIn::start(|_| Response::new(200, "")));
    kafka.create_topic(&workspace.topic("in"), 1);
    workspace.configure(&format!("kafka: {{brokers: '{}'}}", bootstrap.address));
    set_triggers(&workspace, &[&format!("{{name: hook, route: placed, webhook: {{url: '{}'}}}}", receiver.url("/"))]);
    let mut service = workspace.start();
    let deliver = |number: usize| {
        place(&workspace, &kafka, number..number + 1);
        eventually("the call", || {
            receiver.requests().iter().any(|call| call.json_body()["id"] == number.to_string().as_str())
        });
    };
    deliver(0);

    let broker = &mut cluster.nodes[0];
    old.cut();
    broker.process().terminate();
    broker.edit_properties(&old.address, &new.address);
    broker.restart();
    deliver(1);
    service.stop();
}
