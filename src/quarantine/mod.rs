//! How entries leave the quarantine: they are released, or discarded.

mod approve;
mod discard;
mod ending;
pub mod release;

pub use self::{
    discard::Discard,
    ending::{Ending, forgetting_of},
    release::{Releaser, release_now},
};
