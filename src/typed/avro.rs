//! A concept as an Avro record.

use std::collections::HashMap;

use serde_json::{Map, Value as Json, json};

use super::{
    encode::{Body, Slot, Wire, Written},
    layout::{Field, Shape, check_names},
    names::type_name,
    scalar::{Scalar, insert_varint, push_varint, unscaled},
};
use crate::{
    catalog::{Concept, Property},
    expr::PropertyType,
    ids::{Invalid, excerpt, invalid},
};

pub(super) fn schema(concept: &Concept, full_name: &str, fields: &mut [Field]) -> Result<String, Invalid> {
    check_names(fields)?;
    let (namespace, name) = full_name.rsplit_once('.').map_or((None, full_name), |(all, name)| (Some(all), name));
    let record = object([
        ("type", "record".into()),
        ("name", name.into()),
        ("namespace", namespace.into()),
        ("doc", concept.main_definition().into()),
        ("x-concept", concept.id.as_str().into()),
        ("x-definitions", json!((concept.definition.len() > 1).then_some(&concept.definition))),
        ("fields", Records::default().fields(name, fields)?),
    ]);
    Ok(format!("{record:#}\n"))
}

fn object<const N: usize>(members: [(&str, Json); N]) -> Json {
    let stated = members.into_iter().filter(|(_, value)| !value.is_null());
    stated.map(|(name, value)| (name.to_owned(), value)).collect::<Map<_, _>>().into()
}

/// The names of the inner records so far, each with the property that has it.
#[derive(Default)]
struct Records<'f>(HashMap<String, &'f str>);

impl<'f> Records<'f> {
    fn fields(&mut self, record: &str, fields: &'f [Field]) -> Result<Json, Invalid> {
        let field = |field: &'f Field| {
            let own_type = self.type_of(record, &field.name, &field.shape)?;
            let mut schema = object([
                ("name", field.name.as_str().into()),
                ("type", if field.is_required { own_type } else { json!(["null", own_type]) }),
                ("doc", field.definition.as_deref().into()),
                ("x-concept", json!(field.concept)),
            ]);
            if !field.is_required {
                schema["default"] = Json::Null;
            }
            Ok(schema)
        };
        fields.iter().map(field).collect()
    }

    fn type_of(&mut self, record: &str, property: &'f str, shape: &'f Shape) -> Result<Json, Invalid> {
        Ok(match shape {
            Shape::List(element) => json!({"type": "array", "items": self.type_of(record, property, element)?}),
            Shape::Object(members) => {
                // No concept's own name has an underscore, so the classes of two concepts never clash.
                let name = format!("{record}_{}", type_name(property));
                if let Some(other) = self.0.insert(name.clone(), property) {
                    let [first, second, name] = [other, property, &name].map(excerpt);
                    return Err(invalid!("`{first}` and `{second}` would both be the record {name}: rename one"));
                }
                json!({"type": "record", "name": name, "fields": self.fields(&name, members)?})
            }
            Shape::Scalar(property) if let Some((precision, scale)) = digits_of(property) => {
                json!({"type": "bytes", "logicalType": "decimal", "precision": precision, "scale": scale})
            }
            Shape::Scalar(property) => match property.property_type {
                PropertyType::Integer => "long".into(),
                PropertyType::Number => "double".into(),
                PropertyType::Boolean => "boolean".into(),
                PropertyType::Timestamp => json!({"type": "long", "logicalType": "timestamp-micros"}),
                _ => "string".into(),
            },
        })
    }
}

fn digits_of(property: &Property) -> Option<(u16, u16)> {
    property.precision.zip(property.scale).filter(|_| property.property_type == PropertyType::Decimal)
}

pub(super) struct Avro;

fn zigzag(number: i64) -> u64 {
    ((number << 1) ^ (number >> 63)).cast_unsigned()
}

fn push_bytes(out: &mut Vec<u8>, bytes: &[u8]) {
    push_varint(out, zigzag(bytes.len() as i64));
    out.extend_from_slice(bytes);
}

impl Wire for Avro {
    fn presence(out: &mut Vec<u8>, is_present: bool) {
        push_varint(out, zigzag(is_present.into()));
    }

    fn scalar(out: &mut Vec<u8>, _: Slot, property: &Property, value: Scalar<'_>) -> Result<(), Invalid> {
        match value {
            Scalar::Text(digits) if let Some((precision, scale)) = digits_of(property) => {
                push_bytes(out, &unscaled(&digits, precision, scale)?)
            }
            Scalar::Text(text) => push_bytes(out, text.as_bytes()),
            Scalar::Integer(whole) => push_varint(out, zigzag(whole)),
            Scalar::Double(number) => out.extend_from_slice(&number.to_le_bytes()),
            Scalar::Boolean(truth) => out.push(truth.into()),
            Scalar::Time(instant) if instant.clock().subsec_nanosecond() % 1000 != 0 => {
                return Err(invalid!("{instant} is finer than a microsecond"));
            }
            Scalar::Time(instant) => push_varint(out, zigzag(instant.elapsed().as_micros() as i64)),
        }
        Ok(())
    }

    fn object(out: &mut Vec<u8>, slot: Slot, members: Body<'_, ()>) -> Written<()> {
        members(out, slot)
    }

    fn list(out: &mut Vec<u8>, slot: Slot, _: &Shape, elements: Body<'_, usize>) -> Written<()> {
        let start = out.len();
        let count = elements(out, Slot { is_element: true, ..slot })?;
        if count > 0 {
            insert_varint(out, start, zigzag(count as i64));
        }
        out.push(0);
        Ok(())
    }
}
