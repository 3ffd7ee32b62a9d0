//! A concept as a registry's JSON Schema, and a decoded Avro or Protobuf payload as the JSON of `format: json`.

use std::collections::BTreeMap;

use serde_json::{Value as Json, json, value::RawValue};

use super::layout::definition_of;
use crate::{
    catalog::{Concept, Content, Property},
    event::push_json_string,
    expr::{Decimal, PropertyType},
    schema::Format,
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
pub fn as_normalized(decoded: &str, format: Format, properties: &BTreeMap<String, Property>) -> Vec<u8> {
    let mut normalized = Normalized { json: Vec::with_capacity(decoded.len()), format };
    normalized.push_object(decoded, properties);
    normalized.json
}

struct Normalized {
    json: Vec<u8>,
    format: Format,
}

impl Normalized {
    fn push_object(&mut self, decoded: &str, properties: &BTreeMap<String, Property>) {
        let Some(mut members) = members(decoded) else { return self.json.extend_from_slice(decoded.as_bytes()) };
        members.retain(|name, value| match value.get() {
            // Protobuf writes an empty list as it does an absent one, and `[]` would claim more than is known.
            "[]" if self.format == Format::Protobuf => properties.get(name).is_some_and(|list| list.required),
            other => other != "null",
        });
        self.json.push(b'{');
        for (place, (name, value)) in members.iter().enumerate() {
            self.json.extend((place > 0).then_some(b','));
            push_json_string(&mut self.json, name);
            self.json.push(b':');
            self.push(value.get(), properties.get(name));
        }
        self.json.push(b'}');
    }

    fn push(&mut self, decoded: &str, property: Option<&Property>) {
        let inner = || serde_json::from_str::<String>(decoded).ok().and_then(|text| RawValue::from_string(text).ok());
        match property.map(|property| (property.property_type, property)) {
            Some((PropertyType::Object, object)) => self.push_object(decoded, &object.properties),
            Some((PropertyType::List, list)) if let Some(elements) = elements(decoded) => {
                self.json.push(b'[');
                for (place, element) in elements.iter().enumerate() {
                    self.json.extend((place > 0).then_some(b','));
                    self.push(element.get(), list.items.as_deref());
                }
                self.json.push(b']');
            }
            Some((PropertyType::Decimal, _))
                if let Some(digits) = Decimal::parse(decoded).and_then(|one| one.plain()) =>
            {
                push_json_string(&mut self.json, &digits)
            }
            Some((PropertyType::Json, _)) if let Some(inner) = inner() => {
                self.json.extend_from_slice(inner.get().as_bytes())
            }
            _ => self.json.extend_from_slice(decoded.as_bytes()),
        }
    }
}

fn members(object: &str) -> Option<BTreeMap<String, &RawValue>> {
    serde_json::from_str(object).ok()
}

fn elements(list: &str) -> Option<Vec<&RawValue>> {
    let in_message = members(list).filter(|members| members.len() == 1).and_then(|mut only| only.remove("values"));
    serde_json::from_str(in_message.map_or(list, RawValue::get)).ok()
}
