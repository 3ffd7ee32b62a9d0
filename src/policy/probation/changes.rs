//! The changes on probation, record by record, for people. Each event is judged by itself, and not by this list.

use std::collections::BTreeSet;

use foldhash::{HashMap, HashSet};
use jiff::Timestamp;
use serde_json::json;

use super::{Contrast, Sense, Standing, Trial, pending};
use crate::{
    catalog::{Concept, EventRelation, LinkRelation, Mapping, Status, Wrapper},
    expr::overlaps,
    ids::{ConceptId, Pattern},
    policy::{Policy, Rule, RuleKind},
};

const IGNORED: &str = "ignored";
const MOST_OVERLAPS: usize = 100_000;

pub struct Change {
    /// `mapping`, `concept`, `link` or `wrapper`.
    pub record: &'static str,
    pub id: String,
    /// None if this instance lacks the earlier rules.
    pub before: Option<String>,
    pub after: String,
    /// None until a router has recorded it, and while the fleet has gone on to rules that lack it.
    pub since: Option<Timestamp>,
    pub until: Option<Timestamp>,
}

impl Sense for String {
    fn may_start_at_once(&self) -> bool {
        self != IGNORED
    }
}

/// Those that end first come first.
pub(super) fn list(policy: &Policy, trial: &Trial) -> Vec<Change> {
    let mut lister = Lister { policy, trial, changes: Vec::new() };
    lister.mappings();
    lister.concepts();
    lister.links();
    lister.wrappers();
    lister.changes.sort_by_key(|change| change.until.unwrap_or(Timestamp::MAX));
    lister.changes
}

struct Lister<'a> {
    policy: &'a Policy,
    trial: &'a Trial,
    changes: Vec<Change>,
}

