//! The state topic's present values, kept in memory and brought up to date by reading only what is new.

use std::{
    collections::{BTreeMap, BTreeSet},
    ops::ControlFlow,
};

use serde::de::DeserializeOwned;

use super::{At, Range, Reader, Result, State, TopicId};

pub struct StateView {
    state: State,
    /// The keys that are kept start with one of these.
    prefixes: &'static [&'static str],
    values: BTreeMap<String, Vec<u8>>,
    /// The keys that went with a deleted topic, and have not been written since.
    lost: BTreeSet<String>,
    /// What this process has written, and not yet read back. None deletes the key.
    unread: BTreeMap<String, Option<Vec<u8>>>,
    reader: Option<Reader>,
    topic_id: Option<TopicId>,
    /// By partition.
    read_to: Vec<i64>,
}

impl StateView {
    /// It is empty until it is refreshed.
    pub fn new(state: State, prefixes: &'static [&'static str]) -> Self {
        let (values, lost, unread, read_to) = Default::default();
        Self { state, prefixes, values, lost, unread, reader: None, topic_id: None, read_to }
    }

    /// Takes note of an acknowledged write, so that it is restored if the topic is deleted before the next refresh.
    pub fn note_written(&mut self, key: &str, value: Option<&[u8]>) {
        if is_kept(self.prefixes, key) {
            self.unread.insert(key.to_owned(), value.map(<[u8]>::to_vec));
        }
    }

    /// Reads all that was written before this call. What a deleted topic had is kept.
    pub fn refresh(&mut self) -> Result<()> {
        match self.catch_up() {
            Err(_) if self.state.is_deleted(self.topic_id.as_ref()) => self.catch_up()?,
            result => result?,
        }
        self.unread.clear();
        Ok(())
    }

    fn catch_up(&mut self) -> Result<()> {
        let State { admin, topic, .. } = &self.state;
        let (partitions, topic_id) = (admin.partitions(topic)?, self.state.topic_id()?);
        if self.topic_id.is_some() && self.topic_id != topic_id {
            for (key, value) in std::mem::take(&mut self.unread) {
                set(&mut self.values, &key, value.as_deref());
            }
            self.lost = self.values.keys().cloned().collect();
        }
        let is_new = std::mem::replace(&mut self.topic_id, topic_id) != self.topic_id;
        let is_deleted = || self.state.is_deleted(self.topic_id.as_ref());
        let offsets = |at| admin.offsets_unless(&is_deleted, &partitions, at);
        if is_new || self.read_to.len() != partitions.len() {
            self.read_to = offsets(At::Beginning).inspect_err(|_| self.read_to.clear())?;
        }
        let ends = offsets(At::HighWatermark)?;
        if ends == self.read_to {
            return Ok(());
        }
        let range = |(partition, (&from, &to))| Range { partition, from, to };
        let ranges: Vec<_> = partitions.into_iter().zip(self.read_to.iter().zip(&ends)).map(range).collect();
        let mut reader = self.reader.take().map_or_else(|| Reader::new(admin.cluster()), Ok)?;
        reader.scan_unless(&is_deleted, &ranges, &mut |record| {
            if let Some(key) = self.state.key_of(record).filter(|key| is_kept(self.prefixes, key)) {
                self.lost.remove(key);
                set(&mut self.values, key, record.value);
            }
            ControlFlow::Continue(())
        })?;
        (self.reader, self.read_to) = (Some(reader), ends);
        Ok(())
    }

    pub fn get<T: DeserializeOwned>(&self, key: &str) -> Result<Option<T>> {
        self.values.get(key).map(|value| self.state.read(key, value)).transpose()
    }

    /// What follows `prefix` in each key that starts with it.
    pub fn names_under<'a>(&'a self, prefix: &'a str) -> impl Iterator<Item = &'a str> {
        self.values.range(prefix.to_owned()..).map_while(move |(key, _)| key.strip_prefix(prefix))
    }

    /// What has to be written again, because the topic was deleted.
    pub fn lost(&self) -> BTreeMap<String, Vec<u8>> {
        self.lost.iter().map(|key| (key.clone(), self.values[key].clone())).collect()
    }
}

fn is_kept(prefixes: &[&str], key: &str) -> bool {
    prefixes.iter().any(|kept| key.starts_with(kept))
}

fn set(values: &mut BTreeMap<String, Vec<u8>>, key: &str, value: Option<&[u8]>) {
    match value {
        Some(value) => values.insert(key.to_owned(), value.to_vec()),
        None => values.remove(key),
    };
}
