//! What AWS's Java serializer writes is read, and its deserializer reads what typed routes write.

use base64::prelude::*;
use serde_json::{Value, json};

use super::stand_in::{Glue, registries};
use crate::{
    payloads::shop::{Expect::*, *},
    support::{Record, Workspace, java, repository, run_with_input},
};

/// By name they are Aisle, Order, Order.Line, Order.TagsEntry, Order.Zone and Refund.
const PROTO: &str = r#"syntax = "proto3"; package shop; import "google/protobuf/timestamp.proto";
message Refund { string orderId = 1; sint32 cents = 2; }
message Order {
  message Zone { string orderId = 1; bool far = 2; }
  message Line { string orderId = 1; int32 qty = 2; }
  string orderId = 1; map<string, int32> tags = 2; optional int32 rank = 3; google.protobuf.Timestamp at = 4;
}
message Aisle { string orderId = 1; }"#;

fn by_aws(glue: &Glue, workspace: &Workspace, jobs: &[Value]) -> Vec<String> {
    let mut command = java("GLUE_JARS");
    glue.confine(&mut command, workspace).arg(repository("tests/peers/GlueSerde.java")).arg(&glue.url);
    let output = run_with_input(&mut command, jobs.iter().map(|job| format!("{job}\n")).collect::<String>());
    let lines: Vec<_> = output.expect_status(0).stdout.lines().map(str::to_owned).collect();
    assert_eq!(lines.len(), jobs.len(), "{lines:?}");
    lines
}

