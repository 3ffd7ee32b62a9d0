//! How long each cause of waiting has lasted.
//!
//! That other events pass says nothing about a cause. So the first record that waited for it is kept as a witness,
//! and the cause ends when that record no longer waits.

use std::time::{Duration, Instant};

use crate::{
    decision::Decision,
    ids::Reason,
    record::{OwnedRecord, Record},
};

pub struct WaitBudget {
    /// None waits for ever.
    limit: Option<Duration>,
    causes: Vec<Cause>,
}

struct Cause {
    reason: Reason,
    /// Whose trust is stale. A registry's trouble is told apart by the witness's topic alone.
    authority: String,
    witness: OwnedRecord,
    since: Instant,
    is_spent: bool,
}

#[derive(PartialEq, Eq)]
pub enum Waited {
    TooBriefly,
    /// The first event of its cause for which the wait is over.
    JustTooLong,
    TooLong,
}

impl WaitBudget {
    pub fn new(limit: Option<Duration>) -> Self {
        Self { limit, causes: Vec::new() }
    }

    /// Judges a decision of `record` that waits for `reason`.
    pub fn judge(&mut self, record: &Record<'_>, decision: &Decision<'_>, reason: Reason, now: Instant) -> Waited {
        let Some(limit) = self.limit else { return Waited::TooBriefly };
        let mapping = decision.meaning.filter(|_| reason == Reason::RegistryStale).map(|meaning| meaning.mapping);
        let authority = mapping.and_then(|mapping| mapping.rsplit_once('#')).map_or("", |(authority, _)| authority);
        let is_this = |cause: &Cause| {
            cause.reason == reason && cause.authority == authority && cause.witness.topic == record.topic
        };
        let place = self.causes.iter().position(is_this).unwrap_or_else(|| {
            let (authority, witness) = (authority.to_owned(), record.to_owned_record());
            self.causes.push(Cause { reason, authority, witness, since: now, is_spent: false });
            self.causes.len() - 1
        });
        let cause = &mut self.causes[place];
        match now.saturating_duration_since(cause.since) < limit {
            true => Waited::TooBriefly,
            false if std::mem::replace(&mut cause.is_spent, true) => Waited::TooLong,
            false => Waited::JustTooLong,
        }
    }

    /// Ends the causes whose witness does not wait any more.
    pub fn review(&mut self, still_waits: impl Fn(&Record<'_>, Reason) -> bool) {
        self.causes.retain(|cause| still_waits(&cause.witness.view(), cause.reason));
    }
}
