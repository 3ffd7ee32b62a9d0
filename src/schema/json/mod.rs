//! JSON payloads, read as borrowed text, and JSON Schema.

mod cost;
mod dialect;
mod ecmascript;
mod outline;
mod pattern;
mod plan;
mod scan;
mod validator;

pub use scan::{value_of, walk};
pub use validator::{Validator, base_uri, check_syntax, parse, reference_targets};

#[cfg(test)]
mod tests;
