//! The commands that read records which have been routed already: explain, preview, trace and replay.
//!
//! For `order` and `dedupe`, `routed` loads what the router has stored, and `hindsight` adds the records being read.

pub mod explain;
mod hindsight;
pub mod preview;
pub mod repaired;
mod replay;
mod routed;
mod stretch;
pub mod trace;

pub use self::{
    hindsight::Hindsight,
    replay::Replay,
    routed::{Routed, Unread, looks_back},
    stretch::{Stretch, scan},
};
