//! Commands under a config in which a team's file is refused.

use super::*;
use crate::support::{repository, run_with_input};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_command_takes_no_refused_route_for_deleted() {
    let (kafka, workspace) = (Kafka::shared(), shop([("analytics", "variables: ['ANALYTICS_*']")]));
    kafka.create_topic(&workspace.topic("in"), 1);
    workspace.configure("quarantine: {release: manual}");
    let (topic, file) = (workspace.topic("analytics"), file_of("analytics"));
    let command = |arguments: &[&str]| {
        let mut command = workspace.command(arguments);
        command.env("ANALYTICS_TOPIC", &topic);
        command
    };
    let mut unknown = order(&workspace, "1").json();
    unknown["type"] = "com.example.order.new".into();
    kafka.produce(&[Record::event(&workspace.topic("in"), unknown)]);
    workspace.run(&["run", "--until-end"]);

    // The last good text is the frozen one, as a router of the first release with teams would have kept it.
    let bookmark = kafka.read(&workspace.topic("state"))[0].key_text().unwrap();
    let key = format!("{}/{}/include/{file}", bookmark.split('/').next().unwrap(), workspace.group());
    let frozen = std::fs::read(repository("tests/frozen/state-include.v1.json")).unwrap();
    kafka.produce(&[Record::to(&workspace.topic("state")).key(key).value(frozen)]);
    workspace.write(&file, "routes: [{name: kept, topik: x}]");
    workspace.edit("catalog/mappings.yaml", "com.example.order.placed", "com.example.order.new");
    workspace.sign();

    let at = format!("{}/0/0", workspace.topic("in"));
    run(&mut command(&["explain", "--at", &at])).expect_status(0).expect_text(&topic).expect_text("is refused");
    workspace.run(&["quarantine", "list"]).expect_text("com.example.order.new");
    // Without the variable, a release would pass the route by and delete the entry.
    workspace.fail(&["quarantine", "release"]).expect_text("are not all known").expect_text("ANALYTICS_TOPIC");
    workspace.fail(&["run", "--until-end"]).expect_text("events would pass by").expect_text("ANALYTICS_TOPIC");
    run(&mut command(&["quarantine", "release"])).expect_status(0).expect_text("to the route kept");
    assert_eq!((kafka.read(&topic).len(), kafka.read(&workspace.topic("out")).len()), (1, 1));
}

#[test]
fn without_kafka_only_a_command_that_routes_is_stopped_by_a_refused_file() {
    let workspace = shop([("a", ""), ("b", "")]);
    workspace.configure("kafka: {}\ninputs: []");
    workspace.write(&file_of("a"), "routes: [{");
    workspace.write(&file_of("b"), &routes("b", &["y"]));
    let explained = run_with_input(&mut workspace.command(&["explain"]), order(&workspace, "1").to_json().to_string());
    explained.expect_status(0).expect_text(&workspace.topic("b.y")).expect_text("triggers are left out");
    workspace.fail(&["dead-letter", "redrive"]).expect_text("the team `a` has in force are not all known");
}
