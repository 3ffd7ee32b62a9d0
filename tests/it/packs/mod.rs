//! The catalogs in `mappings/`, as `init --pack` sets them up.

mod corpus;
mod payments;
mod personal;
mod walk_through;

use serde_json::json;

use crate::support::{Record, Workspace};

fn started_from(pack: &str) -> Workspace {
    let workspace = Workspace::new();
    workspace.run(&["init", ".", "--pack", pack]);
    workspace
}

#[test]
fn each_pack_passes_its_own_tests_and_its_starter_config_loads() {
    for pack in ["conversations", "delivery", "payments", "storage"] {
        started_from(pack).run(&["check", "catalog", "semroute.yaml"]);
    }
}

#[test]
fn a_payload_that_does_not_fit_its_wrapper_is_dead_lettered_with_the_field_named() {
    let storage = started_from("storage").explain(&[
        Record::to("s3.notifications")
            .value(r#"{"Records": [{"eventSource": "aws:s3", "awsRegion": "r", "s3": {"bucket": {"name": "b"}}}]}"#),
        Record::to("aws.eventbridge").value(r#"{"source": "aws.s3"}"#),
    ]);
    let delivery = started_from("delivery").explain(&[Record::to("github.events").value(r#"{"action": "opened"}"#)]);
    for (decision, field) in storage.iter().chain(&delivery).zip(["eventname", "detail-type", "x-github-event"]) {
        assert_eq!(decision["outcome"], "dead-lettered", "{decision}");
        assert!(decision["detail"].as_str().unwrap().to_lowercase().contains(field), "{decision}");
    }
}

#[test]
fn a_close_match_reaches_only_the_read_only_route() {
    let build = json!({
        "source": "aws.codebuild",
        "detail-type": "CodeBuild Build State Change",
        "detail": {"build-status": "SUCCEEDED", "project-name": "shop"},
    });
    let decision = &started_from("delivery").explain(&[Record::to("aws.codebuild").value(build.to_string())])[0];
    let [output] = &decision["outputs"].as_array().unwrap()[..] else { panic!("one output: {decision}") };
    assert_eq!(output["route"], "pipeline-stats");
    assert_eq!(Record::from_json(output).attribute("semantictype"), None);
}
