//! Signed files and edits of the config that a router refuses, or that take its trust away.

use serde_json::json;

use super::*;
use crate::triggers::{orders_with, place};

const SNAPSHOT: &str = "messaging.snapshot.json";
const LIST: &str = "messaging.revocations.json";
const SNAPSHOT_PART: &str = "section[aria-label=Snapshot]";
const LIST_PART: &str = "section[aria-label='Revocation list']";

#[test]
#[ignore = "needs Kafka, Node and Chromium: run scripts/test"]
fn a_refusal_is_shown_with_its_reason_and_with_what_stays_in_force() {
    let (workspace, kafka) = orders_with(&[]);
    ["stranger", "second", "revoker"].iter().for_each(|name| drop(workspace.run(&["keygen", name])));
    let keys = "keys: [board.pub, second.pub]\n    revocationKeys: [revoker.pub]\n    refresh: 200ms";
    workspace.edit("semroute.yaml", "keys: [board.pub]", keys);
    let console = Watched::start(&workspace);
    let (browser, authorities) = (&console.browser, || console.service.get("/v1/authorities").json_body());
    browser.open("#trust");
    browser.sees_only("dd[data-key=Threshold]", &["1 of 2 signing keys"]);
    let [signing, revoking] =
        ["Signing", "Revocation"].map(|kind| browser.texts(&format!("dd[data-key='{kind} keys'] code")));
    assert!(signing.len() == 2 && revoking.len() == 1 && !signing.contains(&revoking[0]));

    let files = [
        (SNAPSHOT, SNAPSHOT_PART, "snapshot_refused", "Snapshot 1 stays in force", ["sign", "catalog"]),
        (LIST, LIST_PART, "revocations_refused", "Revocation list 1 stays in force", ["revoke", SNAPSHOT]),
    ];
    for (file, part, code, kept, signing) in files {
        let genuine = workspace.read(file);
        let is_refused_as = |reason: &str| {
            assert!(console.tells("warning", code, &format!("refused as `{reason}`")).contains(kept));
            assert!(browser.sees(&format!("{part} .notice"), reason).contains(kept));
            assert_eq!(browser.texts(&format!("{part} .badge.good")), [""; 0]);
            let refused = authorities()["items"][0]["refused"][0].take();
            assert!(refused["reason"] == reason && refused["inForce"].as_str().unwrap().starts_with(kept), "{refused}");
        };
        workspace.run(&[&signing[..], &["--key", "stranger.key", "--out", file]].concat());
        is_refused_as("signature_invalid");
        std::fs::remove_file(workspace.path(file)).unwrap();
        is_refused_as("unreadable");
        if file == SNAPSHOT {
            workspace.write(file, &genuine.replace("order.placed", "order.erased"));
            is_refused_as("digest_mismatch");
        }
        workspace.write(file, &genuine);
        console.is_well();
        browser.sees(&format!("{part} .badge.good"), "expires in");
    }

    let config = workspace.read("semroute.yaml");
    workspace.edit("semroute.yaml", "concept: shop", "concpet: shop");
    console.tells("warning", "config_refused", "semroute.yaml, line");
    browser.sees("main .notice", "concpet");
    assert!(authorities()["configRefused"].as_str().unwrap().contains("concpet"));
    workspace.write("semroute.yaml", &format!("{config}waitFor: 1m\n"));
    console.tells("warning", "restart_needed", "`waitFor`");
    assert_eq!(authorities()["configRefused"], json!(null));

    workspace
        .write("semroute.yaml", &config.replace(LIST, "elsewhere.json").replace("board.pub, second.pub", "second.pub"));
    console.tells("critical", "authority_unverified", "urn:example:registry:shop");
    browser.sees_only(&format!("{LIST_PART} .badge"), &["unverified"]);
    workspace.write("semroute.yaml", &config);
    console.is_well();

    workspace.revoke(&[
        authorities()["items"][0]["manifest"]["digest"].as_str().unwrap(),
        "--reason",
        "signed by mistake",
    ]);
    console.tells("critical", "snapshot_revoked", "revoked as a whole (signed by mistake)");
    browser.sees_only(&format!("{SNAPSHOT_PART} .badge"), &["revoked"]);
    assert_eq!(authorities()["items"][0]["state"], "revoked");
    place(&workspace, &kafka, 0..4);
    kafka.wait_for(&workspace.topic("quarantine"), 4);
    assert_eq!(console.shows_what_the_topics_have(&kafka), [0, 4, 0]);
    browser.open("#quarantine");
    browser.sees(".detail .cause", "Its whole snapshot is revoked");
    browser.sees(".mending", "--reinstate <ID>");
}
