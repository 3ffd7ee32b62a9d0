//! The entries of `include`, and the bounds that one may set for a team's files.

use std::{
    fmt,
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use url::Url;

use super::{Problem, ProviderConfig, listed_host::parse_host, problem::Problems};
use crate::{
    catalog::{OneOrMany, expand_pattern},
    ids::{Invalid, Pattern, Prefixes, invalid},
    policy::PersonalLevel,
};

const WILDCARDS: [char; 3] = ['*', '?', '['];

/// Files with more `routes` and `triggers`.
#[derive(Clone, Debug, JsonSchema)]
#[serde(untagged)]
pub enum Include {
    /// A path or a glob pattern. These files have no bounds, and an error in one refuses the whole config.
    Plain(String),
    Bounded(Box<Bounds>),
}

/// A team's files, and what they may do. An error in one stops no other file's change. In the lists, a final `*`
/// matches any rest.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bounds {
    /// Paths or glob patterns.
    pub files: OneOrMany<String>,
    /// What metrics and the console call it. Default: the last name in `files` before any wildcard.
    #[serde(default)]
    pub team: String,
    /// What its routes may take. Default: all.
    pub concepts: Option<Vec<Pattern>>,
    /// Where its routes may write, and so which subjects they may use. Default: anywhere.
    pub topics: Option<Vec<Pattern>>,
    /// The most that its routes may see of personal data. Default: `keep`.
    #[serde(default)]
    pub personal: PersonalLevel,
    /// What its triggers may call. Default: none.
    #[serde(default)]
    pub hosts: Vec<TargetHost>,
    /// What `${…}` may read. Default: none.
    #[serde(default)]
    pub variables: Vec<Pattern>,
    /// What `${file:…}` may read, relative to the main config. Default: none.
    #[serde(default, rename = "secretFiles")]
    pub secret_files: Vec<Pattern>,
    /// The headers that its routes may keep. Default: all under `personal: keep`, else none.
    pub headers: Option<Vec<Pattern>>,
    /// The extension attributes that its routes may keep. Default: all under `personal: keep`, else none.
    pub attributes: Option<Vec<Pattern>>,
    /// Whose tools its triggers may call. Default: none.
    #[serde(default)]
    pub providers: Vec<Pattern>,
}

impl Include {
    pub fn bounds(&self) -> Option<&Bounds> {
        match self {
            Self::Plain(_) => None,
            Self::Bounded(bounds) => Some(bounds),
        }
    }

    pub(super) fn patterns(&self) -> &[String] {
        match self {
            Self::Plain(pattern) => std::slice::from_ref(pattern),
            Self::Bounded(bounds) => bounds.files.as_slice(),
        }
    }
}

// Not derived: an untagged enum would hide which key is wrong, and where.
impl<'de> Deserialize<'de> for Include {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Either;

        impl<'de> de::Visitor<'de> for Either {
            type Value = Include;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a path, or `files` with their bounds")
            }

            fn visit_str<E>(self, pattern: &str) -> Result<Include, E> {
                Ok(Include::Plain(pattern.to_owned()))
            }

            fn visit_map<A: de::MapAccess<'de>>(self, map: A) -> Result<Include, A::Error> {
                Deserialize::deserialize(de::value::MapAccessDeserializer::new(map)).map(Include::Bounded)
            }
        }

        deserializer.deserialize_str(Either)
    }
}

/// A host's whole name, which stands for all its ports. `HOST:PORT` and `https://HOST` are narrower.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct TargetHost {
    scheme: Option<String>,
    host: String,
    port: Option<u16>,
}

impl TargetHost {
    pub(super) fn serves(&self, url: &Url) -> bool {
        url.host_str() == Some(&self.host)
            && self.scheme.as_ref().is_none_or(|scheme| scheme == url.scheme())
            && self.port.is_none_or(|port| Some(port) == url.port_or_known_default())
    }
}

impl TryFrom<String> for TargetHost {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        if text.contains('*') {
            return Err("a host takes no wildcard: list each host".into());
        }
        let has_scheme = text.contains("://");
        let url = parse_host(&text).filter(|_| !text.contains('@'));
        let url = url.ok_or("write a host as `NAME`, `NAME:PORT` or `https://NAME`, with no path")?;
        // An IPv6 address has colons of its own.
        let has_port = text.rsplit(']').next().is_some_and(|end| end.contains(':'));
        Ok(Self {
            scheme: has_scheme.then(|| url.scheme().to_owned()),
            host: url.host_str().unwrap_or_default().to_owned(),
            port: url.port_or_known_default().filter(|_| has_scheme || has_port),
        })
    }
}

/// Also expands prefixes, and names the teams that have no name.
pub(super) fn check(entries: &mut [Include], prefixes: &Prefixes, providers: &[ProviderConfig]) -> Vec<Problem> {
    let wanted: Vec<_> = entries.iter().filter_map(Include::bounds).map(Bounds::name_or_default).collect();
    let (mut all, mut names) = (Vec::new(), Default::default());
    for (index, entry) in entries.iter_mut().enumerate() {
        let Include::Bounded(bounds) = entry else { continue };
        let problems = &mut Problems { at: format!("/include/{index}"), all: &mut all };
        if bounds.team.is_empty() {
            let name = bounds.name_or_default();
            let is_own = !name.is_empty() && wanted.iter().filter(|other| **other == name).count() == 1;
            bounds.team = if is_own { name } else { bounds.files.as_slice().join(" ") };
        } else {
            problems.check_name_at("team", &bounds.team, &mut names);
        }
        if bounds.files.is_empty() {
            problems.add("files", "`files` has at least one path or pattern");
        }
        for error in bounds.files.as_slice().iter().filter_map(|pattern| glob::Pattern::new(pattern).err()) {
            problems.add("files", format!("this is no glob pattern: {}", error.msg));
        }
        for (position, concept) in bounds.concepts.iter_mut().flatten().enumerate() {
            match expand_pattern(prefixes, concept.as_str()) {
                Ok(full) => *concept = full.as_str().into(),
                Err(message) => problems.add(&format!("concepts/{position}"), message),
            }
        }
        for name in [&mut bounds.headers, &mut bounds.attributes].into_iter().flatten().flatten() {
            *name = name.as_str().to_ascii_lowercase().as_str().into();
        }
        check_lists(bounds, providers, problems);
    }
    all
}

