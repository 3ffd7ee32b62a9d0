//! A concept as a Protobuf message.

use std::collections::HashMap;

use prost::encoding::{WireType, encode_key};

use super::{
    encode::{Body, Slot, Wire, Written},
    layout::{Field, Shape, check_names, each_record, refuse_any},
    names::type_name,
    scalar::{Scalar, insert_varint, push_varint},
};
use crate::{
    catalog::{Concept, Property},
    expr::PropertyType,
    ids::{Invalid, excerpt, invalid, printable},
};

pub const FIELD_NUMBERS: &str = "use 1 to 536870911, but not 19000 to 19999";
/// With a dot first, since a concept's package may have a part that is called `google`.
const TIMESTAMP: &str = ".google.protobuf.Timestamp";

pub fn is_field_number(number: u32) -> bool {
    matches!(number, 1..19_000 | 20_000..0x2000_0000)
}

/// Also puts the fields in the order of their numbers.
pub(super) fn schema(concept: &Concept, full_name: &str, fields: &mut [Field]) -> Result<String, Invalid> {
    check_names(fields)?;
    refuse_any(fields, |field| !is_field_number(field.number), ("it needs a `number` for", FIELD_NUMBERS))?;
    let mut clash = None;
    each_record(fields, "", &mut |fields, path| {
        fields.sort_by_key(|field| field.number);
        clash = clash.take().or_else(|| first_clash(fields, path));
    });
    clash.map_or(Ok(()), Err)?;

    let (package, name) = full_name.rsplit_once('.').map_or((None, full_name), |(all, name)| (Some(all), name));
    let mut file = File::default();
    file.comment(concept.main_definition());
    let translations = concept.definition.iter().filter(|(_, text)| Some(text.as_str()) != concept.main_definition());
    translations.for_each(|(language, text)| file.comment(Some(&format!("{language}: {text}"))));
    file.comment(Some(&format!("Concept: {}", concept.id)));
    file.message(name, |file| fields.iter().for_each(|field| file.field(field)));
    let head = [
        Some("syntax = \"proto3\";".to_owned()),
        package.map(|package| format!("package {package};")),
        file.has_timestamp.then(|| "import \"google/protobuf/timestamp.proto\";".to_owned()),
        // Confluent's Java deserializer finds a message's class by this.
        Some("option java_multiple_files = true;".to_owned()),
    ];
    Ok(head.into_iter().flatten().chain([file.text]).collect::<Vec<_>>().join("\n\n"))
}

/// proto3 tells no two fields apart by case and underscores alone, since their JSON names might be equal.
fn first_clash(fields: &[Field], path: &str) -> Option<Invalid> {
    let (mut names, mut numbers) = (HashMap::new(), HashMap::new());
    fields.iter().find_map(|field| {
        let alike = names.insert(field.name.replace('_', "").to_ascii_lowercase(), field);
        let (other, what) =
            alike.map(|one| (one, "name")).or(numbers.insert(field.number, field).zip(Some("number")))?;
        let [first, second] = [&other.name, &field.name].map(|name| excerpt(name));
        Some(invalid!("it takes `{path}{first}` and `{path}{second}` for the same {what}: change one"))
    })
}

#[derive(Default)]
struct File {
    text: String,
    /// The names of the messages that are open.
    within: Vec<String>,
    has_timestamp: bool,
}

impl File {
    fn line(&mut self, line: &str) {
        self.text.extend([&"  ".repeat(self.within.len()), line.trim_end(), "\n"]);
    }

    fn comment(&mut self, text: Option<&str>) {
        text.into_iter().flat_map(str::lines).for_each(|line| self.line(&format!("// {}", printable(line))));
    }

    fn message(&mut self, name: &str, body: impl FnOnce(&mut Self)) {
        self.line(&format!("message {name} {{"));
        self.within.push(name.to_owned());
        body(self);
        self.within.pop();
        self.line("}");
    }

    fn field(&mut self, field: &Field) {
        let declaration = self.declaration(&field.name, &field.shape, field.is_required);
        self.comment(field.definition.as_deref());
        self.comment(field.concept.as_ref().map(|concept| format!("Concept: {concept}")).as_deref());
        self.line(&format!("{declaration} = {};", field.number));
    }

    fn declaration(&mut self, name: &str, shape: &Shape, is_required: bool) -> String {
        match shape {
            Shape::List(element) => format!("repeated {} {name}", self.type_of(name, element)),
            _ => format!("{}{} {name}", if is_required { "" } else { "optional " }, self.type_of(name, shape)),
        }
    }

