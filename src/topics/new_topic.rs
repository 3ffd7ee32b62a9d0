//! What a topic that semroute creates takes from the inputs, so that a copy is as safe as its original.

use crate::{
    config::TopicsConfig,
    kafka::{NewTopic, TopicInfo},
};

/// Kafka's default `max.message.bytes`.
pub const USUAL_LIMIT: usize = 1_048_588;
/// Kafka's default `retention.ms`.
const USUAL_RETENTION: i64 = 7 * 24 * 3600 * 1000;
/// Identities outlast their `within` by the inputs' retention, but by no more than this.
const LONGEST_DOWNTIME: i64 = 90 * 24 * 3600 * 1000;
/// What semroute's own headers and attributes may add to a record.
pub const HEADROOM: usize = 64 << 10;
/// An input's limit applies to compressed batches, so its records can be far larger.
const HOLDING_LIMIT: usize = 64 << 20;
/// The most that Confluent Cloud and MSK Serverless allow.
const HOSTED_LIMIT: usize = 8 << 20;
pub const FOREVER: i64 = -1;
const DAY: i64 = USUAL_RETENTION / 7;
/// Of the quarantine: the longest that a payload outlasts its tombstone. Each compaction rewrites the whole partition.
pub const MAX_COMPACTION_LAG_MS: i64 = DAY;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Purpose {
    Quarantine,
    DeadLetter {
        retention_ms: i64,
    },
    Audit,
    State,
    /// With the longest `within` of any input.
    Identities {
        within_ms: i64,
    },
    Route,
}

impl Purpose {
    /// What nothing overrides.
    pub fn settings(self) -> Vec<(&'static str, String)> {
        let policy = |policy: &str| ("cleanup.policy", policy.to_owned());
        match self {
            Self::Quarantine | Self::State => vec![policy("compact")],
            Self::DeadLetter { retention_ms } => {
                vec![
                    policy("delete"),
                    ("retention.ms", retention_ms.to_string()),
                    ("retention.bytes", FOREVER.to_string()),
                ]
            }
            Self::Identities { .. } => vec![policy("delete")],
            Self::Audit | Self::Route => Vec::new(),
        }
    }

    /// What bounds the time that deleted records stay on disk. The config overrides it, and a cluster may refuse it.
    fn time_bound(self) -> Option<(&'static str, i64)> {
        match self {
            Self::Quarantine => Some(("max.compaction.lag.ms", MAX_COMPACTION_LAG_MS)),
            // A segment expires with its newest record, so its oldest is kept for longer by the segment's length.
            Self::DeadLetter { retention_ms: retention @ 0.. } => Some(("segment.ms", retention.min(DAY))),
            _ => None,
        }
    }
}

/// How much a new topic takes from the inputs.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Inheritance {
    All,
    /// MSK Serverless lets a topic set its retention, and nothing of its replicas or segments.
    Retention,
    Nothing,
}

/// The most that any input has. What is `None` is left to the broker.
#[derive(Clone, Debug, Default)]
pub struct InputShape {
    partitions: Option<i32>,
    pub max_message_bytes: Option<usize>,
    replication: Option<usize>,
    min_insync_replicas: Option<usize>,
    retention_ms: Option<i64>,
    has_unlimited_size: bool,
    /// The inputs whose retention could not be read.
    pub undescribed: Vec<String>,
}

impl InputShape {
    /// `shares_defaults` says whether new topics are made on the input's own cluster.
    pub fn add(&mut self, topic: &str, info: &TopicInfo, replication: Option<usize>, shares_defaults: bool) {
        self.partitions = self.partitions.max(Some(info.partitions));
        self.max_message_bytes = self.max_message_bytes.max(info.max_message_bytes);
        self.replication = self.replication.max(replication);
        self.min_insync_replicas = self.min_insync_replicas.max(info.min_insync_replicas);
        if info.retention_ms.is_none() {
            return self.undescribed.push(topic.to_owned());
        }
        // An input that is emptied quickly is no reason to cut short the time that a route's consumers have.
        let floor = if shares_defaults && !info.has_own_retention { 0 } else { USUAL_RETENTION };
        self.retention_ms = self.retention_ms.max(Some(info.expiry_ms().map_or(i64::MAX, |expiry| expiry.max(floor))));
        self.has_unlimited_size |= info.retention_bytes == Some(FOREVER);
    }

