//! What a viewer gets of held events, from the API and on screen.

use std::collections::BTreeSet;

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::*;
use crate::{
    support::{Browser, Kafka, Record, Request, Response, Service, StandIn, Workspace, eventually, http, run},
    triggers::set_triggers,
};

const MARKER: &str = "zq7marker";
const PLACES: [&str; 6] = ["payload", "orderkey", "kafkakey", "header", "subject", "extension"];

/// An event with the marker, followed by the place's name, in every place.
fn marked(topic: &str, number: usize, event_type: &str) -> Record {
    let [payload, order_key, key, header, subject, extension] = PLACES.map(|place| format!("{MARKER}-{place}"));
    let event = json!({
        "specversion": "1.0", "id": number.to_string(), "source": "/shop", "type": event_type,
        "subject": subject, "tenant": extension, "data": {"orderId": payload, "customer": order_key},
    });
    Record::event(topic, event).key(key).header("x-customer", header)
}

fn ask(service: &Service, token: &str, method: &str, path: &str, body: &Value) -> Response {
    let request = Request::new(method, &service.url(path)).header("authorization", &format!("Bearer {token}"));
    http::send(&if body.is_null() { request } else { request.body(body.to_string()) })
}

#[track_caller]
fn get(service: &Service, token: &str, path: &str) -> Value {
    let answer = ask(service, token, "GET", path, &Value::Null);
    assert_eq!(answer.status, 200, "{path}: {}", answer.text());
    answer.json_body()
}

