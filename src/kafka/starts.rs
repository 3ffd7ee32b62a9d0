//! Where whatever starts at the end has first started.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{Admin, At, BEGINNING, Partition, Result, TopicId};

/// Where to read partitions that have no committed offset. The default is the beginning of each.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Starts {
    format: u32,
    /// For each topic, by partition.
    offsets: BTreeMap<String, Vec<i64>>,
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    topic_ids: BTreeMap<String, TopicId>,
}

impl Default for Starts {
    fn default() -> Self {
        Self { format: 1, offsets: BTreeMap::new(), topic_ids: BTreeMap::new() }
    }
}

impl Starts {
    pub(super) fn at_ends(on: &Admin, topics: &[String]) -> Result<Self> {
        let (mut starts, layouts) = (Self::default(), on.layouts(topics.iter().map(String::as_str))?);
        for topic in topics {
            starts.offsets.insert(topic.clone(), on.offsets(&on.partitions(topic)?, At::End)?);
            starts.topic_ids.extend(layouts.id(topic).map(|id| (topic.clone(), id.clone())));
        }
        Ok(starts)
    }

    /// Adds the topics that it has no start for.
    pub fn merge(&mut self, mut other: Self) {
        for (topic, offsets) in other.offsets {
            if !self.offsets.contains_key(&topic) {
                self.topic_ids.extend(other.topic_ids.remove_entry(&topic));
                self.offsets.insert(topic, offsets);
            }
        }
    }

    /// Whether it has a start on any topic.
    pub fn is_empty(&self) -> bool {
        self.offsets.is_empty()
    }

    /// By partition.
    pub fn of_topic(&self, topic: &str) -> Option<&[i64]> {
        self.offsets.get(topic).map(Vec::as_slice)
    }

    /// The recorded offset, or `BEGINNING` if there is none or it is of an earlier topic of that name.
    pub fn offset(&self, partition: &Partition, topic_id: Option<&TopicId>) -> i64 {
        let offsets = self.of_topic(&partition.topic);
        let offsets = offsets.filter(|_| !TopicId::differ(self.topic_ids.get(&partition.topic), topic_id));
        offsets.and_then(|offsets| offsets.get(partition.number as usize)).copied().unwrap_or(BEGINNING)
    }
}

#[cfg(test)]
mod tests {
    use super::{super::state_value::read_value, *};

    #[test]
    fn the_frozen_start_record_opens() {
        let starts: Starts = read_value(include_bytes!("../../tests/frozen/state-start.v1.json")).unwrap();
        assert_eq!(starts.offsets["orders"], [42, 0, 7]);
        assert!(
            read_value::<Starts>(br#"{"format": 2, "offsets": {}}"#)
                .unwrap_err()
                .to_string()
                .contains("later semroute")
        );
    }

    #[test]
    fn a_start_is_void_on_a_later_topic_of_the_same_name() {
        let starts: Starts = read_value(br#"{"format": 1, "offsets": {"t": [9]}, "topicIds": {"t": "a"}}"#).unwrap();
        let offset = |id: &str| starts.offset(&Partition::new("t", 0), Some(&serde_json::from_str(id).unwrap()));
        assert_eq!([offset("\"a\""), offset("\"b\"")], [9, BEGINNING]);
    }
}
