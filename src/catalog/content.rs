use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Capability, Concept, Link, Mapping, Wrapper};
use crate::ids::ConceptId;

/// What a snapshot signs: a catalog's records, with prefixes expanded, each list sorted by id.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, default)]
pub struct Content {
    pub concepts: Vec<Concept>,
    pub mappings: Vec<Mapping>,
    pub links: Vec<Link>,
    pub wrappers: Vec<Wrapper>,
    pub capabilities: Vec<Capability>,
    /// Schema files as text, by their path from the catalog's folder.
    pub schemas: BTreeMap<String, String>,
}

impl Content {
    pub fn concept(&self, id: &ConceptId) -> Option<&Concept> {
        self.concepts.binary_search_by(|concept| concept.id.cmp(id)).ok().map(|place| &self.concepts[place])
    }
}
