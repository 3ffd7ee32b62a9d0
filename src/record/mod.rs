//! A Kafka record, and semroute's headers on it.

pub mod held;
pub mod identity;
mod kcat;
mod origin;

use std::borrow::Cow;

pub use kcat::{from_kcat, to_kcat};
pub use origin::{Origin, input_named};

/// Every header whose name starts with this is semroute's own.
pub const OWN_PREFIX: &str = "semroute.";
pub const ROUTE_HEADER: &str = "semroute.route";
pub const ORIGIN_HEADER: &str = "semroute.origin";
/// On a retraction: `TOPIC/PARTITION/OFFSET` of the copy that it takes back.
pub const RETRACTS_HEADER: &str = "semroute.retracts";
/// The name of the registry whose id frames a typed route's copy.
pub const REGISTRY_HEADER: &str = "semroute.registry";
/// The original timestamp in milliseconds, on a record that was written with a fresh one.
pub const TIMESTAMP_HEADER: &str = "semroute.timestamp";

/// librdkafka reads none of a record's headers if there are more.
pub const MAX_HEADERS: usize = 100_000;
/// About what a header takes in memory, besides its bytes.
pub const HEADER_OVERHEAD: usize = 64;

/// Names need not be UTF-8 and may repeat. A null value differs from an empty one.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header<'a> {
    pub name: Cow<'a, [u8]>,
    pub value: Option<Cow<'a, [u8]>>,
}

impl<'a> Header<'a> {
    pub fn text(name: &'a str, value: impl Into<Cow<'a, str>>) -> Self {
        Self { name: name.as_bytes().into(), value: Some(text_bytes(value.into())) }
    }

    /// Whether it has this name, in any letter case.
    pub fn is(&self, name: &str) -> bool {
        self.name.eq_ignore_ascii_case(name.as_bytes())
    }

    pub fn value_text(&self) -> Option<&str> {
        str::from_utf8(self.value.as_deref()?).ok()
    }

    /// About what a copy takes in memory.
    pub fn footprint(&self) -> usize {
        HEADER_OVERHEAD + self.name.len() + self.value.as_deref().map_or(0, <[u8]>::len)
    }

    pub fn borrowed(&self) -> Header<'_> {
        Header { name: (&*self.name).into(), value: self.value.as_deref().map(Cow::from) }
    }

    pub fn into_owned(self) -> Header<'static> {
        Header { name: self.name.into_owned().into(), value: self.value.map(|value| value.into_owned().into()) }
    }
}

pub fn text_bytes(text: Cow<'_, str>) -> Cow<'_, [u8]> {
    match text {
        Cow::Borrowed(text) => text.as_bytes().into(),
        Cow::Owned(text) => text.into_bytes().into(),
    }
}

/// A borrowed view of a record, under the place where it first entered semroute.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Record<'a> {
    pub topic: &'a str,
    pub partition: i32,
    pub offset: i64,
    /// Set when `value` is one element that a wrapper's `each` has already taken out of its record.
    pub element: Option<u32>,
    /// Milliseconds since the epoch.
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a [Header<'a>],
}

impl<'a> Record<'a> {
    pub fn origin(&self) -> Origin<'a> {
        Origin { topic: self.topic.into(), partition: self.partition, offset: self.offset, element: self.element }
    }

    /// The last header of this name, in any letter case.
    pub fn header(&self, name: &str) -> Option<&'a Header<'a>> {
        self.headers.iter().rfind(|header| header.is(name))
    }

    /// About what a copy takes in memory.
    pub fn footprint(&self) -> usize {
        let bytes = [self.key, self.value].into_iter().flatten().map(<[u8]>::len);
        bytes.chain(self.headers.iter().map(Header::footprint)).sum()
    }

    pub fn to_owned_record(self) -> OwnedRecord {
        OwnedRecord {
            topic: self.topic.to_owned(),
            partition: self.partition,
            offset: self.offset,
            element: self.element,
            timestamp: self.timestamp,
            key: self.key.map(<[u8]>::to_vec),
            value: self.value.map(<[u8]>::to_vec),
            headers: self.headers.iter().map(|header| header.borrowed().into_owned()).collect(),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OwnedRecord {
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub element: Option<u32>,
    pub timestamp: Option<i64>,
    pub key: Option<Vec<u8>>,
    pub value: Option<Vec<u8>>,
    pub headers: Vec<Header<'static>>,
}

impl OwnedRecord {
    pub fn view(&self) -> Record<'_> {
        Record {
            topic: &self.topic,
            partition: self.partition,
            offset: self.offset,
            element: self.element,
            timestamp: self.timestamp,
            key: self.key.as_deref(),
            value: self.value.as_deref(),
            headers: &self.headers,
        }
    }
}
