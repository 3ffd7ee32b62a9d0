//! Changes to a concept, a route and a registry, with work under way.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering},
};

use super::{
    readers::{deserialized, export},
    *,
};
use crate::support::{Response, StandIn, eventually};

const ALL: [&str; 4] = ["avro", "protobuf", "json-schema", "json"];

#[test]
#[ignore = "needs Kafka, Apicurio and Python: run scripts/test"]
fn an_optional_property_makes_a_version_and_an_incompatible_change_holds_its_route_alone() {
    let (workspace, kafka) = running_ledger(&setting("REGISTRY"), &ALL);
    let subjects = FORMATS.map(|format| subject(&workspace, format));
    export(&workspace);
    let mut service = workspace.start();
    let await_versions = |counts: [usize; 3]| {
        eventually("the versions to be registered", || subjects.each_ref().map(|one| versions(one)) == counts)
    };
    await_versions([1; 3]);
    subjects.iter().for_each(|subject| set_rule(subject, "BACKWARD"));
    send(&workspace, &kafka, "1");
    expect_soon(&workspace, &kafka, &ALL.map(|topic| (topic, "1")), "");

    workspace.edit(CATALOG, "      gift: {type", "      coupon: {type: string, number: 11}\n      gift: {type");
    workspace.edit(CATALOG, "      gift: data.gift", "      gift: data.gift\n      coupon: data.orderId");
    workspace.run(&["preview", "catalog"]).expect_text("with a new schema, which the subject");
    assert_eq!(workspace.sign().stderr, "");
    await_versions([2; 3]);
    send(&workspace, &kafka, "2");
    expect_soon(&workspace, &kafka, &ALL.map(|topic| (topic, "1 2")), "");
    for format in FORMATS {
        let (copies, read) = (kafka.read(&workspace.topic(format)), deserialized(&workspace, format, 2));
        assert_ne!(schema_id(&copies[0]), schema_id(&copies[1]));
        let coupon = if format == "json-schema" { json!("2") } else { Value::Null };
        assert_eq!(json!([read[0]["orderId"], read[1]["orderId"], read[1]["coupon"]]), json!(["1", "2", coupon]));
    }

    subjects[1..].iter().for_each(|subject| set_rule(subject, "NONE"));
    retype(&workspace);
    let preview = workspace.run(&["preview", "catalog", "--json"]).expect_text("breaking change").json().remove(0);
    let states: Vec<_> = preview["schemas"].as_array().unwrap().iter().map(|one| &one["state"]).collect();
    assert_eq!(
        json!([states, preview["recent"]["newlyHeld"]]),
        json!([["incompatible", "unregistered", "unregistered"], 2])
    );
    workspace.fail(&["schemas", "register", "--catalog", "catalog", "--dry-run"]).expect_text("1 of 3 schema(s)");
    await_versions([2; 3]);
    workspace.sign().expect_text("`gift` changes its type from boolean to string");
    workspace.fail(&["check", "semroute.yaml"]).expect_text("route `avro` cannot write");
    await_versions([2, 3, 3]);
    send(&workspace, &kafka, "3");
    let fates = ALL.map(|topic| (topic, if topic == "avro" { "1 2" } else { "1 2 3" }));
    expect_soon(&workspace, &kafka, &fates, "3:schema_incompatible");
    let incompatible = || service.metric("semroute_route_schemas", &[("route", "avro"), ("state", "incompatible")]);
    eventually("the gauge", || incompatible() == 1.0);
    assert!(service.get("/v1/status").text().contains("route_schema_unusable"));

    set_rule(&subjects[0], "NONE");
    expect_soon(&workspace, &kafka, &ALL.map(|topic| (topic, "1 2 3")), "");
    eventually("no problem", || incompatible() == 0.0 && !service.get("/v1/status").text().contains("route_schema"));
    service.stop();
}

