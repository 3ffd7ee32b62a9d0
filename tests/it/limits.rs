//! The limits of `docs/limits.md` that no other module tests.

use serde_json::{Value, json};

use crate::payloads::shop::{event, map, shop};
use crate::release::{ids_on, listed, unmapped, with_unmapped};
use crate::support::{Record, Response, StandIn, Workspace, eventually, http, order};
use crate::trust::forge::{LIST, SNAPSHOT, read_json, resigned, semroute, summary};

const PROVIDER: &str = "providers: [{name: crm, openapi: {document: api.json, url: 'http://127.0.0.1:1'}}]";

/// Each file is a sparse tebibyte, so a command that read it whole would never end.
#[test]
fn an_endless_file_is_refused_unread() {
    let sample = "tests: [{name: a, event: samples/endless.json, expect: {reason: event_malformed}}]";
    let sign = "sign catalog --key board.key --out next.json";
    for (file, command, words) in [
        ("semroute.yaml", "explain order.json", "a config file holds at most 16 MiB"),
        ("catalog/concepts.yaml", "check catalog", "passes its limit of 256 MiB"),
        ("catalog/samples/endless.json", "check catalog", "larger than 16 MiB"),
        ("board.key", sign, "limit of 1 MiB"),
        ("board.pub", "explain order.json", "limit of 1 MiB"),
        (LIST, "explain order.json", "limit of 16 MiB"),
        ("delta.json", "check semroute.yaml", "limit of 64 MiB"),
        ("words.ttl", "import words.ttl", "limit of 64 MiB"),
        ("api.json", "capability list", "larger than 16 MiB"),
    ] {
        let workspace = Workspace::orders();
        workspace.write("order.json", &order("in", 1).json().to_string());
        workspace.edit("semroute.yaml", "    keys:", "    delta: delta.json\n    keys:");
        workspace.configure(PROVIDER);
        if file.contains("samples") {
            workspace.write("catalog/tests.yaml", sample);
        }
        workspace.write(file, "");
        std::fs::File::create(workspace.path(file)).unwrap().set_len(1 << 40).unwrap();
        semroute(&workspace, command).expect_text(words);
    }
}

#[test]
fn a_catalog_past_a_limit_is_not_signed() {
    let workspace = Workspace::orders();
    let mapping = |key: &str, value: Value| {
        let mut mapping =
            json!({"id": "a", "match": {"type": "a"}, "concept": "shop:event/order-placed", "relation": "exactMatch"});
        mapping[key] = value;
        json!({"mappings": [mapping]})
    };
    for (file, words) in [
        (mapping("id", "a".repeat(1025).into()), "up to 1024 bytes"),
        (mapping("concept", format!("shop:{}", "a".repeat(1024)).into()), "at most 1024 bytes"),
        (mapping("match", json!({"data.a[10000]": 1})), "no index above 9999"),
        (mapping("match", json!({format!("data{}", ".a".repeat(129)): 1})), "at most 128 steps"),
        (mapping("justification", "a".repeat(1 << 20).into()), "at most 1 MiB"),
    ] {
        workspace.write("catalog/more.json", &file.to_string());
        semroute(&workspace, "sign catalog --key board.key --out next.json").expect_status(1).expect_text(words);
    }
}

