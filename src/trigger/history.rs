//! The routes and topics that a trigger has read, as the state topic keeps them.
//!
//! A routed copy names its route and lies on a topic, and an edit can change either while events wait. So the config
//! says what a trigger reads from now on, and its history what it has yet to finish.

use std::{collections::BTreeSet, ops::Range};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::cursor::Filter;
use crate::{
    config::TriggerOn,
    kafka::{BEGINNING, StateView, TopicId},
};

/// No trigger's name has a slash.
const OF_RETRACTIONS: &str = "/retractions";

/// An offset in each partition of a topic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Offsets {
    pub topic_id: Option<TopicId>,
    pub offsets: Vec<i64>,
}

impl Offsets {
    /// None for a partition that was added later, and on a later topic of the same name.
    pub fn get(&self, partition: i32, topic_id: Option<&TopicId>) -> Option<i64> {
        self.offsets.get(partition as usize).copied().filter(|_| !TopicId::differ(self.topic_id.as_ref(), topic_id))
    }
}

/// A route's copies on one topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Source {
    pub route: String,
    pub topic: String,
    pub start: Offsets,
    /// An operator may move a trigger back before the start of its first source, but not of a later one.
    pub is_first: bool,
    pub left: Option<Departure>,
}

/// When a trigger was told to read something else.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Departure {
    pub at: Timestamp,
    /// The topic's ends at that time, or once the copies that were under way had landed.
    pub ends: Offsets,
    /// If so, copies past `ends` are not the trigger's. If not, they come from instances that have yet to reload.
    pub route_lives_on: bool,
    /// Whether all is delivered, and nothing more is expected.
    pub is_done: bool,
}

impl Departure {
    /// Whether the topic, which has these ends now, has been deleted since.
    pub fn has_lost_its_topic(&self, now: &Offsets) -> bool {
        now.offsets.is_empty() || TopicId::differ(now.topic_id.as_ref(), self.ends.topic_id.as_ref())
    }
}

impl Source {
    fn is(&self, route: &str, topic: &str) -> bool {
        self.route == route && self.topic == topic
    }

    pub fn is_done(&self) -> bool {
        self.left.as_ref().is_some_and(|left| left.is_done)
    }
}

/// Oldest first.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    format: u32,
    pub sources: Vec<Source>,
    /// Whether the trigger has been taken out of the config.
    pub is_removed: bool,
    /// The team whose file had the trigger last.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub team: Option<String>,
    /// The routes that it had read before it came to that team. Their dead letters are not the team's.
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub foreign_routes: BTreeSet<String>,
}

/// What a config says of a trigger, and what is known around it.
pub struct Edit<'a, E> {
    pub route: &'a str,
    pub topic: &'a str,
    /// Whether all of this route's copies on this topic are the trigger's, as when the edit has brought the route.
    pub takes_all: bool,
    /// Whether the config has a route of this name that writes to this topic.
    pub has_route: &'a dyn Fn(&str, &str) -> bool,
    pub ends_of: &'a dyn Fn(&str) -> Result<Offsets, E>,
    pub now: Timestamp,
}

impl History {
    /// For a trigger with `on: event`.
    pub fn key(trigger: &str) -> String {
        format!("trigger/{trigger}")
    }

    /// A name has a history for each `on`, so that an edit of that key hands no event to a target that undoes things.
    pub fn key_of(trigger: &str, on: TriggerOn) -> String {
        Self::key(trigger) + if on == TriggerOn::Retraction { OF_RETRACTIONS } else { "" }
    }

    /// The triggers that have one.
    pub fn all_in(state: &StateView) -> impl Iterator<Item = (&str, TriggerOn)> {
        state.names_under("trigger/").map(|rest| match rest.strip_suffix(OF_RETRACTIONS) {
            Some(name) => (name, TriggerOn::Retraction),
            None => (rest, TriggerOn::Event),
        })
    }

    pub fn begin(route: &str, topic: &str, start: Offsets) -> Self {
        let source = Source { route: route.to_owned(), topic: topic.to_owned(), start, is_first: true, left: None };
        Self { format: 1, sources: vec![source], is_removed: false, team: None, foreign_routes: BTreeSet::new() }
    }

