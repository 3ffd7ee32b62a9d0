//! A CloudEvent as a borrowed view of its record. It is never re-serialized, so numbers, times and escapes keep their spelling.

mod binary;
mod data;
mod framed;
mod header_text;
mod json;
mod narrow;
mod read;
mod reissue;
mod skim;
mod structured;
mod trace;
mod write;

#[cfg(test)]
mod tests;

use std::{borrow::Cow, ops::Range};

pub use binary::{attribute_name, is_content_type};
pub use data::{Data, is_json_type};
pub use header_text::{header_text, plain_text};
pub use json::{nests_too_deep, push_json_string};
pub use narrow::{Listed, is_always_kept, unlistable_attribute, unlistable_header};
pub use read::check_size;
pub use skim::{SKIM_DEPTH, Skim, plain_end};
pub use trace::{TRACEPARENT, TRACESTATE, TraceParent, is_fit_tracestate};
pub use write::{Added, Change, Message, NewData};

use crate::record::Record;

pub const MAX_BYTES: usize = 16 << 20;
pub const MAX_NESTING: usize = 128;
/// Of a structured event. Each takes far more memory than its few bytes of JSON.
const MAX_MEMBERS: usize = 250_000;

/// The one attribute of ours that a producer may state. It is read as a claim.
pub const CLAIM: &str = "semantictype";

const STRUCTURED_TYPE: &str = "application/cloudevents+json";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    Binary,
    Structured,
}

#[derive(Debug)]
pub struct Event<'a> {
    record: Record<'a>,
    mode: Mode,
    /// In the order written. A structured event's members all stand here, its payload and its nulls too.
    attributes: Vec<Attribute<'a>>,
    /// The places in `attributes` of `id`, `source` and `type`.
    identity: [usize; 3],
    /// Whether the mode and the attribute headers are spelt as the Kafka binding says.
    regular: bool,
    /// Of a structured event whose whole JSON a schema serializer wrote: how many bytes come before the JSON.
    /// Zero if the schema's id is in headers.
    frame: Option<u8>,
}

#[derive(Debug)]
struct Attribute<'a> {
    name: Cow<'a, str>,
    /// None for a null, and for the payload.
    text: Option<Cow<'a, str>>,
    place: Place<'a>,
}

#[derive(Debug)]
enum Place<'a> {
    /// Its index among the record's headers.
    Header(usize),
    /// From the name's opening quote to the value's end, and the value as written.
    Member(Range<usize>, &'a str),
}

impl<'a> Event<'a> {
    pub fn record(&self) -> &Record<'a> {
        &self.record
    }

    pub fn mode(&self) -> Mode {
        self.mode
    }

    /// If a serializer framed the whole structured event, the length of its prefix.
    pub fn frame_length(&self) -> Option<usize> {
        self.frame.map(usize::from)
    }

    /// The record's value, after any frame around the whole event.
    pub fn body(&self) -> Option<&'a [u8]> {
        self.record.value.map(|value| &value[self.frame_length().unwrap_or(0)..])
    }

    pub fn id(&self) -> &str {
        self.identity_text(0)
    }

    pub fn source(&self) -> &str {
        self.identity_text(1)
    }

    pub fn event_type(&self) -> &str {
        self.identity_text(2)
    }

    /// `id`, `source` and `type`, borrowed from the record where they hold no escape.
    pub fn identity(&self) -> [Cow<'a, str>; 3] {
        self.identity.map(|place| self.attributes[place].text.clone().unwrap_or_default())
    }

    fn identity_text(&self, which: usize) -> &str {
        self.attributes[self.identity[which]].text.as_deref().unwrap_or_default()
    }

    /// Any attribute as text, `datacontenttype` and `dataschema` included.
    pub fn attribute(&self, name: &str) -> Option<&str> {
        self.named(name).or_else(|| match name {
            "dataschema" => self.named("schemaurl").filter(|_| self.is_version_0_3()),
            // Some clients change the case of header names.
            _ if self.mode == Mode::Binary => {
                self.attributes().find(|(written, _)| written.eq_ignore_ascii_case(name)).map(|(_, text)| text)
            }
            _ => None,
        })
    }

    /// Names and values.
    pub fn attributes(&self) -> impl Iterator<Item = (&str, &str)> {
        self.attributes.iter().filter_map(|attribute| Some((&*attribute.name, attribute.text.as_deref()?)))
    }

    fn named(&self, name: &str) -> Option<&str> {
        self.attributes
            .iter()
            .filter(|attribute| attribute.name == name)
            .find_map(|attribute| attribute.text.as_deref())
    }

    fn is_version_0_3(&self) -> bool {
        self.named("specversion") == Some("0.3")
    }
}

/// Whether an attribute is semroute's own, and so is never passed on.
pub fn is_own_attribute(name: &[u8]) -> bool {
    strip_prefix_in_any_case(name, "semantic").is_some()
}

fn strip_prefix_in_any_case<'b>(bytes: &'b [u8], prefix: &str) -> Option<&'b [u8]> {
    let (start, rest) = bytes.split_at_checked(prefix.len())?;
    start.eq_ignore_ascii_case(prefix.as_bytes()).then_some(rest)
}
