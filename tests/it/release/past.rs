//! `trace`, `explain --at` and `replay`.

use serde_json::{Value, json};

use super::{NEW_TYPE, audited, ids_on, listed, retyped, sign_mapping, unmapped, with_unmapped};
use crate::{
    probation::{PENDING, Scene},
    support::{Record, Workspace, order},
};

fn traced(workspace: &Workspace, subject: &[&str], fields: &[&str]) -> Value {
    let sightings = workspace.run(&[&["trace", "--json"], subject].concat()).json();
    sightings.iter().map(|sighting| fields.iter().map(|field| sighting[field].clone()).collect::<Value>()).collect()
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn trace_follows_an_event_and_finds_what_a_revoked_mapping_has_sent() {
    let (kafka, workspace) = with_unmapped(1, 2);
    let [input, out] = ["in", "out"].map(|name| workspace.topic(name));
    kafka.produce(&[order(&input, 2)]);
    workspace.run(&["run", "--until-end"]);
    let (way, origin) = (|| traced(&workspace, &["--id", "1"], &["place", "origin", "reason"]), format!("{input}/0/1"));
    assert_eq!(way(), json!([["input", origin, null], ["quarantine", origin, "semantic_mapping_missing"]]));

    sign_mapping(&workspace, "exactMatch");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(way(), json!([["input", origin, null], ["route", origin, null]]));
    workspace.run(&["trace", "--id", "1"]).expect_text(&format!("released from {origin} to placed at {out}/0/2"));

    workspace.revoke(&["partner"]);
    let digest = traced(&workspace, &["--id", "0"], &["snapshot"])[1][0].clone();
    for mapping in ["partner", "urn:example:registry:shop#partner", digest.as_str().unwrap()] {
        assert_eq!(
            traced(&workspace, &["--mapping", mapping], &["id", "route"]),
            json!([["0", "placed"], ["1", "placed"]])
        );
    }
    workspace.run(&["trace", "--mapping", "ner"]).expect_text("Nothing was found").expect_text("has a mapping `ner`");
    workspace.edit("semroute.yaml", ".out}", ".moved}");
    (workspace.run(&["trace", "--mapping", "partner", "--former-topic", &out]))
        .expect_text(&format!("2  to placed ({out}) as urn:example:shop:event/order-placed"));

    let unread = kafka.produce(&[order(&input, 3)])[0].position();
    workspace.run(&["trace", "--id", "3"]).expect_text(&format!("semroute explain --at {unread}"));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_elements_of_a_wrapped_record_are_explained_traced_and_released_one_by_one() {
    let (kafka, workspace) = with_unmapped(1, 0);
    let attributes = "{type: data.kind, source: {const: /batch}, id: data.orderId}";
    workspace.write(
        "catalog/wrappers.yaml",
        &format!("wrappers: [{{id: batch, each: data.items, attributes: {attributes}}}]"),
    );
    workspace.sign();
    workspace.configure("inputs: [{topic: $PREFIX.in, wrap: batch}]");
    let items = [("com.example.order.placed", "a"), (NEW_TYPE, "b"), (NEW_TYPE, "c")];
    let batch = json!({"items": items.map(|(kind, id)| json!({"kind": kind, "orderId": id}))});
    let origin = kafka.produce(&[Record::to(&workspace.topic("in")).value(batch.to_string())])[0].position();
    workspace.run(&["run", "--until-end"]);

    let outcomes = |at: &str| -> Value {
        workspace.run(&["explain", "--json", "--at", at]).json().iter().map(|one| one["outcome"].clone()).collect()
    };
    assert_eq!(outcomes(&origin), json!(["routed", "quarantined", "quarantined"]));
    assert_eq!(outcomes(&format!("{origin}/1")), json!(["quarantined"]));
    workspace.fail(&["explain", "--at", &format!("{origin}/3")]).expect_text("has no element 3");
    workspace.fail(&["explain", "--at", &format!("{origin}9")]).expect_text("has no offset 9");
    assert_eq!(listed(&workspace, "quarantine", &[&origin]), ["b", "c"]);
    assert_eq!(workspace.run(&["discover", "--json"]).json()[0]["count"], 2);

    sign_mapping(&workspace, "exactMatch");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(ids_on(&kafka, &workspace, "out"), ["a", "b", "c"]);
    let element = format!("{origin}/2");
    assert_eq!(
        traced(&workspace, &["--id", "c"], &["place", "origin"]),
        json!([["input", element], ["route", element]])
    );
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn replay_sends_a_stretch_of_time_to_one_route_and_holds_nothing() {
    // 2026-01-01T00:00:00Z
    const NEW_YEAR: i64 = 1_767_225_600_000;
    for guarantee in ["at-least-once", "exactly-once"] {
        let (kafka, workspace) = with_unmapped(1, 0);
        let input = workspace.topic("in");
        let on_day = |record: Record, day: i64| record.timestamp(NEW_YEAR + (day - 1) * 86_400_000);
        // Producers set timestamps, so they need not rise.
        let orders = [(0, 1), (1, 2), (2, 4), (3, 1), (4, 3)].map(|(number, day)| on_day(order(&input, number), day));
        kafka.produce(&orders);
        kafka.produce(
            &[unmapped(&input, 5), retyped(unmapped(&input, 6), "org.other.ping")].map(|record| on_day(record, 2)),
        );
        sign_mapping(&workspace, "exactMatch");
        let route = |name| format!("{{name: {name}, concept: shop:event/order-placed, topic: $PREFIX.{name}}}");
        workspace.configure(&format!("guarantee: {guarantee}\nroutes: [{}, {}]", route("out"), route("crm")));
        let replay = |more: &[&str]| {
            workspace
                .run(&[&["replay", "--route", "crm", "--since", "2026-01-02", "--until", "2026-01-04"], more].concat())
        };

        replay(&["--dry-run"])
            .expect_text("3 would be sent to crm")
            .expect_text("1  not taken: semantic_mapping_missing");
        assert_eq!(kafka.partitions(&workspace.topic("crm")), 0);
        replay(&["--type", "com.example.*"]).expect_text("2 sent to crm").expect_text("count as repeats");
        assert_eq!(ids_on(&kafka, &workspace, "crm"), ["1", "4"]);
        assert_eq!(replay(&["--json"]).json()[0]["sent"], 3);

        assert!(kafka.read(&workspace.topic("crm")).iter().all(|copy| copy.attribute("semanticreleased").is_some()));
        assert_eq!(["crm", "out", "quarantine"].map(|name| kafka.read(&workspace.topic(name)).len()), [5, 0, 0]);
        let audits = audited(&kafka, &workspace, "route.replayed");
        assert_eq!(audits.iter().map(|audit| &audit["sent"]).collect::<Vec<_>>(), [2, 3]);
        workspace.fail(&["replay", "--route", "crn", "--since", "1h"]).expect_text("did you mean `crm`?");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn replay_stops_at_an_event_whose_meaning_is_on_probation() {
    let scene = Scene::new("", "order: key");
    let Scene { workspace, kafka } = &scene;
    workspace.run(&["run", "--until-end"]);
    scene.sign("a:erased b:placed");
    scene.send("b1 a1 b2");
    let replay = |route| workspace.try_run(&["replay", "--route", route, "--since", "1h"]);
    let stop = format!("the replay stops at {}/0/1 with {PENDING}", workspace.topic("in"));
    replay("placed").expect_status(1).expect_text("1 sent to placed").expect_text(&stop);
    assert_eq!(ids_on(kafka, workspace, "placed"), ["b1"]);
    replay("seen").expect_status(0).expect_text("3 sent to seen");
}
