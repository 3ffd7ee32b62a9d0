//! How semroute calls an HTTP server: registries, snapshot URLs, targets and providers alike.

mod login;
pub mod oauth;

use std::{num::NonZeroU32, time::Duration};

use anyhow::{anyhow, bail, ensure};
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};

pub use self::login::{Login, SendError, tokens_in_use};
use crate::{
    config::{Auth, Headers, Tls},
    ids::excerpt,
};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(10);

/// A client that sends these with every request, has a connect time-out, and follows no redirect.
/// Where `auth` may have `oauth`, requests go through its `Login`.
pub fn http_client(tls: &Tls, auth: &Auth, headers: &Headers) -> anyhow::Result<reqwest::ClientBuilder> {
    Ok(reqwest::Client::builder()
        .user_agent(concat!("semroute/", env!("CARGO_PKG_VERSION")))
        .connect_timeout(CONNECT_TIMEOUT)
        .redirect(reqwest::redirect::Policy::none())
        .default_headers(header_map(auth, headers)?)
        .tls_backend_preconfigured(tls.connector()?))
}

/// The client of a trigger's target, or of a provider.
#[derive(Clone)]
pub struct TargetClient {
    pub http: reqwest::Client,
    pub login: Login,
}

impl TargetClient {
    /// It keeps no more idle connections to a host than calls can be under way.
    pub fn new(tls: &Tls, auth: &Auth, headers: &Headers, concurrency: NonZeroU32) -> anyhow::Result<Self> {
        let http = http_client(tls, auth, headers)?.pool_max_idle_per_host(concurrency.get() as usize).build()?;
        Ok(Self { http, login: Login::of(auth)? })
    }
}

fn header_map(auth: &Auth, headers: &Headers) -> anyhow::Result<HeaderMap> {
    if let Some(fault) = auth.fault(headers) {
        bail!(fault);
    }
    let authorization = auth.fixed_header();
    let given = headers.iter().map(|(name, value)| (name.as_str(), value.expose()));
    let mut map = HeaderMap::new();
    for (name, value) in authorization.as_deref().map(|value| ("authorization", value)).into_iter().chain(given) {
        let name = HeaderName::try_from(name).map_err(|_| anyhow!("`{}` is no header name", excerpt(name)))?;
        let mut value = HeaderValue::try_from(value).map_err(|_| {
            anyhow!(
                "the value of the header `{name}` holds a line break, or another character that is not printable ASCII"
            )
        })?;
        value.set_sensitive(true);
        ensure!(map.insert(&name, value).is_none(), "the header `{name}` is set twice");
    }
    Ok(map)
}

/// A response's body, or an error once it passes `limit` bytes.
pub async fn read_body(mut response: reqwest::Response, limit: usize) -> anyhow::Result<Vec<u8>> {
    let too_large = || anyhow!("the answer is larger than the limit of {limit} bytes");
    if response.content_length().is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(|error| anyhow!(request_error(error)))? {
        if body.len() + chunk.len() > limit {
            return Err(too_large());
        }
        body.extend_from_slice(&chunk);
    }
    Ok(body)
}

/// A failed request's chain of causes, without its URL.
pub fn request_error(error: reqwest::Error) -> String {
    format!("{:#}", anyhow::Error::new(error.without_url()))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::Secret;

    #[test]
    fn a_bad_header_is_named_and_its_value_is_not() {
        let headers = [("x-key".to_owned(), Secret::from("hunter2\n"))].into();
        let error = header_map(&Auth::default(), &headers).unwrap_err().to_string();
        assert!(error.contains("x-key") && !error.contains("hunter2"), "{error}");
    }
}
