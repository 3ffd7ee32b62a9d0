//! The alternatives of two catalogs' mappings, whatever their ids, and which of them overlap.

use std::collections::{BTreeMap, HashMap, HashSet};

use serde_json::{Value, json};

use crate::{
    catalog::{Content, Effect, Mapping},
    expr::{self, Alternatives, Condition},
    ids::Digest,
};

pub const OLD: usize = 0;
pub const NEW: usize = 1;

/// The overlaps that are looked at, and how many more for each piece. They can grow with the square of the pieces.
const MAX_OVERLAPS: (usize, usize) = (50_000, 8);

/// One alternative of a `match`, with what its mapping does.
pub struct Piece<'c> {
    alone: Alternatives,
    pub effect: Effect<'c>,
    /// Of the mapping that has it in the old catalog, and in the new one.
    pub ids: [Option<&'c str>; 2],
    /// The places of the pieces that it overlaps.
    pub neighbours: Vec<usize>,
}

impl Piece<'_> {
    pub fn conditions(&self) -> impl Iterator<Item = &Condition> {
        self.alone.conditions()
    }

    pub fn is_in(&self, side: usize) -> bool {
        self.ids[side].is_some()
    }

    pub fn is_kept(&self) -> bool {
        self.is_in(OLD) && self.is_in(NEW)
    }
}

pub struct Pieces<'c> {
    pub all: Vec<Piece<'c>>,
    /// The places of two pieces, and a record that meets both. None if there are too many.
    pub overlaps: Option<Vec<(usize, usize, Value)>>,
}

impl<'c> Pieces<'c> {
    pub fn of(old: &'c Content, new: &'c Content) -> Self {
        let (mut all, mut places) = (Vec::<Piece<'c>>::new(), HashMap::new());
        for (side, mapping) in concerned(old, new) {
            let Ok(effect) = mapping.effect() else { continue };
            for conditions in mapping.conditions.iter() {
                let written = json!(conditions);
                let identity = Digest::of_json(&json!([written, mapping.concept, mapping.declared]));
                let place = *places.entry(identity).or_insert_with(|| {
                    let alone = Alternatives::try_from(written).expect("conditions are read as they are written");
                    all.push(Piece { alone, effect, ids: [None; 2], neighbours: Vec::new() });
                    all.len() - 1
                });
                all[place].ids[side].get_or_insert(&mapping.id);
            }
        }
        if all.iter().all(Piece::is_kept) {
            all.clear();
        }
        // The search for a witness tries each value that the first of two pieces lists.
        all.sort_by_cached_key(|piece| json!(piece.alone).to_string().len());
        let limit = MAX_OVERLAPS.0 + MAX_OVERLAPS.1 * all.len();
        let found = expr::overlaps(&all.iter().map(|piece| &piece.alone).collect::<Vec<_>>(), limit);
        for overlap in &found {
            all[overlap.first].neighbours.push(overlap.second);
            all[overlap.second].neighbours.push(overlap.first);
        }
        let is_whole = found.len() < limit;
        let overlaps = found.into_iter().map(|overlap| (overlap.first, overlap.second, overlap.witness));
        Self { all, overlaps: is_whole.then(|| overlaps.collect()) }
    }
}

/// The mappings that have changed, and those that may share a `type` with one, each with its side.
fn concerned<'c>(old: &'c Content, new: &'c Content) -> Vec<(usize, &'c Mapping)> {
    let sides = || [old, new].into_iter().enumerate();
    let all = || sides().flat_map(|(side, content)| content.mappings.iter().map(move |mapping| (side, mapping)));
    let by_id: BTreeMap<_, _> = all().map(|(side, mapping)| ((side, &mapping.id), mapping)).collect();
    let has_changed = |(side, mapping): &(usize, &Mapping)| {
        let other = by_id.get(&(NEW - side, &mapping.id));
        other.is_none_or(|other| other.conditions != mapping.conditions || other.effect().ok() != mapping.effect().ok())
    };
    let changed: Vec<_> = all().filter(has_changed).map(|(_, mapping)| mapping.conditions.types()).collect();
    let (is_any_type, types) = (changed.iter().any(Vec::is_empty), changed.iter().flatten().collect::<HashSet<_>>());
    let is_concerned = |(_, mapping): &(usize, &Mapping)| {
        let own = mapping.conditions.types();
        is_any_type || own.is_empty() || own.iter().any(|own| types.contains(own))
    };
    all().filter(is_concerned).collect()
}
