//! Schema registries.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Auth, FilePath, Headers, Problem, Span, Tls};
use crate::schema::{Framing, Registries, Registry};

/// A registry that serves the Confluent API at `url`, or a copy of one in a `directory`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct SchemaRegistryConfig {
    /// The base of the API. For Apicurio it ends in `/apis/ccompat/v7`.
    pub url: Option<String>,
    /// A folder of `SUBJECT/VERSION.json` files, as `semroute schemas pull` writes them.
    pub directory: Option<FilePath>,
    /// Other URLs that producers use for it in `dataschema`. They are compared, and never called.
    pub aliases: Vec<String>,
    /// What follows the zero byte that starts a framed value. For topics that differ, list the registry twice.
    pub framing: Framing,
    /// The context that ids and plain subject names belong to, such as `.eu`.
    pub context: Option<String>,
    pub auth: Auth,
    pub tls: Tls,
    /// Sent with every request, such as `target-sr-cluster`.
    pub headers: Headers,
    /// How long one request may take before the registry counts as unavailable. Default: 10s.
    pub timeout: Option<Span>,
}

/// Also gives each `context` its one spelling.
pub(super) fn check(registries: &mut BTreeMap<String, SchemaRegistryConfig>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, registry) in registries {
        let at = format!("/schemaRegistries/{}", name.replace('~', "~0").replace('/', "~1"));
        let mut problem =
            |key: &str, message: &str| problems.push(Problem { at: format!("{at}{key}"), message: message.into() });
        if registry.url.is_some() == registry.directory.is_some() {
            problem("", "a schema registry has either a `url` or a `directory`");
        }
        if registry.url.as_deref().is_some_and(|url| url.contains(',') || base_url(url).is_none()) {
            problem("/url", "this has to be one URL that starts with http:// or https://; others go under `aliases`");
        }
        for (index, _) in registry.aliases.iter().enumerate().filter(|(_, alias)| alias.trim_matches('/').is_empty()) {
            problem(&format!("/aliases/{index}"), "an alias is a URL by which producers name this registry");
        }
        registry.auth.fault(&registry.headers).inspect(|fault| problem("/auth", fault));
        if registry.timeout.is_some_and(|timeout| timeout.0.is_zero()) {
            problem("/timeout", "no request could succeed in no time");
        }
        if let Some(context) = &mut registry.context {
            *context = format!(".{}", context.trim_matches(':').trim_start_matches('.'));
        }
    }
    problems
}

/// A URL without its credentials and final slash, as producers would spell it.
fn base_url(url: &str) -> Option<String> {
    let url = url::Url::parse(url).ok().filter(|url| matches!(url.scheme(), "http" | "https"))?;
    Some(format!("{}{}", url.origin().ascii_serialization(), url.path().trim_end_matches('/')))
}

/// What the core has to know of the registries.
pub(super) fn registries(configured: &BTreeMap<String, SchemaRegistryConfig>) -> Registries {
    let describe = |(name, registry): (&String, &SchemaRegistryConfig)| {
        let mut urls = Vec::new();
        for written in registry.url.iter().chain(&registry.aliases) {
            urls.extend(base_url(written));
            urls.extend((!written.contains('@')).then(|| written.trim_end_matches('/').to_owned()));
        }
        // Apicurio's own API stands beside the Confluent one.
        let beside =
            urls.iter().filter_map(|url| Some(format!("{}/apis/registry", url.split_once("/apis/ccompat/")?.0)));
        urls.extend(beside.collect::<Vec<_>>());
        urls.dedup();
        let place =
            format!("{:?}", (registry.url.as_deref().and_then(base_url), &registry.directory, &registry.context));
        Registry { name: name.clone(), urls, framing: registry.framing, place }
    };
    Registries(configured.iter().map(describe).collect())
}
