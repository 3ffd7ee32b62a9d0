//! Looks up with which copies the triggers of all instances may still be called, for the retractions that wait.

use std::collections::{BTreeMap, BTreeSet};

use super::{
    edits::Ends,
    gate::{Backlog, Backlogs},
    history::{History, Itinerary, Offsets},
    offsets::TriggerOffsets,
    running::RunningTrigger,
};
use crate::{
    config::{Config, TriggerOn},
    kafka::{Committed, Partition, Result, TopicId},
    offsets::OffsetOwner,
};

/// The triggers with `on: event`, here or on any other instance.
pub struct EventTriggers<'a> {
    config: &'a Config,
    running: &'a BTreeMap<String, RunningTrigger>,
    itineraries: BTreeMap<String, Itinerary>,
}

impl<'a> EventTriggers<'a> {
    /// The itineraries of those that are `running` have to be up to date.
    pub fn find(
        config: &'a Config,
        running: &'a BTreeMap<String, RunningTrigger>,
        offsets: &TriggerOffsets,
    ) -> Result<Self> {
        let own = running.iter().filter(|(_, running)| running.on() == TriggerOn::Event);
        let mut itineraries: BTreeMap<_, _> = own.map(|(name, one)| (name.clone(), one.itinerary.clone())).collect();
        let is_configured = |name| config.triggers.iter().any(|one| one.name == name && one.on == TriggerOn::Event);
        let state = offsets.store.read()?;
        for (name, _) in History::all_in(&state).filter(|(_, on)| *on == TriggerOn::Event) {
            // One that cannot be read would be waited for without end. The config's own triggers do not start on such.
            let history = state.get::<History>(&History::key(name)).ok().flatten();
            if let Some(history) = history.filter(|history| !history.is_removed || is_configured(name)) {
                itineraries.entry(name.to_owned()).or_insert_with(|| history.seen_from_the_last());
            }
        }
        Ok(Self { config, running, itineraries })
    }

    pub fn backlogs(&self, topics: BTreeSet<String>, offsets: &mut TriggerOffsets) -> Result<Backlogs> {
        let on_topic = |topic: String| {
            let backlogs = self.backlogs_on(&topic, offsets)?;
            Ok((topic, backlogs))
        };
        topics.into_iter().map(on_topic).collect()
    }

    fn backlogs_on(&self, topic: &str, offsets: &mut TriggerOffsets) -> Result<Vec<Backlog>> {
        let reads_it = |(_, itinerary): &(&String, &Itinerary)| itinerary.stretches(topic, 0, None).next().is_some();
        let readers: Vec<_> = self.itineraries.iter().filter(reads_it).collect();
        let ends = if readers.is_empty() { Offsets::default() } else { Ends::new(&offsets.admin).of(topic)? };
        let partitions: Vec<_> = (0..ends.offsets.len() as i32).map(|number| Partition::new(topic, number)).collect();
        let groups: Vec<_> = readers.iter().map(|(name, _)| OffsetOwner::Trigger(name).group(self.config)).collect();
        let asked = groups.iter().filter(|_| !partitions.is_empty()).map(|group| (group.as_str(), &partitions[..]));
        let mut backlogs = Vec::new();
        for ((name, itinerary), committed) in readers.iter().zip(offsets.groups.read(&asked.collect::<Vec<_>>())) {
            for (partition, committed) in partitions.iter().zip(committed?) {
                backlogs.extend(unfinished(self.config, (name, itinerary), partition, committed, &ends));
            }
        }
        // What has been read of a deleted topic is still delivered.
        for running in self.running.values().filter(|running| running.on() == TriggerOn::Event) {
            for share in running.shares().filter(|share| share.partition.topic == topic) {
                let is_gone = partitions.is_empty() || TopicId::differ(share.topic_id.as_ref(), ends.topic_id.as_ref());
                let machine = &share.state().machine;
                backlogs.extend((is_gone && machine.is_busy()).then(|| Backlog {
                    trigger: running.name().to_owned(),
                    route: None,
                    partition: share.partition.number,
                    offsets: machine.finished_to()..i64::MAX,
                }));
            }
        }
        Ok(backlogs)
    }
}

