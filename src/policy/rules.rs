//! Mappings, with all that can be known of them before an event comes.

use std::sync::Arc;

use super::{AuthorityTrust, CompileError, ConceptNode, concepts::Concepts};
use crate::{
    catalog::{Effect, Mapping, Relation},
    expr::Binding,
    ids::Pattern,
    schema::{Allowed, SchemaFiles, Validation},
    trust::{Authority, Snapshot},
};

pub struct Rule {
    /// Its place among the policy's rules.
    pub index: usize,
    pub authority: usize,
    /// `AUTHORITY#ID`.
    pub name: Box<str>,
    pub kind: RuleKind,
    /// Its own `allowedSchemas`, or else its concept's.
    pub allowed: Allowed,
    /// The record's, kept here so that routing an event need not touch the record.
    pub validation: Validation,
    pub revoked: bool,
    /// False if all that it maps to lies outside its authority's `mapsTo`.
    pub trusted: bool,
    snapshot: Arc<Snapshot>,
    record: usize,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum RuleKind {
    /// With the place of the concept's node.
    Concept(usize, Relation),
    Declared,
    Ignore,
}

impl Rule {
    /// How it binds a property of the concept that it gives an event.
    #[inline]
    pub fn binding_of<'r>(&'r self, concept: &'r ConceptNode, name: &str) -> Option<&'r Binding> {
        let stated = self.record().bind.as_ref().and_then(|bind| bind.get(name));
        stated.or_else(|| concept.binding_by_name(name).filter(|_| self.kind == RuleKind::Declared))
    }

    pub fn record(&self) -> &Mapping {
        &self.snapshot.content.mappings[self.record]
    }

    /// Whether an event would fare the same under either.
    pub fn has_effect_of(&self, other: &Rule) -> bool {
        let (ours, theirs) = (self.record(), other.record());
        let files = |rule: &'_ Rule| {
            let names = rule.record().allowed_schemas.iter().filter_map(|entry| entry.file.as_ref());
            names.map(|name| rule.snapshot.content.schemas.get(name).cloned()).collect::<Vec<_>>()
        };
        (self.kind, &ours.allowed_schemas, ours.validation, &ours.bind)
            == (other.kind, &theirs.allowed_schemas, theirs.validation, &theirs.bind)
            && files(self) == files(other)
    }
}

pub(super) fn compile(
    authorities: &[Authority],
    trusts: &[AuthorityTrust],
    concepts: &mut Concepts,
    files: &mut [SchemaFiles<'_>],
) -> Result<Vec<Rule>, CompileError> {
    let mut rules = Vec::new();
    for (authority, Authority { id, scope, snapshot, .. }) in authorities.iter().enumerate() {
        let Some(snapshot) = snapshot else { continue };
        rules.reserve_exact(snapshot.content.mappings.len());
        for (record, mapping) in snapshot.content.mappings.iter().enumerate() {
            let name = format!("{id}#{}", mapping.id);
            let unusable = |cause| CompileError::Mapping { name: name.clone(), cause };
            let may_map_to = |concept: &str| Pattern::any_matches(&scope.maps_to, concept);
            let meets_scope = |declared: &Pattern| {
                may_map_to(declared.as_str()) || scope.maps_to.iter().any(|allowed| declared.matches(allowed.as_str()))
            };
            let (kind, trusted) = match mapping.effect().map_err(unusable)? {
                Effect::Concept(concept, relation) => {
                    (RuleKind::Concept(concepts.place_of(concept), relation), may_map_to(concept.as_str()))
                }
                Effect::Declared(patterns) => (RuleKind::Declared, patterns.iter().any(meets_scope)),
                Effect::Ignore => (RuleKind::Ignore, true),
            };
            let allowed = match kind {
                RuleKind::Concept(concept, _) if mapping.allowed_schemas.is_empty() => {
                    concepts.nodes[concept].allowed.clone()
                }
                _ => files[authority].allow(&mapping.allowed_schemas).map_err(unusable)?,
            };
            let revoked = trusts[authority].revokes(&mapping.id).is_some();
            rules.push(Rule {
                index: rules.len(),
                authority,
                name: name.into(),
                kind,
                allowed,
                validation: mapping.validation,
                revoked,
                trusted,
                snapshot: snapshot.clone(),
                record,
            });
        }
    }
    Ok(rules)
}
