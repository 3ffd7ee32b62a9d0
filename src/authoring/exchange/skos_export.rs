//! Concepts and links as SKOS, in Turtle.

use std::collections::BTreeMap;

use oxrdf::{BlankNode, Literal, NamedNode, NamedOrBlankNode, Term, Triple, vocab::rdf};
use oxttl::TurtleSerializer;
use serde_json::json;

use super::{DCTERMS, Export, Notes, OWL, OWN, SKOS, claims};
use crate::{
    catalog::{Concept, Content, LinkRelation, Status},
    ids::{ConceptId, Invalid, Prefixes, excerpt, invalid},
};

fn term(namespace: &str, name: &str) -> NamedNode {
    NamedNode::new_unchecked(format!("{namespace}{name}"))
}

fn iri(uri: &str) -> Result<NamedNode, Invalid> {
    NamedNode::new(uri).map_err(|error| invalid!("`{}` is no IRI, so Turtle cannot name it: {error}", excerpt(uri)))
}

/// An enum's name, as a catalog spells it.
fn word(value: impl serde::Serialize) -> Literal {
    Literal::new_simple_literal(json!(value).as_str().unwrap_or_default())
}

#[derive(Default)]
struct Graph {
    triples: Vec<Triple>,
    notes: Notes,
}

impl Graph {
    fn add(&mut self, subject: impl Into<NamedOrBlankNode>, predicate: impl Into<NamedNode>, object: impl Into<Term>) {
        self.triples.push(Triple::new(subject, predicate, object));
    }

    fn add_text(&mut self, subject: &NamedNode, predicate: NamedNode, language: &str, text: &str) {
        match Literal::new_language_tagged_literal(text, language) {
            Ok(literal) => self.add(subject.clone(), predicate, literal),
            Err(_) => self.notes.add("texts whose language is no BCP 47 tag are left out", language),
        }
    }

    fn add_concept(&mut self, concept: &Concept, scheme: &NamedNode) -> Result<(), Invalid> {
        let id = iri(concept.id.as_str())?;
        self.add(id.clone(), rdf::TYPE, term(SKOS, "Concept"));
        self.add(id.clone(), term(SKOS, "inScheme"), scheme.clone());
        self.add(id.clone(), term(OWN, "kind"), word(concept.kind));
        self.add(id.clone(), term(OWN, "status"), word(concept.status));
        if concept.status == Status::Deprecated {
            self.add(id.clone(), term(OWL, "deprecated"), Literal::from(true));
        }
        if let Some(notation) = &concept.notation {
            self.add(id.clone(), term(SKOS, "notation"), Literal::new_simple_literal(notation));
        }
        for (name, texts) in [("prefLabel", &concept.labels), ("definition", &concept.definition)] {
            texts.iter().for_each(|(language, text)| self.add_text(&id, term(SKOS, name), language, text));
        }
        let lists: [(_, &BTreeMap<_, Vec<String>>); 3] = [
            (term(SKOS, "altLabel"), &concept.expressions),
            (term(SKOS, "example"), &concept.examples),
            (term(OWN, "hardNegative"), &concept.hard_negatives),
        ];
        for (predicate, lists) in lists {
            for (language, texts) in lists {
                texts.iter().for_each(|text| self.add_text(&id, predicate.clone(), language, text));
            }
        }
        for other in concept.semantic_constraints.does_not_imply.as_slice() {
            self.add(id.clone(), term(OWN, "doesNotImply"), iri(other.as_str())?);
        }
        if !concept.properties.is_empty() || !concept.allowed_schemas.is_empty() {
            self.notes.add(
                "properties and schemas are left out; `--format json-schema` has the properties",
                concept.id.as_str(),
            );
        }
        if concept.governance.is_some() || concept.provenance.is_some() || concept.annotations.is_some() {
            self.notes.add("governance, provenance and annotations are left out", concept.id.as_str());
        }
        Ok(())
    }
}

pub fn export_skos(authority: &str, prefixes: &Prefixes, content: &Content) -> Result<Export, Invalid> {
    let (mut graph, scheme) = (Graph::default(), iri(authority)?);
    graph.add(scheme.clone(), rdf::TYPE, term(SKOS, "ConceptScheme"));
    content.concepts.iter().try_for_each(|concept| graph.add_concept(concept, &scheme))?;

    let is_own = |id: &ConceptId| content.concepts.binary_search_by(|concept| concept.id.cmp(id)).is_ok();
    for (number, (from, relation, to, link)) in claims(content).enumerate() {
        let within = is_own(from) && is_own(to);
        let predicate = match relation {
            LinkRelation::ExactMatch => term(SKOS, "exactMatch"),
            LinkRelation::CloseMatch => term(SKOS, "closeMatch"),
            LinkRelation::Broader => term(SKOS, if within { "broader" } else { "broadMatch" }),
            LinkRelation::Narrower => term(SKOS, if within { "narrower" } else { "narrowMatch" }),
            LinkRelation::Incompatible => term(OWN, "incompatible"),
            LinkRelation::SupersededBy => term(DCTERMS, "isReplacedBy"),
        };
        let (from, to) = (iri(from.as_str())?, iri(to.as_str())?);
        graph.add(from.clone(), predicate.clone(), to.clone());
        // A link is followed one way, and SKOS's matches go both. This tells an import which it was.
        if let Some(link) = link {
            let statement = BlankNode::new_unchecked(format!("link{number}"));
            graph.add(statement.clone(), rdf::SUBJECT, from);
            graph.add(statement.clone(), rdf::PREDICATE, predicate);
            graph.add(statement.clone(), rdf::OBJECT, to);
            graph.add(statement, term(OWN, "link"), Literal::new_simple_literal(&link.id));
        }
    }
    content
        .mappings
        .iter()
        .for_each(|mapping| graph.notes.add("mappings are left out; `--format asyncapi` has them", &mapping.id));
    graph.notes.add_machinery(content);

    let is_name = |name: &str| {
        name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.chars().all(|c| c.is_ascii_alphanumeric())
    };
    let own = prefixes
        .0
        .iter()
        .map(|(name, start)| (&**name, &**start))
        .filter(|(name, start)| is_name(name) && iri(start).is_ok());
    let standard = [
        ("skos", SKOS),
        ("dcterms", DCTERMS),
        ("owl", OWL),
        ("rdf", "http://www.w3.org/1999/02/22-rdf-syntax-ns#"),
        ("semroute", OWN),
    ];
    let serializer = own
        .chain(standard)
        .try_fold(TurtleSerializer::new(), |serializer, (name, start)| serializer.with_prefix(name, start));
    let mut writer = serializer.map_err(Invalid::new)?.for_writer(Vec::new());
    graph.triples.sort_by_cached_key(|triple| triple.subject.to_string());
    let written =
        graph.triples.iter().try_for_each(|triple| writer.serialize_triple(triple)).and_then(|()| writer.finish());
    Ok(Export { text: String::from_utf8_lossy(&written.map_err(Invalid::new)?).into_owned(), notes: graph.notes })
}
