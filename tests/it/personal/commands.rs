//! What `check`, `explain`, `diff`, `sign` and `export` say of personal data.

use serde_json::json;

use super::{CATALOG, paid, set_routes, shop};
use crate::support::{Record, repository, run_with_input};

#[test]
fn check_refuses_a_route_that_would_leak_and_names_its_line() {
    let ws = shop();
    for (keys, wanted) in [
        ("personal: omit", "the whole payload would pass"),
        ("payload: json, personal: {hash: hunter2}", "the whole payload would pass"),
        ("properties: [order]", "only a normalized payload has properties"),
        ("payload: normalized, personal: omit, key: data.to", "`data.to`, which is not known to be free"),
        ("payload: normalized, personal: omit, key: subject", "`subject`, which is not known to be free"),
        ("payload: normalized, personal: omit, key: property.email", "`property.email`, which is personal"),
        ("payload: normalized, personal: omit, key: property.extra.id", "`property.extra.id`, which is personal"),
        ("payload: normalized, properties: [ordr]", "did you mean `order`?"),
        ("payload: normalized, personal: hash", "`hash` needs a secret"),
        ("payload: normalized, personal: {hash: \"\"}", "the secret of `hash` is empty"),
        ("payload: normalized, personal: hunter2", "`keep`, `omit` or `{hash: SECRET}`"),
        ("payload: normalized, personal: {hmac: hunter2}", "`keep`, `omit` or `{hash: SECRET}`"),
        ("payload: normalized, personal: true", "`keep`, `omit` or `{hash: SECRET}`"),
        ("headers: [ce_subject]", "list that under `attributes`"),
        ("headers: [\"x-*\"]", "list each in full"),
        ("attributes: [dataschema]", "is no extension"),
    ] {
        set_routes(&ws, &[("out", keys)]);
        let line = ws.read("semroute.yaml").lines().count();
        let refusal = ws.fail(&["check"]).expect_text(wanted).expect_text(&format!("semroute.yaml:{line}:"));
        assert!(!refusal.stderr.contains("hunter2"), "{}", refusal.stderr);
    }
    set_routes(&ws, &[("out", "payload: normalized, personal: {hash: short}, key: property.email")]);
    ws.run(&["check"]).expect_text("a secret of fewer than 16 bytes");
    set_routes(&ws, &[("out", "payload: normalized, personal: omit, properties: [order, email]")]);
    ws.run(&["check"]).expect_text("lists the property `email`, which is personal, and so is left out");
    set_routes(&ws, &[("out", "payload: normalized, personal: omit, headers: [traceparent]")]);
    ws.run(&["check", "--deny-warnings"]);
    let event = paid(&ws, "o-1", "ada@example.com").to_json().to_string();
    run_with_input(&mut ws.command(&["explain"]), event).expect_text("without personal properties and with no key");
}

#[test]
fn a_catalog_that_contradicts_itself_is_told_so() {
    let ws = shop();
    ws.run(&["check", "catalog", "--deny-warnings"]);
    ws.edit(CATALOG, "order: data.order", "order: data.to");
    ws.run(&["check", "catalog"])
        .expect_text("`order` is not personal, and reads `data.to`, as the personal `email` does");
    ws.edit(CATALOG, "required: true,", "required: true, personal: false,");
    ws.run(&["check", "catalog", "--deny-warnings"]);
    ws.edit(CATALOG, "{type: json,", "{type: json, personal: false,");
    ws.edit(CATALOG, "extra: data.extra", "extra: data.buyer");
    ws.run(&["check", "catalog"]).expect_text("`extra` is not personal, and has `data.buyer.age` in it");
    ws.edit(CATALOG, "number: 3", "number: 3\n        personal: false");
    ws.fail(&["check", "catalog"]).expect_text("a part of it is personal");
    ws.edit(CATALOG, "\n        personal: false", "\n        personal: true");
    ws.edit(CATALOG, "country: {", "country: {personal: false, ");
    ws.fail(&["check", "catalog"]).expect_text("a property that is personal as a whole");
}

