//! The fleet's account of one authority: each set of rules that has been in force since the last that passed as a whole.

use std::{cmp::Ordering, collections::BTreeSet, time::Duration};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{Outline, Print, Rules};
use crate::{
    ids::Digest,
    trust::{Keyring, Revocations},
};

/// Signing more often than probation lasts leaves no stage that passes as a whole. Beyond this many, old ones go anyway.
const MOST_STAGES: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct History {
    format: u32,
    /// When it was first recorded. Of two that were begun apart, as after the state topic was deleted, the older counts.
    began: Option<Timestamp>,
    pub stages: Vec<Stage>,
}

/// Files that say the same of every event are one stage.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Stage {
    pub number: u64,
    /// The digest of the snapshot's outline.
    pub rules: Digest,
    pub revoked: BTreeSet<Print>,
    /// The snapshot is revoked as a whole.
    pub is_revoked: bool,
    /// The newest files that say this.
    snapshot: SignedFile,
    revocations: Option<SignedFile>,
    /// None until a router has recorded it.
    pub since: Option<Timestamp>,
    /// The number of the stage that was in force when this one had begun long enough ago.
    pub passed_under: Option<u64>,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SignedFile {
    sequence: u64,
    created_at: Timestamp,
    signers: BTreeSet<String>,
}

impl SignedFile {
    fn edition(&self) -> (u64, Timestamp) {
        (self.sequence, self.created_at)
    }

    fn add_signers_of(&mut self, copy: &Self) {
        self.signers.extend(copy.signers.iter().cloned());
    }

    fn signers(&self) -> Vec<String> {
        self.signers.iter().cloned().collect()
    }

    /// None where sequence and time leave it open, or `other` rests on keys that are no longer trusted.
    fn order(&self, other: &Self, is_trusted: bool) -> Option<Ordering> {
        match (self.sequence.cmp(&other.sequence), self.created_at.cmp(&other.created_at)) {
            // With a lower sequence, the authority has started to count again.
            (_, Ordering::Greater) | (Ordering::Greater, Ordering::Equal) => Some(Ordering::Greater),
            (Ordering::Equal, Ordering::Equal) => Some(Ordering::Equal),
            (Ordering::Greater, Ordering::Less) => None,
            _ => is_trusted.then_some(Ordering::Less),
        }
    }
}

impl Stage {
    /// `is_revoked` is asked about the snapshot's digest, and about its records' ids.
    pub fn of(rules: &Rules, list: Option<&Revocations>, is_revoked: impl Fn(&str) -> bool) -> Self {
        let (manifest, signers) = (&rules.snapshot.manifest, rules.snapshot.signers.iter().cloned().collect());
        let is_wholly_revoked = is_revoked(&manifest.digest.to_string());
        Self {
            number: 0,
            rules: rules.outline.digest,
            revoked: if is_wholly_revoked { BTreeSet::new() } else { rules.revoked(is_revoked) },
            is_revoked: is_wholly_revoked,
            snapshot: SignedFile { sequence: manifest.sequence, created_at: manifest.created_at, signers },
            revocations: list.map(|list| SignedFile {
                sequence: list.sequence,
                created_at: list.created_at,
                signers: list.signers.iter().cloned().collect(),
            }),
            since: None,
            passed_under: None,
        }
    }

    /// Of its snapshot.
    pub fn sequence(&self) -> u64 {
        self.snapshot.sequence
    }

    fn says_the_same_as(&self, other: &Self) -> bool {
        (self.rules, &self.revoked, self.is_revoked) == (other.rules, &other.revoked, other.is_revoked)
    }

    fn has_files_of(&self, other: &Self) -> bool {
        let editions = |one: &Self| (one.snapshot.edition(), one.revocations.as_ref().map(SignedFile::edition));
        editions(self) == editions(other)
    }

    fn order(&self, other: &Self, keyring: &Keyring) -> Option<Ordering> {
        match self.snapshot.order(&other.snapshot, keyring.trusts_snapshot_by(&other.snapshot.signers()))? {
            Ordering::Equal => {
                let (ours, theirs) = self.revocations.as_ref().zip(other.revocations.as_ref())?;
                ours.order(theirs, keyring.trusts_list_by(&theirs.signers())).filter(|order| order.is_ne())
            }
            order => Some(order),
        }
    }

