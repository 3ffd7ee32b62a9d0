//! A SKOS vocabulary in Turtle, as draft concepts and links.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use oxrdf::{Literal, NamedOrBlankNode, Term, Triple, vocab::rdf};
use oxttl::TurtleParser;

use super::{Draft, ImportOptions, Notes, OWL, OWN, SKOS, bare_concept, relation_of};
use crate::{
    catalog::{Concept, LinkRelation, OneOrMany, Status},
    ids::{ConceptId, Invalid, invalid, without_bom},
};

fn name_of(term: &Term) -> Option<&str> {
    if let Term::NamedNode(node) = term { Some(node.as_str()) } else { None }
}

fn subject_of(triple: &Triple) -> Option<&str> {
    if let NamedOrBlankNode::NamedNode(node) = &triple.subject { Some(node.as_str()) } else { None }
}

pub fn import_skos(bytes: &[u8], options: &ImportOptions<'_>) -> Result<Draft, Invalid> {
    let triples: Vec<Triple> = TurtleParser::new()
        .for_slice(without_bom(bytes))
        .collect::<Result<_, _>>()
        .map_err(|error| invalid!("it is not Turtle: {error}"))?;
    let of_class = |class: &'static str| {
        let is_typed = move |triple: &&Triple| {
            triple.predicate == rdf::TYPE
                && name_of(&triple.object).and_then(|name| name.strip_prefix(SKOS)) == Some(class)
        };
        triples.iter().filter(is_typed).filter_map(subject_of)
    };
    let mut draft = Draft { authority: of_class("ConceptScheme").next().map(str::to_owned), ..Draft::default() };
    let mut concepts: BTreeMap<&str, Concept> =
        of_class("Concept").filter_map(|uri| Some((uri, bare_concept(draft.concept_id(uri)?, options.kind)))).collect();
    let mut without_kind: BTreeSet<&str> = concepts.keys().copied().collect();
    let (link_ids, mut seen) = (link_ids(&triples), BTreeSet::new());

    for triple in &triples {
        let predicate = triple.predicate.as_str();
        let Some(subject) = subject_of(triple) else {
            if ![rdf::SUBJECT.as_str(), rdf::PREDICATE.as_str(), rdf::OBJECT.as_str()].contains(&predicate)
                && !predicate.starts_with(OWN)
            {
                draft.notes.add("statements about things with no URI are left out", predicate);
            }
            continue;
        };
        if let (Some(relation), Some(object)) = (relation_of(predicate), name_of(&triple.object)) {
            let (Some(from), Some(to)) = (draft.concept_id(subject), draft.concept_id(object)) else { continue };
            if from == to || !seen.insert((subject, relation, object)) {
                continue;
            }
            match (link_ids.get(&[subject, predicate, object]), concepts.get_mut(subject)) {
                (None, Some(concept)) => relate(concept, relation, to),
                (id, _) => drop(draft.link(id.copied(), from, relation, to)),
            }
            continue;
        }
        let is_carried = match (concepts.get_mut(subject), &triple.object) {
            _ if triple.predicate == rdf::TYPE => true,
            _ if matches!(predicate.strip_prefix(SKOS), Some("inScheme" | "hasTopConcept" | "topConceptOf")) => true,
            (Some(concept), Term::Literal(literal)) => take_literal(concept, predicate, literal, &mut draft.notes),
            (Some(concept), Term::NamedNode(other)) if predicate.strip_prefix(OWN) == Some("doesNotImply") => draft
                .concept_id(other.as_str())
                .map(|other| push(&mut concept.semantic_constraints.does_not_imply, other))
                .is_some(),
            _ => false,
        };
        if !is_carried {
            draft.notes.add(format!("<{predicate}> has no place in a catalog"), subject);
        } else if predicate.strip_prefix(OWN) == Some("kind") {
            without_kind.remove(subject);
        }
    }
    without_kind.into_iter().for_each(|id| draft.notes.add("SKOS has no kinds, so these got the one of `--kind`", id));
    draft.concepts = concepts.into_values().collect();
    Ok(draft)
}

