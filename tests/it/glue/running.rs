//! A router on a Glue registry, and the commands beside it.

use serde_json::{Value, json};

use super::stand_in::{Glue, compressed, log_in, registries};
use crate::{
    payloads::shop::*,
    support::{Kafka, Record, Response, Service, StandIn, eventually},
};

const BUYER: &str = r#"{"type":"record","name":"Order","fields":[
    {"name":"orderId","type":"string"},{"name":"email","type":"string"},{"name":"phone","type":"long"}]}"#;

/// The order `o-1` of a [`BUYER`].
fn bought_by(email: &str, phone: u64) -> Vec<u8> {
    let mut body = [O_1, &[2 * email.len() as u8], email.as_bytes()].concat();
    prost::encoding::encode_varint(2 * phone, &mut body);
    body
}

#[test]
#[ignore = "needs Kafka and Python: run scripts/test"]
fn events_are_routed_held_erased_and_released_through_a_rotation_of_keys() {
    let (kafka, glue, workspace) = (Kafka::shared(), Glue::start(), shop(registries()));
    let hook = StandIn::start(|_| Response::new(204, ""));
    workspace.configure(&format!(
        "guarantee: exactly-once
inputs: [{{topic: $PREFIX.in}}, {{topic: $PREFIX.plain}}]
routes:
  - {{name: placed, concept: shop:event/order-placed, topic: $PREFIX.out}}
  - {{name: clean, concept: shop:event/order-placed, topic: $PREFIX.clean, payload: normalized, personal: omit, format: avro}}
triggers: [{{name: hook, route: clean, webhook: {{url: '{}'}}}}]",
        hook.url("/")
    ));
    let concepts = workspace.read("catalog/concepts.yaml") + "      email: {type: string, personal: true}\n";
    workspace.write("catalog/concepts.yaml", &concepts);
    let bind = json!({"orderId": "data.orderId", "email": "data.email"});
    map(&workspace, json!({"placed": with(allowing("orders", ">=1"), "bind", bind)}));
    let first = glue.add("shop", "orders", BUYER, "AVAILABLE");
    let envelopes = json!({"registry": "shop", "name": "envelopes", "format": "JSON", "text": "{}"});
    let envelopes = glue.control(json!({"add": [envelopes]}))["versions"][1]["id"].take();
    let [input, out, quarantine] = ["in", "out", "quarantine"].map(|name| workspace.topic(name));
    kafka.create_topic(&input, 1);
    kafka.create_topic(&workspace.topic("plain"), 1);
    let mut service = Service::spawn(&mut glue.command(&workspace, &["run"]));
    service.wait_until_ready();
    let record = |kind, id: &str, email, phone| event(&workspace, kind, compressed(id, &bought_by(email, phone)));

    let sent = record("placed", &first, "ann@example.com", 1);
    kafka.produce(std::slice::from_ref(&sent));
    assert_eq!(kafka.wait_for(&out, 1)[0].value, sent.value);
    let clean = kafka.wait_for(&workspace.topic("clean"), 1).remove(0).value.unwrap();
    assert!(clean.starts_with(&[3, 0]) && clean[18..] == *b"\x06o-1\0\0", "{clean:?}");
    let delivered = eventually("the webhook's call", || hook.requests().pop()).json_body();
    assert_eq!(delivered["data"], json!({"orderId": "o-1"}));

    let second = glue.add("shop", "orders", &BUYER.replace("Order", "Order2"), "AVAILABLE");
    glue.control(json!({"keys": {"AKIASECOND": "second-secret"}}));
    kafka.produce(&[record("placed", &second, "bob@example.com", 2), sent]);
    let status = |service: &Service| service.get("/v1/status").text();
    eventually("the refused login to be told", || status(&service).contains("UnrecognizedClientException"));
    assert_eq!(kafka.read(&out).len(), 1);
    log_in(&workspace, "AKIASECOND", "second-secret");
    kafka.wait_for(&out, 3);
    eventually("the status to clear", || !status(&service).contains("registry_unavailable"));
    assert!(kafka.read(&quarantine).is_empty());

    let whole = |email: &str| {
        let data = json!({"orderId": "o-1", "email": email});
        let event = json!({"specversion": "1.0", "id": email, "source": "/shop", "type": "whole", "data": data});
        Record::to(&input).value(compressed(envelopes.as_str().unwrap(), event.to_string().as_bytes()))
    };
    let kept = whole("dee@example.com");
    kafka.produce(&[
        record("late", &first, "cy@example.com", 3),
        whole("cy@example.com"),
        record("late", &first, "eve@example.com", 4915112345678),
        record("late", &first, "dee@example.com", 4),
        kept.clone(),
    ]);
    assert_eq!(kafka.wait_for(&quarantine, 5)[4].value, kept.value, "it is held as it came");
    for text in ["cy@example.com", "4915112345678"] {
        glue.run(&workspace, &["erase", "--contains", text, "--yes"]).expect_status(0);
    }
    assert_eq!(kafka.live(&quarantine).len(), 2);
    kafka.produce(&[Record::to(&workspace.topic("plain")).value(compressed(&first, &bought_by("fay@example.com", 5)))]);
    glue.run(&workspace, &["discover", "--out", "draft.yaml"]).expect_status(0);
    let draft = workspace.read("draft.yaml");
    assert!(
        ["type: whole", "orders", "allowedSchemas", "email: data.email"].iter().all(|words| draft.contains(words)),
        "{draft}"
    );

    let mapping = |kind: &str, subject| {
        let own = with(with(allowing(subject, 1), "id", kind), "match", json!({"type": kind}));
        let own = with(with(own, "concept", "shop:event/order-placed"), "relation", "exactMatch");
        with(own, "bind", json!({"orderId": "data.orderId"}))
    };
    let mappings: Value = json!([mapping("late", "orders"), mapping("whole", "envelopes")]);
    workspace.write("catalog/more.yaml", &format!("mappings: {mappings}"));
    let preview = glue.run(&workspace, &["preview", "catalog", "--json"]).expect_status(0).json().remove(0);
    assert_eq!(preview["held"]["released"], 2, "{preview}");
    workspace.sign();
    kafka.wait_for(&out, 5);

    glue.control(json!({"denied": ["GetRegistry", "GetSchemaVersion"]}));
    eventually("the probe to fail while all is cached", || status(&service).contains("about its health"));
    assert!(!service.log().contains("-secret"));
    service.stop();
}
