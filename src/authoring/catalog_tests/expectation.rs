//! Comparing a decision with what a test expects.

use std::collections::BTreeMap;

use serde_json::value::RawValue;

use crate::{
    catalog::{Expectation, Fault, Node, Shape},
    decision::Decision,
    expr::{PropertyType, same_number},
    ids::{Outcome, Prefixes, excerpt},
    policy::Policy,
};

const MEND: &str = "mend the mapping, or the test";

pub fn compare(
    expected: &Expectation,
    node: &Node,
    decision: &Decision<'_>,
    policy: &Policy,
    prefixes: &Prefixes,
) -> Vec<Fault> {
    let help = decision.finding.as_ref().map_or(MEND.to_owned(), ToString::to_string);
    let reason = decision.finding.as_ref().map(|finding| finding.reason);
    let outcome = expected.outcome.or(expected.reason.is_none().then_some(Outcome::Routed));
    if outcome.is_some_and(|outcome| outcome != decision.outcome)
        || expected.reason.is_some_and(|one| Some(one) != reason)
    {
        let mut message = format!("the event is {}", decision.outcome.code());
        message.extend(reason.map(|reason| format!(" as `{reason}`")));
        message.extend(decision.meaning.map(|meaning| format!(", by the mapping `{}`", id(meaning.mapping))));
        let key = ["reason", "outcome", "concept", "data"].into_iter().find(|key| node.get(key).is_some());
        return vec![Fault::new(node.locate(key.as_slice()), message).help(help)];
    }
    let mut faults = compare_meaning(expected, node, decision, prefixes);
    faults.extend(node.get("data").map(|data| compare_data(data, decision, policy)).unwrap_or_default());
    faults
}

pub fn compare_meaning(
    expected: &Expectation,
    node: &Node,
    decision: &Decision<'_>,
    prefixes: &Prefixes,
) -> Vec<Fault> {
    let meaning = decision.meaning;
    let checks = [
        ("concept", expected.concept.as_ref().map(|concept| concept.as_str()), meaning.map(|meaning| meaning.concept)),
        ("relation", expected.relation.map(|relation| relation.code()), meaning.map(|meaning| meaning.relation.code())),
        ("mapping", expected.mapping.as_deref().map(id), meaning.map(|meaning| id(meaning.mapping))),
    ];
    let mut faults = Vec::new();
    for (key, wanted, actual) in checks {
        if wanted.is_some() && wanted != actual {
            let actual = actual.map_or("none".to_owned(), |actual| format!("`{}`", prefixes.shorten(actual)));
            faults.push(Fault::new(node.locate(&[key]), format!("its {key} is {actual}")).help(MEND));
        }
    }
    faults
}

fn id(mapping: &str) -> &str {
    mapping.rsplit('#').next().unwrap_or(mapping)
}

fn compare_data(expected: &Node, decision: &Decision<'_>, policy: &Policy) -> Vec<Fault> {
    let concept = decision.meaning.and_then(|meaning| policy.concept(meaning.concept));
    let type_of = |name: &str| Some(concept?.1.properties.get(name)?.property_type);
    let payload =
        decision.outputs.first().and_then(|output| output.to_record(&decision.record()).value).unwrap_or_default();
    let actual: BTreeMap<String, &RawValue> = serde_json::from_slice(&payload).unwrap_or_default();
    let mismatch = |(key, value): &(Node, Node)| {
        let name = key.text().unwrap_or_default();
        let message = match actual.get(name).map(|actual| actual.get()) {
            None if value.is_null() => return None,
            None => format!("its normalized payload has no `{}`", excerpt(name)),
            Some(json) if fits(value, type_of(name), json) => return None,
            Some(json) => format!("`{}` is {}", excerpt(name), excerpt(json)),
        };
        let help = format!("the normalized payload is {}", excerpt(&String::from_utf8_lossy(&payload)));
        Some(Fault::new(key.place.to(value.place), message).help(help))
    };
    expected.entries().iter().filter_map(mismatch).collect()
}

/// The property's type says how to read `1.10`: as that very text for a string, and as an amount for a decimal.
fn fits(expected: &Node, property_type: Option<PropertyType>, json: &str) -> bool {
    match (property_type, expected.text()) {
        (Some(PropertyType::String), _) => !expected.is_null() && is_text(expected, json),
        (Some(PropertyType::Decimal), Some(amount)) => same_number(amount, json.trim_matches('"')),
        _ => equal(expected, json),
    }
}

fn is_text(expected: &Node, json: &str) -> bool {
    serde_json::from_str::<String>(json).is_ok_and(|text| expected.text() == Some(&text))
}

/// Numbers are compared by their digits, with no rounding.
fn equal(expected: &Node, json: &str) -> bool {
    match &expected.shape {
        Shape::List(items) => serde_json::from_str::<Vec<&RawValue>>(json).is_ok_and(|actual| {
            actual.len() == items.len() && items.iter().zip(actual).all(|(item, actual)| equal(item, actual.get()))
        }),
        Shape::Map(entries) => serde_json::from_str::<BTreeMap<String, &RawValue>>(json).is_ok_and(|actual| {
            let member = |key: &Node| actual.get(key.text().unwrap_or_default());
            actual.len() == entries.len()
                && entries.iter().all(|(key, value)| member(key).is_some_and(|actual| equal(value, actual.get())))
        }),
        Shape::Scalar(..) => expected.json_text().is_ok_and(|text| {
            text == json || same_number(&text, json) || text.starts_with('"') && is_text(expected, json)
        }),
    }
}
