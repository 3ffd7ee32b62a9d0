//! How much a consumer asks for in one fetch.
//!
//! librdkafka unpacks a whole fetch at once, and a batch can grow ten thousandfold. So fetches start small, grow while
//! what they unpack to stays within a budget, and shrink again once the backlog is read.

use std::{
    cell::Cell,
    sync::atomic::Ordering::Relaxed,
    time::{Duration, Instant},
};

use rdkafka::bindings as sys;

use super::{
    Received,
    client::{Client, Property},
    ffi::c_string,
    handles::Queue,
};
use crate::config::Cluster;

/// What one fetch may unpack to.
const UNPACKED_BYTES: usize = 8 << 20;
/// A broker gives the first batch whole, however small the limit.
const FIRST_FETCH_BYTES: usize = 4 << 10;
/// What librdkafka allocates for a record besides its bytes.
const RECORD_OVERHEAD: usize = 320;
/// With no full fetch for this long, the backlog is over, and the next may be of another kind.
const CALM: Duration = Duration::from_secs(1);

/// The bounds that the operator's properties, or else the caller, put on a consumer's fetches.
#[derive(Clone, Copy)]
pub(super) struct FetchBounds {
    least_bytes: usize,
    most_bytes: usize,
    queued_records: usize,
    queued_bytes: usize,
}

impl FetchBounds {
    /// Small queues take a quarter of the default's memory, at no cost in time.
    pub fn usual(cluster: &Cluster) -> Self {
        Self::new(cluster, UNPACKED_BYTES, 10_000)
    }

    pub fn frugal(cluster: &Cluster) -> Self {
        Self::new(cluster, 1 << 20, 2000)
    }

    fn new(cluster: &Cluster, most_bytes: usize, queued_records: usize) -> Self {
        let number = |name, default| cluster.property(name).and_then(|text| text.parse().ok()).unwrap_or(default);
        let queued_bytes = number("queued.max.messages.kbytes", 32 << 10) << 10;
        let most_bytes = number("fetch.max.bytes", most_bytes.min(queued_bytes));
        Self {
            least_bytes: FIRST_FETCH_BYTES.max(number("fetch.min.bytes", 1)).min(most_bytes),
            most_bytes,
            queued_records: number("queued.min.messages", queued_records),
            queued_bytes,
        }
    }

    /// librdkafka makes no client whose limit is below `message.max.bytes`, though a lower one works.
    pub fn limit_at_creation(cluster: &Cluster) -> Option<Property> {
        let number = |name| cluster.property(name)?.parse::<usize>().ok();
        let least = number("message.max.bytes").unwrap_or(1_000_000);
        Some(("fetch.max.bytes", number("fetch.max.bytes")?.max(least).to_string()))
    }

    pub fn properties(&self) -> Vec<Property> {
        vec![
            ("queued.min.messages", self.queued_records.to_string()),
            ("queued.max.messages.kbytes", (self.queued_bytes >> 10).to_string()),
            ("fetch.queue.backoff.ms", "2".into()),
        ]
    }
}

/// Totals since the client was made.
#[derive(Clone, Copy, Default)]
struct Totals {
    packed: u64,
    unpacked: u64,
}

/// The arithmetic: the next limit, from what the last fetches were and what they unpacked to.
#[derive(Clone, Copy)]
struct Estimate {
    limit: usize,
    seen: Totals,
    /// Each look counts half as much as the next.
    recent: Totals,
}

impl Estimate {
    fn after_full_fetch(self, now: Totals, bounds: &FetchBounds) -> Self {
        let arrived = now.unpacked.saturating_sub(self.seen.unpacked);
        let recent = Totals {
            packed: self.recent.packed / 2 + (now.packed - self.seen.packed),
            unpacked: self.recent.unpacked / 2 + arrived,
        };
        let ratio = (recent.unpacked / recent.packed.max(1)).max(1) as usize;
        // An answer for many idle partitions is large too, and says nothing of their records.
        let grown = if arrived as usize >= self.limit / 2 { self.limit * 2 } else { self.limit };
        let limit = grown.min(UNPACKED_BYTES / ratio).clamp(bounds.least_bytes, bounds.most_bytes);
        Self { limit, seen: now, recent }
    }

    fn after_calm(self, now: Totals, bounds: &FetchBounds) -> Self {
        Self { limit: (self.limit / 4).max(bounds.least_bytes), seen: now, recent: Totals::default() }
    }
}

pub(super) struct FetchSizer {
    bounds: FetchBounds,
    estimate: Cell<Estimate>,
    full_fetches: Cell<u64>,
    looked_at: Cell<Instant>,
    records: Cell<u64>,
    /// Of the records that have been polled.
    unpacked: Cell<u64>,
    /// The records and bytes that had been polled at the last look.
    polled_then: Cell<(u64, u64)>,
    /// Of the last record whose headers were measured.
    header_bytes: Cell<usize>,
}

