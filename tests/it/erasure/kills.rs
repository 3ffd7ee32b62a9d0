//! Carrying dead letters forward loses none and repeats none, wherever it is killed, and a release does not undo an erasure.

use std::{collections::BTreeSet, io::Write as _};

use serde_json::json;

use super::{MARKER, allow_dead, dead, erase, event, held, list, mend, workspace_on};
use crate::{
    release::ids_on,
    support::{Kafka, Process, Record, eventually},
};

/// More than is copied at once.
const COUNT: usize = 6000;

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_erase_that_is_killed_while_it_rolls_or_carries_keeps_ids_order_and_marks() {
    let kafka = Kafka::shared();
    let workspace = workspace_on(&kafka, 1, "topics: {config: {segment.ms: 3600000}}");
    let letter = |number: usize| {
        let member = if number.is_multiple_of(3) { "passes" } else { "fails" };
        event(&workspace, "dead", &format!("{number:04}"), json!({member: true}))
    };
    kafka.produce(&[vec![dead(&workspace, "erased", MARKER)], (0..COUNT).map(letter).collect()].concat());
    workspace.run(&["run", "--until-end"]);
    allow_dead(&workspace, json!({"required": ["passes"]}));
    workspace.run(&["dead-letter", "redrive"]).expect_text(&format!("{} routed", COUNT / 3));
    let topic = workspace.topic("dead-letter");
    let (listed, stored) = (list(&workspace, "dead-letter"), kafka.read(&topic));

    let start = || Process::spawn(&mut workspace.command(&["erase", "--key", "erased", "--yes"]));
    let segment_ms = || kafka.topic_config(&topic, "segment.ms").unwrap();
    start().kill_when(|| segment_ms() != "3600000");
    assert_eq!(segment_ms(), "499");
    start().kill_when(|| kafka.end_offsets(&topic)[0] > COUNT as i64 + 10);
    assert_eq!(kafka.read(&topic)[0], stored[0], "it was killed before the deletion");
    assert_eq!(list(&workspace, "dead-letter"), listed);

    // A redrive that waits for the lock finds the entries where they have been carried to.
    mend(&workspace);
    let mut erasing = start();
    eventually("the roll", || segment_ms() == "499" || kafka.read(&topic)[0] != stored[0]);
    workspace.run(&["dead-letter", "redrive"]).expect_text(&format!("{} routed", COUNT - COUNT / 3));
    erasing.output().expect_status(0).expect_text("1 erased");
    let unplaced =
        |records: &[Record]| Vec::from_iter(records.iter().map(|one| Record { offset: None, ..one.clone() }));
    assert!(unplaced(&kafka.read(&topic)) == unplaced(&stored[1..]), "each other record is there once, in its order");
    assert_eq!(segment_ms(), "3600000");
    let sent = ids_on(&kafka, &workspace, "out");
    assert_eq!((sent.len(), BTreeSet::from_iter(&sent).len()), (COUNT, COUNT));
    assert_eq!(erase(&workspace, &["--key", "erased"])["origins"], json!([]));
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn an_entry_that_is_written_again_after_its_tombstone_is_erased_again() {
    let kafka = Kafka::shared();
    let workspace = workspace_on(&kafka, 1, "");
    kafka.produce(&[held(&workspace, "erased", MARKER)]);
    workspace.run(&["run", "--until-end"]);
    let topic = workspace.topic("quarantine");
    let entry = kafka.read(&topic).remove(0);

    let mut erasing = Process::spawn(&mut workspace.command(&["erase", "--contains", MARKER, "--yes", "--json"]));
    eventually("the tombstone", || kafka.end_offsets(&topic)[0] > 1);
    erasing.pause();
    // As a release does that has read the entry before.
    kafka.produce(&[Record { timestamp: None, ..entry }]);
    erasing.resume();
    let report = erasing.output().expect_status(0).json().remove(0);
    assert_eq!([&report["quarantine"], &report["remnants"]], [1, 1]);
    assert_eq!(kafka.live(&topic), []);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn entries_that_are_sent_on_while_erase_asks_count_as_remnants() {
    let kafka = Kafka::shared();
    let workspace = workspace_on(&kafka, 1, "quarantine: {release: manual}");
    let stays = event(&workspace, "unknown", "stays", json!({"note": MARKER}));
    kafka.produce(&[held(&workspace, "h", MARKER), dead(&workspace, "d", MARKER), stays]);
    workspace.run(&["run", "--until-end"]);
    let (question, mut answer) = std::io::pipe().unwrap();
    let mut erasing =
        Process::spawn_reading(&mut workspace.command(&["erase", "--json", "--contains", MARKER]), question.into());
    erasing.wait_for_log("Erase 2 held events, 1 dead letters and 0 remnants");
    mend(&workspace);
    workspace.try_run(&["quarantine", "release"]);
    workspace.run(&["dead-letter", "redrive"]);
    assert_eq!(kafka.read(&workspace.topic("out")).len(), 2);

    writeln!(answer, "y").unwrap();
    let report = erasing.output().expect_status(0).json().remove(0);
    assert_eq!([&report["quarantine"], &report["deadLetters"], &report["remnants"]], [1, 0, 2], "{report}");
    assert!(list(&workspace, "quarantine").is_empty());
}
