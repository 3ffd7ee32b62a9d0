//! Writing an authority's heartbeat.

use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use jiff::Timestamp;

use super::{SigningKey, read_limited, read_snapshot, signing::read_list, write_atomically};
use crate::trust::{Heartbeat, MAX_HEARTBEAT_BYTES};

/// Vouches for the files as they are now. It refuses to vouch for less than the heartbeat at `out` does, so that a
/// writer whose own copies have been rolled back falls silent.
pub fn sign_heartbeat(
    snapshot: &Path,
    list: Option<&Path>,
    keys: &[SigningKey],
    out: &Path,
) -> anyhow::Result<Heartbeat> {
    // Before the files are read, so that it claims nothing of a time at which they may have been replaced.
    let now = Timestamp::from_millisecond(Timestamp::now().as_millisecond())?;
    let manifest = read_snapshot(snapshot)?.manifest;
    let list_sequence = list.map(|path| read_list(path, &manifest.registry)).transpose()?.map(|list| list.sequence);
    let heartbeat = Heartbeat::new(&manifest.registry, now, manifest.sequence, list_sequence);
    if out.exists() {
        let shown = out.display();
        let previous = read_limited(out, MAX_HEARTBEAT_BYTES).and_then(|file| Heartbeat::unverified(&file));
        let previous =
            previous.map_err(|refusal| anyhow!("{shown} is no heartbeat, and is not overwritten: {refusal}"))?;
        ensure!(previous.registry == heartbeat.registry, "{shown} is another authority's, and is not overwritten");
        ensure!(
            list.is_some() || previous.revocations_sequence.is_none(),
            "{shown} vouches for a revocation list too: name that with --revocations, or remove {shown} to start again"
        );
        let sequences = [
            (Some(snapshot), Some(heartbeat.snapshot_sequence).zip(Some(previous.snapshot_sequence))),
            (list, list_sequence.zip(previous.revocations_sequence)),
        ];
        for (path, (found, asked)) in sequences.into_iter().filter_map(|(path, pair)| path.zip(pair)) {
            ensure!(
                found >= asked,
                "{} has sequence {found}, and {shown} already asks for {asked}: name the newest file, or remove {shown} \
                 to start again",
                path.display()
            );
        }
    }
    write_atomically(out, &heartbeat.sign(keys).context("nothing was signed")?)?;
    Ok(heartbeat)
}
