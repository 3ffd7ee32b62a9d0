//! Attributes in headers, in the spellings that real producers use.

use std::borrow::Cow;

use super::{
    Attribute, CLAIM, Place,
    header_text::{amqp_scalar, amqp_string, has_amqp_string, has_plain_text, plain_text},
    json::string_content,
    strip_prefix_in_any_case,
};
use crate::{
    ids::{Finding, Reason},
    record::Header,
};

/// Attributes whose meaning is fixed, so that their letter case in a header cannot matter.
pub(super) const KNOWN: [&str; 9] =
    ["id", "source", "type", "specversion", "time", "subject", "dataschema", "datacontenttype", CLAIM];

/// The attribute that a header carries. Spring writes `ce-`, and Event Hubs' AMQP producers `cloudEvents_` or `cloudEvents:`.
pub fn attribute_name(header: &[u8]) -> Option<&[u8]> {
    match header {
        [b'c' | b'C', b'e' | b'E', b'_' | b'-', name @ ..] => Some(name),
        _ => match strip_prefix_in_any_case(header, "cloudevents")? {
            [b'_' | b':', name @ ..] => Some(name),
            _ => None,
        },
    }
}

/// Spring Cloud Stream writes `contentType`.
pub fn is_content_type(header: &Header<'_>) -> bool {
    *header.name == *b"content-type" || header.is("content-type") || header.is("contentType")
}

/// Beside this header, older Spring writes header values as JSON strings.
pub(super) fn announces_quotes(header: &Header<'_>) -> bool {
    *header.name == *b"spring_json_header_types"
}

#[derive(Default)]
pub(super) struct Headers<'a> {
    pub attributes: Vec<Attribute<'a>>,
    /// The media type, and its header's index.
    pub content_type: Option<(&'a str, usize)>,
    pub regular: bool,
}

pub(super) fn read<'a>(headers: &'a [Header<'a>]) -> Result<Headers<'a>, Finding> {
    let mut found = Headers { regular: true, ..Default::default() };
    let (mut quoted, mut kinds) = (false, None);
    for (index, header) in headers.iter().enumerate() {
        let Some(value) = header.value.as_deref() else { continue };
        if let Some(name) = attribute_name(&header.name) {
            let (known, is_as_spelt) = known_name(name);
            let may_be_typed = known.is_none_or(|known| known == "time");
            let typed = may_be_typed.then(|| amqp_scalar(value)).flatten();
            let typed = typed.filter(|_| {
                let (has_amqp, has_text) =
                    *kinds.get_or_insert_with(|| (has_amqp_string(headers), has_plain_text(headers)));
                // The binding has attributes as text, so beside other text that reading stands.
                has_amqp && !(has_text && plain_text(value).is_some())
            });
            found.regular &= typed.is_none();
            let text = typed.map(Cow::Owned).or_else(|| text(value).map(Cow::Borrowed));
            let (name, text) = match (known.or_else(|| str::from_utf8(name).ok()), text) {
                (Some(name), Some(text)) => (name, text),
                (Some(name), None) if known.is_some() => {
                    return Err(Reason::EventMalformed.because(format!("The header of `{name}` is not UTF-8")));
                }
                _ => continue,
            };
            found.regular &= is_as_spelt && header.name.starts_with(b"ce_") && text.len() == value.len();
            quoted |= name == "specversion" && text.starts_with('"');
            if found.attributes.is_empty() {
                found.attributes.reserve(headers.len().min(16));
            }
            found.attributes.push(Attribute { name: name.into(), text: Some(text), place: Place::Header(index) });
        } else if is_content_type(header) {
            found.take_content_type(headers, index)?;
        } else {
            quoted |= announces_quotes(header);
        }
    }
    // Kafka Connect's JsonConverter, and older Spring, write header values as JSON strings.
    for attribute in found.attributes.iter_mut().filter(|_| quoted) {
        if let Some(Cow::Borrowed(json)) = attribute.text
            && let Some(content) = string_content(json)
        {
            attribute.text = Some(content);
            found.regular = false;
        }
    }
    Ok(found)
}

/// Which of `KNOWN` it is, and whether the attribute's name is spelt as this is.
fn known_name(name: &[u8]) -> (Option<&'static str>, bool) {
    // The compiler unrolls this into comparisons of words.
    if let Some(known) = KNOWN.into_iter().find(|known| name == known.as_bytes()) {
        return (Some(known), true);
    }
    let known = KNOWN.into_iter().find(|known| name.eq_ignore_ascii_case(known.as_bytes()));
    (known, known.is_none())
}

impl<'a> Headers<'a> {
    /// The last one counts, but Spring's spelling never outranks the binding's.
    fn take_content_type(&mut self, headers: &'a [Header<'a>], index: usize) -> Result<(), Finding> {
        let header = &headers[index];
        let value = header.value.as_deref().unwrap_or_default();
        let Some(media_type) = text(value).map(|text| text.trim_matches('"')) else { return Ok(()) };
        if let Some((earlier, place)) = self.content_type {
            match (headers[place].is("content-type"), header.is("content-type")) {
                (true, false) => return Ok(()),
                (true, true) if event_format(earlier).is_some() != event_format(media_type).is_some() => {
                    let cause = "One `content-type` header says structured mode, and another binary mode";
                    return Err(Reason::EventMalformed.because(cause));
                }
                _ => {}
            }
        }
        self.regular &= *header.name == *b"content-type" && media_type.len() == value.len();
        self.content_type = Some((media_type, index));
        Ok(())
    }
}

/// What follows `application/cloudevents` in the media type of an event format, such as `+json`.
pub(super) fn event_format(media_type: &str) -> Option<&[u8]> {
    let rest = strip_prefix_in_any_case(media_type.as_bytes().trim_ascii_start(), "application/cloudevents")?;
    rest.split(|byte| *byte == b';').next().map(<[u8]>::trim_ascii_end)
}

#[inline]
fn text(value: &[u8]) -> Option<&str> {
    str::from_utf8(amqp_string(value).unwrap_or(value)).ok()
}
