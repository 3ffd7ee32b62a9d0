//! The part of the config that decisions rest on.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Dedupe, Order, Personal, Team};
use crate::{
    catalog::OneOrMany,
    expr::{Alternatives, Binding, Field},
    ids::{Pattern, excerpt},
    schema::{Format, Registries},
};

#[derive(Clone, Debug, Default)]
pub struct Settings {
    pub inputs: Vec<Input>,
    pub routes: Vec<Route>,
    pub unrouted: HoldOrSkip,
    pub stale_for: SignedDuration,
    pub registries: Registries,
}

impl Settings {
    /// Why a decision for a record of this topic may not be the router's. An empty name stands for no topic.
    pub fn doubt_about(&self, topic: &str) -> Option<String> {
        match topic {
            _ if self.inputs.is_empty() || self.inputs.iter().any(|input| input.reads(topic)) => None,
            "" => Some(
                "no input topic is given, so no wrapper applies, nor any mapping or authority for certain topics"
                    .into(),
            ),
            _ => Some(format!("the topic {} is no input of this config, so `run` would not read it", excerpt(topic))),
        }
    }
}

/// A topic to read, or all whose names match a pattern.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Input {
    pub topic: Option<String>,
    /// A regular expression. Topics that appear later are picked up.
    pub pattern: Option<TopicPattern>,
    /// The registry that this input's schema ids belong to. Default: the only one.
    pub schema_registry: Option<String>,
    /// The wrapper that makes CloudEvents of its records: `ID` or `AUTHORITY#ID`.
    pub wrap: Option<String>,
    /// While an event is in quarantine, later events of its key wait behind it: `key`, or `{by: BINDING}`.
    #[serde(skip_serializing_if = "Order::is_none")]
    pub order: Order,
    /// Ignore an event that has been sent before.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub dedupe: Option<Dedupe>,
}

impl Input {
    /// Its topic, or its pattern.
    pub fn name(&self) -> &str {
        self.topic.as_deref().or(self.pattern.as_ref().map(|pattern| pattern.written.as_str())).unwrap_or_default()
    }

    /// Those of its `order` and its `dedupe`.
    pub fn bindings(&self) -> impl Iterator<Item = &Binding> {
        self.order.binding().into_iter().chain(self.dedupe.iter().flat_map(|dedupe| &dedupe.by))
    }

    pub fn reads(&self, topic: &str) -> bool {
        self.topic.as_deref() == Some(topic)
            || self.pattern.as_ref().is_some_and(|pattern| pattern.regex.is_match(topic))
    }
}

/// A regular expression that has to match from the start of a topic's name.
#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
#[serde(try_from = "String", into = "String")]
#[schemars(with = "String")]
pub struct TopicPattern {
    written: String,
    regex: regex::Regex,
}

impl TryFrom<String> for TopicPattern {
    type Error = regex::Error;

    fn try_from(written: String) -> Result<Self, regex::Error> {
        Ok(Self { regex: regex::Regex::new(&format!("^(?:{written})"))?, written })
    }
}

impl From<TopicPattern> for String {
    fn from(pattern: TopicPattern) -> Self {
        pattern.written
    }
}

impl PartialEq for TopicPattern {
    fn eq(&self, other: &Self) -> bool {
        self.written == other.written
    }
}

