//! The tasks that keep a running router's policy current: one for each published file, and one for the config.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use serde_json::json;
use tokio::task::JoinSet;

use super::{
    Live, blocking,
    config_watch::{ConfigWatch, reloadable_keys_differ},
    follower::Follower,
    keeper::Keeper,
    load::Candidate,
    report::FileKind,
};
use crate::{
    config::Config,
    telemetry::{AuditEvent, Auditor, trust::TRUST},
    trust::Keyring,
};

const CONFIG_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Clone)]
struct Shared(Arc<Mutex<Keeper>>);

impl Shared {
    async fn with<T: Send + 'static>(&self, work: impl FnOnce(&mut Keeper) -> T + Send + 'static) -> T {
        let keeper = self.0.clone();
        blocking(move || work(&mut keeper.lock().unwrap_or_else(PoisonError::into_inner))).await
    }
}

pub struct Reloader {
    keeper: Shared,
    live: Live,
    auditor: Auditor,
    /// Dropping it ends them.
    followers: JoinSet<()>,
    last_error: Option<String>,
}

impl Reloader {
    pub fn new(keeper: Keeper) -> Self {
        let (live, auditor) = (keeper.live.clone(), keeper.auditor.clone());
        let keeper = Shared(Arc::new(Mutex::new(keeper)));
        Self { keeper, live, auditor, followers: JoinSet::new(), last_error: None }
    }

    pub async fn run(mut self, followers: Vec<Follower>) {
        self.follow(followers).await;
        let mut watch = ConfigWatch::new(self.live.load().config.clone());
        loop {
            tokio::time::sleep(CONFIG_INTERVAL).await;
            resume_any_panic(&mut self.followers);
            self.keeper.with(Keeper::tend).await;
            let (live, edit);
            live = self.live.load_full();
            (edit, watch) = blocking(move || (watch.look(&live.config), watch)).await;
            let result = match edit {
                Some(Ok((config, keyrings))) => self.reconfigure(config, keyrings).await,
                Some(Err(error)) => Err(error),
                None => continue,
            };
            self.report(result);
        }
    }

    async fn follow(&mut self, followers: Vec<Follower>) {
        let (epoch, accepted) = self.keeper.with(|keeper| (keeper.epoch, keeper.accepted.clone())).await;
        for mut follower in followers {
            let (keeper, mut accepted) = (self.keeper.clone(), accepted[follower.authority].clone());
            let (authority, kind) = (follower.authority, follower.kind);
            self.followers.spawn(async move {
                loop {
                    let next = tokio::time::Instant::now() + follower.refresh;
                    if kind == FileKind::Revocations {
                        // Or it would keep a replaced snapshot in memory.
                        accepted.snapshot = None;
                    }
                    let outcomes = follower.look(&mut accepted, follower.timeout).await;
                    if !outcomes.is_empty() {
                        let taken = keeper.with(move |keeper| {
                            (keeper.epoch == epoch).then(|| {
                                keeper.take(authority, kind, accepted, outcomes);
                                keeper.accepted[authority].clone()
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
        let in_force: Vec<_> =
            self.keeper.with(|keeper| keeper.accepted.iter().map(|each| each.keyring.clone()).collect()).await;
        if config.authorities == running.authorities && keyrings == in_force {
            if !reloadable_keys_differ(&config, &running) {
                return Ok(false);
            }
            return self
                .keeper
                .with(|keeper| swap(Candidate::unchanged(config, keeper.accepted.clone()), keeper))
                .await;
        }

        // The published files are read under the new keys before the swap, so that a rotation leaves no gap.
        let (mut followers, old_followers) =
            (Follower::all(&config.authorities)?, Follower::all(&running.authorities)?);
        self.followers = JoinSet::new();
        let held = self.keeper.with(|keeper| {
            keeper.epoch += 1;
            keeper.accepted.clone()
        });
        let result = match Candidate::gather(config, keyrings, &mut followers, Some(held.await)).await {
            Ok(candidate) => self.keeper.with(|keeper| swap(candidate, keeper)).await,
            Err(error) => Err(error),
        };
        self.follow(if result.is_ok() { followers } else { old_followers }).await;
        result
    }

    fn report(&mut self, result: anyhow::Result<bool>) {
        let error = result.as_ref().err().map(|error| format!("{error:#}"));
        let is_repeat = std::mem::replace(&mut self.last_error, error.clone()) == error;
        TRUST.config_refused.set(error.is_some().into());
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

/// Without its follower, a file's next version would never be put in force, and a revocation would go unheeded.
fn resume_any_panic(followers: &mut JoinSet<()>) {
    while let Some(ended) = followers.try_join_next() {
        if let Err(Ok(panic)) = ended.map_err(tokio::task::JoinError::try_into_panic) {
            std::panic::resume_unwind(panic);
        }
    }
}

fn swap(mut candidate: Candidate, keeper: &mut Keeper) -> anyhow::Result<bool> {
    let policy = candidate.compile()?;
    keeper.swap(candidate, policy);
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    #[should_panic(expected = "in a follower")]
    async fn a_followers_panic_becomes_the_reloaders() {
        let mut followers = JoinSet::new();
        followers.spawn(async {});
        let panicking = followers.spawn(async { panic!("in a follower") });
        while !panicking.is_finished() {
            tokio::task::yield_now().await;
        }
        resume_any_panic(&mut followers);
    }
}
