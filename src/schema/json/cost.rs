//! What validating with a schema can cost, worked out before any payload is checked.

use std::collections::HashMap;

use serde_json::Value as Json;
use url::Url;

use super::{
    documents::{Documents, Part},
    outline::{applied, one_or_many},
};
use crate::event::MAX_NESTING;

pub const MAX_LAYERS: usize = 128;
const MAX_COUNTED: usize = 20_000;

pub struct Cost {
    /// How many subschemas can apply inside one another to one value. The validator recurses through them for each
    /// level of a payload.
    pub layers: usize,
    /// For each depth of payload, how many subschemas it can meet with every reference written out, as far as they
    /// were counted. To say why a value fits no alternative, the validator gathers the errors of them all.
    /// None for a schema without alternatives.
    pub unfolded: Option<Vec<usize>>,
}

impl Cost {
    /// None if it has too many layers.
    pub fn of(documents: &Documents, root: &Url) -> Option<Self> {
        let mut pending: Vec<(&Json, &Url)> = documents.distinct();
        let (mut walk, mut objects) = (Walk { documents, named: HashMap::new(), layers: HashMap::new() }, Vec::new());
        while let Some((json, base)) = pending.pop() {
            pending.extend(json.as_array().into_iter().flatten().map(|item| (item, base)));
            let Some(members) = json.as_object() else { continue };
            pending.extend(members.values().map(|member| (member, base)));
            objects.push((json, base));
            for name in ["$id", "id", "$anchor", "$dynamicAnchor"].iter().filter_map(|key| json[key].as_str()) {
                walk.named.entry(last_word(name)).or_insert_with(|| (json, base.clone()));
            }
        }
        let layers = (objects.iter())
            .try_fold(1, |most, (json, base)| Some(walk.layers(&(json, (*base).clone()), 1)?.max(most)))?;
        let has_alternatives = objects.iter().any(|(json, _)| json["anyOf"].is_array() || json["oneOf"].is_array());
        let root = (documents.get(root)?, root.clone());
        Some(Self { layers, unfolded: has_alternatives.then(|| walk.unfold(root)) })
    }
}

struct Walk<'a> {
    documents: &'a Documents,
    /// Subschemas that a reference can name without a pointer.
    named: HashMap<&'a str, Part<'a>>,
    layers: HashMap<*const Json, usize>,
}

impl<'a> Walk<'a> {
    fn layers(&mut self, part: &Part<'a>, above: usize) -> Option<usize> {
        let key = std::ptr::from_ref(part.0);
        if let Some(known) = self.layers.get(&key) {
            return Some(*known);
        }
        if above > MAX_LAYERS {
            return None;
        }
        // The validator enters a cycle once.
        self.layers.insert(key, 0);
        let inner = self.in_place(part);
        let layers = 1 + inner.iter().try_fold(0, |most, own| Some(self.layers(own, above + 1)?.max(most)))?;
        self.layers.insert(key, layers);
        (layers <= MAX_LAYERS).then_some(layers)
    }

    fn unfold(&self, root: Part<'a>) -> Vec<usize> {
        let (mut counts, mut count, mut level) = (Vec::new(), 0, vec![root]);
        while counts.len() <= MAX_NESTING {
            let mut next = Vec::new();
            while let Some(part) = level.pop() {
                count += 1;
                if count + level.len() + next.len() > MAX_COUNTED {
                    return counts;
                }
                level.extend(self.in_place(&part));
                next.extend(one_level_down(part.0).map(|own| (own, part.1.clone())));
            }
            counts.push(count);
            level = next;
        }
        counts
    }

    fn in_place(&self, (schema, base): &Part<'a>) -> Vec<Part<'a>> {
        let follow = |key: &&str| {
            let target = schema[key].as_str()?;
            self.documents.follow(base, target).or_else(|| self.named.get(last_word(target)).cloned())
        };
        let written = applied(schema).chain(schema.get("not")).map(|own| (own, base.clone()));
        written.chain(["$ref", "$dynamicRef", "$recursiveRef"].iter().filter_map(follow)).collect()
    }
}

/// The subschemas of a value's members and elements.
fn one_level_down(schema: &Json) -> impl Iterator<Item = &Json> {
    let by_name = ["properties", "patternProperties"].into_iter().filter_map(|key| schema[key].as_object());
    let others = "items prefixItems additionalItems unevaluatedItems contains additionalProperties unevaluatedProperties propertyNames";
    by_name.flat_map(|all| all.values()).chain(others.split(' ').flat_map(|key| one_or_many(schema.get(key))))
}

fn last_word(uri: &str) -> &str {
    uri.trim_end_matches('#').rsplit(['/', '#']).next().unwrap_or_default()
}
