//! Which of a file's messages a payload is.

use super::plan::Plan;
use crate::{
    ids::excerpt,
    schema::{
        cursor::{Flaw, Read, take, unzigzag, varint},
        framing::MessageHint,
    },
};

/// A message, and the bytes that are read as one.
type Choice<'p> = (usize, &'p [u8]);

impl Plan {
    /// The message, and how many bytes at the payload's start told it.
    pub fn choose_message(&self, hint: MessageHint<'_>, payload: &[u8]) -> Read<(usize, usize)> {
        let (message, rest) = match hint {
            MessageHint::First => (self.first()?, payload),
            MessageHint::Indexes(indexes) => (self.by_indexes(indexes)?.0, payload),
            MessageHint::Name(name) => (self.message_named(name).ok_or_else(|| no_such_message(name))?, payload),
            MessageHint::Follows => self.or_by_reference(self.by_indexes(payload), None, payload)?,
            MessageHint::Sorted => self.by_sorted_index(payload)?,
            MessageHint::Apicurio(name) => self.or_by_reference(self.named_or_indexed(name, payload), name, payload)?,
        };
        Ok((message, payload.len() - rest.len()))
    }

    /// By its full name, or by the end of that if it is the file's own. Outer messages come first.
    pub fn message_named(&self, name: &str) -> Option<usize> {
        self.surely_named(name).or_else(|| self.ending_in(name, 0..self.messages.len()).next())
    }

    pub fn message_name(&self, message: usize) -> &str {
        &self.messages[message].name
    }

    fn surely_named(&self, name: &str) -> Option<usize> {
        let full = name.trim_start_matches('.');
        (self.ending_in(name, self.outermost.iter().copied()).next())
            .or_else(|| self.messages.iter().position(|message| message.name == full))
    }

    fn ending_in(&self, name: &str, places: impl Iterator<Item = usize>) -> impl Iterator<Item = usize> {
        places.filter(move |place| self.is_own_and_ends_in(*place, name))
    }

    fn is_own_and_ends_in(&self, place: usize, name: &str) -> bool {
        let message = &self.messages[place];
        message.is_own && message.name.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('.'))
    }

    /// Confluent's way: a count, then the message's index at each level. A count of zero stands for `[0]`.
    fn by_indexes<'p>(&self, mut rest: &'p [u8]) -> Read<Choice<'p>> {
        let count = unzigzag(varint(&mut rest)?);
        let (mut choices, mut chosen) = (&self.outermost, self.outermost.first().filter(|_| count == 0));
        for _ in 0..count {
            let index = usize::try_from(unzigzag(varint(&mut rest)?)).map_err(|_| out_of_range())?;
            let message = choices.get(index).filter(|message| !self.messages[**message].is_map_entry);
            let message = message.ok_or_else(out_of_range)?;
            (choices, chosen) = (&self.messages[*message].nested, Some(message));
        }
        Ok((*chosen.ok_or_else(out_of_range)?, rest))
    }

    /// Glue's way: one index, with no zigzag.
    fn by_sorted_index<'p>(&self, mut rest: &'p [u8]) -> Read<Choice<'p>> {
        let message = usize::try_from(varint(&mut rest)?).ok().and_then(|index| self.sorted.get(index));
        let message = message.filter(|message| !self.messages[**message].is_map_entry).ok_or_else(out_of_range)?;
        Ok((*message, rest))
    }

    /// The message of a name that Apicurio wrote, which has no package and no outer messages. With `send-indexes`,
    /// Confluent's indexes come next. Their count would be field 0 of a payload, and there is no such field.
    fn named_or_indexed<'p>(&self, name: Option<&str>, payload: &'p [u8]) -> Read<Choice<'p>> {
        if matches!(payload, [0 | 2 | 4 | 6, ..])
            && let Ok((message, rest)) = self.by_indexes(payload)
            && name.is_none_or(|name| self.is_own_and_ends_in(message, name))
        {
            return Ok((message, rest));
        }
        let Some(name) = name else { return Ok((self.first()?, payload)) };
        if let Some(message) = self.surely_named(name) {
            return Ok((message, payload));
        }
        let mut nested = self.ending_in(name, 0..self.messages.len());
        match (nested.next(), nested.next()) {
            (Some(message), None) => Ok((message, payload)),
            (Some(one), Some(other)) => {
                let [one, other] = [one, other].map(|message| excerpt(self.message_name(message)));
                Err(Flaw::ambiguous(format!("is named in a way that fits both `{one}` and `{other}`")))
            }
            (None, _) => Err(no_such_message(name)),
        }
    }

    fn first(&self) -> Read<usize> {
        Ok(self.by_indexes(&[0])?.0)
    }

    /// Chooses between the `plain` reading and one in which Apicurio's `Ref` comes first. Apicurio 3 writes a `Ref`
    /// beside the same headers as Apicurio 2, which writes none, so only the bytes can tell.
    fn or_by_reference<'p>(
        &self,
        plain: Read<Choice<'p>>,
        name_in_header: Option<&str>,
        payload: &'p [u8],
    ) -> Read<Choice<'p>> {
        let Some((name, rest)) = reference(payload) else { return plain };
        let referred = self.named_or_indexed(Some(name), rest).and_then(|choice| match name_in_header {
            Some(other) if other != name && self.message_named(other) != Some(choice.0) => {
                let [name, other] = [name, other].map(excerpt);
                Err(Flaw::ambiguous(format!("starts with the name `{name}`, and its header names `{other}`")))
            }
            _ => Ok(choice),
        });
        let is_sound = |(message, bytes): &Choice<'_>| self.check(*message, bytes).is_ok();
        let Some(plain) = plain.ok().filter(is_sound) else { return referred };
        // The schema is the writer's own, so fields that it lacks are a sign of reading at the wrong place.
        let is_exact = |choice: &Choice<'_>| is_sound(choice) && self.declares_all(choice.0, choice.1);
        match (is_exact(&plain), referred.as_ref().is_ok_and(is_exact)) {
            (true, false) => Ok(plain),
            (false, true) => referred,
            (false, false) if self.message_named(name).is_none() => Ok(plain),
            _ => Err(Flaw::ambiguous(format!(
                "can be read with and without its first bytes, which spell Apicurio's `Ref` to `{}`",
                excerpt(name)
            ))),
        }
    }
}

/// The name in Apicurio's `Ref`, which is a length and a message with that one field, and the bytes after it.
#[inline]
fn reference(mut rest: &[u8]) -> Option<(&str, &[u8])> {
    if !matches!(rest, [3..0x80, 0x0a, ..] | [0x80..=0xff, _, 0x0a, ..]) {
        return None;
    }
    let length = varint(&mut rest).ok()?;
    let mut name = take(&mut rest, length).ok()?.strip_prefix(&[0x0a])?;
    let is_name = varint(&mut name).ok()? == name.len() as u64
        && name.iter().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(byte));
    Some((str::from_utf8(name).ok().filter(|_| is_name)?, rest))
}

fn out_of_range() -> Box<Flaw> {
    Flaw::new("has a message index that is out of range")
}

fn no_such_message(name: &str) -> Box<Flaw> {
    Flaw::new(format!("is a `{}`, and the schema has no such message", excerpt(name)))
}
