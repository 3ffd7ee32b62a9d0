//! The triggers' main thread. It keeps them as the config in force has them, gives each its share of the partitions
//! that this instance has, and commits what they finish. It may block on Kafka, since fetching and calling go on.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, atomic::Ordering::Relaxed},
    thread,
    time::{Duration, Instant},
};

use anyhow::ensure;
use arc_swap::ArcSwap;

use super::{
    backlogs::EventTriggers,
    budget,
    dead_letter::DeadLetters,
    delivery::Deliverer,
    drain::{Drain, Fate},
    edits::{Change, Ends, warn_if_behind},
    group::TriggerGroup,
    history::History,
    offsets::{Selection, TriggerOffsets},
    partition::Event,
    pump::{Pump, Shares},
    running::{RunningTrigger, retire},
    share::ShareState,
    target::{Spec, Target},
};
use crate::{
    config::{Side, TriggerConfig, TriggerOn},
    context::{Context, STACK_BYTES},
    kafka,
    kafka::{At, GroupOffsets, Partition, Sender},
    stop::Stop,
    store::InForce,
    telemetry::{Part, triggers::set_statuses},
    topics::{StateStore, Topics, state_value},
};

const TICK: Duration = Duration::from_millis(50);
/// How often offsets are committed, and brokers are asked what fetching does not tell.
const SURVEY: Duration = Duration::from_secs(1);
/// How often the state topic is read while nothing depends on it.
const STATE_EVERY: Duration = Duration::from_secs(10);

pub struct Supervisor {
    context: Context,
    topics: Topics,
    finishing: Stop,
    offsets: TriggerOffsets,
    group: TriggerGroup,
    /// Made for the first trigger, so that a service without any pays nothing.
    engine: Option<Engine>,
    running: BTreeMap<String, RunningTrigger>,
    shares: Arc<ArcSwap<Shares>>,
    /// What the running triggers were last made to match, and whether each could be.
    applied: Arc<InForce>,
    is_complete: bool,
    next_apply: Instant,
    state_read_at: Instant,
}

struct Engine {
    dead_letters: DeadLetters,
    ending: Stop,
}

impl Drop for Engine {
    /// The pump is not waited for: it has nothing to finish, and may be waiting for a broker that is down.
    fn drop(&mut self) {
        self.ending.raise();
    }
}

impl Supervisor {
    /// Nothing is delivered until it runs.
    pub fn start(context: &Context, topics: &Topics, store: &StateStore, finishing: &Stop) -> anyhow::Result<Self> {
        let (admin, applied, now) = (topics.admin(Side::Destination), context.live.load_full(), Instant::now());
        let mut supervisor = Self {
            context: context.clone(),
            topics: topics.clone(),
            finishing: finishing.clone(),
            offsets: TriggerOffsets {
                admin: admin.clone(),
                groups: GroupOffsets::new(admin.cluster()),
                store: store.clone(),
            },
            group: TriggerGroup::new(admin, &context.config.group),
            engine: None,
            running: BTreeMap::new(),
            shares: Arc::default(),
            applied: applied.clone(),
            is_complete: true,
            next_apply: now,
            state_read_at: now,
        };
        let failures = supervisor.apply(&Change { config: &applied.config, before: None });
        match failures {
            Ok(failures) => failures.into_iter().next().map_or(Ok(supervisor), Err),
            Err(error) if applied.config.triggers.is_empty() => {
                tracing::warn!("{error:#}");
                Ok(supervisor)
            }
            Err(error) => Err(error),
        }
    }

