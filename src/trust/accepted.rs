//! What a router has accepted of one authority, and the rules by which a file takes its place.

use std::{cmp::Ordering, collections::BTreeMap, sync::Arc};

use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Authority, Cause, Edition, FORMAT, HeartbeatRule, Keyring, Refusal, Revocations, Scope, Snapshot, delta::Delta,
    heartbeat::NewestHeartbeat, revocation::VerifiedList, snapshot::verify_manifest,
};

/// Cheap to clone, so that a change can be tried and dropped.
#[derive(Clone, Debug)]
pub struct Accepted {
    pub id: String,
    pub keyring: Keyring,
    pub snapshot: Option<Arc<Snapshot>>,
    list: Option<Arc<VerifiedList>>,
    /// The newest list that had a quorum. Only a newer one reinstates, also once a revocation key is replaced.
    quorum_list: Option<Arc<VerifiedList>>,
    /// Every entry accepted since, with its reason.
    binding: Arc<BTreeMap<String, String>>,
    heartbeat: NewestHeartbeat,
}

/// What has to outlast a restart of an authority's revocations.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct KeptRevocations {
    pub format: u32,
    pub list: Option<String>,
    pub quorum_list: Option<String>,
    pub binding: BTreeMap<String, String>,
}

impl Accepted {
    pub fn nothing(id: &str, keyring: Keyring) -> Self {
        let (snapshot, list, quorum_list, binding, heartbeat) = Default::default();
        Self { id: id.to_owned(), keyring, snapshot, list, quorum_list, binding, heartbeat }
    }

    /// Takes a snapshot file if it may replace the one in force. False if it is that one.
    pub fn offer_snapshot(&mut self, file: Arc<[u8]>, now: Timestamp) -> Result<bool, Refusal> {
        if self.snapshot.as_ref().is_some_and(|held| held.file == file) {
            return Ok(false);
        }
        let offered = Snapshot::verify(file, &self.id, &self.keyring)?;
        if let Some(held) = &self.snapshot {
            let is_same = held.manifest == offered.manifest;
            may_follow(held.manifest.edition(), offered.manifest.edition(), is_same, now)?;
            // A copy with more signatures is kept, so that it still counts once the old key is gone.
            if is_same && !includes(&offered.signers, &held.signers) {
                return Ok(false);
            }
        }
        self.snapshot = Some(Arc::new(offered));
        Ok(true)
    }

    /// Takes a delta that leads from the snapshot in force to a newer one. False for any other that is genuine.
    pub fn offer_delta(&mut self, file: &[u8], now: Timestamp) -> Result<bool, Refusal> {
        let delta = Delta::read(file)?;
        let (manifest, _) = verify_manifest(&delta.envelope()?, &self.id, &self.keyring)?;
        match &self.snapshot {
            Some(held) if held.manifest.digest == delta.base && held.manifest != manifest => {
                self.offer_snapshot(delta.apply(held)?.into(), now)
            }
            _ => Ok(false),
        }
    }

    /// Takes a revocation list if it may replace the one in force. False if it is that one.
    pub fn offer_revocations(&mut self, file: &[u8], now: Timestamp) -> Result<bool, Refusal> {
        let offered = Arc::new(VerifiedList::read(file, &self.id, &self.keyring)?);
        if let Some(held) = &self.list {
            let is_same = held.list == offered.list;
            may_follow(held.edition(), offered.edition(), is_same, now)?;
            if is_same && (held.file == offered.file || !includes(&offered.signers, &held.signers)) {
                return Ok(false);
            }
        } else if let Some(floor) = &self.quorum_list {
            may_follow(floor.edition(), offered.edition(), floor.list == offered.list, now)?;
        }
        if offered.has_quorum {
            if self.quorum_list.as_ref().is_none_or(|floor| floor.list.sequence < offered.list.sequence) {
                self.binding = Arc::default();
            }
            self.quorum_list = Some(offered.clone());
        }
        let entries = offered.list.revoked.iter().map(|entry| (entry.id.clone(), entry.reason.clone()));
        Arc::make_mut(&mut self.binding).extend(entries);
        self.list = Some(offered);
        Ok(true)
    }

    /// Takes a heartbeat, for every clone of this and every policy that was made of one.
    pub fn offer_heartbeat(&self, file: &[u8], now: Timestamp) -> Result<(), Refusal> {
        self.heartbeat.offer(file, &self.id, &self.keyring, now)
    }

