//! Where an event of one concept can go, and how exactly.

use std::sync::OnceLock;

use foldhash::{HashMap, HashSet};

use super::{Accept, ConceptNode, Policy, Risk, Route, TypedOutput, View, concepts::Edge};
use crate::{
    catalog::{EventRelation, LinkRelation, Status},
    ids::{Invalid, Pattern},
};

/// From best to worst.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Closeness {
    /// The very concept.
    Same,
    /// By exact replacements and at most one exact link.
    Exact,
    /// The same, with a `closeMatch` as the one link.
    Close,
    Narrower,
    /// By a `supersededBy` that is no exact replacement.
    Superseded,
}

#[derive(Clone, Debug)]
pub struct ConceptPath {
    pub to: usize,
    pub closeness: Closeness,
    /// The authorities of its links. It has force only on an event that all of them cover.
    pub linked_by: Vec<usize>,
    /// Those, and the owners of its concepts. All have to be fresh.
    pub rests_on: Vec<usize>,
    pub has_draft: bool,
}

/// One way to a route.
pub struct Reach {
    pub route: usize,
    pub path: ConceptPath,
    /// None for a route that gets all properties as they are.
    pub view: Option<Box<View>>,
    /// Compiled on first use, and only for a route with a `format`.
    pub(super) typed: OnceLock<Result<Box<TypedOutput>, Invalid>>,
}

impl ConceptPath {
    /// Why this route cannot take the match, as a clause.
    pub fn shortfall(&self, route: &Route, relation: EventRelation) -> Option<&'static str> {
        let is_close = relation == EventRelation::CloseMatch;
        let accepts_close = route.risk == Risk::ReadOnly && route.accept.contains(&Accept::CloseMatch);
        match (route.risk, self.closeness) {
            (_, Closeness::Superseded) => Some("its concept succeeds the event's, and is no exact replacement"),
            _ if is_close && !accepts_close => Some("the mapping is only a `closeMatch`"),
            (Risk::ReadOnly, Closeness::Close) if is_close => {
                Some("both the mapping and a link are only a `closeMatch`")
            }
            (Risk::ReadOnly, _) => None,
            (_, Closeness::Close | Closeness::Narrower) => Some("the link to its concept is not exact"),
            _ if self.has_draft => Some("the concept is still a draft"),
            (Risk::Destructive, Closeness::Exact) => {
                Some("the event reaches its concept only through a link or a replacement")
            }
            (Risk::Destructive, _) if relation == EventRelation::Declared => {
                Some("the producer declared the concept itself")
            }
            _ => None,
        }
    }
}

impl Route {
    /// Whether it is asked about events of `own` that come by this path to a concept which it names.
    pub(super) fn goes_by(&self, own: &ConceptNode, path: &ConceptPath) -> bool {
        let bound = self.team.as_ref().map_or(&[][..], |team| &team.concepts);
        let is_within_bound = || bound.is_empty() || Pattern::any_matches(bound, own.id.as_str());
        match path.closeness {
            Closeness::Same | Closeness::Exact => true,
            Closeness::Close => self.accept.contains(&Accept::CloseMatch) && is_within_bound(),
            Closeness::Narrower => self.accept.contains(&Accept::Narrower) && is_within_bound(),
            Closeness::Superseded => is_within_bound(),
        }
    }
}

impl Policy {
    /// The ways from a concept to routes, grouped by route in the config's order, the best of each first.
    pub fn reaches_of<'p>(&'p self, node: &'p ConceptNode) -> &'p [Reach] {
        node.reaches.get_or_init(|| {
            let mut reaches = Vec::new();
            for path in self.paths_from(node) {
                let id = self.node_at(path.to).id.as_str();
                let by_pattern = self
                    .routes_with_patterns
                    .iter()
                    .filter(|route| Pattern::any_matches(self.settings.routes[**route].concept.as_slice(), id));
                let naming = self.routes_naming.get(id).into_iter().flatten().chain(by_pattern);
                let asks = |route: &&usize| self.settings.routes[**route].goes_by(node, path);
                reaches.extend(naming.filter(asks).map(|route| Reach {
                    route: *route,
                    path: path.clone(),
                    view: self.view(*route, node, self.node_at(path.to)),
                    typed: OnceLock::new(),
                }));
            }
            reaches.sort_by_key(|reach| (reach.route, reach.path.closeness, reach.path.has_draft));
            reaches
        })
    }

    /// The concepts in force from which an event can come to this one, each with the closeness of its best way.
    pub fn leading_to<'p>(&'p self, target: &'p ConceptNode) -> impl Iterator<Item = (&'p ConceptNode, Closeness)> {
        let may_lead =
            |node: &&ConceptNode| node.is_in_force() && (node.place == target.place || !node.edges.is_empty());
        self.concepts.nodes.iter().filter(may_lead).filter_map(|node| {
            let ways = self.paths_from(node).iter().filter(|path| path.to == target.place);
            Some((node, ways.map(|path| path.closeness).min()?))
        })
    }

    pub(super) fn paths_from<'p>(&'p self, node: &'p ConceptNode) -> &'p [ConceptPath] {
        node.paths.get_or_init(|| if node.revoked { Vec::new() } else { Search::from(self, node) })
    }
}

