//! The parts of an event that conditions and bindings can name.

use std::{borrow::Cow, fmt, str::FromStr};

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
    /// The record that a wrapper was given, of which `data` may be one element.
    Parent(Path),
    /// A property's name, and a path into its value.
    Property(String, Path),
    /// The element that `each` or `[*]` is at.
    Item(Path),
}

const MAX_INDEX: usize = 9_999;

impl Field {
    pub fn event_type() -> Self {
        Self::Attribute("type".into())
    }

    /// Whether it is read without the payload and its schema.
    pub fn is_envelope(&self) -> bool {
        matches!(self, Self::Attribute(_) | Self::Topic | Self::Header(_) | Self::Key(_))
    }

    /// Whether its value is always text.
    pub fn is_text(&self) -> bool {
        match self {
            Self::Key(path) => path.0.is_empty(),
            other => other.path().is_none(),
        }
    }

    #[inline]
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::Key(path) | Self::Data(path) | Self::Parent(path) | Self::Property(_, path) | Self::Item(path) => {
                Some(path)
            }
            _ => None,
        }
    }

    /// Whether it is that field, or a part of it.
    pub fn lies_in(&self, outer: &Self) -> bool {
        let paths = self.path().zip(outer.path());
        self.root() == outer.root() && paths.is_none_or(|(inner, outer)| inner.0.starts_with(&outer.0))
    }

    /// The same root with another path.
    pub fn with_steps(&self, steps: Vec<Step>) -> Self {
        let path = Path(steps);
        match self {
            Self::Key(_) => Self::Key(path),
            Self::Data(_) => Self::Data(path),
            Self::Parent(_) => Self::Parent(path),
            Self::Property(name, _) => Self::Property(name.clone(), path),
            Self::Item(_) => Self::Item(path),
            other => other.clone(),
        }
    }

    /// One under `item` as a path through its list, with `[*]`.
    pub fn within_each_of(self, list: &Self) -> Self {
        match (self, list.path()) {
            (Self::Item(path), Some(own)) => list.with_steps([own.and(Step::Each).0, path.0].concat()),
            (other, _) => other,
        }
    }

    /// What is written before its path.
    pub fn root(&self) -> Cow<'_, str> {
        match self {
            Self::Attribute(name) => name.into(),
            Self::Topic => "kafka.topic".into(),
            Self::Key(_) => "kafka.key".into(),
            Self::SchemaName => "schema.name".into(),
            Self::SchemaSubject => "schema.subject".into(),
            Self::Header(name) => format!("header.{name}").into(),
            Self::Data(_) => "data".into(),
            Self::Parent(_) => "parent".into(),
            Self::Property(name, _) => format!("property.{name}").into(),
            Self::Item(_) => "item".into(),
        }
    }

    #[inline]
    pub fn has_wildcard(&self) -> bool {
        self.path().is_some_and(|path| path.0.iter().any(|step| matches!(step, Step::Each)))
    }

    /// Its parts between `[*]`. All but the first start at an element.
    pub fn segments(&self) -> Vec<Self> {
        let mut parts = self.path().map_or(&[][..], |path| &path.0).split(|step| *step == Step::Each);
        let first = self.with_steps(parts.next().unwrap_or_default().to_vec());
        [first].into_iter().chain(parts.map(|steps| Self::Item(Path(steps.to_vec())))).collect()
    }

    /// Whether the first release cannot read it.
    pub fn needs_format_2(&self) -> bool {
        match self {
            Self::Key(path) => !path.0.is_empty(),
            Self::Data(path) => path.0.iter().any(|step| matches!(step, Step::Open(_) | Step::Each)),
            other => !other.is_envelope(),
        }
    }

    /// Inside `each`, `item` is the element. Elsewhere it is an attribute's name.
    pub(super) fn parse_in_each(written: &str) -> Result<Self, Invalid> {
        path_from("item", written).map_or_else(|| written.parse(), |path| path.map(Self::Item))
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

/// A name that would not be written back as it is has no path: it is a property's, dots and all.
fn property(written: &str) -> Field {
    let (name, steps) = written.split_at(written.find(['.', '[']).unwrap_or(written.len()));
    match path_from("", steps) {
        Some(Ok(path)) if !name.is_empty() && path.steps() == steps => Field::Property(name.to_owned(), path),
        _ => Field::Property(written.to_owned(), Path::default()),
    }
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
        // With no path, each is an attribute's name.
        if let Some(path) = path_from("parent", written).filter(|_| written != "parent") {
            return path.map(Self::Parent);
        }
        if written != "item" && path_from("item", written).is_some() {
            return Err(invalid!("`{written}` is read only in the `bind` of an `each`"));
        }
        let is_ours = |name: &[u8]| event::is_own_attribute(name) && name != CLAIM.as_bytes();
        let ours = || Err(invalid!("`{written}` is semroute's own, and is not read on an input"));
        match written.split_once('.') {
            Some(("kafka", "topic")) => Ok(Self::Topic),
            Some(("schema", "name")) => Ok(Self::SchemaName),
            Some(("schema", "subject")) => Ok(Self::SchemaSubject),
            Some(("property", name)) if !name.is_empty() => Ok(property(name)),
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
                    format!("parent.{rest}"),
                    format!("item.{rest}"),
                    format!("header.{rest}"),
                    format!("property.{rest}"),
                ];
                let hint =
                    closest(written, near.iter().map(String::as_str)).map(|near| format!(". Did you mean `{near}`?"));
                Err(invalid!(
                    "`{written}` is no field: write an attribute's name, `data.PATH`, `parent.PATH`, `header.NAME`, `kafka.topic`, `kafka.key`, `schema.name` or `schema.subject`{}",
                    hint.unwrap_or_default()
                ))
            }
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.root())?;
        self.path().into_iter().flat_map(|path| &path.0).try_for_each(|step| step.fmt(f))
    }
}
