//! Where a route would let out personal data that it says it leaves out, or that its team may not see.

use super::{Closeness, ConceptNode, PersonalLevel, Policy, Route, personal::HashSecret};
use crate::{
    catalog::{Concept, only},
    event::is_always_kept,
    expr::{Binding, Field},
    ids::{closest, excerpt},
};

#[derive(Clone, Debug, PartialEq)]
pub struct Leak {
    /// Its place among `Settings::routes`.
    pub route: usize,
    /// The route's key that is at fault.
    pub key: &'static str,
    pub message: String,
}

impl Route {
    /// Whether this route's copies have the field anyway. It says nothing of properties.
    pub fn passes_on(&self, field: &Field) -> bool {
        let lists =
            |names: &Option<Vec<String>>, name: &str| names.iter().flatten().any(|one| one.eq_ignore_ascii_case(name));
        match field {
            Field::Topic | Field::SchemaName | Field::SchemaSubject | Field::Property(..) => true,
            Field::Attribute(name) => is_always_kept(name) || lists(&self.attributes, name),
            Field::Header(name) => lists(&self.headers, name),
            Field::Key(_) | Field::Data(_) | Field::Parent(_) | Field::Item(_) => false,
        }
    }

    /// Even a condition tells something of a value, so such a route reads no personal one.
    fn is_of_a_closed_team(&self) -> bool {
        self.team.as_ref().is_some_and(|team| team.personal < PersonalLevel::Keep)
    }

    /// Why this field is closed to the route, given the concepts that the event has and that the route names.
    fn fault_in(&self, field: &Field, concepts: [&Concept; 2], may_hash: bool) -> Option<String> {
        let Field::Property(name, path) = field else {
            return (!self.passes_on(field))
                .then(|| format!("`{field}`, which is not known to be free of personal data"));
        };
        let is_personal = |concept: &&Concept| {
            concept.property_at(name, path).is_some_and(|(_, property, steps)| property.has_personal_at(steps))
        };
        let is_hashed = may_hash && self.personal.secret().is_some() && is_personal(&concepts[1]);
        let concept = concepts.into_iter().find(is_personal).filter(|_| !is_hashed)?;
        Some(format!("`{field}`, which is personal in {}", concept.id))
    }
}

impl Policy {
    /// What `check` refuses. Until it is mended, the route holds the events that it is about.
    pub fn leaks(&self) -> Vec<Leak> {
        let mut leaks = Vec::new();
        for (place, route) in self.settings.routes.iter().enumerate() {
            let found = self.ways_to(route).flat_map(|(own, named)| self.leaks_by(place, own, named));
            let unknown = self.unknown_property(route).map(|message| Leak { route: place, key: "properties", message });
            let start = leaks.len();
            for leak in found.chain(unknown) {
                if leaks[start..].iter().all(|earlier: &Leak| earlier.key != leak.key) {
                    leaks.push(leak);
                }
            }
        }
        leaks
    }

    /// Why a trigger of this route may not read the field, as "`FIELD`, which …". A trigger reads the route's copy.
    pub fn read_fault(&self, route: &Route, field: &Field) -> Option<String> {
        if !route.is_of_a_closed_team() {
            return None;
        }
        let as_property = match field {
            Field::Data(path) if path.0.is_empty() => return None,
            Field::Data(path) => format!("property{}", path.steps()).parse().ok(),
            Field::Key(_) if route.key.is_some() => return None,
            _ => None,
        };
        let field = as_property.as_ref().unwrap_or(field);
        self.ways_to(route).find_map(|(own, named)| route.fault_in(field, [own.record()?, named.record()?], true))
    }

    /// The concepts in force that a route names.
    fn named_by<'p>(&'p self, route: &'p Route) -> impl Iterator<Item = &'p ConceptNode> {
        self.concepts.nodes.iter().filter(|node| node.is_in_force() && route.names(node.id.as_str()))
    }

