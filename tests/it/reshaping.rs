//! Alternatives, `[*]`, `parent`, lists and objects, through each command that reads a catalog.

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Value, json};

use crate::{
    api::serve,
    payloads::shop,
    release::wait_until_empty,
    support::{Browser, Kafka, Record, Response, StandIn, Workspace, python, repository, run, setting},
};

const CATALOG: &str = "catalog/catalog.yaml";
const SNAPSHOT: &str = "messaging.snapshot.json";

/// `tests/frozen/catalog-2`, not yet signed. Its orders go from `in` to `out`.
fn batches() -> Workspace {
    let workspace = Workspace::new();
    workspace.copy(&repository("tests/frozen/catalog-2"), "catalog");
    workspace.run(&["keygen", "board"]);
    workspace.configure(&format!(
        "inputs: [{{topic: $PREFIX.in, wrap: batch}}]
authorities: [{{id: 'urn:example:registry:batches', snapshot: {SNAPSHOT}, keys: [board.pub], defines: ['urn:example:shop:*'], refresh: 100ms}}]
routes: [{{name: paid, concept: 'urn:example:shop:event/order-paid', topic: $PREFIX.out, payload: normalized}}]"
    ));
    workspace
}

/// Takes out the mappings and their tests, and gives the whole catalog's text.
fn without_mappings(workspace: &Workspace) -> String {
    let whole = workspace.read(CATALOG);
    workspace.write(CATALOG, &whole[..whole.find("\nmappings:").unwrap()]);
    whole
}

fn snapshot(workspace: &Workspace) -> Value {
    serde_json::from_str(&workspace.read(SNAPSHOT)).unwrap()
}

fn manifest(workspace: &Workspace) -> Value {
    let payload = BASE64_STANDARD.decode(snapshot(workspace)["manifest"]["payload"].as_str().unwrap());
    serde_json::from_slice(&payload.unwrap()).unwrap()
}

#[test]
fn the_frozen_catalog_and_snapshot_of_format_2_open() {
    let workspace = batches();
    workspace.run(&["check", "catalog", "--deny-warnings"]).expect_text("3 tests passed");
    workspace.sign();
    let signed = manifest(&workspace);
    workspace.copy(&repository("tests/frozen/trust-2/snapshot.json"), SNAPSHOT);
    workspace.copy(&repository("tests/frozen/trust-1/sample.pub"), "board.pub");
    assert_eq!((&signed["format"], &signed["digest"]), (&json!(2), &manifest(&workspace)["digest"]));

    let batch = json!({"shop": "one", "live": true, "orders": [{"pm": "cc", "currency": "EUR", "items": [{"sku": "a", "cents": 1}]}]});
    let decision = workspace.explain(&[Record::to(&workspace.topic("in")).value(batch.to_string())]).remove(0);
    assert_eq!(decision["outcome"], "routed");
    assert!(decision["steps"][1]["detail"].as_str().unwrap().ends_with("by alternative 2 of 2"), "{decision}");
}

