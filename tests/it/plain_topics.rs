//! Topics of Avro, Protobuf and JSON with no CloudEvents headers, from `discover` to routed.

use serde_json::{Value, json};

use crate::support::{Kafka, Record, Workspace, python, repository, run, run_page, setting};

#[test]
#[ignore = "needs Kafka, a registry, Python and kcat: run scripts/test"]
fn the_page_prints_what_it_shows() {
    let (workspace, kafka) = (Workspace::new(), Kafka::shared());
    let [input, out] = ["erp.orders", "orders.placed"].map(|name| workspace.topic(name));
    kafka.create_topic(&input, 1);
    let own_names = format!(
        "cd shop\nsed -i 's/^group: .*/group: {}\\nhttp: false/; s/topic: orders.placed/topic: {out}/' semroute.yaml\nexport KAFKA_BROKERS={}\n",
        workspace.group(),
        kafka.brokers
    );
    let own_id = format!("{}-", workspace.group());
    let replacements = [
        ("localhost:9092", kafka.brokers.as_str()),
        ("http://localhost:8081", &setting("REGISTRY")),
        ("erp.orders", &input),
        ("erp-orders", &format!("{own_id}erp-orders")),
        ("orders.placed", &out),
        ("cd shop\n", &own_names),
        ("python3 ", &format!("{} ", setting("PYTHON"))),
        ("kcat ", &format!("{} ", setting("KCAT"))),
    ];
    let printed = run_page(&workspace, "docs/plain-topics.md", &replacements).stdout;

    let written = printed + &workspace.read("shop/catalog/erp.yaml.bak");
    let written = written.replace(&workspace.topic(""), "").replace(&own_id, "");
    let page = std::fs::read_to_string(repository("docs/plain-topics.md")).unwrap();
    let blocks = page.split("```").filter_map(|block| block.strip_prefix("text\n").or(block.strip_prefix("yaml\n")));
    for block in blocks {
        assert!(written.contains(block), "the page shows\n{block}\nwhich is not in\n{written}");
    }
}

