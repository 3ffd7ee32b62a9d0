//! The messages of an AsyncAPI 2 or 3 document, as draft mappings, with a draft concept for each that names none.

use std::collections::HashSet;

use serde::Deserialize;
use serde_json::{Map, Value, json};

use super::{
    Documents, Draft, ImportOptions, Notes,
    asyncapi_messages::{Message, messages},
    asyncapi_traits::Merged,
    bare_concept,
    json_schema::PropertyReader,
    references::{follow, members},
    slug,
};
use crate::{
    catalog::{Concept, Kind, Link, Relation, Status},
    ids::{ConceptId, Invalid, excerpt, invalid},
};

pub fn import_asyncapi(documents: &Documents, options: &ImportOptions<'_>) -> Result<Draft, Invalid> {
    let document = documents.root();
    let version = match &document["asyncapi"] {
        Value::Null if document.get("headers").is_some() || document.get("payload").is_some() => {
            return Err(
                "it has no `asyncapi` version: it is one message or trait, so import the document that refers to it"
                    .into(),
            );
        }
        Value::Null => return Err("it is no AsyncAPI document: it has no `asyncapi` version".into()),
        version => version.as_str().map_or_else(|| version.to_string(), str::to_owned),
    };
    if !version.starts_with(['2', '3']) {
        return Err(invalid!("it is AsyncAPI {}, and only versions 2 and 3 are read", excerpt(&version)));
    }
    let catalog = &document["x-semantic-catalog"];
    let mut draft = Draft {
        authority: catalog["authority"].as_str().or(document["id"].as_str()).map(str::to_owned),
        ..Draft::default()
    };
    take_catalog(catalog, &mut draft).map_err(|error| invalid!("its `x-semantic-catalog` cannot be read: {error}"))?;
    let mut defined: HashSet<ConceptId> = draft.concepts.iter().map(|concept| concept.id.clone()).collect();
    for message in messages(documents, version.starts_with('2'), &mut draft.notes) {
        take_message(documents, &message, options, &mut defined, &mut draft);
    }
    for part in ["servers", "defaultContentType"].into_iter().filter(|part| document.get(part).is_some()) {
        draft.notes.add("what belongs in a config is left out", part);
    }
    Ok(draft)
}

/// The concepts and links that our own export carries.
fn take_catalog(catalog: &Value, draft: &mut Draft) -> serde_json::Result<()> {
    draft.concepts = serde_json::from_value::<Option<Vec<Concept>>>(catalog["concepts"].clone())?.unwrap_or_default();
    draft
        .concepts
        .iter_mut()
        .filter(|concept| concept.status == Status::Stable)
        .for_each(|concept| concept.status = Status::Draft);
    for link in serde_json::from_value::<Option<Vec<Link>>>(catalog["links"].clone())?.unwrap_or_default() {
        let id = draft.record_id(&link.id);
        draft.links.push(Link { id, ..link });
    }
    Ok(())
}