#[test]
fn a_snapshot_has_format_2_only_if_it_uses_something_of_it() {
    let base = json!({
        "authority": "urn:a",
        "concepts": [{"id": "urn:c", "kind": "event", "status": "draft", "properties": {"p": {"type": "json"}}}],
        "mappings": [{"id": "m", "match": {"type": "a"}, "concept": "urn:c", "relation": "exactMatch", "bind": {"p": "data.p"}}],
        "wrappers": [{"id": "w", "each": "data.all", "attributes": {"type": "data.t", "source": "kafka.key"}}],
    });
    let workspace = Workspace::new();
    workspace.run(&["keygen", "board"]);
    let signed = |pointer: &str, value: &Value| {
        let mut catalog = base.clone();
        *catalog.pointer_mut(pointer).unwrap() = value.clone();
        workspace.write("catalog/catalog.json", &catalog.to_string());
        workspace.sign();
        manifest(&workspace)
    };
    let (matching, binding, property) = ("/mappings/0/match", "/mappings/0/bind/p", "/concepts/0/properties/p");
    let plain = signed("", &base);
    assert_eq!(plain["format"], 1);
    for spelling in [json!([{"type": "a"}]), json!({"type": {"equals": ["a"], "ignoreCase": false}})] {
        let same = signed(matching, &spelling);
        assert_eq!((&same["format"], &same["digest"]), (&plain["format"], &plain["digest"]), "{spelling}");
    }
    assert_eq!(signed(matching, &json!({"parent": "a", "item": "b"}))["format"], 1);
    for (pointer, value) in [
        (matching, json!([{"type": "a"}, {"type": "b"}])),
        (matching, json!({"type": {"not": {"prefix": "a", "ignoreCase": true}}})),
        (matching, json!({"type": {"equals": "ab", "prefix": "a"}})),
        (matching, json!({"data.l[*]": 1})),
        (matching, json!({"parent.live": true})),
        (matching, json!({"data[json].a": 1})),
        (matching, json!({"schema.name": "a"})),
        (binding, json!(["data.p", {"each": "data.l"}])),
        (binding, json!({"bind": {"a": "data.a"}})),
        (binding, json!({"from": "data.p", "scale": {"from": "data.c", "values": {"a": 0}, "default": 2}})),
        (binding, json!({"from": "data.p", "time": "epoch-days"})),
        (property, json!({"type": "string", "oneOf": ["a"]})),
        (property, json!({"type": "json", "personal": false})),
        (property, json!({"type": "list", "items": {"type": "json"}})),
        ("/wrappers/0/each", json!("data[gzip][json]")),
        ("/wrappers/0/attributes/source", json!("kafka.key.id")),
    ] {
        assert_eq!(signed(pointer, &value)["format"], 2, "{value}");
    }
}

#[test]
#[ignore = "needs Kafka, a registry and Python: run scripts/test"]
fn avro_protobuf_and_json_come_out_alike_when_routed_at_once_and_when_released() {
    let (workspace, kafka) = (batches(), Kafka::shared());
    let inputs = ["avro", "protobuf", "json"].map(|format| workspace.topic(format));
    inputs.iter().for_each(|input| kafka.create_topic(input, 1));
    workspace.configure(&format!(
        "schemaRegistries: {{main: {{url: '{}'}}}}\ninputs: {}",
        setting("REGISTRY"),
        json!(inputs.each_ref().map(|input| json!({"topic": input, "wrap": "batch"})))
    ));
    let produce = || {
        run(python("batches.py").args([&kafka.brokers, &setting("REGISTRY"), workspace.group()])).expect_status(0);
        inputs.iter().for_each(|input| kafka.wait_until_consumed(workspace.group(), input));
    };
    let whole = without_mappings(&workspace);
    workspace.sign();
    let mut service = workspace.start();
    produce();
    assert_eq!(kafka.wait_for(&workspace.topic("quarantine"), 15).len(), 15);
    for entry in workspace.run(&["quarantine", "show", "--json", "--limit", "15"]).json() {
        workspace.write("held.json", &entry["record"].to_string());
        assert_eq!(workspace.run(&["explain", "held.json", "--json"]).json()[0]["reason"], "semantic_mapping_missing");
    }
    workspace.write(CATALOG, &whole);
    workspace.sign();
    wait_until_empty(&kafka, &workspace);
    produce();
    service.stop();

    let order = json!({
        "day": "2026-03-01T00:00:00Z",
        "lines": [{"price": "1990", "sku": "tea"}, {"price": "0", "sku": "bag"}],
        "method": "bank",
        "shipTo": {"city": "Zürich"},
        "tags": ["gift"],
    });
    let routed = kafka.read(&workspace.topic("out"));
    assert_eq!(routed.iter().filter(|copy| copy.attribute("semanticreleased").is_some()).count(), 9);
    assert_eq!(routed.len(), 18, "of each format and each round, the event and the live batch's two");
    for copy in routed {
        assert_eq!((copy.data(), copy.attribute("source")), (order.clone(), Some("/shops/one".into())));
        assert_eq!(copy.header_text("semroute.parent"), None);
    }
    assert!(kafka.live(&workspace.topic("quarantine")).is_empty());
}