    /// For a trigger that this team has on this route.
    pub fn of_team(mut self, team: Option<&str>, route: &str) -> Self {
        if self.team.as_deref() != team {
            self.foreign_routes.extend(self.sources.iter().map(|source| source.route.clone()));
        }
        self.foreign_routes.retain(|name| team.is_some() && name != route);
        Self { team: team.map(str::to_owned), ..self }
    }

    pub fn removed(self) -> Self {
        Self { is_removed: true, ..self }
    }

    /// Makes the edit's route and topic the present source.
    pub fn follow<E>(&mut self, edit: &Edit<'_, E>) -> Result<(), E> {
        let Edit { route, topic, has_route, ends_of, now, .. } = *edit;
        let was_removed = std::mem::take(&mut self.is_removed);
        if self.sources.last().is_none_or(|present| !present.is(route, topic)) {
            let (present, mut is_recreated) = (ends_of(topic)?, false);
            let departures =
                self.sources.iter_mut().filter(|source| source.topic == topic).flat_map(|one| &mut one.left);
            for left in departures.filter(|left| left.has_lost_its_topic(&present)) {
                (left.is_done, is_recreated) = (true, true);
            }
            let earlier = self.sources.iter().rfind(|source| source.is(route, topic));
            let start = match earlier.and_then(|source| Some((source, source.left.as_ref()?))) {
                Some((source, left)) if !left.is_done && !left.route_lives_on => source.start.clone(),
                _ if !edit.takes_all => present,
                // With the topic's id, this start outranks what the trigger had read of the deleted one.
                _ if is_recreated => Offsets { offsets: vec![0; present.offsets.len()], ..present },
                Some((_, left)) => left.ends.clone(),
                None => Offsets::default(),
            };
            for source in self.sources.iter_mut().filter(|source| source.left.is_none()) {
                let (ends, route_lives_on) = (ends_of(&source.topic)?, has_route(&source.route, &source.topic));
                source.left = Some(Departure { at: now, ends, route_lives_on, is_done: false });
            }
            // A name that is used again for another route is another trigger's, which is owed nothing of the old one.
            self.sources.iter_mut().flat_map(|source| &mut source.left).for_each(|left| left.is_done |= was_removed);
            self.sources.retain(|source| !(source.is(route, topic) && source.is_done()));
            self.sources.push(Source { route: route.into(), topic: topic.into(), start, is_first: false, left: None });
        }
        // An old name may have been given to a new route.
        for source in self.sources.iter_mut().filter(|source| !source.is(route, topic)) {
            let is_open = |left: &&mut Departure| !left.is_done && !left.route_lives_on;
            if let Some(left) = source.left.as_mut().filter(is_open).filter(|_| has_route(&source.route, &source.topic))
            {
                (left.ends, left.route_lives_on) = (ends_of(&source.topic)?, true);
            }
        }
        Ok(())
    }

    pub fn seen_from_the_last(self) -> Itinerary {
        Itinerary { own: self.sources.len().saturating_sub(1), history: self }
    }

    /// None if the history does not know this route and topic.
    pub fn seen_from(self, route: &str, topic: &str) -> Option<Itinerary> {
        let own = self.sources.iter().rposition(|source| source.is(route, topic))?;
        Some(Itinerary { history: self, own })
    }
}

/// A history, as an instance sees it whose config names one of its sources. That is the last, unless another instance
/// has loaded another config since.
#[derive(Clone, Debug, PartialEq)]
pub struct Itinerary {
    pub history: History,
    /// The place of the source that this instance's config names.
    pub own: usize,
}

impl Itinerary {
    /// With their places.
    fn open_sources(&self) -> impl Iterator<Item = (usize, &Source)> {
        self.history.sources.iter().enumerate().filter(|(place, source)| *place == self.own || !source.is_done())
    }

    /// Those before this instance's own that are not done, with their places.
    pub fn former_sources(&self) -> impl Iterator<Item = (usize, &Source)> {
        self.open_sources().take_while(|(place, _)| *place < self.own)
    }

