//! One call of Glue's JSON API: signed, bounded in time, and tried again while Glue throttles.

use std::{fmt, time::Duration};

use reqwest::{StatusCode, header::CONTENT_TYPE};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use tokio::sync::Semaphore;

use crate::{
    aws::{Identity, Session},
    config::{Auth, GlueConfig, Headers, SchemaRegistryConfig, shown_url},
    http_client::{http_client, read_body, request_error},
    ids::{excerpt, printable},
    schema_registry::{client::REQUESTS_AT_ONCE, document::Refusal},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
/// A definition has at most 170,000 characters, each of which JSON may escape.
const MAX_ANSWER_BYTES: usize = 4 << 20;
/// At most this long before each further try of a throttled call.
const PAUSES: [Duration; 4] =
    [Duration::from_millis(200), Duration::from_millis(400), Duration::from_millis(800), Duration::from_millis(1600)];
const THROTTLED: [&str; 3] = ["ThrottlingException", "TooManyRequestsException", "RequestLimitExceeded"];
const LOGIN_REFUSED: [&str; 5] = [
    "UnrecognizedClientException",
    "InvalidSignatureException",
    "ExpiredTokenException",
    "InvalidClientTokenId",
    "NotAuthorized",
];

pub struct Api {
    http: reqwest::Client,
    identity: Identity,
    endpoint: Option<String>,
    timeout: Duration,
    turns: Semaphore,
}

/// A call that gave no result.
pub struct Failure {
    /// The name of the error, if the answer was a 4xx in Glue's own form. Empty for anything else.
    kind: String,
    /// The call, where it went, and what came of it.
    text: String,
}

pub type Called<T> = Result<T, Failure>;

impl Api {
    pub fn new(glue: &GlueConfig, config: &SchemaRegistryConfig) -> anyhow::Result<Self> {
        Ok(Self {
            http: http_client(&config.tls, &Auth::default(), &Headers::default())?.build()?,
            identity: Identity::new(&glue.aws()),
            endpoint: glue.endpoint.clone(),
            timeout: config.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0),
            turns: Semaphore::new(REQUESTS_AT_ONCE),
        })
    }

    pub async fn call<T: DeserializeOwned>(&self, action: &str, input: &Json) -> Called<T> {
        // The turn is kept through the pauses, so that throttling slows all calls down.
        let _turn = self.turns.acquire().await;
        let mut pauses = PAUSES.into_iter();
        loop {
            match self.call_once(action, input).await {
                Err(failure) if THROTTLED.contains(&&*failure.kind) => {
                    let pause = pauses.next().ok_or(failure)?;
                    tokio::time::sleep(pause.mul_f32(0.5 + fastrand::f32() / 2.0)).await;
                }
                Err(failure) if LOGIN_REFUSED.contains(&&*failure.kind) => {
                    self.identity.forget().await;
                    return Err(failure);
                }
                called => return called,
            }
        }
    }

    async fn call_once<T: DeserializeOwned>(&self, action: &str, input: &Json) -> Called<T> {
        let session = match tokio::time::timeout(self.timeout, self.identity.session()).await {
            Ok(session) => session.map_err(|error| Failure::other(format!("{error:#}")))?,
            Err(_) => return Err(Failure::other(format!("AWS gave no credentials within {:?}", self.timeout))),
        };
        let url = self.endpoint.clone().unwrap_or_else(|| session.endpoint("glue"));
        let called = match self.exchange(&session, &url, action, input).await {
            Ok((StatusCode::OK, _, body)) => serde_json::from_slice(&body).map_err(|error| {
                Failure::other(format!("it did not answer as Glue does ({})", excerpt(&error.to_string())))
            }),
            Ok((status, kind, body)) => Err(Failure::of_answer(status, kind.as_deref(), &body)),
            Err(error) => Err(Failure::other(format!("{error:#}"))),
        };
        called.map_err(|Failure { kind, text }| Failure {
            kind,
            text: format!("glue:{action} at {}: {text}", shown_url(&url)),
        })
    }

    /// Gives the status, the header that names an error, and the body.
    async fn exchange(
        &self,
        session: &Session,
        url: &str,
        action: &str,
        input: &Json,
    ) -> anyhow::Result<(StatusCode, Option<String>, Vec<u8>)> {
        let without_url = |error| anyhow::anyhow!(request_error(error));
        let mut request = (self.http.post(url).timeout(self.timeout))
            .header(CONTENT_TYPE, "application/x-amz-json-1.1")
            .header("x-amz-target", format!("AWSGlue.{action}"))
            .body(input.to_string())
            .build()
            .map_err(without_url)?;
        session.sign("glue", &mut request)?;
        let response = self.http.execute(request).await.map_err(without_url)?;
        let kind = response.headers().get("x-amzn-errortype").and_then(|kind| kind.to_str().ok()).map(str::to_owned);
        Ok((response.status(), kind, read_body(response, MAX_ANSWER_BYTES).await?))
    }
}

impl Failure {
    fn other(text: String) -> Self {
        Self { kind: String::new(), text }
    }

    fn of_answer(status: StatusCode, kind_in_header: Option<&str>, body: &[u8]) -> Self {
        const MAX_BYTES: usize = 400;
        let error: Json = serde_json::from_slice(body).unwrap_or_default();
        let Some(kind) = kind_in_header.or(error["__type"].as_str()) else { return Self::other(status.to_string()) };
        // The name may stand as in `namespace#Name:url`.
        let kind = kind.split(':').next().and_then(|kind| kind.rsplit('#').next()).unwrap_or_default();
        // After its first line, the refusal of a signature quotes the signed headers, and so the session's token.
        let message = error["message"].as_str().or(error["Message"].as_str());
        let message = message.and_then(|message| message.lines().next()).unwrap_or_default();
        let text = format!("{} ({})", excerpt(kind), printable(&message[..message.floor_char_boundary(MAX_BYTES)]));
        Self { kind: if status.is_client_error() { kind.to_owned() } else { String::new() }, text }
    }

    pub fn is(&self, kind: &str) -> bool {
        self.kind.strip_suffix("Exception") == Some(kind)
    }
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl From<Failure> for Refusal {
    fn from(failure: Failure) -> Self {
        if failure.is("EntityNotFound") {
            Self::Missing
        } else if failure.is("InvalidInput") || failure.is("ResourceNumberLimitExceeded") {
            Self::Unusable(failure.text)
        } else {
            Self::Unavailable(failure.text)
        }
    }
}
