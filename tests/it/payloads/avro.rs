//! Avro's unions and encodings.

use serde_json::{Value, json};

use super::shop::{Expect::*, *};
use crate::support::{Kafka, Record, Workspace, python, run, run_with_input};

/// A registry in which the nth schema is version 1 of the subject `s{n}`, with `n` as each kind of id.
fn registered(schemas: &[Value]) -> Workspace {
    let workspace = shop(json!({"main": {"directory": "registry"}}));
    let own =
        |(schema, id): (&Value, u32)| with(version(&format!("s{id}"), 1, id, &schema.to_string()), "globalId", id);
    store(&workspace, &schemas.iter().zip(1..).map(own).collect::<Vec<_>>());
    workspace
}

fn record(name: &str, fields: &[(&str, Value)]) -> Value {
    let fields: Value = fields.iter().map(|(name, schema)| json!({"name": name, "type": schema})).collect();
    json!({"type": "record", "name": name, "fields": fields})
}

fn by_apicurio(workspace: &Workspace, kind: &str, id: u64, encoding: &str, value: impl Into<Vec<u8>>) -> Record {
    event(workspace, kind, value)
        .header("apicurio.value.globalId", id.to_be_bytes())
        .header("apicurio.value.encoding", encoding)
}

#[test]
fn branches_that_read_alike_differ_as_json_and_keep_their_paths() {
    let [archived, deleted] = ["shop.Archived", "shop.Deleted"].map(|name| record(name, &[("id", json!("string"))]));
    let change = json!([archived, deleted, record("Moved", &[("to", json!("string"))]), "null"]);
    let workspace =
        registered(&[change.clone(), record("Batch", &[("all", json!({"type": "array", "items": change}))])]);
    map(&workspace, json!({"one": {"match": {"data.id": "a"}}, "many": {"match": {"data.all[1].id": "b"}}}));
    let all = json!([{"shop.Archived": {"id": "a"}}, {"shop.Deleted": {"id": "b"}}, {"to": "c"}, null]);
    assert_decisions(
        &workspace,
        &[
            (event(&workspace, "one", framed(1, b"\x00\x02a")), Routed(json!({"shop.Archived": {"id": "a"}}))),
            (event(&workspace, "one", framed(1, b"\x02\x02a")), Routed(json!({"shop.Deleted": {"id": "a"}}))),
            (
                event(&workspace, "many", framed(2, b"\x08\x00\x02a\x02\x02b\x04\x02c\x06\x00")),
                Routed(json!({"all": all})),
            ),
        ],
    );
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn discover_drafts_paths_without_the_names_of_branches() {
    let workspace =
        registered(&[json!(["Archived", "Deleted"].map(|name| record(name, &[("orderId", json!("string"))])))]);
    let removed = event(&workspace, "order.placed", framed(1, b"\x02\x06o-1"));
    let kafka = Kafka::shared();
    kafka.create_topic(&removed.topic, 1);
    kafka.produce(&[removed]);
    let draft = workspace.run(&["discover"]).stdout;
    assert!(draft.contains("data.orderId") && !draft.contains("data.Deleted"), "{draft}");
}

#[test]
fn a_schema_of_just_bytes_has_no_length_in_confluents_framing_alone() {
    let decimal = json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2});
    let spellings = [json!("bytes"), json!({"type": "bytes", "connect.name": "x"}), decimal, json!(["bytes"])];
    let workspace = registered(&spellings);
    map(&workspace, json!({"any": {}, "first": allowing("s1", 1)}));
    let any = |id, body: &[u8]| event(&workspace, "any", framed(id, body));
    assert_decisions(
        &workspace,
        &[
            (any(1, b"hello"), Routed(json!("aGVsbG8="))),
            (any(1, b"\x04hi"), Routed(json!("BGhp"))),
            (any(1, b""), Routed(json!(""))),
            (any(2, b"\x04hi"), Routed(json!("BGhp"))),
            (any(3, b"\x07\xcf"), Routed(json!(19.99))),
            (
                event(&workspace, "first", "hello").header("__value_schema_id", framed(1, b"")),
                Routed(json!("aGVsbG8=")),
            ),
            (any(4, b"\x00\x04hi"), Routed(json!("aGk="))),
            (by_apicurio(&workspace, "any", 1, "BINARY", b"\x04hi"), Routed(json!("aGk="))),
        ],
    );
}

