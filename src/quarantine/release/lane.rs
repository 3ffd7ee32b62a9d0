//! One partition of the quarantine, as its owner knows it.

use std::time::{Duration, Instant};

use super::pass::Pass;
use crate::{
    holding::index::{Cause, EntryPlace, Index},
    ids::Reason,
    kafka::Partition,
};

/// The rest between tries of what a schema registry may explain, and what each such entry adds to it.
/// That keeps the tries to about a hundredth of a core.
const RETRY_REST: (Duration, Duration) = (Duration::from_secs(5), Duration::from_millis(2));

pub struct Lane {
    pub partition: Partition,
    pub index: Index,
    /// All before this offset is in the index.
    pub position: i64,
    /// All before this offset has been decided under the policy in force.
    pub decided_to: i64,
    /// Whether there may be entries to decide that no pass has taken on.
    pub is_due: bool,
    pub stage: Stage,
    /// When to try the schema registries' reasons again.
    pub retry_at: Instant,
    /// After a failure it rests until then.
    pub rests_until: Instant,
    pub failures: u32,
}

pub enum Stage {
    Following,
    /// Up to this high watermark, so that it knows of every tombstone that has been written.
    CatchingUp(i64),
    Releasing(Box<Pass>),
}

impl Lane {
    pub fn new(partition: Partition) -> Self {
        let now = Instant::now();
        Self {
            partition,
            index: Index::default(),
            position: 0,
            decided_to: 0,
            is_due: true,
            stage: Stage::Following,
            retry_at: now,
            rests_until: now,
            failures: 0,
        }
    }

    pub fn is_settled(&self) -> bool {
        !self.is_due && matches!(self.stage, Stage::Following)
    }

    /// Gives up its pass. The next one starts again from the earliest entry.
    pub fn start_over(&mut self) {
        (self.stage, self.is_due) = (Stage::Following, true);
    }

    pub fn wants_retry(&self, now: Instant) -> bool {
        now >= self.retry_at && self.index.causes().any(rests_on_registry)
    }

    pub fn put_off_retry(&mut self) {
        let entries: usize =
            self.index.causes().filter(|cause| rests_on_registry(cause)).map(|cause| cause.entries).sum();
        self.retry_at = Instant::now() + RETRY_REST.0 + RETRY_REST.1 * entries as u32;
    }

    /// The entries to decide under the policy that `held_by` names.
    pub fn due(&self, held_by: &str, with_retries: bool) -> Vec<EntryPlace> {
        let is_retried = |cause: &Cause| with_retries && rests_on_registry(cause);
        if !self.index.causes().any(|cause| cause.held_by != held_by || is_retried(cause)) {
            return Vec::new();
        }
        self.index.in_source_order(&|slot, cause| {
            is_retried(cause) || (slot.offset >= self.decided_to && cause.held_by != held_by)
        })
    }
}

/// Whether a change in a registry, of which nobody tells us, can end it.
fn rests_on_registry(cause: &Cause) -> bool {
    use Reason::*;
    matches!(cause.reason, Some(SchemaRegistryUnavailable | SchemaUnknown | SchemaMismatch | SchemaNotAllowed))
}
