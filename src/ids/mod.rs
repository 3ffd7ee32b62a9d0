//! The names that everything else speaks in: concepts, digests and reasons.

mod concept;
mod digest;
pub mod json_error;
mod reason;
mod text;

pub use concept::{ConceptId, Pattern, Prefixes};
pub use digest::Digest;
pub use reason::{Finding, Outcome, Reason};
pub use text::{closest, excerpt, printable, sentence, without_bom};
