//! A test's own view of a cluster: its topics, records and groups.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc;
use std::time::{Duration, Instant};

use futures_util::FutureExt;
use rdkafka::admin::{AdminClient, AdminOptions, NewPartitions, NewTopic, TopicReplication};
use rdkafka::client::DefaultClientContext;
use rdkafka::consumer::{BaseConsumer, CommitMode, Consumer};
use rdkafka::error::KafkaError;
use rdkafka::message::{BorrowedMessage, Header, Headers, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, DeliveryResult, ProducerContext};
use rdkafka::{ClientConfig, ClientContext, Message, Offset, TopicPartitionList};

use super::{PATIENCE, Record, eventually, setting, unique};

/// For one request that is tried again if it fails.
const ATTEMPT: Duration = Duration::from_secs(10);

pub struct Kafka {
    pub brokers: String,
    config: ClientConfig,
    admin: AdminClient<DefaultClientContext>,
}

impl Kafka {
    /// The broker that all tests share.
    #[track_caller]
    pub fn shared() -> Self {
        Self::at(&setting("KAFKA"), &[])
    }

    /// Another cluster, with librdkafka `properties` for every client.
    pub fn at(brokers: &str, properties: &[(&str, &str)]) -> Self {
        let mut config = ClientConfig::new();
        config.set("bootstrap.servers", brokers);
        for (name, value) in properties {
            config.set(*name, *value);
        }
        Self { brokers: brokers.to_owned(), admin: config.create().unwrap(), config }
    }

    /// A start for a client that these helpers do not offer.
    pub fn config(&self) -> ClientConfig {
        self.config.clone()
    }

    #[track_caller]
    pub fn create_topic(&self, topic: &str, partitions: i32) {
        self.create_topic_with(topic, partitions, &[]);
    }

    /// Returns once every partition has a leader. The broker chooses the number of replicas.
    #[track_caller]
    pub fn create_topic_with(&self, topic: &str, partitions: i32, configs: &[(&str, &str)]) {
        self.create_replicated_topic(topic, partitions, -1, configs);
    }

    #[track_caller]
    pub fn create_replicated_topic(&self, topic: &str, partitions: i32, replicas: i32, configs: &[(&str, &str)]) {
        let mut new = NewTopic::new(topic, partitions, TopicReplication::Fixed(replicas));
        new.config.extend(configs);
        finish(self.admin.create_topics([&new], &options())).unwrap().remove(0).unwrap();
        eventually(&format!("{topic} to have leaders"), || self.end_offsets(topic).len() == partitions as usize);
    }

    #[track_caller]
    pub fn add_partition(&self, topic: &str) {
        let count = self.partitions(topic) as usize + 1;
        let wider = NewPartitions::new(topic, count);
        finish(self.admin.create_partitions([&wider], &options())).unwrap().remove(0).unwrap();
        eventually("the new partition", || self.end_offsets(topic).len() == count);
    }

    #[track_caller]
    pub fn delete_topic(&self, topic: &str) {
        finish(self.admin.delete_topics(&[topic], &options())).unwrap().remove(0).unwrap();
        eventually(&format!("{topic} to be gone"), || self.partitions(topic) == 0);
    }

    /// Does to the records before this offset what retention does.
    #[track_caller]
    pub fn delete_records(&self, topic: &str, partition: i32, before: i64) {
        let mut expired = TopicPartitionList::new();
        expired.add_partition_offset(topic, partition, Offset::Offset(before)).unwrap();
        finish(self.admin.delete_records(&expired, &options())).unwrap();
    }

    /// Does to a group what `offsets.retention.minutes` does, once its members have left.
    #[track_caller]
    pub fn delete_group(&self, group: &str) {
        eventually(&format!("{group} to be deleted"), || {
            finish(self.admin.delete_groups(&[group], &options())).unwrap().remove(0).is_ok()
        });
    }

    /// Sets an offset as `kafka-consumer-groups.sh` does, without metadata, once the group's members have left.
    #[track_caller]
    pub fn set_offset(&self, group: &str, topic: &str, partition: i32, offset: i64) {
        let (consumer, mut offsets) = (self.consumer(group), TopicPartitionList::new());
        offsets.add_partition_offset(topic, partition, Offset::Offset(offset)).unwrap();
        eventually(&format!("{group} to be empty"), || consumer.commit(&offsets, CommitMode::Sync).is_ok());
    }

