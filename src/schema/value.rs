use std::{borrow::Cow, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};

use super::UtcTime;

/// What a field holds, whichever format carried it. Null is no value.
#[derive(Clone, Debug, PartialEq)]
pub enum Value<'a> {
    Bool(bool),
    /// Spelt as a JSON number, with every digit that the producer wrote.
    Number(Cow<'a, str>),
    /// A string, an enum's symbol, a date or a UUID.
    Text(Cow<'a, str>),
    /// An instant of a logical or well-known type. Conditions see it as RFC 3339 text.
    Time(UtcTime),
    /// An object or an array, as JSON.
    Json(Cow<'a, str>),
    /// Conditions and JSON see bytes as base64 text.
    Bytes(Cow<'a, [u8]>),
    /// An enum's value that has several names. The first is written, and a condition matches any.
    Aliases(Arc<[String]>),
}

impl<'a> Value<'a> {
    /// Text if the bytes are UTF-8.
    pub(super) fn of_bytes(bytes: Cow<'a, [u8]>) -> Self {
        match bytes {
            Cow::Borrowed(bytes) => str::from_utf8(crate::ids::without_bom(bytes))
                .map_or(Self::Bytes(bytes.into()), |text| Self::Text(text.into())),
            Cow::Owned(bytes) => String::from_utf8(bytes)
                .map_or_else(|error| Self::Bytes(error.into_bytes().into()), |text| Self::Text(text.into())),
        }
    }

    /// What JSON has as a string.
    #[inline]
    pub fn as_text(&self) -> Option<Cow<'_, str>> {
        match self {
            Self::Text(text) => Some((&**text).into()),
            Self::Time(instant) => Some(instant.to_string().into()),
            Self::Bytes(bytes) => Some(STANDARD.encode(bytes).into()),
            Self::Aliases(names) => names.first().map(Cow::from),
            Self::Bool(_) | Self::Number(_) | Self::Json(_) => None,
        }
    }

    /// Whether its text, or any of its aliases, passes. None if it is no text.
    #[inline]
    pub fn any_text(&self, mut passes: impl FnMut(&str) -> bool) -> Option<bool> {
        match self {
            Self::Text(text) => Some(passes(text)),
            Self::Aliases(names) => Some(names.iter().any(|name| passes(name))),
            other => other.as_text().map(|text| passes(&text)),
        }
    }

    /// Whether it is a scalar that reads as this text.
    pub(super) fn spells(&self, text: &str) -> bool {
        match self {
            Self::Bool(truth) => text.parse() == Ok(*truth),
            Self::Number(own) => own == text,
            other => other.any_text(|own| own == text) == Some(true),
        }
    }

    pub fn borrowed(&self) -> Value<'_> {
        match self {
            Self::Number(digits) => Value::Number((&**digits).into()),
            Self::Text(text) => Value::Text((&**text).into()),
            Self::Json(json) => Value::Json((&**json).into()),
            Self::Bytes(bytes) => Value::Bytes((&**bytes).into()),
            other => other.clone(),
        }
    }

    pub fn into_owned(self) -> Value<'static> {
        match self {
            Self::Bool(truth) => Value::Bool(truth),
            Self::Number(digits) => Value::Number(digits.into_owned().into()),
            Self::Text(text) => Value::Text(text.into_owned().into()),
            Self::Time(instant) => Value::Time(instant),
            Self::Json(json) => Value::Json(json.into_owned().into()),
            Self::Bytes(bytes) => Value::Bytes(bytes.into_owned().into()),
            Self::Aliases(names) => Value::Aliases(names),
        }
    }
}
