//! A real Apicurio Registry, with Confluent's Python serializers and with Apicurio's own framings.

use serde_json::{Value, json};
use sha2::{Digest, Sha256};

use crate::{
    payloads::shop::{Expect::*, *},
    support::{Kafka, Record, Request, Workspace, http, python, run, setting},
};

/// Registers a version, and gives its id.
pub fn register(subject: &str, schema: Value) -> u32 {
    let request = Request::new("POST", &format!("{}/subjects/{subject}/versions", setting("REGISTRY")));
    let answer =
        http::send(&request.header("content-type", "application/vnd.schemaregistry.v1+json").body(schema.to_string()));
    answer.json_body()["id"].as_u64().unwrap_or_else(|| panic!("{}", answer.text())) as u32
}

const FORMATS: [&str; 3] = ["avro", "protobuf", "json"];

pub fn map_formats(workspace: &Workspace, versions: Value) {
    let mapping = |format| {
        let paid = with(allowing(&workspace.topic(format), versions.clone()), "match", json!({"data.state": "PAID"}));
        (
            format,
            with(
                paid,
                "bind",
                json!({"orderId": "data.orderId", "total": "data.total.amount", "paidAt": "data.paidAt"}),
            ),
        )
    };
    map(workspace, FORMATS.map(mapping).into_iter().collect());
}

pub fn serialize(workspace: &Workspace, version: &str) {
    let arguments = [&setting("KAFKA"), &setting("REGISTRY"), workspace.group(), version];
    run(python("confluent_serializers.py").args(arguments)).expect_status(0);
}

#[test]
#[ignore = "needs Kafka, Apicurio and Python: run scripts/test"]
fn confluents_serializers_are_validated_matched_and_normalized() {
    let (kafka, workspace) = (Kafka::shared(), shop(json!({"main": {"url": setting("REGISTRY")}})));
    workspace.configure(
        "routes: [{name: placed, concept: shop:event/order-placed, topic: $PREFIX.out, payload: normalized}]",
    );
    workspace.configure("quarantine: {release: manual}");
    kafka.create_topic(&workspace.topic("in"), 1);
    serialize(&workspace, "1");
    serialize(&workspace, "2");
    map_formats(&workspace, json!(1));
    workspace.run(&["run", "--until-end"]);
    let normalized = || kafka.read(&workspace.topic("out")).iter().map(Record::data).collect::<Vec<_>>();
    let order = |version| {
        FORMATS.map(|format| json!({"orderId": format!("{format}-{version}"), "total": "19.9", "paidAt": "2025-03-09T08:15:42.5Z"}))
    };
    assert_eq!(normalized(), order(1));
    let held = |reason: &str| {
        let entries = kafka.live(&workspace.topic("quarantine"));
        entries.iter().filter(|entry| entry.header_text("semroute.reason").unwrap() == reason).count()
    };
    assert_eq!(
        (held("schema_not_allowed"), held("semantic_mapping_missing")),
        (3, 6),
        "version 2, and the unpaid orders"
    );
    let broken = kafka.read(&workspace.topic("dead-letter"));
    let reasons: Vec<_> = broken.iter().map(|entry| entry.header_text("semroute.reason").unwrap()).collect();
    assert_eq!(reasons, ["schema_violation"; 6], "the payloads that were cut short");

    workspace.write(
        "catalog/mappings.yaml",
        &workspace.read("catalog/mappings.yaml").replace("\"version\":1", "\"version\":\">=1\""),
    );
    workspace.sign();
    serialize(&workspace, "2");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(normalized(), [order(1), order(2)].concat());

    let inputs = kafka.read(&workspace.topic("in"));
    let live = workspace.explain(&inputs);
    workspace.run(&["schemas", "pull", "copy", "--allowed-only"]);
    workspace.configure("schemaRegistries: {main: {directory: copy}}");
    assert_eq!(workspace.explain(&inputs), live);
}

#[test]
#[ignore = "needs Apicurio: run scripts/test"]
fn apicurios_own_ids_are_read_live_and_from_a_pulled_copy() {
    let workspace = shop(json!({"main": {"url": setting("REGISTRY"), "framing": "apicurio"}}));
    let [part, avro, proto] = ["part", "avro", "proto"].map(|name| workspace.topic(name));
    // Apicurio gives equal texts one content id, so each has this test's own name in it.
    let id = json!({"type": "enum", "name": "Id", "doc": part, "symbols": ["X"]}).to_string();
    let order = json!({"type": "record", "name": "Order", "doc": avro, "fields": [{"name": "orderId", "type": "Id"}]})
        .to_string();
    register(&part, json!({"schema": id}));
    // A second subject for one text sets global ids and content ids apart.
    register(&workspace.topic("twin"), json!({"schema": id}));
    let content_id =
        register(&avro, json!({"schema": order, "references": [{"name": "Id", "subject": part, "version": 1}]}));
    let text = format!(
        "syntax = \"proto3\";\npackage {};\nmessage A {{}}\nmessage B {{ string orderId = 1; }}\n",
        workspace.group()
    );
    register(&proto, json!({"schemaType": "PROTOBUF", "schema": text}));
    let global_id = |subject: &str| {
        let own_api = setting("REGISTRY").replace("ccompat/v6", "registry/v2");
        http::get(&format!("{own_api}/groups/default/artifacts/{subject}/meta")).json_body()["globalId"]
            .as_u64()
            .unwrap()
    };
    assert_ne!(global_id(&avro), u64::from(content_id));
    map(&workspace, json!({"avro": allowing(&avro, 1), "proto": allowing(&proto, ">=1")}));

    let prefixed = |kind, id: u64, body: &[u8]| event(&workspace, kind, [&[0][..], &id.to_be_bytes(), body].concat());
    let bare =
        |name: &str, value: &[u8]| event(&workspace, "avro", [0]).header(&format!("apicurio.value.{name}"), value);
    let named_message = event(&workspace, "proto", b"\x0a\x01X")
        .header("apicurio.value.globalId", global_id(&proto).to_be_bytes())
        .header("apicurio.protobuf.type", "B");
    let routed = || Routed(json!({"orderId": "X"}));
    let cases = [
        (prefixed("avro", global_id(&avro), &[0]), routed()),
        (prefixed("avro", global_id(&part), &[0]), Held("schema_not_allowed", "global id")),
        (prefixed("avro", 1 << 24, &[0]), Held("schema_unknown", "global id 16777216")),
        (prefixed("proto", global_id(&proto), b"\x03\x0a\x01B\x0a\x01X"), routed()),
        (bare("globalId", &global_id(&avro).to_be_bytes()), routed()),
        (bare("contentId", &u64::from(content_id).to_be_bytes()), routed()),
        (bare("contentHash", hex::encode(Sha256::digest(&order)).as_bytes()), routed()),
        (bare("artifactId", avro.as_bytes()).header("apicurio.value.version", "1"), routed()),
        (named_message, routed()),
        (event(&workspace, "avro", [0]).header("__value_schema_id", [1; 17]), Held("schema_unknown", "GUID")),
    ];
    assert_decisions(&workspace, &cases);
    workspace.run(&["schemas", "pull", "copy", "--allowed-only"]);
    workspace.configure("schemaRegistries: {main: {directory: copy, framing: apicurio}}");
    assert_decisions(&workspace, &cases);
}
