//! What a new snapshot may not do to the concepts of the one before.

use std::collections::HashMap;

use super::{Snapshot, breaking_changes, numbers::misused_numbers};
use crate::{
    catalog::{Concept, Content, Property, Status},
    ids::printable,
};

/// A sentence for each way in which a concept's meaning or contract would not be kept. Drafts promise nothing.
pub fn broken_promises(previous: &Snapshot, next: &Content) -> Vec<String> {
    let broken = |(before, after): (&Concept, Option<&Concept>)| {
        let contract = after.into_iter().flat_map(|after| broken_contract(before, after));
        let all = broken_promise(before, after).into_iter().chain(contract);
        all.map(|why| format!("`{}` {why}", printable(before.id.as_str()))).collect::<Vec<_>>()
    };
    promising(&previous.content, next).flat_map(broken).chain(misused_numbers(previous, next)).collect()
}

/// A sentence for each concept whose consumers may break, or get personal data, though `broken_promises` lets it pass.
pub fn tolerated_breaks(previous: &Content, next: &Content) -> Vec<String> {
    let breaks = |(before, after): (&Concept, Option<&Concept>)| {
        let changes = breaking_changes(before, after?);
        let id = printable(before.id.as_str());
        (!changes.is_empty()).then(|| format!("this is a breaking change to `{id}`: {}", changes.join("; ")))
    };
    let opens = |before: &Concept| {
        let paths = next.concept(&before.id)?.no_longer_personal(before);
        let (id, listed) = (printable(before.id.as_str()), printable(&paths.join("`, `")).into_owned());
        (!paths.is_empty())
            .then(|| format!("in `{id}`, `{listed}` would stop being personal, and reach every route in the clear"))
    };
    let classified = previous.concepts.iter().filter(|concept| concept.properties.values().any(Property::has_personal));
    let rebound = next.fields_laid_open_since(previous).map(|(id, fields)| {
        let told = format!(
            "the mapping `{id}` would take `{}`, personal so far, to every route in the clear",
            fields.join("`, `")
        );
        printable(&told).into_owned()
    });
    classified.filter_map(opens).chain(rebound).chain(promising(previous, next).filter_map(breaks)).collect()
}

/// Each concept that was no draft, with its next version.
fn promising<'c>(previous: &'c Content, next: &'c Content) -> impl Iterator<Item = (&'c Concept, Option<&'c Concept>)> {
    let next: HashMap<_, _> = next.concepts.iter().map(|concept| (&concept.id, concept)).collect();
    let stable = previous.concepts.iter().filter(|concept| concept.status != Status::Draft);
    stable.map(move |before| (before, next.get(&before.id).copied()))
}

fn broken_contract(before: &Concept, after: &Concept) -> Option<String> {
    if !before.is_contract() || revision(after) > revision(before) {
        return None;
    }
    let mut changes = breaking_changes(before, after);
    changes.extend((!after.is_contract()).then(|| "it would be no contract any more".to_owned()));
    (!changes.is_empty()).then(|| {
        format!(
            "is a contract, and this is a breaking change: {}. Add an optional property instead or, once its consumers are ready, raise `governance.recordRevision` above {}",
            changes.join("; "),
            revision(before)
        )
    })
}

fn broken_promise(before: &Concept, after: Option<&Concept>) -> Option<String> {
    let Some(after) = after else {
        return Some("would be dropped: keep it, with `status: deprecated`".into());
    };
    if after.kind != before.kind {
        return Some("would change its kind: a new meaning needs a new id".into());
    }
    if after.status == Status::Draft {
        return Some("would become a draft again, free to change: use `status: deprecated` to retire it".into());
    }
    // A definition in one more language leaves the others as they were.
    let (language, _) =
        before.definition.iter().find(|(language, text)| after.definition.get(*language) != Some(text))?;
    (revision(after) <= revision(before)).then(|| {
        format!(
            "would change its definition ({}): if only the wording changes, raise `governance.recordRevision` above {}; a new meaning needs a new id",
            printable(language),
            revision(before)
        )
    })
}

fn revision(concept: &Concept) -> u64 {
    concept.governance.as_ref().and_then(|governance| governance.get("recordRevision")?.as_u64()).unwrap_or(0)
}
