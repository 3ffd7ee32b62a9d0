//! The records of one request, and the memory that they take. They share their headers, and borrow the body.

use std::borrow::Cow;

use memchr::memmem::Finder;

use super::{budget::RECORD_BYTES, refusal::Refusal};
use crate::{
    event::{Event, TRACEPARENT, TRACESTATE, TraceParent},
    kafka::{Outgoing, Placement},
    record::{Header, Record},
};

/// About what librdkafka needs for a queued record and for each of its headers, besides their bytes.
const RECORD_OVERHEAD: usize = 512;
const HEADER_OVERHEAD: usize = 64;

#[derive(Debug)]
pub struct Records<'a> {
    topic: &'a str,
    headers: Vec<Header<'a>>,
    entries: Vec<Entry<'a>>,
    queued_bytes: usize,
}

#[derive(Debug)]
struct Entry<'a> {
    key: Option<Vec<u8>>,
    value: Cow<'a, [u8]>,
    placement: Placement,
}

impl<'a> Records<'a> {
    pub fn new(topic: &'a str, headers: Vec<Header<'a>>) -> Self {
        Self { topic, headers, entries: Vec::new(), queued_bytes: 0 }
    }

    /// The record that this value would make, as yet without a key.
    pub fn view<'v>(&'v self, value: &'v [u8]) -> Record<'v> {
        let (topic, headers, value) = (self.topic, &self.headers, (!value.is_empty()).then_some(value));
        Record { topic, partition: 0, offset: 0, element: None, timestamp: None, key: None, value, headers }
    }

    pub fn push(&mut self, key: Option<Vec<u8>>, value: Cow<'a, [u8]>) -> Result<(), Refusal> {
        self.queued_bytes += RECORD_OVERHEAD + self.header_bytes() + key.as_ref().map_or(0, Vec::len) + value.len();
        if self.queued_bytes > RECORD_BYTES {
            return Err(Refusal::too_large(format!(
                "the records of one request may take {} MiB, and each has its own key and a copy of `traceparent` and \
                 `tracestate`: send fewer events at once, or shorter headers",
                RECORD_BYTES >> 20
            )));
        }
        self.entries.push(Entry { key, value, placement: Placement::ByKey });
        Ok(())
    }

    pub fn place_unkeyed(&mut self, place: impl Fn(&Record<'_>) -> Placement) {
        let mut entries = std::mem::take(&mut self.entries);
        for entry in entries.iter_mut().filter(|entry| entry.key.is_none()) {
            entry.placement = place(&self.view(&entry.value));
        }
        self.entries = entries;
    }

    /// The first valid `traceparent` that an event has as its attribute.
    pub fn first_own_trace(&self) -> Option<TraceParent> {
        let (in_header, name) = (self.view(&[]).header("ce_traceparent").is_some(), Finder::new(TRACEPARENT));
        // Searching is far cheaper than reading each event again.
        let mut likely = self.entries.iter().filter(|entry| in_header || name.find(&entry.value).is_some());
        likely.find_map(|entry| TraceParent::of_attribute(&Event::read(&self.view(&entry.value)).ok()?))
    }

    /// The records stay as they are if the header would take them past their limit.
    pub fn set_traceparent(&mut self, parent: TraceParent, keeps_state: bool) {
        let header = Header::text(TRACEPARENT, parent.to_string());
        let grown = self.queued_bytes + self.count() * header.footprint();
        if grown <= RECORD_BYTES {
            self.headers.retain(|header| !header.is(TRACEPARENT) && (keeps_state || !header.is(TRACESTATE)));
            self.headers.push(header);
            self.queued_bytes = grown;
        }
    }

    pub fn count(&self) -> usize {
        self.entries.len()
    }

    /// What librdkafka's copies will take.
    pub fn queued_bytes(&self) -> usize {
        self.queued_bytes
    }

    /// What they take now, besides the body.
    pub fn own_bytes(&self) -> usize {
        let owned = |Entry { key, value, .. }: &Entry<'_>| {
            key.as_ref().map_or(0, Vec::capacity) + if let Cow::Owned(value) = value { value.capacity() } else { 0 }
        };
        self.header_bytes()
            + self.entries.capacity() * size_of::<Entry<'_>>()
            + self.entries.iter().map(owned).sum::<usize>()
    }

    fn header_bytes(&self) -> usize {
        let size = |Header { name, value }: &Header<'_>| name.len() + value.as_deref().map_or(0, <[u8]>::len);
        self.headers.iter().map(|header| HEADER_OVERHEAD + size(header)).sum()
    }

    pub fn outgoing(&self) -> Vec<Outgoing<'_>> {
        let each = self.entries.iter().map(|Entry { key, value, placement }| Outgoing {
            placement: *placement,
            headers: &self.headers,
            ..Outgoing::new(self.topic, key.as_deref(), self.view(value).value)
        });
        each.collect()
    }
}
