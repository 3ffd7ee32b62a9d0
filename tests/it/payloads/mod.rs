//! Payloads in each format, against schemas in files and in a `directory` registry.

mod avro;
mod formats;
mod framing;
mod json_schema;
mod limits;
mod naming;
mod protobuf;
pub mod shop;
mod spellings;
