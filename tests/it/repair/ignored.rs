use super::{RIGHT, Scene, outcome};

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn what_a_wrong_ignore_record_dropped_is_routed_once_and_nothing_else_is() {
    let scene = Scene::new(1, "inputs: [{topic: $PREFIX.in, dedupe: {within: 1h}}]");
    let Scene { kafka, workspace } = &scene;
    // Event 2 is skipped by its route, and not by the record, which it matches too.
    workspace.edit("semroute.yaml", "{name: placed,", "{name: placed, where: {data.net: {not: 2}},");
    scene.sign(&[RIGHT[0], ("noise", "", "")]);
    workspace.copy(&workspace.path("messaging.snapshot.json"), "wrong.snapshot.json");
    scene.route([0, 1, 2, 3, 3]);
    scene.set_routes("");
    let since = ["--since", "1h"];
    assert_eq!(outcome(&scene.repair("noise", &since)), "0 0 {}");
    let dry_run =
        |more: &[&str]| workspace.run(&[&["repair", "--mapping", "noise", "--dry-run"], &since[..], more].concat());
    dry_run(&[]).expect_text("that `ignore` record is in force");
    let unknown = format!("sha256:{}", "0".repeat(64));
    dry_run(&["--snapshot", &unknown]).expect_text(&format!("only copies of the snapshot {unknown}"));
    workspace.revoke(&["noise"]);
    dry_run(&[]).expect_text("semantic_mapping_revoked. Sign a mapping with a new id");
    assert_eq!(outcome(&scene.repair("noise", &since)), r#"0 0 {"semantic_mapping_revoked":2}"#);

    // The record is gone from the catalog. One event has been routed since, and one is yet to be read.
    scene.sign(RIGHT);
    let corrected_at = jiff::Timestamp::now().to_string();
    scene.route([5]);
    kafka.produce(&[scene.event(7)]);
    workspace.fail(&["repair", "--mapping", "noise", "--yes"]).expect_text("say from when, with --since");
    assert_eq!(outcome(&scene.repair("noise", &["--since", "1h", "--dry-run"])), "0 2 {}");
    assert_eq!(outcome(&scene.repair("noise", &since)), "0 2 {}");
    assert_eq!([scene.copies("placed"), scene.copies("cancelled")], ["0", "5 1 3"]);
    let sent = &scene.read("cancelled")[1];
    assert_eq!(
        [sent.attribute("id"), sent.attribute("semanticcorrects")],
        [Some("1".into()), sent.header_text("semroute.origin")]
    );
    // Once the copies have expired, the marks speak for those of the repair, and nothing for the router's own.
    kafka.delete_records(&workspace.topic("cancelled"), 0, 3);
    assert_eq!(outcome(&scene.repair("noise", &["--since", "1h", "--dry-run"])), "0 1 {}");
    assert_eq!(outcome(&scene.repair("noise", &["--since", "1h", "--until", &corrected_at])), "0 0 {}");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_copy_of_what_is_now_ignored_is_retracted_and_comes_back_if_that_was_wrong() {
    let scene = Scene::new(1, "");
    scene.sign(RIGHT);
    scene.route([1]);
    scene.sign(&[("noise", "", "")]);
    scene.workspace.copy(&scene.workspace.path("messaging.snapshot.json"), "wrong.snapshot.json");
    assert_eq!(outcome(&scene.repair("partner-cancelled", &[])), "1 0 {}");
    // No router has run under that record.
    scene.sign(RIGHT);
    assert_eq!(outcome(&scene.repair("noise", &["--since", "1h"])), "0 0 {}");
    assert_eq!(
        outcome(&scene.repair("noise", &["--since", "1h", "--former-snapshot", "wrong.snapshot.json"])),
        "0 1 {}"
    );
    assert_eq!([scene.retracted("cancelled"), scene.copies("cancelled")], ["0:ignored", "0 0~1"]);
}
