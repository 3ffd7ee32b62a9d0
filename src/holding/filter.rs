use jiff::Timestamp;
use serde::Serialize;

use super::Held;
use crate::{
    ids::{Pattern, Reason},
    record::{Origin, held::Owes},
};

/// Of an entry's id, as a person may shorten it.
const MIN_PREFIX: usize = 8;

/// Which entries a command is about. An empty list allows all.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Filter {
    /// Each is an entry's id or the start of it, an event's id, or an origin, which also names the record's elements.
    pub names: Vec<String>,
    pub reasons: Vec<Reason>,
    pub types: Vec<Pattern>,
    /// Of the origin.
    pub topics: Vec<Pattern>,
    /// Held at this time or later.
    pub since: Option<Timestamp>,
    /// That a dead letter is owed to.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub triggers: Vec<String>,
    #[serde(rename = "noTrigger", skip_serializing_if = "std::ops::Not::not")]
    pub no_trigger: bool,
}

impl Filter {
    pub fn admits(&self, held: &Held<'_>) -> bool {
        let entry = &held.entry;
        let allows = |patterns: &[Pattern], text: Option<&str>| {
            patterns.is_empty() || text.is_some_and(|text| Pattern::any_matches(patterns, text))
        };
        let is_named = |name: &String| {
            entry.event_id == Some(name)
                || (name.len() >= MIN_PREFIX && held.id.starts_with(name))
                || *name == entry.record.origin().text()
                || *name == Origin { element: None, ..entry.record.origin() }.text()
        };
        (self.reasons.is_empty() || self.reasons.iter().any(|reason| reason.code() == entry.reason))
            && allows(&self.types, entry.event_type)
            && allows(&self.topics, Some(entry.record.topic))
            && self.since.is_none_or(|since| held.since.as_second() >= since.as_second())
            && match entry.owes {
                Owes::Trigger(own) => {
                    !self.no_trigger && (self.triggers.is_empty() || self.triggers.iter().any(|name| name == own))
                }
                _ => self.triggers.is_empty(),
            }
            && (self.names.is_empty() || self.names.iter().any(is_named))
    }
}
