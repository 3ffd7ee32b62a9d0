//! Keeping each `ignore` record that has been in force on the state topic. What such a record drops leaves no trace, and
//! by the time of a repair the catalog has another in its place.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use crate::{
    expr::{Alternatives, Fields, overlaps},
    ids::Digest,
    topics::{StateStore, state_value},
    trust::Snapshot,
};

pub const PREFIX: &str = "ignore/";
const MOST_OVERLAPS: usize = 100_000;
/// Half of what a topic takes by default.
const MOST_BYTES: usize = 512 << 10;

/// Which events an `ignore` record drops in one snapshot.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct IgnoreRecord {
    format: u32,
    /// `AUTHORITY#ID`.
    pub name: String,
    #[serde(rename = "match")]
    conditions: Alternatives,
    /// The conditions of the mappings to a concept that overlap it, and so come first.
    yields_to: Vec<Alternatives>,
}

impl IgnoreRecord {
    /// None if the snapshot's mappings overlap too often to tell.
    pub fn all_of(snapshot: &Snapshot) -> Option<Vec<Self>> {
        let mappings: Vec<_> = snapshot.content.mappings.iter().filter(|one| one.declared.is_none()).collect();
        let of = |place: usize| {
            let name = format!("{}#{}", snapshot.manifest.registry, mappings[place].id);
            (place, Self { format: 1, name, conditions: mappings[place].conditions.clone(), yields_to: Vec::new() })
        };
        let mut records: BTreeMap<_, _> = (0..mappings.len()).filter(|place| mappings[*place].ignore).map(of).collect();
        if records.is_empty() {
            return Some(Vec::new());
        }
        let found = overlaps(&Vec::from_iter(mappings.iter().map(|one| &one.conditions)), MOST_OVERLAPS);
        for (one, other) in found.iter().flat_map(|pair| [(pair.first, pair.second), (pair.second, pair.first)]) {
            if let Some(record) = records.get_mut(&one).filter(|_| !mappings[other].ignore) {
                record.yields_to.push(mappings[other].conditions.clone());
            }
        }
        (found.len() < MOST_OVERLAPS).then(|| records.into_values().collect())
    }

    /// An event whose fields cannot be read was held, and not dropped.
    pub fn drops(&self, event: &dyn Fields) -> bool {
        matches!(self.conditions.hold(event), Ok(true))
            && self.yields_to.iter().all(|one| matches!(one.hold(event), Ok(false)))
    }

    pub fn keep_all(snapshot: &Snapshot, store: &StateStore) {
        let records = Self::all_of(snapshot);
        let mut is_whole = records.is_some();
        for record in records.into_iter().flatten() {
            match state_value(&record) {
                value if value.len() > MOST_BYTES => is_whole = false,
                value => store.write_later(record.key(&value), value),
            }
        }
        if !is_whole {
            let authority = &snapshot.manifest.registry;
            tracing::info!(
                authority,
                "an `ignore` record overlaps too much to be kept: its repair needs --former-snapshot"
            );
        }
    }

    fn key(&self, value: &[u8]) -> String {
        format!("{PREFIX}{}/{}", self.name, &Digest::of(value).hex()[..16])
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frozen_record_opens_and_has_the_key_that_it_had() {
        let frozen: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/frozen/state-ignore.v1.json")).unwrap();
        let record = IgnoreRecord::deserialize(&frozen["value"]).unwrap();
        assert_eq!((record.conditions.types(), record.yields_to.len()), (vec!["com.example.order.updated"], 1));
        assert_eq!(frozen["key"], record.key(&state_value(&record)));
    }
}
