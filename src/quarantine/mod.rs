//! Held events, and the tools that read past ones: release, discard, redrive, preview, trace and replay.
//!
//! No payload is kept. An `index` of a partition says where its live entries are, and `window` reads them back in
//! source order, some thousands at a time.

mod behind;
mod discard;
mod filter;
mod holding;
mod index;
mod marks;
mod past;
pub mod preview;
mod redecide;
mod redrive;
mod redrive_lock;
mod release;
mod replay;
pub mod trace;
mod window;

use std::sync::Arc;

pub use self::{
    discard::Discard,
    filter::Filter,
    holding::{Held, Holding, Shelf, Summary},
    past::Stretch,
    redecide::{Judge, Tally},
    redrive::redrive,
    release::{Releaser, release_now},
    replay::Replay,
};
use crate::{config::Config, record::Record, router::Topics};

pub const INTERRUPTED: &str = "it was interrupted: run it again for the rest";

/// Calls `visit` for each entry in quarantine, in source order, with the original record. It blocks, and moves no offset.
pub fn for_each_held(config: &Config, visit: &mut dyn FnMut(&Summary, &Record<'_>)) -> anyhow::Result<()> {
    let topics = Topics::connect(&Arc::new(config.clone()))?;
    Holding::open(&topics, Shelf::Quarantine)?.for_each(&Filter::default(), &mut |held| {
        visit(&held.summary(), &held.entry.record);
        Ok(())
    })
}