    /// The place of the first source, at or after this one, that is not done. At the latest, that is the instance's own.
    pub fn first_open_from(&self, place: usize) -> usize {
        self.former_sources().map(|(open, _)| open).find(|open| *open >= place).unwrap_or(self.own)
    }

    pub fn topics(&self) -> impl Iterator<Item = &str> {
        self.open_sources().take_while(|(place, _)| *place <= self.own).map(|(_, source)| source.topic.as_str())
    }

    /// Whether a later source is on the same topic as this one, with another topic between them.
    pub fn returns_to_topic_of(&self, place: usize) -> bool {
        let topic = &self.history.sources[place].topic;
        let later = self.open_sources().filter(|(later, _)| (place..=self.own).contains(later));
        later.skip_while(|(_, source)| source.topic == *topic).any(|(_, source)| source.topic == *topic)
    }

    /// Which of a partition's records are the trigger's.
    pub fn filter(&self, topic: &str, partition: i32, topic_id: Option<&TopicId>) -> Filter {
        let stretches = self.stretches(topic, partition, topic_id);
        Filter(stretches.map(|(source, offsets)| (source.route.clone(), offsets)).collect())
    }

    /// Each open source on a topic, with the offsets of a partition at which its records are the trigger's.
    pub fn stretches(
        &self,
        topic: &str,
        partition: i32,
        topic_id: Option<&TopicId>,
    ) -> impl Iterator<Item = (&Source, Range<i64>)> {
        self.open_sources().filter(move |(_, source)| source.topic == topic).map(move |(place, source)| {
            let from = source.start.get(partition, topic_id).filter(|_| !source.is_first).unwrap_or(0);
            let last = source.left.as_ref().filter(|left| left.route_lives_on && place != self.own);
            (source, from..last.map_or(i64::MAX, |left| left.ends.get(partition, topic_id).unwrap_or(0)))
        })
    }

    /// Where a partition is read from if it never has been, and whether that outranks an offset that lies before it.
    pub fn start(&self, topic: &str, partition: i32, topic_id: Option<&TopicId>) -> (i64, bool) {
        let first = self.open_sources().find(|(_, source)| source.topic == topic);
        let start = first.and_then(|(_, source)| Some((source.start.get(partition, topic_id)?, !source.is_first)));
        start.unwrap_or((BEGINNING, false))
    }

    /// Where a partition ended when the trigger last left its topic. None for the topic that it reads now.
    pub fn left_at(&self, topic: &str, partition: i32, topic_id: Option<&TopicId>) -> Option<i64> {
        let (place, source) =
            self.history.sources[..=self.own].iter().enumerate().rfind(|(_, one)| one.topic == topic)?;
        let left = source.left.as_ref().filter(|_| place != self.own)?;
        Some(left.ends.get(partition, topic_id).unwrap_or(0))
    }

