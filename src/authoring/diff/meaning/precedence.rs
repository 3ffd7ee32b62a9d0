//! How events can pass from one mapping to another. As in a decision, a concept mapping comes before a `declared` record,
//! which takes only events with a claim, and that before an `ignore` record.

use std::collections::BTreeMap;

use serde_json::Value;

use super::{
    MeaningChange,
    coverage::{admits_unjudged, is_covered},
    pieces::{NEW, OLD, Piece, Pieces},
};
use crate::{
    catalog::{Content, Effect},
    event::CLAIM,
    expr::{Condition, Field, Test},
    ids::Pattern,
};

pub fn changes(old: &Content, new: &Content) -> Vec<MeaningChange> {
    let Pieces { all, overlaps } = Pieces::of(old, new);
    let claim = Condition { field: Field::Attribute(CLAIM.into()), tests: vec![Test::Exists(true)] };
    let mut search = Search { all: &all, claim: &claim, found: BTreeMap::new() };
    let changed = || all.iter().filter(|piece| !piece.is_kept());
    match &overlaps {
        Some(overlaps) => {
            for (first, second, witness) in overlaps {
                search.try_pair(&all[*first], &all[*second], witness);
                search.try_pair(&all[*second], &all[*first], witness);
            }
            changed().for_each(|piece| search.try_ignoring(piece));
        }
        None => changed().for_each(|piece| {
            search.blame(piece, || "too many mappings overlap to tell what becomes of its events".to_owned(), None)
        }),
    }
    search.found.into_values().collect()
}

struct Search<'s> {
    all: &'s [Piece<'s>],
    claim: &'s Condition,
    /// By the mapping's id.
    found: BTreeMap<&'s str, MeaningChange>,
}

impl<'s> Search<'s> {
    /// Whether an event that meets both could have its meaning from `before` at first, and another from `after` now.
    fn try_pair(&mut self, before: &'s Piece<'s>, after: &'s Piece<'s>, witness: &Value) {
        use Effect::{Concept, Declared, Ignore};
        let (Some(old_id), Some(new_id)) = (before.ids[OLD], after.ids[NEW]) else { return };
        let culprit = if after.is_kept() { before } else { after };
        if culprit.is_kept() || self.found.contains_key(id_of(culprit)) {
            return;
        }
        let only = |patterns: &[Pattern], concept: &str| patterns.iter().all(|one| one.as_str() == concept);
        // The side on which other mappings may come first.
        let outranked_in = match (before.effect, after.effect) {
            (Concept(old, _), Concept(new, _)) if old != new => None,
            (Declared(old), Concept(new, _)) if !only(old, new.as_str()) && !after.is_kept() => Some(OLD),
            (Concept(old, _), Declared(new)) if !only(new, old.as_str()) && !before.is_kept() => Some(NEW),
            (Declared(old), Declared(new)) if !before.is_kept() && !after.is_kept() && has_more(new, old) => None,
            (Concept(..) | Declared(_), Ignore) if !before.is_kept() => Some(NEW),
            _ => return,
        };
        let needs_claim = [before, after].iter().any(|piece| matches!(piece.effect, Declared(_)));
        let region = before.conditions().chain(after.conditions()).chain(needs_claim.then_some(self.claim));
        let (lower, nearest) = (
            if outranked_in == Some(OLD) { before } else { after },
            if before.neighbours.len() < after.neighbours.len() { before } else { after },
        );
        let covers: Vec<_> = outranked_in.into_iter().flat_map(|side| self.outranking(lower, nearest, side)).collect();
        if !is_covered(&region.collect::<Vec<_>>(), &covers) {
            let because = || {
                let (was, is) = (outcome(before.effect), outcome(after.effect));
                match old_id == new_id {
                    true => format!("its events that {} could now {}", was.0, is.1),
                    false => format!("events that {} by `{old_id}` could now {} by `{new_id}`", was.0, is.1),
                }
            };
            // The overlap's event knows nothing of claims, nor of a third mapping.
            self.blame(culprit, because, Some(witness).filter(|_| covers.is_empty() && !needs_claim));
        }
    }

    /// Whether a new `ignore` piece could take an event that was not ignored before.
    fn try_ignoring(&mut self, piece: &'s Piece<'s>) {
        if piece.effect != Effect::Ignore || !piece.is_in(NEW) || self.found.contains_key(id_of(piece)) {
            return;
        }
        let earlier = self.near(piece, OLD).filter(|old| old.effect == Effect::Ignore && !self.is_bolder(piece, old));
        let covers = self.outranking(piece, piece, NEW).chain(earlier.map(|old| old.conditions().collect()));
        if !is_covered(&piece.conditions().collect::<Vec<_>>(), &covers.collect::<Vec<_>>()) {
            self.blame(piece, || "it could ignore events that were not ignored before".to_owned(), None);
        }
    }

    /// An `ignore` record is not heeded for an event that lacks a field which a concept mapping wants, unless it names that
    /// field itself. So one more condition can have it ignore more.
    fn is_bolder(&self, new: &Piece<'_>, old: &'s Piece<'s>) -> bool {
        let mut added = new.conditions().filter(|one| old.conditions().all(|known| known.field != one.field));
        added.any(|added| {
            let mappings = self.near(old, OLD).filter(|piece| matches!(piece.effect, Effect::Concept(..)));
            mappings.flat_map(Piece::conditions).any(|wanted| admits_unjudged(added, wanted))
        })
    }

    fn near(&self, piece: &'s Piece<'s>, side: usize) -> impl Iterator<Item = &'s Piece<'s>> + use<'s> {
        let all = self.all;
        piece.neighbours.iter().map(move |place| &all[*place]).filter(move |other| other.is_in(side))
    }

    /// What it takes to meet each piece around `nearest` that comes before `lower`.
    fn outranking(
        &self,
        lower: &Piece<'_>,
        nearest: &'s Piece<'s>,
        side: usize,
    ) -> impl Iterator<Item = Vec<&'s Condition>> + use<'s> {
        let (claim, is_ignoring) = (self.claim, lower.effect == Effect::Ignore);
        self.near(nearest, side).filter_map(move |piece| match piece.effect {
            Effect::Concept(..) => Some(piece.conditions().collect()),
            Effect::Declared(_) if is_ignoring => Some(piece.conditions().chain([claim]).collect()),
            _ => None,
        })
    }

    fn blame(&mut self, piece: &Piece<'s>, because: impl FnOnce() -> String, witness: Option<&Value>) {
        let id = id_of(piece);
        let change =
            || MeaningChange { record: "mapping", id: id.to_owned(), because: because(), witness: witness.cloned() };
        self.found.entry(id).or_insert_with(change);
    }
}

fn id_of<'c>(piece: &Piece<'c>) -> &'c str {
    piece.ids[NEW].or(piece.ids[OLD]).unwrap_or_default()
}

/// Whether producers may state a concept that they might not before.
fn has_more(new: &[Pattern], old: &[Pattern]) -> bool {
    new.iter().any(|pattern| !Pattern::any_matches(old, pattern.as_str()))
}

/// To follow "events that", and to follow "could now".
fn outcome(effect: Effect<'_>) -> (String, String) {
    match effect {
        Effect::Concept(concept, _) => (format!("meant {concept}"), format!("mean {concept}")),
        Effect::Declared(patterns) => {
            let listed = patterns.iter().map(Pattern::as_str).collect::<Vec<_>>().join(" or ");
            (format!("stated {listed}"), format!("state {listed}"))
        }
        Effect::Ignore => ("were ignored".to_owned(), "be ignored".to_owned()),
    }
}