/// Whether the marker is there, as text or in base64 at any alignment.
fn has_marker(text: &str) -> bool {
    text.contains(MARKER) || (0..3).any(|skip| text.contains(&BASE64_STANDARD.encode(&MARKER[skip..skip + 6])))
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn a_viewer_sees_counts_and_causes_and_nothing_of_a_held_event() {
    let (workspace, kafka) = (Workspace::orders(), Kafka::shared());
    let input = workspace.topic("in");
    kafka.create_topic(&input, 1);
    // Each of these has a cause quote one place of the event.
    let near_misses = ["data.orderId", "subject", "tenant", "header.x-customer", "kafka.key"];
    let mappings = near_misses.iter().enumerate().map(|(number, field)| {
        format!(
            "\n  - {{id: near-{number}, match: {{type: near.{number}, {field}: other}}, concept: 'shop:event/order-placed', \
             relation: exactMatch, bind: {{orderId: data.orderId}}}}"
        )
    });
    workspace.write("catalog/near.yaml", &format!("mappings:{}", mappings.collect::<String>()));
    workspace.sign();
    let echo = StandIn::start(|request| {
        let order_id = request.json_body()["data"]["orderId"].to_string();
        Response::new(if request.url == "/refusing" { 422 } else { 503 }, format!("no order {order_id}"))
    });
    let hook =
        |name: &str| format!("{{name: {name}, route: placed, webhook: {{url: '{}'}}}}", echo.url(&format!("/{name}")));
    set_triggers(&workspace, &[&hook("refusing"), &hook("failing")]);
    workspace.configure(&http_with_roles());
    workspace.configure("inputs: [{topic: $PREFIX.in, order: {by: data.customer}}]");
    let placed = "com.example.order.placed";
    let mut records = vec![marked(&input, 0, placed), marked(&input, 1, placed).value(format!("{{{MARKER}"))];
    records.extend((0..near_misses.len()).map(|number| marked(&input, 2 + number, &format!("near.{number}"))));
    records.push(marked(&input, 9, placed));
    kafka.produce(&records);
    let mut service = workspace.start();
    eventually("all to be held, and a trigger to fail", || {
        get(&service, FULL, "/v1/quarantine")["held"] == 6
            && get(&service, FULL, "/v1/dead-letters")["held"] == 2
            && get(&service, FULL, "/v1/status")["problems"].to_string().contains("trigger_failing")
    });

    no_operation_shows_the_marker(&service);
    counts_and_causes_are_the_same(&service, &input);
    run(workspace.command(&["status"]).env("TEST_LISTEN", &service.address)).expect_text("no order");
    the_console_offers_another_token(&service, &input);
    service.stop();
    assert!(!service.log().contains("hunter2"));
}

/// Asks every operation of the OpenAPI document with both tokens, and each `q` for the marker.
fn no_operation_shows_the_marker(service: &Service) {
    let document = get(service, VIEWER, "/v1/openapi.json");
    let (mut shown, mut closed, mut searchable) = (String::new(), Vec::new(), Vec::new());
    let mut showing = BTreeSet::new();
    for (template, methods) in document["paths"].as_object().unwrap() {
        for (method, operation) in methods.as_object().unwrap() {
            let is_concept = template.starts_with("/v1/concepts");
            let id = if is_concept { "shop:event/order-placed" } else { "urn:example:registry:shop" };
            let (method, mut path) = (method.to_uppercase(), template.replace("{id}", id));
            let takes = |name: &str| operation["parameters"].as_array().unwrap().iter().any(|one| one["name"] == name);
            path.extend(takes("text").then_some("?text=order"));
            let body = &operation["requestBody"]["content"]["application/json"]["example"];
            // The full token asks first, so that whatever the server caches has the marker.
            let [full, viewer] = [FULL, VIEWER].map(|token| ask(service, token, &method, &path, body));
            assert!(![401, 403].contains(&full.status), "{path}");
            assert!(!has_marker(&viewer.text()), "{path} shows a viewer {}", viewer.text());
            showing.extend(has_marker(&full.text()).then_some(template.as_str()));
            shown += &full.text();
            if operation["security"][0]["token"] == json!(["viewer"]) {
                assert_eq!(viewer.status, full.status, "{path}");
            } else {
                let error = &viewer.json_body()["error"];
                assert_eq!((viewer.status, &error["code"]), (403, &json!("forbidden")), "{path}");
                assert!(error["message"].as_str().unwrap().contains("`dashboards`"));
                assert_eq!(operation["security"][0]["token"], json!(["full"]));
                closed.push(template.as_str());
            }
            if takes("q") {
                let [full, viewer] = [FULL, VIEWER].map(|token| get(service, token, &format!("{path}?q={MARKER}")));
                assert_eq!(viewer["total"].as_u64().unwrap_or(0), 0, "{path} confirms a viewer's guess");
                searchable.extend((full["total"].as_u64() > Some(0)).then_some(template.as_str()));
            }
        }
    }
    for place in PLACES {
        assert!(shown.contains(&format!("{MARKER}-{place}")), "the full token is shown no {place}");
    }
    let held = ["/v1/dead-letters", "/v1/dead-letters/causes", "/v1/quarantine", "/v1/quarantine/causes"];
    assert_eq!(Vec::from_iter(showing), [&held[..], &["/v1/quarantine/keys", "/v1/status"]].concat());
    assert_eq!((closed, searchable), (vec!["/v1/explain"], vec!["/v1/quarantine/keys"]));
    assert!(!has_marker(&service.get("/metrics").text()));
}

fn counts_and_causes_are_the_same(service: &Service, input: &str) {
    for path in ["/v1/quarantine/causes", "/v1/dead-letters/causes"] {
        let [full, viewer] = [FULL, VIEWER].map(|token| get(service, token, path));
        let told = |page: &Value| {
            let members = ["cause", "reason", "type", "topic", "trigger", "count", "remedy", "steps"];
            let each = page["items"].as_array().unwrap().iter().map(|cause| members.map(|name| cause[name].clone()));
            json!([page["held"], page["reasons"], each.collect::<Vec<_>>()])
        };
        assert_eq!(told(&viewer), told(&full));
        assert_eq!([&viewer["withheld"], &full["withheld"]], [true, false]);
    }
    let unmapped = &get(service, VIEWER, "/v1/quarantine?type=near.0")["items"][0]["detail"];
    assert!(unmapped.as_str().unwrap().starts_with("No mapping matches this event of type `near.0`. The details"));
    let follower = &get(service, VIEWER, "/v1/quarantine?reason=earlier_event_held")["items"][0];
    assert!(follower["detail"].as_str().unwrap().contains(&format!("has yet to get {input}/0/2")), "{follower}");
    assert_eq!(get(service, VIEWER, "/v1/quarantine/keys?q=near.0")["total"], 1);
}

fn the_console_offers_another_token(service: &Service, input: &str) {
    let browser = Browser::at(&service.url("/"));
    let sign_in = |token| {
        browser.fill("dialog[open] input", token);
        browser.press("Enter");
    };
    let shows_no_marker = || assert!(!has_marker(&browser.texts("body").concat()));
    sign_in(VIEWER);
    browser.sees_only(".tile[data-key='Held now'] strong", &["6"]);
    browser.sees("#problems .problem", "The trigger failing cannot deliver");
    browser.open("#concepts");
    browser.sees("#view", "order placed");
    browser.open("#trust");
    browser.sees("#view", "urn:example:registry:shop");
    browser.open("#explain");
    browser.sees(".withheld", "Explain needs another token");
    browser.sees_only("textarea", &[]);
    browser.screenshot("viewer-explain");
    browser.open("#dead-letters?trigger=refusing");
    browser.sees(".entry .withheld", "Samples need another token");
    shows_no_marker();

    browser.open("#quarantine?q=near.0");
    browser.sees("[aria-label='Blocked keys'] tbody tr", "needs another token");
    browser.sees(".mending li", "Draft a mapping");
    browser.sees(".entry .facts", &format!("{input}/0/2"));
    browser.sees(".entry .withheld", "Samples need another token");
    browser.sees_only("#view .notice.bad", &[]);
    shows_no_marker();
    browser.screenshot("viewer-quarantine");

    browser.click("text=Use another token");
    sign_in(FULL);
    browser.sees_only(".detail h2", &["near.0"]);
    browser.sees(".entry pre", &format!("{MARKER}-header"));
    browser.sees("[aria-label='Blocked keys'] tbody tr", &format!("{MARKER}-orderkey"));
    browser.sees_only(".withheld", &[]);
}