    pub fn run(mut self) -> anyhow::Result<()> {
        let (mut drains, mut failures, mut next_survey) = (BTreeMap::new(), BTreeMap::new(), Instant::now());
        while !(self.context.stop.is_raised() || self.finishing.is_raised() && self.running.is_empty()) {
            if !self.finishing.is_raised() {
                self.follow_config();
            }
            self.group.subscribe(&self.running.values().flat_map(|running| running.itinerary.topics()).collect());
            if let Some(revoked) = self.group.poll(TICK) {
                self.close(&|_, partition| revoked.partitions.contains(partition), revoked.lost);
                self.group.give_up(revoked);
            }
            self.open_what_is_due();
            let is_survey = Instant::now() >= next_survey;
            if is_survey {
                self.survey();
            }
            self.look_for_gates();
            if is_survey {
                set_statuses(self.running.values().map(RunningTrigger::status).collect());
                next_survey = Instant::now() + SURVEY;
            }
            if self.finishing.is_raised() {
                self.approach_ends(&mut drains, &mut failures, is_survey);
            }
            self.running.values().for_each(|running| running.deliverer.metrics.lag.set(running.lag()));
        }
        self.remove(&self.running.keys().cloned().collect());
        let failures: Vec<_> = failures.iter().map(|(name, cause)| format!("trigger `{name}`: {cause}")).collect();
        ensure!(failures.is_empty(), failures.join("\n"));
        Ok(())
    }

    fn follow_config(&mut self) {
        let (in_force, applied) = (self.context.live.load_full(), self.applied.clone());
        if in_force.generation == applied.generation && self.is_complete || Instant::now() < self.next_apply {
            return;
        }
        let (config, before) = (&in_force.config, &applied.config);
        let is_same = (&config.routes, &config.triggers, &config.providers)
            == (&before.routes, &before.triggers, &before.providers);
        if is_same && self.is_complete || config.triggers.is_empty() && self.running.is_empty() {
            (self.applied, self.is_complete) = (in_force, true);
            return Part::TriggerStart.clear();
        }
        let (failures, rest) = match self.apply(&Change { config, before: Some(before) }) {
            Ok(failures) => {
                (self.applied, self.is_complete) = (in_force, failures.is_empty());
                (failures, 5 * SURVEY)
            }
            Err(error) => (vec![error], SURVEY),
        };
        Part::TriggerStart.set(failures.first().map(|error| format!("{error:#}")));
        for error in &failures {
            tracing::error!("a trigger cannot start as configured: {error:#}");
            self.next_apply = Instant::now() + rest;
        }
    }

    /// Gives the failures of triggers whose new target cannot be made. Each of those goes on with its old one.
    fn apply(&mut self, change: &Change<'_>) -> anyhow::Result<Vec<anyhow::Error>> {
        let config = change.config;
        if self.engine.is_none() && !config.triggers.is_empty() {
            self.engine = Some(self.start_engine()?);
        }
        // First, since other instances have to learn of a new name before they commit past its copies.
        let itineraries = change.record(&self.topics, &self.offsets.store)?;
        self.running.values().for_each(|running| running.deliverer.gate.machine().forget());
        // With another `on`, it is another trigger.
        let is_gone = |running: &&RunningTrigger| {
            config.triggers.iter().all(|trigger| trigger.name != running.name() || trigger.on != running.on())
        };
        let gone: BTreeSet<_> = self.running.values().filter(is_gone).map(|one| one.name().to_owned()).collect();
        for (trigger, lag) in self.remove(&gone) {
            tracing::info!(trigger, "trigger stopped");
            warn_if_behind(&trigger, lag);
        }
        // The events that a trigger has queued would otherwise go to the target of the team that has taken its name.
        let has_new_team = |trigger: &&TriggerConfig| {
            self.running.get(&trigger.name).is_some_and(|running| running.deliverer.target.config.team != trigger.team)
        };
        self.remove(&config.triggers.iter().filter(has_new_team).map(|trigger| trigger.name.clone()).collect());
        let Some(engine) = &self.engine else { return Ok(Vec::new()) };
        let (most_calls, mut failures) = (budget::concurrency(&config.triggers, budget::connections()), Vec::new());
        if config.triggers.iter().any(|trigger| trigger.concurrency > most_calls) {
            tracing::warn!(
                "the limit on open files leaves each trigger a `concurrency` of at most {most_calls}: raise it (ulimit -n)"
            );
        }
        for (trigger, itinerary) in config.triggers.iter().zip(itineraries) {
            let trigger = &TriggerConfig { concurrency: trigger.concurrency.min(most_calls), ..trigger.clone() };
            let (spec, mut running) = (Spec::of(trigger, config), self.running.get_mut(&trigger.name));
            running.iter_mut().for_each(|running| running.set_itinerary(itinerary.clone()));
            if running.as_ref().is_some_and(|running| running.spec == spec) {
                continue;
            }
            let Ok(target) = Target::new(trigger, config).map_err(|error| failures.push(error)) else { continue };
            let deliverer = Arc::new(Deliverer::new(&self.context, target, engine.dead_letters.clone()));
            match running {
                Some(running) => running.set_deliverer(spec, deliverer),
                None => {
                    drop(self.running.insert(trigger.name.clone(), RunningTrigger::new(spec, deliverer, itinerary)))
                }
            }
            tracing::info!(
                trigger = trigger.name,
                route = trigger.route,
                topic = config.topic_read_by(trigger),
                "trigger started"
            );
        }
        Ok(failures)
    }

