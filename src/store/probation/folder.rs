//! An authority's `probation` folder: `history.json`, and for each stage `DIGEST.outline` and the snapshot `DIGEST.json`.

use std::{
    fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context as _;

use super::Ledger;
use crate::{
    ids::Digest,
    store::{read_limited, state::StateFolder, write_atomically},
    trust::{History, MAX_SNAPSHOT_BYTES, Outline, Rules, Snapshot},
};

const HISTORY: &str = "history.json";

fn read(path: &Path) -> Option<Vec<u8>> {
    read_limited(path, MAX_SNAPSHOT_BYTES).ok()
}

impl StateFolder {
    fn probation_file(&self, authority: &str, name: &str) -> PathBuf {
        self.folder_of(authority).join("probation").join(name)
    }

    fn stage_file(&self, authority: &str, digest: Digest, extension: &str) -> PathBuf {
        self.probation_file(authority, &format!("{}.{extension}", digest.hex()))
    }

    /// The history vouches for it by its digest, so it serves after the keys that signed it have gone.
    pub(super) fn rules(&self, authority: &str, digest: Digest) -> Option<Rules> {
        let snapshot = Snapshot::unverified(read(&self.stage_file(authority, digest, "json"))?.into()).ok()?;
        Some(Rules::of(Arc::new(snapshot))).filter(|rules| rules.outline.digest == digest)
    }

    pub(super) fn keep_probation<'k>(
        &self,
        authority: &str,
        history: &History,
        outlines: impl Iterator<Item = &'k Arc<Outline>>,
        rules: impl Iterator<Item = &'k Arc<Rules>>,
    ) -> anyhow::Result<()> {
        let files: Vec<_> = (outlines.map(|one| (self.stage_file(authority, one.digest, "outline"), one.bytes())))
            .chain(rules.map(|one| (self.stage_file(authority, one.outline.digest, "json"), &*one.snapshot.file)))
            .collect();
        for (path, bytes) in files.iter().filter(|(path, _)| !path.exists()) {
            write_atomically(path, bytes)?;
        }
        write_atomically(&self.probation_file(authority, HISTORY), &serde_json::to_vec(history)?)?;
        for entry in fs::read_dir(self.probation_file(authority, "")).into_iter().flatten().flatten() {
            let path = entry.path();
            let is_of_a_stage = path.file_stem().is_some_and(|stem| stem.len() == 64);
            if is_of_a_stage && files.iter().all(|(kept, _)| *kept != path) {
                // One that stays takes room, and does no other harm.
                let _ = fs::remove_file(path);
            }
        }
        Ok(())
    }
}

impl Ledger for StateFolder {
    fn history(&self, authority: &str) -> anyhow::Result<Option<History>> {
        let path = self.probation_file(authority, HISTORY);
        if !path.exists() {
            return Ok(None);
        }
        let history = read(&path).and_then(|file| serde_json::from_slice(&file).ok()).filter(History::is_sound);
        history.map(Some).with_context(|| format!("{} is damaged, or needs a later semroute", path.display()))
    }

    fn outline(&self, authority: &str, digest: Digest) -> Option<Outline> {
        Outline::read(&read(&self.stage_file(authority, digest, "outline"))?, digest)
    }
}
