//! What this instance knows of one authority's probation.

use std::{collections::BTreeMap, sync::Arc, time::Duration};

use jiff::Timestamp;
use serde_json::json;

use super::Ledger;
use crate::{
    ids::{Digest, Span},
    policy::Policy,
    store::state::StateFolder,
    telemetry::AuditEvent,
    trust::{History, Outline, Probation, Rules, Stage},
};

/// Cheap to clone.
#[derive(Clone)]
pub struct Docket {
    pub history: History,
    /// What is in force here. None while the authority is not verified.
    own: Option<Stage>,
    outlines: BTreeMap<Digest, Arc<Outline>>,
    rules: BTreeMap<Digest, Arc<Rules>>,
    /// It is a guess, which the fleet may know better. So all of the authority is held until the ledger has been read.
    is_unconfirmed: bool,
    /// What the state folder has: a history, so many outlines and so many snapshots.
    saved: Option<(History, usize, usize)>,
}

impl Docket {
    pub fn of(history: History) -> Self {
        Self {
            history,
            own: None,
            outlines: BTreeMap::new(),
            rules: BTreeMap::new(),
            is_unconfirmed: false,
            saved: None,
        }
    }

    pub fn restore(folder: &StateFolder, authority: &str) -> Option<Self> {
        let history = folder.history(authority).inspect_err(|error| tracing::warn!("{error:#}. It is passed over"));
        let mut docket = Self::of(history.ok()??);
        docket.complete(authority, folder, folder);
        Some(docket)
    }

    /// What was last accepted has passed, as it was accepted without probation. Failing that, nothing had a meaning before.
    pub fn first(folder: &StateFolder, policy: &Policy, place: usize, is_routing: bool) -> Option<Self> {
        let authority = &policy.authorities()[place];
        let kept = folder.restore(&authority.id, authority.keyring.clone(), None).ok().and_then(|kept| kept.snapshot);
        let is_unconfirmed = is_routing && kept.is_none();
        let rules = Rules::of(kept.or_else(|| authority.snapshot.clone())?);
        let mut docket = Self::of(History::starting_with(policy.stage_of(place, &rules)));
        docket.add(rules);
        Some(Self { is_unconfirmed, ..docket })
    }

    fn add(&mut self, rules: Rules) -> Arc<Rules> {
        let rules = Arc::new(rules);
        self.outlines.insert(rules.outline.digest, rules.outline.clone());
        self.rules.insert(rules.outline.digest, rules.clone());
        rules
    }

    pub fn follow(&mut self, policy: &Policy, place: usize) {
        let authority = &policy.authorities()[place];
        self.own = authority.snapshot.as_ref().map(|snapshot| {
            let known = self.rules.values().find(|rules| Arc::ptr_eq(&rules.snapshot, snapshot)).cloned();
            policy.stage_of(place, &known.unwrap_or_else(|| self.add(Rules::of(snapshot.clone()))))
        });
        self.own.iter().for_each(|own| self.history.note(own, &authority.keyring));
    }

    pub fn join(&mut self, fleet: Option<&History>, policy: &Policy, place: usize) {
        let keyring = &policy.authorities()[place].keyring;
        self.is_unconfirmed = false;
        if let Some(fleet) = fleet {
            self.history = self.history.joined_with(fleet, keyring);
        }
        match &self.own {
            Some(own) => self.history.note(own, keyring),
            None => self.follow(policy, place),
        }
    }

    /// Fetches the outlines and the snapshots that it lacks, as far as they can be had.
    pub fn complete(&mut self, authority: &str, ledger: &dyn Ledger, folder: &StateFolder) {
        for digest in Vec::from_iter(self.history.stages.iter().map(|stage| stage.rules)) {
            if !self.rules.contains_key(&digest)
                && let Some(rules) = folder.rules(authority, digest)
            {
                self.add(rules);
            }
            if !self.outlines.contains_key(&digest) {
                self.outlines.extend(ledger.outline(authority, digest).map(|outline| (digest, Arc::new(outline))));
            }
        }
    }

    fn is_abreast(&self) -> bool {
        self.own.as_ref().is_some_and(|own| self.history.ends_with(own))
    }

    pub fn pass(&mut self, length: Duration, now: Timestamp) {
        if self.is_abreast() {
            self.history.pass(length, now);
            let first = self.history.stages.first().and_then(|first| self.outlines.get(&first.rules));
            self.history.prune(first.map(Arc::as_ref));
        }
    }

    /// Of the outlines and snapshots that are neither a stage's nor in force here.
    pub fn let_go(&mut self) {
        let is_needed =
            |digest: &Digest| self.history.stages.iter().chain(&self.own).any(|stage| stage.rules == *digest);
        self.outlines.retain(|digest, _| is_needed(digest));
        self.rules.retain(|digest, _| is_needed(digest));
    }

    /// Those of the history's stages.
    pub fn outlines(&self) -> Vec<&Outline> {
        let is_of_a_stage = |outline: &&Outline| self.history.stages.iter().any(|stage| stage.rules == outline.digest);
        self.outlines.values().map(Arc::as_ref).filter(is_of_a_stage).collect()
    }

    pub fn probation(&self, length: Span) -> Probation {
        if self.is_unconfirmed {
            let (stages, (outlines, rules)) = (self.history.stages.clone(), Default::default());
            return Probation { length, stages, is_abreast: false, outlines, rules };
        }
        let (stages, outlines, rules) = (self.history.stages.clone(), self.outlines.clone(), self.rules.clone());
        Probation { length, stages, is_abreast: self.is_abreast(), outlines, rules }
    }

    /// The clocks that have started or run out since the fleet's history was this.
    pub fn news_since(&self, fleet: &History, (authority, length): (&str, Span)) -> impl Iterator<Item = AuditEvent> {
        self.history.stages.iter().filter_map(move |stage| {
            let kind = match fleet.stages.iter().position(|known| known.number == stage.number) {
                None if fleet.stages.iter().all(|known| known.number < stage.number) => "probation.started",
                Some(place @ 1..) if fleet.stages[place].passed_under.is_none() && stage.passed_under.is_some() => {
                    "probation.ended"
                }
                _ => return None,
            };
            let data =
                json!({"authority": authority, "sequence": stage.sequence(), "since": stage.since, "length": length});
            Some(AuditEvent { kind, subject: authority.to_owned(), data })
        })
    }

    pub fn save(&mut self, authority: &str, folder: &StateFolder) -> anyhow::Result<()> {
        let state = Some((self.history.clone(), self.outlines.len(), self.rules.len()));
        if self.saved != state {
            folder.keep_probation(authority, &self.history, self.outlines.values(), self.rules.values())?;
            self.saved = state;
        }
        Ok(())
    }
}
