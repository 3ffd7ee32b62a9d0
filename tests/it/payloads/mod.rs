//! Payloads in each format, against schemas in files and in a `directory` registry.

mod formats;
mod limits;
mod naming;
mod protobuf;
pub mod shop;
mod spellings;
