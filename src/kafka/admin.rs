//! Topics, their settings and their offsets. Every call blocks, for at most some seconds.

use std::{
    collections::{BTreeMap, HashMap},
    ptr,
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use rdkafka::bindings::{self as sys, rd_kafka_admin_op_t as Operation};

use super::{
    Partition, Range,
    client::{Client, REQUEST_TIMEOUT, Role},
    error::{Code, Error, Kind, Result, is_ok},
    ffi::{c_string, millis, slice, text},
    handles::{Event, Queue, Topic},
    partition::List,
    settings::{Setting, Settings},
};
use crate::config::Cluster;

pub(super) const RETRY_AFTER: Duration = Duration::from_millis(100);
/// How long a new topic, or a partition's new leader, may take to show.
const PROPAGATION_TIMEOUT: Duration = Duration::from_secs(10);

/// A connection to one cluster. Cheap to clone.
#[derive(Clone)]
pub struct Admin {
    pub(super) client: Arc<Client>,
    cluster: Arc<Cluster>,
    cluster_id: Arc<str>,
}

/// The settings that matter to a writer. Each is unknown on the mock cluster, and without DescribeConfigs.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TopicInfo {
    pub partitions: i32,
    pub max_message_bytes: Option<usize>,
    pub cleanup_policy: Option<String>,
    pub retention_ms: Option<i64>,
    /// Whether `retention_ms` is set on the topic, and is not the broker's default.
    pub has_own_retention: bool,
    pub retention_bytes: Option<i64>,
    pub min_insync_replicas: Option<usize>,
    /// Whether the broker replaces every timestamp with its own.
    pub stamps_on_append: bool,
    /// How far a timestamp may lie after the broker's time, and before it.
    pub max_ahead_ms: Option<i64>,
    pub max_behind_ms: Option<i64>,
}

impl TopicInfo {
    pub fn is_compacted(&self) -> bool {
        self.cleanup_policy.as_ref().is_some_and(|policy| policy.contains("compact"))
    }

    /// After how long a record is deleted. None if it never is, or that is unknown.
    pub fn expiry_ms(&self) -> Option<i64> {
        let deletes = self.cleanup_policy.as_ref().is_some_and(|policy| policy.contains("delete"));
        self.retention_ms.filter(|retention| deletes && *retention >= 0)
    }
}

/// A topic to create.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct NewTopic {
    pub name: String,
    /// Default: the broker's.
    pub partitions: Option<i32>,
    /// Default: the broker's.
    pub replication: Option<usize>,
    pub settings: BTreeMap<String, String>,
}

/// A place in each partition.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum At {
    Beginning,
    /// The last stable offset: as far as can be read now.
    End,
    /// Past open transactions too. Reading up to it waits for them to end.
    HighWatermark,
    /// The first record of this time or later, in milliseconds since the epoch; or else the end.
    Time(i64),
}

impl Admin {
    /// Fails, saying what to mend, unless the cluster answers within ten seconds.
    pub fn connect(cluster: &Cluster) -> Result<Self> {
        let client = Arc::new(Client::new(cluster, Role::Producer(None), &[], &[])?);
        let mut admin = Self { client, cluster: Arc::new(cluster.clone()), cluster_id: "".into() };
        admin.ping(REQUEST_TIMEOUT)?;
        // SAFETY: the id is a string that is ours to free, or null.
        unsafe {
            let id = sys::rd_kafka_clusterid(admin.client.raw, millis(REQUEST_TIMEOUT));
            if id.is_null() {
                return Err(admin.unreachable());
            }
            admin.cluster_id = text(id).into();
            sys::rd_kafka_mem_free(admin.client.raw, id.cast());
        }
        Ok(admin)
    }

    pub fn cluster(&self) -> &Cluster {
        &self.cluster
    }

    pub fn cluster_id(&self) -> &str {
        &self.cluster_id
    }

    /// Whether this is librdkafka's embedded broker, which has no admin calls.
    pub fn is_mock(&self) -> bool {
        self.cluster_id.starts_with("mockCluster")
    }

