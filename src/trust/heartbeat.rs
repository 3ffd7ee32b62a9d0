//! The heartbeat: a small signed file by which a router knows that no newer snapshot or list is being kept from it.

use std::sync::Arc;

use arc_swap::ArcSwapOption;
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};

use super::{
    Cause, Envelope, FORMAT, Keyring, Refusal, Signer,
    envelope::{HEARTBEAT, expect_authority},
};
use crate::ids::Invalid;

pub const MAX_HEARTBEAT_BYTES: usize = 1 << 20;
/// How far a writer's clock may be ahead. One dated later would stay fresh for longer than `within`.
const MAX_AHEAD: SignedDuration = SignedDuration::from_secs(30);

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Heartbeat {
    pub format: u32,
    pub registry: String,
    pub created_at: Timestamp,
    /// The lowest that a router may go by.
    pub snapshot_sequence: u64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub revocations_sequence: Option<u64>,
}

impl Heartbeat {
    pub fn new(authority: &str, created_at: Timestamp, snapshot_sequence: u64, list_sequence: Option<u64>) -> Self {
        let registry = authority.to_owned();
        Self { format: FORMAT, registry, created_at, snapshot_sequence, revocations_sequence: list_sequence }
    }

    /// Checks no signature: for the writer, never for routing.
    pub fn unverified(file: &[u8]) -> Result<Self, Refusal> {
        Envelope::read(file)?.open(HEARTBEAT)
    }

    pub fn sign(&self, keys: &[impl Signer]) -> Result<Vec<u8>, Invalid> {
        Ok((Envelope::seal(HEARTBEAT, self, keys)?.to_json() + "\n").into_bytes())
    }

    /// Whoever may sign a revocation list may sign it: both can only stop events.
    fn verify(file: &[u8], authority: &str, keyring: &Keyring) -> Result<Self, Refusal> {
        let envelope = Envelope::read(file)?;
        if envelope.signers(&keyring.revocation_keys).is_empty() {
            envelope.quorum(keyring)?;
        }
        let heartbeat: Self = envelope.open(HEARTBEAT)?;
        expect_authority(&heartbeat.registry, authority).map(|()| heartbeat)
    }
}

/// An authority's newest verified heartbeat. Clones share it, so that a renewal needs no new policy.
#[derive(Clone, Debug, Default)]
pub struct NewestHeartbeat(Arc<ArcSwapOption<Heartbeat>>);

impl NewestHeartbeat {
    /// An older one is passed over without a word, since the nodes of a cache differ in age.
    pub(super) fn offer(&self, file: &[u8], authority: &str, keyring: &Keyring, now: Timestamp) -> Result<(), Refusal> {
        let offered = Heartbeat::verify(file, authority, keyring)?;
        if offered.created_at.duration_since(now) > MAX_AHEAD {
            return Err(Cause::Premature.because(format!(
                "it is dated {:.0}, and here it is {now:.0}: set the clocks right",
                offered.created_at
            )));
        }
        if self.get().is_none_or(|held| held.created_at <= offered.created_at) {
            self.0.store(Some(Arc::new(offered)));
        }
        Ok(())
    }

    pub fn get(&self) -> Option<Arc<Heartbeat>> {
        self.0.load_full()
    }
}

/// What the config's `heartbeat` asks of the files in force.
#[derive(Clone, Debug)]
pub struct HeartbeatRule {
    pub newest: NewestHeartbeat,
    pub within: SignedDuration,
    /// The sequences in force. The list's is None where the config names no list.
    pub snapshot_sequence: u64,
    pub list_sequence: Option<u64>,
}

