//! A concept as a registry's JSON Schema, and a decoded Avro or Protobuf payload as the JSON of `format: json`.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json, value::RawValue};

use super::layout::definition_of;
use crate::{
    catalog::{Concept, Content, Property},
    event::push_json_string,
    expr::{Decimal, PropertyType},
};

/// Draft 7 is the one that every registry reads, and these keywords mean the same in it.
pub(super) fn schema(concept: &Concept, full_name: &str, catalog: &Content) -> String {
    let mut schema = json!({"$schema": "http://json-schema.org/draft-07/schema#", "title": full_name});
    if let Some(definition) = concept.main_definition() {
        schema["description"] = definition.into();
    }
    schema["x-concept"] = concept.id.as_str().into();
    if concept.definition.len() > 1 {
        schema["x-definitions"] = json!(concept.definition);
    }
    let payload = concept.payload_schema();
    for (keyword, value) in payload.as_object().into_iter().flatten().filter(|(keyword, _)| *keyword != "$schema") {
        schema[keyword] = value.clone();
    }
    describe_members(&mut schema, &concept.properties, catalog);
    format!("{schema:#}\n")
}

fn describe_members(object: &mut Json, members: &BTreeMap<String, Property>, catalog: &Content) {
    for (name, member) in members {
        let mut schema = &mut object["properties"][name];
        if let Some(definition) = definition_of(member, catalog) {
            schema["description"] = definition.into();
        }
        for _ in std::iter::successors(member.items.as_deref(), |items| items.items.as_deref()) {
            schema = &mut schema["items"];
        }
        describe_members(schema, member.members(), catalog);
    }
}

/// Leaves out nulls, quotes decimals, and unwraps `json` properties and lists within lists.
/// The payload may be of an earlier version of the concept, so what these properties do not describe stays as it is.
pub fn as_normalized(decoded: &str, properties: &BTreeMap<String, Property>) -> Vec<u8> {
    let mut json = Vec::with_capacity(decoded.len());
    push_object(&mut json, decoded, properties);
    json
}

fn members(object: &str) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(object).ok()
}

fn push_object(json: &mut Vec<u8>, decoded: &str, properties: &BTreeMap<String, Property>) {
    let Some(members) = members(decoded) else { return json.extend_from_slice(decoded.as_bytes()) };
    json.push(b'{');
    for (place, (name, value)) in members.iter().filter(|(_, value)| value.get() != "null").enumerate() {
        json.extend((place > 0).then_some(b','));
        push_json_string(json, name);
        json.push(b':');
        push(json, value.get(), properties.get(name));
    }
    json.push(b'}');
}

fn push(json: &mut Vec<u8>, decoded: &str, property: Option<&Property>) {
    let inner_text = || serde_json::from_str::<String>(decoded).ok().and_then(|text| RawValue::from_string(text).ok());
    match property.map(|property| (property.property_type, property)) {
        Some((PropertyType::Object, object)) => push_object(json, decoded, &object.properties),
        Some((PropertyType::List, list)) if let Some(elements) = elements(decoded) => {
            json.push(b'[');
            for (place, element) in elements.iter().enumerate() {
                json.extend((place > 0).then_some(b','));
                push(json, element.get(), list.items.as_deref());
            }
            json.push(b']');
        }
        Some((PropertyType::Decimal, _)) if let Some(digits) = Decimal::parse(decoded).and_then(|one| one.plain()) => {
            push_json_string(json, &digits)
        }
        Some((PropertyType::Json, _)) if let Some(inner) = inner_text() => {
            json.extend_from_slice(inner.get().as_bytes())
        }
        _ => json.extend_from_slice(decoded.as_bytes()),
    }
}

fn elements(list: &str) -> Option<Vec<&RawValue>> {
    let in_message = members(list).filter(|members| members.len() == 1).and_then(|mut only| only.remove("values"));
    serde_json::from_str(in_message.map_or(list, RawValue::get)).ok()
}