    /// Replaces all of a topic's own settings.
    #[track_caller]
    pub fn set_topic_configs(&self, topic: &str, configs: &[(&str, &str)]) {
        let mut altered = rdkafka::admin::AlterConfig::new(rdkafka::admin::ResourceSpecifier::Topic(topic));
        altered.entries.extend(configs.iter().copied());
        finish(self.admin.alter_configs([&altered], &options())).unwrap().remove(0).unwrap();
        eventually("the settings", || {
            configs.iter().all(|(name, value)| self.topic_config(topic, name).unwrap() == *value)
        });
    }

    /// The number of replicas of a topic's first partition.
    #[track_caller]
    pub fn replication(&self, topic: &str) -> usize {
        let metadata = eventually("metadata", || self.admin.inner().fetch_metadata(Some(topic), ATTEMPT).ok());
        metadata.topics()[0].partitions()[0].replicas().len()
    }

    /// A topic's setting, its own or the broker's default.
    #[track_caller]
    pub fn topic_config(&self, topic: &str, name: &str) -> Option<String> {
        let topic = rdkafka::admin::ResourceSpecifier::Topic(topic);
        let described = finish(self.admin.describe_configs([&topic], &options())).unwrap().remove(0).unwrap();
        described.get(name)?.value.clone()
    }

    /// Zero for a topic that does not exist.
    #[track_caller]
    pub fn partitions(&self, topic: &str) -> i32 {
        let metadata = eventually("metadata", || self.admin.inner().fetch_metadata(Some(topic), ATTEMPT).ok());
        metadata.topics()[0].partitions().len() as i32
    }

    /// The high watermark of each partition.
    #[track_caller]
    pub fn end_offsets(&self, topic: &str) -> Vec<i64> {
        eventually(&format!("the end offsets of {topic}"), || {
            let end = |partition| Some(self.admin.inner().fetch_watermarks(topic, partition, ATTEMPT).ok()?.1);
            (0..self.partitions(topic)).map(end).collect::<Option<_>>()
        })
    }

    /// Writes the records in order, and returns them with their partitions and offsets.
    #[track_caller]
    pub fn produce(&self, records: &[Record]) -> Vec<Record> {
        let (reports, delivered) = mpsc::channel();
        let producer: BaseProducer<Reports> = self
            .config()
            // Order without idempotence, whose producer id takes half a second to get.
            .set("max.in.flight.requests.per.connection", "1")
            .set("partitioner", "murmur2_random")
            .set("message.max.bytes", "100000000")
            .set("queue.buffering.max.messages", "0")
            .create_with_context(Reports(reports))
            .unwrap();
        for (index, record) in records.iter().enumerate() {
            let headers = record.headers.iter().fold(OwnedHeaders::new(), |headers, (key, value)| {
                headers.insert(Header { key, value: value.as_deref() })
            });
            let mut message = BaseRecord::<[u8], [u8], _>::with_opaque_to(&record.topic, index).headers(headers);
            (message.key, message.payload) = (record.key.as_deref(), record.value.as_deref());
            (message.partition, message.timestamp) = (record.partition, record.timestamp);
            producer.send(message).map_err(|(error, _)| error).unwrap();
        }
        let mut written = records.to_vec();
        let (mut pending, start) = (records.len(), Instant::now());
        while pending > 0 {
            assert!(start.elapsed() < PATIENCE, "{pending} records were not acknowledged");
            producer.poll(Duration::from_millis(10));
            for (index, report) in delivered.try_iter() {
                let record = &mut written[index];
                let (partition, offset) = report.unwrap_or_else(|error| panic!("{}: {error}", record.topic));
                (record.partition, record.offset) = (Some(partition), Some(offset));
                pending -= 1;
            }
        }
        written
    }

    /// Every committed record, by partition and offset. A topic that does not exist has none.
    #[track_caller]
    pub fn read(&self, topic: &str) -> Vec<Record> {
        let mut unfinished: BTreeSet<_> = (0..self.partitions(topic)).collect();
        if unfinished.is_empty() {
            return Vec::new();
        }
        let consumer = self.consumer(&unique("reader-"));
        consumer.assign(&assignment(topic, unfinished.len() as i32, Offset::Beginning)).unwrap();
        let (mut records, start) = (Vec::new(), Instant::now());
        let mut last_error = None;
        while !unfinished.is_empty() {
            assert!(start.elapsed() < PATIENCE, "cannot read {topic} to its end; last error: {last_error:?}");
            match consumer.poll(Duration::from_millis(100)) {
                Some(Ok(message)) => records.push(copy(&message)),
                Some(Err(KafkaError::PartitionEOF(partition))) => _ = unfinished.remove(&partition),
                Some(Err(error)) => last_error = Some(error),
                None => {}
            }
        }
        records.sort_by_key(|record| (record.partition, record.offset));
        records
    }

