//! How far an authority is trusted: for which events, until when, and which records it has revoked.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use super::Risk;
use crate::{
    ids::Pattern,
    trust::{Authority, HeartbeatRule, Revocations},
};

pub struct AuthorityTrust {
    id: String,
    /// The digest of the authority's snapshot, as `semanticsnapshot` gives it.
    pub digest: String,
    types: Vec<Pattern>,
    topics: Vec<Pattern>,
    expires_at: Timestamp,
    stale_at: Timestamp,
    revocations: Option<Arc<Revocations>>,
    heartbeat: Option<HeartbeatRule>,
}

impl AuthorityTrust {
    pub(super) fn new(authority: &Authority, stale_for: SignedDuration) -> Self {
        let manifest = authority.snapshot.as_ref().map(|snapshot| &snapshot.manifest);
        let expires_at = manifest.map_or(Timestamp::MIN, |manifest| manifest.expires_at);
        Self {
            id: authority.id.clone(),
            digest: manifest.map(|manifest| manifest.digest.to_string()).unwrap_or_default(),
            types: authority.scope.types.clone(),
            topics: authority.scope.topics.clone(),
            expires_at,
            stale_at: expires_at.checked_add(stale_for).unwrap_or(Timestamp::MAX),
            revocations: authority.revocations.clone(),
            heartbeat: authority.heartbeat.clone(),
        }
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// Whether its records have force on such an event.
    pub fn covers(&self, event_type: &str, topic: &str) -> bool {
        Pattern::any_matches(&self.types, event_type) && Pattern::any_matches(&self.topics, topic)
    }

    /// The reason that its list gives for this very entry.
    pub(super) fn revocation_of(&self, entry: &str) -> Option<&str> {
        self.revocations.as_ref()?.revoked.get(entry).map(String::as_str)
    }

    /// Why a record or concept of its snapshot is revoked: by itself, or with the whole snapshot.
    pub fn revokes(&self, id: &str) -> Option<&str> {
        self.revocations.as_ref().filter(|list| !list.revoked.is_empty())?;
        [id, &format!("{}#{id}", self.id), &self.digest].into_iter().find_map(|entry| self.revocation_of(entry))
    }

    pub fn is_snapshot_revoked(&self) -> bool {
        self.revocation_of(&self.digest).is_some()
    }

    /// Why it is not fresh enough for this risk, as a clause.
    pub fn staleness(&self, risk: Risk, now: Timestamp) -> Option<String> {
        let Self { id, expires_at, .. } = self;
        match (risk, &self.revocations) {
            (Risk::ReadOnly, _) if now >= self.stale_at => {
                Some(format!("the snapshot of {id} expired at {expires_at}, more than `staleFor` ago"))
            }
            (Risk::ReadOnly, _) => None,
            _ if now >= *expires_at => Some(format!("the snapshot of {id} expired at {expires_at}")),
            (Risk::Destructive, None) => Some(format!("the config names no `revocations` for {id}")),
            (Risk::Destructive, Some(list)) if now >= list.expires_at => {
                Some(format!("the revocation list of {id} expired at {}", list.expires_at))
            }
            _ => self.heartbeat.as_ref()?.staleness(id, now),
        }
    }

    pub fn has_expired(&self, now: Timestamp) -> bool {
        now >= self.expires_at
    }
}
