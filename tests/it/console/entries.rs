//! The causes in the quarantine, and the steps that the console gives for them.

use std::sync::{
    Arc,
    atomic::{AtomicU16, Ordering::Relaxed},
};

use serde_json::json;

use super::*;
use crate::{
    support::{Record, Response, StandIn},
    triggers::{orders_with, place, set_triggers},
};

const CAUSES: &str = "[aria-label=Causes] li";
const COMMANDS: &str = ".mending .command code";

fn events(workspace: &Workspace, event_type: &str, count: usize) -> Vec<Record> {
    let event = |number: usize| {
        let data = json!({"orderId": format!("p-{number}")});
        json!({"specversion": "1.0", "id": number.to_string(), "source": "/partner", "type": event_type, "data": data})
    };
    (0..count).map(|number| Record::event(&workspace.topic("in"), event(number)).partition(0)).collect()
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn the_largest_cause_comes_first_and_a_search_finds_any() {
    let (workspace, kafka) = orders_with(&[]);
    let rare = |numbers: std::ops::Range<usize>| {
        kafka
            .produce(&numbers.flat_map(|number| events(&workspace, &format!("rare.{number}.x"), 1)).collect::<Vec<_>>())
    };
    rare(0..520);
    kafka.produce(&events(&workspace, "the.flood", 2000));
    let console = Watched::start(&workspace);
    kafka.wait_until_consumed(workspace.group(), &workspace.topic("in"));
    assert_eq!(console.shows_what_the_topics_have(&kafka), [0, 2520, 0]);
    let listed = workspace.run(&["quarantine", "list"]).expect_text("321  in 321 more groups").stdout;
    let first: Vec<_> = listed.lines().nth(1).unwrap().split_whitespace().collect();
    assert_eq!((first[0], first[4]), ("2000", "the.flood"));

    let browser = &console.browser;
    browser.click(&tile("Held now"));
    let first = browser.sees(&format!("{CAUSES}:first-child"), "the.flood");
    assert!(first.ends_with("2,000"), "{first}");
    browser.click("[aria-label='Pages of entries'] >> text=Next");
    browser.sees(".pages", "21–40 of 2,000");
    browser.click("[aria-label='Pages of causes'] >> text=Next");
    browser.sees(".pages", "51–100 of 521");
    browser.click(&format!("{CAUSES}:nth-child(3)"));
    let chosen = browser.sees(&format!("{CAUSES}:nth-child(3) [aria-current] strong"), "rare.");
    browser.reload();
    browser.sees(".pages", "51–100 of 521");
    browser.sees_only(".detail h2", &[&chosen]);

    // More causes than a reading keeps.
    rare(520..5600);
    browser.sees(".heading", "7,600 held events");
    browser.sees(".note", "These are the largest causes");
    let page = console.service.get("/v1/quarantine/causes?limit=1").json_body();
    assert_eq!((&page["items"][0]["count"], &page["complete"]), (&json!(2000), &json!(false)));
    browser.fill("input[type=search]", "RARE.559");
    browser.sees_only("[aria-label=Causes] li:nth-child(n+11) strong", &["rare.5599.x"]);
    assert_eq!(browser.texts(CAUSES).len(), 11);
    browser.fill("input[type=search]", "nonesuch");
    browser.sees(".empty", "No held events with the words “nonesuch”");
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn the_steps_for_a_missing_mapping_release_its_events() {
    for (release, instance_routes) in [("automatic", "35 in all, 30 released"), ("manual", "5 in all")] {
        let (workspace, kafka) = orders_with(&[]);
        workspace.configure(&format!("quarantine: {{release: {release}}}"));
        place(&workspace, &kafka, 0..5);
        kafka.produce(&[events(&workspace, "com.partner.order.placed", 30), events(&workspace, "other", 1)].concat());
        let console = Watched::start(&workspace);
        kafka.wait_until_consumed(workspace.group(), &workspace.topic("in"));
        assert_eq!(console.shows_what_the_topics_have(&kafka), [5, 31, 0]);
        let browser = &console.browser;
        browser.click(&node("reason semantic_mapping_missing quarantined"));
        browser.sees(".mending li", "fill in relation");
        browser.sees(
            ".detail",
            &format!("<SNAPSHOT> is the snapshot, which this router reads from {}", workspace.dir().display()),
        );
        browser.screenshot("quarantine");

        let commands = browser.texts(COMMANDS);
        assert_eq!(commands.len(), if release == "manual" { 4 } else { 3 });
        let files = || std::fs::read_dir(workspace.dir()).unwrap().count();
        let before = files();
        assert!(commands[..3].iter().all(|command| !console.paste_as_it_is(command).status.success()));
        assert_eq!(files(), before, "a command with a placeholder in it does nothing");

        console.paste(&commands[0]).expect_status(0);
        let drafts = format!("catalog/{}", commands[0].rsplit('/').next().unwrap());
        workspace.edit(&drafts, "relation:   ", "relation: exactMatch");
        console.paste(&commands[1]).expect_status(0).expect_text("30  would be released");
        console.paste(&commands[2]).expect_status(0);
        if release == "manual" {
            browser.sees(".detail .cause", "Decided now, it would be routed");
            browser.sees_only(COMMANDS, &[&commands[3]]);
            console.paste(&commands[3]).expect_status(0).expect_text("30 routed");
        }
        assert_eq!(kafka.wait_for(&workspace.topic("out"), 35).len(), 35);
        browser.sees_only("[aria-label=Causes] strong, .detail h2", &["other", "other"]);
        browser.open("#flow");
        browser.sees_only(&figure_of("Held now"), &["1"]);
        browser.sees_only(&total_of("reason semantic_mapping_missing quarantined"), &["1 now"]);
        browser.sees_only(&format!("{} small", tile("routed")), &[instance_routes]);
        if release == "automatic" {
            browser.sees_only(&total_of("concept urn:example:shop:event/order-placed"), &["35"]);
        }
    }
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn with_one_of_two_bindings_mended_the_other_is_the_cause() {
    for release in ["automatic", "manual"] {
        let (workspace, kafka) = orders_with(&[]);
        workspace.configure(&format!(
            "quarantine: {{release: {release}}}
routes: [{{name: placed, concept: 'shop:event/order-paid', topic: $PREFIX.out, payload: normalized}}]"
        ));
        let paid = "concepts:
  - id: shop:event/order-paid
    kind: event
    status: stable
    labels: {en: order paid}
    definition: {en: A customer paid.}
    properties: {first: {type: string, required: true}, second: {type: string, required: true}}
mappings:
  - {id: paid, match: {type: paid}, concept: 'shop:event/order-paid', relation: exactMatch, bind: {first: data.one, second: data.two}}";
        workspace.write("catalog/paid.yaml", paid);
        workspace.sign();
        kafka.produce(&events(&workspace, "paid", 3));
        let console = Watched::start(&workspace);
        console.browser.open("#quarantine");
        console.browser.sees(".detail .cause", "data.one");

        workspace.edit("catalog/paid.yaml", "data.one", "data.orderId");
        workspace.sign();
        console.browser.sees(".detail .cause", "data.two");
        assert!(!console.browser.texts(".detail").concat().contains("data.one"));
        if release == "manual" {
            workspace.run(&["quarantine", "release"]).expect_text("0 routed, 3 held as before");
        }
        eventually("the entries to name it too", || {
            let entries = workspace.run(&["quarantine", "list", "--json"]).json();
            entries.len() == 3 && entries.iter().all(|entry| entry["detail"].as_str().unwrap().contains("data.two"))
        });
    }
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn the_steps_for_a_triggers_dead_letters_fit_what_stands_in_their_way_and_call_no_other() {
    let answer = Arc::new(AtomicU16::new(503));
    let given = answer.clone();
    let receiver = StandIn::start(move |_| Response::new(given.load(Relaxed), ""));
    let hook = |name| {
        format!(
            "{{name: {name}, route: placed, maxBackoff: 1s, webhook: {{url: '{}'}}}}",
            receiver.url(&format!("/{name}"))
        )
    };
    let (workspace, kafka) = orders_with(&[&hook("crm"), &hook("mail")]);
    let console = Watched::start(&workspace);
    let browser = &console.browser;
    place(&workspace, &kafka, 0..2);
    kafka.wait_for(&workspace.topic("out"), 2);
    workspace.revoke(&["placed"]);
    kafka.wait_for(&workspace.topic("dead-letter"), 4);
    answer.store(200, Relaxed);

    set_triggers(&workspace, &[&hook("crm")]);
    browser.open("#dead-letters?trigger=mail");
    browser.sees(".detail .cause", "owed to the trigger mail, which this config lacks");
    browser.sees(".mending li", "Add a trigger with that name");
    set_triggers(&workspace, &[&hook("crm"), &hook("mail")]);
    let reinstate = browser.sees(COMMANDS, "--reinstate <ID>");
    let redrive = browser.sees(COMMANDS, "redrive");
    console
        .paste(&reinstate.replace("<ID>", "placed").replace("<REVOCATIONS>", "messaging.revocations.json"))
        .expect_status(0);
    let before = receiver.requests().len();
    console.paste(&redrive).expect_status(0).expect_text("2 routed");
    assert_eq!(receiver.requests()[before..].iter().map(|request| &*request.url).collect::<Vec<_>>(), ["/mail"; 2]);
    browser.sees(".heading", "2 dead letters");
    workspace.run(&["dead-letter", "list", "--no-trigger"]).expect_text("No entries");
}

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn an_entry_whose_route_is_gone_says_so_and_a_deleted_topic_is_told() {
    let (workspace, kafka) = orders_with(&[]);
    workspace.edit("catalog/mappings.yaml", "exactMatch", "closeMatch");
    workspace.sign();
    place(&workspace, &kafka, 0..2);
    let console = Watched::start(&workspace);
    console.browser.open("#quarantine");
    console.browser.sees(".detail .cause", "only a closeMatch");
    workspace.configure("routes: [{name: other, concept: 'shop:event/order-placed', topic: $PREFIX.elsewhere}]");
    console.browser.sees(".detail .cause", "owed to the route placed, which this config lacks");
    console.browser.sees(".mending li", "Add a route with that name or topic");

    eventually("the new route's topic", || kafka.partitions(&workspace.topic("elsewhere")) > 0);
    console.is_well();
    kafka.delete_topic(&workspace.topic("elsewhere"));
    console.tells("warning", "output_missing", &workspace.topic("elsewhere"));
}
