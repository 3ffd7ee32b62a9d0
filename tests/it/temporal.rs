//! Workflow triggers, against Temporal's own server.

use std::{
    process::Command,
    sync::atomic::{AtomicBool, Ordering::SeqCst},
};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    support::{Process, Record, Request, Response, Service, StandIn, eventually, free_port, http, order, setting},
    triggers::{orders_with, place, set_triggers, wait_for_delivered},
};

struct Temporal {
    _server: Process,
    url: String,
}

impl Temporal {
    fn start() -> Self {
        let [grpc, port] = [free_port(), free_port()].map(|port| port.to_string());
        let mut command = Command::new(setting("TEMPORAL"));
        command.args(["server", "start-dev", "--headless", "--ip", "127.0.0.1", "--port", &grpc, "--http-port", &port]);
        let temporal = Self { _server: Process::spawn(&mut command), url: format!("http://127.0.0.1:{port}") };
        let request = Request::new("GET", &temporal.api("workflows"));
        eventually("Temporal", || http::try_send(&request).is_ok_and(|answer| answer.status == 200));
        temporal
    }

    fn api(&self, path: &str) -> String {
        format!("{}/api/v1/namespaces/default/{path}", self.url)
    }

    fn trigger(&self, name: &str, more: &str) -> String {
        let target = format!("{{url: \"{}\", taskQueue: orders, workflowType: {name}}}", self.url);
        format!("{{name: {name}, route: placed, temporal: {target}, {more}}}")
    }

    /// Every run of this type.
    fn runs(&self, workflow_type: &str) -> Vec<Value> {
        let (mut runs, mut token) = (Vec::new(), String::new());
        loop {
            let mut url = url::Url::parse(&self.api("workflows")).unwrap();
            let query = format!("WorkflowType='{workflow_type}'");
            url.query_pairs_mut().append_pair("query", &query).append_pair("nextPageToken", &token);
            let page = http::get(url.as_str()).json_body();
            runs.extend(page["executions"].as_array().into_iter().flatten().map(|run| run["execution"].clone()));
            match page["nextPageToken"].as_str() {
                Some(next) if !next.is_empty() => token = next.to_owned(),
                _ => return runs,
            }
        }
    }

    /// Temporal's list lags behind its starts, so this waits until it shows one that was started after them all.
    fn settled_runs(&self, workflow_type: &str, least: usize) -> Vec<Value> {
        let marker = crate::support::unique("Marker");
        let start = json!({"workflowType": {"name": marker}, "taskQueue": {"name": "orders"}});
        assert_eq!(http::post(&self.api(&format!("workflows/{marker}")), &start).status, 200);
        eventually("the marker to be listed", || self.runs(&marker).len() == 1);
        eventually("the runs to be listed", || Some(self.runs(workflow_type)).filter(|runs| runs.len() >= least))
    }
}

fn kill_midway(mut service: Service, trigger: &str, after: usize) {
    wait_for_delivered(&service, trigger, after);
    service.kill();
}

#[test]
#[ignore = "needs Kafka and Temporal: run scripts/test"]
fn a_thousand_events_start_a_thousand_workflows_through_two_kills_and_when_reported_twice() {
    let temporal = Temporal::start();
    let (ws, kafka) = orders_with(&[&temporal.trigger("Ship", "rate: 200")]);
    let brokers = setting("KAFKA");
    ws.configure(&format!("kafka: {{brokers: \"{brokers}\", properties: {{session.timeout.ms: 4000}}}}"));
    place(&ws, &kafka, 0..1000);
    kill_midway(ws.start(), "Ship", 200);
    kill_midway(ws.start(), "Ship", 200);
    assert!(temporal.runs("Ship").len() < 1000, "the kills came too late to prove anything");
    ws.run(&["run", "--until-end"]);
    assert_eq!(temporal.settled_runs("Ship", 1000).len(), 1000);

    set_triggers(&ws, &[&temporal.trigger("Bill", "idempotencyKey: property.orderId")]);
    place(&ws, &kafka, 0..1000);
    let reported_again = (0..1000).map(|number| {
        let mut event = order("", number).json();
        (event["id"], event["source"]) = (format!("again-{number}").into(), "/warehouse".into());
        Record::event(&ws.topic("in"), event)
    });
    kafka.produce(&reported_again.collect::<Vec<_>>());
    kill_midway(ws.start(), "Bill", 200);
    ws.run(&["run", "--until-end"]);
    assert_eq!(temporal.settled_runs("Bill", 1000).len(), 1000);
    assert!(kafka.read(&ws.topic("dead-letter")).is_empty());
}

