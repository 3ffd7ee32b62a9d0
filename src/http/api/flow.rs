//! What flows where: the policy's paths, with this instance's counts since it started.

use std::{
    cmp::Reverse,
    collections::{BTreeMap, BTreeSet, HashMap},
};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{
    Answer, Call, Operation,
    feeding::{self, answer_of, best_reaches},
    mappings::{State, searchable},
    page::Limit,
    words::Words,
};
use crate::{
    catalog::{EventRelation, Relation},
    config::{Side, TriggerOn},
    ids::{ConceptId, Pattern},
    policy::{MappingInfo, OutputFormat, Policy, Risk},
    resolver,
    telemetry::{self, counts::Counts, teams::FileStatus},
};

pub fn operations() -> Vec<Operation> {
    vec![Operation::get("/v1/flow", "getFlow", "This instance's counts by mapping, concept, route and reason", flow)]
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Filter {
    /// Only paths in whose mapping, conditions, concept, route, topic, team or triggers all these words occur.
    q: Option<String>,
    #[serde(default)]
    limit: Limit,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Flow {
    /// When it was counted. Two answers give a rate.
    now: String,
    /// Counts start again when this changes.
    started_at: String,
    /// Input events by outcome, each counted once the brokers have acknowledged what it caused.
    outcomes: BTreeMap<String, u64>,
    /// Held events that this instance has released, by their new outcome.
    released: BTreeMap<String, u64>,
    reasons: Vec<ReasonFlow>,
    /// The busiest of the mappings that give a concept.
    mappings: Vec<MappingFlow>,
    /// How many more there are.
    other_mappings: usize,
    /// The events of those.
    other_events: u64,
    routes: Vec<RouteFlow>,
    triggers: Vec<TriggerFlow>,
    /// The teams' files that stand refused.
    refused_files: Vec<FileStatus>,
}

#[derive(Serialize, JsonSchema)]
struct ReasonFlow {
    reason: String,
    outcome: String,
    events: u64,
}

#[derive(Serialize, JsonSchema)]
struct MappingFlow {
    /// `AUTHORITY#ID`.
    name: String,
    id: String,
    #[serde(rename = "match")]
    conditions: Value,
    state: State,
    /// Null where the producer declares it.
    concept: Option<ConceptId>,
    label: Option<String>,
    relation: Option<Relation>,
    /// The routes that its events can reach.
    routes: Vec<String>,
    /// The events that it gave a concept, whatever became of them.
    events: u64,
    /// One for its concept, or for each concept that its events have declared.
    paths: Vec<PathFlow>,
}

#[derive(Serialize, JsonSchema)]
struct PathFlow {
    concept: String,
    label: Option<String>,
    events: u64,
    /// The records written of these events, for each route that takes them or has had any.
    routes: BTreeMap<String, u64>,
}

#[derive(Serialize, JsonSchema)]
struct RouteFlow {
    name: String,
    topic: String,
    risk: Risk,
    format: OutputFormat,
    /// Null unless it comes from a file with bounds.
    team: Option<String>,
    /// The records written.
    events: u64,
    /// Whether `q` finds the route by itself.
    found: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct TriggerFlow {
    name: String,
    route: String,
    on: TriggerOn,
    /// The triggers for which its retractions wait, on this instance's partitions.
    waits_for: Vec<String>,
    /// Null unless it comes from a file with bounds.
    team: Option<String>,
    /// Records from its oldest unfinished event to the topic's end, on this instance's partitions. Null if unknown.
    lag: Option<i64>,
    delivered: u64,
    dead_lettered: u64,
}

fn flow(call: &Call, filter: Filter) -> Answer<Flow> {
    let (policy, counts, words) = (call.policy(), Counts::now(), Words::of(filter.q.as_deref()));
    let finder = Finder::new(call, &counts, &words);
    let mut mappings: Vec<_> = (policy.mappings())
        .filter(|mapping| !mapping.record.ignore && (words.is_empty() || finder.paths(mapping).is_some()))
        .map(|mapping| (counts.mappings.get(mapping.name).copied().unwrap_or(0), mapping))
        .collect();
    mappings.sort_by_key(|(events, _)| Reverse(*events));
    let others = mappings.split_off(filter.limit.0.min(mappings.len()));
    let mut declarable = HashMap::new();
    let described = mappings.into_iter().map(|(events, mapping)| {
        let (record, state) = (mapping.record, State::of(&mapping));
        let routes = match (&record.concept, record.declared.as_deref()) {
            (Some(concept), _) => routes_taking(policy, &mapping, concept.as_str()),
            (_, Some(patterns)) if state == State::Active => {
                declarable.entry(patterns).or_insert_with(|| routes_of_declared(policy, &mapping, patterns)).clone()
            }
            _ => Vec::new(),
        };
        MappingFlow {
            name: mapping.name.to_owned(),
            id: record.id.clone(),
            conditions: json!(record.conditions),
            state,
            concept: record.concept.clone(),
            label: record.concept.as_ref().and_then(|id| label_of(policy, id.as_str())),
            relation: record.relation,
            routes,
            events,
            paths: finder.paths(&mapping).unwrap_or_default(),
        }
    });
    let routes = policy.settings().routes.iter().map(|route| RouteFlow {
        name: route.name.clone(),
        topic: route.topic.clone(),
        risk: route.risk,
        format: route.format,
        team: route.team.as_ref().map(|team| team.name.clone()),
        events: counts.routes.get(&route.name).copied().unwrap_or(0),
        found: words.occur_in(|| finder.route_texts[route.name.as_str()].clone()),
    });
    let reasons = counts.reasons.iter().map(|((outcome, reason), &events)| ReasonFlow {
        reason: reason.clone(),
        outcome: outcome.clone(),
        events,
    });
    Ok(Flow {
        now: call.now.to_string(),
        started_at: call.server.started_at.to_string(),
        outcomes: counts.outcomes.clone(),
        released: counts.released.clone(),
        reasons: reasons.filter(|flow| flow.events > 0).collect(),
        mappings: described.collect(),
        other_mappings: others.len(),
        other_events: others.iter().map(|(events, _)| events).sum(),
        routes: routes.collect(),
        triggers: triggers(call),
        refused_files: telemetry::teams::files().into_iter().filter(|file| file.refusal.is_some()).collect(),
    })
}

/// Finds the paths that a search is about.
struct Finder<'a> {
    call: &'a Call,
    counts: &'a Counts,
    words: &'a Words,
    /// Each route's name, topic, risk, team and triggers.
    route_texts: HashMap<&'a str, String>,
}

impl<'a> Finder<'a> {
    fn new(call: &'a Call, counts: &'a Counts, words: &'a Words) -> Self {
        let (routes, triggers) = (call.policy().settings().routes.iter(), &call.in_force.config.triggers);
        let mut route_texts: HashMap<_, _> = routes
            .map(|route| {
                let team = route.team.as_ref().map_or("", |team| &team.name);
                (&*route.name, format!("{} {} {} {team}", route.name, route.topic, route.risk.code()))
            })
            .collect();
        for trigger in triggers {
            route_texts.entry(&trigger.route).and_modify(|text| *text += &format!(" {}", trigger.name));
        }
        Self { call, counts, words, route_texts }
    }

    /// None if the search finds neither the mapping nor any of its paths.
    fn paths(&self, mapping: &MappingInfo<'_>) -> Option<Vec<PathFlow>> {
        let (policy, prefixes) = (self.call.policy(), &self.call.in_force.config.prefixes);
        let (lacking, counted) =
            (self.words.lacking_in(&searchable(mapping.record)), self.counts.paths.get(mapping.name));
        let own = mapping.record.concept.as_ref().map(ConceptId::as_str);
        // A mapping that was corrected has counts under its former concept too.
        let concepts: BTreeSet<_> = counted.into_iter().flatten().map(|(id, _)| id.as_str()).chain(own).collect();
        let path = |concept: &str| {
            let (label, count) = (label_of(policy, concept), counted.and_then(|paths| paths.get(concept)));
            let names = format!("{concept} {} {}", prefixes.shorten(concept), label.as_deref().unwrap_or_default());
            let lacking = lacking.lacking_in(&names);
            let takes =
                if own.is_none_or(|own| own == concept) { routes_taking(policy, mapping, concept) } else { Vec::new() };
            let mut routes: BTreeMap<_, _> = takes.into_iter().map(|route| (route, 0)).collect();
            routes.extend(count.into_iter().flat_map(|count| count.routes.clone()));
            routes.retain(|name, _| {
                self.route_texts.get(name.as_str()).is_some_and(|text| lacking.occur_in(|| text.clone()))
            });
            let events = count.map_or(0, |count| count.events);
            (lacking.is_empty() || !routes.is_empty()).then(|| PathFlow {
                concept: concept.to_owned(),
                label,
                events,
                routes,
            })
        };
        let paths: Vec<_> = concepts.into_iter().filter_map(path).collect();
        (lacking.is_empty() || !paths.is_empty()).then_some(paths)
    }
}

fn label_of(policy: &Policy, concept: &str) -> Option<String> {
    resolver::label(policy.concept(concept)?.1).map(str::to_owned)
}

fn routes_taking(policy: &Policy, mapping: &MappingInfo<'_>, concept: &str) -> Vec<String> {
    let Some(node) = policy.node(concept).filter(|_| State::of(mapping) == State::Active) else { return Vec::new() };
    let relation = mapping.record.relation.map_or(EventRelation::Declared, Into::into);
    let answers = best_reaches(policy, node).map(|reach| answer_of(policy, reach, relation));
    answers.filter(|one| one.answer == feeding::Answer::Takes).map(|one| one.route).collect()
}

fn routes_of_declared(policy: &Policy, mapping: &MappingInfo<'_>, patterns: &[Pattern]) -> Vec<String> {
    let ids = policy.concepts().map(|(_, concept)| concept.id.as_str()).filter(|id| Pattern::any_matches(patterns, id));
    let names: BTreeSet<_> = ids.flat_map(|id| routes_taking(policy, mapping, id)).collect();
    policy
        .settings()
        .routes
        .iter()
        .filter(|route| names.contains(&route.name))
        .map(|route| route.name.clone())
        .collect()
}

fn triggers(call: &Call) -> Vec<TriggerFlow> {
    let (running, is_in_reach) =
        (telemetry::triggers::statuses(), call.server.health.outage(Side::Destination).is_none());
    let each = call.in_force.config.triggers.iter().map(|trigger| {
        let status = running.iter().find(|status| status.name == trigger.name);
        TriggerFlow {
            name: trigger.name.clone(),
            route: trigger.route.clone(),
            on: trigger.on,
            waits_for: status.iter().flat_map(|one| &one.held_back).filter_map(|held| held.by.clone().ok()).collect(),
            team: trigger.team.clone(),
            lag: status.filter(|status| is_in_reach && status.stoppages.is_empty()).map(|status| status.lag),
            delivered: status.map_or(0, |status| status.delivered),
            dead_lettered: status.map_or(0, |status| status.dead_lettered),
        }
    });
    each.collect()
}
