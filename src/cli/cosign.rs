use std::path::PathBuf;

use serde_json::json;

use super::{Global, sign::keys::KeyFlags};
use crate::{ids::printable, store};

/// Add a signature to a snapshot or revocation list
#[derive(clap::Args)]
#[command(after_help = "Example:\n  semroute diff published.snapshot.json next.snapshot.json\n  \
                        semroute cosign next.snapshot.json --key security.key")]
pub struct Args {
    /// The snapshot or revocation list. It is rewritten in place
    file: PathBuf,
    #[command(flatten)]
    keys: KeyFlags,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let cosigned = store::cosign(&args.file, &args.keys.open(global)?)?;
    let (file, signed) = (args.file.display().to_string(), &cosigned.signed);
    let deed = if cosigned.added > 0 { "Cosigned" } else { "This key had already signed" };
    let what = match signed["revoked"].as_array() {
        Some(entries) => format!("entries     {}", entries.len()),
        None => format!("digest      {}", signed["digest"].as_str().unwrap_or_default()),
    };
    global.print(
        &json!({"file": file, "added": cosigned.added, "signatures": cosigned.signatures, "signed": signed}),
        format_args!(
            "{deed} {file}\n  authority   {}\n  sequence    {}\n  {what}\n  signatures  {}",
            printable(signed["registry"].as_str().unwrap_or_default()),
            signed["sequence"],
            cosigned.signatures
        ),
    )
}
