//! Signed files, handed on as they were read, so that one instance can feed a fleet. Each reader verifies them itself.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, OnceLock},
    time::Duration,
};

use axum::{
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use bytes::Bytes;

use super::{
    Answer, ApiError, Call, Operation, WorkQueue,
    authorities::{named, snapshot_of},
    operation::NoQuery,
};
use crate::{
    context::Context,
    ids::Digest,
    trust::{Snapshot, make_delta},
};

pub fn operations() -> Vec<Operation> {
    let download = |path, name, summary, file: fn(&Call) -> Answer<File>| {
        let run = move |call: &Call| {
            call.query::<NoQuery>()?;
            Ok(file(call)?.answer(call))
        };
        Operation::raw(path, name, summary, Box::new(run)).in_queue(WorkQueue::Download).may_answer(&[304, 404])
    };
    vec![
        download("/v1/authorities/{id}/snapshot", "getSnapshot", "Download the signed snapshot in force", snapshot),
        download("/v1/authorities/{id}/delta", "getDelta", "Download the delta from the snapshot before", delta),
        download(
            "/v1/authorities/{id}/revocations",
            "getRevocations",
            "Download the signed revocation list",
            revocations,
        ),
    ]
}

fn snapshot(call: &Call) -> Answer<File> {
    let snapshot = snapshot_of(named(call)?)?;
    let edition = call.server.history.note(&call.id, snapshot);
    Ok(edition.whole.get_or_init(|| File::new(snapshot.file.clone())).clone())
}

fn delta(call: &Call) -> Answer<File> {
    let snapshot = snapshot_of(named(call)?)?;
    let edition = call.server.history.note(&call.id, snapshot);
    let make = || {
        let before = Snapshot::unverified(edition.before.clone()?).ok()?;
        Some(File::new(make_delta(&before, snapshot).ok()?.into()))
    };
    edition.delta.get_or_init(make).clone().ok_or_else(|| {
        ApiError::new(
            StatusCode::NOT_FOUND,
            "not_found",
            "this instance has seen no snapshot from which a delta leads to this one",
        )
        .recover("Download the whole snapshot.")
    })
}

fn revocations(call: &Call) -> Answer<File> {
    let list = named(call)?.revocations.as_deref().ok_or_else(|| {
        ApiError::new(StatusCode::NOT_FOUND, "not_found", "this instance holds no revocation list of this authority")
            .recover("Name one under `revocations` in its config.")
    })?;
    Ok(File::new(list.file.clone()))
}

#[derive(Clone)]
struct File {
    bytes: Bytes,
    /// Of the bytes. A snapshot's own digest would not do: renewing or cosigning leaves it as it is.
    tag: String,
}

impl File {
    fn new(bytes: Arc<[u8]>) -> Self {
        Self { tag: format!("\"{}\"", Digest::of(&bytes).hex()), bytes: Bytes::from_owner(bytes) }
    }

    fn answer(self, call: &Call) -> Response {
        let lists = call.head.headers.get_all(header::IF_NONE_MATCH).iter().filter_map(|value| value.to_str().ok());
        let mut held = lists.flat_map(|list| list.split(',')).map(|tag| tag.trim().trim_start_matches("W/"));
        let is_held = held.any(|tag| tag == self.tag || tag == "*");
        let headers = [(header::ETAG, self.tag.as_str()), (header::CACHE_CONTROL, "no-cache")];
        if is_held {
            return (StatusCode::NOT_MODIFIED, headers).into_response();
        }
        (headers, [(header::CONTENT_TYPE, "application/json")], self.bytes).into_response()
    }
}

/// Each authority's snapshot file, and the one before it.
#[derive(Clone, Default)]
pub struct History(Arc<Mutex<HashMap<String, Arc<Edition>>>>);

struct Edition {
    sequence: u64,
    file: Arc<[u8]>,
    before: Option<Arc<[u8]>>,
    whole: OnceLock<File>,
    delta: OnceLock<Option<File>>,
}

impl History {
    /// Notes each snapshot as it comes into force, whether or not anyone asks for it.
    pub fn follow(context: &Context) -> Self {
        let (history, live, stop) = (Self::default(), context.live.clone(), context.stop.clone());
        let noted = history.clone();
        context.runtime.spawn(async move {
            while !stop.is_raised() {
                for authority in live.load().policy.authorities() {
                    if let Some(snapshot) = &authority.snapshot {
                        noted.note(&authority.id, snapshot);
                    }
                }
                tokio::time::sleep(Duration::from_secs(1)).await;
            }
        });
        history
    }

    fn note(&self, authority: &str, snapshot: &Snapshot) -> Arc<Edition> {
        let mut editions = self.0.lock().unwrap();
        let (sequence, file) = (snapshot.manifest.sequence, snapshot.file.clone());
        let before = match editions.get(authority) {
            Some(last) if Arc::ptr_eq(&last.file, &file) => return last.clone(),
            Some(last) if last.sequence < sequence => Some(last.file.clone()),
            // The same snapshot with more signatures.
            Some(last) => last.before.clone(),
            None => None,
        };
        let edition = Arc::new(Edition { sequence, file, before, whole: OnceLock::new(), delta: OnceLock::new() });
        editions.insert(authority.to_owned(), edition.clone());
        edition
    }
}
