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
    reader: Option<Reader>,
    topic_id: Option<TopicId>,
    /// By partition.
    read_to: Vec<i64>,
}

impl StateView {
    /// It is empty until it is refreshed.
    pub fn new(state: State, prefixes: &'static [&'static str]) -> Self {
        let (values, lost, read_to) = Default::default();
        Self { state, prefixes, values, lost, reader: None, topic_id: None, read_to }
    }

    /// Reads all that was written before this call. What a deleted topic had is kept.
    pub fn refresh(&mut self) -> Result<()> {
        let State { admin, topic, .. } = &self.state;
        let partitions = admin.partitions(topic)?;
        let topic_id = admin.layouts([topic.as_str()])?.id(topic).cloned();
        if self.topic_id.is_some() && self.topic_id != topic_id {
            self.lost = self.values.keys().cloned().collect();
        }
        if std::mem::replace(&mut self.topic_id, topic_id) != self.topic_id || self.read_to.len() != partitions.len() {
            self.read_to = admin.offsets(&partitions, At::Beginning).inspect_err(|_| self.read_to.clear())?;
        }
        let ends = admin.offsets(&partitions, At::HighWatermark)?;
        if ends == self.read_to {
            return Ok(());
        }
        let range = |(partition, (&from, &to))| Range { partition, from, to };
        let ranges: Vec<_> = partitions.into_iter().zip(self.read_to.iter().zip(&ends)).map(range).collect();
        let mut reader = self.reader.take().map_or_else(|| Reader::new(admin.cluster()), Ok)?;
        reader.scan(&ranges, &mut |record| {
            let key = self.state.key_of(record).filter(|key| self.prefixes.iter().any(|kept| key.starts_with(kept)));
            key.inspect(|key| _ = self.lost.remove(*key));
            match (key, record.value) {
                (Some(key), Some(value)) => drop(self.values.insert(key.to_owned(), value.to_vec())),
                (Some(key), None) => drop(self.values.remove(key)),
                (None, _) => {}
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
