//! A producer's transactions. After any error here, make a new producer.

use std::{
    collections::HashMap,
    sync::{Arc, mpsc},
    thread,
    time::{Duration, Instant},
};

use rdkafka::bindings as sys;

use super::{
    Consumer, Partition, Position, Producer, TopicId,
    client::{Client, REQUEST_TIMEOUT},
    consumer::stamped,
    error::{Code, Error, Result},
    ffi::millis,
    group_offsets::offsets_acl,
};

type Call<'a> = &'a dyn Fn(*mut sys::rd_kafka_t) -> *mut sys::rd_kafka_error_t;

impl Producer {
    pub fn begin(&self) -> Result<()> {
        // SAFETY: the client is live.
        self.transact("begin a transaction", &|raw| unsafe { sys::rd_kafka_begin_transaction(raw) })
    }

    /// Why the open transaction has failed, if it has: its records are only reported as purged.
    /// `topic` is the one topic that can be at fault, where that is known.
    pub fn transaction_failure(&self, topic: Option<&str>) -> Option<Error> {
        // SAFETY: the client is live. Beginning again changes nothing, and gives the error that is pending.
        unsafe {
            let error = sys::rd_kafka_begin_transaction(self.client.raw);
            let doing = topic.map_or("go on with a transaction".to_owned(), |topic| format!("write to {topic}"));
            self.client.check(error, &doing, &self.acl(sys::rd_kafka_error_code(error), topic)).err()
        }
    }

    pub(super) fn acl(&self, code: Code, topic: Option<&str>) -> String {
        acl(code, &self.transactional_id, topic)
    }

    /// Adds a group's offsets to the transaction, which then fails if this member has been replaced.
    pub fn add_offsets(&self, generation: &Generation, positions: &[Position]) -> Result<()> {
        let (client, generation, positions) = (self.client.clone(), generation.clone(), positions.to_vec());
        let (group, id) = (generation.group.clone(), self.transactional_id.clone());
        let doing = format!("commit offsets of the group {group}");
        let late = Error::other(format!("cannot {doing}: its coordinator does not answer"));
        // librdkafka ignores the time-out while the coordinator that it remembers has left the cluster. A call that
        // is left behind can do no harm, since the next producer of this id fences it.
        within(REQUEST_TIMEOUT, move || {
            let list = stamped(&positions, &generation.topic_ids);
            let acl = |code| offsets_acl(code, &group, &list).unwrap_or_else(|| acl(code, &id, None));
            // SAFETY: the call copies the list and the member.
            transact(&client, &doing, &acl, &|raw| unsafe {
                sys::rd_kafka_send_offsets_to_transaction(raw, list.0, generation.metadata.0, millis(REQUEST_TIMEOUT))
            })
        })
        .unwrap_or(Err(late))
    }

    /// Call it once every record is reported. After an error the transaction may have been committed or not:
    /// a new producer with the same id settles it.
    pub fn commit(&self) -> Result<()> {
        // SAFETY: the client is live.
        self.transact("commit a transaction", &|raw| unsafe {
            sys::rd_kafka_commit_transaction(raw, millis(REQUEST_TIMEOUT))
        })
    }

    /// Gives up the open transaction, so that readers need not wait for it to time out.
    pub fn abort(&self) -> Result<()> {
        self.discard();
        // SAFETY: the client is live.
        unsafe { self.client.check(sys::rd_kafka_abort_transaction(self.client.raw, 2000), "abort a transaction", "") }
    }

    pub(super) fn transact(&self, doing: &str, call: Call<'_>) -> Result<()> {
        transact(&self.client, doing, &|code| self.acl(code, None), call)
    }
}

/// Makes a transactional call, again for a while if librdkafka says that it may be repeated.
fn transact(client: &Client, doing: &str, acl: &dyn Fn(Code) -> String, call: Call<'_>) -> Result<()> {
    let started = Instant::now();
    loop {
        let error = call(client.raw);
        if error.is_null() {
            return Ok(());
        }
        // SAFETY: the error is ours.
        unsafe {
            if sys::rd_kafka_error_is_retriable(error) == 0 || started.elapsed() > REQUEST_TIMEOUT * 3 / 2 {
                return client.check(error, doing, &acl(sys::rd_kafka_error_code(error)));
            }
            sys::rd_kafka_error_destroy(error);
        }
        thread::sleep(Duration::from_millis(20));
    }
}

/// The ACL that this code says a producer lacks.
fn acl(code: Code, transactional_id: &str, topic: Option<&str>) -> String {
    match (code, topic) {
        (Code::RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED, _) => {
            format!("Write on transactional id {transactional_id}")
        }
        (_, Some(topic)) => format!("Write on topic {topic}"),
        (_, None) => "Write on each topic that it writes".to_owned(),
    }
}

/// None if `work` takes longer. It then goes on by itself.
fn within<T: Send + 'static>(timeout: Duration, work: impl FnOnce() -> T + Send + 'static) -> Option<T> {
    let (answer, answered) = mpsc::sync_channel(1);
    thread::Builder::new().name("offsets".into()).spawn(move || drop(answer.send(work()))).ok()?;
    answered.recv_timeout(timeout).ok()
}

/// A consumer's place in its group, at one moment. Cheap to clone.
#[derive(Clone)]
pub struct Generation {
    metadata: Arc<GroupMetadata>,
    group: String,
    topic_ids: Arc<HashMap<Partition, TopicId>>,
}

impl Consumer {
    /// What fences a transaction with this consumer's offsets.
    pub fn generation(&self) -> Result<Generation> {
        // SAFETY: the consumer is live.
        let metadata = Arc::new(GroupMetadata(unsafe { sys::rd_kafka_consumer_group_metadata(self.client.raw) }));
        let group = self.group.clone();
        // A member that has left has no generation, and the broker would not fence it.
        if self.is_lost() {
            return Err(Error::other(format!("the group {group} has given this member's partitions to others")));
        }
        Ok(Generation { metadata, group, topic_ids: self.topic_ids.borrow().clone() })
    }
}

struct GroupMetadata(*mut sys::rd_kafka_consumer_group_metadata_t);

// SAFETY: it is a copy that nothing else points at, and that is only read.
unsafe impl Send for GroupMetadata {}
unsafe impl Sync for GroupMetadata {}

impl Drop for GroupMetadata {
    fn drop(&mut self) {
        // SAFETY: the copy is ours.
        unsafe { sys::rd_kafka_consumer_group_metadata_destroy(self.0) }
    }
}
