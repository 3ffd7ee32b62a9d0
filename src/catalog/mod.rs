//! The records that an authority keeps, and how they are read from a catalog's files.

mod capability;
mod concept;
mod content;
mod diagnostic;
mod folder;
mod format;
mod mapping;
mod personal;
mod prefixes;
mod property;
mod references;
mod test_case;
mod written;
mod yaml;

pub use capability::{Capability, Conformance};
pub use concept::{Concept, Kind, Status};
pub use content::Content;
pub use diagnostic::{Diagnostic, Diagnostics, Fault, Place, Source};
pub use folder::{Folder, inner_path};
pub use format::LATEST_FORMAT;
pub use mapping::{Effect, EventRelation, Link, LinkRelation, Mapping, Relation, Wrapper};
pub use personal::{BoundPart, fields_of_parts, only, personal_fields};
pub use prefixes::{MAX_ID_BYTES, expand_concept, expand_pattern, prefix_faults};
pub use property::{DECIMAL_PATTERN, Decimals, Hasher, Property};
pub use references::{Reference, Role};
pub use test_case::{Expectation, TestCase};
pub use written::{Catalog, CatalogFile, Site, Written};
pub use yaml::{Node, Shape, Style, read_json};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// One value, or a list of them.
#[derive(Clone, Debug, PartialEq, Serialize, JsonSchema)]
#[serde(untagged)]
pub enum OneOrMany<T> {
    One(T),
    Many(Vec<T>),
}

impl<T> OneOrMany<T> {
    pub fn as_slice(&self) -> &[T] {
        match self {
            Self::One(one) => std::slice::from_ref(one),
            Self::Many(many) => many,
        }
    }

    pub fn as_mut_slice(&mut self) -> &mut [T] {
        match self {
            Self::One(one) => std::slice::from_mut(one),
            Self::Many(many) => many,
        }
    }

    pub fn is_empty(&self) -> bool {
        self.as_slice().is_empty()
    }
}

impl<T> Default for OneOrMany<T> {
    fn default() -> Self {
        Self::Many(Vec::new())
    }
}

// Not derived: an untagged enum would hide why the value is wrong.
impl<'de, T: serde::de::DeserializeOwned> Deserialize<'de> for OneOrMany<T> {
    fn deserialize<D: serde::Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match serde_json::Value::deserialize(deserializer)? {
            list @ serde_json::Value::Array(_) => serde_json::from_value(list).map(Self::Many),
            one => serde_json::from_value(one).map(Self::One),
        }
        .map_err(serde::de::Error::custom)
    }
}

/// For `skip_serializing_if`: a default is left out, so that it plays no part in a digest.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
