//! The providers of tools.

use std::collections::{BTreeMap, BTreeSet};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Auth, FilePath, Headers, Problem, Secret, Span, Tls, problem::Problems};

/// A server whose tools capability triggers may call. It has one of `mcp`, `a2a` and `openapi`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ProviderConfig {
    /// What capability records call it.
    pub name: String,
    /// Believe what its tools say of themselves. Otherwise only signed records count.
    #[serde(default)]
    pub trust_declared: bool,
    /// How long a list of its tools may serve later events. By default none does: a list is newer than the event, so
    /// a tool that changed before the event is never called. Set it where listing is costly.
    pub refresh: Option<Span>,
    pub mcp: Option<McpConfig>,
    pub a2a: Option<A2aConfig>,
    pub openapi: Option<OpenApiConfig>,
}

/// An MCP server, at a `url` (Streamable HTTP) or started by a `command` (stdio).
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct McpConfig {
    pub url: Option<String>,
    /// A program and its arguments. It runs in the config's folder, without a shell.
    pub command: Vec<String>,
    /// Variables to add to the program's environment.
    pub env: BTreeMap<String, Secret>,
    pub auth: Auth,
    pub headers: Headers,
    pub tls: Tls,
}

/// An A2A 1.0 agent. Its skills are its tools.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct A2aConfig {
    /// The agent's base URL, or that of its card if it ends in `.json`.
    pub url: String,
    /// PEM files with public keys. With any, the card has to be signed by one of them.
    #[serde(default)]
    pub card_keys: Vec<FilePath>,
    /// Other origins than that of `url` to which the card may send calls, and with them `auth` and `headers`.
    #[serde(default)]
    pub origins: Vec<String>,
    #[serde(default)]
    pub auth: Auth,
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub tls: Tls,
}

/// A service with an OpenAPI 3 document. Its operations are its tools.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct OpenApiConfig {
    /// The document's path or URL, in JSON or YAML.
    pub document: String,
    /// What the operations' paths are appended to. The document's `servers` are not used.
    pub url: String,
    #[serde(default)]
    pub auth: Auth,
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub tls: Tls,
}

impl ProviderConfig {
    /// The certificates and keys that are read when it is set up.
    pub fn key_files(&self) -> impl Iterator<Item = &FilePath> {
        (self.mcp.iter().flat_map(|mcp| mcp.tls.files().chain(mcp.auth.files())))
            .chain(self.a2a.iter().flat_map(|a2a| a2a.tls.files().chain(a2a.auth.files()).chain(&a2a.card_keys)))
            .chain(self.openapi.iter().flat_map(|openapi| openapi.tls.files().chain(openapi.auth.files())))
    }

    pub fn is_program(&self) -> bool {
        self.mcp.as_ref().is_some_and(|mcp| mcp.url.is_none())
    }
}

pub(super) fn check(providers: &[ProviderConfig]) -> Vec<Problem> {
    let (mut all, mut names) = (Vec::new(), BTreeSet::new());
    for (index, provider) in providers.iter().enumerate() {
        let mut problems = Problems { at: format!("/providers/{index}"), all: &mut all };
        problems.check_name(&provider.name, &mut names);
        let kinds = [provider.mcp.is_some(), provider.a2a.is_some(), provider.openapi.is_some()];
        if kinds.into_iter().filter(|given| *given).count() != 1 {
            problems.add("name", "a provider has exactly one of `mcp`, `a2a` and `openapi`");
        }
        if let Some(mcp) = &provider.mcp {
            problems.check_credentials("mcp", &mcp.auth, &mcp.headers);
            match (&mcp.url, mcp.command.is_empty()) {
                (Some(url), true) if mcp.env.is_empty() => problems.check_url("mcp/url", url),
                (Some(_), true) => problems.add("mcp/env", "`env` goes with `command`; a `url` takes `headers`"),
                (None, false) if mcp.headers.is_empty() && mcp.tls == Tls::default() && mcp.auth == Auth::default() => {
                }
                (None, false) => {
                    problems.add("mcp", "`auth`, `headers` and `tls` go with `url`; a `command` takes `env`")
                }
                _ => problems.add("mcp", "an MCP server has either a `url` or a `command`"),
            }
        }
        if let Some(a2a) = &provider.a2a {
            problems.check_url("a2a/url", &a2a.url);
            problems.check_credentials("a2a", &a2a.auth, &a2a.headers);
            for (index, origin) in a2a.origins.iter().enumerate() {
                problems.check_url(&format!("a2a/origins/{index}"), origin);
            }
        }
        if let Some(openapi) = &provider.openapi {
            problems.check_url("openapi/url", &openapi.url);
            problems.check_credentials("openapi", &openapi.auth, &openapi.headers);
        }
    }
    all
}
