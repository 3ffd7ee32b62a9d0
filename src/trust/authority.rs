use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::FieldNumber;
use super::{Edition, HeartbeatRule, Keyring, Probation};
use crate::{
    catalog::Content,
    ids::{Digest, Pattern},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Manifest {
    pub format: u32,
    pub registry: String,
    pub snapshot: String,
    pub sequence: u64,
    pub digest: Digest,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub concept_count: usize,
    /// The field numbers that earlier snapshots had and this one lacks, so that `sign` can keep them from a new use.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub retired_numbers: Vec<FieldNumber>,
}

impl Manifest {
    pub fn edition(&self) -> Edition {
        Edition { sequence: self.sequence, created_at: self.created_at, expires_at: self.expires_at }
    }
}

/// A snapshot whose signatures and digest have been checked.
#[derive(Debug)]
pub struct Snapshot {
    pub manifest: Manifest,
    pub content: Content,
    /// The ids of the trusted keys that signed it.
    pub signers: Vec<String>,
    /// The file as it was read, to hand on to others.
    pub file: Arc<[u8]>,
}

/// The revocations in force: the newest list, and the entries of earlier ones that still bind.
#[derive(Clone, Debug, Default)]
pub struct Revocations {
    pub sequence: u64,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub signers: Vec<String>,
    /// The reason for each record id, concept id and snapshot digest.
    pub revoked: BTreeMap<String, String>,
    /// The newest list as it was signed, to hand on to others.
    pub file: Arc<[u8]>,
}

/// How far the operator believes an authority. Defaults are filled in and prefixes expanded.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Scope {
    pub defines: Vec<Pattern>,
    pub maps_to: Vec<Pattern>,
    pub types: Vec<Pattern>,
    pub topics: Vec<Pattern>,
}

impl Scope {
    pub fn everything() -> Self {
        let all = || vec![Pattern::from("*")];
        Self { defines: all(), maps_to: all(), types: all(), topics: all() }
    }
}

/// An authority, with what is in force of it.
#[derive(Clone, Debug)]
pub struct Authority {
    pub id: String,
    pub scope: Scope,
    pub keyring: Keyring,
    /// None without a verified snapshot, or without a verified copy of a configured revocation list.
    pub snapshot: Option<Arc<Snapshot>>,
    /// None where the config names no list.
    pub revocations: Option<Arc<Revocations>>,
    /// None where the config asks for none, and without a snapshot.
    pub heartbeat: Option<HeartbeatRule>,
    /// None without one, and where its history is not known.
    pub probation: Option<Arc<Probation>>,
}

impl Authority {
    /// False while no verified snapshot is in force. Nobody then knows what the authority says of an event.
    pub fn is_verified(&self) -> bool {
        self.snapshot.is_some()
    }

    /// Why its heartbeat does not vouch for the files in force, as a clause.
    pub fn heartbeat_staleness(&self, now: Timestamp) -> Option<String> {
        self.heartbeat.as_ref()?.staleness(&self.id, now)
    }

    /// The reason for which the snapshot in force is revoked as a whole, if it is.
    pub fn snapshot_revocation(&self) -> Option<&str> {
        let digest = self.snapshot.as_ref()?.manifest.digest.to_string();
        self.revocations.as_ref()?.revoked.get(&digest).map(String::as_str)
    }

    /// Believed in everything, with a fresh and empty revocation list: for catalog tests.
    pub fn believed(snapshot: Snapshot) -> Self {
        let revocations = Revocations { expires_at: Timestamp::MAX, ..Revocations::default() };
        Self {
            id: snapshot.manifest.registry.clone(),
            scope: Scope::everything(),
            keyring: Keyring::default(),
            snapshot: Some(Arc::new(snapshot)),
            revocations: Some(Arc::new(revocations)),
            heartbeat: None,
            probation: None,
        }
    }
}
