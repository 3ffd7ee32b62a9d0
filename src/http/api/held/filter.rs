//! Which entries a request is about.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::{
    holding::Summary,
    http::api::{
        page::{Cursor, Limit},
        words::Words,
    },
    ids::{Digest, Reason},
};

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Selection {
    reason: Option<Reason>,
    /// The event's `type`.
    #[serde(rename = "type")]
    event_type: Option<String>,
    /// The input topic.
    topic: Option<String>,
    /// The trigger that a dead letter is owed to.
    trigger: Option<String>,
    /// The `cause` of an item in the list of causes.
    cause: Option<String>,
    /// Words that all occur in the reason, type, topic or trigger.
    q: Option<String>,
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

/// It takes all of a cause's entries, or none.
#[derive(Clone, Default, PartialEq)]
pub struct Filter {
    reason: Option<Reason>,
    event_type: Option<String>,
    topic: Option<String>,
    trigger: Option<String>,
    cause: Option<String>,
    words: Words,
}

impl Selection {
    pub fn filter(&self) -> Filter {
        Filter {
            reason: self.reason,
            event_type: self.event_type.clone(),
            topic: self.topic.clone(),
            trigger: self.trigger.clone(),
            cause: self.cause.clone(),
            words: Words::of(self.q.as_deref()),
        }
    }

    pub fn split(self) -> (Filter, Option<Cursor>, Limit) {
        (self.filter(), self.cursor, self.limit)
    }
}

impl Filter {
    pub fn takes(&self, entry: &Summary) -> bool {
        self.reason.is_none_or(|wanted| wanted.code() == entry.reason)
            && (self.event_type.is_none() || self.event_type == entry.event_type)
            && (self.trigger.is_none() || self.trigger == entry.trigger)
            && self.topic.as_ref().is_none_or(|wanted| wanted == topic_of(entry))
            && self.cause.as_ref().is_none_or(|wanted| *wanted == cause_of(entry))
            && self.words.occur_in(|| key_of(entry).join(" "))
    }
}

pub fn topic_of(entry: &Summary) -> &str {
    entry.origin.split('/').next().unwrap_or_default()
}

/// What the entries of one cause have in common.
pub fn key_of(entry: &Summary) -> [&str; 4] {
    let [event_type, trigger] = [&entry.event_type, &entry.trigger].map(|text| text.as_deref().unwrap_or_default());
    [&entry.reason, event_type, topic_of(entry), trigger]
}

pub fn cause_of(entry: &Summary) -> String {
    Digest::of_parts(key_of(entry).map(str::as_bytes)).hex()[..16].to_owned()
}
