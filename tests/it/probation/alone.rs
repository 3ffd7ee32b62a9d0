//! One router, and the commands beside it.

use super::*;

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_mistake_is_held_until_it_is_withdrawn_and_a_change_until_it_has_passed() {
    let scene = Scene::new("", "");
    let (workspace, changes) =
        (&scene.workspace, |service: &Service| service.metric("semroute_probation_changes", &[]));
    workspace.run(&["check"]).expect_text("for 1h: only a router knows what is pending");
    let mut service = workspace.start();
    scene.sign("a:erased b:ignored c:placed");
    let listed = pending(&service, &["a", "b"]);
    assert!(listed[0]["before"].as_str().unwrap().contains("order-placed") && listed[1]["after"] == "ignored");
    scene.send("a1 b1 c1");
    scene.expect("c1 | - | a1 c1 | a1 b1");
    eventually("the gauge to count both", || changes(&service) == 2.0);
    assert!(service.metric("semroute_probation_remaining_seconds", &[]) > 1800.0);

    // Neither a restart nor another snapshot touches the clocks, and no command gets round them.
    service.stop();
    scene.sign("a:erased b:ignored c:placed d:placed");
    let explained = workspace.explain(&[scene.event("a9"), scene.event("d9")]);
    assert_eq!([&explained[0]["reason"], &explained[1]["outcome"]], [PENDING, "routed"]);
    workspace.run(&["check"]).expect_text("2 pending").expect_text("Before: urn:example:shop:event/order-placed");
    workspace.run(&["preview", "catalog"]).expect_text("once the probation of 1h is over");
    let elsewhere =
        |words: &[&str]| crate::support::run(workspace.command(words).env("STATE", "empty")).expect_status(0);
    let mut replay = workspace.command(&["replay", "--route", "erased", "--since", "1h"]);
    crate::support::run(replay.env("STATE", "empty")).expect_status(1).expect_text(&format!("/0/0 with {PENDING}"));
    elsewhere(&["explain", "--at", &format!("{}/0/0", workspace.topic("in"))]).expect_text("is on probation until");
    workspace.write("a9.json", &scene.event("a9").to_json().to_string());
    elsewhere(&["explain", "a9.json"]).expect_text("every change is taken to have passed here");
    let mut serving = Service::spawn(&mut workspace.command(&["serve"]));
    serving.wait_until_ready();
    assert_eq!(pending(&serving, &["a", "b"]), listed);
    serving.stop();
    scene.kafka.delete_topic(&workspace.topic("state"));
    service = workspace.start();
    assert_eq!(pending(&service, &["a", "b"]), listed);

    workspace.revoke(&["a"]);
    pending(&service, &["b"]);
    scene.sign("a2:placed b:placed c:placed");
    scene.expect("c1 a1 b1 | - | a1 c1 b1 | -");
    eventually("the gauge to fall", || changes(&service) == 0.0);

    scene.sign("a3:erased b:placed c:placed");
    assert!(pending(&service, &["a3"])[0]["since"].as_str() > listed[0]["since"].as_str());
    scene.send("a2");
    scene.expect("c1 a1 b1 | - | a1 c1 b1 a2 | a2");
    scene.set_probation("2s");
    scene.expect("c1 a1 b1 | a2 | a1 c1 b1 a2 | -");
    eventually("the earlier rules to be let go", || scene.state("probation-outline/").len() == 1);
    service.stop();
    let audited = scene.kafka.read(&workspace.topic("audit"));
    for kind in ["probation.started", "probation.ended"] {
        assert!(audited.iter().any(|event| event.attribute("type").unwrap().ends_with(kind)), "{kind}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn bounded_runs_and_commands_go_by_the_time_that_a_router_recorded() {
    let scene = Scene::new("quarantine: {release: manual}", "");
    let workspace = &scene.workspace;
    scene.set_probation("");
    scene.sign("a:refused b:placed");
    scene.send("a0");
    workspace.run(&["run", "--until-end"]).expect_text("1 dead-lettered");
    assert_eq!(scene.state("probation"), [json!(null); 0]);

    // The snapshot is older than the probation is long, and no router has had it in force.
    scene.sign("a:erased b:placed");
    scene.set_probation("10ms");
    scene.send("a1 b1");
    workspace.run(&["dead-letter", "redrive"]);
    scene.expect("- | - | a0 | a0");
    scene.set_probation("1h");
    workspace.run(&["run", "--until-end"]);
    workspace.run(&["quarantine", "release"]);
    scene.expect("b1 | - | a0 a1 b1 | a0 a1");
    scene.set_probation("10ms, heartbeat: {file: none.json, within: 1m}");
    workspace.run(&["quarantine", "release"]);
    scene.expect("b1 | - | a0 a1 b1 | a0 a1");
    scene.set_probation("10ms");
    workspace.run(&["quarantine", "release"]);
    scene.expect("b1 | a0 a1 | a0 a1 b1 | -");
}
