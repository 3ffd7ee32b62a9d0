//! Where a route's retractions may go.
//!
//! Every route has a default topic for them, and most never use it. So that name is judged only once a trigger reads it,
//! or a repair is about to write it.

use super::{Config, Problem, Side, TriggerConfig, TriggerOn, problem::topic_fault};
use crate::policy::Route;

impl Config {
    /// The topic that one of this config's triggers reads.
    pub fn topic_read_by(&self, trigger: &TriggerConfig) -> String {
        let retracting = self.routes.iter().find(|route| trigger.reads_retractions_of(route));
        retracting.map_or_else(|| self.topic_of(trigger).to_owned(), Route::retractions_topic)
    }

    /// Why this route's retractions cannot be written. In a loaded config, only a default name can be at fault.
    pub fn retractions_fault(&self, route: &Route) -> Option<String> {
        fault(self, route, self.routes.iter())
    }

    pub(super) fn note_read_retractions(&mut self) {
        for route in &mut self.routes {
            route.are_retractions_read = self.triggers.iter().any(|trigger| trigger.reads_retractions_of(route));
        }
    }
}

impl TriggerOn {
    pub fn topic_of(self, route: &Route) -> String {
        match self {
            Self::Event => route.topic.clone(),
            Self::Retraction => route.retractions_topic(),
        }
    }
}

impl TriggerConfig {
    pub(super) fn reads_retractions_of(&self, route: &Route) -> bool {
        self.on == TriggerOn::Retraction && self.route == route.name
    }
}

pub(super) fn check(config: &Config) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (index, route) in config.routes.iter().enumerate() {
        let reader = || config.triggers.iter().position(|trigger| trigger.reads_retractions_of(route));
        let at = match route.retractions {
            Some(_) => Some(format!("/routes/{index}/retractions")),
            None => reader().map(|index| format!("/triggers/{index}/on")),
        };
        problems.extend(at.and_then(|at| Some(Problem { at, message: config.retractions_fault(route)? })));
    }
    problems
}

/// `routes` stand for the config's own.
pub(super) fn fault<'r>(config: &Config, route: &Route, mut routes: impl Iterator<Item = &'r Route>) -> Option<String> {
    let (name, topic) = (&route.name, route.retractions_topic());
    if let Some(message) = topic_fault(&topic) {
        let remedy = format!("{message}. Give the route `{name}` a shorter name under `retractions`");
        return Some(if route.retractions.is_some() { message } else { remedy });
    }
    let is_beside = |side| config.cluster(side).brokers == config.cluster(Side::Destination).brokers;
    let mut own = config.own_topics().into_iter();
    let clash = if is_beside(Side::Source) && config.inputs.iter().any(|input| input.reads(&topic)) {
        "also an input, so they would be taken for events".to_owned()
    } else if let Some((section, ..)) = own.find(|(_, side, own)| *own == topic && is_beside(*side)) {
        format!("the `{section}` topic")
    } else {
        format!("the topic of the route `{}`", routes.find(|other| other.topic == topic)?.name)
    };
    Some(format!(
        "the retractions of the route `{name}` go to `{topic}`, which is {clash}: give them a topic of their own, \
         with the route's `retractions`"
    ))
}
