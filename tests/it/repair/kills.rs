use std::collections::{BTreeMap, BTreeSet};

use super::{RIGHT, Scene, WRONG, outcome};
use crate::support::{Process, Record};

const COUNT: usize = 2000;

/// Gives the number of repeats.
fn repair_with_kills(guarantee: &str) -> usize {
    let scene = Scene::new(3, &format!("guarantee: {guarantee}"));
    let Scene { kafka, workspace } = &scene;
    workspace.edit("semroute.yaml", "properties: {", "properties: {transaction.timeout.ms: \"5000\", ");
    kafka.create_topic(&workspace.topic("placed.retractions"), 2);
    scene.sign(WRONG);
    scene.route(0..COUNT);
    let sent = scene.read("placed");
    scene.sign(RIGHT);

    let written = |topic| kafka.end_offsets(&workspace.topic(topic)).iter().sum::<i64>();
    for topic in ["placed.retractions", "state"] {
        let before = written(topic);
        let slowly = ["repair", "--mapping", "partner", "--yes", "--rate", "200"];
        Process::spawn(&mut workspace.command(&slowly)).kill_when(|| written(topic) > before + 20);
    }
    let finished = scene.repair("partner", &[]);
    assert!((1..=COUNT as u64 / 2).contains(&finished["retracted"].as_u64().unwrap()), "{finished}");
    let again = scene.repair("partner", &[]);
    assert_eq!(outcome(&again), "0 0 {}");
    assert_eq!([&again["routes"]["placed"]["right"], &again["routes"]["placed"]["alreadyRetracted"]], [COUNT / 2; 2]);

    assert!(scene.read("placed") == sent, "a route that is right for an event gets no correction of it");
    let (retractions, corrections) = (scene.read("placed.retractions"), scene.read("cancelled"));
    let origin = |copy: &Record| copy.header_text("semroute.origin").unwrap();
    let wrong: BTreeMap<_, _> =
        sent.iter().filter(|copy| copy.data()["state"] == "cancelled").map(|copy| (origin(copy), copy)).collect();
    let corrected: BTreeMap<_, _> =
        corrections.iter().map(|copy| (copy.attribute("semanticcorrects").unwrap(), copy)).collect();
    assert!(corrected.keys().eq(wrong.keys()) && wrong.len() == COUNT / 2);
    for retraction in &retractions {
        let data = retraction.data();
        let (copy, correction) = (wrong[data["origin"].as_str().unwrap()], corrected[data["origin"].as_str().unwrap()]);
        assert_eq!([&retraction.key, &correction.key], [&copy.key; 2]);
        assert_eq!([&data["id"], &data["copy"]], [&copy.attribute("id").unwrap(), &copy.position()]);
        assert_eq!(data["correctionId"], correction.attribute("id").unwrap());
        assert_eq!((correction.data(), origin(correction)), (copy.data(), origin(copy).replacen('/', "~1/", 1)));
    }
    // A repeat is known by its id, and no correction passes for one.
    let ids = |records: &[Record]| BTreeSet::from_iter(records.iter().map(|record| record.attribute("id").unwrap()));
    assert_eq!([ids(&retractions).len(), ids(&corrections).len()], [COUNT / 2; 2]);
    assert!(ids(&corrections).is_disjoint(&ids(&sent)));
    retractions.len() + corrections.len() - COUNT
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn killed_twice_and_run_twice_it_retracts_and_corrects_every_wrong_copy() {
    repair_with_kills("at-least-once");
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn under_exactly_once_it_does_so_once_each() {
    assert_eq!(repair_with_kills("exactly-once"), 0);
}
