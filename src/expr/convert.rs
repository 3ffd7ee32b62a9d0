//! Values into a property's type, where nothing is lost on the way.

use std::borrow::Cow;

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::decimal::Decimal;
use crate::{event::push_json_string, ids::excerpt, schema::Value};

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
}

impl PropertyType {
    /// The value as one of this type. A decimal is still a number, so that conditions can compare it.
    pub fn convert(self, value: Value<'_>) -> Result<Value<'_>, String> {
        let plain = |number: Decimal| number.plain().map(|digits| Value::Number(digits.into()));
        let converted = match (self, &value) {
            (Self::Json, _) | (Self::Number, Value::Number(_)) | (Self::Boolean, Value::Bool(_)) => return Ok(value),
            (Self::String, Value::Json(_)) => None,
            (Self::String, _) => return Ok(Value::Text(text_of(value))),
            (Self::Integer, _) => number_of(&value).filter(Decimal::is_integer).and_then(plain),
            (Self::Decimal, _) => number_of(&value).and_then(plain),
            (Self::Number, Value::Text(digits)) => Decimal::parse(digits).map(|_| Value::Number(digits.clone())),
            (Self::Boolean, Value::Text(word)) => word.parse().ok().map(Value::Bool),
            (Self::Timestamp, Value::Time(instant)) => rfc_3339_can_write(*instant),
            (Self::Timestamp, Value::Text(text)) => parse_timestamp(text).and_then(rfc_3339_can_write),
            _ => None,
        };
        converted.ok_or_else(|| format!("{} is no {}", shown(&value), self.noun()))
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
            Self::Timestamp => "RFC 3339 time with an offset (a `time` step reads other forms)",
            Self::Json => "JSON",
        }
    }
}

fn parse_timestamp(text: &str) -> Option<Timestamp> {
    // The parser would quietly take a leap second for the second before it.
    text.parse().ok().filter(|_| text.get(16..19) != Some(":60"))
}

fn rfc_3339_can_write(instant: Timestamp) -> Option<Value<'static>> {
    const YEAR_ZERO: i64 = -62_167_219_200;
    (instant.as_second() >= YEAR_ZERO).then_some(Value::Time(instant))
}

/// A number, or text that spells one: Protobuf's JSON writes 64-bit integers so.
pub(super) fn number_of(value: &Value<'_>) -> Option<Decimal> {
    match value {
        Value::Number(digits) | Value::Text(digits) => Decimal::parse(digits),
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
            jiff::fmt::temporal::DateTimePrinter::new()
                .print_timestamp(instant, &mut *json)
                .expect("a vector takes any bytes");
            json.push(b'"');
        }
    }
}

/// A value for a message: text in quotes, and all of it short and printable.
pub fn shown(value: &Value<'_>) -> String {
    match value {
        Value::Text(text) => format!("\"{}\"", excerpt(text)),
        Value::Number(text) | Value::Json(text) => excerpt(text).into_owned(),
        Value::Bytes(_) | Value::Aliases(_) => shown(&Value::Text(text_of(value.borrowed()))),
        _ => text_of(value.clone()).into_owned(),
    }
}
