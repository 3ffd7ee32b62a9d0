//! The marks on the state topic by which a redrive knows what an earlier one has served.

use serde::{Deserialize, Serialize};

use super::{
    Held,
    index::{Index, second_of},
};
use crate::{
    ids::Digest,
    kafka::{Result, State},
    record::held::EntryKey,
    record::{OwnedRecord, Record, held::Owes},
};

const PREFIX: &str = "redriven/";

/// Copies of the entry up to this place are served. One that was dead-lettered again lies after it.
#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Mark {
    format: u32,
    offset: i64,
    /// In seconds since the epoch. It tells a recreated topic, whose offsets start again.
    held: i64,
}

/// One event may have several dead letters with one id, each of which owes other routes.
fn debt(id: &str, owes: &Owes<'_>) -> Digest {
    let names = match owes {
        Owes::AllRoutes => vec!["all"],
        Owes::Routes(routes) => [&["routes"], &routes[..]].concat(),
        Owes::Trigger(trigger) => vec!["trigger", trigger],
    };
    Digest::of_parts([id].into_iter().chain(names).map(str::as_bytes))
}

/// Copies of a dead letter, as at-least-once leaves them, have the same key.
pub fn key_of(id: &str, owes: &Owes<'_>) -> EntryKey {
    EntryKey::of(debt(id, owes).hex().as_bytes()).expect("a digest is 64 hex digits")
}

pub fn mark(state: &State, held: &Held<'_>) -> OwnedRecord {
    mark_up_to(state, held, held.offset)
}

/// For a served dead letter that is about to be copied, with its timestamp, to an offset that is not yet known. One that
/// is dead-lettered again has a later timestamp. None if the record is no entry.
pub fn mark_for_copies(state: &State, stored: &Record<'_>) -> Option<OwnedRecord> {
    Some(mark_up_to(state, &Held::read(stored, second_of(stored)).ok()?, i64::MAX))
}

fn mark_up_to(state: &State, held: &Held<'_>, offset: i64) -> OwnedRecord {
    let key = format!("{PREFIX}{}/{}", held.partition, debt(held.id, &held.entry.owes).hex());
    let mark = Mark { format: 1, offset, held: held.since.as_second() };
    state.record(&key, Some(&serde_json::to_vec(&mark).expect("it is plain data")))
}

/// Takes what has been served out of these indexes, which are by partition.
pub fn remove_served(state: &State, indexes: &mut [Index]) -> Result<()> {
    state.scan(PREFIX, &mut |name, value| {
        let Some(value) = value else { return };
        let place = name[PREFIX.len()..].split_once('/');
        let place =
            place.and_then(|(partition, debt)| partition.parse::<usize>().ok().zip(EntryKey::of(debt.as_bytes())));
        let (Some((partition, key)), Ok(mark)) = (place, serde_json::from_slice::<Mark>(value)) else {
            return tracing::warn!("the state record `{}` is damaged, and is not heeded", crate::ids::excerpt(name));
        };
        if let Some(index) = indexes.get_mut(partition)
            && index.get(key).is_some_and(|slot| slot.offset <= mark.offset && i64::from(slot.since) <= mark.held)
        {
            index.remove(key);
        }
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frozen_mark_opens_and_its_key_is_made_as_it_was() {
        let frozen: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/frozen/state-redriven.v1.json")).unwrap();
        let debt = debt(frozen["entry"].as_str().unwrap(), &Owes::Routes(vec!["billing", "crm"]));
        assert_eq!(frozen["key"], format!("{PREFIX}3/{}", debt.hex()));
        assert_eq!(Mark::deserialize(&frozen["value"]).unwrap(), Mark { format: 1, offset: 42, held: 1_790_000_000 });
    }
}
