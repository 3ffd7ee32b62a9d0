//! How entries leave the quarantine: they are released, or discarded.

mod discard;
pub mod release;

pub use self::{
    discard::Discard,
    release::{Releaser, release_now},
};
