use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use super::{OneOrMany, Property, is_default, property::object_schema};
use crate::{
    expr::Field,
    ids::{ConceptId, Digest},
    schema::{AllowedSchema, Path, Step},
};

/// A meaning that never changes. A new meaning gets a new id.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Concept {
    pub id: ConceptId,
    /// A short code, such as `event.conversation-archived`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub notation: Option<String>,
    pub kind: Kind,
    pub status: Status,
    /// Its name in each language.
    #[serde(default, skip_serializing_if = "is_default")]
    pub labels: BTreeMap<String, String>,
    /// What it means, in each language.
    #[serde(default, skip_serializing_if = "is_default")]
    pub definition: BTreeMap<String, String>,
    /// Reviewed ways of saying it, which the resolver takes as exact.
    #[serde(default, skip_serializing_if = "is_default")]
    pub expressions: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub examples: BTreeMap<String, Vec<String>>,
    /// Phrases that look like it and mean something else.
    #[serde(default, skip_serializing_if = "is_default")]
    pub hard_negatives: BTreeMap<String, Vec<String>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub semantic_constraints: SemanticConstraints,
    #[serde(default, skip_serializing_if = "is_default")]
    pub relations: Relations,
    /// The normalized payload.
    #[serde(default, skip_serializing_if = "is_default")]
    pub properties: BTreeMap<String, Property>,
    /// Consumers rely on its properties: `sign` refuses a breaking change without a higher `recordRevision`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub contract: bool,
    /// Applies to mappings that name none.
    #[serde(default, skip_serializing_if = "is_default")]
    pub allowed_schemas: Vec<AllowedSchema>,
    /// Any keys. `recordRevision` has to rise when a stable concept's definition is reworded, or its contract is broken.
    #[serde(default, skip_serializing_if = "is_default")]
    pub governance: Option<Box<Map<String, Value>>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub provenance: Option<Box<Map<String, Value>>>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub annotations: Option<Box<Map<String, Value>>>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Action,
    Entity,
    Event,
    State,
    Predicate,
    Effect,
    Risk,
    Property,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Status {
    /// Reaches read-only routes alone.
    Draft,
    Stable,
    Deprecated,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct SemanticConstraints {
    #[serde(skip_serializing_if = "OneOrMany::is_empty")]
    pub does_not_imply: OneOrMany<ConceptId>,
}

/// Claims about other concepts. `exactMatch`, `closeMatch` and `incompatible` go both ways.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Relations {
    #[serde(skip_serializing_if = "OneOrMany::is_empty")]
    pub broader: OneOrMany<ConceptId>,
    #[serde(skip_serializing_if = "OneOrMany::is_empty")]
    pub narrower: OneOrMany<ConceptId>,
    #[serde(skip_serializing_if = "OneOrMany::is_empty")]
    pub exact_match: OneOrMany<ConceptId>,
    #[serde(skip_serializing_if = "OneOrMany::is_empty")]
    pub close_match: OneOrMany<ConceptId>,
    #[serde(skip_serializing_if = "OneOrMany::is_empty")]
    pub incompatible: OneOrMany<ConceptId>,
    #[serde(skip_serializing_if = "OneOrMany::is_empty")]
    pub superseded_by: OneOrMany<ConceptId>,
}

impl Relations {
    /// Every claim, as the relation and its other end.
    pub fn iter(&self) -> impl Iterator<Item = (super::LinkRelation, &ConceptId)> {
        use super::LinkRelation::*;
        [
            (Broader, &self.broader),
            (Narrower, &self.narrower),
            (ExactMatch, &self.exact_match),
            (CloseMatch, &self.close_match),
            (Incompatible, &self.incompatible),
            (SupersededBy, &self.superseded_by),
        ]
        .into_iter()
        .flat_map(|(relation, others)| others.as_slice().iter().map(move |other| (relation, other)))
    }
}

impl Concept {
    pub fn is_contract(&self) -> bool {
        self.contract || self.properties.values().any(Property::states_encoding)
    }

    /// In English, or else in the first language that it has.
    pub fn main_definition(&self) -> Option<&str> {
        self.definition.get("en").or(self.definition.values().next()).map(String::as_str)
    }

    /// The JSON Schema of its normalized payload. It rests on the properties alone, so better labels leave it as it is.
    pub fn payload_schema(&self) -> Value {
        let draft = ("$schema".to_owned(), json!("https://json-schema.org/draft/2020-12/schema"));
        [draft].into_iter().chain(object_schema(&self.properties)).collect()
    }

    /// The property that `property.NAME` with this path starts at, and the path into it. A name may have dots.
    pub fn property_at<'c, 'p>(&'c self, name: &str, path: &'p Path) -> Option<(&'c str, &'c Property, &'p [Step])> {
        let whole = (!path.0.is_empty()).then(|| self.properties.get_key_value(&format!("{name}{}", path.steps())));
        match whole.flatten() {
            Some((name, property)) => Some((name, property, &[])),
            None => self.properties.get_key_value(name).map(|(name, property)| (&**name, property, &path.0[..])),
        }
    }

    /// Whether a field is a property that this concept lacks, or a part that the property lacks.
    pub fn lacks(&self, field: &Field) -> bool {
        let Field::Property(name, path) = field else { return false };
        self.property_at(name, path).is_none_or(|(_, property, steps)| property.at(steps).is_none())
    }

    /// The `dataschema` of its normalized events: the digest of `payload_schema` in RFC 8785 form.
    pub fn dataschema(&self) -> String {
        format!("urn:semroute:schema:{}", Digest::of_json(&self.payload_schema()).hex())
    }
}
