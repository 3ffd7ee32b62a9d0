//! Keeps an event's personal values out of logs and dead letters' causes, where a target repeats them in its answer.

use serde_json::Value as Json;

use super::{
    fields::{concept_of, with_routed},
    secrets::Secrets,
};
use crate::{
    catalog::{Property, personal_fields},
    context::Context,
    event::Event,
    expr::{Field, Fields, json_of},
    policy::Policy,
    schema::Path,
};

/// Shorter texts would blot out parts of common words.
const SHORTEST: usize = 3;
/// A cause has no room for more of one value.
const LONGEST: usize = 256;

pub fn has_personal(policy: &Policy, event: &Event<'_>) -> bool {
    concept_of(policy, event).is_some_and(|concept| concept.properties.values().any(Property::has_personal))
}

pub fn mask(context: &Context, event: &Event<'_>, cause: &mut String) {
    let in_force = context.live.load();
    let Some(concept) = concept_of(&in_force.policy, event) else { return };
    let routed_by = event.attribute("semanticmapping").unwrap_or_default();
    let mapping = in_force.policy.mappings().find(|mapping| mapping.name == routed_by);
    let mut texts = Vec::new();
    with_routed(&in_force, event, |fields| {
        let json = |fields: &dyn Fields, field: &Field| json_of(&fields.get(field).ok()??);
        for (name, property) in concept.properties.iter().filter(|(_, property)| property.has_personal()) {
            let whole = json(fields, &Field::Property(name.clone(), Path::default()));
            whole.iter().for_each(|value| collect(value, Some(property), &mut texts));
            // An original payload has the values as they were before any step.
            let binding = mapping.as_ref().and_then(|mapping| mapping.record.bind.as_ref()?.get(name));
            for source in binding.iter().flat_map(|binding| personal_fields(property, binding)) {
                source.for_each_value(fields, &mut |value| {
                    value.ok().flatten().iter().filter_map(json_of).for_each(|value| collect(&value, None, &mut texts));
                    true
                });
            }
        }
    });
    texts.retain(|text| text.len() >= SHORTEST);
    Secrets::of_texts(texts).mask(cause);
}

/// The personal texts in a value of this property. With none, all of the value is personal.
fn collect(value: &Json, property: Option<&Property>, texts: &mut Vec<String>) {
    let property = property.filter(|property| !property.is_personal());
    let mut add = |text: &str| texts.push(text[..text.floor_char_boundary(LONGEST)].to_owned());
    match (value, property) {
        (Json::String(text), None) => add(text),
        (Json::Number(number), None) => add(&number.to_string()),
        (Json::Array(all), None) => all.iter().for_each(|one| collect(one, None, texts)),
        (Json::Object(all), None) => all.values().for_each(|one| collect(one, None, texts)),
        (Json::Array(all), Some(Property { items: Some(items), .. })) => {
            all.iter().for_each(|one| collect(one, Some(items), texts))
        }
        (Json::Object(all), Some(object)) => {
            let members = all.iter().filter_map(|(name, one)| Some((one, object.properties.get(name)?)));
            members.for_each(|(one, member)| collect(one, Some(member), texts))
        }
        _ => {}
    }
}
