use std::{
    fmt,
    sync::{
        Arc,
        atomic::{AtomicU64, Ordering},
    },
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Schema, Subject};

/// A schema that a mapping's events may use: a registry's subject, or a file of the catalog.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AllowedSchema {
    /// A name under the config's `schemaRegistries`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub schema_registry: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub subject: Option<String>,
    /// `7`, `[7, 8]` or `">=7"`.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub version: Option<serde_json::Value>,
    /// A JSON Schema, `.avsc` or `.proto` file, by its path from the catalog's folder.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    /// The `dataschema` by which events name this schema.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dataschema: Option<String>,
    /// For Protobuf, the one message type that is allowed. A payload that does not tell its type is read as this one,
    /// or else as the file's first.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub message: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Validation {
    /// A payload that breaks its schema is dead-lettered.
    #[default]
    Enforce,
    /// It is routed, counted and logged.
    Warn,
    /// Check which schema it is, and skip the payload.
    Identity,
}

/// A mapping's `allowedSchemas`, compiled. Cheap to clone. The default names none.
#[derive(Clone, Default)]
pub struct Allowed(Option<Arc<Entries>>);

struct Entries {
    all: Vec<Entry>,
    decodes: bool,
    context: Option<Arc<str>>,
}

pub struct Entry {
    pub schemas: Schemas,
    pub dataschema: Option<String>,
    pub message: Option<String>,
    /// The serials of schemas that were found to be among these, which spares asking for each event.
    admitted: [AtomicU64; 8],
}

pub enum Schemas {
    File(Arc<Schema>),
    Registered { registry: String, subject: Arc<Subject> },
}

impl Allowed {
    pub(super) fn new(all: Vec<Entry>) -> Self {
        let context = all.iter().find_map(|entry| entry.subject()?.context()).map(Arc::from);
        let may_be_bare = |entry: &Entry| entry.file().map_or(entry.dataschema.is_some(), |file| file.is_binary());
        let decodes = context.is_some() || all.iter().any(may_be_bare);
        Self((!all.is_empty()).then(|| Arc::new(Entries { all, decodes, context })))
    }

    /// Whether a payload may be readable only with these: Avro or Protobuf that names no schema itself, or whose id
    /// belongs to the context of their subject.
    pub fn decodes(&self) -> bool {
        self.0.as_ref().is_some_and(|entries| entries.decodes)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn entries(&self) -> &[Entry] {
        self.0.as_ref().map_or(&[], |entries| &entries.all)
    }

    /// The entries that have this `dataschema`.
    pub(super) fn listing(&self, dataschema: &str) -> impl Iterator<Item = &Entry> + Clone {
        self.entries().iter().filter(move |entry| entry.dataschema.as_deref() == Some(dataschema))
    }

    pub(super) fn context(&self) -> Option<&Arc<str>> {
        self.0.as_ref()?.context.as_ref()
    }

    pub(super) fn is(&self, other: &Self) -> bool {
        std::ptr::eq(self.entries(), other.entries())
    }
}

impl Entry {
    pub(super) fn new(schemas: Schemas, dataschema: Option<String>, message: Option<String>) -> Self {
        Self { schemas, dataschema, message, admitted: Default::default() }
    }

    pub fn file(&self) -> Option<&Arc<Schema>> {
        match &self.schemas {
            Schemas::File(schema) => Some(schema),
            Schemas::Registered { .. } => None,
        }
    }

    pub fn subject(&self) -> Option<&Arc<Subject>> {
        match &self.schemas {
            Schemas::File(_) => None,
            Schemas::Registered { subject, .. } => Some(subject),
        }
    }

    pub(super) fn has_admitted(&self, schema: &Schema) -> bool {
        self.slot(schema).load(Ordering::Relaxed) == schema.serial
    }

    pub(super) fn admit(&self, schema: &Schema) {
        self.slot(schema).store(schema.serial, Ordering::Relaxed);
    }

    fn slot(&self, schema: &Schema) -> &AtomicU64 {
        &self.admitted[schema.serial as usize % self.admitted.len()]
    }
}

impl fmt::Display for Entry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.schemas {
            Schemas::File(schema) => f.write_str(&schema.label)?,
            Schemas::Registered { registry, subject } => write!(f, "{subject} of {registry}")?,
        }
        self.message.iter().try_for_each(|message| write!(f, ", message {message}"))?;
        self.dataschema.iter().try_for_each(|name| write!(f, " as `{name}`"))
    }
}

impl fmt::Display for Allowed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries: Vec<_> = self.entries().iter().map(Entry::to_string).collect();
        f.write_str(&crate::ids::excerpt(&entries.join("; ")))
    }
}