#[test]
fn diff_and_sign_tell_of_a_property_that_stops_being_personal() {
    let ws = shop();
    let diff = || ws.run(&["diff", "messaging.snapshot.json", "catalog", "--json"]).json().remove(0);
    ws.edit(CATALOG, "country: {", "country: {personal: true, ");
    assert_eq!((&diff()["effect"], diff().get("noLongerPersonal")), (&json!("narrows"), None));
    ws.edit(CATALOG, "integer, personal: true", "integer");
    ws.edit(CATALOG, "{type: json,", "{type: json, personal: false,");
    assert_eq!((&diff()["effect"], &diff()["noLongerPersonal"]), (&json!("widens"), &json!(["buyer.age", "extra"])));
    let text = ws.run(&["diff", "messaging.snapshot.json", "catalog"]);
    text.expect_text("No longer personal (1)").expect_text("`buyer.age` stops being personal");
    ws.sign().expect_text("`buyer.age`, `extra` would stop being personal");
}

#[test]
fn diff_and_sign_tell_of_a_personal_field_that_is_bound_to_another_property() {
    let ws = shop();
    let diff = || ws.run(&["diff", "messaging.snapshot.json", "catalog", "--json"]).json().remove(0);
    ws.edit(CATALOG, "order: data.order", "order: data.number");
    assert_eq!(diff().get("noLongerPersonal"), None);
    ws.edit(CATALOG, "buyer: data.buyer", "buyer: {bind: {country: data.buyer.age, age: data.buyer.age}}");
    ws.run(&["check", "catalog"])
        .expect_text("`buyer.country` is not personal, and reads `data.buyer.age`, as the personal `buyer.age` does");
    // No personal property reads `data.to` any more, so only a comparison can tell.
    ws.edit(CATALOG, "order: data.number, email: data.to", "order: data.to, email: data.mail");
    assert_eq!(diff()["noLongerPersonal"], json!(["data.buyer.age", "data.to"]));
    ws.sign().expect_text("the mapping `paid` would take `data.buyer.age`, `data.to`, personal so far");
}

#[test]
fn a_config_is_exported_with_the_schema_that_each_route_writes() {
    let ws = shop();
    ws.configure("schemaRegistries: {main: {url: \"http://127.0.0.1:1\"}}");
    let typed = "payload: normalized, format: protobuf";
    let (omit, hash) = (format!("{typed}, personal: omit"), format!("{typed}, personal: {{hash: hunter2}}"));
    set_routes(&ws, &[("all", typed), ("stats", &omit), ("joins", &hash)]);
    ws.run(&["export", "semroute.yaml", "--format", "protobuf", "--out", "proto"]);
    let [all, stats, joins] =
        ["", "route-stats/", "route-joins/"].map(|folder| ws.read(&format!("proto/{folder}paid.proto")));
    assert!(all.contains("int64 age = 2") && joins.contains("string age = 2"), "{all}{joins}");
    assert!(stats.contains("country") && !stats.contains("age =") && !stats.contains("email"), "{stats}");

    set_routes(&ws, &[("stats", "payload: normalized, personal: omit")]);
    let asyncapi = ws.run(&["export", "semroute.yaml", "--format", "asyncapi"]).stdout;
    assert!(asyncapi.contains("country") && !asyncapi.contains("email"), "{asyncapi}");
}

/// Consumers join on stored hashes, so how one is made never changes.
#[test]
fn the_frozen_snapshot_opens_and_gives_the_hashes_that_it_always_has() {
    let ws = shop();
    ws.copy(&repository("tests/frozen/personal-2/snapshot.json"), "messaging.snapshot.json");
    ws.copy(&repository("tests/frozen/trust-1/sample.pub"), "board.pub");
    set_routes(&ws, &[("joins", "payload: normalized, mode: binary, personal: {hash: secret}")]);
    let copy = Record::from_json(&ws.explain(&[paid(&ws, "o-1", "ada@example.com")])[0]["outputs"][0]);
    assert_eq!(
        copy.json().to_string(),
        std::fs::read_to_string(repository("tests/frozen/personal-2/hashed.json")).unwrap().trim()
    );
}
