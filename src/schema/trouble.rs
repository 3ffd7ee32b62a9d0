//! Why a field or a payload gave no answer.

use super::SchemaRef;
use crate::ids::{Finding, Reason};

#[derive(Clone, Debug)]
pub enum Trouble {
    /// The edge has to fetch this, and ask again.
    Needs(SchemaRef),
    /// What is wrong with the whole event, such as one of the `schema_…` reasons.
    Found(Finding),
    /// One field is neither present nor absent. This matters only if the outcome depends on the field.
    Unreadable(Box<Unreadable>),
}

#[derive(Clone, Debug)]
pub struct Unreadable {
    pub obstacle: Obstacle,
    /// A clause that names the field and, if there is one, the path that would read it. It quotes no value.
    pub cause: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    /// The way to the field leads through something that could hide it.
    Cover,
    /// A header or key is there, and is no text.
    NoText { is_utf8: bool },
    /// A `[json]`, `[base64]` or `[gzip]` step failed, or a schema does not tell.
    Failure,
}

impl Obstacle {
    pub fn of_bytes(bytes: &[u8]) -> Self {
        Self::NoText { is_utf8: str::from_utf8(bytes).is_ok() }
    }

    #[cold]
    pub fn because(self, cause: String) -> Trouble {
        Trouble::Unreadable(Box::new(Unreadable { obstacle: self, cause }))
    }
}

impl Unreadable {
    pub fn finding(&self) -> Finding {
        Reason::PayloadUnreadable.because(&self.cause)
    }
}

impl Trouble {
    /// For a caller whose outcome depends on the field. Fails with a schema to fetch.
    pub fn into_finding(self) -> Result<Finding, SchemaRef> {
        match self {
            Self::Needs(wanted) => Err(wanted),
            Self::Found(finding) => Ok(finding),
            Self::Unreadable(unreadable) => Ok(unreadable.finding()),
        }
    }

    pub fn into_cause(self) -> String {
        self.into_finding().map_or_else(|wanted| format!("it needs {wanted}"), |finding| finding.cause)
    }
}

impl From<Finding> for Trouble {
    fn from(finding: Finding) -> Self {
        Self::Found(as_sentence(finding))
    }
}

/// Causes are written as clauses here, since one may be quoted in another.
pub(super) fn as_sentence(mut finding: Finding) -> Finding {
    if let Some(first) = finding.cause.get_mut(..1) {
        first.make_ascii_uppercase();
    }
    finding
}
