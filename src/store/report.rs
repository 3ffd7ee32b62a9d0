//! Tells the log, the metrics and the audit topic what became of each file, and warns before one expires.

use std::{
    collections::HashMap,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::{
    catalog::Diagnostic,
    config::AuthorityConfig,
    telemetry::{
        AuditEvent, Auditor,
        trust::{RefusedFile, TRUST, forget_file, set_refusal},
    },
    trust::{Accepted, Authority, Cause, Edition, Refusal},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum FileKind {
    Snapshot,
    Delta,
    Revocations,
    Heartbeat,
}

impl FileKind {
    fn code(self) -> &'static str {
        match self {
            Self::Snapshot => "snapshot",
            Self::Delta => "delta",
            Self::Revocations => "revocations",
            Self::Heartbeat => "heartbeat",
        }
    }

    pub fn noun(self) -> &'static str {
        if self == Self::Revocations { "revocation list" } else { self.code() }
    }
}

/// What became of one file.
#[derive(Clone, Debug)]
pub struct FileOutcome {
    pub authority: String,
    pub kind: FileKind,
    pub source: String,
    /// What is now in force, or none if the file changed nothing.
    pub result: Result<Option<Value>, Refusal>,
}

impl FileOutcome {
    pub fn new(accepted: &Accepted, kind: FileKind, source: String, result: Result<bool, Refusal>) -> Self {
        let result = result.map(|is_change| is_change.then(|| facts(accepted, kind)).flatten());
        Self { authority: accepted.id.clone(), kind, source, result }
    }

    pub fn is_change(&self) -> bool {
        matches!(self.result, Ok(Some(_)))
    }

    /// A file that is out of reach may be so only from here, and a delta is only a short cut.
    pub fn diagnose(&self) -> Option<Diagnostic> {
        let refusal = self.result.as_ref().err()?;
        let error = Diagnostic::error(&self.source, format!("a router refuses this {}: {refusal}", self.kind.noun()));
        Some(if refusal.cause == Cause::Unreadable || self.kind == FileKind::Delta { error.warning() } else { error })
    }

    pub fn report(&self, auditor: &Auditor) {
        let Self { authority, kind, source, result } = self;
        let (file, noun) = (kind.code(), kind.noun());
        let refused = |Refusal { cause, detail }: &Refusal| {
            let (source, detail) = (source.clone(), detail.clone());
            RefusedFile { file, source, reason: cause.code(), detail, since: Timestamp::now() }
        };
        set_refusal(authority, file, result.as_ref().err().map(refused));
        let (outcome, mut data) = match result {
            Ok(None) => return,
            Ok(Some(facts)) => {
                let (sequence, digest) = (facts["sequence"].as_u64(), facts["digest"].as_str());
                tracing::info!(authority, source, sequence, digest, "{noun} accepted");
                if let Some(ids) = facts["stillBinding"].as_array().filter(|ids| !ids.is_empty()) {
                    let count = ids.len();
                    tracing::warn!(authority, count, "the list omits entries that still bind: only `keys` reinstate");
                }
                ("accepted", facts.clone())
            }
            Err(Refusal { cause, detail }) => {
                tracing::warn!(authority, source, reason = cause.code(), "{noun} refused: {detail}");
                TRUST.refusals.with_label_values(&[authority, file, cause.code()]).inc();
                ("refused", json!({"reason": cause.code(), "detail": detail}))
            }
        };
        TRUST.reloads.with_label_values(&[file, outcome]).inc();
        data["authority"] = json!(authority);
        data["file"] = json!(file);
        data["source"] = json!(source);
        let kind = match (kind, result.is_ok()) {
            (FileKind::Revocations, true) => "revocations.accepted",
            (FileKind::Revocations, false) => "revocations.refused",
            (FileKind::Heartbeat, _) => "heartbeat.refused",
            (_, true) => "snapshot.accepted",
            (_, false) => "snapshot.refused",
        };
        auditor.record(AuditEvent { kind, subject: authority.clone(), data });
    }
}

fn facts(accepted: &Accepted, kind: FileKind) -> Option<Value> {
    if kind == FileKind::Revocations {
        let list = accepted.revocations()?;
        return Some(json!({
            "sequence": list.sequence,
            "expiresAt": list.expires_at,
            "signers": list.signers,
            "revokedCount": list.revoked.len(),
            "stillBinding": accepted.still_binding().iter().take(100).collect::<Vec<_>>(),
        }));
    }
    let snapshot = accepted.snapshot.as_ref()?;
    Some(json!({
        "sequence": snapshot.manifest.sequence,
        "expiresAt": snapshot.manifest.expires_at,
        "signers": snapshot.signers,
        "snapshot": snapshot.manifest.snapshot,
        "digest": snapshot.manifest.digest,
    }))
}

