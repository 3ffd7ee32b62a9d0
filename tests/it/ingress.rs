//! Events that come in over HTTP reach Kafka, and a sender is never told so before they have.

mod cloud;
mod fetches;
mod gzip;
mod payments;
mod resends;

use std::time::{Duration, Instant};

use hmac::{Hmac, KeyInit, Mac};
use rdkafka::mocking::MockCluster;
use serde_json::{Value, json};

use crate::support::{Kafka, Request, Response, Service, Workspace, eventually, http, python, run};

const TOKEN: &str = "token-6f1d";
const SIGNING_SECRET: &str = "whsec_MDEyMzQ1Njc4OWFiY2RlZjAxMjM0NTY3";

fn workspace() -> Workspace {
    let workspace = Workspace::orders();
    workspace.configure(&format!(
        "ingress:
  - {{path: /orders, topic: $PREFIX.in, key: data.orderId, verify: {{scheme: bearer, secrets: [newer-token, {TOKEN}]}}}}
  - {{path: /signed, topic: $PREFIX.in, verify: {{scheme: standard-webhooks, secrets: [{SIGNING_SECRET}]}}}}
  - {{path: /small, topic: $PREFIX.in, maxBytes: 64, verify: {{scheme: none}}}}"
    ));
    workspace
}

fn order(id: &str) -> Value {
    json!({"specversion": "1.0", "id": id, "source": "/shop", "type": "com.example.order.placed", "data": {"orderId": "o-1"}})
}

fn delivery(service: &Service, content_type: &str, body: &Value) -> Request {
    Request::new("POST", &service.url("/orders"))
        .header("authorization", &format!("Bearer {TOKEN}"))
        .header("content-type", content_type)
        .body(body.to_string())
}

/// A running service, whose path `/in` has these keys and writes to the topic `raw`, and that path's URL.
fn serving(keys: &str) -> (Workspace, Service, String) {
    let workspace = Workspace::orders();
    Kafka::shared().create_topic(&workspace.topic("raw"), 1);
    workspace.configure(&format!("ingress: [{{path: /in, topic: $PREFIX.raw, {keys}}}]"));
    let service = workspace.start();
    let url = service.url("/in");
    (workspace, service, url)
}

fn written(workspace: &Workspace) -> Vec<Vec<u8>> {
    Kafka::shared().read(&workspace.topic("raw")).into_iter().map(|record| record.value.unwrap_or_default()).collect()
}

#[track_caller]
fn expect(request: &Request, status: u16, words: &str) -> Response {
    let answer = http::send(request);
    assert!(answer.status == status && answer.text().contains(words), "{words}: {} {}", answer.status, answer.text());
    answer
}

#[track_caller]
fn edited(request: &Request, old: &str, new: &str) -> Request {
    let body = str::from_utf8(&request.body).unwrap();
    assert!(body.contains(old), "{body} lacks {old}");
    request.clone().body(body.replacen(old, new, 1))
}

