//! AsyncAPI: a catalog's producer events, or a config's output topics. `x-semantic-event` gives each message its concept.

use std::collections::BTreeMap;

use serde_json::{Map, Value, json};

use super::{Export, Notes, label, last_part, slug, to_yaml};
use crate::{
    catalog::{Concept, Content},
    expr::Field,
    ids::Pattern,
    policy::{OutputMode, OutputPayload, Policy, Route},
    schema::Format,
};

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AsyncApiVersion {
    Two,
    Three,
}

/// Messages by topic. The topic is none where a mapping names none.
#[derive(Default)]
struct Document {
    messages: Map<String, Value>,
    channels: BTreeMap<Option<String>, Vec<String>>,
}

impl Document {
    fn add(&mut self, topic: Option<&str>, name: &str, message: Value) {
        let name = free_key(&self.messages, name);
        self.channels.entry(topic.map(str::to_owned)).or_default().push(name.clone());
        self.messages.insert(name, without_nulls(message));
    }

    /// `sends` says whether the application that it describes writes these messages, or reads them.
    fn finish(self, title: &str, version: AsyncApiVersion, sends: bool) -> Value {
        let (mut channels, mut operations) = (Map::new(), Map::new());
        for (topic, names) in &self.channels {
            let reference = |name: &String| json!({"$ref": format!("#/components/messages/{name}")});
            if version == AsyncApiVersion::Two {
                // Version 2 speaks from the other side: others subscribe to what the application sends.
                let operation = json!({"message": {"oneOf": names.iter().map(reference).collect::<Value>()}});
                channels.insert(
                    topic.clone().unwrap_or("*".to_owned()),
                    json!({if sends { "subscribe" } else { "publish" }: operation}),
                );
            } else {
                let key = free_key(&channels, topic.as_deref().unwrap_or("any-topic"));
                channels.insert(key.clone(), json!({"address": topic, "messages": names.iter().map(|name| (name, reference(name))).collect::<Value>()}));
                operations.insert(key.clone(), json!({"action": if sends { "send" } else { "receive" }, "channel": {"$ref": format!("#/channels/{key}")}}));
            }
        }
        without_nulls(json!({
            "asyncapi": if version == AsyncApiVersion::Two { "2.6.0" } else { "3.0.0" },
            "info": {"title": title, "version": "1"},
            "channels": channels,
            "operations": (version == AsyncApiVersion::Three).then_some(operations),
            "components": {"messages": self.messages},
        }))
    }
}

fn free_key(taken: &Map<String, Value>, wanted: &str) -> String {
    let key = slug(wanted);
    if taken.contains_key(&key) { free_key(taken, &format!("{}-{key}", taken.len())) } else { key }
}

fn without_nulls(mut object: Value) -> Value {
    object.as_object_mut().into_iter().for_each(|members| members.retain(|_, value| !value.is_null()));
    object
}

fn fixed_texts(name: &str, texts: &[&str]) -> Value {
    json!({"type": "object", "properties": {name: {"type": "string", "enum": texts}}})
}

pub fn export_asyncapi(authority: &str, content: &Content, version: AsyncApiVersion) -> Export {
    let (mut document, mut notes) = (Document::default(), Notes::default());
    for mapping in &content.mappings {
        if mapping.concept.is_none() {
            notes.add("`declared` and `ignore` records are left out", &mapping.id);
            continue;
        }
        if !mapping.allowed_schemas.is_empty() {
            notes.add("schemas are left out", &mapping.id);
        }
        let topic = if let [only] = mapping.conditions.listed(&Field::Topic)[..] { Some(only) } else { None };
        let types = mapping.conditions.types();
        let meaning = json!({"concept": mapping.concept, "relation": mapping.relation, "mapping": mapping.id, "match": mapping.conditions, "bind": mapping.bind});
        let message = json!({
            "name": mapping.id,
            "description": mapping.justification,
            "headers": (!types.is_empty()).then(|| fixed_texts("ce_type", &types)),
            "x-semantic-event": without_nulls(meaning),
        });
        document.add(topic, &mapping.id, message);
    }
    notes.add_machinery(content);
    let mut document = document.finish(authority, version, false);
    let concepts: Vec<_> =
        content.concepts.iter().map(|concept| Concept { allowed_schemas: Vec::new(), ..concept.clone() }).collect();
    document["x-semantic-catalog"] = json!({"authority": authority, "concepts": concepts, "links": content.links});
    Export { text: to_yaml(&document), notes }
}

pub fn export_routes(group: &str, policy: &Policy, version: AsyncApiVersion) -> Export {
    let (mut document, mut notes) = (Document::default(), Notes::default());
    for route in &policy.settings().routes {
        let named: Vec<_> = policy
            .concepts()
            .filter(|(_, concept)| Pattern::any_matches(route.concept.as_slice(), concept.id.as_str()))
            .collect();
        if named.is_empty() {
            notes.add("routes whose concepts no trusted snapshot defines are left out", &route.name);
        }
        if route.payload != OutputPayload::Normalized {
            notes.add("these routes pass on their producers' payloads, which are not described", &route.name);
        } else if !route.format.is_json() {
            notes.add("these routes' payloads are described as JSON, and are written in their `format`", &route.name);
        } else if route.mode == OutputMode::Original {
            notes.add(
                "these routes keep each event's mode, and are described in binary mode: set `mode` to fix one",
                &route.name,
            );
        }
        for (_, concept) in named {
            document.add(
                Some(&route.topic),
                &format!("{}.{}", route.name, last_part(concept.id.as_str())),
                routed_message(route, concept),
            );
        }
    }
    Export { text: to_yaml(&document.finish(&format!("The routes of {group}"), version, true)), notes }
}

fn routed_message(route: &Route, concept: &Concept) -> Value {
    let concept = &*route.as_written(concept);
    let mut payload = (route.payload == OutputPayload::Normalized).then(|| concept.payload_schema());
    // AsyncAPI's schemas are of an older draft, in which these keywords mean the same.
    payload.iter_mut().filter_map(Value::as_object_mut).for_each(|schema| drop(schema.shift_remove("$schema")));
    let is_structured = route.mode == OutputMode::Structured;
    let mut attributes =
        fixed_texts(if is_structured { "semantictype" } else { "ce_semantictype" }, &[concept.id.as_str()]);
    let (headers, content_type) = if is_structured {
        attributes["properties"]["data"] = payload.unwrap_or(json!({}));
        payload = Some(attributes);
        (None, Some("application/cloudevents+json"))
    } else {
        let media_type = route.format.registered().map_or("application/json", Format::media_type);
        (Some(attributes), payload.is_some().then_some(media_type))
    };
    let meaning = json!({
        "concept": concept.id,
        "route": route.name,
        "risk": route.risk,
        "format": (!route.format.is_json()).then_some(route.format),
        "personal": route.is_closed().then_some(&route.personal),
        "accept": (!route.accept.is_empty()).then_some(&route.accept),
        "dataschema": (route.payload == OutputPayload::Normalized).then(|| concept.dataschema()),
    });
    json!({
        "title": label(concept),
        "description": concept.main_definition(),
        "contentType": content_type,
        "headers": headers,
        "payload": payload,
        "x-semantic-event": without_nulls(meaning),
    })
}
