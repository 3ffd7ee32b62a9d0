//! Signed snapshots and revocation lists, and how far each authority is believed.

mod accepted;
mod authority;
mod canonical;
mod contract;
mod delta;
mod envelope;
mod heartbeat;
mod key;
mod meaning;
mod numbers;
mod probation;
mod refusal;
mod revocation;
mod snapshot;

pub use accepted::Accepted;
pub use authority::{Authority, Manifest, Revocations, Scope, Snapshot};
pub use contract::breaking_changes;
pub use delta::{MAX_DELTA_BYTES, make_delta};
pub use envelope::Envelope;
pub use heartbeat::{Heartbeat, HeartbeatRule, MAX_HEARTBEAT_BYTES};
pub use key::{Keyring, PrivateKey, PublicKey, Signer};
pub use meaning::{broken_promises, tolerated_breaks};
pub use numbers::{FieldNumber, retired_numbers};
pub use probation::{History, Outline, Print, Probation, RecordKind, Rules, Stage};
pub use refusal::{Cause, Refusal};
pub use revocation::{MAX_LIST_BYTES, RevocationList, Revoked};
pub use snapshot::{Edition, MAX_SNAPSHOT_BYTES, SnapshotFile, digest_of, sign_snapshot};

/// The one format of revocation lists and heartbeats so far.
const FORMAT: u32 = 1;

/// Reads bytes as each kind of signed file, as far as that goes without a key. For fuzzing: it must never panic.
#[cfg(any(test, feature = "fuzz"))]
pub fn read_signed(bytes: &[u8]) {
    let _ = Envelope::read(bytes);
    let _ = RevocationList::unverified(bytes);
    let _ = Heartbeat::unverified(bytes);
    let _ = Snapshot::unverified(bytes.into());
    let _ = delta::Delta::read(bytes);
}

#[cfg(test)]
mod tests;
