//! Writes records. Each carries a ticket, which comes back with its acknowledgement.

use std::{ffi::c_void, ptr, sync::Arc, time::Duration};

use rdkafka::bindings::{self as sys, rd_kafka_vtype_t as Field, rd_kafka_vu_s__bindgen_ty_1 as Value};

use super::{
    Inherited, Outgoing, Placement, Received, Topic,
    client::{Client, REQUEST_TIMEOUT, Role},
    error::{Code, Error, Kind, Result, is_ok},
    ffi::{millis, text},
    handles::Queue,
};
use crate::{config::Cluster, record::Header};

/// Any number of the caller's, to tell acknowledgements apart.
pub type Ticket = u32;

/// What a producer does about a record that is not acknowledged.
pub enum Promise<'a> {
    /// Gives it up after this long, and goes on with the next.
    Within(Duration),
    /// Tries for ever. If the broker refuses it, nothing later is written, and the producer is spent.
    Gapless,
    /// Tries for ever, and outlives a refusal. For one record at a time, which a lost answer can repeat.
    OneByOne,
    /// Writes in transactions under this id.
    Transactional(&'a str),
}

/// What became of some records with the same ticket.
pub struct Delivery {
    pub ticket: Ticket,
    pub records: usize,
    /// The topic, and why they were not written.
    pub failure: Option<(String, Error)>,
}

/// It has no queue limit of its own: the caller bounds what is unacknowledged. Dropping it discards that.
pub struct Producer {
    queue: Queue,
    pub(super) client: Arc<Client>,
    pub(super) transactional_id: String,
    /// Cloned into each `Received` whose headers this producer has taken.
    lease: Arc<()>,
}

impl Producer {
    /// No batch of several records passes `batch_bytes`, which has to be below the limit of every topic written.
    /// A transactional one blocks until it has ended whatever its predecessor left open.
    pub fn new(cluster: &Cluster, promise: Promise<'_>, batch_bytes: usize) -> Result<Self> {
        let producer = Self::unstarted(cluster, promise, batch_bytes)?;
        if !producer.transactional_id.is_empty() {
            // Without a connection, librdkafka looks for the coordinator only half a second later.
            super::admin::await_connection(&producer.client, Duration::from_millis(500));
            // SAFETY: the client is live.
            producer.transact("set up transactions", &|raw| unsafe {
                sys::rd_kafka_init_transactions(raw, millis(REQUEST_TIMEOUT))
            })?;
        }
        Ok(producer)
    }

    /// The part of `new` that needs no broker.
    pub(super) fn unstarted(cluster: &Cluster, promise: Promise<'_>, batch_bytes: usize) -> Result<Self> {
        // Event Hubs takes gzip on some tiers, and no other codec.
        let mut defaults = vec![("compression.type", if cluster.is_event_hubs() { "none" } else { "lz4" }.to_owned())];
        let asked = cluster.property("batch.size").and_then(|bytes| bytes.parse().ok()).unwrap_or(1_000_000);
        let mut fixed = vec![
            ("enable.idempotence", (!matches!(promise, Promise::OneByOne)).to_string()),
            ("acks", "all".into()),
            ("batch.size", batch_bytes.min(asked).max(1).to_string()),
            ("message.max.bytes", "100000000".into()),
            ("queue.buffering.max.messages", "0".into()),
            ("queue.buffering.max.kbytes", i32::MAX.to_string()),
            // Or else records without a key would never reach `partition_of`.
            ("sticky.partitioning.linger.ms", "0".into()),
        ];
        let mut transactional_id = String::new();
        match promise {
            Promise::Within(timeout) => fixed.push(("message.timeout.ms", millis(timeout).to_string())),
            Promise::Gapless => {
                fixed.extend([("message.timeout.ms", "0".into()), ("enable.gapless.guarantee", "true".into())])
            }
            Promise::OneByOne => fixed.push(("message.timeout.ms", "0".into())),
            Promise::Transactional(id) => {
                transactional_id = id.to_owned();
                defaults.push(("transaction.timeout.ms", "20000".into()));
                // The first write of each transaction meets the end of the last, and is told to try again.
                defaults.push(("retry.backoff.ms", "10".into()));
                // Going back to the bootstrap servers leaves a dead coordinator in librdkafka's cache, on which the next
                // transaction hangs. This producer is replaced after any failure, which finds new brokers as well.
                defaults.push(("metadata.recovery.strategy", "none".into()));
                fixed.push(("transactional.id", id.to_owned()));
            }
        }
        let client = Arc::new(Client::new(cluster, Role::Producer(Some(partition_of)), &defaults, &fixed)?);
        let queue = Queue::of(&client, sys::rd_kafka_queue_get_main);
        Ok(Self { queue, client, transactional_id, lease: Arc::default() })
    }

