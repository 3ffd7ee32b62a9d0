//! A file's messages, as tables.

use std::{collections::HashMap, sync::Arc};

use prost_reflect::{FieldDescriptor, Kind as Declared, MessageDescriptor};

use super::compile;
use crate::schema::{Source, Step};

pub struct Plan {
    pub(super) messages: Vec<Message>,
    /// Each enum's numbers and names, by number. A number's names are in the order written.
    pub(super) enums: Vec<Vec<(i32, Arc<[String]>)>>,
    /// The file's own outermost messages, in their order.
    pub(super) outermost: Vec<usize>,
    /// Whether message indexes count the types that stand behind `map` fields, as they do in a descriptor.
    pub(super) counts_map_entries: bool,
}

pub(super) struct Message {
    pub name: String,
    /// By number.
    pub fields: Vec<Field>,
    /// The fields that have a value even when they are not written.
    pub implicit: Vec<usize>,
    pub required: Vec<usize>,
    pub nested: Vec<usize>,
    pub is_map_entry: bool,
    pub is_own: bool,
    pub known: Known,
}

pub(super) struct Field {
    pub number: u32,
    pub name: String,
    pub json_name: String,
    pub kind: Kind,
    pub shape: Shape,
    pub has_presence: bool,
    pub oneof: Option<i32>,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    One,
    List,
    Map,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Kind {
    Double,
    Float,
    Int32,
    Int64,
    Uint32,
    Uint64,
    Sint32,
    Sint64,
    Fixed32,
    Fixed64,
    Sfixed32,
    Sfixed64,
    Bool,
    String,
    Bytes,
    Null,
    Enum(usize),
    Message(usize),
    Group(usize),
}

/// A well-known message that stands for something plainer.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Known {
    No,
    /// It is its one field that has a value: wrappers, `Struct`, `Value` and `ListValue`.
    Transparent,
    Timestamp,
    Duration,
    Date,
    DecimalText,
    DecimalBytes,
}

impl Plan {
    pub fn compile(main: Source<'_>, references: &[Source<'_>]) -> Result<Self, String> {
        let file = compile::descriptor(main, references)?;
        let pool = file.parent_pool();
        let names = pool.all_messages().map(|own| own.full_name().to_owned()).zip(0..);
        let places: HashMap<_, _> =
            names.chain(pool.all_enums().map(|own| own.full_name().to_owned()).zip(0..)).collect();
        let enums = pool.all_enums().map(|own| {
            let mut values: Vec<_> = own.enum_descriptor_proto().value.iter().collect();
            values.sort_by_key(|value| value.number());
            let numbers = values.chunk_by(|a, b| a.number() == b.number());
            numbers.map(|same| (same[0].number(), same.iter().map(|value| value.name().to_owned()).collect())).collect()
        });
        Ok(Self {
            messages: pool.all_messages().map(|own| message(&own, own.parent_file() == file, &places)).collect(),
            enums: enums.collect(),
            outermost: file.messages().map(|own| places[own.full_name()]).collect(),
            counts_map_entries: compile::as_descriptor(main.text).is_some() || main.text.contains("map_entry"),
        })
    }

    /// Whether some payload has a value at these steps: one of `message`, or else of any of the file's messages.
    pub fn has(&self, steps: &[Step], message: Option<&str>) -> bool {
        let has = |message| self.has_under(Kind::Message(message), steps);
        match message {
            Some(name) => self.message_named(name).is_some_and(has),
            None => (0..self.messages.len()).filter(|message| self.messages[*message].is_own).any(has),
        }
    }

    fn has_under(&self, kind: Kind, steps: &[Step]) -> bool {
        let (Some(message), [Step::Member(name), rest @ ..]) = (self.message_of(kind), steps) else {
            return steps.is_empty() || self.message_of(kind).is_some_and(Message::holds_json);
        };
        let Some(field) = message.field_named(name).filter(|_| message.known == Known::No) else {
            return message.holds_json();
        };
        match (field.shape, rest) {
            (_, []) => true,
            (Shape::One, _) => self.has_under(field.kind, rest),
            (Shape::List, [Step::Index(_), rest @ ..]) => self.has_under(field.kind, rest),
            (Shape::List, [Step::Select { member, .. }, rest @ ..]) => {
                self.has_under(field.kind, &[Step::Member(member.clone())]) && self.has_under(field.kind, rest)
            }
            (Shape::Map, [Step::Member(_), rest @ ..]) => {
                let value = self.message_of(field.kind).and_then(|entry| entry.fields.last());
                value.is_some_and(|value| self.has_under(value.kind, rest))
            }
            _ => false,
        }
    }

    pub(super) fn message_of(&self, kind: Kind) -> Option<&Message> {
        match kind {
            Kind::Message(message) | Kind::Group(message) => Some(&self.messages[message]),
            _ => None,
        }
    }
}

