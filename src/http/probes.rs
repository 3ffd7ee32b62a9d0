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
use crate::{health::Health, telemetry::NotReady};

pub fn routes(health: &Health, queues: WorkQueues) -> Router {
    let not_ready = |why: NotReady| ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "not_ready", why.to_string());
    let (own, health) = (health.clone(), health.clone());
    let ready = move || std::future::ready(own.readiness().map(|()| "ready\n").map_err(not_ready));
    let metrics = move || async move { queues.run(WorkQueue::Metrics, move || metrics(&health)).await };
    Router::new()
        .route("/healthz", get(|| async { "ok\n" }))
        .route("/readyz", get(ready))
        .route("/metrics", get(metrics))
}

fn metrics(health: &Health) -> Answer<Response> {
    health.publish_metrics();
    let page = TextEncoder::new()
        .encode_to_string(&prometheus::gather())
        .map_err(|error| ApiError::new(StatusCode::INTERNAL_SERVER_ERROR, "internal", error.to_string()))?;
    Ok(([(header::CONTENT_TYPE, prometheus::TEXT_FORMAT)], page).into_response())
}