#[test]
fn protobuf_elements_keep_their_aliases_their_json_names_and_their_bytes() {
    let workspace = shop::shop(json!({"main": {"directory": "registry"}}));
    let text = "syntax = \"proto3\"; message Order { repeated Line line_items = 1; }
        message Line { Kind item_kind = 1; bytes extra = 2; }
        enum Kind { option allow_alias = true; NONE = 0; GIFT = 1; PRESENT = 1; }";
    shop::store(&workspace, &[shop::with(shop::version("s", 1, 1, text), "schemaType", "PROTOBUF")]);
    shop::map(
        &workspace,
        json!({
            "alias": {"match": {"data.lineItems[*].itemKind": "PRESENT"}},
            "no-alias": {"match": {"data.line_items[*].item_kind": {"not": "PRESENT"}}},
            "opened": {"match": {"data.line_items[*].extra[json].a": 1}},
            "hidden": {"match": {"data.line_items[*].extra.a": {"exists": false}}},
        }),
    );
    let order = shop::framed(1, b"\x00\x0a\x0b\x08\x01\x12\x07{\"a\":1}");
    let records = ["alias", "no-alias", "opened", "hidden"].map(|kind| shop::event(&workspace, kind, order.clone()));
    let decisions = workspace.explain(&records);
    let reasons: Vec<_> = decisions.iter().map(|decision| decision["reason"].as_str()).collect();
    assert_eq!(reasons, [None, Some("semantic_mapping_missing"), None, Some("payload_unreadable")]);
    assert!(decisions[3]["detail"].as_str().unwrap().contains("`data.line_items[*].extra[json].a` would read it"));

    // A wrapper's element is JSON, in which a field has one name.
    let wrapper = "{id: w, each: data.lineItems, attributes: {type: {const: t}, source: {const: /}}}";
    let mapping = "{id: i, match: {type: t, data.itemKind: {exists: false}}, ignore: true}";
    workspace.write("catalog/more.yaml", &format!("wrappers: [{wrapper}]\nmappings: [{mapping}]"));
    workspace.sign();
    workspace.configure("inputs: [{topic: $PREFIX.in, wrap: w}]");
    let held = &workspace.explain(&[Record::to(&workspace.topic("in")).value(order)])[0];
    assert!(held["detail"].as_str().unwrap().contains("`data.item_kind` would read it"), "{held}");
}

