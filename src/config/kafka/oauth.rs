//! The properties that say where a cluster's OAUTHBEARER tokens come from. semroute gets the tokens itself.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use crate::config::{FilePath, Secret, Tls};

pub const OAUTH_URL: &str = "sasl.oauthbearer.token.endpoint.url";
pub const CLIENT_ID: &str = "sasl.oauthbearer.client.id";
pub const OAUTH_CLIENT_SECRET: &str = "sasl.oauthbearer.client.secret";
pub const ASSERTION_FILE: &str = "sasl.oauthbearer.assertion.file";
const GRANT_TYPE: &str = "sasl.oauthbearer.grant.type";
const SCOPE: &str = "sasl.oauthbearer.scope";
const CA: &str = "https.ca.location";

/// librdkafka's names, none of which is handed to it.
pub const NAMES: [&str; 9] = [
    OAUTH_URL,
    CLIENT_ID,
    OAUTH_CLIENT_SECRET,
    ASSERTION_FILE,
    GRANT_TYPE,
    SCOPE,
    CA,
    "sasl.oauthbearer.method",
    "sasl.oauthbearer.extensions",
];

pub const JWT_BEARER_GRANT: &str = "urn:ietf:params:oauth:grant-type:jwt-bearer";

pub enum TokenSource {
    File(PathBuf),
    Endpoint(Box<TokenEndpoint>),
}

pub struct TokenEndpoint {
    pub url: String,
    pub client_id: Option<String>,
    pub client_secret: Option<Secret>,
    pub assertion: Option<Assertion>,
    pub scope: Option<String>,
    pub tls: Tls,
}

/// The file of a JWT, by which of RFC 7523's two uses it has.
pub enum Assertion {
    /// In place of the client's secret.
    Client(PathBuf),
    Grant(PathBuf),
}

impl TokenSource {
    /// For properties among which is one of `NAMES`.
    pub fn of(properties: &BTreeMap<String, Secret>) -> Result<Self, String> {
        let get = |name: &str| properties.get(name).map(Secret::expose);
        let url = get(OAUTH_URL).ok_or_else(|| format!("OAUTHBEARER also needs `{OAUTH_URL}`"))?;
        if let Some(path) = token_file(url) {
            let idle = [CLIENT_ID, OAUTH_CLIENT_SECRET, ASSERTION_FILE, GRANT_TYPE, SCOPE, CA];
            return match idle.into_iter().find(|name| get(name).is_some()) {
                Some(name) => Err(format!("`{name}` has no use, since `{OAUTH_URL}` names a file with the token")),
                None => Ok(Self::File(path)),
            };
        }
        if !url::Url::parse(url).is_ok_and(|url| matches!(url.scheme(), "http" | "https")) {
            return Err(format!("`{OAUTH_URL}` has to be an http or https URL, or `file:PATH`"));
        }
        let lacking = |grant, part| Err(format!("OAUTHBEARER with {grant} also needs `{part}`"));
        let assertion = match (get(GRANT_TYPE).unwrap_or("client_credentials"), get(ASSERTION_FILE)) {
            (JWT_BEARER_GRANT, None) => return lacking("the jwt-bearer grant", ASSERTION_FILE),
            (JWT_BEARER_GRANT, Some(file)) => Some(Assertion::Grant(file.into())),
            ("client_credentials", file) => file.map(|file| Assertion::Client(file.into())),
            _ => return Err(format!("`{GRANT_TYPE}` is `client_credentials` or `{JWT_BEARER_GRANT}`")),
        };
        match (&assertion, get(CLIENT_ID), get(OAUTH_CLIENT_SECRET)) {
            (Some(Assertion::Client(_)), _, Some(_)) => {
                Err(format!("a client logs in with `{OAUTH_CLIENT_SECRET}` or with `{ASSERTION_FILE}`, and not both"))
            }
            (None, None, _) | (_, None, Some(_)) => lacking("client credentials", CLIENT_ID),
            (None, _, None) => lacking("client credentials", OAUTH_CLIENT_SECRET),
            _ => Ok(Self::Endpoint(Box::new(TokenEndpoint {
                url: url.to_owned(),
                client_id: get(CLIENT_ID).map(str::to_owned),
                client_secret: properties.get(OAUTH_CLIENT_SECRET).cloned(),
                assertion,
                scope: get(SCOPE).map(str::to_owned),
                tls: Tls { ca: get(CA).map(|ca| FilePath(ca.into())), ..Tls::default() },
            }))),
        }
    }
}

/// Java's clients take `file:///PATH` as a token endpoint. `file:PATH` is a path as it stands.
fn token_file(url: &str) -> Option<PathBuf> {
    match url.strip_prefix("file:").filter(|path| !path.is_empty())? {
        path if path.starts_with("//") => url::Url::parse(url).ok()?.to_file_path().ok(),
        path => Some(path.into()),
    }
}

/// The `file:` URL of a token, taken from the config's folder. None for any other URL.
pub fn anchored_url(url: &str, folder: &Path) -> Option<String> {
    Some(format!("file:{}", folder.join(token_file(url)?).to_str()?))
}
