//! What a tool says that it does, and what a caller asks of one.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::{
    catalog::{Capability, Conformance},
    ids::{ConceptId, Invalid, Prefixes, invalid},
    policy::Risk,
};

/// What a tool has to do, whatever it is called.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Requirement {
    pub action: ConceptId,
    pub object: ConceptId,
    /// Effects that the tool has to state.
    #[serde(default)]
    pub effects: Vec<ConceptId>,
    /// Effects that the tool has to state that it never has. Saying nothing of one is not enough.
    #[serde(default)]
    pub excludes: Vec<ConceptId>,
    /// Demand passing conformance evidence: `true` for any profile, or the profile's name.
    #[serde(default)]
    pub conformance: Evidence,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(untagged, expecting = "expected true, false or the name of a conformance profile")]
pub enum Evidence {
    Any(bool),
    Profile(String),
}

impl Default for Evidence {
    fn default() -> Self {
        Self::Any(false)
    }
}

/// What is wrong with a requirement, and under which of its keys.
#[derive(Debug, thiserror::Error)]
#[error("{key}: {cause}")]
pub struct RequirementError {
    pub key: &'static str,
    pub cause: Invalid,
}

impl Requirement {
    /// Writes the requirement's concepts in full.
    pub fn expand(&mut self, prefixes: &Prefixes) -> Result<(), RequirementError> {
        let concepts = [("action", &mut self.action), ("object", &mut self.object)]
            .into_iter()
            .chain(self.effects.iter_mut().map(|effect| ("effects", effect)))
            .chain(self.excludes.iter_mut().map(|effect| ("excludes", effect)));
        for (key, concept) in concepts {
            if concept.as_str().ends_with('*') {
                return Err(RequirementError {
                    key,
                    cause: "a requirement names each concept exactly, without `*`".into(),
                });
            }
            *concept =
                prefixes.expand(concept.as_str()).map_err(|cause| RequirementError { key, cause })?.as_str().into();
        }
        match self.effects.iter().find(|effect| self.excludes.contains(effect)) {
            Some(both) => {
                Err(RequirementError { key: "excludes", cause: invalid!("{both} is both required and excluded") })
            }
            None => Ok(()),
        }
    }
}

/// What a tool does, from a signed record or from the tool itself. Providers may add keys of their own.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Signature {
    pub action: ConceptId,
    pub object: ConceptId,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub effects: Vec<ConceptId>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub excludes: Vec<ConceptId>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risk: Option<String>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub conformance: Option<Conformance>,
    /// The concept of each parameter.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub parameters: BTreeMap<String, ConceptId>,
}

impl Signature {
    /// A tool that states no risk is taken to change state. One that names no known risk gives none.
    pub fn stated_risk(&self) -> Option<Risk> {
        let Some(written) = &self.risk else { return Some(Risk::StateChanging) };
        let last = written.rsplit(['/', ':', '#']).next()?;
        [Risk::ReadOnly, Risk::StateChanging, Risk::Destructive].into_iter().find(|risk| risk.code() == last)
    }
}

impl From<&Capability> for Signature {
    fn from(record: &Capability) -> Self {
        Self {
            action: record.action.clone(),
            object: record.object.clone(),
            effects: record.effects.clone(),
            excludes: record.excludes.clone(),
            risk: record.risk.clone(),
            conformance: record.conformance.clone(),
            parameters: record.parameters.clone(),
        }
    }
}
