//! The names that everything else speaks in: concepts, digests, reasons and complaints.

mod concept;
mod digest;
mod gist;
mod invalid;
pub mod json_error;
mod reason;
mod span;
mod text;

pub use concept::{ConceptId, Pattern, Prefixes};
pub use digest::Digest;
pub use invalid::Invalid;
pub(crate) use invalid::invalid;
pub use reason::{Finding, Outcome, Reason};
pub use span::Span;
pub use text::{closest, excerpt, printable, sentence, without_bom};
