//! Protobuf as registries and serializers have it: indexes, editions, options, and Apicurio's `Ref`.

use base64::{Engine, engine::general_purpose::STANDARD};
use serde_json::{Value, json};

use super::shop::{Expect::*, *};
use crate::support::{Record, Workspace, python, run};

fn proto(id: u32, text: &str) -> Value {
    with(version(&format!("s{id}"), 1, id, text), "schemaType", "PROTOBUF")
}

/// Events of the type `any` are routed, and one named after each of `messages` takes only that message of schema 1.
fn registered(versions: &[Value], messages: &[&str]) -> Workspace {
    let workspace = shop(json!({"main": {"directory": "registry"}}));
    store(&workspace, versions);
    let mut mappings = json!({"any": {}});
    for message in messages {
        mappings[message.to_lowercase()] = allowing("s1", 1);
        mappings[message.to_lowercase()]["allowedSchemas"][0]["message"] = json!(message);
    }
    map(&workspace, mappings);
    workspace
}

/// Each case is a schema, the bytes after its id, and what becomes of them.
#[track_caller]
fn assert_read(cases: Vec<(String, &[u8], Expect)>) {
    let versions: Vec<_> = (1..).zip(&cases).map(|(id, (text, ..))| proto(id, text)).collect();
    let workspace = registered(&versions, &[]);
    let case = |(id, (_, body, expect))| (event(&workspace, "any", framed(id, body)), expect);
    assert_decisions(&workspace, &(1..).zip(cases).map(case).collect::<Vec<_>>());
}

fn proto3(body: &str) -> String {
    format!("syntax = \"proto3\";\n{body}")
}

#[test]
fn indexes_count_the_messages_that_the_schema_spells_out() {
    let doc = |start: &str| {
        proto3(&format!(
            "message Doc {{ {start} message Kept {{ bool kept = 1; }} message Purged {{ bool purged = 1; }} }}"
        ))
    };
    let tags = "map<string,string> tags = 1;";
    let entry = "repeated TagsEntry tags = 1;
        message TagsEntry { option map_entry = true; string key = 1; string value = 2; }";
    let mut compiled = protox::file::File::from_source("doc", &doc(tags)).unwrap().file_descriptor_proto().clone();
    compiled.source_code_info = None;
    let descriptor = STANDARD.encode(prost::Message::encode_to_vec(&compiled));
    let (kept, purged) = (|| Routed(json!({"kept": true})), || Routed(json!({"purged": true})));
    let [first, second, third]: [&[u8]; 3] = [b"\x04\0\0\x08\x01", b"\x04\0\x02\x08\x01", b"\x04\0\x04\x08\x01"];
    assert_read(vec![
        (doc(&format!("{tags} string sitemap_entry = 2;")), second, purged()),
        (doc(&format!("{tags} /* option map_entry = true; */ option (note) = \"map_entry\";")), first, kept()),
        (doc(&format!("{tags} option map_entry = false;")), second, purged()),
        (doc(tags), third, Held("schema_violation", "out of range")),
        (doc(entry), second, kept()),
        (doc(entry), b"\0\x0a\x06\x0a\x01a\x12\x01b", Routed(json!({"tags": {"a": "b"}}))),
        (doc(&format!("map<string,string> more = 2; {entry}")), third, purged()),
        (descriptor.clone(), second, kept()),
        (format!("\u{feff}{}\r\n{}\r\n", &descriptor[..76], &descriptor[76..]), third, purged()),
        (descriptor, first, Held("schema_violation", "out of range")),
        (
            proto3("import public \"google/type/latlng.proto\";"),
            b"\0",
            Routed(json!({"latitude": 0.0, "longitude": 0.0})),
        ),
    ]);
}