impl HeartbeatRule {
    /// Why the files in force may have been replaced, as a clause.
    pub fn staleness(&self, authority: &str, now: Timestamp) -> Option<String> {
        let newest = self.newest.0.load();
        let Some(Heartbeat { created_at, snapshot_sequence, revocations_sequence, .. }) = newest.as_deref() else {
            return Some(format!("no heartbeat of {authority} is verified"));
        };
        let behind = |noun, wanted, held| {
            (held < wanted)
                .then(|| format!("the heartbeat of {authority} asks for {noun} {wanted}, and {held} is in force"))
        };
        if now.duration_since(*created_at) >= self.within {
            return Some(format!(
                "the newest heartbeat of {authority} is from {created_at:.0}, more than `within` ago"
            ));
        }
        behind("snapshot", *snapshot_sequence, self.snapshot_sequence)
            .or_else(|| behind("revocation list", (*revocations_sequence)?, self.list_sequence?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::trust::{PrivateKey, PublicKey};

    const AUTHORITY: &str = "urn:example:registry:shop";

    fn at(second: i64) -> Timestamp {
        Timestamp::from_second(1_790_000_000 + second).unwrap()
    }

    fn rule(snapshot_sequence: u64, list_sequence: Option<u64>) -> HeartbeatRule {
        let within = SignedDuration::from_secs(300);
        HeartbeatRule { newest: NewestHeartbeat::default(), within, snapshot_sequence, list_sequence }
    }

    #[test]
    fn trust_is_stale_without_a_fresh_heartbeat_or_below_its_sequences() {
        let [board, other, oncall] = [1, 2, 3].map(|seed| PrivateKey::from_seed(&[seed; 32]));
        let keyring = Keyring {
            keys: vec![board.public(), other.public()],
            threshold: 2,
            revocation_keys: vec![oncall.public()],
        };
        let (oncall, board) = (std::slice::from_ref(&oncall), std::slice::from_ref(&board));
        let rule = rule(7, Some(3));
        let offer = |second, snapshot, list, keys: &[PrivateKey]| {
            let file = Heartbeat::new(AUTHORITY, at(second), snapshot, list).sign(keys).unwrap();
            rule.newest.offer(&file, AUTHORITY, &keyring, at(100)).map_err(|refusal| refusal.cause)
        };
        let why = |second| rule.staleness(AUTHORITY, at(second)).unwrap_or_default();
        assert!(why(0).starts_with("no heartbeat"));
        assert_eq!(offer(0, 7, Some(3), board), Err(Cause::ThresholdNotMet));
        assert_eq!(offer(131, 7, Some(3), oncall), Err(Cause::Premature));
        assert_eq!(offer(0, 7, Some(3), oncall), Ok(()));
        assert_eq!(why(299), "");
        assert!(why(300).ends_with("more than `within` ago"));

        assert_eq!(offer(10, 8, Some(3), oncall), Ok(()));
        assert!(why(20).ends_with("asks for snapshot 8, and 7 is in force"));
        assert_eq!(offer(5, 7, Some(3), oncall), Ok(()));
        assert!(why(20).contains("snapshot 8"), "an older heartbeat does not take the newer one's place");
        assert_eq!(offer(11, 6, Some(4), oncall), Ok(()));
        assert!(why(20).ends_with("asks for revocation list 4, and 3 is in force"));
        assert_eq!(HeartbeatRule { list_sequence: None, ..rule.clone() }.staleness(AUTHORITY, at(20)), None);

        let foreign = Heartbeat::new("urn:other", at(12), 1, None).sign(oncall).unwrap();
        assert_eq!(rule.newest.offer(&foreign, AUTHORITY, &keyring, at(100)).unwrap_err().cause, Cause::WrongAuthority);
    }

    #[test]
    fn the_frozen_heartbeat_verifies() {
        let key = PublicKey::from_pem(include_bytes!("../../tests/frozen/heartbeat-1/oncall.pub")).unwrap();
        let keyring = Keyring { keys: Vec::new(), threshold: 1, revocation_keys: vec![key] };
        let file = include_bytes!("../../tests/frozen/heartbeat-1/heartbeat.json");
        let heartbeat = Heartbeat::verify(file, AUTHORITY, &keyring).unwrap();
        assert_eq!((heartbeat.snapshot_sequence, heartbeat.revocations_sequence), (7, Some(3)));
        assert_eq!(heartbeat.created_at, at(0));
    }
}
