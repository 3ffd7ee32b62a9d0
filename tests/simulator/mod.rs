//! The edge's state machines, the writer and the decision, against a seeded model of Kafka. See docs/faults.md.
//!
//! It is compiled into the library's own tests, since none of what it runs is public.

mod checker;
mod drivers;
mod faults;
mod history;
mod model;
mod scenario;
mod world;

use std::{
    collections::BTreeMap,
    panic::catch_unwind,
    sync::atomic::{AtomicU64, Ordering::Relaxed},
    thread,
};

use self::model::Milestone;

const HISTORIES: u64 = 5000;

fn number_in(variable: &str) -> Option<u64> {
    std::env::var(variable).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{variable} is no number")))
}

#[test]
fn every_history_keeps_the_guarantees() {
    if let Some(seed) = number_in("SEMROUTE_SIMULATOR_SEED") {
        history::run(seed, true);
        return;
    }
    let (next, end) = (AtomicU64::new(0), number_in("SEMROUTE_SIMULATOR_HISTORIES").unwrap_or(HISTORIES));
    let run_some = || {
        let seeds = std::iter::repeat_with(|| next.fetch_add(1, Relaxed)).take_while(|seed| *seed < end);
        let run = |seed| catch_unwind(|| history::run(seed, false).milestones).map_err(|_| seed);
        seeds.map(run).collect::<Result<Vec<_>, _>>().inspect_err(|_| next.store(end, Relaxed))
    };
    let results: Vec<_> = thread::scope(|scope| {
        let threads = thread::available_parallelism().map_or(1, usize::from);
        let running: Vec<_> = (0..threads).map(|_| scope.spawn(run_some)).collect();
        running.into_iter().map(|thread| thread.join().unwrap()).collect()
    });
    if let Some(seed) = results.iter().filter_map(|result| result.as_ref().err()).min() {
        panic!("seed {seed} fails. To see its steps: SEMROUTE_SIMULATOR_SEED={seed} cargo test --lib simulator");
    }

    let mut histories = BTreeMap::<_, u64>::new();
    results
        .into_iter()
        .flatten()
        .flatten()
        .flatten()
        .for_each(|milestone| *histories.entry(milestone).or_default() += 1);
    println!("of {end} histories: {histories:#?}");
    for milestone in Milestone::ALL {
        assert!(histories.get(&milestone) >= Some(&(end / 200)), "too few histories get as far as {milestone:?}");
    }
}

#[test]
fn a_seed_gives_the_same_history_again() {
    for seed in 0..10 {
        assert_eq!(history::run(seed, false), history::run(seed, false), "seed {seed}");
    }
}
