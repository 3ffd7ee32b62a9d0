//! `/v1`. Every operation reads or computes; none changes anything.

mod access;
mod authorities;
mod capabilities;
mod concepts;
mod downloads;
mod explain;
mod feeding;
mod flow;
mod held;
mod mappings;
mod openapi;
mod operation;
mod page;
mod probation;
mod status;
mod validate;
mod vocabulary;
mod words;

use std::sync::{Arc, Mutex};

use axum::Router;
use jiff::Timestamp;

use self::operation::{Call, Operation};
use super::{
    error::{Answer, ApiError},
    work_queue::{WorkQueue, WorkQueues},
};
use crate::{context::Context, health::Health, holding::HoldingTopic, resolver::Resolver};

/// What outlives a request.
struct Server {
    context: Context,
    health: Health,
    started_at: Timestamp,
    queues: WorkQueues,
    /// With the generation of the policy that it was built from.
    resolver: Mutex<Option<(u64, Arc<Resolver>)>>,
    history: downloads::History,
    warnings: status::Warnings,
    quarantine: held::Scanner,
    dead_letters: held::Scanner,
}

fn operations() -> Vec<Operation> {
    let topics = [
        access::operations(),
        status::operations(),
        flow::operations(),
        authorities::operations(),
        downloads::operations(),
        concepts::operations(),
        mappings::operations(),
        vocabulary::operations(),
        validate::operations(),
        capabilities::operations(),
        explain::operations(),
        held::operations(),
        openapi::operations(),
    ];
    topics.into_iter().flatten().collect()
}

pub fn routes(context: &Context, health: &Health, queues: WorkQueues) -> Router {
    let server = Arc::new(Server {
        context: context.clone(),
        health: health.clone(),
        started_at: Timestamp::now(),
        queues,
        resolver: Mutex::default(),
        history: downloads::History::follow(context),
        warnings: Default::default(),
        quarantine: held::Scanner::new(HoldingTopic::Quarantine),
        dead_letters: held::Scanner::new(HoldingTopic::DeadLetter),
    });
    operations().into_iter().fold(Router::new(), |router, operation| operation.mount(router, &server))
}
