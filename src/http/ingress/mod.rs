//! Events in over HTTP. A request is answered with 2xx only once Kafka has all of its records.

mod body;
mod budget;
mod delivery;
mod gzip;
mod handshake;
mod placement;
mod records;
mod refusal;
mod sink;
mod span;
mod verify;

use std::sync::Arc;

use axum::{
    Json, Router,
    extract::{Request, State},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
    routing::post,
};
use serde_json::json;
use tokio::{
    sync::watch,
    time::{Instant, timeout_at},
};

#[cfg(any(test, feature = "fuzz"))]
pub use self::verify::fuzz;
use self::{
    body::Received,
    budget::Budget,
    delivery::Delivery,
    placement::Placer,
    refusal::Refusal,
    sink::Sink,
    span::RequestSpan,
    verify::{Unverified, Verified, Verifier},
};
use crate::{
    config::{Config, IngressConfig, Start, VerifyScheme},
    context::Context,
    policy::Input,
    telemetry,
    telemetry::Throttle,
};

/// What lasts through an edit of the paths.
pub struct Ingress {
    sink: Option<Arc<Sink>>,
    budget: Arc<Budget>,
    endpoints: Vec<Arc<Endpoint>>,
    /// The inputs whose start is fixed.
    started: watch::Sender<Vec<Input>>,
}

impl Default for Ingress {
    fn default() -> Self {
        Self { sink: None, budget: Arc::new(Budget::new()), endpoints: Vec::new(), started: Default::default() }
    }
}

impl Ingress {
    pub fn note_started(&self, inputs: &[Input]) {
        self.started.send_replace(inputs.to_vec());
    }

    /// The paths of the config in force. They have their own `verify`, and need neither the token nor a local `Host`.
    pub fn routes(&mut self, context: &Context) -> anyhow::Result<Router> {
        let all = &context.live.load_full().config;
        if all.ingress.is_empty() {
            self.endpoints.clear();
            return Ok(Router::new());
        }
        let sink = match self.sink.as_ref().filter(|sink| sink.serves(all)) {
            Some(sink) => sink.clone(),
            None => self.sink.insert(Arc::new(Sink::connect(all)?)).clone(),
        };
        let endpoint = |config: &IngressConfig| {
            let inputs: Vec<_> = all.inputs.iter().filter(|input| input.reads(&config.topic)).cloned().collect();
            // It has the keys that its verifier has fetched.
            let is_same =
                |old: &&Arc<Endpoint>| old.config == *config && old.inputs == inputs && Arc::ptr_eq(&old.sink, &sink);
            if let Some(old) = self.endpoints.iter().find(is_same) {
                return Ok(old.clone());
            }
            anyhow::Ok(Arc::new(Endpoint {
                config: config.clone(),
                verifier: Verifier::new(config)?,
                inputs,
                started: (context.config.start == Start::Latest).then(|| self.started.subscribe()),
                placer: Placer::new(&context.live, &config.topic),
                sink: sink.clone(),
                budget: self.budget.clone(),
                throttle: Throttle::default(),
            }))
        };
        let endpoints: Vec<_> = all.ingress.iter().map(endpoint).collect::<Result<_, _>>()?;
        if endpoints.iter().any(|new| self.endpoints.iter().all(|old| old.config.topic != new.config.topic)) {
            sink::create_topics_soon(context)?;
        }
        self.endpoints = endpoints;
        Ok(self.endpoints.iter().fold(Router::new(), |router, endpoint| {
            router
                .route(&endpoint.config.path, post(answer).options(handshake::cloudevents).with_state(endpoint.clone()))
        }))
    }
}

/// Fails where `routes` would, and contacts no broker.
pub fn vet(config: &Config) -> anyhow::Result<()> {
    if config.ingress.is_empty() {
        return Ok(());
    }
    config.ingress.iter().try_for_each(|ingress| Verifier::new(ingress).map(drop))?;
    Ok(Sink::vet(config)?)
}

struct Endpoint {
    config: IngressConfig,
    verifier: Verifier,
    /// Those that read its topic.
    inputs: Vec<Input>,
    /// Under `start: latest`, what is written before an input's start is fixed would never be read.
    started: Option<watch::Receiver<Vec<Input>>>,
    placer: Option<Placer>,
    sink: Arc<Sink>,
    budget: Arc<Budget>,
    throttle: Throttle,
}

