//! Times and numbers as producers spell them, from the record to the normalized event.

use serde_json::{Value, json};

use super::shop::*;
use crate::{
    support::{Record, Workspace},
    trust::forge::{SNAPSHOT, read_json, resign},
};

const NEVER: &str = "9999-12-31T23:59:59Z";

fn normalizing_shop() -> Workspace {
    let workspace = shop(json!({"main": {"directory": "registry"}}));
    workspace.configure(
        "routes: [{name: placed, concept: shop:event/order-placed, topic: $PREFIX.out, payload: normalized}]",
    );
    workspace
        .write("catalog/concepts.yaml", &(workspace.read("catalog/concepts.yaml") + "      qty: {type: integer}\n"));
    std::fs::create_dir(workspace.path("registry")).unwrap();
    workspace
}

fn binding(property: &str, binding: Value) -> Value {
    json!({"bind": {"orderId": {"const": "o-1"}, property: binding}})
}

fn output(decision: &Value) -> Record {
    assert_eq!(decision["outcome"], "routed", "{decision}");
    Record::from_json(&decision["outputs"][0])
}

#[test]
fn a_value_is_read_as_it_was_meant_or_held_with_the_cause() {
    let from = |step: &str, operand: &str| json!({"from": "data.v", step: operand});
    let cases = [
        ("qty", json!("data.v"), json!("0089"), Ok(json!(89))),
        ("qty", json!("data.v"), json!("1,234"), Err("\"1,234\" is no integer")),
        ("total", from("decode", "base64-integer"), json!("B88="), Ok(json!("1999"))),
        ("total", from("decode", "base64-integer"), json!(1999), Err("1999 is no text")),
        ("paidAt", from("time", "%d/%m/%Y"), json!("09/03/25"), Err("no time in the format `%d/%m/%Y`")),
        ("paidAt", from("time", "%b %e %H:%M:%S %Y %Z"), json!("Dec 31 23:59:59 9999 GMT"), Ok(json!(NEVER))),
        ("paidAt", from("time", "%b %e %H:%M:%S %Y %Z"), json!("Mar  9 08:15:42 2025 CST"), Err("no time in the")),
        ("paidAt", json!("data.v"), json!(NEVER), Ok(json!(NEVER))),
    ];
    let workspace = normalizing_shop();
    let (mut mappings, mut records) = (json!({}), Vec::new());
    for (index, (property, source, value, _)) in cases.iter().enumerate() {
        let kind = format!("case-{index}");
        mappings[&kind] = binding(property, source.clone());
        records.push(event(&workspace, &kind, json!({"v": value}).to_string()));
    }
    map(&workspace, mappings);
    let decisions = workspace.explain(&records);
    assert_eq!(decisions.len(), cases.len());
    for ((property, .., expected), decision) in cases.iter().zip(decisions) {
        match expected {
            Ok(value) => assert_eq!(output(&decision).data()[property], *value),
            Err(words) => {
                assert_eq!(decision["reason"], "normalization_failed", "{decision}");
                assert!(decision["detail"].as_str().unwrap().contains(words), "{decision}");
            }
        }
    }
}

#[test]
fn never_is_a_timestamp_in_avro_and_protobuf() {
    let workspace = normalizing_shop();
    let field = json!({"name": "at", "type": {"type": "long", "logicalType": "timestamp-millis"}});
    let avro = json!({"type": "record", "name": "Order", "fields": [field]}).to_string();
    let proto = r#"syntax = "proto3"; import "google/protobuf/timestamp.proto";
        message Order { google.protobuf.Timestamp at = 1; }"#;
    store(&workspace, &[version("avro", 1, 1, &avro), with(version("proto", 1, 2, proto), "schemaType", "PROTOBUF")]);
    // A logical type has said what the number means, so the step leaves the time alone.
    let bind = binding("paidAt", json!({"from": "data.at", "time": "epoch-seconds"}))["bind"].clone();
    let mapping = |subject| with(allowing(subject, 1), "bind", bind.clone());
    map(&workspace, json!({"avro": mapping("avro"), "proto": mapping("proto")}));
    let varint = |number: u64| {
        let mut bytes = Vec::new();
        prost::encoding::encode_varint(number, &mut bytes);
        bytes
    };
    let records = [
        event(&workspace, "avro", framed(1, &varint(2 * 253_402_300_799_000))),
        event(&workspace, "proto", framed(2, &[&b"\x00\x0a\x07\x08"[..], &varint(253_402_300_799)].concat())),
    ];
    let times: Vec<_> = workspace.explain(&records).iter().map(|one| output(one).data()["paidAt"].clone()).collect();
    assert_eq!(times, [NEVER; 2]);
}

#[test]
fn a_wrapper_writes_its_time_as_rfc_3339() {
    let workspace = Workspace::orders();
    let attributes = "{type: {const: plain}, source: {const: /shop}, time: data.at}";
    workspace.write("catalog/wrappers.yaml", &format!("wrappers: [{{id: plain, attributes: {attributes}}}]"));
    workspace.configure("inputs: [{topic: $PREFIX.in, wrap: plain}]");
    map(&workspace, json!({"plain": {}}));
    let (sent, written): (Vec<_>, Vec<_>) = [
        ("2025-03-09T08:15:42+0200", "2025-03-09T06:15:42Z"),
        ("2025-03-09 08:15:42Z", "2025-03-09T08:15:42Z"),
        ("2025-03-09T08:15:42+01:00[Europe/Paris]", "2025-03-09T07:15:42Z"),
        ("2025-03-09T08:15:42.500+02:00", "2025-03-09T08:15:42.500+02:00"),
        (NEVER, NEVER),
    ]
    .map(|(at, time)| (Record::to(&workspace.topic("in")).value(json!({"at": at}).to_string()), time))
    .into_iter()
    .unzip();
    let times: Vec<_> = workspace.explain(&sent).iter().map(|one| output(one).attribute("time").unwrap()).collect();
    assert_eq!(times, written);
}

#[test]
fn a_format_that_can_read_nothing_fails_check_and_still_loads_from_a_snapshot() {
    let workspace = normalizing_shop();
    map(&workspace, json!({"paid": binding("paidAt", json!({"from": "data.at", "time": ["%b %e %Y", "%F"]}))}));
    for file in ["catalog/mappings.yaml", SNAPSHOT] {
        workspace.edit(file, "%b %e %Y", "%b %e %T");
    }
    let failure = workspace.fail(&["check", "catalog"]);
    failure.expect_text("mappings.yaml").expect_text("`%b %e %T` can read no time").expect_text("no year");

    resign(&workspace, SNAPSHOT, "board", json!({}));
    assert!(read_json(&workspace, SNAPSHOT)["content"].to_string().contains("%b %e %T"));
    let decisions = workspace.explain(&[event(&workspace, "paid", r#"{"at":"2025-03-09"}"#)]);
    assert_eq!(output(&decisions[0]).data()["paidAt"], "2025-03-09T00:00:00Z");

    workspace.edit("semroute.yaml", "payload: normalized", "key: {from: data.at, time: '%H:%M'}");
    workspace.try_run(&["check", "semroute.yaml"]).expect_text("`%H:%M` can read no time");
}
