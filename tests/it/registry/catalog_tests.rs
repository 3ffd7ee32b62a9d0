//! A catalog's tests on a registry's schemas: under `check` and `sign`, live, from a pulled copy, and with neither.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use super::{apicurio::register, stand_in::Registry};
use crate::{
    payloads::shop::{O_1, ORDER, allowing, framed, map, shop, store, version, with},
    support::{Kafka, Output, Response, Workspace, run, setting},
};

const HEAD: &str = r#"authority: urn:test:registry
prefixes: {t: "urn:test:"}
concepts:
  - {id: t:event/placed, kind: event, status: draft, properties: {orderId: {type: string, required: true}}}
  - {id: t:event/paid, kind: event, status: draft}
wrappers:
  - {id: batch, each: data.items, attributes: {type: {const: placed}, source: {const: /s}}}
  - {id: single, attributes: {type: data.orderId, source: {const: /s}}}
"#;
const SIGN: [&str; 6] = ["sign", "c", "--key", "k.key", "--out", "s.json"];

/// The catalog `c`. The type `placed` has to be of `subject`, and `paid` is matched by its payload.
fn catalog(subject: &str) -> Workspace {
    let workspace = Workspace::new();
    let mapping = |id: &str, mut mapping: Value, conditions: Value| {
        (mapping["id"], mapping["concept"]) = (json!(id), json!(format!("t:event/{id}")));
        with(with(mapping, "relation", "exactMatch"), "match", conditions)
    };
    let mappings = [
        mapping(
            "placed",
            with(allowing(subject, 1), "bind", json!({"orderId": "data.orderId"})),
            json!({"type": "placed"}),
        ),
        mapping("paid", json!({}), json!({"type": "paid", "data.orderId": "o-1"})),
    ];
    workspace.write("c/head.yaml", HEAD);
    workspace.write("c/mappings.yaml", &format!("mappings: {}", json!(mappings)));
    workspace.run(&["keygen", "k"]);
    workspace
}

fn record(kind: &str, value: &[u8]) -> Value {
    let headers = ["ce_specversion", "1.0", "ce_id", "1", "ce_source", "/s", "ce_type", kind];
    json!({"headers": headers, "payload_base64": BASE64_STANDARD.encode(value)})
}

fn test(event: Value, expect: Value) -> Value {
    json!({"name": "one", "event": event, "expect": expect})
}

/// A test of the order `o-1`, framed with `id`.
fn placed(id: u32, expected: &str) -> Value {
    test(record("placed", &framed(id, O_1)), json!({"data": {"orderId": expected}}))
}

fn write_tests(workspace: &Workspace, tests: &[Value]) {
    let lines: String = tests
        .iter()
        .enumerate()
        .map(|(n, test)| format!("  - {}\n", with(test.clone(), "name", format!("t{n}"))))
        .collect();
    workspace.write("c/tests.yaml", &format!("tests:\n{lines}"));
}

fn write_config(workspace: &Workspace, file: &str, registries: Value) {
    workspace.write(file, &format!("schemaRegistries: {registries}\n"));
}

/// Passed, failed and skipped, from `check c` with these arguments. It has to exit 1 just if a test fails.
#[track_caller]
fn tally(workspace: &Workspace, arguments: &[&str]) -> [u64; 3] {
    let output = workspace.try_run(&[&["check", "--json", "c"], arguments].concat());
    let last = output.json().into_iter().find(|line| line["path"] == "c").expect(&output.stderr);
    let counts = ["passed", "failed", "skipped"].map(|key| last["tests"][key].as_u64().expect(&output.stdout));
    output.expect_status(i32::from(counts[1] > 0));
    counts
}

fn count(output: &Output, words: &str) -> usize {
    output.stdout.matches(words).count() + output.stderr.matches(words).count()
}

