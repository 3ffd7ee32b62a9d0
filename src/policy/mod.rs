//! Snapshots and routes, compiled into one immutable index.

mod authority_trust;
mod concepts;
mod dedupe;
mod error;
mod index;
mod inputs;
mod leaks;
mod order;
mod paths;
mod personal;
mod personal_sources;
mod probation;
mod revoked;
mod rules;
mod settings;
mod typed_output;
mod view;
mod warnings;

use std::sync::OnceLock;

use foldhash::{HashMap, HashMapExt};
use serde_json::json;

pub use self::{
    authority_trust::AuthorityTrust,
    concepts::ConceptNode,
    dedupe::{Dedupe, Differing, Ignored},
    error::CompileError,
    index::Index,
    inputs::{CompiledInput, Unverified, Wrapping},
    leaks::Leak,
    order::Order,
    paths::{Closeness, ConceptPath, Reach},
    personal::{Personal, PersonalLevel, Team},
    probation::{Change, Contrast, Pending, Sense, Standing, Trial, pending},
    revoked::{ids_in, revoked_in},
    rules::{Rule, RuleKind},
    settings::{
        Accept, HoldOrSkip, Input, OutputFormat, OutputMode, OutputPayload, OutputTimestamp, Risk, Route, Settings,
    },
    typed_output::{Named, TypedOutput},
    view::View,
};
use self::{concepts::Concepts, inputs::Inputs, personal_sources::PersonalSources};
use crate::{
    catalog::{Capability, Concept, EventRelation, LinkRelation, Mapping},
    ids::{ConceptId, Digest, Pattern},
    schema::SchemaFiles,
    trust::Authority,
};

pub struct Policy {
    authorities: Vec<Authority>,
    /// One for each authority.
    trusts: Vec<AuthorityTrust>,
    settings: Settings,
    concepts: Concepts,
    rules: Vec<Rule>,
    index: Index,
    inputs: Inputs,
    /// The routes that name each concept in full, and those that name any by a pattern.
    routes_naming: HashMap<String, Vec<usize>>,
    routes_with_patterns: Vec<usize>,
    routes_by_name: HashMap<String, usize>,
    routes_digest: Digest,
    has_closed_route: bool,
    personal_sources: OnceLock<PersonalSources>,
    trials: Vec<Trial>,
}

/// A mapping of some authority's snapshot.
pub struct MappingInfo<'p> {
    pub authority: &'p Authority,
    pub record: &'p Mapping,
    /// `AUTHORITY#ID`.
    pub name: &'p str,
    pub revoked: bool,
    /// False if its concept lies outside its authority's `mapsTo`.
    pub trusted: bool,
}

impl Policy {
    pub fn compile(authorities: Vec<Authority>, settings: Settings) -> Result<Self, CompileError> {
        let trusts: Vec<_> =
            authorities.iter().map(|authority| AuthorityTrust::new(authority, settings.stale_for)).collect();
        let no_files = Default::default();
        let texts =
            authorities.iter().map(|one| one.snapshot.as_ref().map_or(&no_files, |snapshot| &snapshot.content.schemas));
        let mut files: Vec<_> = texts.map(SchemaFiles::new).collect();
        let mut concepts = Concepts::compile(&authorities, &trusts, &mut files)?;
        let rules = rules::compile(&authorities, &trusts, &mut concepts, &mut files)?;
        drop(files);

        let (mut routes_naming, mut routes_with_patterns) = (HashMap::<_, Vec<_>>::new(), Vec::new());
        for (place, route) in settings.routes.iter().enumerate() {
            for named in route.concept.as_slice().iter().map(Pattern::as_str) {
                let list = if named.ends_with('*') {
                    &mut routes_with_patterns
                } else {
                    routes_naming.entry(named.to_owned()).or_default()
                };
                list.push(place);
            }
        }
        let scopes: Vec<_> = authorities.iter().map(|authority| (&authority.id, &authority.scope)).collect();
        let registries: Vec<_> =
            settings.registries.0.iter().map(|one| (&one.name, &one.urls, format!("{:?}", one.framing))).collect();
        let decisive =
            json!([settings.routes, settings.inputs, settings.unrouted, settings.stale_for, scopes, registries]);
        let mut policy = Self {
            trials: Vec::new(),
            index: Index::new(&rules),
            inputs: Inputs::compile(&settings, &authorities, &trusts)?,
            routes_by_name: settings.routes.iter().map(|route| route.name.clone()).zip(0..).collect(),
            routes_digest: Digest::of_json(&decisive),
            has_closed_route: settings.routes.iter().any(Route::is_closed),
            personal_sources: OnceLock::new(),
            authorities,
            trusts,
            settings,
            concepts,
            rules,
            routes_naming,
            routes_with_patterns,
        };
        policy.open_trials();
        Ok(policy)
    }

    pub fn authorities(&self) -> &[Authority] {
        &self.authorities
    }

    pub fn trust(&self, authority: usize) -> &AuthorityTrust {
        &self.trusts[authority]
    }

    pub fn settings(&self) -> &Settings {
        &self.settings
    }

    /// Changes with anything in the config that can change a decision: routes, inputs, scopes, registries' names.
    pub fn routes_digest(&self) -> Digest {
        self.routes_digest
    }

