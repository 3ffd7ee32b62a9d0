//! The registered schemas that a draft's events were written with.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use crate::schema::{Payload, Registered};

const MAX_SUBJECTS: usize = 20;

/// For each registry, subject and Protobuf message, the versions.
#[derive(Clone, Default)]
pub struct SchemasSeen {
    versions: BTreeMap<(String, String, Option<String>), BTreeSet<u32>>,
    /// Whether an event named no registered schema. A list of the others' would hold it.
    is_partial: bool,
}

impl SchemasSeen {
    pub fn note(&mut self, payload: &Payload<'_>, topic: &str) {
        match payload.registered(topic) {
            Some(Registered { registry, subject, version, message }) if self.versions.len() < MAX_SUBJECTS => {
                self.versions.entry((registry, subject, message)).or_default().insert(version);
            }
            _ => self.is_partial = true,
        }
    }

    /// Entries of `allowedSchemas`.
    pub fn entries(&self) -> Vec<Value> {
        let entry = |((registry, subject, message), versions): (&(_, _, Option<String>), &BTreeSet<u32>)| {
            let version = if versions.len() == 1 { json!(versions.first()) } else { json!(versions) };
            let mut entry = json!({"schemaRegistry": registry, "subject": subject, "version": version});
            message.iter().for_each(|message| entry["message"] = json!(message));
            entry
        };
        self.versions.iter().filter(|_| !self.is_partial).map(entry).collect()
    }
}
