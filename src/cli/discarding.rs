//! What the commands that delete entries share: their question, and the time in which the bytes leave the brokers.

use std::{collections::BTreeMap, time::Duration};

use anyhow::ensure;
use jiff::Timestamp;
use serde_json::json;

use super::{Global, held::Which};
use crate::{ids::printable, kafka};

#[derive(clap::Args)]
pub struct DiscardArgs {
    #[command(flatten)]
    pub which: Which,
    /// Do not ask first
    #[arg(long, short)]
    pub yes: bool,
}

pub fn print_reasons(reasons: &BTreeMap<String, u64>) {
    for (reason, count) in reasons {
        eprintln!("{count:>9}  {}", printable(reason));
    }
}

/// Fails unless the answer is yes. `done` is what then has not happened, such as `discarded`.
pub fn confirm(question: &str, done: &str) -> anyhow::Result<()> {
    eprint!("{question} for good? [y/N] ");
    let mut answer = String::new();
    std::io::stdin().read_line(&mut answer)?;
    let agrees = matches!(answer.trim().to_lowercase().as_str(), "y" | "yes");
    ensure!(agrees, "nothing was {done}: answer `y`, or give --yes");
    Ok(())
}

pub fn gone_within(seconds: u64, is_dry_run: bool) -> String {
    let parts = [(seconds / 86_400, 'd'), (seconds / 3600 % 24, 'h'), (seconds / 60 % 60, 'm'), (seconds % 60, 's')];
    let length: String =
        parts.iter().filter(|(count, _)| *count > 0).map(|(count, unit)| format!("{count}{unit}")).collect();
    match Timestamp::now().checked_add(Duration::from_secs(seconds + 1)) {
        Ok(time) if !is_dry_run => format!("Their bytes leave the brokers within {length}, by {time:.0}."),
        _ => format!("Their bytes would leave the brokers within {length}."),
    }
}

/// `time` is asked only if anything was discarded. The entries are gone even if it fails.
pub fn report_discarded(
    count: u64,
    time: impl FnOnce() -> kafka::Result<Duration>,
    global: &Global,
) -> anyhow::Result<()> {
    let warn = |why: &_| tracing::warn!("the discarded payloads may stay on the brokers' disks for any time: {why}");
    let seconds = (count > 0).then(|| time().inspect_err(warn).ok()).flatten().map(|time| time.as_secs());
    let stated = seconds.map(|seconds| format!("\n{}", gone_within(seconds, false))).unwrap_or_default();
    global.print(&json!({"discarded": count, "goneWithinSeconds": seconds}), format_args!("{count} discarded{stated}"))
}