#[test]
#[ignore = "needs Apicurio: run scripts/test"]
fn avro_and_protobuf_are_compared_live_and_from_a_pulled_copy() {
    for is_avro in [true, false] {
        let subject = Workspace::new().topic("orders");
        let workspace = catalog(&subject);
        // Apicurio gives equal texts one id, so each has this test's own name in it.
        let (schema, body) = if is_avro {
            let schema = with(serde_json::from_str(ORDER).unwrap(), "doc", subject.as_str());
            (json!({"schema": schema.to_string()}), O_1)
        } else {
            let text = format!(
                "syntax = \"proto3\";\npackage {};\nmessage Order {{ string orderId = 1; }}\n",
                workspace.group()
            );
            (json!({"schemaType": "PROTOBUF", "schema": text}), &b"\x00\x0a\x03o-1"[..])
        };
        let id = register(&subject, schema);
        let order = |id, expect| test(record("placed", &framed(id, body)), expect);
        let right = [
            order(id, json!({"data": {"orderId": "o-1"}})),
            order(1 << 30, json!({"reason": "schema_unknown"})),
            test(record("placed", &framed(id, &body[..3])), json!({"reason": "schema_violation"})),
            test(record("paid", &framed(id, body)), json!({"concept": "t:event/paid"})),
        ];
        write_tests(&workspace, &right);
        write_config(&workspace, "live.yaml", json!({"main": {"url": setting("REGISTRY")}}));
        workspace.run(&[&SIGN[..], &["-c", "live.yaml", "--deny-warnings"]].concat());
        let authority = "{id: 'urn:test:registry', snapshot: s.json, keys: [k.pub], defines: ['urn:test:*']}";
        workspace.write("live.yaml", &format!("{}authorities: [{authority}]\n", workspace.read("live.yaml")));
        workspace.run(&["schemas", "pull", "copy", "--allowed-only", "-c", "live.yaml"]);
        write_config(&workspace, "offline.yaml", json!({"main": {"directory": "copy"}}));
        let ways = [["-c", "live.yaml"], ["-c", "offline.yaml"], ["--schemas", "copy"]];
        ways.iter().for_each(|way| assert_eq!(tally(&workspace, way), [4, 0, 0], "{way:?}"));
        assert_eq!(tally(&workspace, &[]), [0, 0, 4]);

        let wrong = [
            order(id, json!({"data": {"orderId": "o-2"}})),
            order(1 << 30, json!({"concept": "t:event/placed"})),
            order(id, json!({"reason": "schema_unknown"})),
        ];
        write_tests(&workspace, &wrong);
        let signed = workspace.read("s.json");
        for way in ways {
            assert_eq!(tally(&workspace, &way), [0, 3, 0], "{way:?}");
            (workspace.fail(&[&SIGN[..], &way].concat()))
                .expect_text("the test `t0` fails: `orderId` is \"o-1\"")
                .expect_text("has no schema id 1073741824");
        }
        assert_eq!(workspace.read("s.json"), signed);
    }
}

#[test]
fn the_config_is_the_named_one_a_listed_one_or_the_catalogs_own() {
    let workspace = catalog("orders");
    store(&workspace, &[version("orders", 1, 1, ORDER)]);
    write_tests(&workspace, &[placed(1, "o-2")]);
    let registries = json!({"main": {"directory": workspace.path("registry")}});
    write_config(&workspace, "other.yaml", registries.clone());
    (workspace.run(&["check", "c"]).expect_text("1 test skipped"))
        .expect_text("`-c FILE`")
        .expect_text("--schemas DIR");
    assert_eq!(tally(&workspace, &["-c", "other.yaml"]), [0, 1, 0]);
    workspace.fail(&["-c", "other.yaml", "check", "c"]).expect_text("1 test failed");
    assert_eq!(tally(&workspace, &["other.yaml"]), [0, 1, 0]);
    workspace.fail(&["check", "c", "-c", "none.yaml"]).expect_text("there is no config file none.yaml");

    let of = |authority: &str| {
        format!(
            "schemaRegistries: {registries}
kafka: {{brokers: '${{UNSET_BROKERS}}', properties: {{sasl.password: '${{UNSET_PASSWORD}}'}}}}
inputs: [{{topic: '${{UNSET_TOPIC}}'}}]
include: [gone.yaml]
authorities: [{{id: '{authority}', snapshot: gone.json, keys: [gone.pub], defines: ['*']}}]\n"
        )
    };
    workspace.write("semroute.yaml", &of("urn:test:registry"));
    assert_eq!(tally(&workspace, &[]), [0, 1, 0]);
    workspace.write("semroute.yaml", &of("urn:another"));
    assert_eq!(tally(&workspace, &[]), [0, 0, 1]);
    assert_eq!(tally(&workspace, &["-c", "semroute.yaml"]), [0, 1, 0]);

    workspace.copy(&workspace.path("c"), "router/catalog");
    write_config(&workspace, "router/semroute.yaml", registries.clone());
    for path in ["router", "router/catalog", "router/catalog/tests.yaml"] {
        workspace.fail(&["check", path]).expect_text("1 test failed");
    }
}