#[test]
fn editions_are_read_by_their_features() {
    let edition = |body: &str| format!("edition = \"2023\"; {body}");
    let order = |options: &str| edition(&format!("message Order {{ string id = 1 {options}; }}"));
    let implicit = "option features.field_presence = IMPLICIT;
        message M { int32 a = 1; int32 b = 2 [features = {field_presence: EXPLICIT}]; M c = 3; reserved old, 9; }";
    let delimited = "option features.message_encoding = DELIMITED; message M { M a = 1; map<int32, M> b = 2; }";
    let closed = "enum E { option features.enum_type = CLOSED; A = 1; }
        message M { repeated E e = 1 [features.repeated_field_encoding = EXPANDED]; }";
    let of_2024 = "edition = \"2024\"; import option \"rules.proto\"; option features.(pb.go).api_level = API_OPAQUE;
        export message M { local enum E { A = 0; } E e = 1 [(rule) = 1]; }";
    assert_read(vec![
        (order(""), b"\0\x0a\x03o-1", Routed(json!({"id": "o-1"}))),
        (order(""), b"\0", Routed(json!({}))),
        (order(""), b"\0\x0a\x01\xff", Held("schema_violation", "not UTF-8")),
        (order("[features.field_presence = LEGACY_REQUIRED]"), b"\0", Held("schema_violation", "required field")),
        (edition(implicit), b"\0", Routed(json!({"a": 0}))),
        (edition(delimited), b"\0\x0b\x0c\x12\x02\x12\0", Routed(json!({"a": {"b": {}}, "b": {"0": {"b": {}}}}))),
        (edition(closed), b"\0\x08\x01\x0a\x01\x07", Routed(json!({"e": ["A", 7]}))),
        (of_2024.into(), b"\0\x08\0", Routed(json!({"e": "A"}))),
        ("edition = \"2031\"; message M {}".into(), b"\0", Held("schema_unknown", "edition 2031")),
    ]);
}

#[test]
fn a_string_that_is_not_verified_has_to_be_utf8_only_to_be_read() {
    let unverified = "edition = \"2023\"; message M { string a = 1 [features.utf8_validation = NONE]; }";
    let workspace = registered(&[proto(1, unverified), proto(2, "message M { optional string a = 1; }")], &[]);
    let records = [1, 2].map(|id| event(&workspace, "any", framed(id, b"\0\x0a\x01\xff")));
    assert_decisions(&workspace, &records.clone().map(|record| (record, Held("schema_violation", "not UTF-8"))));
    workspace.configure("routes: [{name: placed, concept: shop:event/order-placed, topic: $PREFIX.out}]");
    assert!(workspace.explain(&records).iter().all(|decision| decision["outcome"] == "routed"));
}

