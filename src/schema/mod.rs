//! Payloads: their framing, their decoding, and their check against a schema.

mod allowed;
mod avro;
mod check;
mod compiled;
mod cursor;
mod files;
mod fit;
mod framing;
mod json;
mod path;
mod payload;
mod protobuf;
mod reading;
mod registries;
mod scalar;
mod source;
mod value;
mod versions;

pub use allowed::{Allowed, AllowedSchema, Entry, Schemas, Validation};
pub use compiled::{Format, Identity, MAX_SCHEMA_BYTES, Reference, Schema, Source};
pub use files::SchemaFiles;
pub use framing::{Frame, Framing, names_schema, read_frame};
pub use json::value_of;
pub use path::{Path, Step};
pub use payload::{Payload, Trouble};
pub use registries::{Registries, Registry};
pub use scalar::{parse_uuid, uuid};
pub use source::{Answer, Artifact, NoSchemas, Question, SchemaRef, SchemaSource};
pub use value::Value;
pub use versions::{Subject, Versions};

#[cfg(test)]
mod testing;
