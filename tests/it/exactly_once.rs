//! `guarantee: exactly-once`, as a reader of committed records sees it.

use rdkafka::producer::{BaseProducer, BaseRecord, Producer};

use crate::run::numbered::{FAN_OUT, ids, mixed, repeats_with_nothing_lost, under_load};
use crate::run::{orders_on_kafka, set_properties, wait_for_partitions};
use crate::support::{Cluster, Kafka, PATIENCE, Proxy, Service, Workspace, eventually, free_port, order};

fn exactly_once_with_short_time_outs(kafka: &Kafka, workspace: &Workspace, workers: usize) {
    workspace.configure(&format!("guarantee: exactly-once\nworkers: {workers}\n{FAN_OUT}"));
    set_properties(
        kafka,
        workspace,
        "session.timeout.ms: 3000, heartbeat.interval.ms: 300, transaction.timeout.ms: 5000",
    );
}

fn wait_until_it_routes_more(service: &Service) {
    let before = service.metric("semroute_outputs_total", &[]);
    eventually("more to be routed", || service.metric("semroute_outputs_total", &[]) > before);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn sigkill_under_load_repeats_nothing_and_leaves_no_half_fan_out() {
    let (kafka, workspace, input) = orders_on_kafka(4);
    exactly_once_with_short_time_outs(&kafka, &workspace, 2);
    let inputs = under_load(&kafka, &input, || {
        for _ in 0..2 {
            let mut service = workspace.start();
            wait_until_it_routes_more(&service);
            service.kill();
        }
    });
    workspace.run(&["run", "--until-end"]);
    assert_eq!(repeats_with_nothing_lost(&kafka, &workspace, &inputs), 0);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_instance_that_wakes_after_it_was_replaced_repeats_nothing_and_goes_on() {
    let (kafka, workspace, input) = orders_on_kafka(2);
    exactly_once_with_short_time_outs(&kafka, &workspace, 1);
    let inputs = under_load(&kafka, &input, || {
        let mut sleeper = workspace.start();
        wait_until_it_routes_more(&sleeper);
        sleeper.pause();
        let mut successor = workspace.start();
        wait_for_partitions(&successor, "running", 2);
        wait_until_it_routes_more(&successor);
        sleeper.resume();
        successor.stop();
        wait_until_it_routes_more(&sleeper);
        sleeper.stop();
    });
    workspace.run(&["run", "--until-end"]);
    assert_eq!(repeats_with_nothing_lost(&kafka, &workspace, &inputs), 0);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn aborted_input_is_not_routed_and_until_end_gets_past_the_markers() {
    let (kafka, workspace, input) = orders_on_kafka(1);
    workspace.configure("guarantee: exactly-once");
    let producer: BaseProducer = kafka.config().set("transactional.id", workspace.topic("producer")).create().unwrap();
    producer.init_transactions(PATIENCE).unwrap();
    for (number, is_committed) in [(0, false), (1, true), (2, false)] {
        producer.begin_transaction().unwrap();
        let event = order(&input, number).value.unwrap();
        producer.send(BaseRecord::<(), _>::to(&input).payload(&event)).map_err(|(error, _)| error).unwrap();
        producer.flush(PATIENCE).unwrap();
        if is_committed { producer.commit_transaction(PATIENCE) } else { producer.abort_transaction(PATIENCE) }
            .unwrap();
    }
    eventually("three records and their markers", || kafka.end_offsets(&input) == [6]);
    workspace.run(&["run", "--until-end"]);
    assert_eq!(ids(&kafka.wait_for(&workspace.topic("out"), 1)), [1]);
    assert_eq!(kafka.committed(workspace.group(), &input), [Some(6)]);
}

/// Under `rebootstrap`, librdkafka never returns from the next commit of offsets.
#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn routing_goes_on_after_every_connection_was_cut() {
    let relayed = format!("127.0.0.1:{}", free_port());
    let proxy = Proxy::to(&relayed);
    let cluster = Cluster::start_with(1, |node| {
        format!(
            "listeners={},RELAYED://{relayed}\nadvertised.listeners=PLAINTEXT://{},RELAYED://{}\n\
             listener.security.protocol.map=PLAINTEXT:PLAINTEXT,RELAYED:PLAINTEXT,CONTROLLER:PLAINTEXT",
            node.listeners(),
            node.address(),
            proxy.address
        )
    });
    let kafka = cluster.kafka();
    for properties in ["", "metadata.recovery.strategy: rebootstrap"] {
        let workspace = Workspace::orders();
        let (input, brokers) = (workspace.topic("in"), &proxy.address);
        kafka.create_topic(&input, 1);
        workspace.configure(&format!(
            "kafka: {{brokers: '{brokers}', properties: {{{properties}}}}}\nguarantee: exactly-once\n{FAN_OUT}"
        ));
        let mut service = workspace.start();
        let mut inputs = kafka.produce(&mixed(&input, 0..20));
        kafka.wait_until_consumed(workspace.group(), &input);
        proxy.cut();
        inputs.extend(kafka.produce(&mixed(&input, 20..40)));
        proxy.restore();
        kafka.wait_until_consumed(workspace.group(), &input);
        service.stop();
        assert_eq!(repeats_with_nothing_lost(&kafka, &workspace, &inputs), 0);
    }
}
