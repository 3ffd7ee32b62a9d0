//! Under `--until-end`: when each trigger has finished its topics, or never will.

use std::{
    collections::BTreeMap,
    time::{Duration, Instant},
};

use super::{gate::Awaited, offsets::TriggerOffsets, running::RunningTrigger};
use crate::kafka::{At, Partition, Position, Result};

/// Joining a group can take this long after a crash, however short `waitFor` is.
const SHORTEST_TIMEOUT: Duration = Duration::from_secs(60);
/// By then the gate has seen the last offsets of a trigger that has failed.
const STRANDED_AFTER: Duration = Duration::from_secs(3);

/// What has become, on this instance, of a trigger for which retractions wait.
#[derive(Clone, Copy, PartialEq)]
pub enum Fate {
    Running,
    Failed,
    /// It has finished its part here, or only other instances have it.
    Elsewhere,
}

/// What is left of one trigger's drain.
pub struct Drain {
    /// None until they have been looked up.
    ends: Option<Vec<Position>>,
    /// When this instance last had something to do for the trigger.
    busy_at: Instant,
    last_error: Option<String>,
}

impl Drain {
    pub fn new() -> Self {
        Self { ends: None, busy_at: Instant::now(), last_error: None }
    }

    /// Other instances' partitions are done when they have committed them. `known` has the ends of the topics so far.
    pub fn survey(
        &mut self,
        running: &RunningTrigger,
        offsets: &mut TriggerOffsets,
        known: &mut BTreeMap<String, Vec<Position>>,
    ) {
        if let Err(error) = self.try_survey(running, offsets, known) {
            running.report("drain", &error);
            self.last_error = Some(error.message);
        }
    }

    fn try_survey(
        &mut self,
        running: &RunningTrigger,
        offsets: &mut TriggerOffsets,
        known: &mut BTreeMap<String, Vec<Position>>,
    ) -> Result<()> {
        let Some(ends) = &mut self.ends else {
            for topic in running.itinerary.topics().filter(|topic| !known.contains_key(*topic)).collect::<Vec<_>>() {
                let partitions = offsets.admin.partitions(topic)?;
                let ends = partitions.iter().zip(offsets.admin.offsets(&partitions, At::End)?);
                known.insert(topic.to_owned(), ends.map(|(partition, end)| partition.at(end)).collect());
            }
            let own = known.iter().filter(|(topic, _)| running.reads(topic));
            self.ends = Some(own.flat_map(|(_, ends)| ends).cloned().collect());
            return Ok(());
        };
        let is_others =
            |partition: &Partition| !running.open.contains_key(partition) && !running.shut.contains_key(partition);
        let others: Vec<_> = ends.iter().map(|end| end.partition.clone()).filter(is_others).collect();
        if !others.is_empty() && self.busy_at.elapsed() > Duration::from_secs(1) {
            let layouts = offsets.admin.layouts(others.iter().map(|partition| partition.topic.as_str()))?;
            let highest = offsets.admin.offsets(&others, At::HighWatermark)?;
            let committed = offsets.groups.read(&[(&running.group, &others)]).pop().transpose()?.unwrap_or_default();
            for ((partition, highest), committed) in others.iter().zip(highest).zip(committed) {
                // An offset from before the topic was made anew would pass for "finished".
                let is_sound = |at: &crate::kafka::Committed| {
                    at.offset <= highest
                        && !crate::kafka::TopicId::differ(at.topic_id.as_ref(), layouts.id(&partition.topic))
                };
                let reached = committed.filter(is_sound).map(|at| at.offset);
                ends.retain(|end| end.partition != *partition || reached < Some(end.offset));
            }
        }
        Ok(())
    }

    /// How the drain ends, once it does.
    pub fn outcome(&mut self, running: &RunningTrigger, fate_of: &dyn Fn(&str) -> Fate) -> Option<anyhow::Result<()>> {
        let is_past_wait_for = |waited| running.deliverer.context.config.wait_for.0.is_some_and(|limit| waited > limit);
        let calls: usize = running.shares().map(|share| share.state().machine.calls()).sum();
        let (at_the_gate, awaited) = {
            let gate = running.deliverer.gate.machine();
            (gate.waiting(), gate.awaited())
        };
        let awaited_that = |fate| {
            awaited.keys().find_map(|one| match one {
                Awaited::Trigger(name) if fate_of(name) == fate => Some(name),
                _ => None,
            })
        };
        // A trigger that is still running here either gets on, or fails by itself.
        if calls > at_the_gate || awaited_that(Fate::Running).is_some() {
            self.busy_at = Instant::now();
        }
        if let Some(ends) = &mut self.ends {
            let is_finished = |end: &Position| {
                let state = running.open.get(&end.partition).map(|open| open.share.state());
                state.is_some_and(|state| {
                    state.machine.obstacle().is_none() && state.machine.finished_to() >= end.offset
                })
            };
            ends.retain(|end| running.reads(&end.partition.topic) && !is_finished(end));
            if ends.is_empty() {
                return Some(Ok(()));
            }
        }
        let idle = self.busy_at.elapsed();
        let stopped = || running.stoppages().pop().filter(|_| idle > Duration::from_secs(1)).map(|error| error.message);
        let stuck = || {
            let (_, cause) = running.deliverer.stuck().filter(|(waited, _)| is_past_wait_for(*waited))?;
            Some(format!("events have waited for longer than `waitFor`: {cause}"))
        };
        let stranded = || {
            let name = awaited_that(Fate::Failed).filter(|_| idle > STRANDED_AFTER)?;
            Some(format!("retractions wait for the trigger `{name}`, which has not finished"))
        };
        let late = || {
            let shut = running.shut.values().next().map(|shut| shut.error.message.clone());
            let held_back = awaited.keys().next().map(|one| match one {
                Awaited::Trigger(name) => format!("retractions wait for the trigger `{name}`"),
                Awaited::Offsets(cause) => cause.clone(),
            });
            let cause =
                shut.or(held_back).or(self.last_error.clone()).map(|cause| format!(": {cause}")).unwrap_or_default();
            let what =
                self.ends.iter().flatten().next().map_or("its topic".to_owned(), |end| end.partition.to_string());
            (idle > SHORTEST_TIMEOUT && is_past_wait_for(idle))
                .then(|| format!("{what} was not read to its end within `waitFor`{cause}"))
        };
        stopped().or_else(stuck).or_else(stranded).or_else(late).map(|cause| Err(anyhow::Error::msg(cause)))
    }
}