#[test]
fn a_million_and_one_records_are_refused() {
    let workspace = Workspace::orders();
    let records = format!("[{}0]", "0,".repeat(1_000_000));
    workspace.write("catalog/more.json", &format!(r#"{{"links": {records}}}"#));
    workspace.fail(&["check", "catalog"]).expect_text("at most 1000000 records");

    let mut snapshot = resigned(&workspace, read_json(&workspace, SNAPSHOT), "board", json!({}));
    snapshot["content"]["links"] = "RECORDS".into();
    workspace.write(SNAPSHOT, &snapshot.to_string().replace(r#""RECORDS""#, &records));
    workspace.fail(&["check", "semroute.yaml"]).expect_text("more than 1000000");
}

#[test]
fn a_record_wraps_into_at_most_ten_thousand_events() {
    let workspace = Workspace::orders();
    let wrapper = "wrappers: [{id: list, each: data.items, attributes: {type: {const: a}, source: {const: /s}}}]";
    workspace.write("catalog/wrappers.yaml", wrapper);
    workspace.sign();
    workspace.configure("inputs: [{topic: $PREFIX.in, wrap: list}]");
    let record = Record::to(&workspace.topic("in")).value(json!({"items": vec![json!({}); 10_001]}).to_string());
    let decision = workspace.explain(&[record]).remove(0);
    assert_eq!(decision["reason"], "event_too_large");
    assert!(decision["detail"].as_str().unwrap().contains("the limit is 10000"), "{decision}");
}

#[test]
fn a_number_too_long_to_write_out_is_not_bound() {
    let workspace = shop(json!({}));
    let from = |total| json!({"bind": {"orderId": {"const": "o"}, "total": total}});
    let encoded = json!({"from": "data.n", "decode": "base64-integer"});
    map(&workspace, json!({"plain": from(json!("data.n")), "encoded": from(encoded)}));
    workspace.configure("routes: [{name: a, concept: shop:event/order-placed, topic: out, payload: normalized}]");
    let base64 = |groups| format!(r#""{}""#, "AQEB".repeat(groups));
    let cases =
        [("plain", "1e1000".into()), ("plain", "1e1001".into()), ("encoded", base64(341)), ("encoded", base64(342))];
    let records = cases.map(|(kind, number)| event(&workspace, kind, format!(r#"{{"n": {number}}}"#)));
    let summaries: Vec<_> = workspace.explain(&records).iter().map(summary).collect();
    assert_eq!(summaries, ["routed a", "quarantined normalization_failed"].repeat(2));
}

#[test]
fn an_operation_with_too_large_a_schema_is_unusable() {
    let workspace = Workspace::orders();
    let parameter = json!({"name": "a", "in": "query", "schema": {"enum": Vec::from_iter(0..5001)}});
    let document = json!({"openapi": "3.1.0", "paths": {"/a": {"get": {"parameters": [parameter]}}}});
    workspace.write("api.json", &document.to_string());
    workspace.configure(PROVIDER);
    workspace.run(&["capability", "list"]).expect_text("more than 5000 values");
}

fn with_headers(mut record: Record, count: usize) -> Record {
    let numbered = (record.headers.len()..count).map(|number| ("h".to_owned(), Some(vec![b'0' + (number % 10) as u8])));
    record.headers.extend(numbered);
    record
}

#[track_caller]
fn shown(workspace: &Workspace, id: &str) -> Record {
    Record::from_json(&workspace.run(&["dead-letter", "show", id, "--json"]).json()[0]["record"])
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_record_with_99_999_headers_is_dead_lettered_whole_whether_it_is_mapped_or_not() {
    let (kafka, workspace) = with_unmapped(1, 0);
    let input = workspace.topic("in");
    let records = [with_headers(order(&input, 0), 99_999), with_headers(unmapped(&input, 1), 99_999), order(&input, 2)];
    kafka.produce(&records);
    workspace.run(&["run", "--until-end"]);
    assert_eq!(ids_on(&kafka, &workspace, "out"), ["2"]);
    assert_eq!(listed(&workspace, "dead-letter", &["--reason", "event_too_large"]), ["0", "1"]);
    for entry in kafka.read(&workspace.topic("dead-letter")) {
        assert!(entry.header_text("__dlq.errors.message").unwrap().contains("99999 headers"));
    }
    assert!(shown(&workspace, "0") == records[0] && shown(&workspace, "1") == records[1]);
    let explained: Vec<_> = workspace.explain(&records).iter().map(summary).collect();
    assert_eq!(explained, ["dead-lettered event_too_large", "dead-lettered event_too_large", "routed placed"]);
    workspace.run(&["dead-letter", "redrive"]).expect_text("2 held as before");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_entry_with_many_headers_and_many_owed_routes_is_listed_and_released() {
    let (kafka, workspace) = with_unmapped(1, 0);
    let route = |number| {
        format!(
            "{{name: r{number}, concept: shop:event/order-placed, topic: $PREFIX.out, where: {{data.n: {number}}}}}"
        )
    };
    let routes = (0..60).map(route).collect::<Vec<_>>().join(", ");
    workspace.configure(&format!("routes: [{routes}]"));
    let record = with_headers(order(&workspace.topic("in"), 0), 99_950);
    kafka.produce(std::slice::from_ref(&record));
    workspace.run(&["run", "--until-end"]);
    assert_eq!(workspace.run(&["quarantine", "list", "--json"]).json()[0]["owes"].as_array().unwrap().len(), 60);

    workspace.configure(&format!(
        "routes: [{}]",
        routes.replace("where:", "absent: skip, where:").replace("data.n: 7}", "id: '0'}")
    ));
    workspace.run(&["run", "--until-end"]);
    let [copy]: [Record; 1] = kafka.read(&workspace.topic("out")).try_into().unwrap();
    assert!(copy.headers.starts_with(&record.headers) && listed(&workspace, "quarantine", &[]).is_empty());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_trigger_dead_letters_the_copy_with_the_most_headers_readably() {
    let (kafka, workspace) = with_unmapped(1, 0);
    let hook = StandIn::start(|_| Response::new(400, "no"));
    workspace.configure(&format!("triggers: [{{name: hook, route: placed, webhook: {{url: '{}'}}}}]", hook.url("/")));
    workspace.edit("semroute.yaml", ".out}", ".out, mode: binary}");
    let mut event = order("in", 0).json();
    (0..40).for_each(|number| event[format!("a{number}")] = "v".into());
    let mut service = workspace.start();
    kafka.produce(&[with_headers(Record::event(&workspace.topic("in"), event), 99_950)]);
    eventually("the dead letter", || !kafka.read(&workspace.topic("dead-letter")).is_empty());
    service.stop();
    let copy = kafka.read(&workspace.topic("out")).remove(0);
    assert_eq!(copy.headers.len(), 99_999);
    assert!(shown(&workspace, "0").headers == copy.headers);
}

fn wrap_lists(workspace: &Workspace) {
    let attributes = "{type: {const: com.example.order.placed}, source: {const: /s}}";
    workspace
        .write("catalog/wrappers.yaml", &format!("wrappers: [{{id: list, each: data, attributes: {attributes}}}]"));
    workspace.sign();
    workspace.configure("inputs: [{topic: $PREFIX.in, wrap: list}]");
}

fn list_with_header(workspace: &Workspace, elements: usize, bytes: usize) -> Record {
    Record::to(&workspace.topic("in"))
        .header("big", "x".repeat(bytes))
        .value(json!(vec![json!({}); elements]).to_string())
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_record_whose_elements_would_carry_gigabytes_of_headers_is_dead_lettered_once() {
    let (kafka, workspace) = with_unmapped(1, 0);
    wrap_lists(&workspace);
    let records = [list_with_header(&workspace, 10_000, 400_000), list_with_header(&workspace, 2, 400_000)];
    kafka.produce(&records);
    workspace.run(&["run", "--until-end"]);
    let [entry]: [Record; 1] = kafka.read(&workspace.topic("dead-letter")).try_into().unwrap();
    assert_eq!(entry.header_text("semroute.reason").unwrap(), "event_too_large");
    assert!(entry.value == records[0].value && entry.headers.starts_with(&records[0].headers));
    let copies = kafka.read(&workspace.topic("out"));
    assert!(copies.len() == 2 && copies.iter().all(|copy| copy.headers.starts_with(&records[1].headers)));
    assert_eq!(summary(&workspace.explain(&records[..1])[0]), "dead-lettered event_too_large");
}

#[test]
fn the_api_explains_no_more_than_fits_in_memory() {
    let workspace = Workspace::orders();
    wrap_lists(&workspace);
    let mut service = crate::support::Service::spawn(&mut workspace.command(&["serve"]));
    service.wait_until_ready();
    let explain = |elements, records| {
        let body = json!(vec![list_with_header(&workspace, elements, 200_000).to_json(); records]);
        http::post(&service.url("/v1/explain"), &body)
    };
    assert_eq!(explain(2, 4).json_body()["decisions"].as_array().unwrap().len(), 8);
    let refusal = explain(300, 4);
    assert!(refusal.status == 400 && refusal.text().contains("more than 128 MiB"), "{}", refusal.status);
}
