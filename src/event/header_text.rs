//! The text of a header, in the encodings that brokers and clients put on it.

use std::borrow::Cow;

use super::{attribute_name, is_content_type, json::string_content};
use crate::record::Header;

/// None for bytes that are not UTF-8, or that have control characters, as a number in binary has.
pub fn plain_text(bytes: &[u8]) -> Option<&str> {
    // White space and the four separators occur in text.
    let is_control = |byte: &u8| matches!(byte, 0..=8 | 0x0e..=0x1b);
    str::from_utf8(bytes).ok().filter(|_| !bytes.iter().any(is_control))
}

/// What a header says, as an attribute's would be read. None if it is no text. `all` are its record's headers.
pub fn header_text<'h>(header: &'h Header<'_>, all: &[Header<'_>]) -> Option<Cow<'h, str>> {
    let value = header.value.as_deref()?;
    if let Some(text) = amqp_scalar(value).filter(|_| has_amqp_string(all)) {
        return is_surely_amqp(value, all).then(|| text.into());
    }
    let text = plain_text(amqp_string(value).unwrap_or(value))?;
    let is_quoted = text.starts_with('"') && (is_content_type(header) || all.iter().any(shows_quotes));
    Some(is_quoted.then(|| string_content(text)).flatten().unwrap_or(text.into()))
}

/// Event Hubs hands over AMQP strings, symbols and binaries with their type and length. No such type byte can begin UTF-8.
#[inline]
pub(super) fn amqp_string(value: &[u8]) -> Option<&[u8]> {
    match value {
        [0xa0 | 0xa1 | 0xa3, length, text @ ..] if usize::from(*length) == text.len() => Some(text),
        [0xb0 | 0xb1 | 0xb3, a, b, c, d, text @ ..] if u32::from_be_bytes([*a, *b, *c, *d]) as usize == text.len() => {
            Some(text)
        }
        _ => None,
    }
}

/// AMQP's other types look like any bytes, so they count only beside one of its strings.
pub(super) fn has_amqp_string(headers: &[Header<'_>]) -> bool {
    headers.iter().any(|header| header.value.as_deref().and_then(amqp_string).is_some())
}

/// AMQP's `true` is also the letter A, and its 83 is `US`. Such a value may be text wherever another header is.
fn is_surely_amqp(value: &[u8], headers: &[Header<'_>]) -> bool {
    plain_text(value).is_none() || !has_plain_text(headers)
}

pub(super) fn has_plain_text(headers: &[Header<'_>]) -> bool {
    let mut values = headers.iter().filter_map(|header| header.value.as_deref());
    values.any(|value| plain_text(value).is_some() && amqp_scalar(value).is_none())
}

pub(super) fn amqp_scalar(value: &[u8]) -> Option<String> {
    fn read<const N: usize, T: ToString>(bytes: &[u8], from: impl Fn([u8; N]) -> T) -> Option<String> {
        Some(from(bytes.try_into().ok()?).to_string())
    }
    match value.split_first()? {
        (0x41, []) | (0x56, [1]) => Some("true".into()),
        (0x42, []) | (0x56, [0]) => Some("false".into()),
        (0x43 | 0x44, []) => Some("0".into()),
        (0x50 | 0x52 | 0x53, bytes) => read(bytes, u8::from_be_bytes),
        (0x51 | 0x54 | 0x55, bytes) => read(bytes, i8::from_be_bytes),
        (0x60, bytes) => read(bytes, u16::from_be_bytes),
        (0x61, bytes) => read(bytes, i16::from_be_bytes),
        (0x70, bytes) => read(bytes, u32::from_be_bytes),
        (0x71, bytes) => read(bytes, i32::from_be_bytes),
        (0x72, bytes) => read(bytes, f32::from_be_bytes),
        (0x80, bytes) => read(bytes, u64::from_be_bytes),
        (0x81, bytes) => read(bytes, i64::from_be_bytes),
        (0x82, bytes) => read(bytes, f64::from_be_bytes),
        (0x83, bytes) => {
            Some(jiff::Timestamp::from_millisecond(i64::from_be_bytes(bytes.try_into().ok()?)).ok()?.to_string())
        }
        (0x98, bytes) if bytes.len() == 16 => {
            Some([&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(hex::encode).join("-"))
        }
        _ => None,
    }
}

/// Kafka Connect's JsonConverter, and older Spring, write header values as JSON strings.
fn shows_quotes(header: &Header<'_>) -> bool {
    let is_version = attribute_name(&header.name).is_some_and(|name| name.eq_ignore_ascii_case(b"specversion"));
    super::binary::announces_quotes(header)
        || is_version && header.value.as_deref().is_some_and(|value| value.starts_with(b"\""))
}
