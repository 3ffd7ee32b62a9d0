//! Payloads and schemas that would take unbounded time, memory or stack each get a reason instead.

use serde_json::{Value, json};

use super::shop::{Expect::*, *};

fn uses(own: Value, name: &str, subject: &str) -> Value {
    with(own, "references", json!([{"name": name, "subject": subject, "version": 1}]))
}

#[test]
fn each_gets_its_reason() {
    let workspace = shop(json!({"main": {"directory": "registry"}}));
    let of = |format: &str, id: u32, text: &str| with(version(&format!("s{id}"), 1, id, text), "schemaType", format);
    let chain = |length: usize, link: fn(Value) -> Value| {
        let links = (0..length).map(|n| (format!("d{n}"), link(json!({"$ref": format!("#/$defs/d{}", n + 1)}))));
        let definitions: Value = links.chain([(format!("d{length}"), json!({"type": "string"}))]).collect();
        json!({"$ref": "#/$defs/d0", "$defs": definitions}).to_string()
    };
    let reference = |number| json!({"name": format!("n{number}"), "subject": "s1", "version": 1});
    let wordy = json!({"type": "enum", "name": "E", "symbols": ["a".repeat(100_000)]});
    store(
        &workspace,
        &[
            of("AVRO", 1, ORDER),
            of("AVRO", 2, r#"{"type":"record","name":"N","fields":[{"name":"next","type":["null","N"]}]}"#),
            of("JSON", 3, r#"{"pattern":"^(a*)*(?=b)\\1$"}"#),
            of("JSON", 4, r#"{"$ref":"http://127.0.0.1:1/never-fetched.json"}"#),
            of(
                "JSON",
                5,
                r##"{"$schema":"https://json-schema.org/draft/2020-12/schema","$ref":"#","required":["a"]}"##,
            ),
            uses(of("PROTOBUF", 6, "import \"b.proto\"; message A {}"), "b.proto", "s7"),
            uses(of("PROTOBUF", 7, "import \"a.proto\"; message B {}"), "a.proto", "s6"),
            of("PROTOBUF", 8, &"message M {".repeat(20_000)),
            of("AVRO", 9, &"[".repeat(20_000)),
            of("AVRO", 15, r#"{"type":"bytes","logicalType":"decimal","precision":9,"scale":2}"#),
            of("JSON", 16, &json!({"description": "x".repeat(8 << 20)}).to_string()),
            with(of("AVRO", 17, ORDER), "references", Value::from_iter((0..1001).map(reference))),
            of("AVRO", 18, &json!({"type": "array", "items": wordy}).to_string()),
            uses(of("AVRO", 10, r#""Gone""#), "Gone", "gone"),
            of("JSON", 11, &chain(2000, |next| json!({"allOf": [next]}))),
            of("JSON", 12, &chain(60, |next| json!({"anyOf": [next, next]}))),
            of(
                "JSON",
                14,
                r##"{"type":"array","anyOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"},"minItems":1}]}"##,
            ),
            of(
                "JSON",
                13,
                &chain(48, |next| json!({"allOf": [next]})).replace(r#""string""#, r##""array","items":{"$ref":"#"}"##),
            ),
        ],
    );
    map(&workspace, json!({"any": {}}));
    let nested = |depth| format!("{}1{}", "[".repeat(depth), "]".repeat(depth));
    let case = |id, body: &[u8], reason, words| (event(&workspace, "any", framed(id, body)), Held(reason, words));
    assert_decisions(
        &workspace,
        &[
            case(1, b"\xfe\xff\xff\xff\xff\xff\xff\xff\x7f", "schema_violation", "ends early"),
            case(2, &[2; 100_000], "event_too_large", "nests deeper"),
            case(3, format!("\"{}\"", "a".repeat(5000)).as_bytes(), "schema_violation", ""),
            case(3, "[".repeat(100_000).as_bytes(), "event_too_large", "nesting"),
            case(4, b"{}", "schema_unknown", "nothing is fetched"),
            case(5, b"{}", "schema_violation", "required"),
            case(6, b"\x00", "schema_unknown", "cycle"),
            case(8, b"\x00", "schema_unknown", "nests deeper"),
            case(9, b"\x00", "schema_unknown", "recursion limit"),
            case(10, b"\x00", "schema_unknown", "gone version 1"),
            case(15, &[&[0x82, 0x08][..], &[1; 513]].concat(), "schema_violation", "decimal"),
            case(16, b"1", "schema_unknown", "8 MiB"),
            case(17, O_1, "schema_unknown", "1000 references"),
            case(18, &[&[0x90, 0x03][..], &[0; 201]].concat(), "event_too_large", "16 MiB as JSON"),
            case(11, b"1", "schema_unknown", "references"),
            case(12, b"1", "schema_violation", "too large to search"),
            case(14, nested(100).as_bytes(), "schema_violation", "too large to search"),
            case(14, nested(2).as_bytes(), "schema_violation", "anyOf"),
            case(13, nested(100).as_bytes(), "event_too_large", "can be checked"),
            case(13, nested(10).as_bytes(), "schema_violation", "/0/0/0/0/0/0/0/0/0/0"),
        ],
    );
}