impl<'a> Lister<'a> {
    /// `then` gives None for a stage in which the record was as it is now.
    fn judge(
        &mut self,
        (record, id): (&'static str, &str),
        after: String,
        then: impl Fn(usize, &Contrast) -> Option<Standing<String>>,
    ) {
        let (probation, now) = (&self.trial.probation, Standing::Is(after.clone()));
        let each = self.trial.contrasts.iter().enumerate();
        let then: Vec<_> = each.map(|(place, contrast)| then(place, contrast).unwrap_or_else(|| now.clone())).collect();
        let Some(pending) = pending(&probation.stages, &then, &now) else { return };
        let before = match pending.before {
            Standing::Is(text) => Some(text.clone()),
            Standing::Nothing | Standing::Suspended => Some("no meaning".to_owned()),
            Standing::Unknown => None,
        };
        let since = pending.since.and_then(|stage| stage.since);
        let until = pending.since.and_then(|stage| probation.end_of(stage));
        self.changes.push(Change { record, id: id.to_owned(), before, after, since, until });
    }

    fn mappings(&mut self) {
        let Trial { authority, contrasts, .. } = self.trial;
        let may_differ = |contrast: &Contrast, rule: &Rule| {
            let may_inherit =
                if rule.authority == *authority { !gives_a_concept(rule) } else { contrast.policy.is_some() };
            contrast.new_rules.contains(&rule.index) || contrast.has_lost_mapping && may_inherit
        };
        let is_suspect = |rule: &&Rule| !rule.revoked && contrasts.iter().any(|one| may_differ(one, rule));
        let suspects: Vec<_> = self.policy.rules().iter().filter(is_suspect).collect();
        let rivals: Vec<_> = contrasts.iter().map(|contrast| self.rivals(&suspects, contrast)).collect();
        for rule in suspects {
            let id = if rule.authority == *authority { &*rule.record().id } else { &rule.name };
            self.judge(("mapping", id), of_mapping(rule.record()), |place, contrast| {
                if !may_differ(contrast, rule) {
                    return None;
                }
                let Some(rivals) = &rivals[place] else { return Some(Standing::Unknown) };
                let mut rivals = rivals.get(&rule.index).cloned().unwrap_or_default();
                if !contrast.new_rules.contains(&rule.index) {
                    rivals.retain(|rival| gives_a_concept(rival));
                    rivals.first()?;
                }
                Some(standing_among(rule, &rivals))
            });
        }
    }

    /// For each of `suspects`, the stage's mappings from which it may have taken events.
    fn rivals(&self, suspects: &[&Rule], contrast: &'a Contrast) -> Option<HashMap<usize, Vec<&'a Rule>>> {
        let earlier = contrast.policy.as_ref()?.rules().iter().filter(|rule| rule.authority == self.trial.authority);
        let earlier = earlier.zip(&contrast.lost_mappings);
        let earlier = earlier.filter(|(rule, is_lost)| **is_lost || rule.revoked || !gives_a_concept(rule));
        let earlier: Vec<_> = earlier.map(|(rule, _)| rule).collect();
        let all: Vec<_> = suspects.iter().chain(&earlier).map(|rule| &rule.record().conditions).collect();
        let pairs: Vec<_> = (overlaps(&all, MOST_OVERLAPS).iter())
            .filter_map(|overlap| {
                let (ours, theirs) = (overlap.first.min(overlap.second), overlap.first.max(overlap.second));
                Some((*suspects.get(ours)?, earlier[theirs.checked_sub(suspects.len())?]))
            })
            .collect();
        let is_heir = |rule: &Rule, rival: &Rule| gives_a_concept(rule) && has_match_of(rule, rival);
        let with_heir: HashSet<_> =
            pairs.iter().filter(|(rule, rival)| is_heir(rule, rival)).map(|(_, rival)| rival.index).collect();
        let mut rivals = HashMap::<_, Vec<_>>::default();
        for (rule, rival) in pairs {
            if gives_a_concept(rule) || !with_heir.contains(&rival.index) {
                rivals.entry(rule.index).or_default().push(rival);
            }
        }
        Some(rivals)
    }

    fn concepts(&mut self) {
        let places: BTreeSet<_> = self.trial.contrasts.iter().flat_map(|contrast| &contrast.new_concepts).collect();
        for node in places.into_iter().map(|place| self.policy.node_at(*place)) {
            let Some(concept) = node.record() else { continue };
            self.judge(("concept", node.id.as_str()), of_concept(concept), |_, contrast| {
                contrast.new_concepts.get(&node.place)?;
                let Some(earlier) = &contrast.policy else { return Some(Standing::Unknown) };
                Some(match earlier.node(node.id.as_str()).and_then(|then| Some((then.revoked, then.record()?))) {
                    Some((true, _)) => Standing::Suspended,
                    Some((false, then)) => Standing::Is(of_concept(then)),
                    None if concept.relations.exact_match.is_empty() => Standing::Nothing,
                    None => Standing::Is("not defined".to_owned()),
                })
            });
        }
    }

    fn links(&mut self) {
        let snapshot = self.policy.authorities()[self.trial.authority].snapshot.iter();
        for (place, link) in snapshot.flat_map(|snapshot| snapshot.content.links.iter().enumerate()) {
            if matches!(link.relation, LinkRelation::ExactMatch | LinkRelation::SupersededBy) {
                let after = format!("{} {} {}", link.from, word(link.relation), link.to);
                self.judge(("link", &link.id), after, |_, contrast| {
                    contrast.new_links.contains(&place).then(|| Standing::Is("no such link".to_owned()))
                });
            }
        }
        self.judge(("link", "incompatible"), "it is removed or revoked".to_owned(), |_, contrast| {
            contrast.has_lost_veto.then(|| Standing::Is("an `incompatible` link bars a way".to_owned()))
        });
    }

    fn wrappers(&mut self) {
        let mut told = HashSet::default();
        for (input, compiled) in self.policy.compiled_inputs().iter().enumerate() {
            let Some(Ok(wrapping)) = &compiled.wrapping else { continue };
            if !told.insert(&wrapping.name) {
                continue;
            }
            self.judge(("wrapper", &wrapping.record.id), of_wrapper(&wrapping.record), |_, contrast| {
                contrast.has_other_wrapper(wrapping).then(|| {
                    match contrast.policy.as_ref().map(|earlier| &earlier.compiled_inputs()[input].wrapping) {
                        Some(Some(Ok(then))) if then.revoked => Standing::Suspended,
                        Some(Some(Ok(then))) => Standing::Is(of_wrapper(&then.record)),
                        Some(_) => Standing::Nothing,
                        None => Standing::Unknown,
                    }
                })
            });
        }
    }
}

fn gives_a_concept(rule: &Rule) -> bool {
    matches!(rule.kind, RuleKind::Concept(..))
}

fn has_match_of(rule: &Rule, other: &Rule) -> bool {
    rule.record().conditions == other.record().conditions
}

fn standing_among(rule: &Rule, rivals: &[&Rule]) -> Standing<String> {
    // A concept mapping with the very same match had all of its events.
    let forerunner = rivals.iter().find(|rival| gives_a_concept(rival) && has_match_of(rule, rival));
    let rivals = forerunner.map_or(rivals, std::slice::from_ref);
    let texts: BTreeSet<_> =
        rivals.iter().filter(|rival| !rival.revoked).map(|rival| of_mapping(rival.record())).collect();
    match (rivals.is_empty(), texts.is_empty()) {
        (true, _) => Standing::Nothing,
        (false, true) => Standing::Suspended,
        (false, false) => Standing::Is(Vec::from_iter(texts).join(", or ")),
    }
}

fn word(named: impl serde::Serialize) -> String {
    let json = json!(named);
    json.as_str().map_or_else(|| json.to_string(), str::to_owned)
}

fn of_mapping(mapping: &Mapping) -> String {
    let effect = match (mapping.concept.as_ref().zip(mapping.relation), &mapping.declared) {
        (Some((concept, relation)), _) => format!("{concept} ({})", EventRelation::from(relation).code()),
        (_, Some(all)) => format!("as declared, among {}", Vec::from_iter(all.iter().map(Pattern::as_str)).join(", ")),
        _ => return IGNORED.to_owned(),
    };
    let bound = mapping.bind.iter().flatten().map(|(name, binding)| format!("; {name} from {}", word(binding)));
    [effect].into_iter().chain(bound).collect()
}

/// Only what can bring an event to a state-changing route, or give it other values.
fn of_concept(Concept { status, relations, properties, .. }: &Concept) -> String {
    let is_told = *status != Status::Deprecated || !relations.superseded_by.is_empty();
    let mut text = word(if is_told { *status } else { Status::Stable });
    let is_decisive = |(relation, _): &(LinkRelation, &ConceptId)| {
        matches!(relation, LinkRelation::ExactMatch | LinkRelation::SupersededBy | LinkRelation::Incompatible)
    };
    text.extend(relations.iter().filter(is_decisive).map(|(relation, other)| format!("; {} {other}", word(relation))));
    text.extend(properties.iter().map(|(name, property)| format!("; {name} is {}", word(property))));
    text
}

fn of_wrapper(wrapper: &Wrapper) -> String {
    let each = wrapper.each.as_slice().iter().map(|path| format!("each of {path}"));
    let attributes = wrapper.attributes.iter().map(|(name, binding)| format!("{name} from {}", word(binding)));
    each.chain(attributes).collect::<Vec<_>>().join("; ")
}
