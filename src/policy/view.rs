//! A concept as one route gets it: without the properties that the route leaves out, and with those hashed that it hashes.

use std::{borrow::Cow, collections::BTreeMap};

use super::{ConceptNode, Leak, PersonalLevel, Policy, Route};
use crate::catalog::{Concept, Property, only};

type Properties = BTreeMap<String, Property>;

/// Of one way to a route that has `properties`, or does not keep personal data.
pub struct View {
    /// What the route's `key` can read. Under `hash`, a value that says `personal: true` is to be hashed.
    pub readable: Concept,
    /// Those of them that the payload has.
    pub kept: Properties,
    pub dataschema: String,
    /// What the event's own concept holds personal, and the route's would lay open. It counts as absent.
    pub withheld: Vec<String>,
    /// Why the route can take no event this way.
    pub leak: Option<Leak>,
}

impl Route {
    /// Whether a copy has only what is known to be clean.
    pub fn is_closed(&self) -> bool {
        !self.personal.is_keep()
    }

    fn has_view(&self) -> bool {
        self.is_closed() || self.properties.is_some()
    }

    fn readable(&self, concept: &Concept) -> Properties {
        let seen = |property: &Property| match self.personal.level() {
            PersonalLevel::Keep => Some(property.clone()),
            PersonalLevel::Hash => Some(property.marked_by_value()),
            PersonalLevel::Omit => property.without_personal(),
        };
        concept.properties.iter().filter_map(|(name, property)| Some((name.clone(), seen(property)?))).collect()
    }

    fn kept(&self, readable: &Properties) -> Properties {
        let Some(listed) = &self.properties else { return readable.clone() };
        only(readable, &listed.iter().map(String::as_str).collect::<Vec<_>>())
    }

    /// The concept with the properties that this route's copies have. Their schemas are made of it.
    pub fn as_written<'c>(&self, concept: &'c Concept) -> Cow<'c, Concept> {
        if !self.has_view() {
            return Cow::Borrowed(concept);
        }
        let mut properties = self.kept(&self.readable(concept));
        if self.personal.secret().is_some() {
            properties.values_mut().for_each(|property| *property = property.as_hashed());
        }
        Cow::Owned(Concept { properties, ..concept.clone() })
    }
}

impl Policy {
    /// `own` is the event's concept, and `named` the route's.
    pub(super) fn view(&self, place: usize, own: &ConceptNode, named: &ConceptNode) -> Option<Box<View>> {
        let route = Some(&self.settings.routes[place]).filter(|route| route.has_view())?;
        let concept = named.record()?;
        let readable = route.readable(concept);
        let lays_open = |(name, property): &(&String, &Property)| {
            own.record().and_then(|own| own.properties.get(*name)).is_some_and(|own| property.lays_open(own))
        };
        let withheld = readable.iter().filter(|_| route.is_closed()).filter(lays_open).map(|(name, _)| name.clone());
        Some(Box::new(View {
            withheld: withheld.collect(),
            kept: route.kept(&readable),
            dataschema: route.as_written(concept).dataschema(),
            leak: self.leaks_by(place, own, named).into_iter().next(),
            readable: Concept { properties: readable, ..concept.clone() },
        }))
    }
}
