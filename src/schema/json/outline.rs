//! Which paths a JSON Schema describes. Where it says nothing of an object's members, any path is taken to be there.

use std::collections::HashSet;

use serde_json::Value as Json;
use url::Url;

use super::documents::{Documents, Part};
use crate::schema::Step;

pub(super) struct Outline<'a>(pub &'a Documents);

impl<'a> Outline<'a> {
    pub fn has(&self, root: &Url, steps: &[Step]) -> bool {
        let Some(schema) = self.0.get(root) else { return true };
        let mut reached = vec![(schema, root.clone())];
        for step in steps {
            let Some(children) = self.children(reached, step) else { return true };
            if let Step::Select { member, .. } = step
                && self.children(children.clone(), &Step::Member(member.clone())).is_some_and(|found| found.is_empty())
            {
                return false;
            }
            if children.is_empty() {
                return false;
            }
            reached = children;
        }
        true
    }

    /// The subschemas one step further down. None if anything may be there.
    fn children(&self, parts: Vec<Part<'a>>, step: &Step) -> Option<Vec<Part<'a>>> {
        let (mut children, mut describes, mut typed, mut may_hold) = (Vec::new(), false, false, false);
        for (schema, base) in self.expand(parts)? {
            let (kind, found): (_, Vec<&Json>) = if let Step::Member(name) = step {
                describes |= schema.get("properties").is_some() || schema["additionalProperties"] == false;
                let patterned = schema["patternProperties"].as_object().into_iter().flat_map(|all| all.values());
                let others = schema.get("additionalProperties").filter(|others| **others != false);
                match schema["properties"].get(name) {
                    Some(named) => ("object", vec![named]),
                    None => ("object", patterned.chain(others).collect()),
                }
            } else {
                ("array", ["items", "prefixItems"].iter().flat_map(|key| one_or_many(schema.get(key))).collect())
            };
            typed |= schema.get("type").is_some();
            may_hold |= one_or_many(schema.get("type")).iter().any(|own| own == kind);
            children.extend(found.into_iter().map(|child| (child, base.clone())));
        }
        (!children.is_empty() || describes || (typed && !may_hold)).then_some(children)
    }

    /// These, with all that apply in the same place. None if a reference cannot be followed.
    fn expand(&self, mut pending: Vec<Part<'a>>) -> Option<Vec<Part<'a>>> {
        let (mut all, mut seen) = (Vec::new(), HashSet::new());
        while let Some((schema, base)) = pending.pop() {
            if !seen.insert(std::ptr::from_ref(schema)) {
                continue;
            }
            if let Some(target) = schema["$ref"].as_str() {
                pending.push(self.0.follow(&base, target)?);
            }
            pending.extend(applied(schema).map(|part| (part, base.clone())));
            all.push((schema, base));
        }
        Some(all)
    }
}

/// The subschemas that describe the same value as the schema that holds them.
pub(super) fn applied(schema: &Json) -> impl Iterator<Item = &Json> {
    let combined = ["allOf", "anyOf", "oneOf", "if", "then", "else"].map(|key| one_or_many(schema.get(key)));
    let dependent = ["dependentSchemas", "dependencies"].into_iter().filter_map(|key| schema[key].as_object());
    combined.into_iter().flatten().chain(dependent.flat_map(|all| all.values()))
}

pub(super) fn one_or_many(json: Option<&Json>) -> &[Json] {
    json.map_or(&[], |json| json.as_array().map_or(std::slice::from_ref(json), Vec::as_slice))
}
