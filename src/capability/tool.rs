use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};

use super::Signature;
use crate::ids::{ConceptId, Digest, Invalid, excerpt};

/// An MCP tool, an A2A skill or an OpenAPI operation, as its provider lists it.
#[derive(Clone, Debug)]
pub struct Tool {
    pub provider: String,
    pub name: String,
    pub description: String,
    pub input_schema: Value,
    /// What a signed record pins it by. The name plays no part, so a renamed tool keeps its digest.
    pub digest: Digest,
    /// The signature that it declares itself, or why that cannot be read.
    pub declared: Option<Result<Signature, Invalid>>,
    /// Whether its provider has `trustDeclared`.
    pub trusted: bool,
    /// Why semroute could not call it, whatever it does.
    pub flaw: Option<String>,
}

impl Tool {
    pub fn new(name: &str, description: &str, input_schema: Value, declared: Option<&Value>) -> Self {
        Self {
            provider: String::new(),
            name: name.to_owned(),
            description: description.to_owned(),
            digest: Digest::of_json(&json!({"description": description, "inputSchema": input_schema})),
            input_schema,
            declared: declared.map(|signature| {
                Signature::deserialize(signature).map_err(|error| Invalid::new(excerpt(&error.to_string())))
            }),
            trusted: false,
            flaw: None,
        }
    }

    /// The name and schema of each parameter.
    pub fn parameters(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.input_schema["properties"].as_object().into_iter().flatten()
    }

    /// A parameter that the signature names and the input schema has no room for. Many tools would drop it unseen.
    pub fn lacking<'s>(&self, signature: &'s Signature) -> Option<&'s String> {
        let is_open = self.input_schema.get("additionalProperties").is_some_and(|others| *others != false);
        let listed = self.input_schema["properties"].as_object().filter(|_| !is_open)?;
        signature.parameters.keys().find(|name| !listed.contains_key(*name))
    }

    /// The concepts that its input schema gives in `x-concept`.
    pub fn parameter_concepts(&self) -> BTreeMap<String, ConceptId> {
        self.parameters()
            .filter_map(|(name, schema)| Some((name.clone(), schema["x-concept"].as_str()?.into())))
            .collect()
    }
}