#[test]
#[ignore = "needs Python and Glue: run scripts/test"]
fn what_aws_serializes_is_read_live_and_from_a_pulled_copy() {
    let (glue, workspace) = (Glue::start(), shop(registries()));
    let job = |topic: &str, format: &str, schema: &str, value: &str| json!({"topic": topic, "format": format, "schema": schema, "value": value});
    let proto =
        |message, rest| with(job("proto", "PROTOBUF", PROTO, &format!("orderId: 'o-1' {rest}")), "message", message);
    let order = json!({"orderId": "o-1"});
    let json_schema = r#"{"type":"object","properties":{"orderId":{"type":"string"}},"required":["orderId"]}"#;
    let envelope = json!({"specversion": "1.0", "id": "1", "source": "/shop", "type": "envelopes", "data": order});
    let whole = json!({"orderId": "o-1", "tags": {"a": 2}, "rank": 0, "at": "1970-01-01T00:01:00Z"});
    let written = [
        (job("avro", "AVRO", ORDER, &order.to_string()), "Order", order.clone()),
        (job("json", "JSON", json_schema, &order.to_string()), "", order.clone()),
        (job("envelopes", "JSON", r#"{"type":"object","required":["id"]}"#, &envelope.to_string()), "", order.clone()),
        (proto("Aisle", ""), "shop.Aisle", order.clone()),
        (proto("Order", "tags {key: 'a' value: 2} rank: 0 at {seconds: 60}"), "shop.Order", whole),
        (proto("Order.Line", "qty: 3"), "shop.Order.Line", with(order.clone(), "qty", 3)),
        (proto("Order.Zone", "far: true"), "shop.Order.Zone", with(order.clone(), "far", true)),
        (proto("Refund", "cents: -5"), "shop.Refund", with(order.clone(), "cents", -5)),
    ];
    let both = |(job, ..): &(Value, _, _)| ["NONE", "ZLIB"].map(|kind| with(job.clone(), "compression", kind));
    let values = by_aws(&glue, &workspace, &written.iter().flat_map(both).collect::<Vec<_>>());
    let values: Vec<_> = values.iter().map(|value| BASE64_STANDARD.decode(value).unwrap()).collect();
    assert!(values.chunks(2).all(|pair| pair[0][..2] == [3, 0] && pair[1][..2] == [3, 5]));

    // Each record is also its own key, and matches only if its schema's names and both payloads are read right.
    let (mut mappings, mut cases) = (json!({}), Vec::new());
    for (place, ((job, name, data), pair)) in written.iter().zip(values.chunks(2)).enumerate() {
        let topic = job["topic"].as_str().unwrap();
        let kind = if topic == "envelopes" { topic.to_owned() } else { format!("case-{place}") };
        let name = if name.is_empty() { json!({"exists": false}) } else { json!(name) };
        let conditions =
            json!({"schema.subject": topic, "schema.name": name, "data.orderId": "o-1", "kafka.key.orderId": "o-1"});
        mappings[&kind] = with(allowing(topic, 1), "match", conditions);
        for (value, avro_key) in pair.iter().zip(&values) {
            let record = match topic {
                "envelopes" => Record::to(&workspace.topic("in")).value(value.clone()).key(avro_key.clone()),
                _ => event(&workspace, &kind, value.clone()).key(value.clone()),
            };
            cases.push((record, Routed(data.clone())));
        }
    }
    mappings["lines"] = allowing("proto", ">=1");
    mappings["lines"]["allowedSchemas"][0]["message"] = json!("shop.Order.Line");
    cases.extend([
        (event(&workspace, "lines", values[11].clone()), Routed(with(order, "qty", 3))),
        (event(&workspace, "lines", values[13].clone()), Held("schema_not_allowed", "message shop.Order.Zone")),
        (event(&workspace, "lines", values[1].clone()), Held("schema_not_allowed", "names avro version 1 (Avro)")),
    ]);
    map(&workspace, mappings);
    let records: Vec<_> = cases.iter().map(|(record, _)| record.clone()).collect();
    let live = glue.explain(&workspace, &records);

    glue.run(&workspace, &["schemas", "pull", "registry"]).expect_status(0).expect_text("4 version(s) of 4 subject(s)");
    workspace.configure("schemaRegistries: {main: {directory: registry, framing: glue}}");
    assert_decisions(&workspace, &cases);
    assert_eq!(live, workspace.explain(&records));
}

#[test]
#[ignore = "needs Python and Glue: run scripts/test"]
fn aws_deserializes_what_typed_routes_write() {
    let (glue, workspace) = (Glue::start(), shop(registries()));
    let concepts = workspace.read("catalog/concepts.yaml");
    let properties = "      orderId: {type: string, required: true, number: 1}
      paidAt: {type: timestamp, number: 2}
      area: {type: object, number: 3, properties: {zip: {type: integer, number: 1}}}\n";
    workspace
        .write("catalog/concepts.yaml", &format!("{}{properties}", concepts.split("      orderId").next().unwrap()));
    map(&workspace, json!({"placed": {"bind": {"orderId": "data.orderId", "paidAt": "data.at", "area": "data.area"}}}));
    let route = |format: &str| json!({"name": format, "concept": "shop:event/order-placed", "topic": format, "payload": "normalized", "format": format});
    workspace.configure(&format!("routes: {}", json!(["avro", "protobuf", "json-schema"].map(route))));

    glue.run(&workspace, &["schemas", "register", "--dry-run"]).expect_status(0).expect_text("Glue checks only when");
    assert_eq!(glue.control(json!({}))["versions"], json!([]));
    let registered = glue.run(&workspace, &["schemas", "register", "--json"]).expect_status(0).json();
    let stored = glue.control(json!({}))["versions"].take();
    let data = json!({"orderId": "o-1", "at": "1970-01-01T00:01:00Z", "area": {"zip": 7}});
    let decision = glue.explain(&workspace, &[event(&workspace, "placed", data.to_string())]).remove(0);
    let typed = [0, 1, 2].map(|route| &decision["outputs"][route]["typed"]);
    for (place, subject) in ["avro", "protobuf", "json-schema"].into_iter().enumerate() {
        assert_eq!([&registered[place]["subject"], &stored[place]["name"]], [subject; 2]);
        assert_eq!([&registered[place]["id"], &typed[place]["id"]], [&stored[place]["id"]; 2]);
    }
    let read = by_aws(&glue, &workspace, &typed.map(|typed| json!({"base64": typed["base64"]})));
    assert_eq!(
        read,
        [
            r#"{"area": {"zip": 7}, "orderId": "o-1", "paidAt": 60000000}"#,
            r#"example.shop.event.OrderPlaced orderId: "o-1" paidAt { seconds: 60 } area { zip: 7 }"#,
            r#"{"area":{"zip":7},"orderId":"o-1","paidAt":"1970-01-01T00:01:00Z"}"#,
        ]
    );

    // A further version is pending until Glue has checked it.
    let register = ["schemas", "register", "--route", "avro", "--json"];
    workspace.edit("catalog/concepts.yaml", "status: stable", "status: stable\n    governance: {recordRevision: 0}");
    let verdicts = [("AVAILABLE", "promised", "registered"), ("FAILURE", "swore", "incompatible")];
    for (revision, (verdict, wording, state)) in verdicts.into_iter().enumerate() {
        let [old, new] = [revision, revision + 1].map(|revision| format!("recordRevision: {revision}"));
        workspace.edit("catalog/concepts.yaml", &old, &new);
        glue.control(json!({"verdict": verdict}));
        workspace.edit("catalog/concepts.yaml", " to buy", &format!(" and {wording} to buy"));
        workspace.sign();
        for _ in 0..2 {
            assert_eq!(glue.run(&workspace, &register).json()[0]["state"], state);
        }
    }
    assert_eq!(glue.control(json!({}))["versions"].as_array().unwrap().len(), 5, "a refused version is stored once");
    glue.run(&workspace, &["check"]).expect_status(1).expect_text("status FAILURE");
    workspace.configure(&format!("routes: [{}]", with(route("avro"), "subject", "a/b")));
    glue.run(&workspace, &["check"]).expect_status(1).expect_text("a name in Glue has");
    workspace.configure(&format!("routes: [{}]", with(route("avro"), "subject", "new")));
    glue.control(json!({"denied": ["CreateSchema"]}));
    let denied = glue.run(&workspace, &register).expect_status(1).expect_text("glue:CreateSchema");
    assert_eq!(denied.json()[0]["state"], "unavailable");
}
