//! From a new type to routed: `discover`, an edit, `preview` and `sign`.

use serde_json::{Value, json};

use super::{NEW_TYPE, check_released, listed, retyped, unmapped, with_unmapped};
use crate::support::{Record, Workspace, eventually, order, repository, run_starter_page};

const OPEN_RELATION: &str = "\n    relation: ";

/// Drafts mappings for a type, and makes the one edit that a draft needs.
fn draft_and_finish(workspace: &Workspace, event_type: &str) -> Value {
    let file = format!("catalog/{event_type}.yaml");
    let mut found = workspace.run(&["discover", "--json", "--type", event_type, "--out", &file]).json();
    assert_eq!(found.len(), 1);
    workspace.edit(&file, OPEN_RELATION, &format!("{OPEN_RELATION}exactMatch"));
    found.remove(0)
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn ten_thousand_events_are_onboarded_and_as_many_again_after_the_log_cleaner_has_run() {
    const COUNT: usize = 10_000;
    const LATER_TYPE: &str = "com.latecomer.order.placed";
    let (kafka, workspace) = with_unmapped(2, 0);
    let [input, out, quarantine] = ["in", "out", "quarantine"].map(|name| workspace.topic(name));
    let eager = [("segment.ms", "100"), ("min.cleanable.dirty.ratio", "0"), ("delete.retention.ms", "1000")];
    kafka.create_topic_with(&quarantine, 2, &[&eager[..], &[("cleanup.policy", "compact")]].concat());
    let both = |number| [unmapped(&input, number), retyped(unmapped(&input, COUNT + number), LATER_TYPE)];
    kafka.produce(&(0..COUNT).flat_map(both).collect::<Vec<_>>());
    let mut service = workspace.start();
    kafka.wait_until_consumed(workspace.group(), &input);
    let onboard = |event_type, routed_by_then| {
        assert_eq!(draft_and_finish(&workspace, event_type)["count"], COUNT);
        assert_eq!(
            workspace.run(&["preview", "catalog", "--json", "--last", "10"]).json()[0]["held"]["released"],
            COUNT
        );
        workspace.sign();
        assert_eq!(kafka.wait_for(&out, routed_by_then).len(), routed_by_then);
        eventually("its entries to be gone", || listed(&workspace, "quarantine", &["--type", event_type]).is_empty());
    };

    onboard(NEW_TYPE, COUNT);
    eventually("the log cleaner to drop released entries and their tombstones", || {
        // A segment is cleaned only once a later record has closed it.
        kafka.produce(&[0, 1].map(|partition| Record::to(&quarantine).key("nudge").partition(partition)));
        kafka.read(&quarantine).iter().filter(|record| record.key.as_deref() != Some(b"nudge")).count() == COUNT
    });
    service.stop();
    service = workspace.start();
    onboard(LATER_TYPE, 2 * COUNT);
    service.stop();
    assert_eq!(check_released(&kafka, &workspace, 2 * COUNT), 0, "repeats");
}

#[test]
#[ignore = "needs Kafka and kcat: run scripts/test"]
fn the_onboarding_page_prints_what_it_shows() {
    let (workspace, list) = (Workspace::new(), "semroute quarantine list --since 1h");
    let once_held = format!("until semroute quarantine show p-3; do sleep 0.5; done\n{list}");
    let printed = run_starter_page(&workspace, "docs/onboarding.md", &[(list, &once_held)]);

    let written = (printed + &workspace.read("shop/catalog/partner.yaml")).replace(&workspace.topic(""), "");
    let ageless = |line: &str| {
        let is_age = |word: &&str| word.strip_suffix('s').is_some_and(|number| number.parse::<u32>().is_ok());
        line.split_whitespace().filter(|word| !is_age(word)).collect::<Vec<_>>().join(" ")
    };
    let written: Vec<_> = written.lines().map(ageless).collect();
    let page = std::fs::read_to_string(repository("docs/onboarding.md")).unwrap();
    let blocks = page.split("```").filter_map(|block| block.strip_prefix("text\n").or(block.strip_prefix("yaml\n")));
    // That line has been edited since.
    for line in blocks.flat_map(str::lines).filter(|line| !line.contains("relation:")) {
        assert!(written.contains(&ageless(line)), "the page shows {line:?}, which is not in\n{}", written.join("\n"));
    }
}

fn ticket(workspace: &Workspace, number: usize, state: &str) -> Record {
    let data = json!({"order": {"id": format!("t-{number}")}, "newState": state, "oldState": "open"});
    let source = format!("/till/{}", number % 2);
    let event =
        json!({"specversion": "1.0", "id": number.to_string(), "source": source, "type": "till.order", "data": data});
    Record::event(&workspace.topic("in"), event)
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_type_with_several_states_gets_a_draft_for_each_which_cannot_be_signed_as_it_is() {
    let (kafka, workspace) = with_unmapped(1, 0);
    let states = ["placed", "voided", "placed", "placed", "voided"].iter().enumerate();
    kafka.produce(&states.map(|(number, state)| ticket(&workspace, number, state)).collect::<Vec<_>>());
    kafka.produce(&[order(&workspace.topic("in"), 0), Record::to(&workspace.topic("in")).value("no event")]);

    let [found]: [Value; 1] = workspace.run(&["discover", "--json"]).json().try_into().unwrap();
    assert_eq!(
        json!([found["type"], found["count"], found["sources"]]),
        json!(["till.order", 5, ["/till/0", "/till/1"]])
    );
    assert_eq!(found["sample"]["data"]["order"]["id"], "t-0");
    let values = json!([{"value": "placed", "count": 3}, {"value": "voided", "count": 2}]);
    assert_eq!(found["discriminators"], json!([{"field": "data.newState", "values": values}]));
    assert_eq!(found["candidates"][0]["concept"], "urn:example:shop:event/order-placed");

    let printed =
        workspace.run(&["discover"]).expect_text("data.newState: voided").expect_text("orderId: data.order.id");
    workspace.write("catalog/till.yaml", &printed.stdout);
    workspace.fail(&["sign", "catalog", "--key", "board.key", "--out", "next.json"]).expect_text("relation");
    workspace.fail(&["discover", "--out", "catalog/till.yaml"]).expect_text("has to be a new file");
    workspace.edit("catalog/till.yaml", OPEN_RELATION, &format!("{OPEN_RELATION}closeMatch"));
    workspace.sign();
    workspace.run(&["discover"]).expect_text("No event that was read lacks a mapping");

    let stateless = json!({"specversion": "1.0", "id": "7", "source": "/till/0", "type": "till.order", "data": {}});
    kafka.produce(&[ticket(&workspace, 5, "refunded"), Record::event(&workspace.topic("in"), stateless)]);
    draft_and_finish(&workspace, "till.order");
    workspace.sign();
    assert_eq!(workspace.explain(&[ticket(&workspace, 6, "refunded")])[0]["outcome"], "routed");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_state_may_be_a_code_and_is_never_an_id_or_an_address() {
    let (kafka, workspace) = with_unmapped(1, 0);
    let event = |number: usize| {
        let data = json!({"status": number % 2, "floor": number % 2, "site": format!("https://{}.example", ["a", "b"][number % 2])});
        let event =
            json!({"specversion": "1.0", "id": number.to_string(), "source": "/lift", "type": "lift", "data": data});
        Record::event(&workspace.topic("in"), event)
    };
    kafka.produce(&(0..5).map(event).collect::<Vec<_>>());
    let values = json!([{"value": 0, "count": 3}, {"value": 1, "count": 2}]);
    let found = workspace.run(&["discover", "--json"]).json().remove(0);
    assert_eq!(found["discriminators"], json!([{"field": "data.status", "values": values}]));
    assert!(found["draft"].as_str().unwrap().contains("      data.status: 1\n"));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_producers_text_stays_text_in_a_draft() {
    let (kafka, workspace) = with_unmapped(1, 0);
    let data = r##"{"orderId": "no", "a: b\n": {"status": "ok\" #\u001b\u0085"}, "big": 12345678901234567890123, "<<": 1e-400}"##;
    let odd = ["order placed: {x}\n    relation: exactMatch #", "order é\u{202e}\u{9b}2J", "*order", "null"];
    let event = |event_type: &str| {
        let text =
            json!({"specversion": "1.0", "id": "007", "source": "~", "type": event_type, "data": "@"}).to_string();
        Record::to(&workspace.topic("in")).value(text.replace("\"@\"", data))
    };
    let events = kafka.produce(&odd.map(event));
    let printed = workspace.run(&["discover"]).stdout;
    assert!(!printed.contains(['\u{1b}', '\u{85}', '\u{9b}', '\u{202e}']), "{printed:?}");

    workspace.write("catalog/odd.yaml", &printed.replace("concept: \"?\"", "concept: shop:event/order-placed"));
    workspace.edit("catalog/odd.yaml", OPEN_RELATION, &format!("{OPEN_RELATION}exactMatch"));
    workspace.sign();
    for decision in workspace.explain(&events) {
        assert_eq!(decision["outcome"], "routed", "{decision}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn discover_and_explain_read_the_quarantine_once_the_input_has_lost_an_event() {
    let (kafka, workspace) = with_unmapped(1, 3);
    let input = workspace.topic("in");
    workspace.run(&["run", "--until-end"]);
    kafka.delete_topic(&input);
    assert!(workspace.run(&["discover", "--json"]).expect_text("does not exist").json().is_empty());
    assert_eq!(workspace.run(&["discover", "--json", "--held"]).json()[0]["count"], 3);
    let decision = workspace.run(&["explain", "--json", "--at", &format!("{input}/0/2")]).json().remove(0);
    assert_eq!([&decision["id"], &decision["reason"]], ["2", "semantic_mapping_missing"]);
    workspace.fail(&["explain", "--at", &format!("{input}/0/3")]).expect_text("has no topic");
}
