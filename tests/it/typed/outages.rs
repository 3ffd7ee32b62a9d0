//! A typed route whose registry is silent, refuses access, or stumbles over requests that come at once.

use std::sync::atomic::{AtomicBool, Ordering};

use super::*;
use crate::support::{Cluster, Proxy, Response, StandIn};

/// The shared registry, but for the requests to register a schema that `answers` takes on itself.
fn registry_that(answers: impl Fn() -> Option<Response> + Send + Sync + 'static) -> StandIn {
    StandIn::start(move |request| {
        let registers = request.url.starts_with("/subjects/") && request.url.ends_with("/versions");
        registers.then(&answers).flatten().unwrap_or_else(|| {
            let onward = Request::new(&request.method, &(setting("REGISTRY") + &request.url));
            let answer = http::send(&onward.header("content-type", "application/json").body(request.body.clone()));
            Response::new(answer.status, answer.text())
        })
    })
}

#[test]
#[ignore = "needs Kafka and Apicurio: run scripts/test"]
fn a_silent_registry_delays_its_route_alone_and_an_order_holds_under_either_guarantee_and_in_a_bridge() {
    let far = Cluster::start(1, "");
    let bridge = format!("destination: {{brokers: '{}'}}", far.brokers());
    for (setup, routed_on) in [("guarantee: exactly-once", Kafka::shared()), (&bridge, far.kafka())] {
        let (proxy, url) = Proxy::for_url(&setting("REGISTRY"));
        let (workspace, kafka) = running_ledger(&url, &["protobuf", "json"]);
        workspace.configure(setup);
        workspace.configure("waitFor: 1h\ninputs: [{topic: $PREFIX.in, order: key, dedupe: {within: 1h}}]");
        proxy.stall();
        let mut service = workspace.start();
        send(&workspace, &kafka, "1 2 1");
        kafka.wait_until_consumed(workspace.group(), &workspace.topic("in"));
        let held = "1:schema_registry_unavailable 2:schema_registry_unavailable";
        expect_soon(&workspace, &routed_on, &[("protobuf", ""), ("json", "1 2")], held);

        proxy.restore();
        service.wait_for_log("the route has an id for each of its schemas again");
        send(&workspace, &kafka, "3");
        expect_soon(&workspace, &routed_on, &[("protobuf", "1 2 3"), ("json", "1 2 3")], "");
        proxy.cut();
        send(&workspace, &kafka, "4");
        expect_soon(&workspace, &routed_on, &[("protobuf", "1 2 3 4"), ("json", "1 2 3 4")], "");
        service.stop();
    }
}

#[test]
#[ignore = "needs Kafka and Apicurio: run scripts/test"]
fn a_router_that_may_only_read_holds_until_another_has_registered() {
    let denial = json!({"error_code": 40301, "message": "User is denied operation Write"});
    let read_only = registry_that(move || Some(Response::json(403, denial.clone())));
    let (workspace, kafka) = running_ledger(&read_only.url(""), &["avro", "json"]);
    send(&workspace, &kafka, "1");
    workspace.run(&["run", "--until-end"]);
    expect_soon(&workspace, &kafka, &[("avro", ""), ("json", "1")], "1:schema_registry_unavailable");
    workspace.run(&["quarantine", "show"]).expect_text("403 Forbidden, so check its `auth`");
    workspace.fail(&["schemas", "register"]).expect_text("403 Forbidden");

    workspace.write("ci.yaml", &workspace.read("semroute.yaml").replace(&read_only.url(""), &setting("REGISTRY")));
    workspace.run(&["schemas", "register", "-c", "ci.yaml"]);
    workspace.run(&["quarantine", "release"]).expect_text("1 routed");
    expect_soon(&workspace, &kafka, &[("avro", "1"), ("json", "1")], "");
}

#[test]
#[ignore = "needs Apicurio: run scripts/test"]
fn the_conflict_of_two_requests_at_once_is_no_incompatibility() {
    let is_first = AtomicBool::new(true);
    let raced = registry_that(move || {
        let error = json!({"error_code": 409, "message": "An artifact with ID 'x' in group 'null' already exists."});
        is_first.swap(false, Ordering::Relaxed).then(|| Response::json(409, error))
    });
    let workspace = ledger(json!({"url": raced.url("")}), &["avro"]);
    workspace.run(&["schemas", "register"]).expect_text("with schema id");
    assert_eq!(versions(&subject(&workspace, "avro")), 1);
}

#[test]
#[ignore = "needs Kafka and Apicurio: run scripts/test"]
fn a_run_to_the_end_waits_for_a_slow_registry() {
    let slow = registry_that(|| {
        std::thread::sleep(std::time::Duration::from_secs(4));
        None
    });
    let (workspace, kafka) = running_ledger(&slow.url(""), &["avro"]);
    workspace.configure("quarantine: {release: manual}");
    send(&workspace, &kafka, "1");
    workspace.run(&["run", "--until-end"]);
    expect_soon(&workspace, &kafka, &[("avro", "1")], "");
}

#[test]
fn a_command_asks_a_silent_registry_once_for_all_routes() {
    let silent = StandIn::start(|_| {
        std::thread::sleep(std::time::Duration::from_secs(5));
        Response::new(200, "")
    });
    let workspace = ledger(json!({"url": silent.url(""), "timeout": "3500ms"}), &FORMATS);
    let decision = workspace.explain(&[placed(&workspace, "1", everything())]).remove(0);
    let ids: Vec<_> = decision["outputs"].as_array().unwrap().iter().map(|output| &output["typed"]["id"]).collect();
    assert_eq!((ids, silent.requests().len()), (vec![&Value::Null; 3], 1));
}
