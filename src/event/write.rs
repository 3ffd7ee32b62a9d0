//! An event on its way out: as it came with our attributes added, or in another mode, or with another payload.

use std::{borrow::Cow, collections::HashSet};

use super::{
    Attribute, Event, Mode, Place, STRUCTURED_TYPE,
    binary::{KNOWN, announces_quotes, attribute_name, event_format, is_content_type},
    framed::{frames_value, tells_of_another_format},
    is_own_attribute,
    json::{push_json_string, string_content},
    strip_prefix_in_any_case, structured,
};
use crate::{
    ids::{Finding, Reason, excerpt, without_bom},
    record::{Header, OWN_PREFIX, text_bytes},
};

/// A record's value and headers.
#[derive(Debug)]
pub struct Message<'a> {
    pub value: Option<Cow<'a, [u8]>>,
    /// Whether all of the input's headers come first, unchanged, so that the transport can move them as one.
    pub keeps_headers: bool,
    pub headers: Vec<Header<'a>>,
}

impl<'a> Message<'a> {
    /// Leaves out some headers, those kept from the input too.
    pub fn drop_headers(&mut self, input: &'a [Header<'a>], drops: impl Fn(&Header<'_>) -> bool) {
        if self.keeps_headers && input.iter().any(&drops) {
            self.headers.splice(..0, input.iter().map(Header::borrowed));
            self.keeps_headers = false;
        }
        self.headers.retain(|header| !drops(header));
    }

    /// The same, with the input's headers spelt out, and borrowing nothing.
    pub fn detached(&self, input: &[Header<'_>]) -> Message<'static> {
        let kept = if self.keeps_headers { input } else { &[] };
        Message {
            value: self.value.as_deref().map(|value| value.to_vec().into()),
            keeps_headers: false,
            headers: kept
                .iter()
                .map(Header::borrowed)
                .chain(self.headers.iter().map(Header::borrowed))
                .map(Header::into_owned)
                .collect(),
        }
    }
}

/// An attribute to add, under its header's name: `ce_semantictype`.
pub type Added<'a> = (&'static str, Cow<'a, str>);

pub struct Change<'c, 'a> {
    /// None leaves the event in its own mode and spelling.
    pub mode: Option<Mode>,
    pub data: Option<NewData<'a>>,
    pub added: &'c [Added<'a>],
}

/// A payload in place of the event's own. In structured mode it has to be JSON.
pub struct NewData<'a> {
    pub value: Option<Vec<u8>>,
    pub media_type: &'static str,
    pub dataschema: Option<&'a str>,
}

impl<'a> NewData<'a> {
    pub fn json(value: Option<Vec<u8>>, dataschema: Option<&'a str>) -> Self {
        Self { value, media_type: "application/json", dataschema }
    }
}

/// What describes or signs the payload, and so goes with it.
pub(super) fn belongs_to_payload(name: &[u8]) -> bool {
    ["data", "data_base64", "datacontenttype", "datacontentencoding", "dataschema", "schemaurl", "dssematerial"]
        .iter()
        .any(|known| name.eq_ignore_ascii_case(known.as_bytes()))
}

fn is_own_header(header: &Header<'_>) -> bool {
    strip_prefix_in_any_case(&header.name, OWN_PREFIX).is_some()
        || attribute_name(&header.name).is_some_and(is_own_attribute)
}

pub(super) fn push_member(json: &mut Vec<u8>, name: &str, text: &str) {
    json.push(b',');
    push_json_string(json, name);
    json.push(b':');
    push_json_string(json, text);
}

