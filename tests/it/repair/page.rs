use crate::support::{Kafka, Workspace, repository, run_page, setting};

#[test]
#[ignore = "needs Kafka and kcat: run scripts/test"]
fn the_page_for_the_bad_day_prints_what_it_shows() {
    let (workspace, kafka) = (Workspace::new(), Kafka::shared());
    let [input, out] = ["shop.events", "orders.placed"].map(|name| workspace.topic(name));
    kafka.create_topic(&input, 1);
    let own_names = format!(
        "cd shop\nsed -i 's/^group: .*/group: {}\\nhttp: false/; s/topic: /&{0}./' semroute.yaml\nexport KAFKA_BROKERS={}\n",
        workspace.group(),
        kafka.brokers
    );
    let replacements = [
        ("localhost:9092", kafka.brokers.as_str()),
        ("shop.events", &input),
        ("orders.placed", &out),
        ("cd shop\n", &own_names),
        ("kcat ", &format!("{} ", setting("KCAT"))),
    ];
    let printed = run_page(&workspace, "docs/bad-day.md", &replacements).stdout.replace(&workspace.topic(""), "");
    let page = std::fs::read_to_string(repository("docs/bad-day.md")).unwrap();
    for block in page.split("```").filter_map(|block| block.strip_prefix("text\n")) {
        assert!(printed.contains(block), "the page shows\n{block}which is not in\n{printed}");
    }
}
