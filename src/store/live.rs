//! The policy in force, kept current.

use std::sync::Arc;

use arc_swap::ArcSwap;

use super::{
    blocking,
    file_poller::FilePoller,
    load::{Candidate, read_keyrings},
    policy_publisher::PolicyPublisher,
    reload::Reloader,
    report::FileOutcome,
    state::StateFolder,
};
use crate::{catalog::Diagnostic, config::Config, policy::Policy, stop::Stop, telemetry::Auditor};

/// A config and the policy made from it, swapped as one. Only the keys that reload differ from those at start.
pub struct InForce {
    pub config: Config,
    pub policy: Policy,
    /// Rises by one with each swap.
    pub generation: u64,
}

pub type Live = Arc<ArcSwap<InForce>>;

/// For a command: verifies the config's snapshots once, heeding the state folder and writing nothing.
/// Fails, saying what to mend, if an authority has nothing verified.
pub async fn load_once(config: Config) -> anyhow::Result<InForce> {
    let (candidate, policy, _) = load(config).await?;
    for refused in candidate.outcomes.iter().filter(|outcome| outcome.result.is_err()) {
        refused.report(&Auditor::default());
    }
    Ok(InForce { config: candidate.config, policy, generation: 0 })
}

/// As `load_once`, with what is wrong with the published files, for which the state folder's copies stand in.
pub async fn examine_config(config: Config) -> anyhow::Result<(InForce, Vec<Diagnostic>)> {
    let (candidate, policy, _) = load(config).await?;
    let found = candidate.outcomes.iter().filter_map(FileOutcome::diagnose).collect();
    Ok((InForce { config: candidate.config, policy, generation: 0 }, found))
}

/// For the service: loads as above, keeps accepted files in the state folder, and reloads in a task until `stop`.
pub async fn keep_current(config: Config, auditor: Auditor, stop: Stop) -> anyhow::Result<Live> {
    StateFolder(config.state_dir.0.clone()).check_writable()?;
    let (candidate, policy, pollers) = load(config).await?;
    let publisher = blocking(|| PolicyPublisher::start(candidate, policy, auditor)).await?;
    let live = publisher.live.clone();
    tokio::spawn(async move {
        let _guard = stop.on_panic("the task that reloads trust and the config");
        tokio::select! {
            () = stop.raised() => {}
            () = Reloader::new(publisher).run(pollers) => {}
        }
    });
    Ok(live)
}

async fn load(config: Config) -> anyhow::Result<(Candidate, Policy, Vec<FilePoller>)> {
    let (keyrings, mut pollers) = (read_keyrings(&config)?, FilePoller::all(&config.authorities)?);
    let mut candidate = Candidate::gather(config, keyrings, &mut pollers, None).await?;
    candidate.require_all()?;
    blocking(move || {
        let policy = candidate.compile()?;
        // Compiling may have refused a snapshot.
        candidate.require_all()?;
        Ok((candidate, policy, pollers))
    })
    .await
}
