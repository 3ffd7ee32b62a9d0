//! On which occasion decisions are written, and what their topics have refused.

use jiff::Timestamp;

use crate::{ids::Finding, kafka::Inherited, store::InForce};

#[derive(Clone, Copy)]
pub enum Occasion<'a> {
    /// The event has just been read. One write may take over `headers`, which are those of its record.
    Live {
        in_force: &'a InForce,
        now: Timestamp,
        headers: Option<Inherited<'a>>,
    },
    Later(&'a InForce),
    LaterOutputsOnly,
}

impl<'a> Occasion<'a> {
    /// The policy under which entries are held, if they are to be written.
    pub fn in_force(self) -> Option<&'a InForce> {
        match self {
            Self::Live { in_force, .. } | Self::Later(in_force) => Some(in_force),
            Self::LaterOutputsOnly => None,
        }
    }

    pub fn movable_headers(self) -> Option<Inherited<'a>> {
        if let Self::Live { headers, .. } = self { headers } else { None }
    }

    /// In milliseconds. Only a live event's copies keep its timestamp.
    pub fn read_at(self) -> Option<i64> {
        if let Self::Live { now, .. } = self { Some(now.as_millisecond()) } else { None }
    }
}

/// An output that its topic will never take, and that was dead-lettered instead.
#[derive(Clone, Debug)]
pub struct Refusal {
    /// The place of its decision among those written.
    pub decision: usize,
    pub route_index: usize,
    pub finding: Finding,
}
