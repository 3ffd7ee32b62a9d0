//! Protobuf knows a field by its number alone. So a number stays with its property, and no later one gets it.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::Snapshot;
use crate::{
    catalog::{Concept, Content, Property, Status},
    ids::{ConceptId, excerpt, printable},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct FieldNumber {
    pub concept: ConceptId,
    /// Those of the objects that it lies in, and then its own.
    pub numbers: Vec<u32>,
    pub name: String,
    #[serde(rename = "type")]
    pub type_name: String,
    /// The property's own concept.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub means: Option<ConceptId>,
}

impl FieldNumber {
    fn place(&self) -> (&ConceptId, &[u32]) {
        (&self.concept, &self.numbers)
    }

    /// Tells it from the other members of its object.
    fn named(&self) -> (&ConceptId, &[u32], &str) {
        (&self.concept, self.numbers.split_last().map_or(&[], |(_, parents)| parents), &self.name)
    }

    fn number(&self) -> u32 {
        self.numbers.last().copied().unwrap_or_default()
    }
}

fn numbers_of<'c>(concepts: impl Iterator<Item = &'c Concept>) -> Vec<FieldNumber> {
    fn gather(concept: &ConceptId, parents: &[u32], members: &BTreeMap<String, Property>, all: &mut Vec<FieldNumber>) {
        for (name, property) in members {
            let Some(number) = property.number else { continue };
            let numbers = [parents, &[number]].concat();
            gather(concept, &numbers, property.members(), all);
            let (name, type_name, means) = (name.clone(), property.type_name(), property.concept.clone());
            all.push(FieldNumber { concept: concept.clone(), numbers, name, type_name, means });
        }
    }
    let mut all = Vec::new();
    concepts.for_each(|concept| gather(&concept.id, &[], &concept.properties, &mut all));
    all
}

fn promised(previous: &Snapshot) -> Vec<FieldNumber> {
    numbers_of(previous.content.concepts.iter().filter(|concept| concept.status != Status::Draft))
}

/// What the manifest of `next` has to remember.
pub fn retired_numbers(previous: &Snapshot, next: &Content) -> Vec<FieldNumber> {
    let next = numbers_of(next.concepts.iter());
    let in_use: HashSet<_> = next.iter().map(FieldNumber::place).collect();
    let earlier = previous.manifest.retired_numbers.iter().cloned().chain(promised(previous));
    earlier.filter(|one| !in_use.contains(&one.place())).collect()
}

/// A sentence for each number that has moved, or has gone to another property. No revision excuses either.
pub(super) fn misused_numbers(previous: &Snapshot, next: &Content) -> Vec<String> {
    let (old, new) = (promised(previous), numbers_of(next.concepts.iter()));
    let retired: HashMap<_, _> = previous.manifest.retired_numbers.iter().map(|one| (one.place(), one)).collect();
    let old_by_place: HashMap<_, _> = old.iter().map(|one| (one.place(), one)).collect();
    let old_by_name: HashMap<_, _> = old.iter().map(|one| (one.named(), one)).collect();
    let new_names: HashSet<_> = new.iter().map(FieldNumber::named).collect();
    let misuse = |one: &FieldNumber| {
        let (id, name, number) = (printable(one.concept.as_str()), excerpt(&one.name), one.number());
        let is_renamed = |old: &FieldNumber| {
            let means_another = old.means.as_ref().zip(one.means.as_ref()).is_some_and(|(old, new)| old != new);
            old.type_name == one.type_name && !means_another && !new_names.contains(&old.named())
        };
        let owner = old_by_place.get(&one.place()).filter(|old| !is_renamed(old)).or(retired.get(&one.place()));
        match (old_by_name.get(&one.named()), owner) {
            (Some(old), _) if old.number() != number && old.type_name == one.type_name => Some(format!(
                "`{id}` would move `{name}` from the number {} to {number}: a number never changes",
                old.number()
            )),
            (_, Some(owner)) if owner.name != one.name => Some(format!(
                "`{id}` would give `{name}` the number {number}, which `{}` has had: choose one that was never used",
                excerpt(&owner.name)
            )),
            _ => None,
        }
    };
    new.iter().filter_map(misuse).collect()
}