    pub fn ping(&self, timeout: Duration) -> Result<()> {
        metadata(&self.client, Scope::Brokers, timeout).map(drop).map_err(|_| self.unreachable())
    }

    fn unreachable(&self) -> Error {
        let guess = match self.cluster_id.is_empty() && self.client.log().was_disconnected() {
            true => "the broker closes each connection, as it does when `security.protocol` is not its listener's",
            false => "no broker answers",
        };
        let cause = self.client.log().last_trouble().unwrap_or_else(|| guess.to_owned());
        if cause.contains("SASL authentication error") {
            let brokers = &self.cluster().brokers;
            return Error::other(format!(
                "Kafka at {brokers} refuses the login: {cause}. Check the config's credentials"
            ));
        }
        Error::other(format!(
            "cannot reach Kafka at {}: {cause}. Check that it runs, and the config's `brokers` and `properties`",
            self.client.log().brokers
        ))
    }

    /// How many brokers are up.
    pub fn broker_count(&self) -> Result<usize> {
        Ok(self.live_brokers(REQUEST_TIMEOUT)?.len())
    }

    /// The ids of the brokers that are up. A cluster leaves out one whose session has ended.
    pub fn live_brokers(&self, timeout: Duration) -> Result<Vec<i32>> {
        Ok(metadata(&self.client, Scope::Brokers, timeout).map_err(|_| self.unreachable())?.brokers)
    }

    /// The id of a broker that has just answered.
    pub(super) fn live_broker(&self, timeout: Duration) -> Result<i32> {
        Ok(metadata(&self.client, Scope::Brokers, timeout).map_err(|_| self.unreachable())?.answered_by)
    }

    /// The names of all topics that this principal may see.
    pub fn topics(&self) -> Result<Vec<String>> {
        let topics = metadata(&self.client, Scope::All, REQUEST_TIMEOUT).map_err(|_| self.unreachable())?.topics;
        Ok(topics.into_iter().map(|(name, _)| name).collect())
    }

    /// A topic's partitions. There are none if it does not exist.
    pub fn partitions(&self, topic: &str) -> Result<Vec<Partition>> {
        self.partitions_for("Describe", topic)
    }

    /// `partitions`, for a caller that goes on to `operation`, such as `Read`. A denial names the ACL for that
    /// operation, since granting only the Describe that the look-up lacks would lead to the next error.
    pub fn partitions_for(&self, operation: &str, topic: &str) -> Result<Vec<Partition>> {
        let handle = Topic::new(&self.client, topic)?;
        let answer =
            metadata(&self.client, Scope::One(&handle), REQUEST_TIMEOUT).map_err(|_| self.unreachable())?.topics.pop();
        let count = match answer.map_or(Ok(0), |(_, count)| count) {
            Ok(count) => count,
            Err(Code::RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART | Code::RD_KAFKA_RESP_ERR_LEADER_NOT_AVAILABLE) => 0,
            Err(code) => {
                return Err(Error::new(
                    code,
                    &format!("look up the topic {topic}"),
                    &format!("{operation} on topic {topic}"),
                ));
            }
        };
        Ok((0..count).map(|number| Partition::new(topic, number)).collect())
    }

    /// None if the topic does not exist.
    pub fn describe(&self, topic: &str) -> Result<Option<TopicInfo>> {
        self.describe_for("Describe", topic)
    }

