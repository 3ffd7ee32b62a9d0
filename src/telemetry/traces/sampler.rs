//! Which events get spans, and under which ids.

use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

use crate::{event::TraceParent, record::Record};

/// Any of OpenTelemetry's six built-in samplers. The SDK's own would cost each event a context and several allocations.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Sampler {
    follows_parent: bool,
    /// A trace is sampled if the top 63 bits of its id's low half are below this, as in the SDKs for Rust and Go.
    bound: u64,
}

impl Sampler {
    pub(super) fn new(follows_parent: bool, ratio: f64) -> Self {
        Self { follows_parent, bound: (ratio * (1u64 << 63) as f64) as u64 }
    }

    /// `new_low` gives the low half of the id that a new trace would have.
    #[inline]
    pub fn samples(self, parent: Option<TraceParent>, new_low: impl FnOnce() -> u64) -> bool {
        match parent {
            Some(parent) if self.follows_parent => parent.is_sampled(),
            _ => parent.map_or_else(new_low, |parent| parent.trace_id[1]) >> 1 < self.bound,
        }
    }
}

/// Makes ids of a group and an event's origin. So a record that is read again has the same span, and a release knows
/// which span its event had, with nothing stored. Entries outlive upgrades: changing how ids are made breaks their links.
#[derive(Clone, Copy)]
pub struct Seed(u64);

impl Seed {
    pub fn of(group: &str) -> Self {
        Self(xxh3_64(group.as_bytes()))
    }

    /// The low half of the id of a trace that starts at this record. A copy tells as much, so its triggers sample alike.
    #[inline]
    pub fn low(self, record: &Record<'_>) -> u64 {
        digest([record.partition.into(), record.offset], xxh3_64_with_seed(record.topic.as_bytes(), self.0))
    }

    /// The span of routing this record or element. The timestamp tells the records of a topic that was created anew.
    pub fn routing_span(self, record: &Record<'_>, parent: Option<TraceParent>) -> TraceParent {
        let (low, time) = (self.low(record), record.timestamp.unwrap_or_default());
        let span_id = digest([time, record.element.unwrap_or(0).into()], low);
        TraceParent::under(parent, [digest([time, -1], low), low], span_id, true)
    }
}

#[inline]
fn digest(numbers: [i64; 2], seed: u64) -> u64 {
    xxh3_64_with_seed(numbers.map(i64::to_le_bytes).as_flattened(), seed)
}
