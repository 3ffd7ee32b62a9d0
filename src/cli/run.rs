use std::collections::BTreeMap;

use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::Global;
use crate::{
    config::Config,
    ids::Outcome,
    service::Service,
    stop::Stop,
    telemetry::{counts::Counts, traces},
};

/// Route events
///
/// It reads the config's inputs until SIGTERM or Ctrl-C, then commits what is done and exits. Logs go to standard
/// error, as JSON under --json. SEMROUTE_LOG=debug gives more of them.
#[derive(clap::Args)]
#[command(after_help = "Example:\n  semroute run\n  semroute run -c staging.yaml --until-end")]
pub struct Args {
    /// Stop once all that the inputs hold now is routed, released and delivered. Exits 1 rather than wait past `waitFor`
    #[arg(long)]
    until_end: bool,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let config = Config::load(&global.config)?;
    traces::start()?;
    let stop = stop_on_signal(global)?;
    Service::start(config, global.runtime().handle(), &stop, args.until_end)?.wait()?;
    if !args.until_end {
        tracing::info!("stopped");
        return Ok(());
    }
    let Counts { outcomes, reasons: by_outcome, released, routes, .. } = Counts::now();
    let mut reasons = BTreeMap::<_, u64>::new();
    by_outcome.into_iter().for_each(|((_, reason), count)| *reasons.entry(reason).or_default() += count);
    let mut text = [Outcome::Routed, Outcome::Quarantined, Outcome::DeadLettered, Outcome::Ignored]
        .map(|outcome| format!("{} {outcome}", outcomes.get(outcome.code()).unwrap_or(&0)))
        .join(", ");
    let left = released.iter().filter(|(_, count)| **count > 0).map(|(outcome, count)| format!("{count} {outcome}"));
    if let Some(left) = left.reduce(|all, next| format!("{all}, {next}")) {
        text += &format!("; from the quarantine, {left}");
    }
    global.print(&json!({"outcomes": outcomes, "reasons": reasons, "released": released, "routes": routes}), text)
}

/// Raised by the first SIGTERM or Ctrl-C. A second one ends the process at once, which loses nothing either.
pub(super) fn stop_on_signal(global: &Global) -> anyhow::Result<Stop> {
    let _in_runtime = global.runtime().enter();
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let stop = Stop::default();
    let raised = stop.clone();
    tokio::spawn(async move {
        for is_second in [false, true] {
            tokio::select! {
                _ = terminate.recv() => {}
                _ = interrupt.recv() => {}
            }
            if is_second {
                std::process::exit(1);
            }
            tracing::info!("stopping");
            raised.raise();
        }
    });
    Ok(stop)
}