    pub fn topic(&self, name: &str) -> Result<Topic> {
        Topic::new(&self.client, name)
    }

    /// Queues a copy of the record for `topic`, with `inherited` before its own headers.
    #[inline]
    pub fn send(&self, topic: &Topic, record: &Outgoing<'_>, inherited: Inherited<'_>, ticket: Ticket) -> Result<()> {
        match inherited.movable_from {
            Some(source) => self.send_moving(topic, record, source, ticket),
            None => self.send_copying(topic, record, inherited.headers, ticket),
        }
    }

    fn send_copying(
        &self,
        topic: &Topic,
        record: &Outgoing<'_>,
        inherited: &[Header<'_>],
        ticket: Ticket,
    ) -> Result<()> {
        // SAFETY: the new list is ours unless `produce` succeeds.
        unsafe {
            let headers = sys::rd_kafka_headers_new(inherited.len() + record.headers.len());
            append(headers, inherited);
            self.produce(topic, record, headers, ticket).inspect_err(|_| sys::rd_kafka_headers_destroy(headers))
        }
    }

    fn send_moving(&self, topic: &Topic, record: &Outgoing<'_>, source: &Received<'_>, ticket: Ticket) -> Result<()> {
        let earlier = source.lease.replace(Some(self.lease.clone()));
        assert!(earlier.is_none(), "a record's headers are moved only once");
        let mut headers = ptr::null_mut();
        // SAFETY: views of the moved headers stay valid. Appending moves none of them, and the list is freed only with
        // its delivery report, which the lease keeps from being served. On failure the list goes back.
        unsafe {
            if !is_ok(sys::rd_kafka_message_detach_headers(source.message, &mut headers)) {
                return self.send_copying(topic, record, &[], ticket);
            }
            self.produce(topic, record, headers, ticket)
                .inspect_err(|_| sys::rd_kafka_message_set_headers(source.message, headers))
        }
    }

    /// `headers` is a live list, which is taken over on success.
    unsafe fn produce(
        &self,
        topic: &Topic,
        record: &Outgoing<'_>,
        headers: *mut sys::rd_kafka_headers_t,
        ticket: Ticket,
    ) -> Result<()> {
        assert!(Arc::ptr_eq(&topic.client, &self.client), "the topic is this producer's");
        let bytes = |bytes: Option<&[u8]>| Value {
            mem: sys::rd_kafka_vu_s__bindgen_ty_1__bindgen_ty_1 {
                ptr: bytes.map_or(ptr::null_mut(), |bytes| bytes.as_ptr().cast_mut().cast()),
                size: bytes.map_or(0, <[u8]>::len),
            },
        };
        let field = |vtype, u| sys::rd_kafka_vu_t { vtype, u };
        let fields = [
            field(Field::RD_KAFKA_VTYPE_RKT, Value { rkt: topic.raw }),
            field(Field::RD_KAFKA_VTYPE_MSGFLAGS, Value { i: sys::RD_KAFKA_MSG_F_COPY }),
            field(Field::RD_KAFKA_VTYPE_KEY, bytes(record.key)),
            field(Field::RD_KAFKA_VTYPE_VALUE, bytes(record.value)),
            field(Field::RD_KAFKA_VTYPE_TIMESTAMP, Value { i64_: record.timestamp.unwrap_or(0) }),
            field(Field::RD_KAFKA_VTYPE_OPAQUE, Value { ptr: pack(ticket, record.placement) }),
            field(Field::RD_KAFKA_VTYPE_HEADERS, Value { headers }),
        ];
        // SAFETY: each value is of its field's type, and key and value are copied.
        unsafe {
            append(headers, record.headers);
            let error = sys::rd_kafka_produceva(self.client.raw, fields.as_ptr(), fields.len());
            if error.is_null() {
                return Ok(());
            }
            let code = sys::rd_kafka_error_code(error);
            sys::rd_kafka_error_destroy(error);
            Err(self.write_error(code, &topic.name))
        }
    }

    fn write_error(&self, code: Code, topic: &str) -> Error {
        use Code::*;
        let doing = format!("write to {topic}");
        let mut error = Error::new(code, &doing, &self.acl(code, Some(topic)));
        // The transaction has timed out or been taken over, which says nothing of this topic.
        if matches!(
            code,
            RD_KAFKA_RESP_ERR__FENCED | RD_KAFKA_RESP_ERR_PRODUCER_FENCED | RD_KAFKA_RESP_ERR_INVALID_PRODUCER_EPOCH
        ) {
            error.kind = Kind::Purged;
        }
        match self.client.fatal().filter(|_| error.kind == Kind::Purged) {
            Some((code, cause)) => {
                Error { kind: Kind::Purged, ..self.client.error(code, &doing, &cause, &self.acl(code, Some(topic))) }
            }
            None => error,
        }
    }

    /// Reports what has been acknowledged or has failed, waiting up to `wait` for the first of it.
    pub fn poll(&self, mut wait: Duration, report: &mut dyn FnMut(Delivery)) {
        self.assert_no_lease();
        while let Some(event) = self.queue.poll(std::mem::take(&mut wait)) {
            if event.kind() != sys::RD_KAFKA_EVENT_DR {
                continue;
            }
            let mut run: Option<(Delivery, Code)> = None;
            // SAFETY: the messages, and their topics, live as long as the event.
            while let Some(message) = unsafe { sys::rd_kafka_event_message_next(event.raw).as_ref() } {
                let ticket = message._private.addr() as Ticket;
                match &mut run {
                    Some((delivery, code)) if delivery.ticket == ticket && *code == message.err => {
                        delivery.records += 1
                    }
                    _ => {
                        let failure = (!is_ok(message.err)).then(|| {
                            // SAFETY: as above.
                            let topic = unsafe { text(sys::rd_kafka_topic_name(message.rkt)) };
                            let error = self.write_error(message.err, &topic);
                            (topic, error)
                        });
                        if let Some((ended, _)) = run.replace((Delivery { ticket, records: 1, failure }, message.err)) {
                            report(ended);
                        }
                    }
                }
            }
            if let Some((ended, _)) = run {
                report(ended);
            }
        }
    }

    fn assert_no_lease(&self) {
        assert_eq!(Arc::strong_count(&self.lease), 1, "a record whose headers were moved is still in use");
    }

    /// Sends what is queued without waiting for `linger.ms`.
    pub fn hurry(&self) {
        // SAFETY: the client is live. Batches leave at once for as long as the call lasts.
        unsafe { sys::rd_kafka_flush(self.client.raw, 1) };
    }

    /// Ends a `poll` that waits on another thread.
    pub(super) fn wake(&self) {
        // SAFETY: the queue is live.
        unsafe { sys::rd_kafka_queue_yield(self.queue.raw) }
    }

    pub(super) fn is_spent(&self) -> bool {
        self.client.fatal().is_some()
    }

    pub(super) fn discard(&self) {
        // SAFETY: the client is live.
        unsafe { sys::rd_kafka_purge(self.client.raw, sys::RD_KAFKA_PURGE_F_QUEUE | sys::RD_KAFKA_PURGE_F_INFLIGHT) };
        self.poll(Duration::ZERO, &mut |_| {});
    }
}

impl Drop for Producer {
    fn drop(&mut self) {
        self.discard();
    }
}

/// `list` is live.
unsafe fn append(list: *mut sys::rd_kafka_headers_t, headers: &[Header<'_>]) {
    for Header { name, value } in headers {
        let (bytes, size) = value.as_deref().map_or((ptr::null(), 0), |value| (value.as_ptr(), value.len()));
        // SAFETY: name and value are copied, by their lengths.
        unsafe {
            sys::rd_kafka_header_add(list, name.as_ptr().cast(), name.len() as isize, bytes.cast(), size as isize)
        };
    }
}

const _: () = assert!(usize::BITS == 64, "a record's opaque pointer holds its ticket and its placement");

fn pack(ticket: Ticket, placement: Placement) -> *mut c_void {
    let following = match placement {
        Placement::ByKey => 0,
        Placement::Following(partition) => partition.max(0) as usize + 1,
    };
    ptr::without_provenance_mut(following << Ticket::BITS | ticket as usize)
}

/// librdkafka calls this once it knows the topic's partitions, so records keep their order while it finds out.
unsafe extern "C" fn partition_of(
    topic: *const sys::rd_kafka_topic_t,
    key: *const c_void,
    key_size: usize,
    partitions: i32,
    topic_opaque: *mut c_void,
    opaque: *mut c_void,
) -> i32 {
    match opaque.addr() >> Ticket::BITS {
        // SAFETY: the arguments are passed on as they came.
        0 => unsafe {
            sys::rd_kafka_msg_partitioner_murmur2_random(topic, key, key_size, partitions, topic_opaque, opaque)
        },
        following => (following - 1) as i32 % partitions,
    }
}
