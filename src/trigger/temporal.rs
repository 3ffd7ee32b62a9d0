//! Workflows, started through Temporal's HTTP API.

use std::num::NonZeroU32;

use anyhow::anyhow;
use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::{RequestBuilder, StatusCode};
use serde_json::{Value, json};
use url::Url;

use crate::{
    config::TemporalConfig,
    event::Event,
    http_client::TargetClient,
    ids::Finding,
    provider::{Answer, Call, Failure},
};

/// The gRPC status in the body of Temporal's own 409.
const ALREADY_EXISTS: i64 = 6;
/// That of a 400 which blames the server's state and not the request, such as `NamespaceNotActive` in a failover.
const FAILED_PRECONDITION: i64 = 9;
/// That of a 499, from a server that is shutting down.
const CANCELLED: i64 = 1;

pub struct Temporal {
    pub client: TargetClient,
    /// A workflow's URL, but for the idempotency key that ends its id.
    url: Url,
    config: TemporalConfig,
}

impl Temporal {
    pub fn new(trigger: &str, config: &TemporalConfig, concurrency: NonZeroU32) -> anyhow::Result<Self> {
        let mut url: Url = config.url.parse()?;
        let path = ["api", "v1", "namespaces", &config.namespace, "workflows", &format!("{trigger}-")];
        url.path_segments_mut().map_err(|()| anyhow!("`url` has no path"))?.pop_if_empty().extend(path);
        let client = TargetClient::new(&config.tls, &config.auth, &config.headers, concurrency)?;
        Ok(Self { client, url, config: config.clone() })
    }

    pub fn request(&self, event: &Event<'_>, call: &Call) -> Result<RequestBuilder, Finding> {
        let mut url = self.url.clone();
        url.set_path(&format!("{}{}", self.url.path(), call.key));
        let mut body = json!({
            "workflowType": {"name": self.config.workflow_type},
            "taskQueue": {"name": self.config.task_queue},
            "input": {"payloads": [payload(&event.to_json()?)]},
            "requestId": call.key,
            "identity": "semroute",
            // By default, an id whose workflow has closed would run again.
            "workflowIdReusePolicy": "WORKFLOW_ID_REUSE_POLICY_REJECT_DUPLICATE",
        });
        if !call.trace.is_empty() {
            // Where the OpenTelemetry interceptors of Temporal's SDKs look for a workflow's parent.
            let carrier: Value = call.trace.iter().map(|(name, value)| (*name, value.as_str())).collect();
            body["header"] = json!({"fields": {"_tracer-data": payload(carrier.to_string().as_bytes())}});
        }
        Ok(call.add_headers(self.client.http.post(url)).json(&body))
    }

    /// Adds a hint to a request that failed as it does on the gRPC port, which speaks HTTP/2 alone.
    pub fn advise(mut failure: Failure) -> Failure {
        // hyper tells this fault from other unparsable answers only in its message: `is_parse` holds for them all.
        if failure.cause().contains("invalid HTTP version") {
            failure.cause_mut().push_str(" (`url` has to be Temporal's HTTP API, and not its gRPC port)");
        }
        failure
    }

    pub fn judge(answer: &Answer) -> Result<(), Failure> {
        let body: Value = serde_json::from_slice(&answer.body).unwrap_or_default();
        match answer.status {
            StatusCode::CONFLICT if body["code"] == ALREADY_EXISTS => Ok(()),
            StatusCode::CONFLICT => Err(answer.passing()),
            status
                if !status.is_success() && matches!(body["code"].as_i64(), Some(FAILED_PRECONDITION | CANCELLED)) =>
            {
                Err(answer.passing())
            }
            status if status.is_success() && !body["runId"].is_string() => {
                Err(Failure::garbled("Temporal's", &answer.body))
            }
            _ => answer.success(),
        }
    }
}

/// The full form. The shorthand would reorder keys and round numbers.
fn payload(json: &[u8]) -> Value {
    json!({"metadata": {"encoding": BASE64_STANDARD.encode("json/plain")}, "data": BASE64_STANDARD.encode(json)})
}
