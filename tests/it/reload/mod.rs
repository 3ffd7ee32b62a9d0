//! Trust that changes while the router runs.

mod attacks;
mod config;
mod sources;
mod urls;

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use serde_json::{Value, json};

use crate::support::{Kafka, Record, Service, Workspace, eventually, order};
use crate::trust::forge::*;

/// [`Workspace::orders`] with its input topic, looking for new files often.
fn orders() -> Workspace {
    let workspace = Workspace::orders();
    Kafka::shared().create_topic(&workspace.topic("in"), 1);
    workspace.edit("semroute.yaml", "    keys:", "    refresh: 30ms\n    keys:");
    workspace
}

fn sequence(service: &Service, file: &str) -> u64 {
    service.metric("semroute_trust_sequence", &[("authority", SHOP), ("file", file)]) as u64
}

#[track_caller]
fn wait_for_sequence(service: &Service, file: &str, wanted: u64) {
    eventually(&format!("{file} {wanted} to be in force"), || sequence(service, file) == wanted);
}

/// Runs `publish`, and waits until one more file is refused for this reason.
#[track_caller]
fn expect_refusal(service: &Service, reason: &str, publish: impl FnOnce()) {
    let count = || service.metric("semroute_trust_refusals_total", &[("authority", SHOP), ("reason", reason)]);
    let before = count();
    publish();
    eventually(&format!("a refusal for {reason}"), || count() > before);
}

/// Sends an order, and waits until it is on this topic.
#[track_caller]
fn send(workspace: &Workspace, topic: &str) -> Record {
    let kafka = Kafka::shared();
    let origin = kafka.produce(&[order(&workspace.topic("in"), 0)])[0].position();
    let is_it = |record: &Record| record.header_text("semroute.origin").as_ref() == Some(&origin);
    eventually(&format!("{origin} on {topic}"), || kafka.read(&workspace.topic(topic)).into_iter().find(is_it))
}

/// The data of the audit events whose type ends like this, once there are so many.
#[track_caller]
fn audited(workspace: &Workspace, kind: &str, count: usize) -> Vec<Value> {
    eventually(&format!("{count} of {kind} on the audit topic"), || {
        let events = Kafka::shared().read(&workspace.topic("audit"));
        let is_kind = |event: &&Record| event.attribute("type").unwrap().ends_with(kind);
        Some(events.iter().filter(is_kind).map(Record::data).collect::<Vec<_>>()).filter(|found| found.len() >= count)
    })
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn no_event_is_lost_across_a_hundred_swaps_and_each_says_which_snapshot_decided() {
    let (kafka, workspace) = (Kafka::shared(), orders());
    let mut service = workspace.start();
    send(&workspace, "out");
    let first = read_json(&workspace, SNAPSHOT);
    let mut mapping_of = std::collections::BTreeMap::new();
    mapping_of.insert(payload(&first)["digest"].as_str().unwrap().to_owned(), format!("{SHOP}#placed"));

    let (done, mut sent) = (AtomicBool::new(false), 1);
    std::thread::scope(|scope| {
        scope.spawn(|| {
            while !done.load(Ordering::Relaxed) && sent < 100_000 {
                kafka.produce(&(sent..sent + 50).map(|n| order(&workspace.topic("in"), n)).collect::<Vec<_>>());
                sent += 50;
                std::thread::sleep(Duration::from_millis(10));
            }
        });
        for next in 2..=101 {
            let mut snapshot = first.clone();
            snapshot["content"]["mappings"][0]["id"] = format!("placed-{next}").into();
            let snapshot = resigned(&workspace, snapshot, "board", json!({"sequence": next}));
            mapping_of
                .insert(payload(&snapshot)["digest"].as_str().unwrap().to_owned(), format!("{SHOP}#placed-{next}"));
            workspace.write(SNAPSHOT, &snapshot.to_string());
            wait_for_sequence(&service, "snapshot", next);
        }
        done.store(true, Ordering::Relaxed);
    });
    kafka.wait_until_consumed(workspace.group(), &workspace.topic("in"));
    service.stop();

    let routed = kafka.read(&workspace.topic("out"));
    let mut ids: Vec<usize> = routed.iter().map(|event| event.attribute("id").unwrap().parse().unwrap()).collect();
    ids.sort();
    assert!(ids.iter().copied().eq(0..sent), "{} of {sent} were routed", ids.len());
    let mut digests = BTreeSet::new();
    for event in &routed {
        let digest = event.attribute("semanticsnapshot").unwrap();
        assert_eq!(event.attribute("semanticmapping").as_ref(), mapping_of.get(&digest));
        digests.insert(digest);
    }
    assert!(digests.len() > 10, "the load met only {} snapshots", digests.len());
    assert_eq!(audited(&workspace, "snapshot.accepted", 101).len(), 101);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_snapshot_and_a_revocation_take_effect_at_the_default_refresh() {
    let workspace = Workspace::orders();
    Kafka::shared().create_topic(&workspace.topic("in"), 1);
    let service = workspace.start();
    workspace.edit("catalog/mappings.yaml", "id: placed", "id: renamed");
    workspace.sign();
    wait_for_sequence(&service, "snapshot", 2);
    assert_eq!(send(&workspace, "out").attribute("semanticmapping").unwrap(), format!("{SHOP}#renamed"));
    workspace.revoke(&["renamed"]);
    wait_for_sequence(&service, "revocations", 2);
    assert_eq!(send(&workspace, "quarantine").header_text("semroute.reason").unwrap(), "semantic_mapping_revoked");
    assert_eq!(audited(&workspace, "revocations.accepted", 2)[1]["revokedCount"], 1);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_half_written_file_a_rewrite_in_place_and_a_swapped_link_are_all_noticed() {
    let workspace = orders();
    let first = read_json(&workspace, SNAPSHOT);
    let numbered = |n: u64| resigned(&workspace, first.clone(), "board", json!({"sequence": n})).to_string();
    // As Kubernetes mounts a ConfigMap: the file is a link through `..data`, which is itself a link.
    let link = |target: &str, name: &str| {
        std::os::unix::fs::symlink(target, workspace.path("..new")).unwrap();
        std::fs::rename(workspace.path("..new"), workspace.path(name)).unwrap();
    };
    workspace.write("..one/file", &numbered(1));
    link("..one", "..data");
    link("..data/file", SNAPSHOT);
    let service = workspace.start();

    let path = workspace.path("..one/file");
    expect_refusal(&service, "truncated", || std::fs::write(&path, &numbered(2)[..200]).unwrap());
    std::fs::write(&path, numbered(2)).unwrap();
    wait_for_sequence(&service, "snapshot", 2);

    let written = path.metadata().unwrap().modified().unwrap();
    let with_the_same_size_and_time = |path: &std::path::Path, n| {
        std::fs::write(path, numbered(n)).unwrap();
        std::fs::File::open(path).unwrap().set_modified(written).unwrap();
    };
    with_the_same_size_and_time(&path, 3);
    wait_for_sequence(&service, "snapshot", 3);
    std::fs::create_dir(workspace.path("..two")).unwrap();
    with_the_same_size_and_time(&workspace.path("..two/file"), 4);
    link("..two", "..data");
    wait_for_sequence(&service, "snapshot", 4);
    assert_eq!(service.metric("semroute_trust_refusing", &[]), 0.0);
}
