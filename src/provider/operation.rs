//! An OpenAPI operation as a tool: one input schema for its parameters and its body.

use std::collections::{BTreeMap, HashMap};

use reqwest::Method;
use serde_json::{Map, Value, json};

use super::style::Style;
use crate::{
    capability::Tool,
    event::is_json_type,
    ids::{Invalid, excerpt, invalid},
};

pub const FORM: &str = "application/x-www-form-urlencoded";
const METHODS: [Method; 5] = [Method::GET, Method::PUT, Method::POST, Method::DELETE, Method::PATCH];
/// Each input schema holds all that it refers to, so these bound what shared schemas can multiply to.
const MAX_VALUES_EACH: usize = 5_000;
const MAX_VALUES_IN_ALL: usize = 2_000_000;
const MAX_HOPS: usize = 32;
/// Headers that are semroute's or the transport's to set.
const NOT_PARAMETERS: [&str; 9] = [
    "accept",
    "authorization",
    "content-length",
    "content-type",
    "host",
    "idempotency-key",
    "traceparent",
    "tracestate",
    "transfer-encoding",
];

pub struct Operation {
    pub method: Method,
    pub path: String,
    pub places: BTreeMap<String, Place>,
    pub body: Option<Body>,
}

pub struct Body {
    pub media_type: String,
    pub required: bool,
    /// How a form's fields are written, by their names.
    pub encoding: Value,
}

/// Where an argument goes in the request.
#[derive(Clone, Copy)]
pub enum Place {
    Path(Style),
    Query(Style),
    Header(Style),
    Cookie(Style),
    /// A member of the body.
    Member,
    Body,
}

pub fn read_all(document: &Value, own_headers: &[String]) -> Result<(Vec<Tool>, HashMap<String, Operation>), Invalid> {
    let Some(version) = document["openapi"].as_str().filter(|version| version.starts_with("3.")) else {
        return Err("its document is not OpenAPI 3: it has no `openapi` such as \"3.1.0\"".into());
    };
    let (mut tools, mut operations, mut values) = (Vec::new(), HashMap::new(), 0);
    for (path, item) in document["paths"].as_object().into_iter().flatten().filter(|(path, _)| path.starts_with('/')) {
        let item = resolve(document, item).unwrap_or(item);
        for method in METHODS {
            let Some(written) = item.get(method.as_str().to_ascii_lowercase()) else { continue };
            let address = format!("{method} {path}");
            let operation = Operation { method, path: path.clone(), places: BTreeMap::new(), body: None };
            let mut inputs = Inputs::new(document, operation);
            let flaw = inputs.add_parameters(item, written, own_headers).and_then(|()| inputs.add_body(written)).err();
            values += inputs.values + 1;
            if values > MAX_VALUES_IN_ALL {
                return Err("its operations' schemas are too large: give it a document with only those needed".into());
            }
            let (schema, operation) = inputs.finish(&address, version);
            let description: Vec<_> =
                ["summary", "description"].iter().filter_map(|key| written[key].as_str()).collect();
            let name = written["operationId"].as_str().unwrap_or(&address);
            tools.push(Tool {
                flaw: flaw.map(String::from),
                ..Tool::new(name, &description.join("\n"), schema, written.get("x-semantic-capability"))
            });
            operations.insert(name.to_owned(), operation);
        }
    }
    Ok((tools, operations))
}

fn target<'d>(document: &'d Value, reference: &str) -> Result<&'d Value, Invalid> {
    let pointer =
        reference.strip_prefix('#').map(|pointer| percent_encoding::percent_decode_str(pointer).decode_utf8_lossy());
    pointer.and_then(|pointer| document.pointer(&pointer)).ok_or_else(|| {
        invalid!("it refers to {}, which is not in the document, and other documents are not read", excerpt(reference))
    })
}

fn resolve<'d>(document: &'d Value, mut value: &'d Value) -> Result<&'d Value, Invalid> {
    for _ in 0..MAX_HOPS {
        match value["$ref"].as_str() {
            Some(reference) => value = target(document, reference)?,
            None => return Ok(value),
        }
    }
    Err("its references go round in a circle".into())
}

/// An input schema in the making.
struct Inputs<'d> {
    document: &'d Value,
    operation: Operation,
    properties: Map<String, Value>,
    required: Vec<&'d str>,
    /// What is referred to, in the order that it was met. A reference is rewritten to its place here.
    references: Vec<&'d str>,
    definitions: Map<String, Value>,
    values: usize,
}

impl<'d> Inputs<'d> {
    fn new(document: &'d Value, operation: Operation) -> Self {
        let (properties, required, references, definitions) = Default::default();
        Self { document, operation, properties, required, references, definitions, values: 0 }
    }

    fn add_parameters(&mut self, item: &'d Value, written: &'d Value, own_headers: &[String]) -> Result<(), Invalid> {
        // The operation's own parameters override those of its path.
        let mut parameters = BTreeMap::new();
        for parameter in [item, written].into_iter().flat_map(|owner| owner["parameters"].as_array()).flatten() {
            let parameter = resolve(self.document, parameter)?;
            let text = |key: &str| parameter[key].as_str().unwrap_or_default();
            parameters.insert((text("name"), text("in")), parameter);
            self.count()?;
        }
        for ((name, location), parameter) in parameters {
            let required = parameter["required"] == true || location == "path";
            let lower = name.to_ascii_lowercase();
            let place = match (location, Style::of_parameter(location, parameter)) {
                ("header", _) if NOT_PARAMETERS.contains(&&*lower) || own_headers.contains(&lower) => continue,
                ("cookie", _) if own_headers.iter().any(|own| own == "cookie") => continue,
                ("header", Some(style)) => Place::Header(style),
                ("path", Some(style)) => Place::Path(style),
                // The profile leaves optional cookies and deep objects out of the input schema, which signed digests pin.
                ("query", Some(style)) if required || parameter["style"] != "deepObject" => Place::Query(style),
                ("cookie", Some(style)) if required => Place::Cookie(style),
                _ if required => return Err(invalid!("the place or style of `{}` is not supported", excerpt(name))),
                _ => continue,
            };
            let notes = ["x-concept", "description"].map(|key| Some((key, parameter.get(key)?)));
            self.add(name, place, &parameter["schema"], required)?;
            for (key, note) in notes.into_iter().flatten() {
                self.properties[name][key] = note.clone();
            }
        }
        Ok(())
    }

