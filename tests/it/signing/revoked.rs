//! A record that is corrected under a revoked id stays revoked, and whoever signs is told.

use super::*;

const WARNING: &str = "the mapping `placed` of urn:example:registry:shop is revoked";

#[test]
fn sign_and_check_warn_of_a_revoked_id_until_it_is_changed() {
    let workspace = Workspace::orders();
    workspace.revoke(&["placed"]);
    workspace.edit(MAPPINGS, "order.placed", "order.confirmed");
    workspace.sign().expect_text(WARNING).expect_text("--reinstate placed");
    let signed = workspace.run(&["sign", "catalog", "--key", "board.key", "--out", SNAPSHOT, "--json"]).json();
    assert!(signed[0]["warnings"][0]["message"].as_str().unwrap().starts_with(WARNING), "{signed:?}");
    for path in ["catalog", "semroute.yaml"] {
        workspace.run(&["check", path]).expect_text(WARNING);
    }
    workspace.edit(MAPPINGS, "id: placed", "id: confirmed");
    for output in [workspace.sign(), workspace.run(&["check", "catalog", "semroute.yaml"])] {
        assert!(!output.stderr.contains("revoked"), "{}", output.stderr);
    }
}

#[test]
fn every_kind_of_record_and_the_snapshot_itself_is_named() {
    let workspace = Workspace::orders();
    let concept = |kind: &str| json!({"id": format!("shop:{kind}"), "notation": format!("{kind}.a"), "kind": kind, "status": "stable", "labels": {"en": kind}, "definition": {"en": kind}});
    let tool = json!({"provider": "p", "name": "n", "digest": format!("sha256:{}", "0".repeat(64))});
    let records = json!({
        "concepts": [concept("action"), concept("entity")],
        "wrappers": [{"id": "w", "attributes": {"type": "data.t", "source": "data.s"}}],
        "capabilities": [{"id": "c", "tool": tool, "action": "shop:action", "object": "shop:entity"}],
    });
    workspace.write("catalog/more.json", &records.to_string());
    workspace.sign();
    let digest = manifest(&workspace)["digest"].as_str().unwrap().to_owned();
    workspace.revoke(&["w", "c", "urn:example:shop:action", &digest]);
    for output in [workspace.sign(), workspace.run(&["check"])] {
        let named = output.expect_text("the wrapper `w`").expect_text("the capability `c`");
        named.expect_text("the concept `urn:example:shop:action`").expect_text(&format!("the snapshot `{digest}`"));
    }
}

#[test]
fn the_list_is_the_one_named_or_the_configs_or_the_newest_beside_the_snapshot() {
    let workspace = Workspace::orders();
    workspace.revoke(&["placed"]);
    workspace.write("lists/old", &workspace.read(LIST));
    std::fs::remove_file(workspace.path(LIST)).unwrap();
    let sign = |more: &[&str]| workspace.try_run(&[&["sign", "catalog", "--key", "board.key"], more].concat());
    let warns = |more: &[&str]| sign(more).expect_status(0).stderr.contains(WARNING);
    assert!(!warns(&["--out", SNAPSHOT]));
    assert!(warns(&["--out", SNAPSHOT, "--revocations", "lists/old"]));
    sign(&["--out", SNAPSHOT, "--revocations", "board.pub"]).expect_status(1).expect_text("board.pub");
    assert!(warns(&["--out", "lists/snapshot.json"]));
    workspace.edit("semroute.yaml", LIST, "lists/old");
    assert!(warns(&["--out", SNAPSHOT]));

    let reinstate = ["--reinstate", "placed", "--previous", "lists/old", "--out", "lists/new"];
    workspace.run(&[&["revoke", SNAPSHOT, "--key", "board.key"][..], &reinstate].concat());
    assert!(!warns(&["--out", "lists/snapshot.json"]));
}
