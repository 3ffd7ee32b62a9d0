//! Long queues of followers: under load, and while instances come and go.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::Duration;

use super::scene::{AT_LEAST_ONCE, EXACTLY_ONCE, PLACED, Scene};
use crate::operational::GUARANTEES;
use crate::run::wait_for_partitions;
use crate::support::{Record, eventually};

/// Each event's id is its key and its number. The first event of each key has no mapping.
fn numbered(scene: &Scene, keys: &[char], numbers: Range<usize>) -> Vec<Record> {
    let partitions = scene.kafka.partitions(&scene.input) as usize;
    let event = |number: usize| {
        let (place, name) = (number % keys.len(), if number < keys.len() { "new" } else { "placed" });
        scene.event(&format!("{}{number}:{name}", keys[place])).partition((place % partitions) as i32)
    };
    numbers.map(event).collect()
}

/// Checks that `count` [`numbered`] events have arrived, and each key's first copies in order. Counts the repeats.
#[track_caller]
fn repeats_with_all_in_order(scene: &Scene, count: usize) -> usize {
    let (copies, mut seen, mut latest) = (scene.copies("out"), BTreeSet::new(), BTreeMap::new());
    for copy in &copies {
        let number: usize = copy.attribute("id").unwrap()[1..].parse().unwrap();
        if seen.insert(number) {
            let previous = latest.insert(&copy.key, number);
            assert!(previous < Some(number), "{number} came after {previous:?}, of the same key");
        }
    }
    assert_eq!((seen.len(), scene.held()), (count, String::new()));
    copies.len() - count
}

fn wait_until_drained(scene: &Scene) {
    scene.wait_until_consumed();
    eventually("the quarantine to be empty", || scene.held().is_empty());
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_busy_key_gets_back_to_the_direct_path_while_its_events_keep_coming() {
    const BACKLOG: usize = 200;
    for guarantee in GUARANTEES {
        let scene = Scene::new(guarantee, 1, "order: key");
        scene.kafka.produce(&numbered(&scene, &['a'], 0..BACKLOG));
        let mut service = scene.start();
        scene.wait_until_consumed();
        assert_eq!(scene.ids_on("out"), "");

        let routed_directly = || service.metric("semroute_events_total", &[("outcome", "routed")]) as usize;
        let sent = std::thread::scope(|scope| {
            let is_direct = scope.spawn(|| {
                scene.map(&[("new", PLACED)]);
                eventually("the direct path", || routed_directly() >= 20);
            });
            // Each event comes before the last one's offset is committed, and yet a slow machine can keep up.
            let mut sent = BACKLOG;
            while !is_direct.is_finished() {
                sent += scene.kafka.produce(&numbered(&scene, &['a'], sent..sent + 1)).len();
                std::thread::sleep(Duration::from_millis(10));
            }
            sent
        });
        wait_until_drained(&scene);
        service.stop();
        assert_eq!(repeats_with_all_in_order(&scene, sent), 0, "repeats under {guarantee}");
        let is_released = |copy: &Record| copy.attribute("semanticreleased").is_some();
        assert!(
            scene.copies("out").is_sorted_by_key(|copy| !is_released(copy)),
            "the key has left the direct path again"
        );
    }
}

/// Two instances of two workers each drain eight keys, which get more events meanwhile. One instance is stopped and
/// the other killed. A third goes on, and a fourth joins it. Gives the number of repeats.
fn drain_through_a_rebalance_and_a_crash(guarantee: &str) -> usize {
    const BACKLOG: usize = 8000;
    const LATER: usize = 200;
    let (scene, keys) = (Scene::new(guarantee, 4, "order: key"), Vec::from_iter('a'..='h'));
    scene.configure("workers: 2");
    scene.kafka.produce(&numbered(&scene, &keys, 0..BACKLOG));
    let [mut leaving, mut crashing] = [scene.start(), scene.start()];
    wait_for_partitions(&leaving, "running", 2);
    scene.wait_until_consumed();
    let written = || scene.kafka.end_offsets(&scene.topic("out")).iter().sum::<i64>() as usize;
    let send_more = |round| {
        let first = BACKLOG + round * LATER;
        scene.kafka.produce(&numbered(&scene, &keys, first..first + LATER));
    };
    assert_eq!(written(), 0);

    scene.map(&[("new", PLACED)]);
    crashing.kill_when(|| written() > 0);
    leaving.signal("TERM");
    assert!(written() < BACKLOG, "the kill came too late to test anything");
    send_more(0);
    assert!(leaving.wait().success());

    let (before, mut first) = (written(), scene.start());
    eventually("the drain to go on", || written() > before + 10);
    let mut second = scene.start();
    send_more(1);
    wait_until_drained(&scene);
    first.stop();
    second.stop();
    repeats_with_all_in_order(&scene, BACKLOG + 2 * LATER)
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_rebalance_and_a_crash_during_a_drain_keep_the_order() {
    drain_through_a_rebalance_and_a_crash(AT_LEAST_ONCE);
}

#[test]
#[ignore = "needs Kafka: run scripts/test"]
fn a_rebalance_and_a_crash_during_a_drain_repeat_nothing_under_exactly_once() {
    assert_eq!(drain_through_a_rebalance_and_a_crash(EXACTLY_ONCE), 0, "repeats");
}
