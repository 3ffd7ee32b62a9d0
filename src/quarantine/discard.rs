//! Deleting held events for good.

use std::time::Duration;

use super::ending::{Ending, forgetting_of};
use crate::{
    holding::{Filter, Holding, HoldingTopic, Selection},
    kafka,
    topics::{Topics, roll, time_to_leave_disk},
};

/// The entries that a filter admits now. What is held later is not among them.
pub struct Discard<'a> {
    topics: &'a Topics,
    filter: &'a Filter,
    holding: Holding,
    pub selection: Selection,
}

impl<'a> Discard<'a> {
    pub fn survey(topics: &'a Topics, filter: &'a Filter) -> anyhow::Result<Self> {
        let (mut holding, mut selection) = (Holding::open(topics, HoldingTopic::Quarantine)?, Selection::default());
        holding.for_each(filter, &mut |held| {
            selection.note(held);
            Ok(())
        })?;
        Ok(Self { topics, filter, holding, selection })
    }

    /// Gives the number discarded.
    pub fn carry_out(&mut self, user: Option<&str>) -> anyhow::Result<u64> {
        let topic = self.topics.config().quarantine_topic();
        self.selection.audit(self.topics, ("quarantine.discarded", &topic), self.filter, user)?;
        let (mut ending, mut count) = (Ending::new(self.topics)?, 0);
        self.holding.for_each(self.filter, &mut |held| {
            count += 1;
            Ok(ending.add(held.tombstone(topic.clone()), forgetting_of(self.topics, &held.entry))?)
        })?;
        ending.flush()?;
        Ok(count)
    }

    /// Has the discarded payloads leave the brokers' files, and says within what time.
    pub fn clear_disk(&self) -> kafka::Result<Duration> {
        let (side, topic) = HoldingTopic::Quarantine.place(self.topics.config());
        roll(self.topics, side, &topic, &self.selection.partitions, self.selection.newest)?;
        time_to_leave_disk(self.topics, side, &topic)
    }
}