    /// `describe`, with a denial worded as `partitions_for` words it.
    pub fn describe_for(&self, operation: &str, topic: &str) -> Result<Option<TopicInfo>> {
        let partitions = self.partitions_for(operation, topic)?.len() as i32;
        if partitions == 0 {
            return Ok(None);
        }
        let settings = match self.topic_settings(topic) {
            // Event Hubs lacks the call, or calls the request invalid.
            Err(Error { kind: Kind::Denied | Kind::Unsupported | Kind::Invalid, .. }) => Settings::default(),
            Err(error) if error.kind == Kind::Missing => return Ok(None),
            settings => settings?,
        };
        let (text, number) = (|name| settings.text(name), |name| settings.number(name));
        // Kafka 3.6 split this one setting in two.
        let either_way = number("message.timestamp.difference.max.ms");
        let time_limit = |name| number(name).into_iter().chain(either_way).min();
        Ok(Some(TopicInfo {
            partitions,
            max_message_bytes: number("max.message.bytes").map(|bytes| bytes as usize),
            cleanup_policy: text("cleanup.policy").map(str::to_owned),
            retention_ms: number("retention.ms"),
            has_own_retention: settings.own("retention.ms").is_some(),
            retention_bytes: number("retention.bytes"),
            min_insync_replicas: number("min.insync.replicas").map(|count| count as usize),
            stamps_on_append: text("message.timestamp.type") == Some("LogAppendTime"),
            max_ahead_ms: time_limit("message.timestamp.after.max.ms"),
            max_behind_ms: time_limit("message.timestamp.before.max.ms"),
        }))
    }

    pub fn topic_settings(&self, topic: &str) -> Result<Settings> {
        self.settings(Some(topic), None)
    }

    /// As one broker knows them: a change reaches each in its own time.
    pub fn topic_settings_at(&self, broker: i32, topic: &str) -> Result<Settings> {
        self.settings(Some(topic), Some(broker))
    }

    pub fn broker_settings(&self, broker: i32) -> Result<Settings> {
        self.settings(None, Some(broker))
    }

