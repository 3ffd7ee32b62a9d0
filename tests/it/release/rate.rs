//! `--rate` slows a release, a redrive and a replay, and nothing else about them changes.

use std::{
    sync::{
        Arc,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
    time::{Duration, Instant},
};

use serde_json::Value;

use super::{check_released, ids_on, redrive::with_violations, sign_mapping, with_unmapped};
use crate::{
    support::{Kafka, Process, Response, StandIn, Workspace},
    triggers::{orders_with, place},
};

/// More than a quarter of an hour for each event, so that a command which waits at all does not end.
const SLOWEST: [&str; 2] = ["--rate", "0.001"];

/// Runs a command that has `events` to send at 20 a second, and gives its report.
#[track_caller]
fn paced(workspace: &Workspace, command: &[&str], events: u32) -> Value {
    let started = Instant::now();
    let report = workspace.run(&[command, &["--rate", "20", "--json"]].concat()).json().remove(0);
    assert!(started.elapsed() >= Duration::from_millis(50) * (events - 1), "{:?}", started.elapsed());
    report
}

/// The first event is committed before the long wait, and Ctrl-C ends that. Gives the report.
#[track_caller]
fn interrupted(kafka: &Kafka, workspace: &Workspace, command: &[&str]) -> Value {
    let (out, before) = (workspace.topic("out"), ids_on(kafka, workspace, "out").len());
    let mut process = Process::spawn(&mut workspace.command(&[command, &SLOWEST, &["--json"]].concat()));
    kafka.wait_for(&out, before + 1);
    process.signal("INT");
    let report = process.output().expect_status(1).expect_text("interrupted").json().remove(0);
    assert_eq!(kafka.read(&out).len(), before + 1);
    report
}

#[test]
fn a_rate_that_is_no_number_above_zero_is_refused() {
    for command in ["quarantine release", "dead-letter redrive", "replay --route placed --since 1h"] {
        for rate in ["0", "-5", "fast"] {
            let words: Vec<_> = command.split(' ').chain(["--rate", rate]).collect();
            Workspace::new().try_run(&words).expect_status(2).expect_text("a number of events a second");
        }
    }
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_release_and_a_replay_keep_to_their_rate_and_count_only_what_they_send() {
    let (kafka, workspace) = with_unmapped(2, 24);
    workspace.configure("guarantee: exactly-once\nquarantine: {release: manual}");
    workspace.run(&["run", "--until-end"]);
    let (release, replay) = (["quarantine", "release"], ["replay", "--route", "placed", "--since", "1h"]);
    workspace.run(&[&release[..], &SLOWEST].concat()).expect_text("24 held as before");
    workspace.run(&[&replay[..], &SLOWEST].concat()).expect_text("24  not taken");

    sign_mapping(&workspace, "exactMatch");
    assert_eq!(interrupted(&kafka, &workspace, &release)["routed"], 1);
    assert_eq!(paced(&workspace, &release, 23)["routed"], 23);
    assert_eq!(check_released(&kafka, &workspace, 24), 0, "repeats");

    assert_eq!(paced(&workspace, &replay, 24)["sent"], 24);
    assert_eq!(check_released(&kafka, &workspace, 24), 24, "repeats");
    assert_eq!(interrupted(&kafka, &workspace, &replay)["sent"], 1);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_redrive_keeps_to_its_rate_and_does_not_wait_after_its_last_event() {
    let (kafka, workspace) = with_violations("at-least-once", 24);
    let redrive = ["dead-letter", "redrive"];
    workspace.run(&[&redrive[..], &SLOWEST].concat()).expect_text("24 held as before");
    sign_mapping(&workspace, "exactMatch");
    workspace.run(&[&redrive[..], &SLOWEST, &["0"]].concat()).expect_text("1 routed");
    assert_eq!(interrupted(&kafka, &workspace, &redrive)["routed"], 1);
    assert_eq!(paced(&workspace, &redrive, 22)["routed"], 22);
    assert_eq!(check_released(&kafka, &workspace, 24), 0, "repeats");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn the_calls_of_a_redrive_count_also_if_they_are_refused_again() {
    let mended = Arc::new(AtomicBool::new(false));
    let receiver = StandIn::start({
        let mended = mended.clone();
        move |_| Response::new(if mended.load(SeqCst) { 200 } else { 422 }, "")
    });
    let hook = format!("{{name: crm, route: placed, webhook: {{url: \"{}\"}}}}", receiver.url("/"));
    let (workspace, kafka) = orders_with(&[&hook]);
    place(&workspace, &kafka, 0..10);
    workspace.run(&["run", "--until-end"]);
    assert_eq!(paced(&workspace, &["dead-letter", "redrive"], 10)["unchanged"], 10);
    mended.store(true, SeqCst);
    assert_eq!(paced(&workspace, &["dead-letter", "redrive"], 10)["triggers"]["crm"], 10);
    assert_eq!(receiver.requests().len(), 30);
}
