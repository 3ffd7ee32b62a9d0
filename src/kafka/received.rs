use std::{
    borrow::Cow,
    cell::Cell,
    ffi::{CStr, c_void},
    ptr,
    sync::Arc,
};

use rdkafka::bindings as sys;
use smallvec::SmallVec;

use super::{error::Code, handles::Event};
use crate::record::{Header, Record};

/// A record in librdkafka's fetch buffer. Holding one keeps that whole buffer.
///
/// To look at it: `let headers = received.headers(); let record = received.record(&headers);`
pub struct Received<'c> {
    pub(super) message: *mut sys::rd_kafka_message_t,
    /// Set once a producer has taken the header list. That producer frees nothing while this exists.
    pub(super) lease: Cell<Option<Arc<()>>>,
    _event: Event<'c>,
}

/// The headers that go before a record's own.
#[derive(Clone, Copy)]
pub struct Inherited<'a> {
    pub headers: &'a [Header<'a>],
    /// Has these very headers, and nothing needs them after this write.
    pub(super) movable_from: Option<&'a Received<'a>>,
}

impl<'a> Inherited<'a> {
    pub const NONE: Self = Self::copied(&[]);

    pub const fn copied(headers: &'a [Header<'a>]) -> Self {
        Self { headers, movable_from: None }
    }
}

impl<'c> Received<'c> {
    pub(super) fn of(event: Event<'c>) -> Option<Self> {
        // SAFETY: the message belongs to the event.
        let message = unsafe { sys::rd_kafka_event_message_next(event.raw) }.cast_mut();
        (!message.is_null()).then(|| Self { message, lease: Cell::new(None), _event: event }).inspect(Self::prefetch)
    }

    /// A broker's thread has filled the fetch buffer, so none of it is in this core's cache. What follows a value is
    /// its headers and then the next record, which can be on its way while this one is decided.
    #[inline]
    fn prefetch(&self) {
        #[cfg(target_arch = "x86_64")]
        {
            use std::arch::x86_64::{_MM_HINT_T0, _mm_prefetch};
            const CACHE_LINE: usize = 64;
            let (value, length) = (self.message().payload.cast::<i8>(), self.message().len);
            for ahead in (0..length.min(1536) + 512).step_by(CACHE_LINE) {
                // SAFETY: a prefetch reads nothing, and faults at no address.
                unsafe { _mm_prefetch::<_MM_HINT_T0>(value.wrapping_add(length + ahead)) };
            }
        }
    }

    fn message(&self) -> &sys::rd_kafka_message_t {
        // SAFETY: it lives as long as the event.
        unsafe { &*self.message }
    }

    pub fn topic(&self) -> &str {
        // SAFETY: the message keeps its topic alive.
        unsafe { CStr::from_ptr(sys::rd_kafka_topic_name(self.message().rkt)) }.to_str().unwrap_or_default()
    }

    pub fn partition(&self) -> i32 {
        self.message().partition
    }

    pub fn offset(&self) -> i64 {
        self.message().offset
    }

    fn header_list(&self) -> Result<*mut sys::rd_kafka_headers_t, Code> {
        let mut list = ptr::null_mut();
        // SAFETY: the list stays the message's.
        match unsafe { sys::rd_kafka_message_headers(self.message, &mut list) } {
            Code::RD_KAFKA_RESP_ERR_NO_ERROR => Ok(list),
            code => Err(code),
        }
    }

    /// Whether it has headers that librdkafka will not read: a broken block, or more than 100,000.
    pub fn has_unreadable_headers(&self) -> bool {
        self.header_list().is_err_and(|code| code != Code::RD_KAFKA_RESP_ERR__NOENT)
    }

    /// Lets one write take over `headers`, which are this record's, without a copy. The record has to be dropped before
    /// that write's producer is next polled, or dropped.
    pub fn movable<'a>(&'a self, headers: &'a [Header<'a>]) -> Inherited<'a> {
        Inherited { headers, movable_from: Some(self) }
    }

    pub(super) fn key_and_value_bytes(&self) -> usize {
        self.message().key_len + self.message().len
    }

    pub(super) fn header_bytes(&self) -> usize {
        self.headers().iter().map(|header| header.name.len() + header.value.as_deref().map_or(0, <[u8]>::len)).sum()
    }

    pub fn headers(&self) -> SmallVec<[Header<'_>; 16]> {
        let mut headers = SmallVec::new();
        let Ok(list) = self.header_list() else { return headers };
        let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
        // SAFETY: each header is one allocation that lives as long as the list, or the lease on it. It holds the
        // name, a NUL and the value, which gives the length of a name that itself has a NUL in it.
        unsafe {
            while super::error::is_ok(sys::rd_kafka_header_get_all(
                list,
                headers.len(),
                &mut name,
                &mut value,
                &mut size,
            )) {
                let name = match value.is_null() {
                    true => CStr::from_ptr(name).to_bytes(),
                    false => std::slice::from_raw_parts(name.cast(), value.addr() - name.addr() - 1),
                };
                headers.push(Header { name: name.into(), value: bytes(value, size).map(Cow::from) });
            }
        }
        headers
    }

    pub fn record<'a>(&'a self, headers: &'a [Header<'a>]) -> Record<'a> {
        let message = self.message();
        // SAFETY: key and value live as long as the message.
        unsafe {
            Record {
                topic: self.topic(),
                partition: message.partition,
                offset: message.offset,
                element: None,
                timestamp: Some(sys::rd_kafka_message_timestamp(message, ptr::null_mut())).filter(|time| *time >= 0),
                key: bytes(message.key, message.key_len),
                value: bytes(message.payload, message.len),
                headers,
            }
        }
    }
}

/// `first` is null, or points at `size` bytes that live for `'a`.
unsafe fn bytes<'a>(first: *const c_void, size: usize) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    (!first.is_null()).then(|| unsafe { std::slice::from_raw_parts(first.cast(), size) })
}
