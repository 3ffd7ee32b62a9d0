use std::path::PathBuf;

use serde_json::json;

use super::{Global, sign::keys::SignerTimeout};
use crate::{ids::printable, store};

/// Make a signing key, or fetch the public key of one that is kept elsewhere
#[derive(clap::Args)]
#[command(after_help = "Examples:\n  semroute keygen board\n  semroute keygen board --signer vault:board")]
pub struct Args {
    /// Writes NAME.key (private: keep it from routers and from git) and NAME.pub (for the config's `keys`)
    name: PathBuf,
    /// Make no key, and write only NAME.pub of this one: `vault:[MOUNT/]KEY[@VERSION]`, or a command
    #[arg(long, value_name = "COMMAND")]
    signer: Option<String>,
    #[command(flatten)]
    timeout: SignerTimeout,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    if let Some(signer) = &args.signer {
        let key = args.timeout.open(signer, global)?;
        let (id, public) = (key.public.id(), store::save_public_key(&args.name, &key.public)?.display().to_string());
        let how = key.pinned().map_or("the same --signer".into(), |pinned| format!("--signer {}", printable(&pinned)));
        return global.print(
            &json!({"keyId": id, "publicKey": public, "signer": key.pinned()}),
            format_args!("Fetched the public key {id}. Sign with {how}; list {public} in the config."),
        );
    }
    let new = store::make_key(&args.name)?;
    let (id, private, public) = (new.key.public().id(), new.private_file.display(), new.public_file.display());
    global.print(
        &json!({"keyId": id, "privateKey": private.to_string(), "publicKey": public.to_string()}),
        format_args!("Made the key {id}. Sign with {private} and keep it secret; list {public} in the config."),
    )
}
