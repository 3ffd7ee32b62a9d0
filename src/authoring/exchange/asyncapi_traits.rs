//! A message with its traits applied.

use serde_json::{Map, Value};

use super::{Documents, Notes, references::follow};

/// Values that are merged as by JSON Merge Patch, each over those before it. Members are merged only when asked for,
/// since schemas may refer to themselves.
pub(super) struct Merged<'d> {
    documents: &'d Documents,
    layers: Vec<&'d Value>,
}

impl<'d> Merged<'d> {
    /// A later trait overrides an earlier one. In version 2 the traits override the message, and in 3 the reverse.
    pub fn message(documents: &'d Documents, message: &'d Value, is_version_2: bool, notes: &mut Notes) -> Self {
        let traits = message["traits"].as_array().into_iter().flatten().map(|one| follow(documents, one, notes));
        let mut layers: Vec<_> = traits.filter(|one| one.is_object()).collect();
        layers.insert(if is_version_2 { 0 } else { layers.len() }, message);
        Self { documents, layers }
    }

    pub fn member(&self, key: &str, notes: &mut Notes) -> Self {
        self.map(|layer| layer.get(key), notes)
    }

    /// Each layer's schema, which version 3 may put beside its `schemaFormat`.
    pub fn schema(&self, notes: &mut Notes) -> Self {
        self.map(|layer| if layer.get("schemaFormat").is_some() { layer.get("schema") } else { Some(layer) }, notes)
    }

    fn map(&self, part: impl Fn(&'d Value) -> Option<&'d Value>, notes: &mut Notes) -> Self {
        let mut layers: Vec<&Value> = Vec::new();
        for written in self.layers.iter().filter_map(|layer| part(layer)) {
            let value = follow(self.documents, written, notes);
            // A reference that cannot be followed is no null, which would delete.
            if value.is_null() && !written.is_null() {
                continue;
            }
            if !value.is_object() || layers.last().is_some_and(|below| !below.is_object()) {
                layers.clear();
            }
            layers.push(value);
        }
        Self { documents: self.documents, layers }
    }

    /// The layer that overrides the others, which is the whole result unless it is an object.
    pub fn top(&self) -> &'d Value {
        self.layers.last().copied().unwrap_or(&Value::Null)
    }

    /// The result, for a value that has no references within.
    pub fn to_value(&self) -> Value {
        let mut merged = self.layers.first().map_or(Value::Null, |first| (*first).clone());
        self.layers.iter().skip(1).for_each(|layer| patch(&mut merged, layer));
        merged
    }
}

fn patch(target: &mut Value, changes: &Value) {
    let Value::Object(changes) = changes else { return target.clone_from(changes) };
    let mut members = if let Value::Object(members) = target.take() { members } else { Map::new() };
    for (key, change) in changes {
        match change {
            Value::Null => drop(members.shift_remove(key)),
            _ => patch(members.entry(key).or_insert(Value::Null), change),
        }
    }
    *target = members.into();
}
