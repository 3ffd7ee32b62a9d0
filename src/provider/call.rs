//! What all calls to targets and tools share: what they carry, and how they fail.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use reqwest::{RequestBuilder, Response, StatusCode, header::RETRY_AFTER};
use serde_json::Value;

use crate::{
    http_client::{SendError, TargetClient, read_body, request_error},
    ids::{Finding, Reason, excerpt},
};

/// The most that is read of an answer to a call, or of one page of tools.
pub const MAX_ANSWER: usize = 4 << 20;
/// So that a mistaken header cannot silence a trigger for good.
const MAX_RETRY_AFTER: Duration = Duration::from_secs(3600);

/// What stays the same over all attempts to deliver one event.
#[derive(Default)]
pub struct Call {
    /// The idempotency key, in hex.
    pub key: String,
    /// `traceparent` and `tracestate`, where the event has them. Their values are fit for a header.
    pub trace: Vec<(&'static str, String)>,
    /// The URL of an agent and its unfinished task, which the next attempt follows rather than start another.
    pub task: Mutex<Option<(String, String)>>,
}

impl Call {
    pub fn add_headers(&self, request: RequestBuilder) -> RequestBuilder {
        let request = request.header("idempotency-key", &self.key);
        self.trace.iter().fold(request, |request, (name, value)| request.header(*name, value))
    }
}

/// What a target said to a call, as far as a trigger's `retry` and `final` or a later attempt care.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Reply {
    Status(StatusCode),
    /// MCP's `isError`.
    IsError,
    /// Nothing, though it may have got the request.
    Silence,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Failure {
    /// It may pass. The target may have said how long to wait.
    Passing { cause: String, reply: Option<Reply>, retry_after: Option<Duration> },
    /// An answer that is final, unless the trigger says otherwise.
    Rejected { cause: String, reply: Reply, retry_after: Option<Duration> },
    /// There is nothing to call yet.
    Waiting(Finding),
    /// Trying again would change nothing.
    Final(Finding),
}

impl Failure {
    pub fn passing(cause: impl Into<String>) -> Self {
        Self::Passing { cause: cause.into(), reply: None, retry_after: None }
    }

    fn unanswered(cause: String) -> Self {
        Self::Passing { cause, reply: Some(Reply::Silence), retry_after: None }
    }

    pub fn of_request(error: reqwest::Error) -> Self {
        if error.is_builder() {
            Self::refused(format!("the event cannot be put into a request: {}", request_error(error)))
        } else if error.is_connect() {
            Self::passing(request_error(error))
        } else {
            Self::unanswered(request_error(error))
        }
    }

    pub fn refused(cause: impl Into<String>) -> Self {
        Self::Final(Reason::DeliveryRefused.because(cause))
    }

    /// No call can be made of this event, so the target has not been asked.
    pub fn unfit(cause: impl Into<String>) -> Self {
        let remedy = "Mend the trigger or the tool's record, then run `semroute dead-letter redrive`.";
        Self::Final(Reason::DeliveryRefused.because(cause).mended_by(remedy))
    }

    pub fn garbled(what: &str, answer: &[u8]) -> Self {
        Self::passing(format!("the answer is not {what}: {}", answer_excerpt(answer)))
    }

    /// By an HTTP status that is no success. A 409 is final here; some targets read it otherwise.
    pub fn of_status(status: StatusCode, retry_after: Option<&str>, body: &[u8]) -> Self {
        let mut cause = format!("the target answered {status}");
        if status.is_redirection() {
            cause.push_str(", and redirects are not followed");
        } else if !body.is_empty() {
            cause = format!("{cause}: {}", answer_excerpt(body));
        }
        let (reply, retry_after) =
            (Reply::Status(status), retry_after.and_then(|text| pause_asked(text, Timestamp::now())));
        match status.as_u16() {
            401 | 403 | 404 | 408 | 429 | 500.. => Self::Passing { cause, reply: Some(reply), retry_after },
            _ => Self::Rejected { cause, reply, retry_after },
        }
    }

    /// By the code of a JSON-RPC error. Only some codes blame the request itself.
    pub fn of_rpc_error(code: i64, message: &str, final_codes: &[i64]) -> Self {
        let cause = format!("the target answered with error {code}: {}", excerpt(message));
        if final_codes.contains(&code) { Self::refused(cause) } else { Self::passing(cause) }
    }

    pub fn cause(&self) -> &str {
        match self {
            Self::Passing { cause, .. } | Self::Rejected { cause, .. } => cause,
            Self::Waiting(finding) | Self::Final(finding) => &finding.cause,
        }
    }

    pub fn cause_mut(&mut self) -> &mut String {
        match self {
            Self::Passing { cause, .. } | Self::Rejected { cause, .. } => cause,
            Self::Waiting(finding) | Self::Final(finding) => &mut finding.cause,
        }
    }

    pub fn reply(&self) -> Option<Reply> {
        match self {
            Self::Passing { reply, .. } => *reply,
            Self::Rejected { reply, .. } => Some(*reply),
            Self::Waiting(_) | Self::Final(_) => None,
        }
    }