fn take_message(
    documents: &Documents,
    message: &Message<'_>,
    options: &ImportOptions<'_>,
    defined: &mut HashSet<ConceptId>,
    draft: &mut Draft,
) {
    let [payload, format, content_type, title, name, description, summary] =
        ["payload", "schemaFormat", "contentType", "title", "name", "description", "summary"]
            .map(|key| message.merged.member(key, &mut draft.notes).top());
    let meaning = message.merged.member("x-semantic-event", &mut draft.notes).to_value();
    let payload = payload_schema(documents, payload, format, &message.name, draft);

    // A structured event's schema describes the envelope, with the payload as `data`.
    let in_payload = members(documents, payload, &mut draft.notes);
    let member = |wanted: &str| in_payload.iter().find(|(name, ..)| *name == wanted).map(|(_, schema, _)| *schema);
    let refers_to_envelope = payload["allOf"]
        .as_array()
        .into_iter()
        .flatten()
        .any(|part| part["$ref"].as_str().is_some_and(|uri| uri.contains("cloudevents")));
    let is_envelope = member("specversion").is_some()
        || refers_to_envelope
        || content_type.as_str().is_some_and(|media| media.contains("cloudevents"));
    let fixed_type = type_in_headers(documents, message, &mut draft.notes)
        .or_else(|| fixed_values(follow(documents, member("type").filter(|_| is_envelope)?, &mut draft.notes)));

    let mut relation =
        meaning.get("relation").filter(|relation| relation.is_string() && Relation::deserialize(*relation).is_ok());
    let conditions = match (meaning.get("match"), fixed_type, &message.own_topics[..]) {
        (Some(conditions), ..) => conditions.clone(),
        (None, Some(types), _) => json!({"type": types}),
        (None, None, topics @ [_, ..]) => json!({"kafka.topic": topics}),
        (None, None, []) => {
            relation = None;
            draft.notes.add("these messages state no `type` and have no topic of their own, so their name stands in `match`: check it", &message.name);
            json!({"type": message.name})
        }
    };

    let named = meaning.as_str().or(["concept", "semanticType", "id"].iter().find_map(|key| meaning[key].as_str()));
    let made = format!("{}event/{}", options.base, slug(&message.name));
    let Some(id) = draft.concept_id(named.unwrap_or(&made)) else { return };
    let mut bind = meaning["bind"].clone();
    if named.is_none() && defined.insert(id.clone()) {
        let mut concept = bare_concept(id.clone(), Kind::Event);
        let text = |choices: [&Value; 2]| {
            choices.into_iter().find_map(Value::as_str).map(|text| ("und".to_owned(), text.trim().to_owned()))
        };
        concept.labels.extend(text([title, name]));
        concept.definition.extend(text([description, summary]));
        let data = if is_envelope { member("data").unwrap_or(&Value::Null) } else { payload };
        let fields = PropertyReader::new(documents, draft).read(data, &mut concept);
        bind = if fields.is_empty() { Value::Null } else { json!(fields) };
        draft.concepts.push(concept);
    } else if named.is_none() {
        draft
            .notes
            .add("these messages have another's name, and so its concept: check that they mean it", &message.name);
    } else if !defined.contains(&id) {
        draft.notes.add(
            "these concepts are defined elsewhere: name their catalog with `--with`, and add a `bind`",
            id.as_str(),
        );
    }
    let justification = meaning.get("mapping").and(description.as_str());
    let mapping: Map<_, _> = [
        ("match", conditions),
        ("concept", json!(id)),
        ("relation", json!(relation)),
        ("bind", bind),
        ("justification", json!(justification)),
    ]
    .into_iter()
    .map(|(key, value)| (key.to_owned(), value))
    .collect();
    draft.mapping(meaning["mapping"].as_str().unwrap_or(&message.name), mapping.into());
}

/// The `type`, or the types, that a message's headers allow.
fn type_in_headers<'d>(documents: &'d Documents, message: &Message<'d>, notes: &mut Notes) -> Option<&'d Value> {
    const NAMES: [&str; 2] = ["ce_type", "ce-type"];
    let headers = message.merged.member("headers", notes).schema(notes);
    let properties = headers.member("properties", notes);
    let direct = NAMES.into_iter().find_map(|name| merged_values(&properties.member(name, notes), message, notes));
    direct.or_else(|| {
        let parts = headers.member("allOf", notes).top().as_array()?;
        let in_parts: Vec<_> = parts.iter().flat_map(|part| members(documents, part, notes)).collect();
        let mut schemas = in_parts.into_iter().rev().filter(|(name, ..)| NAMES.contains(name));
        schemas.find_map(|(_, schema, _)| fixed_values(follow(documents, schema, notes)))
    })
}

/// A merge keeps one trait's `const` beside another's `enum`. If no value meets both, the overriding trait's counts.
fn merged_values<'d>(schema: &Merged<'d>, message: &Message<'_>, notes: &mut Notes) -> Option<&'d Value> {
    let [constant, listed] = ["const", "enum"].map(|key| schema.member(key, notes).top());
    if !constant.is_null() && listed.as_array().is_some_and(|listed| !listed.contains(constant)) {
        notes.add("the `const` and the `enum` of these messages' `type` disagree: check `match`", &message.name);
        return fixed_values(schema.top()).or(Some(constant));
    }
    [constant, listed].into_iter().find(|values| !values.is_null())
}

fn fixed_values(schema: &Value) -> Option<&Value> {
    schema.get("const").or(schema.get("enum")).filter(|values| !values.is_null())
}

/// Null, with a note, for a payload whose schema is of another language, such as Avro.
fn payload_schema<'d>(
    documents: &'d Documents,
    payload: &'d Value,
    format: &Value,
    name: &str,
    draft: &mut Draft,
) -> &'d Value {
    // Version 3 keeps the format beside the schema.
    let (format, schema) = payload.get("schemaFormat").map_or((format, payload), |format| (format, &payload["schema"]));
    let schema = follow(documents, schema, &mut draft.notes);
    if format.as_str().is_some_and(|format| {
        !format.contains("asyncapi") && !format.contains("schema+") && !format.contains("openapi")
    }) {
        draft.notes.add("payloads that are not described in JSON Schema give no properties", name);
        return &Value::Null;
    }
    schema
}
