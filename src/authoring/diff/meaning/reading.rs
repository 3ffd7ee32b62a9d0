//! Changes to what a mapping sees of a record: by a wrapper, or by the schema that decodes its payload.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::MeaningChange;
use crate::{
    catalog::{Content, Mapping},
    event::CLAIM,
    expr::Field,
    ids::Digest,
    schema::AllowedSchema,
};

/// The attributes that bear on an event's meaning though no `match` names them.
const ALWAYS_READ: [&str; 4] = ["type", CLAIM, "datacontenttype", "dataschema"];

pub fn changes(old: &Content, new: &Content) -> Vec<MeaningChange> {
    let change = |record, id: &String, because| MeaningChange { record, id: id.clone(), because, witness: None };
    let wrappers = wrappers(old, new).into_iter().map(|(id, because)| change("wrapper", id, because));
    let because = "its `match` reads payloads that another Avro or Protobuf schema could now decode";
    wrappers
        .chain(decoded_otherwise(old, new).into_iter().map(|id| change("mapping", id, because.to_owned())))
        .collect()
}

/// A wrapper that comes or goes changes nothing by itself: an input has to name it.
fn wrappers<'c>(old: &Content, new: &'c Content) -> Vec<(&'c String, String)> {
    let fields = old.mappings.iter().chain(&new.mappings).flat_map(|mapping| mapping.conditions.fields());
    let attributes = fields.filter_map(|field| match field {
        Field::Attribute(name) => Some(name.as_str()),
        Field::Header(name) => name.strip_prefix("ce_"),
        _ => None,
    });
    let read: BTreeSet<_> = attributes.chain(ALWAYS_READ).collect();
    let earlier: BTreeMap<_, _> = old.wrappers.iter().map(|wrapper| (&wrapper.id, wrapper)).collect();
    let changed = new.wrappers.iter().filter_map(|after| {
        let before = earlier.get(&after.id)?;
        if before.each.as_slice() != after.each.as_slice() {
            return Some((&after.id, "it takes other events out of the same records".to_owned()));
        }
        let mut names = before.attributes.keys().chain(after.attributes.keys()).filter(|name| read.contains(&***name));
        let name = names.find(|name| before.attributes.get(*name) != after.attributes.get(*name))?;
        Some((&after.id, format!("its events could get another `{name}`, and so another mapping")))
    });
    changed.collect()
}

/// The mappings that match on a payload, and whose files for decoding it have changed.
fn decoded_otherwise<'c>(old: &'c Content, new: &'c Content) -> Vec<&'c String> {
    let [before, after] = [old, new].map(Decoders::of);
    let changed_files =
        before.files.iter().filter(|(path, then)| after.files.get(*path).is_some_and(|now| now != *then));
    let changed_names: BTreeSet<_> = changed_files.filter_map(|(path, _)| stem(path)).collect();
    // A file names what it imports, so one that no other mentions concerns only the mappings that list it.
    let is_import_changed = after.files.keys().any(|path| {
        let own = stem(path).filter(|_| before.files.get(path) != after.files.get(path));
        words(&new.schemas[*path]).any(|word| Some(word) != own && changed_names.contains(word))
    });
    let conditions = |mapping: &Mapping| Digest::of_json(&json!(mapping.conditions));
    let by_id: BTreeMap<_, _> = before.users.iter().map(|(mapping, used)| (&mapping.id, used)).collect();
    let by_match: BTreeMap<_, _> = before.users.iter().map(|(mapping, used)| (conditions(mapping), used)).collect();
    let changed = after.users.iter().filter(|(mapping, used)| {
        let earlier = by_id.get(&mapping.id).or_else(|| by_match.get(&conditions(mapping)));
        earlier.is_some_and(|earlier| !earlier.is_empty() && (*earlier != used || is_import_changed))
    });
    changed.map(|(mapping, _)| &mapping.id).collect()
}

fn words(text: &str) -> impl DoubleEndedIterator<Item = &str> {
    text.split(|letter: char| !letter.is_alphanumeric() && letter != '_')
}

/// `Money` of `schemas/shop.Money.avsc`.
fn stem(path: &str) -> Option<&str> {
    words(path).nth_back(1)
}

struct Decoders<'c> {
    /// The Avro and Protobuf files. A JSON Schema only checks a payload.
    files: BTreeMap<&'c String, Digest>,
    /// Each mapping that matches on the payload, with its entries for such files.
    users: Vec<(&'c Mapping, Vec<Value>)>,
}

impl<'c> Decoders<'c> {
    fn of(content: &'c Content) -> Self {
        let is_json_schema = |path: &str, text: &str| {
            path.ends_with(".json") && serde_json::from_str::<Value>(text).is_ok_and(|json| json["type"] != "record")
        };
        let decoding = content.schemas.iter().filter(|(path, text)| !is_json_schema(path, text));
        let files: BTreeMap<_, _> = decoding.map(|(path, text)| (path, Digest::of(text.as_bytes()))).collect();
        let entries = |mapping: &'c Mapping| match mapping.concept.as_ref().and_then(|id| content.concept(id)) {
            Some(concept) if mapping.allowed_schemas.is_empty() => &concept.allowed_schemas,
            _ => &mapping.allowed_schemas,
        };
        let used =
            |entry: &AllowedSchema| Some(json!([files.get(entry.file.as_ref()?)?, entry.dataschema, entry.message]));
        let users = content.mappings.iter().filter(|mapping| !mapping.conditions.fields().all(Field::is_envelope));
        Self {
            users: users.map(|mapping| (mapping, entries(mapping).iter().filter_map(used).collect())).collect(),
            files,
        }
    }
}