    fn start_engine(&self) -> anyhow::Result<Engine> {
        let (config, owner, ending) = (self.topics.config(), self.topics.owner(), Stop::default());
        let dead_letters = DeadLetters {
            sender: Sender::new(config.cluster(config.dead_letter.cluster), Duration::from_secs(30))?,
            topic: config.dead_letter_topic().into(),
            group: owner.group.into(),
            source_cluster: owner.cluster.into(),
        };
        let (pump, stop) = (Pump::new(&self.offsets.admin, &self.shares, &ending)?, self.context.stop.clone());
        thread::Builder::new().name("trigger-pump".into()).stack_size(STACK_BYTES).spawn(move || {
            let _guard = stop.on_panic("the thread that fetches for triggers");
            pump.run()
        })?;
        Ok(Engine { dead_letters, ending })
    }

    /// Ends these triggers, and gives the lag that each leaves on this instance's partitions.
    fn remove(&mut self, names: &BTreeSet<String>) -> Vec<(String, i64)> {
        let lags = self.close(&|running, _| names.contains(running.name()), self.group.is_lost());
        for (_, RunningTrigger { deliverer, .. }) in self.running.extract_if(.., |name, _| names.contains(name)) {
            deliverer.metrics.lag.set(0);
            deliverer.metrics.stopped_partitions.set(0);
            if self.context.stop.is_raised() || self.finishing.is_raised() {
                self.context.runtime.block_on(deliverer.target.close());
            } else {
                retire(deliverer);
            }
        }
        names.iter().map(|name| (name.clone(), lags.get(name).copied().unwrap_or_default())).collect()
    }

    fn open_what_is_due(&mut self) {
        // A share that can read no further is opened anew, which finds out whether an operator has moved its offset.
        self.close(
            &|running, partition| {
                let is_spent = |state: &ShareState| state.machine.obstacle().is_some() && !state.machine.is_busy();
                !running.reads(&partition.topic)
                    || running.open.get(partition).is_some_and(|open| is_spent(&open.share.state()))
            },
            false,
        );
        let (owned, now) = (self.group.owned(), Instant::now());
        let due = select(&mut self.running, |running| {
            let is_due = |partition: &&Partition| {
                running.reads(&partition.topic)
                    && !running.open.contains_key(*partition)
                    && running.shut.get(*partition).is_none_or(|shut| now >= shut.retry_at)
            };
            owned.iter().filter(is_due).cloned().collect()
        });
        if !due.is_empty() {
            self.offsets.open(due);
            self.publish_shares();
        }
    }

