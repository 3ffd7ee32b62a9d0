//! What the log says of an expired snapshot is what happens.

use super::*;
use crate::support::{Kafka, eventually, order};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_read_only_route_waits_with_a_state_changing_one_and_the_log_says_so() {
    let (workspace, kafka) = (Workspace::orders(), Kafka::shared());
    workspace.configure(
        "waitFor: forever
routes:
  - {name: placed, concept: shop:event/order-placed, topic: $PREFIX.out}
  - {name: stats, concept: shop:event/order-placed, topic: $PREFIX.stats, risk: read-only}",
    );
    resign(&workspace, SNAPSHOT, "board", json!({"expiresAt": jiff::Timestamp::now().to_string()}));
    kafka.create_topic(&workspace.topic("in"), 1);
    kafka.produce(&[order(&workspace.topic("in"), 1)]);
    let mut service = workspace.start();
    service.wait_for_log("waits for up to `waitFor`, for its read-only routes too");
    service.wait_for_log("semantic_registry_stale");
    assert_eq!(kafka.read(&workspace.topic("stats")), []);
    service.stop();

    workspace.configure("waitFor: 1s");
    let _service = workspace.start();
    kafka.wait_for(&workspace.topic("stats"), 1);
    eventually("the event to be held", || kafka.live(&workspace.topic("quarantine")).len() == 1);
    assert_eq!(kafka.read(&workspace.topic("out")), []);
}
