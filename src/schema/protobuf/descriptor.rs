//! The parts of Google's `FileDescriptorProto` that bear on names or on the encoding. Text is parsed into these too.
//! `prost-types` has them without editions, and `protox` compiles none.

use prost::Message;

use super::plan::Kind;
use crate::ids::{Invalid, excerpt, invalid};

#[derive(Message)]
pub struct File {
    #[prost(string, tag = "2")]
    pub package: String,
    /// Without those of `import option`, which bring no types.
    #[prost(string, repeated, tag = "3")]
    pub imports: Vec<String>,
    /// Places in `imports`.
    #[prost(uint32, repeated, tag = "10")]
    pub public_imports: Vec<u32>,
    #[prost(message, repeated, tag = "4")]
    pub messages: Vec<MessageType>,
    #[prost(message, repeated, tag = "5")]
    pub enums: Vec<EnumType>,
    #[prost(message, required, tag = "8")]
    pub options: FileOptions,
    #[prost(string, tag = "12")]
    pub syntax: String,
    #[prost(int32, tag = "14")]
    pub edition: i32,
}

#[derive(Message)]
pub struct MessageType {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub fields: Vec<Field>,
    /// In the order that message indexes count.
    #[prost(message, repeated, tag = "3")]
    pub messages: Vec<MessageType>,
    #[prost(message, repeated, tag = "4")]
    pub enums: Vec<EnumType>,
    #[prost(message, required, tag = "7")]
    pub options: MessageOptions,
    #[prost(message, repeated, tag = "8")]
    pub oneofs: Vec<Oneof>,
}

#[derive(Message)]
pub struct Field {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int32, tag = "3")]
    pub number: i32,
    #[prost(int32, tag = "4")]
    pub label: i32,
    /// Zero leaves it to `type_name`.
    #[prost(int32, tag = "5")]
    pub type_code: i32,
    #[prost(string, tag = "6")]
    pub type_name: String,
    #[prost(message, required, tag = "8")]
    pub options: FieldOptions,
    #[prost(int32, optional, tag = "9")]
    pub oneof: Option<i32>,
    #[prost(string, optional, tag = "10")]
    pub json_name: Option<String>,
    #[prost(bool, tag = "17")]
    pub is_proto3_optional: bool,
}

pub const LABEL_REQUIRED: i32 = 2;
pub const LABEL_REPEATED: i32 = 3;
pub const TYPE_GROUP: i32 = 10;

/// Each scalar type's code in a descriptor, and its name in text.
pub const SCALARS: [(i32, &str, Kind); 15] = [
    (1, "double", Kind::Double),
    (2, "float", Kind::Float),
    (3, "int64", Kind::Int64),
    (4, "uint64", Kind::Uint64),
    (5, "int32", Kind::Int32),
    (6, "fixed64", Kind::Fixed64),
    (7, "fixed32", Kind::Fixed32),
    (8, "bool", Kind::Bool),
    (9, "string", Kind::String),
    (12, "bytes", Kind::Bytes),
    (13, "uint32", Kind::Uint32),
    (15, "sfixed32", Kind::Sfixed32),
    (16, "sfixed64", Kind::Sfixed64),
    (17, "sint32", Kind::Sint32),
    (18, "sint64", Kind::Sint64),
];

#[derive(Message)]
pub struct Oneof {
    #[prost(message, required, tag = "2")]
    pub options: OneofOptions,
}

#[derive(Message)]
pub struct EnumType {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(message, repeated, tag = "2")]
    pub values: Vec<EnumValue>,
    #[prost(message, required, tag = "3")]
    pub options: EnumOptions,
}

#[derive(Message)]
pub struct EnumValue {
    #[prost(string, tag = "1")]
    pub name: String,
    #[prost(int32, tag = "2")]
    pub number: i32,
}

#[derive(Message)]
pub struct FileOptions {
    #[prost(message, required, tag = "50")]
    pub features: Features,
}

#[derive(Message)]
pub struct MessageOptions {
    #[prost(bool, tag = "7")]
    pub map_entry: bool,
    #[prost(message, required, tag = "12")]
    pub features: Features,
}

#[derive(Message)]
pub struct FieldOptions {
    #[prost(message, required, tag = "21")]
    pub features: Features,
}

#[derive(Message)]
pub struct OneofOptions {
    #[prost(message, required, tag = "1")]
    pub features: Features,
}

#[derive(Message)]
pub struct EnumOptions {
    #[prost(bool, tag = "2")]
    pub allow_alias: bool,
}

/// The features that change how a payload is read. A list is read packed or not whatever its feature says, and a
/// number with no symbol is kept even in a closed enum, since dropping it would pass a written field off as absent.
#[derive(Clone, Copy, Message)]
pub struct Features {
    #[prost(int32, optional, tag = "1")]
    pub field_presence: Option<i32>,
    #[prost(int32, optional, tag = "4")]
    pub utf8_validation: Option<i32>,
    #[prost(int32, optional, tag = "5")]
    pub message_encoding: Option<i32>,
}

impl Features {
    pub const EXPLICIT: i32 = 1;
    pub const IMPLICIT: i32 = 2;
    pub const LEGACY_REQUIRED: i32 = 3;
    pub const VERIFY: i32 = 2;
    pub const NONE: i32 = 3;
    pub const LENGTH_PREFIXED: i32 = 1;
    pub const DELIMITED: i32 = 2;

    /// With what is unset taken from the enclosing declaration.
    pub fn within(self, outer: Self) -> Self {
        Self {
            field_presence: self.field_presence.or(outer.field_presence),
            utf8_validation: self.utf8_validation.or(outer.utf8_validation),
            message_encoding: self.message_encoding.or(outer.message_encoding),
        }
    }
}

/// Each edition that is read, with its number in a descriptor.
pub const EDITIONS: [(&str, i32); 2] = [("2023", 1000), ("2024", 1001)];

pub fn unknown_edition(edition: &str) -> Invalid {
    invalid!("it is of Protobuf edition {edition}, and this semroute reads proto2, proto3, 2023 and 2024")
}

impl File {
    /// What its declarations inherit.
    pub fn features(&self) -> Result<Features, Invalid> {
        let (presence, validation) = match &*self.syntax {
            "" | "proto2" => (Features::EXPLICIT, Features::NONE),
            "proto3" => (Features::IMPLICIT, Features::VERIFY),
            "editions" if EDITIONS.iter().any(|(_, number)| *number == self.edition) => {
                (Features::EXPLICIT, Features::VERIFY)
            }
            "editions" => return Err(unknown_edition(&format!("number {}", self.edition))),
            other => return Err(invalid!("`{}` is no Protobuf syntax", excerpt(other))),
        };
        let defaults =
            Features { field_presence: Some(presence), utf8_validation: Some(validation), message_encoding: None };
        Ok(self.options.features.within(defaults))
    }
}

/// `order_id` as `orderId`.
pub fn camel_case(name: &str) -> String {
    let mut words = name.split('_');
    let mut camel = words.next().unwrap_or_default().to_owned();
    for mut letters in words.map(str::chars) {
        camel.extend(letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters));
    }
    camel
}
