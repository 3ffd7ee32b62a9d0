//! librdkafka's embedded broker. It keeps 5 MiB for each partition, compacts nothing, and has no real transactions.

use rdkafka::{
    ClientConfig, ClientContext, bindings as sys,
    config::RDKafkaLogLevel,
    error::KafkaError,
    mocking,
    producer::{DeliveryResult, Producer, ProducerContext, ThreadedProducer},
};

use super::{
    error::{Error, Result},
    log::ClientLog,
};

/// One broker on a free loopback port, until it is dropped.
pub struct MockCluster {
    /// A producer that sends nothing. It owns the broker and passes on the broker's log. The wrapper's
    /// `MockCluster::new` would drop that log, and hide the handle that sets the rebalance delay.
    host: ThreadedProducer<HostContext>,
}

impl MockCluster {
    pub fn start() -> Result<Self> {
        let host: ThreadedProducer<_> = ClientConfig::new()
            .set("test.mock.num.brokers", "1")
            .set_log_level(RDKafkaLogLevel::Info)
            .create_with_context(HostContext::default())
            .map_err(|_| Error::other("cannot start the embedded broker on a loopback port"))?;
        let mock = Self { host };
        // Long enough for the workers of one process to join together: a second rebalance is slow here.
        // SAFETY: the cluster lives as long as its host.
        unsafe { sys::rd_kafka_mock_group_initial_rebalance_delay_ms(mock.raw(), 300) };
        Ok(mock)
    }

    pub(super) fn raw(&self) -> *mut sys::rd_kafka_mock_cluster_t {
        // SAFETY: the host is live.
        unsafe { sys::rd_kafka_handle_mock_cluster(self.host.client().native_ptr()) }
    }

    pub fn brokers(&self) -> String {
        self.controls().bootstrap_servers()
    }

    fn controls(&self) -> mocking::MockCluster<'_, HostContext> {
        self.host.client().mock_cluster().expect("the host has a mock cluster")
    }
}

#[derive(Default)]
struct HostContext(ClientLog);

impl ClientContext for HostContext {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        self.0.write(level as i32, facility, line);
    }

    /// The log has each error already.
    fn error(&self, _: KafkaError, _: &str) {}
}

impl ProducerContext for HostContext {
    type DeliveryOpaque = ();

    fn delivery(&self, _: &DeliveryResult<'_>, (): ()) {}
}

#[cfg(test)]
mod tests {
    use std::{ops::ControlFlow, time::Duration};

    use rdkafka::{error::KafkaResult, types::RDKafkaApiKey};

    use super::*;
    use crate::{
        config::Cluster,
        kafka::{
            Admin, At, BEGINNING, Committed, FetchPurpose, Fetcher, GroupOffsets, NewTopic, Outgoing, Partition,
            Polled, Reader, Sender, State,
        },
        record::{Header, OwnedRecord},
    };

    impl MockCluster {
        pub(in crate::kafka) fn cluster(&self) -> Cluster {
            Cluster { brokers: self.brokers(), ..Cluster::default() }
        }

        pub(in crate::kafka) fn create_topic(&self, name: &str, partitions: i32) -> KafkaResult<()> {
            self.controls().create_topic(name, partitions, 1)
        }
    }

    #[test]
    fn odd_bytes_nulls_and_empties_come_back_as_sent() {
        let mock = MockCluster::start().unwrap();
        let admin = Admin::connect(&mock.cluster()).unwrap();
        assert!(admin.describe("t").unwrap().is_none());
        assert_eq!(admin.create(&NewTopic { name: "t".into(), ..NewTopic::default() }).unwrap().partitions, 4);
        let sent = OwnedRecord {
            topic: "t".into(),
            partition: 3,
            timestamp: Some(1234),
            value: Some(Vec::new()),
            headers: vec![
                Header { name: vec![0xfe].into(), value: None },
                Header::text("ce_type\0x", "not the type"),
                Header::text("", ""),
            ],
            ..OwnedRecord::default()
        };
        let sender = Sender::new(admin.cluster(), Duration::from_secs(30)).unwrap();
        sender.send_blocking(&[Outgoing::of(&sent.view())]).unwrap();

        let mut read = Vec::new();
        let mut keep = |record: &crate::record::Record<'_>| {
            read.push(record.to_owned_record());
            ControlFlow::Continue(())
        };
        let (mut reader, ranges) =
            (Reader::new(admin.cluster()).unwrap(), admin.ranges("t", At::Beginning, At::End).unwrap());
        reader.scan(&ranges, &mut keep).unwrap();
        reader.scan(&ranges, &mut keep).unwrap();
        assert_eq!(read, [sent.clone(), sent]);
    }