impl FetchSizer {
    /// Call it before the client fetches anything.
    pub fn new(client: &Client, bounds: FetchBounds) -> Self {
        let estimate = Estimate { limit: bounds.least_bytes, seen: Totals::default(), recent: Totals::default() };
        set_fetch_limit(client, estimate.limit);
        Self {
            bounds,
            estimate: Cell::new(estimate),
            full_fetches: Cell::default(),
            looked_at: Cell::new(Instant::now()),
            records: Cell::default(),
            unpacked: Cell::default(),
            polled_then: Cell::default(),
            header_bytes: Cell::default(),
        }
    }

    /// Call it with each record that is polled from `queue`.
    #[inline]
    pub fn note_record(&self, client: &Client, queue: &Queue, received: &Received<'_>) {
        let records = self.records.replace(self.records.get() + 1);
        if records.is_multiple_of(32) || self.header_bytes.get() > 4096 {
            self.header_bytes.set(received.header_bytes());
        }
        let bytes = RECORD_OVERHEAD + received.key_and_value_bytes() + self.header_bytes.get();
        self.unpacked.set(self.unpacked.get() + bytes as u64);
        let full_fetches = client.responses().full_fetches.load(Relaxed);
        if self.full_fetches.replace(full_fetches) != full_fetches {
            self.look(client, queue, Estimate::after_full_fetch);
        }
    }

    /// Call it when a poll has given nothing.
    pub fn note_pause(&self, client: &Client, queue: &Queue) {
        let calm_spans = self.looked_at.get().elapsed().as_secs() / CALM.as_secs();
        for _ in 0..calm_spans.min(8) {
            self.look(client, queue, Estimate::after_calm);
        }
    }

    fn look(&self, client: &Client, queue: &Queue, next: fn(Estimate, Totals, &FetchBounds) -> Estimate) {
        self.looked_at.set(Instant::now());
        let polled = (self.records.get(), self.unpacked.get());
        let then = self.polled_then.replace(polled);
        let record_bytes = (polled.1 - then.1).checked_div(polled.0 - then.0);
        let totals = Totals {
            packed: client.responses().fetched_bytes.load(Relaxed),
            unpacked: polled.1 + queue.len() as u64 * record_bytes.unwrap_or_default(),
        };
        let before = self.estimate.get();
        self.estimate.set(next(before, totals, &self.bounds));
        if self.estimate.get().limit != before.limit {
            set_fetch_limit(client, self.estimate.get().limit);
        }
        if let Some(record_bytes) = record_bytes {
            // librdkafka's limit in bytes counts values alone, so large headers or keys have to be held back by number.
            let fitting = self.bounds.queued_bytes / record_bytes as usize;
            set_live(client, "queued.min.messages", fitting.clamp(1, self.bounds.queued_records));
        }
    }
}

fn set_fetch_limit(client: &Client, bytes: usize) {
    client.responses().fetch_limit.store(bytes, Relaxed);
    set_live(client, "fetch.max.bytes", bytes);
}

/// librdkafka has no call to change a running client, and a new consumer would cost its group a rebalance.
fn set_live(client: &Client, property: &str, value: usize) {
    let (property, value, mut cause) = (c_string(property), c_string(&value.to_string()), [0; 128]);
    // SAFETY: both properties are aligned `int`s in the live config, which its threads read anew before each fetch and
    // derive nothing from. Only the thread that polls writes them. `fetches_follow_…` in `mock` tests the effect.
    unsafe {
        let live = sys::rd_kafka_conf(client.raw).cast_mut();
        sys::rd_kafka_conf_set(live, property.as_ptr(), value.as_ptr(), cause.as_mut_ptr(), cause.len());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// The limit after each of some full fetches, which unpack by these ratios.
    fn limits(ratios: impl IntoIterator<Item = u64>) -> Vec<usize> {
        let bounds = FetchBounds::usual(&Cluster::default());
        let mut estimate = Estimate { limit: bounds.least_bytes, seen: Totals::default(), recent: Totals::default() };
        let fetch = |ratio| {
            let (Totals { packed, unpacked }, size) = (estimate.seen, estimate.limit as u64);
            let totals = Totals { packed: packed + size, unpacked: unpacked + size * ratio };
            estimate = estimate.after_full_fetch(totals, &bounds);
            estimate.limit
        };
        ratios.into_iter().map(fetch).collect()
    }

    #[test]
    fn fetches_grow_until_they_unpack_to_the_budget() {
        for ratio in [1, 20, 1000] {
            let limits = limits([ratio; 20]);
            assert!(limits.is_sorted() && limits[19] == UNPACKED_BYTES / ratio as usize, "{limits:?}");
        }
        assert_eq!(limits([10_000; 5]), [FIRST_FETCH_BYTES; 5]);
    }

    #[test]
    fn one_fetch_of_another_kind_shrinks_the_next() {
        let limits = limits([1; 20].into_iter().chain([500]));
        assert!(limits[20] * 500 <= 2 * UNPACKED_BYTES + 500_000, "{limits:?}");
    }

    #[test]
    fn answers_without_records_earn_no_growth() {
        assert_eq!(limits([0; 5]), [FIRST_FETCH_BYTES; 5]);
    }
}
