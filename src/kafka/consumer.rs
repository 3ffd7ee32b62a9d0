//! The client behind a `GroupMember`. Rebalances come out of `poll` like records, so that no callback is needed.

use std::{
    cell::{Cell, RefCell},
    collections::{BTreeSet, HashMap},
    ptr,
    sync::{Arc, atomic::Ordering},
    time::{Duration, Instant},
};

use rdkafka::bindings as sys;

use super::{
    Committed, Partition, Position, Received, TopicId,
    client::{Client, REQUEST_TIMEOUT, Role},
    error::{Code, Error, Kind, Result, is_connection_trouble, is_ok},
    fetch_size::{FetchBounds, FetchSizer},
    ffi::{millis, slice, text},
    group_description::assigned_topics,
    group_offsets::offsets_acl,
    handles::{Event, Queue},
    partition::List,
};
use crate::config::Cluster;

pub struct Membership<'a> {
    pub group: &'a str,
    /// Tells it from this process's other members of the group, such as `worker-0`.
    pub name: &'a str,
    /// Whether its offsets are committed in a producer's transactions, and not by `store` and `commit`.
    pub transactional: bool,
}

pub enum Polled<'c> {
    Record(Received<'c>),
    /// A partition has been read to its present end, which can lie past its last record.
    End(Position),
    /// These partitions are added. They need an answer even if there are none; `committed` says where they stood.
    Assigned(Vec<Partition>),
    /// These partitions are taken away. Commit what is done before the answer, unless they are `lost`.
    Revoked {
        partitions: Vec<Partition>,
        lost: bool,
    },
    /// After `Kind::OutOfRange` that partition gives no more records; after `Kind::Fatal` or `Kind::Expelled` none does.
    Failed {
        partition: Option<Partition>,
        error: Error,
    },
}

/// It reads committed records only, and never resets an offset by itself. Dropping it leaves the group.
pub struct Consumer {
    queue: Queue,
    pub(super) client: Arc<Client>,
    pub(super) group: String,
    /// For a static member under the classic protocol, until `is_stale` has been asked.
    may_inherit_on: Cell<Option<Cluster>>,
    /// The rebalance that waits for its answer: whether it assigns, and what.
    unanswered: RefCell<Option<(bool, Vec<Partition>)>>,
    /// What each partition's offsets are committed with.
    pub(super) topic_ids: RefCell<Arc<HashMap<Partition, TopicId>>>,
    sizer: FetchSizer,
}

impl Consumer {
    /// It joins the group once it subscribes.
    pub fn new(cluster: &Cluster, membership: &Membership<'_>) -> Result<Self> {
        Self::with(cluster, membership, FetchBounds::usual(cluster))
    }

    /// One that fetches little at a time, to save memory.
    pub fn frugal(cluster: &Cluster, membership: &Membership<'_>) -> Result<Self> {
        Self::with(cluster, membership, FetchBounds::frugal(cluster))
    }

    fn with(cluster: &Cluster, membership: &Membership<'_>, bounds: FetchBounds) -> Result<Self> {
        let mut defaults = bounds.properties();
        defaults.push(("auto.commit.interval.ms", "1000".into()));
        let is_classic = cluster.property("group.protocol") != Some("consumer");
        if is_classic {
            // A cooperative rebalance moves the generation under an open transaction, which aborts it.
            let strategy = if membership.transactional { "roundrobin" } else { "cooperative-sticky" };
            defaults.push(("group.protocol", "classic".into()));
            defaults.push(("partition.assignment.strategy", strategy.into()));
            defaults.push(("session.timeout.ms", "10000".into()));
            defaults.push(("heartbeat.interval.ms", "1000".into()));
        }
        let mut fixed = vec![
            ("group.id", membership.group.to_owned()),
            ("enable.auto.commit", (!membership.transactional).to_string()),
            ("enable.auto.offset.store", "false".into()),
            ("auto.offset.reset", "error".into()),
            ("isolation.level", "read_committed".into()),
            ("enable.partition.eof", "true".into()),
        ];
        fixed.extend(FetchBounds::limit_at_creation(cluster));
        let instance = cluster.property("group.instance.id");
        fixed.extend(instance.map(|instance| ("group.instance.id", format!("{instance}-{}", membership.name))));
        let may_inherit_on = Cell::new((is_classic && instance.is_some()).then(|| cluster.clone()));
        let client = Arc::new(Client::new(cluster, Role::Consumer, &defaults, &fixed)?);
        // SAFETY: the client is live. From here on its one queue has all events.
        unsafe { sys::rd_kafka_poll_set_consumer(client.raw) };
        let queue = Queue::of(&client, sys::rd_kafka_queue_get_consumer);
        let (sizer, group) = (FetchSizer::new(&client, bounds), membership.group.to_owned());
        let (unanswered, topic_ids) = Default::default();
        Ok(Self { queue, client, group, may_inherit_on, unanswered, topic_ids, sizer })
    }

