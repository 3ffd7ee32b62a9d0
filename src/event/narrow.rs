//! An event on its way out with fewer headers and attributes than it came with.

use std::borrow::Cow;

use super::{
    Added, Event, Message, Mode, NewData, Place, STRUCTURED_TYPE,
    binary::{announces_quotes, attribute_name, is_content_type},
    framed::{frames_value, tells_of_another_format},
    is_own_attribute, push_json_string, strip_prefix_in_any_case, structured,
    write::{belongs_to_payload, push_added, push_data, push_member},
};
use crate::{
    ids::Finding,
    record::{Header, OWN_PREFIX, text_bytes},
};

/// The headers and extension attributes to keep. None for all of them.
#[derive(Clone, Copy)]
pub struct Listed<'l> {
    pub headers: Option<&'l [String]>,
    pub attributes: Option<&'l [String]>,
}

fn lists(names: Option<&[String]>, name: &[u8]) -> bool {
    names.is_none_or(|names| names.iter().any(|listed| listed.as_bytes().eq_ignore_ascii_case(name)))
}

/// Whether every copy has this attribute, or one of its own in its place.
pub fn is_always_kept(name: &str) -> bool {
    ["specversion", "id", "source", "type", "time"].contains(&name)
}

/// Whether the specification itself defines the attribute, so that it is no extension.
fn is_specified(name: &[u8]) -> bool {
    str::from_utf8(&name.to_ascii_lowercase()).is_ok_and(|name| {
        is_always_kept(name) || name == "subject" || name != "dssematerial" && belongs_to_payload(name.as_bytes())
    })
}

/// Whether the event, its payload or its other headers could not be read without this header.
fn is_needed(header: &Header<'_>) -> bool {
    is_content_type(header) || frames_value(header) || tells_of_another_format(header) || announces_quotes(header)
}

/// Why a route cannot list this under `headers`.
pub fn unlistable_header(name: &str) -> Option<&'static str> {
    match Header::text(name, "") {
        _ if attribute_name(name.as_bytes()).is_some() => Some("carries an attribute: list that under `attributes`"),
        _ if strip_prefix_in_any_case(name.as_bytes(), OWN_PREFIX).is_some() => {
            Some("is semroute's own: take it off the list")
        }
        header => is_needed(&header).then_some("describes the payload, and a copy has its own: take it off the list"),
    }
}

/// Why a route cannot list this under `attributes`.
pub fn unlistable_attribute(name: &str) -> Option<&'static str> {
    match name.as_bytes() {
        name if is_own_attribute(name) => Some("is semroute's own: take it off the list"),
        name if is_specified(name) && !name.eq_ignore_ascii_case(b"subject") => {
            Some("is no extension, and needs no listing: take it off the list")
        }
        name if attribute_name(name).is_some() => Some("is a header's name: leave out the prefix"),
        _ => None,
    }
}

impl<'a> Message<'a> {
    /// Leaves out the headers and extensions that are not listed, but for the headers that it `spares`.
    /// The value is in `mode`, after `frame` bytes.
    pub fn narrow(
        &mut self,
        input: &'a [Header<'a>],
        (mode, frame): (Mode, usize),
        listed: Listed<'_>,
        spares: fn(&Header<'_>) -> bool,
    ) -> Result<(), Finding> {
        let keeps = |name: &[u8]| is_specified(name) || is_own_attribute(name) || lists(listed.attributes, name);
        self.drop_headers(input, |header| match attribute_name(&header.name) {
            Some(name) if mode == Mode::Binary || is_own_attribute(name) => !keeps(name),
            Some(name) => !keeps(name) || listed.headers.is_some(),
            None => !(is_needed(header) || spares(header) || lists(listed.headers, &header.name)),
        });
        if let (Mode::Structured, Some(_), Some(value)) = (mode, listed.attributes, &self.value) {
            let (frame, body) = value.split_at(frame);
            let members = structured::members(body)?;
            let kept = structured::splice(body, &members, |name| !keeps(name.as_bytes()), 0, |_| {});
            self.value = Some([frame, &kept].concat().into());
        }
        Ok(())
    }
}

impl<'a> Event<'a> {
    /// A new event with this one's `type`, `source` and `id`, and what is listed. It is built up, and not cut down, so
    /// that nothing slips through in a spelling that was not thought of. `time` has been found to be a time.
    pub fn rebuilt(
        &self,
        mode: Mode,
        time: Option<&str>,
        listed: Listed<'_>,
        data: NewData<'a>,
        added: &[Added<'a>],
    ) -> Message<'a> {
        let is_listed = |header: &&Header<'_>| listed.headers.is_some() && lists(listed.headers, &header.name);
        let mut headers: Vec<_> = self.record.headers.iter().filter(is_listed).map(Header::borrowed).collect();
        let [id, source, event_type] = self.identity();
        let own = [("ce_specversion", "1.0".into()), ("ce_id", id), ("ce_source", source), ("ce_type", event_type)];
        let own = own.into_iter().chain(time.map(|time| ("ce_time", Cow::Owned(time.to_owned()))));
        let extensions = self.distinct_attributes().filter(|one| {
            let name = one.name.as_bytes();
            listed.attributes.is_some() && lists(listed.attributes, name) && !belongs_to_payload(name)
        });
        if mode == Mode::Binary {
            headers.extend(own.map(|(name, text)| Header::text(name, text)));
            headers.extend(extensions.map(|one| Header {
                name: format!("ce_{}", one.name).into_bytes().into(),
                value: one.text.clone().map(text_bytes),
            }));
            headers.extend(data.dataschema.map(|dataschema| Header::text("ce_dataschema", dataschema)));
            headers.push(Header::text("content-type", data.media_type));
            headers.extend(added.iter().map(|(name, text)| Header::text(name, text.clone())));
            return Message { value: data.value.map(Cow::Owned), keeps_headers: false, headers };
        }
        let mut json = Vec::with_capacity(data.value.as_ref().map_or(0, Vec::len) + 512);
        push_added(&mut json, &own.collect::<Vec<_>>());
        for one in extensions {
            let Place::Member(_, written) = one.place else {
                push_member(&mut json, &one.name, one.text.as_deref().unwrap_or_default());
                continue;
            };
            json.push(b',');
            push_json_string(&mut json, &one.name);
            json.push(b':');
            json.extend_from_slice(written.as_bytes());
        }
        push_added(&mut json, added);
        push_data(&mut json, &data);
        // Over the first member's comma.
        json[0] = b'{';
        json.push(b'}');
        headers.push(Header::text("content-type", STRUCTURED_TYPE));
        Message { value: Some(json.into()), keeps_headers: false, headers }
    }
}
