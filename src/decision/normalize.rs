//! A concept's properties, bound from an event.

use std::collections::BTreeMap;

use super::{limits::Budget, meaning::Match};
use crate::{
    catalog::{Concept, Decimals, Hasher, Property},
    event::push_json_string,
    expr::{
        AtFaceValue, BindError, Binding, Field, Fields, Reading, Visit, each_of_value, failing_discreetly, withholding,
    },
    ids::Reason,
    policy::{ConceptNode, Policy, RuleKind, View},
    schema::{Obstacle, Trouble, Value, value_at},
    typed::{Plan, Source},
};

const MAKE_IT_FIT: &str = "Mend the producer or the mapping's `bind`, or give the property a type that the value fits.";

/// An event's fields, with the properties of the concept that a route names. Properties cross a link by name.
pub(super) struct Properties<'t, 'p> {
    pub reading: Reading<'t, 'p>,
    pub found: &'t Match<'t>,
    pub target: &'t ConceptNode,
    /// What the route gets of them, if that is less than all. A route's `where` has none.
    pub view: Option<(&'t View, Hasher<'t>)>,
    pub policy: &'t Policy,
    pub event_type: &'t str,
}

pub(super) fn failed(cause: String) -> Trouble {
    Trouble::Found(Reason::NormalizationFailed.because(cause))
}

/// The value of a binding. `what` is the thing that is bound.
#[inline]
pub(super) fn bound<'v>(
    what: std::fmt::Arguments<'_>,
    binding: &'v Binding,
    fields: &'v dyn Fields,
    is_required: bool,
) -> Result<Option<Value<'v>>, Trouble> {
    binding.value(fields).map_err(|error| {
        let cause = format!("{what} cannot be bound: {error}");
        match error {
            BindError::Payload(Trouble::Unreadable(unreadable)) => {
                let fails_anyway = match binding.value(&AtFaceValue(fields)) {
                    _ if unreadable.obstacle == (Obstacle::NoText { is_utf8: false }) => true,
                    Ok(value) => value.is_none() && is_required,
                    Err(error) => matches!(error, BindError::Failed(_)),
                };
                if fails_anyway { failed(cause) } else { unreadable.obstacle.because(cause) }
            }
            BindError::Payload(trouble) => trouble,
            BindError::Failed(_) => failed(cause),
        }
    })
}

impl Properties<'_, '_> {
    /// The normalized payload.
    pub fn to_json(&self, budget: &Budget) -> Result<Vec<u8>, Trouble> {
        self.check_bindable()?;
        let mut json = Vec::with_capacity(128);
        json.push(b'{');
        for (name, property) in self.kept().into_iter().flatten() {
            let Some(value) = self.value(name, property, Decimals::Quoted)? else { continue };
            if json.len() > 1 {
                json.push(b',');
            }
            push_json_string(&mut json, name);
            json.push(b':');
            property.property_type.push_json(&mut json, &value);
            // Any number of properties can be bound to one large field.
            budget.check_room_for(json.len()).map_err(Trouble::Found)?;
        }
        json.push(b'}');
        Ok(json)
    }

    /// The same in Avro or Protobuf, after `value`'s frame.
    pub fn encode(&self, plan: &Plan, value: &mut Vec<u8>, budget: &Budget) -> Result<(), Trouble> {
        self.check_bindable()?;
        for field in &plan.fields {
            let property = || self.kept()?.get(&field.name);
            let as_in_json = || property().map_or(Ok(None), |one| self.value(&field.name, one, Decimals::Numbers));
            let is_hashed = matches!(self.view, Some((_, Some(_)))) && property().is_some_and(Property::has_personal);
            let source = || match self.binding_of(&field.name) {
                Some(binding) if self.found.concept.place == self.target.place && !is_hashed => {
                    Ok(Source::Binding(binding, &self.reading))
                }
                _ => as_in_json().map(Source::Value),
            };
            let cause = match plan.write(value, field, source()?) {
                Ok(true) => continue,
                Ok(false) => BindError::Failed("it is required, and is absent".into()),
                Err(error) if self.is_personal(&field.name) => {
                    let source = source()?;
                    withholding(true, || plan.write(value, field, source)).err().unwrap_or(error)
                }
                Err(error) => error,
            };
            // What no format could take is refused in the same words for all.
            as_in_json()?;
            let cause = format!("The property `{}` does not fit {}: {cause}", field.name, plan.format);
            return Err(Trouble::Found(Reason::NormalizationFailed.because(cause).mended_by(MAKE_IT_FIT)));
        }
        budget.check_room_for(value.len()).map_err(Trouble::Found)
    }

