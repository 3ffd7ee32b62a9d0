//! From a tree to a struct, with every fault and its place.

use serde::de::{self, DeserializeOwned, DeserializeSeed, IntoDeserializer, Unexpected, Visitor};

use super::{Node, Shape, Style, boolean, error::Error, number};
use crate::{
    catalog::{Fault, Place},
    ids::{Invalid, closest, excerpt, invalid},
};

/// Each fault costs one more pass over the value.
const MAX_PASSES: usize = 100;

impl Node {
    /// serde stops at the first fault, so this leaves the faulty part out and reads again, until the rest is sound.
    pub fn read<T: DeserializeOwned>(&self) -> Result<T, Vec<Fault>> {
        let mut value = None;
        let faults = self.faults(&mut |reader| T::deserialize(reader).map(|read| value = Some(read)));
        value.filter(|_| faults.is_empty()).ok_or(faults)
    }

    fn faults(&self, attempt: &mut dyn FnMut(Reader<'_>) -> Result<(), Error>) -> Vec<Fault> {
        let (mut faults, mut skipped) = (Vec::new(), Vec::new());
        loop {
            let reader = Reader { node: self, skipped: &skipped };
            let Err(Error(error)) = reader.placed(self.place, attempt(reader)) else { break };
            let error = *error;
            if !error.follows {
                faults.push(Fault {
                    place: error.place.unwrap_or(self.place),
                    message: error.message,
                    help: error.help,
                });
            }
            match error.culprit {
                Some(culprit) if !std::ptr::eq(culprit, self) && skipped.len() < MAX_PASSES => skipped.push(culprit),
                _ => break,
            }
        }
        faults
    }
}

#[derive(Clone, Copy)]
struct Reader<'a> {
    node: &'a Node,
    skipped: &'a [*const Node],
}

impl<'a> Reader<'a> {
    fn of(self, node: &'a Node) -> Self {
        Self { node, ..self }
    }

    fn skips(self, node: &Node) -> bool {
        self.skipped.contains(&std::ptr::from_ref(node))
    }

    fn members(self) -> Members<'a> {
        Members { parent: self, rest: self.node.entries().iter(), current: None }
    }

    /// A map between braces starts before its first key.
    fn is_flow(self) -> bool {
        self.node.entries().first().is_some_and(|(key, _)| key.place.start > self.node.place.start)
    }

    /// Whether leaving a part out may be what caused this error.
    fn explains(self, error: &Error) -> bool {
        let mut left_out = self.node.entries().iter().filter(|(_, value)| self.skips(value));
        match error.0.missing {
            Some(name) => left_out.any(|(key, _)| closest(&excerpt(key.text().unwrap_or_default()), [name]).is_some()),
            None => self.holds_skipped(self.node),
        }
    }

    fn holds_skipped(self, node: &Node) -> bool {
        let mut children = node.items().iter().chain(node.entries().iter().map(|(_, value)| value));
        children.any(|child| self.skips(child) || self.holds_skipped(child))
    }

    fn placed<T>(self, place: Place, result: Result<T, Error>) -> Result<T, Error> {
        result.map_err(|mut error| {
            if error.0.place.is_none() {
                error.0.follows = self.explains(&error);
            }
            error.blame(self.node, place)
        })
    }

    fn read_value<S: DeserializeSeed<'a>>(self, key: &Node, seed: S) -> Result<S::Value, Error> {
        let place = if self.node.text().is_none_or(str::is_empty) { key.place } else { self.node.place };
        self.placed(place, seed.deserialize(self))
    }

    /// A scalar that may be read as a number or boolean.
    fn untyped(self) -> Option<&'a str> {
        match &self.node.shape {
            Shape::Scalar(text, Style::Plain | Style::Expanded { .. }) => Some(text),
            _ => None,
        }
    }
}

fn visit_number<'a, V: Visitor<'a>>(number: &serde_json::Number, visitor: V) -> Result<V::Value, Error> {
    match (number.as_u64(), number.as_i64()) {
        (Some(unsigned), _) => visitor.visit_u64(unsigned),
        (_, Some(signed)) => visitor.visit_i64(signed),
        _ => visitor.visit_f64(number.as_f64().unwrap_or_default()),
    }
}

/// The number in a scalar that may as well be meant as text, or why it would not stay as it was written.
fn unchanged_number(text: &str) -> Option<Result<serde_json::Number, Invalid>> {
    Some(number::read(text)?.and_then(|number| match number.to_string() {
        spelled if spelled == text => Ok(number),
        spelled => Err(invalid!("`{}` would become `{spelled}`: write that, or put it in quotes", excerpt(text))),
    }))
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {$(
        fn $method<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
            self.$target(visitor)
        }
    )*};
}

