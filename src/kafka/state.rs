//! The state topic: what a fleet of routers has to remember, as the last JSON value of each key.

use std::{ops::ControlFlow, time::Duration};

use serde::de::DeserializeOwned;

use super::{Admin, At, Error, Outgoing, Reader, Result, Sender, Starts, TopicId, state_value::read_value};
use crate::record::{OwnedRecord, Record};

/// One group's part of the topic. Every key is stored as `CLUSTER/GROUP/KEY`, so that several can share it.
#[derive(Clone)]
pub struct State {
    pub(super) admin: Admin,
    pub(super) topic: String,
    scope: String,
}

impl State {
    /// `admin` is of the cluster that has the topic, and `source_cluster` the id of the one that the group reads.
    pub fn new(admin: &Admin, topic: &str, source_cluster: &str, group: &str) -> Self {
        Self { admin: admin.clone(), topic: topic.to_owned(), scope: format!("{source_cluster}/{group}/") }
    }

    /// Calls `visit` with each key that starts with `prefix` and each value that it has had (none: deleted), oldest
    /// first. It reads the whole topic, and waits for open transactions.
    pub fn scan(&self, prefix: &str, visit: &mut dyn FnMut(&str, Option<&[u8]>)) -> Result<()> {
        let ranges = self.admin.ranges(&self.topic, At::Beginning, At::HighWatermark)?;
        Reader::new(self.admin.cluster())?.scan(&ranges, &mut |record| {
            if let Some(key) = self.key_of(record).filter(|key| key.starts_with(prefix)) {
                visit(key, record.value);
            }
            ControlFlow::Continue(())
        })
    }

    pub fn topic_id(&self) -> Result<Option<TopicId>> {
        self.admin.topic_id(&self.topic)
    }

    /// Whether the cluster says that the topic which had this id is gone. librdkafka waits for such a topic to come
    /// back, so whoever reads or writes has to ask.
    pub fn is_deleted(&self, id: Option<&TopicId>) -> bool {
        let Ok(layouts) = self.admin.layouts([self.topic.as_str()]) else { return false };
        layouts.get(&self.topic).is_none_or(|now| TopicId::differ(id, now.id.as_ref()))
    }

    /// None for another group's record.
    pub(super) fn key_of<'a>(&self, record: &Record<'a>) -> Option<&'a str> {
        str::from_utf8(record.key?).ok()?.strip_prefix(&self.scope)
    }

    pub fn read<T: DeserializeOwned>(&self, key: &str, value: &[u8]) -> Result<T> {
        read_value(value).map_err(|cause| Error::other(format!("the record `{key}` on {} {cause}", self.topic)))
    }

    pub fn get(&self, key: &str) -> Result<Option<Vec<u8>>> {
        let mut last = None;
        self.scan(key, &mut |found, value| {
            if found == key {
                last = value.map(<[u8]>::to_vec);
            }
        })?;
        Ok(last)
    }

    /// Writes a value, or deletes the key, and waits for the acknowledgement.
    pub fn put(&self, key: &str, value: Option<&[u8]>) -> Result<()> {
        let sender = Sender::new(self.admin.cluster(), Duration::from_secs(30))?;
        sender.send_blocking(&[Outgoing::of(&self.record(key, value).view())])
    }

    /// The record that `put` writes, for a caller that writes it along with others.
    pub fn record(&self, key: &str, value: Option<&[u8]>) -> OwnedRecord {
        OwnedRecord {
            topic: self.topic.clone(),
            key: Some(format!("{}{key}", self.scope).into_bytes()),
            value: value.map(<[u8]>::to_vec),
            ..OwnedRecord::default()
        }
    }

    /// Where the reader of this name, such as `input/orders`, first started. The first call ever records the present
    /// ends of `topics`, which are on the cluster of `on`.
    pub fn start_at_end_once(&self, name: &str, on: &Admin, topics: &[String]) -> Result<Starts> {
        let key = format!("start/{name}");
        if let Some(stored) = self.get(&key)? {
            return self.read(&key, &stored);
        }
        let starts = Starts::at_ends(on, topics)?;
        self.put(&key, Some(&serde_json::to_vec(&starts).expect("it is plain data")))?;
        Ok(starts)
    }
}
