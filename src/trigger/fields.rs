//! What a trigger's bindings read: the routed event, and its concept's properties.

use crate::{
    context::Context,
    event::Event,
    expr::{BindError, Binding, EventFields, Field, Fields, Reading},
    ids::{Invalid, Outcome, Reason, excerpt, invalid},
    policy::Policy,
    provider::Failure,
    schema::{Allowed, Carrier, Path, Payload, Step, Trouble, Value},
};

pub fn is_normalized(event: &Event<'_>) -> bool {
    event.attribute("dataschema").is_some_and(|schema| schema.starts_with("urn:semroute:schema:"))
}

fn member(name: &str) -> Field {
    Field::Data(Path(vec![Step::Member(name.to_owned())]))
}

/// An event whose payload is its properties.
pub struct Normalized<'a>(EventFields<'a>);

impl<'a> Normalized<'a> {
    pub fn new(event: &'a Event<'a>) -> Self {
        Self(EventFields(event))
    }
}

impl Fields for Normalized<'_> {
    fn get(&self, field: &Field) -> Result<Option<Value<'_>>, Trouble> {
        match field {
            Field::Property(name) => self.0.get(&member(name)),
            _ => self.0.get(field),
        }
    }
}

/// A routed event. Unless it is normalized, its properties are bound anew, by the mapping that routed it.
struct Routed<'a, 'p> {
    event: &'a Event<'a>,
    reading: Reading<'a, 'p>,
    policy: &'a Policy,
}

impl Fields for Routed<'_, '_> {
    fn get(&self, field: &Field) -> Result<Option<Value<'_>>, Trouble> {
        match field {
            Field::Property(name) if is_normalized(self.event) => self.reading.get(&member(name)),
            Field::Property(name) => self.property(name),
            _ => self.reading.get(field),
        }
    }
}

impl Routed<'_, '_> {
    fn property(&self, name: &str) -> Result<Option<Value<'_>>, Trouble> {
        let failed = |cause: Invalid| Trouble::Found(Reason::NormalizationFailed.because(cause));
        let attribute = |name| self.event.attribute(name);
        let routed_by = attribute("semanticmapping").unwrap_or_default();
        let mapping = self.policy.mappings().find(|mapping| mapping.name == routed_by);
        let mapping = mapping.ok_or_else(|| failed(invalid!("the mapping {} is gone", excerpt(routed_by))))?.record;
        let value = match mapping.bind.as_ref().and_then(|bind| bind.get(name)) {
            Some(binding) => binding.value(self).map_err(|error| match error {
                BindError::Payload(trouble) => trouble,
                BindError::Failed(cause) => failed(cause),
            })?,
            None if mapping.concept.is_none() => self.get(&member(name))?,
            None => None,
        };
        let concept =
            attribute("semantictype").or(attribute("semanticcandidate")).and_then(|id| self.policy.concept(id));
        match (value, concept.and_then(|(_, concept)| concept.properties.get(name))) {
            (Some(value), Some(property)) => property.property_type.convert(value).map(Some).map_err(failed),
            (value, _) => Ok(value),
        }
    }
}

/// The value of a trigger's `idempotencyKey`.
pub fn key_text(context: &Context, event: &Event<'_>, binding: &Binding) -> Result<String, Failure> {
    let refused = |why: String| Failure::unfit(format!("the trigger's `idempotencyKey` cannot be bound: {why}"));
    let bind = |fields: &dyn Fields| match binding.text(fields) {
        Ok(Some(text)) if text.is_empty() => Err(refused("it is empty".into())),
        Ok(Some(text)) => Ok(text.into_owned()),
        Ok(None) => Err(refused(binding.absence(fields))),
        Err(BindError::Payload(Trouble::Needs(schema))) => {
            context.schemas.request(&schema);
            Err(Failure::Waiting(Reason::SchemaRegistryUnavailable.because("the event's schema is being fetched")))
        }
        Err(BindError::Payload(Trouble::Found(finding))) if finding.reason.outcome() == Outcome::Waiting => {
            Err(Failure::Waiting(finding))
        }
        Err(error) => Err(refused(error.to_string())),
    };
    let in_force = context.live.load();
    let settings = in_force.policy.settings();
    let input = settings.inputs.iter().find(|input| input.reads(event.record().topic));
    let registry = settings.registries.for_input(input.and_then(|input| input.schema_registry.as_deref()));
    let payload = &Payload::new(Carrier::Event(event), &settings.registries, registry, &context.schemas);
    let reading = Reading { record: event.record(), payload, allowed: &Allowed::default() };
    bind(&Routed { event, reading, policy: &in_force.policy })
}
