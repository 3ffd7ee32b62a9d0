//! Whom the router believes, and how far.

use std::{collections::HashSet, fmt, path::PathBuf, time::Duration};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Auth, FilePath, Headers, Problem, Span, Tls, shown_url};
use crate::{
    ids::{Invalid, Pattern, Prefixes, excerpt, invalid},
    trust::Scope,
};

const MIN_REFRESH: Duration = Duration::from_millis(10);
const MIN_HEARTBEAT_AGE: Duration = Duration::from_secs(1);

/// An authority whose signed snapshots the router obeys.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct AuthorityConfig {
    /// The `authority` of its catalog.
    pub id: String,
    /// Its snapshot: a path, or an http or https URL.
    pub snapshot: Location,
    /// Its revocation list. Destructive routes need one. Once named, nothing of this authority routes without it.
    pub revocations: Option<Location>,
    /// A delta to try before `snapshot`, which saves downloading a large one after each change.
    pub delta: Option<Location>,
    /// A file that `semroute heartbeat` keeps fresh. Without it, only read-only routes are served.
    pub heartbeat: Option<HeartbeatConfig>,
    /// How often to look for new files. Default: 2s for a path, 30s for a URL.
    pub refresh: Option<Span>,
    /// The longest that one download may take. Default: 60s.
    pub timeout: Option<Span>,
    /// PEM files with the public keys that may sign for it.
    pub keys: Vec<FilePath>,
    /// How many of `keys` have to sign. With two or more, one stolen key can sign nothing.
    #[serde(default = "one")]
    pub threshold: usize,
    /// Public keys of which any one may sign a revocation list, so that `keys` can stay offline. They cannot reinstate.
    #[serde(default)]
    pub revocation_keys: Vec<FilePath>,
    /// The concepts that it may define. A final `*` matches any rest.
    pub defines: Vec<Pattern>,
    /// The concepts that its mappings and links may lead to. Default: `defines`.
    pub maps_to: Option<Vec<Pattern>>,
    /// The event types that its records may be used on. Default: all. With several authorities, each states this or `topics`.
    pub types: Option<Vec<Pattern>>,
    /// The input topics that its records may be used on. Default: all.
    pub topics: Option<Vec<Pattern>>,
    /// How long a change has to be in force before events whose meaning it changes reach routes that change state.
    pub probation: Option<Span>,
    /// Credentials for its URLs.
    #[serde(default)]
    pub auth: Auth,
    /// More headers for its URLs.
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub tls: Tls,
}

/// What shows that no newer snapshot or revocation list is being kept from the router.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HeartbeatConfig {
    /// A path, or an http or https URL.
    pub file: Location,
    /// How old the heartbeat may be. Default: 5m.
    #[serde(default = "five_minutes")]
    pub within: Span,
}

fn five_minutes() -> Span {
    Span(Duration::from_mins(5))
}

fn one() -> usize {
    1
}

impl AuthorityConfig {
    pub fn scope(&self) -> Scope {
        let or_all = |patterns: &Option<Vec<Pattern>>| patterns.clone().unwrap_or_else(|| vec!["*".into()]);
        Scope {
            defines: self.defines.clone(),
            maps_to: self.maps_to.as_ref().unwrap_or(&self.defines).clone(),
            types: or_all(&self.types),
            topics: or_all(&self.topics),
        }
    }

    pub fn refresh_of(&self, location: &Location) -> Duration {
        let default = Duration::from_secs(if matches!(location, Location::Path(_)) { 2 } else { 30 });
        self.refresh.map_or(default, |span| span.0)
    }

    pub fn download_timeout(&self) -> Duration {
        self.timeout.map_or(Duration::from_secs(60), |span| span.0)
    }
}

/// A path, relative to the config, or an http or https URL.
#[derive(Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub enum Location {
    Path(PathBuf),
    Url(url::Url),
}

impl TryFrom<String> for Location {
    type Error = Invalid;

    fn try_from(written: String) -> Result<Self, Invalid> {
        if written.is_empty() {
            return Err("this path is empty".into());
        }
        if !written.contains("://") {
            return Ok(Self::Path(FilePath::written(&written).0));
        }
        match url::Url::parse(&written) {
            Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Self::Url(url)),
            Ok(url) => Err(invalid!("`{}` URLs cannot be read: use a path, or http or https", url.scheme())),
            Err(error) => Err(invalid!("this is no URL: {error}")),
        }
    }
}

/// Without a URL's credentials or query.
impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Path(path) => write!(f, "{}", path.display()),
            Self::Url(url) => f.write_str(&shown_url(url.as_str())),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Also expands prefixes.
pub(super) fn check(authorities: &mut [AuthorityConfig], prefixes: &Prefixes) -> Vec<Problem> {
    let mut problems = Vec::new();
    let several = authorities.len() > 1;
    let mut ids = HashSet::new();
    for (index, authority) in authorities.iter_mut().enumerate() {
        let mut report = |key: &str, message: String| {
            problems.push(Problem { at: format!("/authorities/{index}/{key}"), message });
        };
        if !ids.insert(authority.id.clone()) {
            report("id", format!("the authority `{}` is listed twice", excerpt(&authority.id)));
        }
        if several && authority.types.is_none() && authority.topics.is_none() {
            let advice = "with several authorities, each states the `types` or `topics` that it speaks for";
            report("id", format!("{advice}: `[\"*\"]` for all, `[]` for none"));
        }
        authority.auth.fault(&authority.headers).inspect(|fault| report("auth", (*fault).into()));
        check_limits(authority, &mut report);
        check_scope(authority, prefixes, &mut report);
    }
    problems
}

fn check_limits(authority: &AuthorityConfig, report: &mut dyn FnMut(&str, String)) {
    let keys = authority.keys.len();
    if keys == 0 {
        report("keys", "name at least one public key: nothing unsigned routes".into());
    } else if !(1..=keys).contains(&authority.threshold) {
        report("threshold", format!("`threshold` is from 1 to the number of `keys`, which is {keys}"));
    }
    if authority.heartbeat.as_ref().is_some_and(|heartbeat| heartbeat.within.0 < MIN_HEARTBEAT_AGE) {
        report("heartbeat/within", format!("no heartbeat arrives so soon: `within` is at least {MIN_HEARTBEAT_AGE:?}"));
    }
    for (key, span) in
        [("refresh", authority.refresh), ("timeout", authority.timeout), ("probation", authority.probation)]
    {
        if span.is_some_and(|span| span.0 < MIN_REFRESH) {
            report(key, format!("`{key}` is at least {MIN_REFRESH:?}"));
        }
    }
}

fn check_scope(authority: &mut AuthorityConfig, prefixes: &Prefixes, report: &mut dyn FnMut(&str, String)) {
    let lists = [
        ("defines", Some(&mut authority.defines), true),
        ("mapsTo", authority.maps_to.as_mut(), true),
        ("types", authority.types.as_mut(), false),
        ("topics", authority.topics.as_mut(), false),
    ];
    for (key, patterns, of_concepts) in lists {
        for (index, pattern) in patterns.into_iter().flatten().enumerate() {
            let written = pattern.as_str();
            if written.strip_suffix('*').unwrap_or(written).contains('*') {
                report(&format!("{key}/{index}"), "`*` may stand only at the end, where it matches any rest".into());
            } else if of_concepts {
                match prefixes.expand(written) {
                    Ok(full) => *pattern = full.as_str().into(),
                    Err(message) => report(&format!("{key}/{index}"), message.into()),
                }
            }
        }
    }
}
