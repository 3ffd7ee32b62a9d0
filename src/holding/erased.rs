//! The origins of erased entries, kept on the state topic so that nothing sends their events again.

use foldhash::HashMap;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use crate::{
    kafka::{Result, State},
    record::{
        OwnedRecord, Record,
        held::{Entry, Owes},
    },
};

const PREFIX: &str = "erased/";

/// The times, in milliseconds, tell an input that has been created anew, whose offsets start again.
#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Mark {
    format: u32,
    /// Of the input record. A trigger's dead letter has that of the routed copy, and so does not tell.
    timestamp: Option<i64>,
    erased_at: i64,
}

impl Mark {
    /// Stands for a mark that cannot be read: its key alone says that the origin was erased.
    const OF_ANY_RECORD: Self = Self { format: 1, timestamp: None, erased_at: i64::MAX };

    fn covers(&self, timestamp: Option<i64>) -> bool {
        timestamp.is_none_or(|time| self.timestamp.map_or(time <= self.erased_at, |own| own == time))
    }
}

pub fn mark_of_erased(state: &State, entry: &Entry<'_>, now: Timestamp) -> OwnedRecord {
    let timestamp = entry.record.timestamp.filter(|_| !matches!(entry.owes, Owes::Trigger(_)));
    let mark = Mark { format: 1, timestamp, erased_at: now.as_millisecond() };
    let key = format!("{PREFIX}{}", entry.record.origin());
    state.record(&key, Some(&serde_json::to_vec(&mark).expect("it is plain data")))
}

/// All that a group has erased, by the origin of the whole record.
#[derive(Default)]
pub struct ErasedOrigins(HashMap<String, HashMap<Option<u32>, Mark>>);

impl ErasedOrigins {
    pub fn load(state: &State) -> Result<Self> {
        let mut erased = Self::default();
        state.scan(PREFIX, &mut |key, value| erased.note(key, value))?;
        Ok(erased)
    }

    fn note(&mut self, key: &str, value: Option<&[u8]>) {
        let Ok(mut origin) = key[PREFIX.len()..].parse::<crate::record::Origin<'_>>() else { return };
        let element = origin.element.take();
        // A trigger's dead letter may hold a correction.
        let marks = self.0.entry(origin.original().text()).or_default();
        match value.map(serde_json::from_slice::<Mark>) {
            Some(mark) => {
                marks.insert(element, mark.ok().filter(|mark| mark.format == 1).unwrap_or(Mark::OF_ANY_RECORD))
            }
            None => marks.remove(&element),
        };
    }

    /// Whether this input record or element was erased, or holds an element that was, or lies in a record that was.
    pub fn has(&self, record: &Record<'_>) -> bool {
        let whole = || Record { element: None, ..*record }.origin().text();
        let Some(marks) = (!self.0.is_empty()).then(|| self.0.get(&whole())).flatten() else { return false };
        let covers = |mark: &Mark| mark.covers(record.timestamp);
        match record.element {
            Some(_) => [None, record.element].iter().filter_map(|element| marks.get(element)).any(covers),
            None => marks.values().any(covers),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frozen_marks_cover_their_records_and_none_of_a_recreated_topic() {
        let frozen: Vec<serde_json::Value> =
            serde_json::from_str(include_str!("../../tests/frozen/state-erased.v1.json")).unwrap();
        let mut erased = ErasedOrigins::default();
        for mark in frozen {
            erased.note(mark["key"].as_str().unwrap(), Some(mark["value"].to_string().as_bytes()));
        }
        erased.note("erased/orders/2/44", Some(br#"{"format": 2}"#));
        let has = |offset, element, seconds: i64| {
            let (topic, timestamp) = ("orders".to_owned(), Some(1_790_000_000_000 + 1000 * seconds));
            erased.has(&OwnedRecord { topic, partition: 2, offset, element, timestamp, ..Default::default() }.view())
        };
        assert_eq!(
            [has(42, None, 0), has(42, Some(5), 0), has(42, None, 1), has(41, None, 0)],
            [true, true, false, false]
        );
        assert_eq!(
            [has(43, Some(1), 9), has(43, None, 9), has(43, Some(0), 9), has(43, Some(1), 501)],
            [true, true, false, false]
        );
        assert!(has(44, None, 9999));
    }
}
