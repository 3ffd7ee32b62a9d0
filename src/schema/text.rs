//! A schema before it is compiled: its text, its format and where it is kept.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ids::{Invalid, invalid};

/// The variants have the names of the registry API's `schemaType`.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
pub enum Format {
    #[default]
    Avro,
    Json,
    Protobuf,
}

impl Format {
    /// That of a payload, inside its frame.
    pub fn media_type(self) -> &'static str {
        match self {
            Self::Avro => "application/avro",
            Self::Protobuf => "application/protobuf",
            Self::Json => "application/json",
        }
    }

    /// As in "a JSON schema".
    pub fn short_name(self) -> String {
        if self == Self::Json { "JSON".to_owned() } else { self.to_string() }
    }
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Avro => "Avro",
            Self::Json => "JSON Schema",
            Self::Protobuf => "Protobuf",
        })
    }
}

/// Where a schema is kept, which decides the draft of a JSON Schema that names none.
#[derive(Clone, Copy, PartialEq)]
pub enum Origin {
    Catalog,
    Registry,
}

/// A schema's text, under the name by which others refer to it.
#[derive(Clone, Copy)]
pub struct Source<'a> {
    pub name: &'a str,
    pub text: &'a str,
}

impl Source<'_> {
    pub(super) fn json(&self) -> Result<serde_json::Value, Invalid> {
        serde_json::from_str(self.text.trim_start_matches('\u{feff}'))
            .map_err(|error| invalid!("it is not JSON: {error}"))
    }
}