async fn answer(State(endpoint): State<Arc<Endpoint>>, request: Request) -> Response {
    let path = &endpoint.config.path;
    let mut span = RequestSpan::begin(&endpoint.config, request.headers());
    let response = endpoint.take(request, span.as_mut()).await.unwrap_or_else(|refusal| {
        if let Some(left_out) = endpoint.throttle.admit(refusal.code) {
            tracing::warn!(path, code = refusal.code, cause = refusal.message, left_out, "ingress refused a request");
        }
        refusal.into_response()
    });
    telemetry::ingress::count_request(path, response.status().as_str());
    span.into_iter().for_each(|span| span.end(response.status()));
    response
}

impl Endpoint {
    async fn take(&self, request: Request, span: Option<&mut RequestSpan<'_>>) -> Result<Response, Refusal> {
        let Self { config, verifier, inputs, placer, sink, budget, .. } = self;
        let (mut head, body) = request.into_parts();
        let received = body::receive(&head.headers, body, config.body_limit(), budget).await?;
        // How fast the body arrives is up to the sender, and `http.timeout` bounds that.
        let deadline = Instant::now() + config.time_limit();
        let (mut received, verified) = self.unpack_and_verify(&mut head, received, deadline).await?;
        match verified {
            Verified::Body => {}
            Verified::Part(part) => received.bytes = part,
            Verified::Handshake => return Ok(Json(json!({"accepted": 0})).into_response()),
        }
        let (headers, body) = (&head.headers, received.bytes.as_slice());
        if let Some(response) = handshake::event_grid(body) {
            return Ok(response);
        }
        let is_wrapped = inputs.iter().any(|input| input.wrap.is_some());
        let mut records = Delivery { config, verifier, is_wrapped, headers, body }.records()?;
        budget.grow_body(&mut received.share, records.own_bytes())?;
        if let Some(placer) = placer {
            placer.place(&mut records);
        }
        span.into_iter().for_each(|span| span.pass_on(&mut records));
        self.await_start_of_inputs(deadline).await?;
        let (count, written) = (records.count(), sink.queue(records, budget, deadline).await?);
        // librdkafka has its own copy now.
        drop(received);
        written.await?;
        Ok(acceptance(config.verify.scheme, count))
    }

    async fn await_start_of_inputs(&self, deadline: Instant) -> Result<(), Refusal> {
        let Some(mut started) = self.started.clone() else { return Ok(()) };
        let is_among = |input: &Input, all: &[Input]| all.iter().any(|other| other.name() == input.name());
        let all_started = started.wait_for(|all| self.inputs.iter().all(|input| is_among(input, all)));
        let has_started = timeout_at(deadline, all_started).await.is_ok_and(|waited| waited.is_ok());
        has_started.then_some(()).ok_or_else(|| Refusal::unavailable("the router is starting; send the event again"))
    }

    /// Some senders sign the bytes that they send, and others sign before they or a proxy pack, so either will do.
    async fn unpack_and_verify(
        &self,
        head: &mut Parts,
        sent: Received,
        deadline: Instant,
    ) -> Result<(Received, Verified), Refusal> {
        let is_packed = gzip::take_label(&mut head.headers);
        let (headers, query) = (&head.headers, head.uri.query().unwrap_or_default());
        let now = jiff::Timestamp::now().as_second();
        let as_sent = Unverified { headers, query, body: &sent.bytes, now, deadline };
        let verified = match self.verifier.check(as_sent).await {
            Ok(verified) if !is_packed => return Ok((sent, verified)),
            Ok(verified) => Some(verified),
            Err(refusal) if is_packed && refusal.is_bad_proof() && self.config.verify.scheme.signs_the_body() => None,
            Err(refusal) => return Err(refusal),
        };
        let unpacked = gzip::unpack(&sent.bytes, self.config.body_limit(), &self.budget, deadline).await?;
        let verified = match verified {
            Some(verified) => verified,
            None => self.verifier.check(Unverified { body: &unpacked.bytes, ..as_sent }).await?,
        };
        Ok((unpacked, verified))
    }
}

/// Any 2xx will do for most senders. Those whose documentation has named 200 get that.
fn acceptance(scheme: VerifyScheme, count: usize) -> Response {
    let accepted = Json(json!({"accepted": count}));
    match scheme {
        VerifyScheme::Adyen => "[accepted]".into_response(),
        VerifyScheme::Paypal | VerifyScheme::Shopify => accepted.into_response(),
        _ => (StatusCode::ACCEPTED, accepted).into_response(),
    }
}
