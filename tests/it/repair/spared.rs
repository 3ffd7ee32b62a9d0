use serde_json::json;

use super::{RIGHT, Scene, WRONG, outcome};
use crate::support::run_with_input;

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_revocation_a_new_route_a_narrowed_one_and_an_expired_input_touch_no_copy() {
    let scene = Scene::new(1, "");
    let (Scene { kafka, workspace }, wrong) = (&scene, scene.sign(WRONG));
    scene.route(0..6);
    let sparing = |left_alone: &str| assert_eq!(outcome(&scene.repair("partner", &[])), format!("0 0 {left_alone}"));
    workspace.revoke(&["partner"]);
    sparing(r#"{"semantic_mapping_revoked":6}"#);
    workspace.revoke(&["--reinstate", "partner"]);
    scene.set_routes("  - {name: added, concept: shop:event/order-placed, topic: $PREFIX.added}");
    workspace.edit("semroute.yaml", "{name: placed,", "{name: renamed, where: {data.net: {not: 4}},");
    sparing(r#"{"narrowed":1}"#);
    kafka.delete_records(&workspace.topic("in"), 0, 2);
    let expired = ["repair", "--mapping", "partner", "--expired", "--snapshot", &wrong, "--yes"];
    workspace.fail(&expired).expect_text("correct or revoke it");
    workspace.try_run(&expired[..4]).expect_status(2).expect_text("--snapshot");
    workspace.run(&["repair", "--mapping", "partnre"]).expect_text("did you mean `partner`?");

    // The route that was added gets nothing of an event that was routed rightly.
    scene.sign(RIGHT);
    let mut asking = workspace.command(&["repair", "--mapping", "partner"]);
    run_with_input(&mut asking, "n\n").expect_status(1).expect_text("2 would be retracted, 2 would be corrected");
    assert_eq!(scene.retracted("placed"), "");
    assert_eq!(outcome(&scene.repair("partner", &[])), r#"2 2 {"expired":2,"narrowed":1}"#);
    assert_eq!([scene.copies("cancelled"), scene.copies("added")], ["3~1 5~1", ""]);
    assert_eq!(scene.read("placed.retractions")[0].data()["route"], "renamed");

    // Other events at the old offsets say nothing of the old copies.
    kafka.delete_topic(&workspace.topic("in"));
    kafka.create_topic(&workspace.topic("in"), 1);
    kafka.produce(&[101, 103, 105].map(|number| scene.event(number)));
    sparing(r#"{"expired":4}"#);
    workspace.run(&expired);
    assert_eq!(scene.retracted("placed"), "3:other_concept 5:other_concept 0:expired 1:expired 2:expired 4:expired");
    assert_eq!(scene.read("placed.retractions")[2].data()["correctionId"], json!(null));
    assert_eq!(scene.copies("cancelled"), "3~1 5~1");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_correction_that_was_wrong_in_its_turn_is_repaired_and_a_held_event_is_left_to_release() {
    let scene = Scene::new(1, "quarantine: {release: manual}");
    let workspace = &scene.workspace;
    // This route holds event 3, which lacks the field that it reads.
    scene.set_routes(
        "  - {name: picky, concept: shop:event/order-placed, topic: $PREFIX.picky, where: {data.gift: true}}",
    );
    scene.sign(WRONG);
    let mut event = scene.event(1).json();
    event["data"]["gift"] = json!(false);
    scene.kafka.produce(&[scene.event(1).value(event.to_string())]);
    scene.route([3]);
    scene.sign(RIGHT);
    assert_eq!(outcome(&scene.repair("partner", &[])), "2 1 {}");
    workspace.run(&["quarantine", "release"]);
    assert_eq!(scene.copies("cancelled"), "0~1 1");

    // The first copy was right after all, but its consumers have been told otherwise.
    scene.set_routes("");
    scene.sign(WRONG);
    assert_eq!(outcome(&scene.repair("partner-cancelled", &[])), "2 2 {}");
    assert_eq!(
        [scene.retracted("cancelled"), scene.copies("placed")],
        ["0~1:other_concept 1:other_concept", "0 1 0~2 1~1"]
    );
    assert_eq!(outcome(&scene.repair("partner", &[])), "0 0 {}");
    let traced = workspace.run(&["trace", "--id", "1", "--json"]).json();
    let places = Vec::from_iter(traced.iter().map(|one| one["place"].as_str().unwrap()));
    assert_eq!(places, ["input", "route", "route", "route", "retraction", "retraction"]);
    let last = scene.read("placed")[2].header_text("semroute.origin").unwrap();
    workspace.run(&["explain", "--at", &last]).expect_text("order-placed");

    // What a replay sends now has to be a repeat of the corrections.
    workspace.edit("semroute.yaml", "{name: placed,", "{name: renamed,");
    workspace.run(&["replay", "--route", "renamed", "--since", "1h"]);
    assert_eq!(scene.copies("placed"), "0 1 0~2 1~1 0~2 1~1");
    let ids = Vec::from_iter(scene.read("placed").iter().map(|copy| copy.attribute("id")));
    assert_eq!(ids[2..4], ids[4..]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn nothing_is_repaired_by_a_correction_that_is_on_probation() {
    let scene = Scene::new(1, "");
    scene.workspace.edit("semroute.yaml", "    keys:", "    probation: 1h\n    keys:");
    scene.sign(WRONG);
    scene.route(0..2);
    scene.workspace.copy(&scene.workspace.path("messaging.snapshot.json"), "older.snapshot.json");
    scene.sign(RIGHT);
    scene.route([]);
    assert_eq!(outcome(&scene.repair("partner", &[])), r#"0 0 {"semantic_change_pending":1}"#);
    // A config that is not the routers' gets round neither their probation nor their snapshot.
    let workspace = &scene.workspace;
    let elsewhere = workspace.read("semroute.yaml").replace("    probation: 1h\n", "") + "stateDir: elsewhere\n";
    workspace.write("elsewhere.yaml", &elsewhere);
    for command in
        [&["repair", "--mapping", "partner", "--yes"][..], &["replay", "--route", "cancelled", "--since", "1h"]]
    {
        workspace
            .fail(&[command, &["-c", "elsewhere.yaml"]].concat())
            .expect_text("a `probation`, and this config does not");
    }
    workspace.edit("elsewhere.yaml", "snapshot: messaging", "probation: 1h\n    snapshot: older");
    workspace
        .fail(&["repair", "--mapping", "partner", "--yes", "-c", "elsewhere.yaml"])
        .expect_text("and the routers have 3");

    scene.workspace.edit("semroute.yaml", "probation: 1h", "probation: 1s");
    let repaired = crate::support::eventually("the probation to end", || {
        scene.route([]);
        Some(outcome(&scene.repair("partner", &[]))).filter(|outcome| !outcome.contains("pending"))
    });
    assert_eq!(repaired, "1 1 {}");
}