#[test]
fn apicurios_json_encoding_gives_the_values_of_binary() {
    let total = json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": 2});
    let at = json!(["null", {"type": "long", "logicalType": "timestamp-millis"}]);
    let order = record("Order", &[("orderId", json!(["null", "string"])), ("total", total), ("at", at)]);
    let workspace = registered(std::slice::from_ref(&order));
    map(&workspace, json!({"placed": with(allowing("s1", 1), "match", json!({"data.orderId": "o-1"}))}));
    let text = r#"{"orderId":{"string":"o-1"},"total":"\u0007Ï","at":{"long":1000}}"#;
    let json = |text: &str| by_apicurio(&workspace, "placed", 1, "JSON", text);
    let edited = |old, new| json(&text.replace(old, new));
    let routed = || Routed(json!({"orderId": "o-1", "total": 19.99, "at": "1970-01-01T00:00:01Z"}));
    let broken = |words| Held("schema_violation", words);
    let prefixed = event(&workspace, "placed", framed(1, text.as_bytes()));
    assert_decisions(
        &workspace,
        &[
            (by_apicurio(&workspace, "placed", 1, "BINARY", b"\x02\x06o-1\x04\x07\xcf\x02\xd0\x0f"), routed()),
            (json(text), routed()),
            (json(text).header("content-type", "application/json"), routed()),
            (
                json(
                    "\u{feff}{ \"at\": {\"long\": 1000},\r\n\"total\": \"\\u0007\\u00cf\", \"orderId\": {\"string\": \"o-1\"} }\r\n",
                ),
                routed(),
            ),
            (prefixed.clone().header("apicurio.value.encoding", "JSON"), routed()),
            (prefixed, broken("union index")),
            (edited(r#"{"string":"o-1"}"#, r#""o-1""#), broken("not under the name of one branch at `orderId`")),
            (edited("long", "int"), broken("`int`, which its union lacks at `at`")),
            (edited("1000", "1.5"), broken("no `long` at `at`")),
            (edited("Ï", "€"), broken("no `bytes` at `total`")),
            (edited(r#","at":{"long":1000}"#, ""), broken("lacks the field `at`")),
            (edited("1000}", r#"1000},"at":null"#), broken("`at` twice")),
            (edited("1000}", r#"1000},"x":1"#), broken("unknown field `x`")),
            (json(&text[..20]), broken("not JSON")),
            (json(&"[".repeat(100_000)), Held("event_too_large", "nesting")),
        ],
    );

    workspace.configure("schemaRegistries: {}");
    workspace.write("catalog/order.avsc", &order.to_string());
    map(&workspace, json!({"placed": {"match": {"data.orderId": "o-1"}, "allowedSchemas": [{"file": "order.avsc"}]}}));
    assert_decisions(&workspace, &[(json(text), routed())]);
}

#[test]
fn keys_and_wrapped_records_are_read_in_the_same_encodings() {
    let change = json!(["Archived", "Deleted"].map(|name| record(name, &[("id", json!("string"))])));
    let workspace = registered(&[change, json!("bytes")]);
    workspace.configure("inputs: [{topic: $PREFIX.in, wrap: plain}]");
    map(
        &workspace,
        json!({"Deleted": {"match": {"id": "a", "kafka.key": "Yy0x"}}, "Archived": {"match": {"kafka.key.id": "k"}}}),
    );
    let wrapper = "{id: plain, attributes: {type: schema.name, id: data.id, source: {const: /shop}}}";
    workspace.write("catalog/wrappers.yaml", &format!("wrappers: [{wrapper}]\n"));
    workspace.sign();
    let in_json = |record: Record, part: &str| {
        record
            .header(&format!("apicurio.{part}.globalId"), 1_u64.to_be_bytes())
            .header(&format!("apicurio.{part}.encoding"), "JSON")
    };
    let plain = |value: &[u8]| Record::to(&workspace.topic("in")).value(value);
    let (deleted, archived) = (br#"{"Deleted":{"id":"a"}}"#, framed(1, b"\x00\x02a"));
    let by_glue = [&[3, 0][..], &[7; 16], b"\x00\x02k"].concat();
    assert_decisions(
        &workspace,
        &[
            (in_json(plain(deleted), "value").key("Yy0x"), Routed(json!({"Deleted": {"id": "a"}}))),
            (plain(&framed(1, b"\x02\x02a")).key(framed(2, b"c-1")), Routed(json!({"Deleted": {"id": "a"}}))),
            (
                in_json(plain(&archived), "key").key(r#"{"Deleted":{"id":"k"}}"#),
                Routed(json!({"Archived": {"id": "a"}})),
            ),
            (plain(&archived).key(by_glue.clone()), Held("semantic_mapping_missing", "key has AWS Glue's framing")),
            (plain(&by_glue), Held("schema_unknown", "AWS Glue's framing")),
        ],
    );
}

#[test]
fn the_single_object_encoding_names_an_allowed_schema_by_its_fingerprint() {
    let workspace = registered(&[ORDER.parse().unwrap()]);
    let price = |scale| json!({"type": "bytes", "logicalType": "decimal", "precision": 4, "scale": scale}).to_string();
    let counted = record("Counted", &[("n", json!("int")), ("orderId", json!("string"))]).to_string();
    for (name, text) in
        [("v1", ORDER), ("v2", ORDER_WITH_QUANTITY), ("cents", &price(2)), ("mills", &price(3)), ("n", &counted)]
    {
        workspace.write(&format!("catalog/{name}.avsc"), text);
    }
    let files = |names: &[&str]| {
        let entry = |name: &&str| json!({"file": format!("{name}.avsc"), "dataschema": format!("urn:{name}")});
        json!({"allowedSchemas": names.iter().map(entry).collect::<Value>()})
    };
    let reading = |mapping| with(mapping, "match", json!({"data.orderId": {"exists": true}}));
    map(
        &workspace,
        json!({
            "file": reading(files(&["v2", "v1"])), "subject": reading(allowing("s1", ">=1")), "other": files(&["v2"]),
            "any": {}, "price": files(&["cents", "mills"]), "bare": files(&["n"]),
        }),
    );
    let single = |kind, fingerprint: &str, body: &[u8]| {
        event(&workspace, kind, [&[0xc3, 1][..], &hex::decode(fingerprint).unwrap(), body].concat())
    };
    // As fastavro gives them.
    let (order, bytes) = ("0f37f22b9d89d2c9", "651920c3da16c04f");
    assert_decisions(
        &workspace,
        &[
            (single("file", order, O_1), order_1()),
            (single("file", order, O_1).header("content-type", "application/avro"), order_1()),
            (single("file", order, O_1).header("ce_dataschema", "urn:v1"), order_1()),
            (single("subject", order, O_1), order_1()),
            (
                single("file", order, O_1).header("ce_dataschema", "urn:v2"),
                Held("schema_unknown", "not that of `urn:v2`"),
            ),
            (single("file", order, b"\x06o"), Held("schema_violation", "ends early")),
            (single("other", order, O_1), Held("schema_unknown", "fingerprint 0f37f22b9d89d2c9 is that of no allowed")),
            (single("any", order, O_1), Held("schema_unknown", "single-object")),
            (single("price", bytes, b"\x02\x05"), Held("schema_unknown", "other logical types")),
            (single("price", bytes, b"\x02\x05").header("ce_dataschema", "urn:cents"), Routed(json!(0.05))),
            (event(&workspace, "bare", b"\xc3\x01\x10order-12"), Routed(json!({"n": -98, "orderId": "order-12"}))),
        ],
    );
}

#[test]
#[ignore = "needs Python: run scripts/test"]
fn generated_values_are_read_as_fastavro_reads_them_in_each_encoding() {
    let seed = std::env::var("SEMROUTE_TEST_SEED").unwrap_or("1".into());
    let peer = |command: &str| {
        let mut peer = python("fastavro_cases.py");
        peer.args([command, &seed]);
        peer
    };
    let cases = run(&mut peer("write")).expect_status(0).json();
    let workspace = registered(&cases.iter().map(|case| case["schema"].clone()).collect::<Vec<_>>());
    workspace.configure("routes: [{name: decoded, concept: shop:event/order-placed, topic: json, payload: json}]");
    let (mut mappings, mut records, mut in_json) = (json!({"any": {}}), Vec::new(), 0);
    for (case, id) in cases.iter().zip(1..) {
        let file = format!("{id}.avsc");
        workspace.write(&format!("catalog/{file}"), &case["schema"].to_string());
        mappings[&file] = json!({"allowedSchemas": [{"file": file}]});
        for value in case["values"].as_array().unwrap() {
            let bytes = hex::decode(value["hex"].as_str().unwrap()).unwrap();
            in_json += usize::from(value["encoding"] == "json");
            records.push(match value["encoding"].as_str().unwrap() {
                "binary" => by_apicurio(&workspace, "any", id, "BINARY", bytes),
                "json" => by_apicurio(&workspace, "any", id, "JSON", bytes),
                _ => event(&workspace, &file, bytes),
            });
        }
    }
    assert!(records.len() > 3000 && in_json > 600, "{} values, {in_json} in JSON", records.len());
    map(&workspace, mappings);
    let text = |(decision, record): (&Value, &Record)| {
        assert_eq!(decision["outcome"], "routed", "{record:?}: {}", decision["detail"]);
        decision["outputs"][0]["payload"].clone()
    };
    let texts: Value = workspace.explain(&records).iter().zip(&records).map(text).collect();
    run_with_input(&mut peer("compare"), texts.to_string()).expect_status(0);
}
