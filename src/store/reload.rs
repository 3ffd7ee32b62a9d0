//! The tasks that keep a running router's policy current: one for each published file, and one for the config.

use std::{
    sync::{Arc, Mutex, PoisonError, mpsc::Sender},
    time::{Duration, Instant},
};

use serde_json::json;
use tokio::task::JoinSet;

use super::{
    Live, Proposal, blocking,
    config_watch::{ConfigWatch, reloadable_keys_differ},
    file_poller::FilePoller,
    load::Candidate,
    policy_publisher::PolicyPublisher,
    probation::ProbationKeeper,
    report::FileKind,
    teams::TeamKeeper,
};
use crate::{
    catalog::Diagnostics,
    config::Config,
    policy::Policy,
    telemetry::{AuditEvent, Auditor, Part, trust::TRUST},
    trust::Keyring,
};

const CONFIG_INTERVAL: Duration = Duration::from_secs(1);
const RETRY_EVERY: Duration = Duration::from_secs(5);

/// A refusal whose cause lies outside the config, such as an ACL, and so may pass while no watched file changes.
#[derive(Debug, thiserror::Error)]
#[error("{0:#}")]
struct MayPass(anyhow::Error);

#[derive(Clone)]
struct SharedPublisher(Arc<Mutex<PolicyPublisher>>);

impl SharedPublisher {
    async fn with<T: Send + 'static>(&self, work: impl FnOnce(&mut PolicyPublisher) -> T + Send + 'static) -> T {
        let publisher = self.0.clone();
        blocking(move || work(&mut publisher.lock().unwrap_or_else(PoisonError::into_inner))).await
    }
}

pub struct Reloader {
    publisher: SharedPublisher,
    live: Live,
    auditor: Auditor,
    /// Dropping the set ends the pollers.
    pollers: JoinSet<()>,
    teams: TeamKeeper,
    service: Sender<Proposal>,
    last_error: Option<String>,
    retry_at: Option<Instant>,
}

impl Reloader {
    pub fn new(publisher: PolicyPublisher, teams: TeamKeeper, service: Sender<Proposal>) -> Self {
        let (live, auditor) = (publisher.live.clone(), publisher.auditor.clone());
        let publisher = SharedPublisher(Arc::new(Mutex::new(publisher)));
        Self { publisher, live, auditor, pollers: JoinSet::new(), teams, service, last_error: None, retry_at: None }
    }

    pub fn probation_keeper(&self) -> ProbationKeeper {
        ProbationKeeper(self.publisher.0.clone())
    }

    pub async fn run(mut self, pollers: Vec<FilePoller>) {
        self.start_pollers(pollers).await;
        let mut watch = ConfigWatch::new(self.live.load().config.clone());
        loop {
            tokio::time::sleep(CONFIG_INTERVAL).await;
            resume_any_panic(&mut self.pollers);
            self.publisher.with(PolicyPublisher::tend).await;
            let (live, edit);
            live = self.live.load_full();
            let anyway = self.teams.is_due(live.generation) || self.retry_at.is_some_and(|at| at <= Instant::now());
            (edit, watch) = blocking(move || (watch.look(&live.config, anyway), watch)).await;
            let result = match edit {
                Some(Ok((config, keyrings))) => self.reconfigure(config, keyrings).await,
                Some(Err(error)) => Err(error),
                None => continue,
            };
            self.report(result);
        }
    }

    async fn start_pollers(&mut self, pollers: Vec<FilePoller>) {
        let (epoch, accepted) = self.publisher.with(|publisher| (publisher.epoch, publisher.accepted.clone())).await;
        for mut poller in pollers {
            let (publisher, mut accepted) = (self.publisher.clone(), accepted[poller.authority].clone());
            let (authority, kind) = (poller.authority, poller.kind);
            self.pollers.spawn(async move {
                loop {
                    let next = tokio::time::Instant::now() + poller.refresh;
                    if kind != FileKind::Snapshot {
                        // Or this poller would keep a replaced snapshot in memory.
                        accepted.snapshot = None;
                    }
                    let outcomes = poller.poll(&mut accepted, poller.timeout).await;
                    if !outcomes.is_empty() {
                        let taken = publisher.with(move |publisher| {
                            (publisher.epoch == epoch).then(|| {
                                publisher.take(authority, kind, accepted, outcomes);
                                publisher.accepted[authority].clone()
                            })
                        });
                        let Some(in_force) = taken.await else { return };
                        accepted = in_force;
                    }
                    tokio::time::sleep_until(next).await;
                }
            });
        }
    }

