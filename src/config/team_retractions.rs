//! Faults of retractions topics that show only with all files at hand, and which parts have a share in each.

use super::{
    Config, TriggerConfig, retractions,
    team_version::{Item, List, Version},
};
use crate::policy::Route;

/// A route or a trigger, with the key that has a share in a fault.
#[derive(Clone, Copy)]
pub(super) struct Party {
    /// The place of its version. None for the files without bounds.
    pub version: Option<usize>,
    pub item: Item,
    pub key: &'static str,
}

pub(super) struct Clash {
    /// The likeliest culprit first.
    pub parties: Vec<Party>,
    pub message: String,
}

/// `config` has only the routes and triggers without bounds.
pub(super) fn clashes(config: &Config, versions: &[&Version]) -> Vec<Clash> {
    let mut routes: Vec<(_, _, &Route)> = config.routes.iter().zip(0..).map(|(one, at)| (None, at, one)).collect();
    let mut triggers: Vec<(_, _, &TriggerConfig)> =
        config.triggers.iter().zip(0..).map(|(one, at)| (None, at, one)).collect();
    for (index, version) in versions.iter().enumerate() {
        routes.extend(version.routes.iter().map(|(at, one)| (Some(index), *at, one)));
        triggers.extend(version.triggers.iter().map(|(at, one)| (Some(index), *at, one)));
    }
    let clash = |&(version, at, route): &(_, _, &Route)| {
        let party = |key| Party { version, item: (List::Routes, at), key };
        let readers = triggers.iter().filter(|(.., trigger)| trigger.reads_retractions_of(route));
        let mut parties: Vec<_> = match route.retractions {
            Some(_) => vec![party("retractions")],
            None => readers.map(|&(version, at, _)| Party { version, item: (List::Triggers, at), key: "on" }).collect(),
        };
        parties.first()?;
        let message = retractions::fault(config, route, routes.iter().map(|(.., route)| *route))?;
        parties.extend(route.retractions.is_none().then(|| party("topic")));
        let topic = route.retractions_topic();
        let writers = routes.iter().filter(|(.., other)| other.topic == topic);
        parties.extend(writers.map(|&(version, at, _)| Party { version, item: (List::Routes, at), key: "topic" }));
        Some(Clash { parties, message })
    };
    routes.iter().filter_map(clash).collect()
}

impl Party {
    /// Whether the `last` version of its file lacks what the `present` one brings to the fault.
    pub fn is_new(&self, present: &Version, last: &Version) -> bool {
        match self.item {
            (List::Routes, at) => {
                let new = &present.routes[&at];
                let is_same = |old: &Route| match self.key {
                    "topic" => old.topic == new.topic,
                    _ => old.retractions == new.retractions,
                };
                !last.routes.values().any(is_same)
            }
            (List::Triggers, at) => {
                let new = &present.triggers[&at];
                !last.triggers.values().any(|old| (old.on, &old.route) == (new.on, &new.route))
            }
        }
    }
}
