//! Deleting held events for good.

use std::{collections::BTreeMap, time::Duration};

use serde_json::json;

use crate::{
    holding::{Filter, Holding, HoldingTopic, add},
    kafka::{Outgoing, Placement, Sender},
    record::OwnedRecord,
    telemetry::AuditEvent,
    topics::{Topics, write_audit},
};

/// The audit event names this many of the entries.
const MAX_NAMED: usize = 1000;
const BATCH: usize = 10_000;

/// The entries that a filter admits now. What is held later is not among them.
pub struct Discard<'a> {
    topics: &'a Topics,
    filter: &'a Filter,
    holding: Holding,
    pub reasons: BTreeMap<String, u64>,
    origins: Vec<String>,
}

impl<'a> Discard<'a> {
    pub fn survey(topics: &'a Topics, filter: &'a Filter) -> anyhow::Result<Self> {
        let (mut holding, mut reasons, mut origins) =
            (Holding::open(topics, HoldingTopic::Quarantine)?, BTreeMap::new(), Vec::new());
        holding.for_each(filter, &mut |held| {
            add(&mut reasons, held.entry.reason, 1);
            origins.extend((origins.len() < MAX_NAMED).then(|| held.entry.record.origin().text()));
            Ok(())
        })?;
        Ok(Self { topics, filter, holding, reasons, origins })
    }

    pub fn count(&self) -> u64 {
        self.reasons.values().sum()
    }

    /// The audit event goes first, so that nothing is discarded without one. Gives the number discarded.
    pub fn carry_out(mut self, user: Option<&str>) -> anyhow::Result<u64> {
        let (side, topic) = HoldingTopic::Quarantine.place(self.topics.config());
        let data = json!({
            "discarded": self.count(), "reasons": self.reasons, "origins": self.origins, "filter": self.filter, "user": user,
        });
        write_audit(self.topics, vec![AuditEvent { kind: "quarantine.discarded", subject: topic.clone(), data }])?;
        let sender = Sender::new(self.topics.admin(side).cluster(), Duration::from_secs(30))?;
        let (mut tombstones, mut count) = (Vec::new(), 0);
        self.holding.for_each(self.filter, &mut |held| {
            tombstones.push(held.tombstone(topic.clone()));
            count += 1;
            if tombstones.len() < BATCH { Ok(()) } else { send(&sender, &std::mem::take(&mut tombstones)) }
        })?;
        send(&sender, &tombstones).map(|()| count)
    }
}

fn send(sender: &Sender, tombstones: &[OwnedRecord]) -> anyhow::Result<()> {
    let placed = tombstones
        .iter()
        .map(|record| Outgoing { placement: Placement::Following(record.partition), ..Outgoing::of(&record.view()) });
    Ok(sender.send_blocking(&placed.collect::<Vec<_>>())?)
}
