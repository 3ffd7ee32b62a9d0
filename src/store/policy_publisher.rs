//! Compiles each accepted change into a policy and swaps that in, one change at a time. The publisher's methods block,
//! and run off the routing threads.

use std::{collections::HashSet, sync::Arc};

use arc_swap::ArcSwap;
use tokio::runtime::Handle;

use super::{
    InForce, Live,
    load::Candidate,
    probation::{self, Dockets, Role},
    report::{ExpiryWatch, FileKind, FileOutcome, forget_removed_files, needed, watch_heartbeat},
    state::StateFolder,
};
use crate::{
    config::Config,
    policy::Policy,
    schema_registry::SchemaCache,
    telemetry::{Auditor, Part, trust::TRUST},
    trust::{Accepted, Cause},
};

pub struct PolicyPublisher {
    pub live: Live,
    /// One for each authority of the config in force.
    pub accepted: Vec<Accepted>,
    /// Rises when the pollers are replaced, so that a late result from an old poller is dropped.
    pub epoch: u64,
    pub auditor: Auditor,
    pub(super) dockets: Dockets,
    state: StateFolder,
    unsaved: HashSet<(String, FileKind)>,
    is_state_failing: bool,
    expiry: ExpiryWatch,
    warnings: HashSet<String>,
    /// Replaced policies, held until nobody else does, so that no routing thread has to free a large one.
    retired: Vec<Arc<InForce>>,
}

impl PolicyPublisher {
    pub fn start(mut candidate: Candidate, mut policy: Policy, auditor: Auditor, role: Role) -> anyhow::Result<Self> {
        let schemas = SchemaCache::new(&candidate.config, Handle::current())?;
        let mut dockets = Dockets::new(&candidate.config, role);
        dockets.take_on(&candidate.config, &mut policy);
        dockets.save()?;
        let state = StateFolder(candidate.config.state_dir.0.clone());
        for (authority, accepted) in candidate.config.authorities.iter().zip(&candidate.after) {
            for kind in needed(authority) {
                if candidate.outcomes.iter().any(|outcome| changed(outcome) == Some((accepted.id.clone(), kind))) {
                    state.keep(accepted, kind)?;
                } else {
                    // The audit topic says what each start rests on.
                    candidate.outcomes.push(FileOutcome::new(accepted, kind, "the state folder".into(), Ok(true)));
                    candidate.outcomes.rotate_right(1);
                }
            }
        }
        candidate.outcomes.iter().for_each(|outcome| outcome.report(&auditor));
        let mut publisher = Self {
            live: Arc::new(ArcSwap::from_pointee(InForce { config: candidate.config, policy, schemas, generation: 0 })),
            accepted: candidate.after,
            epoch: 0,
            auditor,
            dockets,
            state,
            unsaved: HashSet::new(),
            is_state_failing: false,
            expiry: ExpiryWatch::default(),
            warnings: HashSet::new(),
            retired: Vec::new(),
        };
        publisher.log_new_warnings();
        publisher.tend();
        Ok(publisher)
    }

    pub fn config(&self) -> Config {
        self.live.load().config.clone()
    }

    /// Puts in force what a poller has accepted, and reports each file's outcome.
    pub fn take(&mut self, authority: usize, kind: FileKind, accepted: Accepted, outcomes: Vec<FileOutcome>) {
        if !outcomes.iter().any(FileOutcome::is_change) {
            return outcomes.iter().for_each(|outcome| outcome.report(&self.auditor));
        }
        let mut candidate = Candidate::unchanged(self.config(), self.accepted.clone());
        candidate.take(authority, kind, accepted, outcomes);
        let error = match candidate.compile() {
            Ok(policy) if candidate.outcomes.iter().any(FileOutcome::is_change) => return self.swap(candidate, policy),
            other => other.err(),
        };
        for outcome in &mut candidate.outcomes {
            if let Some(error) = error.as_ref().filter(|_| outcome.is_change()) {
                outcome.result = Err(Cause::Unusable.because(format!("it cannot be put to use: {error}")));
            }
            outcome.report(&self.auditor);
        }
    }

    /// For a candidate with the registries that are in force.
    pub fn swap(&mut self, candidate: Candidate, policy: Policy) {
        let schemas = self.live.load().schemas.clone();
        self.swap_with(candidate, policy, schemas);
    }

    pub fn swap_with(&mut self, candidate: Candidate, mut policy: Policy, schemas: SchemaCache) {
        let Candidate { config, after, outcomes, .. } = candidate;
        let old = self.live.load_full();
        for before in &old.config.authorities {
            forget_removed_files(before, config.authorities.iter().find(|now| now.id == before.id));
        }
        self.accepted = after;
        self.dockets.take_on(&config, &mut policy);
        // Kept first, so that a crash cannot undo what has already routed an event.
        self.unsaved.extend(outcomes.iter().filter_map(changed));
        self.save();
        self.live.store(Arc::new(InForce { config, policy, schemas, generation: old.generation + 1 }));
        self.retired.push(old);
        self.tend();
        outcomes.iter().for_each(|outcome| outcome.report(&self.auditor));
        self.log_new_warnings();
    }

    /// Periodic upkeep: retries saving the state folder, watches expiry, and frees replaced policies.
    pub fn tend(&mut self) {
        self.save();
        for (authority, accepted) in self.live.load().config.authorities.iter().zip(&self.accepted) {
            needed(authority).for_each(|kind| self.expiry.look(accepted, kind));
        }
        self.live.load().policy.authorities().iter().for_each(watch_heartbeat);
        probation::publish_metrics(&self.live.load());
        self.retired.retain(|policy| Arc::strong_count(policy) > 1);
    }

    /// A full disk must not keep a revocation from taking effect, so a failure is only reported, and tried again.
    fn save(&mut self) {
        let mut failure = self.dockets.save().err();
        self.unsaved.retain(|(id, kind)| {
            let accepted = self.accepted.iter().find(|accepted| accepted.id == *id);
            let error = accepted.and_then(|accepted| self.state.keep(accepted, *kind).err());
            error.map(|error| failure = Some(error)).is_some()
        });
        if let Some(error) = &failure {
            TRUST.state_failures.inc();
            if !self.is_state_failing {
                tracing::error!("the state folder lags, so a restart could be rolled back: {error:#}");
            }
        }
        self.is_state_failing = failure.is_some();
        Part::StateFolder.set(failure.map(|error| format!("{error:#}")));
    }

    fn log_new_warnings(&mut self) {
        let warnings = self.live.load().warnings();
        for warning in warnings.iter().filter(|warning| !self.warnings.contains(*warning)) {
            tracing::warn!("{warning}");
        }
        self.warnings = warnings.into_iter().collect();
    }
}

/// The file of the state folder that an outcome changes.
fn changed(outcome: &FileOutcome) -> Option<(String, FileKind)> {
    let kind = if outcome.kind == FileKind::Delta { FileKind::Snapshot } else { outcome.kind };
    outcome.is_change().then(|| (outcome.authority.clone(), kind))
}
