//! A structured event that a JSON Schema serializer has framed as a whole, so that the schema describes the envelope.

use super::{
    Added, Attribute, Event, Message, Place, is_own_attribute,
    structured::{self, looks_like_an_object},
    write::push_member,
};
use crate::{ids::Finding, record::Header};

/// The length of the prefix and the members after it, if the value is a frame and then what starts a JSON object.
/// Which schema the prefix names is for the schema step to say, which knows the input's `framing`.
#[inline]
pub(super) fn members(value: &[u8]) -> Option<(u8, Result<Vec<Attribute<'_>>, Finding>)> {
    let lengths: &[u8] = match value {
        [0, ..] => &[5, 9],
        [1, ..] => &[17],
        [3, 0, ..] => &[18],
        _ => return None,
    };
    let read = |length: &u8| {
        let body = value.get(usize::from(*length)..).filter(|body| looks_like_an_object(body))?;
        Some((*length, structured::members(body)))
    };
    lengths.iter().filter_map(read).min_by_key(|(_, members)| members.is_err())
}

pub(super) fn frames_value(header: &Header<'_>) -> bool {
    header.is("__value_schema_id") || header.name.starts_with(b"apicurio.value.")
}

/// Apicurio writes these for Avro and Protobuf alone.
pub(super) fn tells_of_another_format(header: &Header<'_>) -> bool {
    matches!(&*header.name, b"apicurio.value.encoding" | b"apicurio.protobuf.type")
}

/// An id beside `data_base64` is the payload's: the header stays when such an event is turned from binary mode.
pub(super) fn is_framed_by_headers(headers: &[Header<'_>], members: &[Attribute<'_>]) -> bool {
    headers.iter().any(frames_value)
        && !headers.iter().any(tells_of_another_format)
        && !members.iter().any(|one| one.name == "data_base64" && !matches!(one.place, Place::Member(_, "null")))
}

impl<'a> Event<'a> {
    /// The event as it came, with `added` as headers: for a framed event whose schema forbids further members.
    pub fn with_added_as_headers(&self, added: &[Added<'a>]) -> Message<'a> {
        // The schema may require a claim, so one that is true stays.
        let is_true = |name: &str| {
            added.iter().any(|(header, text)| header[3..] == *name && self.named(name) == Some(text.as_ref()))
        };
        let drops = |name: &str| is_own_attribute(name.as_bytes()) && !is_true(name);
        let value = self.body().map(|body| structured::splice(body, &self.attributes, drops, 0, |_| {}));
        let mut message = Message { value: value.map(|json| self.in_its_frame(json).into()), ..self.as_it_came(&[]) };
        message.headers.extend(added.iter().map(|(name, text)| Header::text(name, text.clone())));
        message
    }

    #[inline]
    pub(super) fn in_its_frame(&self, mut json: Vec<u8>) -> Vec<u8> {
        if let (Some(length @ 1..), Some(value)) = (self.frame_length(), self.record.value) {
            json.splice(..0, value[..length].iter().copied());
        }
        json
    }

    /// The reverse of `with_added_as_headers`. None if no attribute of ours is in a header.
    pub(super) fn with_own_headers_as_members(&self, body: &[u8]) -> Option<Vec<u8>> {
        self.frame?;
        let in_headers: Vec<_> = (self.distinct_attributes())
            .filter(|one| matches!(one.place, Place::Header(_)) && is_own_attribute(one.name.as_bytes()))
            .collect();
        let append = |json: &mut Vec<u8>| {
            in_headers.iter().for_each(|one| push_member(json, &one.name, one.text.as_deref().unwrap_or_default()))
        };
        (!in_headers.is_empty()).then(|| structured::splice(body, &self.attributes, |_| false, 0, append))
    }
}