#[test]
#[ignore = "needs Kafka and Temporal: run scripts/test"]
fn the_input_is_the_events_bytes_and_a_closed_workflow_does_not_run_again() {
    let temporal = Temporal::start();
    let (ws, kafka) = orders_with(&[&temporal.trigger("Ship", "idempotencyKey: data.orderId")]);
    let trace = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";
    let head = r#""specversion":"1.0","id":"1","source":"/shop","type":"com.example.order.placed""#;
    let event = format!(r#"{{{head},"data":{{"orderId":"../a/b?%2F", "z":1.10,"a":12345678901234567890123}}}}"#);
    let record = [Record::to(&ws.topic("in")).value(event).header("traceparent", trace)];
    kafka.produce(&record);
    ws.run(&["run", "--until-end"]);

    let id = temporal.settled_runs("Ship", 1)[0]["workflowId"].as_str().unwrap().to_owned();
    let history = http::get(&temporal.api(&format!("workflows/{id}/history?noPayloadShorthand"))).json_body();
    let started = &history["history"]["events"][0]["workflowExecutionStartedEventAttributes"];
    let bytes = |payload: &Value| BASE64_STANDARD.decode(payload["data"].as_str().unwrap()).unwrap();
    assert_eq!(Some(bytes(&started["input"]["payloads"][0])), kafka.read(&ws.topic("out"))[0].value);
    assert_eq!(
        bytes(&started["header"]["fields"]["_tracer-data"]),
        json!({"traceparent": trace}).to_string().as_bytes()
    );

    assert_eq!(http::post(&temporal.api(&format!("workflows/{id}/terminate")), &json!({})).status, 200);
    kafka.produce(&record);
    ws.run(&["run", "--until-end"]);
    assert_eq!(temporal.settled_runs("Ship", 1).len(), 1);
    assert!(kafka.read(&ws.topic("dead-letter")).is_empty());
}

#[test]
#[ignore = "needs Kafka and Temporal: run scripts/test"]
fn a_namespace_that_takes_no_workflows_for_now_is_waited_for() {
    let temporal = Temporal::start();
    // A lone server cannot fail over, so a stand-in gives that one answer, and then hands requests on.
    let (server, is_standby) = (temporal.url.clone(), AtomicBool::new(true));
    let failing_over = StandIn::start(move |request| {
        if !is_standby.swap(false, SeqCst) {
            return http::send(&Request { url: format!("{server}{}", request.url), ..request.clone() });
        }
        let details = json!([{"@type": "type.googleapis.com/temporal.api.errordetails.v1.NamespaceNotActiveFailure"}]);
        Response::json(400, json!({"code": 9, "message": "this is a standby cluster", "details": details}))
    });
    let too_long =
        temporal.trigger("Bad", "").replace("workflowType: Bad", &format!("workflowType: {}", "x".repeat(2000)));
    let (ws, kafka) =
        orders_with(&[&temporal.trigger("Ship", "").replace(&temporal.url, &failing_over.url("")), &too_long]);
    place(&ws, &kafka, 0..1);
    ws.run(&["run", "--until-end"]).expect_text("standby cluster");
    assert_eq!(temporal.settled_runs("Ship", 1).len(), 1);
    let owed = || {
        kafka
            .read(&ws.topic("dead-letter"))
            .into_iter()
            .map(|entry| entry.header_text("semroute.owes-trigger").unwrap())
    };
    assert_eq!(Vec::from_iter(owed()), ["Bad"], "a 400 that blames the request is still final");

    let deprecate = json!({"updateInfo": {"state": "NAMESPACE_STATE_DEPRECATED"}});
    assert_eq!(http::post(&temporal.api("update"), &deprecate).status, 200);
    let start = json!({"workflowType": {"name": "Probe"}, "taskQueue": {"name": "orders"}});
    eventually("Temporal to refuse", || http::post(&temporal.api("workflows/probe"), &start).status == 400);
    set_triggers(&ws, &[&temporal.trigger("Ship", "")]);
    ws.configure("waitFor: 1s");
    place(&ws, &kafka, 1..2);
    ws.fail(&["run", "--until-end"]).expect_text("trigger `Ship`").expect_text("invalid state");
    assert_eq!(owed().count(), 1);
}
