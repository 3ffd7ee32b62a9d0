//! What is written for an entry that has been decided again.

use super::current::Current;
use crate::{
    decision::{Decision, Meaning},
    expr::Field,
    holding::{Held, HoldingTopic, Tally, has_other_cause, is_unchanged},
    ids::{Outcome, Reason},
    kafka::Result,
    policy::Policy,
    record::{OwnedRecord, held::Entry},
    writer::{Transport, Writer, entry_of, is_wholly_dead},
};

/// The outputs, and then the entry's next version or its tombstone. False if the entry stays as it is.
pub fn write<T: Transport>(
    held: &Held<'_>,
    decisions: &[Decision<'_>],
    current: &Current,
    writer: &mut Writer<T>,
    tally: &mut Tally,
) -> Result<bool> {
    let is_unchanged = is_unchanged(&held.entry, decisions);
    if is_unchanged && !is_outdated(&held.entry, decisions, current) {
        tally.unchanged += 1;
        return Ok(false);
    }
    let (side, topic) = HoldingTopic::Quarantine.place(&current.in_force.config);
    let rewritten = match decisions {
        [same] if same.outcome == Outcome::Quarantined && same.record().element == held.entry.record.element => {
            entry_of(held.entry.owner, same, &current.held_by)
        }
        _ => None,
    };
    let (refusals, last) = match rewritten {
        Some(mut rewritten) => {
            rewritten.marks.identity = held.entry.marks.identity;
            let refusals = writer.write_outputs(decisions)?;
            if let Some(stopgap) = rewritten.stopgap_after(&held.entry) {
                writer.afterwards(side, OwnedRecord { partition: held.partition, ..stopgap.to_record(&topic) });
            }
            (refusals, rewritten.to_record(&topic))
        }
        None => (writer.write(&current.in_force, decisions)?, held.tombstone(topic)),
    };
    let has_had_a_route = held.entry.progress.as_ref().is_some_and(|progress| !progress.served.is_empty());
    let is_dead =
        decisions.len() == 1 && is_wholly_dead(decisions, 0, &refusals) && (refusals.is_empty() || !has_had_a_route);
    if let Some(identity) = held.entry.marks.identity.filter(|_| is_dead) {
        writer.forget_afterwards(&held.entry.record, identity);
    }
    writer.afterwards(side, OwnedRecord { partition: held.partition, ..last });
    if is_unchanged {
        tally.unchanged += 1;
        return Ok(true);
    }
    tally.count(decisions, &refusals);
    let meanings = decisions.iter().filter_map(|decision| decision.meaning);
    let policy = &current.in_force.policy;
    meanings.filter(|meaning| had_no_concept(&held.entry, meaning, policy)).for_each(|new| tally.count_meaning(new));
    Ok(true)
}

/// Whether an entry that is held as before is worth rewriting for its cause alone.
fn is_outdated(entry: &Entry<'_>, decisions: &[Decision<'_>], current: &Current) -> bool {
    // A registry's errors vary from one retry to the next, so a cause is rewritten once for each policy at most.
    entry.held_by != Some(&current.held_by)
        // These can be millions, and their hint changes with every near miss that is signed and every key that is rotated.
        && entry.reason != Reason::MappingMissing.code()
        && entry.reason != Reason::EarlierEventHeld.code()
        && has_other_cause(entry, decisions)
}

/// An event that had its concept when it was held was counted for its mapping then.
fn had_no_concept(entry: &Entry<'_>, now: &Meaning<'_>, policy: &Policy) -> bool {
    use Reason::*;
    let mut fields = policy.rules()[now.mapping_index].record().conditions.fields();
    match (entry.reason.parse(), entry.progress.as_ref().and_then(|progress| progress.concept.as_ref())) {
        (_, Some(then)) => then != now.concept,
        (
            Ok(
                MappingMissing | MappingUntrusted | MappingRevoked | MappingAmbiguous | DuplicateConflict
                | ChangePending,
            ),
            _,
        ) => true,
        // The payload could not be read, so no mapping that looks into it could match.
        (Ok(SchemaRegistryUnavailable | SchemaUnknown | PayloadUnreadable), _) => {
            fields.any(|field| matches!(field, Field::Data(_) | Field::Parent(_)))
        }
        _ => false,
    }
}
