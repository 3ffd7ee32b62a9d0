//! Schema registries.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Auth, AwsConfig, FilePath, Headers, Problem, Span, Tls};
use crate::schema::{Framing, Registries, Registry};

/// A registry that serves the Confluent API at `url`, one of AWS `glue`, or a copy of either in a `directory`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct SchemaRegistryConfig {
    /// The base of the API. For Apicurio it ends in `/apis/ccompat/v7`.
    pub url: Option<String>,
    /// A registry of AWS Glue.
    pub glue: Option<GlueConfig>,
    /// A folder of `SUBJECT/VERSION.json` files, as `semroute schemas pull` writes them.
    pub directory: Option<FilePath>,
    /// Other URLs that producers use for it in `dataschema`. They are compared, and never called.
    pub aliases: Vec<String>,
    /// How a framed value starts. For topics that differ, list the registry twice. Default: `confluent`, or `glue` for Glue.
    pub framing: Option<Framing>,
    /// The context that ids and plain subject names belong to, such as `.eu`.
    pub context: Option<String>,
    pub auth: Auth,
    pub tls: Tls,
    /// Sent with every request, such as `target-sr-cluster`.
    pub headers: Headers,
    /// How long one request may take before the registry counts as unavailable. Default: 10s.
    pub timeout: Option<Span>,
}

/// Credentials come from AWS's own chain: the environment, a profile, a web identity token, the container or the instance.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GlueConfig {
    /// Its name in Glue. Default: `default-registry`, as for AWS's serializers.
    #[serde(default = "default_registry")]
    pub registry: String,
    /// Such as `eu-west-1`. Default: that of `AWS_REGION`, or of the profile.
    pub region: Option<String>,
    /// A profile of the shared config files. Default: that of `AWS_PROFILE`.
    pub profile: Option<String>,
    /// A role to assume with those credentials, as for a registry of another account.
    pub role_arn: Option<String>,
    /// The URL of Glue's API. Default: that of `AWS_ENDPOINT_URL_GLUE`, `AWS_ENDPOINT_URL` or the profile, or the region's.
    pub endpoint: Option<String>,
}

fn default_registry() -> String {
    "default-registry".to_owned()
}

impl GlueConfig {
    pub const NAMES: &str = "a name in Glue has 1 to 255 of A-Z, a-z, 0-9, `-`, `_`, `$`, `#` and `.`";

    /// Whether Glue takes this as the name of a registry or a schema.
    pub fn is_name(name: &str) -> bool {
        (1..=255).contains(&name.len())
            && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"-_$#.".contains(&byte))
    }

    pub fn aws(&self) -> AwsConfig {
        AwsConfig { region: self.region.clone(), profile: self.profile.clone(), role_arn: self.role_arn.clone() }
    }
}

impl SchemaRegistryConfig {
    pub fn framing(&self) -> Framing {
        self.framing.unwrap_or(if self.glue.is_some() { Framing::Glue } else { Framing::default() })
    }

    fn check_glue(&self, glue: &GlueConfig, problem: &mut dyn FnMut(&str, &str)) {
        if let Some(fault) = glue.aws().fault() {
            problem("/glue", fault);
        }
        if !GlueConfig::is_name(&glue.registry) {
            problem("/glue/registry", &format!("this is the registry's name, and not its ARN: {}", GlueConfig::NAMES));
        }
        if glue.endpoint.as_deref().is_some_and(|url| url.contains('@') || base_url(url).is_none()) {
            problem("/glue/endpoint", "this has to be a URL that starts with http:// or https://, with no credentials");
        }
        if self.framing() != Framing::Glue {
            problem("/framing", "a Glue registry's ids fit only Glue's framing: remove `framing`");
        }
        if self.auth != Auth::default() {
            problem("/auth", "requests to Glue are signed with AWS's credentials: remove `auth`");
        }
        if !self.headers.is_empty() {
            problem("/headers", "Glue takes no headers of yours: remove `headers`");
        }
        if self.context.is_some() {
            problem("/context", "Glue has no contexts: name the registry under `glue.registry`");
        }
    }
}

/// Also gives each `context` its one spelling.
pub(super) fn check(registries: &mut BTreeMap<String, SchemaRegistryConfig>) -> Vec<Problem> {
    let mut problems = Vec::new();
    for (name, registry) in registries {
        let at = format!("/schemaRegistries/{}", name.replace('~', "~0").replace('/', "~1"));
        let mut problem =
            |key: &str, message: &str| problems.push(Problem { at: format!("{at}{key}"), message: message.into() });
        let places = [registry.url.is_some(), registry.glue.is_some(), registry.directory.is_some()];
        if places.into_iter().filter(|is_given| *is_given).count() != 1 {
            problem("", "a schema registry has either a `url` or a `directory`, or else `glue`");
        } else if let Some(glue) = &registry.glue {
            registry.check_glue(glue, &mut problem);
        } else if registry.url.is_some() && registry.framing() == Framing::Glue {
            problem("/framing", "only Glue knows the ids in its framing: write `glue` in place of `url`");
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
        let url = registry.url.as_deref().and_then(base_url);
        let place = format!("{:?}", (url, &registry.glue, &registry.directory, &registry.context));
        Registry { name: name.clone(), urls, framing: registry.framing(), place }
    };
    Registries(configured.iter().map(describe).collect())
}
