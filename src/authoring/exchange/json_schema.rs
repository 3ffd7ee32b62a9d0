//! JSON Schema: the contract of a normalized payload on the way out, and a concept's properties on the way in.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Map, Value, json};

use super::{
    Documents, Draft, ImportOptions, bare_concept, label, last_part,
    references::{besides_null, follow, members},
    slug,
};
use crate::{
    catalog::{Concept, Content, Kind, Property},
    expr::PropertyType,
    ids::Invalid,
    schema::{Path, Step},
};

pub struct Contract<'c> {
    pub concept: &'c Concept,
    /// For its files: no other contract has it.
    pub name: String,
    /// In RFC 8785 form, so that the SHA-256 of these very bytes is the one in `dataschema`.
    pub schema: String,
    /// What the schema leaves out so that its digest stays put: whose it is, and each property's concept by its place.
    pub sidecar: Value,
}

/// One for each concept of an event, and for any other that has properties.
pub fn contracts(content: &Content) -> Vec<Contract<'_>> {
    let mut taken = HashSet::new();
    let contract = |concept: &'_ Concept| {
        let short = slug(last_part(concept.id.as_str()));
        let name = if taken.insert(short.to_lowercase()) {
            short
        } else {
            format!("{short}-{}", &crate::ids::Digest::of(concept.id.as_str()).hex()[..8])
        };
        let bindings: Map<_, _> = concept
            .properties
            .iter()
            .filter_map(|(name, property)| Some((pointer("", name), json!(property.concept.as_ref()?))))
            .collect();
        let sidecar = json!({
            "schema": format!("{name}.schema.json"),
            "dataschema": concept.dataschema(),
            "concept": concept.id,
            "title": label(concept),
            "labels": concept.labels,
            "semanticBindings": bindings,
        });
        (
            name,
            serde_json_canonicalizer::to_string(&concept.payload_schema()).expect("a JSON value has a canonical form"),
            sidecar,
        )
    };
    let concepts =
        || content.concepts.iter().filter(|concept| concept.kind == Kind::Event || !concept.properties.is_empty());
    concepts()
        .zip(concepts().map(contract))
        .map(|(concept, (name, schema, sidecar))| Contract { concept, name, schema, sidecar })
        .collect()
}

fn pointer(parent: &str, name: &str) -> String {
    format!("{parent}/{}", name.replace('~', "~0").replace('/', "~1"))
}

/// `sidecar` is null, or has `semanticBindings`. `name` is the file's, for a schema that has no title.
/// With an `event_type`, a mapping with bindings is drafted too.
pub fn import_json_schema(
    documents: &Documents,
    sidecar: &Value,
    name: &str,
    event_type: Option<&str>,
    options: &ImportOptions<'_>,
) -> Result<Draft, Invalid> {
    let (schema, mut draft) = (documents.root(), Draft::default());
    let title = schema["title"].as_str();
    let made = format!("{}event/{}", options.base, slug(title.unwrap_or(name)).to_lowercase());
    let stated = sidecar["concept"].as_str().or(schema["x-concept"].as_str());
    let Some(id) = draft.concept_id(stated.unwrap_or(&made)) else { return Ok(draft) };
    let mut concept = bare_concept(id.clone(), Kind::Event);
    concept.labels = serde_json::from_value(sidecar["labels"].clone()).unwrap_or_default();
    if concept.labels.is_empty() {
        concept.labels.extend(title.map(|title| ("und".to_owned(), title.to_owned())));
    }
    concept.definition.extend(schema["description"].as_str().map(|text| ("und".to_owned(), text.to_owned())));

    let mut reader = PropertyReader::new(documents, &mut draft);
    reader.bindings = bindings(sidecar.get("semanticBindings").unwrap_or(&schema["semanticBindings"]))?;
    let bind = reader.read(schema, &mut concept);
    if concept.properties.is_empty() {
        return Err("it is no JSON Schema of an object: it has no `properties` that can be read".into());
    }
    if let Some(event_type) = event_type {
        draft.mapping(event_type, json!({"match": {"type": event_type}, "concept": id, "bind": bind}));
    }
    draft.concepts.push(concept);
    Ok(draft)
}

