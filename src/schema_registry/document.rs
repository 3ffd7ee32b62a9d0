use serde::{Deserialize, Serialize};

use crate::schema::{Artifact, Format, Identity, Reference, SchemaId, parse_uuid};

/// A registry's answer about one schema, and the format of a file in a schema directory.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Document {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub version: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub id: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub guid: Option<String>,
    /// Glue's id, which no other version has in any registry.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_version_id: Option<String>,
    /// Apicurio's other id, which its Confluent API does not tell.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub global_id: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema_type: Option<Format>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub references: Option<Vec<Reference>>,
    pub schema: String,
    /// Where Apicurio's own API has each of the references, if that API gave this document.
    #[serde(skip)]
    pub artifacts: Vec<Artifact>,
}

impl Document {
    pub fn references(&self) -> &[Reference] {
        self.references.as_deref().unwrap_or_default()
    }

    pub fn identity(&self) -> Identity {
        Identity::new(&self.schema, self.references(), self.id, self.unique_id())
    }

    pub fn unique_id(&self) -> Option<&str> {
        self.guid.as_deref().or(self.schema_version_id.as_deref())
    }

    pub fn glue_id(&self) -> Option<[u8; 16]> {
        parse_uuid(self.schema_version_id.as_deref()?)
    }

    pub fn id_in_frames(&self) -> Option<SchemaId> {
        self.glue_id().map(SchemaId::Glue).or(self.id.map(SchemaId::Confluent))
    }
}

/// Why there is no document.
#[derive(Clone, Debug)]
pub enum Refusal {
    /// The registry itself says that it has none.
    Missing,
    /// It has one that cannot be used.
    Unusable(String),
    /// Anything else, which says nothing about the schema.
    Unavailable(String),
}

pub type Fetched<T> = Result<T, Refusal>;

/// Makes a missing thing none.
pub fn optional<T>(fetched: Fetched<T>) -> Fetched<Option<T>> {
    match fetched {
        Err(Refusal::Missing) => Ok(None),
        other => other.map(Some),
    }
}

/// A subject's context, if it is not the default one, and its name there.
pub fn split_context(subject: &str) -> (Option<&str>, &str) {
    match subject.strip_prefix(':').and_then(|rest| rest.split_once(':')) {
        Some((".", name)) => (None, name),
        Some((context, name)) if context.starts_with('.') => (Some(context), name),
        _ => (None, subject),
    }
}

/// A subject's name in this context, unless it states its own.
pub fn qualified(subject: &str, context: Option<&str>) -> String {
    match context {
        Some(context) if !subject.starts_with(":.") => format!(":{context}:{subject}"),
        _ => subject.to_owned(),
    }
}
