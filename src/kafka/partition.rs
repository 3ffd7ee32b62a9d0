use std::{collections::HashMap, fmt};

use rdkafka::bindings as sys;

use super::{
    TopicId,
    ffi::{c_string, slice, text},
};

/// As an offset to read from: wherever the partition begins.
pub const BEGINNING: i64 = -2;
/// As an offset to read from: wherever the partition ends.
pub const END: i64 = -1;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Partition {
    pub topic: String,
    pub number: i32,
}

impl Partition {
    pub fn new(topic: &str, number: i32) -> Self {
        Self { topic: topic.to_owned(), number }
    }

    pub fn at(&self, offset: i64) -> Position {
        Position { partition: self.clone(), offset }
    }

    pub(super) fn of(element: &sys::rd_kafka_topic_partition_t) -> Self {
        // SAFETY: an element owns its topic's name.
        Self { topic: unsafe { text(element.topic) }, number: element.partition }
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.topic, self.number)
    }
}

/// The next offset to read of a partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Position {
    pub partition: Partition,
    pub offset: i64,
}

/// A group's offset on a partition.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Committed {
    pub offset: i64,
    /// The topic that the offset is of, from its metadata. None if an operator or an earlier release has set it.
    pub topic_id: Option<TopicId>,
}

/// librdkafka's list of partitions with offsets.
pub(super) struct List(pub *mut sys::rd_kafka_topic_partition_list_t);

impl List {
    pub fn new<'a>(positions: impl IntoIterator<Item = (&'a Partition, i64)>) -> Self {
        Self::stamped(positions.into_iter().map(|(partition, offset)| (partition, offset, None)))
    }

    /// Offsets to commit, each with its topic's id as its metadata.
    pub fn stamped<'a>(positions: impl IntoIterator<Item = (&'a Partition, i64, Option<&'a TopicId>)>) -> Self {
        // SAFETY: adding copies the name, and gives an element that is valid until the next is added. The list frees
        // the metadata, which is therefore allocated by librdkafka.
        unsafe {
            let list = sys::rd_kafka_topic_partition_list_new(4);
            for (partition, offset, topic_id) in positions {
                let topic = c_string(&partition.topic);
                let element = &mut *sys::rd_kafka_topic_partition_list_add(list, topic.as_ptr(), partition.number);
                element.offset = offset;
                if let Some(stamp) = topic_id.map(TopicId::stamp) {
                    element.metadata = sys::rd_kafka_mem_malloc(std::ptr::null_mut(), stamp.len());
                    element.metadata.cast::<u8>().copy_from_nonoverlapping(stamp.as_ptr(), stamp.len());
                    element.metadata_size = stamp.len();
                }
            }
            Self(list)
        }
    }

    pub fn of_partitions(partitions: &[Partition]) -> Self {
        const NO_OFFSET: i64 = -1001;
        Self::new(partitions.iter().map(|partition| (partition, NO_OFFSET)))
    }

    pub fn of_positions(positions: &[Position]) -> Self {
        Self::new(positions.iter().map(|position| (&position.partition, position.offset)))
    }

    pub fn elements(&self) -> &[sys::rd_kafka_topic_partition_t] {
        // SAFETY: the list holds `cnt` elements.
        unsafe { slice((*self.0).elems, (*self.0).cnt as usize) }
    }

    /// What a broker has filled in for these partitions, in their order.
    pub fn committed(&self, partitions: &[Partition]) -> Vec<Option<Committed>> {
        let read = |element: &sys::rd_kafka_topic_partition_t| {
            // SAFETY: an element owns its metadata.
            let metadata = unsafe { slice(element.metadata.cast::<u8>(), element.metadata_size) };
            (Partition::of(element), Committed { offset: element.offset, topic_id: TopicId::of_stamp(metadata) })
        };
        let found: HashMap<_, _> = self.elements().iter().filter(|element| element.offset >= 0).map(read).collect();
        partitions.iter().map(|partition| found.get(partition).cloned()).collect()
    }
}

impl Drop for List {
    fn drop(&mut self) {
        // SAFETY: the list is ours.
        unsafe { sys::rd_kafka_topic_partition_list_destroy(self.0) }
    }
}
