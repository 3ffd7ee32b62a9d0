//! What a client hands out: queues, their events, and topics. Each keeps alive what it came from.

use std::{ffi::c_int, marker::PhantomData, ptr, sync::Arc, time::Duration};

use rdkafka::bindings as sys;

use super::{
    client::Client,
    error::{Code, Error, Kind, Result},
    ffi::{c_string, millis, text},
};
use crate::ids::printable;

pub(super) struct Queue {
    pub raw: *mut sys::rd_kafka_queue_t,
    _client: Arc<Client>,
}

// SAFETY: librdkafka locks its queues.
unsafe impl Send for Queue {}
unsafe impl Sync for Queue {}

impl Queue {
    /// `get` is one of librdkafka's functions that give a new reference to a queue.
    pub fn of(
        client: &Arc<Client>,
        get: unsafe extern "C" fn(*mut sys::rd_kafka_t) -> *mut sys::rd_kafka_queue_t,
    ) -> Self {
        // SAFETY: the client is live.
        let raw = unsafe { get(client.raw) };
        assert!(!raw.is_null(), "the client has this queue");
        Self { raw, _client: client.clone() }
    }

    pub fn poll(&self, wait: Duration) -> Option<Event<'_>> {
        // SAFETY: the queue is live.
        let raw = unsafe { sys::rd_kafka_queue_poll(self.raw, millis(wait)) };
        (!raw.is_null()).then(|| Event { raw, queue: PhantomData })
    }

    pub fn len(&self) -> usize {
        // SAFETY: the queue is live.
        unsafe { sys::rd_kafka_queue_length(self.raw) }
    }

    /// Throws away notices that have been logged already.
    pub fn clear(&self) {
        while self.poll(Duration::ZERO).is_some() {}
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { sys::rd_kafka_queue_destroy(self.raw) }
    }
}

pub(super) struct Event<'q> {
    pub raw: *mut sys::rd_kafka_event_t,
    queue: PhantomData<&'q Queue>,
}

// SAFETY, for each method: the event is live, and owns what it gives.
impl Event<'_> {
    pub fn kind(&self) -> c_int {
        unsafe { sys::rd_kafka_event_type(self.raw) }
    }

    pub fn code(&self) -> Code {
        unsafe { sys::rd_kafka_event_error(self.raw) }
    }

    pub fn cause(&self) -> String {
        unsafe { text(sys::rd_kafka_event_error_string(self.raw)) }
    }

    /// The partition and offset that an error is about.
    pub fn position(&self) -> Option<super::Position> {
        unsafe {
            let element = sys::rd_kafka_event_topic_partition(self.raw);
            let position = element.as_ref().map(|element| super::Partition::of(element).at(element.offset))?;
            sys::rd_kafka_topic_partition_destroy(element);
            Some(position)
        }
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        // SAFETY: the event is ours.
        unsafe { sys::rd_kafka_event_destroy(self.raw) }
    }
}

/// A client's handle on a topic, which saves looking up its name for each record.
pub struct Topic {
    pub(super) raw: *mut sys::rd_kafka_topic_t,
    pub(super) client: Arc<Client>,
    pub(super) name: String,
}

// SAFETY: librdkafka's handles may be used from any thread.
unsafe impl Send for Topic {}
unsafe impl Sync for Topic {}

impl Topic {
    pub(super) fn new(client: &Arc<Client>, name: &str) -> Result<Self> {
        // SAFETY: the name is copied.
        let raw = unsafe { sys::rd_kafka_topic_new(client.raw, c_string(name).as_ptr(), ptr::null_mut()) };
        if raw.is_null() {
            return Err(Error { kind: Kind::Missing, message: format!("`{}` is no name of a topic", printable(name)) });
        }
        Ok(Self { raw, client: client.clone(), name: name.to_owned() })
    }
}

impl Drop for Topic {
    fn drop(&mut self) {
        // SAFETY: the reference is ours.
        unsafe { sys::rd_kafka_topic_destroy(self.raw) }
    }
}