#[test]
fn no_custom_option_makes_a_schema_unusable() {
    let order = |head: &str, options: &str| {
        let text = proto3(&format!("{head}\nmessage Order {{ string orderId = 1 {options}; }}"));
        (text, &b"\0\x0a\x03o-1"[..], order_1())
    };
    let rules = r#"[(confluent.field_meta) = {rules: [{name: "set", expr: "this != '}'"}], params: [{key: "a"}]}]"#;
    let service = r#"import "google/api/annotations.proto"; option (gogoproto.marshaler_all) = true;
        service Shop { rpc Get (Gone) returns (Order) { option (google.api.http) = { get: "/v1/{id=*}" }; } }"#;
    let declared = "extend google.protobuf.FieldOptions { Gone mine = 1088; } option from_a_later_protoc = -inf;
        enum E { option (a.b).c = +1.5e-3; A = 0 [(label) = 'é' \"\\d\"]; }";
    let variant = "import \"confluent/type/variant.proto\"; import \"confluent/type/decimal.proto\";
        import \"confluent/types/decimal.proto\"; message M { confluent.type.Variant v = 1; }";
    assert_read(vec![
        order("", r#"[(confluent.field_meta) = {tags: ["PII"]}]"#),
        order("import \"confluent/meta.proto\";", rules),
        order(
            "import \"buf/validate/validate.proto\";",
            "[(buf.validate.field).string.min_len = 1, deprecated = true]",
        ),
        order(service, "[(.google.api.field_behavior) = REQUIRED, (google.api.field_behavior) = IMMUTABLE]"),
        order(
            declared,
            "[(mine) = { a < b: 1 > [type.test/x.Y] { c: [1, 2] }; # it's }\n }, (list) = [1, 2], (json_name) = 1]",
        ),
        (proto3(variant), b"\0\x0a\x03\x12\x01\x04", Routed(json!({"v": {"metadata": "", "value": "BA=="}}))),
        (
            proto3("import \"money.proto\"; message M { Money total = 1; }"),
            b"\0",
            Held("schema_unknown", "`money.proto` is not found"),
        ),
    ]);
}

#[test]
fn apicurios_reference_may_follow_an_id_in_headers() {
    let text = proto3(
        "package shop; message Ping { message Item {} } message Order { string orderId = 1; message Item {} }
        message Customer { string name = 1; int32 age = 2; }",
    );
    let workspace = registered(&[proto(1, &text)], &["Order"]);
    let untyped =
        |value: &[u8]| event(&workspace, "any", value).header("apicurio.value.contentId", 1_u64.to_be_bytes());
    let typed = |name: &str, value: &[u8]| untyped(value).header("apicurio.protobuf.type", name);
    let customer = |name: &str, age: u8| Routed(json!({"name": name, "age": age}));
    let order = b"\x07\x0a\x05Order\x0a\x03o-1";
    assert_decisions(
        &workspace,
        &[
            (typed("Order", order), order_1()),
            (untyped(order), order_1()),
            (event(&workspace, "order", order).header("apicurio.value.contentId", 1_u64.to_be_bytes()), order_1()),
            (typed("Order", b"\x0a\x03o-1"), order_1()),
            (typed("Order", b"\x07\x0a\x05Order\x02\x02\x0a\x03o-1"), order_1()),
            (typed("Order", b"\x02\x02\x0a\x03o-1"), order_1()),
            (event(&workspace, "any", framed(1, b"\x07\x0a\x05Order\x02\x02\x0a\x03o-1")), order_1()),
            (typed("Order", &order[..10]), Held("schema_violation", "ends early")),
            (typed("Customer", order), Held("payload_unreadable", "its header names `Customer`")),
            (typed("Item", b"\x06\x0a\x04Item"), Held("payload_unreadable", "both `shop.Ping.Item` and")),
            (untyped(b"\x06\x0a\x04Gone"), Held("schema_violation", "no such message")),
            // A `Ref` to a name of eight letters starts as a first field of ten bytes does.
            (typed("Customer", b"\x0a\x0a\x08Customer\x10\x07"), customer("", 7)),
            (typed("Customer", b"\x0a\x0a\x08Customer!"), customer("\x08Customer!", 0)),
            // Without the `Ref`, the rest would be a field 4, which the schema lacks.
            (typed("Customer", &[&b"\x0a\x0a\x08Customer\x0a\x22!"[..], &[b'a'; 33]].concat()), {
                customer(&format!("!{}", "a".repeat(33)), 0)
            }),
            (
                typed("Customer", b"\x0a\x0a\x08Customer\x0a\x0a\x09123456789"),
                Held("payload_unreadable", "with and without"),
            ),
        ],
    );
}

#[test]
#[ignore = "needs Python: run scripts/test"]
fn it_agrees_with_googles_protobuf_on_generated_schemas() {
    let generated = run(python("protobuf_cases.py").args(["16", "60"])).expect_status(0).json().remove(0);
    let workspace = registered(generated["versions"].as_array().unwrap(), &[]);
    let case = |case: &Value| -> (Record, Expect) {
        let value = hex::decode(case["hex"].as_str().unwrap()).unwrap();
        (event(&workspace, "any", value), Routed(case["data"].clone()))
    };
    let cases: Vec<_> = generated["cases"].as_array().unwrap().iter().map(case).collect();
    assert!(cases.len() > 1000, "{} cases", cases.len());
    assert_decisions(&workspace, &cases);
}
