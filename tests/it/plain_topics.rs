//! Topics of Avro, Protobuf and JSON with no CloudEvents headers, from `discover` to routed.

use serde_json::{Value, json};

use crate::support::{Kafka, Workspace, python, repository, run, run_page, setting};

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

    let summary = |record: &crate::support::Record| {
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
