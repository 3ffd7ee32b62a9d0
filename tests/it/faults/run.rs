//! One run: events flow while faults strike, then all heals and the checker reads the topics.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Instant;

use super::Settings;
use super::brokers::{Brokers, LOGIN};
use super::checker::{Checker, Verdict};
use super::edits::{Edits, SECOND_INPUT};
use super::events::{self, EDITED_ROUTE, Fate, PARTITIONS, RARE_ROUTE, ROUTES, TRIGGERS};
use super::fault::Fault;
use super::fleet::Fleet;
use super::ordered::ORDERED_INPUT;
use super::traffic::{Feed, Offsets, scan};
use super::webhook::Webhook;
use crate::support::{Record, Workspace, eventually};

/// Under KIP-848 it is a property of the brokers, with the same value.
pub const SESSION_MS: u64 = 5000;
/// With much less, starved brokers let every transaction time out.
pub const TRANSACTION_MS: u64 = 10_000;

pub struct Run<'r> {
    pub exactly_once: bool,
    pub random: fastrand::Rng,
    pub workspace: &'r Workspace,
    pub brokers: &'r mut Brokers,
    pub fleet: Fleet<'r>,
    pub feed: Arc<Mutex<Feed>>,
    pub offsets: Offsets,
    /// The inputs' ends after the last events for the topic that gets deleted.
    pub rare_ends: Vec<i64>,
    /// What that topic had, each time that it was deleted.
    pub deleted: Vec<Record>,
    pub webhook: Webhook,
    pub edits: Edits,
}

/// Prints the figures, and fails unless the checker passes.
pub fn run(brokers: &mut Brokers, settings: &Settings, guarantee: &str, faults: &[Fault]) {
    let (started, workspace) = (Instant::now(), events::workspace());
    let inputs = ["in", ORDERED_INPUT].map(|name| workspace.topic(name));
    let group = match &*settings.protocol {
        "classic" => format!("session.timeout.ms: {SESSION_MS}, heartbeat.interval.ms: 500"),
        other => format!("group.protocol: {other}"),
    };
    workspace.configure(&format!(
        "kafka: {{brokers: '{}', properties: {{{LOGIN}, {group}, transaction.timeout.ms: {TRANSACTION_MS}, reconnect.backoff.max.ms: 500}}}}\n\
         guarantee: {guarantee}\nworkers: 2\ninputs: [{{topic: $PREFIX.in}}, {{topic: $PREFIX.{SECOND_INPUT}}}, \
         {{topic: $PREFIX.{ORDERED_INPUT}, order: key, dedupe: {{within: 24h}}}}]",
        brokers.relays.brokers()
    ));
    inputs.iter().for_each(|input| brokers.kafka.create_topic(input, PARTITIONS as i32));
    // Fewer than semroute would create, since the brokers' work is in proportion to them.
    for (topic, partitions) in [("all", 3), ("some", 2), ("side", 1), ("dead-letter", 1)] {
        brokers.kafka.create_topic(&workspace.topic(topic), partitions);
    }
    let share = settings.events.div_ceil(faults.len().max(1));
    let mut run = Run {
        exactly_once: guarantee == "exactly-once",
        random: fastrand::Rng::with_seed(settings.seed),
        workspace: &workspace,
        fleet: Fleet::new(&workspace, settings.binary.clone()),
        feed: Feed::new(&brokers.kafka, &inputs, settings.seed).paced(share / 4),
        offsets: Offsets::new(&brokers.kafka, workspace.group(), &inputs),
        brokers,
        rare_ends: Vec::new(),
        deleted: Vec::new(),
        webhook: Webhook::start(),
        edits: Edits::new(),
    };
    run.write_config();
    run.fill_second_input();
    (0..2).for_each(|host| run.fleet.start(host));
    run.send_rare();
    run.wait_until_at(&run.rare_ends.clone());

    let mut counts = BTreeMap::<_, usize>::new();
    for (place, &fault) in faults.iter().enumerate() {
        eprintln!("{:.0} {guarantee}: fault {} of {}: {fault:?}", jiff::Timestamp::now(), place + 1, faults.len());
        run.feed.lock().unwrap().quota = Some(share * (place + 1));
        if place % 3 == 1 {
            run.swap_snapshot();
        }
        run.strike(fault);
        if fault != Fault::KillBroker {
            run.brokers.revive();
        }
        // Every third fault or so strikes while the last is being recovered from.
        if run.random.u8(..3) > 0 {
            run.wait_for_progress();
        }
        *counts.entry(fault).or_default() += 1;
    }
    run.heal(settings.events);
    eprintln!("{:.0} {guarantee}: checking", jiff::Timestamp::now());
    let verdict = run.check();

    let Verdict {
        events,
        routed_copies,
        dead_letters,
        still_held,
        released,
        ordered,
        followers,
        resends,
        conflicts,
        repeats,
        calls,
        repeated_calls,
        violations,
    } = &verdict;
    println!("{guarantee}, {} protocol, seed {}: {:.0?}", settings.protocol, settings.seed, started.elapsed());
    println!(
        "  {events} events: {routed_copies} routed copies, {dead_letters} dead letters, {released} released, {still_held} still held"
    );
    println!("  {ordered} of them ordered: {followers} followers, {resends} resends, {conflicts} conflicts");
    println!("  {calls} calls of triggers, {repeated_calls} more repeated");
    println!("  {} faults: {counts:?}", faults.len());
    println!("  {} snapshot swaps, {} failed starts", run.feed.lock().unwrap().wave, run.fleet.failed_starts);
    println!("  {repeats} repeated records, {} violations", violations.values().map(|(count, _)| count).sum::<usize>());
    assert!(violations.is_empty(), "{violations:#?}");
    assert_eq!(
        *events,
        run.feed.lock().unwrap().sent + run.edits.second_input.len(),
        "the checker has seen every event"
    );
    assert!(*followers > 0 && *resends > 0, "the run is too small to try `order` and `dedupe`");
}