/// One trigger's backlogs in a partition of a topic that has these `ends`. A copy past them was on a deleted topic.
fn unfinished(
    config: &Config,
    (trigger, itinerary): (&str, &Itinerary),
    Partition { topic, number }: &Partition,
    committed: Option<Committed>,
    ends: &Offsets,
) -> Vec<Backlog> {
    let (id, end) = (ends.topic_id.as_ref(), ends.offsets[*number as usize]);
    let next = match committed {
        Some(committed) if !TopicId::differ(committed.topic_id.as_ref(), id) => committed.offset,
        _ => itinerary.start(topic, *number, id).0,
    };
    let mut backlogs = Vec::new();
    for (source, stretch) in itinerary.stretches(topic, *number, id) {
        let mut add = |route, end: i64| {
            let offsets = stretch.start.max(next)..stretch.end.min(end);
            let backlog = Backlog { trigger: trigger.to_owned(), route, partition: *number, offsets };
            backlogs.extend(Some(backlog).filter(|backlog| !backlog.offsets.is_empty()));
        };
        add(Some(source.route.clone()), end);
        // A retraction has its route's present name, and nothing tells whose name this one was.
        if !config.routes.iter().any(|route| route.name == source.route && route.topic == *topic) {
            add(None, source.left.as_ref().map_or(end, |left| left.ends.get(*number, id).unwrap_or(0).min(end)));
        }
    }
    backlogs
}

#[cfg(test)]
mod tests {
    use std::ops::Range;

    use super::{super::history::Edit, *};
    use crate::policy::Route;

    fn ends(end: i64) -> Offsets {
        Offsets { topic_id: None, offsets: vec![end] }
    }

    /// On `t`, which ends at 100, of a trigger that began on the route `a` at 5, and at 50 got the first of `routes`.
    fn backlogs(routes: &[(&str, &str)], committed: Option<i64>) -> Vec<(Option<String>, Range<i64>)> {
        let (mut history, (route, topic)) = (History::begin("a", "t", ends(5)), routes[0]);
        let (has_route, now) = (&|name: &str, on: &str| routes.contains(&(name, on)), jiff::Timestamp::UNIX_EPOCH);
        let (takes_all, ends_of) = (routes.len() == 1, &|_: &str| Ok::<_, ()>(ends(50)));
        history.follow(&Edit { route, topic, takes_all, has_route, ends_of, now }).unwrap();
        let route =
            |&(name, topic): &(&str, &str)| Route { name: name.into(), topic: topic.into(), ..Route::default() };
        let config = Config { routes: routes.iter().map(route).collect(), ..Config::default() };
        let committed = committed.map(|offset| Committed { offset, topic_id: None });
        let all =
            unfinished(&config, ("x", &history.seen_from_the_last()), &Partition::new("t", 0), committed, &ends(100));
        all.into_iter().map(|backlog| (backlog.route, backlog.offsets)).collect()
    }

    fn of(route: &str, offsets: Range<i64>) -> (Option<String>, Range<i64>) {
        (Some(route.to_owned()), offsets)
    }

    #[test]
    fn a_backlog_runs_from_the_committed_offset_or_else_the_start_to_the_end() {
        assert_eq!(backlogs(&[("a", "t")], None), [of("a", 5..100)]);
        assert_eq!(backlogs(&[("a", "t")], Some(2)), [of("a", 2..100)]);
        assert_eq!(backlogs(&[("a", "t")], Some(100)), []);
    }

    #[test]
    fn a_trigger_that_is_pointed_elsewhere_has_each_route_for_its_own_stretch() {
        assert_eq!(backlogs(&[("b", "t"), ("a", "t")], Some(20)), [of("a", 20..50), of("b", 50..100)]);
        assert_eq!(backlogs(&[("b", "u"), ("a", "t")], Some(50)), []);
    }

    #[test]
    fn what_a_route_wrote_under_a_former_name_may_be_any_routes() {
        assert_eq!(backlogs(&[("b", "u")], Some(20)), [of("a", 20..100), (None, 20..50)]);
        assert_eq!(backlogs(&[("b", "t")], Some(60)), [of("a", 60..100), of("b", 60..100)]);
    }
}
