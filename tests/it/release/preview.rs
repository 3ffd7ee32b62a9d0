//! `preview` tells what a change would do.

use serde_json::{Value, json};

use super::{NEW_TYPE, with_unmapped, write_mapping};
use crate::support::{Kafka, Record, Workspace, free_port, order};

/// Two held events at offsets 0 and 1, and three routed ones after them.
fn after_a_run() -> (Kafka, Workspace) {
    let (kafka, workspace) = with_unmapped(1, 2);
    kafka.produce(&[2, 3, 4].map(|number| order(&workspace.topic("in"), number)));
    workspace.run(&["run", "--until-end"]);
    (kafka, workspace)
}

/// The counts that are not zero, for held and for recent events.
pub fn counts(workspace: &Workspace, path: &str) -> Value {
    let preview = workspace.run(&["preview", path, "--json"]).json().remove(0);
    let counts = |part: &str| -> Value {
        let all = preview[part].as_object().unwrap().clone().into_iter();
        all.filter(|(name, count)| name != "total" && count.as_u64() > Some(0)).collect()
    };
    json!([counts("held"), counts("recent")])
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_catalog_is_previewed_without_a_key() {
    let (_, workspace) = after_a_run();
    std::fs::remove_file(workspace.path("board.key")).unwrap();
    assert_eq!(counts(&workspace, "catalog"), json!([{"unchanged": 2}, {"unchanged": 5}]));

    write_mapping(&workspace, "exactMatch");
    assert_eq!(counts(&workspace, "catalog"), json!([{"released": 2}, {"newlyRouted": 2, "unchanged": 3}]));

    write_mapping(&workspace, "closeMatch");
    workspace.edit("catalog/mappings.yaml", "exactMatch", "closeMatch");
    assert_eq!(counts(&workspace, "catalog"), json!([{"heldOtherwise": 2}, {"newlyHeld": 3, "heldOtherwise": 2}]));
    (workspace.run(&["preview", "catalog"]).expect_text("3  would be newly held"))
        .expect_text(&format!("2 of {NEW_TYPE}, such as {0}/0/0, {0}/0/1\n", workspace.topic("in")))
        .expect_text("then: quarantined as semantic_mapping_inexact");

    let gate = |kinds: &str| workspace.try_run(&["preview", "catalog", "--fail-on", kinds]);
    gate("meaning,released").expect_status(0);
    gate("meaning,newly-held").expect_status(1).expect_text("newlyHeld: 3 recent of com.example.order.placed");
    workspace
        .run(&["preview", "catalog", "--fail-on", "newlyHeld", "--last", "0"])
        .expect_text("has judged no recent event");
    gate("unchanged").expect_status(2).expect_text("meaning, sentElsewhere, newlyHeld");

    workspace.edit("catalog/concepts.yaml", "committed to buy", "looked at");
    workspace.fail(&["preview", "catalog"]).expect_text("`sign` would refuse this");
    workspace.fail(&["preview", "catalog/mappings.yaml"]).expect_text("name its folder");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_config_that_sends_events_elsewhere_or_reshapes_them_is_found_out() {
    let (kafka, workspace) = after_a_run();
    let next = |old: &str, new: &str| {
        workspace.write("next.yaml", &workspace.read("semroute.yaml"));
        workspace.edit("next.yaml", old, new);
        counts(&workspace, "next.yaml")[1].take()
    };
    assert_eq!(next(".out}", ".out, payload: normalized}"), json!({"reshaped": 3, "unchanged": 2}));
    assert_eq!(next(".out}", ".out, timestamp: now}"), json!({"reshaped": 3, "unchanged": 2}));
    assert_eq!(next(".out}", ".out, where: {id: \"3\"}}"), json!({"newlyIgnored": 2, "unchanged": 3}));
    assert_eq!(next(".out}", ".moved}"), json!({"sentElsewhere": 3, "unchanged": 2}));

    let change =
        workspace.run(&["preview", "next.yaml", "--json", "--last", "1"]).json()[0]["recent"]["changes"][0].clone();
    let fate = |topic| format!("routed to placed ({}) as urn:example:shop:event/order-placed", workspace.topic(topic));
    assert_eq!([&change["before"], &change["after"]], [&fate("out"), &fate("moved")]);
    assert_eq!(change["examples"], json!([format!("{}/0/4", workspace.topic("in"))]));
    assert_eq!(kafka.partitions(&workspace.topic("moved")), 0, "no topic is created");

    workspace.edit("semroute.yaml", ".out}", ".out, payload: normalized, personal: omit}");
    next(", personal: omit", ", timestamp: now");
    (workspace.run(&["preview", "next.yaml"]).expect_text(", with another copy for placed\n"))
        .expect_text("route `placed` would get more of personal data: `keep` in place of `omit`");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_preview_fails_rather_than_say_that_nothing_changes_while_a_registry_is_away() {
    let (kafka, workspace) = with_unmapped(1, 0);
    workspace.configure(&format!("schemaRegistries: {{main: {{url: \"http://127.0.0.1:{}\"}}}}", free_port()));
    let attributes = [("specversion", "1.0"), ("id", "1"), ("source", "/shop"), ("type", "com.example.order.placed")];
    let framed = Record::to(&workspace.topic("in")).value(*b"\0\0\0\0\x07\x06o-1");
    kafka
        .produce(&[attributes.iter().fold(framed, |record, (name, text)| record.header(&format!("ce_{name}"), *text))]);
    workspace.fail(&["preview", "catalog"]).expect_text("this preview is incomplete");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_gate_on_meaning_sees_another_concept_also_for_events_that_stay_held() {
    let (_, workspace) = after_a_run();
    let failed = || -> Value {
        let gated = workspace.fail(&["preview", "catalog", "--fail-on", "meaning", "--json"]);
        assert_eq!(gated.json()[0]["recent"]["total"], 5);
        let error: Value = serde_json::from_str(gated.stderr.lines().last().unwrap()).unwrap();
        let all = error["error"]["failed"].as_array().unwrap().iter();
        all.map(|one| json!([one["among"], one["count"], one["after"]])).collect()
    };
    workspace
        .write("catalog/partner.yaml", &format!("mappings: [{{id: p, match: {{type: {NEW_TYPE}}}, ignore: true}}]"));
    let ignored = "ignored as ignored_by_mapping";
    assert_eq!(failed(), json!([["held", 2, ignored], ["recent", 2, ignored]]));

    // No route takes either concept.
    let concepts = ["a", "b"].map(|name| format!("{{id: \"shop:event/{name}\", kind: event, status: draft}}"));
    workspace.write("catalog/more.yaml", &format!("concepts: [{}]", concepts.join(", ")));
    write_mapping(&workspace, "exactMatch");
    workspace.edit("catalog/partner.yaml", "event/order-placed", "event/a");
    workspace.sign();
    workspace.edit("catalog/partner.yaml", "event/a", "event/b");
    let other = "urn:example:shop:event/b";
    assert_eq!(failed(), json!([["held", 2, other], ["recent", 2, other]]));
}
