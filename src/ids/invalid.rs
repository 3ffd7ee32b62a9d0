//! The error for what a person wrote, where callers only pass the complaint on.

use std::fmt::Display;

/// A clause that says what is wrong with a value or a file, such as "an empty list matches nothing".
///
/// It is for people to read. An error that code has to tell from another gets a type of its own.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Invalid(String);

/// An [`Invalid`], from the arguments of `format!`.
macro_rules! invalid {
    ($($argument:tt)*) => {
        $crate::ids::Invalid::new(format_args!($($argument)*))
    };
}
pub(crate) use invalid;

impl Invalid {
    pub fn new(clause: impl Display) -> Self {
        Self(clause.to_string())
    }
}

impl From<&str> for Invalid {
    fn from(clause: &str) -> Self {
        Self(clause.to_owned())
    }
}

impl From<Invalid> for String {
    fn from(invalid: Invalid) -> Self {
        invalid.0
    }
}

/// Only tests may search the wording.
#[cfg(test)]
impl std::ops::Deref for Invalid {
    type Target = str;

    fn deref(&self) -> &str {
        &self.0
    }
}

#[cfg(test)]
impl PartialEq<&str> for Invalid {
    fn eq(&self, clause: &&str) -> bool {
        self.0 == *clause
    }
}
