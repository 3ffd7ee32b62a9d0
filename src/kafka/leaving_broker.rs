//! Keeps a consumer out of a deadlock of librdkafka 2.16 (confluentinc/librdkafka#5476).
//!
//! When a broker leaves the metadata, its thread fails its requests, and then takes the client's lock and each
//! partition's. A failed OffsetForLeaderEpoch wakes the client's main thread, which takes the two in the other order.
//! No callback tells when the broker's thread is through, so the main thread gives that thread a head start.

use std::{
    cell::Cell,
    sync::Mutex,
    time::{Duration, Instant},
};

use super::error::Code;

const OFFSET_FOR_LEADER_EPOCH: i16 = 23;

/// The broker's thread needs microseconds. The rest is for a machine on which that thread waits for a core.
const HEAD_START: Duration = Duration::from_millis(250);

thread_local! {
    static IS_MAIN_THREAD: Cell<bool> = const { Cell::new(false) };
}

#[derive(Default)]
pub(super) struct LeavingBrokers {
    last_failure: Mutex<Option<Instant>>,
}

impl LeavingBrokers {
    pub fn note_main_thread() {
        IS_MAIN_THREAD.set(true);
    }

    /// librdkafka shows each response twice, with no lock held: on the broker's thread, and then where it is handled.
    pub fn note_response(&self, api: i16, error: Code) {
        if api != OFFSET_FOR_LEADER_EPOCH || error != Code::RD_KAFKA_RESP_ERR__DESTROY_BROKER {
            return;
        }
        let last_failure = || self.last_failure.lock().expect("nothing panics under this lock");
        if !IS_MAIN_THREAD.get() {
            *last_failure() = Some(Instant::now());
            return;
        }
        let rest = || last_failure().and_then(|at| HEAD_START.checked_sub(at.elapsed()));
        while let Some(rest) = rest() {
            std::thread::sleep(rest);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{ops::Range, sync::mpsc, thread, time::Duration};

    use rdkafka::bindings as sys;

    use crate::{
        config::Cluster,
        kafka::{FetchPurpose, Fetcher, MockCluster, Outgoing, Partition, Placement, Polled, Sender},
    };

    const PARTITIONS: i32 = 200;

    /// Its first broker always answers.
    struct Brokers(MockCluster);

    impl Brokers {
        fn lead(&self, ids: Range<i32>) {
            for (partition, id) in (0..PARTITIONS).zip(ids.cycle()) {
                // SAFETY: the cluster is live.
                unsafe { sys::rd_kafka_mock_partition_set_leader(self.0.raw(), c"t".as_ptr(), partition, id) };
            }
        }

        fn add_silent(&self, id: i32) {
            // SAFETY: the cluster is live.
            unsafe {
                sys::rd_kafka_mock_broker_add(self.0.raw(), id);
                sys::rd_kafka_mock_broker_set_rtt(self.0.raw(), id, 60_000);
            }
        }

        fn remove(&self, id: i32) {
            // SAFETY: the cluster is live.
            unsafe { sys::rd_kafka_mock_broker_remove_from_metadata(self.0.raw(), id) };
        }
    }

    fn write_and_read_one_record_in_each_partition(cluster: &Cluster, fetchers: &[Fetcher]) {
        let record = |number| Outgoing { placement: Placement::Following(number), ..Outgoing::new("t", None, None) };
        let sender = Sender::new(cluster, Duration::from_secs(30)).unwrap();
        sender.send_blocking(&Vec::from_iter((0..PARTITIONS).map(record))).unwrap();
        for fetcher in fetchers {
            let polls = std::iter::repeat_with(|| fetcher.poll(Duration::from_millis(100)));
            polls.filter(|polled| matches!(polled, Some(Polled::Record(_)))).take(PARTITIONS as usize).for_each(drop);
        }
    }

    /// The deadlock is a race, so several consumers lose several brokers several times.
    fn read_while_brokers_leave() {
        let brokers = Brokers(MockCluster::start().unwrap());
        brokers.0.create_topic("t", PARTITIONS).unwrap();
        let properties = [("topic.metadata.refresh.interval.ms".into(), "50".into())].into();
        let cluster = Cluster { properties, ..brokers.0.cluster() };
        let fetchers = [(); 6].map(|()| Fetcher::new(&cluster, FetchPurpose::Watch).unwrap());
        for fetcher in &fetchers {
            (0..PARTITIONS).for_each(|number| fetcher.start(&Partition::new("t", number).at(0)).unwrap());
        }
        write_and_read_one_record_in_each_partition(&cluster, &fetchers);
        for round in 1..=6 {
            let ids = round * 10..round * 10 + 4;
            ids.clone().for_each(|id| brokers.add_silent(id));
            brokers.lead(ids.clone());
            // The consumers learn of the new leaders, and ask them to validate every offset.
            thread::sleep(Duration::from_millis(300));
            ids.for_each(|id| brokers.remove(id));
            brokers.lead(1..2);
            write_and_read_one_record_in_each_partition(&cluster, &fetchers);
        }
    }

    #[test]
    fn reading_goes_on_when_brokers_leave_with_offsets_to_validate() {
        let (done, outcome) = mpsc::channel();
        // A deadlocked client cannot be dropped, so it needs a thread that can be left behind.
        thread::spawn(move || {
            read_while_brokers_leave();
            done.send(())
        });
        outcome.recv_timeout(Duration::from_secs(120)).expect("every consumer has read every round's records");
    }
}
