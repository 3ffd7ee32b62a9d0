//! What is written to end entries of the quarantine that are not released.

use crate::{
    config::Side,
    kafka::Result,
    record::{OwnedRecord, held::Entry, identity::forgetting},
    topics::{PlacedSender, Topics},
};

const BATCH: usize = 10_000;

/// The records that have `dedupe` forget an entry's event, if it remembers that.
pub fn forgetting_of(topics: &Topics, entry: &Entry<'_>) -> Vec<OwnedRecord> {
    let remembered = entry.marks.identity.and_then(|identity| Some((identity, topics.config().identities_topic()?)));
    remembered.map(|(identity, topic)| forgetting(topics.owner(), &entry.record, identity, &topic)).unwrap_or_default()
}

pub struct Ending<'a> {
    topics: &'a Topics,
    sender: PlacedSender,
    forgotten: Vec<OwnedRecord>,
    tombstones: Vec<OwnedRecord>,
}

impl<'a> Ending<'a> {
    pub fn new(topics: &'a Topics) -> Result<Self> {
        let sender = PlacedSender::new(topics, topics.config().quarantine.cluster)?;
        Ok(Self { topics, sender, forgotten: Vec::new(), tombstones: Vec::new() })
    }

    /// Call `flush` after the last.
    pub fn add(&mut self, tombstone: OwnedRecord, forgetting: Vec<OwnedRecord>) -> Result<()> {
        self.forgotten.extend(forgetting);
        self.tombstones.push(tombstone);
        if self.tombstones.len() < BATCH { Ok(()) } else { self.flush() }
    }

    /// Identities go first: one that outlived its entry would swallow the resend.
    pub fn flush(&mut self) -> Result<()> {
        if let Some(first) = self.forgotten.first() {
            self.topics.ensure(Side::Destination, &first.topic)?;
            PlacedSender::new(self.topics, Side::Destination)?.send(&std::mem::take(&mut self.forgotten))?;
        }
        self.sender.send(&std::mem::take(&mut self.tombstones))
    }
}
