//! What a group's coordinator says of it. Asking joins nothing.

use std::{collections::BTreeSet, ptr, sync::Arc};

use rdkafka::bindings::{self as sys, rd_kafka_admin_op_t as Operation};

use super::{
    Partition,
    client::REQUEST_TIMEOUT,
    error::{Error, Result, is_ok},
    ffi::{c_string, millis, slice},
    group_offsets::{LONGEST_REQUEST, coordinator_client},
    handles::Queue,
};
use crate::config::Cluster;

/// Gives `read` each group's name and description, in their order. A description lives for that call.
pub(super) fn describe_groups<T>(
    cluster: &Cluster,
    groups: &[&str],
    read: impl Fn(&str, *const sys::rd_kafka_ConsumerGroupDescription_t) -> T,
) -> Result<Vec<T>> {
    let Some(first) = groups.first() else { return Ok(Vec::new()) };
    let client = Arc::new(coordinator_client(cluster, first)?);
    let queue = Queue::of(&client, sys::rd_kafka_queue_new);
    let names: Vec<_> = groups.iter().map(|group| c_string(group)).collect();
    let mut pointers: Vec<_> = names.iter().map(|name| name.as_ptr()).collect();
    // SAFETY: the request copies its options and the names, and the answer's parts live as long as its event.
    unsafe {
        let options = sys::rd_kafka_AdminOptions_new(client.raw, Operation::RD_KAFKA_ADMIN_OP_DESCRIBECONSUMERGROUPS);
        sys::rd_kafka_AdminOptions_set_request_timeout(options, millis(LONGEST_REQUEST), ptr::null_mut(), 0);
        sys::rd_kafka_AdminOptions_set_include_authorized_operations(options, 1);
        sys::rd_kafka_DescribeConsumerGroups(client.raw, pointers.as_mut_ptr(), pointers.len(), options, queue.raw);
        sys::rd_kafka_AdminOptions_destroy(options);
        let silent = || Error::other("cannot look up the groups: their coordinators do not answer");
        let answer = queue.poll(REQUEST_TIMEOUT).ok_or_else(silent)?;
        if !is_ok(answer.code()) {
            return Err(client.error(answer.code(), "look up the groups", &answer.cause(), ""));
        }
        let mut count = 0;
        let descriptions = sys::rd_kafka_DescribeConsumerGroups_result_groups(answer.raw, &mut count);
        Ok(slice(descriptions, count)
            .iter()
            .zip(groups)
            .map(|(&description, group)| read(group, description))
            .collect())
    }
}

/// The topics of which some member has a partition. None while the group is rebalancing.
pub(super) fn assigned_topics(cluster: &Cluster, group: &str) -> Result<Option<BTreeSet<String>>> {
    use sys::rd_kafka_consumer_group_state_t::*;
    // SAFETY: the description is live, and so are its members and their lists. With an error it has no members.
    let read = |_: &str, description| unsafe {
        let state = sys::rd_kafka_ConsumerGroupDescription_state(description);
        let is_rebalancing = matches!(
            state,
            RD_KAFKA_CONSUMER_GROUP_STATE_PREPARING_REBALANCE | RD_KAFKA_CONSUMER_GROUP_STATE_COMPLETING_REBALANCE
        );
        let mut topics = BTreeSet::new();
        for place in 0..sys::rd_kafka_ConsumerGroupDescription_member_count(description) {
            let member = sys::rd_kafka_ConsumerGroupDescription_member(description, place);
            let list = sys::rd_kafka_MemberAssignment_partitions(sys::rd_kafka_MemberDescription_assignment(member));
            let partitions = list.as_ref().map_or(&[][..], |list| slice(list.elems, list.cnt as usize));
            topics.extend(partitions.iter().map(|partition| Partition::of(partition).topic));
        }
        (!is_rebalancing).then_some(topics)
    };
    Ok(describe_groups(cluster, &[group], read)?.pop().flatten())
}
