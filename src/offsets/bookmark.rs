//! Where a group goes on in a partition, or why it must not.
//!
//! Kafka forgets a group's offsets after a week without members, and when their topic is deleted. The group would then
//! look new. So a copy of each offset, its bookmark, is kept on the state topic with the id of its topic.

use std::time::{Duration, Instant};

use serde::{Deserialize, Serialize};

use crate::{
    config::{Config, Side},
    kafka::{Admin, At, BEGINNING, Committed, Error, Kind, Partition, Position, Result, StateView, TopicId},
    topics::{StateStore, state_value},
};

/// Every start reads the state topic whole, so a partition that keeps moving is bookmarked only this often.
const EVERY: Duration = Duration::from_mins(10);

/// Whose offsets they are.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OffsetOwner<'a> {
    Inputs,
    Trigger(&'a str),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Bookmark {
    format: u32,
    topic_id: Option<TopicId>,
    offset: i64,
}

impl OffsetOwner<'_> {
    pub fn group(self, config: &Config) -> String {
        match self {
            Self::Inputs => config.group.clone(),
            Self::Trigger(name) => format!("{}.trigger.{name}", config.group),
        }
    }

    pub fn side(self) -> Side {
        if self == Self::Inputs { Side::Source } else { Side::Destination }
    }

    fn key(self, partition: &Partition) -> String {
        match self {
            Self::Inputs => format!("bookmark/input/{partition}"),
            Self::Trigger(name) => format!("bookmark/trigger/{name}/{partition}"),
        }
    }

    /// Call it only once the offset is committed, or a crash would leave a bookmark that looks like a lost offset.
    pub fn bookmark(self, store: &StateStore, position: &Position, topic_id: Option<&TopicId>) {
        let bookmark = Bookmark { format: 1, topic_id: topic_id.cloned(), offset: position.offset };
        store.write_later(self.key(&position.partition), state_value(&bookmark));
    }

    pub fn bookmarked(self, state: &StateView, partition: &Partition) -> Result<Option<Committed>> {
        let bookmark = state.get::<Bookmark>(&self.key(partition))?;
        Ok(bookmark.map(|Bookmark { topic_id, offset, .. }| Committed { offset, topic_id }))
    }

    /// What to tell the operator of a partition that has stopped.
    pub fn explain(self, config: &Config, partition: &Partition, obstacle: Obstacle) -> Error {
        let by_hand = |to: &str| {
            format!(
                "kafka-consumer-groups.sh --bootstrap-server {} --group {} --topic {}:{} --reset-offsets {to} --execute",
                config.cluster(self.side()).brokers,
                self.group(config),
                partition.topic,
                partition.number
            )
        };
        let whose = if self == Self::Inputs { "the group" } else { "the trigger's group" };
        let go_on = |goal: &str, to: &str| {
            let by_hand = by_hand(to);
            format!(
                "To {goal}, stop the instances and run `semroute offsets resume`, or reset the offset of {whose}: {by_hand}"
            )
        };
        let message = match obstacle {
            Obstacle::Recreated => format!(
                "{partition} stops: the topic was deleted and recreated, so its offsets are out of range, and what was \
                 unread of the old topic is gone. {}",
                go_on("read the new topic", "--to-earliest")
            ),
            Obstacle::OutOfRange { offset } => format!(
                "{partition} stops at offset {offset}, which is out of range: records have expired or been deleted \
                 unread, or the topic was recreated and the offset lies past the end. {}",
                go_on("go on without them", "--to-earliest")
            ),
            Obstacle::OffsetLost { bookmark } => format!(
                "{partition} stops: {whose} has run before, up to offset {bookmark} at least, but its offset has expired \
                 (offsets.retention.minutes) or been deleted. {}. To start over, run `semroute offsets restart`, or: {}",
                go_on("go on from there", &format!("--to-offset {bookmark}")),
                by_hand("--to-earliest")
            ),
        };
        Error { kind: Kind::OutOfRange, message }
    }
}

/// Why reading on would skip or repeat records.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Obstacle {
    Recreated,
    OutOfRange { offset: i64 },
    OffsetLost { bookmark: i64 },
}

/// The offsets that a partition has: from `low`, up to `high`.
#[derive(Clone, Copy, Debug)]
pub struct Bounds {
    pub low: i64,
    pub high: i64,
}

impl Bounds {
    pub fn of(admin: &Admin, partitions: &[Partition]) -> Result<Vec<Self>> {
        let (lows, highs) = (admin.offsets(partitions, At::Beginning)?, admin.offsets(partitions, At::HighWatermark)?);
        Ok(lows.into_iter().zip(highs).map(|(low, high)| Self { low, high }).collect())
    }

    pub fn has(self, offset: i64) -> bool {
        (self.low..=self.high).contains(&offset)
    }
}

/// All that is known of a group's place in one partition.
#[derive(Clone, Debug)]
pub struct KnownOffsets {
    pub topic_id: Option<TopicId>,
    pub committed: Option<Committed>,
    /// Needed only where nothing is committed.
    pub bookmark: Option<Committed>,
    /// Where the group starts if it has never read here: an offset, or `BEGINNING`.
    pub start: i64,
    /// Whether the group has been sent to `start` since it last read here, so that nothing before counts.
    pub starts_anew: bool,
    /// Without them, an offset that is out of range shows only when it is fetched.
    pub bounds: Option<Bounds>,
}

