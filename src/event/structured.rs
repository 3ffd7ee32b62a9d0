//! The members of a structured event: where each lies, and how to add and remove them.

use std::{borrow::Cow, fmt};

use serde::{
    Deserializer,
    de::{MapAccess, Visitor},
};
use serde_json::value::RawValue;

use super::{
    Attribute, MAX_MEMBERS, MAX_NESTING, Place,
    json::{nests_too_deep, string_content},
    skim::{Quoted, SKIM_DEPTH, Skim},
};
use crate::ids::{Finding, Reason, without_bom};

pub(super) fn looks_like_an_object(value: &[u8]) -> bool {
    without_bom(value).trim_ascii_start().starts_with(b"{")
}

pub(super) fn members(value: &[u8]) -> Result<Vec<Attribute<'_>>, Finding> {
    skimmed(value).map_or_else(|| parsed(value), Ok)
}

fn text_of<'a>(name: &str, json: &'a str) -> Option<Cow<'a, str>> {
    match (name, json) {
        ("data" | "data_base64", _) | (_, "null") => None,
        _ => Some(string_content(json).unwrap_or(json.into())),
    }
}

/// What `parsed` would give, for the usual event.
pub(super) fn skimmed(value: &[u8]) -> Option<Vec<Attribute<'_>>> {
    let (text, mut members) = (str::from_utf8(value).ok()?, Vec::with_capacity(12));
    let is_sound = Skim::whole(text, |skim| {
        skim.object(|skim, Quoted { content: name, has_escape }| {
            let (is_string, start) = (skim.peek()? == b'"', skim.at);
            let plain = match is_string {
                true => Some(skim.string()?).filter(|string| !string.has_escape && !name.starts_with("data")),
                false => skim.value(SKIM_DEPTH).map(|()| None)?,
            };
            let json = &text[start..skim.at];
            let quote = name.as_ptr().addr() - text.as_ptr().addr() - 1;
            let text = plain.map_or_else(|| text_of(name, json), |string| Some(string.content.into()));
            members.push(Attribute { name: name.into(), text, place: Place::Member(quote..skim.at, json) });
            (!has_escape && members.len() <= MAX_MEMBERS).then_some(())
        })
    });
    is_sound.then_some(members)
}

pub(super) fn parsed(value: &[u8]) -> Result<Vec<Attribute<'_>>, Finding> {
    if nests_too_deep(value) {
        return Err(Reason::EventTooLarge.because(format!("The value nests deeper than {MAX_NESTING} levels")));
    }
    let text = str::from_utf8(without_bom(value))
        .map_err(|error| Reason::EventMalformed.because(format!("The value is not UTF-8 text: {error}")))?;
    if !looks_like_an_object(value) {
        return Err(Reason::EventMalformed.because("The value is marked as a structured event, and is no JSON object"));
    }
    let mut parser = serde_json::Deserializer::from_str(text);
    let members = parser
        .deserialize_map(Members { value })
        .and_then(|members| parser.end().map(|()| members))
        .map_err(|error| Reason::EventMalformed.because(format!("The value is broken JSON: {error}")))?;
    match members.len() {
        ..=MAX_MEMBERS => Ok(members),
        _ => Err(Reason::EventTooLarge.because(format!("The event has more than {MAX_MEMBERS} attributes"))),
    }
}

struct Members<'a> {
    value: &'a [u8],
}

impl<'a> Visitor<'a> for Members<'a> {
    type Value = Vec<Attribute<'a>>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a JSON object")
    }

    fn visit_map<M: MapAccess<'a>>(self, mut map: M) -> Result<Self::Value, M::Error> {
        let offset = |part: &str| part.as_ptr().addr() - self.value.as_ptr().addr();
        let mut members = Vec::with_capacity(12);
        while let Some((key, json)) = map.next_entry::<&RawValue, &RawValue>()? {
            if members.len() > MAX_MEMBERS {
                continue;
            }
            let (key, json) = (key.get(), json.get());
            let name = string_content(key).unwrap_or(key.into());
            let text = text_of(&name, json);
            members.push(Attribute { name, text, place: Place::Member(offset(key)..offset(json) + json.len(), json) });
        }
        Ok(members)
    }
}

/// The value without the members that `drops` names, and with whatever `append` writes after the last.
/// Every other byte stays, white space and a byte order mark too.
pub(super) fn splice(
    value: &[u8],
    members: &[Attribute<'_>],
    drops: impl Fn(&str) -> bool,
    room: usize,
    append: impl FnOnce(&mut Vec<u8>),
) -> Vec<u8> {
    let mut spliced = Vec::with_capacity(value.len() + room);
    let (mut copied, mut previous_end, mut any_kept) = (0, None, false);
    for member in members {
        let Place::Member(span, _) = &member.place else { continue };
        // A member owns the comma before it, and the first that stays must have none.
        let start = previous_end.unwrap_or(span.start);
        let dropped = drops(&member.name);
        if dropped || !any_kept {
            spliced.extend_from_slice(&value[copied..start]);
            copied = if dropped { span.end } else { span.start };
        }
        any_kept |= !dropped;
        previous_end = Some(span.end);
    }
    let end = previous_end.unwrap_or(copied);
    spliced.extend_from_slice(&value[copied..end]);
    append(&mut spliced);
    spliced.extend_from_slice(&value[end..]);
    spliced
}