    /// Those of the topic, or else the broker's own.
    fn settings(&self, topic: Option<&str>, broker: Option<i32>) -> Result<Settings> {
        use sys::rd_kafka_ResourceType_t::{RD_KAFKA_RESOURCE_BROKER, RD_KAFKA_RESOURCE_TOPIC};
        let mut settings = Settings::default();
        if self.is_mock() {
            return Ok(settings);
        }
        let id = broker.unwrap_or_default().to_string();
        let (kind, name, whose, acl) = match topic {
            Some(topic) => (RD_KAFKA_RESOURCE_TOPIC, topic, topic, format!("DescribeConfigs on topic {topic}")),
            None => (RD_KAFKA_RESOURCE_BROKER, &*id, "the brokers", "DescribeConfigs on the cluster".to_owned()),
        };
        let doing = format!("read the settings of {whose}");
        let queue = Queue::of(&self.client, sys::rd_kafka_queue_new);
        // SAFETY: the request copies the resource, and the answer's parts live as long as its event.
        unsafe {
            let operation = (Operation::RD_KAFKA_ADMIN_OP_DESCRIBECONFIGS, 3 * REQUEST_TIMEOUT);
            let answer = self.ask(&queue, operation, &doing, &acl, &|options| {
                if let Some(broker) = broker {
                    sys::rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0);
                }
                let mut resource = sys::rd_kafka_ConfigResource_new(kind, c_string(name).as_ptr());
                sys::rd_kafka_DescribeConfigs(self.client.raw, &mut resource, 1, options, queue.raw);
                sys::rd_kafka_ConfigResource_destroy(resource);
            })?;
            let mut count = 0;
            let resources = sys::rd_kafka_DescribeConfigs_result_resources(answer.raw, &mut count);
            for &resource in slice(resources, count) {
                let code = sys::rd_kafka_ConfigResource_error(resource);
                if !is_ok(code) {
                    return Err(Error::new(code, &doing, &acl));
                }
                let entries = sys::rd_kafka_ConfigResource_configs(resource, &mut count);
                settings.0.extend(slice(entries, count).iter().map(|&entry| {
                    let own = sys::rd_kafka_ConfigSource_t::RD_KAFKA_CONFIG_SOURCE_DYNAMIC_TOPIC_CONFIG;
                    let value = text(sys::rd_kafka_ConfigEntry_value(entry));
                    let setting = Setting { value, is_own: sys::rd_kafka_ConfigEntry_source(entry) == own };
                    (text(sys::rd_kafka_ConfigEntry_name(entry)), setting)
                }));
            }
        }
        Ok(settings)
    }

    /// Creates the topic unless it exists, and waits until it shows.
    pub fn create(&self, topic: &NewTopic) -> Result<TopicInfo> {
        if self.is_mock() {
            self.create_by_asking(&topic.name)?
        } else {
            self.request_creation(topic, false)?
        }
        let started = Instant::now();
        loop {
            match self.describe(&topic.name)? {
                Some(info) => return Ok(info),
                None if started.elapsed() < PROPAGATION_TIMEOUT => thread::sleep(Duration::from_millis(25)),
                None => return Err(Error::other(format!("the topic {} was created, but does not show", topic.name))),
            }
        }
    }

    /// The mock cluster creates a topic that a client asks about, with four partitions.
    fn create_by_asking(&self, topic: &str) -> Result<()> {
        let creating = [("allow.auto.create.topics", "true".to_owned())];
        let client = Arc::new(Client::new(&self.cluster, Role::Producer(None), &[], &creating)?);
        metadata(&client, Scope::One(&Topic::new(&client, topic)?), REQUEST_TIMEOUT)
            .map(drop)
            .map_err(|_| self.unreachable())
    }

    /// Asks whether `create` would succeed, and creates nothing.
    pub fn rehearse_creation(&self, topic: &NewTopic) -> Result<()> {
        if self.is_mock() { Ok(()) } else { self.request_creation(topic, true) }
    }

    fn request_creation(&self, topic: &NewTopic, only_validates: bool) -> Result<()> {
        match self.request_creation_of(topic, only_validates) {
            // Before the version of Kafka 2.4, the call cannot leave these two to the broker.
            Err(Error { kind: Kind::Unsupported, .. }) if topic.partitions.is_none() || topic.replication.is_none() => {
                let replication = topic.replication.or(Some(self.broker_count()?.min(3)));
                let explicit = NewTopic { partitions: topic.partitions.or(Some(1)), replication, ..topic.clone() };
                self.request_creation_of(&explicit, only_validates)
            }
            answer => answer,
        }
    }

    fn request_creation_of(&self, topic: &NewTopic, only_validates: bool) -> Result<()> {
        let doing = format!("create the topic {}", topic.name);
        let acl = format!("Create on topic {}", topic.name);
        let queue = Queue::of(&self.client, sys::rd_kafka_queue_new);
        // SAFETY: the request copies the new topic, and the answer's parts live as long as its event.
        unsafe {
            let (name, partitions) = (c_string(&topic.name), topic.partitions.unwrap_or(-1));
            let replication = topic.replication.map_or(-1, |replicas| replicas as i32);
            let new = sys::rd_kafka_NewTopic_new(name.as_ptr(), partitions, replication, ptr::null_mut(), 0);
            if new.is_null() {
                return Err(Error::other(format!("cannot {doing} with {partitions} partitions")));
            }
            for (name, value) in &topic.settings {
                sys::rd_kafka_NewTopic_set_config(new, c_string(name).as_ptr(), c_string(value).as_ptr());
            }
            let operation = (Operation::RD_KAFKA_ADMIN_OP_CREATETOPICS, 3 * REQUEST_TIMEOUT);
            let answer = self.ask(&queue, operation, &doing, &acl, &|options| {
                sys::rd_kafka_AdminOptions_set_validate_only(options, only_validates.into(), ptr::null_mut(), 0);
                sys::rd_kafka_CreateTopics(self.client.raw, [new].as_mut_ptr(), 1, options, queue.raw)
            });
            sys::rd_kafka_NewTopic_destroy(new);
            let (answer, mut count) = (answer?, 0);
            let results = sys::rd_kafka_CreateTopics_result_topics(answer.raw, &mut count);
            for &result in slice(results, count) {
                let code = sys::rd_kafka_topic_result_error(result);
                if !is_ok(code) && code != Code::RD_KAFKA_RESP_ERR_TOPIC_ALREADY_EXISTS {
                    return Err(self.client.error(
                        code,
                        &doing,
                        &text(sys::rd_kafka_topic_result_error_string(result)),
                        &acl,
                    ));
                }
            }
        }
        Ok(())
    }

    /// The offset at that place in each of these partitions, in their order.
    pub fn offsets(&self, partitions: &[Partition], at: At) -> Result<Vec<i64>> {
        self.offsets_unless(&|| false, partitions, at)
    }

    /// `offsets`, which tries no more once `is_futile` says so.
    pub fn offsets_unless(&self, is_futile: &dyn Fn() -> bool, partitions: &[Partition], at: At) -> Result<Vec<i64>> {
        let started = Instant::now();
        loop {
            match self.list_offsets(partitions, at) {
                // A partition that is new, or whose leader is changing, has no answer for a moment.
                Err(error) if error.kind != Kind::Denied && started.elapsed() < PROPAGATION_TIMEOUT && !is_futile() => {
                    thread::sleep(RETRY_AFTER)
                }
                Ok(offsets) if matches!(at, At::Time(_)) && offsets.iter().any(|offset| *offset < 0) => {
                    let ends = self.offsets(partitions, At::End)?;
                    return Ok(offsets
                        .iter()
                        .zip(ends)
                        .map(|(&found, end)| if found < 0 { end } else { found })
                        .collect());
                }
                offsets => return offsets,
            }
        }
    }

    fn list_offsets(&self, partitions: &[Partition], at: At) -> Result<Vec<i64>> {
        use sys::rd_kafka_IsolationLevel_t::*;
        let Some(first) = partitions.first() else { return Ok(Vec::new()) };
        let (place, isolation) = match at {
            At::Beginning => (super::BEGINNING, RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED),
            At::End => (-1, RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED),
            At::HighWatermark => (-1, RD_KAFKA_ISOLATION_LEVEL_READ_UNCOMMITTED),
            At::Time(time) => (time.max(0), RD_KAFKA_ISOLATION_LEVEL_READ_COMMITTED),
        };
        let about = |topic: &str| (format!("look up the offsets of {topic}"), format!("Describe on topic {topic}"));
        let (doing, acl) = about(&first.topic);
        let list = List::new(partitions.iter().map(|partition| (partition, place)));
        let queue = Queue::of(&self.client, sys::rd_kafka_queue_new);
        let mut found = HashMap::new();
        // SAFETY: the request copies the list, and the answer's parts live as long as its event.
        unsafe {
            let operation = (Operation::RD_KAFKA_ADMIN_OP_LISTOFFSETS, 3 * REQUEST_TIMEOUT);
            let answer = self.ask(&queue, operation, &doing, &acl, &|options| {
                sys::rd_kafka_AdminOptions_set_isolation_level(options, isolation);
                sys::rd_kafka_ListOffsets(self.client.raw, list.0, options, queue.raw)
            })?;
            let mut count = 0;
            let infos = sys::rd_kafka_ListOffsets_result_infos(answer.raw, &mut count);
            for &info in slice(infos, count) {
                let element = &*sys::rd_kafka_ListOffsetsResultInfo_topic_partition(info);
                let partition = Partition::of(element);
                if !is_ok(element.err) {
                    let (doing, acl) = about(&partition.topic);
                    return Err(Error::new(element.err, &doing, &acl));
                }
                // Where a leader has not answered, librdkafka can give no error and an invalid offset. For a time,
                // -1 says that no record is as late.
                let lowest = if matches!(at, At::Time(_)) { -1 } else { 0 };
                if element.offset >= lowest {
                    found.insert(partition, element.offset);
                }
            }
        }
        let offset = |partition| found.get(partition).copied().ok_or_else(|| Error::other(format!("cannot {doing}")));
        partitions.iter().map(offset).collect()
    }

    /// What lies between two places in each partition of a topic, for a `Reader`. None if the topic does not exist.
    pub fn ranges(&self, topic: &str, from: At, to: At) -> Result<Vec<Range>> {
        let partitions = self.partitions(topic)?;
        let bounds = self.offsets(&partitions, from)?.into_iter().zip(self.offsets(&partitions, to)?);
        Ok(partitions.into_iter().zip(bounds).map(|(partition, (from, to))| Range { partition, from, to }).collect())
    }

    /// Makes one admin request, which may take this long, and whose answer goes to `queue`.
    pub(super) fn ask<'q>(
        &self,
        queue: &'q Queue,
        (operation, timeout): (Operation, Duration),
        doing: &str,
        acl: &str,
        send: &dyn Fn(*mut sys::rd_kafka_AdminOptions_t),
    ) -> Result<Event<'q>> {
        let started = Instant::now();
        loop {
            // SAFETY: a request copies its options.
            unsafe {
                let options = sys::rd_kafka_AdminOptions_new(self.client.raw, operation);
                sys::rd_kafka_AdminOptions_set_request_timeout(options, millis(timeout), ptr::null_mut(), 0);
                send(options);
                sys::rd_kafka_AdminOptions_destroy(options);
            }
            let answer = queue.poll(timeout + REQUEST_TIMEOUT).ok_or_else(|| self.unreachable())?;
            match answer.code() {
                code if is_ok(code) => return Ok(answer),
                code if is_cut_off(code) && started.elapsed() < timeout / 3 => thread::sleep(RETRY_AFTER),
                code => return Err(self.client.error(code, doing, &answer.cause(), acl)),
            }
        }
    }
}

