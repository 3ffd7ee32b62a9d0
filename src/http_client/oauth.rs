//! Asking an OAuth 2 token endpoint.

use std::time::Duration;

use anyhow::{Context, anyhow, bail};
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde::Deserialize;
use serde_json::Value;

use super::{read_body, request_error};
use crate::config::{OAuthConfig, Secret, SecretIn};

pub const TIMEOUT: Duration = Duration::from_secs(10);
const MAX_ANSWER_BYTES: usize = 1 << 20;
const UNLESS_STATED: Duration = Duration::from_secs(300);
/// RFC 6749 has the id and the secret escaped inside Basic. Not all servers undo that, so the least is escaped.
const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
/// The codes of RFC 6749 and 8707. Any other text of a refusal may repeat the request.
const ERROR_CODES: [&str; 7] = [
    "invalid_request",
    "invalid_client",
    "invalid_grant",
    "unauthorized_client",
    "unsupported_grant_type",
    "invalid_scope",
    "invalid_target",
];

#[derive(Clone)]
pub struct Token {
    pub access_token: Secret,
    /// From a second to a day.
    pub lifetime: Duration,
}

/// By the client credentials grant.
pub async fn client_credentials(client: &reqwest::Client, config: &OAuthConfig) -> anyhow::Result<Token> {
    let (id, secret) = (config.client_id.as_str(), config.client_secret.expose());
    let mut form = vec![("grant_type", "client_credentials")];
    form.extend(config.scope.as_deref().map(|scope| ("scope", scope)));
    form.extend(config.parameters.iter().map(|(name, value)| (name.as_str(), value.as_str())));
    let mut request = client.post(&config.token_url);
    match config.secret_in {
        SecretIn::Header => {
            request = request.basic_auth(utf8_percent_encode(id, ESCAPED), Some(utf8_percent_encode(secret, ESCAPED)));
        }
        SecretIn::Body => form.extend([("client_id", id), ("client_secret", secret)]),
    }
    request_token(request.form(&form)).await
}

/// Sends a request of any grant. No error quotes the answer.
pub async fn request_token(request: reqwest::RequestBuilder) -> anyhow::Result<Token> {
    #[derive(Deserialize)]
    struct Granted {
        access_token: String,
        /// Seconds. Some servers send it as a string.
        #[serde(default)]
        expires_in: Value,
    }
    let sent = request.header("accept", "application/json").timeout(TIMEOUT).send().await;
    let response = sent.map_err(|error| anyhow!(request_error(error)))?;
    let (status, body) = (response.status(), read_body(response, MAX_ANSWER_BYTES).await?);
    if status.is_server_error() || status.as_u16() == 429 {
        bail!("it answers {status}");
    } else if !status.is_success() {
        let refusal: Value = serde_json::from_slice(&body).unwrap_or_default();
        let code = ERROR_CODES.iter().find(|code| refusal["error"] == **code).map(|code| format!(" ({code})"));
        bail!("it answers {status}{}: check the client id, secret and scope", code.unwrap_or_default());
    }
    let is_token = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_graphic());
    let granted = serde_json::from_slice::<Granted>(&body).ok().filter(|granted| is_token(&granted.access_token));
    let Granted { access_token, expires_in } = granted.context("its answer has no `access_token`")?;
    let seconds = expires_in.as_f64().or_else(|| expires_in.as_str()?.parse::<i64>().ok().map(|whole| whole as f64));
    let lifetime = seconds.map_or(UNLESS_STATED, |seconds| Duration::from_secs_f64(seconds.clamp(1.0, 86_400.0)));
    Ok(Token { access_token: access_token.as_str().into(), lifetime })
}
