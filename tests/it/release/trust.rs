//! No edit of what a config trusts leaves an entry held for good.

use serde_json::{Value, json};

use super::{check_released, ids_on, listed, sign_mapping, wait_until_empty, with_unmapped};
use crate::support::{Kafka, Record, Workspace, eventually, order, repository};
use crate::trust::forge::{LIST, SHOP, SNAPSHOT, resign};

fn without_revocations(workspace: &Workspace) {
    workspace.edit("semroute.yaml", &format!("    revocations: {LIST}\n"), "");
}

/// Three entries that were held under snapshot 1,000, and a mapping for them that is yet to be signed.
fn held_under_a_high_sequence() -> (Kafka, Workspace) {
    let (kafka, workspace) = with_unmapped(1, 3);
    for key in ["second", "third"] {
        workspace.run(&["keygen", key]);
    }
    resign(&workspace, SNAPSHOT, "board", json!({"sequence": 1000}));
    (kafka, workspace)
}

/// Signs the mapping of the held events as snapshot 1, in `next.json`.
fn sign_from_scratch(workspace: &Workspace, keys: &[&str]) {
    super::write_mapping(workspace, "exactMatch");
    let keys = keys.iter().flat_map(|key| ["--key", key]);
    workspace.run(&["sign", "catalog", "--out", "next.json"].into_iter().chain(keys).collect::<Vec<_>>());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn what_is_held_between_a_swap_of_keys_and_the_cosigning_is_released_from_every_input() {
    let (kafka, workspace) = with_unmapped(1, 0);
    let attributes = "{type: {const: com.example.order.placed}, source: {const: /shop}, id: data.orderId}";
    workspace.write("catalog/wrappers.yaml", &format!("wrappers: [{{id: rows, attributes: {attributes}}}]"));
    workspace.sign();
    without_revocations(&workspace);
    kafka.create_topic(&workspace.topic("rows"), 1);
    workspace.configure("inputs: [{topic: $PREFIX.in}, {topic: $PREFIX.rows, wrap: rows}]");
    let mut service = workspace.start();

    workspace.run(&["keygen", "new"]);
    workspace.edit("semroute.yaml", "board.pub", "new.pub");
    service.wait_for_log("nothing of this authority routes");
    eventually("the authority to be without a snapshot", || {
        service.metric("semroute_trust_sequence", &[("authority", SHOP), ("file", "snapshot")]) == 0.0
    });
    kafka.produce(&[
        order(&workspace.topic("in"), 1),
        Record::to(&workspace.topic("rows")).value(r#"{"orderId": "2"}"#),
    ]);
    for entry in kafka.wait_for(&workspace.topic("quarantine"), 2) {
        assert_eq!(entry.header_text("semroute.reason").unwrap(), "semantic_mapping_missing");
        assert!(entry.header_text("__dlq.errors.message").unwrap().contains("none of its files verify"), "{entry:?}");
        let held_by: Value = entry.header_text("semroute.held-by").unwrap().parse().unwrap();
        assert_eq!(held_by["authorities"], json!([{"id": SHOP}]));
    }

    workspace.run(&["cosign", SNAPSHOT, "--key", "new.key"]);
    wait_until_empty(&kafka, &workspace);
    service.stop();
    assert_eq!(ids_on(&kafka, &workspace, "out"), ["1", "2"]);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_entry_that_was_held_under_revocation_list_0_is_released() {
    let (kafka, workspace) = with_unmapped(1, 1);
    without_revocations(&workspace);
    workspace.run(&["run", "--until-end"]);
    // The sample is another group's, so its `held-by` is put on an entry of this one.
    let frozen = std::fs::read_to_string(repository("tests/frozen/quarantined-unverified.v1.json")).unwrap();
    let held_by = Record::from_json(&frozen.parse().unwrap()).header_text("semroute.held-by").unwrap();
    let mut entry = kafka.read(&workspace.topic("quarantine")).remove(0);
    entry.headers.iter_mut().find(|(name, _)| name == "semroute.held-by").unwrap().1 = Some(held_by.into());
    sign_mapping(&workspace, "exactMatch");
    kafka.produce(&[Record { timestamp: None, ..entry }]);

    workspace.run(&["run", "--until-end"]);
    assert_eq!(check_released(&kafka, &workspace, 1), 0, "repeats");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn entries_are_released_after_revocations_are_taken_out_of_the_config() {
    let (kafka, workspace) = with_unmapped(1, 3);
    workspace.run(&["run", "--until-end"]);
    without_revocations(&workspace);
    sign_mapping(&workspace, "exactMatch");
    workspace.run(&["run", "--until-end"]);
    assert_eq!(check_released(&kafka, &workspace, 3), 0, "repeats");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn entries_are_released_after_their_authority_is_renamed() {
    let (kafka, workspace) = held_under_a_high_sequence();
    workspace.run(&["run", "--until-end"]);
    without_revocations(&workspace);
    for file in ["semroute.yaml", "catalog/concepts.yaml"] {
        workspace.edit(file, SHOP, "urn:example:registry:store");
    }
    sign_from_scratch(&workspace, &["board.key"]);
    workspace.write(SNAPSHOT, &workspace.read("next.json"));
    workspace.run(&["run", "--until-end"]);
    assert_eq!(check_released(&kafka, &workspace, 3), 0, "repeats");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_snapshot_whose_signers_no_longer_suffice_holds_nothing_back() {
    for keys in [
        "[second.pub]",
        "[second.pub]\n    revocationKeys: [board.pub]",
        "[board.pub, second.pub, third.pub]\n    threshold: 2",
    ] {
        let (kafka, workspace) = held_under_a_high_sequence();
        without_revocations(&workspace);
        // Signed before the events are held, so that only the keys tell that snapshot 1,000 is void.
        sign_from_scratch(&workspace, &["second.key", "third.key"]);
        workspace.run(&["run", "--until-end"]);
        assert_eq!(listed(&workspace, "quarantine", &[]).len(), 3);
        workspace.edit("semroute.yaml", "[board.pub]", &format!("{keys}\n    revocations: {LIST}"));
        workspace.run(&["cosign", LIST, "--key", "second.key", "--key", "third.key"]);
        workspace.write(SNAPSHOT, &workspace.read("next.json"));
        workspace.run(&["run", "--until-end"]);
        assert_eq!(check_released(&kafka, &workspace, 3), 0, "repeats under {keys}");
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_lower_sequence_releases_only_what_was_held_before_it_was_signed() {
    let (kafka, workspace) = held_under_a_high_sequence();
    sign_from_scratch(&workspace, &["board.key"]);
    workspace.run(&["run", "--until-end"]);
    workspace.write(SNAPSHOT, &workspace.read("next.json"));
    std::fs::remove_dir_all(workspace.path(".semroute")).unwrap();
    workspace.run(&["run", "--until-end"]).expect_text("3 left alone, as it was held under snapshot 1000");

    workspace.sign();
    workspace.run(&["run", "--until-end"]);
    assert_eq!(check_released(&kafka, &workspace, 3), 0, "repeats");
}