    /// Waits until the topic has at least `count` committed records, and returns all that it has.
    #[track_caller]
    pub fn wait_for(&self, topic: &str, count: usize) -> Vec<Record> {
        eventually(&format!("{count} records on {topic}"), || {
            let written: i64 = self.end_offsets(topic).iter().sum();
            (written >= count as i64).then(|| self.read(topic)).filter(|records| records.len() >= count)
        })
    }

    /// What compaction would leave: each partition's last record of each key, unless that is a tombstone.
    #[track_caller]
    pub fn live(&self, topic: &str) -> Vec<Record> {
        let mut latest = BTreeMap::new();
        for record in self.read(topic) {
            latest.insert((record.partition, record.key.clone()), record);
        }
        let mut live: Vec<_> = latest.into_values().filter(|record| record.value.is_some()).collect();
        live.sort_by_key(|record| (record.partition, record.offset));
        live
    }

    /// The group's committed offset on each partition.
    #[track_caller]
    pub fn committed(&self, group: &str, topic: &str) -> Vec<Option<i64>> {
        let consumer = self.consumer(group);
        let partitions = assignment(topic, self.partitions(topic), Offset::Invalid);
        let offsets = eventually(&format!("the offsets of {group}"), || {
            consumer.committed_offsets(partitions.clone(), ATTEMPT).ok()
        });
        offsets.elements().iter().map(|element| element.offset().to_raw().filter(|&offset| offset >= 0)).collect()
    }

    /// Waits until the group has committed all that the topic, written without transactions, has now.
    #[track_caller]
    pub fn wait_until_consumed(&self, group: &str, topic: &str) {
        let ends = self.end_offsets(topic);
        assert!(!ends.is_empty(), "there is no topic {topic}");
        eventually(&format!("{group} to commit {ends:?} on {topic}"), || {
            self.committed(group, topic).iter().zip(&ends).all(|(offset, &end)| offset.unwrap_or(0) >= end)
        });
    }

    fn consumer(&self, group: &str) -> BaseConsumer {
        self.config()
            .set("group.id", group)
            .set("enable.auto.commit", "false")
            .set("enable.partition.eof", "true")
            .set("isolation.level", "read_committed")
            .set("fetch.wait.max.ms", "20")
            .set("fetch.queue.backoff.ms", "10")
            .create()
            .unwrap()
    }
}

/// The partition and offset at which a record was written.
type Delivery = Result<(i32, i64), KafkaError>;

struct Reports(mpsc::Sender<(usize, Delivery)>);

impl ClientContext for Reports {}

impl ProducerContext for Reports {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, index: usize) {
        let position = result.as_ref().map(|message| (message.partition(), message.offset()));
        let _ = self.0.send((index, position.map_err(|(error, _)| error.clone())));
    }
}

fn options() -> AdminOptions {
    AdminOptions::new().request_timeout(Some(PATIENCE)).operation_timeout(Some(PATIENCE / 2))
}

/// The admin client's own thread completes its futures, so they need no runtime.
#[track_caller]
fn finish<T>(future: impl Future<Output = T>) -> T {
    let mut future = std::pin::pin!(future);
    eventually("the broker to answer", || future.as_mut().now_or_never())
}

fn assignment(topic: &str, partitions: i32, offset: Offset) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for partition in 0..partitions {
        list.add_partition_offset(topic, partition, offset).unwrap();
    }
    list
}

fn copy(message: &BorrowedMessage<'_>) -> Record {
    let headers = message.headers().into_iter().flat_map(Headers::iter);
    Record {
        topic: message.topic().to_owned(),
        key: message.key().map(<[u8]>::to_vec),
        headers: headers.map(|header| (header.key.to_owned(), header.value.map(<[u8]>::to_vec))).collect(),
        value: message.payload().map(<[u8]>::to_vec),
        partition: Some(message.partition()),
        offset: Some(message.offset()),
        timestamp: message.timestamp().to_millis(),
    }
}
