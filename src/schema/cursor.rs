//! What the binary formats share: following a path, and saying what is wrong.

use std::{borrow::Cow, marker::PhantomData};

use smallvec::SmallVec;

use super::{
    Layer, Step, Value,
    encoded::could_hide,
    walk::{List, Place, Stop, Walk},
};
use crate::{
    event::{MAX_BYTES, MAX_NESTING},
    ids::{Finding, Reason, excerpt},
};

/// Where a check found the outermost fields, so that a path need not search for them. Each format has its own layout.
pub type Offsets = SmallVec<[u32; 24]>;

/// A place in a payload that has passed its check.
pub trait Cursor<'a>: Clone + 'a {
    fn member(&self, name: &str) -> Read<Option<Self>>;
    /// The first element of a list that `wanted` takes, given its index.
    fn element(&self, wanted: &mut dyn FnMut(usize, &Self) -> Read<bool>) -> Read<Option<Self>>;
    fn value(&self) -> Read<Option<Value<'a>>>;
    fn form(&self) -> Read<Form>;

    /// `steps` are followed from the one at `from`.
    fn follow(mut self, steps: &[Step], from: usize) -> Read<Walk<'a>> {
        for (at, step) in steps.iter().enumerate().skip(from) {
            let mut hiding = None;
            let next = match step {
                Step::Member(name) => self.member(name)?,
                Step::Index(index) => self.element(&mut |at, _| Ok(at == *index))?,
                Step::Select { member, equals } => {
                    self.element(&mut |index, element| match element.member(member)? {
                        Some(member) => Ok(member.value()?.is_some_and(|value| value.spells(equals))),
                        None => {
                            hiding = match element.stop(&Step::Member(member.clone()))? {
                                Some(Stop::At(value)) if !could_hide(&value) => None,
                                stop => stop.map(|_| index),
                            };
                            Ok(hiding.is_some())
                        }
                    })?
                }
                Step::Each if self.form()? == Form::List => {
                    return Ok(Walk::Stops(at, Stop::Elements(Box::new(Binary(self, PhantomData)))));
                }
                Step::Each => None,
                Step::Open(Layer::Json) if self.form()? != Form::Scalar => continue,
                Step::Open(_) => {
                    return Ok(self.value()?.map_or(Walk::Ends(None), |own| Walk::Stops(at, Stop::At(own))));
                }
            };
            match (hiding, next) {
                (Some(index), _) => return Ok(Walk::Stops(at, Stop::Element(index))),
                (None, Some(next)) => self = next,
                (None, None) => return Ok(self.stop(step)?.map_or(Walk::Ends(None), |stop| Walk::Stops(at, stop))),
            }
        }
        self.value().map(Walk::Ends)
    }

    /// What kept a step from finding anything here; none if there is nothing to find.
    fn stop(&self, step: &Step) -> Read<Option<Stop<'a>>> {
        Ok(match self.form()? {
            Form::Scalar => self.value()?.map(Stop::At),
            Form::Packed => Some(Stop::Packed),
            Form::List if matches!(step, Step::Member(_)) => self.element(&mut |_, _| Ok(true))?.map(|_| Stop::List),
            Form::Object if *step == Step::Each => {
                (self.value()? != Some(Value::Json("{}".into()))).then_some(Stop::Object)
            }
            Form::List | Form::Object => None,
        })
    }
}

/// A cursor, for code that does not know the format.
struct Binary<'a, C>(C, PhantomData<&'a ()>);

impl<'a, C: Cursor<'a>> List for Binary<'a, C> {
    fn visit(&self, visit: &mut dyn FnMut(&dyn Place) -> bool) -> Result<(), Finding> {
        let stopped = self.0.element(&mut |_, element| Ok(!visit(&Binary(element.clone(), PhantomData))));
        stopped.map(drop).map_err(|flaw| flaw.finding("its schema"))
    }
}

impl<'a, C: Cursor<'a>> Place for Binary<'a, C> {
    fn walk(&self, steps: &[Step]) -> Result<Walk<'_>, Finding> {
        self.0.clone().follow(steps, 0).map_err(|flaw| flaw.finding("its schema"))
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Form {
    /// Null too.
    Scalar,
    Object,
    List,
    /// A Protobuf `Any`.
    Packed,
}

/// The error is boxed so that the usual result fits in registers.
pub type Read<T> = Result<T, Box<Flaw>>;

#[derive(Debug)]
pub struct Flaw {
    reason: Reason,
    /// A predicate of "the payload".
    what: Cow<'static, str>,
    /// The fields around it, innermost first.
    within: Vec<String>,
}

impl Flaw {
    #[cold]
    pub fn new(what: impl Into<Cow<'static, str>>) -> Box<Self> {
        Box::new(Self { reason: Reason::SchemaViolation, what: what.into(), within: Vec::new() })
    }