/// Concepts by JSON pointer, which may lead into the data (`/a/b`) or into the schema (`#/properties/a/properties/b`).
fn bindings(written: &Value) -> Result<HashMap<String, String>, Invalid> {
    let entry = |place: Option<&str>, concept: &Value| {
        let concept = concept.as_str().or(concept["concept"].as_str());
        let (place, concept) = place
            .zip(concept)
            .ok_or("each of `semanticBindings` is a JSON pointer and a concept, as in {\"/id\": \"urn:…\"}")?;
        let in_data =
            place.strip_prefix('#').map_or(place.to_owned(), |in_schema| in_schema.replace("/properties/", "/"));
        Ok((in_data, concept.to_owned()))
    };
    match written {
        Value::Null => Ok(HashMap::new()),
        Value::Object(entries) => entries.iter().map(|(place, concept)| entry(Some(place), concept)).collect(),
        Value::Array(entries) => {
            entries.iter().map(|one| entry(one["pointer"].as_str().or(one["path"].as_str()), one)).collect()
        }
        _ => Err("`semanticBindings` is an object or a list".into()),
    }
}

/// Takes a schema's top-level members as properties, and deeper ones where they have a concept.
pub(super) struct PropertyReader<'d, 'r> {
    documents: &'d Documents,
    draft: &'r mut Draft,
    bindings: HashMap<String, String>,
    /// References can make a small schema describe a huge tree.
    members_left: usize,
}

impl<'d, 'r> PropertyReader<'d, 'r> {
    pub fn new(documents: &'d Documents, draft: &'r mut Draft) -> Self {
        Self { documents, draft, bindings: HashMap::new(), members_left: 20_000 }
    }

    /// Fills in the concept's properties, and gives the field that each comes from.
    pub fn read(&mut self, schema: &'d Value, concept: &mut Concept) -> BTreeMap<String, String> {
        let mut bind = BTreeMap::new();
        let mut pending = std::collections::VecDeque::from([(schema, Path::default(), String::new(), true)]);
        while let Some((object, path, place, is_always_there)) = pending.pop_front() {
            for (name, written, required) in members(self.documents, object, &mut self.draft.notes) {
                let Some(left) = self.members_left.checked_sub(1) else {
                    self.draft.notes.add("the schema is too large to search for more concepts", concept.id.as_str());
                    return bind;
                };
                self.members_left = left;
                let member = follow(self.documents, written, &mut self.draft.notes);
                let (member, is_nullable) = besides_null(self.documents, member, &mut self.draft.notes);
                let (path, place) =
                    (Path([&path.0[..], &[Step::Member(name.to_owned())]].concat()), pointer(&place, name));
                let in_schema = place.replace('/', "/properties/");
                let bound = self.bindings.remove(&place).or_else(|| self.bindings.remove(&in_schema));
                let meaning = bound.as_deref().or(written["x-concept"].as_str()).or(member["x-concept"].as_str());
                let required = required && is_always_there && !is_nullable && !types(member).contains(&"null");
                if path.0.len() == 1 || meaning.is_some() {
                    let name = if concept.properties.contains_key(name) { slug(&place) } else { name.to_owned() };
                    let meaning = meaning.and_then(|uri| self.draft.concept_id(uri));
                    meaning.iter().for_each(|id| {
                        self.draft.notes.add(
                            "these concepts of properties are defined elsewhere: name their catalog with `--with`",
                            id.as_str(),
                        )
                    });
                    bind.insert(name.clone(), path.to_string());
                    concept
                        .properties
                        .insert(name, Property { property_type: property_type(member), required, concept: meaning });
                }
                if ["enum", "minimum", "maximum", "minLength", "maxLength"]
                    .iter()
                    .any(|keyword| member.get(keyword).is_some())
                {
                    self.draft.notes.add(
                        "limits on values are left out: name the schema in `allowedSchemas` to enforce them",
                        &place,
                    );
                }
                if path.0.len() < 6 {
                    pending.push_back((member, path, place, required));
                }
            }
        }
        self.bindings.drain().for_each(|(place, _)| {
            self.draft.notes.add("bindings to places that the schema lacks are left out", place)
        });
        bind
    }
}

fn types(schema: &Value) -> Vec<&str> {
    schema["type"]
        .as_array()
        .map_or(std::slice::from_ref(&schema["type"]), Vec::as_slice)
        .iter()
        .filter_map(Value::as_str)
        .collect()
}

fn property_type(schema: &Value) -> PropertyType {
    let is_decimal = schema["format"] == "decimal" || schema["pattern"] == crate::catalog::DECIMAL_PATTERN;
    match types(schema).into_iter().filter(|name| *name != "null").collect::<Vec<_>>()[..] {
        ["string"] if schema["format"] == "date-time" => PropertyType::Timestamp,
        ["string"] if is_decimal => PropertyType::Decimal,
        ["string"] => PropertyType::String,
        ["integer"] => PropertyType::Integer,
        ["number"] => PropertyType::Number,
        ["boolean"] => PropertyType::Boolean,
        _ => PropertyType::Json,
    }
}
