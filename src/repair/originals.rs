//! Reading the inputs beside the sorted facts, so that each record meets its own.

use super::{
    sorted::Sorted,
    survey::{Fact, Scope},
    windows::Windows,
};
use crate::{
    config::Side,
    kafka::{At, Partition, Range},
    past::scan,
    record::{OwnedRecord, Record},
    topics::Topics,
};

/// One input record, and all that is known of it.
pub struct Case {
    /// Only its origin, if the input no longer has it.
    pub original: OwnedRecord,
    pub has_expired: bool,
    pub facts: Vec<Fact>,
    /// Its events that the `ignore` record under repair matches, by their elements.
    pub dropped: Vec<Option<u32>>,
}

/// Gives `windows` each case, in source order.
pub fn join(
    topics: &Topics,
    scope: &Scope,
    mut facts: Sorted<Fact>,
    dropped_of: &dyn Fn(&Record<'_>) -> Vec<Option<u32>>,
    windows: &mut Windows<'_, '_>,
) -> anyhow::Result<()> {
    let admin = topics.admin(Side::Source);
    let mut kept = Vec::new();
    for (place, range) in scope.ranges.iter().enumerate() {
        if kept.first().is_none_or(|one: &Range| one.partition.topic != range.partition.topic) {
            kept = admin.ranges(&range.partition.topic, At::Beginning, At::HighWatermark)?;
        }
        let within = |one: &Range| Range { from: one.from.max(range.from), to: one.to.min(range.to), ..one.clone() };
        let readable = kept.iter().find(|one| one.partition == range.partition).map(within);
        scan(admin, readable.as_slice(), &mut |record| {
            let key = Scope::key(place, record.offset);
            add_expired(&range.partition, &mut facts, key, windows)?;
            let (facts, dropped) = (facts.take_all(key)?, dropped_of(record));
            if facts.is_empty() && dropped.is_empty() {
                return windows.go_on();
            }
            windows.add(Case { original: record.to_owned_record(), has_expired: false, facts, dropped })
        })?;
        add_expired(&range.partition, &mut facts, Scope::key(place + 1, 0), windows)?;
    }
    windows.flush()
}

/// The facts below `next` have met no record: retention or compaction has taken that.
fn add_expired(
    input: &Partition,
    facts: &mut Sorted<Fact>,
    next: u128,
    windows: &mut Windows<'_, '_>,
) -> anyhow::Result<()> {
    while let Some(key) = facts.next_key().filter(|key| *key < next) {
        let (topic, partition, offset) = (input.topic.clone(), input.number, key as i64);
        let original = OwnedRecord { topic, partition, offset, ..OwnedRecord::default() };
        windows.add(Case { original, has_expired: true, facts: facts.take_all(key)?, dropped: Vec::new() })?;
    }
    Ok(())
}
