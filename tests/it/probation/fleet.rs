//! Several routers, with state folders of their own.

use super::*;

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_fresh_instance_and_one_behind_a_stuck_cache_go_by_the_fleet_and_keep_the_order() {
    let scene = Scene::new("guarantee: exactly-once", "order: key");
    let workspace = &scene.workspace;
    let mut first = workspace.start();
    scene.sign("a:erased b:placed");
    workspace.copy(&workspace.path("messaging.snapshot.json"), "stuck.json");
    let until = pending(&first, &["a"])[0]["until"].clone();
    scene.kafka.delete_topic(&workspace.topic("state"));
    eventually("the history to be written again", || scene.state("probation").len() == 3);
    first.stop();

    let mut stuck = scene.start_with(&[("STATE", "stuck"), ("SNAPSHOT", "stuck.json")]);
    let change = pending(&stuck, &["a"]).remove(0);
    assert_eq!((&change["before"], &change["until"]), (&json!(null), &until));
    scene.send("b1 a1 b2");
    scene.expect("b1 | - | b1 a1 b2 | a1 b2:earlier_event_held");

    // What is accepted without probation has passed, and what that has withdrawn never does.
    scene.sign("a:placed b:placed");
    let config = workspace.read("semroute.yaml");
    workspace.write("without.yaml", &config.replace(", probation: 1h", ""));
    let mut without = Service::spawn(&mut workspace.command(&["run", "--config", "without.yaml"]));
    without.wait_until_ready();
    scene.set_probation("10ms");
    eventually("the stuck one to know that it is behind", || {
        let probation = probation(&stuck);
        probation["length"] == "10ms" && probation["behind"] == true && probation["pending"][0]["until"].is_null()
    });
    assert_eq!(probation(&stuck)["count"], 1);
    assert_eq!(scene.state("probation/")[0]["stages"].as_array().unwrap().len(), 1);
    stuck.stop();
    scene.expect("b1 a1 b2 | - | b1 a1 b2 | -");
    without.stop();
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_bridge_keeps_its_probation_on_the_destination() {
    let far = crate::support::Cluster::start(1, "");
    let mut scene = Scene::new(&format!("destination: {{brokers: '{}'}}", far.brokers()), "");
    scene.workspace.run(&["run", "--until-end"]);
    scene.sign("a:erased b:placed");
    scene.send("a1 b1");
    scene.kafka = far.kafka();
    std::fs::remove_dir_all(scene.workspace.path(".semroute")).unwrap();
    let mut service = scene.workspace.start();
    scene.expect("b1 | - | a1 b1 | a1");
    assert_eq!(scene.state("probation/").len(), 1);
    scene.set_probation("1s");
    scene.expect("b1 | a1 | a1 b1 | -");
    service.stop();
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_authority_that_comes_by_a_reload_lets_nothing_through_before_the_fleet_is_asked() {
    let scene = Scene::new("", "");
    scene.workspace.run(&["run", "--until-end"]);
    scene.sign("a:erased b:placed");
    scene.workspace.configure("authorities: []");
    let mut service = scene.start_with(&[("STATE", "empty")]);
    scene.send("a1 b1");
    scene.expect("- | - | - | a1:semantic_mapping_missing b1:semantic_mapping_missing");
    scene.set_probation("1h");
    scene.expect("b1 | - | a1 b1 | a1");
    service.stop();
}
