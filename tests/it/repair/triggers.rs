use serde_json::{Value, json};

use super::{RIGHT, Scene, WRONG};
use crate::{
    release::listed,
    support::{Request, Response, StandIn},
};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_dry_run_tells_of_each_trigger_and_a_retraction_has_the_keys_of_its_calls() {
    let is_refused = |request: &Request| request.url == "/ship" && request.json_body()["id"] == "3";
    let receiver = StandIn::start(move |request| Response::new(if is_refused(request) { 400 } else { 200 }, ""));
    let trigger = |name: &str, route: &str, more: &str| {
        format!(
            "\n  - {{name: {name}, route: {route}, webhook: {{url: \"{}\"}}, {more}}}",
            receiver.url(&format!("/{name}"))
        )
    };
    let triggers = [
        trigger("ship", "placed", ""),
        trigger("unship", "placed", "on: retraction"),
        trigger("count", "all", "idempotencyKey: data.order"),
    ];
    let scene = Scene::new(1, &format!("triggers:{}", triggers.concat()));
    let workspace = &scene.workspace;
    scene.set_routes("  - {name: all, concept: \"shop:event/*\", topic: $PREFIX.all}");
    scene.sign(WRONG);
    // Event 2 has the key of event 1.
    scene.route(0..4);
    scene.sign(RIGHT);

    let mut lines = workspace.run(&["repair", "--mapping", "partner", "--dry-run", "--list", "--json"]).json();
    let report = lines.pop().unwrap();
    let counts = |of: &Value, names: &[&str]| json!(Vec::from_iter(names.iter().map(|name| &of[name])));
    let of_route = |name: &str| counts(&report["routes"][name], &["retracted", "corrected", "afterNewer", "right"]);
    assert_eq!(
        ["placed", "cancelled", "all"].map(of_route),
        [json!([2, 0, 0, 2]), json!([0, 2, 0, 0]), json!([2, 2, 1, 2])]
    );
    let of_trigger =
        |name: &str| counts(&report["triggers"][name], &["undone", "cannotBeUndone", "deadLettersEnded", "missing"]);
    assert_eq!(["ship", "count"].map(of_trigger), [json!([1, 0, 1, 0]), json!([0, 2, 0, 2])]);
    let late = Vec::from_iter(lines.iter().filter(|line| line["kind"] == "afterNewer").map(|line| &line["origin"]));
    assert_eq!(late, [&workspace.topic("in~1/0/1")]);
    assert_eq!((scene.retracted("placed"), listed(workspace, "dead-letter", &[])), (String::new(), vec!["3".into()]));

    scene.repair("partner", &[]);
    scene.route([]);
    assert_eq!(listed(workspace, "dead-letter", &[]), [""; 0]);
    let calls = |name: &str| {
        Vec::from_iter(receiver.requests().into_iter().filter(|request| request.url == format!("/{name}")))
    };
    let key_of = |name: &str, id: &Value| {
        let call = calls(name).into_iter().find(|call| call.json_body()["id"] == *id).unwrap();
        call.header_text("idempotency-key").unwrap().to_owned()
    };
    assert_eq!(calls("unship").len(), 2);
    for data in calls("unship").iter().map(|call| call.json_body()["data"].clone()) {
        assert_eq!(data["idempotencyKeys"], json!({"ship": key_of("ship", &data["id"])}));
    }
    assert_eq!(calls("count").len(), 6);
    for data in scene.read("all.retractions").iter().map(|retraction| retraction.data()) {
        assert_eq!(data["idempotencyKeys"]["count"], key_of("count", &data["id"]));
        assert_ne!(key_of("count", &data["correctionId"]), key_of("count", &data["id"]));
    }
    assert_eq!(crate::release::audited(&scene.kafka, workspace, "mapping.repaired")[0]["retracted"], 4);

    // `check` knows exactly what a real retraction has.
    let data = scene.read("all.retractions")[0].data();
    let members = Vec::from_iter(data.as_object().unwrap().keys().cloned()).join(", ");
    workspace
        .configure(&format!("triggers:{}", trigger("unship", "placed", "on: retraction, idempotencyKey: data.order")));
    workspace.fail(&["check"]).expect_text(&format!("a retraction has no `data.order`: its `data` has {members}\n"));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn of_the_copies_that_a_revocation_has_kept_from_a_trigger_a_redrive_sends_the_right_ones_alone() {
    let (scene, receiver) = (Scene::new(1, ""), StandIn::start(|_| Response::new(200, "")));
    let workspace = &scene.workspace;
    scene.sign(WRONG);
    scene.route(0..2);
    workspace.revoke(&["partner"]);
    scene.sign(&[("partner-placed", "placed", "placed"), RIGHT[1]]);
    assert_eq!(scene.repair("partner", &[])["retracted"], 1);
    // The trigger comes to the copies only after the repair.
    let webhook = format!("webhook: {{url: \"{}\"}}", receiver.url("/ship"));
    workspace.configure(&format!("triggers: [{{name: ship, route: placed, start: earliest, {webhook}}}]"));
    scene.route([]);
    assert_eq!(listed(workspace, "dead-letter", &[]), ["0", "1"]);
    workspace.run(&["dead-letter", "list"]).expect_text("run `semroute repair` until that leaves nothing alone");
    assert_eq!(scene.repair("partner", &[])["triggers"]["ship"]["deadLettersEnded"], 1);
    workspace.revoke(&["--reinstate", "partner"]);
    workspace.run(&["dead-letter", "redrive"]);
    assert_eq!(Vec::from_iter(receiver.requests().iter().map(|call| call.json_body()["id"].clone())), ["0"]);
}
