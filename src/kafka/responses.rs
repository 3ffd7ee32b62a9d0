//! What brokers have answered a consumer, seen on librdkafka's threads before it parses each answer.

use std::{
    ffi::{c_char, c_int, c_void},
    sync::atomic::{AtomicU64, AtomicUsize, Ordering},
};

use rdkafka::bindings as sys;

use super::{error::Code, leaving_broker::LeavingBrokers};

const FETCH: i16 = 1;
const METADATA: i16 = 3;

#[derive(Default)]
pub(super) struct Responses {
    pub metadata: AtomicU64,
    /// As they came over the wire.
    pub fetched_bytes: AtomicU64,
    /// Those that reached half of `fetch_limit`.
    pub full_fetches: AtomicU64,
    pub fetch_limit: AtomicUsize,
    leaving_brokers: LeavingBrokers,
}

impl Responses {
    /// `conf` is live, and `self` outlives the client that is made of it.
    pub unsafe fn count_for(&self, conf: *mut sys::rd_kafka_conf_t) {
        let responses = std::ptr::from_ref(self).cast_mut().cast();
        // SAFETY: as the caller promises.
        unsafe { sys::rd_kafka_conf_interceptor_add_on_new(conf, c"semroute".as_ptr(), Some(on_new), responses) };
    }
}

unsafe extern "C" fn on_new(
    client: *mut sys::rd_kafka_t,
    _conf: *const sys::rd_kafka_conf_t,
    responses: *mut c_void,
    _cause: *mut c_char,
    _cause_size: usize,
) -> Code {
    // SAFETY: this is the one place where librdkafka lets an interceptor be added.
    unsafe {
        sys::rd_kafka_interceptor_add_on_thread_start(client, c"semroute".as_ptr(), Some(on_thread_start), responses);
        sys::rd_kafka_interceptor_add_on_response_received(client, c"semroute".as_ptr(), Some(count), responses)
    }
}

extern "C" fn on_thread_start(
    _client: *mut sys::rd_kafka_t,
    kind: sys::rd_kafka_thread_type_t,
    _name: *const c_char,
    _responses: *mut c_void,
) -> Code {
    if kind == sys::rd_kafka_thread_type_t::RD_KAFKA_THREAD_MAIN {
        LeavingBrokers::note_main_thread();
    }
    Code::RD_KAFKA_RESP_ERR_NO_ERROR
}

unsafe extern "C" fn count(
    _client: *mut sys::rd_kafka_t,
    _socket: c_int,
    _broker_name: *const c_char,
    _broker_id: i32,
    api: i16,
    _version: i16,
    _correlation: i32,
    size: usize,
    _round_trip: i64,
    error: Code,
    responses: *mut c_void,
) -> Code {
    // SAFETY: this is what `count_for` has passed.
    let responses = unsafe { &*responses.cast::<Responses>() };
    responses.leaving_brokers.note_response(api, error);
    if api == METADATA {
        responses.metadata.fetch_add(1, Ordering::Release);
    } else if api == FETCH {
        responses.fetched_bytes.fetch_add(size as u64, Ordering::Relaxed);
        if size >= responses.fetch_limit.load(Ordering::Relaxed) / 2 {
            responses.full_fetches.fetch_add(1, Ordering::Relaxed);
        }
    }
    Code::RD_KAFKA_RESP_ERR_NO_ERROR
}
