//! What tools do, and which one of them does what a trigger requires.

mod arguments;
mod judge;
mod select;
mod signature;
mod tool;

pub use arguments::{exact_json, fill_arguments};
pub use select::{Need, Selection, Suitability, match_records, match_tools};
pub use signature::{Evidence, Requirement, RequirementError, Signature};
pub use tool::Tool;

#[cfg(test)]
mod tests;