    #[cold]
    pub fn ends_early() -> Box<Self> {
        Self::new("ends early")
    }

    #[cold]
    pub fn too_large(what: String) -> Box<Self> {
        Box::new(Self { reason: Reason::EventTooLarge, what: what.into(), within: Vec::new() })
    }

    /// For bytes that are sound, and can be read in more than one way.
    #[cold]
    pub fn ambiguous(what: String) -> Box<Self> {
        Box::new(Self { reason: Reason::PayloadUnreadable, what: what.into(), within: Vec::new() })
    }

    #[cold]
    pub fn too_deep() -> Box<Self> {
        Self::too_large(format!("nests deeper than {MAX_NESTING} levels"))
    }

    #[cold]
    pub fn within(mut self: Box<Self>, field: &str) -> Box<Self> {
        self.within.push(field.to_owned());
        self
    }

    pub fn finding(mut self, schema: &str) -> Finding {
        self.within.reverse();
        let place = match self.within.join(".") {
            path if path.is_empty() => path,
            path => format!(" at `{}`", excerpt(&path)),
        };
        self.reason.because(format!("read as {schema}, the payload {}{place}", self.what))
    }
}

/// Field names and defaults make JSON longer than the bytes that it stands for, so it has a bound of its own.
pub fn check_json_size(json: &str) -> Read<()> {
    if json.len() > MAX_BYTES {
        return Err(Flaw::too_large(format!("is more than {} MiB as JSON", MAX_BYTES >> 20)));
    }
    Ok(())
}

/// Starts the next member or element of the JSON object or array being written.
pub fn separate(json: &mut String) -> Read<()> {
    if !json.ends_with(['{', '[']) {
        json.push(',');
    }
    check_json_size(json)
}

/// Takes `length` bytes off the front.
#[inline]
pub fn take<'a>(rest: &mut &'a [u8], length: u64) -> Read<&'a [u8]> {
    usize::try_from(length).ok().and_then(|length| rest.split_off(..length)).ok_or_else(Flaw::ends_early)
}

#[inline]
pub fn take_array<const N: usize>(rest: &mut &[u8]) -> Read<[u8; N]> {
    let (taken, after) = rest.split_first_chunk().ok_or_else(Flaw::ends_early)?;
    *rest = after;
    Ok(*taken)
}

/// Takes a number of seven bits a byte, lowest first.
#[inline(always)]
pub fn varint(rest: &mut &[u8]) -> Read<u64> {
    let (number, after) = match *rest {
        [only @ ..0x80, after @ ..] => (u64::from(*only), after),
        [low, high @ ..0x80, after @ ..] => (u64::from(low & 0x7f) | u64::from(*high) << 7, after),
        _ => return long_varint(rest),
    };
    *rest = after;
    Ok(number)
}

fn long_varint(rest: &mut &[u8]) -> Read<u64> {
    let mut number = 0;
    for (index, byte) in rest.iter().enumerate() {
        if index == 9 && *byte > 1 {
            return Err(Flaw::new("has a number of more than 64 bits"));
        }
        number |= u64::from(byte & 0x7f) << (7 * index);
        if *byte < 0x80 {
            *rest = &rest[index + 1..];
            return Ok(number);
        }
    }
    Err(Flaw::ends_early())
}

#[inline]
pub fn unzigzag(number: u64) -> i64 {
    (number >> 1).cast_signed() ^ -(number & 1).cast_signed()
}

#[inline]
pub fn text(bytes: &[u8]) -> Read<&str> {
    str::from_utf8(bytes).map_err(|_| Flaw::new("has a string that is not UTF-8"))
}

#[inline]
pub fn check_text(bytes: &[u8]) -> Read<()> {
    // `is_ascii` takes a short text, and the end of a long one, byte by byte. The last word here overlaps instead.
    let is_ascii = match bytes.last_chunk() {
        Some(last) => {
            let words = bytes.as_chunks().0.iter().chain([last]);
            words.fold(0, |bits, word| bits | u64::from_ne_bytes(*word)) & 0x8080_8080_8080_8080 == 0
        }
        None => bytes.is_ascii(),
    };
    if is_ascii { Ok(()) } else { text(bytes).map(drop) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_that_is_no_utf_8_is_found_at_every_place_of_a_text_of_any_length() {
        for length in 1..40 {
            assert!(check_text(("a".repeat(length) + "é").as_bytes()).is_ok());
            for place in 0..length {
                let mut bytes = vec![b'a'; length];
                bytes[place] = 0x80;
                assert!(check_text(&bytes).is_err(), "at {place} of {length}");
            }
        }
    }
}
