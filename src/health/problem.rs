//! One thing that is wrong now.

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use crate::ids::sentence;

/// From worst to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    /// Events do not flow, and someone has to act.
    Critical,
    /// Events are delayed, or will stop if nobody acts.
    Warning,
}

impl Severity {
    pub fn code(self) -> &'static str {
        match self {
            Self::Critical => "critical",
            Self::Warning => "warning",
        }
    }
}

#[derive(Clone, Debug, Serialize, Deserialize, JsonSchema)]
pub struct Problem {
    /// Fixed, for programs to act on. Later releases may add codes.
    pub code: String,
    pub severity: Severity,
    /// The topic, cluster, registry, authority, trigger or file that it is about, if there is one.
    pub subject: Option<String>,
    pub cause: String,
    pub remedy: String,
    /// When it began, if that is known.
    pub since: Option<String>,
}

impl Problem {
    pub fn new(severity: Severity, code: &str, cause: impl AsRef<str>, remedy: impl Into<String>) -> Self {
        let cause = format!("{}.", sentence(cause.as_ref().trim_end_matches('.')));
        Self { code: code.to_owned(), severity, subject: None, cause, remedy: remedy.into(), since: None }
    }

    pub fn about(self, subject: &str) -> Self {
        Self { subject: Some(subject.to_owned()), ..self }
    }

    pub fn since(self, time: Timestamp) -> Self {
        Self { since: Some(format!("{time:.0}")), ..self }
    }
}

/// A Kafka error's first sentence is its cause, and any further ones say what to do.
pub fn split_remedy(message: &str) -> (&str, Option<&str>) {
    message.split_once(". ").map_or((message, None), |(cause, remedy)| (cause, Some(remedy)))
}

/// The first few, and how many more there are.
pub fn some_of(items: impl IntoIterator<Item = impl ToString>) -> String {
    const SHOWN: usize = 5;
    let mut items = items.into_iter();
    let shown = items.by_ref().take(SHOWN).map(|item| item.to_string()).collect::<Vec<_>>().join(", ");
    match items.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}
