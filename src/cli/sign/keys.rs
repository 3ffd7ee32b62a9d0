//! What the commands that sign share.

use std::path::PathBuf;

use crate::{
    cli::Global,
    config::Span,
    store::{self, RemoteKey, SigningKey},
};

#[derive(clap::Args)]
pub struct KeyFlags {
    /// A private key. Repeat it to sign with several
    #[arg(long, value_name = "FILE", required_unless_present = "signer")]
    key: Vec<PathBuf>,
    /// A key that is kept elsewhere: `vault:[MOUNT/]KEY[@VERSION]`, or a command that answers `public` and `sign FILE`.
    /// It may be repeated, and mixed with --key
    #[arg(long, value_name = "COMMAND")]
    signer: Vec<String>,
    #[command(flatten)]
    timeout: SignerTimeout,
}

impl KeyFlags {
    pub fn open(&self, global: &Global) -> anyhow::Result<Vec<SigningKey>> {
        let mut keys = store::read_private_keys(&self.key)?;
        for signer in &self.signer {
            keys.push(SigningKey::Remote(self.timeout.open(signer, global)?));
        }
        Ok(keys)
    }
}

#[derive(clap::Args)]
pub struct SignerTimeout {
    /// How long a signer may take to answer
    #[arg(long, value_name = "TIME", default_value = "60s")]
    signer_timeout: Span,
}

impl SignerTimeout {
    pub fn open(&self, signer: &str, global: &Global) -> anyhow::Result<RemoteKey> {
        RemoteKey::open(signer, self.signer_timeout.0, global.runtime().handle())
    }
}
