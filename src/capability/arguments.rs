//! A tool's arguments, from an event's properties.

use std::collections::BTreeMap;

use serde_json::{Map, Value, value::RawValue};

use super::{Signature, Tool};
use crate::{
    catalog::Concept,
    expr::same_number,
    ids::{ConceptId, Invalid, excerpt, invalid},
    policy::Policy,
};

/// Fills each parameter that has a concept from the event's property of that concept.
///
/// `data` is the normalized payload of an event of `concept`. What the trigger has `given` comes first: by a
/// parameter's name, or by a concept, which fills the parameter of that concept if the tool has one.
pub fn fill_arguments(
    policy: &Policy,
    (tool, signature): (&Tool, &Signature),
    (concept, data): (&Concept, &str),
    given: &BTreeMap<&str, Value>,
) -> Result<Map<String, Value>, Invalid> {
    let values: BTreeMap<String, &RawValue> =
        serde_json::from_str(data).map_err(|_| "its data is not a normalized payload")?;
    let mut parameters = tool.parameter_concepts();
    parameters.extend(signature.parameters.clone());

    let mut arguments = Map::new();
    for (parameter, wanted) in parameters.iter().filter(|(name, _)| !given.contains_key(name.as_str())) {
        if let Some(value) = given.get(wanted.as_str()) {
            arguments.insert(parameter.clone(), value.clone());
            continue;
        }
        let means = |meaning: &ConceptId| meaning == wanted || policy.is_exactly(meaning.as_str(), wanted.as_str());
        let mut properties =
            concept.properties.iter().filter(|(_, property)| property.concept.as_ref().is_some_and(means));
        let Some((name, _)) = properties.next() else { continue };
        if let Some((other, _)) = properties.next() {
            let parameter = excerpt(parameter);
            return Err(invalid!("both `{name}` and `{other}` could fill `{parameter}`: choose one under `arguments`"));
        }
        if let Some(value) = values.get(name) {
            arguments.insert(parameter.clone(), exact_json(value.get()).map_err(|why| invalid!("`{name}` {why}"))?);
        }
    }
    let named = given.iter().filter(|(name, _)| !name.contains(':'));
    arguments.extend(named.map(|(name, value)| ((*name).to_owned(), value.clone())));
    Ok(arguments)
}

/// Parses JSON, unless that would round one of its numbers: a rounded id names something else.
pub fn exact_json(json: &str) -> Result<Value, Invalid> {
    let value = serde_json::from_str(json).map_err(|error| invalid!("cannot be an argument: {error}"))?;
    // Zero may have an exponent that is too long for a `Decimal`.
    let is_zero = |number: &str| number.split(['e', 'E']).next().is_some_and(|mantissa| same_number(mantissa, "0"));
    let is_kept = |number: &str| {
        is_zero(number) || number.parse::<serde_json::Number>().is_ok_and(|read| same_number(&read.to_string(), number))
    };
    match numbers(json).find(|number| !is_kept(number)) {
        Some(number) => Err(invalid!("holds {}, which a tool's arguments cannot carry exactly", excerpt(number))),
        None => Ok(value),
    }
}

/// The numbers in well-formed JSON, as written.
fn numbers(json: &str) -> impl Iterator<Item = &str> {
    let (mut quoted, mut escaped) = (false, false);
    json.split(move |c: char| {
        let within = quoted;
        quoted ^= c == '"' && !escaped;
        escaped = within && c == '\\' && !escaped;
        within || !matches!(c, '0'..='9' | '-' | '+' | '.' | 'e' | 'E')
    })
    .filter(|token| token.ends_with(|c: char| c.is_ascii_digit()))
}