    /// The members of a plain object become parameters. Any other body is the one parameter `body`.
    fn add_body(&mut self, written: &'d Value) -> Result<(), Invalid> {
        let body = resolve(self.document, &written["requestBody"])?;
        let required = body["required"] == true;
        let offered = || body["content"].as_object().into_iter().flatten();
        let chosen = offered().find(|(media_type, _)| is_json_type(media_type));
        let Some((media_type, content)) = chosen.or_else(|| offered().find(|(media_type, _)| *media_type == FORM))
        else {
            return if required { Err("its body is neither JSON nor a form".into()) } else { Ok(()) };
        };
        self.operation.body =
            Some(Body { media_type: media_type.clone(), required, encoding: content["encoding"].clone() });

        let (mut members, mut needed) = (Vec::new(), Vec::new());
        let mut parts = vec![&content["schema"]];
        let mut plain = true;
        while let Some(part) = parts.pop() {
            let part = resolve(self.document, part)?;
            self.count()?;
            plain &= ["oneOf", "anyOf", "not", "if"].iter().all(|keyword| part.get(keyword).is_none());
            parts.extend(part["allOf"].as_array().into_iter().flatten().take(MAX_VALUES_EACH));
            members.extend(part["properties"].as_object().into_iter().flatten());
            needed.extend(part["required"].as_array().into_iter().flatten().filter_map(Value::as_str));
            if members.len() + needed.len() + parts.len() > MAX_VALUES_EACH {
                return Err(too_large());
            }
        }
        if !plain || members.is_empty() || members.iter().any(|(name, _)| self.properties.contains_key(*name)) {
            return self.add("body", Place::Body, &content["schema"], required);
        }
        members.sort_by_key(|(name, _)| *name);
        for (name, schema) in members {
            if resolve(self.document, schema)?["readOnly"] != true {
                self.add(name, Place::Member, schema, needed.contains(&name.as_str()))?;
            }
        }
        Ok(())
    }

    fn add(&mut self, name: &'d str, place: Place, schema: &'d Value, required: bool) -> Result<(), Invalid> {
        let mut copy = if schema.is_object() { self.copy(schema)? } else { json!({}) };
        if let Some(concept) = schema.get("x-concept").or(resolve(self.document, schema)?.get("x-concept")) {
            copy["x-concept"] = concept.clone();
        }
        while let Some(reference) = self.references.get(self.definitions.len()) {
            let definition = self.copy(target(self.document, reference)?)?;
            self.definitions.insert(self.definitions.len().to_string(), definition);
        }
        if self.operation.places.insert(name.to_owned(), place).is_some() {
            return Err(invalid!("it has two parameters named `{}`", excerpt(name)));
        }
        self.properties.insert(name.to_owned(), copy);
        self.required.extend(required.then_some(name));
        Ok(())
    }

    fn copy(&mut self, schema: &'d Value) -> Result<Value, Invalid> {
        self.count()?;
        match schema {
            Value::Array(elements) => elements.iter().map(|element| self.copy(element)).collect(),
            Value::Object(members) => {
                // In a fixed order, so that the numbers of references, and the digest, do not follow the document's.
                let sorted: BTreeMap<_, _> = members.iter().collect();
                let copied = sorted.into_iter().map(|(key, value)| match (key.as_str(), value) {
                    ("$ref", Value::String(reference)) => Ok((key.clone(), self.refer(reference).into())),
                    _ => Ok((key.clone(), self.copy(value)?)),
                });
                copied.collect::<Result<Map<_, _>, _>>().map(Value::Object)
            }
            Value::String(text) => {
                self.values += text.len() / 64;
                Ok(schema.clone())
            }
            _ => Ok(schema.clone()),
        }
    }

    fn refer(&mut self, reference: &'d str) -> String {
        let index = self.references.iter().position(|known| *known == reference).unwrap_or_else(|| {
            self.references.push(reference);
            self.references.len() - 1
        });
        format!("#/definitions/{index}")
    }

    fn count(&mut self) -> Result<(), Invalid> {
        self.values += 1;
        if self.values > MAX_VALUES_EACH { Err(too_large()) } else { Ok(()) }
    }

    /// The method and path stand in the schema, so that a signed digest pins them too.
    fn finish(mut self, address: &str, version: &str) -> (Value, Operation) {
        let mut schema = json!({"type": "object", "x-operation": address, "properties": self.properties});
        if version.starts_with("3.0") {
            schema["$schema"] = "http://json-schema.org/draft-04/schema#".into();
        }
        if !self.required.is_empty() {
            self.required.sort_unstable();
            schema["required"] = self.required.into();
        }
        if !self.definitions.is_empty() {
            schema["definitions"] = self.definitions.into();
        }
        (schema, self.operation)
    }
}

fn too_large() -> Invalid {
    invalid!("its input schema has more than {MAX_VALUES_EACH} values")
}
