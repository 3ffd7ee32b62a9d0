//! AsyncAPI's traits, channels and references.

use serde_json::{Value, json};

use super::{import, list};
use crate::support::Workspace;

fn imported(document: Value) -> Value {
    let workspace = Workspace::new();
    workspace.write("api.json", &document.to_string());
    import(&workspace, "api.json")
}

/// Each mapping's `match`, by its id.
fn matches(imported: &Value) -> Value {
    list(&imported["draft"]["mappings"]).iter().map(|one| (super::text(&one["id"]), one["match"].clone())).collect()
}

fn with_type(schema: Value) -> Value {
    json!({"headers": {"properties": {"ce_type": schema}}})
}

#[test]
fn traits_are_merged_as_each_version_says() {
    let fixed = |name: &str| with_type(json!({"const": name}));
    let (shared, listed) =
        (json!({"$ref": "#/components/messageTraits/shared"}), with_type(json!({"enum": ["a", "b"]})));
    let in_format = json!({"headers": {"schemaFormat": "application/schema+json", "schema": fixed("b")["headers"]}});
    for (own, traits, in_2, in_3) in [
        (json!({}), json!([fixed("a"), fixed("b")]), "b", "b"),
        (fixed("own"), json!([fixed("a"), shared]), "shared", "own"),
        (
            with_type(json!({"type": "string"})),
            json!([shared, {"headers": {"properties": {"id": {}}}}]),
            "shared",
            "shared",
        ),
        (json!({}), json!([fixed("a"), listed]), "a", "a"),
        (json!({}), json!([fixed("c"), with_type(json!({"enum": ["b"]}))]), "b", "b"),
        (json!({}), json!([fixed("a"), in_format]), "b", "b"),
        (
            json!({}),
            json!([fixed("a"), {"headers": {"allOf": [{"$ref": "#/nowhere"}]}}, {"$ref": "#/nowhere"}]),
            "a",
            "a",
        ),
        (fixed("own"), json!([with_type(json!(null))]), "Paid", "own"),
    ] {
        let mut message = own;
        message["traits"] = traits;
        for (version, expected) in [("2.6.0", in_2), ("3.0.0", in_3)] {
            let components = json!({"messages": {"Paid": message}, "messageTraits": {"shared": fixed("shared")}});
            let found = matches(&imported(json!({"asyncapi": version, "components": components})));
            assert_eq!(found, json!({"Paid": {"type": expected}}), "{version}: {message}");
        }
    }
}

#[test]
fn traits_give_a_name_and_parts_of_a_meaning() {
    let meaning = |relation: &str| json!({"relation": relation, "match": {"type": relation}});
    let traits = json!([
        {"name": "First", "x-semantic-event": {"concept": "urn:a:paid", "match": {"source": "/a"}}},
        {"name": "Second", "x-semantic-event": meaning("closeMatch")},
    ]);
    let message = json!({"x-semantic-event": meaning("exactMatch"), "traits": traits});
    for (version, relation) in [("2.6.0", "closeMatch"), ("3.1.0", "exactMatch")] {
        let imported = imported(json!({"asyncapi": version, "components": {"messages": {"Paid": message}}}));
        let conditions = json!({"source": "/a", "type": relation});
        let expected = json!([{"id": "Second", "match": conditions, "concept": "urn:a:paid", "relation": relation}]);
        assert_eq!(imported["draft"]["mappings"], expected, "{version}");
    }
}

