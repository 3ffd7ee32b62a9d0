//! The keys that sign: in a file, behind a command, or in Vault.

mod command;
mod vault;

use std::{path::Path, time::Duration};

use anyhow::{Context, ensure};
use tokio::runtime::Handle;

use self::{command::SignerCommand, vault::TransitKey};
use super::read_limited;
use crate::{
    ids::{Invalid, excerpt, invalid},
    trust::{Envelope, MAX_SNAPSHOT_BYTES, PrivateKey, PublicKey, Signer, SnapshotFile},
};

pub enum SigningKey {
    File(PrivateKey),
    Remote(RemoteKey),
}

impl Signer for SigningKey {
    fn public(&self) -> PublicKey {
        match self {
            Self::File(key) => key.public(),
            Self::Remote(key) => key.public.clone(),
        }
    }

    fn sign(&self, message: &[u8]) -> Result<[u8; 64], Invalid> {
        match self {
            Self::File(key) => key.sign(message),
            Self::Remote(key) => key.sign(message).map_err(|error| invalid!("the signer `{}`: {error:#}", key.name)),
        }
    }
}

/// A key whose private half semroute never sees. Its public half is asked for once, so the key cannot change unnoticed.
pub struct RemoteKey {
    /// For messages. It leaves out a command's arguments, which may hold a PIN.
    name: String,
    pub public: PublicKey,
    holder: Holder,
    runtime: Handle,
}

enum Holder {
    Command(SignerCommand),
    Vault(TransitKey),
}

impl RemoteKey {
    /// `signer` is what `--signer` takes. Each call to the signer may last for `timeout`.
    pub fn open(signer: &str, timeout: Duration, runtime: &Handle) -> anyhow::Result<Self> {
        let (name, opened) = match signer.strip_prefix("vault:") {
            Some(place) => {
                let opened = runtime.block_on(TransitKey::open(place, timeout));
                (excerpt(signer).into_owned(), opened.map(|(key, public)| (Holder::Vault(key), public)))
            }
            None => {
                let command = SignerCommand::parse(signer, timeout)?;
                let public = runtime.block_on(command.public_key());
                (command.name(), public.map(|public| (Holder::Command(command), public)))
            }
        };
        let (holder, public) = opened.with_context(|| format!("the signer `{name}`"))?;
        Ok(Self { name, public, holder, runtime: runtime.clone() })
    }

    /// For a key in Vault, the `--signer` that names this very version.
    pub fn pinned(&self) -> Option<String> {
        match &self.holder {
            Holder::Command(_) => None,
            Holder::Vault(key) => Some(key.to_string()),
        }
    }

    fn sign(&self, message: &[u8]) -> anyhow::Result<[u8; 64]> {
        let signature = match &self.holder {
            Holder::Command(command) => self.runtime.block_on(command.sign(message))?,
            Holder::Vault(key) => self.runtime.block_on(key.sign(message))?,
        };
        ensure!(
            self.public.verifies(message, &signature),
            "its signature does not verify under its public key {}: it has signed with another key, or has signed a \
             digest where Ed25519 takes the whole message",
            self.public.id()
        );
        Ok(signature)
    }
}

/// A warning for each remote key that has not signed the `previous` file. The key behind a name can be replaced, or
/// the name be looked up in another Vault, and routers would then refuse what it signs.
pub fn warnings_of_new_keys(keys: &[SigningKey], previous: &Path) -> Vec<String> {
    let remote = keys.iter().filter_map(|key| match key {
        SigningKey::File(_) => None,
        SigningKey::Remote(remote) => Some((key, remote)),
    });
    // A pipe can be read only once, and the signing needs it.
    let is_wanted = remote.clone().next().is_some() && previous.is_file();
    let read = |file: Vec<u8>| Envelope::read(&file).or_else(|_| SnapshotFile::read(&file).map(|parts| parts.envelope));
    let Some(Ok(envelope)) = is_wanted.then(|| read_limited(previous, MAX_SNAPSHOT_BYTES).and_then(read)) else {
        return Vec::new();
    };
    let warning = |(_, RemoteKey { name, public, .. }): (_, &RemoteKey)| {
        format!(
            "the key {} of the signer `{name}` has not signed {}: before you publish, see that routers list it",
            public.id(),
            previous.display()
        )
    };
    remote.filter(|(key, _)| !envelope.is_signed_by(*key)).map(warning).collect()
}
