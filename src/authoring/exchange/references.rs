//! Reading schemas through their `$ref`s.

use std::collections::{BTreeMap, HashSet};

use serde_json::Value;

use super::{Documents, Notes, documents::LEADS_NOWHERE};

/// What a value refers to, or the value itself. Null, with a note, if the reference cannot be followed.
pub(super) fn follow<'d>(documents: &'d Documents, mut value: &'d Value, notes: &mut Notes) -> &'d Value {
    const MAX_HOPS: usize = 32;
    for _ in 0..MAX_HOPS {
        let Some(reference) = value["$ref"].as_str() else { return value };
        match documents.resolve(reference) {
            Ok(target) => value = target,
            Err(note) => {
                notes.add(note, reference);
                return &Value::Null;
            }
        }
    }
    notes.add(LEADS_NOWHERE, value["$ref"].as_str().unwrap_or_default());
    &Value::Null
}

/// A schema's `properties`, those of its `allOf` too: each name and schema, and whether it is required.
pub(super) fn members<'d>(
    documents: &'d Documents,
    schema: &'d Value,
    notes: &mut Notes,
) -> Vec<(&'d str, &'d Value, bool)> {
    let schema = follow(documents, schema, notes);
    let parts: Vec<_> = schema["allOf"]
        .as_array()
        .into_iter()
        .flatten()
        .map(|part| follow(documents, part, notes))
        .chain([schema])
        .collect();
    let required: HashSet<_> =
        parts.iter().filter_map(|part| part["required"].as_array()).flatten().filter_map(Value::as_str).collect();
    let properties = parts.iter().filter_map(|part| part["properties"].as_object()).flatten();
    // Where parts define one member, the one that says more counts, as with an envelope's `type` and `data`.
    let says_more = |member: &Value| {
        ["const", "enum", "properties", "allOf", "$ref", "x-concept"].iter().any(|key| member.get(key).is_some())
    };
    let mut by_name = BTreeMap::new();
    for (name, member) in properties {
        let kept = by_name.entry(name.as_str()).or_insert(member);
        if says_more(member) || !says_more(kept) {
            *kept = member;
        }
    }
    by_name.into_iter().map(|(name, member)| (name, member, required.contains(name))).collect()
}

/// What a schema allows besides null, and whether it allows null in this way: `anyOf: [X, {type: null}]`.
pub(super) fn besides_null<'d>(documents: &'d Documents, schema: &'d Value, notes: &mut Notes) -> (&'d Value, bool) {
    let choices = schema["anyOf"].as_array().or(schema["oneOf"].as_array()).into_iter().flatten();
    let (nulls, others): (Vec<_>, Vec<_>) = choices.partition(|choice| choice["type"] == "null");
    (if let [one] = others[..] { follow(documents, one, notes) } else { schema }, !nulls.is_empty())
}
