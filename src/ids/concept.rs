use std::{borrow::Borrow, collections::BTreeMap, fmt, sync::Arc};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::closest;

use super::{Invalid, invalid};

/// The URI of a concept, or `prefix:rest` where that prefix is declared.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct ConceptId(Arc<str>);

impl ConceptId {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl From<&str> for ConceptId {
    fn from(uri: &str) -> Self {
        Self(uri.into())
    }
}

impl Borrow<str> for ConceptId {
    fn borrow(&self) -> &str {
        &self.0
    }
}

impl fmt::Display for ConceptId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// A name, in which a final `*` matches any rest.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Pattern(Arc<str>);

impl Pattern {
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn matches(&self, name: &str) -> bool {
        match self.0.strip_suffix('*') {
            Some(start) => name.starts_with(start),
            None => name == &*self.0,
        }
    }

    pub fn any_matches(patterns: &[Pattern], name: &str) -> bool {
        patterns.iter().any(|pattern| pattern.matches(name))
    }
}

impl From<&str> for Pattern {
    fn from(text: &str) -> Self {
        Self(text.into())
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// Short names for the starts of concept URIs.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(transparent)]
pub struct Prefixes(pub BTreeMap<String, String>);

const SCHEMES: [&str; 4] = ["urn", "http", "https", "tag"];

impl Prefixes {
    /// The full form of a concept or of a pattern over concepts.
    pub fn expand(&self, written: &str) -> Result<String, Invalid> {
        if written == "*" {
            return Ok(written.to_owned());
        }
        if written.contains(|c: char| c.is_whitespace() || c.is_control()) {
            return Err(invalid!("{written:?} is no URI: it holds a space or a control character"));
        }
        let Some((prefix, rest)) = written.split_once(':') else {
            return Err(invalid!("`{written}` is no URI: write it in full, or as `prefix:{written}`"));
        };
        if let Some(start) = self.0.get(prefix) {
            return Ok(format!("{start}{rest}"));
        }
        if SCHEMES.contains(&prefix) {
            return Ok(written.to_owned());
        }
        let known = self.0.keys().map(String::as_str).chain(SCHEMES);
        Err(match closest(prefix, known) {
            Some(near) => invalid!("the prefix `{prefix}` is not declared: did you mean `{near}`?"),
            None => invalid!("the prefix `{prefix}` is not declared: add it under `prefixes`"),
        })
    }

    /// The shortest way to write a concept for people.
    pub fn shorten(&self, uri: &str) -> String {
        self.0
            .iter()
            .filter_map(|(prefix, start)| Some(format!("{prefix}:{}", uri.strip_prefix(start)?)))
            .min_by_key(String::len)
            .unwrap_or_else(|| uri.to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_prefix_expands_and_a_mistyped_one_is_named() {
        let prefixes = Prefixes([("msg".into(), "urn:example:".into())].into());
        assert_eq!(prefixes.expand("msg:event/x").unwrap(), "urn:example:event/x");
        assert_eq!(prefixes.expand("tag:a,2026:x").unwrap(), "tag:a,2026:x");
        assert!(prefixes.expand("mgs:event/x").unwrap_err().contains("did you mean `msg`"));
        assert_eq!(prefixes.shorten("urn:example:event/x"), "msg:event/x");
    }

    #[test]
    fn only_a_final_star_is_a_wildcard() {
        assert!(Pattern::from("a.*").matches("a.b.c"));
        assert!(!Pattern::from("a.*.c").matches("a.b.c"));
        assert!(!Pattern::from("a.").matches("a.b"));
    }
}