    pub fn list_edition(&self) -> Option<Edition> {
        self.list.as_ref().map(|list| list.edition())
    }

    /// The ids that bind although the list in force omits them.
    pub fn still_binding(&self) -> Vec<&str> {
        let listed: std::collections::BTreeSet<_> =
            self.list.iter().flat_map(|held| &held.list.revoked).map(|entry| entry.id.as_str()).collect();
        self.binding.keys().map(String::as_str).filter(|id| !listed.contains(id)).collect()
    }

    pub fn kept_revocations(&self) -> KeptRevocations {
        KeptRevocations {
            format: FORMAT,
            list: self.list.as_ref().map(|list| list.file.clone()),
            quorum_list: self.quorum_list.as_ref().map(|list| list.file.clone()),
            binding: (*self.binding).clone(),
        }
    }

    /// Lists count only while they verify under today's keys. Their entries bind either way.
    pub fn restore_revocations(&mut self, kept: KeptRevocations) -> Result<(), Refusal> {
        if kept.format != FORMAT {
            return Err(Cause::FormatUnknown.because(format!("it has format {}: upgrade semroute", kept.format)));
        }
        let verified = |file: Option<String>| match file
            .map(|file| VerifiedList::read(file.as_bytes(), &self.id, &self.keyring))
        {
            Some(Ok(list)) => Ok(Some(Arc::new(list))),
            Some(Err(refusal)) if !refusal.is_about_keys() => Err(refusal),
            _ => Ok(None),
        };
        let (list, quorum_list) = (verified(kept.list)?, verified(kept.quorum_list)?);
        self.list = list;
        self.quorum_list = quorum_list.filter(|list| list.has_quorum);
        self.binding = Arc::new(kept.binding);
        Ok(())
    }

    pub fn revocations(&self) -> Option<Revocations> {
        self.list.as_ref().map(|held| Revocations {
            sequence: held.list.sequence,
            created_at: held.list.created_at,
            expires_at: held.list.expires_at,
            signers: held.signers.clone(),
            revoked: (*self.binding).clone(),
            file: held.file.as_bytes().into(),
        })
    }

    /// What a policy is compiled from. `needs_list` says whether the config names a revocation list.
    pub fn authority(&self, scope: Scope, needs_list: bool) -> Authority {
        let revocations = self.revocations().filter(|_| needs_list).map(Arc::new);
        let snapshot = self.snapshot.clone().filter(|_| !needs_list || revocations.is_some());
        Authority {
            id: self.id.clone(),
            scope,
            keyring: self.keyring.clone(),
            snapshot,
            revocations,
            heartbeat: None,
            probation: None,
        }
    }

    /// Adds to what `authority` gave, where the config asks for a heartbeat that is no older than `within`.
    pub fn with_heartbeat(&self, authority: Authority, within: Option<SignedDuration>) -> Authority {
        let heartbeat = within.zip(authority.snapshot.as_ref()).map(|(within, snapshot)| HeartbeatRule {
            newest: self.heartbeat.clone(),
            within,
            snapshot_sequence: snapshot.manifest.sequence,
            list_sequence: authority.revocations.as_ref().map(|list| list.sequence),
        });
        Authority { heartbeat, ..authority }
    }
}

fn includes(all: &[String], some: &[String]) -> bool {
    some.iter().all(|id| all.contains(id))
}

/// An expired file never replaces a fresh one. Where there is no fresh one, each route's risk judges its age.
fn may_follow(held: Edition, offered: Edition, is_same: bool, now: Timestamp) -> Result<(), Refusal> {
    match offered.sequence.cmp(&held.sequence) {
        Ordering::Less => Err(Cause::Rollback.because(format!(
            "its sequence is {}, and {} was already accepted: sign again with the newest file as `--previous`",
            offered.sequence, held.sequence
        ))),
        Ordering::Equal if !is_same => Err(Cause::SequenceConflict.because(format!(
            "another file with sequence {} was already accepted: sign again with that one as `--previous`",
            held.sequence
        ))),
        Ordering::Greater if offered.expires_at <= now && now < held.expires_at => {
            Err(Cause::Expired.because(format!("it expired at {}: sign it again", offered.expires_at)))
        }
        _ => Ok(()),
    }
}
