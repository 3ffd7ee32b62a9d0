//! Letting a `duplicate_conflict` go. The mark is on the entry, so that whoever owns its partition releases it.

use std::collections::BTreeMap;

use anyhow::bail;
use serde_json::json;

use crate::{
    holding::{Filter, Holding, HoldingTopic},
    ids::excerpt,
    record::{
        OwnedRecord,
        held::{Entry, Marks},
    },
    telemetry::AuditEvent,
    topics::{PlacedSender, Topics, write_audit},
};

/// Marks the conflicts that `filter` names, and gives their number. A filter without names approves none.
pub fn approve_conflicts(topics: &Topics, filter: &Filter, user: Option<&str>) -> anyhow::Result<u64> {
    if filter.names.is_empty() {
        return Ok(0);
    }
    let (topic, mut origins, mut approved) = (topics.config().quarantine_topic(), Vec::new(), Vec::new());
    let mut named_by_id = BTreeMap::<_, Vec<_>>::new();
    Holding::open(topics, HoldingTopic::Quarantine)?.for_each(filter, &mut |held| {
        if held.entry.awaits_approval() {
            let entry = Entry { marks: Marks { is_approved: true, ..held.entry.marks }, ..held.entry.clone() };
            if let Some(id) = entry.event_id.filter(|id| filter.names.iter().any(|name| name == id)) {
                named_by_id.entry(id.to_owned()).or_default().push(entry.record.origin().text());
            }
            origins.push(entry.record.origin().text());
            approved.push(OwnedRecord { partition: held.partition, ..entry.to_record(&topic) });
        }
        Ok(())
    })?;
    if let Some((id, origins)) = named_by_id.iter().find(|(_, origins)| origins.len() > 1) {
        bail!(
            "{} conflicts have the id `{}`, and each would be routed, so nothing was released: name the one to route by \
             its origin, such as {}",
            origins.len(),
            excerpt(id),
            origins[..origins.len().min(5)].join(" or ")
        );
    }
    if !approved.is_empty() {
        let data = json!({"approved": approved.len(), "origins": origins, "filter": filter, "user": user});
        write_audit(topics, vec![AuditEvent { kind: "quarantine.approved", subject: topic, data }])?;
        PlacedSender::new(topics, topics.config().quarantine.cluster)?.send(&approved)?;
    }
    Ok(approved.len() as u64)
}
