//! Each view as a reader uses it. The scenarios are in `tests/peers/console.cjs`.

use serde_json::{Value, json};

use crate::{
    api::serve,
    support::{Browser, Kafka, Process, Record, Workspace, node, run},
};

const MARKUP: &str = "<img src=x onerror=alert(1)><b>&amp;</b>";

#[test]
#[ignore = "needs Node and Chromium: run scripts/test"]
fn every_view_of_the_demo_works_by_keyboard_and_shows_markup_as_text() {
    let workspace = Workspace::new();
    let mut demo = Process::spawn(&mut workspace.command(&["demo", "--json", "--dir", "demo"]));
    demo.wait_for_log("\"console\"");
    let log = demo.log();
    let running: Value = serde_json::from_str(log.lines().find(|line| line.contains("\"console\"")).unwrap()).unwrap();
    let event =
        json!({"specversion": "1.0", "id": MARKUP, "source": "/test", "type": MARKUP, "data": {"note": MARKUP}});
    Kafka::at(running["brokers"].as_str().unwrap(), &[])
        .produce(&[Record::event("vendor-a.events", event).key(MARKUP)]);
    run(node("console.cjs").args(["demo", running["console"].as_str().unwrap(), MARKUP])).expect_status(0);
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn a_thousand_mappings_stay_readable_behind_a_token() {
    let (workspace, kafka) = (Workspace::orders(), Kafka::shared());
    let id = |number: usize| format!("urn:large:event/thing-{}", number % 250);
    let event_type = |number: usize| format!("vendor{}.thing{number}.changed", number % 10);
    let concept = |number| {
        let label = format!("thing {number} changed{}", if number == 242 { MARKUP } else { "" });
        json!({"id": id(number), "kind": "event", "status": "stable", "labels": {"en": label}, "definition": {"en": label}})
    };
    let mapping = |number| json!({"id": format!("m{number}"), "match": {"type": event_type(number)}, "concept": id(number), "relation": "exactMatch"});
    let catalog = json!({
        "authority": "urn:large",
        "concepts": (0..250).map(concept).collect::<Vec<_>>(),
        "mappings": (0..1000).map(mapping).collect::<Vec<_>>(),
    });
    workspace.write("large/catalog.json", &catalog.to_string());
    workspace.run(&["sign", "large", "--key", "board.key", "--out", "large.json"]);
    let route = |number| json!({"name": format!("team-{number}"), "concept": format!("{}*", id(number)), "topic": "$PREFIX.out"});
    workspace.configure(&format!(
        "authorities: [{{id: 'urn:large', snapshot: large.json, keys: [board.pub], defines: ['urn:large:*']}}]
http: {{listen: '${{TEST_LISTEN:-127.0.0.1:0}}', token: open-sesame}}
routes: {}",
        json!((0..25).map(route).collect::<Vec<_>>())
    ));
    let input = workspace.topic("in");
    kafka.create_topic(&input, 1);
    let event = |number| {
        Record::event(&input, json!({"specversion": "1.0", "id": "1", "source": "/", "type": event_type(number)}))
    };
    // The last mappings are the busiest.
    let events = (0..1000).flat_map(|number| vec![event(number); 1 + number.saturating_sub(990).pow(2)]);
    kafka.produce(&events.collect::<Vec<_>>());
    let service = workspace.start();
    kafka.wait_until_consumed(workspace.group(), &input);
    run(node("console.cjs").args(["large", &service.url("/"), MARKUP])).expect_status(0);
}

/// The example, with a narrower concept, a mapping outside `mapsTo`, a revoked one, and routes with conditions.
fn varied() -> Workspace {
    let workspace = Workspace::example();
    let more = "concepts:
  - id: msg:event/conversation-shelved
    kind: event
    status: stable
    labels: {en: conversation shelved, de: Unterhaltung abgelegt}
    definition: {en: A conversation was archived for a set time., de: Eine Unterhaltung wurde befristet archiviert.}
    examples: {es: [Archivar hasta el lunes]}
    relations: {broader: [msg:event/conversation-archived]}
mappings:
  - {id: c-shelved, match: {type: {prefix: vendorC.shelved.}}, concept: 'msg:event/conversation-shelved', relation: exactMatch}";
    workspace.write("catalog/more.yaml", more);
    workspace.sign();
    workspace.revoke(&["b-archived"]);
    workspace.edit(
        "semroute.yaml",
        "accept: [closeMatch]",
        "accept: [closeMatch, narrower], where: {source: {not: /test}}",
    );
    workspace
}

#[test]
#[ignore = "needs Node and Chromium: run scripts/test"]
fn explain_and_concepts_keep_their_state_and_show_nothing_stale() {
    let workspace = varied();
    let service = serve(&workspace);
    run(node("console.cjs").args(["policy", &service.url("/"), &workspace.prefix])).expect_status(0);
}

#[test]
#[ignore = "needs Node and Chromium: run scripts/test"]
fn a_concept_is_fed_by_the_mappings_whose_events_reach_it_and_the_views_follow_a_reload() {
    let workspace = varied();
    let service = serve(&workspace);
    let browser = Browser::at(&service.url("/"));
    let [fed, not_fed] = ["Fed by", "Not fed by"].map(|name| format!("table[aria-label='{name}'] tbody tr"));
    let ids = |rows: &str| format!("{rows} td:first-child");
    browser.open("#concepts?id=msg:event/conversation-archived");
    browser.sees_only(&ids(&fed), &["a-archived", "a-hidden", "c-shelved", "corp-declares"]);
    browser.sees(
        &fed,
        "type: vendorC.shelved.* exactMatch through the narrower msg:event/conversation-shelved archive-stats",
    );
    browser.sees(&fed, "archived holds them, as the mapping is only a closeMatch");
    assert!(browser.sees(&not_fed, "b-archived").ends_with("revoked"));
    let routes = "table[aria-label=Routes] tr";
    browser.sees(routes, &format!("{} original source: not /test", workspace.topic("stats.archived")));
    browser.sees(routes, &format!("{} normalized", workspace.topic("conversations.archived.normalized")));
    let stats = service.get("/v1/concepts/msg:event/conversation-archived").json_body()["routeDetails"][2].take();
    assert_eq!(
        (&stats["topic"], &stats["where"]),
        (&json!(workspace.topic("stats.archived")), &json!({"source": {"not": "/test"}}))
    );

    // A page past every id, which must not hide the mappings of the concepts chosen next.
    browser.open("#concepts?id=msg:event/conversation-archived&idle=~");
    browser.sees(".detail .pages", "No more");
    browser.click("[aria-label=Concepts] >> text=conversation shelved");
    browser.sees("[lang=de]", "befristet archiviert");
    browser.sees("[lang=es]", "Archivar hasta el lunes");

    browser.click("[aria-label=Concepts] >> text=conversation deleted");
    browser.sees_only(&ids(&fed), &["a-deleted"]);
    browser.sees(&not_fed, "deleted holds them, as the producer declared the concept itself");
    workspace.revoke(&["a-deleted"]);
    browser.sees(".detail h3", "FED BY 0 MAPPINGS");
    workspace.edit(
        "semroute.yaml",
        "defines: [\"msg:*\"]",
        "defines: ['msg:*']\n    mapsTo: ['msg:event/conversation-deleted']",
    );
    browser.click("[aria-label=Concepts] >> text=conversation retained");
    browser.sees(&not_fed, "untrusted");
    browser.sees_only(&fed, &[]);

    browser.open("#explain");
    let event = json!({"specversion": "1.0", "id": "1", "source": "/", "type": "corp.records.chat.retained"});
    browser.fill("textarea", &event.to_string());
    browser.press("Control+Enter");
    browser.sees(".decision .badge", "semantic_mapping_untrusted");
    workspace.edit("semroute.yaml", "['msg:event/conversation-deleted']", "['msg:*']");
    browser.sees(".decision h2", "Routed");
}