    /// The offset up to which a partition may be read while the source at `unfinished` has a backlog.
    pub fn limit(&self, unfinished: usize, topic: &str, partition: i32, topic_id: Option<&TopicId>) -> i64 {
        let backlog = &self.history.sources[unfinished].topic;
        let sources = || self.open_sources().take_while(|(place, _)| *place <= self.own);
        let elsewhere = sources().find(|(place, source)| *place > unfinished && source.topic != *backlog);
        let turn_ends = elsewhere.map_or(usize::MAX, |(place, _)| place);
        let on_topic = || sources().filter(|(_, source)| source.topic == topic);
        if on_topic().all(|(place, _)| place < turn_ends) {
            return i64::MAX;
        }
        let earlier = on_topic().filter(|(place, _)| *place < turn_ends);
        earlier.filter_map(|(_, source)| source.left.as_ref()?.ends.get(partition, topic_id)).max().unwrap_or(0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Makes an edit when every topic ends at `end`, after which the config also has the routes `others`.
    fn edit(history: &mut History, (route, topic): (&str, &str), takes_all: bool, end: i64, others: &[(&str, &str)]) {
        let has_route = |name: &str, on: &str| (name, on) == (route, topic) || others.contains(&(name, on));
        let ends_of = |_: &str| Ok::<_, ()>(Offsets { topic_id: None, offsets: vec![end] });
        let now = Timestamp::UNIX_EPOCH;
        history.follow(&Edit { route, topic, takes_all, has_route: &has_route, ends_of: &ends_of, now }).unwrap();
    }

    fn on_a() -> History {
        History::begin("a", "t", Offsets { topic_id: None, offsets: vec![5] })
    }

    fn filter(history: &History, own: (&str, &str), topic: &str) -> Vec<(String, std::ops::Range<i64>)> {
        history.clone().seen_from(own.0, own.1).unwrap().filter(topic, 0, None).0
    }

    const ALL: std::ops::Range<i64> = 0..i64::MAX;

    #[test]
    fn after_a_rename_both_names_count_until_the_old_one_is_given_to_another_route() {
        let mut history = on_a();
        edit(&mut history, ("b", "t"), true, 100, &[]);
        for own in ["a", "b"] {
            assert_eq!(filter(&history, (own, "t"), "t"), [("a".into(), ALL), ("b".into(), ALL)]);
        }
        edit(&mut history, ("b", "t"), false, 200, &[("a", "t")]);
        assert_eq!(filter(&history, ("b", "t"), "t"), [("a".into(), 0..200), ("b".into(), ALL)]);
    }

    #[test]
    fn a_trigger_that_is_pointed_elsewhere_changes_over_at_the_ends() {
        let mut history = on_a();
        edit(&mut history, ("b", "u"), false, 100, &[("a", "t")]);
        assert_eq!(filter(&history, ("b", "u"), "t"), [("a".into(), 0..100)]);
        let itinerary = history.seen_from("b", "u").unwrap();
        assert_eq!(["t", "u"].map(|topic| itinerary.start(topic, 0, None)), [(5, false), (100, true)]);
        assert_eq!(itinerary.start("u", 1, None), (BEGINNING, false));
    }

    #[test]
    fn topics_take_turns_when_a_route_moves_and_moves_back() {
        let mut history = on_a();
        edit(&mut history, ("a", "u"), true, 100, &[]);
        edit(&mut history, ("a", "t"), true, 40, &[]);
        let left_at =
            |own| ["t", "u"].map(|topic| history.clone().seen_from("a", own).unwrap().left_at(topic, 0, None));
        assert_eq!([left_at("u"), left_at("t")], [[Some(100), None], [None, Some(40)]]);
        let itinerary = history.seen_from("a", "t").unwrap();
        let limits = |unfinished| ["t", "u"].map(|topic| itinerary.limit(unfinished, topic, 0, None));
        assert_eq!([0, 1, 2].map(limits), [[100, 0], [100, i64::MAX], [i64::MAX; 2]]);
        assert_eq!([0, 1].map(|place| itinerary.returns_to_topic_of(place)), [true, false]);
    }

    #[test]
    fn a_removed_triggers_name_brings_no_backlog_to_another_route() {
        let mut history = on_a().removed();
        edit(&mut history, ("b", "u"), false, 100, &[("a", "t")]);
        assert_eq!(history.seen_from("b", "u").unwrap().topics().collect::<Vec<_>>(), ["u"]);
    }

    #[test]
    fn a_frozen_history_keeps_an_earlier_teams_routes_from_the_next() {
        let frozen: History =
            serde_json::from_slice(include_bytes!("../../tests/frozen/state-trigger-team.v1.json")).unwrap();
        let foreign = |team, route| Vec::from_iter(frozen.clone().of_team(team, route).foreign_routes);
        assert_eq!(foreign(Some("analytics"), "renamed"), ["placed"]);
        assert_eq!(foreign(Some("ledger"), "booked"), ["placed", "sold"]);
        assert!(foreign(None, "booked").is_empty());
    }

    #[test]
    fn the_frozen_history_opens() {
        let frozen = include_str!("../../tests/frozen/state-trigger.v1.json");
        let history: History = serde_json::from_str(frozen).unwrap();
        assert_eq!(serde_json::json!(history), frozen.parse::<serde_json::Value>().unwrap());
        let itinerary = history.seen_from("sold", "orders.sold").unwrap();
        assert_eq!(itinerary.filter("orders.placed", 1, None).0, [("placed".into(), 0..90)]);
        assert_eq!(itinerary.start("orders.sold", 0, None), (12, true));
    }
}
