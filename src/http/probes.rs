//! What orchestrators and Prometheus ask. None of it needs the token.

use axum::{
    Router,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};
use prometheus::TextEncoder;

use super::{
    error::{Answer, ApiError},
    work_queue::{WorkQueue, WorkQueues},
};
use crate::{context::Context, telemetry};

pub fn routes(context: &Context, routing: bool, queues: WorkQueues) -> Router {
    let context = context.clone();
    let ready = move || {
        std::future::ready(match why_not_ready(&context, routing) {
            None => Ok("ready\n"),
            Some(cause) => Err(ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "not_ready", cause)),
        })
    };
    let metrics = move || async move { queues.run(WorkQueue::Metrics, metrics).await };
    Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
}

fn metrics() -> Answer<Response> {
    let page = TextEncoder::new()
        .encode_to_string(&prometheus::gather())
        .map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], page).into_response())
}

/// Without a router, verified snapshots are enough, and nothing is served before those.
pub fn why_not_ready(context: &Context, routing: bool) -> Option<String> {
    if context.stop.is_raised() {
        return Some("it is shutting down".to_owned());
    }
    telemetry::readiness().err().filter(|_| routing).map(|why| why.to_string())
}