    /// Gives up the shares that are `leaving`, and says what lag each trigger had in them.
    fn close(&mut self, leaving: &dyn Fn(&RunningTrigger, &Partition) -> bool, lost: bool) -> BTreeMap<String, i64> {
        let mut shares = BTreeMap::<_, Vec<_>>::new();
        for (name, running) in &mut self.running {
            let shut: Vec<_> = running.shut.keys().filter(|partition| leaving(running, partition)).cloned().collect();
            running.shut.retain(|partition, _| !shut.contains(partition));
            for share in running.shares().filter(|share| leaving(running, &share.partition)) {
                shares.entry(name.clone()).or_default().push(share.clone());
            }
        }
        let all: Vec<_> = shares.values().flatten().cloned().collect();
        if all.is_empty() {
            return BTreeMap::new();
        }
        if !lost {
            while all.iter().filter(|share| !share.leave()).count() > 0 {
                thread::sleep(Duration::from_millis(5));
            }
            if all.iter().any(|share| share.state().machine.has_doubts())
                && self.read_histories().is_ok()
                && self.is_config_applied()
            {
                all.iter().for_each(|share| _ = share.tell(Event::Confirmed(None)));
            }
            let partitions = |running: &RunningTrigger| {
                shares.get(running.name()).into_iter().flatten().map(|share| share.partition.clone()).collect()
            };
            self.offsets.commit_for_the_last_time(select(&mut self.running, partitions));
        }
        let mut lags = BTreeMap::new();
        for (name, running) in self.running.iter_mut().filter(|(name, _)| shares.contains_key(*name)) {
            let before = running.lag();
            running.open.retain(|partition, _| shares[name].iter().all(|share| share.partition != *partition));
            lags.insert(name.clone(), before - running.lag());
        }
        all.iter().for_each(|share| share.abandon());
        self.publish_shares();
        lags
    }

    fn publish_shares(&self) {
        let mut shares = Shares::new();
        for running in self.running.values() {
            let (most, floor) = budget::bytes(self.running.len(), running.open.len());
            running.load.most.store(most, Relaxed);
            running.load.floor.store(floor, Relaxed);
            running.shares().for_each(|share| shares.entry(share.partition.clone()).or_default().push(share.clone()));
        }
        self.shares.store(Arc::new(shares));
    }

    fn is_config_applied(&self) -> bool {
        let (in_force, applied) = (&self.context.live.load().config, &self.applied.config);
        (&in_force.routes, &in_force.triggers) == (&applied.routes, &applied.triggers)
    }

    fn survey(&mut self) {
        let has_doubts =
            self.running.values().flat_map(RunningTrigger::shares).any(|share| share.state().machine.has_doubts());
        let is_changing = self.running.values().any(RunningTrigger::is_changing_over);
        let started = Instant::now();
        if !self.running.is_empty() && (has_doubts || is_changing || self.state_read_at.elapsed() > STATE_EVERY) {
            match self.read_histories() {
                Ok(()) if self.is_config_applied() => self.running.values_mut().for_each(|one| one.confirm(started)),
                Ok(()) => {}
                Err(error) => self.running.values().take(1).for_each(|running| running.report("state", &error)),
            }
        }
        if !self.group.is_lost() {
            self.offsets.commit_progress(self.running.values_mut());
        }
        let TriggerOffsets { admin, groups, store } = &mut self.offsets;
        let ends = Ends::new(admin);
        for running in self.running.values_mut() {
            running.note_late_copies(Instant::now());
            running
                .change_over(admin, &ends, groups, store)
                .unwrap_or_else(|error| running.report("changeover", &error));
            let stoppages = running.stoppages();
            running.deliverer.metrics.stopped_partitions.set(stoppages.len() as i64);
            stoppages.iter().for_each(|error| running.report(&error.message, error));
        }
        self.survey_paused();
    }

