//! Reads and commits the offsets of groups that this process is no member of, many at a time.

use std::{collections::BTreeSet, ptr, sync::Arc, time::Duration};

use rdkafka::bindings::{self as sys, rd_kafka_admin_op_t as Operation};

use super::{
    Committed, Partition,
    client::{Client, REQUEST_TIMEOUT, Role},
    error::{Code, Error, Kind, Result, is_ok},
    fetch_size::FetchBounds,
    ffi::{c_string, millis, slice},
    handles::{Event, Queue},
    partition::List,
};
use crate::config::Cluster;

/// librdkafka uses freed memory if a request finds its coordinator after its time-out. So a request gets the longest
/// time that there is, and is ended by dropping its client.
pub(super) const LONGEST_REQUEST: Duration = Duration::from_secs(3600);

pub struct GroupOffsets {
    cluster: Cluster,
    /// librdkafka never forgets a coordinator that has moved, so the client is replaced after a failure.
    client: Option<Arc<Client>>,
    requires_stable: bool,
}

impl GroupOffsets {
    /// It connects when it is first used.
    pub fn new(cluster: &Cluster) -> Self {
        Self { cluster: cluster.clone(), client: None, requires_stable: true }
    }

    /// For a reader to which a lower bound will do: beside an open transaction, it gets the offsets from before that.
    pub fn past_transactions(self) -> Self {
        Self { requires_stable: false, ..self }
    }

    /// For each group, its offsets in these partitions, in their order. Offsets in an open transaction are an error.
    pub fn read(&mut self, wanted: &[(&str, &[Partition])]) -> Vec<Result<Vec<Option<Committed>>>> {
        let lists = wanted.iter().map(|(group, partitions)| (*group, List::of_partitions(partitions))).collect();
        let answers = self.ask_each(Operation::RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS, lists);
        answers.into_iter().zip(wanted).map(|(list, (_, partitions))| Ok(list?.committed(partitions))).collect()
    }

    /// Fails with `Kind::GroupInUse` for a group that has members.
    pub fn commit(&mut self, offsets: &[(&str, Vec<(Partition, Committed)>)]) -> Vec<Result<()>> {
        let list = |offsets: &[(Partition, Committed)]| {
            List::stamped(offsets.iter().map(|(partition, one)| (partition, one.offset, one.topic_id.as_ref())))
        };
        let lists = offsets.iter().map(|(group, offsets)| (*group, list(offsets))).collect();
        let answers = self.ask_each(Operation::RD_KAFKA_ADMIN_OP_ALTERCONSUMERGROUPOFFSETS, lists);
        answers.into_iter().map(|answer| answer.map(drop)).collect()
    }

    /// Makes one request for each group, all at once.
    fn ask_each(&mut self, operation: Operation, requests: Vec<(&str, List)>) -> Vec<Result<List>> {
        if requests.is_empty() {
            return Vec::new();
        }
        let connect = || coordinator_client(&self.cluster, requests[0].0).map(Arc::new);
        let client = match self.client.take().map_or_else(connect, Ok) {
            Ok(client) => client,
            Err(error) => return requests.iter().map(|_| Err(error.clone())).collect(),
        };
        Queue::of(&client, sys::rd_kafka_queue_get_main).clear();
        Queue::of(&client, sys::rd_kafka_queue_get_consumer).clear();
        let queue = Queue::of(&client, sys::rd_kafka_queue_new);
        let is_reading = operation == Operation::RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS;
        let doing = |group| format!("{} the offsets of the group {group}", if is_reading { "read" } else { "commit" });
        let mut answers = Vec::new();
        for (place, (group, list)) in requests.iter().enumerate() {
            answers.push(Err(Error::other(format!("cannot {}: Kafka does not answer", doing(group)))));
            send(&client, &queue, (operation, self.requires_stable), place, group, list);
        }
        for event in std::iter::from_fn(|| queue.poll(REQUEST_TIMEOUT)).take(requests.len()) {
            // SAFETY: the event is live.
            let place = unsafe { sys::rd_kafka_event_opaque(event.raw) }.addr();
            let (group, list) = &requests[place];
            answers[place] = offsets_in(&event, is_reading).map_err(|code| {
                let error = Error::new(code, &doing(group), &offsets_acl(code, group, list).unwrap_or_default());
                let has_members = code == Code::RD_KAFKA_RESP_ERR_UNKNOWN_MEMBER_ID;
                let message = format!("cannot {}, since another process is a member of it", doing(group));
                if has_members { Error { kind: Kind::GroupInUse, message } } else { error }
            });
        }
        if !answers.iter().any(|answer| answer.as_ref().is_err_and(|error| error.kind == Kind::Other)) {
            self.client = Some(client);
        }
        answers
    }
}

