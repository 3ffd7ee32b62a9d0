//! `deploy/kubernetes/sidecar.yaml`.

use super::pod::{Pod, follow_the_page, objects_in, of_kind, send_order};
use super::{monitoring, read};
use crate::support::*;

#[test]
#[ignore = "needs Kafka, promtool: run scripts/test"]
fn the_sidecar_posts_an_order_to_its_application() {
    let application = StandIn::start(|_| Response::new(204, ""));
    let (workspace, objects) = (follow_the_page(), objects_in(&read("deploy/kubernetes/sidecar.yaml")));
    let mut pod = Pod::of(&workspace, of_kind(&objects, "Deployment"));
    pod.moves.add("127.0.0.1:8080", &application.address);
    pod.sync(&objects);
    let mut service = pod.start();
    send_order(&workspace, "1");
    let request = eventually("the application to be called", || application.requests().pop());
    assert_eq!(request.json_body()["data"]["orderId"], "A-1001");
    assert!(request.header_text("webhook-signature").is_some());
    monitoring::assert_metrics_pass_the_lint(&service);
    service.stop();
}