    /// The same failure, where it is no verdict on the event.
    pub fn into_passing(self) -> Self {
        match self {
            Self::Rejected { cause, reply, retry_after } => Self::Passing { cause, reply: Some(reply), retry_after },
            Self::Final(finding) => Self::passing(finding.cause),
            other => other,
        }
    }

    /// The same failure, with a word on whose it is.
    pub fn about(mut self, subject: &str) -> Self {
        self.cause_mut().insert_str(0, &format!("{subject}: "));
        self
    }
}

fn answer_excerpt(answer: &[u8]) -> String {
    excerpt(String::from_utf8_lossy(&answer[..answer.len().min(1024)]).trim()).into_owned()
}

/// `Retry-After` is a number of seconds or a date.
fn pause_asked(text: &str, now: Timestamp) -> Option<Duration> {
    let pause = match text.trim().parse() {
        Ok(seconds) => Duration::from_secs(seconds),
        Err(_) => jiff::fmt::rfc2822::parse(text).ok()?.timestamp().duration_since(now).try_into().ok()?,
    };
    Some(pause.min(MAX_RETRY_AFTER))
}

pub async fn within<T>(timeout: Duration, call: impl Future<Output = Result<T, Failure>>) -> Result<T, Failure> {
    let late = |_| Err(Failure::unanswered(format!("there was no complete answer within {timeout:?}")));
    tokio::time::timeout(timeout, call).await.unwrap_or_else(late)
}

/// An answer whose status says all that matters, with the start of its body.
pub struct Answer {
    pub status: StatusCode,
    pub body: Vec<u8>,
    retry_after: Option<String>,
}

impl Answer {
    pub async fn to(client: &TargetClient, request: RequestBuilder) -> Result<Self, Failure> {
        Ok(Self::read(send(client, request).await?).await)
    }

    /// Reading a short body to its end keeps the connection. A long or slow one is not waited for.
    async fn read(mut response: Response) -> Self {
        const ENOUGH: usize = 16 << 10;
        let deadline = Instant::now() + Duration::from_millis(500);
        let retry_after = response.headers().get(RETRY_AFTER).and_then(|value| Some(value.to_str().ok()?.to_owned()));
        let mut body = Vec::new();
        while body.len() < ENOUGH
            && let Ok(Ok(Some(chunk))) = tokio::time::timeout_at(deadline.into(), response.chunk()).await
        {
            body.extend_from_slice(&chunk);
        }
        Self { status: response.status(), body, retry_after }
    }

    pub fn failure(&self) -> Failure {
        Failure::of_status(self.status, self.retry_after.as_deref(), &self.body)
    }

    /// The failure, for a status that this kind of target gives for what may pass.
    pub fn passing(&self) -> Failure {
        self.failure().into_passing()
    }

    pub fn success(&self) -> Result<(), Failure> {
        if self.status.is_success() { Ok(()) } else { Err(self.failure()) }
    }
}

async fn send(client: &TargetClient, request: RequestBuilder) -> Result<Response, Failure> {
    client.login.send(request).await.map_err(|error| match error {
        SendError::NoToken(why) => Failure::passing(why),
        SendError::Request(error) => Failure::of_request(error),
    })
}

/// The whole body of a successful answer.
pub async fn fetch(client: &TargetClient, request: RequestBuilder, limit: usize) -> Result<Vec<u8>, Failure> {
    let response = send(client, request).await?;
    if !response.status().is_success() {
        return Err(Answer::read(response).await.failure());
    }
    read_body(response, limit).await.map_err(|error| Failure::passing(format!("{error:#}")))
}

pub async fn fetch_json(client: &TargetClient, request: RequestBuilder) -> Result<Value, Failure> {
    let body = fetch(client, request, MAX_ANSWER).await?;
    serde_json::from_slice(&body).ok().filter(Value::is_object).ok_or_else(|| Failure::garbled("a JSON object", &body))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date_and_has_a_ceiling() {
        let now: Timestamp = "1994-11-06T08:49:00Z".parse().unwrap();
        let seconds = |text| pause_asked(text, now).map(|pause| pause.as_secs());
        assert_eq!(seconds("7"), Some(7));
        assert_eq!(seconds("Sun, 06 Nov 1994 08:49:37 GMT"), Some(37));
        assert_eq!(seconds("18446744073709551615"), Some(3600));
        assert_eq!([seconds("Sun, 06 Nov 1994 08:48:00 GMT"), seconds("-1"), seconds("soon")], [None; 3]);
    }

    #[test]
    fn only_what_may_pass_is_retried() {
        let is_final = |status| {
            matches!(Failure::of_status(StatusCode::from_u16(status).unwrap(), None, b""), Failure::Rejected { .. })
        };
        assert!([301, 307, 400, 409, 410, 413, 422].into_iter().all(is_final));
        assert!(![401, 403, 404, 408, 429, 500, 503].into_iter().any(is_final));
    }
}
