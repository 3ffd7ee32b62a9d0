//! Brings the triggers' histories on the state topic in line with a config.

use std::{cell::RefCell, collections::BTreeMap};

use jiff::Timestamp;

use super::history::{Edit, History, Itinerary, Offsets};
use crate::{
    config::{Config, Side, Start, TriggerConfig, TriggerOn},
    kafka::{Admin, At, GroupOffsets, Result, Starts, StateView},
    offsets::{OffsetOwner, Reading},
    topics::{StateRecords, StateStore, Topics, state_value},
};

/// Looks up each topic's ends once, so that all triggers change over at the same place.
pub struct Ends<'a> {
    admin: &'a Admin,
    known: RefCell<BTreeMap<String, Offsets>>,
}

impl<'a> Ends<'a> {
    pub fn new(admin: &'a Admin) -> Self {
        Self { admin, known: RefCell::default() }
    }

    /// A topic that does not exist has none.
    pub fn of(&self, topic: &str) -> Result<Offsets> {
        if let Some(known) = self.known.borrow().get(topic) {
            return Ok(known.clone());
        }
        let offsets = self.admin.offsets(&self.admin.partitions(topic)?, At::HighWatermark)?;
        let ends = Offsets { topic_id: self.admin.topic_id(topic)?, offsets };
        self.known.borrow_mut().insert(topic.to_owned(), ends.clone());
        Ok(ends)
    }
}

pub struct Change<'a> {
    pub config: &'a Config,
    /// The config that was in force until a moment ago. None at the start.
    pub before: Option<&'a Config>,
}

/// Whether a route of this name has this topic for the triggers with this `on`.
fn has_route(config: &Config, on: TriggerOn, name: &str, topic: &str) -> bool {
    config.routes.iter().any(|route| route.name == name && on.topic_of(route) == topic)
}

impl Change<'_> {
    /// Writes the histories that change, and gives each trigger's itinerary, in the config's order.
    pub fn record(&self, topics: &Topics, store: &StateStore) -> Result<Vec<Itinerary>> {
        let (ends, mut records, mut itineraries) =
            (Ends::new(topics.admin(Side::Destination)), StateRecords::new(), Vec::new());
        let state = store.read()?;
        for trigger in &self.config.triggers {
            let (key, topic) = (History::key_of(&trigger.name, trigger.on), &*self.config.topic_read_by(trigger));
            let stored = state.get::<History>(&key)?;
            let history = match stored.clone() {
                Some(history) => {
                    if history.sources.iter().any(|source| source.topic == topic && source.left.is_some()) {
                        // A former topic may have been deleted, and the new start needs the id of its successor.
                        // The routes' own check tells of a failure.
                        let _ = topics.ensure(Side::Destination, topic);
                    }
                    self.follow(history, trigger, &ends)?
                }
                None => History::begin(&trigger.route, topic, self.first_start(trigger, &state, &ends)?),
            };
            let history = history.of_team(trigger.team.as_deref(), &trigger.route);
            if stored.as_ref() != Some(&history) {
                records.insert(key, state_value(&history));
            }
            itineraries.extend(history.seen_from(&trigger.route, topic));
        }
        let is_gone =
            |gone: &(&str, _)| self.config.triggers.iter().all(|trigger| (&*trigger.name, trigger.on) != *gone);
        let mut removed = Vec::new();
        for (name, on) in History::all_in(&state).filter(is_gone) {
            let key = History::key_of(name, on);
            if let Ok(Some(history @ History { is_removed: false, .. })) = state.get(&key) {
                records.insert(key, state_value(&history.clone().removed()));
                removed.push((name.to_owned(), history));
            }
        }
        drop(state);
        store.write(&records)?;
        // A trigger that was running has told of its own backlog.
        if self.before.is_none() {
            removed.iter().for_each(|(name, history)| warn_of_backlog(topics, &ends, name, history));
        }
        Ok(itineraries)
    }

    /// A route that comes with a reload has been writing since a moment ago, and all of that is new.
    fn brings_route_of(&self, trigger: &TriggerConfig) -> bool {
        let topic = self.config.topic_read_by(trigger);
        self.before.is_some_and(|before| !has_route(before, trigger.on, &trigger.route, &topic))
    }

    fn first_start(&self, trigger: &TriggerConfig, state: &StateView, ends: &Ends<'_>) -> Result<Offsets> {
        let topic = &*self.config.topic_read_by(trigger);
        if trigger.start == Start::Earliest {
            return Ok(Offsets::default());
        }
        // Where a release without histories had it start. An empty one is of a trigger that came with its route.
        let recorded = state.get::<Starts>(&format!("start/trigger/{}", trigger.name))?;
        let recorded = recorded.filter(|_| trigger.on == TriggerOn::Event);
        match recorded.filter(|starts| starts.is_empty() || starts.of_topic(topic).is_some()) {
            Some(starts) => {
                Ok(Offsets { topic_id: None, offsets: starts.of_topic(topic).unwrap_or_default().to_vec() })
            }
            None if self.brings_route_of(trigger) => Ok(Offsets::default()),
            None => ends.of(topic).inspect(|ends| {
                if trigger.on == TriggerOn::Retraction && ends.offsets.iter().any(|end| *end > 0) {
                    tracing::warn!(
                        trigger = trigger.name,
                        "the new trigger starts after the retractions that {topic} has already. To be called with \
                         those, it needs another name and `start: earliest`"
                    );
                }
            }),
        }
    }

    fn follow(&self, mut history: History, trigger: &TriggerConfig, ends: &Ends<'_>) -> Result<History> {
        let (route, topic) = (trigger.route.as_str(), &*self.config.topic_read_by(trigger));
        let has_route = |name: &str, topic: &str| has_route(self.config, trigger.on, name, topic);
        // An instance with an older config may have taken the trigger for removed.
        let is_it = |old: &TriggerConfig| old.name == trigger.name && old.on == trigger.on;
        history.is_removed &= !self.before.is_some_and(|before| before.triggers.iter().any(is_it));
        // A team that takes up a name is not given the backlog of whoever had it before.
        if trigger.team.is_some() && trigger.team != history.team {
            history.is_removed = true;
            if history.sources.last().is_some_and(|last| last.route != route || last.topic != topic) {
                tracing::warn!(
                    trigger = trigger.name,
                    "the trigger has another team now, so its old route's backlog is left"
                );
            }
        }
        // While no router ran, a release or a redrive may have written under the new name, or to the new topic.
        let is_same_route = self.before.is_none()
            && !history.is_removed
            && history.sources.last().is_some_and(|last| {
                (last.route == route || last.topic == topic) && !has_route(&last.route, &last.topic)
            });
        let is_return = history.sources.last().is_some_and(|last| last.topic != topic);
        let open = history.sources.iter().filter(|source| is_return && source.topic == topic && !source.is_done());
        if let Some(left) = open.flat_map(|source| &source.left).next()
            && left.has_lost_its_topic(&ends.of(topic)?)
        {
            warn_of_deletion(&trigger.name, topic);
        }
        history.follow(&Edit {
            route,
            topic,
            takes_all: trigger.start == Start::Earliest || is_same_route || self.brings_route_of(trigger),
            has_route: &has_route,
            ends_of: &|topic| ends.of(topic),
            now: Timestamp::now(),
        })?;
        Ok(history)
    }
}

