//! What a catalog's authors need: lint, tests, diff, drafts, import and export.

mod catalog_tests;
pub mod diff;
pub mod draft;
pub mod exchange;
mod lint;

pub use catalog_tests::{Tally, prepare_tests, run_tests};
pub use lint::lint;
