//! Avro, read by a plan that is compiled once for each schema. No value is built unless a path asks for it.

mod ambiguity;
mod compile;
mod fingerprint;
mod plan;
mod read;
mod transcode;
mod value;

pub use plan::Plan;

#[cfg(test)]
mod tests;
