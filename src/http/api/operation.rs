//! An operation is a plain function. Its types give both its route and its part of the OpenAPI document.

use std::{error::Error, io, sync::Arc};

use axum::{
    Json, Router,
    body::Body,
    extract::{Query, Request},
    http::{Method, StatusCode, header, request::Parts},
    response::{IntoResponse, Response},
    routing::{MethodFilter, on},
};
use futures_util::StreamExt;
use jiff::Timestamp;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::Value;

use super::{Answer, ApiError, Server, WorkQueue, access};
use crate::{
    config::Role,
    http::guard::Caller,
    ids::{Digest, excerpt, without_bom},
    policy::Policy,
    resolver::{Resolver, Vocabulary},
    store::InForce,
};

pub type SchemaOf = fn(&mut SchemaGenerator) -> Schema;
type Run = Box<dyn Fn(&Call) -> Answer<Response> + Send + Sync>;

pub struct Operation {
    pub method: Method,
    pub path: &'static str,
    pub name: &'static str,
    pub summary: &'static str,
    pub query: SchemaOf,
    pub body: Option<SchemaOf>,
    pub example: Option<Value>,
    pub answer: SchemaOf,
    /// The statuses that it gives beyond those that all can.
    pub statuses: &'static [u16],
    queue: WorkQueue,
    max_body: usize,
    run: Run,
}

/// One request, and the one policy under which it is answered.
pub struct Call {
    pub server: Arc<Server>,
    pub in_force: Arc<InForce>,
    pub now: Timestamp,
    pub caller: Caller,
    pub head: Parts,
    pub body: Vec<u8>,
    /// The `{id}` of the path, decoded.
    pub id: String,
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct NoQuery {}

impl Operation {
    /// Its function takes the query string.
    pub fn get<Q, A>(
        path: &'static str,
        name: &'static str,
        summary: &'static str,
        run: fn(&Call, Q) -> Answer<A>,
    ) -> Self
    where
        Q: DeserializeOwned + JsonSchema + 'static,
        A: Serialize + JsonSchema + 'static,
    {
        let run = move |call: &Call| Ok(Json(run(call, call.query()?)?).into_response());
        let answer = SchemaGenerator::subschema_for::<A>;
        Self { query: Q::json_schema, answer, ..Self::raw(path, name, summary, Box::new(run)) }
    }

    /// Its function takes the JSON body.
    pub fn post<B, A>(
        path: &'static str,
        name: &'static str,
        summary: &'static str,
        run: fn(&Call, B) -> Answer<A>,
    ) -> Self
    where
        B: DeserializeOwned + JsonSchema + 'static,
        A: Serialize + JsonSchema + 'static,
    {
        let run = move |call: &Call| {
            call.query::<NoQuery>()?;
            Ok(Json(run(call, call.json()?)?).into_response())
        };
        let answer = SchemaGenerator::subschema_for::<A>;
        Self { answer, ..Self::raw(path, name, summary, Box::new(run)) }.with_body(B::json_schema, 64 * 1024)
    }

    /// A GET whose function writes its own answer, a JSON object.
    pub fn raw(path: &'static str, name: &'static str, summary: &'static str, run: Run) -> Self {
        Self {
            method: Method::GET,
            path,
            name,
            summary,
            query: NoQuery::json_schema,
            body: None,
            example: None,
            answer: serde_json::Map::<String, Value>::json_schema,
            statuses: &[],
            queue: WorkQueue::Lookup,
            max_body: 0,
            run,
        }
    }

    pub fn with_body(self, schema: SchemaOf, max_body: usize) -> Self {
        Self { method: Method::POST, body: Some(schema), max_body, ..self }
    }

    pub fn example(self, body: Value) -> Self {
        Self { example: Some(body), ..self }
    }

    pub fn may_answer(self, statuses: &'static [u16]) -> Self {
        Self { statuses, ..self }
    }

    pub fn in_queue(self, queue: WorkQueue) -> Self {
        Self { queue, ..self }
    }

    pub fn mount(self, router: Router, server: &Arc<Server>) -> Router {
        // A concept's id may keep its slashes.
        let path = self.path.replace("/concepts/{id}", "/concepts/{*id}");
        let method = if self.method == Method::POST { MethodFilter::POST } else { MethodFilter::GET };
        let (operation, server) = (Arc::new(self), server.clone());
        router.route(&path, on(method, move |request: Request| operation.serve(server, request)))
    }