/// The ACL that this code says is missing, after a request about a group's offsets in these partitions.
pub(super) fn offsets_acl(code: Code, group: &str, about: &List) -> Option<String> {
    match code {
        Code::RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED => Some(format!("Read on group {group}")),
        Code::RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED => {
            let topics: BTreeSet<_> = about.elements().iter().map(|element| Partition::of(element).topic).collect();
            Some(format!("Read on topic {}", Vec::from_iter(topics).join(", ")))
        }
        _ => None,
    }
}

/// On the answer "not coordinator", librdkafka crashes unless the client has a group. This one never joins it.
pub(super) fn coordinator_client(cluster: &Cluster, group: &str) -> Result<Client> {
    let mut fixed = vec![("group.id", group.to_owned()), ("enable.auto.commit", "false".to_owned())];
    fixed.extend(FetchBounds::limit_at_creation(cluster));
    Client::new(cluster, Role::Consumer, &[], &fixed)
}

fn send(
    client: &Client,
    queue: &Queue,
    (operation, requires_stable): (Operation, bool),
    place: usize,
    group: &str,
    list: &List,
) {
    // SAFETY: a request copies its options and its list. The opaque is only a number.
    unsafe {
        let (options, group) = (sys::rd_kafka_AdminOptions_new(client.raw, operation), c_string(group));
        sys::rd_kafka_AdminOptions_set_request_timeout(options, millis(LONGEST_REQUEST), ptr::null_mut(), 0);
        sys::rd_kafka_AdminOptions_set_opaque(options, ptr::without_provenance_mut(place));
        if operation == Operation::RD_KAFKA_ADMIN_OP_LISTCONSUMERGROUPOFFSETS {
            sys::rd_kafka_AdminOptions_set_require_stable_offsets(options, requires_stable.into());
            let mut request = sys::rd_kafka_ListConsumerGroupOffsets_new(group.as_ptr(), list.0);
            sys::rd_kafka_ListConsumerGroupOffsets(client.raw, &mut request, 1, options, queue.raw);
            sys::rd_kafka_ListConsumerGroupOffsets_destroy(request);
        } else {
            let mut request = sys::rd_kafka_AlterConsumerGroupOffsets_new(group.as_ptr(), list.0);
            sys::rd_kafka_AlterConsumerGroupOffsets(client.raw, &mut request, 1, options, queue.raw);
            sys::rd_kafka_AlterConsumerGroupOffsets_destroy(request);
        }
        sys::rd_kafka_AdminOptions_destroy(options);
    }
}

/// The first error of the request, its group or any partition; or else the partitions.
fn offsets_in(event: &Event<'_>, is_reading: bool) -> std::result::Result<List, Code> {
    let check = |code| if is_ok(code) { Ok(()) } else { Err(code) };
    check(event.code())?;
    let mut count = 0;
    // SAFETY: the answer's parts live as long as its event, and the list is copied.
    let list = unsafe {
        let groups = match is_reading {
            true => sys::rd_kafka_ListConsumerGroupOffsets_result_groups(event.raw, &mut count),
            false => sys::rd_kafka_AlterConsumerGroupOffsets_result_groups(event.raw, &mut count),
        };
        let &group = slice(groups, count).first().ok_or(Code::RD_KAFKA_RESP_ERR__BAD_MSG)?;
        check(sys::rd_kafka_error_code(sys::rd_kafka_group_result_error(group)))?;
        let partitions = sys::rd_kafka_group_result_partitions(group).as_ref();
        List(sys::rd_kafka_topic_partition_list_copy(partitions.ok_or(Code::RD_KAFKA_RESP_ERR__BAD_MSG)?))
    };
    list.elements().iter().try_for_each(|element| check(element.err))?;
    Ok(list)
}
