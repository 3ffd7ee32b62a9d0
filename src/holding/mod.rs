//! The entries of the two holding topics, the quarantine and the dead letters: finding, reading and deciding them again.
//!
//! No payload is kept. An `index` of a partition says where its live entries are, and `window` reads them back in
//! source order, some thousands at a time.

mod behind;
mod blocked_key;
mod causes;
mod entries;
mod erased;
mod filter;
mod held;
pub mod index;
mod left_alone;
pub mod marks;
mod queues;
mod redecide;
mod selection;
mod tally;
pub mod window;

pub use self::{
    blocked_key::{BlockedKey, Blocks, KeyName},
    causes::{Causes, Size},
    entries::{Holding, HoldingTopic, UnreadableRecords, follow},
    erased::{ErasedOrigins, mark_of_erased},
    filter::Filter,
    held::{Held, Summary},
    left_alone::LeftAlone,
    queues::{Queue, Queues, Roll, Standing},
    redecide::{Redecider, has_other_cause, is_held_as_before, is_unchanged},
    selection::{MAX_NAMED, Selection},
    tally::{Tally, add},
};

pub const INTERRUPTED: &str = "it was interrupted: run it again for the rest";
