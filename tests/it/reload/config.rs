//! Edits to the config, its included files and its keys.

use super::*;

pub fn wait_for_reloads(service: &Service, result: &str, count: u32) {
    let reloads = || service.metric("semroute_reloads_total", &[("file", "config"), ("result", result)]);
    eventually(&format!("{count} config edits to be {result}"), || reloads() == f64::from(count));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn routes_reload_from_included_files_and_a_bad_edit_changes_nothing() {
    let workspace = orders();
    workspace.configure("include: [\"teams/*.yaml\"]");
    let mut service = workspace.start();
    workspace.write("teams/a.yaml", "routes: [{name: a, concept: shop:event/order-placed, topic: $PREFIX.team}]");
    wait_for_reloads(&service, "accepted", 1);
    send(&workspace, "team");

    workspace.edit("teams/a.yaml", "topic:", "topik:");
    wait_for_reloads(&service, "refused", 1);
    service.wait_for_log("topik");
    assert_eq!(service.metric("semroute_config_refused", &[]), 1.0);
    send(&workspace, "team");

    workspace.edit("teams/a.yaml", "topik:", "topic:");
    workspace.configure("staleFor: 1d");
    service.wait_for_log("`staleFor` needs a restart");
    eventually("the refusal to pass", || service.metric("semroute_config_refused", &[]) == 0.0);
    wait_for_reloads(&service, "accepted", 1);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_key_file_is_rotated_with_no_gap_and_a_scope_narrowed() {
    let workspace = orders();
    let service = workspace.start();
    workspace.run(&["keygen", "next"]);
    for file in [SNAPSHOT, LIST] {
        workspace.run(&["cosign", file, "--key", "next.key"]);
    }
    workspace.write("board.pub", &workspace.read("next.pub"));
    wait_for_reloads(&service, "accepted", 1);
    send(&workspace, "out");
    assert!(!service.log().contains("nothing of this authority routes"));
    expect_refusal(&service, "signature_invalid", || drop(workspace.sign()));

    workspace.edit("semroute.yaml", "    keys:", "    types: []\n    keys:");
    wait_for_reloads(&service, "accepted", 2);
    assert_eq!(send(&workspace, "quarantine").header_text("semroute.reason").unwrap(), "semantic_mapping_untrusted");
}
