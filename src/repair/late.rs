//! Finding the corrections that would follow newer events of their keys.

use foldhash::HashMap;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed, xxh3_128_with_seed};

use super::{
    Tell,
    report::{Item, Kind},
    sorted::Unsorted,
};
use crate::{
    decision::Output,
    record::{Origin, Record},
};

/// Where and when an event entered.
#[derive(Serialize, Deserialize)]
struct Arrival {
    /// A digest of the input partition.
    source: u64,
    place: (i64, Option<u32>),
    timestamp: Option<i64>,
    /// The route and the origin of a correction. None for a copy that is on its topic.
    correction: Option<(String, String)>,
}

impl Arrival {
    fn of(original: &Origin<'_>, timestamp: Option<i64>) -> Self {
        let source = xxh3_64_with_seed(original.topic.as_bytes(), original.partition as u64);
        Self { source, place: (original.offset, original.element), timestamp, correction: None }
    }
}

/// The arrivals of each key of each route topic. The lowest bit puts a key's corrections after its copies.
pub struct Lateness(Unsorted<Arrival>);

fn sort_key(topic: &str, key: &[u8]) -> u128 {
    xxh3_128_with_seed(key, xxh3_64(topic.as_bytes())) << 1
}

impl Lateness {
    pub fn new() -> Self {
        Self(Unsorted::new())
    }

    /// Records without a key have no order.
    pub fn note_copy(
        &mut self,
        (topic, key): (&str, Option<&[u8]>),
        original: &Origin<'_>,
        timestamp: Option<i64>,
    ) -> anyhow::Result<()> {
        key.map_or(Ok(()), |key| self.0.push(sort_key(topic, key), &Arrival::of(original, timestamp)))
    }

    pub fn note_correction(
        &mut self,
        output: &Output<'_>,
        original: &Record<'_>,
        generation: u32,
    ) -> anyhow::Result<()> {
        let Some(key) = &output.key else { return Ok(()) };
        let correction = Some((output.route.name.clone(), original.origin().in_generation(generation).text()));
        let arrival = Arrival { correction, ..Arrival::of(&original.origin(), original.timestamp) };
        self.0.push(sort_key(&output.route.topic, key) | 1, &arrival)
    }

    /// Within an input partition the offset says which event is newer, and between partitions the timestamp.
    pub fn tell(self, tell: &mut Tell<'_>) -> anyhow::Result<()> {
        let (mut sorted, mut current, mut newest) = (self.0.sort()?, None, HashMap::default());
        while let Some((key, Arrival { source, place, timestamp, correction })) = sorted.take()? {
            if current.replace(key >> 1) != Some(key >> 1) {
                newest.clear();
            }
            let Some((route, origin)) = correction else {
                let known = newest.entry(source).or_insert((place, timestamp));
                *known = (place.max(known.0), timestamp.max(known.1));
                continue;
            };
            if newest.iter().any(|(other, (at, time))| if *other == source { *at > place } else { *time > timestamp }) {
                tell(&Item::new(Kind::AfterNewer, Some(&route), &origin))?;
            }
        }
        Ok(())
    }
}
