//! What an authority's probation goes by: which rules have been in force since when, and those of them that are at hand.

mod history;
mod outline;

use std::{collections::BTreeMap, sync::Arc};

use jiff::Timestamp;
use serde_json::json;

pub use self::{
    history::{History, Stage},
    outline::{Outline, Print, RecordKind, Rules},
};
use crate::ids::{Digest, Span};

#[derive(Clone, Debug)]
pub struct Probation {
    pub length: Span,
    /// Oldest first. The first has passed.
    pub stages: Vec<Stage>,
    /// Whether the last stage is what is in force here. If not, this instance is behind the fleet.
    pub is_abreast: bool,
    /// By `Stage::rules`.
    pub outlines: BTreeMap<Digest, Arc<Outline>>,
    /// The snapshots at hand, by the same.
    pub rules: BTreeMap<Digest, Arc<Rules>>,
}

impl Probation {
    /// Whether all that is in force here has passed.
    pub fn is_settled(&self) -> bool {
        self.is_abreast && (self.stages.len() == 1 || self.stages.last().is_none_or(|last| last.passed_under.is_some()))
    }

    /// When what came with this stage will have passed. None until a router has recorded the stage.
    pub fn end_of(&self, stage: &Stage) -> Option<Timestamp> {
        stage.since?.checked_add(self.length.0).ok()
    }

    /// Changes with anything here that can change a decision. None once it is settled.
    pub fn digest(&self) -> Option<Digest> {
        let told = |stage: &Stage| {
            let at_hand = (self.outlines.contains_key(&stage.rules), self.rules.contains_key(&stage.rules));
            json!([
                stage.rules,
                stage.revoked,
                stage.is_revoked,
                stage.number,
                stage.passed_under,
                self.end_of(stage),
                at_hand
            ])
        };
        (!self.is_settled()).then(|| Digest::of_json(&self.stages.iter().map(told).collect()))
    }
}