    /// Tells the retractions that wait how far the other triggers have come.
    fn look_for_gates(&mut self) {
        let (began, applied) = (Instant::now(), self.applied.clone());
        let wanted = |running: &RunningTrigger| {
            Some((running.deliverer.clone(), running.deliverer.gate.machine().wanted(began)?))
        };
        let gates: Vec<_> = self.running.values().filter_map(wanted).collect();
        if gates.is_empty() {
            return;
        }
        let triggers =
            self.read_histories().and_then(|()| EventTriggers::find(&applied.config, &self.running, &self.offsets));
        for (deliverer, topics) in gates {
            let triggers = triggers.as_ref().map_err(kafka::Error::clone);
            let found = triggers.and_then(|triggers| triggers.backlogs(topics, &mut self.offsets));
            if let Err(error) = &found {
                self.running[deliverer.name()].report("gate", &format!("retractions wait: {error}"));
            }
            deliverer.gate.tell(began, found.map_err(|error| error.message));
        }
    }

    /// Takes in what other instances have written of the triggers.
    fn read_histories(&mut self) -> kafka::Result<()> {
        self.state_read_at = Instant::now();
        let state = self.offsets.store.read()?;
        for running in self.running.values_mut() {
            let own = &running.itinerary.history.sources[running.itinerary.own];
            let stored = state.get::<History>(&running.history_key())?;
            let itinerary = stored.and_then(|history| history.seen_from(&own.route, &own.topic));
            if itinerary.is_none() {
                self.offsets.store.write_later(running.history_key(), state_value(&running.itinerary.history));
            }
            itinerary.into_iter().for_each(|itinerary| running.set_itinerary(itinerary));
        }
        Ok(())
    }

    /// A partition that no trigger reads just now is not fetched, but its lag still grows.
    fn survey_paused(&self) {
        let shares = self.shares.load_full();
        let paused =
            shares.iter().filter(|(_, shares)| shares.iter().all(|share| share.state().machine.wanted().is_none()));
        let paused = paused.filter(|(_, shares)| shares.iter().any(|share| share.state().machine.obstacle().is_none()));
        let partitions: Vec<_> = paused.map(|(partition, _)| partition.clone()).collect();
        for (partition, end) in
            partitions.iter().zip(self.offsets.admin.offsets(&partitions, At::End).unwrap_or_default())
        {
            shares[partition].iter().for_each(|share| share.state().end = end);
        }
    }

    /// Ends each trigger that has finished its topics or never will. `failures` has the causes of the latter, by name.
    fn approach_ends(
        &mut self,
        drains: &mut BTreeMap<String, Drain>,
        failures: &mut BTreeMap<String, String>,
        is_survey: bool,
    ) {
        let (mut ends, mut over) = (BTreeMap::new(), BTreeSet::new());
        for (name, running) in &self.running {
            let is_new = !drains.contains_key(name);
            let drain = drains.entry(name.clone()).or_insert_with(Drain::new);
            if is_survey || is_new {
                drain.survey(running, &mut self.offsets, &mut ends);
            }
            let fate_of = |other: &str| match self.running.get(other).is_some_and(|one| one.on() == TriggerOn::Event) {
                true => Fate::Running,
                false if failures.contains_key(other) => Fate::Failed,
                false => Fate::Elsewhere,
            };
            if let Some(outcome) = drain.outcome(running, &fate_of) {
                failures.extend(outcome.err().map(|cause| (name.clone(), cause.to_string())));
                over.insert(name.clone());
            }
        }
        self.remove(&over);
    }
}

/// The triggers for which `partitions` gives any.
fn select(
    all: &mut BTreeMap<String, RunningTrigger>,
    partitions: impl Fn(&RunningTrigger) -> Vec<Partition>,
) -> Vec<Selection<'_>> {
    let each = all.values_mut().map(|running| (partitions(running), running));
    each.filter(|(partitions, _)| !partitions.is_empty()).map(|(partitions, running)| (running, partitions)).collect()
}