/// What each of the config's triggers has to read.
pub fn readings(topics: &Topics, store: &StateStore) -> Result<Vec<Reading>> {
    let (state, mut readings) = (store.read()?, Vec::new());
    for trigger in &topics.config().triggers {
        let topic = &topics.config().topic_read_by(trigger);
        let history = state.get::<History>(&History::key_of(&trigger.name, trigger.on))?;
        let history = history.unwrap_or_else(|| History::begin(&trigger.route, topic, Offsets::default()));
        let itinerary = history.seen_from_the_last();
        let topics: std::collections::BTreeSet<_> = itinerary.topics().map(str::to_owned).collect();
        readings.push(Reading {
            trigger: Some(trigger.name.clone()),
            topics: topics.into_iter().collect(),
            start_of: Box::new(move |partition, id| itinerary.start(&partition.topic, partition.number, id)),
        });
    }
    Ok(readings)
}

/// For a trigger that was taken out while no router ran.
fn warn_of_backlog(topics: &Topics, ends: &Ends<'_>, name: &str, history: &History) {
    let (admin, group) = (topics.admin(Side::Destination), OffsetOwner::Trigger(name).group(topics.config()));
    let mut offsets = GroupOffsets::new(admin.cluster());
    let mut lag_on = |topic: &str| {
        let (partitions, ends) = (admin.partitions(topic).ok().filter(|all| !all.is_empty())?, ends.of(topic).ok()?);
        let committed = offsets.read(&[(&group, &partitions)]).pop()?.ok()?;
        Some(
            committed
                .iter()
                .zip(ends.offsets)
                .filter_map(|(at, end)| Some((end - at.as_ref()?.offset).max(0)))
                .sum::<i64>(),
        )
    };
    let open: std::collections::BTreeSet<_> =
        history.sources.iter().filter(|source| !source.is_done()).map(|source| source.topic.as_str()).collect();
    warn_if_behind(name, open.into_iter().filter_map(&mut lag_on).sum());
}

pub fn warn_of_deletion(trigger: &str, topic: &str) {
    tracing::warn!(trigger, "{topic} has been deleted, with whatever the trigger had not delivered of it");
}

pub fn warn_if_behind(trigger: &str, lag: i64) {
    if lag > 0 {
        tracing::warn!(
            trigger,
            "the config no longer has this trigger, which leaves a backlog of up to {lag} events undelivered. Put it \
             back under the same name and route to deliver them"
        );
    }
}
