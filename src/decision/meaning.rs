//! The `map` and `concept` steps: which mapping speaks for an event, and whether its concept stands.

use std::iter::repeat;

use smallvec::SmallVec;

use super::{
    decider::{Decider, NO_SCHEMAS},
    doubts::UndecidedRules,
};
use crate::{
    catalog::EventRelation,
    event::CLAIM,
    expr::{AtFaceValue, ConditionResult, Field},
    ids::{Finding, Pattern, Reason, excerpt},
    policy::{ConceptNode, Risk, Rule, RuleKind},
    schema::{Allowed, Trouble},
};

/// A mapping, and the concept that it gives this event.
pub(super) struct Match<'a> {
    pub rule: &'a Rule,
    pub concept: &'a ConceptNode,
    pub relation: EventRelation,
    pub allowed: &'a Allowed,
}

/// The mappings that might match an event, with force on it or without.
struct Candidates<'a> {
    with_force: SmallVec<[&'a Rule; 4]>,
    without_force: SmallVec<[&'a Rule; 2]>,
    /// The place of one that is known to match.
    matching: Option<u32>,
    dead_end: Option<&'a Field>,
}

impl<'a> Decider<'_, '_, 'a> {
    fn claim(&self) -> Option<&str> {
        self.event.attribute(CLAIM).filter(|claim| !claim.is_empty())
    }

    fn matches(&self, rule: &Rule) -> Result<bool, Trouble> {
        rule.record().conditions.hold(&self.reading(&rule.allowed))
    }

    fn first_match(
        &self,
        rules: impl Iterator<Item = &'a Rule>,
        doubts: &UndecidedRules<'a>,
    ) -> Result<Option<&'a Rule>, Trouble> {
        let matching = |rule| Ok(doubts.set_aside(rule, self.matches(rule))?.then_some(rule));
        rules.map(matching).find_map(Result::transpose).transpose()
    }

    fn has_force(&self, rule: &Rule) -> bool {
        rule.trusted && self.is_covered_by(rule.authority)
    }

    fn candidates(&self) -> Candidates<'a> {
        let found = self.policy.index().candidates(&self.reading(&NO_SCHEMAS));
        let mut candidates = Candidates {
            with_force: SmallVec::new(),
            without_force: SmallVec::new(),
            matching: found.matching,
            dead_end: found.dead_end,
        };
        for rule in found.rules.iter().map(|place| &self.policy.rules()[*place as usize]) {
            if self.has_force(rule) { candidates.with_force.push(rule) } else { candidates.without_force.push(rule) }
        }
        candidates
    }

    /// A concept mapping or a `declared` record.
    pub(super) fn find_mapping(&self) -> Result<&'a Rule, Trouble> {
        let doubts = UndecidedRules::default();
        doubts.settle(self, self.search(&doubts))
    }

    /// The order of the questions is the order of precedence.
    fn search(&self, doubts: &UndecidedRules<'a>) -> Result<&'a Rule, Trouble> {
        if let Some(wrapping) = self.wrapping.filter(|wrapping| !self.is_covered_by(wrapping.authority)) {
            let cause = format!(
                "Wrapper {} made the event, which lies outside its authority's `types` or `topics`",
                wrapping.name
            );
            return Err(Trouble::Found(Reason::MappingUntrusted.because(cause)));
        }
        let candidates = self.candidates();
        let live = |wanted: fn(RuleKind) -> bool| {
            candidates.with_force.iter().copied().filter(move |rule| !rule.revoked && wanted(rule.kind))
        };
        if let Some(rule) =
            self.concept_mapping(live(|kind| matches!(kind, RuleKind::Concept(..))), candidates.matching, doubts)?
        {
            return Ok(rule);
        }
        if let Some(rule) =
            self.first_match(candidates.with_force.iter().copied().filter(|rule| rule.revoked), doubts)?
        {
            let why = self.policy.trust(rule.authority).revokes(&rule.record().id).filter(|why| !why.is_empty());
            let why = why.map(|why| format!(" ({})", excerpt(why))).unwrap_or_default();
            let finding = Reason::MappingRevoked.because(format!("Mapping {} matches, and is revoked{why}", rule.name));
            return Err(Trouble::Found(match self.policy.trust(rule.authority).is_snapshot_revoked() {
                true => finding
                    .mended_by("Its whole snapshot is revoked: sign a corrected catalog, or reinstate the snapshot."),
                false => finding,
            }));
        }
        let mut overreaching = None;
        if let Some(claim) = self.claim() {
            let declared = || live(|kind| kind == RuleKind::Declared);
            let may_map =
                |rule: &&Rule| Pattern::any_matches(&self.policy.authorities()[rule.authority].scope.maps_to, claim);
            // One that lists the claim speaks for it. One that does not still matches, and the claim then conflicts.
            let speaking = self.first_match(declared().filter(|rule| declares(rule, claim)).filter(may_map), doubts)?;
            if speaking.is_none() {
                overreaching = self.first_match(declared().filter(|rule| declares(rule, claim)), doubts)?;
            }
            match speaking {
                Some(rule) => return Ok(rule),
                None if overreaching.is_some() => {}
                None => {
                    if let Some(rule) = self.first_match(declared(), doubts)? {
                        return Ok(rule);
                    }
                }
            }
        }
        if let Some(finding) = self.unverified_authority() {
            return Err(Trouble::Found(finding));
        }
        let mut unheeded = None;
        for rule in live(|kind| kind == RuleKind::Ignore) {
            if doubts.set_aside(rule, self.matches(rule))? {
                match self.obstacle_to_ignoring(rule)? {
                    None => {
                        return Err(Trouble::Found(
                            Reason::IgnoredByMapping.because(format!("Mapping {} says to ignore it", rule.name)),
                        ));
                    }
                    obstacle => unheeded = obstacle,
                }
            }
        }
        // Trouble that only a record without force meets is not the event's.
        let forceless = candidates
            .without_force
            .iter()
            .copied()
            .filter(|rule| rule.kind != RuleKind::Declared || self.claim().is_some());
        for rule in overreaching.into_iter().chain(forceless) {
            match self.matches(rule) {
                Ok(true) => return Err(Trouble::Found(self.untrusted(rule))),
                Err(needs @ Trouble::Needs(_)) => return Err(needs),
                _ => {}
            }
        }
        Err(Trouble::Found(self.missing(&candidates, doubts.first(|_| true).or(unheeded))))
    }

    fn concept_mapping(
        &self,
        rules: impl Iterator<Item = &'a Rule>,
        matching: Option<u32>,
        doubts: &UndecidedRules<'a>,
    ) -> Result<Option<&'a Rule>, Trouble> {
        let mut found: Option<&Rule> = None;
        let mut troubles = Vec::new();
        for rule in rules {
            let matches = if matching == Some(rule.index as u32) { Ok(true) } else { self.matches(rule) };
            match (doubts.set_aside(rule, matches), found) {
                (Ok(false), _) => {}
                (Err(needs @ Trouble::Needs(_)), _) => return Err(needs),
                (Err(trouble), _) => troubles.push((rule.authority, trouble)),
                (Ok(true), Some(first)) if !first.has_effect_of(rule) => {
                    let cause = format!("Mappings {} and {} both match, and differ in effect", first.name, rule.name);
                    return Err(Trouble::Found(Reason::MappingAmbiguous.because(cause)));
                }
                (Ok(true), Some(first)) if !self.policy.trust(first.authority).has_expired(self.options.now) => {}
                (Ok(true), _) => found = Some(rule),
            }
        }
        // One catalog's mappings never overlap, so a match settles it for the others, whose schemas may be of another kind.
        match troubles.into_iter().find(|(authority, _)| found.is_none_or(|rule| rule.authority != *authority)) {
            Some((_, trouble)) => Err(trouble),
            None => Ok(found),
        }
    }

    /// An unverified authority may well map the event, so nobody else's `ignore` may drop it.
    fn unverified_authority(&self) -> Option<Finding> {
        let mut authorities = self.policy.authorities().iter().enumerate();
        let (_, authority) =
            authorities.find(|(place, authority)| !authority.is_verified() && self.is_covered_by(*place))?;
        Some(unverified(&authority.id, "may speak for this event"))
    }

    /// A renamed or retyped field must not turn an event that matters into one that is ignored.
    fn obstacle_to_ignoring(&self, ignoring: &Rule) -> Result<Option<String>, Trouble> {
        let trust = self.policy.trust(ignoring.authority);
        if trust.has_expired(self.options.now) {
            return Ok(Some(format!("{} would ignore it, but its snapshot has expired", ignoring.name)));
        }
        if let Some(staleness) = self.policy.authorities()[ignoring.authority].heartbeat_staleness(self.options.now)
            && self.policy.settings().routes.iter().any(|route| route.risk != Risk::ReadOnly)
        {
            let cause = format!("Mapping {} would ignore it, and {staleness}", ignoring.name);
            return Err(Trouble::Found(Reason::RegistryStale.because(cause)));
        }
        let mut obstacle = None;
        let fields = self.reading(&ignoring.allowed);
        let alternatives = ignoring.record().conditions.iter();
        let is_alone = alternatives.len() == 1;
        for conditions in alternatives.filter(|one| is_alone || matches!(one.hold(&fields), Ok(true))) {
            let Some((rule, field)) = self.mapping_in_want(&|field| conditions.on(field).is_none())? else {
                return Ok(None);
            };
            let (name, state) = (&rule.name, self.state_of(field, &rule.allowed));
            obstacle = Some(format!("{} is not heeded, since {name} reads `{field}`, which is {state}", ignoring.name));
        }
        Ok(obstacle)
    }

    /// A concept mapping that fails only as some field that `counts` is absent or of another type, and that field.
    fn mapping_in_want(&self, counts: &dyn Fn(&Field) -> bool) -> Result<Option<(&'a Rule, &'a Field)>, Trouble> {
        let found = self.policy.index().search(&self.reading(&NO_SCHEMAS), counts).rules;
        let rules = found.into_iter().map(|place| &self.policy.rules()[place as usize]);
        let rules =
            rules.filter(|rule| matches!(rule.kind, RuleKind::Concept(..)) && !rule.revoked && self.has_force(rule));
        'alternatives: for (rule, conditions) in
            rules.flat_map(|rule| repeat(rule).zip(rule.record().conditions.iter()))
        {
            let (fields, mut wanted) = (self.reading(&rule.allowed), None);
            for condition in conditions.iter() {
                match condition.judge_in(&AtFaceValue(&fields)) {
                    Ok(ConditionResult::Holds) | Err(Trouble::Unreadable(_)) => {}
                    Ok(ConditionResult::Unjudged | ConditionResult::Missing) if counts(&condition.field) => {
                        wanted = wanted.or(Some(&condition.field))
                    }
                    Ok(_) => continue 'alternatives,
                    Err(trouble) => return Err(trouble),
                }
            }
            if let Some(field) = wanted {
                return Ok(Some((rule, field)));
            }
        }
        Ok(None)
    }

    fn untrusted(&self, rule: &Rule) -> Finding {
        let limit = if self.is_covered_by(rule.authority) {
            "its concept lies outside its authority's `mapsTo`"
        } else {
            "the event lies outside its authority's `types` or `topics`"
        };
        Reason::MappingUntrusted.because(format!("Mapping {} matches, and has no force: {limit}", rule.name))
    }

    fn missing(&self, candidates: &Candidates<'a>, hint: Option<String>) -> Finding {
        let near_miss = || {
            candidates
                .with_force
                .iter()
                .filter(|rule| matches!(rule.kind, RuleKind::Concept(..)) && !rule.revoked)
                .find_map(|rule| {
                    let fields = self.reading(&rule.allowed);
                    let objections = rule.record().conditions.iter().filter_map(|one| one.objection(&fields).ok()?);
                    let mut conditions = objections.map(|(_, condition)| condition);
                    conditions.find(|one| !matches!(&one.field, Field::Attribute(name) if name == "type")).map(
                        |condition| {
                            format!(
                                "{} wants `{}`, and that is {}",
                                rule.name,
                                excerpt(&condition.to_string()),
                                self.state_of(&condition.field, &rule.allowed)
                            )
                        },
                    )
                })
        };
        let dead_end =
            || candidates.dead_end.map(|field| format!("its `{field}` is {}", self.state_of(field, &NO_SCHEMAS)));
        let hint = hint.or_else(dead_end).or_else(near_miss).map(|hint| format!(": {hint}")).unwrap_or_default();
        Reason::MappingMissing
            .because(format!("No mapping matches this event of type `{}`{hint}", excerpt(self.event.event_type())))
    }

    pub(super) fn find_concept(&self, rule: &'a Rule) -> Result<Match<'a>, Finding> {
        let (concept, relation) = match rule.kind {
            RuleKind::Concept(concept, relation) => (self.policy.node_at(concept), relation.into()),
            _ => {
                let claim = self.claim().unwrap_or_default();
                (self.policy.node(claim).ok_or_else(|| unknown(claim))?, EventRelation::Declared)
            }
        };
        let names_schemas = rule.kind != RuleKind::Declared || !rule.record().allowed_schemas.is_empty();
        Ok(Match { rule, concept, relation, allowed: if names_schemas { &rule.allowed } else { &concept.allowed } })
    }

    pub(super) fn check_concept(&self, Match { rule, concept, .. }: &Match<'a>) -> Result<(), Finding> {
        let id = concept.id.as_str();
        if concept.owner().is_none() {
            return Err(unknown(id));
        }
        if concept.revoked {
            return Err(Reason::ConceptRevoked.because(format!("The concept {id} is revoked")));
        }
        let Some(claim) = self.claim() else { return Ok(()) };
        if rule.kind == RuleKind::Declared && !declares(rule, claim) {
            return Err(Reason::ClaimConflict
                .because(format!("The event claims {id}, which {} does not let it declare", rule.name)));
        }
        let is_linked = |from, to| {
            self.policy
                .exact_paths(from, to)
                .any(|path| path.linked_by.iter().all(|authority| self.is_covered_by(*authority)))
        };
        if claim == id || is_linked(claim, id) || is_linked(id, claim) {
            return Ok(());
        }
        Err(Reason::ClaimConflict.because(format!(
            "The event claims `{}`, and {} maps it to {id}",
            excerpt(claim),
            rule.name
        )))
    }
}

fn declares(rule: &Rule, claim: &str) -> bool {
    rule.record().declared.as_deref().is_some_and(|patterns| Pattern::any_matches(patterns, claim))
}

/// `role` says what the authority has to do with the event.
pub(super) fn unverified(authority: &str, role: &str) -> Finding {
    Reason::MappingMissing
        .because(format!("{authority} {role}, and none of its files verify under the config's keys"))
        .mended_by("Publish files that those keys have signed, or mend the keys.")
}

fn unknown(id: &str) -> Finding {
    Reason::ConceptUnknown.because(format!("The concept `{}` is in no trusted snapshot", excerpt(id)))
}
