//! What the core asks of registries, and what the edge answers.

use std::{fmt, sync::Arc};

use serde::{Serialize, Serializer};

use super::{Format, Identity, Schema, Subject, scalar};
use crate::ids::{Digest, excerpt};

/// One question to one registry.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct SchemaRef {
    /// Its place among the configured registries.
    pub registry: usize,
    pub question: Question,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Question {
    /// An id of the Confluent API, in the registry's own context unless another is given.
    Id(u32, Option<Arc<str>>),
    Guid([u8; 16]),
    Version(Arc<str>, u32),
    // Apicurio's own names for a schema.
    GlobalId(u64),
    ContentId(u64),
    ContentHash(Arc<str>),
    Artifact(Arc<Artifact>),
    /// AWS Glue's id of a schema version.
    GlueVersion([u8; 16]),
    /// All of these versions that exist. Answered by `Answer::Versions`.
    Versions(Arc<Subject>),
    /// Whether a schema is one of these versions. Answered by `Answer::Listed`.
    Lists(Arc<Subject>, Arc<Identity>),
    /// The subjects that the schema of this question stands under. Answered by `Answer::Subjects`.
    Subjects(Arc<Question>),
    /// The id of a route's schema, which is registered if it has none. Answered by `Answer::Registered`.
    Registration(Arc<RouteSchema>),
    /// The same, with nothing written. `Answer::Missing` says that the registry would take the schema.
    Prospect(Arc<RouteSchema>),
}

/// A schema that a route writes with, under its subject.
#[derive(Debug)]
pub struct RouteSchema {
    pub subject: String,
    pub format: Format,
    pub text: String,
    pub may_register: bool,
    /// Of all the above, so that no record pays for comparing the text.
    digest: Digest,
}

impl RouteSchema {
    pub fn new(subject: String, format: Format, text: String, may_register: bool) -> Self {
        let digest = Digest::of_parts([subject.as_bytes(), text.as_bytes(), &[may_register.into()]]);
        Self { subject, format, text, may_register, digest }
    }
}

impl PartialEq for RouteSchema {
    fn eq(&self, other: &Self) -> bool {
        self.digest == other.digest
    }
}

impl Eq for RouteSchema {}

impl std::hash::Hash for RouteSchema {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        state.write(&self.digest.0[..8]);
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Artifact {
    pub group: String,
    pub id: String,
    pub version: String,
}

/// What names a route's schema in a copy's frame. In JSON it is a number, or a UUID's text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SchemaId {
    Confluent(u32),
    Glue([u8; 16]),
}

impl SchemaId {
    pub fn question(self) -> Question {
        match self {
            Self::Confluent(id) => Question::Id(id, None),
            Self::Glue(id) => Question::GlueVersion(id),
        }
    }
}

impl Serialize for SchemaId {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Confluent(id) => serializer.serialize_u32(*id),
            Self::Glue(id) => serializer.serialize_str(&scalar::uuid(id)),
        }
    }
}

#[derive(Clone)]
pub enum Answer {
    Schema(Arc<Schema>),
    /// Newest first.
    Versions(Arc<[Arc<Schema>]>),
    /// The version that it is.
    Listed(u32),
    /// In order, and at least one.
    Subjects(Arc<[String]>),
    Registered(SchemaId),
    /// The registry will not have a route's schema. The text is a whole clause.
    Refused(Arc<str>),
    /// The registry itself says no, or holds a schema that cannot be used. The text is a whole clause.
    Missing(Arc<str>),
    /// The registry gave no answer of its own. The text is a whole clause.
    Unavailable(Arc<str>),
}

/// The answers that the edge has at hand. It never blocks.
pub trait SchemaSource {
    /// None if it has to be fetched first.
    fn answer(&self, wanted: &SchemaRef) -> Option<Answer>;
}

/// For deciding with no registry at all.
pub struct NoSchemas;

impl SchemaSource for NoSchemas {
    fn answer(&self, wanted: &SchemaRef) -> Option<Answer> {
        Some(Answer::Unavailable(format!("no registry is at hand to ask for {}", wanted.question).into()))
    }
}

/// Whether a name that a producer chose can be one step of a request's path.
pub fn is_askable(name: &str) -> bool {
    (1..=512).contains(&name.len())
        && !name.contains(char::is_control)
        && !name.split(['/', '\\']).any(|step| matches!(step, "." | ".."))
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Id(id, None) => write!(f, "schema id {id}"),
            Self::Id(id, Some(context)) => write!(f, "schema id {id} in context {}", excerpt(context)),
            Self::Guid(guid) => write!(f, "schema GUID {}", scalar::uuid(guid)),
            Self::Version(subject, version) => write!(f, "{} version {version}", excerpt(subject)),
            Self::GlobalId(id) => write!(f, "global id {id}"),
            Self::ContentId(id) => write!(f, "content id {id}"),
            Self::ContentHash(hash) => write!(f, "content hash {}", excerpt(hash)),
            Self::Artifact(artifact) => {
                let Artifact { group, id, version } = &**artifact;
                write!(f, "artifact {}/{} version {}", excerpt(group), excerpt(id), excerpt(version))
            }
            Self::GlueVersion(id) => write!(f, "schema version id {}", scalar::uuid(id)),
            Self::Versions(subject) | Self::Lists(subject, _) => subject.fmt(f),
            Self::Subjects(schema) => write!(f, "subject for {schema}"),
            Self::Registration(schema) | Self::Prospect(schema) => {
                write!(f, "this {} schema under the subject {}", schema.format.short_name(), excerpt(&schema.subject))
            }
        }
    }
}

impl fmt::Display for SchemaRef {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.question.fmt(f)
    }
}