/// The ids of the statements that our own export marks as one-way links.
fn link_ids(triples: &[Triple]) -> HashMap<[&str; 3], &str> {
    let mut statements: HashMap<&NamedOrBlankNode, [Option<&str>; 4]> = HashMap::new();
    for Triple { subject, predicate, object } in triples.iter().filter(|triple| subject_of(triple).is_none()) {
        let place = [rdf::SUBJECT, rdf::PREDICATE, rdf::OBJECT].iter().position(|part| predicate == part);
        match (place, object) {
            (Some(place), _) => statements.entry(subject).or_default()[place] = name_of(object),
            (None, Term::Literal(id)) if predicate.as_str().strip_prefix(OWN) == Some("link") => {
                statements.entry(subject).or_default()[3] = Some(id.value())
            }
            _ => {}
        }
    }
    statements.into_values().filter_map(|[from, predicate, to, id]| Some(([from?, predicate?, to?], id?))).collect()
}

fn push(list: &mut OneOrMany<ConceptId>, id: ConceptId) {
    match list {
        OneOrMany::Many(ids) => ids.push(id),
        OneOrMany::One(first) => *list = OneOrMany::Many(vec![first.clone(), id]),
    }
}

fn relate(concept: &mut Concept, relation: LinkRelation, to: ConceptId) {
    let relations = &mut concept.relations;
    let list = match relation {
        LinkRelation::ExactMatch => &mut relations.exact_match,
        LinkRelation::CloseMatch => &mut relations.close_match,
        LinkRelation::Broader => &mut relations.broader,
        LinkRelation::Narrower => &mut relations.narrower,
        LinkRelation::Incompatible => &mut relations.incompatible,
        LinkRelation::SupersededBy => &mut relations.superseded_by,
    };
    push(list, to);
}

/// Says whether a concept has a place for it.
fn take_literal(concept: &mut Concept, predicate: &str, literal: &Literal, notes: &mut Notes) -> bool {
    let (text, language) = (literal.value().to_owned(), usual_case(literal.language().unwrap_or("und")));
    let mut set = |texts: &mut BTreeMap<String, String>, what: &str| {
        if *texts.entry(language.clone()).or_insert_with(|| text.clone()) != text {
            notes.add(format!("a second {what} in one language is left out"), &text);
        }
    };
    match (predicate.strip_prefix(SKOS), predicate.strip_prefix(OWN)) {
        (Some("prefLabel"), _) => set(&mut concept.labels, "preferred label"),
        (Some("definition"), _) => set(&mut concept.definition, "definition"),
        (Some("altLabel"), _) => concept.expressions.entry(language).or_default().push(text),
        (Some("example"), _) => concept.examples.entry(language).or_default().push(text),
        (Some("notation"), _) if concept.notation.is_none() => concept.notation = Some(text),
        (_, Some("hardNegative")) => concept.hard_negatives.entry(language).or_default().push(text),
        (_, Some("kind")) => return serde_json::from_value(text.into()).map(|kind| concept.kind = kind).is_ok(),
        // An import is a draft, whatever its source's own status.
        (_, Some("status")) => {}
        _ if predicate.strip_prefix(OWL) == Some("deprecated") => {
            if matches!(&*text, "true" | "1") {
                concept.status = Status::Deprecated;
            }
        }
        _ => return false,
    }
    true
}

/// RDF compares language tags in lower case; people write `zh-Hant` and `pt-BR`.
fn usual_case(tag: &str) -> String {
    let part = |(place, part): (usize, &str)| match part.len() {
        2 if place > 0 => part.to_ascii_uppercase(),
        4 if place > 0 => crate::ids::sentence(part),
        _ => part.to_owned(),
    };
    tag.split('-').enumerate().map(part).collect::<Vec<_>>().join("-")
}
