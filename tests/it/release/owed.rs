//! Who gets a released event, and under which policy.

use super::{check_released, sign_mapping, unmapped, wait_until_empty, with_unmapped};
use crate::support::{Record, Service, Workspace, eventually};

const BROWSE: &str =
    "{name: browse, concept: shop:event/order-placed, topic: $PREFIX.browse, risk: read-only, accept: [closeMatch]}";
const PLACED: &str = "{name: placed, concept: shop:event/order-placed, topic: $PREFIX.out}";

fn run_with_routes(workspace: &Workspace, routes: &[&str]) -> crate::support::Output {
    workspace.configure(&format!("routes: [{}]", routes.join(", ")));
    workspace.run(&["run", "--until-end"])
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn only_the_route_that_refused_an_event_gets_it_on_release() {
    let (kafka, workspace) = with_unmapped(1, 4);
    let counts = || ["browse", "out"].map(|topic| kafka.read(&workspace.topic(topic)).len());
    run_with_routes(&workspace, &[BROWSE, PLACED]);
    sign_mapping(&workspace, "closeMatch");
    run_with_routes(&workspace, &[BROWSE, PLACED]);
    assert_eq!(counts(), [4, 0]);

    sign_mapping(&workspace, "exactMatch");
    run_with_routes(&workspace, &[BROWSE]).expect_text("4 left alone, as it is owed to the route `placed`");
    run_with_routes(&workspace, &[BROWSE, PLACED]);
    assert_eq!(counts(), [4, 4]);
    check_released(&kafka, &workspace, 4);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_event_with_forged_headers_is_released_under_its_true_origin() {
    let (kafka, workspace) = with_unmapped(1, 0);
    let forged = (unmapped(&workspace.topic("in"), 0).header("trace", "abc"))
        .header("semroute.origin", "payments/7/7")
        .header("semroute.owes-route", "nowhere")
        .header("semroute.key", "someone-else")
        .header("semroute.originals", "2");
    let sent = kafka.produce(&[forged]).remove(0);
    workspace.run(&["run", "--until-end"]);
    sign_mapping(&workspace, "exactMatch");
    workspace.run(&["run", "--until-end"]);

    let [released]: [Record; 1] = kafka.read(&workspace.topic("out")).try_into().unwrap();
    let names: Vec<_> = released.headers.iter().map(|(name, _)| name.as_str()).collect();
    assert_eq!(names, ["content-type", "trace", "semroute.route", "semroute.origin"]);
    assert_eq!((released.header_text("semroute.origin"), released.key), (Some(sent.position()), sent.key));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_instance_that_has_not_seen_a_revocation_does_not_release_what_it_held() {
    let (kafka, workspace) = with_unmapped(1, 3);
    sign_mapping(&workspace, "exactMatch");
    let behind = Workspace::new();
    behind.copy(workspace.dir(), ".");
    workspace.revoke(&["partner"]);
    workspace.run(&["run", "--until-end"]);

    behind.run(&["run", "--until-end"]).expect_text("3 left alone, as it was held under revocation list 2");
    assert_eq!((kafka.read(&workspace.topic("out")).len(), kafka.live(&workspace.topic("quarantine")).len()), (0, 3));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_running_router_releases_on_a_new_route_and_on_a_new_revocation_list() {
    let (kafka, workspace) = with_unmapped(1, 3);
    sign_mapping(&workspace, "exactMatch");
    workspace.configure("routes: []");
    let mut service = workspace.start();
    let wait_for = |service: &Service, reason| {
        eventually(reason, || service.metric("semroute_quarantine_entries", &[("reason", reason)]) == 3.0);
    };
    wait_for(&service, "route_missing");
    let by_hand = workspace.run(&["quarantine", "release", "--type", "no.such.type"]);
    let is_left_to_router = by_hand.stderr.contains("running routers own 1 of");
    let expected = if is_left_to_router { "0 routed by this command" } else { "Nothing matched: 0 routed" };
    assert_eq!(by_hand.stdout.trim(), expected);
    workspace.revoke(&["partner"]);
    wait_for(&service, "semantic_mapping_revoked");
    let list = ["--key", "board.key", "--out", "messaging.revocations.json"];
    workspace.run(&[&["revoke", "messaging.snapshot.json", "--reinstate", "partner"], &list[..]].concat());
    wait_for(&service, "route_missing");

    workspace.configure(&format!("routes: [{PLACED}]"));
    wait_until_empty(&kafka, &workspace);
    service.stop();
    assert_eq!(check_released(&kafka, &workspace, 3), 0, "repeats");
}