    /// The topic as it should be, and then what to ask for if the cluster refuses that: hosted ones cap the size of
    /// a record, and fix the replication. `brokers` counts the cluster's.
    pub fn wishes(&self, name: &str, purpose: Purpose, asked: &TopicsConfig, brokers: usize) -> Vec<NewTopic> {
        let wish = |inherits: Inheritance, bound: Option<(&str, i64)>, limit: Option<usize>| {
            let partitions = if matches!(purpose, Purpose::Audit | Purpose::State) { Some(1) } else { self.partitions };
            let mut topic = NewTopic { name: name.to_owned(), partitions, ..NewTopic::default() };
            if inherits == Inheritance::All {
                self.hand_down_replicas(&mut topic, purpose, asked, brokers);
            }
            if inherits != Inheritance::Nothing && purpose == Purpose::Route {
                self.hand_down_retention(&mut topic);
            }
            topic.settings.extend(limit.map(|limit| ("max.message.bytes".to_owned(), limit.to_string())));
            topic.settings.extend(bound.map(|(name, millis)| (name.to_owned(), millis.to_string())));
            asked.apply_to(&mut topic.replication, &mut topic.settings);
            if let (true, Purpose::Identities { within_ms }) = (inherits != Inheritance::Nothing, purpose) {
                // A resend can wait on its input for as long as the routers are off.
                let downtime = self.retention_ms.unwrap_or_default().clamp(USUAL_RETENTION, LONGEST_DOWNTIME);
                topic.settings.insert("retention.ms".to_owned(), (within_ms + downtime).to_string());
            }
            topic.settings.extend(purpose.settings().into_iter().map(|(name, value)| (name.to_owned(), value)));
            topic
        };
        let mut wishes = Vec::new();
        // The broker's own limit comes last of all: it may keep out records that the inputs have.
        for limits in [self.size_limits(purpose).into_iter().map(Some).collect(), vec![None]] {
            for inherits in [Inheritance::All, Inheritance::Retention, Inheritance::Nothing] {
                for bound in purpose.time_bound().into_iter().map(Some).chain([None]) {
                    for topic in limits.iter().map(|limit| wish(inherits, bound, *limit)) {
                        if !wishes.contains(&topic) {
                            wishes.push(topic);
                        }
                    }
                }
            }
        }
        wishes
    }

    /// The `max.message.bytes` to ask for, the best first.
    fn size_limits(&self, purpose: Purpose) -> Vec<usize> {
        let of_inputs = self.max_message_bytes.unwrap_or_default().max(USUAL_LIMIT);
        let with_headroom = of_inputs + HEADROOM;
        let best = match purpose {
            Purpose::Quarantine | Purpose::DeadLetter { .. } => with_headroom.max(HOLDING_LIMIT),
            Purpose::Route if of_inputs > USUAL_LIMIT => with_headroom,
            _ => return Vec::new(),
        };
        let mut limits = vec![best, with_headroom, of_inputs, HOSTED_LIMIT.min(best)];
        limits.sort_by(|a, b| b.cmp(a));
        limits
    }

    fn hand_down_retention(&self, topic: &mut NewTopic) {
        let time = self.retention_ms.map(|retention| if retention == i64::MAX { FOREVER } else { retention });
        for (name, value) in [("retention.ms", time), ("retention.bytes", self.has_unlimited_size.then_some(FOREVER))] {
            topic.settings.extend(value.map(|value| (name.to_owned(), value.to_string())));
        }
    }

    fn hand_down_replicas(&self, topic: &mut NewTopic, purpose: Purpose, asked: &TopicsConfig, brokers: usize) {
        // The broker's default is never less than one replica, and may be more.
        topic.replication = self.replication.map(|replicas| replicas.min(brokers)).filter(|replicas| *replicas > 1);
        let mut set = |name: &str, value: i64| drop(topic.settings.insert(name.to_owned(), value.to_string()));
        let replicas = asked.replication.map(|replicas| replicas.get().into()).or(topic.replication);
        if let Some((in_sync, replicas)) = self.min_insync_replicas.zip(replicas) {
            set("min.insync.replicas", in_sync.min(replicas) as i64);
        }
        if purpose == Purpose::State {
            // Only closed segments are compacted, and every start reads the whole topic.
            set("segment.ms", DAY);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const HOUR: i64 = 3_600_000;

    fn input(policy: &str, retention_ms: i64, has_own_retention: bool) -> TopicInfo {
        let (cleanup_policy, retention_ms) = (Some(policy.to_owned()), Some(retention_ms));
        TopicInfo {
            cleanup_policy,
            retention_ms,
            has_own_retention,
            min_insync_replicas: Some(3),
            ..TopicInfo::default()
        }
    }

    fn route_topic(inputs: &[TopicInfo], brokers: usize) -> NewTopic {
        let mut shape = InputShape::default();
        inputs.iter().for_each(|info| shape.add("in", info, Some(5), true));
        shape.wishes("out", Purpose::Route, &TopicsConfig::default(), brokers).remove(0)
    }

    #[test]
    fn a_routes_topic_keeps_records_as_long_as_any_input() {
        let retention = |inputs: &[TopicInfo]| route_topic(inputs, 9).settings["retention.ms"].parse::<i64>().unwrap();
        assert_eq!(retention(&[input("delete", 900 * HOUR, true), input("delete", HOUR, true)]), 900 * HOUR);
        assert_eq!(retention(&[input("delete", FOREVER, true), input("delete", HOUR, true)]), FOREVER);
        assert_eq!(retention(&[input("compact", HOUR, false)]), FOREVER);
        assert_eq!([true, false].map(|is_own| retention(&[input("delete", HOUR, is_own)])), [USUAL_RETENTION, HOUR]);
    }

    #[test]
    fn a_smaller_cluster_gets_as_many_replicas_as_it_can_have() {
        let replicas = |brokers| {
            let topic = route_topic(&[input("delete", HOUR, false)], brokers);
            (topic.replication, topic.settings.get("min.insync.replicas").map(|count| count.parse().unwrap()))
        };
        assert_eq!([9, 2, 1].map(replicas), [(Some(5), Some(3)), (Some(2), Some(2)), (None, None)]);
    }
}