    fn binding_of(&self, name: &str) -> Option<&Binding> {
        self.found.rule.binding_of(self.found.concept, name)
    }

    /// Those of the payload.
    fn kept(&self) -> Option<&BTreeMap<String, Property>> {
        self.view.map(|(view, _)| &view.kept).or(self.target.record().map(|record| &record.properties))
    }

    fn readable(&self) -> Option<&Concept> {
        self.view.map(|(view, _)| &view.readable).or(self.target.record())
    }

    fn is_personal(&self, name: &str) -> bool {
        let mut concepts = [self.found.concept, self.target].into_iter().filter_map(ConceptNode::record);
        let sources = self.policy.personal_sources();
        concepts.any(|concept| concept.properties.get(name).is_some_and(Property::has_personal))
            || self.binding_of(name).is_some_and(|binding| sources.are_read_by(Some(self.event_type), binding))
    }

    /// Whether a cause must not quote this field's value.
    pub fn may_be_personal(&self, field: &Field) -> bool {
        match field {
            Field::Property(name, path) => self
                .target
                .record()
                .and_then(|one| one.property_at(name, path))
                .is_some_and(|(name, ..)| self.is_personal(name)),
            _ => self.policy.personal_sources().has(Some(self.event_type), field),
        }
    }

    fn check_bindable(&self) -> Result<(), Trouble> {
        let rule = self.found.rule;
        match rule.record().bind {
            None if rule.kind != RuleKind::Declared => Err(failed(format!("Mapping {} has no `bind`", rule.name))),
            _ => Ok(()),
        }
    }

    #[inline]
    fn value(&self, name: &str, property: &Property, decimals: Decimals) -> Result<Option<Value<'_>>, Trouble> {
        failing_discreetly(|| self.is_personal(name), || self.convert(name, property, decimals))
    }

    fn convert(&self, name: &str, property: &Property, decimals: Decimals) -> Result<Option<Value<'_>>, Trouble> {
        let Match { rule, concept, .. } = self.found;
        let mapped = concept.record().and_then(|record| record.properties.get(name));
        let binding = self.binding_of(name).filter(|_| mapped.is_some());
        let what = format_args!("The property `{name}`");
        let refuse = |cause: String| failed(format!("{what} cannot be bound: {cause}"));
        if self.view.is_some_and(|(view, _)| view.withheld.iter().any(|withheld| withheld == name)) {
            let cause = || format!("{} requires it in the clear, and it is personal in {}", self.target.id, concept.id);
            return if property.required { Err(refuse(cause())) } else { Ok(None) };
        }
        match binding.map_or(Ok(None), |binding| bound(what, binding, &self.reading, property.required))? {
            Some(value) => {
                // Through a link, the value has to fit the mapping's own concept first.
                let first = mapped.filter(|_| concept.place != self.target.place);
                let converted = match first {
                    Some(first) => first.convert(value, Decimals::Numbers),
                    None => Ok(value),
                };
                let hasher = self.view.and_then(|(_, hasher)| hasher);
                let converted = converted.and_then(|value| property.convert_hashing(value, (decimals, hasher)));
                converted.map(Some).map_err(|cause| refuse(cause.into()))
            }
            None if property.required => Err(refuse(match binding {
                Some(binding) => format!("it is required, and {}", binding.absence(&self.reading)),
                None => format!("{} requires it, and mapping {} does not bind it", self.target.id, rule.name),
            })),
            None => Ok(None),
        }
    }
}

impl Fields for Properties<'_, '_> {
    fn get(&self, field: &Field) -> Result<Option<Value<'_>>, Trouble> {
        let Field::Property(name, path) = field else { return self.reading.get(field) };
        self.check_bindable()?;
        let Some((name, property, steps)) = self.readable().and_then(|record| record.property_at(name, path)) else {
            return Ok(None);
        };
        value_at(&format_args!("property.{name}"), self.value(name, property, Decimals::Numbers)?, steps)
    }

    fn each(&self, list: &Field, visit: Visit<'_>) -> Result<bool, Trouble> {
        if let Field::Property(..) = list { each_of_value(self, list, visit) } else { self.reading.each(list, visit) }
    }
}