#[test]
#[ignore = "needs Kafka and Apicurio: run scripts/test"]
fn a_trigger_delivers_json_of_copies_in_earlier_formats_from_a_renamed_registry() {
    let (workspace, kafka) = running_ledger(&setting("REGISTRY"), &["avro"]);
    let status = Arc::new(AtomicU16::new(400));
    let answer = status.clone();
    let receiver = StandIn::start(move |_| Response::new(answer.load(Ordering::Relaxed), ""));
    let write_as = |format: &str, id: &str| {
        let start = "name: ledger, topic: $PREFIX.ledger, concept: shop:event/order-placed, payload: normalized";
        workspace.configure(&format!("routes: [{{{start}, mode: binary, format: {format}}}]"));
        kafka.produce(&[placed(&workspace, id, everything())]);
        workspace.run(&["run", "--until-end"]);
    };
    FORMATS.into_iter().for_each(|format| write_as(format, format));
    let traced = workspace.run(&["trace", "--id", "protobuf", "--json"]).json();
    assert_eq!(traced[1]["data"], everything());
    workspace.run(&["trace", "--id", "avro"]).expect_text(r#"with {"extra":{"a":[null,1]},"gift":false"#);

    // The registry that sorts first has another schema under every id.
    let other = StandIn::start(|_| Response::json(200, json!({"schema": crate::payloads::shop::ORDER})));
    let registries = json!({"another": {"url": other.url("")}, "renamed": {"url": setting("REGISTRY")}});
    let webhook = json!({"url": receiver.url("/")});
    let trigger = json!({"name": "hook", "route": "ledger", "start": "earliest", "idempotencyKey": "property.total", "webhook": webhook});
    workspace.configure(&format!("schemaRegistries: {registries}\ntriggers: [{trigger}]"));
    write_as("json", "json");
    let shown = workspace.run(&["dead-letter", "show", "--json"]).json();
    let data: Vec<_> =
        shown.iter().filter_map(|entry| serde_json::from_str::<Value>(entry["data"].as_str()?).ok()).collect();
    assert_eq!((shown.len(), data), (4, vec![everything(); 3]));
    status.store(200, Ordering::Relaxed);
    workspace.run(&["dead-letter", "redrive"]).expect_text("4 routed");

    let calls = receiver.requests();
    let but_for_its_id = |call: &Request| {
        let mut event = call.json_body();
        event["id"].take();
        (event, call.header_text("webhook-id").unwrap().to_owned())
    };
    assert_eq!(calls.iter().map(but_for_its_id).collect::<Vec<_>>(), vec![but_for_its_id(&calls[3]); 8]);
    assert_eq!([&calls[3].json_body()["id"], &calls[3].json_body()["data"]], [&json!("json"), &everything()]);
}

#[test]
#[ignore = "needs Kafka and Apicurio: run scripts/test"]
fn a_route_that_may_not_register_waits_for_the_command_and_a_replay_for_a_deleted_subject() {
    let (workspace, kafka) = running_ledger(&setting("REGISTRY"), &["avro", "json"]);
    let subject = workspace.topic("own/subject");
    set_routes(&workspace, &["avro", "json"], &format!("register: false, subject: {subject}"));
    let subject = subject.replace('/', "%2F");
    workspace.run(&["check", "semroute.yaml"]).expect_text("until `semroute schemas register` is run");
    let mut service = workspace.start();
    send(&workspace, &kafka, "1");
    expect_soon(&workspace, &kafka, &[("avro", ""), ("json", "1")], "1:schema_unknown");
    assert_eq!(versions(&subject), 0);
    workspace.fail(&["schemas", "register", "--route", "json"]).expect_text("the config has avro");
    let registered = workspace.run(&["schemas", "register", "--json"]).json();
    expect_soon(&workspace, &kafka, &[("avro", "1"), ("json", "1")], "");
    let registered_id = schema_id(&kafka.read(&workspace.topic("avro"))[0]);
    assert_eq!(registered[0]["id"], registered_id);

    workspace.configure(&format!("schemaRegistries: {}", json!({"next": {"url": setting("REGISTRY")}})));
    let reloads = || service.metric("semroute_reloads_total", &[("file", "config"), ("result", "accepted")]);
    eventually("the renamed registry to be in force", || reloads() == 1.0);
    send(&workspace, &kafka, "2");
    let copy = kafka.wait_for(&workspace.topic("avro"), 2).remove(1);
    assert_eq!((copy.header_text("semroute.registry").as_deref(), schema_id(&copy)), (Some("next"), registered_id));
    service.stop();

    http::send(&Request::new("DELETE", &format!("{}/subjects/{subject}", setting("REGISTRY"))));
    let replay = ["replay", "--route", "avro", "--since", "1h"];
    workspace.fail(&replay).expect_text("schema_unknown");
    workspace.run(&["schemas", "register"]);
    workspace.run(&replay);
    expect_soon(&workspace, &kafka, &[("avro", "1 2 1 2")], "");
}

#[test]
#[ignore = "needs Apicurio: run scripts/test"]
fn another_format_under_a_subjects_rule_is_incompatible_and_no_outage() {
    let workspace = ledger(json!({"url": setting("REGISTRY")}), &FORMATS);
    workspace.edit(CATALOG, "      de: Ein", "      la: $PREFIX\n      de: Ein");
    workspace.sign();
    workspace.run(&["schemas", "register"]);
    for (first, name) in FORMATS.into_iter().zip(["Avro", "Protobuf", "JSON Schema"]) {
        set_rule(&subject(&workspace, first), "BACKWARD");
        for next in FORMATS.into_iter().filter(|next| *next != first) {
            set_routes(&workspace, &[next], &format!("subject: {}", subject(&workspace, first)));
            let cause = format!("the subject's latest version is {name}");
            workspace.fail(&["check", "semroute.yaml"]).expect_text(&cause);
            workspace.fail(&["schemas", "register"]).expect_text(&cause);
        }
    }
}