#[test]
fn a_topic_names_a_message_only_if_no_channel_puts_another_on_it() {
    let channel = |address: &str, name: &str| json!({"address": address, "messages": {name: {"$ref": format!("#/components/messages/{name}")}}});
    let mut bound = channel("elsewhere", "Refunded");
    bound["bindings"] = json!({"kafka": {"topic": "payments"}});
    let channels = json!({
        "a": channel("orders", "Placed"), "b": channel("orders", "Cancelled"),
        "c": channel("payments", "Paid"), "d": bound,
        "e": channel("parcels", "Sent"), "f": channel("parcels", "Sent"),
        "g": channel("returns", "Returned"), "h": channel("returns", "Unknown"),
    });
    let by_name = ["Placed", "Cancelled", "Paid", "Refunded", "Returned"];
    let messages: Value = by_name.into_iter().chain(["Sent"]).map(|name| (name, json!({}))).collect();
    let imported = imported(json!({"asyncapi": "3.0.0", "channels": channels, "components": {"messages": messages}}));
    let mut expected: Value = by_name.into_iter().map(|name| (name, json!({"type": name}))).collect();
    expected["Sent"] = json!({"kafka.topic": "parcels"});
    assert_eq!(matches(&imported), expected);
    assert!(imported["notes"].to_string().contains("no topic of their own"), "{imported}");
}

#[test]
fn references_lead_from_file_to_file() {
    let workspace = Workspace::new();
    let document = "asyncapi: 3.0.0
channels:
  orders: {address: orders, messages: {placed: {$ref: '../common%20parts/messages.yaml#/Placed'}}}
  parcels: {address: parcels, messages: {Sent: {$ref: sent.json}}}
components:
  messages: {Placed: {$ref: './../common parts/messages.yaml#/Placed'}}
  schemas: {count: {type: integer}}
id: urn:a:shop";
    let messages = "\u{feff}Placed: {payload: {$ref: '#/id'}}\r\nid: {$ref: 'é/order.json#/a~1b'}\r\n";
    let order = json!({"a/b": {"properties": {
        "count": {"$ref": "../../shop/api.yaml#/components/schemas/count"},
        "note": {"$ref": "sent.json"},
        "parent": {"$ref": "order.json#/a~1b"},
    }}});
    workspace.write("shop/api.yaml", document);
    workspace.write("shop/sent.json", r#"{"payload": {"properties": {"ok": {"type": "boolean"}}}}"#);
    workspace.write("common parts/messages.yaml", messages);
    workspace.write("common parts/é/order.json", &order.to_string());
    workspace.write("common parts/é/sent.json", r#"{"type": "string"}"#);
    let imported = import(&workspace, "shop/api.yaml");
    assert_eq!(matches(&imported), json!({"Placed": {"kafka.topic": "orders"}, "Sent": {"kafka.topic": "parcels"}}));
    let properties = json!({"count": {"type": "integer"}, "note": {"type": "string"}, "parent": {"type": "json"}});
    assert_eq!(imported["draft"]["concepts"][0]["properties"], properties);
    assert!(!imported["notes"].to_string().contains("references"), "{imported}");

    workspace.write("order.schema.json", r#"{"$ref": "common parts/é/order.json#/a~1b"}"#);
    assert_eq!(import(&workspace, "order.schema.json")["draft"]["concepts"][0]["properties"], properties);
}

#[test]
fn a_reference_that_cannot_be_followed_is_named_with_the_cause() {
    let workspace = Workspace::new();
    workspace.write("a.yaml", "$ref: b.yaml");
    workspace.write("b.yaml", "$ref: a.yaml");
    workspace.write("broken.yaml", "a: 1\nb: [}");
    std::fs::File::create(workspace.path("huge.yaml")).unwrap().set_len(65 << 20).unwrap();
    for (reference, cause) in [
        ("a.yaml", "lead nowhere"),
        ("a.yaml#/absent", "lead nowhere are left out: a.yaml#/absent"),
        ("absent.yaml", "no such file: absent.yaml"),
        (".", "no such file"),
        ("broken.yaml", "broken.yaml is neither JSON nor YAML (line 2"),
        ("huge.yaml", "more than 64 MiB"),
        ("urn:example:message", "URLs are not followed: urn:example:message"),
    ] {
        let document = json!({"asyncapi": "2.6.0", "channels": {"a": {"publish": {"message": {"$ref": reference}}}}});
        workspace.write("api.json", &document.to_string());
        workspace.fail(&["import", "api.json"]).expect_text(cause);
    }
}
