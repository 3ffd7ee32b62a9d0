//! Key files.

use std::path::{Path, PathBuf};

use anyhow::{Context, anyhow, bail, ensure};

use super::{
    SigningKey,
    files::{read_limited, write_new},
};
use crate::{
    config::{AuthorityConfig, FilePath},
    ids::Invalid,
    trust::{Keyring, PrivateKey, PublicKey},
};

pub(super) const MAX_KEY_BYTES: usize = 1 << 20;

pub struct NewKey {
    pub key: PrivateKey,
    pub private_file: PathBuf,
    pub public_file: PathBuf,
}

/// Writes `NAME.key`, which only its owner can read, and `NAME.pub`. It overwrites neither.
pub fn make_key(name: &Path) -> anyhow::Result<NewKey> {
    let [private_file, public_file] = unused_key_files(name)?;
    let mut seed = [0; 32];
    getrandom::fill(&mut seed).map_err(|error| anyhow!("the system gives no random bytes: {error}"))?;
    let key = PrivateKey::from_seed(&seed);
    write_new(&private_file, &key.to_pem(), 0o600)?;
    write_new(&public_file, &key.public().to_pem(), 0o666)?;
    Ok(NewKey { key, private_file, public_file })
}

/// Writes `NAME.pub` alone, for a key that is kept elsewhere. It never lands beside another key's `NAME.key`.
pub fn save_public_key(name: &Path, key: &PublicKey) -> anyhow::Result<PathBuf> {
    let [_, public_file] = unused_key_files(name)?;
    write_new(&public_file, &key.to_pem(), 0o666).map(|()| public_file)
}

fn unused_key_files(name: &Path) -> anyhow::Result<[PathBuf; 2]> {
    let files = ["key", "pub"].map(|extension| name.with_added_extension(extension));
    ensure!(files[0] != files[1], "`{}` is no name for a key", name.display());
    if let Some(taken) = files.iter().rev().find(|file| file.symlink_metadata().is_ok()) {
        bail!("{} already exists, and a key is never overwritten: choose another name", taken.display());
    }
    Ok(files)
}

pub fn read_private_keys(paths: &[PathBuf]) -> anyhow::Result<Vec<SigningKey>> {
    paths.iter().map(|path| read_key(path, PrivateKey::from_pem).map(SigningKey::File)).collect()
}

fn read_key<K>(path: &Path, parse: fn(&[u8]) -> Result<K, Invalid>) -> anyhow::Result<K> {
    let key =
        read_limited(path, MAX_KEY_BYTES).map_err(|refusal| Invalid::new(refusal.detail)).and_then(|pem| parse(&pem));
    key.map_err(|why| anyhow!("the key {}: {why}", path.display()))
}

pub(super) fn read_keyring(authority: &AuthorityConfig) -> anyhow::Result<Keyring> {
    let read = |paths| read_distinct(paths).with_context(|| format!("the authority {}", authority.id));
    Ok(Keyring {
        keys: read(&authority.keys)?,
        threshold: authority.threshold,
        revocation_keys: read(&authority.revocation_keys)?,
    })
}

fn read_distinct(paths: &[FilePath]) -> anyhow::Result<Vec<PublicKey>> {
    let mut keys = Vec::new();
    for FilePath(path) in paths {
        let key = read_key(path, PublicKey::from_pem)?;
        if let Some(first) = keys.iter().position(|earlier| *earlier == key) {
            bail!("{} and {} hold the same key: list it once", paths[first].0.display(), path.display());
        }
        keys.push(key);
    }
    Ok(keys)
}
