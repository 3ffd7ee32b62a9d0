//! Topics' ids, partitions and replicas, as DescribeTopics gives them.

use std::{
    collections::{BTreeSet, HashMap},
    time::Duration,
};

use rdkafka::bindings::{self as sys, rd_kafka_admin_op_t as Operation};

use super::{
    Admin, TopicId,
    error::{Result, is_ok},
    ffi::{c_string, slice, text},
    handles::Queue,
};

/// What a cluster's metadata says of a topic.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TopicLayout {
    pub id: Option<TopicId>,
    pub partitions: i32,
    pub replication: usize,
    /// The ids of the brokers that are to have a replica, be they up or down.
    pub brokers: BTreeSet<i32>,
    /// The numbers of the partitions that no broker leads.
    pub leaderless: Vec<i32>,
}

/// By the topic's name.
#[derive(Clone, Debug, Default)]
pub struct TopicLayouts(HashMap<String, TopicLayout>);

impl TopicLayouts {
    /// None if the topic does not exist, or may not be described.
    pub fn get(&self, topic: &str) -> Option<&TopicLayout> {
        self.0.get(topic)
    }

    pub fn id(&self, topic: &str) -> Option<&TopicId> {
        self.get(topic)?.id.as_ref()
    }
}

impl Admin {
    /// None if the topic does not exist, or its brokers give no ids.
    pub fn topic_id(&self, topic: &str) -> Result<Option<TopicId>> {
        Ok(self.layouts([topic])?.id(topic).cloned())
    }

    /// One request for all of these topics. It waits briefly, since routing threads ask.
    pub fn layouts<'a>(&self, topics: impl IntoIterator<Item = &'a str>) -> Result<TopicLayouts> {
        const BRIEFLY: Duration = Duration::from_secs(3);
        let mut names: Vec<_> = topics.into_iter().map(c_string).collect();
        names.sort();
        names.dedup();
        let mut layouts = TopicLayouts::default();
        if names.is_empty() {
            return Ok(layouts);
        }
        // By default librdkafka asks the controller, which may be down, and which not every cluster names.
        let broker = self.live_broker(BRIEFLY)?;
        let queue = Queue::of(&self.client, sys::rd_kafka_queue_new);
        let operation = (Operation::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, BRIEFLY);
        // SAFETY: the collection copies the names, the request copies the collection, and the answer's parts live as
        // long as its event.
        unsafe {
            let answer = self.ask(&queue, operation, "look up topics", "Describe on those topics", &|options| {
                sys::rd_kafka_AdminOptions_set_broker(options, broker, std::ptr::null_mut(), 0);
                let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
                let topics = sys::rd_kafka_TopicCollection_of_topic_names(pointers.as_mut_ptr(), pointers.len());
                sys::rd_kafka_DescribeTopics(self.client.raw, topics, options, queue.raw);
                sys::rd_kafka_TopicCollection_destroy(topics);
            })?;
            let mut count = 0;
            let descriptions = sys::rd_kafka_DescribeTopics_result_topics(answer.raw, &mut count);
            for &description in slice(descriptions, count) {
                if is_ok(sys::rd_kafka_error_code(sys::rd_kafka_TopicDescription_error(description))) {
                    layouts.0.insert(text(sys::rd_kafka_TopicDescription_name(description)), layout_of(description));
                }
            }
        }
        Ok(layouts)
    }
}

/// `description` is live.
unsafe fn layout_of(description: *const sys::rd_kafka_TopicDescription_t) -> TopicLayout {
    // SAFETY: as the caller promises; all that is read belongs to the description.
    unsafe {
        let (id, mut count, mut replication) = (sys::rd_kafka_TopicDescription_topic_id(description), 0, 0);
        let partitions = sys::rd_kafka_TopicDescription_partitions(description, &mut count);
        let (mut brokers, mut leaderless) = (BTreeSet::new(), Vec::new());
        // Backwards, so that `replication` ends as the first partition's.
        for &partition in slice(partitions, count).iter().rev() {
            let replicas = sys::rd_kafka_TopicPartitionInfo_replicas(partition, &mut replication);
            brokers.extend(slice(replicas, replication).iter().map(|&node| sys::rd_kafka_Node_id(node)));
            if sys::rd_kafka_TopicPartitionInfo_leader(partition).is_null() {
                leaderless.push(sys::rd_kafka_TopicPartitionInfo_partition(partition));
            }
        }
        leaderless.sort_unstable();
        let bits = sys::rd_kafka_Uuid_most_significant_bits(id) | sys::rd_kafka_Uuid_least_significant_bits(id);
        let spelt = || text(sys::rd_kafka_Uuid_base64str(id)).replace('+', "-").replace('/', "_");
        TopicLayout {
            id: (bits != 0).then(|| TopicId(spelt())),
            partitions: count as i32,
            replication,
            brokers,
            leaderless,
        }
    }
}
