use serde_json::json;
use tokio::signal::unix::{SignalKind, signal};

use super::Global;
use crate::{ids::Outcome, service::Service, stop::Stop, telemetry};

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
    let config = global.load_config()?;
    let stop = stop_on_signal(global)?;
    Service::start(config, global.runtime().handle(), &stop, args.until_end)?.wait()?;
    if !args.until_end {
        tracing::info!("stopped");
        return Ok(());
    }
    let status = telemetry::routing_status();
    let counts = [Outcome::Routed, Outcome::Quarantined, Outcome::DeadLettered, Outcome::Ignored]
        .map(|outcome| format!("{} {outcome}", status.outcomes.get(outcome.code()).unwrap_or(&0)));
    global.print(
        &json!({"outcomes": status.outcomes, "reasons": status.reasons, "routes": status.routes}),
        counts.join(", "),
    )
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
