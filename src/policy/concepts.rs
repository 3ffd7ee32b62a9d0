//! The concepts of all authorities, and the links between them that have force.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use foldhash::HashMap;

use super::{AuthorityTrust, CompileError, ConceptPath, Reach};
use crate::{
    catalog::{Concept, Content, LinkRelation, Status},
    expr::{Binding, Field},
    ids::{ConceptId, Pattern},
    schema::{Allowed, Path, SchemaFiles, Step},
    trust::{Authority, Snapshot},
};

#[derive(Default)]
pub(super) struct Concepts {
    /// Those that a trusted snapshot defines come first, sorted by id.
    pub nodes: Vec<ConceptNode>,
    places: HashMap<ConceptId, usize>,
}

pub struct ConceptNode {
    pub id: ConceptId,
    /// What `Policy::node_at` takes.
    pub place: usize,
    /// None if no snapshot defines it within its authority's `defines`.
    definition: Option<Definition>,
    pub revoked: bool,
    /// For mappings that name no schemas of their own.
    pub allowed: Allowed,
    pub(super) edges: Vec<Edge>,
    // Worked out on first use, since few of a large catalog's concepts ever see an event.
    pub(super) paths: OnceLock<Vec<ConceptPath>>,
    pub(super) reaches: OnceLock<Vec<Reach>>,
    dataschema: OnceLock<String>,
    bindings_by_name: OnceLock<BTreeMap<String, Binding>>,
}

struct Definition {
    authority: usize,
    snapshot: Arc<Snapshot>,
    record: usize,
}

/// A link, seen from the concept that an event leaves by it.
pub(super) struct Edge {
    pub relation: LinkRelation,
    pub to: usize,
    pub authority: usize,
}

impl ConceptNode {
    pub fn owner(&self) -> Option<usize> {
        self.definition.as_ref().map(|definition| definition.authority)
    }

    pub fn record(&self) -> Option<&Concept> {
        self.definition.as_ref().map(|definition| &definition.snapshot.content.concepts[definition.record])
    }

    /// All that is signed with it.
    pub fn catalog(&self) -> Option<&Content> {
        self.definition.as_ref().map(|definition| &definition.snapshot.content)
    }

    pub(super) fn is_in_force(&self) -> bool {
        self.definition.is_some() && !self.revoked
    }

    pub(super) fn has_status(&self, status: Status) -> bool {
        self.record().is_some_and(|record| record.status == status)
    }

    /// The `dataschema` of its normalized events.
    pub fn dataschema(&self) -> &str {
        self.dataschema.get_or_init(|| self.record().map(Concept::dataschema).unwrap_or_default())
    }

    /// `data.NAME`, which is where a producer that declares this concept keeps a property.
    pub fn binding_by_name(&self, name: &str) -> Option<&Binding> {
        let by_name = |name: &String| (name.clone(), Field::Data(Path(vec![Step::Member(name.clone())])).into());
        self.bindings_by_name
            .get_or_init(|| self.record().iter().flat_map(|record| record.properties.keys()).map(by_name).collect())
            .get(name)
    }
}

impl Concepts {
    pub fn compile(
        authorities: &[Authority],
        trusts: &[AuthorityTrust],
        files: &mut [SchemaFiles<'_>],
    ) -> Result<Self, CompileError> {
        let snapshots =
            || authorities.iter().enumerate().filter_map(|(place, one)| Some((place, one, one.snapshot.as_ref()?)));
        let mut definitions = Vec::new();
        for (authority, Authority { scope, .. }, snapshot) in snapshots() {
            let records = snapshot.content.concepts.iter().enumerate();
            let trusted = records.filter(|(_, concept)| Pattern::any_matches(&scope.defines, concept.id.as_str()));
            definitions.extend(
                trusted
                    .map(|(record, concept)| (concept, Definition { authority, snapshot: snapshot.clone(), record })),
            );
        }
        // Of two authorities that may both define a concept, the config's first owns it.
        definitions.sort_by_key(|(concept, _)| &concept.id);
        definitions.dedup_by_key(|(concept, _)| &concept.id);

        let mut concepts = Self::default();
        let mut relations = Vec::new();
        for (concept, definition) in definitions {
            let (authority, trust) = (definition.authority, &trusts[definition.authority]);
            let place = concepts.place_of(&concept.id);
            let node = &mut concepts.nodes[place];
            node.allowed = files[authority].allow(&concept.allowed_schemas).map_err(|cause| CompileError::Concept {
                id: concept.id.clone(),
                authority: trust.id().to_owned(),
                cause,
            })?;
            node.revoked = trust.revokes(concept.id.as_str()).is_some();
            node.definition = Some(definition);
            if !node.revoked {
                relations.push((authority, concept));
            }
        }
        for (authority, concept) in relations {
            for (relation, other) in concept.relations.iter() {
                concepts.link(authorities, authority, &concept.id, relation, other);
                if matches!(relation, LinkRelation::ExactMatch | LinkRelation::CloseMatch) {
                    concepts.link(authorities, authority, other, relation, &concept.id);
                }
            }
        }
        for (authority, _, snapshot) in snapshots() {
            for link in snapshot.content.links.iter().filter(|link| trusts[authority].revokes(&link.id).is_none()) {
                concepts.link(authorities, authority, &link.from, link.relation, &link.to);
            }
        }
        Ok(concepts)
    }

    pub fn named(&self, id: &str) -> Option<&ConceptNode> {
        self.places.get(id).map(|place| &self.nodes[*place])
    }

    pub fn place_of(&mut self, id: &ConceptId) -> usize {
        *self.places.entry(id.clone()).or_insert_with(|| {
            self.nodes.push(ConceptNode {
                id: id.clone(),
                place: self.nodes.len(),
                definition: None,
                revoked: false,
                allowed: Allowed::default(),
                edges: Vec::new(),
                paths: OnceLock::new(),
                reaches: OnceLock::new(),
                dataschema: OnceLock::new(),
                bindings_by_name: OnceLock::new(),
            });
            self.nodes.len() - 1
        })
    }

    fn link(
        &mut self,
        authorities: &[Authority],
        authority: usize,
        from: &ConceptId,
        relation: LinkRelation,
        to: &ConceptId,
    ) {
        use LinkRelation::{Broader, Incompatible, Narrower};
        // Events move up, so what `narrower` claims is a way into its own `from`.
        let (from, relation, to) = if relation == Narrower { (to, Broader, from) } else { (from, relation, to) };
        let owns = |id: &ConceptId| self.named(id.as_str()).and_then(ConceptNode::owner) == Some(authority);
        let has_force = match relation {
            Incompatible => owns(from) || owns(to),
            _ => Pattern::any_matches(&authorities[authority].scope.maps_to, to.as_str()),
        };
        if !has_force {
            return;
        }
        let (from, to) = (self.place_of(from), self.place_of(to));
        self.nodes[from].edges.push(Edge { relation, to, authority });
        if let Broader | Incompatible = relation {
            self.nodes[to].edges.push(Edge {
                relation: if relation == Broader { Narrower } else { relation },
                to: from,
                authority,
            });
        }
    }
}
