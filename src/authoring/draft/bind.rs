//! Which field of a sample each property of a concept is likeliest to come from.

use serde_json::Value;

use super::fields::{for_each_leaf, last_names, one_word};
use crate::{catalog::Concept, expr::PropertyType, schema::Path};

const MIN_LIKENESS: f64 = 0.6;

pub struct Suggestion {
    pub property: String,
    pub is_required: bool,
    /// None if no field looks like it.
    pub source: Option<Source>,
}

pub struct Source {
    pub field: String,
    /// A step of the binding, such as `time: epoch-millis`.
    pub step: Option<&'static str>,
    /// What the sample gives, where that is plain to see.
    pub expected: Option<Value>,
}

/// `event` is a CloudEvent in its JSON form.
pub fn suggest(concept: &Concept, event: &Value) -> Vec<Suggestion> {
    let mut leaves = Vec::new();
    for_each_leaf(&event["data"], &mut Path::default(), &mut |path, value| leaves.push((path.clone(), value.clone())));
    let suggest = |name: &str, property_type| {
        let fitting =
            leaves.iter().filter_map(|(path, value)| Some((likeness(name, path), source(path, value, property_type)?)));
        let best = fitting.filter(|(likeness, _)| *likeness >= MIN_LIKENESS).max_by(|a, b| a.0.total_cmp(&b.0));
        let own_time = (property_type == PropertyType::Timestamp && event["time"].is_string()).then(|| Source {
            field: "time".to_owned(),
            step: None,
            expected: None,
        });
        best.map(|(_, source)| source).or(own_time)
    };
    (concept.properties.iter())
        .map(|(name, property)| Suggestion {
            property: name.clone(),
            is_required: property.required,
            source: suggest(name, property.property_type),
        })
        .collect()
}

/// From 0 to 1. Of equals, the shallower field wins.
fn likeness(property: &str, path: &Path) -> f64 {
    let (property, last, last_two) = (one_word(property), last_names(path, 1), last_names(path, 2));
    let likeness = if property == last || property == last_two {
        1.0
    } else if !last.is_empty() && (last.starts_with(&property) || path.0.len() == 1 && property.ends_with(&last)) {
        // Such as `totalCents` for `total`, or `id` for `orderId`.
        0.8
    } else {
        0.9 * strsim::normalized_levenshtein(&property, &last).max(strsim::normalized_levenshtein(&property, &last_two))
    };
    likeness - path.0.len() as f64 / 1000.0
}

/// None if the value is of no use for this type.
pub(super) fn source(path: &Path, value: &Value, property_type: PropertyType) -> Option<Source> {
    use PropertyType as Type;
    let (step, is_as_given) = match (property_type, value) {
        (Type::String, Value::String(_)) | (Type::Boolean, Value::Bool(_)) => (None, true),
        (Type::Integer, _) if value.is_i64() => (None, true),
        (Type::Decimal | Type::Number, _) if value.is_i64() && last_names(path, 1).ends_with("cents") => {
            (Some("scale: -2"), false)
        }
        (Type::Json, _) | (Type::String | Type::Decimal | Type::Number, Value::Number(_)) => (None, false),
        (Type::Decimal | Type::Number, Value::String(text)) if text.parse::<serde_json::Number>().is_ok() => {
            (None, false)
        }
        (Type::Timestamp, Value::String(text))
            if Type::Timestamp.convert(crate::schema::Value::Text(text.into())).is_ok() =>
        {
            (None, false)
        }
        (Type::Timestamp, _) => match value.as_u64()?.checked_ilog10()? {
            9 => (Some("time: epoch-seconds"), false),
            12 => (Some("time: epoch-millis"), false),
            15 => (Some("time: epoch-micros"), false),
            _ => return None,
        },
        _ => return None,
    };
    Some(Source { field: path.to_string(), step, expected: is_as_given.then(|| value.clone()) })
}