/// Sends the events of some concepts to a topic.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Route {
    pub name: String,
    /// One concept or a list. A final `*` matches any rest.
    pub concept: OneOrMany<Pattern>,
    pub topic: String,
    /// Where `semroute repair` writes the retractions of this route's wrong copies. Default: `TOPIC.retractions`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub retractions: Option<String>,
    #[serde(default)]
    pub risk: Risk,
    /// Weaker matches that a read-only route takes too.
    #[serde(default)]
    pub accept: Vec<Accept>,
    /// What becomes of a match that is too weak for this route.
    #[serde(default)]
    pub inexact: HoldOrSkip,
    #[serde(default, rename = "where")]
    pub filter: Alternatives,
    /// What becomes of an event that `where` cannot judge, for a field that is absent or of another type.
    #[serde(default)]
    pub absent: HoldOrSkip,
    /// Skip records with an earlier original timestamp, so that a new route need not get the held backlog.
    #[serde(default)]
    #[schemars(with = "Option<String>")]
    pub since: Option<Timestamp>,
    #[serde(default)]
    pub payload: OutputPayload,
    #[serde(default)]
    pub mode: OutputMode,
    /// The key to write, as any binding. Default: the input's key.
    #[serde(default)]
    pub key: Option<Binding>,
    /// The Kafka timestamp of the copies, by which their topic's retention counts.
    #[serde(default, skip_serializing_if = "OutputTimestamp::is_original")]
    pub timestamp: OutputTimestamp,
    /// How a normalized payload is written. All but `json` have a schema in a registry, and are in binary mode.
    #[serde(default, skip_serializing_if = "OutputFormat::is_json")]
    pub format: OutputFormat,
    /// The registry for that schema. Default: the only one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema_registry: Option<String>,
    /// Default: `TOPIC-value` for a topic's only route if that names one concept, else `TOPIC-` and the record's name.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// With `false`, the router only looks the schema up, and `semroute schemas register` has to register it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub register: Option<bool>,
    /// The properties that a normalized payload keeps. `a.b` keeps one member of an object. Default: all.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub properties: Option<Vec<String>>,
    /// What becomes of personal properties. Under `omit` or `hash`, a copy has only what is known to be clean.
    #[serde(default, skip_serializing_if = "Personal::is_keep")]
    pub personal: Personal,
    /// The headers to keep. Default: all, or none under `omit` or `hash`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub headers: Option<Vec<String>>,
    /// The extension attributes to keep. Default: all, or none under `omit` or `hash`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub attributes: Option<Vec<String>>,
    /// That of the bounded file which it comes from.
    #[serde(skip_deserializing, skip_serializing_if = "Option::is_none")]
    #[schemars(skip)]
    pub team: Option<Arc<Team>>,
    /// Whether a trigger has `on: retraction` for it, so that its retractions' topic has to exist.
    #[serde(skip)]
    pub are_retractions_read: bool,
}

impl Route {
    pub fn retractions_topic(&self) -> String {
        self.retractions.clone().unwrap_or_else(|| format!("{}.retractions", self.topic))
    }

    /// What its `where` and its `key` read.
    pub fn fields(&self) -> impl Iterator<Item = Field> {
        self.filter.fields().cloned().chain(self.key.iter().flat_map(Binding::fields))
    }

    /// Whether its `concept` lists this one, or has a pattern for it.
    pub fn names(&self, concept: &str) -> bool {
        Pattern::any_matches(self.concept.as_slice(), concept)
    }
}

/// What a route's consumers do, and so how sure a match has to be.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Risk {
    /// Exact matches, draft concepts, and what `accept` adds. Goes on for `staleFor` after a snapshot expires.
    ReadOnly,
    /// Exact matches, also through `declared`, an exact link or an exact replacement.
    #[default]
    StateChanging,
    /// Only an exact mapping to the very concept named. Needs an unexpired revocation list.
    Destructive,
}

impl Risk {
    pub fn code(self) -> &'static str {
        match self {
            Self::ReadOnly => "read-only",
            Self::StateChanging => "state-changing",
            Self::Destructive => "destructive",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Accept {
    /// One close match: the mapping's, or a link's.
    CloseMatch,
    /// Concepts below the one named, at any depth.
    Narrower,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum HoldOrSkip {
    /// Keep the event in quarantine.
    #[default]
    Hold,
    Skip,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OutputPayload {
    #[default]
    Original,
    /// The concept's properties, in the route's `format`.
    Normalized,
    /// The whole payload decoded to JSON, without its framing and `dataschema`.
    Json,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum OutputFormat {
    #[default]
    Json,
    Avro,
    Protobuf,
    /// JSON after the id of its JSON Schema.
    JsonSchema,
}

impl OutputFormat {
    pub fn is_json(&self) -> bool {
        *self == Self::Json
    }

    /// That of its schema, if it has one in a registry.
    pub fn registered(self) -> Option<Format> {
        match self {
            Self::Json => None,
            Self::Avro => Some(Format::Avro),
            Self::Protobuf => Some(Format::Protobuf),
            Self::JsonSchema => Some(Format::Json),
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OutputMode {
    #[default]
    Original,
    Binary,
    Structured,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum OutputTimestamp {
    #[default]
    Original,
    /// The time of writing. The original goes in the header `semroute.timestamp`, in milliseconds.
    Now,
}

impl OutputTimestamp {
    /// The default is not serialized, so a config without the key keeps its `routes_digest`.
    pub fn is_original(&self) -> bool {
        *self == Self::Original
    }
}