impl Run<'_> {
    pub fn send_rare(&mut self) {
        let mut feed = self.feed.lock().unwrap();
        feed.send(10 * PARTITIONS, Some(Fate::Rare));
        self.rare_ends = feed.ends.clone();
    }

    pub fn wait_until_at(&mut self, ends: &[i64]) {
        self.offsets.wait_until_at(ends, &mut || self.fleet.tend());
    }

    /// Until every partition has moved.
    pub fn wait_for_progress(&mut self) {
        let further: Vec<_> = self.offsets.committed().iter().map(|offset| offset + 1).collect();
        self.wait_until_at(&further);
    }

    /// Maps the present wave, whose held events are then released, and begins the next.
    pub fn swap_snapshot(&mut self) {
        let waves = self.feed.lock().unwrap().wave + 1;
        events::sign_waves(self.workspace, waves);
        self.feed.lock().unwrap().wave = waves;
    }

    /// Whether the quarantine has such an entry that has not been ended.
    pub fn has_held(&mut self, is_such: &dyn Fn(&Record) -> bool) -> bool {
        self.fleet.tend();
        let mut by_key = BTreeMap::new();
        scan(&self.brokers.kafka, &self.workspace.topic("quarantine"), &mut |entry| {
            by_key.insert(entry.key.clone(), entry.value.is_some() && is_such(&entry));
        });
        by_key.into_values().any(|is_such| is_such)
    }

    /// Ends with no lag, nothing held that is mapped, nothing undelivered and no instance running.
    fn heal(&mut self, events: usize) {
        self.brokers.wait_until_whole();
        let ends = {
            let mut feed = self.feed.lock().unwrap();
            feed.quota = None;
            while feed.sent < events {
                feed.send(1, None);
            }
            // Whatever the last fault was, resends come after it.
            (0..100).for_each(|_| feed.resend());
            feed.flush(&self.brokers.kafka);
            feed.ends.clone()
        };
        self.swap_snapshot();
        self.wait_until_at(&ends);
        assert_eq!(self.offsets.committed(), ends, "the lag is zero");
        let fate = |entry: &Record| Fate::named(&entry.header_text("fate")?);
        eventually("the last releases", || {
            !self.has_held(&|entry| fate(entry).is_some_and(|fate| !fate.is_held_for_good()))
        });
        self.finish_second_input();
        self.wait_for_triggers();
        self.fleet.stop(&self.fleet.hosts(true));
    }

    /// For as long as calls keep coming. A trigger comes to the end of its topic only after its former ones.
    fn wait_for_triggers(&mut self) {
        for (trigger, (_, topic)) in TRIGGERS.into_iter().zip(self.edits.sources()) {
            let (group, topic) = (format!("{}.trigger.{trigger}", self.workspace.group()), self.workspace.topic(topic));
            let offsets = || (self.brokers.kafka.committed(&group, &topic), self.brokers.kafka.end_offsets(&topic));
            let is_at_end =
                |(committed, ends): &(Vec<_>, Vec<_>)| committed.iter().copied().eq(ends.iter().copied().map(Some));
            while let Some((committed, ends)) = Some(offsets()).filter(|offsets| !is_at_end(offsets)) {
                let (calls, what) =
                    (self.webhook.call_count(), format!("{trigger} to go on from {committed:?} to {ends:?}"));
                eventually(&what, || is_at_end(&offsets()) || self.webhook.call_count() > calls + 1000);
            }
        }
    }

    fn check(&self) -> Verdict {
        let read =
            |name: &str, visit: &mut dyn FnMut(Record)| scan(&self.brokers.kafka, &self.workspace.topic(name), visit);
        let mut checker = Checker::new(self.exactly_once);
        (checker.rotations, checker.eras) = (self.edits.rotations.clone(), self.edits.eras.clone());
        read("in", &mut |record| checker.input(record));
        read(ORDERED_INPUT, &mut |record| checker.input(record));
        self.edits.second_input.iter().for_each(|record| checker.input(record.clone()));
        read("quarantine", &mut |record| checker.quarantined(&record));
        read("dead-letter", &mut |record| checker.dead_lettered(&record));
        self.deleted.iter().for_each(|record| checker.routed(RARE_ROUTE, record));
        for (route, name) in ROUTES.into_iter().enumerate() {
            read(name, &mut |record| checker.routed(route, &record));
        }
        for topic in &self.edits.topics[1..] {
            // No instance may have loaded the config that named it.
            if self.brokers.kafka.partitions(&self.workspace.topic(topic)) > 0 {
                read(topic, &mut |record| checker.routed(EDITED_ROUTE, &record));
            }
        }
        self.webhook.calls().into_iter().for_each(|(trigger, number)| checker.called(trigger, number));
        checker.finish()
    }
}
