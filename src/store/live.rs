//! The policy in force, kept current.

use std::sync::{Arc, mpsc};

use arc_swap::ArcSwap;
use tokio::runtime::Handle;

use super::{
    Proposal, blocking,
    file_poller::FilePoller,
    load::{Candidate, read_keyrings},
    policy_publisher::PolicyPublisher,
    probation::{ProbationKeeper, Role},
    reload::Reloader,
    report::{FileKind, FileOutcome},
    state::StateFolder,
    teams::{Judge, TeamBackend, TeamKeeper},
};
use crate::{
    catalog::Diagnostic,
    config::{Config, LastGoodFiles},
    policy::Policy,
    schema_registry::SchemaCache,
    stop::Stop,
    telemetry::Auditor,
};

/// A config with the policy and the registries made from it, swapped as one. Only the keys that reload differ from those at start.
pub struct InForce {
    pub config: Config,
    pub policy: Policy,
    /// The policy names a registry by its place, so no other cache will do for it.
    pub schemas: SchemaCache,
    /// Rises by one with each swap.
    pub generation: u64,
}

/// For a command that may need no registry.
pub struct Verified {
    pub config: Config,
    pub policy: Policy,
}

impl Verified {
    /// Schemas are fetched on `runtime`.
    pub fn with_registries(self, runtime: &Handle) -> anyhow::Result<InForce> {
        let Self { config, policy } = self;
        Ok(InForce { schemas: SchemaCache::new(&config, runtime.clone())?, config, policy, generation: 0 })
    }
}

impl InForce {
    /// What looks wrong in the policy. A leak is among that, since a new snapshot may bring one to any route.
    pub fn warnings(&self) -> Vec<String> {
        let routes = &self.policy.settings().routes;
        let leaks = self.policy.leaks().into_iter();
        let told = leaks
            .map(|leak| format!("`semroute check` refuses route `{}`, as {}", routes[leak.route].name, leak.message));
        let idle = self.config.idle_triggers();
        let idle = idle
            .map(|one| format!("trigger `{}` does not run, as the file of route `{}` is refused", one.name, one.route));
        told.chain(idle).chain(self.policy.warnings()).collect()
    }
}

pub type Live = Arc<ArcSwap<InForce>>;

/// For a command: verifies the config's snapshots once, heeding the state folder and writing nothing.
/// Fails, saying what to mend, if an authority has nothing verified.
pub async fn load_once(config: Config) -> anyhow::Result<Verified> {
    load_once_with(config, Arc::new(NoState)).await
}

/// As `load_once`, with the last good text of each team's file that is refused.
pub async fn load_once_with(config: Config, backend: Arc<dyn TeamBackend>) -> anyhow::Result<Verified> {
    let (candidate, policy, pollers, ()) = load(config, move |candidate| {
        let mut config = candidate.config.clone();
        Judge { candidate: Some(candidate), backend: &*backend, running: &[] }.admit_for_command(&mut config)?;
        candidate.config = config;
        Ok(())
    })
    .await?;
    for refused in candidate.outcomes.iter().filter(|outcome| outcome.result.is_err()) {
        refused.report(&Auditor::default());
    }
    // A replay or a repair may last longer than a heartbeat does.
    for mut poller in pollers.into_iter().filter(|poller| poller.kind == FileKind::Heartbeat) {
        let mut accepted = candidate.after[poller.authority].clone();
        tokio::spawn(async move {
            loop {
                tokio::time::sleep(poller.refresh).await;
                poller.poll(&mut accepted, poller.timeout).await;
            }
        });
    }
    Ok(Verified { config: candidate.config, policy })
}

struct NoState;

impl TeamBackend for NoState {
    fn recall(&self) -> anyhow::Result<LastGoodFiles> {
        anyhow::bail!("this command does not read their last good text from Kafka")
    }
}

/// As `load_once`, with the leaks, and what is wrong with the published files, for which the state folder's copies
/// stand in. The teams' files are judged as if none had ever been in force.
pub async fn examine_config(
    config: Config,
    backend: Arc<dyn TeamBackend>,
) -> anyhow::Result<(Verified, Vec<Diagnostic>)> {
    let (candidate, policy, _, mut found) = load(config, move |candidate| {
        let mut config = candidate.config.clone();
        let judge = Judge { candidate: Some(candidate), backend: &*backend, running: &[] };
        let faults = config.admit_teams(&LastGoodFiles::new(), &judge).err();
        candidate.config = config;
        Ok(faults.map(|faults| faults.0).unwrap_or_default())
    })
    .await?;
    found.extend(candidate.config.leaks(&policy, |_| true));
    found.extend(candidate.outcomes.iter().filter_map(FileOutcome::diagnose));
    Ok((Verified { config: candidate.config, policy }, found))
}

/// For the service: loads as above, keeps accepted files in the state folder, and reloads in a task until `stop`.
/// Whoever keeps the receiver has to answer it.
pub async fn keep_current(
    config: Config,
    backend: Arc<dyn TeamBackend>,
    auditor: Auditor,
    stop: Stop,
    role: Role,
) -> anyhow::Result<(Live, ProbationKeeper, mpsc::Receiver<Proposal>)> {
    StateFolder(config.state_dir.0.clone()).check_writable()?;
    let mut teams = TeamKeeper::new(backend);
    let (candidate, policy, pollers, mut teams) =
        load(config, |candidate| teams.admit(candidate, None).map(|()| teams)).await?;
    let (publisher, teams) = blocking(move || {
        let publisher = PolicyPublisher::start(candidate, policy, auditor, role)?;
        teams.commit(&publisher.config(), &publisher.auditor);
        anyhow::Ok((publisher, teams))
    })
    .await?;
    let live = publisher.live.clone();
    let (service, proposals) = mpsc::channel();
    let reloader = Reloader::new(publisher, teams, service);
    let keeper = reloader.probation_keeper();
    tokio::spawn(async move {
        let _guard = stop.on_panic("the task that reloads trust and the config");
        tokio::select! {
            () = stop.raised() => {}
            () = reloader.run(pollers) => {}
        }
    });
    Ok((live, keeper, proposals))
}

/// `admit_teams` is called once the snapshots are verified, and may block.
async fn load<T: Send + 'static>(
    config: Config,
    admit_teams: impl FnOnce(&mut Candidate) -> anyhow::Result<T> + Send + 'static,
) -> anyhow::Result<(Candidate, Policy, Vec<FilePoller>, T)> {
    let (keyrings, mut pollers) = (read_keyrings(&config)?, FilePoller::all(&config.authorities)?);
    let mut candidate = Candidate::gather(config, keyrings, &mut pollers, None).await?;
    candidate.require_all()?;
    blocking(move || {
        let admitted = admit_teams(&mut candidate)?;
        let policy = candidate.compile()?;
        // Compiling may have refused a snapshot.
        candidate.require_all()?;
        Ok((candidate, policy, pollers, admitted))
    })
    .await
}