impl<'a> de::Deserializer<'a> for Reader<'a> {
    type Error = Error;

    fn deserialize_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.shape {
            Shape::List(items) => visitor.visit_seq(Items { parent: self, rest: items.iter() }),
            Shape::Map(_) => visitor.visit_map(self.members()),
            Shape::Scalar(..) if self.node.is_null() => visitor.visit_unit(),
            Shape::Scalar(text, Style::Quoted | Style::Expanded { quoted: true }) => visitor.visit_borrowed_str(text),
            Shape::Scalar(text, style) => match (boolean(text), unchanged_number(text)) {
                (Some(value), _) => visitor.visit_bool(value),
                (_, Some(Ok(number))) => visit_number(&number, visitor),
                (_, Some(Err(message))) if *style == Style::Plain => Err(de::Error::custom(message)),
                _ => visitor.visit_borrowed_str(text),
            },
        }
    }

    fn deserialize_str<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.text() {
            Some(text) if !self.node.is_null() => visitor.visit_borrowed_str(text),
            _ => self.deserialize_any(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.untyped().and_then(boolean) {
            Some(value) => visitor.visit_bool(value),
            None => self.deserialize_str(visitor),
        }
    }

    fn deserialize_f64<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.untyped().and_then(number::nearest) {
            Some(number) => visit_number(&number, visitor),
            None => self.deserialize_str(visitor),
        }
    }

    fn deserialize_option<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        if self.node.is_null() { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_seq<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match self.node.is_null() {
            true => visitor.visit_seq(Items { parent: self, rest: [].iter() }),
            false => self.deserialize_str(visitor),
        }
    }

    fn deserialize_map<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        match &self.node.shape {
            // serde would fill a struct's fields from a list, in order.
            Shape::List(_) => Err(de::Error::invalid_type(Unexpected::Seq, &visitor)),
            Shape::Scalar(..) if !self.node.is_null() => Err(de::Error::invalid_type(Unexpected::Str(""), &visitor)),
            _ => visitor.visit_map(self.members()),
        }
    }

    fn deserialize_struct<V: Visitor<'a>>(self, _: &str, _: &[&str], visitor: V) -> Result<V::Value, Error> {
        self.deserialize_map(visitor)
    }

    fn deserialize_newtype_struct<V: Visitor<'a>>(self, _: &str, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_newtype_struct(self)
    }

    fn deserialize_enum<V: Visitor<'a>>(self, _: &str, names: &[&str], visitor: V) -> Result<V::Value, Error> {
        match &self.node.shape {
            Shape::Scalar(text, _) if !self.node.is_null() => visitor.visit_enum((**text).into_deserializer()),
            Shape::Map(entries) if entries.len() == 1 => {
                visitor.visit_enum(de::value::MapAccessDeserializer::new(self.members()))
            }
            _ => Err(de::Error::custom(format!("expected one of `{}`", names.join("`, `")))),
        }
    }

    fn deserialize_ignored_any<V: Visitor<'a>>(self, visitor: V) -> Result<V::Value, Error> {
        visitor.visit_unit()
    }

    forward!(deserialize_str: deserialize_string deserialize_char deserialize_identifier);
    forward!(deserialize_f64: deserialize_f32 deserialize_u8 deserialize_u16 deserialize_u32 deserialize_u64);
    forward!(deserialize_f64: deserialize_i8 deserialize_i16 deserialize_i32 deserialize_i64);
    serde::forward_to_deserialize_any!(<W: Visitor<'a>> bytes byte_buf unit unit_struct tuple tuple_struct);
}

struct Items<'a> {
    parent: Reader<'a>,
    rest: std::slice::Iter<'a, Node>,
}

impl<'a> de::SeqAccess<'a> for Items<'a> {
    type Error = Error;

    fn next_element_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        let item = self.rest.find(|item| !self.parent.skips(item));
        item.map(|item| self.parent.of(item).read_value(item, seed)).transpose()
    }
}

struct Members<'a> {
    parent: Reader<'a>,
    rest: std::slice::Iter<'a, (Node, Node)>,
    current: Option<&'a (Node, Node)>,
}

impl<'a> de::MapAccess<'a> for Members<'a> {
    type Error = Error;

    fn next_key_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<Option<S::Value>, Error> {
        self.current = self.rest.find(|(_, value)| !self.parent.skips(value));
        let Some((key, value)) = self.current else { return Ok(None) };
        let name = de::value::BorrowedStrDeserializer::<Error>::new(key.text().unwrap_or_default());
        seed.deserialize(name).map(Some).map_err(|error| {
            // Between braces, `a:b` and the rest of `a: b, c` are keys. They may be secrets, so they are not repeated.
            let is_stray = value.text() == Some("") && self.parent.is_flow();
            if is_stray { Error::stray() } else { error }.blame(value, key.place)
        })
    }

    fn next_value_seed<S: DeserializeSeed<'a>>(&mut self, seed: S) -> Result<S::Value, Error> {
        let (key, value) = self.current.expect("serde asks for a key before its value");
        self.parent.of(value).read_value(key, seed)
    }
}