impl Message {
    #[inline]
    pub fn place_of(&self, number: u32) -> Option<usize> {
        let usual = number as usize - 1;
        if self.fields.get(usual).is_some_and(|field| field.number == number) {
            return Some(usual);
        }
        self.fields.binary_search_by_key(&number, |field| field.number).ok()
    }

    pub fn field_named(&self, name: &str) -> Option<&Field> {
        let mut fields = self.fields.iter();
        fields.clone().find(|field| field.name == name).or_else(|| fields.find(|field| field.json_name == name))
    }

    fn holds_json(&self) -> bool {
        matches!(&*self.name, "google.protobuf.Struct" | "google.protobuf.Value" | "google.protobuf.ListValue")
    }
}

fn message(own: &MessageDescriptor, is_own: bool, places: &HashMap<String, usize>) -> Message {
    let mut declared: Vec<_> = own.fields().collect();
    declared.sort_by_key(FieldDescriptor::number);
    let fields: Vec<_> = declared.iter().map(|own| field(own, places)).collect();
    let known = match own.full_name() {
        "google.protobuf.Timestamp" => Known::Timestamp,
        "google.protobuf.Duration" => Known::Duration,
        "google.type.Date" => Known::Date,
        "google.type.Decimal" => Known::DecimalText,
        "confluent.type.Decimal" => Known::DecimalBytes,
        _ if matches!(own.parent_file().name(), "google/protobuf/wrappers.proto" | "google/protobuf/struct.proto")
            && !own.is_map_entry() =>
        {
            Known::Transparent
        }
        _ => Known::No,
    };
    Message {
        name: own.full_name().to_owned(),
        implicit: (0..fields.len()).filter(|place| !fields[*place].has_presence).collect(),
        required: (0..fields.len()).filter(|place| declared[*place].is_required()).collect(),
        fields,
        nested: own.child_messages().map(|child| places[child.full_name()]).collect(),
        is_map_entry: own.is_map_entry(),
        is_own,
        known,
    }
}

fn field(own: &FieldDescriptor, places: &HashMap<String, usize>) -> Field {
    let kind = match own.kind() {
        Declared::Double => Kind::Double,
        Declared::Float => Kind::Float,
        Declared::Int32 => Kind::Int32,
        Declared::Int64 => Kind::Int64,
        Declared::Uint32 => Kind::Uint32,
        Declared::Uint64 => Kind::Uint64,
        Declared::Sint32 => Kind::Sint32,
        Declared::Sint64 => Kind::Sint64,
        Declared::Fixed32 => Kind::Fixed32,
        Declared::Fixed64 => Kind::Fixed64,
        Declared::Sfixed32 => Kind::Sfixed32,
        Declared::Sfixed64 => Kind::Sfixed64,
        Declared::Bool => Kind::Bool,
        Declared::String => Kind::String,
        Declared::Bytes => Kind::Bytes,
        Declared::Enum(values) if values.full_name() == "google.protobuf.NullValue" => Kind::Null,
        Declared::Enum(values) => Kind::Enum(places[values.full_name()]),
        Declared::Message(message) if own.is_group() => Kind::Group(places[message.full_name()]),
        Declared::Message(message) => Kind::Message(places[message.full_name()]),
    };
    let shape = match (own.is_map(), own.is_list()) {
        (true, _) => Shape::Map,
        (_, true) => Shape::List,
        _ => Shape::One,
    };
    Field {
        number: own.number(),
        name: own.name().to_owned(),
        json_name: own.json_name().to_owned(),
        kind,
        shape,
        has_presence: own.supports_presence() && !own.parent_message().is_map_entry(),
        oneof: own.field_descriptor_proto().oneof_index,
    }
}
