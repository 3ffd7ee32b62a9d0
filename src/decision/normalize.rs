//! A concept's properties, bound from an event.

use super::{limits::Budget, meaning::Match};
use crate::{
    catalog::{Decimals, Property},
    event::push_json_string,
    expr::{AtFaceValue, BindError, Binding, Field, Fields, Reading, Visit, each_of_value},
    ids::Reason,
    policy::{ConceptNode, RuleKind},
    schema::{Obstacle, Trouble, Value, value_at},
    typed::{Plan, Source},
};

const MAKE_IT_FIT: &str = "Mend the producer or the mapping's `bind`, or give the property a type that the value fits.";

/// An event's fields, with the properties of the concept that a route names. Properties cross a link by name.
pub(super) struct Properties<'t, 'p> {
    pub reading: Reading<'t, 'p>,
    pub found: &'t Match<'t>,
    pub target: &'t ConceptNode,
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
        for (name, property) in self.target.record().iter().flat_map(|record| &record.properties) {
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
            let as_in_json = || {
                let property = self.target.record().and_then(|record| record.properties.get(&field.name));
                property.map_or(Ok(None), |property| self.value(&field.name, property, Decimals::Numbers))
            };
            let source = match self.binding_of(&field.name) {
                Some(binding) if self.found.concept.place == self.target.place => {
                    Source::Binding(binding, &self.reading)
                }
                _ => Source::Value(as_in_json()?),
            };
            let cause = match plan.write(value, field, source) {
                Ok(true) => continue,
                Ok(false) => BindError::Failed("it is required, and is absent".into()),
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
        let Match { rule, concept, .. } = self.found;
        let stated = rule.record().bind.as_ref().and_then(|bind| bind.get(name));
        stated.or_else(|| concept.binding_by_name(name).filter(|_| rule.kind == RuleKind::Declared))
    }

    fn check_bindable(&self) -> Result<(), Trouble> {
        let rule = self.found.rule;
        match rule.record().bind {
            None if rule.kind != RuleKind::Declared => Err(failed(format!("Mapping {} has no `bind`", rule.name))),
            _ => Ok(()),
        }
    }

    fn value(&self, name: &str, property: &Property, decimals: Decimals) -> Result<Option<Value<'_>>, Trouble> {
        let Match { rule, concept, .. } = self.found;
        let mapped = concept.record().and_then(|record| record.properties.get(name));
        let binding = self.binding_of(name).filter(|_| mapped.is_some());
        let what = format_args!("The property `{name}`");
        let refuse = |cause: String| failed(format!("{what} cannot be bound: {cause}"));
        match binding.map_or(Ok(None), |binding| bound(what, binding, &self.reading, property.required))? {
            Some(value) => {
                // Through a link, the value has to fit the mapping's own concept first.
                let first = mapped.filter(|mapped| !std::ptr::eq(*mapped, property));
                let converted = match first {
                    Some(first) => first.convert(value, Decimals::Numbers),
                    None => Ok(value),
                };
                let converted = converted.and_then(|value| property.convert(value, decimals));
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
        let Some((name, property, steps)) = self.target.record().and_then(|record| record.property_at(name, path))
        else {
            return Ok(None);
        };
        value_at(&format_args!("property.{name}"), self.value(name, property, Decimals::Numbers)?, steps)
    }

    fn each(&self, list: &Field, visit: Visit<'_>) -> Result<bool, Trouble> {
        if let Field::Property(..) = list { each_of_value(self, list, visit) } else { self.reading.each(list, visit) }
    }
}
