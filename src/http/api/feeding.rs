//! What a concept's routes make of the events that reach it, and of each mapping's.

use std::collections::HashMap;

use schemars::JsonSchema;
use serde::Serialize;

use crate::{
    catalog::{Effect, EventRelation},
    ids::{ConceptId, Pattern},
    policy::{Closeness, ConceptNode, HoldOrSkip, MappingInfo, Policy, Reach},
};

/// What a route does with an event, if its `where` lets the event through.
#[derive(Clone, Serialize, JsonSchema)]
pub struct RouteAnswer {
    pub route: String,
    pub answer: Answer,
    /// Why it does not take the event.
    pub why: Option<&'static str>,
}

#[derive(Clone, Copy, PartialEq, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "RouteAnswerKind")]
pub enum Answer {
    Takes,
    Holds,
    Skips,
}

/// How a mapping's events come to a concept.
#[derive(Serialize, JsonSchema)]
pub struct Feeding {
    /// The concept that the events have.
    concept: ConceptId,
    /// How that relates to the concept that was asked for.
    closeness: Nearness,
    /// For each route of the concept that was asked for which these events reach.
    routes: Vec<RouteAnswer>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
enum Nearness {
    Same,
    Exact,
    Close,
    Narrower,
}

impl Feeding {
    /// Whether every route that the events reach holds or skips them. A close link counts only where a route accepts it.
    pub fn is_refused(&self) -> bool {
        self.routes.iter().all(|route| route.answer != Answer::Takes)
            && (!self.routes.is_empty() || self.closeness == Nearness::Close)
    }
}

/// The best way from a concept to each route that it reaches.
pub fn best_reaches<'p>(policy: &'p Policy, concept: &'p ConceptNode) -> impl Iterator<Item = &'p Reach> {
    policy.reaches_of(concept).chunk_by(|a, b| a.route == b.route).map(|ways| &ways[0])
}

pub fn answer_of(policy: &Policy, reach: &Reach, relation: EventRelation) -> RouteAnswer {
    let route = &policy.settings().routes[reach.route];
    let why = reach.path.shortfall(route, relation);
    let answer = match (why, route.inexact) {
        (None, _) => Answer::Takes,
        (Some(_), HoldOrSkip::Hold) => Answer::Holds,
        (Some(_), HoldOrSkip::Skip) => Answer::Skips,
    };
    RouteAnswer { route: route.name.clone(), answer, why }
}

/// One concept, and those whose events count as its own or as narrower.
pub struct Catchment<'p> {
    policy: &'p Policy,
    routes: Vec<usize>,
    sources: HashMap<&'p str, (Nearness, &'p ConceptNode)>,
}

impl<'p> Catchment<'p> {
    pub fn of(policy: &'p Policy, target: &'p ConceptNode) -> Self {
        let near = |(node, closeness): (&'p ConceptNode, Closeness)| {
            let nearness = match closeness {
                Closeness::Same => Nearness::Same,
                Closeness::Exact => Nearness::Exact,
                Closeness::Close => Nearness::Close,
                Closeness::Narrower => Nearness::Narrower,
                Closeness::Superseded => return None,
            };
            Some((node.id.as_str(), (nearness, node)))
        };
        let routes = best_reaches(policy, target).map(|reach| reach.route).collect();
        Self { policy, routes, sources: policy.leading_to(target).filter_map(near).collect() }
    }

    /// None if none of the mapping's events can come here.
    pub fn feeding(&self, mapping: &MappingInfo<'_>) -> Option<Feeding> {
        let (&(closeness, source), relation) = match mapping.record.effect().ok()? {
            Effect::Concept(concept, relation) => (self.sources.get(concept.as_str())?, relation.into()),
            Effect::Declared(patterns) => {
                let scope = &mapping.authority.scope.maps_to;
                let may_declare = |id: &str| Pattern::any_matches(patterns, id) && Pattern::any_matches(scope, id);
                let declarable = self.sources.iter().filter(|(id, _)| may_declare(id));
                (declarable.min_by_key(|(id, (nearness, _))| (*nearness, *id))?.1, EventRelation::Declared)
            }
            Effect::Ignore => return None,
        };
        let reaches = best_reaches(self.policy, source).filter(|reach| self.routes.contains(&reach.route));
        let routes = reaches.map(|reach| answer_of(self.policy, reach, relation)).collect();
        Some(Feeding { concept: source.id.clone(), closeness, routes })
    }
}
