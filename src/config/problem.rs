//! What the checks of a config report, and the checks that several sections share.

use std::collections::BTreeSet;

use super::{Auth, Headers};
use crate::ids::{closest, excerpt};

/// Something wrong that one value alone does not show. Each section's `check` returns these, and `load` finds the line.
#[derive(Clone, Debug)]
pub struct Problem {
    /// A JSON pointer into the loaded config, such as `/triggers/0/route`.
    pub at: String,
    pub message: String,
}

/// Where the problems of one list entry are gathered.
pub(super) struct Problems<'a> {
    pub at: String,
    pub all: &'a mut Vec<Problem>,
}

impl Problems<'_> {
    pub fn add(&mut self, key: &str, message: impl Into<String>) {
        self.all.push(Problem { at: format!("{}/{key}", self.at), message: message.into() });
    }

    pub fn check_name(&mut self, name: &str, taken: &mut BTreeSet<String>) {
        self.check_name_at("name", name, taken);
    }

    pub fn check_name_at(&mut self, key: &str, name: &str, taken: &mut BTreeSet<String>) {
        if name.is_empty() || name.len() > 100 || !name.chars().all(fits_a_name) {
            self.add(key, "a name has 1 to 100 letters, digits, dots, hyphens or underscores");
        } else if !taken.insert(name.to_owned()) {
            self.add(key, format!("the name `{name}` is used twice"));
        }
    }

    pub fn check_url(&mut self, key: &str, url: &str) {
        if !url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            self.add(key, "this is no URL that starts with http:// or https://");
        }
    }

    /// The `auth` and the `headers` of this section.
    pub fn check_credentials(&mut self, section: &str, auth: &Auth, headers: &Headers) {
        auth.fault(headers).inspect(|fault| self.add(&format!("{section}/auth"), *fault));
        let key = &format!("{section}/headers");
        for (name, value) in headers {
            if reqwest::header::HeaderName::try_from(name).is_err() {
                self.add(key, format!("{name:?} cannot be the name of a header"));
            } else if reqwest::header::HeaderValue::try_from(value.expose()).is_err() {
                self.add(
                    key,
                    format!("the value of {name} holds a line break, or another character that is not printable ASCII"),
                );
            }
        }
    }

    pub fn unknown<'k>(&mut self, key: &str, kind: &str, name: &str, known: impl IntoIterator<Item = &'k str>) {
        self.add(key, unknown(kind, name, known));
    }
}

pub(super) fn fits_a_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || "._-".contains(c)
}

pub(super) fn unknown<'k>(kind: &str, name: &str, known: impl IntoIterator<Item = &'k str>) -> String {
    let hint = closest(name, known).map(|near| format!(": did you mean `{near}`?")).unwrap_or_default();
    format!("there is no {kind} named `{name}`{hint}")
}

/// Why Kafka would refuse this as a topic's name.
pub(super) fn topic_fault(name: &str) -> Option<String> {
    (!is_name(name) || name == "." || name == "..").then(|| {
        format!("`{}` is no topic name: Kafka takes 1 to 249 of a-z, A-Z, 0-9, `.`, `_` and `-`", excerpt(name))
    })
}

pub(super) fn is_name(name: &str) -> bool {
    (1..=249).contains(&name.len()) && name.chars().all(fits_a_name)
}