    /// False if nothing that reloads has changed.
    async fn reconfigure(&mut self, config: Config, keyrings: Vec<Keyring>) -> anyhow::Result<bool> {
        let running = self.live.load().config.clone();
        let accepted = self.publisher.with(|publisher| publisher.accepted.clone()).await;
        if config.authorities == running.authorities && keyrings.iter().eq(accepted.iter().map(|each| &each.keyring)) {
            return self.put_in_force(Candidate::unchanged(config, accepted), false).await;
        }

        // The published files are read under the new keys before the swap, so that a rotation leaves no gap.
        let (mut pollers, old_pollers) =
            (FilePoller::all(&config.authorities)?, FilePoller::all(&running.authorities)?);
        self.pollers = JoinSet::new();
        let held = self.publisher.with(|publisher| {
            publisher.epoch += 1;
            publisher.accepted.clone()
        });
        let result = match Candidate::gather(config, keyrings, &mut pollers, Some(held.await)).await {
            Ok(candidate) => self.put_in_force(candidate, true).await,
            Err(error) => Err(error),
        };
        self.start_pollers(if result.is_ok() { pollers } else { old_pollers }).await;
        result
    }

    /// The teams' files are judged outside the publisher's lock, so that no revocation waits for Kafka.
    async fn put_in_force(&mut self, mut candidate: Candidate, has_new_trust: bool) -> anyhow::Result<bool> {
        let (mut teams, in_force, service) = (self.teams.clone(), self.live.load_full(), self.service.clone());
        let (publisher, auditor) = (self.publisher.0.clone(), self.auditor.clone());
        let (is_change, teams) = blocking(move || {
            let running = &in_force.config;
            teams.admit(&mut candidate, Some(running))?;
            let config = candidate.config.clone();
            let is_change = has_new_trust || reloadable_keys_differ(&config, running);
            if is_change {
                let schemas = in_force.schemas.succeed(running, &config).map_err(MayPass)?;
                let mut _consent = None;
                if (&config.inputs, &config.ingress) != (&running.inputs, &running.ingress) {
                    // The service gives up its partitions for this edit, so it has to be sound.
                    compile(&mut candidate, running)?;
                    _consent = Some(Proposal::put(&config, &service).map_err(MayPass)?);
                }
                let mut publisher = publisher.lock().unwrap_or_else(PoisonError::into_inner);
                if !has_new_trust {
                    // The pollers have gone on meanwhile.
                    candidate = Candidate::unchanged(candidate.config, publisher.accepted.clone());
                }
                let policy = compile(&mut candidate, running)?;
                publisher.swap_with(candidate, policy, schemas);
            }
            teams.commit(&config, &auditor);
            anyhow::Ok((is_change, teams))
        })
        .await?;
        self.teams = teams;
        Ok(is_change)
    }

    fn report(&mut self, result: anyhow::Result<bool>) {
        let error = result.as_ref().err().map(|error| format!("{error:#}"));
        self.retry_at = result.as_ref().is_err_and(anyhow::Error::is::<MayPass>).then(|| Instant::now() + RETRY_EVERY);
        let is_repeat = std::mem::replace(&mut self.last_error, error.clone()) == error;
        TRUST.config_refused.set(error.is_some().into());
        // The lines that a diagnostic quotes stay in the log.
        let briefly =
            |error: &anyhow::Error| error.downcast_ref().map_or_else(|| format!("{error:#}"), Diagnostics::briefly);
        Part::Config.set(result.as_ref().err().map(briefly));
        let live = self.live.load();
        let subject = live.config.path.display().to_string();
        let (outcome, kind, data) = match error {
            None if matches!(result, Ok(true)) => {
                tracing::info!(generation = live.generation, "config reloaded");
                ("accepted", "config.accepted", json!({"routesDigest": live.policy.routes_digest()}))
            }
            Some(error) if !is_repeat => {
                tracing::error!("config refused, and the old one stays in force: {error}");
                // The cause quotes the config, which has fewer readers than the audit topic.
                ("refused", "config.refused", json!({}))
            }
            _ => return,
        };
        TRUST.reloads.with_label_values(&["config", outcome]).inc();
        self.auditor.record(AuditEvent { kind, subject, data });
    }
}

/// Without its poller, a file's next version would never be put in force, and a revocation would go unheeded.
fn resume_any_panic(pollers: &mut JoinSet<()>) {
    while let Some(ended) = pollers.try_join_next() {
        if let Err(Ok(panic)) = ended.map_err(tokio::task::JoinError::try_into_panic) {
            std::panic::resume_unwind(panic);
        }
    }
}

fn compile(candidate: &mut Candidate, running: &Config) -> anyhow::Result<Policy> {
    let policy = candidate.compile()?;
    // A leak that a snapshot has brought to a route in force is not this edit's fault, and the route holds its events.
    let leaks = candidate.config.leaks(&policy, |route| !running.routes.contains(route));
    if !leaks.is_empty() {
        return Err(Diagnostics::sorted(leaks).into());
    }
    Ok(policy)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    #[should_panic(expected = "in a poller")]
    async fn a_pollers_panic_becomes_the_reloaders() {
        let mut pollers = JoinSet::new();
        pollers.spawn(async {});
        let panicking = pollers.spawn(async { panic!("in a poller") });
        while !panicking.is_finished() {
            tokio::task::yield_now().await;
        }
        resume_any_panic(&mut pollers);
    }
}