    async fn serve(self: Arc<Self>, server: Arc<Server>, request: Request) -> Answer<Response> {
        let (mut head, body) = request.into_parts();
        let caller: Caller = head.extensions.remove().expect("every operation lies under `/v1`, behind the guard");
        access::admit(&caller, &self)?;
        let body = if self.body.is_some() { read_body(&head, body, self.max_body).await? } else { Vec::new() };
        let encoded = self
            .path
            .split_once("{id}")
            .and_then(|(start, end)| head.uri.path().strip_prefix(start)?.strip_suffix(end));
        let id = percent_encoding::percent_decode_str(encoded.unwrap_or_default()).decode_utf8_lossy().into_owned();
        let (queue, queues) = (self.queue, &server.clone().queues);
        let (name, role) = (self.name, caller.role);
        let job = move || {
            let in_force = server.context.live.load_full();
            (self.run)(&Call { server, in_force, now: Timestamp::now(), caller, head, body, id })
        };
        let answer = queues.run(queue, job).await?;
        if role == Role::Full { Ok(answer) } else { access::for_viewer(name, answer).await }
    }
}

async fn read_body(head: &Parts, body: Body, limit: usize) -> Answer<Vec<u8>> {
    let too_large = || {
        ApiError::new(StatusCode::PAYLOAD_TOO_LARGE, "request_too_large", format!("the body is over {limit} bytes"))
            .recover("Send less at a time.")
    };
    let declared =
        head.headers.get(header::CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse::<u64>().ok());
    if declared.is_some_and(|length| length > limit as u64) {
        return Err(too_large());
    }
    let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
    while let Some(chunk) = chunks.next().await {
        let chunk = chunk.map_err(|error| {
            let mut causes = std::iter::successors(error.source(), |&cause| cause.source());
            if causes
                .any(|cause| cause.downcast_ref::<io::Error>().is_some_and(|io| io.kind() == io::ErrorKind::TimedOut))
            {
                ApiError::new(
                    StatusCode::REQUEST_TIMEOUT,
                    "request_timeout",
                    "the body did not arrive within `http.timeout`",
                )
            } else {
                ApiError::invalid(format!("the body cannot be read: {error}"))
            }
        })?;
        if bytes.len() + chunk.len() > limit {
            return Err(too_large());
        }
        bytes.extend_from_slice(&chunk);
    }
    Ok(bytes)
}

impl Call {
    pub fn policy(&self) -> &Policy {
        &self.in_force.policy
    }

    pub fn query<Q: DeserializeOwned>(&self) -> Answer<Q> {
        Query::try_from_uri(&self.head.uri).map(|Query(query)| query).map_err(|rejection| {
            let cause = rejection.source().map_or_else(|| rejection.body_text(), ToString::to_string);
            ApiError::invalid(format!("in the query: {}", excerpt(&cause)))
        })
    }

    fn json<B: DeserializeOwned>(&self) -> Answer<B> {
        let invalid = |cause: String| ApiError::invalid(format!("in the body: {}", excerpt(&cause)));
        let object: serde_json::Map<_, _> =
            serde_json::from_slice(without_bom(&self.body)).map_err(|error| invalid(error.to_string()))?;
        serde_path_to_error::deserialize(Value::Object(object)).map_err(|error| invalid(error.to_string()))
    }

    pub fn vocabulary(&self, digest: Option<Digest>) -> Answer<Vocabulary<'_>> {
        Ok(Vocabulary::new(self.policy(), &self.in_force.config.prefixes, digest, self.now)?)
    }

    /// Built when first asked for under each policy.
    pub fn resolver(&self) -> Arc<Resolver> {
        let InForce { config, policy, generation, .. } = &*self.in_force;
        let mut cached = self.server.resolver.lock().unwrap();
        cached.take_if(|(built_for, _)| built_for != generation);
        cached
            .get_or_insert_with(|| (*generation, Arc::new(Resolver::of_policy(policy).with_prefixes(&config.prefixes))))
            .1
            .clone()
    }
}
