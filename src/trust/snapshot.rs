//! Writing and reading snapshot files.

use std::sync::Arc;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use super::{
    Cause, Envelope, FieldNumber, Keyring, Manifest, Refusal, Signer, Snapshot,
    canonical::{Canonical, inexact_number},
    envelope::{MANIFEST, expect_authority, read_strictly},
};
use crate::{
    catalog::Content,
    ids::{Digest, Invalid, invalid, without_bom},
};

pub const MAX_SNAPSHOT_BYTES: usize = 256 << 20;

/// Where a signed file stands in its authority's series.
#[derive(Clone, Copy, Debug)]
pub struct Edition {
    pub sequence: u64,
    pub created_at: Timestamp,
    pub expires_at: Timestamp,
}

/// A snapshot file split in two, with nothing checked yet.
pub struct SnapshotFile<'a> {
    pub envelope: Envelope,
    pub(super) content: &'a RawValue,
}

impl<'a> SnapshotFile<'a> {
    pub fn read(file: &'a [u8]) -> Result<Self, Refusal> {
        #[derive(Deserialize)]
        #[serde(deny_unknown_fields)]
        struct Parts<'a> {
            #[serde(borrow)]
            manifest: &'a RawValue,
            #[serde(borrow)]
            content: &'a RawValue,
        }
        if file.len() > MAX_SNAPSHOT_BYTES {
            return Err(Refusal::too_large(MAX_SNAPSHOT_BYTES));
        }
        let parts: Parts<'_> =
            serde_json::from_slice(without_bom(file)).map_err(|error| match Envelope::read(file) {
                Ok(_) => Cause::WrongType.because("it is a bare envelope, such as a revocation list, and no snapshot"),
                Err(_) => Refusal::of_json("snapshot", &error),
            })?;
        Ok(Self { envelope: Envelope::read(parts.manifest.get().as_bytes())?, content: parts.content })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        join(&self.envelope, self.content.get())
    }

    /// The content, if it is what the manifest signs. It is read from the very bytes that were hashed.
    fn content(&self, manifest: &Manifest) -> Result<Content, Refusal> {
        let canonical = Canonical::read(self.content)?.text("");
        let digest = Digest::of(&canonical);
        if digest != manifest.digest {
            return Err(Cause::DigestMismatch.because(format!(
                "its content was altered after signing: it has the digest {digest}, and the manifest says {}",
                manifest.digest
            )));
        }
        let content: Content = read_strictly("its content", canonical.as_bytes())?;
        if content.concepts.len() != manifest.concept_count {
            return Err(Cause::Malformed.because(format!(
                "it holds {} concepts, and its `conceptCount` is {}",
                content.concepts.len(),
                manifest.concept_count
            )));
        }
        Ok(content)
    }
}

pub(super) fn join(envelope: &Envelope, content: &str) -> Vec<u8> {
    format!("{{\"manifest\":{},\n\"content\":{content}}}\n", envelope.to_json()).into_bytes()
}

/// The manifest in an envelope and its signers, if enough of the authority's keys signed it.
pub(super) fn verify_manifest(
    envelope: &Envelope,
    authority: &str,
    keyring: &Keyring,
) -> Result<(Manifest, Vec<String>), Refusal> {
    let signers = envelope.quorum(keyring)?;
    let manifest: Manifest = envelope.open(MANIFEST)?;
    expect_authority(&manifest.registry, authority)?;
    Ok((manifest, signers))
}

impl Snapshot {
    /// Checks signatures, authority and digest. Sequence and expiry are for `Accepted` to judge.
    pub fn verify(file: Arc<[u8]>, authority: &str, keyring: &Keyring) -> Result<Self, Refusal> {
        let parts = SnapshotFile::read(&file)?;
        let (manifest, signers) = verify_manifest(&parts.envelope, authority, keyring)?;
        Ok(Self { content: parts.content(&manifest)?, manifest, signers, file })
    }

    /// Checks the digest and no signature: for authors' tools, never for routing.
    pub fn unverified(file: Arc<[u8]>) -> Result<Self, Refusal> {
        let parts = SnapshotFile::read(&file)?;
        let manifest = parts.envelope.open(MANIFEST)?;
        Ok(Self { content: parts.content(&manifest)?, manifest, signers: Vec::new(), file })
    }

    /// Stands in for the snapshot that signing would give, for catalog tests and previews. It has no signers.
    pub fn unsigned(authority: &str, content: Content, now: Timestamp) -> Self {
        let edition = Edition { sequence: 0, created_at: now, expires_at: Timestamp::MAX };
        let manifest = manifest(authority, "unsigned", edition, &content, digest_of(&content));
        Self { manifest, content, signers: Vec::new(), file: Arc::default() }
    }
}

/// The digest that signing would give this content.
pub fn digest_of(content: &Content) -> Digest {
    Canonical::of(content).digest()
}

fn manifest(authority: &str, name: &str, edition: Edition, content: &Content, digest: Digest) -> Manifest {
    Manifest {
        format: content.lowest_format(),
        registry: authority.to_owned(),
        snapshot: name.to_owned(),
        sequence: edition.sequence,
        digest,
        created_at: edition.created_at,
        expires_at: edition.expires_at,
        concept_count: content.concepts.len(),
        retired_numbers: Vec::new(),
    }
}

/// Signs content into a file with one record on each line, and reads it back as a router would.
pub fn sign_snapshot(
    authority: &str,
    name: &str,
    edition: Edition,
    content: &Content,
    retired_numbers: Vec<FieldNumber>,
    keys: &[impl Signer],
) -> Result<Snapshot, Invalid> {
    exact_numbers(&content.concepts)?;
    exact_numbers(&content.mappings)?;
    exact_numbers(&content.links)?;
    exact_numbers(&content.wrappers)?;
    exact_numbers(&content.capabilities)?;
    let canonical = Canonical::of(content);
    let manifest = manifest(authority, name, edition, content, canonical.digest());
    let format = if retired_numbers.is_empty() { manifest.format } else { manifest.format.max(2) };
    let envelope = Envelope::seal(MANIFEST, &Manifest { format, retired_numbers, ..manifest }, keys)?;
    let file = join(&envelope, &canonical.text("\n"));
    let mut snapshot = Snapshot::unverified(file.into()).map_err(|refusal| Invalid::new(refusal.detail))?;
    snapshot.signers = envelope.signers(&keys.iter().map(Signer::public).collect::<Vec<_>>());
    Ok(snapshot)
}

fn exact_numbers<T: Serialize>(records: &[T]) -> Result<(), Invalid> {
    for record in records {
        let record = serde_json::to_value(record).expect("a record is JSON");
        if let Some(why) = inexact_number(&record) {
            return Err(invalid!("in the record {}, {why}", record["id"]));
        }
    }
    Ok(())
}
