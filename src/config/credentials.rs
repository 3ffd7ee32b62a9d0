//! What a request logs in with, and how a URL is shown without it.

use std::collections::BTreeMap;

use base64::{Engine, prelude::BASE64_STANDARD};
use schemars::JsonSchema;
use serde::Deserialize;

use super::{FilePath, Secret, Tls};
use crate::ids::excerpt;

/// One of `username` with `password`, a bearer `token`, and `oauth`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Auth {
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub token: Option<Secret>,
    pub oauth: Option<Box<OAuthConfig>>,
}

/// Bearer tokens by OAuth's client credentials grant, each renewed before it expires.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OAuthConfig {
    pub token_url: String,
    pub client_id: String,
    pub client_secret: Secret,
    /// Separated by spaces.
    pub scope: Option<String>,
    /// More fields of the request, such as `audience` or `resource`.
    #[serde(default)]
    pub parameters: BTreeMap<String, String>,
    #[serde(default)]
    pub secret_in: SecretIn,
    /// The token endpoint's own.
    #[serde(default)]
    pub tls: Tls,
}

/// How the client's id and secret reach the token endpoint.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum SecretIn {
    /// By HTTP Basic authentication, `client_secret_basic`.
    #[default]
    Header,
    /// As fields of the form, `client_secret_post`.
    Body,
}

impl Auth {
    /// `headers` are those that are sent beside it.
    pub fn fault(&self, headers: &Headers) -> Option<&'static str> {
        let ways = [self.username.is_some(), self.token.is_some(), self.oauth.is_some()].map(usize::from);
        let ways: usize = ways.iter().sum();
        if ways > 1 || self.username.is_some() != self.password.is_some() {
            Some("`auth` takes either `username` and `password`, or `token`, or `oauth`")
        } else if ways == 1 && headers.keys().any(|name| name.eq_ignore_ascii_case("authorization")) {
            Some("the header `authorization` is set twice: by `auth`, and under `headers`")
        } else {
            self.oauth.as_ref()?.fault()
        }
    }

    /// The value of `Authorization`, unless that is an OAuth token.
    pub fn fixed_header(&self) -> Option<String> {
        let basic = |(user, password): (&String, &Secret)| {
            format!("Basic {}", BASE64_STANDARD.encode(format!("{user}:{}", password.expose())))
        };
        let bearer = || self.token.as_ref().map(|token| format!("Bearer {}", token.expose()));
        self.username.as_ref().zip(self.password.as_ref()).map(basic).or_else(bearer)
    }

    pub fn files(&self) -> impl Iterator<Item = &FilePath> {
        self.oauth.iter().flat_map(|oauth| oauth.tls.files())
    }
}

impl OAuthConfig {
    fn fault(&self) -> Option<&'static str> {
        let own_fields = ["grant_type", "client_id", "client_secret", "scope"];
        if !url::Url::parse(&self.token_url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            Some("`oauth.tokenUrl` is no URL that starts with http:// or https://")
        } else if self.client_id.is_empty() || self.client_secret.expose().is_empty() {
            Some("`oauth.clientId` or `oauth.clientSecret` is empty")
        } else if own_fields.iter().any(|field| self.parameters.contains_key(*field)) {
            Some(
                "`oauth.parameters` takes no `grant_type`, and the id, the secret and the scope have keys of their own",
            )
        } else {
            None
        }
    }
}

pub type Headers = BTreeMap<String, Secret>;

/// A URL without its credentials and query, fit for a log.
pub fn shown_url(url: &str) -> String {
    match url::Url::parse(url) {
        Ok(url) if url.has_host() => {
            format!("{}://{}", url.scheme(), &url[url::Position::BeforeHost..url::Position::AfterPath])
        }
        _ if url.contains(['@', '?']) => "(a malformed URL)".to_owned(),
        _ => excerpt(url).into_owned(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shown_url_has_no_credentials() {
        assert_eq!(shown_url("https://me:pw@host:8443/a?token=t#f"), "https://host:8443/a");
        assert!(!shown_url("me:pw@host/a").contains("pw"));
    }
}
