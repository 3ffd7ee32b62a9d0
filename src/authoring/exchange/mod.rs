//! Catalogs to and from other people's formats. Each way names what it could not carry, and makes no claim stronger.

mod asyncapi_export;
mod asyncapi_import;
mod asyncapi_messages;
mod asyncapi_traits;
mod documents;
mod json_schema;
mod references;
mod skos_export;
mod skos_import;
mod sssom_export;
mod sssom_import;

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::{Value, json};

pub use self::{
    asyncapi_export::{AsyncApiVersion, export_asyncapi, export_routes},
    asyncapi_import::import_asyncapi,
    documents::Documents,
    json_schema::{Contract, contracts, import_json_schema},
    skos_export::export_skos,
    skos_import::import_skos,
    sssom_export::export_sssom,
    sssom_import::import_sssom,
};
use crate::{
    catalog::{Concept, Content, Kind, Link, LinkRelation, Mapping, Status},
    ids::{ConceptId, Digest, Prefixes, excerpt, printable},
};

/// What was not carried: for each kind of thing, how many and the first.
#[derive(Default)]
pub struct Notes(BTreeMap<String, (usize, String)>);

impl Notes {
    fn add(&mut self, what: impl Into<String>, example: impl AsRef<str>) {
        self.0.entry(what.into()).or_insert_with(|| (0, excerpt(example.as_ref()).into_owned())).0 += 1;
    }

    pub fn lines(&self) -> Vec<String> {
        let line = |(what, (count, first)): (&String, &(usize, String))| match count {
            1 => format!("{}: {first}", printable(what)),
            _ => format!("{}: {first} and {} more", printable(what), count - 1),
        };
        self.0.iter().map(line).collect()
    }

    /// The records of a catalog that no format here has a place for.
    fn add_machinery(&mut self, content: &Content) {
        content.wrappers.iter().for_each(|wrapper| self.add("wrappers are left out", &wrapper.id));
        content.capabilities.iter().for_each(|capability| self.add("capabilities are left out", &capability.id));
    }
}

pub struct Export {
    pub text: String,
    pub notes: Notes,
}

/// What a file cannot say for itself.
pub struct ImportOptions<'a> {
    /// The start of the ids of concepts that the file does not name.
    pub base: &'a str,
    /// Of concepts whose kind the file does not state.
    pub kind: Kind,
}

/// Part of a catalog, for a person to review and sign.
#[derive(Default, Serialize)]
pub struct Draft {
    /// The file's own id, if it has one. It is written only where the draft is a catalog by itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub authority: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub concepts: Vec<Concept>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub mappings: Vec<Mapping>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub links: Vec<Link>,
    #[serde(skip)]
    pub notes: Notes,
    #[serde(skip)]
    record_ids: HashSet<String>,
}

impl Draft {
    pub fn is_empty(&self) -> bool {
        self.concepts.is_empty() && self.mappings.is_empty() && self.links.is_empty()
    }

    pub fn to_yaml(&self) -> String {
        let notes: String = self.notes.lines().iter().map(|note| format!("# Note: {note}\n")).collect();
        format!(
            "# An imported draft. It has no force until it is reviewed and signed.\n{notes}{}",
            to_yaml(&json!(self))
        )
    }

    /// None, with a note, for a URI that a catalog cannot hold.
    fn concept_id(&mut self, uri: &str) -> Option<ConceptId> {
        let fits = uri != "*" && Prefixes::default().expand(uri).is_ok();
        if !fits {
            self.notes.add("ids that are no urn, http, https or tag URI are left out", uri);
        }
        fits.then(|| uri.into())
    }

    /// An id for a mapping or a link that no other record of the draft has.
    fn record_id(&mut self, wanted: &str) -> String {
        let mut id = slug(wanted);
        while !self.record_ids.insert(id.clone()) {
            id = format!("{}-{}", slug(wanted), self.record_ids.len());
            if self.record_ids.contains(&id) {
                id = format!("{id}-{}", &Digest::of(&id).hex()[..8]);
            }
        }
        id
    }