#[test]
#[ignore = "needs Kafka, a registry and Python: run scripts/test"]
fn each_format_is_drafted_and_its_dead_letters_are_redriven() {
    let (workspace, kafka) = (Workspace::orders(), Kafka::shared());
    let formats = ["avro", "protobuf", "json"];
    formats.iter().for_each(|format| kafka.create_topic(&workspace.topic(format), 1));
    run(python("plain_topics.py").args([&kafka.brokers, &setting("REGISTRY"), workspace.group()])).expect_status(0);
    let configure = |wrap: &dyn Fn(&str) -> Value| {
        let inputs = formats.map(|format| json!({"topic": workspace.topic(format), "wrap": wrap(format)}));
        workspace.configure(&format!("inputs: {}", json!(inputs)));
    };
    configure(&|_| Value::Null);
    workspace.run(&["discover"]).expect_text("cannot be decoded").expect_text("has no schema registry");
    workspace.configure(&format!(
        "schemaRegistries: {{main: {{url: \"{}\"}}}}
routes:
  - name: placed
    concept: shop:event/order-placed
    topic: $PREFIX.out
    payload: normalized
    where: {{kafka.key: {{not: c-2}}}}",
        setting("REGISTRY")
    ));
    workspace.run(&["run", "--until-end"]);

    let found = workspace.run(&["discover", "--json", "--out", "catalog/plain.yaml"]).json();
    let mut types: Vec<_> =
        found.iter().map(|one| format!("{} {}", one["type"].as_str().unwrap(), one["count"])).collect();
    types.sort();
    assert_eq!(types, ["order.placed 3", "shop.Order 3", "shop.OrderPlaced 2", "shop.OrderPlacedAgain 1"]);
    let drafts = workspace.read("catalog/plain.yaml");
    for line in ["data.kind: placed", "message: shop.Order}", "type: header.event-type", "data.body[json].orderId"] {
        assert!(drafts.contains(line), "{drafts} lacks {line}");
    }
    workspace.edit("catalog/plain.yaml", "\n    relation: ", "\n    relation: exactMatch");
    workspace.sign();
    workspace.run(&["discover"]).expect_text("its input lacks `wrap: ");
    configure(&|format| json!(format!("{}-{format}-records", workspace.group())));
    workspace.run(&["discover"]).expect_text("No event that was read lacks a mapping");
    workspace.run(&["dead-letter", "redrive"]);

    let summary = |record: &Record| {
        let [id, time] = ["id", "time"].map(|name| record.attribute(name).unwrap_or_default());
        assert_eq!(record.key.as_ref().unwrap()[0], 0, "the key keeps its frame");
        format!("{} {} {time}", record.data()["orderId"].as_str().unwrap(), id.replace(&workspace.topic(""), ""))
    };
    let mut routed: Vec<_> = kafka.wait_for(&workspace.topic("out"), 6).iter().map(summary).collect();
    routed.sort();
    let at = "2025-03-09T08:15:42Z";
    let timed = ["a-0 a0", "a-1 a1", "j-0 json/0/0", "j-1 json/0/1"].map(|event| format!("{event} {at}"));
    assert_eq!(routed, [&timed[..], &["p-0 p0 ".into(), "p-1 p1 ".into()]].concat());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn each_kind_of_json_record_gets_a_draft_that_passes_its_test() {
    let (workspace, kafka) = (Workspace::orders(), Kafka::shared());
    let order = |id: u8| json!({"orderId": format!("o-{id}")});
    let with_status =
        |status: Value| json!({"type": "order", "status": status, "payload": order(1), "events": [order(2)]});
    let topics = [
        ("nullable", vec![with_status(json!("placed")), with_status(json!("cancelled")), with_status(Value::Null)]),
        ("oneof", vec![json!({"meta": {}, "placed": order(1)}), json!({"meta": {}, "voided": order(2)})]),
        (
            "batches",
            vec![json!({"Records": [{"eventName": "Put"}, {"eventName": "Delete"}]}), json!({"eventName": "Put"})],
        ),
        ("twice", vec![json!(json!({"eventType": "order.placed", "orderId": "o-1"}).to_string())]),
        ("words", vec![json!("hello")]),
    ];
    let configure = |is_wrapped: bool| {
        let wrap =
            |name: &str| (is_wrapped && name != "words").then(|| format!("{}-{name}-records", workspace.group()));
        let inputs: Value =
            topics.iter().map(|(name, _)| json!({"topic": workspace.topic(name), "wrap": wrap(name)})).collect();
        workspace.configure(&format!("inputs: {inputs}"));
    };
    let mut records = Vec::new();
    for (name, values) in &topics {
        kafka.create_topic(&workspace.topic(name), 1);
        records.extend(values.iter().map(|value| Record::to(&workspace.topic(name)).value(value.to_string())));
    }
    kafka.produce(&records);
    configure(false);
    workspace.fail(&["discover", "--topic", &workspace.topic("words")]).expect_text("hold no JSON object");

    let drafts = workspace.run(&["discover"]).stdout.replace("concept: \"?\"", "concept: shop:event/order-placed");
    workspace.write("catalog/plain.yaml", &drafts.replace("\n    relation: ", "\n    relation: exactMatch"));
    workspace.sign();
    configure(true);
    records.remove(5);
    let mapping = |decision: &Value| {
        decision["mapping"].as_str().map(|name| name.split_once('#').unwrap().1.replace(workspace.group(), ""))
    };
    let mappings: Vec<_> = workspace.explain(&records).iter().map(|one| mapping(one).unwrap_or_default()).collect();
    let expected =
        ["order-placed", "order-cancelled", "order", "-oneof-placed", "-oneof-voided", "put", "order-placed-2", ""];
    assert_eq!(mappings, expected, "{drafts}");
    assert!(drafts.contains("each: [data.Records, data]") && drafts.contains("type: Delete"), "{drafts}");
}
