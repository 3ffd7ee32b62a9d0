//! Probation at the edge: each authority's history, kept in step with the state topic and copied to the state folder.

mod docket;
mod folder;

use std::{
    collections::BTreeMap,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use jiff::Timestamp;

use self::docket::Docket;
use super::{InForce, load::Candidate, policy_publisher::PolicyPublisher, state::StateFolder};
use crate::{
    config::Config,
    ids::Digest,
    policy::Policy,
    telemetry::{self, Auditor},
    trust::{Authority, History, Outline, Probation},
};

/// Where the fleet's histories are kept. Its calls may block.
pub trait Ledger {
    fn history(&self, authority: &str) -> anyhow::Result<Option<History>>;

    fn outline(&self, authority: &str, digest: Digest) -> Option<Outline>;

    /// Leaves it with these outlines, and with the history if there is a new one. Only a router's is asked to.
    fn keep(&self, _authority: &str, _: Option<&History>, _: &[&Outline]) -> anyhow::Result<()> {
        Ok(())
    }
}

/// The copy that a router has left in this config's state folder.
pub fn folder_ledger(config: &Config) -> impl Ledger + use<> {
    StateFolder(config.state_dir.0.clone())
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    /// It starts the clocks, and records what has passed.
    Router,
    /// It reads the state topic, and decides as a router would.
    Command,
    /// It has no broker. Without a router's copy it knows of no change.
    Onlooker,
}

/// One for each authority that has, or has had, a probation.
#[derive(Clone)]
pub(super) struct Dockets {
    role: Role,
    folder: StateFolder,
    /// Nothing is routed before the first meeting with the ledger.
    has_met: bool,
    by_authority: BTreeMap<String, Docket>,
}

impl Dockets {
    pub fn new(config: &Config, role: Role) -> Self {
        Self { role, folder: StateFolder(config.state_dir.0.clone()), has_met: false, by_authority: BTreeMap::new() }
    }

    /// Notes what a new policy has in force, and puts it on probation. It waits for no broker, since a revocation must not.
    /// The state folder has yet to get the policy's files.
    pub fn take_on(&mut self, config: &Config, policy: &mut Policy) {
        self.follow(config, policy);
        policy.put_on_probation(self.probations(config));
    }

    fn follow(&mut self, config: &Config, policy: &Policy) {
        self.by_authority.retain(|id, _| config.authorities.iter().any(|authority| authority.id == *id));
        for (place, authority) in config.authorities.iter().enumerate() {
            let docket = self.by_authority.remove(&authority.id).or_else(|| {
                authority.probation?;
                let first =
                    || Docket::first(&self.folder, policy, place, self.has_met).filter(|_| self.role != Role::Onlooker);
                Docket::restore(&self.folder, &authority.id).or_else(first)
            });
            if let Some(mut docket) = docket {
                docket.follow(policy, place);
                self.by_authority.insert(authority.id.clone(), docket);
            }
        }
    }

    fn probations(&self, config: &Config) -> Vec<Option<Arc<Probation>>> {
        let each = config.authorities.iter();
        each.map(|one| Some(Arc::new(self.by_authority.get(&one.id)?.probation(one.probation?)))).collect()
    }

    /// A router without probation keeps a history up too, if there is one: what it accepts has passed.
    fn meet(&mut self, in_force: &InForce, ledger: &dyn Ledger, auditor: &Auditor) -> anyhow::Result<()> {
        let InForce { config, policy, .. } = in_force;
        self.has_met = true;
        for (place, authority) in config.authorities.iter().enumerate() {
            if authority.probation.is_none() && self.role != Role::Router {
                continue;
            }
            let (id, fleet) = (&authority.id, ledger.history(&authority.id)?);
            if let Some(fleet) = fleet.as_ref().filter(|_| !self.by_authority.contains_key(id)) {
                self.by_authority.insert(id.clone(), Docket::of(fleet.clone()));
            }
            let Some(docket) = self.by_authority.get_mut(id) else { continue };
            let now = Timestamp::now();
            docket.join(fleet.as_ref(), policy, place);
            if self.role == Role::Router {
                docket.history.record(now);
            }
            docket.complete(id, ledger, &self.folder);
            // Behind a stuck cache, the change may have been withdrawn long ago.
            if authority.probation.is_none() || policy.authorities()[place].heartbeat_staleness(now).is_none() {
                docket.pass(authority.probation.map(|span| span.0).unwrap_or_default(), now);
            }
            docket.let_go();
            if self.role == Role::Router {
                let news = Some(&docket.history).filter(|history| Some(*history) != fleet.as_ref());
                ledger.keep(id, news, &docket.outlines())?;
                if let Some((fleet, length)) = fleet.zip(authority.probation) {
                    docket.news_since(&fleet, (id, length)).for_each(|event| auditor.record(event));
                }
            }
        }
        Ok(())
    }

    pub fn save(&mut self) -> anyhow::Result<()> {
        let mut own = self.by_authority.iter_mut().filter(|_| self.role == Role::Router);
        own.try_for_each(|(id, docket)| docket.save(id, &self.folder))
    }
}

/// For a command: puts its policy on probation, as far as the ledger and the state folder know of it. It writes nothing.
pub fn heed_probation(in_force: &mut InForce, ledger: &dyn Ledger, role: Role) -> anyhow::Result<()> {
    let mut dockets = Dockets::new(&in_force.config, role);
    dockets.follow(&in_force.config, &in_force.policy);
    dockets.meet(in_force, ledger, &Auditor::default())?;
    in_force.policy.put_on_probation(dockets.probations(&in_force.config));
    Ok(())
}

/// Keeps a service's policy in step with a ledger.
pub struct ProbationKeeper(pub(super) Arc<Mutex<PolicyPublisher>>);

impl ProbationKeeper {
    /// It blocks, and holds up no reload while it waits for the ledger. Nothing passes here unless the ledger has that.
    pub fn meet(&self, ledger: &dyn Ledger) -> anyhow::Result<()> {
        loop {
            let publisher = self.publisher();
            let (in_force, mut dockets) = (publisher.live.load_full(), publisher.dockets.clone());
            let auditor = publisher.auditor.clone();
            drop(publisher);
            dockets.meet(&in_force, ledger, &auditor)?;
            let mut publisher = self.publisher();
            if publisher.live.load().generation != in_force.generation {
                continue;
            }
            let state = |probation: &Option<Arc<Probation>>| probation.as_ref().map(|one| one.digest());
            let before = in_force.policy.authorities().iter().map(|Authority { probation, .. }| state(probation));
            if before.eq(dockets.probations(&in_force.config).iter().map(state)) {
                publisher.dockets = dockets;
            } else {
                let mut candidate = Candidate::unchanged(in_force.config.clone(), publisher.accepted.clone());
                let policy = candidate.compile()?;
                publisher.dockets = dockets;
                publisher.swap(candidate, policy);
            }
            return Ok(());
        }
    }

    fn publisher(&self) -> MutexGuard<'_, PolicyPublisher> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

pub(super) fn publish_metrics(in_force: &InForce) {
    let with_probation = in_force.config.authorities.iter().filter(|authority| authority.probation.is_some());
    let each = with_probation.map(|authority| {
        let changes = in_force.policy.pending_changes(&authority.id);
        (authority.id.as_str(), changes.len(), changes.first().and_then(|first| first.until))
    });
    telemetry::probation::publish(each.collect(), Timestamp::now());
}