impl KnownOffsets {
    /// The offset to read from. It is `BEGINNING` only where the bounds are unknown.
    pub fn next_offset(&self) -> std::result::Result<i64, Obstacle> {
        let start =
            self.bounds.map_or(self.start, |bounds| if bounds.has(self.start) { self.start } else { bounds.low });
        let Some(last) = self.committed.as_ref().or(self.bookmark.as_ref()) else { return Ok(start) };
        let is_recreated = TopicId::differ(last.topic_id.as_ref(), self.topic_id.as_ref());
        match last.offset {
            offset if self.starts_anew && (is_recreated || offset <= self.start) => Ok(start),
            _ if is_recreated => Err(Obstacle::Recreated),
            // A new group would start just there, so nothing is at stake.
            offset if self.committed.is_none() && offset != start => Err(Obstacle::OffsetLost { bookmark: offset }),
            offset if self.bounds.is_some_and(|bounds| !bounds.has(offset)) => Err(Obstacle::OutOfRange { offset }),
            offset => Ok(offset),
        }
    }

    pub fn needs_bounds(&self) -> bool {
        self.committed.is_none() && (self.bookmark.is_some() || self.start != BEGINNING)
    }
}

/// When a partition's offset is to be bookmarked: at once if it may have no bookmark, when it first moves, and then
/// now and then.
pub struct BookmarkSchedule {
    last: Option<i64>,
    due_at: Instant,
}

impl BookmarkSchedule {
    pub fn new(committed: Option<&Committed>, now: Instant) -> Self {
        let ours = committed.filter(|committed| committed.topic_id.is_some());
        Self { last: ours.map(|committed| committed.offset), due_at: now }
    }

    pub fn is_due(&self, offset: i64, now: Instant) -> bool {
        offset >= 0 && self.last != Some(offset) && now >= self.due_at
    }

    pub fn has_any(&self) -> bool {
        self.last.is_some()
    }

    pub fn done(&mut self, offset: i64, now: Instant) {
        self.due_at = if self.last.replace(offset).is_some() { now + EVERY } else { now };
    }

    pub fn put_off(&mut self, until: Instant) {
        self.due_at = until;
    }
}

#[cfg(test)]
mod tests {
    use super::{Obstacle::*, *};

    fn id(text: &str) -> Option<TopicId> {
        serde_json::from_value(text.into()).unwrap()
    }

    /// On the topic `new`, which has the offsets 10 to 100.
    fn next(committed: Option<(i64, &str)>, bookmark: Option<(i64, &str)>, start: i64) -> KnownOffsets {
        let place =
            |(offset, topic): (i64, &str)| Committed { offset, topic_id: id(topic).filter(|_| !topic.is_empty()) };
        let (committed, bookmark, bounds) = (committed.map(place), bookmark.map(place), Bounds { low: 10, high: 100 });
        KnownOffsets { topic_id: id("new"), committed, bookmark, start, starts_anew: false, bounds: Some(bounds) }
    }

    #[test]
    fn only_a_group_that_has_never_moved_starts_without_an_offset() {
        assert_eq!(next(None, None, BEGINNING).next_offset(), Ok(10));
        assert_eq!([40, 5].map(|start| next(None, None, start).next_offset()), [Ok(40), Ok(10)]);
        assert_eq!(next(None, Some((40, "new")), 40).next_offset(), Ok(40));
        assert_eq!(next(None, Some((41, "new")), 40).next_offset(), Err(OffsetLost { bookmark: 41 }));
        assert_eq!(next(None, Some((5, "new")), BEGINNING).next_offset(), Err(OffsetLost { bookmark: 5 }));
    }

    #[test]
    fn an_offset_of_an_earlier_topic_counts_for_nothing_until_an_operator_sets_one() {
        assert_eq!(next(Some((50, "old")), None, BEGINNING).next_offset(), Err(Recreated));
        assert_eq!(next(None, Some((10, "old")), BEGINNING).next_offset(), Err(Recreated));
        assert_eq!(next(Some((20, "")), Some((50, "old")), BEGINNING).next_offset(), Ok(20));
        assert_eq!(next(Some((101, "")), None, BEGINNING).next_offset(), Err(OutOfRange { offset: 101 }));
    }

    #[test]
    fn a_new_start_outranks_only_what_lies_before_it() {
        let anew = |last| KnownOffsets { starts_anew: true, ..next(Some(last), None, 60) }.next_offset();
        assert_eq!([(3, "new"), (90, "old"), (70, "new")].map(anew), [Ok(60), Ok(60), Ok(70)]);
    }

    #[test]
    fn a_bookmark_is_due_at_first_then_at_the_first_move_and_then_seldom() {
        let now = Instant::now();
        let mut schedule = BookmarkSchedule::new(None, now);
        for offset in [0, 7] {
            assert!(schedule.is_due(offset, now));
            schedule.done(offset, now);
        }
        assert_eq!(
            [(9, now), (7, now + EVERY), (9, now + EVERY)].map(|(offset, at)| schedule.is_due(offset, at)),
            [false, false, true]
        );
    }

    #[test]
    fn the_frozen_bookmark_opens_and_its_key_is_made_as_it_was() {
        let frozen: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/frozen/state-bookmark.v1.json")).unwrap();
        let partition = Partition::new("orders", 2);
        let keys = [OffsetOwner::Inputs, OffsetOwner::Trigger("notify")].map(|whose| whose.key(&partition));
        assert_eq!(frozen["keys"], serde_json::json!(keys));
        let expected = Bookmark { format: 1, topic_id: id("q1Sh-9_ISia_zwGINzRvyQ"), offset: 42 };
        assert_eq!(Bookmark::deserialize(&frozen["value"]).unwrap(), expected);
    }
}
