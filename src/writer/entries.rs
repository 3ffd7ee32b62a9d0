//! From a decision to its entry on a holding topic.

use super::outlet::{Inherited, Outlet, TargetId};
use crate::{
    decision::Decision,
    ids::{Finding, Outcome},
    kafka::{Outgoing, Placement, Received, Result},
    policy::Policy,
    record::held::{Entry, HeldBy, HeldByAuthority, Owes, Owner, Signed},
    store::InForce,
};

pub(super) fn send_entry(
    outlet: &mut Outlet,
    target: TargetId,
    entry: &Entry<'_>,
    source: Option<&Received<'_>>,
) -> Result<()> {
    entry.with_stored(|stored| {
        let record = Outgoing {
            placement: Placement::Following(entry.record.partition),
            headers: stored.own_headers,
            ..Outgoing::new("", stored.key, stored.value)
        };
        let size = record.size(stored.original_headers);
        if outlet.info(target).max_message_bytes.is_some_and(|limit| size > limit) {
            // There is nowhere else to put it, and compressed it may fit.
            outlet.take_care(target);
        }
        let movable_from = source.filter(|source| source.header_count() == stored.original_headers.len());
        outlet.send(target, &record, Inherited { headers: stored.original_headers, movable_from }, size)
    })
}

pub(super) fn is_held(decision: &Decision<'_>) -> bool {
    matches!(decision.outcome, Outcome::Quarantined | Outcome::DeadLettered)
}

/// The entry that a decision calls for, if it is quarantined or dead-lettered. `held_by` is the text of [`held_by`].
pub fn entry_of<'a>(owner: Owner<'a>, decision: &'a Decision<'a>, held_by: &'a str) -> Option<Entry<'a>> {
    let finding = decision.finding.as_ref().filter(|_| is_held(decision))?;
    let held_by = (decision.outcome == Outcome::Quarantined).then_some(held_by);
    let (owes, progress) = (Owes::routes(&decision.owed()), decision.progress_when_held());
    Some(Entry { owes, progress, held_by, ..bare_entry(owner, decision, finding) })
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
    });
    HeldBy { routes: policy.routes_digest(), authorities: authorities.collect() }
}

pub(super) fn cached_held_by<'a>(cache: &'a mut Option<(u64, String)>, in_force: &InForce) -> &'a str {
    cache.take_if(|(generation, _)| *generation != in_force.generation);
    &cache.get_or_insert_with(|| (in_force.generation, held_by(&in_force.policy).text())).1
}