#[test]
fn check_names_the_place_of_each_slip() {
    for (old, new, marker, cause) in [
        ("default: wallet", "default: cash", "default: cash", r#""cash" is not in its `oneOf`"#),
        ("[card, bank, wallet]", "[card, bank, wallet, 5]", "wallet, 5", "5 is no string"),
        ("sku: item.sku", "sku: item.sku\n          prize: item.x", "prize", "`lines[*]` has no property `prize`"),
        ("          sku: item.sku\n", "", "        bind:\n          price", "leaves out `sku`"),
        ("{type: list, items: {type: string}}", "{type: list}", "{type: list}", "needs `items`"),
        ("{type: list, items: {type: string}}", "{type: string}", "{each: data.tags", "this makes a list"),
        ("concept: shop:property/sku}", "concept: shop:property/skew}", "skew", "unknown concept"),
        ("{gt: 0}", "{gt: 1, lt: 0}", "- type: order.batched", "no event can meet"),
        ("{gt: 0}", "{gt: 0, ignoreCase: true}", "{gt: 0, ignoreCase", "`ignoreCase` goes with"),
        ("data.tags, bind", "'data.tags[*]', bind", "data.tags[*]", "`[*]` is for conditions"),
        ("    each: data.orders\n", "", "parent.shop", "only an element of `each`"),
        ("2026-03-01T00:00:00Z", "2026-03-01T00:00:00+01:00", "+01:00", "`day` is"),
        ("price: 19.90}", "price: 19.91}", "19.91", "`lines` is"),
        ("price: null", "prize: null", "prize: null", "has no `prize`"),
        ("shipTo: null", "shipto: null", "shipto", "has no `shipto`"),
    ] {
        let workspace = batches();
        workspace.edit(CATALOG, old, new);
        let text = workspace.read(CATALOG);
        let line = text[..text.find(marker).unwrap()].matches('\n').count() + 1;
        let found = workspace.fail(&["check", "catalog", "--json"]).json();
        let is_it = |one: &Value| {
            one["line"] == line
                && format!("{} {}", one["message"].as_str().unwrap_or_default(), one["help"]).contains(cause)
        };
        assert!(found.iter().any(is_it), "{cause:?} at line {line} is not in {found:#?}");
    }
}

#[test]
fn a_test_may_spell_an_instant_with_any_offset() {
    let workspace = batches();
    workspace.edit(CATALOG, "2026-03-01T00:00:00Z", "2026-03-01T05:30:00.000+05:30");
    workspace.run(&["check", "catalog"]).expect_text("3 tests passed");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_triggers_key_reads_into_a_property_on_either_kind_of_route_and_never_a_parent() {
    let (workspace, kafka, receiver) = (batches(), Kafka::shared(), StandIn::start(|_| Response::new(200, "")));
    workspace.sign();
    let route =
        |name| json!({"name": name, "concept": "urn:example:shop:*", "topic": workspace.topic(name), "payload": name});
    let trigger = |name| json!({"name": name, "route": name, "webhook": {"url": receiver.url(&format!("/{name}"))}, "idempotencyKey": "property.lines[1].sku"});
    let kinds = ["normalized", "original"];
    workspace.configure(&format!("routes: {}\ntriggers: {}", json!(kinds.map(route)), json!(kinds.map(trigger))));
    let order =
        |first, second| json!({"pm": "cc", "currency": "EUR", "items": [{"sku": first, "cents": 1}, {"sku": second}]});
    let batch = json!({"shop": "one", "live": true, "orders": [order("a", "x"), order("b", "x"), order("a", "y")]});
    kafka.create_topic(&workspace.topic("in"), 1);
    kafka.produce(&[Record::to(&workspace.topic("in")).key("k").value(batch.to_string())]);
    workspace.run(&["run", "--until-end"]);
    for kind in kinds {
        let requests = receiver.requests().into_iter().filter(|request| request.url == format!("/{kind}"));
        let keys: Vec<_> = requests.map(|request| request.header_text("idempotency-key").unwrap().to_owned()).collect();
        assert!(keys.len() == 3 && keys[0] == keys[1] && keys[1] != keys[2], "{kind}: {keys:?}");
    }
    workspace.edit("semroute.yaml", "property.lines[1].sku", "parent.shop");
    workspace.fail(&["check", "semroute.yaml"]).expect_text("a routed copy has no `parent`");
}

#[test]
fn slips_that_would_route_wrongly_in_silence_are_warned_of() {
    for (old, new, warning) in [
        ("{from: item, case: lower}", "tag", "reads nothing of the element"),
        ("{from: data.pm, values: {cc:", "{from: data.pm, case: upper, values: {cc:", "no value is `cc`"),
        ("{JPY: 0}, default: -2", "{JPY: 0}, default: data.places", "`default` is fixed text"),
        ("        data.state:", "      - data.state:", "matches events of every type"),
        ("{equals: paid, ignoreCase: true}", "paid\n        ignoreCase: true", "an attribute's name"),
    ] {
        let workspace = batches();
        workspace.edit(CATALOG, old, new);
        workspace.fail(&["check", "catalog", "--deny-warnings"]).expect_text(warning);
    }
}

#[test]
fn an_overlap_of_alternatives_is_shown_with_an_event_that_explain_gives_to_each() {
    for gift in
        ["type: order.changed, data.state: PAID, 'data.items[*].sku': voucher", "parent.live: true, parent.shop: x"]
    {
        let workspace = batches();
        let gift = format!("{{id: gift, match: {{{gift}}}, concept: 'shop:event/order-paid', relation: closeMatch}}");
        workspace.write("catalog/more.yaml", &format!("mappings: [{gift}]"));
        let found = workspace.fail(&["check", "catalog", "--json"]).json();
        workspace.write("witness.json", &found[0]["witness"].to_string());
        let taken_by = || {
            workspace.sign();
            workspace.run(&["explain", "witness.json", "--json"]).json()[0]["mapping"].take()
        };
        let whole = without_mappings(&workspace);
        assert_eq!(taken_by(), "urn:example:registry:batches#gift");
        workspace.write(CATALOG, &whole);
        workspace.write("catalog/more.yaml", "mappings: []");
        assert_eq!(taken_by(), "urn:example:registry:batches#paid");
    }
}

#[test]
fn exports_come_back_whole_and_the_editors_schema_takes_the_catalog() {
    let workspace = batches();
    workspace.sign();
    let signed = snapshot(&workspace)["content"].take();
    let import = |file| workspace.run(&["import", file, "--json"]).json().remove(0)["draft"].take();
    workspace.run(&["export", "catalog", "--format", "asyncapi", "--out", "api.yaml"]);
    let back = import("api.yaml");
    for key in ["match", "bind"] {
        assert_eq!(back["mappings"][0][key], signed["mappings"][0][key]);
    }
    assert_eq!(back["concepts"][0]["properties"], signed["concepts"][0]["properties"]);
    workspace.run(&["export", "catalog", "--format", "json-schema", "--out", "contracts"]);
    assert_eq!(
        import("contracts/order-paid.schema.json")["concepts"][0]["properties"],
        signed["concepts"][0]["properties"]
    );

    let validator = |file| jsonschema::validator_for(&serde_json::from_str(&workspace.read(file)).unwrap()).unwrap();
    let contract = validator("contracts/order-paid.schema.json");
    assert!(contract.is_valid(&json!({"method": "card", "lines": [{"sku": "a", "price": "1.5"}]})));
    for unfit in [json!({"method": "cash"}), json!({"method": "card", "lines": [{"price": "1.5"}]})] {
        assert!(!contract.is_valid(&unfit), "{unfit}");
    }
    workspace.run(&["init", "other"]);
    let (editor, text) = (validator("other/editor/catalog.schema.json"), workspace.read(CATALOG));
    assert!(editor.is_valid(&serde_saphyr::from_str(&text).unwrap()));
    for (key, slip) in [("ignoreCase", "ignorecase"), ("oneOf", "enum"), ("each: data.tags", "every: data.tags")] {
        assert!(!editor.is_valid(&serde_saphyr::from_str(&text.replace(key, slip)).unwrap()), "{slip}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn discover_drafts_a_batchs_mode_states_in_any_case_and_nested_bindings() {
    let (workspace, kafka) = (batches(), Kafka::shared());
    without_mappings(&workspace);
    workspace.sign();
    workspace.configure("inputs: [{topic: $PREFIX.in}]");
    let order = |state| {
        json!({
            "eventType": "order.paid", "state": state, "method": "CARD", "day": 20513, "tags": ["a"],
            "shipTo": {"city": "Bern"}, "positions": [{"sku": "tea", "priceCents": 150}],
        })
    };
    let batch = json!({"live": true, "events": [order("settled"), order("SETTLED")]});
    kafka.create_topic(&workspace.topic("in"), 1);
    kafka.produce(&[Record::to(&workspace.topic("in")).value(batch.to_string())]);
    workspace.run(&["discover", "--out", "catalog/found.yaml"]);
    let draft = workspace.read("catalog/found.yaml");
    for line in [
        "live: parent.live",
        "data.state: {equals: settled, ignoreCase: true}",
        "day: {from: data.day, time: epoch-days}",
        "lines: {each: data.positions, bind: {price: {from: item.priceCents, scale: -2}, sku: item.sku}}",
        "method: {from: data.method, case: lower}",
        "shipTo: {bind: {city: data.shipTo.city}}",
        "tags: {each: data.tags, bind: item}",
    ] {
        assert!(draft.contains(line), "{line:?} is not in\n{draft}");
    }
    workspace.edit("catalog/found.yaml", "\n    relation: ", "\n    relation: exactMatch");
    workspace.run(&["check", "catalog"]).expect_text("1 test passed");
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn the_console_shows_alternatives_and_what_lies_inside_a_property() {
    let workspace = batches();
    workspace.sign();
    let service = serve(&workspace);
    let browser = Browser::at(&service.url("/"));
    browser.open("#concepts?id=urn:example:shop:event/order-paid");
    let alternatives = browser.sees("table[aria-label='Fed by'] tbody tr", "data.state: paid (in any case)");
    assert!(
        alternatives.contains("or type: order.batched and data.items[*].cents: > 0 and parent.live: true"),
        "{alternatives}"
    );
    let properties = "table[aria-label='Normalized payload'] tbody tr";
    browser.sees(properties, "method string, required, one of card | bank | wallet");
    browser.sees(properties, "lines[*].sku string, required");

    Kafka::shared().create_topic(&workspace.topic("in"), 1);
    let router = workspace.start();
    Browser::at(&router.url("/")).sees("main", "order.changed or order.batched");
}