    /// Whether any route omits or hashes personal data.
    pub fn has_closed_route(&self) -> bool {
        self.has_closed_route
    }

    /// Its place among `Settings::routes`.
    pub fn route_named(&self, name: &str) -> Option<usize> {
        self.routes_by_name.get(name).copied()
    }

    /// Every mapping of every snapshot, with force or without.
    pub fn rules(&self) -> &[Rule] {
        &self.rules
    }

    pub fn index(&self) -> &Index {
        &self.index
    }

    /// How the records of a topic are taken in.
    pub fn compiled_input(&self, topic: &str) -> &CompiledInput {
        self.inputs.of(topic, &self.settings)
    }

    /// One for each of `Settings::inputs`.
    pub fn compiled_inputs(&self) -> &[CompiledInput] {
        self.inputs.all()
    }

    /// Whether an input's wrapper has to wait for its authority to be verified.
    pub fn lacks_a_wrapper(&self) -> bool {
        self.inputs.lack_a_wrapper()
    }

    /// A concept that any record names, in force or not.
    pub fn node(&self, id: &str) -> Option<&ConceptNode> {
        self.concepts.named(id)
    }

    pub fn node_at(&self, place: usize) -> &ConceptNode {
        &self.concepts.nodes[place]
    }

    /// The concepts in force, sorted by id: trusted and not revoked.
    pub fn concepts(&self) -> impl Iterator<Item = (&Authority, &Concept)> {
        self.concepts.nodes.iter().filter_map(|node| self.in_force(node))
    }

    pub fn concept(&self, id: &str) -> Option<(&Authority, &Concept)> {
        self.in_force(self.node(id)?)
    }

    fn in_force<'p>(&'p self, node: &'p ConceptNode) -> Option<(&'p Authority, &'p Concept)> {
        Some((&self.authorities[node.owner()?], node.record().filter(|_| !node.revoked)?))
    }

    pub fn is_concept_revoked(&self, id: &str) -> bool {
        self.node(id).is_some_and(|node| node.revoked)
    }

    /// The links in force from a concept, those made of `relations` included.
    pub fn links_from(&self, id: &str) -> Vec<(LinkRelation, &ConceptId)> {
        let edges = self.node(id).into_iter().flat_map(|node| &node.edges);
        let mut links: Vec<_> = edges.map(|edge| (edge.relation, &self.node_at(edge.to).id)).collect();
        links.sort();
        links.dedup();
        links
    }

    /// Whether `from` is `to`, is exactly linked to it, or is exactly replaced by it.
    pub fn is_exactly(&self, from: &str, to: &str) -> bool {
        from == to || self.exact_paths(from, to).next().is_some()
    }

    pub fn exact_paths(&self, from: &str, to: &str) -> impl Iterator<Item = &ConceptPath> {
        let paths = self.node(from).into_iter().flat_map(|node| self.paths_from(node));
        paths.filter(move |path| path.closeness <= Closeness::Exact && self.node_at(path.to).id.as_str() == to)
    }

    pub fn mappings(&self) -> impl Iterator<Item = MappingInfo<'_>> {
        self.rules.iter().map(|rule| MappingInfo {
            authority: &self.authorities[rule.authority],
            record: rule.record(),
            name: &rule.name,
            revoked: rule.revoked,
            trusted: rule.trusted,
        })
    }

    /// Whether the mapping of a routed event, given by its `semanticmapping` and `semanticsnapshot`, has been revoked since.
    pub fn is_mapping_revoked(&self, mapping: &str, snapshot: &str) -> bool {
        self.authorities.iter().zip(&self.trusts).any(|(authority, trust)| {
            let id = mapping.strip_prefix(&authority.id).and_then(|rest| rest.strip_prefix('#'));
            id.is_some_and(|id| [id, mapping, snapshot].into_iter().any(|name| trust.revocation_of(name).is_some()))
        })
    }

    /// Capability records in force: not revoked, with action and object within their authority's `mapsTo`.
    pub fn capabilities(&self) -> impl Iterator<Item = (&Authority, &Capability)> {
        self.authorities.iter().zip(&self.trusts).flat_map(move |(authority, trust)| {
            let has_force = move |concept: &ConceptId| {
                Pattern::any_matches(&authority.scope.maps_to, concept.as_str())
                    && !self.is_concept_revoked(concept.as_str())
            };
            let records = authority.snapshot.iter().flat_map(|snapshot| &snapshot.content.capabilities);
            records
                .filter(move |record| {
                    trust.revokes(&record.id).is_none() && has_force(&record.action) && has_force(&record.object)
                })
                .map(move |record| (authority, record))
        })
    }

    /// The indexes in `settings().routes` of the routes that an exact mapping to this concept reaches.
    pub fn routes_of(&self, concept: &str) -> Vec<usize> {
        let reaches = self.node(concept).into_iter().flat_map(|node| self.reaches_of(node));
        let strong_enough = |reach: &&Reach| {
            reach.path.shortfall(&self.settings.routes[reach.route], EventRelation::ExactMatch).is_none()
        };
        let mut routes: Vec<_> = reaches.filter(strong_enough).map(|reach| reach.route).collect();
        routes.dedup();
        routes
    }
}
