use crate::record::{Header, Record};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Placement {
    /// By the hash of its key, as Java clients do; at random if it has none.
    ByKey,
    /// This partition, modulo the topic's count: all that follows one partition stays in order.
    Following(i32),
}

impl Placement {
    /// By key if there is one, or else following the partition that the record came from.
    pub fn of(key: Option<&[u8]>, source_partition: i32) -> Self {
        if key.is_some() { Self::ByKey } else { Self::Following(source_partition) }
    }
}

/// A record to write.
#[derive(Clone, Copy, Debug)]
pub struct Outgoing<'a> {
    pub topic: &'a str,
    pub placement: Placement,
    /// Default: now.
    pub timestamp: Option<i64>,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
    pub headers: &'a [Header<'a>],
}

impl<'a> Outgoing<'a> {
    pub fn new(topic: &'a str, key: Option<&'a [u8]>, value: Option<&'a [u8]>) -> Self {
        Self { topic, placement: Placement::ByKey, timestamp: None, key, value, headers: &[] }
    }

    /// The record as it is, to its own `topic`. Without a key it follows its own `partition`.
    pub fn of(record: &Record<'a>) -> Self {
        let Record { topic, partition, timestamp, key, value, headers, .. } = *record;
        Self { topic, placement: Placement::of(key, partition), timestamp, key, value, headers }
    }

    /// Its bytes in a batch of its own, uncompressed, with `inherited` before its headers.
    pub fn size(&self, inherited: &[Header<'_>]) -> usize {
        const BATCH_HEADER: usize = 61;
        const ATTRIBUTES_AND_DELTAS: usize = 3;
        // Lengths are zigzag varints.
        let length = |bytes: usize| match bytes {
            ..64 => 1,
            64..8192 => 2,
            _ => (usize::BITS - (bytes << 1).leading_zeros()).div_ceil(7) as usize,
        };
        let field = |bytes: Option<&[u8]>| bytes.map_or(1, |bytes| length(bytes.len()) + bytes.len());
        let headers = inherited.iter().chain(self.headers);
        let body = ATTRIBUTES_AND_DELTAS
            + field(self.key)
            + field(self.value)
            + length(inherited.len() + self.headers.len())
            + headers.map(|header| field(Some(&header.name)) + field(header.value.as_deref())).sum::<usize>();
        BATCH_HEADER + length(body) + body
    }
}
