//! The other ways in which serializers write a value, turned into the binary encoding so that one reader serves all.

use std::{borrow::Cow, str::FromStr};

use serde::Deserialize;
use serde_json::value::RawValue;

use super::plan::{Node, Plan};
use crate::{
    ids::excerpt,
    schema::cursor::{Flaw, Read},
};

impl Plan {
    /// For a schema that is just `bytes`, whose value Confluent's serializers write with no length. Else none.
    pub fn with_length(&self, bytes: &[u8]) -> Option<Vec<u8>> {
        matches!(self.nodes[self.root], Node::Bytes(_)).then(|| {
            let mut binary = Vec::with_capacity(bytes.len() + 5);
            put_bytes(bytes, &mut binary);
            binary
        })
    }

    /// `json` is in Avro's JSON encoding, well-formed, and within the limit on nesting.
    pub fn json_to_binary(&self, json: &str) -> Read<Vec<u8>> {
        let mut transcoder = Transcoder { plan: self, rest: json, binary: Vec::with_capacity(json.len() / 2) };
        transcoder.value(self.root)?;
        Ok(transcoder.binary)
    }
}

fn put_long(number: i64, binary: &mut Vec<u8>) {
    prost::encoding::encode_varint(((number << 1) ^ (number >> 63)).cast_unsigned(), binary);
}

fn put_bytes(bytes: &[u8], binary: &mut Vec<u8>) {
    put_long(bytes.len() as i64, binary);
    binary.extend_from_slice(bytes);
}

struct Transcoder<'a> {
    plan: &'a Plan,
    rest: &'a str,
    binary: Vec<u8>,
}

impl<'a> Transcoder<'a> {
    fn value(&mut self, node: usize) -> Read<()> {
        let plan = self.plan;
        let misfit = || Flaw::new(format!("has a value that is no `{}`", excerpt(plan.type_name(node))));
        match &plan.nodes[node] {
            Node::Union(branches) => self.union(node, branches),
            Node::Record(fields) if self.eat('{') => self.record(node, fields),
            Node::Array(items) if self.eat('[') => self.blocks(']', |this| this.value(*items)),
            Node::Map(values) if self.eat('{') => self.blocks('}', |this| {
                put_bytes(this.name()?.as_bytes(), &mut this.binary);
                this.value(*values)
            }),
            _ => self.scalar(node).ok_or_else(misfit),
        }
    }

    fn scalar(&mut self, node: usize) -> Option<()> {
        let (json, binary) = (self.token()?, &mut self.binary);
        match (&self.plan.nodes[node], json) {
            (Node::Null, "null") => {}
            (Node::Boolean, _) => binary.push(json.parse::<bool>().ok()?.into()),
            (Node::Int(_), _) => put_long(json.parse::<i32>().ok()?.into(), binary),
            (Node::Long(_), _) => put_long(json.parse().ok()?, binary),
            (Node::Float, _) => binary.extend(float::<f32>(json)?.to_le_bytes()),
            (Node::Double, _) => binary.extend(float::<f64>(json)?.to_le_bytes()),
            (Node::String, _) => put_bytes(string(json)?.as_bytes(), binary),
            (Node::Bytes(_), _) => put_bytes(&latin_1(json)?, binary),
            (Node::Fixed(size, _), _) => binary.extend(latin_1(json).filter(|bytes| bytes.len() as u64 == *size)?),
            (Node::Enum(_), _) => put_long(self.plan.position(node, &string(json)?)? as i64, binary),
            _ => return None,
        }
        Some(())
    }

    /// `null`, or `{"NAME": value}`.
    fn union(&mut self, union: usize, branches: &[usize]) -> Read<()> {
        let untagged = || Flaw::new("has a union's value that is not under the name of one branch");
        let is_tagged = self.eat('{');
        let name = match is_tagged {
            true => self.name().map_err(|_| untagged())?,
            false if self.rest.starts_with("null") => "null".into(),
            false => return Err(untagged()),
        };
        let index = (self.plan.position(union, &name))
            .ok_or_else(|| Flaw::new(format!("has the branch `{}`, which its union lacks", excerpt(&name))))?;
        put_long(index as i64, &mut self.binary);
        self.value(branches[index])?;
        if is_tagged && !self.eat('}') { Err(untagged()) } else { Ok(()) }
    }

    /// Members may come in any order, and are put into that of the fields.
    fn record(&mut self, record: usize, fields: &[(String, usize)]) -> Read<()> {
        let (start, mut spans) = (self.binary.len(), vec![None; fields.len()]);
        while self.has_more('}') {
            let name = self.name()?;
            let unknown = || Flaw::new(format!("has the unknown field `{}`", excerpt(&name)));
            let (index, from) = (self.plan.position(record, &name).ok_or_else(unknown)?, self.binary.len());
            self.value(fields[index].1).map_err(|flaw| flaw.within(&name))?;
            if spans[index].replace((from - start, self.binary.len() - start)).is_some() {
                return Err(Flaw::new(format!("is ambiguous: it has the field `{}` twice", excerpt(&name))));
            }
        }
        if let Some(missing) = spans.iter().position(Option::is_none) {
            return Err(Flaw::new(format!("lacks the field `{}`", excerpt(&fields[missing].0))));
        }
        if !spans.is_sorted() {
            let written = self.binary.split_off(start);
            spans.into_iter().flatten().for_each(|(from, to)| self.binary.extend_from_slice(&written[from..to]));
        }
        Ok(())
    }

    /// Each item is a block of its own, so that no count has to be known ahead.
    fn blocks(&mut self, close: char, mut item: impl FnMut(&mut Self) -> Read<()>) -> Read<()> {
        while self.has_more(close) {
            put_long(1, &mut self.binary);
            item(self)?;
        }
        put_long(0, &mut self.binary);
        Ok(())
    }

    fn has_more(&mut self, close: char) -> bool {
        self.eat(',') || !self.eat(close)
    }

    /// A member's name, and the colon after it.
    fn name(&mut self) -> Read<Cow<'a, str>> {
        let name = self.token().and_then(string).filter(|_| self.eat(':'));
        name.ok_or_else(|| Flaw::new("has a name that is not Unicode text"))
    }

    fn eat(&mut self, mark: char) -> bool {
        self.rest = self.rest.trim_ascii_start();
        self.rest.strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }

    /// The next value, as written.
    fn token(&mut self) -> Option<&'a str> {
        let rest = self.rest.trim_ascii_start();
        let token = <&RawValue>::deserialize(&mut serde_json::Deserializer::from_str(rest)).ok()?.get();
        self.rest = &rest[token.len()..];
        Some(token)
    }
}

fn string(json: &str) -> Option<Cow<'_, str>> {
    let content = json.strip_prefix('"')?.strip_suffix('"')?;
    if content.contains('\\') {
        serde_json::from_str::<String>(json).ok().map(Cow::Owned)
    } else {
        Some(content.into())
    }
}

/// Each character stands for the byte of its code point.
fn latin_1(json: &str) -> Option<Vec<u8>> {
    string(json)?.chars().map(|character| u8::try_from(character).ok()).collect()
}

/// Java writes what JSON has no number for as a string.
fn float<F: FromStr + Copy + Into<f64>>(json: &str) -> Option<F> {
    match json {
        "\"NaN\"" | "\"Infinity\"" | "\"-Infinity\"" => json.trim_matches('"').parse().ok(),
        _ => json.parse().ok().filter(|number: &F| (*number).into().is_finite()),
    }
}
