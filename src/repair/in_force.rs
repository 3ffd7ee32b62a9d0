//! What the routers go by, as the state topic has it. A command may be run with a config that is not theirs.

use anyhow::ensure;
use serde::{Deserialize, Serialize};

use crate::{
    ids::Digest,
    kafka::{State, StateView},
    store::InForce,
    topics::state_value,
};

const PREFIX: &str = "in-force/";

/// Of one authority, on the router that has last started or reloaded.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct RoutersView {
    format: u32,
    sequence: u64,
    digest: Digest,
    has_probation: bool,
}

impl RoutersView {
    /// By the authorities' ids, for those that have a snapshot.
    pub fn all_of(in_force: &InForce) -> impl Iterator<Item = (&str, Self)> {
        in_force.config.authorities.iter().zip(in_force.policy.authorities()).filter_map(|(config, authority)| {
            let (manifest, has_probation) = (&authority.snapshot.as_ref()?.manifest, config.probation.is_some());
            Some((&*config.id, Self { format: 1, sequence: manifest.sequence, digest: manifest.digest, has_probation }))
        })
    }

    pub(super) fn record(&self, authority: &str) -> (String, Vec<u8>) {
        (format!("{PREFIX}{authority}"), state_value(self))
    }

    /// Calls `compare` with each authority that routers have told of, with this config's view and with theirs.
    fn compare(
        in_force: &InForce,
        state: &StateView,
        compare: impl Fn(&str, &Self, &Self) -> anyhow::Result<()>,
    ) -> anyhow::Result<()> {
        Self::all_of(in_force).try_for_each(|(authority, own)| {
            state.get(&format!("{PREFIX}{authority}"))?.map_or(Ok(()), |theirs| compare(authority, &own, &theirs))
        })
    }
}

/// By an older snapshot, a repair would take right copies for wrong ones.
pub fn ensure_not_behind(in_force: &InForce, state: &StateView) -> anyhow::Result<()> {
    RoutersView::compare(in_force, state, |authority, own, theirs| {
        ensure!(
            own.sequence >= theirs.sequence || own.digest == theirs.digest,
            "this config has snapshot {} of {authority}, and the routers have {}: give it the snapshot that they have",
            own.sequence,
            theirs.sequence
        );
        Ok(())
    })
}

/// Without the key, a command would send on what the routers hold back.
pub fn ensure_same_probation(in_force: &InForce, state: State) -> anyhow::Result<()> {
    let mut view = StateView::new(state, &[PREFIX]);
    view.refresh()?;
    RoutersView::compare(in_force, &view, |authority, own, theirs| {
        ensure!(
            own.has_probation || !theirs.has_probation,
            "the routers give {authority} a `probation`, and this config does not: add it. If you have turned it off, \
             let a router load that edit first"
        );
        Ok(())
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frozen_record_opens() {
        let frozen: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/frozen/state-in-force.v1.json")).unwrap();
        let view = RoutersView::deserialize(&frozen["value"]).unwrap();
        assert_eq!((view.sequence, view.has_probation), (7, true));
        assert_eq!(frozen["key"], view.record("urn:example:registry:shop").0);
    }
}
