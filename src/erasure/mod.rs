//! Removing entries from the holding topics so that their bytes leave the brokers.
//!
//! `search` finds the records, by `content` and `layers`. The quarantine's get tombstones. A dead letter cannot be
//! deleted alone, so `carry` copies the others forward and deletes all that lay before the copies.

mod carry;
mod content;
mod discard;
mod erase;
mod layers;
mod search;

pub use self::{
    content::{Matcher, Wanted},
    discard::DeadLetterDiscard,
    erase::{Erasure, Report},
};
