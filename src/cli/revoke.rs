use std::path::PathBuf;

use serde_json::json;

use super::{Global, sign::keys::KeyFlags};
use crate::{
    config::Span,
    ids::printable,
    store::{self, ListChange, Signing},
};

/// Add to a revocation list, or renew it
#[derive(clap::Args)]
#[command(after_help = "Example:\n  semroute revoke messaging.snapshot.json a-deleted --reason 'also fires for the \
                        recycle bin' \\\n    --key board.key --out messaging.revocations.json")]
pub struct Args {
    /// The authority's current snapshot
    snapshot: PathBuf,
    /// Record ids, concept URIs or snapshot digests. With none, the list is renewed as it is
    #[arg(value_name = "ID")]
    ids: Vec<String>,
    #[command(flatten)]
    keys: KeyFlags,
    /// The list to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The list whose entries this one carries [default: --out, if it exists]
    #[arg(long, value_name = "FILE")]
    previous: Option<PathBuf>,
    /// The last list that you signed yourself. Its entries stay, even if the previous list omits them
    #[arg(long, value_name = "FILE")]
    carry: Option<PathBuf>,
    /// How long destructive routes may rely on it. Its entries bind after that too
    #[arg(long, value_name = "TIME", default_value = "7d")]
    expires_in: Span,
    /// Why these are revoked, for whoever finds their events in quarantine
    #[arg(long, value_name = "TEXT", requires = "ids")]
    reason: Option<String>,
    /// Take an entry off the list. Routers heed this only from the authority's `keys`, at their threshold
    #[arg(long, value_name = "ID")]
    reinstate: Vec<String>,
    /// List an id that the snapshot does not hold, such as one of an older snapshot
    #[arg(long)]
    force: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let keys = args.keys.open(global)?;
    let change = ListChange {
        revoke: &args.ids,
        reason: args.reason.as_deref(),
        reinstate: &args.reinstate,
        carry: args.carry.as_deref(),
        force: args.force,
    };
    let signing =
        Signing { keys: &keys, out: &args.out, previous: args.previous.as_deref(), lifetime: args.expires_in.0 };
    let snapshot = store::read_snapshot(&args.snapshot)?;
    if args.carry.is_none() && store::would_endorse_another(&snapshot, &signing) {
        tracing::warn!(
            "another key signed the previous list, and your signature reinstates whatever it omits. \
             Before you publish, review the entries, or name your own last list with `--carry`"
        );
    }
    for warning in store::warnings_of_new_keys(&keys, signing.previous.unwrap_or(signing.out)) {
        tracing::warn!("{warning}");
    }
    let list = store::sign_revocations(&snapshot, &change, &signing)?;
    let mut json = json!(list);
    json["file"] = args.out.display().to_string().into();
    let mut text = format!(
        "Signed the revocation list of {} into {}\n  sequence  {}\n  expires   {:.0}",
        printable(&list.registry),
        args.out.display(),
        list.sequence,
        list.expires_at
    );
    for entry in &list.revoked {
        text += &format!("\n  revoked   {} ({})", printable(&entry.id), printable(&entry.reason));
    }
    if list.revoked.is_empty() {
        text += "\n  revoked   nothing";
    }
    global.print(&json, text)
}
