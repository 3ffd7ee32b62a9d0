//! The entries of the two holding topics, the quarantine and the dead letters: finding, reading and deciding them again.
//!
//! No payload is kept. An `index` of a partition says where its live entries are, and `window` reads them back in
//! source order, some thousands at a time.

mod behind;
mod entries;
mod filter;
mod held;
pub mod index;
mod left_alone;
pub mod marks;
mod redecide;
pub mod window;

use std::sync::Arc;

pub use self::{
    entries::{Holding, HoldingTopic, UnreadableRecords, follow},
    filter::Filter,
    held::{Held, Summary},
    redecide::{Redecider, Tally, add, is_held_as_before, is_unchanged},
};
use crate::{config::Config, record::Record, topics::Topics};

pub const INTERRUPTED: &str = "it was interrupted: run it again for the rest";

/// Calls `visit` for each entry in quarantine, in source order, with the original record. It blocks, and moves no offset.
pub fn for_each_held(config: &Config, visit: &mut dyn FnMut(&Summary, &Record<'_>)) -> anyhow::Result<()> {
    let topics = Topics::connect(&Arc::new(config.clone()))?;
    Holding::open(&topics, HoldingTopic::Quarantine)?.for_each(&Filter::default(), &mut |held| {
        visit(&held.summary(), &held.entry.record);
        Ok(())
    })
}
