//! `check`, `explain` and `export`, with no broker.

use base64::{Engine, prelude::BASE64_STANDARD};

use super::*;
use crate::support::{Response, StandIn, free_port, run_with_input};

fn unreachable() -> Value {
    json!({"url": format!("http://127.0.0.1:{}", free_port())})
}

fn frozen(file: &str) -> String {
    std::fs::read_to_string(repository("tests/frozen/typed-1").join(file)).unwrap()
}

/// A registry knows a schema by its text, and a route with `register: false` would stop if an upgrade changed a byte.
#[test]
fn the_frozen_catalog_gives_the_frozen_schemas_and_copies() {
    let workspace = ledger(json!({"directory": "registry"}), &FORMATS);
    let files = ["order-placed.avsc", "order_placed.proto", "order-placed.schema.json"];
    let kinds = ["AVRO", "PROTOBUF", "JSON"];
    for (place, format) in FORMATS.into_iter().enumerate() {
        let version = json!({"id": place + 1, "schemaType": kinds[place], "schema": frozen(files[place])});
        workspace.write(&format!("registry/{}/1.json", subject(&workspace, format)), &version.to_string());
    }
    for (format, file) in FORMATS.into_iter().zip(files).take(2) {
        assert_eq!(workspace.run(&["export", "catalog", "--format", format]).stdout, frozen(file));
        assert_eq!(workspace.run(&["export", "--format", format]).stdout, frozen(file));
    }
    workspace.run(&["check", "semroute.yaml", "--deny-warnings"]);
    let decision = workspace.explain(&[placed(&workspace, "1", everything())]).remove(0);
    let values: Value = serde_json::from_str(&frozen("values.json")).unwrap();
    for (output, format) in decision["outputs"].as_array().unwrap().iter().zip(FORMATS) {
        let value = BASE64_STANDARD.decode(output["typed"]["base64"].as_str().unwrap()).unwrap();
        assert_eq!(
            [json!(hex::encode(value)), output["payload"].clone()],
            [values[format].clone(), json!(everything().to_string())]
        );
    }
}

#[test]
fn offline_explain_shows_json_and_says_that_the_id_is_not_known() {
    for registry in [unreachable(), json!({"directory": "."})] {
        let workspace = ledger(registry, &["avro"]);
        let record = placed(&workspace, "1", json!({"orderId": "o-1", "total": 1.50}));
        let decision = workspace.explain(std::slice::from_ref(&record)).remove(0);
        let typed = json!({"format": "avro", "registry": "main", "subject": subject(&workspace, "avro"), "id": null, "base64": null});
        assert_eq!([&decision["outcome"], &decision["outputs"][0]["typed"]], [&json!("routed"), &typed]);
        let text = run_with_input(&mut workspace.command(&["explain"]), record.to_json().to_string()).expect_status(0);
        text.expect_text("as Avro. The schema's id is not known")
            .expect_text(r#"gets {"orderId":"o-1","total":"1.5"}"#);
        workspace.run(&["check", "semroute.yaml"]).expect_text("warning: route `avro` has no id");
    }
}

/// Confluent's answers, which Apicurio does not give: a test against all versions, and its reasons.
#[test]
fn check_and_explain_ask_under_the_registrys_context_and_register_nothing() {
    let registry = StandIn::start(|request| match request.url.starts_with("/compatibility/") {
        true => Response::json(200, json!({"is_compatible": false, "messages": ["TYPE_MISMATCH\n at /fields/1"]})),
        false => Response::json(404, json!({"error_code": 40403, "message": "Schema not found"})),
    });
    let workspace = ledger(json!({"url": registry.url(""), "context": "eu"}), &["protobuf"]);
    workspace
        .fail(&["check", "semroute.yaml"])
        .expect_text("incompatible with an earlier version (TYPE_MISMATCH at /fields/1)");
    assert_eq!(workspace.explain(&[placed(&workspace, "1", everything())])[0]["reason"], "schema_incompatible");
    let subject = format!("subjects/:.eu:{}", subject(&workspace, "protobuf"));
    let asked = [
        format!("/{subject}"),
        format!("/compatibility/{subject}/versions?verbose=true"),
        format!("/{subject}/versions/latest"),
    ];
    assert_eq!(
        registry.requests().into_iter().map(|request| request.url).collect::<Vec<_>>(),
        [asked.clone(), asked].concat()
    );
}

#[test]
fn what_a_format_cannot_carry_is_an_error_for_its_route_and_for_its_export() {
    let workspace = ledger(unreachable(), &FORMATS);
    workspace.edit(CATALOG, "      gift: {type", "      gift-wrap: {type: string, number: 11}\n      gift: {type");
    workspace.sign().expect_text("Avro and Protobuf forbid the name `gift-wrap`");
    let errors = workspace.fail(&["check", "semroute.yaml"]).expect_text("2 errors");
    errors
        .expect_text("route `avro` cannot write")
        .expect_text("Protobuf cannot carry")
        .expect_text("forbids the name `gift-wrap`");
    workspace.fail(&["export", "catalog", "--format", "avro"]).expect_text("forbids the name `gift-wrap`");
}

#[test]
fn a_routes_keys_have_to_go_together() {
    let workspace = ledger(unreachable(), &["avro"]);
    let config = workspace.read("semroute.yaml");
    for (old, new, message) in [
        ("payload: normalized", "payload: json", "add `payload: normalized`"),
        ("format: avro", "format: avro, mode: structured", "remove `mode`"),
        ("format: avro", "format: avro, schemaRegistry: mian", "did you mean `main`?"),
        ("format: avro", "format: avro, subject: ''", "a subject has 1 to 512 bytes"),
        ("format: avro", "register: false", "`register` is for a route whose `format` is"),
        ("{main:", "{other: {directory: .}, main:", "name this route's with `schemaRegistry`"),
        ("schemaRegistries:", "#", "Avro needs a registry"),
    ] {
        workspace.write("semroute.yaml", &config.replace(old, new));
        workspace.fail(&["check", "semroute.yaml"]).expect_text(message);
    }
}

#[test]
fn every_pack_is_a_contract_that_both_formats_carry() {
    for pack in ["starter", "conversations", "delivery", "payments", "storage"] {
        let (workspace, catalog) = (Workspace::new(), repository("mappings").join(pack));
        for format in ["avro", "protobuf"] {
            workspace.run(&["export", catalog.to_str().unwrap(), "--format", format, "--out", format]);
        }
        let files: Vec<_> = workspace.path("protobuf").read_dir().unwrap().map(|file| file.unwrap().path()).collect();
        assert!(!protox::compile(files, [workspace.path("protobuf")]).unwrap().file.is_empty());
        workspace.run(&["init", "made", "--pack", pack]);
        let snapshot: Value = serde_json::from_str(&workspace.read("made/catalog.snapshot.json")).unwrap();
        for concept in snapshot["content"]["concepts"].as_array().unwrap() {
            assert_eq!(concept["contract"] == true, concept["properties"].is_object(), "{}", concept["id"]);
        }
    }
}
