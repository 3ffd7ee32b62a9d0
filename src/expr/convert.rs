//! Values into a property's type, where nothing is lost on the way.

use std::borrow::Cow;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    decimal::{Decimal, json_spelling},
    time_text::parse_timestamp,
    withheld::stand_in,
};
use crate::{
    event::push_json_string,
    ids::{Invalid, excerpt, invalid},
    schema::{UtcTime, Value},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PropertyType {
    String,
    Integer,
    Number,
    /// An exact amount, written as a string with no needless zero.
    Decimal,
    Boolean,
    /// Written as RFC 3339 in UTC.
    Timestamp,
    /// Any JSON value, as it is.
    Json,
    /// Of `items`.
    List,
    /// With `properties`.
    Object,
}

impl PropertyType {
    /// The value as one of this type. A decimal is still a number, so that conditions can compare it.
    pub fn convert(self, value: Value<'_>) -> Result<Value<'_>, Invalid> {
        let plain = |number: Decimal| number.plain().map(|digits| Value::Number(digits.into()));
        let converted = match (self, &value) {
            (Self::Json, _) | (Self::Number, Value::Number(_)) | (Self::Boolean, Value::Bool(_)) => return Ok(value),
            (Self::List, Value::Json(json)) if json.starts_with('[') => return Ok(value),
            (Self::Object, Value::Json(json)) if json.starts_with('{') => return Ok(value),
            (Self::String, Value::Aliases(_)) => return Ok(value),
            (Self::String, Value::Json(_)) => None,
            (Self::String, _) => return Ok(Value::Text(text_of(value))),
            (Self::Integer, _) => number_of(&value).filter(Decimal::is_integer).and_then(plain),
            (Self::Decimal, _) => number_of(&value).and_then(plain),
            (Self::Number, Value::Text(text)) => json_spelling(text).map(|spelling| match spelling {
                Cow::Borrowed(_) => Value::Number(text.clone()),
                Cow::Owned(digits) => Value::Number(digits.into()),
            }),
            (Self::Boolean, Value::Text(word)) => word.parse().ok().map(Value::Bool),
            (Self::Timestamp, Value::Time(instant)) => rfc_3339_can_write(*instant),
            (Self::Timestamp, Value::Text(text)) => parse_timestamp(text).and_then(rfc_3339_can_write),
            _ => None,
        };
        converted.ok_or_else(|| invalid!("{} is no {}", shown(&value), self.noun()))
    }

    /// Writes a converted value.
    pub fn push_json(self, json: &mut Vec<u8>, value: &Value<'_>) {
        match (self, value) {
            (Self::Decimal, Value::Number(digits)) => push_json_string(json, digits),
            _ => push_json(json, value),
        }
    }

    fn noun(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Decimal => "decimal",
            Self::Boolean => "boolean",
            Self::Timestamp => {
                "RFC 3339 time with an offset, within the years 0000 to 9999 in UTC (a `time` step reads other forms)"
            }
            Self::Json => "JSON",
            Self::List => "list",
            Self::Object => "object",
        }
    }
}

fn rfc_3339_can_write(instant: UtcTime) -> Option<Value<'static>> {
    (instant.clock().year() >= 0).then_some(Value::Time(instant))
}

/// A number, or text that spells one: Protobuf's JSON writes 64-bit integers so.
pub(super) fn number_of(value: &Value<'_>) -> Option<Decimal> {
    match value {
        Value::Number(digits) => Decimal::parse(digits),
        Value::Text(text) => Decimal::parse(text).or_else(|| Decimal::parse(&json_spelling(text)?)),
        _ => None,
    }
}

pub fn text_of(value: Value<'_>) -> Cow<'_, str> {
    match value {
        Value::Bool(truth) => if truth { "true" } else { "false" }.into(),
        Value::Number(text) | Value::Text(text) | Value::Json(text) => text,
        other => other.as_text().unwrap_or_default().into_owned().into(),
    }
}

pub fn push_json(json: &mut Vec<u8>, value: &Value<'_>) {
    match value {
        Value::Text(text) => push_json_string(json, text),
        Value::Number(text) | Value::Json(text) => json.extend_from_slice(text.as_bytes()),
        Value::Bool(truth) => json.extend_from_slice(if *truth { b"true" } else { b"false" }),
        Value::Bytes(_) | Value::Aliases(_) => push_json_string(json, &value.as_text().unwrap_or_default()),
        Value::Time(instant) => {
            json.push(b'"');
            instant.push_to(json);
            json.push(b'"');
        }
    }
}

/// A JSON list or object that lacks only its last bracket, as a value.
pub fn closed(mut json: Vec<u8>, bracket: u8) -> Value<'static> {
    json.push(bracket);
    Value::Json(String::from_utf8(json).expect("it was made of text").into())
}

/// A value for a message: text in quotes, and all of it short and printable.
pub fn shown(value: &Value<'_>) -> String {
    match value {
        _ if let Some(kind) = stand_in(value) => kind.to_owned(),
        Value::Text(text) => format!("\"{}\"", excerpt(text)),
        Value::Number(text) | Value::Json(text) => excerpt(text).into_owned(),
        Value::Bytes(_) | Value::Aliases(_) => shown(&Value::Text(text_of(value.borrowed()))),
        _ => text_of(value.clone()).into_owned(),
    }
}

/// A fixed value in one spelling, since a snapshot's digest does not fix how a number is written or members are ordered.
pub(super) fn constant(written: &serde_json::Value) -> Result<Value<'static>, Invalid> {
    use serde_json::Value as Json;
    Ok(match written {
        Json::Null => return Err("null counts as absent, so it cannot be a fixed value".into()),
        Json::Bool(truth) => Value::Bool(*truth),
        Json::Number(number) => Value::Number(Decimal::from(number).to_string().into()),
        Json::String(text) => Value::Text(text.clone().into()),
        _ => Value::Json(serde_json_canonicalizer::to_string(written).map_err(Invalid::new)?.into()),
    })
}

pub(super) fn constant_json(value: &Value<'_>) -> serde_json::Value {
    json_of(value).expect("a constant was read from JSON")
}

/// None for a number that is out of a float's range.
pub fn json_of(value: &Value<'_>) -> Option<serde_json::Value> {
    let mut json = Vec::new();
    push_json(&mut json, value);
    serde_json::from_slice(&json).ok()
}
