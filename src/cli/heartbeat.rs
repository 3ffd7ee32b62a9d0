use std::{path::PathBuf, time::Duration};

use anyhow::ensure;
use serde_json::json;

use super::{Global, run::stop_on_signal, sign::keys::KeyFlags};
use crate::{config::Span, ids::printable, store, trust::Heartbeat};

const SHORTEST_PAUSE: Duration = Duration::from_millis(100);

/// Sign the time, and the sequences of the newest snapshot and revocation list
///
/// A router whose authority has a `heartbeat` serves only read-only routes unless it has a fresh one, and files that
/// are at least this new. So a cache that keeps a correction back stops events, where it would have misrouted them.
/// Sign it with one of the authority's `revocationKeys`, or with enough of its `keys`.
#[derive(clap::Args)]
#[command(after_help = "Example:
  semroute heartbeat messaging.snapshot.json --revocations messaging.revocations.json \\
    --key oncall.key --out messaging.heartbeat.json --every 1m")]
pub struct Args {
    /// The authority's newest snapshot
    snapshot: PathBuf,
    /// Its newest revocation list
    #[arg(long, value_name = "LIST")]
    revocations: Option<PathBuf>,
    #[command(flatten)]
    keys: KeyFlags,
    /// The heartbeat to write
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// Read the files again and write a new heartbeat this often, until stopped
    #[arg(long, value_name = "TIME")]
    every: Option<Span>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    ensure!(args.every.is_none_or(|every| every.0 >= SHORTEST_PAUSE), "--every is at least {SHORTEST_PAUSE:?}");
    let keys = args.keys.open(global)?;
    store::warnings_of_new_keys(&keys, &args.out).iter().for_each(|warning| tracing::warn!("{warning}"));
    let stop = stop_on_signal(global)?;
    let sign = || store::sign_heartbeat(&args.snapshot, args.revocations.as_deref(), &keys, &args.out);
    let mut told = sign()?;
    tell(&told, &args, global)?;
    let (Some(every), mut last_failure) = (args.every, None) else { return Ok(()) };
    while !stop.sleep(every.0) {
        let signed = sign().map_err(|error| format!("{error:#}"));
        let failure = signed.as_ref().err().cloned();
        match signed {
            // The files may be in the middle of being replaced. If not, routers stop once `within` has passed.
            Err(error) if last_failure != failure => tracing::error!("no heartbeat is written: {error}"),
            Ok(next) if last_failure.is_some() || told != Heartbeat { created_at: told.created_at, ..next.clone() } => {
                told = next;
                tell(&told, &args, global)?;
            }
            _ => {}
        }
        last_failure = failure;
    }
    Ok(())
}

fn tell(heartbeat: &Heartbeat, args: &Args, global: &Global) -> anyhow::Result<()> {
    let Heartbeat { registry, created_at, snapshot_sequence, revocations_sequence, .. } = heartbeat;
    let mut json = json!(heartbeat);
    json["file"] = args.out.display().to_string().into();
    let list = revocations_sequence.map_or("any".to_owned(), |sequence| format!("{sequence} or later"));
    let text = format!(
        "Signed a heartbeat of {} into {}\n  time      {created_at:.0}\n  snapshot  {snapshot_sequence} or later\n  list      {list}",
        printable(registry),
        args.out.display()
    );
    global.print(&json, text)
}