pub(super) fn push_added(json: &mut Vec<u8>, added: &[Added<'_>]) {
    for (header, text) in added {
        // Our own names need no escape.
        json.extend_from_slice(b",\"");
        json.extend_from_slice(&header.as_bytes()["ce_".len()..]);
        json.extend_from_slice(b"\":");
        push_json_string(json, text);
    }
}

pub(super) fn push_data(json: &mut Vec<u8>, data: &NewData<'_>) {
    push_member(json, "datacontenttype", data.media_type);
    data.dataschema.inspect(|dataschema| push_member(json, "dataschema", dataschema));
    if let Some(payload) = &data.value {
        json.extend_from_slice(b",\"data\":");
        json.extend_from_slice(payload);
    }
}

fn room_for(added: &[Added<'_>]) -> usize {
    added.iter().map(|(header, text)| header.len() + text.len() + 3).sum()
}

impl<'a> Event<'a> {
    /// The event with the change made, and without any attribute or header of ours that it came with.
    /// Fails if the other mode cannot carry it.
    pub fn rewrite(&self, change: Change<'_, 'a>) -> Result<Message<'a>, Finding> {
        let Change { mode, data, added } = change;
        if data.is_none() && mode.is_none_or(|mode| mode == self.mode && self.regular) {
            return Ok(self.as_it_came(added));
        }
        match (mode.unwrap_or(self.mode), data) {
            (Mode::Binary, Some(data)) if self.headers_suit(&data) => {
                let mut headers = Vec::with_capacity(added.len() + 4);
                headers.extend(data.dataschema.map(|dataschema| Header::text("ce_dataschema", dataschema)));
                headers.extend(added.iter().map(|(name, text)| Header::text(name, text.clone())));
                Ok(Message { value: data.value.map(Cow::Owned), keeps_headers: true, headers })
            }
            (Mode::Binary, data) => self.in_binary_mode(data, added),
            (Mode::Structured, data) => self.in_structured_mode(data, added),
        }
    }

    /// Whether `in_binary_mode` would keep each header as it is, so that the transport can move them as one.
    fn headers_suit(&self, data: &NewData<'_>) -> bool {
        let mut has_media_type = false;
        let suits = |header: &Header<'_>| match &*header.name {
            b"ce_specversion" | b"ce_id" | b"ce_source" | b"ce_type" | b"ce_time" => true,
            b"content-type" => {
                has_media_type = true;
                header.value.as_deref() == Some(data.media_type.as_bytes())
            }
            [b'c', b'e', b'_', name @ ..] => {
                name.iter().all(u8::is_ascii_lowercase) && !belongs_to_payload(name) && !is_own_attribute(name)
            }
            name => {
                attribute_name(name).is_none()
                    && !(is_own_header(header) || is_content_type(header))
                    && !(frames_value(header) || announces_quotes(header))
            }
        };
        self.mode == Mode::Binary && self.regular && self.record.headers.iter().all(suits) && has_media_type
    }

    /// The whole event in the JSON format. A structured event gives its own bytes, without a frame.
    pub fn to_json(&self) -> Result<Cow<'a, [u8]>, Finding> {
        if let (Mode::Structured, Some(value)) = (self.mode, self.body()) {
            if let Some(whole) = self.with_own_headers_as_members(value) {
                return Ok(without_bom(&whole).to_vec().into());
            }
            return Ok(without_bom(value).into());
        }
        let mut json = self.open_object(|_| false)?;
        self.record.value.inspect(|value| self.push_data_member(&mut json, value));
        json.push(b'}');
        Ok(json.into())
    }

    pub(super) fn as_it_came(&self, added: &[Added<'a>]) -> Message<'a> {
        let keeps_headers = !self.record.headers.iter().any(is_own_header);
        let mut headers = Vec::with_capacity(added.len() + 2);
        if !keeps_headers {
            headers.extend(self.record.headers.iter().filter(|header| !is_own_header(header)).map(Header::borrowed));
        }
        let value = match (self.mode, self.body()) {
            (Mode::Structured, Some(value)) => {
                let drops = |name: &str| is_own_attribute(name.as_bytes());
                let append = |json: &mut Vec<u8>| push_added(json, added);
                Some(
                    self.in_its_frame(structured::splice(value, &self.attributes, drops, room_for(added), append))
                        .into(),
                )
            }
            (_, value) => {
                headers.extend(added.iter().map(|(name, text)| Header::text(name, text.clone())));
                value.map(Cow::from)
            }
        };
        Message { value, keeps_headers, headers }
    }

    fn in_binary_mode(&self, data: Option<NewData<'a>>, added: &[Added<'a>]) -> Result<Message<'a>, Finding> {
        let replaced = data.is_some();
        let mut headers = self.other_headers(replaced);
        if self.mode == Mode::Structured {
            // These were no part of the event that was checked, and would now read as its attributes.
            headers.retain(|header| attribute_name(&header.name).is_none());
        }
        let readers_unquote = headers.iter().any(announces_quotes);
        let drops = |name: &[u8]| {
            is_own_attribute(name)
                || matches!(name, b"datacontenttype" | b"datacontentencoding")
                || replaced && belongs_to_payload(name)
        };
        for Attribute { name, text, place } in self.distinct_attributes().filter(|one| !drops(one.name.as_bytes())) {
            // As a header, `Type` would read as `type`, and so would `type\0`.
            let is_odd = name.bytes().any(|byte| byte == 0 || byte.is_ascii_uppercase());
            let is_respelt = |known: &&str| name != known && name.eq_ignore_ascii_case(known);
            let loses_quotes = readers_unquote && text.as_deref().and_then(string_content).is_some();
            if loses_quotes || is_odd && (name.contains('\0') || KNOWN.iter().any(is_respelt)) {
                return Err(cannot_carry("binary", name));
            }
            let name = match place {
                Place::Header(index) if self.regular => Cow::Borrowed(&*self.record.headers[*index].name),
                _ => [b"ce_", name.as_bytes()].concat().into(),
            };
            headers.push(Header { name, value: text.clone().map(text_bytes) });
        }
        let (value, media_type) = match data {
            Some(NewData { value, media_type, dataschema }) => {
                headers.extend(dataschema.map(|dataschema| Header::text("ce_dataschema", dataschema)));
                (value.map(Cow::Owned), Some(media_type.into()))
            }
            None => (self.data_bytes()?, self.media_type_in_binary_mode()),
        };
        // Under this `content-type`, readers would take the payload for the event.
        if media_type.as_deref().is_some_and(|media_type| event_format(media_type.trim_matches('"')).is_some()) {
            return Err(cannot_carry("binary", "datacontenttype"));
        }
        headers.extend(media_type.map(|media_type| Header::text("content-type", media_type)));
        headers.extend(added.iter().map(|(name, text)| Header::text(name, text.clone())));
        Ok(Message { value, keeps_headers: false, headers })
    }

    fn media_type_in_binary_mode(&self) -> Option<Cow<'a, str>> {
        let stated =
            self.attributes.iter().filter(|one| one.name == "datacontenttype").find_map(|one| one.text.clone());
        // A bare `data` implies JSON, but saying so would break a signature over the attributes.
        let implied = || self.member("data").is_some() && self.named("dssematerial").is_none();
        stated.or_else(|| implied().then_some("application/json".into()))
    }

    fn in_structured_mode(&self, data: Option<NewData<'a>>, added: &[Added<'a>]) -> Result<Message<'a>, Finding> {
        let replaced = data.is_some();
        let moved_type =
            self.attributes.iter().find(|one| one.name == "datacontenttype" && matches!(one.place, Place::Header(_)));
        let drops = |name: &str| is_own_attribute(name.as_bytes()) || replaced && belongs_to_payload(name.as_bytes());
        let append = |json: &mut Vec<u8>| {
            push_added(json, added);
            data.iter().for_each(|data| push_data(json, data));
        };
        let mut headers = self.other_headers(replaced);
        let value = match (self.mode, self.body()) {
            (Mode::Structured, Some(value)) => {
                let moved_type = moved_type.and_then(|one| one.text.as_deref()).filter(|_| !replaced);
                let drops = |name: &str| drops(name) || moved_type.is_some() && name == "datacontenttype";
                structured::splice(value, &self.attributes, drops, room_for(added), |json| {
                    moved_type.inspect(|media_type| push_member(json, "datacontenttype", media_type));
                    append(json);
                })
            }
            (_, value) => {
                let mut json = self.open_object(drops)?;
                append(&mut json);
                let data_start = json.len();
                value.filter(|_| !replaced).inspect(|value| self.push_data_member(&mut json, value));
                // Beside JSON, the id of the payload's JSON Schema would read as that of the whole event.
                if json[data_start..].starts_with(b",\"data\":") && !headers.iter().any(tells_of_another_format) {
                    headers.retain(|header| !frames_value(header));
                }
                json.push(b'}');
                json
            }
        };
        headers.push(Header::text("content-type", STRUCTURED_TYPE));
        Ok(Message { value: Some(value.into()), keeps_headers: false, headers })
    }

    /// A binary-mode event's attributes as a JSON object that still lacks its closing brace.
    fn open_object(&self, drops: impl Fn(&str) -> bool) -> Result<Vec<u8>, Finding> {
        let mut json = Vec::with_capacity(self.record.value.map_or(0, <[u8]>::len) + 512);
        for Attribute { name, text, .. } in self.distinct_attributes().filter(|one| !drops(&one.name)) {
            if matches!(&**name, "data" | "data_base64") {
                return Err(cannot_carry("structured", name));
            }
            push_member(&mut json, name, text.as_deref().unwrap_or_default());
        }
        // Over the first member's comma: an event has at least four.
        json[0] = b'{';
        Ok(json)
    }

    /// Each attribute that has a value, once. Repeats are known to agree.
    pub(super) fn distinct_attributes(&self) -> impl Iterator<Item = &Attribute<'a>> {
        const FEW: usize = 16;
        let mut seen = HashSet::new();
        self.attributes.iter().enumerate().filter_map(move |(place, one)| {
            let repeats = |earlier: &Attribute<'_>| earlier.name == one.name && earlier.text.is_some();
            let is_new = one.text.is_some()
                && !self.attributes[..place.min(FEW)].iter().any(repeats)
                && (place < FEW || seen.insert(&*one.name));
            is_new.then_some(one)
        })
    }

    /// The headers that stay when attributes are written anew: all but those, the media type and ours.
    fn other_headers(&self, payload_replaced: bool) -> Vec<Header<'a>> {
        let mut headers = Vec::with_capacity(self.record.headers.len() + 12);
        let members: HashSet<&[u8]> = match self.mode {
            Mode::Structured if self.record.headers.len() > 1 => {
                self.attributes.iter().map(|one| one.name.as_bytes()).collect()
            }
            _ => HashSet::new(),
        };
        let mut read_from = self
            .attributes
            .iter()
            .filter_map(|one| match one.place {
                Place::Header(index) if !is_content_type(&self.record.headers[index]) => Some(index),
                _ => None,
            })
            .peekable();
        for (index, header) in self.record.headers.iter().enumerate() {
            let stale = |name| members.contains(name) || payload_replaced && belongs_to_payload(name);
            let goes = read_from.next_if_eq(&index).is_some()
                || is_own_header(header)
                || is_content_type(header)
                || attribute_name(&header.name).is_some_and(stale)
                || (payload_replaced || self.frame.is_some()) && frames_value(header);
            if !goes {
                headers.push(header.borrowed());
            }
        }
        headers
    }
}

fn cannot_carry(mode: &str, name: &str) -> Finding {
    Reason::NormalizationFailed
        .because(format!("The attribute `{}` would mean something else in {mode} mode", excerpt(name)))
}
