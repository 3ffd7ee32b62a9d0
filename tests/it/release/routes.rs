//! Held events across corrected mappings and edited routes.

use serde_json::{Value, json};

use super::{NEW_TYPE, ids_on, listed, unmapped, with_unmapped};
use crate::support::{Kafka, Record, Workspace};

const ALL: &str = "{name: all, concept: 'shop:*', topic: $PREFIX.all, risk: read-only, accept: [closeMatch]}";
const PLACED: &str = "{name: placed, concept: shop:event/order-placed, topic: $PREFIX.out}";
const QUOTED: &str = "{name: quoted, concept: shop:event/quoted, topic: $PREFIX.quoted}";
/// Its topic is compacted, and so refuses the event, which has no key.
const TABLE: &str =
    "{name: table, concept: shop:event/order-placed, topic: $PREFIX.table, risk: read-only, accept: [closeMatch]}";

fn set_routes(workspace: &Workspace, routes: &[&str]) {
    workspace.configure(&format!("routes: [{}]", routes.join(", ")));
}

fn write_meaning(workspace: &Workspace, concept: &str, relation: &str) {
    let quoted = "id: shop:event/quoted, kind: event, status: stable, labels: {en: quoted}, definition: {en: A price was named.}";
    let mapping =
        format!("id: partner, match: {{type: {NEW_TYPE}}}, concept: shop:event/{concept}, relation: {relation}");
    workspace.write("catalog/partner.yaml", &format!("concepts: [{{{quoted}}}]\nmappings: [{{{mapping}}}]"));
}

fn sign_meaning(workspace: &Workspace, concept: &str, relation: &str) {
    write_meaning(workspace, concept, relation);
    workspace.sign();
}

/// One event without a key, routed as a close match of `order-placed`.
fn after_a_close_match(routes: &[&str]) -> (Kafka, Workspace) {
    let (kafka, workspace) = with_unmapped(1, 0);
    kafka.create_topic_with(&workspace.topic("table"), 1, &[("cleanup.policy", "compact")]);
    kafka.produce(&[Record { key: None, ..unmapped(&workspace.topic("in"), 0) }]);
    workspace.configure("unrouted: skip");
    set_routes(&workspace, routes);
    sign_meaning(&workspace, "order-placed", "closeMatch");
    workspace.run(&["run", "--until-end"]);
    (kafka, workspace)
}

fn counts<const N: usize>(kafka: &Kafka, workspace: &Workspace, topics: [&str; N]) -> [usize; N] {
    topics.map(|topic| ids_on(kafka, workspace, topic).len())
}

