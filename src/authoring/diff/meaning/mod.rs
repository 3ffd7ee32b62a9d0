//! Which changes could give an event another concept, or have it newly ignored. What cannot be ruled out counts.
//!
//! An event that had no concept and gets one, or that is only held from now on, has not changed its meaning.

mod coverage;
mod pieces;
mod precedence;
mod reading;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;

use serde::Serialize;
use serde_json::Value;

use crate::catalog::Content;

/// A changed record under which some event could mean something else.
#[derive(Debug, Serialize)]
pub struct MeaningChange {
    /// `mapping` or `wrapper`.
    pub record: &'static str,
    pub id: String,
    pub because: String,
    /// Such an event, as a record that `explain` reads.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub witness: Option<Value>,
}

/// One for each record, sorted.
pub fn meaning_changes(old: &Content, new: &Content) -> Vec<MeaningChange> {
    let mut found = BTreeMap::new();
    for change in precedence::changes(old, new).into_iter().chain(reading::changes(old, new)) {
        found.entry((change.record, change.id.clone())).or_insert(change);
    }
    found.into_values().collect()
}