struct Search<'p> {
    policy: &'p Policy,
    start: &'p ConceptNode,
    paths: Vec<ConceptPath>,
    /// The places in `paths` of those with this end and closeness.
    known: HashMap<(usize, Closeness), Vec<usize>>,
}

impl<'p> Search<'p> {
    fn from(policy: &'p Policy, start: &'p ConceptNode) -> Vec<ConceptPath> {
        let mut search = Self { policy, start, paths: Vec::new(), known: HashMap::default() };
        search.add_with_replacements(ConceptPath {
            to: start.place,
            closeness: Closeness::Same,
            linked_by: Vec::new(),
            rests_on: start.owner().into_iter().collect(),
            has_draft: start.has_status(Status::Draft),
        });
        let unlinked = search.paths.clone();
        for (relation, closeness) in
            [(LinkRelation::ExactMatch, Closeness::Exact), (LinkRelation::CloseMatch, Closeness::Close)]
        {
            for path in &unlinked {
                search.steps(path, relation, closeness).into_iter().for_each(|next| search.add_with_replacements(next));
            }
        }
        for (relation, closeness) in
            [(LinkRelation::Broader, Closeness::Narrower), (LinkRelation::SupersededBy, Closeness::Superseded)]
        {
            let mut next = 0;
            while let Some(path) = search.paths.get(next).cloned() {
                if path.closeness <= Closeness::Exact || path.closeness == closeness {
                    search.steps(&path, relation, closeness).into_iter().for_each(|further| search.add(further));
                }
                next += 1;
            }
        }
        search.paths
    }

    /// Keeps a path unless one like it needs no more trust. That also ends cycles.
    fn add(&mut self, path: ConceptPath) {
        let alike = self.known.entry((path.to, path.closeness)).or_default();
        let outdoes = |known: &ConceptPath| {
            known.has_draft <= path.has_draft && known.linked_by.iter().all(|one| path.linked_by.contains(one))
        };
        if !alike.iter().any(|place| outdoes(&self.paths[*place])) {
            alike.push(self.paths.len());
            self.paths.push(path);
        }
    }

    fn add_with_replacements(&mut self, path: ConceptPath) {
        let closeness = path.closeness.max(Closeness::Exact);
        let mut seen = HashSet::from_iter([path.to]);
        let mut chain = vec![path];
        while let Some(next) = chain.last().and_then(|last| self.step(last, self.replacement(last.to)?, closeness)) {
            if !seen.insert(next.to) {
                chain.truncate(1);
                break;
            }
            chain.push(next);
        }
        chain.into_iter().for_each(|path| self.add(path));
    }

    /// Only its owner can say that a concept is exactly replaced.
    fn replacement(&self, place: usize) -> Option<&'p Edge> {
        let node = self.policy.node_at(place);
        let own = |relation| {
            node.edges.iter().filter(move |edge| edge.relation == relation && Some(edge.authority) == node.owner())
        };
        let is_exact = |successor: &&Edge| own(LinkRelation::ExactMatch).any(|exact| exact.to == successor.to);
        own(LinkRelation::SupersededBy).find(is_exact).filter(|_| node.has_status(Status::Deprecated))
    }

    fn steps(&self, path: &ConceptPath, relation: LinkRelation, closeness: Closeness) -> Vec<ConceptPath> {
        let edges = self.policy.node_at(path.to).edges.iter().filter(|edge| edge.relation == relation);
        edges.filter_map(|edge| self.step(path, edge, closeness)).collect()
    }

    fn step(&self, path: &ConceptPath, edge: &Edge, closeness: Closeness) -> Option<ConceptPath> {
        let target = self.policy.node_at(edge.to);
        let owner = target.owner().filter(|_| target.is_in_force())?;
        let is_veto =
            |veto: &Edge| veto.relation == LinkRelation::Incompatible && veto.authority == owner && veto.to == edge.to;
        if closeness != Closeness::Superseded
            && [self.start, self.policy.node_at(path.to)].iter().any(|from| from.edges.iter().any(is_veto))
        {
            return None;
        }
        let with = |known: &[usize], more: &[usize]| {
            let mut all = [known, more].concat();
            all.sort_unstable();
            all.dedup();
            all
        };
        Some(ConceptPath {
            to: edge.to,
            closeness,
            linked_by: with(&path.linked_by, &[edge.authority]),
            rests_on: with(&path.rests_on, &[edge.authority, owner]),
            has_draft: path.has_draft || target.has_status(Status::Draft),
        })
    }
}
