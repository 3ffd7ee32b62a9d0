//! Telling whether text or bytes have JSON, base64 or gzip inside.

use std::borrow::Cow;

use base64::{
    Engine,
    prelude::{BASE64_STANDARD_NO_PAD, BASE64_URL_SAFE_NO_PAD},
};

use super::{Layer, Step, Value};
use crate::ids::without_bom;

const GZIP_MAGIC: &[u8] = b"\x1f\x8b\x08";
/// Of text inside text. Whatever lies deeper is taken to hide something.
pub(super) const MAX_HINTED_LAYERS: usize = 8;

/// Either alphabet, with or without padding, in one line or in several.
pub fn from_base64(text: &[u8]) -> Option<Vec<u8>> {
    let text = text.trim_ascii();
    let text: Cow<'_, [u8]> = match memchr::memchr(b'\n', text) {
        Some(_) => text.iter().copied().filter(|byte| !matches!(byte, b'\r' | b'\n')).collect(),
        None => text.into(),
    };
    let digits = text.strip_suffix(b"==").or(text.strip_suffix(b"=")).unwrap_or(&text);
    let is_for_urls = memchr::memchr2(b'-', b'_', digits).is_some();
    if is_for_urls { BASE64_URL_SAFE_NO_PAD } else { BASE64_STANDARD_NO_PAD }.decode(digits).ok()
}

/// Without one layer of JSON escapes or, if there is none, of percent-encoding. None if there is neither.
pub fn without_escapes(bytes: &[u8]) -> Option<Vec<u8>> {
    without_json_escapes(bytes).or_else(|| match percent_encoding::percent_decode(bytes).into() {
        Cow::Owned(decoded) => Some(decoded),
        Cow::Borrowed(_) => None,
    })
}

/// None if there is no escape. The bytes need not be JSON: a dead letter's are often cut off, and a cause quotes parts.
fn without_json_escapes(bytes: &[u8]) -> Option<Vec<u8>> {
    let (mut plain, mut rest) = (Vec::new(), bytes);
    while let Some(at) = memchr::memchr(b'\\', rest) {
        plain.extend_from_slice(&rest[..at]);
        rest = &rest[at..];
        let (letter, length) = escape_at(rest).unwrap_or(('\\', 1));
        plain.extend_from_slice(letter.encode_utf8(&mut [0; 4]).as_bytes());
        rest = &rest[length..];
    }
    (plain.len() + rest.len() < bytes.len()).then(|| [&plain, rest].concat())
}

/// What the escape at the start stands for, and its length.
fn escape_at(bytes: &[u8]) -> Option<(char, usize)> {
    let unit = |at: usize| {
        let digits = bytes.get(at..at + 6)?.strip_prefix(b"\\u")?;
        u16::from_str_radix(str::from_utf8(digits).ok()?, 16).ok()
    };
    if let Some(first) = unit(0) {
        let letter = char::decode_utf16([first].into_iter().chain(unit(6))).next()?.ok()?;
        return Some((letter, 6 * letter.len_utf16()));
    }
    let place = memchr::memchr(*bytes.get(1)?, b"\"\\/bfnrt")?;
    Some((b"\"\\/\x08\x0c\n\r\t"[place].into(), 2))
}

pub fn is_gzip(bytes: &[u8]) -> bool {
    bytes.starts_with(GZIP_MAGIC)
}

/// Whether a value that is not a whole payload could hide a field.
pub(super) fn could_hide(value: &Value<'_>) -> bool {
    match value {
        Value::Bytes(bytes) => !bytes.is_empty(),
        Value::Text(text) if starts_as_json(text) => true,
        other => layers_in(other).is_some(),
    }
}

/// An object that is cut off, or has a `NaN`, does not parse, and still has members.
pub(super) fn starts_as_json(text: &str) -> bool {
    let start = text.trim_start_matches(|c: char| c == '[' || c == '\u{feff}' || c.is_ascii_whitespace());
    let name = start.strip_prefix('{').and_then(|members| members.trim_ascii_start().strip_prefix('"'));
    name.and_then(|name| name.split_once('"')).is_some_and(|(_, after)| after.trim_ascii_start().starts_with(':'))
}

/// The steps that open text or bytes as a JSON object or array, if any would.
pub fn layers_in(value: &Value<'_>) -> Option<Vec<Step>> {
    match value {
        Value::Text(text) => inner_layers(text.as_bytes(), 1),
        Value::Bytes(bytes) => inner_layers(bytes, 1),
        _ => None,
    }
}

pub(super) fn inner_layers(bytes: &[u8], depth: usize) -> Option<Vec<Step>> {
    let json = Step::Open(Layer::Json);
    let under = |layer, inner: &[u8]| match depth {
        MAX_HINTED_LAYERS => Some(vec![Step::Open(layer)]),
        _ => Some([vec![Step::Open(layer)], inner_layers(inner, depth + 1)?].concat()),
    };
    let text = without_bom(bytes).trim_ascii();
    match text.first()? {
        // Unpacking only to word a hint would cost as much as the step.
        _ if is_gzip(bytes) => Some(vec![Step::Open(Layer::Gzip), json]),
        b'{' | b'[' => serde_json::from_slice::<serde::de::IgnoredAny>(text).ok().map(|_| vec![json]),
        b'"' => under(Layer::Json, serde_json::from_slice::<String>(text).ok()?.as_bytes()),
        // A short word can be the base64 of `{}` by chance.
        _ if text.len() > 4 => under(Layer::Base64, &from_base64(text)?),
        _ => None,
    }
}
