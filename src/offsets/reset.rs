//! Moving the offsets of partitions that have stopped, when an operator asks for it.

use std::fmt;

use serde::Serialize;

use super::{Bounds, KnownOffsets, Obstacle, OffsetOwner};
use crate::{
    config::Side,
    kafka::{Committed, Error, GroupOffsets, Kind, Partition, Result, Starts, TopicId},
    topics::{StateStore, Topics},
};

/// As `KnownOffsets::start` and `starts_anew`, for a partition of a topic with this id.
type StartOf = Box<dyn Fn(&Partition, Option<&TopicId>) -> (i64, bool)>;

/// What one group reads.
pub struct Reading {
    /// None for the inputs.
    pub trigger: Option<String>,
    pub topics: Vec<String>,
    pub start_of: StartOf,
}

/// Where a partition that has stopped goes on.
#[derive(Serialize)]
pub struct Reset {
    topic: String,
    partition: i32,
    /// `offset_lost`, `out_of_range` or `topic_recreated`.
    cause: &'static str,
    /// Where the group last stood, if that was on this very topic.
    before: Option<i64>,
    offset: i64,
    end: i64,
    #[serde(skip)]
    topic_id: Option<TopicId>,
}

impl fmt::Display for Reset {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { topic, partition, offset, end, .. } = self;
        write!(f, "{topic}/{partition} goes on at offset {offset} of {end}")?;
        match self.before {
            None => write!(f, ", on the recreated topic"),
            Some(before) if before < *offset => {
                write!(f, ", and {} records before it are gone unread", offset - before)
            }
            Some(before) if before > *offset => write!(f, ", and had come to {before}"),
            Some(_) => write!(f, ", its last bookmark"),
        }
    }
}

impl Reading {
    pub fn of_inputs(topics: &Topics, store: &StateStore) -> Result<Self> {
        let (state, mut starts) = (store.read()?, Starts::default());
        for name in topics.config().inputs.iter().filter_map(|input| start_name(topics, input)) {
            starts.merge(state.get(&format!("start/{name}"))?.unwrap_or_default());
        }
        let start_of =
            Box::new(move |partition: &Partition, id: Option<&TopicId>| (starts.offset(partition, id), false));
        Ok(Self { trigger: None, topics: topics.inputs()?.found, start_of })
    }

    fn offset_owner(&self) -> OffsetOwner<'_> {
        self.trigger.as_deref().map_or(OffsetOwner::Inputs, OffsetOwner::Trigger)
    }

    pub fn group(&self, topics: &Topics) -> String {
        self.offset_owner().group(topics.config())
    }

    /// One for each partition that a router would stop at.
    pub fn resets(&self, topics: &Topics, store: &StateStore, starts_over: bool) -> Result<Vec<Reset>> {
        let (admin, state) = (topics.admin(self.offset_owner().side()), store.read()?);
        let partitions = self.topics.iter().map(|topic| admin.partitions(topic)).collect::<Result<Vec<_>>>()?.concat();
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let layouts = admin.layouts(self.topics.iter().map(String::as_str))?;
        let committed = GroupOffsets::new(admin.cluster()).read(&[(&self.group(topics), &partitions)]).remove(0)?;
        let mut resets = Vec::new();
        for ((partition, committed), bounds) in partitions.iter().zip(committed).zip(Bounds::of(admin, &partitions)?) {
            let (topic_id, bookmark) =
                (layouts.id(&partition.topic).cloned(), self.offset_owner().bookmarked(&state, partition)?);
            let (start, starts_anew) = (self.start_of)(partition, topic_id.as_ref());
            let known = KnownOffsets { topic_id, committed, bookmark, start, starts_anew, bounds: Some(bounds) };
            let (cause, before) = match known.next_offset() {
                Ok(_) => continue,
                Err(Obstacle::Recreated) => ("topic_recreated", None),
                Err(Obstacle::OutOfRange { offset }) => ("out_of_range", Some(offset)),
                Err(Obstacle::OffsetLost { bookmark }) => ("offset_lost", Some(bookmark)),
            };
            let offset = before.filter(|before| !starts_over && bounds.has(*before)).unwrap_or(bounds.low);
            let (topic, partition) = (partition.topic.clone(), partition.number);
            resets.push(Reset { topic, partition, cause, before, offset, end: bounds.high, topic_id: known.topic_id });
        }
        Ok(resets)
    }

    pub fn commit(&self, topics: &Topics, resets: &[Reset]) -> Result<()> {
        let offset = |reset: &Reset| {
            (
                Partition::new(&reset.topic, reset.partition),
                Committed { offset: reset.offset, topic_id: reset.topic_id.clone() },
            )
        };
        let side: Side = self.offset_owner().side();
        let offsets = [(&*self.group(topics), resets.iter().map(offset).collect())];
        GroupOffsets::new(topics.admin(side).cluster()).commit(&offsets).remove(0).map_err(|error| match error.kind {
            Kind::GroupInUse => Error { message: format!("{error}: stop the instances, and run this again"), ..error },
            _ => error,
        })
    }
}

/// What the first start of an input is recorded under, if the config has inputs start at their ends.
pub fn start_name(topics: &Topics, input: &crate::policy::Input) -> Option<String> {
    (topics.config().start == crate::config::Start::Latest).then(|| match &input.topic {
        Some(topic) => format!("input/{topic}"),
        None => format!("pattern/{}", input.pattern.clone().map(String::from).unwrap_or_default()),
    })
}
