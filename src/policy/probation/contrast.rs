//! How one stage differs from the rules in force.

use std::sync::Arc;

use foldhash::{HashMap, HashSet};

use crate::{
    policy::{ConceptNode, Policy, Rule, RuleKind, Settings, Wrapping},
    trust::{Authority, Print, Probation, RecordKind, Revocations, Rules},
};

/// "New" is what is in force now and was not then, and "lost" the reverse.
#[derive(Default)]
pub struct Contrast {
    /// Places among the policy's rules.
    pub(super) new_rules: HashSet<usize>,
    /// Places of concepts, whose records are new.
    pub(super) new_concepts: HashSet<usize>,
    /// Places among the snapshot's links.
    pub(super) new_links: HashSet<usize>,
    /// The places of the concepts at their two ends.
    new_ways: HashMap<usize, Vec<usize>>,
    new_wrappers: Vec<String>,
    has_new_ignore: bool,
    pub(super) has_lost_mapping: bool,
    pub(super) has_lost_veto: bool,
    authority: usize,
    /// The policy as it would be with that stage in force. None if nothing differs, or this instance lacks a record.
    pub policy: Option<Policy>,
    /// For each of that stage's mappings, whether it is lost.
    pub(super) lost_mappings: Vec<bool>,
}

impl Contrast {
    pub(super) fn new(now: &Policy, (authority, own): (usize, &Rules), probation: &Probation, place: usize) -> Self {
        let (stage, own_stage) = (&probation.stages[place], now.stage_of(authority, own));
        let outline = probation.outlines.get(&stage.rules);
        // What has passed stays an event's last meaning while it is revoked. A revoked link is simply gone.
        let was_revoked = |print: Print| match place {
            0 => print.is_of_a_link() && stage.revoked.contains(&print),
            _ => stage.is_revoked || stage.revoked.contains(&print),
        };
        let was_live = |print| outline.is_some_and(|outline| outline.has(print)) && !was_revoked(print);
        let is_live = |print| own.outline.has(print) && !own_stage.is_revoked && !own_stage.revoked.contains(&print);
        let is_new = |print: &Print| is_live(*print) && !was_live(*print);
        let has_lost = |kind| {
            outline.is_none_or(|all| all.prints().any(|print| print.is(kind) && was_live(print) && !is_live(print)))
        };
        let mut contrast = Self {
            has_lost_mapping: has_lost(RecordKind::Mapping),
            has_lost_veto: has_lost(RecordKind::Veto),
            authority,
            ..Self::default()
        };
        contrast.note_new(now, own, &is_new);
        let has_new = own.outline.prints().any(|print| is_new(&print));
        if !has_new && !contrast.has_lost_mapping && !contrast.has_lost_veto {
            return contrast;
        }
        let at_hand = || [own].into_iter().chain(probation.rules.values().map(Arc::as_ref));
        let rules = probation.rules.get(&stage.rules).cloned();
        if let Some(rules) = rules.or_else(|| Rules::gather(outline?, at_hand()).map(Arc::new)) {
            contrast.policy = policy_then(now, (authority, own), &rules, &was_revoked);
            contrast.lost_mappings = rules.mappings.iter().map(|print| !is_live(*print)).collect();
        }
        contrast
    }

    fn note_new(&mut self, now: &Policy, own: &Rules, is_new: &dyn Fn(&Print) -> bool) {
        let (content, authority) = (&own.snapshot.content, self.authority);
        let rules = now.rules().iter().filter(|rule| rule.authority == authority);
        for (rule, _) in rules.zip(&own.mappings).filter(|(_, print)| is_new(print)) {
            self.new_rules.insert(rule.index);
            self.has_new_ignore |= rule.kind == RuleKind::Ignore;
        }
        let concepts = content.concepts.iter().zip(&own.concepts).filter(|(_, print)| is_new(print));
        self.new_concepts.extend(concepts.filter_map(|(concept, _)| Some(now.node(concept.id.as_str())?.place)));
        for (place, link) in content.links.iter().enumerate().filter(|(place, _)| is_new(&own.links[*place])) {
            if let (Some(from), Some(to)) = (now.node(link.from.as_str()), now.node(link.to.as_str())) {
                self.new_links.insert(place);
                self.new_ways.entry(from.place).or_default().push(to.place);
            }
        }
        let wrappers = content.wrappers.iter().zip(&own.wrappers).filter(|(_, print)| is_new(print));
        self.new_wrappers.extend(wrappers.map(|(wrapper, _)| wrapper.id.clone()));
    }

    pub fn has_other_wrapper(&self, wrapping: &Wrapping) -> bool {
        wrapping.authority == self.authority && self.new_wrappers.contains(&wrapping.record.id)
    }

    /// Whether an event that no mapping gives a concept now might have fared otherwise.
    pub fn may_differ_on_unmapped(&self, is_ignored: bool) -> bool {
        self.has_lost_mapping || if is_ignored { self.has_new_ignore } else { !self.new_rules.is_empty() }
    }

    /// Whether an event that this rule matches might have been another's. One catalog's concept mappings never overlap.
    pub fn may_differ_on_rule(&self, rule: &Rule) -> bool {
        let may_have_been_outranked = rule.kind == RuleKind::Declared || rule.authority != self.authority;
        self.new_rules.contains(&rule.index) || self.has_lost_mapping && may_have_been_outranked
    }

    /// Whether the concept, or a way from it, might have been another.
    pub fn may_differ_on_concept(&self, now: &Policy, concept: &ConceptNode) -> bool {
        let ends = || now.paths_from(concept).iter().map(|path| path.to);
        let is_linked_anew = |from| self.new_ways.get(&from).is_some_and(|all| ends().any(|end| all.contains(&end)));
        self.has_lost_veto && ends().any(|end| end != concept.place)
            || ends().any(|end| self.new_concepts.contains(&end) || is_linked_anew(end))
    }
}

fn policy_then(
    now: &Policy,
    (authority, own): (usize, &Rules),
    rules: &Rules,
    was_revoked: &dyn Fn(Print) -> bool,
) -> Option<Policy> {
    let revoked =
        rules.records().filter(|(_, print)| was_revoked(*print)).map(|(id, _)| (id.to_owned(), String::new()));
    let mut authorities: Vec<_> =
        now.authorities().iter().map(|one| Authority { heartbeat: None, probation: None, ..one.clone() }).collect();
    authorities[authority].snapshot = Some(rules.snapshot.clone());
    authorities[authority].revocations =
        Some(Arc::new(Revocations { revoked: revoked.collect(), ..Default::default() }));
    Policy::compile(authorities, settings_then(now, (authority, own), rules)?).ok()
}

/// An input's wrapper may be younger than the stage. If one has gone since, that is the one which it has replaced.
fn settings_then(now: &Policy, (authority, own): (usize, &Rules), rules: &Rules) -> Option<Settings> {
    let has = |rules: &Rules, id: &str| rules.snapshot.content.wrappers.iter().any(|wrapper| wrapper.id == id);
    let gone: Vec<_> = rules.snapshot.content.wrappers.iter().filter(|wrapper| !has(own, &wrapper.id)).collect();
    let mut settings = now.settings().clone();
    for (input, compiled) in settings.inputs.iter_mut().zip(now.compiled_inputs()) {
        if let Some(Ok(wrapping)) = &compiled.wrapping
            && wrapping.authority == authority
            && !has(rules, &wrapping.record.id)
        {
            input.wrap = match gone[..] {
                [] => None,
                [only] => Some(format!("{}#{}", now.authorities()[authority].id, only.id)),
                _ => return None,
            };
        }
    }
    Some(settings)
}
