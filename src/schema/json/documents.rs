//! A JSON Schema's documents, and how a `$ref` leads from one to another.

use std::{collections::HashMap, sync::Arc};

use jsonschema::{Retrieve, Uri};
use serde_json::Value as Json;
use url::Url;

/// A subschema, and the URI of its document.
pub(super) type Part<'a> = (&'a Json, Url);

/// The schema and all that it refers to, by each URI that may be used for them. Nothing else is ever retrieved.
#[derive(Clone)]
pub(super) struct Documents(Arc<HashMap<Url, Arc<Json>>>);

impl Documents {
    /// A `$ref` is relative to its document's `$id`, or else to the URI by which that was reached. Its target may be
    /// known by its own `$id`, by its place beside that document, or by the very text of the `$ref`.
    pub fn new(named: HashMap<Url, Arc<Json>>) -> Self {
        let mut pending: Vec<_> = named.keys().map(|place| (place, place.clone())).collect();
        let by_id = |(place, document): (&Url, &Arc<Json>)| Some((own_id(document, place)?, document.clone()));
        let mut all: HashMap<_, _> = named.iter().filter_map(by_id).chain(named.clone()).collect();
        // Relative references in a cycle can spell ever longer URIs.
        while let Some((place, reached)) = pending.pop().filter(|_| all.len() < 16 * named.len()) {
            let base = own_id(&named[place], &reached).unwrap_or(reached);
            for target in reference_targets(&named[place]) {
                let beside = place.join(target).ok().and_then(|uri| named.get_key_value(&uri));
                let Some((place, document)) = beside.or_else(|| named.get_key_value(&base_uri(target))) else {
                    continue;
                };
                if let Some(uri) = base.join(target).ok().filter(|uri| !all.contains_key(uri)) {
                    all.insert(uri.clone(), document.clone());
                    pending.push((place, uri));
                }
            }
        }
        Self(Arc::new(all))
    }

    pub fn get(&self, uri: &Url) -> Option<&Json> {
        let mut uri = uri.clone();
        uri.set_fragment(None);
        self.0.get(&uri).map(|document| &**document)
    }

    /// What a `$ref` in the document at `base` points to, if it does so by a JSON pointer.
    pub fn follow(&self, base: &Url, target: &str) -> Option<Part<'_>> {
        let id = self.get(base).and_then(|document| own_id(document, base));
        let uri = id.as_ref().unwrap_or(base).join(target).ok()?;
        let pointer = percent_encoding::percent_decode_str(uri.fragment().unwrap_or_default()).decode_utf8().ok()?;
        Some((self.get(&uri)?.pointer(&pointer)?, uri))
    }

    /// Each document once, with one of its URIs.
    pub fn distinct(&self) -> Vec<(&Json, &Url)> {
        let mut all: Vec<_> = self.0.iter().map(|(uri, document)| (&**document, uri)).collect();
        all.sort_by_key(|(_, uri)| *uri);
        let mut seen = std::collections::HashSet::new();
        all.retain(|(document, _)| seen.insert(std::ptr::from_ref(*document)));
        all
    }
}

impl Retrieve for Documents {
    fn retrieve(&self, uri: &Uri<String>) -> Result<Json, Box<dyn std::error::Error + Send + Sync>> {
        let document = self.get(&Url::parse(uri.as_str())?);
        Ok(document.ok_or("it is not among the schema's references, and nothing is fetched")?.clone())
    }
}

/// The URI of a document that has this name.
pub fn base_uri(name: &str) -> Url {
    let top = Url::parse("schema:///").expect("it is a URL");
    let mut uri = top.join(name).unwrap_or(top);
    uri.set_fragment(None);
    uri
}

pub(super) fn written_id(document: &Json) -> Option<&str> {
    Some(document.get("$id").or_else(|| document.get("id"))?.as_str()?.trim_end_matches('#'))
}

fn own_id(document: &Json, place: &Url) -> Option<Url> {
    place.join(written_id(document)?).ok()
}

/// The other documents that a schema's `$ref`s name, as written.
pub fn reference_targets(schema: &Json) -> Vec<&str> {
    let (mut targets, mut pending) = (Vec::new(), vec![schema]);
    while let Some(json) = pending.pop() {
        match json {
            Json::Array(items) => pending.extend(items),
            Json::Object(members) => {
                targets.extend(members.get("$ref").and_then(|target| target.as_str()?.split('#').next()));
                pending.extend(members.values());
            }
            _ => {}
        }
    }
    targets.retain(|target| !target.is_empty());
    targets.sort_unstable();
    targets.dedup();
    targets
}
