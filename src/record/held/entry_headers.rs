//! What an index needs of an entry, for a fraction of what `Entry::read` costs: nothing is hashed or allocated.

use super::{CLUSTER, ENTRY, FORMAT, GROUP, HELD_BY, KEY, ORIGIN_HEADER, Owner, REASON, marks::APPROVED, split};
use crate::record::{Header, Origin, Record};

pub struct EntryHeaders<'a> {
    pub owner: Owner<'a>,
    pub id: &'a str,
    pub origin: Origin<'a>,
    pub reason: &'a str,
    /// Empty for an entry that a person has approved, which is so to be decided under any policy.
    pub held_by: Option<&'a str>,
}

impl<'a> EntryHeaders<'a> {
    /// None if it is plainly no entry: `Entry::read` says why. Only that can tell that it is undamaged.
    pub fn at(stored: &Record<'a>) -> Option<Self> {
        let (_, own) = split(stored.headers)?;
        let find = |name: &str| own.iter().find(|header| *header.name == *name.as_bytes()).and_then(Header::value_text);
        find(FORMAT).filter(|format| matches!(*format, "1" | "2"))?;
        let mut parts = find(ORIGIN_HEADER)?.split('/');
        let origin = Origin {
            topic: parts.next()?.into(),
            partition: parts.next()?.parse().ok()?,
            offset: parts.next()?.parse().ok()?,
            element: parts.next().map(str::parse).transpose().ok()?,
        };
        Some(Self {
            owner: Owner { group: find(GROUP)?, cluster: find(CLUSTER)? },
            id: find(ENTRY)?,
            origin,
            reason: find(REASON)?,
            held_by: find(HELD_BY).map(|held_by| if find(APPROVED).is_some() { "" } else { held_by }),
        })
    }
}

/// Whether a record of a holding topic, be it a sound entry or not, names another group or cluster as its owner.
pub fn is_of_another(stored: &Record<'_>, owner: Owner<'_>) -> bool {
    let differs = |name, own: &str| stored.header(name).is_some_and(|header| header.value_text() != Some(own));
    differs(GROUP, owner.group) || differs(CLUSTER, owner.cluster)
}

/// A record that cannot be read as an entry, with the key that its event had as far as that can be told.
pub fn with_original_key<'a>(stored: &Record<'a>) -> Record<'a> {
    let original = stored.header(HELD_BY).and(stored.header(KEY));
    Record { key: original.map_or(stored.key, |key| key.value.as_deref()), ..*stored }
}
