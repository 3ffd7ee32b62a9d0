//! A concept's properties as Avro, Protobuf or JSON with a schema: the schema, and the plan that writes its values.
//!
//! Registries know a schema by its text, so what a given concept makes can never change. `tests/frozen/typed-1` has samples.

mod avro;
mod encode;
mod json;
mod layout;
mod names;
mod plan;
mod protobuf;
mod scalar;

pub use encode::Source;
pub use json::as_normalized;
pub use names::{full_name, is_identifier};
pub use plan::{FRAME_BYTES, Plan};
pub use protobuf::{FIELD_NUMBERS, is_field_number};
pub use scalar::MAX_PRECISION;