/// The connection has ended under a request, as it does when a broker restarts or a login is renewed.
/// librdkafka does not repeat these requests, though each may be.
fn is_cut_off(code: Code) -> bool {
    matches!(code, Code::RD_KAFKA_RESP_ERR__TRANSPORT | Code::RD_KAFKA_RESP_ERR__DESTROY_BROKER)
}

pub(super) fn await_connection(client: &Arc<Client>, timeout: Duration) {
    let _ = metadata(client, Scope::Brokers, timeout);
}

enum Scope<'a> {
    Brokers,
    One(&'a Topic),
    All,
}

type PartitionCount = std::result::Result<i32, Code>;

struct Metadata {
    brokers: Vec<i32>,
    /// The id of that broker, or of the first if the answer came over a bootstrap connection.
    answered_by: i32,
    topics: Vec<(String, PartitionCount)>,
}

fn metadata(client: &Arc<Client>, scope: Scope<'_>, timeout: Duration) -> Result<Metadata> {
    Queue::of(client, sys::rd_kafka_queue_get_main).clear();
    let (all, topic) = match scope {
        Scope::Brokers => (0, ptr::null_mut()),
        Scope::One(topic) => (0, topic.raw),
        Scope::All => (1, ptr::null_mut()),
    };
    let (mut answer, started) = (ptr::null(), Instant::now());
    // SAFETY: on success the answer is ours, and holds `topic_cnt` topics.
    unsafe {
        loop {
            let left = timeout.saturating_sub(started.elapsed());
            match sys::rd_kafka_metadata(client.raw, all, topic, &mut answer, millis(left)) {
                code if is_ok(code) => break,
                code if is_cut_off(code) && started.elapsed() + RETRY_AFTER < timeout => thread::sleep(RETRY_AFTER),
                code => return Err(Error::new(code, "list topics", "Describe")),
            }
        }
        let topics = (slice((*answer).topics, (*answer).topic_cnt as usize).iter())
            .map(|topic| (text(topic.topic), if is_ok(topic.err) { Ok(topic.partition_cnt) } else { Err(topic.err) }))
            .collect();
        let ids: Vec<_> = slice((*answer).brokers, (*answer).broker_cnt as usize).iter().map(|one| one.id).collect();
        let answered_by = ids.iter().find(|id| **id == (*answer).orig_broker_id).or(ids.first()).copied().unwrap_or(0);
        sys::rd_kafka_metadata_destroy(answer);
        Ok(Metadata { brokers: ids, answered_by, topics })
    }
}
