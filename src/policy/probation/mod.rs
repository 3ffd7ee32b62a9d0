//! For an authority with changes on probation: the policy of each earlier stage, and which events might tell them apart.

mod changes;
mod contrast;
mod verdict;

use std::sync::Arc;

pub use self::{
    changes::Change,
    contrast::Contrast,
    verdict::{Pending, Sense, Standing, pending},
};
use super::Policy;
use crate::trust::{Probation, Rules, Stage};

pub struct Trial {
    pub authority: usize,
    pub probation: Arc<Probation>,
    /// One for each of its stages.
    pub contrasts: Vec<Contrast>,
    pub changes: Vec<Change>,
}

impl Policy {
    /// Empty unless some authority's rules have yet to pass.
    #[inline]
    pub fn trials(&self) -> &[Trial] {
        &self.trials
    }

    /// The records of an authority that may give events another meaning, and have yet to pass.
    pub fn pending_changes(&self, authority: &str) -> &[Change] {
        let trial = self.trials.iter().find(|trial| self.authorities[trial.authority].id == authority);
        trial.map_or(&[], |trial| &trial.changes)
    }

    /// A clause for each pending change.
    pub fn pending_in_words(&self) -> impl Iterator<Item = String> {
        self.trials.iter().flat_map(|trial| {
            trial.changes.iter().map(|Change { record, id, before, after, until, .. }| {
                let authority = &self.authorities[trial.authority].id;
                let end = until.map(|end| format!(" until {end:.0}")).unwrap_or_default();
                let before = before.as_deref().unwrap_or("not known here");
                format!("the {record} `{id}` of {authority} is on probation{end}. Before: {before}. After: {after}")
            })
        })
    }

    /// What is in force of an authority, whose snapshot has these rules.
    pub fn stage_of(&self, authority: usize, rules: &Rules) -> Stage {
        let list = self.authorities[authority].revocations.as_deref();
        Stage::of(rules, list, |id| self.trusts[authority].revokes(id).is_some())
    }

    /// One for each authority. A policy that is compiled from this one's `authorities` is on probation too.
    pub fn put_on_probation(&mut self, probations: Vec<Option<Arc<Probation>>>) {
        self.authorities.iter_mut().zip(probations).for_each(|(authority, probation)| authority.probation = probation);
        self.open_trials();
    }

    pub(super) fn open_trials(&mut self) {
        self.trials = (0..self.authorities.len()).filter_map(|authority| self.trial_of(authority)).collect();
        for earlier in self.trials.iter().flat_map(|trial| &trial.contrasts).flat_map(|contrast| &contrast.policy) {
            self.inputs.note_also_for(&earlier.inputs);
        }
    }

    fn trial_of(&self, authority: usize) -> Option<Trial> {
        let probation = self.authorities[authority].probation.clone().filter(|one| !one.is_settled())?;
        let snapshot = self.authorities[authority].snapshot.as_ref()?;
        let known = probation.rules.values().find(|rules| Arc::ptr_eq(&rules.snapshot, snapshot));
        let own = known.cloned().unwrap_or_else(|| Arc::new(Rules::of(snapshot.clone())));
        let contrast = |stage| Contrast::new(self, (authority, &own), &probation, stage);
        let contrasts = (0..probation.stages.len()).map(contrast).collect();
        let mut trial = Trial { authority, probation, contrasts, changes: Vec::new() };
        trial.changes = changes::list(self, &trial);
        Some(trial)
    }
}
