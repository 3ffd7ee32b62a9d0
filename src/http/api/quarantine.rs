//! What is held: entry by entry, and grouped by cause.

mod scan;

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::http::StatusCode;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use self::scan::{Cause, Scan};
use super::{
    Answer, ApiError, Call, Operation, WorkQueue,
    page::{Cursor, Limit, Page},
};
use crate::{holding::Summary, ids::Reason};

/// A scan is reused for this long, or for five times as long as it took if that is more.
const MIN_REUSE: Duration = Duration::from_secs(3);

pub fn operations() -> Vec<Operation> {
    let operations = [
        Operation::get("/v1/quarantine", "listQuarantine", "List the held events, without their payloads", entries),
        Operation::get(
            "/v1/quarantine/causes",
            "listCauses",
            "Group the held events by cause, the largest first",
            causes,
        ),
    ];
    operations.map(|operation| operation.in_queue(WorkQueue::Quarantine).may_answer(&[404, 503])).into()
}

/// The last scan or its failure, and until when it is reused.
#[derive(Default)]
pub struct Cache(Mutex<Option<(Instant, Answer<Arc<Scan>>)>>);

fn scan(call: &Call) -> Answer<Arc<Scan>> {
    if !call.server.routing {
        let message = "this instance runs `semroute serve`, which reads no Kafka";
        return Err(
            ApiError::new(StatusCode::NOT_FOUND, "not_routing", message).recover("Ask an instance of `semroute run`.")
        );
    }
    let mut cached = call.server.held.0.lock().unwrap();
    cached.take_if(|(until, _)| *until <= Instant::now());
    let fresh = || {
        let start = Instant::now();
        let scan = Scan::read(&call.in_force.config, call.now).map(Arc::new).map_err(|error| {
            ApiError::new(
                StatusCode::SERVICE_UNAVAILABLE,
                "kafka_unavailable",
                format!("cannot read the quarantine: {error:#}"),
            )
        });
        let reuse = if scan.is_ok() { MIN_REUSE.max(start.elapsed() * 5) } else { MIN_REUSE };
        (Instant::now() + reuse, scan)
    };
    cached.get_or_insert_with(fresh).1.clone()
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
struct Filter {
    reason: Option<Reason>,
    /// The event's `type`.
    #[serde(rename = "type")]
    event_type: Option<String>,
    /// The input topic.
    topic: Option<String>,
    #[serde(default)]
    limit: Limit,
    cursor: Option<Cursor>,
}

impl Filter {
    fn takes(&self, reason: &str, event_type: &Option<String>, topic: &str) -> bool {
        self.reason.is_none_or(|wanted| wanted.code() == reason)
            && (self.event_type.is_none() || self.event_type == *event_type)
            && self.topic.as_ref().is_none_or(|wanted| wanted == topic)
    }
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Held{T}Page")]
struct Held<T> {
    #[serde(flatten)]
    page: Page<T>,
    /// How many events the whole group holds, whatever the filter.
    held: usize,
    /// False if there is more than this list keeps. `semroute quarantine list` gives all.
    complete: bool,
    /// When the topic was read.
    read_at: String,
}

fn entries(call: &Call, mut filter: Filter) -> Answer<Held<Summary>> {
    let (scan, cursor) = (scan(call)?, filter.cursor.take());
    let found = scan.entries.iter().filter(|(_, entry)| {
        filter.takes(&entry.reason, &entry.event_type, entry.origin.split('/').next().unwrap_or_default())
    });
    let page = Page::of(found.map(|(key, entry)| (key.as_str(), entry)), cursor, filter.limit, Summary::clone);
    Ok(Held { page, held: scan.held, complete: scan.entries.len() == scan.held, read_at: scan.read_at.to_string() })
}

fn causes(call: &Call, mut filter: Filter) -> Answer<Held<Cause>> {
    let (scan, cursor) = (scan(call)?, filter.cursor.take());
    let found = scan.causes.iter().filter(|(_, cause)| filter.takes(&cause.reason, &cause.event_type, &cause.topic));
    let page = Page::of(found.map(|(key, cause)| (key.as_str(), cause)), cursor, filter.limit, Cause::clone);
    let grouped: usize = scan.causes.iter().map(|(_, cause)| cause.count).sum();
    Ok(Held { page, held: scan.held, complete: grouped == scan.held, read_at: scan.read_at.to_string() })
}
