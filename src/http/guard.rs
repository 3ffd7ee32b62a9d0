//! Who may ask: a local `Host` on loopback, and a token under `/v1`.

use std::{net::IpAddr, sync::Arc};

use axum::{
    extract::{Request, State},
    http::{HeaderName, HeaderValue, StatusCode, header, uri::Authority},
    middleware::Next,
    response::{IntoResponse, Response},
};
use subtle::{ConditionallySelectable, ConstantTimeEq};

use super::error::ApiError;
use crate::{
    config::{HttpConfig, Role, Token},
    ids::Digest,
};

/// The console runs only its own files, and no string can become markup or script in it.
const CONTENT_SECURITY_POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; \
    connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
    require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 4] = [
    (header::CONTENT_SECURITY_POLICY, CONTENT_SECURITY_POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::REFERRER_POLICY, "no-referrer"),
    (header::CACHE_CONTROL, "no-store"),
];

/// Who has sent a request under `/v1`. The guard puts this among the request's extensions.
#[derive(Clone)]
pub struct Caller {
    pub role: Role,
    pub name: Option<String>,
}

pub async fn guard(State(http): State<Arc<HttpConfig>>, mut request: Request, next: Next) -> Response {
    let mut response = match check_host(&http, &request).and_then(|()| check_token(&http, &mut request)) {
        Ok(()) => next.run(request).await,
        Err(refusal) => refusal.into_response(),
    };
    for (name, value) in HEADERS {
        response.headers_mut().entry(name).or_insert(HeaderValue::from_static(value));
    }
    response
}

/// A web page can point a name of its own at 127.0.0.1, but it cannot choose the `Host` that the browser sends.
fn check_host(http: &HttpConfig, request: &Request) -> Result<(), ApiError> {
    let is_ours = |host: &HeaderValue| {
        let Ok(authority) = Authority::try_from(host.as_bytes()) else { return false };
        let name = authority.host();
        name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok_and(|ip| ip.to_canonical().is_loopback())
            || http.hosts.iter().map(String::as_str).chain(["localhost"]).any(|ours| ours.eq_ignore_ascii_case(name))
    };
    if !http.is_loopback() || request.headers().get_all(header::HOST).iter().all(is_ours) {
        return Ok(());
    }
    Err(ApiError::new(
        StatusCode::FORBIDDEN,
        "host_refused",
        "this listener is on loopback, and the `Host` is not local",
    )
    .recover("Ask for localhost or 127.0.0.1, or list the name in `http.hosts`."))
}

fn check_token(http: &HttpConfig, request: &mut Request) -> Result<(), ApiError> {
    if request.uri().path().starts_with("/v1") {
        let caller = identify(http, request)?;
        request.extensions_mut().insert(caller);
    }
    Ok(())
}

fn identify(http: &HttpConfig, request: &Request) -> Result<Caller, ApiError> {
    let Some(tokens) = &http.tokens else { return Ok(Caller { role: Role::Full, name: None }) };
    let credentials =
        request.headers().get(header::AUTHORIZATION).and_then(|value| value.to_str().ok()?.split_once(' '));
    let bearer = credentials.filter(|(scheme, _)| scheme.eq_ignore_ascii_case("bearer"));
    let message = match bearer.map(|(_, given)| find(&tokens.0, given.trim())) {
        Some(Some(token)) => return Ok(Caller { role: token.role, name: token.name.clone() }),
        Some(None) => "the token is wrong",
        None => "this request needs a token",
    };
    Err(ApiError::new(StatusCode::UNAUTHORIZED, "unauthorized", message)
        .recover("Send `Authorization: Bearer` with the config's `http.token`."))
}

/// Compares digests, and all of them, so that the time taken shows neither a token's length nor its place in the list.
fn find<'t>(tokens: &'t [Token], given: &str) -> Option<&'t Token> {
    let (given, mut found) = (Digest::of(given), u64::MAX);
    for (index, one) in (0..).zip(tokens) {
        found.conditional_assign(&index, Digest::of(one.token.current().expose()).0.ct_eq(&given.0));
    }
    tokens.get(usize::try_from(found).ok()?)
}
