//! Closing a partition's active segment. A broker neither compacts nor deletes that one, and Kafka has no call that
//! rolls it: so `segment.ms` is lowered for a moment, and one record is written.

use std::{
    collections::BTreeSet,
    thread,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{PlacedSender, Topics};
use crate::{
    config::Side,
    kafka::{Admin, Error, Result, Settings},
    record::{OwnedRecord, Record},
};

const SEGMENT_MS: &str = "segment.ms";
/// No operator picks this number, so it tells of a roll that is under way or was killed.
const ROLLING_MS: i64 = 499;
const NUDGE_KEY: &[u8] = b"semroute.roll";
const PROPAGATION_TIMEOUT: Duration = Duration::from_secs(10);
/// Another command's roll may end in the middle of this one.
const ATTEMPTS: usize = 3;

/// On the state topic, so that any machine can mend the topic after a kill.
#[derive(Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Before {
    format: u32,
    /// None if the topic had the broker's default.
    segment_ms: Option<String>,
}

fn state_key(topic: &str) -> String {
    format!("roll/{topic}")
}

pub fn is_rolling(settings: &Settings) -> bool {
    settings.number(SEGMENT_MS) == Some(ROLLING_MS)
}

/// Whether it is the record that a roll writes. On a compacted topic that is a tombstone.
pub fn is_nudge(stored: &Record<'_>) -> bool {
    stored.key == Some(NUDGE_KEY) && stored.value.is_none() && stored.headers.is_empty()
}

/// Starts a new segment in these partitions. `newest` is the latest timestamp that is known of their records.
pub fn roll(topics: &Topics, side: Side, topic: &str, partitions: &BTreeSet<i32>, newest: i64) -> Result<()> {
    let (admin, sender) = (topics.admin(side), PlacedSender::new(topics, side)?);
    if admin.is_mock() {
        return Err(Error::other("the embedded broker has no segments to roll"));
    }
    topics.ensure(Side::Destination, &topics.config().state_topic())?;
    let nudge = || -> Result<bool> {
        if !await_rolling(admin, topic)? {
            return Ok(false);
        }
        // A broker rolls for a record that is later than the segment's first by more than `segment.ms`.
        thread::sleep(Duration::from_millis(ROLLING_MS as u64 + 100));
        let timestamp = Some(Timestamp::now().as_millisecond().max(newest.saturating_add(ROLLING_MS + 1)));
        let record =
            OwnedRecord { topic: topic.to_owned(), key: Some(NUDGE_KEY.into()), timestamp, ..Default::default() };
        sender
            .send(&Vec::from_iter(partitions.iter().map(|&partition| OwnedRecord { partition, ..record.clone() })))?;
        Ok(is_rolling(&admin.topic_settings(topic)?))
    };
    for _ in 0..ATTEMPTS {
        let before = remember_setting(topics, side, topic)?;
        admin.set_topic_setting(topic, SEGMENT_MS, Some(&ROLLING_MS.to_string()))?;
        let (nudged, restored) = (nudge(), admin.set_topic_setting(topic, SEGMENT_MS, before.segment_ms.as_deref()));
        if restored.and(nudged)? {
            return Ok(());
        }
    }
    Err(Error::other(format!("cannot roll the segments of {topic}: something else keeps changing its {SEGMENT_MS}")))
}

/// Gives the topic its `segment.ms` back, if a roll was killed.
pub fn finish_roll(topics: &Topics, side: Side, topic: &str) -> Result<()> {
    let admin = topics.admin(side);
    if admin.partitions(topic)?.is_empty() || !is_rolling(&admin.topic_settings(topic)?) {
        return Ok(());
    }
    admin.set_topic_setting(topic, SEGMENT_MS, recall_setting(topics, topic)?.segment_ms.as_deref())
}

fn remember_setting(topics: &Topics, side: Side, topic: &str) -> Result<Before> {
    let settings = topics.admin(side).topic_settings(topic)?;
    if is_rolling(&settings) {
        return recall_setting(topics, topic);
    }
    let before = Before { format: 1, segment_ms: settings.own(SEGMENT_MS).map(str::to_owned) };
    topics.state().put(&state_key(topic), Some(&serde_json::to_vec(&before).expect("it is plain data")))?;
    Ok(before)
}

fn recall_setting(topics: &Topics, topic: &str) -> Result<Before> {
    let (state, key) = (topics.state(), state_key(topic));
    state.get(&key)?.map_or_else(|| Ok(Before::default()), |stored| state.read(&key, &stored))
}

/// Each replica rolls by its own broker's copy of the setting. False if one does not get it.
fn await_rolling(admin: &Admin, topic: &str) -> Result<bool> {
    let started = Instant::now();
    for broker in admin.live_brokers(PROPAGATION_TIMEOUT)? {
        while !is_rolling(&admin.topic_settings_at(broker, topic)?) {
            if started.elapsed() > PROPAGATION_TIMEOUT {
                return Ok(false);
            }
            thread::sleep(Duration::from_millis(25));
        }
    }
    Ok(true)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frozen_setting_opens_and_its_key_is_made_as_it_was() {
        let frozen: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/frozen/state-roll.v1.json")).unwrap();
        assert_eq!(frozen["key"], state_key("semroute.dead-letter"));
        let before = Before::deserialize(&frozen["value"]).unwrap();
        assert_eq!(before, Before { format: 1, segment_ms: Some("3600000".to_owned()) });
    }
}
