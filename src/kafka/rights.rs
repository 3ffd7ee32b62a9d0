//! What the principal may do with a topic or a group, as the brokers' authorizer says. Asking changes nothing.

use std::ptr;

use rdkafka::bindings::{self as sys, rd_kafka_admin_op_t as Operation};

use super::{
    Admin,
    client::REQUEST_TIMEOUT,
    error::{Error, Kind, Result, is_ok},
    ffi::{c_string, slice, text},
    group_description::describe_groups,
    handles::Queue,
};

pub struct Rights(Option<Vec<String>>);

impl Rights {
    /// `operation` is as ACLs spell it, such as `DescribeConfigs`. None if the brokers do not tell.
    pub fn allow(&self, operation: &str) -> Option<bool> {
        Some(self.0.as_ref()?.iter().any(|allowed| allowed.eq_ignore_ascii_case(operation)))
    }

    /// Reads a description's error, or else its operations. Both are null or live, and there are `count` operations.
    unsafe fn of(
        error: *const sys::rd_kafka_error_t,
        (operations, count): (*const sys::rd_kafka_AclOperation_t, usize),
        doing: &str,
    ) -> Result<Self> {
        // SAFETY: as the caller promises. An operation's name is a static string.
        unsafe {
            let code = sys::rd_kafka_error_code(error);
            if !is_ok(code) {
                return match Error::new(code, doing, "") {
                    // Every right that semroute needs implies Describe.
                    Error { kind: Kind::Denied, .. } => Ok(Self(Some(Vec::new()))),
                    error => Err(error),
                };
            }
            let name = |operation: &_| text(sys::rd_kafka_AclOperation_name(*operation)).replace('_', "");
            // Describing it was allowed, so an empty list is that of a broker which does not tell.
            let names: Vec<_> =
                if operations.is_null() { Vec::new() } else { slice(operations, count).iter().map(name).collect() };
            Ok(Self(Some(names).filter(|names| !names.is_empty())))
        }
    }
}

impl Admin {
    /// Fails with `Kind::Missing` for a topic that does not exist: librdkafka drops what the brokers say of one.
    pub fn rights_on_topic(&self, topic: &str) -> Result<Rights> {
        let (broker, name) = (self.live_broker(REQUEST_TIMEOUT)?, c_string(topic));
        let (queue, doing) = (Queue::of(&self.client, sys::rd_kafka_queue_new), format!("look up the topic {topic}"));
        let operation = (Operation::RD_KAFKA_ADMIN_OP_DESCRIBETOPICS, REQUEST_TIMEOUT);
        // SAFETY: the collection copies the name, the request copies the collection, and the answer's parts live as
        // long as its event.
        unsafe {
            let answer = self.ask(&queue, operation, &doing, "", &|options| {
                sys::rd_kafka_AdminOptions_set_broker(options, broker, ptr::null_mut(), 0);
                sys::rd_kafka_AdminOptions_set_include_authorized_operations(options, 1);
                let topics = sys::rd_kafka_TopicCollection_of_topic_names([name.as_ptr()].as_mut_ptr(), 1);
                sys::rd_kafka_DescribeTopics(self.client.raw, topics, options, queue.raw);
                sys::rd_kafka_TopicCollection_destroy(topics);
            })?;
            let mut count = 0;
            let descriptions = sys::rd_kafka_DescribeTopics_result_topics(answer.raw, &mut count);
            let Some(&description) = slice(descriptions, count).first() else { return Ok(Rights(None)) };
            let operations = sys::rd_kafka_TopicDescription_authorized_operations(description, &mut count);
            Rights::of(sys::rd_kafka_TopicDescription_error(description), (operations, count), &doing)
        }
    }

    /// For each group, in their order. The groups need not exist, and are not joined.
    pub fn rights_on_groups(&self, groups: &[&str]) -> Result<Vec<Result<Rights>>> {
        // SAFETY: the description is live, and so are its parts.
        describe_groups(self.cluster(), groups, |group, description| unsafe {
            let mut count = 0;
            let operations = sys::rd_kafka_ConsumerGroupDescription_authorized_operations(description, &mut count);
            let error = sys::rd_kafka_ConsumerGroupDescription_error(description);
            Rights::of(error, (operations, count), &format!("look up the group {group}"))
        })
    }
}
