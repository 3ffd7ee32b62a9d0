//! From a config to the files in force and their policy, at start and when its authorities change.

use std::time::Duration;

use anyhow::ensure;
use futures_util::future::join_all;
use jiff::SignedDuration;

use super::{
    blocking,
    file_poller::FilePoller,
    keys::read_keyring,
    report::{FileKind, FileOutcome, edition, needed},
    state::StateFolder,
};
use crate::{
    config::Config,
    policy::{CompileError, Policy, Settings},
    trust::{Accepted, Cause, Keyring},
};

/// The timeout of a first download, where the router can go on without that file.
const SHORT_DOWNLOAD_TIMEOUT: Duration = Duration::from_secs(3);

/// A config with what would be in force under it.
pub struct Candidate {
    pub config: Config,
    /// For each of the config's authorities, what was accepted before these outcomes, and after.
    pub before: Vec<Accepted>,
    pub after: Vec<Accepted>,
    pub outcomes: Vec<FileOutcome>,
    /// A running router goes on without an authority, where a start would fail.
    is_running: bool,
}

pub fn read_keyrings(config: &Config) -> anyhow::Result<Vec<Keyring>> {
    config.authorities.iter().map(read_keyring).collect()
}

impl Candidate {
    /// Reads the state folder and every published file. `held` is what a running router has in force.
    pub async fn gather(
        config: Config,
        keyrings: Vec<Keyring>,
        pollers: &mut [FilePoller],
        held: Option<Vec<Accepted>>,
    ) -> anyhow::Result<Self> {
        let is_running = held.is_some();
        let (config, before) = blocking(move || {
            let state = StateFolder(config.state_dir.0.clone());
            let held = |id: &str| held.iter().flatten().find(|accepted| accepted.id == id);
            let each = config.authorities.iter().zip(keyrings);
            let before = each.map(|(authority, keyring)| state.restore(&authority.id, keyring, held(&authority.id)));
            before.collect::<anyhow::Result<Vec<_>>>().map(|before| (config, before))
        })
        .await?;
        let polls = pollers.iter_mut().map(|poller| {
            let mut accepted = before[poller.authority].clone();
            async move {
                let can_go_on =
                    is_running || poller.kind == FileKind::Heartbeat || edition(&accepted, poller.kind).is_some();
                let timeout = if can_go_on { poller.timeout.min(SHORT_DOWNLOAD_TIMEOUT) } else { poller.timeout };
                let mut outcomes = poller.poll(&mut accepted, timeout).await;
                if outcomes.first().is_some_and(|first| first.kind == FileKind::Delta && first.is_change()) {
                    // The whole snapshot may be newer still.
                    outcomes.extend(poller.poll(&mut accepted, timeout).await);
                }
                (poller.authority, poller.kind, accepted, outcomes)
            }
        });
        let polls = join_all(polls).await;
        let mut candidate = Self { is_running, ..Self::unchanged(config, before) };
        for (authority, kind, accepted, outcomes) in polls {
            candidate.take(authority, kind, accepted, outcomes);
        }
        Ok(candidate)
    }

    pub fn unchanged(config: Config, before: Vec<Accepted>) -> Self {
        Self { config, after: before.clone(), before, outcomes: Vec::new(), is_running: true }
    }

    /// Takes from `accepted` only the part that a poller of this kind polls after.
    pub fn take(&mut self, authority: usize, kind: FileKind, mut accepted: Accepted, outcomes: Vec<FileOutcome>) {
        let slot = &mut self.after[authority];
        if kind == FileKind::Revocations {
            accepted.snapshot = slot.snapshot.take();
            *slot = accepted;
        } else if kind != FileKind::Heartbeat {
            slot.snapshot = accepted.snapshot;
        }
        self.outcomes.extend(outcomes);
    }

    /// Fails if an authority has nothing verified, saying why.
    pub fn require_all(&self) -> anyhow::Result<()> {
        let mut faults = Vec::new();
        for (authority, accepted) in self.config.authorities.iter().zip(&self.after) {
            for kind in needed(authority).filter(|kind| edition(accepted, *kind).is_none()) {
                let of_file = |outcome: &&FileOutcome| outcome.authority == authority.id && outcome.kind == kind;
                let why = self.outcomes.iter().filter(of_file).find_map(|outcome| {
                    let refusal = outcome.result.as_ref().err()?;
                    let command = if kind == FileKind::Snapshot { "sign" } else { "revoke" };
                    let hint = (refusal.cause == Cause::Unreadable && !outcome.source.contains("://"))
                        .then(|| format!("; `semroute {command}` writes one"));
                    Some(format!(": {}: {refusal}{}", outcome.source, hint.unwrap_or_default()))
                });
                faults.push(format!("{} has no verified {}{}", authority.id, kind.noun(), why.unwrap_or_default()));
            }
        }
        ensure!(faults.is_empty(), "{}", faults.join("\n"));
        Ok(())
    }

    /// A new snapshot that cannot be compiled is refused here, and the one before it stays.
    pub fn compile(&mut self) -> anyhow::Result<Policy> {
        let error = match self.policy_of(&self.after) {
            Ok(policy) => return Ok(policy),
            Err(error) => error,
        };
        let is_new = |index: &usize| self.outcomes.iter().any(|outcome| brought_snapshot(outcome, &self.after[*index]));
        let new: Vec<_> = (0..self.after.len()).filter(is_new).collect();
        let all_together = (new.len() > 1).then_some(&new[..]);
        for suspects in new.chunks(1).chain(all_together) {
            let mut without = self.after.clone();
            for &index in suspects {
                without[index].snapshot = self.before[index].snapshot.clone();
            }
            let Ok(policy) = self.policy_of(&without) else { continue };
            if !self.is_running && policy.lacks_a_wrapper() {
                // The start fails either way, and `error` says best why.
                continue;
            }
            for outcome in &mut self.outcomes {
                if suspects.iter().any(|index| brought_snapshot(outcome, &without[*index])) {
                    outcome.result = Err(Cause::Unusable.because(format!("it cannot be put to use: {error}")));
                }
            }
            self.after = without;
            return Ok(policy);
        }
        Err(error.into())
    }

    fn policy_of(&self, accepted: &[Accepted]) -> Result<Policy, CompileError> {
        self.policy_with(accepted, self.config.settings())
    }

    pub fn policy_with(&self, accepted: &[Accepted], settings: Settings) -> Result<Policy, CompileError> {
        let each = self.config.authorities.iter().zip(accepted);
        let authorities = each.map(|(config, accepted)| {
            let within = config.heartbeat.as_ref().map(|one| SignedDuration::from_millis(one.within.millis()));
            accepted.with_heartbeat(accepted.authority(config.scope(), config.revocations.is_some()), within)
        });
        Policy::compile(authorities.collect(), settings)
    }
}

fn brought_snapshot(outcome: &FileOutcome, of: &Accepted) -> bool {
    outcome.is_change() && outcome.kind != FileKind::Revocations && outcome.authority == of.id
}
