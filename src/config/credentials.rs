//! What a request logs in with, and how a URL is shown without it.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Secret;
use crate::ids::excerpt;

/// Either `username` and `password`, or a bearer `token`.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Auth {
    pub username: Option<String>,
    pub password: Option<Secret>,
    pub token: Option<Secret>,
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
