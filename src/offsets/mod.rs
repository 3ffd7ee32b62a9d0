//! Where the router's group and the triggers' groups go on reading, and how an operator moves them.

mod bookmark;
mod reset;

pub use bookmark::{BookmarkSchedule, Bounds, KnownOffsets, Obstacle, OffsetOwner};
pub use reset::{Reading, start_name};
