//! What every command shares.

use std::{
    path::PathBuf,
    sync::{Arc, LazyLock},
};

use arc_swap::ArcSwap;
use tokio::runtime::Runtime;

use crate::{
    config::Config,
    context::{Context, STACK_BYTES},
    service::{probation, teams::ReadOnly},
    store::{self, InForce},
};

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// The config file
    #[arg(short, long, global = true, value_name = "FILE", default_value = "semroute.yaml")]
    pub config: PathBuf,
    /// Whether the user gave `config`.
    #[arg(skip)]
    pub names_config: bool,
    /// Print one JSON object per line
    #[arg(long, global = true)]
    pub json: bool,
}

/// A failure that the command has already printed: it only sets the exit status.
#[derive(Debug, thiserror::Error)]
#[error("a check failed")]
pub struct Reported;

/// `println!` that returns an error, where that would panic on a closed pipe.
macro_rules! say {
    ($($format:tt)*) => {{
        use std::io::Write as _;
        writeln!(std::io::stdout(), $($format)*)
    }};
}
pub(super) use say;

impl Global {
    /// In place of a team's file that is refused, it has what the routers have, if the state topic can be read.
    pub fn load_config(&self) -> anyhow::Result<Config> {
        let mut config = Config::load(&self.config)?;
        let backend = ReadOnly(Arc::new(config.clone()));
        store::recall_teams(&mut config, &backend)?;
        Ok(config)
    }

    pub fn runtime(&self) -> &'static Runtime {
        static RUNTIME: LazyLock<Runtime> = LazyLock::new(|| {
            let mut builder = tokio::runtime::Builder::new_multi_thread();
            builder.enable_all().thread_stack_size(STACK_BYTES).build().expect("the system starts threads")
        });
        &RUNTIME
    }

    /// The config with its verified policy and its registries, for a command. Nothing reloads, and Kafka is asked
    /// only what is on probation, and for the last good text of a team's file that is refused. It fails rather than lack either.
    pub fn context(&self) -> anyhow::Result<Context> {
        self.context_with(Config::load(&self.config)?, |in_force| {
            store::require_all_teams(&in_force.config)?;
            probation::heed_routers(in_force)
        })
    }

    /// For a command that routes nothing, and so can do with a warning of the routes that it lacks.
    /// It decides as if every change had passed its probation.
    pub fn context_for_reading(&self) -> anyhow::Result<Context> {
        self.context_of(Config::load(&self.config)?)
    }

    /// As `context_for_reading`, with what is on probation: the fleet's word if `asks_kafka`, or else the state folder's.
    pub fn context_for_explaining(&self, asks_kafka: bool) -> anyhow::Result<Context> {
        self.context_with(Config::load(&self.config)?, |in_force| {
            let asked = asks_kafka.then(|| probation::heed_fleet(in_force));
            if asked.and_then(|asked| asked.inspect_err(|error| tracing::warn!("{error:#}")).ok()).is_none() {
                probation::heed_folder(in_force).iter().for_each(|doubt| tracing::warn!("{doubt}"));
            }
            Ok(())
        })
    }

    pub fn context_of(&self, config: Config) -> anyhow::Result<Context> {
        self.context_with(config, |_| Ok(()))
    }

    fn context_with(
        &self,
        config: Config,
        heed: impl FnOnce(&mut InForce) -> anyhow::Result<()>,
    ) -> anyhow::Result<Context> {
        let runtime = self.runtime();
        let loading = store::load_once_with(config.clone(), Arc::new(ReadOnly(Arc::new(config))));
        let mut in_force = runtime.block_on(loading)?.with_registries(runtime.handle())?;
        heed(&mut in_force)?;
        let config = in_force.config.clone();
        Ok(Context {
            config: Arc::new(config),
            live: Arc::new(ArcSwap::from_pointee(in_force)),
            auditor: Default::default(),
            stop: Default::default(),
            runtime: runtime.handle().clone(),
        })
    }

    /// Prints a result: as one line of JSON under `--json`, else as this text.
    pub fn print(&self, json: &impl serde::Serialize, text: impl std::fmt::Display) -> anyhow::Result<()> {
        if self.json {
            say!("{}", serde_json::to_string(json)?)?
        } else {
            say!("{text}")?
        }
        Ok(())
    }
}
