//! Gives each HTTP request of an MCP session the OAuth token of that moment. A session outlives many tokens.

use std::{collections::HashMap, sync::Arc};

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::{
    model::ClientJsonRpcMessage,
    transport::{
        common::client_side_sse::BoxedSseResponse,
        streamable_http_client::{
            StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse, StreamableHttpResponseLimits,
        },
    },
};

use crate::http_client::TargetClient;

type Answer<T> = Result<T, StreamableHttpError<reqwest::Error>>;
type Headers = HashMap<HeaderName, HeaderValue>;
type SessionId = Option<Arc<str>>;

#[derive(Clone)]
pub struct LoggedIn(pub TargetClient);

/// The status of an answer that is no success. rmcp gives some only as text: "HTTP 413 Payload Too Large: …".
pub fn status_of(error: &StreamableHttpError<reqwest::Error>) -> Option<u16> {
    match error {
        StreamableHttpError::HttpStatus(http) => http.status.to_string().parse().ok(),
        StreamableHttpError::AuthRequired(_) => Some(401),
        StreamableHttpError::InsufficientScope(_) => Some(403),
        StreamableHttpError::UnexpectedServerResponse(text) => text.strip_prefix("HTTP ")?.get(..3)?.parse().ok(),
        _ => None,
    }
}

impl LoggedIn {
    async fn with_token<T, F: Future<Output = Answer<T>>>(&self, send: impl FnOnce(Option<String>) -> F) -> Answer<T> {
        let token = self.0.login.token().await.map_err(|why| StreamableHttpError::Io(std::io::Error::other(why)))?;
        let answer = send(token.as_ref().map(|token| token.expose().to_owned())).await;
        if let Some(token) = &token {
            self.0.login.note_answer(token, answer.as_ref().err().and_then(status_of) == Some(401));
        }
        answer
    }
}

impl StreamableHttpClient for LoggedIn {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: SessionId,
        _: Option<String>,
        headers: Headers,
    ) -> Answer<StreamableHttpPostResponse> {
        self.with_token(|token| self.0.http.post_message(uri, message, session, token, headers)).await
    }

    async fn post_message_with_response_limits(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: SessionId,
        _: Option<String>,
        headers: Headers,
        limits: StreamableHttpResponseLimits,
    ) -> Answer<StreamableHttpPostResponse> {
        let http = &self.0.http;
        self.with_token(|token| http.post_message_with_response_limits(uri, message, session, token, headers, limits))
            .await
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        _: Option<String>,
        headers: Headers,
    ) -> Answer<()> {
        self.with_token(|token| self.0.http.delete_session(uri, session, token, headers)).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: SessionId,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
    ) -> Answer<BoxedSseResponse> {
        self.with_token(|token| self.0.http.get_stream(uri, session, last_event, token, headers)).await
    }

    async fn get_stream_with_max_sse_event_size(
        &self,
        uri: Arc<str>,
        session: SessionId,
        last_event: Option<String>,
        _: Option<String>,
        headers: Headers,
        limit: usize,
    ) -> Answer<BoxedSseResponse> {
        let http = &self.0.http;
        self.with_token(|token| {
            http.get_stream_with_max_sse_event_size(uri, session, last_event, token, headers, limit)
        })
        .await
    }
}
