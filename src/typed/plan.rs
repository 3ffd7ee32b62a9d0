//! One concept in one format, compiled.

use super::{
    avro::{self, Avro},
    encode::{Source, write_field},
    json,
    layout::{Field, fields_of},
    names::full_name,
    protobuf::{self, Protobuf},
};
use crate::{
    catalog::{Concept, Content},
    expr::BindError,
    ids::{Invalid, invalid},
    schema::Format,
};

/// Confluent's frame is a zero and the schema's id.
pub const FRAME_BYTES: usize = 5;

pub struct Plan {
    pub format: Format,
    pub full_name: String,
    /// The text to register.
    pub schema: String,
    /// In the order of writing.
    pub fields: Vec<Field>,
}

impl Plan {
    /// `catalog` is the one that defines the concept. Fails with a clause that names both the concept and the format.
    pub fn compile(concept: &Concept, catalog: &Content, format: Format) -> Result<Self, Invalid> {
        let compile = || {
            let (full_name, mut fields) = (full_name(concept.id.as_str())?, fields_of(&concept.properties, catalog));
            let schema = match format {
                Format::Avro => avro::schema(concept, &full_name, &mut fields)?,
                Format::Protobuf => protobuf::schema(concept, &full_name, &mut fields)?,
                Format::Json => json::schema(concept, &full_name, catalog),
            };
            Ok(Self { format, full_name, schema, fields })
        };
        compile().map_err(|cause: Invalid| invalid!("{format} cannot carry {}, as {cause}", concept.id))
    }

    /// A value's start, with room for the id.
    pub fn frame(&self) -> Vec<u8> {
        let mut value = Vec::with_capacity(128);
        // In Protobuf, one more zero names the file's first message.
        value.resize(FRAME_BYTES + usize::from(self.format == Format::Protobuf), 0);
        value
    }

    /// Writes the next of `fields` in Avro or Protobuf, and says whether it could: not if it is required and absent.
    pub fn write(&self, value: &mut Vec<u8>, field: &Field, source: Source<'_>) -> Result<bool, BindError> {
        let is_present = match self.format {
            Format::Protobuf => write_field::<Protobuf>(value, field, source)?,
            _ => write_field::<Avro>(value, field, source)?,
        };
        Ok(is_present || !field.is_required)
    }
}
