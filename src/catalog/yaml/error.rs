//! serde's complaints, in words for someone who edits a file.

use std::fmt;

use serde::de::{self, Expected, Unexpected};

use super::Node;
use crate::{
    catalog::Place,
    ids::{closest, excerpt},
};

#[derive(Debug)]
pub struct Error(pub Box<Details>);

#[derive(Debug, Default)]
pub struct Details {
    pub message: String,
    pub help: Option<String>,
    pub place: Option<Place>,
    /// The innermost value to leave out of the next pass.
    pub culprit: Option<*const Node>,
    pub missing: Option<&'static str>,
    /// It only follows from a fault that is already known.
    pub follows: bool,
}

impl Error {
    fn help(mut self, help: impl Into<String>) -> Self {
        self.0.help = Some(help.into());
        self
    }

    pub fn blame(mut self, culprit: &Node, place: Place) -> Self {
        self.0.culprit.get_or_insert(culprit);
        self.0.place.get_or_insert(place);
        self
    }

    pub fn stray() -> Self {
        <Self as de::Error>::custom("this is read as a key with no value")
            .help("between braces, a colon needs a space after it, and text with a comma needs quotes")
    }

    fn unknown(what: &str, written: &str, known: &[&str]) -> Self {
        let error: Self = de::Error::custom(format!("unknown {what} `{}`", excerpt(written)));
        match closest(&excerpt(written), known.iter().copied()) {
            Some(near) => error.help(format!("did you mean `{near}`?")),
            None if known.is_empty() => error.help("remove it"),
            None => error.help(format!("use one of `{}`", known.join("`, `"))),
        }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for Error {}

// A value of the wrong type is never repeated, as it may be a secret.
impl de::Error for Error {
    fn custom<T: fmt::Display>(message: T) -> Self {
        Self(Box::new(Details { message: message.to_string(), ..Default::default() }))
    }

    fn invalid_type(found: Unexpected<'_>, expected: &dyn Expected) -> Self {
        let kind = match found {
            Unexpected::Unit | Unexpected::Option => "nothing",
            Unexpected::Bool(_) => "a boolean",
            Unexpected::Unsigned(_) | Unexpected::Signed(_) | Unexpected::Float(_) => "a number",
            Unexpected::Seq => "a list",
            Unexpected::Map => "keys and values",
            _ => "text",
        };
        let expected = in_plain_words(expected);
        let error = Self::custom(format!("expected {expected}, found {kind}"));
        match (expected.as_str(), found) {
            ("a list", _) => error.help("put it in brackets, or start each entry with `- `"),
            ("text", Unexpected::Map) => error.help("put text that holds `: ` in quotes"),
            ("keys and values", Unexpected::Str(_)) => error.help(
                "write its keys between braces or on indented lines, as `key: value` with a space after the colon",
            ),
            (_, Unexpected::Unit) => error.help("give it a value; between braces, text with a comma needs quotes"),
            _ => error,
        }
    }

    fn invalid_value(_: Unexpected<'_>, expected: &dyn Expected) -> Self {
        Self::custom(format!("this value is out of range: expected {}", in_plain_words(expected)))
    }

    fn unknown_variant(written: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("value", written, known)
    }

    fn unknown_field(written: &str, known: &'static [&'static str]) -> Self {
        Self::unknown("key", written, known)
    }

    fn missing_field(name: &'static str) -> Self {
        let mut error = Self::custom(format!("`{name}` is missing")).help(format!("add `{name}: …` here"));
        error.0.missing = Some(name);
        error
    }
}

/// serde gives what a visitor expects only as text.
fn in_plain_words(expected: &dyn Expected) -> String {
    let expected = expected.to_string();
    match expected.as_str() {
        "a string" | "path string" => "text",
        "a sequence" => "a list",
        "a boolean" => "`true` or `false`",
        "u8" | "u16" | "u32" | "u64" | "usize" => "a whole number, 0 or more",
        "i32" | "i64" => "a whole number",
        "f32" | "f64" => "a number",
        other if other.starts_with("a nonzero") => "a whole number, 1 or more",
        other if other == "a map" || other.starts_with("struct ") => "keys and values",
        other => other,
    }
    .to_owned()
}
