//! The commands that read records which have been routed already: preview, trace and replay.

pub mod preview;
mod replay;
mod stretch;
pub mod trace;

pub use self::{replay::Replay, stretch::Stretch};
