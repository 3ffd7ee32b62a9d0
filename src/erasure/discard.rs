//! Deleting dead letters for good.

use std::{collections::BTreeMap, ops::ControlFlow};

use anyhow::bail;

use super::carry::{Carrier, Doomed, obstacle, refusal};
use crate::{
    holding::{Filter, Holding, HoldingTopic, Selection, marks},
    kafka::{Partition, Reader},
    record::held::{Entry, with_unfolded},
    redrive::Lock,
    stop::Stop,
    topics::Topics,
};

/// The dead letters that a filter admits now. What is dead-lettered later is not among them.
pub struct DeadLetterDiscard<'a> {
    topics: &'a Topics,
    filter: &'a Filter,
    doomed: BTreeMap<i32, Doomed>,
    pub selection: Selection,
}

impl<'a> DeadLetterDiscard<'a> {
    /// Fails if any of them lies in a partition from which nothing may be deleted.
    pub fn survey(topics: &'a Topics, filter: &'a Filter) -> anyhow::Result<Self> {
        let mut holding = Holding::open(topics, HoldingTopic::DeadLetter)?;
        let (mut doomed, mut selection) = (BTreeMap::new(), Selection::default());
        holding.for_each(filter, &mut |held| {
            selection.note(held);
            // Another command may carry the entry before this one has the lock, so a copy goes wherever it lies.
            let doomed =
                doomed.entry(held.partition).or_insert_with(|| Doomed { before: i64::MAX, ..Doomed::default() });
            doomed.entries.insert(marks::key_of(held.id, &held.entry.owes));
            Ok(())
        })?;
        let ranges = holding.ranges().iter().filter(|range| doomed.contains_key(&range.partition.number));
        let (cluster, mut refused) = (topics.admin(topics.config().dead_letter.cluster).cluster(), None);
        Reader::new(cluster)?.scan(&Vec::from_iter(ranges.cloned()), &mut |stored| {
            selection.newest = selection.newest.max(stored.timestamp.unwrap_or_default());
            let why = with_unfolded(stored, |stored| obstacle(stored, &Entry::read(stored), topics.owner()));
            refused = why.map(|why| refusal(&Partition::new(stored.topic, stored.partition), &why));
            if refused.is_none() { ControlFlow::Continue(()) } else { ControlFlow::Break(()) }
        })?;
        match refused {
            Some(refusal) => bail!(refusal),
            None => Ok(Self { topics, filter, doomed, selection }),
        }
    }

    pub fn carry_out(&self, stop: &Stop, user: Option<&str>) -> anyhow::Result<()> {
        let (topic, mut lock) = (self.topics.config().dead_letter_topic(), Lock::acquire(self.topics, stop)?);
        self.selection.audit(self.topics, ("dead-letter.discarded", &topic), self.filter, user)?;
        Carrier::new(self.topics, &mut lock, stop)?.delete(&self.doomed, self.selection.newest)
    }
}
