//! Kinds of value that many sections use.

use std::{
    cell::RefCell,
    path::{Path, PathBuf},
    sync::Arc,
    time::Duration,
};

use arc_swap::ArcSwapOption;
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, de};

pub use crate::ids::Span;
use crate::ids::{Invalid, invalid};

/// A length of time, or `forever`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct WaitFor(pub Option<Duration>);

impl TryFrom<String> for WaitFor {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        if text == "forever" {
            return Ok(Self(None));
        }
        text.parse().map(|Span(duration)| Self(Some(duration))).map_err(|cause| invalid!("{cause}; or say `forever`"))
    }
}

/// A path, relative to the file that names it.
#[derive(Clone, Debug, PartialEq, Eq, JsonSchema)]
pub struct FilePath(pub PathBuf);

thread_local! {
    /// serde hands no context down, and a path may stand anywhere in a config.
    static FOLDER: RefCell<PathBuf> = RefCell::default();
}

impl FilePath {
    /// Every path that `read` deserializes is taken from `folder`.
    pub(super) fn within<T>(folder: &Path, read: impl FnOnce() -> T) -> T {
        let outer = FOLDER.replace(folder.to_owned());
        let value = read();
        FOLDER.set(outer);
        value
    }

    /// For a section that has its own `Deserialize`, as for a value that is a path or a URL.
    pub(super) fn written(path: &str) -> Self {
        Self(FOLDER.with_borrow(|folder| folder.join(path)))
    }
}

impl<'de> Deserialize<'de> for FilePath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        match String::deserialize(deserializer)?.as_str() {
            "" => Err(de::Error::custom("this path is empty")),
            path => Ok(Self::written(path)),
        }
    }
}

/// Text that is never printed.
#[derive(Clone, Debug)]
pub struct Secret {
    text: SecretString,
    /// Shared by all clones. For the logins of sections that are not loaded anew, such as `kafka`.
    renewed: Arc<ArcSwapOption<SecretString>>,
}

impl Secret {
    /// As it was loaded.
    pub fn expose(&self) -> &str {
        self.text.expose_secret()
    }

    /// As it was last renewed.
    pub fn current(&self) -> Self {
        let text = self.renewed.load().as_deref().unwrap_or(&self.text).clone();
        Self { text, renewed: self.renewed.clone() }
    }

    /// Says whether that is a change.
    pub fn renew(&self, to: &Self) -> bool {
        let is_change = self != to;
        self.renewed.store(Some(Arc::new(to.text.clone())));
        is_change
    }
}

impl From<&str> for Secret {
    fn from(text: &str) -> Self {
        Self { text: text.into(), renewed: Arc::default() }
    }
}

impl PartialEq for Secret {
    fn eq(&self, other: &Self) -> bool {
        self.current().expose() == other.current().expose()
    }
}

impl JsonSchema for Secret {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "Secret".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({"description": "Text that is never printed.", "type": ["string", "number", "boolean"]})
    }
}

impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        // The reader gives any scalar as it was spelled, `007` and `true` too.
        String::deserialize(deserializer).map(|text| text.as_str().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_span_needs_a_unit_of_fixed_length() {
        for (text, millis) in [("500ms", 500), ("1h30m", 5_400_000), ("7d", 604_800_000), ("1.5s", 1500), ("0", 0)] {
            assert_eq!(text.parse(), Ok(Span(Duration::from_millis(millis))), "{text}");
        }
        for text in ["", "5", "-5m", "1mo", "5M", "99999d"] {
            assert!(text.parse::<Span>().is_err(), "{text}");
        }
    }
}
