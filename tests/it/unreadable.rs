//! Fields of Avro and Protobuf: what could hide one, aliases, framed keys, schemas' names, and wrappers.

use serde_json::{Value, json};

use crate::{
    payloads::shop::{Expect::*, *},
    registry::apicurio::register,
    support::{Kafka, Record, Request, Workspace, http, setting},
};

const DOCUMENT: &str = r#"syntax = "proto3"; package docs; import "google/protobuf/any.proto";
enum State { option allow_alias = true; OPEN = 0; CANCELLED = 1; CANCELED = 1; }
message Doc { State state = 1; bytes blob = 2; google.protobuf.Any detail = 3; repeated Line lines = 4; }
message Line { string sku = 1; }"#;
const BATCH: &str = r#"{"type":"record","name":"shop.Batch","fields":[{"name":"eventId","type":"string"},
    {"name":"lines","type":{"type":"array","items":{"type":"record","name":"Line","fields":[{"name":"orderId","type":"string"}]}}}]}"#;
/// `e-1`, with the lines `o-1` and `o-2`.
const BATCH_1: &[u8] = b"\x06e-1\x04\x06o-1\x06o-2\x00";

fn with_schemas() -> Workspace {
    let workspace = shop(json!({"main": {"directory": "registry"}}));
    let union = format!(r#"[{ORDER}, {BATCH}]"#);
    store(
        &workspace,
        &[
            version("orders", 1, 1, ORDER),
            with(version("docs", 1, 2, DOCUMENT), "schemaType", "PROTOBUF"),
            version("strings", 1, 3, r#""string""#),
            version("longs", 1, 4, r#""long""#),
            version("batches", 1, 5, BATCH),
            version("elsewhere", 1, 5, BATCH),
            version("unions", 1, 6, &union),
            version(&workspace.topic("in-value"), 1, 6, &union),
        ],
    );
    workspace
}

fn wrap_each(workspace: &Workspace, each: &str, attributes: &str) {
    workspace.write("catalog/wrappers.yaml", &format!("wrappers: [{{id: w, each: {each}, attributes: {attributes}}}]"));
    workspace.configure("inputs: [{topic: $PREFIX.in, wrap: w}]");
}

fn document(workspace: &Workspace, kind: &str, body: &[u8]) -> Record {
    event(workspace, kind, framed(2, &[&[0], body].concat()))
}

fn when(conditions: Value) -> Value {
    json!({"match": conditions})
}

#[test]
fn bytes_a_list_and_an_any_could_hide_a_field() {
    let workspace = with_schemas();
    let absent = |field: &str| when(json!({field: {"exists": false}}));
    map(
        &workspace,
        json!({
            "blob": absent("data.blob.hold"), "detail": absent("data.detail.hold"), "lines": absent("data.lines.sku"),
            "avro": absent("data.lines.orderId"), "root": absent("data.hold"), "opened": when(json!({"data.blob[json].hold": 1})),
        }),
    );
    let (blob, unreadable) = (b"\x12\x0a{\"hold\":1}", |words| Held("payload_unreadable", words));
    let decoded = |blob: &str| Routed(json!({"state": "OPEN", "blob": blob, "lines": []}));
    assert_decisions(
        &workspace,
        &[
            (document(&workspace, "blob", blob), unreadable("`data.blob[json].hold` would read it")),
            (document(&workspace, "opened", blob), decoded("eyJob2xkIjoxfQ==")),
            (document(&workspace, "blob", b"\x12\x01\xff"), unreadable("bytes")),
            (document(&workspace, "detail", b"\x1a\x05\x0a\x03a/b"), unreadable("`Any`")),
            (document(&workspace, "lines", b"\x22\x00"), unreadable("`data.lines[0].sku`")),
            (event(&workspace, "avro", framed(5, BATCH_1)), unreadable("`data.lines[0].orderId`")),
            (event(&workspace, "root", framed(3, O_1)), unreadable("`data` is text")),
            (document(&workspace, "blob", b""), decoded("")),
            (document(&workspace, "detail", b""), decoded("")),
            (document(&workspace, "lines", b""), decoded("")),
        ],
    );
}

#[test]
fn an_enum_value_has_its_first_name_and_matches_any() {
    let workspace = with_schemas();
    let state = |test: Value| when(json!({"data.state": test}));
    map(
        &workspace,
        json!({"first": state(json!("CANCELLED")), "alias": state(json!("CANCELED")), "not": state(json!({"not": "CANCELED"}))}),
    );
    let cancelled = || Routed(json!({"state": "CANCELLED", "blob": "", "lines": []}));
    assert_decisions(
        &workspace,
        &[
            (document(&workspace, "first", b"\x08\x01"), cancelled()),
            (document(&workspace, "alias", b"\x08\x01"), cancelled()),
            (document(&workspace, "not", b"\x08\x01"), Held("semantic_mapping_missing", "CANCELLED")),
        ],
    );
    let by_alias = json!({"from": "data.state", "values": {"CANCELED": "off"}});
    let record = [document(&workspace, "placed", b"\x08\x01")];
    assert_eq!(bound(&workspace, by_alias, &record), ["off"]);
    assert_eq!(bound(&workspace, "data.state", &record), ["CANCELLED"]);
    workspace.edit("semroute.yaml", "payload: normalized", "where: {property.orderId: {not: CANCELED}}");
    assert_eq!(workspace.explain(&record)[0]["reason"], "filtered");
}

/// What a binding gives as the property `orderId` of each record, or else its reason.
fn bound(workspace: &Workspace, binding: impl Into<Value>, records: &[Record]) -> Vec<Value> {
    map(workspace, json!({"placed": {"bind": {"orderId": binding.into()}}}));
    workspace.configure("routes: [{name: placed, concept: shop:event/order-placed, topic: out, payload: normalized}]");
    let result = |decision: &Value| match decision["outputs"].get(0) {
        Some(output) => Record::from_json(output).data()["orderId"].clone(),
        None => decision["reason"].clone(),
    };
    workspace.explain(records).iter().map(result).collect()
}

#[test]
fn a_framed_key_is_decoded() {
    let workspace = with_schemas();
    let keyed = |key: Vec<u8>| event(&workspace, "placed", "{}").key(key);
    let in_header = keyed(b"\x06c-1".into()).header("__key_schema_id", framed(3, b""));
    let whole = [
        keyed(framed(3, b"\x06c-1")),
        in_header,
        keyed(framed(4, b"\x54")),
        keyed(framed(1, O_1)),
        keyed(framed(9, O_1)),
    ];
    assert_eq!(bound(&workspace, "kafka.key", &whole), ["c-1", "c-1", "42", "payload_unreadable", "schema_unknown"]);
    let parts = [keyed(framed(1, O_1)), keyed(br#"{"orderId":"o-2"}"#.into()), keyed(framed(1, b"\x06o"))];
    assert_eq!(bound(&workspace, "kafka.key.orderId", &parts), ["o-1", "o-2", "normalization_failed"]);
}

#[test]
fn a_schema_tells_its_name_and_subject() {
    let workspace = with_schemas();
    let placed = |value: Vec<u8>| event(&workspace, "placed", value);
    let records = [
        placed(framed(1, O_1)),
        placed(framed(2, b"\x02\x02")),
        placed(framed(6, &[b"\x02", BATCH_1].concat())),
        placed(framed(5, BATCH_1)),
        placed(O_1.into()),
    ];
    let unreadable = "payload_unreadable";
    assert_eq!(
        bound(&workspace, "schema.name", &records),
        ["Order", "docs.Line", "shop.Batch", "shop.Batch", unreadable]
    );
    let subjects = ["orders", "docs", &workspace.topic("in-value"), unreadable, unreadable];
    assert_eq!(bound(&workspace, "schema.subject", &records), subjects);

    store(&workspace, &[with(version("envelopes", 1, 7, "{}"), "schemaType", "JSON")]);
    let envelope = br#"{"specversion":"1.0","id":"1","source":"/s","type":"placed","data":{}}"#;
    let framed_whole = Record::to(&workspace.topic("in")).value(framed(7, envelope));
    assert_eq!(bound(&workspace, "schema.subject", &[framed_whole]), ["envelopes"]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_elements_of_an_avro_record_are_held_and_released_with_its_name() {
    let (workspace, kafka) = (with_schemas(), Kafka::shared());
    let attributes = "{type: {join: [schema.name, {const: .line}]}, source: kafka.topic, id: data.orderId}";
    wrap_each(&workspace, "data.lines", attributes);
    map(&workspace, json!({"shop.Batch.line": when(json!({"data.orderId": "o-1"}))}));
    let input = workspace.topic("in");
    kafka.create_topic(&input, 1);
    let in_header = Record::to(&input).value(BATCH_1).header("__value_schema_id", framed(5, b""));
    kafka.produce(&[Record::to(&input).value(framed(5, BATCH_1)), in_header]);
    workspace.run(&["run", "--until-end"]);
    assert_eq!(kafka.read(&workspace.topic("out")).len(), 2);

    workspace.edit("catalog/mappings.yaml", "\"o-1\"", "[\"o-1\", \"o-2\"]");
    workspace.sign();
    let _service = workspace.start();
    let mut ids = Vec::new();
    for record in kafka.wait_for(&workspace.topic("out"), 4) {
        assert_eq!(record.attribute("type").unwrap(), "shop.Batch.line");
        assert_eq!(record.data(), json!({"orderId": record.attribute("id")}));
        assert!(record.headers.iter().all(|(name, _)| !name.contains("schema")), "{record:?}");
        ids.extend(record.attribute("id"));
    }
    ids.sort();
    assert_eq!(ids, ["o-1", "o-1", "o-2", "o-2"]);
}

#[test]
#[ignore = "needs a registry: run scripts/test"]
fn a_real_registry_tells_the_subject_of_a_content_id_and_of_a_global_id() {
    let workspace = shop(json!({"main": {"url": setting("REGISTRY")}}));
    let schema = json!({"schema": ORDER.replace("Order", &workspace.prefix)});
    let [own, other] = ["in-value", "other"].map(|name| workspace.topic(name));
    let id = [&other, &own].map(|subject| register(subject, schema.clone()))[0];
    let api = setting("REGISTRY").split("/apis/").next().unwrap().to_owned();
    let meta = Request::new("GET", &format!("{api}/apis/registry/v2/groups/default/artifacts/{other}/meta"));
    let global_id = http::send(&meta).json_body()["globalId"].as_u64().unwrap();
    let by_global_id = event(&workspace, "placed", O_1).header("apicurio.value.globalId", global_id.to_be_bytes());
    let records = [event(&workspace, "placed", framed(id, O_1)), by_global_id];
    assert_eq!(bound(&workspace, "schema.subject", &records), [own, other]);
}

#[test]
fn an_element_keeps_what_could_hide_a_field_and_the_name_of_its_branch() {
    let workspace = with_schemas();
    let item =
        "message Batch { repeated Item items = 1; } message Item { google.protobuf.Any detail = 1; bytes raw = 2; }";
    let items = format!(r#"syntax = "proto3"; import "google/protobuf/any.proto"; {item}"#);
    let branch = |name| json!({"type": "record", "name": name, "fields": [{"name": "id", "type": "string"}]});
    let list = json!({"type": "array", "items": [branch("Archived"), branch("Deleted")]});
    let changes = json!({"type": "record", "name": "Changes", "fields": [{"name": "items", "type": list}]});
    store(
        &workspace,
        &[
            with(version("items", 1, 7, &items), "schemaType", "PROTOBUF"),
            version("changes", 1, 8, &changes.to_string()),
        ],
    );
    wrap_each(&workspace, "data.items", "{type: {const: placed}, source: kafka.topic}");
    let plain = |value: Vec<u8>| [Record::to(&workspace.topic("in")).value(value)];
    let batch = plain(framed(7, b"\0\x0a\x10\x0a\x05\x0a\x03a/b\x12\x07{\"x\":1}"));
    for (field, expected) in [("data.detail.x", "payload_unreadable"), ("data.raw[json].x", "1")] {
        assert_eq!(bound(&workspace, json!([field, {"const": "absent"}]), &batch), [expected]);
    }
    let binary = plain(framed(7, b"\0\x0a\x03\x12\x01\xff"));
    assert_eq!(bound(&workspace, json!(["data.raw.x", {"const": "absent"}]), &binary), ["payload_unreadable"]);
    for (index, name) in [(0, "Archived"), (2, "Deleted")] {
        assert_eq!(bound(&workspace, "schema.name", &plain(framed(8, &[2, index, 2, b'a', 0]))), [name]);
    }
}