    /// Whether this assignment was made for another subscription. The classic protocol gives a static member that comes
    /// back what its predecessor had, with no rebalance, whatever it subscribes to now.
    pub(super) fn is_stale(&self, assigned: &[Partition], subscription: &[String]) -> bool {
        let Some(cluster) = self.may_inherit_on.take() else { return false };
        let lacks_one = |read: BTreeSet<String>| subscription.iter().any(|topic| !read.contains(topic));
        assigned.iter().any(|partition| !subscription.contains(&partition.topic))
            || assigned_topics(&cluster, &self.group).map_or(true, |read| read.is_some_and(lacks_one))
    }

    /// Replaces the subscription.
    pub(super) fn subscribe(&self, topics: &[String]) -> Result<()> {
        let topics: Vec<_> = topics.iter().map(|topic| Partition::new(topic, -1)).collect();
        // SAFETY: the list is copied.
        self.outcome("subscribe", unsafe {
            match topics.is_empty() {
                true => sys::rd_kafka_unsubscribe(self.client.raw),
                false => sys::rd_kafka_subscribe(self.client.raw, List::of_partitions(&topics).0),
            }
        })
    }

    /// Call it every few seconds at least, even while all partitions are paused. None does not mean that `wait` has passed.
    pub(super) fn poll(&self, wait: Duration) -> Option<Polled<'_>> {
        let Some(event) = self.queue.poll(wait) else {
            self.sizer.note_pause(&self.client, &self.queue);
            return None;
        };
        match event.kind() {
            sys::RD_KAFKA_EVENT_FETCH => {
                let received = Received::of(event)?;
                self.sizer.note_record(&self.client, &self.queue, &received);
                Some(Polled::Record(received))
            }
            sys::RD_KAFKA_EVENT_REBALANCE => Some(self.rebalance(&event)),
            sys::RD_KAFKA_EVENT_ERROR => self.failure(&event),
            _ => None,
        }
    }

    fn rebalance(&self, event: &Event<'_>) -> Polled<'_> {
        // SAFETY: a rebalance event owns a list.
        let partitions: Vec<_> = unsafe {
            let list = &*sys::rd_kafka_event_topic_partition_list(event.raw);
            slice(list.elems, list.cnt as usize).iter().map(Partition::of).collect()
        };
        let assigns = event.code() == Code::RD_KAFKA_RESP_ERR__ASSIGN_PARTITIONS;
        self.unanswered.replace(Some((assigns, partitions.clone())));
        if assigns { Polled::Assigned(partitions) } else { Polled::Revoked { partitions, lost: self.is_lost() } }
    }

    fn failure(&self, event: &Event<'_>) -> Option<Polled<'_>> {
        use Code::*;
        let (code, position) = (event.code(), event.position());
        if code == RD_KAFKA_RESP_ERR__PARTITION_EOF {
            return position.map(Polled::End);
        }
        if let Some(error) = self.ending() {
            return Some(Polled::Failed { partition: None, error });
        }
        let partition = position.map(|position| position.partition);
        let (doing, acl) = match &partition {
            Some(partition) => (format!("read {partition}"), format!("Read on topic {}", partition.topic)),
            None if code == RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED => {
                ("read".into(), "Read on that topic".into())
            }
            None => (format!("read in the group {}", self.group), self.group_acl()),
        };
        if is_connection_trouble(code) {
            return None;
        }
        Some(Polled::Failed { partition, error: self.client.error(code, &doing, &event.cause(), &acl) })
    }

    /// How many answers with metadata it has had. When a topic is made anew, librdkafka reads on at the old offset
    /// without a word, but only after such an answer. So check the topics' ids once this count has risen.
    #[inline]
    pub(super) fn metadata_count(&self) -> u64 {
        self.client.responses().metadata.load(Ordering::Acquire)
    }

    /// Has this partition's offsets committed with the id of the topic that they are of.
    pub fn stamp(&self, partition: &Partition, topic_id: Option<&TopicId>) {
        let mut topic_ids = self.topic_ids.borrow_mut();
        match topic_id {
            Some(id) => Arc::make_mut(&mut topic_ids).insert(partition.clone(), id.clone()),
            None => Arc::make_mut(&mut topic_ids).remove(partition),
        };
    }

    /// What has ended this consumer, if anything has.
    pub fn ending(&self) -> Option<Error> {
        use Code::*;
        let (code, cause) = self.client.fatal()?;
        let kind = match code {
            // Under KIP-848, librdkafka gives up on these, though each can pass.
            RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED
            | RD_KAFKA_RESP_ERR_GROUP_ID_NOT_FOUND
            | RD_KAFKA_RESP_ERR_UNRELEASED_INSTANCE_ID => Kind::Expelled,
            _ => Kind::Fatal,
        };
        let doing = format!("read in the group {}", self.group);
        Some(Error { kind, ..self.client.error(code, &doing, &cause, &self.group_acl()) })
    }

    /// Whether the group has given this member's partitions to others without asking.
    pub(super) fn is_lost(&self) -> bool {
        // SAFETY: the client is live.
        unsafe { sys::rd_kafka_assignment_lost(self.client.raw) != 0 }
    }

    /// Answers `Polled::Assigned` with where to read each partition from: an offset, or `BEGINNING`. None is paused.
    pub(super) fn assign(&self, positions: &[Position]) -> Result<()> {
        self.unanswered.take();
        let list = List::of_positions(positions);
        // SAFETY: the list is copied.
        unsafe {
            if self.is_incremental() {
                let error = sys::rd_kafka_incremental_assign(self.client.raw, list.0);
                self.client.check(error, "take on partitions", &self.group_acl())?;
            } else {
                self.outcome("take on partitions", sys::rd_kafka_assign(self.client.raw, list.0))?;
            }
            // A pause outlasts the assignment in which it was made.
            sys::rd_kafka_resume_partitions(self.client.raw, list.0);
        }
        Ok(())
    }

    /// Answers `Polled::Revoked`.
    pub(super) fn unassign(&self, partitions: &[Partition]) -> Result<()> {
        self.unanswered.take();
        // SAFETY: the list is copied.
        unsafe {
            if self.is_incremental() {
                let error = sys::rd_kafka_incremental_unassign(self.client.raw, List::of_partitions(partitions).0);
                self.client.check(error, "give up partitions", &self.group_acl())
            } else {
                self.outcome("give up partitions", sys::rd_kafka_assign(self.client.raw, ptr::null()))
            }
        }
    }

    fn is_incremental(&self) -> bool {
        // SAFETY: it gives a static string, or null.
        unsafe { text(sys::rd_kafka_rebalance_protocol(self.client.raw)) == "COOPERATIVE" }
    }

    /// The group's offset for each partition, in their order. It waits for transactions that have offsets pending.
    pub fn committed(&self, partitions: &[Partition]) -> Result<Vec<Option<Committed>>> {
        if partitions.is_empty() {
            return Ok(Vec::new());
        }
        let list = List::of_partitions(partitions);
        // SAFETY: it fills in the list.
        let code = unsafe { sys::rd_kafka_committed(self.client.raw, list.0, millis(REQUEST_TIMEOUT)) };
        self.offsets_outcome("read offsets", code, &list)?;
        list.elements().iter().try_for_each(|element| self.offsets_outcome("read offsets", element.err, &list))?;
        Ok(list.committed(partitions))
    }

    /// Stops a partition's records, those already fetched too.
    pub fn pause(&self, partition: &Partition) {
        // SAFETY: the list outlives the call. It fails only for a partition that is not assigned.
        unsafe { sys::rd_kafka_pause_partitions(self.client.raw, List::new([(partition, 0)]).0) };
    }

    /// Goes on from this offset, whether it was paused or not. If it fails, as it can just after `assign`, it is paused.
    pub fn resume_at(&self, partition: &Partition, offset: i64) -> Result<()> {
        let list = List::new([(partition, offset)]);
        let doing = format!("go to offset {offset} of {partition}");
        // SAFETY: the list outlives the calls.
        let sought = unsafe {
            sys::rd_kafka_resume_partitions(self.client.raw, list.0);
            self.client.check(
                sys::rd_kafka_seek_partitions(self.client.raw, list.0, millis(REQUEST_TIMEOUT)),
                &doing,
                "",
            )
        };
        sought.and_then(|()| self.outcome(&doing, list.elements()[0].err)).inspect_err(|_| self.pause(partition))
    }

    /// Marks all before these positions as done. They are committed within a second, and when they are given up.
    pub fn store(&self, positions: &[Position]) {
        if !positions.is_empty() {
            // SAFETY: the list outlives the call. It fails only for partitions that are no longer ours.
            unsafe { sys::rd_kafka_offsets_store(self.client.raw, stamped(positions, &self.topic_ids.borrow()).0) };
        }
    }

    /// Commits these positions now, and waits for the answer.
    pub fn commit(&self, positions: &[Position]) -> Result<()> {
        if positions.is_empty() {
            return Ok(());
        }
        let list = stamped(positions, &self.topic_ids.borrow());
        let answers = Queue::of(&self.client, sys::rd_kafka_queue_new);
        // SAFETY: the list is copied.
        self.outcome("commit offsets", unsafe {
            sys::rd_kafka_commit_queue(self.client.raw, list.0, answers.raw, None, ptr::null_mut())
        })?;
        let code = answers.poll(REQUEST_TIMEOUT).map_or(Code::RD_KAFKA_RESP_ERR__TIMED_OUT, |answer| answer.code());
        self.offsets_outcome("commit offsets", code, &list)
    }

    /// The partition's high watermark as of the last fetch. It asks no broker.
    pub fn known_end(&self, partition: &Partition) -> Option<i64> {
        self.client.known_end(partition)
    }

    fn offsets_outcome(&self, doing: &str, code: Code, about: &List) -> Result<()> {
        self.outcome_needing(doing, code, || offsets_acl(code, &self.group, about).unwrap_or_else(|| self.group_acl()))
    }

    fn group_acl(&self) -> String {
        format!("Read on group {}", self.group)
    }

    fn outcome(&self, doing: &str, code: Code) -> Result<()> {
        self.outcome_needing(doing, code, || self.group_acl())
    }

    fn outcome_needing(&self, doing: &str, code: Code, acl: impl FnOnce() -> String) -> Result<()> {
        match is_ok(code) {
            true => Ok(()),
            false => Err(Error::new(code, &format!("{doing} in the group {}", self.group), &acl())),
        }
    }
}

pub(super) fn stamped(positions: &[Position], topic_ids: &HashMap<Partition, TopicId>) -> List {
    List::stamped(positions.iter().map(|Position { partition, offset }| (partition, *offset, topic_ids.get(partition))))
}

impl Drop for Consumer {
    fn drop(&mut self) {
        let started = Instant::now();
        // SAFETY: the client and its queue are live.
        let closing =
            unsafe { self.client.check(sys::rd_kafka_consumer_close_queue(self.client.raw, self.queue.raw), "", "") };
        // SAFETY: as above.
        while closing.is_ok()
            && unsafe { sys::rd_kafka_consumer_closed(self.client.raw) } == 0
            && started.elapsed() < REQUEST_TIMEOUT
        {
            let _ = match self.unanswered.take() {
                Some((true, _)) => self.assign(&[]),
                Some((false, partitions)) => self.unassign(&partitions),
                None => Ok(()),
            };
            self.poll(Duration::from_millis(10));
        }
    }
}
