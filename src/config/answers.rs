//! The answers that a trigger lists under `retry` and `final`.

use std::{borrow::Cow, fmt, str::FromStr};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, de};

use crate::ids::{Invalid, excerpt, invalid};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum AnswerPattern {
    Status(u16),
    /// The first digit of `4xx`.
    Class(u16),
    /// An MCP result with `isError`.
    IsError,
}

impl FromStr for AnswerPattern {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        match text.as_bytes() {
            b"isError" => Ok(Self::IsError),
            [class @ b'3'..=b'5', b'x' | b'X', b'x' | b'X'] => Ok(Self::Class((class - b'0').into())),
            [b'3'..=b'5', b'0'..=b'9', b'0'..=b'9'] => text.parse().map(Self::Status).map_err(Invalid::new),
            [b'2', _, _] => Err("a 2xx status counts as delivered, and cannot be listed".into()),
            _ => Err(invalid!(
                "`{}` is no answer: write an HTTP status from 300 to 599, a class such as `5xx`, or `isError`",
                excerpt(text)
            )),
        }
    }
}

impl fmt::Display for AnswerPattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "{status}"),
            Self::Class(class) => write!(f, "{class}xx"),
            Self::IsError => f.write_str("isError"),
        }
    }
}

impl<'de> Deserialize<'de> for AnswerPattern {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The reader gives a number as it was spelled.
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

impl JsonSchema for AnswerPattern {
    fn schema_name() -> Cow<'static, str> {
        "AnswerPattern".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "An HTTP status, a class such as `5xx`, or `isError`.",
            "anyOf": [
                {"type": "integer", "minimum": 300, "maximum": 599},
                {"type": "string", "pattern": "^([3-5]([0-9]{2}|[xX]{2})|isError)$"},
            ],
        })
    }
}