    fn has_passed_as_a_whole(&self) -> bool {
        self.passed_under == Some(self.number)
    }

    fn revokes_all_that(&self, other: &Self) -> bool {
        self.is_revoked || !other.is_revoked && self.revoked.is_superset(&other.revoked)
    }
}

impl History {
    pub fn starting_with(passed: Stage) -> Self {
        Self { format: 1, began: None, stages: vec![passed] }
    }

    /// False for a stored one that no semroute can have written.
    pub fn is_sound(&self) -> bool {
        self.format == 1 && !self.stages.is_empty() && self.stages.is_sorted_by(|a, b| a.number < b.number)
    }

    pub fn ends_with(&self, stage: &Stage) -> bool {
        self.stages.last().is_some_and(|last| last.says_the_same_as(stage))
    }

    /// Takes in what an instance has in force, unless the fleet has gone beyond that.
    pub fn note(&mut self, stage: &Stage, keyring: &Keyring) {
        let is_known = self.stages.iter().any(|known| known.has_files_of(stage));
        let Some(last) = self.stages.last_mut() else { return };
        if last.has_files_of(stage) {
            // So that the stage still counts once the keys that first signed it are rotated out.
            last.snapshot.add_signers_of(&stage.snapshot);
            last.revocations.iter_mut().zip(&stage.revocations).for_each(|(ours, theirs)| ours.add_signers_of(theirs));
        }
        // Where the order is open, two instances must not take turns.
        if !stage.order(last, keyring).map_or(!is_known, Ordering::is_gt) {
            return;
        }
        if last.says_the_same_as(stage) {
            (last.snapshot, last.revocations) = (stage.snapshot.clone(), stage.revocations.clone());
        } else {
            let number = last.number.saturating_add(1);
            self.stages.push(Stage { number, passed_under: None, ..stage.clone() });
        }
    }

    /// The fleet's history, with what only this instance's copy has.
    pub fn joined_with(&self, fleet: &Self, keyring: &Keyring) -> Self {
        let is_older = self.began.is_some() && self.began < fleet.began;
        let (mut joined, other) = if is_older { (self.clone(), fleet) } else { (fleet.clone(), self) };
        other.stages.iter().for_each(|stage| joined.note(stage, keyring));
        joined
    }

    /// Starts the clocks that have not started.
    pub fn record(&mut self, now: Timestamp) {
        self.began.get_or_insert(now);
        self.stages.iter_mut().for_each(|stage| _ = stage.since.get_or_insert(now));
    }

    /// Marks the stages that began `length` ago. Only an instance that has the last stage in force may call it.
    pub fn pass(&mut self, length: Duration, now: Timestamp) {
        let newest = self.stages.last().map(|last| last.number);
        let is_due = |since: Timestamp| length.is_zero() || since.checked_add(length).is_ok_and(|end| end <= now);
        for stage in self.stages.iter_mut().filter(|stage| stage.since.is_some_and(is_due)) {
            stage.passed_under = stage.passed_under.or(newest);
        }
    }

    /// Drops the stages that no decision needs any more. `first` is the outline of the first.
    pub fn prune(&mut self, first: Option<&Outline>) {
        // The first stage's mappings count even if they are revoked, so none that never passed may come to be among them.
        let had_passed = |print: &Print| print.is_of_a_link() || first.is_some_and(|first| first.has(*print));
        let can_be_first =
            |stage: &Stage| stage.has_passed_as_a_whole() && !stage.is_revoked && stage.revoked.iter().all(had_passed);
        self.stages.drain(..self.stages.iter().rposition(can_be_first).unwrap_or(0));
        if let Some(mut place) = self.stages.iter().rposition(Stage::has_passed_as_a_whole) {
            // It settles every event but those of its revoked records, on which such a stage is as silent.
            while place > 1 && self.stages[place - 1].revokes_all_that(&self.stages[place]) {
                place -= 1;
                self.stages.remove(place);
            }
        }
        while self.stages.len() > MOST_STAGES && self.stages[2].passed_under.is_some() {
            self.stages.remove(0);
        }
    }
}
