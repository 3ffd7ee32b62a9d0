//! Events in over HTTP. A request is answered with 2xx only once Kafka has all of its records.

mod body;
mod budget;
mod delivery;
mod handshake;
mod records;
mod refusal;
mod sink;
mod verify;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Request, State},
    http::StatusCode,
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::json;

use self::{budget::Budget, delivery::Delivery, refusal::Refusal, sink::Sink, verify::Verifier};
use crate::{
    config::{Config, IngressConfig},
    context::Context,
    telemetry,
    telemetry::Throttle,
};

/// The config's ingress paths. They have their own `verify`, and need neither the token nor a local `Host`.
pub fn routes(context: &Context) -> anyhow::Result<Router> {
    let mut router = Router::new();
    if context.config.ingress.is_empty() {
        return Ok(router);
    }
    let (sink, budget) = (Arc::new(Sink::connect(context)?), Arc::new(Budget::new()));
    for config in &context.config.ingress {
        let endpoint = Endpoint {
            config: config.clone(),
            verifier: Verifier::new(&config.verify)?,
            is_wrapped: context.config.inputs.iter().any(|input| input.reads(&config.topic) && input.wrap.is_some()),
            sink: Arc::clone(&sink),
            budget: Arc::clone(&budget),
            throttle: Throttle::default(),
        };
        router =
            router.route(&config.path, post(answer).options(handshake::cloudevents).with_state(Arc::new(endpoint)));
    }
    Ok(router)
}

/// Fails where `routes` would, and contacts no broker.
pub fn vet(config: &Config) -> anyhow::Result<()> {
    if config.ingress.is_empty() {
        return Ok(());
    }
    config.ingress.iter().try_for_each(|ingress| Verifier::new(&ingress.verify).map(drop))?;
    Ok(Sink::vet(&config.kafka)?)
}

struct Endpoint {
    config: IngressConfig,
    verifier: Verifier,
    is_wrapped: bool,
    sink: Arc<Sink>,
    budget: Arc<Budget>,
    throttle: Throttle,
}

async fn answer(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let path = &endpoint.config.path;
    let response = endpoint.take(request).await.unwrap_or_else(|refusal| {
        if let Some(left_out) = endpoint.throttle.admit(refusal.code) {
            tracing::warn!(path, code = refusal.code, cause = refusal.message, left_out, "ingress refused a request");
        }
        refusal.into_response()
    });
    telemetry::ingress::count_request(path, response.status().as_str());
    response
}

impl Endpoint {
    async fn take(&self, request: Request) -> Result<Response, Refusal> {
        let Self { config, verifier, is_wrapped, sink, budget, .. } = self;
        let (head, body) = request.into_parts();
        let mut received = body::receive(&head.headers, body, config.body_limit(), budget).await?;
        let (headers, body) = (&head.headers, received.bytes.as_slice());
        verifier.check(headers, head.uri.query().unwrap_or_default(), body, jiff::Timestamp::now().as_second())?;
        if let Some(response) = handshake::event_grid(body) {
            return Ok(response);
        }
        let records = Delivery { config, verifier, is_wrapped: *is_wrapped, headers, body }.records()?;
        budget.grow_body(&mut received.share, records.own_bytes())?;
        let (accepted, written) = (records.count(), sink.queue(records, budget).await?);
        // librdkafka has its own copy now.
        drop(received);
        written.await?;
        Ok((StatusCode::ACCEPTED, Json(json!({"accepted": accepted}))).into_response())
    }
}
