use std::sync::Arc;

use anyhow::Context as _;
use tokio::signal::unix::{SignalKind, signal};

use super::Global;
use crate::{
    config::{Config, Listen},
    context::Context,
    health::Health,
    http,
    service::{probation, teams::WithoutKafka},
    stop::Stop,
    store::{self, Role},
    telemetry::Auditor,
};

/// Serve the API and the console from the config's authorities, with no Kafka
///
/// Snapshots and revocation lists reload as they do under `run`, and other instances can download them from here.
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  semroute serve\n  curl 'http://127.0.0.1:8480/v1/resolve?text=conversation+archived'"
)]
pub struct Args {
    /// Serve here instead of at `http.listen`. Any address but loopback needs `http.token`
    #[arg(long, value_name = "ADDRESS:PORT")]
    listen: Option<Listen>,
}

pub fn run(args: Args, global: &Global) -> anyhow::Result<()> {
    let config = Config::load(&global.config)?;
    let mut served = config.clone();
    let http = served.http.0.as_mut().context("there is nothing to serve: the config says `http: false`")?;
    http.listen = args.listen.unwrap_or(http.listen);
    let runtime = global.runtime();
    runtime.block_on(async {
        let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
        let stop = Stop::default();
        let (live, keeper, _) =
            store::keep_current(config, Arc::new(WithoutKafka), Auditor::default(), stop.clone(), Role::Onlooker)
                .await?;
        let context = Context {
            live,
            config: Arc::new(served),
            auditor: Auditor::default(),
            stop,
            runtime: runtime.handle().clone(),
        };
        probation::look_on(&context, keeper)?;
        http::start(&context, &Health::new(&context, false)).await?;
        tokio::select! {
            _ = terminate.recv() => {}
            _ = interrupt.recv() => {}
            () = context.stop.raised() => {}
        }
        context.stop.raise();
        context.stop.outcome()
    })
}
