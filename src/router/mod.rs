//! The loop from input topics to routes.

mod audit;
mod bookmark;
mod context;
mod goal;
mod new_topic;
mod reset;
mod state_store;
mod supervisor;
mod timestamps;
mod topics;
mod watch;
mod worker;
mod writer;

pub use audit::{AuditLog, write_audit};
pub use bookmark::{BookmarkSchedule, Bounds, Obstacle, Readership, Whereabouts};
pub use context::{Context, STACK_BYTES};
pub use reset::Reading;
pub use state_store::{StateRecords, StateStore, state_value};
pub use supervisor::Router;
pub use topics::{Inputs, Topics};
pub use writer::{Fence, Refusal, Writer, entry_of, held_by};
