//! Ingress requests, and the calls of triggers.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{Collector, Span, event, parent, start};
use crate::{
    support::{Request, Response, Service, StandIn, eventually, http},
    triggers::orders_with,
};

const INGRESS: &str = "ingress: [{path: /orders, topic: $PREFIX.in, verify: {scheme: bearer, secrets: [token-6f1d]}}]";

fn delivery(service: &Service, body: &Value) -> Request {
    let media_type =
        if body.is_array() { "application/cloudevents-batch+json" } else { "application/cloudevents+json" };
    let request = Request::new("POST", &service.url("/orders")).header("authorization", "Bearer token-6f1d");
    request.header("content-type", media_type).body(body.to_string())
}

fn request_span(collector: &Collector, is_it: impl Fn(&Span) -> bool) -> Span {
    eventually("a request's span", || collector.spans().into_iter().find(|span| span.kind == "SERVER" && is_it(span)))
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn one_trace_runs_from_the_ingress_to_a_webhook() {
    let has_failed = AtomicBool::new(false);
    let hook =
        StandIn::start(move |_| Response::new(if has_failed.swap(true, Ordering::SeqCst) { 200 } else { 503 }, ""));
    let temporal = StandIn::start(|_| Response::json(200, json!({"runId": "r"})));
    let (ws, kafka) = orders_with(&[
        &format!("{{name: notify, route: placed, backoff: 20ms, webhook: {{url: '{}'}}}}", hook.url("/?key=hunter2")),
        &format!(
            "{{name: ship, route: placed, temporal: {{url: '{}', namespace: n, taskQueue: q, workflowType: w}}}}",
            temporal.url("")
        ),
    ]);
    ws.configure(INGRESS);
    let collector = Collector::start();
    let mut service = start(&mut collector.command(&ws, &["run"]));
    let send = |request: Request| assert_eq!(http::send(&request).status, 202);

    let first = delivery(&service, &event("1", json!({"traceparent": parent(9)})));
    send(first.header("traceparent", &parent(1)).header("tracestate", "shop=7"));
    let (routing, calls) = (collector.one("process", "1"), collector.wait_for("call notify", "1", 2));
    let request = request_span(&collector, |span| span.id == routing.parent);
    assert_eq!((&*request.name, request.parents_traceparent()), ("POST /orders", parent(1)));
    request.expect(json!({
        "http.route": "/orders", "http.response.status_code": 202, "messaging.destination.name": ws.topic("in"),
    }));
    assert_eq!(routing.parents_traceparent(), request.traceparent());
    assert_eq!(routing.links, [(parent(9)[3..35].into(), parent(9)[36..52].into())], "the event's own trace");
    let copy = &kafka.read(&ws.topic("out"))[0];
    assert_eq!(copy.header_text("traceparent"), Some(routing.traceparent()));
    assert_eq!(copy.attribute("traceparent"), Some(parent(9)));
    for (call, got) in calls.iter().zip(hook.requests()) {
        assert_eq!((&*call.kind, call.parents_traceparent()), ("CLIENT", routing.traceparent()));
        assert_eq!(got.header_text("traceparent"), Some(&*call.traceparent()));
        assert_eq!(got.header_text("tracestate"), Some("shop=7"));
    }
    calls[0].expect(json!({"semroute.attempt": 1, "semroute.outcome": "failed", "http.response.status_code": 503}));
    calls[1].expect(json!({"semroute.attempt": 2, "semroute.outcome": "delivered", "server.address": "127.0.0.1"}));
    assert_eq!([calls[0].failed, calls[1].failed], [true, false]);

    let (workflow, body) = (collector.one("call ship", "1"), temporal.requests()[0].json_body());
    let carrier = BASE64_STANDARD.decode(body["header"]["fields"]["_tracer-data"]["data"].as_str().unwrap()).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&carrier).unwrap()["traceparent"], workflow.traceparent());
    assert_eq!(workflow.parents_traceparent(), routing.traceparent());

    // Without the header, a request joins its event's trace or starts one, and a batch leaves each event in its own.
    send(delivery(&service, &event("own", json!({"traceparent": parent(2), "tracestate": "own=1"}))));
    send(delivery(&service, &event("bare", json!({}))).header("traceparent", "junk").header("tracestate", "stray=1"));
    send(delivery(&service, &json!([3, 4].map(|n| event(&n.to_string(), json!({"traceparent": parent(n)}))))));
    for (id, before, state) in [("own", parent(2), Some("own=1")), ("bare", String::new(), None)] {
        let (routing, call) = (collector.one("process", id), collector.one("call notify", id));
        assert_eq!(request_span(&collector, |span| span.id == routing.parent).parents_traceparent(), before);
        let got = hook.requests().into_iter().find(|got| got.json_body()["id"] == id).unwrap();
        assert_eq!((&call.trace, got.header_text("tracestate")), (&routing.trace, state));
    }
    for number in [3, 4] {
        assert_eq!(collector.one("process", &number.to_string()).parents_traceparent(), parent(number));
    }

    let unsampled = parent(5).replace("-01", "-00");
    send(delivery(&service, &event("unsampled", json!({}))).header("traceparent", &unsampled));
    let got = eventually("its call", || hook.requests().into_iter().find(|got| got.json_body()["id"] == "unsampled"));
    assert_eq!(got.header_text("traceparent"), Some(&*unsampled));
    assert_eq!(http::post(&service.url("/orders"), &json!({})).status, 401);
    assert!(!request_span(&collector, |span| span.attributes["http.response.status_code"] == 401).failed);
    service.stop();
    let exported = collector.process.log();
    assert!(![&unsampled[3..35], "hunter2", "token-6f1d", "shop=7"].iter().any(|text| exported.contains(text)));
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn a_ratio_keeps_whole_traces_whether_they_start_at_the_ingress_or_on_the_topic() {
    const EACH: usize = 100;
    let hook = StandIn::start(|_| Response::new(200, ""));
    let (ws, kafka) = orders_with(&[&format!("{{name: notify, route: placed, webhook: {{url: '{}'}}}}", hook.url(""))]);
    ws.configure(INGRESS);
    let (collector, sampler) =
        (Collector::start(), [("OTEL_TRACES_SAMPLER", "parentbased_traceidratio"), ("OTEL_TRACES_SAMPLER_ARG", "0.3")]);
    let mut service = start(collector.command(&ws, &["run"]).envs(sampler));
    crate::triggers::place(&ws, &kafka, 0..EACH);
    std::thread::scope(|scope| {
        for number in 0..EACH {
            let request = delivery(&service, &event(&format!("posted-{number}"), json!({})));
            scope.spawn(move || assert_eq!(http::send(&request).status, 202));
        }
    });
    crate::triggers::wait_for_delivered(&service, "notify", 2 * EACH);
    service.stop();

    let (spans, mut traces) = (collector.spans(), std::collections::BTreeMap::<_, Vec<_>>::new());
    for span in &spans {
        traces.entry(&span.trace).or_default().push(&*span.kind);
    }
    traces.values_mut().for_each(|kinds| kinds.sort());
    let count = |kinds: &[&str]| traces.values().filter(|found| *found == kinds).count();
    let (posted, produced) = (count(&["CLIENT", "CONSUMER", "SERVER"]), count(&["CLIENT", "CONSUMER"]));
    assert_eq!(posted + produced, traces.len(), "{traces:?}");
    // Five standard deviations.
    assert!((7..=53).contains(&posted) && (7..=53).contains(&produced), "{posted}, {produced}");
    let of_topic = |span: &&Span| span.kind == "CONSUMER" && span.parent.is_empty();
    assert_eq!(spans.iter().filter(of_topic).count(), produced, "what the ingress has passed over stays unsampled");
}
