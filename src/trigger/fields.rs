//! What a trigger's bindings read: the routed event, and its concept's properties.

use crate::{
    catalog::{Concept, Decimals},
    context::Context,
    event::Event,
    expr::{BindError, Binding, EventFields, Field, Fields, Reading, Visit, each_of_value, failing_discreetly},
    ids::{Invalid, Outcome, Reason, excerpt, invalid},
    policy::Policy,
    provider::Failure,
    record::input_named,
    schema::{Allowed, Carrier, Obstacle, Path, Payload, Step, Trouble, Value, value_at},
    store::InForce,
};

pub fn is_normalized(event: &Event<'_>) -> bool {
    event.attribute("dataschema").is_some_and(|schema| schema.starts_with("urn:semroute:schema:"))
}

fn member(name: &str) -> Field {
    Field::Data(Path(vec![Step::Member(name.to_owned())]))
}

/// A property, or a part of one, in a normalized payload. A property's name may have dots.
fn normalized<'f>(fields: &'f dyn Fields, name: &str, path: &Path) -> Result<Option<Value<'f>>, Trouble> {
    match fields.get(&member(&format!("{name}{}", path.steps())))? {
        None if !path.0.is_empty() => value_at(&format_args!("property.{name}"), fields.get(&member(name))?, &path.0),
        whole => Ok(whole),
    }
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
            Field::Property(name, path) => normalized(&self.0, name, path),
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
            Field::Property(name, path) if is_normalized(self.event) => normalized(&self.reading, name, path),
            Field::Property(name, path) => self.property(name, path),
            Field::Parent(_) => Err(Obstacle::Failure.because(format!(
                "the property is bound to `{field}`, which a routed copy lacks: give the route `payload: normalized`"
            ))),
            _ => self.reading.get(field),
        }
    }

    fn each(&self, list: &Field, visit: Visit<'_>) -> Result<bool, Trouble> {
        if let Field::Data(_) = list { self.reading.each(list, visit) } else { each_of_value(self, list, visit) }
    }
}

impl Routed<'_, '_> {
    fn property(&self, name: &str, path: &Path) -> Result<Option<Value<'_>>, Trouble> {
        let failed = |cause: Invalid| Trouble::Found(Reason::NormalizationFailed.because(cause));
        let routed_by = self.event.attribute("semanticmapping").unwrap_or_default();
        let mapping = self.policy.mappings().find(|mapping| mapping.name == routed_by);
        let mapping = mapping.ok_or_else(|| failed(invalid!("the mapping {} is gone", excerpt(routed_by))))?.record;
        let declared = concept_of(self.policy, self.event).and_then(|concept| concept.property_at(name, path));
        let (name, steps) = declared.map_or((name, &path.0[..]), |(name, _, steps)| (name, steps));
        let value = match mapping.bind.as_ref().and_then(|bind| bind.get(name)) {
            Some(binding) => binding.value(self).map_err(|error| match error {
                BindError::Payload(trouble) => trouble,
                BindError::Failed(cause) => failed(cause),
            })?,
            None if mapping.concept.is_none() => self.get(&member(name))?,
            None => None,
        };
        let value = match (value, declared) {
            (Some(value), Some((_, property, _))) => Some(property.convert(value, Decimals::Quoted).map_err(failed)?),
            (value, _) => value,
        };
        value_at(&format_args!("property.{name}"), value, steps)
    }
}

/// The value of a trigger's `idempotencyKey`.
pub fn key_text(context: &Context, event: &Event<'_>, binding: &Binding) -> Result<String, Failure> {
    let refused = |why: String| Failure::unfit(format!("the trigger's `idempotencyKey` cannot be bound: {why}"));
    let in_force = context.live.load_full();
    let bind = |fields: &dyn Fields| match binding.text(fields) {
        Ok(Some(text)) if text.is_empty() => Err(refused("it is empty".into())),
        Ok(Some(text)) => Ok(text.into_owned()),
        Ok(None) => Err(refused(binding.absence(fields))),
        Err(BindError::Payload(Trouble::Needs(schema))) => {
            in_force.schemas.request(&schema);
            Err(Failure::Waiting(Reason::SchemaRegistryUnavailable.because("the event's schema is being fetched")))
        }
        Err(BindError::Payload(Trouble::Found(finding))) if finding.reason.outcome() == Outcome::Waiting => {
            Err(Failure::Waiting(finding))
        }
        Err(error) => Err(refused(error.to_string())),
    };
    let is_personal = || super::personal::has_personal(&in_force.policy, event);
    with_routed(&in_force, event, |fields| failing_discreetly(is_personal, || bind(fields)))
}

pub fn concept_of<'p>(policy: &'p Policy, event: &Event<'_>) -> Option<&'p Concept> {
    let id = event.attribute("semantictype").or(event.attribute("semanticcandidate"))?;
    policy.concept(id).map(|(_, concept)| concept)
}

pub fn with_routed<T>(in_force: &InForce, event: &Event<'_>, read: impl FnOnce(&dyn Fields) -> T) -> T {
    let settings = in_force.policy.settings();
    let input = settings.inputs.iter().find(|input| input.reads(input_named(event.record().topic)));
    let registry = settings.registries.for_input(input.and_then(|input| input.schema_registry.as_deref()));
    let payload = &Payload::new(Carrier::Event(event), &settings.registries, registry, &in_force.schemas);
    let reading = Reading { record: event.record(), payload, allowed: &Allowed::default() };
    read(&Routed { event, reading, policy: &in_force.policy })
}
