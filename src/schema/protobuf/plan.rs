//! A file's messages, as tables.

use std::sync::Arc;

use crate::schema::Step;

pub struct Plan {
    pub(super) messages: Vec<Message>,
    /// Each enum's numbers and names, by number. A number's names are in the order written.
    pub(super) enums: Vec<Vec<(i32, Arc<[String]>)>>,
    /// The file's own outermost messages, in their order.
    pub(super) outermost: Vec<usize>,
    /// All of the file's own messages, nested ones and map entries too, by full name.
    pub(super) sorted: Vec<usize>,
}

pub(super) struct Message {
    pub name: String,
    /// By number.
    pub fields: Vec<Field>,
    /// The fields that have a value even when they are not written.
    pub implicit: Vec<usize>,
    pub required: Vec<usize>,
    /// In the order that message indexes count.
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
    /// Whether a string that is not UTF-8 breaks the schema even if nothing reads it.
    pub verifies_utf8: bool,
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
            (Shape::List, [Step::Index(_) | Step::Each, rest @ ..]) => self.has_under(field.kind, rest),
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
