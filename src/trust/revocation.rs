//! Writing and reading revocation lists.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{
    Cause, Edition, Envelope, FORMAT, Keyring, Refusal, Signer, SnapshotFile,
    envelope::{REVOCATIONS, expect_authority},
};
use crate::ids::Invalid;

pub const MAX_LIST_BYTES: usize = 16 << 20;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct RevocationList {
    pub format: u32,
    pub registry: String,
    pub sequence: u64,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
    pub revoked: Vec<Revoked>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Revoked {
    /// A record's id, a concept's id or a snapshot's digest.
    pub id: String,
    pub reason: String,
}

/// A list whose signatures have been checked.
#[derive(Debug)]
pub struct VerifiedList {
    pub list: RevocationList,
    pub signers: Vec<String>,
    /// Signed by the authority's `keys` at their threshold, so that what it omits is reinstated.
    pub has_quorum: bool,
    pub file: String,
}

fn envelope(file: &[u8]) -> Result<Envelope, Refusal> {
    Envelope::read(file).map_err(|refusal| match SnapshotFile::read(file) {
        Ok(_) => Cause::WrongType.because("it is a snapshot, and no revocation list"),
        Err(_) => refusal,
    })
}

impl RevocationList {
    pub fn new(authority: &str, edition: Edition, revoked: Vec<Revoked>) -> Self {
        let Edition { sequence, created_at, expires_at } = edition;
        Self { format: FORMAT, registry: authority.to_owned(), sequence, created_at, expires_at, revoked }
    }

    /// Checks no signature: for authors' tools, never for routing.
    pub fn unverified(file: &[u8]) -> Result<Self, Refusal> {
        envelope(file)?.open(REVOCATIONS)
    }

    pub fn sign(&self, keys: &[impl Signer]) -> Result<Vec<u8>, Invalid> {
        let file = Envelope::seal(REVOCATIONS, self, keys)?.to_json() + "\n";
        Self::unverified(file.as_bytes()).map_err(Invalid::new)?;
        Ok(file.into_bytes())
    }
}

impl VerifiedList {
    pub fn read(file: &[u8], authority: &str, keyring: &Keyring) -> Result<Self, Refusal> {
        let envelope = envelope(file)?;
        let mut signers = envelope.signers(&keyring.revocation_keys);
        let has_quorum = match envelope.quorum(keyring) {
            Ok(quorum) => {
                signers.extend(quorum);
                true
            }
            Err(refusal) if signers.is_empty() => return Err(refusal),
            Err(_) => false,
        };
        signers.sort();
        signers.dedup();
        let list: RevocationList = envelope.open(REVOCATIONS)?;
        expect_authority(&list.registry, authority)?;
        Ok(Self { list, signers, has_quorum, file: envelope.to_json() })
    }

    pub fn edition(&self) -> Edition {
        Edition { sequence: self.list.sequence, created_at: self.list.created_at, expires_at: self.list.expires_at }
    }
}