#[test]
fn a_config_is_read_only_if_a_test_needs_it_and_a_copy_needs_no_credentials() {
    let workspace = catalog("orders");
    store(&workspace, &[version("orders", 1, 1, ORDER)]);
    write_config(
        &workspace,
        "semroute.yaml",
        json!({"main": {"url": "${UNSET_URL}", "auth": {"token": "${UNSET_TOKEN}"}}}),
    );
    write_tests(&workspace, &[test(record("other", b"{}"), json!({"reason": "semantic_mapping_missing"}))]);
    assert_eq!(tally(&workspace, &[]), [1, 0, 0]);
    write_tests(&workspace, &[placed(1, "o-1")]);
    workspace.fail(&["check", "c"]).expect_text("`UNSET_TOKEN` is not set");
    workspace.run(&SIGN).expect_text("`UNSET_TOKEN` is not set").expect_text("is skipped");
    assert_eq!(tally(&workspace, &["--schemas", "registry"]), [1, 0, 0]);
    workspace.fail(&["check", "c", "--schemas", "gone"]).expect_text("gone, which is no folder");
    workspace.write("registry/orders/2.json", "no JSON");
    workspace.fail(&[&SIGN[..], &["--schemas", "registry"]].concat()).expect_text("orders/2.json");
}

#[test]
fn a_tests_topic_picks_the_registry_and_its_framing() {
    let registry = Registry::start(&[version("orders", 1, 1, ORDER)]);
    let spare = Registry::start(&[version("numbers", 1, 1, r#""int""#)]);
    let workspace = catalog("orders");
    let registries = json!({
        "main": {"url": registry.url()},
        "wide": {"url": registry.url(), "framing": "apicurio-content-id"},
        "spare": {"url": spare.url()},
    });
    workspace.configure(&format!(
        "schemaRegistries: {registries}
inputs:
  - {{pattern: 'shop\\.', schemaRegistry: main}}
  - {{topic: shop.spare, schemaRegistry: spare}}
  - {{topic: wide, schemaRegistry: wide}}"
    ));
    let wide = record("placed", &[&[0; 8][..], &[1], O_1].concat());
    let tests = [
        with(placed(1, "o-1"), "topic", "shop.eu"),
        with(with(placed(1, ""), "expect", json!({"reason": "schema_not_allowed"})), "topic", "shop.spare"),
        with(test(wide, json!({"data": {"orderId": "o-1"}})), "topic", "wide"),
    ];
    write_tests(&workspace, &tests);
    workspace.run(&["schemas", "pull", "copy"]);
    assert_eq!(tally(&workspace, &[]), [3, 0, 0]);
    registry.fail(|_| Some(Response::new(503, "")));
    assert_eq!(tally(&workspace, &["--schemas", "copy"]), [3, 0, 0]);

    write_tests(&workspace, &[with(placed(1, ""), "expect", json!({"reason": "schema_unknown"}))]);
    workspace.fail(&["check", "c"]).expect_text("no input gives the topic `test` one");
    std::fs::remove_file(workspace.path("semroute.yaml")).unwrap();
    write_tests(&workspace, &[placed(1, "o-1")]);
    assert_eq!(tally(&workspace, &["--schemas", "copy"]), [1, 0, 0], "the mapping names the registry");
}

#[test]
fn a_silent_registry_fails_check_once_and_lets_sign_warn() {
    let registry = Registry::start(&[version("orders", 1, 1, ORDER)]);
    registry.fail(|_| Some(Response::new(503, "")));
    let workspace = catalog("orders");
    write_config(&workspace, "semroute.yaml", json!({"main": {"url": "${URL}", "auth": {"token": "s3cret"}}}));
    write_tests(&workspace, &(1..=5).map(|id| placed(id, "o-1")).collect::<Vec<_>>());
    let semroute = |arguments: &[&str]| run(workspace.command(arguments).env("URL", registry.url()));

    let output = semroute(&["check", "c"]).expect_status(1).expect_text("1 error, ").expect_text("5 tests skipped");
    assert_eq!((count(&output, "503 Service"), count(&output, "s3cret"), registry.requests_for("/")), (1, 0, 1));
    semroute(&[&SIGN[..], &["--deny-warnings"]].concat()).expect_status(1).expect_text("nothing was signed");
    assert!(!workspace.path("s.json").exists());
    let output = semroute(&SIGN).expect_status(0);
    assert_eq!((count(&output, "503 Service"), count(&output, "is skipped")), (1, 5));
    assert_eq!(semroute(&[&SIGN[..], &["--json"]].concat()).json()[0]["warnings"].as_array().unwrap().len(), 6);
}

#[test]
fn wrappers_keys_and_dataschemas_are_skipped_with_no_registry_and_compared_with_one() {
    let items = json!({"type": "array", "items": serde_json::from_str::<Value>(ORDER).unwrap()});
    let batch = json!({"type": "record", "name": "Batch", "fields": [{"name": "items", "type": items}]});
    let json_schema = with(version("orders", 1, 3, r#"{"required": ["orderId"]}"#), "schemaType", "JSON");
    let workspace = catalog("orders");
    store(&workspace, &[version("avro", 1, 1, ORDER), version("batches", 1, 2, &batch.to_string()), json_schema]);
    let keyed =
        "{id: keyed, match: {type: keyed, kafka.key.orderId: o-1}, concept: t:event/paid, relation: exactMatch}";
    workspace.write("c/keyed.yaml", &format!("mappings: [{keyed}]"));
    let two = json!({"payload_base64": BASE64_STANDARD.encode(framed(2, b"\x04\x06o-1\x06o-2\x00"))});
    let order = |id: &str| json!({"data": {"orderId": id}});
    let split = |expect| with(test(two.clone(), expect), "wrap", "batch");
    let key = with(record("keyed", b"{}"), "key_base64", BASE64_STANDARD.encode(framed(1, O_1)));
    let mut named = record("paid", O_1);
    named["headers"]
        .as_array_mut()
        .unwrap()
        .extend([json!("ce_dataschema"), json!("http://registry.test/schemas/ids/1")]);
    let (paid, unreadable) = (json!({"concept": "t:event/paid"}), json!({"reason": "payload_unreadable"}));
    let plain = record("placed", br#"{"orderId": "o-1"}"#);
    let right = [
        split(json!([order("o-1"), order("o-2")])),
        test(key.clone(), paid.clone()),
        test(named.clone(), paid),
        test(plain.clone(), order("o-1")),
    ];
    let wrong = [
        split(json!([order("o-1")])),
        test(key, unreadable.clone()),
        test(named, unreadable),
        test(plain, json!({"reason": "schema_not_allowed"})),
    ];
    for (tests, compared) in [(right, [4, 0, 0]), (wrong, [0, 4, 0])] {
        write_tests(&workspace, &tests);
        assert_eq!(tally(&workspace, &[]), [0, 0, 4]);
        assert_eq!(tally(&workspace, &["--schemas", "registry"]), compared);
    }
}

#[test]
fn what_no_schema_could_make_true_fails_with_no_registry() {
    let workspace = catalog("orders");
    let avro = |kind, expect| test(record(kind, &framed(1, O_1)), expect);
    let bare = json!({"payload_base64": BASE64_STANDARD.encode(framed(1, O_1))});
    let wrapped = |wrapper, event, expect| with(test(event, expect), "wrap", wrapper);
    let routed = json!({"outcome": "routed"});
    for (wrong, words) in [
        (test(record("placed", br#"{"orderId": "o-1"}"#), json!({"data": {"orderId": "o-2"}})), "`orderId` is \"o-1\""),
        (avro("placed", json!({"reason": "semantic_mapping_missing"})), "no schema could make it"),
        (avro("placed", json!({"outcome": "ignored"})), "no schema could make it"),
        (avro("placed", json!({"reason": "schema_registry_unavailable"})), "no schema could make it"),
        (avro("placed", json!({"data": {"orderID": "o-1"}})), "its concept has no `orderID`"),
        (avro("placed", json!([routed, routed])), "expects 2 events and holds 1"),
        (avro("paid", json!({"concept": "t:event/placed"})), "no mapping that gives `t:event/placed`"),
        (avro("paid", json!({"relation": "closeMatch"})), "no mapping that is `closeMatch`"),
        (avro("paid", json!({"reason": "ignored_by_mapping"})), "no mapping that ignores it"),
        (avro("paid", json!({"outcome": "waiting"})), "cannot expect an outage"),
        (wrapped("single", bare.clone(), json!({"mapping": "gone"})), "no mapping that is `gone`"),
        (wrapped("single", bare.clone(), json!([routed, routed])), "expects 2 events and holds 1"),
        (wrapped("batch", json!([bare, bare]), routed.clone()), "holds at least 2"),
        (test(json!([]), json!([])), "it holds no event"),
    ] {
        write_tests(&workspace, &[wrong]);
        workspace.fail(&["check", "c"]).expect_text("1 test failed").expect_text(words);
    }
    let glue = [&[3, 0][..], &[7; 16], O_1].concat();
    write_tests(&workspace, &[test(record("paid", &glue), json!({"concept": "t:event/paid"}))]);
    assert_eq!(tally(&workspace, &[]), [0, 0, 1], "a Glue registry could read it");
    store(&workspace, &[version("orders", 1, 1, ORDER)]);
    workspace.fail(&["check", "c", "--schemas", "registry"]).expect_text("1 test failed").expect_text("AWS Glue");
}

#[test]
fn a_frame_that_nothing_reads_passes_with_no_registry_and_is_enforced_with_one() {
    let workspace = catalog("orders");
    store(&workspace, &[version("orders", 1, 1, ORDER)]);
    workspace
        .write("c/any.yaml", "mappings: [{id: any, match: {type: any}, concept: t:event/paid, relation: exactMatch}]");
    write_tests(&workspace, &[test(record("any", &framed(1, b"\x06o")), json!({"concept": "t:event/paid"}))]);
    assert_eq!(tally(&workspace, &[]), [1, 0, 0]);
    workspace.fail(&["check", "c", "--schemas", "registry"]).expect_text("schema_violation");
}

#[test]
fn deny_warnings_fails_on_a_catalogs_warning_and_on_a_configs() {
    let workspace = catalog("orders");
    write_tests(&workspace, &[placed(1, "o-1")]);
    let lines = workspace.fail(&["check", "c", "--deny-warnings", "--json"]).json();
    assert_eq!(lines[1]["message"], "1 warning, and `--deny-warnings` allows none");
    assert_eq!((&lines[2]["ok"], &lines[2]["warnings"]), (&json!(false), &json!(1)));
    store(&workspace, &[version("orders", 1, 1, ORDER)]);
    workspace.run(&["check", "c", "--deny-warnings", "--schemas", "registry"]).expect_text("c: ok");

    let workspace = Workspace::orders();
    workspace.run(&["check", ".", "--deny-warnings"]);
    workspace.revoke(&["placed"]);
    workspace.run(&["check"]).expect_text("warning");
    workspace.fail(&["check", "--deny-warnings"]).expect_text("`--deny-warnings` allows none");
    let signed = workspace.read("messaging.snapshot.json");
    let sign = ["sign", "catalog", "--key", "board.key", "--out", "messaging.snapshot.json", "--deny-warnings"];
    workspace.fail(&sign).expect_text("revoke");
    assert_eq!(workspace.read("messaging.snapshot.json"), signed);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn preview_refuses_a_catalog_whose_test_fails_on_the_configs_registry() {
    let registry = Registry::start(&[version("orders", 1, 1, ORDER)]);
    let workspace = shop(json!({"main": {"url": registry.url()}}));
    Kafka::shared().create_topic(&workspace.topic("in"), 1);
    map(&workspace, json!({"placed": with(allowing("orders", 1), "bind", json!({"orderId": "data.orderId"}))}));
    workspace.write("catalog/tests.yaml", &format!("tests: [{}]", placed(1, "o-2")));
    workspace.fail(&["preview", "catalog"]).expect_text("the test `one` fails");
    registry.fail(|_| Some(Response::new(503, "")));
    workspace.run(&["preview", "catalog"]).expect_text("skipped for want of a registry");
}