    /// With no `id`, one is made of its ends, so that importing again gives the same.
    fn link(&mut self, id: Option<&str>, from: ConceptId, relation: LinkRelation, to: ConceptId) -> &mut Link {
        let (start, name, end) = (from.as_str(), json!(relation), to.as_str());
        let hash = Digest::of_parts([start, end].map(str::as_bytes)).hex();
        let made =
            format!("{}-{}-{}-{}", last_part(start), name.as_str().unwrap_or_default(), last_part(end), &hash[..6]);
        let id = self.record_id(id.unwrap_or(&made));
        self.links.push(Link {
            id,
            from,
            relation,
            to,
            justification: None,
            governance: None,
            provenance: None,
            annotations: None,
        });
        self.links.last_mut().expect("it was just added")
    }

    /// `written` is a mapping without its id.
    fn mapping(&mut self, wanted_id: &str, mut written: Value) {
        written["id"] = self.record_id(wanted_id).into();
        match serde_json::from_value::<Mapping>(written) {
            Ok(mapping) => {
                if mapping.relation.is_none() {
                    self.notes.add(
                        "the file does not say how exact these mappings are, so `relation` is left open",
                        &mapping.id,
                    );
                }
                self.mappings.push(mapping);
            }
            Err(error) => self.notes.add("mappings that cannot be read are left out", format!("{wanted_id} ({error})")),
        }
    }
}

/// A draft concept with nothing but its id and kind.
fn bare_concept(id: ConceptId, kind: Kind) -> Concept {
    serde_json::from_value(json!({"id": id, "kind": kind, "status": Status::Draft}))
        .expect("these are all that a concept needs")
}

/// Its English name, or else any.
fn label(concept: &Concept) -> Option<&str> {
    concept.labels.get("en").or(concept.labels.values().next()).map(String::as_str)
}

fn last_part(uri: &str) -> &str {
    uri.rsplit(['/', '#', ':']).find(|part| !part.is_empty()).unwrap_or(uri)
}

/// Fit for a record's id, a file's name and an AsyncAPI key.
fn slug(text: &str) -> String {
    let plain = |c: char| if c.is_ascii_alphanumeric() || matches!(c, '.' | '_') { c } else { '-' };
    let slug: String = text.chars().map(plain).take(120).collect();
    Some(slug.trim_matches(['-', '.'])).filter(|slug| !slug.is_empty()).unwrap_or("unnamed").to_owned()
}

fn to_yaml(value: &Value) -> String {
    serde_saphyr::to_string(value).expect("any JSON value is YAML")
}

/// Every claim between two concepts: the `links`, and what the concepts' `relations` state.
fn claims(content: &Content) -> impl Iterator<Item = (&ConceptId, LinkRelation, &ConceptId, Option<&Link>)> {
    let relations = content
        .concepts
        .iter()
        .flat_map(|concept| concept.relations.iter().map(|(relation, to)| (&concept.id, relation, to, None)));
    relations.chain(content.links.iter().map(|link| (&link.from, link.relation, &link.to, Some(link))))
}

const SKOS: &str = "http://www.w3.org/2004/02/skos/core#";
const DCTERMS: &str = "http://purl.org/dc/terms/";
const OWL: &str = "http://www.w3.org/2002/07/owl#";
const RDFS: &str = "http://www.w3.org/2000/01/rdf-schema#";
/// Our own terms, for what SKOS has no word for.
const OWN: &str = "urn:semroute:term:";

/// What an RDF predicate claims, with its subject as `from`. `A broadMatch B` says that B is the broader.
fn relation_of(predicate: &str) -> Option<LinkRelation> {
    let local = |namespace| predicate.strip_prefix(namespace);
    Some(match (local(SKOS), local(OWL), local(RDFS), local(DCTERMS), local(OWN)) {
        (Some("exactMatch"), ..) | (_, Some("equivalentClass" | "equivalentProperty" | "sameAs"), ..) => {
            LinkRelation::ExactMatch
        }
        (Some("closeMatch"), ..) => LinkRelation::CloseMatch,
        (Some("broader" | "broadMatch" | "broaderTransitive"), ..)
        | (_, _, Some("subClassOf" | "subPropertyOf"), ..) => LinkRelation::Broader,
        (Some("narrower" | "narrowMatch" | "narrowerTransitive"), ..) => LinkRelation::Narrower,
        (.., Some("isReplacedBy"), _) => LinkRelation::SupersededBy,
        (.., Some("incompatible")) | (_, Some("disjointWith" | "differentFrom"), ..) => LinkRelation::Incompatible,
        _ => return None,
    })
}