#[track_caller]
fn the_entry(workspace: &Workspace, shelf: &str) -> Value {
    let [entry] = workspace.run(&[shelf, "list", "--json"]).json().try_into().unwrap();
    entry
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_held_event_whose_concept_is_corrected_goes_to_the_new_routes_as_the_preview_said() {
    let (kafka, workspace) = after_a_close_match(&[ALL, PLACED, QUOTED]);
    let entry = the_entry(&workspace, "quarantine");
    assert_eq!([&entry["owes"], &entry["served"]], [&json!(["placed"]), &json!(["all"])]);
    assert_eq!(kafka.read(&workspace.topic("quarantine"))[0].header_text("semroute.format").unwrap(), "2");

    write_meaning(&workspace, "quoted", "exactMatch");
    let held = workspace.run(&["preview", "catalog", "--json"]).json()[0]["held"].take();
    let fate = format!("routed to quoted ({}) as urn:example:shop:event/quoted", workspace.topic("quoted"));
    assert_eq!([&held["released"], &held["changes"][0]["after"]], [&json!(1), &json!(fate)]);

    workspace.sign();
    workspace.run(&["run", "--until-end"]);
    assert_eq!(counts(&kafka, &workspace, ["all", "out", "quoted"]), [1, 0, 1]);
    assert!(listed(&workspace, "quarantine", &[]).is_empty());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_refused_event_whose_concept_is_corrected_is_redriven_to_the_new_routes() {
    let (kafka, workspace) = after_a_close_match(&[ALL, TABLE, QUOTED]);
    sign_meaning(&workspace, "quoted", "exactMatch");
    for routes in [json!({"quoted": 1}), json!({})] {
        assert_eq!(workspace.run(&["dead-letter", "redrive", "--json"]).json()[0]["routes"], routes);
    }
    assert_eq!(counts(&kafka, &workspace, ["all", "table", "quoted"]), [1, 0, 1]);
    assert!(listed(&workspace, "dead-letter", &[]).is_empty());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_event_with_an_entry_and_a_dead_letter_reaches_each_route_once() {
    let (kafka, workspace) = after_a_close_match(&[ALL, PLACED, TABLE, QUOTED]);
    let keyed = "{name: table, concept: 'shop:*', topic: $PREFIX.table, key: id}";
    set_routes(&workspace, &[ALL, PLACED, keyed, QUOTED]);
    sign_meaning(&workspace, "quoted", "exactMatch");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(counts(&kafka, &workspace, ["all", "out", "table", "quoted"]), [1, 0, 0, 1]);
    workspace.run(&["dead-letter", "redrive"]);
    assert_eq!(counts(&kafka, &workspace, ["all", "out", "table", "quoted"]), [1, 0, 1, 1]);
    assert_eq!(["quarantine", "dead-letter"].map(|shelf| listed(&workspace, shelf, &[]).len()), [0, 0]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_held_event_follows_its_route_to_another_topic_and_then_to_another_name() {
    let (kafka, workspace) = after_a_close_match(&[ALL, PLACED]);
    let moved = PLACED.replace(".out", ".moved");
    set_routes(&workspace, &[ALL, &moved]);
    assert_eq!(workspace.run(&["preview", "catalog", "--json"]).json()[0]["held"]["unchanged"], 1);
    workspace.run(&["run", "--until-end"]);

    set_routes(&workspace, &[&ALL.replace("name: all", "name: audit"), &moved.replace("name: placed", "name: orders")]);
    assert_eq!(the_entry(&workspace, "quarantine")["missingRoutes"], json!([]));
    sign_meaning(&workspace, "order-placed", "exactMatch");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(counts(&kafka, &workspace, ["all", "out", "moved"]), [1, 0, 1]);
    assert_eq!(kafka.read(&workspace.topic("moved"))[0].header_text("semroute.route").unwrap(), "orders");
    assert!(listed(&workspace, "quarantine", &[]).is_empty());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_deleted_route_leaves_its_entry_held_in_plain_sight_and_holds_up_no_other_route() {
    let other = "{name: other, concept: shop:event/order-placed, topic: $PREFIX.other}";
    let (kafka, workspace) = after_a_close_match(&[ALL, PLACED, other]);
    set_routes(&workspace, &[ALL, other]);
    assert_eq!(the_entry(&workspace, "quarantine")["missingRoutes"], json!(["placed"]));
    workspace
        .run(&["quarantine", "list"])
        .expect_text("1 owed to the route `placed`, which this config lacks: Add a route");
    workspace.run(&["quarantine", "show"]).expect_text("This config lacks placed. Add a route");

    sign_meaning(&workspace, "order-placed", "exactMatch");
    workspace.run(&["run", "--until-end"]);
    let entry = the_entry(&workspace, "quarantine");
    assert_eq!([&entry["reason"], &entry["owes"]], [&json!("route_missing"), &json!(["placed"])]);

    set_routes(&workspace, &[ALL, PLACED, other]);
    workspace.run(&["run", "--until-end"]);
    assert_eq!(counts(&kafka, &workspace, ["all", "out", "other"]), [1, 1, 1]);
    assert!(listed(&workspace, "quarantine", &[]).is_empty());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_entry_of_format_1_waits_for_a_route_of_its_corrected_concept() {
    let (kafka, workspace) = after_a_close_match(&[ALL, PLACED]);
    let mut entry = kafka.read(&workspace.topic("quarantine")).remove(0);
    entry.headers.retain(|(name, _)| name != "semroute.routes");
    entry.headers.iter_mut().find(|(name, _)| name == "semroute.format").unwrap().1 = Some("1".into());
    kafka.produce(&[entry]);

    sign_meaning(&workspace, "quoted", "exactMatch");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(the_entry(&workspace, "quarantine")["reason"], "route_missing");
    assert_eq!(kafka.live(&workspace.topic("quarantine"))[0].header_text("semroute.format").unwrap(), "1");

    set_routes(&workspace, &[ALL, PLACED, QUOTED]);
    workspace.run(&["run", "--until-end"]);
    assert_eq!(counts(&kafka, &workspace, ["all", "out", "quoted"]), [1, 0, 1]);
    assert!(listed(&workspace, "quarantine", &[]).is_empty());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_last_version_of_format_1_is_owed_to_a_route_that_no_config_has() {
    let (kafka, workspace) = with_unmapped(1, 1);
    set_routes(&workspace, &[ALL, PLACED]);
    workspace.run(&["run", "--until-end"]);
    sign_meaning(&workspace, "order-placed", "closeMatch");
    workspace.run(&["run", "--until-end"]);
    let summary =
        |entry: &Record| json!(["semroute.format", "semroute.owes-route"].map(|name| entry.header_text(name)));
    let versions: Value = kafka.read(&workspace.topic("quarantine")).iter().map(summary).collect();
    assert_eq!(versions, json!([["1", null], ["1", "(needs a later semroute)"], ["2", "placed"]]));
}
