//! Where a team's retractions may go.

use super::*;

const UNDO: &str = "triggers: [{TRIGGER, on: retraction, idempotencyKey: data.id, webhook: {url: 'HOOK'}}]";

#[test]
fn a_teams_default_topic_needs_no_bound_of_its_own_and_clashes_with_no_other_files_route() {
    let bounds = "topics: [$PREFIX.a, $PREFIX.b.x], personal: omit, hosts: [127.0.0.1]";
    let workspace = shop([("a", bounds), ("b", "topics: ['$PREFIX.*']")]);
    let write = |team, text: &str| write_team(&workspace, team, text, "127.0.0.1");
    write("a", &format!("routes: [{{CLEAN}}]\n{UNDO}"));
    write("b", &routes("b", &["x"]));
    workspace.run(&["check"]);

    write("b", &routes("a", &["retractions"]));
    workspace.fail(&["check"]).expect_text("which is the topic of the route `retractions`");
    write("a", "routes: [{CLEAN}]");
    workspace.run(&["check"]);
    write("b", "routes: [{ROUTE, retractions: $PREFIX.out}]");
    workspace.fail(&["check"]).expect_text("teams/b/routes.yaml").expect_text("the topic of the route `placed`");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn of_two_files_that_clash_over_a_retractions_topic_the_newcomer_is_refused() {
    let (kafka, workspace) = (Kafka::shared(), shop([("a", "hosts: [127.0.0.1]"), ("b", "topics: ['$PREFIX.*']")]));
    kafka.create_topic(&workspace.topic("in"), 1);
    let server = crate::support::StandIn::start(|_| crate::support::Response::new(200, ""));
    write_team(&workspace, "a", "routes: [{ROUTE}]", "");
    workspace.write(&file_of("b"), &routes("b", &["x"]));
    let mut service = workspace.start();
    write_team(&workspace, "a", &format!("routes: [{{ROUTE}}]\n{UNDO}"), &server.address);
    service.wait_for_log("trigger started");
    assert_eq!(kafka.partitions(&workspace.topic("a.retractions")), 1);

    workspace.write(&file_of("b"), &routes("a", &["retractions"]));
    expect_state(&service, "a/a b/x", "b/routes.yaml");
    workspace.edit("semroute.yaml", "name: placed", "retractions: $PREFIX.b.x\n    name: placed");
    eventually("the config to be refused", || service.metric("semroute_config_refused", &[]) == 1.0);
    expect_state(&service, "a/a b/x", "b/routes.yaml");
}
