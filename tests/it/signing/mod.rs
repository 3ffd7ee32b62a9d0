//! What an authority does: `keygen`, `sign`, `revoke`, `cosign` and `diff`.

mod command;
mod diff;
mod expiry;
mod openssl;
mod revoked;
mod vault;
mod workflows;

use std::os::unix::fs::PermissionsExt;

use serde_json::{Value, json};

use crate::support::{Output, Workspace, run_page};
use crate::trust::forge::*;

const HEARTBEAT: &str = "heartbeat.json";
const MAPPINGS: &str = "catalog/mappings.yaml";

fn manifest(workspace: &Workspace) -> Value {
    payload(&read_json(workspace, SNAPSHOT))
}

/// `sign`, which has to fail and leave the snapshot as it was.
#[track_caller]
fn refused(workspace: &Workspace) -> Output {
    let before = workspace.read(SNAPSHOT);
    let output = workspace.fail(&["sign", "catalog", "--key", "board.key", "--out", SNAPSHOT]);
    assert_eq!(workspace.read(SNAPSHOT), before);
    output
}

/// Has each command sign with `signer`, and asserts that `NAME.key` gives the same bytes. The files hold the time, so
/// each is signed again in place: `cosign` takes a snapshot or a list, and OpenSSL the heartbeat.
#[track_caller]
fn assert_signs_as(workspace: &Workspace, key: &str, run_signer: impl Fn(&[&str]) -> Output) {
    let unsign = |file| {
        let signed = workspace.read(file);
        let (head, rest) = signed.split_once(r#""signatures":["#).unwrap();
        workspace.write(file, &format!(r#"{head}"signatures":[]{}"#, rest.split_once(']').unwrap().1));
        signed
    };
    for (command, file) in [(["sign", "catalog"], SNAPSHOT), (["revoke", SNAPSHOT], LIST)] {
        run_signer(&[&command[..], &["--out", file]].concat()).expect_status(0);
        let signed = unsign(file);
        workspace.run(&["cosign", file, "--key", &format!("{key}.key")]);
        assert_eq!(unsign(file), signed);
        run_signer(&["cosign", file]).expect_status(0);
        assert_eq!(workspace.read(file), signed);
    }
    run_signer(&["heartbeat", SNAPSHOT, "--out", HEARTBEAT]).expect_status(0);
    let heartbeat = read_json(workspace, HEARTBEAT);
    let by_openssl = resigned(workspace, heartbeat.clone(), key, json!({}));
    assert_eq!(heartbeat["signatures"][0]["sig"], by_openssl["signatures"][0]["sig"]);
}

#[test]
fn a_private_key_is_for_its_owner_alone_and_is_never_overwritten() {
    let workspace = Workspace::orders();
    let key = workspace.read("board.key");
    assert_eq!(workspace.path("board.key").metadata().unwrap().permissions().mode() & 0o777, 0o600);
    workspace.fail(&["keygen", "board"]).expect_text("never overwritten");
    workspace.fail(&["sign", "catalog", "--key", "board.key", "--out", "board.key"]);
    workspace.fail(&["sign", "catalog", "--key", "board.key", "--out", "board.key", "--previous", SNAPSHOT]);
    workspace.run(&["keygen", "board.2027"]);
    assert_ne!(workspace.read("board.2027.key"), key);
    assert_eq!(workspace.read("board.key"), key);
    workspace.fail(&["sign", "catalog", "--key", "board.pub", "--out", SNAPSHOT]).expect_text("it is a public key");
}

#[test]
fn the_same_records_give_the_same_digest_under_the_next_sequence() {
    let workspace = Workspace::orders();
    let other = "mappings: [{id: noise, ignore: true, match: {source: /probe, type: ping}}]\n";
    workspace.write("catalog/a.yaml", other);
    workspace.sign();
    let first = manifest(&workspace);

    std::fs::remove_file(workspace.path("catalog/a.yaml")).unwrap();
    workspace.write("catalog/z.yaml", &other.replace("source: /probe, type: ping", "type: ping, source: /probe"));
    workspace.edit(MAPPINGS, "concept: shop:event", "concept: urn:example:shop:event");
    workspace.sign();
    let second = manifest(&workspace);
    assert_eq!(first["digest"], second["digest"]);
    assert_eq!([&first["sequence"], &second["sequence"]], [2, 3]);
}

#[test]
fn a_stable_concept_keeps_its_meaning() {
    let workspace = Workspace::orders();
    let concept = "concepts:\n  - {id: shop:entity/cart, kind: entity, status: stable, labels: {en: cart}, \
                   definition: {en: Goods picked.}}\n";
    workspace.write("catalog/cart.yaml", concept);
    workspace.sign();
    for (changed, message) in [
        ("concepts: []".to_owned(), "would be dropped"),
        (concept.replace("kind: entity", "kind: state"), "would change its kind"),
        (concept.replace("stable", "draft"), "would become a draft"),
        (concept.replace("picked", "bought"), "would change its definition (en)"),
    ] {
        workspace.write("catalog/cart.yaml", &changed);
        refused(&workspace).expect_text(&format!("`urn:example:shop:entity/cart` {message}"));
    }
    for allowed in [
        concept.replace("{en: cart}", "{en: basket}").replace("picked.", "picked., de: Gewählte Waren."),
        concept.replace("picked.}", "chosen.}, governance: {recordRevision: 2}"),
    ] {
        workspace.write("catalog/cart.yaml", &allowed);
        workspace.sign();
    }
    workspace.edit("catalog/cart.yaml", "chosen", "bought");
    refused(&workspace).expect_text("above 2");
}

#[test]
fn a_draft_promises_nothing() {
    let workspace = Workspace::orders();
    let draft =
        "concepts: [{id: shop:entity/cart, kind: entity, status: draft, labels: {en: cart}, definition: {en: Goods.}}]";
    workspace.write("catalog/cart.yaml", draft);
    workspace.sign();
    workspace.write("catalog/cart.yaml", "concepts: []");
    workspace.sign();
    assert_eq!(manifest(&workspace)["conceptCount"], 1);
}

#[test]
fn an_integer_that_the_digest_would_round_is_refused() {
    let workspace = Workspace::orders();
    workspace.edit(MAPPINGS, "order.placed}", "order.placed, data.n: 9007199254740991}");
    workspace.sign();
    let exact = workspace.read(SNAPSHOT);
    workspace.edit(MAPPINGS, "9007199254740991", "9007199254740993");
    refused(&workspace).expect_text("2^53");
    workspace.write(SNAPSHOT, &exact.replace("9007199254740991", "9007199254740993"));
    workspace.fail(&["cosign", SNAPSHOT, "--key", "board.key"]).expect_text("2^53");
}

#[test]
fn a_previous_file_that_is_damaged_or_foreign_is_not_passed_over() {
    let workspace = Workspace::orders();
    let good = workspace.read(SNAPSHOT);
    resign(&workspace, SNAPSHOT, "board", json!({"registry": "urn:other"}));
    refused(&workspace).expect_text("the previous file is of `urn:other`");
    workspace.write(SNAPSHOT, &good[..100]);
    refused(&workspace).expect_text("(truncated)");
    semroute(&workspace, "sign catalog --key board.key --out new.json --previous absent.json").expect_status(1);

    workspace.write("good.json", &good);
    workspace.run(&["sign", "catalog", "--key", "board.key", "--out", SNAPSHOT, "--previous", "good.json"]);
    assert_eq!(manifest(&workspace)["sequence"], 2);
}

#[test]
fn a_list_carries_its_entries_and_refuses_a_slip() {
    let workspace = Workspace::orders();
    workspace.revoke(&[&format!("{SHOP}#placed"), "--reason", "fires for quotes too"]);
    workspace.revoke(&[]);
    for (arguments, message) in [
        ("plcaed", "did you mean `placed`"),
        ("shop:event/order-placed", "did you mean `urn:example:shop:event/order-placed`"),
        ("--reinstate other", "is not on the previous list"),
    ] {
        let line = format!("revoke {SNAPSHOT} {arguments} --key board.key --out {LIST}");
        semroute(&workspace, &line).expect_status(1).expect_text(message);
    }
    let list = payload(&read_json(&workspace, LIST));
    assert_eq!(list["sequence"], 3);
    assert_eq!(list["revoked"], json!([{"id": "placed", "reason": "fires for quotes too"}]));
}

#[test]
fn cosign_adds_each_key_once_and_vouches_for_no_altered_content() {
    let workspace = Workspace::orders();
    workspace.run(&["keygen", "second"]);
    let cosign = ["cosign", SNAPSHOT, "--key", "second.key", "--json"];
    for added in [1, 0] {
        let result = &workspace.run(&cosign).json()[0];
        assert_eq!([&result["added"], &result["signatures"]], [added, 2]);
    }
    workspace.edit(SNAPSHOT, "order.placed", "order.quoted");
    workspace.fail(&cosign).expect_text("(digest_mismatch)");
}

#[test]
fn the_manual_runs_as_written() {
    let workspace = Workspace::orders();
    for file in ["board.key", "board.pub", SNAPSHOT, LIST] {
        std::fs::remove_file(workspace.path(file)).unwrap();
    }
    run_page(&workspace, "docs/trust.md", &[("a-deleted", "placed")]);
    workspace.edit("semroute.yaml", "[board.pub]", "[board-2027.pub]");
    assert_eq!(fate(&workspace), "routed placed");
}

#[test]
fn the_frozen_catalog_passes_its_tests_and_keeps_its_digest() {
    let workspace = Workspace::new();
    workspace.copy(&crate::support::repository("tests/frozen/catalog-1"), "catalog");
    workspace.run(&["check", "catalog"]).expect_text("2 tests passed");
    workspace.run(&["keygen", "board"]);
    workspace.sign().expect_text("sha256:efca15911132cc6b63e5d052e00038ce7847d73df19ada64fbe481ed227e7cd0");
}
