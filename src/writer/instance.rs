//! A name for this process in transactional ids. Twins would fence each other, so no two live processes share one.
//! A restart gets its predecessor's, and so ends the transaction that one left open without waiting for its time-out.

use std::{
    fs::{self, File, TryLockError},
    io::{self, Read, Write},
    path::Path,
    sync::OnceLock,
};

use crate::ids::Digest;

pub fn instance_name(state_dir: &Path) -> &'static str {
    static CLAIMED: OnceLock<(String, Option<File>)> = OnceLock::new();
    let (name, _lock) = CLAIMED.get_or_init(|| match claim(state_dir) {
        Ok((name, lock)) => (name, Some(lock)),
        Err(error) => {
            tracing::warn!(
                "after a crash, readers will wait for an open transaction to time out: {}: {error}",
                state_dir.display()
            );
            (random_name(), None)
        }
    });
    name
}

/// Locks the first free file in `instances`, each of which keeps a random name.
fn claim(state_dir: &Path) -> io::Result<(String, File)> {
    let folder = state_dir.join("instances");
    fs::create_dir_all(&folder)?;
    let mut slot = 0;
    let mut file = loop {
        let file = File::options().read(true).append(true).create(true).open(folder.join(slot.to_string()))?;
        match file.try_lock() {
            Ok(()) => break file,
            Err(TryLockError::WouldBlock) => slot += 1,
            Err(TryLockError::Error(error)) => return Err(error),
        }
    };
    let mut kept = Vec::new();
    if file.read_to_end(&mut kept)? == 0 {
        kept = random_name().into_bytes();
        file.write_all(&kept)?;
    }
    // The folder may have been copied: to another place, or into an image that many hosts run.
    let host = fs::read("/proc/sys/kernel/hostname").unwrap_or_default();
    let name = Digest::of_parts([&kept[..], &host, folder.as_os_str().as_encoded_bytes()]).hex()[..16].to_owned();
    Ok((name, file))
}

fn random_name() -> String {
    format!("{:016x}", getrandom::u64().expect("the system has randomness"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn live_instances_differ_and_a_restart_keeps_its_name() {
        let folder = tempfile::tempdir().unwrap();
        let (first, lock) = claim(folder.path()).unwrap();
        let (second, _held) = claim(folder.path()).unwrap();
        assert_ne!(first, second);
        lock.unlock().unwrap();
        assert_eq!(claim(folder.path()).unwrap().0, first);
    }
}
