//! Kafka, as transport only.
//!
//! The embedded broker runs on the safe `rdkafka` wrapper. All other clients call librdkafka directly, because the
//! wrapper (0.40) loses what semroute needs:
//!
//! - **Records:** it panics on header names that are not UTF-8, cannot move a header list, and hides the partition of
//!   a consumer's error.
//! - **The log:** it queues every client's log, so the lines of a client that fails to start are never seen. Only
//!   those lines say that a certificate file is missing.
//! - **OAuth:** it sends no SASL extensions, and `AdminClient` never serves the queue that asks for a token.
//! - **Topic settings:** `describe_configs` ignores a topic's error, so a missing topic, a missing ACL and a broker's
//!   failure all read as a topic without settings.
//! - **New topics:** `create_topics` drops the broker's reason for a refusal, which names the setting at fault.
//! - **Other admin calls:** it has no ListOffsets with an isolation level, no DescribeTopics for topic ids, no offsets
//!   of other groups, and no metadata of the brokers alone.
//!
//! | to | use |
//! |---|---|
//! | describe, create and alter topics, look up offsets | [`Admin`] |
//! | ask what the principal may do | [`Rights`] |
//! | read as a member of a group | [`GroupMember`], and its [`Consumer`] |
//! | read and commit the offsets of other groups | [`GroupOffsets`] |
//! | follow partitions outside any group | [`Fetcher`] |
//! | read a stretch of a topic, committing nothing | [`Reader`] |
//! | write a few records and wait for them, from any thread or task | [`Sender`] |
//! | write a stream, or in transactions | [`Producer`] |
//! | remember something for the whole fleet | [`State`], [`StateView`] |

mod admin;
mod alter;
mod client;
mod consumer;
mod error;
mod fetch_size;
mod fetcher;
mod ffi;
mod group_description;
mod group_member;
mod group_offsets;
mod handles;
mod jwt_file;
mod leaving_broker;
mod log;
mod login;
mod mock;
#[cfg(feature = "aws")]
mod msk;
mod oauth;
mod outgoing;
mod partition;
mod producer;
mod reader;
mod received;
mod responses;
mod rights;
mod sender;
mod settings;
mod starts;
mod state;
mod state_value;
mod state_view;
mod topic_id;
mod topic_layout;
mod transaction;
mod vet;

pub use admin::{Admin, At, NewTopic, TopicInfo};
pub use consumer::{Consumer, Membership, Polled};
pub use error::{Error, Kind, Result};
pub use fetcher::{FetchPurpose, Fetcher};
pub use group_member::{GroupMember, Rejoin};
pub use group_offsets::GroupOffsets;
pub use handles::Topic;
pub use mock::MockCluster;
pub use outgoing::{Outgoing, Placement};
pub use partition::{BEGINNING, Committed, END, Partition, Position};
pub use producer::{Delivery, Producer, Promise, Ticket};
pub use reader::{Range, Reader, Scan};
pub use received::{Inherited, Received};
pub use rights::Rights;
pub use sender::Sender;
pub use settings::Settings;
pub use starts::Starts;
pub use state::State;
pub use state_view::StateView;
pub use topic_id::TopicId;
pub use topic_layout::TopicLayouts;
pub use transaction::Generation;
pub use vet::{vet, vet_client};
