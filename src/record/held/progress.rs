//! How far a held event has got among the routes.

use serde::{Deserialize, Serialize};

/// The JSON of the header `semroute.routes`.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Progress {
    /// What the event meant when routes were last asked. None for an entry of format 1, which records only the names
    /// of the owed routes.
    pub concept: Option<String>,
    /// With none, the event is owed to every route that has not had it.
    pub owed: Vec<KnownRoute>,
    /// The routes that have had the event, or that another entry of it owes.
    pub served: Vec<KnownRoute>,
    /// Whatever the event comes to mean, this entry goes to no other route: another entry may stand for those.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub owed_only: bool,
    /// For an entry of format 1: it is known otherwise that the event's meaning has not changed.
    #[serde(skip)]
    pub keeps_meaning: bool,
    /// For a follower or an event on probation, which is decided as if it came now: it goes to every route that has not had it.
    #[serde(skip)]
    pub is_open: bool,
}

/// A route as an entry remembers it, with enough to know it again under another name.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KnownRoute {
    pub name: String,
    pub topic: Option<String>,
    /// The concept by which the route took the event: the event's own, or one that is linked to it.
    pub takes: Option<String>,
}

impl Progress {
    /// All that an entry of format 1 tells. A dead letter does not tell whether the quarantine holds its event too.
    pub fn of_format_1(owed: &[&str], is_dead_letter: bool) -> Self {
        let named = |name: &&str| KnownRoute { name: (*name).to_owned(), ..KnownRoute::default() };
        Self { owed: owed.iter().map(named).collect(), owed_only: is_dead_letter, ..Self::default() }
    }

    pub fn owed_names(&self) -> impl Iterator<Item = &str> {
        self.owed.iter().map(|route| route.name.as_str())
    }

    /// Equal but for the order of the owed routes, which is the config's.
    pub fn is_like(&self, other: &Self) -> bool {
        (&self.concept, &self.served, self.owed.len()) == (&other.concept, &other.served, other.owed.len())
            && (self.owed == other.owed || self.owed.iter().all(|route| other.owed.contains(route)))
    }
}