fn with_header(request: &Request, name: &str, value: &str) -> Request {
    let mut request = request.clone();
    request.headers.remove(name);
    request.header(name, value)
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn the_python_sdk_is_understood_in_both_modes() {
    let (workspace, kafka) = (workspace(), Kafka::shared());
    let mut service = workspace.start();
    let arguments = [&service.url("/orders"), TOKEN, &service.url("/signed"), SIGNING_SECRET];
    run(python("post_cloudevents.py").args(arguments)).expect_status(0);

    let mut routed = kafka.wait_for(&workspace.topic("out"), 5);
    routed.sort_by_key(|record| record.attribute("id"));
    let ids: Vec<_> = routed.iter().map(|record| record.attribute("id").unwrap()).collect();
    assert_eq!(ids, ["binary", "legacy-binary", "legacy-structured", "signed", "structured"]);
    for (record, id) in routed.iter().zip(&ids) {
        assert_eq!(record.attribute("semantictype").unwrap(), "urn:example:shop:event/order-placed");
        assert_eq!(record.data(), json!({"orderId": "o-é"}), "{id}");
        assert_eq!(record.header_text("ce_id").is_some(), id.ends_with("binary"), "{id} keeps its mode");
        assert_eq!(record.key_text().as_deref(), (id != "signed").then_some("o-é"), "{id}");
        assert_eq!(record.attribute("subject").as_deref(), (!id.starts_with("legacy")).then_some("café 5%"), "{id}");
    }
    service.stop();
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn only_what_was_accepted_is_on_the_topic_and_without_credentials() {
    let (workspace, kafka) = (workspace(), Kafka::shared());
    let input = workspace.topic("in");
    kafka.create_topic_with(&input, 1, &[("max.message.bytes", "20000")]);
    let mut service = workspace.start();
    let structured = |body: &Value| delivery(&service, "application/cloudevents+json", body);
    let batch = |body: &Value| delivery(&service, "application/cloudevents-batch+json", body);
    let anonymous = |path| Request::new("POST", &service.url(path)).header("content-type", "application/json");
    let mut bulky = order("bulky");
    bulky["data"]["notes"] = std::iter::repeat_with(fastrand::alphanumeric).take(100_000).collect::<String>().into();

    for (request, status, code) in [
        (anonymous("/orders").body(order("a").to_string()), 401, "unauthorized"),
        (anonymous("/orders?access_token=retired").body(order("b").to_string()), 401, "unauthorized"),
        (anonymous("/small").body(order("c").to_string()), 413, "event_too_large"),
        (structured(&bulky), 413, "event_too_large"),
        (delivery(&service, "application/cloudevents+avro", &order("d")), 415, "unsupported_media_type"),
        (structured(&json!({"specversion": "1.0"})), 400, "event_malformed"),
        (batch(&json!([order("e"), {}])), 400, "event_malformed"),
    ] {
        let answer = http::send(&request);
        assert_eq!((answer.status, &answer.json_body()["error"]["code"]), (status, &json!(code)), "{}", answer.text());
    }

    let consent =
        http::send(&Request::new("OPTIONS", &service.url("/orders")).header("WebHook-Request-Origin", "a.example"));
    assert_eq!((consent.status, consent.header_text("webhook-allowed-origin")), (200, Some("a.example")));
    let validation =
        json!([{"eventType": "Microsoft.EventGrid.SubscriptionValidationEvent", "data": {"validationCode": "c-1"}}]);
    let validated = http::send(&delivery(&service, "application/json", &validation));
    assert_eq!((validated.status, validated.json_body()), (200, json!({"validationResponse": "c-1"})));
    assert_eq!(http::send(&anonymous("/orders").body(validation.to_string())).status, 401);
    assert_eq!(kafka.read(&input), []);

    let accepted = http::send(&batch(&json!([order("1"), order("2")])));
    assert_eq!((accepted.status, accepted.json_body()), (202, json!({"accepted": 2})));
    let webhook = delivery(&service, "application/json", &json!({"orderId": "o-2"}));
    assert_eq!(http::send(&webhook.header("X-Shop-Event", "placed").header("Cookie", "session=1")).status, 202);

    // No waiting: the answers said that they are there.
    let [first, second, webhook] = &kafka.read(&input)[..] else { panic!("three records were accepted") };
    assert_eq!([first.json(), second.json()], [order("1"), order("2")]);
    let names: Vec<_> = webhook.headers.iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!((names, webhook.key_text()), (vec!["content-type", "x-shop-event"], Some("o-2".into())));
    assert_eq!(service.metric("semroute_ingress_requests_total", &[("path", "/orders"), ("status", "401")]), 3.0);
    service.stop();
    assert!(!service.log().contains(TOKEN));
}

#[test]
fn while_the_broker_is_down_the_sender_is_told_to_try_again() {
    let cluster = MockCluster::new(1).unwrap();
    let workspace = workspace();
    workspace.configure(&format!("kafka: {{brokers: \"{}\"}}", cluster.bootstrap_servers()));
    let service = workspace.start();
    let request = delivery(&service, "application/cloudevents+json", &order("1"));
    assert_eq!(http::send(&request).status, 202);

    cluster.broker_down(1).unwrap();
    let answer = http::send(&request);
    assert_eq!((answer.status, answer.header_text("retry-after")), (503, Some("1")), "{}", answer.text());
    assert!(service.get("/v1/status").text().contains("ingress_failing"));

    cluster.broker_up(1).unwrap();
    eventually("a delivery to be accepted again", || http::send(&request).status == 202);
}

#[test]
fn a_slow_broker_gets_a_sender_its_503_before_eventbridge_gives_up_unless_the_path_has_longer() {
    let cluster = MockCluster::new(1).unwrap();
    let workspace = Workspace::orders();
    workspace.configure(&format!(
        "kafka: {{brokers: \"{}\"}}
ingress:
  - {{path: /orders, topic: $PREFIX.in, verify: {{scheme: none}}}}
  - {{path: /patient, topic: $PREFIX.in, answerWithin: 50s, verify: {{scheme: none}}}}",
        cluster.bootstrap_servers()
    ));
    let service = workspace.start();
    let request = delivery(&service, "application/cloudevents+json", &order("1"));
    let patient = Request { url: service.url("/patient"), ..request.clone() };
    assert_eq!(http::send(&patient).status, 202);

    cluster.broker_round_trip_time(1, Duration::from_secs(9)).unwrap();
    let sent = Instant::now();
    expect(&request, 503, "send it again");
    assert!(sent.elapsed() < Duration::from_secs(5), "{:?}", sent.elapsed());
    expect(&patient, 202, "accepted");
}

#[test]
fn check_names_the_line_and_the_cause_of_a_vendors_faulty_keys() {
    let workspace = Workspace::orders();
    let paypal = "scheme: paypal, webhookId: w";
    for (keys, cause) in [
        ("verify: {scheme: adyen, secrets: [hunter2]}", "hex digits"),
        ("verify: {scheme: sns, hosts: [sns.example]}", "`sns` needs `topics`"),
        ("verify: {scheme: pubsub, hosts: [keys.example], audience: a}", "`pubsub` needs `serviceAccounts`"),
        (&format!("verify: {{{paypal}}}"), "`paypal` needs `hosts`"),
        (&format!("verify: {{{paypal}, hosts: ['*.paypal.example']}}"), "no wildcard"),
        (&format!("verify: {{{paypal}, hosts: [paypal.example], topics: []}}"), "only the scheme `sns`"),
        ("answerWithin: 0s, verify: {scheme: none}", "more than 0"),
    ] {
        workspace.configure(&format!("ingress:\n  - {{path: /in, topic: t, {keys}}}"));
        let output = workspace.fail(&["check", "semroute.yaml"]).expect_text(cause).expect_text("semroute.yaml:");
        assert!(!(output.stdout + &output.stderr).contains("hunter2"));
    }
    let keys = format!("{paypal}, hosts: [paypal.example], tls: {{ca: absent.pem}}");
    workspace.configure(&format!("ingress: [{{path: /in, topic: t, verify: {{{keys}}}}}]"));
    workspace.fail(&["check", "semroute.yaml"]).expect_text("ingress /in").expect_text("absent.pem");
}

#[test]
fn a_path_without_a_secret_is_refused_with_its_line() {
    let workspace = Workspace::orders();
    workspace
        .configure("ingress:\n  - {path: /in, topic: t, verify: {scheme: github, secrets: [\"${NO_SUCH_SECRET:-}\"]}}");
    workspace
        .fail(&["check", "semroute.yaml"])
        .expect_text("at least one that is not empty")
        .expect_text("semroute.yaml:");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn unsigned_headers_cannot_give_a_signed_github_body_another_meaning() {
    let (workspace, kafka) = (Workspace::orders(), Kafka::shared());
    workspace.write(
        "catalog/wrappers.yaml",
        "wrappers: [{id: github, attributes: {type: {join: [{const: gh.}, data.action]}, source: {const: /github}}}]",
    );
    workspace.edit("catalog/mappings.yaml", "com.example.order.placed", "gh.deleted");
    workspace.sign();
    workspace.configure(
        "inputs: [{topic: $PREFIX.in, wrap: github}]
ingress: [{path: /github, topic: $PREFIX.in, verify: {scheme: github, secrets: [s3cret]}}]",
    );
    let mut service = workspace.start();
    let signed = |content_type: &str, body: Value| {
        let mac = Hmac::<sha2::Sha256>::new_from_slice(b"s3cret").unwrap().chain_update(body.to_string());
        Request::new("POST", &service.url("/github"))
            .header("x-hub-signature-256", &format!("sha256={}", hex::encode(mac.finalize().into_bytes())))
            .header("content-type", content_type)
            .body(body.to_string())
    };
    let prefixes = ["ce-", "ce_", "cloudevents_"];
    for prefix in prefixes {
        let forged = [("specversion", "1.0"), ("id", "1"), ("source", "/github"), ("type", "gh.deleted")];
        let opened = signed("application/json", json!({"action": "opened"}));
        let request =
            forged.iter().fold(opened, |request, (name, value)| request.header(&format!("{prefix}{name}"), value));
        assert_eq!(http::send(&request).status, 202, "{prefix}");
    }
    let list = json!([{"specversion": "1.0", "id": "1", "source": "/github", "type": "gh.deleted"}]);
    assert_eq!(http::send(&signed("application/cloudevents-batch+json", list)).status, 415);
    assert_eq!(http::send(&signed("application/json", json!({"action": "deleted"}))).status, 202);

    kafka.wait_until_consumed(workspace.group(), &workspace.topic("in"));
    let routed: Vec<_> = kafka.read(&workspace.topic("out")).iter().map(|record| record.json()).collect();
    assert_eq!(routed, [json!({"action": "deleted"})]);
    assert_eq!(kafka.live(&workspace.topic("quarantine")).len(), prefixes.len());
    service.stop();
}

/// A path whose topic no input reads, so that what it takes is not routed as well.
fn unrouted_workspace() -> Workspace {
    let workspace = Workspace::orders();
    // A debug build takes seconds to read the largest batches.
    workspace.configure("ingress: [{path: /orders, topic: $PREFIX.raw, answerWithin: 8s, verify: {scheme: none}}]");
    workspace
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_batch_is_measured_with_the_headers_that_each_of_its_records_would_get() {
    let (workspace, kafka) = (unrouted_workspace(), Kafka::shared());
    let service = workspace.start();
    let events: Value = (0..10_000).map(|number| order(&number.to_string())).collect();
    let batch = delivery(&service, "application/cloudevents-batch+json", &events);
    let refused = http::send(&batch.clone().header("tracestate", &"a".repeat(60_000)));
    assert!(refused.status == 413 && refused.text().contains("`tracestate`"), "{}", refused.text());
    assert_eq!(kafka.read(&workspace.topic("raw")), []);

    assert_eq!(http::send(&batch.header("tracestate", &"a".repeat(512))).status, 202);
    let written = kafka.read(&workspace.topic("raw"));
    assert_eq!((written.len(), written[9999].header_text("tracestate")), (10_000, Some("a".repeat(512))));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn large_batches_at_once_are_taken_or_put_off() {
    let (workspace, kafka) = (unrouted_workspace(), Kafka::shared());
    // On a busy machine, a debug build can need over the default of 30 s to receive them all.
    workspace.configure("http: {listen: '${TEST_LISTEN:-127.0.0.1:0}', timeout: 2m}");
    let service = workspace.start();
    let mut event = order("large");
    event["data"]["notes"] = "x".repeat(750_000).into();
    let batch = delivery(&service, "application/cloudevents-batch+json", &json!(vec![event; 20]));
    let statuses: Vec<_> = std::thread::scope(|scope| {
        let senders: Vec<_> =
            (0..24).map(|_| scope.spawn(|| http::try_send(&batch).map(|answer| answer.status))).collect();
        senders.into_iter().map(|sender| sender.join().unwrap().unwrap()).collect()
    });
    assert!(statuses.contains(&202) && statuses.iter().all(|status| [202, 503].contains(status)), "{statuses:?}");
    // Every share of the budget has come back.
    eventually("one more batch to be taken", || http::send(&batch).status == 202);
    let taken = statuses.iter().filter(|status| **status == 202).count() as i64 + 1;
    let written: i64 = kafka.end_offsets(&workspace.topic("raw")).iter().sum();
    assert!(written >= 20 * taken, "{written} records of {taken} batches");
}
