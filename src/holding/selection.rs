//! The entries that a discard is about, counted for its question and its audit event.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::json;

use super::{Filter, Held, add};
use crate::{
    kafka,
    telemetry::AuditEvent,
    topics::{Topics, write_audit},
};

/// An audit event names this many origins.
pub const MAX_NAMED: usize = 1000;

#[derive(Default)]
pub struct Selection {
    pub reasons: BTreeMap<String, u64>,
    /// Of the holding topic.
    pub partitions: BTreeSet<i32>,
    /// The latest timestamp of any, in milliseconds.
    pub newest: i64,
    origins: Vec<String>,
}

impl Selection {
    pub fn note(&mut self, held: &Held<'_>) {
        add(&mut self.reasons, held.entry.reason, 1);
        self.partitions.insert(held.partition);
        self.newest = self.newest.max(held.written_at.as_millisecond());
        self.origins.extend((self.origins.len() < MAX_NAMED).then(|| held.entry.record.origin().text()));
    }

    pub fn count(&self) -> u64 {
        self.reasons.values().sum()
    }

    /// Call it first, so that nothing is discarded without an audit event.
    pub fn audit(
        &self,
        topics: &Topics,
        (kind, topic): (&'static str, &str),
        filter: &Filter,
        user: Option<&str>,
    ) -> kafka::Result<()> {
        let data = json!({
            "discarded": self.count(), "reasons": self.reasons, "origins": self.origins, "filter": filter, "user": user,
        });
        write_audit(topics, vec![AuditEvent { kind, subject: topic.to_owned(), data }])
    }
}