    /// Declares the message that an object needs, or a list within a list.
    fn type_of(&mut self, field: &str, shape: &Shape) -> String {
        let mut name = type_name(field);
        // Protobuf takes no message with the name of a field beside it, and Java none with that of one around it.
        while name == field || self.within.contains(&name) {
            name.push('_');
        }
        match shape {
            Shape::Scalar(property) => return self.scalar_type(property.property_type).to_owned(),
            Shape::Object(members) => self.message(&name, |file| members.iter().for_each(|one| file.field(one))),
            Shape::List(_) => self.message(&name, |file| {
                let declaration = file.declaration("values", shape, true);
                file.line(&format!("{declaration} = 1;"));
            }),
        }
        name
    }

    fn scalar_type(&mut self, property_type: PropertyType) -> &'static str {
        self.has_timestamp |= property_type == PropertyType::Timestamp;
        match property_type {
            PropertyType::Integer => "int64",
            PropertyType::Number => "double",
            PropertyType::Boolean => "bool",
            PropertyType::Timestamp => TIMESTAMP,
            _ => "string",
        }
    }
}

pub(super) struct Protobuf;

fn delimited<T>(out: &mut Vec<u8>, number: u32, body: impl FnOnce(&mut Vec<u8>) -> T) -> T {
    encode_key(number, WireType::LengthDelimited, out);
    let start = out.len();
    let result = body(out);
    insert_varint(out, start, (out.len() - start) as u64);
    result
}

/// Numbers in a list are packed under one key, and a required field that is zero is not written.
fn push_number(out: &mut Vec<u8>, slot: Slot, wire_type: WireType, bits: u64) {
    match (slot.is_element, slot.is_required && bits == 0) {
        (true, _) => {}
        (false, true) => return,
        (false, false) => encode_key(slot.number, wire_type, out),
    }
    match wire_type {
        WireType::Varint => push_varint(out, bits),
        _ => out.extend_from_slice(&bits.to_le_bytes()),
    }
}

impl Wire for Protobuf {
    fn presence(_: &mut Vec<u8>, _: bool) {}

    fn scalar(out: &mut Vec<u8>, slot: Slot, _: &Property, value: Scalar<'_>) -> Result<(), Invalid> {
        match value {
            Scalar::Text(text) if text.is_empty() && slot.is_required && !slot.is_element => {}
            Scalar::Text(text) => {
                encode_key(slot.number, WireType::LengthDelimited, out);
                push_varint(out, text.len() as u64);
                out.extend_from_slice(text.as_bytes());
            }
            Scalar::Integer(whole) => push_number(out, slot, WireType::Varint, whole.cast_unsigned()),
            Scalar::Double(number) => push_number(out, slot, WireType::SixtyFourBit, number.to_bits()),
            Scalar::Boolean(truth) => push_number(out, slot, WireType::Varint, truth.into()),
            Scalar::Time(instant) if instant.clock().year() < 1 => {
                return Err(invalid!("{instant} is before the year 1"));
            }
            Scalar::Time(instant) => delimited(out, slot.number, |out| {
                // Before 1970 too, the nanoseconds count forward from the second.
                let elapsed = instant.elapsed();
                let seconds = elapsed.as_secs() - i64::from(elapsed.subsec_nanos() < 0);
                for (number, part) in [(1, seconds), (2, instant.clock().subsec_nanosecond().into())] {
                    let slot = Slot { number, is_required: true, is_element: false };
                    push_number(out, slot, WireType::Varint, part.cast_unsigned());
                }
            }),
        }
        Ok(())
    }

    fn object(out: &mut Vec<u8>, slot: Slot, members: Body<'_, ()>) -> Written<()> {
        delimited(out, slot.number, |out| members(out, slot))
    }

    fn list(out: &mut Vec<u8>, slot: Slot, element: &Shape, elements: Body<'_, usize>) -> Written<()> {
        use PropertyType::{Boolean, Integer, Number};
        if slot.is_element {
            let values = Slot { number: 1, is_required: true, is_element: false };
            return delimited(out, slot.number, |out| Self::list(out, values, element, elements));
        }
        let (start, slot) = (out.len(), Slot { is_element: true, ..slot });
        let count = match element {
            Shape::Scalar(Property { property_type: Integer | Number | Boolean, .. }) => {
                delimited(out, slot.number, |out| elements(out, slot))?
            }
            _ => elements(out, slot)?,
        };
        if count == 0 {
            out.truncate(start);
        }
        Ok(())
    }
}
