//! The admin calls that change an existing topic: one of its settings, and where a partition begins.

use std::{ptr, thread, time::Instant};

use rdkafka::bindings::{self as sys, rd_kafka_admin_op_t as Operation};

use super::{
    Admin, Position,
    admin::RETRY_AFTER,
    client::REQUEST_TIMEOUT,
    error::{Error, Kind, Result, is_ok},
    ffi::{c_string, millis, slice, text},
    handles::Queue,
    partition::List,
};

impl Admin {
    /// Sets one setting and keeps the others. With no value, the broker's default holds again.
    pub fn set_topic_setting(&self, topic: &str, name: &str, value: Option<&str>) -> Result<()> {
        use sys::rd_kafka_AlterConfigOpType_t::*;
        let (doing, acl) = (format!("set {name} of {topic}"), format!("AlterConfigs on topic {topic}"));
        let (queue, name, value) =
            (Queue::of(&self.client, sys::rd_kafka_queue_new), c_string(name), value.map(c_string));
        let (change, value) = match &value {
            Some(value) => (RD_KAFKA_ALTER_CONFIG_OP_TYPE_SET, value.as_ptr()),
            None => (RD_KAFKA_ALTER_CONFIG_OP_TYPE_DELETE, ptr::null()),
        };
        // SAFETY: the resource copies the name and value, the request copies the resource, and the answer's parts live
        // as long as its event.
        unsafe {
            let kind = sys::rd_kafka_ResourceType_t::RD_KAFKA_RESOURCE_TOPIC;
            let resource = sys::rd_kafka_ConfigResource_new(kind, c_string(topic).as_ptr());
            let added = sys::rd_kafka_ConfigResource_add_incremental_config(resource, name.as_ptr(), change, value);
            let operation = (Operation::RD_KAFKA_ADMIN_OP_INCREMENTALALTERCONFIGS, 3 * REQUEST_TIMEOUT);
            let answer = self.client.check(added, &doing, &acl).and_then(|()| {
                self.ask(&queue, operation, &doing, &acl, &|options| {
                    sys::rd_kafka_IncrementalAlterConfigs(
                        self.client.raw,
                        [resource].as_mut_ptr(),
                        1,
                        options,
                        queue.raw,
                    )
                })
            });
            sys::rd_kafka_ConfigResource_destroy(resource);
            let (answer, mut count) = (answer?, 0);
            let results = sys::rd_kafka_IncrementalAlterConfigs_result_resources(answer.raw, &mut count);
            for &result in slice(results, count) {
                let code = sys::rd_kafka_ConfigResource_error(result);
                if !is_ok(code) {
                    return Err(self.client.error(
                        code,
                        &doing,
                        &text(sys::rd_kafka_ConfigResource_error_string(result)),
                        &acl,
                    ));
                }
            }
        }
        Ok(())
    }

    /// Has the partition begin at this offset, on every replica that is in sync.
    pub fn delete_before(&self, position: &Position) -> Result<()> {
        let started = Instant::now();
        loop {
            match self.request_deletion(position) {
                // A partition whose leader is changing refuses for a moment.
                Err(error) if error.kind == Kind::Other && started.elapsed() < REQUEST_TIMEOUT => {
                    thread::sleep(RETRY_AFTER)
                }
                deleted => return deleted,
            }
        }
    }

    fn request_deletion(&self, position: &Position) -> Result<()> {
        let partition = &position.partition;
        let (doing, acl) = (format!("delete records of {partition}"), format!("Delete on topic {}", partition.topic));
        let (queue, list) =
            (Queue::of(&self.client, sys::rd_kafka_queue_new), List::new([(partition, position.offset)]));
        // SAFETY: each call copies what it is given, and the answer's list lives as long as its event.
        unsafe {
            let operation = (Operation::RD_KAFKA_ADMIN_OP_DELETERECORDS, 3 * REQUEST_TIMEOUT);
            let answer = self.ask(&queue, operation, &doing, &acl, &|options| {
                sys::rd_kafka_AdminOptions_set_operation_timeout(
                    options,
                    millis(2 * REQUEST_TIMEOUT),
                    ptr::null_mut(),
                    0,
                );
                let mut deletion = sys::rd_kafka_DeleteRecords_new(list.0);
                sys::rd_kafka_DeleteRecords(self.client.raw, &mut deletion, 1, options, queue.raw);
                sys::rd_kafka_DeleteRecords_destroy(deletion);
            })?;
            let results = sys::rd_kafka_DeleteRecords_result_offsets(answer.raw).as_ref();
            match results.and_then(|results| slice(results.elems, results.cnt as usize).first()) {
                Some(result) if !is_ok(result.err) => Err(Error::new(result.err, &doing, &acl)),
                Some(result) if result.offset >= position.offset => Ok(()),
                _ => Err(Error::other(format!("cannot {doing}: its leader does not confirm the deletion"))),
            }
        }
    }
}
