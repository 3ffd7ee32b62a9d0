//! The state folder: the files that a router has accepted, so that a restart needs no network and cannot be rolled back.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow};
use jiff::Timestamp;

use super::{read_limited, report::FileKind, write_atomically};
use crate::{
    ids::Digest,
    trust::{Accepted, Cause, Keyring, MAX_SNAPSHOT_BYTES, Refusal},
};

#[derive(Clone)]
pub struct StateFolder(pub PathBuf);

impl StateFolder {
    fn file(&self, authority: &str, kind: FileKind) -> PathBuf {
        let name = if kind == FileKind::Revocations { "revocations.json" } else { "snapshot.json" };
        self.folder_of(authority).join(name)
    }

    pub fn folder_of(&self, authority: &str) -> PathBuf {
        self.0.join("authorities").join(&Digest::of(authority).hex()[..32])
    }

    pub fn check_writable(&self) -> anyhow::Result<()> {
        let folder = self.0.join("authorities");
        std::fs::create_dir_all(&folder).and_then(|()| tempfile::tempfile_in(&folder)).map(drop).with_context(|| {
            let shown = self.0.display();
            format!("cannot write to the state folder {shown} (make it writable, or name another in `stateDir`)")
        })
    }

    pub fn keep(&self, accepted: &Accepted, kind: FileKind) -> anyhow::Result<()> {
        let path = self.file(&accepted.id, kind);
        match (kind, &accepted.snapshot) {
            (FileKind::Revocations, _) => write_atomically(&path, &serde_json::to_vec(&accepted.kept_revocations())?),
            (_, Some(snapshot)) => write_atomically(&path, &snapshot.file),
            (_, None) => Ok(()),
        }
    }

    /// What counts under these keys, of what is `held` in memory or else of what was kept.
    pub fn restore(&self, authority: &str, keyring: Keyring, held: Option<&Accepted>) -> anyhow::Result<Accepted> {
        if let Some(held) = held.filter(|held| held.keyring == keyring) {
            return Ok(held.clone());
        }
        let mut accepted = Accepted::nothing(authority, keyring);

        let path = self.file(authority, FileKind::Snapshot);
        let snapshot = match held.and_then(|held| held.snapshot.as_ref()) {
            Some(snapshot) => Some(snapshot.file.clone()),
            None => read(&path)?.map(Into::into),
        };
        match snapshot.map(|file| accepted.offer_snapshot(file, Timestamp::now())) {
            Some(Err(refusal)) if refusal.is_about_keys() => {
                tracing::info!(authority, "the snapshot accepted earlier does not verify under today's keys");
            }
            Some(Err(refusal)) => return Err(damaged(&path, &refusal)),
            _ => {}
        }

        let path = self.file(authority, FileKind::Revocations);
        let revocations = match held.filter(|held| held.list_edition().is_some()) {
            Some(held) => Some(Ok(held.kept_revocations())),
            None => read(&path)?.map(|file| serde_json::from_slice(&file)),
        };
        if let Some(kept) = revocations {
            kept.map_err(|error| Cause::Malformed.because(error.to_string()))
                .and_then(|kept| accepted.restore_revocations(kept))
                .map_err(|refusal| damaged(&path, &refusal))?;
        }
        Ok(accepted)
    }
}

fn read(path: &Path) -> anyhow::Result<Option<Vec<u8>>> {
    use std::io::ErrorKind::{NotADirectory, NotFound};
    if path.metadata().is_err_and(|error| matches!(error.kind(), NotFound | NotADirectory)) {
        return Ok(None);
    }
    read_limited(path, MAX_SNAPSHOT_BYTES).map(Some).map_err(|refusal| damaged(path, &refusal))
}

/// Going on without the file would open the way to a rollback, so that is the operator's choice to make.
fn damaged(path: &Path, refusal: &Refusal) -> anyhow::Error {
    anyhow!(
        "the state folder is damaged: {}: {refusal}. Restore that file, or delete it: the router then takes the published file even if it is older",
        path.display()
    )
}
