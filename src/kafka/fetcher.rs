//! Fetches partitions outside any group, each from an offset of the caller's choosing.

use std::{
    cell::RefCell,
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use rdkafka::bindings as sys;

use super::{
    Partition, Polled, Position, Received,
    client::{Client, Role},
    error::{Code, Error, Result, is_connection_trouble},
    fetch_size::{FetchBounds, FetchSizer},
    handles::{Queue, Topic},
};
use crate::config::Cluster;

/// What the partitions of a `Fetcher` are read for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum FetchPurpose {
    /// To stay at their ends.
    Follow,
    /// To stay at their ends, and know soon when they are there: a transaction's marker shows only in an empty fetch.
    Watch,
    /// To go back and forth in them. A fetch that waits for new records would hold up the next.
    CatchUp,
    /// Like `CatchUp`, but an offset that has expired gives the oldest record, and no error.
    Scan,
    /// Like `Scan`, with the records of open and aborted transactions: all that lies in the segments.
    Search,
}

/// It reads committed records only, but for a `Search`. Its `poll` never gives a rebalance.
pub struct Fetcher {
    open: RefCell<Vec<Fetching>>,
    queue: Queue,
    sizer: FetchSizer,
    pub(super) client: Arc<Client>,
}

struct Fetching {
    topic: Topic,
    partition: Partition,
}

impl Drop for Fetching {
    fn drop(&mut self) {
        // SAFETY: fetching was started on this handle.
        unsafe { sys::rd_kafka_consume_stop(self.topic.raw, self.partition.number) };
    }
}

impl Fetcher {
    pub fn new(cluster: &Cluster, purpose: FetchPurpose) -> Result<Self> {
        let bounds = FetchBounds::frugal(cluster);
        let mut defaults = bounds.properties();
        if purpose != FetchPurpose::Follow {
            // Also, a range that ends in a transaction's marker is known to be over only when a fetch comes back empty.
            defaults.push(("fetch.wait.max.ms", if purpose == FetchPurpose::Watch { "100" } else { "20" }.into()));
        }
        let fixed = [
            ("enable.auto.commit", "false"),
            ("enable.auto.offset.store", "false"),
            ("auto.commit.enable", "false"),
            (
                "auto.offset.reset",
                if matches!(purpose, FetchPurpose::Scan | FetchPurpose::Search) { "earliest" } else { "error" },
            ),
            ("isolation.level", if purpose == FetchPurpose::Search { "read_uncommitted" } else { "read_committed" }),
            ("enable.partition.eof", "true"),
        ];
        let mut fixed = Vec::from(fixed.map(|(name, value)| (name, value.to_owned())));
        fixed.extend(FetchBounds::limit_at_creation(cluster));
        let client = Arc::new(Client::new(cluster, Role::Consumer, &defaults, &fixed)?);
        let (queue, sizer) = (Queue::of(&client, sys::rd_kafka_queue_new), FetchSizer::new(&client, bounds));
        Ok(Self { open: RefCell::default(), queue, sizer, client })
    }

    /// Whatever has been fetched of this partition before is dropped.
    pub fn start(&self, Position { partition, offset }: &Position) -> Result<()> {
        self.stop(partition);
        let topic = Topic::new(&self.client, &partition.topic)?;
        // SAFETY: the topic and the queue outlive the fetching, which `Fetching` stops.
        if unsafe { sys::rd_kafka_consume_start_queue(topic.raw, partition.number, *offset, self.queue.raw) } != 0 {
            return Err(Error::other(format!("cannot read {partition} from offset {offset}")));
        }
        self.open.borrow_mut().push(Fetching { topic, partition: partition.clone() });
        Ok(())
    }

    pub fn stop(&self, partition: &Partition) {
        self.open.borrow_mut().retain(|fetching| fetching.partition != *partition);
    }

    /// Also frees what has been fetched ahead.
    pub fn stop_all(&self) {
        self.open.borrow_mut().clear();
        self.queue.clear();
        self.sizer.note_pause(&self.client, &self.queue);
    }

    /// None does not mean that `wait` has passed.
    pub fn poll(&self, wait: Duration) -> Option<Polled<'_>> {
        let Some(event) = self.queue.poll(wait) else {
            Queue::of(&self.client, sys::rd_kafka_queue_get_main).clear();
            self.sizer.note_pause(&self.client, &self.queue);
            return None;
        };
        if event.kind() == sys::RD_KAFKA_EVENT_FETCH {
            let received = Received::of(event)?;
            self.sizer.note_record(&self.client, &self.queue, &received);
            return Some(Polled::Record(received));
        }
        let position = event.position();
        match event.code() {
            Code::RD_KAFKA_RESP_ERR__PARTITION_EOF => position.map(Polled::End),
            code if is_connection_trouble(code) => None,
            code => {
                let partition = position.map(|position| position.partition);
                let (doing, acl) = match &partition {
                    Some(partition) => (format!("read {partition}"), format!("Read on topic {}", partition.topic)),
                    None => ("read".to_owned(), "Read on that topic".to_owned()),
                };
                Some(Polled::Failed { partition, error: self.client.error(code, &doing, &event.cause(), &acl) })
            }
        }
    }

    /// As `Consumer::metadata_count`.
    pub fn metadata_count(&self) -> u64 {
        self.client.responses().metadata.load(Ordering::Acquire)
    }

    /// The partition's high watermark as of the last fetch. It asks no broker.
    pub fn known_end(&self, partition: &Partition) -> Option<i64> {
        self.client.known_end(partition)
    }
}
