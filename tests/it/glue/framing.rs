//! Glue's framing and its zlib, against a pulled copy.

use base64::prelude::*;
use serde_json::{Value, json};

use super::stand_in::{compressed, plain};
use crate::{
    payloads::shop::{Expect::*, *},
    support::{Record, Workspace},
};

const AVRO: &str = "00000000-0000-4000-8000-000000000001";
const PROTO: &str = "00000000-0000-4000-8000-000000000002";
const JSON: &str = "00000000-0000-4000-8000-000000000003";
const CLOSED: &str = "00000000-0000-4000-8000-000000000004";

fn offline() -> Workspace {
    let workspace = shop(json!({"main": {"directory": "registry", "framing": "glue"}}));
    let version = |subject: &str, id: &str, format: &str, schema: &str| json!({"subject": subject, "version": 1, "schemaVersionId": id, "schemaType": format, "schema": schema});
    let proto = "syntax = 'proto3'; message Order { string orderId = 1; map<string, string> a = 2; }";
    let closed = r#"{"propertyNames": {"enum": ["specversion", "id", "source", "type", "data"]}}"#;
    store(
        &workspace,
        &[
            version("avro", AVRO, "AVRO", ORDER),
            version("proto", PROTO, "PROTOBUF", proto),
            version("json", JSON, "JSON", r#"{"type": "object"}"#),
            version("closed", CLOSED, "JSON", closed),
        ],
    );
    workspace
}

#[test]
fn a_broken_frame_or_stream_gets_its_reason() {
    let workspace = offline();
    workspace.write("catalog/raw.avsc", r#"{"type":"fixed","name":"Raw","size":18}"#);
    let eased = with(allowing("avro", 1), "validation", "warn");
    map(&workspace, json!({"any": {}, "eased": eased, "raw": {"allowedSchemas": [{"file": "raw.avsc"}]}}));
    let (any, whole) = (|value: &[u8]| event(&workspace, "any", value), compressed(AVRO, O_1));
    let mut wrong_sum = whole.clone();
    *wrong_sum.last_mut().unwrap() ^= 1;
    let padded = |size: usize| compressed(JSON, &[b"{}", &*vec![b' '; size - 2]].concat());
    let bomb = compressed(AVRO, &vec![0; (16 << 20) + 1]);
    let mut cases = vec![
        (any(&whole), order_1()),
        (any(&whole).header("__value_schema_id", framed(7, b"")), order_1()),
        (any(&[&whole, &b"x"[..]].concat()), Held("schema_violation", "bytes follow the compressed ones")),
        (any(&wrong_sum), Held("schema_violation", "does not inflate")),
        (any(&[&whole[..18], O_1].concat()), Held("schema_violation", "does not inflate")),
        (any(&compressed(AVRO, b"\x06o")), Held("schema_violation", "avro version 1")),
        (any(&bomb), Held("event_too_large", "inflates to more than 16 MiB")),
        (event(&workspace, "eased", bomb), Held("event_too_large", "inflates to more than 16 MiB")),
        (any(&padded(1 << 20)), Routed(json!({}))),
        (any(&plain(PROTO, b"\x00\x0a\x03o-1")), Routed(json!({"orderId": "o-1", "a": {}}))),
        (any(&plain(PROTO, b"\x01")), Held("schema_violation", "out of range")),
        (any(&compressed(PROTO, b"\x02")), Held("schema_violation", "out of range")),
        (any(&plain(PROTO, b"")), Held("schema_violation", "")),
        (any(&plain(&AVRO.replace('1', "9"), O_1)), Held("schema_unknown", "has no schema version id 00000000-")),
        (event(&workspace, "raw", [&[3, 5][..], &[0; 16]].concat()), Routed(json!("AwUAAAAAAAAAAAAAAAAAAAAA"))),
    ];
    let why = |length| if length < 18 { "the frame is short" } else { "does not inflate" };
    cases.extend((2..whole.len()).map(|length| (any(&whole[..length]), Held("schema_violation", why(length)))));
    assert_decisions(&workspace, &cases);
}

#[test]
fn an_event_that_is_compressed_as_a_whole_is_routed_as_if_it_were_not() {
    let workspace = offline();
    map(&workspace, json!({"json": allowing("json", 1), "closed": allowing("closed", 1)}));
    let envelope = |kind: &str| {
        json!({"specversion": "1.0", "id": "1", "source": "/s", "type": kind, "data": {"orderId": "o-1"}}).to_string()
    };
    let records = |frame: fn(&str, &[u8]) -> Vec<u8>| {
        let record = |id, kind| Record::to(&workspace.topic("in")).value(frame(id, envelope(kind).as_bytes()));
        let marked = record(JSON, "json").header("content-type", "application/cloudevents+json").header("x", "y");
        [marked.key("k"), record(CLOSED, "closed"), record(JSON, "closed"), record(JSON, "unmapped")]
    };
    let decisions = workspace.explain(&records(compressed));
    assert_eq!(decisions, workspace.explain(&records(plain)));
    let reasons: Value = decisions.iter().map(|decision| decision["reason"].clone()).collect();
    assert_eq!(reasons, json!([null, null, "schema_not_allowed", "semantic_mapping_missing"]));
    let [open, closed] = [0, 1].map(|place| Record::from_json(&decisions[place]["outputs"][0]));
    assert!(open.value.unwrap().starts_with(&plain(JSON, br#"{"specversion""#)));
    assert_eq!(closed.value, records(plain)[1].value);
    assert!(closed.header_text("ce_semantictype").is_some());

    workspace.configure("schemaRegistries: {main: {directory: registry}}");
    assert_eq!(workspace.explain(&records(compressed))[0]["reason"], "event_malformed");
}

#[test]
fn a_wrapper_reads_compressed_values_and_keys() {
    let workspace = offline();
    let wrappers = "wrappers:
  - {id: one, attributes: {type: schema.subject, source: {const: /s}, id: kafka.key.orderId}}
  - {id: lines, each: data.lines, attributes: {type: {const: avro}, source: parent.shop}}";
    workspace.write("catalog/wrappers.yaml", wrappers);
    workspace.configure("inputs: [{topic: one, wrap: one}, {topic: lines, wrap: lines}]");
    map(&workspace, json!({"avro": {}}));
    let one = Record::to("one").value(compressed(AVRO, O_1));
    let keyed = one.clone().key(compressed(AVRO, b"\x02k"));
    let cut = one.key(&compressed(AVRO, b"\x02k")[..22]);
    assert_eq!(workspace.explain(std::slice::from_ref(&keyed))[0]["id"], "k");
    let lines = Record::to("lines").value(compressed(JSON, br#"{"shop": "/s", "lines": [{"orderId": "o-1"}]}"#));
    let held = Held("payload_unreadable", "the key cannot be decoded");
    assert_decisions(&workspace, &[(keyed, order_1()), (cut, held), (lines, order_1())]);
}

#[test]
fn a_catalogs_tests_run_against_a_copy_with_any_config_or_none() {
    let workspace = offline();
    map(&workspace, json!({"placed": with(allowing("avro", 1), "bind", json!({"orderId": "data.orderId"}))}));
    let headers = ["ce_specversion", "1.0", "ce_id", "1", "ce_source", "/s", "ce_type", "placed"];
    let event = json!({"headers": headers, "payload_base64": BASE64_STANDARD.encode(compressed(AVRO, O_1))});
    let test = |id: &str| json!({"name": id, "event": event, "expect": {"data": {"orderId": id}}});
    workspace.write("catalog/tests.yaml", &format!("tests: {}", json!([test("o-1"), test("o-2")])));
    let tally = |arguments: &[&str]| {
        let lines = workspace.try_run(&[&["check", "--json", "catalog"], arguments].concat()).json();
        let tests = &lines.iter().find(|line| line["path"] == "catalog").unwrap()["tests"];
        ["passed", "failed", "skipped"].map(|key| tests[key].as_u64().unwrap())
    };
    assert_eq!(tally(&[]), [1, 1, 0]);
    workspace
        .configure("schemaRegistries: {main: {glue: {region: '${UNSET_REGION}', endpoint: 'http://127.0.0.1:1'}}}");
    assert_eq!(tally(&["--schemas", "registry"]), [1, 1, 0]);
    std::fs::remove_file(workspace.path("semroute.yaml")).unwrap();
    assert_eq!(tally(&["--schemas", "registry"]), [1, 1, 0]);
    assert_eq!(tally(&[]), [0, 0, 2]);
}

#[test]
fn keys_that_do_not_go_with_glue_are_refused() {
    let workspace = Workspace::orders();
    let registries = json!({
        "a": {"glue": {}, "url": "http://127.0.0.1:1"},
        "b": {"glue": {"registry": "arn:aws:glue:eu-west-1:1:registry/shop", "region": "Ireland", "endpoint": "glue"}},
        "c": {"glue": {}, "auth": {"token": "t"}, "headers": {"a": "b"}, "context": "eu", "framing": "confluent"},
        "d": {"url": "http://127.0.0.1:1", "framing": "glue"},
    });
    workspace.configure(&format!("schemaRegistries: {registries}"));
    let mut output = workspace.fail(&["check"]);
    for words in [
        "or else `glue`",
        "and not its ARN",
        "the code of an AWS region",
        "starts with http://",
        "remove `auth`",
        "remove `headers`",
        "Glue has no contexts",
        "remove `framing`",
        "write `glue` in place of `url`",
    ] {
        output = output.expect_text(words);
    }
}
