//! The changes to a concept's properties on which a consumer of the earlier ones may fail.

use std::collections::BTreeMap;

use crate::{
    catalog::{Concept, Property},
    ids::excerpt,
};

/// A clause for each. A property that is renamed counts as removed.
pub fn breaking_changes(before: &Concept, after: &Concept) -> Vec<String> {
    let mut changes = Vec::new();
    compare("", &before.properties, &after.properties, &mut changes);
    changes
}

fn compare(
    parent: &str,
    before: &BTreeMap<String, Property>,
    after: &BTreeMap<String, Property>,
    changes: &mut Vec<String>,
) {
    for (name, old) in before {
        let path = format!("{parent}{}", excerpt(name));
        let Some(new) = after.get(name) else {
            changes.push(format!("`{path}` is removed or renamed"));
            continue;
        };
        let (old_type, new_type) = (exact_type(old), exact_type(new));
        if old_type != new_type {
            changes.push(format!("`{path}` changes its type from {old_type} to {new_type}"));
            continue;
        }
        match (old.required, new.required) {
            (false, true) => changes.push(format!("`{path}` is newly required")),
            (true, false) => changes.push(format!("`{path}` is no longer required, so it may be absent")),
            _ => {}
        }
        if let Some(number) = old.number.filter(|number| new.number != Some(*number)) {
            changes.push(format!("`{path}` loses its number {number}"));
        }
        compare(&format!("{path}."), old.members(), new.members(), changes);
    }
    let required = after.iter().filter(|(name, new)| new.required && !before.contains_key(*name));
    changes.extend(required.map(|(name, _)| format!("`{parent}{}` is new and required", excerpt(name))));
}

/// Avro reads a decimal by its precision and scale, so those are part of its type.
fn exact_type(property: &Property) -> String {
    let innermost = std::iter::successors(Some(property), |one| one.items.as_deref()).last().unwrap_or(property);
    let digits = innermost.precision.zip(innermost.scale).map(|(precision, scale)| format!("({precision}, {scale})"));
    property.type_name() + &digits.unwrap_or_default()
}