    /// `fetch_size` changes a running client, which librdkafka does not promise to heed.
    #[test]
    fn fetches_follow_the_limit_that_is_set_while_the_client_runs() {
        let mock = MockCluster::start().unwrap();
        let fetcher = Fetcher::new(&mock.cluster(), FetchPurpose::Scan).unwrap();
        mock.create_topic("t", 1).unwrap();
        let sender = Sender::new(&mock.cluster(), Duration::from_secs(30)).unwrap();
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..40 {
            let value: Vec<_> = std::iter::repeat_with(|| random.u8(..)).take(3000).collect();
            sender.send_blocking(&[Outgoing::new("t", None, Some(&value))]).unwrap();
        }
        let limit = || {
            let (mut text, mut size) = ([0; 32], 32);
            // SAFETY: the client is live, and the buffer's length goes with it.
            unsafe {
                let live = sys::rd_kafka_conf(fetcher.client.raw);
                sys::rd_kafka_conf_get(live, c"fetch.max.bytes".as_ptr(), text.as_mut_ptr(), &mut size);
                crate::kafka::ffi::text(text.as_ptr()).parse::<usize>().unwrap()
            }
        };
        assert_eq!(limit(), 4096);
        fetcher.start(&Partition::new("t", 0).at(0)).unwrap();
        let records = std::iter::repeat_with(|| fetcher.poll(Duration::from_millis(100))).take(1000);
        let limits = records.filter(|polled| matches!(polled, Some(Polled::Record(_)))).take(40).map(|_| limit());
        assert!(limits.max() > Some(4096));
    }

    #[test]
    fn other_groups_offsets_outlive_a_coordinator_that_moves_or_is_down() {
        let mock = MockCluster::start().unwrap();
        mock.create_topic("t", 1).unwrap();
        let (mut offsets, partitions) = (GroupOffsets::new(&mock.cluster()), [Partition::new("t", 0)]);
        let committed = Committed { offset: 7, topic_id: serde_json::from_str("\"an-id\"").unwrap() };
        offsets.commit(&[("g", vec![(partitions[0].clone(), committed.clone())])]).remove(0).unwrap();
        let mut read = || offsets.read(&[("g", &partitions)]).remove(0).map_err(|error| error.message);

        let moved = [crate::kafka::error::Code::RD_KAFKA_RESP_ERR_NOT_COORDINATOR];
        mock.controls().request_errors(RDKafkaApiKey::OffsetFetch, &moved);
        assert!(read().unwrap_err().contains("Not coordinator"));
        mock.controls().broker_down(1).unwrap();
        assert!(read().unwrap_err().contains("does not answer"));
        mock.controls().broker_up(1).unwrap();
        assert_eq!(read(), Ok(vec![Some(committed)]));
    }

    #[test]
    fn starting_at_the_end_happens_once() {
        let mock = MockCluster::start().unwrap();
        mock.create_topic("state", 1).unwrap();
        mock.create_topic("t", 1).unwrap();
        let admin = Admin::connect(&mock.cluster()).unwrap();
        let sender = Sender::new(admin.cluster(), Duration::from_secs(30)).unwrap();
        let start_after_one_more = |group| {
            sender.send_blocking(&[Outgoing::new("t", None, Some(b"x"))]).unwrap();
            State::new(&admin, "state", "c", group).start_at_end_once("input/t", &admin, &["t".into()]).unwrap()
        };
        let offset = |group, number| start_after_one_more(group).offset(&Partition::new("t", number), None);
        assert_eq!([offset("a", 0), offset("a", 0), offset("b", 0), offset("a", 1)], [1, 1, 3, BEGINNING]);
    }
}