pub fn edition(accepted: &Accepted, kind: FileKind) -> Option<Edition> {
    match kind {
        FileKind::Revocations => accepted.list_edition(),
        _ => accepted.snapshot.as_ref().map(|snapshot| snapshot.manifest.edition()),
    }
}

/// The kinds of file that an authority cannot route without.
pub fn needed(authority: &AuthorityConfig) -> impl Iterator<Item = FileKind> + use<> {
    [FileKind::Snapshot].into_iter().chain(authority.revocations.is_some().then_some(FileKind::Revocations))
}

/// Drops the metrics and refusals of an authority's files that the config now has no more.
pub fn forget_removed_files(before: &AuthorityConfig, now: Option<&AuthorityConfig>) {
    let is_named = |kind| match kind {
        FileKind::Snapshot => now.is_some(),
        FileKind::Delta => now.is_some_and(|now| now.delta.is_some()),
        FileKind::Revocations => now.is_some_and(|now| now.revocations.is_some()),
        FileKind::Heartbeat => now.is_some_and(|now| now.heartbeat.is_some()),
    };
    let kinds = [FileKind::Snapshot, FileKind::Delta, FileKind::Revocations, FileKind::Heartbeat];
    kinds.into_iter().filter(|kind| !is_named(*kind)).for_each(|kind| forget_file(&before.id, kind.code()));
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Age {
    Missing,
    Fresh,
    /// In the last quarter of its life.
    Expiring,
    Expired,
}

impl Age {
    fn of(edition: Option<Edition>, now: Timestamp) -> Self {
        let Some(Edition { created_at, expires_at, .. }) = edition else { return Self::Missing };
        match expires_at.duration_since(now) {
            left if !left.is_positive() => Self::Expired,
            left if left < expires_at.duration_since(created_at) / 4 => Self::Expiring,
            _ => Self::Fresh,
        }
    }
}

/// Sets the gauge, and tells the log when a heartbeat fails and when it is back.
pub fn watch_heartbeat(authority: &Authority) {
    if authority.heartbeat.is_none() {
        return;
    }
    let (id, staleness) = (&authority.id, authority.heartbeat_staleness(Timestamp::now()));
    let gauge = TRUST.heartbeat_stale.with_label_values(&[id]);
    match (gauge.get() == 1, &staleness) {
        (false, Some(why)) => tracing::warn!(authority = id, "{why}, so only read-only routes are served"),
        (true, None) => tracing::info!(authority = id, "the heartbeat vouches for the files in force again"),
        _ => {}
    }
    gauge.set(staleness.is_some().into());
}

/// Sets the gauges, and warns when a file's age changes and every hour after.
#[derive(Default)]
pub struct ExpiryWatch(HashMap<(String, FileKind), (Age, Instant)>);

impl ExpiryWatch {
    pub fn look(&mut self, accepted: &Accepted, kind: FileKind) {
        let (now, edition, authority) = (Timestamp::now(), edition(accepted, kind), &accepted.id);
        let labels = [authority, kind.code()];
        let (sequence, expires_at) = edition.map_or((0, now), |edition| (edition.sequence, edition.expires_at));
        TRUST.sequence.with_label_values(&labels).set(sequence.try_into().unwrap_or(i64::MAX));
        TRUST.expiry.with_label_values(&labels).set(expires_at.duration_since(now).as_secs());

        let age = Age::of(edition, now);
        let last = self.0.entry((authority.clone(), kind)).or_insert((Age::Fresh, Instant::now()));
        if last.0 == age && last.1.elapsed() < Duration::from_hours(1) {
            return;
        }
        *last = (age, Instant::now());
        let noun = kind.noun();
        let (routes, mend) = match kind {
            FileKind::Revocations => ("a destructive route", "renew it with `semroute revoke`"),
            _ => ("a state-changing or destructive route", "sign the catalog again"),
        };
        let waiting = format!(
            "an event that {routes} takes waits for up to `waitFor`, for its read-only routes too, \
             and holds up its partition"
        );
        match age {
            Age::Fresh => {}
            Age::Missing => tracing::error!(authority, "there is no verified {noun}: nothing of this authority routes"),
            Age::Expiring => {
                tracing::warn!(authority, "the {noun} expires at {expires_at}, and then {waiting}: {mend}");
            }
            Age::Expired => tracing::warn!(authority, "the {noun} expired at {expires_at}, so {waiting}: {mend}"),
        }
    }
}
