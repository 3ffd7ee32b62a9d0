//! From a decision to its entry on a holding topic.

use std::sync::Arc;

use super::{TopicIndex, Transport, Writer};
use crate::{
    decision::Decision,
    ids::{Finding, Outcome},
    kafka::{Inherited, Outgoing, Placement, Result},
    policy::Policy,
    record::held::{Entry, HeldBy, HeldByAuthority, Owes, Owner, Signed},
    store::InForce,
};

impl<T: Transport> Writer<T> {
    pub(super) fn holding_topic(&self, entry: &Entry<'_>) -> TopicIndex {
        if entry.held_by.is_some() { self.quarantine } else { self.dead_letter }
    }

    /// With no `partition` it follows its source's. `movable` are its record's headers, if they may be taken over.
    pub(super) fn send_entry(
        &mut self,
        entry: &Entry<'_>,
        partition: Option<i32>,
        movable: Option<Inherited<'_>>,
    ) -> Result<()> {
        let topic = self.holding_topic(entry);
        entry.with_stored(|stored| {
            let record = Outgoing {
                placement: Placement::Following(partition.unwrap_or(entry.record.partition)),
                headers: stored.own_headers,
                ..Outgoing::new("", stored.key, stored.value)
            };
            let size = record.size(stored.original_headers);
            if self.topic(topic).is_over_limit(size) {
                // There is nowhere else to put the entry, and compressed it may fit.
                self.probe_next(topic);
            }
            let movable = movable.filter(|movable| movable.headers.len() == stored.original_headers.len());
            self.send_to(topic, &record, movable.unwrap_or(Inherited::copied(stored.original_headers)), size)
        })
    }
}

pub(super) fn is_held(decision: &Decision<'_>) -> bool {
    matches!(decision.outcome, Outcome::Quarantined | Outcome::DeadLettered)
}

/// The entry that a decision calls for, if it is quarantined or dead-lettered. `held_by` is the text of [`held_by`].
pub fn entry_of<'a>(owner: Owner<'a>, decision: &'a Decision<'a>, held_by: &'a str) -> Option<Entry<'a>> {
    let finding = decision.finding.as_ref().filter(|_| is_held(decision))?;
    let held_by = (decision.outcome == Outcome::Quarantined).then_some(held_by);
    let (owes, progress) = (Owes::routes(&decision.owed()), decision.progress_when_held());
    Some(Entry { owes, progress, held_by, marks: decision.marks(), ..bare_entry(owner, decision, finding) })
}

pub(super) fn bare_entry<'a>(owner: Owner<'a>, decision: &'a Decision<'a>, finding: &Finding) -> Entry<'a> {
    let event = decision.event.as_ref();
    Entry {
        event_type: event.map(|event| &*event.event_type),
        event_id: event.map(|event| &*event.id),
        ..Entry::new(owner, decision.record(), finding)
    }
}

/// What an entry that is quarantined under this policy says of it.
pub fn held_by(policy: &Policy) -> HeldBy {
    let signed = |sequence, signers: &[String]| Signed { sequence, signers: signers.to_vec() };
    let authorities = policy.authorities().iter().map(|authority| HeldByAuthority {
        id: authority.id.clone(),
        snapshot: authority.snapshot.as_ref().map(|snapshot| signed(snapshot.manifest.sequence, &snapshot.signers)),
        revocations: authority.revocations.as_ref().map(|list| signed(list.sequence, &list.signers)),
        probation: authority.probation.as_ref().and_then(|probation| probation.digest()),
    });
    HeldBy { routes: policy.routes_digest(), authorities: authorities.collect() }
}

/// The text of [`held_by`], made once for each generation of the policy.
pub(super) fn cached_held_by(cache: &mut Option<(u64, Arc<str>)>, in_force: &InForce) -> Arc<str> {
    cache.take_if(|(generation, _)| *generation != in_force.generation);
    cache.get_or_insert_with(|| (in_force.generation, held_by(&in_force.policy).text().into())).1.clone()
}
