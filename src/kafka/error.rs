use std::ffi::CStr;

use rdkafka::bindings as sys;
pub(super) use sys::rd_kafka_resp_err_t as Code;

pub type Result<T> = std::result::Result<T, Error>;

/// A failure, worded for an operator and free of secrets.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    pub kind: Kind,
    pub message: String,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// This record, or its batch, is larger than the topic takes.
    TooLarge,
    /// The topic refuses the timestamp of this record, or of another one of its batch.
    Timestamp,
    /// For some other cause, the topic will never take this record, or another one of its batch.
    Refused,
    /// An ACL is missing. The message names it.
    Denied,
    /// There is no such topic.
    Missing,
    /// A partition no longer has the offset to read from.
    OutOfRange,
    /// The record was given up because of another failure, which says more.
    Purged,
    /// The client cannot be used any more.
    Fatal,
    /// The consumer cannot be used any more, but its group may come to admit a new one.
    Expelled,
    /// The cluster will not create a topic with these settings.
    Invalid,
    /// The brokers lack this call, or refuse this codec.
    Unsupported,
    /// A group's offsets cannot be set from outside while it has members.
    GroupInUse,
    /// It may pass.
    Other,
}

impl Kind {
    /// Whether a record is at fault, and not its topic or the connection.
    pub fn is_refusal(self) -> bool {
        matches!(self, Self::TooLarge | Self::Timestamp | Self::Refused)
    }

    /// Whether the failure ends with the outage or rebalance that has caused it.
    pub fn passes_by_itself(self) -> bool {
        matches!(self, Self::Other | Self::Purged)
    }
}

impl Error {
    /// For a partition that waits for this failure of another topic to pass: its own offset is not at fault.
    pub fn of_another_topic(self) -> Self {
        Self { kind: if self.kind == Kind::OutOfRange { Kind::Other } else { self.kind }, ..self }
    }

    pub fn other(message: impl Into<String>) -> Self {
        Self { kind: Kind::Other, message: message.into() }
    }

    /// `doing` follows "cannot". `acl` is what that needs, such as "Write on topic orders".
    pub(super) fn new(code: Code, doing: &str, acl: &str) -> Self {
        // SAFETY: the description of any code is a NUL-terminated string.
        let cause = unsafe { CStr::from_ptr(sys::rd_kafka_err2str(code)) }.to_string_lossy();
        Self::caused(code, doing, &cause, acl)
    }

    pub(super) fn caused(code: Code, doing: &str, cause: &str, acl: &str) -> Self {
        let kind = kind_of(code);
        let cause = cause.trim_end_matches('.');
        let message = match kind {
            Kind::Denied => format!("cannot {doing}: {cause}. semroute's principal needs the ACL {acl}"),
            // The writer replaces a producer's timestamp that is refused, so this is only ever said of the present time.
            Kind::Timestamp => format!(
                "cannot {doing}: {cause}. This host's clock and the broker's differ by more than the topic's \
                 message.timestamp.after.max.ms or .before.max.ms allows: set the clock that is wrong"
            ),
            _ if refuses_codec(code) => format!(
                "cannot {doing}: {cause}. The broker refuses the compression, which is lz4 unless the config names \
                 another: set `compression.type: none` in the cluster's `properties`, and restart"
            ),
            _ => format!("cannot {doing}: {cause}"),
        };
        Self { kind, message }
    }
}

pub(super) fn is_ok(code: Code) -> bool {
    code == Code::RD_KAFKA_RESP_ERR_NO_ERROR
}

/// The log has these already, and librdkafka connects again by itself.
pub(super) fn is_connection_trouble(code: Code) -> bool {
    use Code::*;
    matches!(
        code,
        RD_KAFKA_RESP_ERR__TRANSPORT
            | RD_KAFKA_RESP_ERR__ALL_BROKERS_DOWN
            | RD_KAFKA_RESP_ERR__RESOLVE
            | RD_KAFKA_RESP_ERR__SSL
            | RD_KAFKA_RESP_ERR__AUTHENTICATION
            | RD_KAFKA_RESP_ERR__TIMED_OUT
    )
}

/// The first is what Event Hubs answers.
fn refuses_codec(code: Code) -> bool {
    use Code::*;
    matches!(code, RD_KAFKA_RESP_ERR_UNSUPPORTED_FOR_MESSAGE_FORMAT | RD_KAFKA_RESP_ERR_UNSUPPORTED_COMPRESSION_TYPE)
}

fn kind_of(code: Code) -> Kind {
    use Code::*;
    match code {
        _ if refuses_codec(code) => Kind::Unsupported,
        RD_KAFKA_RESP_ERR__UNSUPPORTED_FEATURE | RD_KAFKA_RESP_ERR_UNSUPPORTED_VERSION => Kind::Unsupported,
        RD_KAFKA_RESP_ERR_MSG_SIZE_TOO_LARGE | RD_KAFKA_RESP_ERR_RECORD_LIST_TOO_LARGE => Kind::TooLarge,
        RD_KAFKA_RESP_ERR_INVALID_TIMESTAMP => Kind::Timestamp,
        RD_KAFKA_RESP_ERR_INVALID_RECORD | RD_KAFKA_RESP_ERR__INVALID_DIFFERENT_RECORD => Kind::Refused,
        RD_KAFKA_RESP_ERR_POLICY_VIOLATION
        | RD_KAFKA_RESP_ERR_INVALID_CONFIG
        | RD_KAFKA_RESP_ERR_INVALID_REQUEST
        | RD_KAFKA_RESP_ERR_INVALID_REPLICATION_FACTOR => Kind::Invalid,
        RD_KAFKA_RESP_ERR_TOPIC_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_GROUP_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_CLUSTER_AUTHORIZATION_FAILED
        | RD_KAFKA_RESP_ERR_TRANSACTIONAL_ID_AUTHORIZATION_FAILED => Kind::Denied,
        RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_OR_PART
        | RD_KAFKA_RESP_ERR_UNKNOWN_TOPIC_ID
        | RD_KAFKA_RESP_ERR__UNKNOWN_TOPIC
        | RD_KAFKA_RESP_ERR__UNKNOWN_PARTITION => Kind::Missing,
        RD_KAFKA_RESP_ERR__AUTO_OFFSET_RESET | RD_KAFKA_RESP_ERR__LOG_TRUNCATION => Kind::OutOfRange,
        RD_KAFKA_RESP_ERR__PURGE_QUEUE
        | RD_KAFKA_RESP_ERR__PURGE_INFLIGHT
        | RD_KAFKA_RESP_ERR__STATE
        | RD_KAFKA_RESP_ERR__GAPLESS_GUARANTEE
        | RD_KAFKA_RESP_ERR__FATAL => Kind::Purged,
        _ => Kind::Other,
    }
}
