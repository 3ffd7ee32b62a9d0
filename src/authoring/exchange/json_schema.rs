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
    ids::{ConceptId, Invalid},
    schema::{Path, Step},
};

const MAX_DEPTH: usize = 6;
const LIMITS_NOTE: &str = "limits on values are left out: name the schema in `allowedSchemas` to enforce them";

#[derive(Clone)]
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
        let mut bindings = Map::new();
        concept
            .properties
            .iter()
            .for_each(|(name, property)| bind_concepts(property, pointer("", name), &mut bindings));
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

/// A pointer cannot name each element of a list, so concepts inside one stand only in the schema.
fn bind_concepts(property: &Property, place: String, bindings: &mut Map<String, Value>) {
    bindings.extend(property.concept.as_ref().map(|concept| (place.clone(), json!(concept))));
    property.properties.iter().for_each(|(name, member)| bind_concepts(member, pointer(&place, name), bindings));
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
                let meaning = self.meaning(&place, [written, member]);
                let required = required && is_always_there && !is_nullable && !types(member).contains(&"null");
                let mut is_taken_whole = false;
                if path.0.len() == 1 || meaning.is_some() {
                    let name = if concept.properties.contains_key(name) { slug(&place) } else { name.to_owned() };
                    let property = Property { required, concept: meaning, ..self.shape(member, &place, path.0.len()) };
                    is_taken_whole = !property.properties.is_empty();
                    bind.insert(name.clone(), path.to_string());
                    concept.properties.insert(name, property);
                } else if member.get("enum").is_some() || has_limits(member) {
                    self.draft.notes.add(LIMITS_NOTE, &place);
                }
                if path.0.len() < MAX_DEPTH && !is_taken_whole {
                    pending.push_back((member, path, place, required));
                }
            }
        }
        self.bindings.drain().for_each(|(place, _)| {
            self.draft.notes.add("bindings to places that the schema lacks are left out", place)
        });
        bind
    }

    /// The concept that the sidecar, or else one of these schemas, gives the member at `place`.
    fn meaning(&mut self, place: &str, schemas: [&Value; 2]) -> Option<ConceptId> {
        let in_schema = place.replace('/', "/properties/");
        let bound = self.bindings.remove(place).or_else(|| self.bindings.remove(&in_schema));
        let stated = schemas.into_iter().find_map(|schema| schema["x-concept"].as_str());
        let id = self.draft.concept_id(bound.as_deref().or(stated)?)?;
        let note = "these concepts of properties are defined elsewhere: name their catalog with `--with`";
        self.draft.notes.add(note, id.as_str());
        Some(id)
    }

    /// An object keeps only its declared members, so one that may have others stays `json`, and so does a list of such.
    fn shape(&mut self, schema: &'d Value, place: &str, depth: usize) -> Property {
        let mut property = Property::from(property_type(schema));
        let has_room = depth < MAX_DEPTH && self.members_left > 0;
        match types(schema).into_iter().filter(|name| *name != "null").collect::<Vec<_>>()[..] {
            ["array"] if has_room && schema["items"].is_object() && schema.get("prefixItems").is_none() => {
                let (items, may_be_null) = self.part(&schema["items"], &format!("{place}/*"), depth);
                if !may_be_null && (items.property_type != PropertyType::Json || schema["items"] == json!({})) {
                    (property.property_type, property.items) = (PropertyType::List, Some(items.into()));
                }
            }
            ["object"]
                if has_room && schema["additionalProperties"] == false && schema.get("patternProperties").is_none() =>
            {
                for (name, written, required) in members(self.documents, schema, &mut self.draft.notes) {
                    let (member, may_be_null) = self.part(written, &pointer(place, name), depth);
                    property
                        .properties
                        .insert(name.to_owned(), Property { required: required && !may_be_null, ..member });
                    property.property_type = PropertyType::Object;
                }
            }
            _ => {}
        }
        let listed =
            schema["enum"].as_array().map(|all| all.iter().filter(|one| !one.is_null()).cloned().collect::<Vec<_>>());
        property.one_of = listed.filter(|all| property.flaw_of_one_of(all).is_none());
        if has_limits(schema) || schema.get("enum").is_some() && property.one_of.is_none() {
            self.draft.notes.add(LIMITS_NOTE, place);
        }
        property
    }

    /// A member or the elements of something at `depth`, and whether null is allowed there.
    fn part(&mut self, written: &'d Value, place: &str, depth: usize) -> (Property, bool) {
        self.members_left = self.members_left.saturating_sub(1);
        let schema = follow(self.documents, written, &mut self.draft.notes);
        let (schema, is_nullable) = besides_null(self.documents, schema, &mut self.draft.notes);
        let concept = self.meaning(place, [written, schema]);
        (Property { concept, ..self.shape(schema, place, depth + 1) }, is_nullable || types(schema).contains(&"null"))
    }
}

fn has_limits(schema: &Value) -> bool {
    ["minimum", "maximum", "minLength", "maxLength"].iter().any(|keyword| schema.get(keyword).is_some())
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
