//! The parts of an event that conditions and bindings can name.

use std::{fmt, str::FromStr};

use crate::{
    event::{self, CLAIM, MAX_NESTING},
    ids::{Invalid, closest, invalid},
    record::OWN_PREFIX,
    schema::{Path, Step},
};

/// In the order in which they cost more to read.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Field {
    Attribute(String),
    Topic,
    /// In lower case. Of repeated headers, the last counts.
    Header(String),
    Key(Path),
    SchemaName,
    SchemaSubject,
    Data(Path),
    Property(String),
}

const MAX_INDEX: usize = 9_999;

impl Field {
    /// Whether it is read without the payload and its schema.
    pub fn is_envelope(&self) -> bool {
        matches!(self, Self::Attribute(_) | Self::Topic | Self::Header(_) | Self::Key(_))
    }

    /// Whether its value is always text.
    pub fn is_text(&self) -> bool {
        match self {
            Self::Key(path) => path.0.is_empty(),
            other => !matches!(other, Self::Data(_) | Self::Property(_)),
        }
    }
}

/// None if `written` does not start at `root`.
fn path_from(root: &str, written: &str) -> Option<Result<Path, Invalid>> {
    let steps = written.strip_prefix(root).filter(|steps| steps.is_empty() || steps.starts_with(['.', '[']))?;
    Some(Path::parse_after(root, steps).and_then(|path| {
        let is_far = |step: &Step| matches!(step, Step::Index(index) if *index > MAX_INDEX);
        if path.0.len() > MAX_NESTING || path.0.iter().any(is_far) {
            return Err(invalid!("a path has at most {MAX_NESTING} steps, and no index above {MAX_INDEX}"));
        }
        Ok(path)
    }))
}

impl FromStr for Field {
    type Err = Invalid;

    fn from_str(written: &str) -> Result<Self, Invalid> {
        if let Some(path) = path_from("data", written) {
            return path.map(Self::Data);
        }
        if let Some(path) = path_from("kafka.key", written) {
            return path.map(Self::Key);
        }
        let is_ours = |name: &[u8]| event::is_own_attribute(name) && name != CLAIM.as_bytes();
        let ours = || Err(invalid!("`{written}` is semroute's own, and is not read on an input"));
        match written.split_once('.') {
            Some(("kafka", "topic")) => Ok(Self::Topic),
            Some(("schema", "name")) => Ok(Self::SchemaName),
            Some(("schema", "subject")) => Ok(Self::SchemaSubject),
            Some(("property", name)) if !name.is_empty() => Ok(Self::Property(name.to_owned())),
            Some(("header", name)) if !name.is_empty() => {
                let name = name.to_ascii_lowercase();
                let forged =
                    name.starts_with(OWN_PREFIX) || event::attribute_name(name.as_bytes()).is_some_and(is_ours);
                if forged { ours() } else { Ok(Self::Header(name)) }
            }
            None if is_ours(written.as_bytes()) => ours(),
            None if !written.is_empty() && written.chars().all(|c| c.is_alphanumeric() || matches!(c, '_' | '-')) => {
                Ok(Self::Attribute(written.to_owned()))
            }
            _ => {
                let rest = written.split_once('.').map_or(written, |(_, rest)| rest);
                let near = [
                    "kafka.topic".to_owned(),
                    "kafka.key".to_owned(),
                    "schema.name".to_owned(),
                    "schema.subject".to_owned(),
                    format!("data.{}", rest.strip_prefix("data.").unwrap_or(rest)),
                    format!("header.{rest}"),
                    format!("property.{rest}"),
                ];
                let hint =
                    closest(written, near.iter().map(String::as_str)).map(|near| format!(". Did you mean `{near}`?"));
                Err(invalid!(
                    "`{written}` is no field: write an attribute's name, `data.PATH`, `header.NAME`, `kafka.topic`, `kafka.key`, `schema.name` or `schema.subject`{}",
                    hint.unwrap_or_default()
                ))
            }
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Attribute(name) => f.write_str(name),
            Self::Topic => f.write_str("kafka.topic"),
            Self::Key(path) => write!(f, "kafka.key{}", path.steps()),
            Self::SchemaName => f.write_str("schema.name"),
            Self::SchemaSubject => f.write_str("schema.subject"),
            Self::Header(name) => write!(f, "header.{name}"),
            Self::Data(path) => path.fmt(f),
            Self::Property(name) => write!(f, "property.{name}"),
        }
    }
}