fn check_lists(bounds: &Bounds, providers: &[ProviderConfig], problems: &mut Problems<'_>) {
    let lists = [
        ("topics", bounds.topics.as_ref()),
        ("variables", Some(&bounds.variables)),
        ("secretFiles", Some(&bounds.secret_files)),
        ("headers", bounds.headers.as_ref()),
        ("attributes", bounds.attributes.as_ref()),
        ("providers", Some(&bounds.providers)),
    ];
    for (key, list) in lists {
        for (position, pattern) in list.into_iter().flatten().map(Pattern::as_str).enumerate() {
            let (at, known) = (format!("{key}/{position}"), || providers.iter().map(|provider| &*provider.name));
            if pattern.strip_suffix('*').unwrap_or(pattern).contains('*') {
                problems.add(&at, "only a final `*` matches any rest");
            } else if key == "providers" && !pattern.ends_with('*') && known().all(|name| name != pattern) {
                problems.unknown(&at, "provider", pattern, known());
            }
        }
    }
}

impl Bounds {
    /// `teams/ops/*.yaml`, `teams/ops.yaml`, `teams/ops-*.yaml` and `teams/ops/routes.yaml` all give `ops`.
    fn name_or_default(&self) -> String {
        if !self.team.is_empty() {
            return self.team.clone();
        }
        let pattern = self.files.as_slice().first().map_or("", String::as_str);
        let names = fixed_start(pattern).rsplit('/').filter_map(|step| step.split('.').next());
        let mut names = names.map(|name| name.trim_end_matches(['-', '_']));
        names.find(|name| !["", "routes", "triggers"].contains(name)).unwrap_or_default().to_owned()
    }
}

/// What stands before a pattern's first wildcard.
pub(super) fn fixed_start(pattern: &str) -> &str {
    pattern.split(WILDCARDS).next().unwrap_or_default()
}

/// The files that one pattern names, in order of name. One with a wildcard may match none; a plain path has to exist.
pub(super) fn included(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, Invalid> {
    if !pattern.contains(WILDCARDS) {
        let path = folder.join(pattern);
        return if path.is_file() { Ok(vec![path]) } else { Err(invalid!("there is no file {}", path.display())) };
    }
    let full = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    // Editors and Kubernetes keep their own files under names that start with a dot.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths = glob::glob_with(&full.to_string_lossy(), options)
        .map_err(|error| invalid!("this is no glob pattern: {}", error.msg))?;
    paths.filter(|path| !path.as_ref().is_ok_and(|path| path.is_dir())).map(|path| path.map_err(Invalid::new)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_is_matched_whole_and_a_port_or_scheme_narrows_it() {
        let serves =
            |host: &str, url: &str| TargetHost::try_from(host.to_owned()).unwrap().serves(&url.parse().unwrap());
        for (host, url, expected) in [
            ("Hooks.Example", "http://hooks.example:81/a", true),
            ("hooks.example", "https://me:pw@hooks.example/", true),
            ("hooks.example:443", "https://hooks.example/", true),
            ("hooks.example:443", "http://hooks.example/", false),
            ("https://hooks.example", "http://hooks.example:443/", false),
            ("https://hooks.example", "https://hooks.example:8443/", false),
            ("[::1]", "http://[::1]:81/", true),
            ("[::1]:80", "http://[::1]:81/", false),
            ("hooks.example", "https://hooks.example.other.test/", false),
            ("hooks.example", "https://a.hooks.example/", false),
            ("hooks.example", "https://hooks.example@other.test/", false),
            ("hooks.example", r"https://other.test\@hooks.example/", false),
            ("hooks.example", "https://other.test#@hooks.example/", false),
        ] {
            assert_eq!(serves(host, url), expected, "{host} {url}");
        }
        for host in ["", "*.example", "a.example/hooks", "me@a.example", "ftp://a.example"] {
            assert!(TargetHost::try_from(host.to_owned()).is_err(), "{host}");
        }
    }

    #[test]
    fn no_two_teams_get_one_default_name() {
        let files = ["t/a/*.yaml", "t/b.yaml", "t/c-*.yml", "t/d/routes.yaml", "x/e/*.yaml", "y/e/*.yaml", "*.yaml"];
        let entry = |files| serde_json::from_value(serde_json::json!({"files": files})).map(Include::Bounded).unwrap();
        let mut entries = files.map(entry);
        assert!(check(&mut entries, &Prefixes::default(), &[]).is_empty());
        let names: Vec<_> = entries.iter().map(|entry| &*entry.bounds().unwrap().team).collect();
        assert_eq!(names, ["a", "b", "c", "d", "x/e/*.yaml", "y/e/*.yaml", "*.yaml"]);
    }
}
