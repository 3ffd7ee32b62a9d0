//! AWS Glue's framing, and structured events that are framed as a whole.

use serde_json::{Value, json};

use super::shop::{Expect::*, *};
use crate::support::{Kafka, Record, Response, StandIn, Workspace, eventually, python, run, setting};

fn by_glue(compression: u8, body: &[u8]) -> Vec<u8> {
    [&[3, compression][..], &[0xab; 16], body].concat()
}

#[test]
fn glues_framing_is_held_wherever_the_payload_is_read_or_checked() {
    for has_registry in [false, true] {
        let workspace = shop(if has_registry { json!({"main": {"directory": "registry"}}) } else { json!({}) });
        store(&workspace, &[version("orders", 1, 1, ORDER)]);
        workspace.write("catalog/order.avsc", ORDER);
        workspace.write("catalog/raw.avsc", r#"{"type":"fixed","name":"Raw","size":18}"#);
        let file = |name: &str| json!({"allowedSchemas": [{"file": name}]});
        let mut mappings = json!({
            "unread": {}, "matched": {"match": {"data.legalHold": {"exists": false}}},
            "file": file("order.avsc"), "eased": with(file("order.avsc"), "validation", "warn"), "raw": file("raw.avsc"),
        });
        if has_registry {
            mappings["subject"] = allowing("orders", 1);
        }
        map(&workspace, mappings.clone());
        let held = || Held("schema_unknown", "AWS Glue's framing, with the schema version abababab-abab-");
        let kinds = mappings.as_object().unwrap().keys();
        let mut cases: Vec<_> =
            kinds.flat_map(|kind| [0, 5].map(|zlib| (event(&workspace, kind, by_glue(zlib, O_1)), held()))).collect();
        cases.extend([
            (event(&workspace, "unread", by_glue(0, b"{}")).header("content-type", "application/json"), held()),
            (Record::to(&workspace.topic("in")).value(by_glue(0, envelope("unread").to_string().as_bytes())), held()),
            (event(&workspace, "raw", by_glue(0, b"")), Routed(json!("AwCrq6urq6urq6urq6urq6ur"))),
        ]);
        assert_decisions(&workspace, &cases);

        workspace.configure("routes: [{name: placed, concept: shop:event/order-placed, topic: out}]");
        let unread = event(&workspace, "unread", by_glue(0, O_1));
        let decisions = workspace.explain(&[unread.clone(), unread.header("content-type", "image/x-raw")]);
        assert_eq!(decisions[0]["outcome"], if has_registry { "quarantined" } else { "routed" });
        assert_eq!(decisions[1]["outcome"], "routed");
    }
}

#[test]
fn optional_bindings_do_not_take_glues_framing_for_an_empty_payload() {
    let workspace = shop(json!({}));
    workspace.edit("catalog/concepts.yaml", ", required: true", "");
    workspace.configure("routes: [{name: placed, concept: shop:event/order-placed, topic: out, payload: normalized}]");
    map(&workspace, json!({"placed": {"bind": {"orderId": "data.orderId"}}}));
    let held = Held("schema_unknown", "no Glue registry is configured");
    assert_decisions(&workspace, &[(event(&workspace, "placed", by_glue(0, O_1)), held)]);
}

const GUID: &str = "01234567-89ab-cdef-0123-456789abcdef";

fn envelope(kind: &str) -> Value {
    json!({"specversion": "1.0", "id": "1", "source": "/shop", "type": kind, "data": {"orderId": "o-1"}})
}

/// Ids 1 and 2 are versions of `envelopes`, of which the second takes no further members. 3 describes `data`.
fn with_envelopes(framing: &str) -> Workspace {
    let workspace = shop(json!({"main": {"directory": "registry", "framing": framing, "aliases": ["http://sr.test"]}}));
    let data = json!({"properties": {"orderId": {"type": "string"}}});
    let open = json!({"properties": {"specversion": {}, "id": {}, "source": {}, "type": {}, "data": data}});
    let own = |subject, number, id, schema: &Value| {
        with(with(version(subject, number, id, &schema.to_string()), "schemaType", "JSON"), "globalId", id)
    };
    store(
        &workspace,
        &[
            with(own("envelopes", 1, 1, &open), "guid", GUID),
            own("envelopes", 2, 2, &with(open, "additionalProperties", false)),
            own("notes", 1, 3, &json!({"required": ["note"]})),
            version("orders", 1, 4, ORDER),
        ],
    );
    workspace
}

fn prefixed(workspace: &Workspace, prefix: &[u8], event: &Value) -> Record {
    Record::to(&workspace.topic("in")).value([prefix, event.to_string().as_bytes()].concat())
}

fn guid_prefix() -> Vec<u8> {
    hex::decode(format!("01{}", GUID.replace('-', ""))).unwrap()
}

#[test]
fn a_framed_envelope_is_checked_as_a_whole_and_has_its_paths() {
    let workspace = with_envelopes("confluent");
    workspace.write("catalog/schemas/data.json", r#"{"required":["orderId"]}"#);
    let reading = |mapping| with(mapping, "match", json!({"data.orderId": {"exists": true}}));
    let file = json!({"allowedSchemas": [{"file": "schemas/data.json"}]});
    map(&workspace, json!({"placed": reading(allowing("envelopes", 1)), "any": {}, "file": file}));
    let by_id = |id, event: &Value| prefixed(&workspace, &framed(id, b""), event);
    let by_header = |id, event: &Value| prefixed(&workspace, b"", event).header("__value_schema_id", framed(id, b""));
    let placed = envelope("placed");
    let numbered = |kind| with(envelope(kind), "data", json!({"orderId": 1}));
    let naming = |kind, id: u32| with(envelope(kind), "dataschema", format!("http://sr.test/schemas/ids/{id}"));
    assert_decisions(
        &workspace,
        &[
            (by_id(1, &placed), order_1()),
            (by_id(1, &placed).header("content-type", "application/cloudevents+json; charset=UTF-8"), order_1()),
            (by_id(1, &placed).header("content-type", "application/json"), order_1()),
            (prefixed(&workspace, &framed(1, "\u{feff}\r\n".as_bytes()), &placed), order_1()),
            (prefixed(&workspace, &guid_prefix(), &placed), order_1()),
            (prefixed(&workspace, b"", &placed).header("__value_schema_id", guid_prefix()), order_1()),
            (by_id(1, &numbered("placed")), Held("schema_violation", "`/data/orderId`")),
            (by_header(1, &numbered("any")), Held("schema_violation", "`/data/orderId`")),
            (by_id(2, &placed), Held("schema_not_allowed", "schema id 2")),
            (by_header(2, &placed), Held("schema_not_allowed", "schema id 2")),
            (by_id(9, &envelope("any")), Held("schema_unknown", "id 9")),
            (by_id(4, &envelope("any")), Held("schema_violation", "event is JSON")),
            (by_id(1, &naming("placed", 1)), order_1()),
            (by_id(1, &naming("any", 3)), Held("schema_violation", "note")),
            (by_id(1, &envelope("file")), order_1()),
            (by_id(1, &with(envelope("file"), "data", json!({}))), Held("schema_not_allowed", "fits no allowed one")),
            (by_id(1, &json!({"orderId": "o-1"})), Held("event_malformed", "no CloudEvent")),
        ],
    );
}

#[test]
fn check_looks_for_paths_under_the_data_of_an_envelopes_schema() {
    let workspace = with_envelopes("confluent");
    let reads = json!({"data.orderId": "o-1", "data.misspelt": "x"});
    map(&workspace, json!({"placed": with(allowing("envelopes", 1), "match", reads)}));
    let output = workspace.run(&["check", "semroute.yaml"]);
    let text = output.stdout + &output.stderr;
    assert!(text.contains("`data.misspelt`") && !text.contains("`data.orderId`"), "{text}");
}

#[test]
fn a_framed_envelope_is_read_with_wide_ids_and_with_no_registry() {
    let wide = [&[0][..], &1_u64.to_be_bytes()].concat();
    let (apicurio, offline) = (with_envelopes("apicurio"), shop(json!({})));
    map(&apicurio, json!({"placed": allowing("envelopes", 1)}));
    map(&offline, json!({"placed": {"match": {"data.orderId": "o-1"}}}));
    let (placed, narrow) = (envelope("placed"), framed(1, b""));
    assert_decisions(
        &apicurio,
        &[
            (prefixed(&apicurio, &wide, &placed), order_1()),
            (prefixed(&apicurio, b"", &placed).header("apicurio.value.globalId", &wide[1..]), order_1()),
            (prefixed(&apicurio, &narrow, &placed), Held("schema_unknown", "`framing`")),
        ],
    );
    assert_decisions(&offline, &[wide, narrow].map(|prefix| (prefixed(&offline, &prefix, &placed), order_1())));
}

#[test]
fn only_a_copy_that_keeps_to_the_envelopes_schema_keeps_the_frame() {
    let workspace = with_envelopes("confluent");
    let route = |more: &str| {
        format!("{{name: {}, concept: shop:event/order-placed, topic: out, {more}}}", more.replace(": ", "-"))
    };
    let kinds = ["mode: original", "mode: structured", "mode: binary", "payload: json", "payload: normalized"];
    workspace.configure(&format!("routes: [{}]", kinds.map(route).join(", ")));
    map(&workspace, json!({"placed": {"bind": {"orderId": "data.orderId"}}}));
    let concept = Some("urn:example:shop:event/order-placed".to_owned());
    for (id, is_in_header) in [(1, false), (1, true), (2, false), (2, true)] {
        let (prefix, header) = if is_in_header { (vec![], Some(framed(id, b""))) } else { (framed(id, b""), None) };
        let mut input = prefixed(&workspace, &prefix, &envelope("placed"));
        input.headers.extend(header.clone().map(|id| ("__value_schema_id".to_owned(), Some(id))));
        let decision = workspace.explain(std::slice::from_ref(&input)).remove(0);
        let copies: Vec<_> = decision["outputs"].as_array().unwrap().iter().map(Record::from_json).collect();
        assert_eq!(copies.len(), kinds.len(), "{decision}");

        let original = &copies[0];
        assert!(original.headers.starts_with(&input.headers));
        if id == 1 {
            let json = original.value.as_ref().unwrap().strip_prefix(&prefix[..]).unwrap();
            assert_eq!(Record::to("").value(json).attribute("semantictype"), concept);
        } else {
            assert_eq!((&original.value, &original.header_text("ce_semantictype")), (&input.value, &concept));
        }
        for copy in &copies[1..] {
            assert_eq!((copy.data(), &copy.attribute("semantictype")), (json!({"orderId": "o-1"}), &concept));
            assert_eq!(copy.header_text("__value_schema_id"), None);
        }
        let again: Vec<_> =
            copies[..4].iter().map(|copy| Record { topic: input.topic.clone(), ..copy.clone() }).collect();
        assert!(workspace.explain(&again).iter().all(|decision| decision["outcome"] == "routed"));
    }
}

#[test]
fn the_id_of_a_payloads_schema_is_not_left_to_describe_a_new_envelope() {
    let workspace = with_envelopes("confluent");
    workspace.configure("routes: [{name: placed, concept: shop:event/order-placed, topic: out, mode: structured}]");
    map(&workspace, json!({"placed": {}}));
    for (id, value, keeps_id) in [(3, &br#"{"note":1}"#[..], false), (4, O_1, true)] {
        let input = event(&workspace, "placed", value).header("__value_schema_id", framed(id, b""));
        let copy = Record::from_json(&workspace.explain(std::slice::from_ref(&input))[0]["outputs"][0]);
        assert_eq!(copy.header_text("__value_schema_id").is_some(), keeps_id);
        assert_eq!(workspace.explain(&[Record { topic: input.topic, ..copy }])[0]["outcome"], "routed");
    }
}

#[test]
#[ignore = "needs Kafka, Apicurio and Python: run scripts/test"]
fn confluents_envelopes_pass_quarantine_and_reach_its_deserializer_and_a_webhook() {
    let (kafka, registry, receiver) =
        (Kafka::shared(), setting("REGISTRY"), StandIn::start(|_| Response::new(200, "")));
    let workspace = shop(json!({"main": {"url": registry}}));
    let (input, output) = (workspace.topic("in"), workspace.topic("out"));
    kafka.create_topic(&input, 1);
    kafka.create_topic(&output, 1);
    let hook = json!({"name": "hook", "route": "placed", "idempotencyKey": "data.orderId", "webhook": {"url": receiver.url("/")}});
    workspace.configure(&format!("triggers: [{hook}]"));
    run(python("confluent_envelopes.py").args(["write", &setting("KAFKA"), &registry, &input])).expect_status(0);
    let _service = workspace.start();
    kafka.wait_for(&workspace.topic("quarantine"), 2);

    let allowed = ["open", "closed"].map(|name| allowing(&format!("{input}.{name}"), 1)["allowedSchemas"][0].clone());
    let mapping = json!({
        "id": "framed", "match": {"type": "placed", "data.orderId": "o-1"}, "allowedSchemas": allowed,
        "concept": "shop:event/order-placed", "relation": "exactMatch",
    });
    workspace.write("catalog/mappings.yaml", &format!("{}  - {mapping}\n", workspace.read("catalog/mappings.yaml")));
    workspace.sign();
    let values = kafka.wait_for(&output, 2).into_iter().map(|copy| hex::encode(copy.value.unwrap()));
    let read = run(python("confluent_envelopes.py").args(["read", &registry, &output]).args(values));
    let shown =
        |event: &Value| (event["id"].clone(), event["data"]["orderId"] == "o-1", event["semantictype"].is_string());
    let events: Vec<_> = read.expect_status(0).json().iter().map(shown).collect();
    assert_eq!(events, [(json!("open"), true, true), (json!("closed"), true, false)]);

    let requests = eventually("two requests", || Some(receiver.requests()).filter(|requests| requests.len() == 2));
    let mut posted: Vec<_> = requests.iter().map(|request| shown(&request.json_body())).collect();
    posted.sort_by_key(|(id, ..)| id.to_string());
    assert_eq!(posted, [(json!("closed"), true, true), (json!("open"), true, true)]);
}