    /// For a closed route, each concept whose events it can take, with the one that it takes them as.
    fn ways_to<'p>(&'p self, route: &'p Route) -> impl Iterator<Item = (&'p ConceptNode, &'p ConceptNode)> {
        let nodes = if route.is_closed() { &self.concepts.nodes[..] } else { &[] };
        let may_lead =
            |own: &&ConceptNode| own.is_in_force() && (!own.edges.is_empty() || route.names(own.id.as_str()));
        nodes.iter().filter(may_lead).flat_map(move |own| {
            let paths = self.paths_from(own).iter().filter(|path| path.closeness != Closeness::Superseded);
            let named = paths.filter(move |path| route.goes_by(own, path)).map(|path| self.node_at(path.to));
            named.filter(|named| route.names(named.id.as_str())).map(move |named| (own, named))
        })
    }

    pub(super) fn leaks_by(&self, place: usize, own: &ConceptNode, named: &ConceptNode) -> Vec<Leak> {
        let route = &self.settings.routes[place];
        let (Some(own_concept), Some(concept), true) = (own.record(), named.record(), route.is_closed()) else {
            return Vec::new();
        };
        let first_fault = |fields: Vec<Field>, may_hash| {
            fields.iter().find_map(|field| route.fault_in(field, [own_concept, concept], may_hash))
        };
        let key = first_fault(route.key.iter().flat_map(Binding::fields).collect(), true).map(|fault| {
            format!("the `key` reads {fault}: bind the key from a property that is not personal, or is hashed")
        });
        let conditions = route.filter.fields().filter(|_| route.is_of_a_closed_team()).cloned().collect();
        let condition = first_fault(conditions, false).map(|fault| {
            format!("the `where` reads {fault}, and this file may not keep personal data: read a property that is not personal")
        });
        let listed = |names: &Option<Vec<String>>, field: fn(String) -> Field| {
            let mut fields = names.iter().flatten().map(|name| field(name.to_ascii_lowercase()));
            let field = fields.find(|field| self.personal_sources().fills_personal_of(own.place, field))?;
            Some(format!("`{field}` fills a personal property of {}: take it off the list", own.id))
        };
        let (header, attribute) = (listed(&route.headers, Field::Header), listed(&route.attributes, Field::Attribute));
        let all = [("key", key), ("where", condition), ("headers", header), ("attributes", attribute)];
        all.into_iter().filter_map(|(key, message)| Some(Leak { route: place, key, message: message? })).collect()
    }

    fn unknown_property(&self, route: &Route) -> Option<String> {
        let listed = route.properties.as_ref()?;
        let named: Vec<_> = self.named_by(route).filter_map(ConceptNode::record).collect();
        let is_unknown = |path: &&String| named.iter().all(|concept| only(&concept.properties, &[path]).is_empty());
        let unknown = listed.iter().find(is_unknown).filter(|_| !named.is_empty())?;
        let known: Vec<_> = named.iter().flat_map(|concept| concept.classification().into_keys()).collect();
        let next = closest(unknown, known.iter().map(String::as_str))
            .map_or("take it off the list".to_owned(), |near| format!("did you mean `{near}`?"));
        Some(format!("no concept of this route has a property `{}`: {next}", excerpt(unknown)))
    }

    /// What is allowed, and lets out more or less than is likely meant.
    pub(super) fn personal_warnings(&self, route: &Route) -> Vec<String> {
        let (name, mut warnings) = (&route.name, Vec::new());
        if route.personal.secret().is_some_and(HashSecret::is_short) {
            warnings.push(format!(
                "route `{name}` hashes under a secret of fewer than {} bytes, which one known value would give away: use one from `openssl rand -hex 32`",
                HashSecret::ADVISED_BYTES
            ));
        }
        let mut owns: Vec<_> = self.ways_to(route).map(|(own, _)| own).collect();
        owns.dedup_by_key(|own| own.place);
        let classifies = |own: &&ConceptNode| own.record().is_some_and(Concept::states_personal);
        if !owns.is_empty() && !self.named_by(route).chain(owns.iter().copied()).any(|node| classifies(&node)) {
            warnings.push(format!(
                "route `{name}` has `personal: {}`, and no property of its concepts says whether it is personal: give them `personal: true` or `false`",
                route.personal.level().code()
            ));
        }
        for field in ["id", "source", "type", "time"].map(|name| Field::Attribute(name.into())) {
            if let Some(own) = owns.iter().find(|own| self.personal_sources().fills_personal_of(own.place, &field)) {
                warnings.push(format!(
                    "route `{name}` passes on `{field}`, which has the source of a personal property of {}: mend the producer or the wrapper",
                    own.id
                ));
            }
        }
        let is_lost = |path: &&String| {
            let mut named = self.named_by(route).filter_map(ConceptNode::record);
            named.any(|concept| {
                let listed = only(&concept.properties, &[path]);
                !listed.is_empty() && listed.values().all(|property| property.without_personal().is_none())
            })
        };
        let omitted = route.properties.iter().flatten().filter(|_| route.personal.level() == PersonalLevel::Omit);
        warnings.extend(omitted.filter(is_lost).map(|path| {
            format!("route `{name}` lists the property `{}`, which is personal, and so is left out", excerpt(path))
        }));
        warnings
    }
}
