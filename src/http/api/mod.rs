//! `/v1`. Every operation reads or computes; none changes anything.

mod authorities;
mod capabilities;
mod concepts;
mod downloads;
mod explain;
mod flow;
mod mappings;
mod openapi;
mod operation;
mod page;
mod quarantine;
mod status;
mod validate;
mod vocabulary;

use std::sync::{Arc, Mutex};

use axum::Router;
use jiff::Timestamp;

use self::operation::{Call, Operation};
use super::{
    error::{Answer, ApiError},
    work_queue::{WorkQueue, WorkQueues},
};
use crate::{context::Context, resolver::Resolver};

/// What outlives a request.
struct Server {
    context: Context,
    routing: bool,
    started_at: Timestamp,
    queues: WorkQueues,
    /// With the generation of the policy that it was built from.
    resolver: Mutex<Option<(u64, Arc<Resolver>)>>,
    history: downloads::History,
    held: quarantine::Cache,
}

fn operations() -> Vec<Operation> {
    let topics = [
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
        quarantine::operations(),
        openapi::operations(),
    ];
    topics.into_iter().flatten().collect()
}

pub fn routes(context: &Context, routing: bool, queues: WorkQueues) -> Router {
    let server = Arc::new(Server {
        context: context.clone(),
        routing,
        started_at: Timestamp::now(),
        queues,
        resolver: Mutex::default(),
        history: downloads::History::follow(context),
        held: Default::default(),
    });
    operations().into_iter().fold(Router::new(), |router, operation| operation.mount(router, &server))
}
