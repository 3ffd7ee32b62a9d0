//! One entry as it is read from a holding topic, and its summary.

use jiff::Timestamp;

use crate::record::{
    OwnedRecord, Record,
    held::{Entry, EntryError, Owes, entry_headers::EntryHeaders},
};

/// An entry, and where it is stored.
pub struct Held<'a> {
    pub entry: Entry<'a>,
    pub id: &'a str,
    pub partition: i32,
    pub offset: i64,
    pub since: Timestamp,
    /// Of this version of the entry.
    pub written_at: Timestamp,
}

/// A held entry, without its payload.
#[derive(Clone, Debug, serde::Serialize, schemars::JsonSchema)]
pub struct Summary {
    /// The entry's own id.
    pub entry: String,
    pub origin: String,
    pub reason: String,
    pub detail: String,
    /// The event's `type` and `id`, where it has them.
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    pub id: Option<String>,
    /// The routes that have still to get it. With none, it owes every route that has not had it.
    pub owes: Vec<String>,
    /// The routes that have had it, or that another entry of the event owes.
    pub served: Vec<String>,
    /// What it meant when routes were last asked, if the entry records that.
    pub concept: Option<String>,
    /// The trigger that has still to get it, for a dead letter.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trigger: Option<String>,
    /// RFC 3339.
    #[serde(rename = "heldAt")]
    pub held_at: String,
}

impl<'a> Held<'a> {
    pub fn read(stored: &Record<'a>, since: u32) -> Result<Self, EntryError> {
        Ok(Self {
            entry: Entry::read(stored)?,
            id: EntryHeaders::at(stored).ok_or(EntryError::Damaged)?.id,
            partition: stored.partition,
            offset: stored.offset,
            since: Timestamp::from_second(since.into()).unwrap_or_default(),
            written_at: stored
                .timestamp
                .and_then(|time| Timestamp::from_millisecond(time).ok())
                .unwrap_or(Timestamp::MAX),
        })
    }

    /// What deletes it from the quarantine, which is `topic`.
    pub fn tombstone(&self, topic: String) -> OwnedRecord {
        OwnedRecord { topic, partition: self.partition, key: Some(self.id.into()), ..OwnedRecord::default() }
    }

    pub fn summary(&self) -> Summary {
        let entry = &self.entry;
        let (owes, trigger) = match &entry.owes {
            Owes::AllRoutes => (Vec::new(), None),
            Owes::Routes(routes) => (routes.iter().map(|&route| route.to_owned()).collect(), None),
            Owes::Trigger(trigger) => (Vec::new(), Some((*trigger).to_owned())),
        };
        Summary {
            entry: self.id.to_owned(),
            origin: entry.record.origin().text(),
            reason: entry.reason.to_owned(),
            detail: entry.detail.to_string(),
            event_type: entry.event_type.map(str::to_owned),
            id: entry.event_id.map(str::to_owned),
            owes,
            served: entry
                .progress
                .iter()
                .flat_map(|progress| &progress.served)
                .map(|route| route.name.clone())
                .collect(),
            concept: entry.progress.as_ref().and_then(|progress| progress.concept.clone()),
            trigger,
            held_at: self.since.to_string(),
        }
    }
}
