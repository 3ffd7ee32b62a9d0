//! Kafka, as transport only.
//!
//! It calls librdkafka directly: the `rdkafka` wrapper panics on header names that are not UTF-8, cannot move a header
//! list, and hides the partition of a consumer's error.
//!
//! | to | use |
//! |---|---|
//! | describe and create topics, look up offsets | [`Admin`] |
//! | read as a member of a group | [`Consumer`] |
//! | read a stretch of a topic, committing nothing | [`Reader`] |
//! | write a few records and wait for them, from any thread or task | [`Sender`] |
//! | write a stream, or in transactions | [`Producer`] |
//! | remember something for the whole fleet | [`State`] |

mod admin;
mod client;
mod consumer;
mod error;
mod handles;
mod mock;
mod oauth;
mod outgoing;
mod partition;
mod producer;
mod reader;
mod received;
mod sender;
mod state;
mod transaction;
mod vet;

pub use admin::{Admin, At, NewTopic, TopicInfo};
pub use consumer::{Consumer, Membership, Polled};
pub use error::{Error, Kind, Result};
pub use handles::Topic;
pub use mock::MockCluster;
pub use outgoing::{Outgoing, Placement};
pub use partition::{BEGINNING, Partition, Position};
pub use producer::{Delivery, Producer, Promise, Ticket};
pub use reader::{Range, Reader};
pub use received::Received;
pub use sender::Sender;
pub use state::{Starts, State};
pub use vet::{vet, vet_client};
