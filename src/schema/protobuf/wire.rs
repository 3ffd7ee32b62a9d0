//! The wire format, and one pass over a payload.

use smallvec::{SmallVec, smallvec};

use super::plan::{Field, Kind, Message, Plan, Shape};
use crate::{
    event::MAX_NESTING,
    schema::cursor::{Flaw, Offsets, Read, check_text, take, take_array, varint},
};

/// How many outermost fields a check notes the place of, so that a small payload of a wide schema stays cheap.
const MAX_SPANS: usize = 128;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Wire {
    Varint,
    Bits64,
    Delimited,
    Group,
    GroupEnd,
    Bits32,
}

/// One occurrence of a field. The default is every type's zero.
#[derive(Clone, Copy, Default)]
pub(super) struct Raw<'a> {
    pub number: u64,
    /// Set for all but numbers.
    pub bytes: Option<&'a [u8]>,
}

impl Kind {
    #[inline]
    pub fn wire(self) -> Wire {
        match self {
            Self::Double | Self::Fixed64 | Self::Sfixed64 => Wire::Bits64,
            Self::Float | Self::Fixed32 | Self::Sfixed32 => Wire::Bits32,
            Self::String | Self::Bytes | Self::Message(_) => Wire::Delimited,
            Self::Group(_) => Wire::Group,
            _ => Wire::Varint,
        }
    }

    pub fn packs(self) -> bool {
        !matches!(self.wire(), Wire::Delimited | Wire::Group)
    }
}

impl Plan {
    /// Checks that the bytes are one such message. Fields that the schema lacks are allowed, as Protobuf has it.
    /// Gives two offsets for each field: where its first occurrence starts, and where its last one ends.
    pub fn check(&self, message: usize, bytes: &[u8]) -> Read<Offsets> {
        let message = &self.messages[message];
        let mut offsets: Offsets = smallvec![0; 2 * message.fields.len().min(MAX_SPANS)];
        self.check_message(message, bytes, 1, offsets.as_chunks_mut().0)?;
        Ok(offsets)
    }

    /// Whether the schema declares each outermost field of these bytes.
    pub(super) fn declares_all(&self, message: usize, mut rest: &[u8]) -> bool {
        while !rest.is_empty() {
            if !next_field(&mut rest, 0).is_ok_and(|(number, _)| self.messages[message].place_of(number).is_some()) {
                return false;
            }
        }
        true
    }

    fn check_message(&self, message: &Message, bytes: &[u8], depth: usize, spans: &mut [[u32; 2]]) -> Read<()> {
        if depth > MAX_NESTING {
            return Err(Flaw::too_deep());
        }
        let mut lacking = (!message.required.is_empty()).then(|| SmallVec::<[usize; 8]>::from_slice(&message.required));
        let mut rest = bytes;
        while !rest.is_empty() {
            let start = (bytes.len() - rest.len()) as u32;
            let (number, wire) = tag(&mut rest)?;
            let Some(place) = message.place_of(number) else {
                raw(&mut rest, number, wire, depth)?;
                continue;
            };
            let field = &message.fields[place];
            self.check_field(field, wire, &mut rest, depth).map_err(|flaw| flaw.within(&field.name))?;
            if let Some([first, end]) = spans.get_mut(place) {
                *first = if *end == 0 { start } else { *first };
                *end = (bytes.len() - rest.len()) as u32;
            }
            if let Some(lacking) = &mut lacking {
                lacking.retain(|required| *required != place);
            }
        }
        match lacking.as_ref().and_then(|lacking| lacking.first()) {
            Some(place) => Err(Flaw::new("lacks a required field").within(&message.fields[*place].name)),
            None => Ok(()),
        }
    }

    #[inline]
    fn check_field(&self, field: &Field, wire: Wire, rest: &mut &[u8], depth: usize) -> Read<()> {
        let is_packed = wire == Wire::Delimited && field.shape == Shape::List && field.kind.packs();
        if !is_packed && wire != field.kind.wire() {
            return Err(Flaw::new("has a value of another type"));
        }
        let mut bytes = raw(rest, field.number, wire, depth)?.bytes.unwrap_or_default();
        if is_packed {
            while !bytes.is_empty() {
                number(&mut bytes, field.kind.wire())?;
            }
            return Ok(());
        }
        match field.kind {
            Kind::String if field.verifies_utf8 => check_text(bytes),
            Kind::Message(inner) | Kind::Group(inner) => {
                self.check_message(&self.messages[inner], bytes, depth + 1, &mut [])
            }
            _ => Ok(()),
        }
    }
}

#[inline(always)]
pub(super) fn number(rest: &mut &[u8], wire: Wire) -> Read<u64> {
    match wire {
        Wire::Bits64 => take_array(rest).map(u64::from_le_bytes),
        Wire::Bits32 => take_array(rest).map(|bytes| u32::from_le_bytes(bytes).into()),
        _ => varint(rest),
    }
}

/// Takes one field, with its number.
#[inline]
pub(super) fn next_field<'a>(rest: &mut &'a [u8], depth: usize) -> Read<(u32, Raw<'a>)> {
    let (number, wire) = tag(rest)?;
    Ok((number, raw(rest, number, wire, depth)?))
}

/// Takes a field's number, which is never zero, and its wire type.
#[inline(always)]
fn tag(rest: &mut &[u8]) -> Read<(u32, Wire)> {
    let tag = u32::try_from(varint(rest)?).ok().filter(|tag| tag >> 3 != 0);
    let tag = tag.ok_or_else(|| Flaw::new("has a field number that is out of range"))?;
    const WIRES: &[Wire] = &[Wire::Varint, Wire::Bits64, Wire::Delimited, Wire::Group, Wire::GroupEnd, Wire::Bits32];
    let wire = WIRES.get(tag as usize & 7).ok_or_else(|| Flaw::new("has a field of no known wire type"))?;
    Ok((tag >> 3, *wire))
}

#[inline(always)]
fn raw<'a>(rest: &mut &'a [u8], field: u32, wire: Wire, depth: usize) -> Read<Raw<'a>> {
    Ok(match wire {
        Wire::Delimited => {
            let length = varint(rest)?;
            Raw { number: 0, bytes: Some(take(rest, length)?) }
        }
        Wire::Group => Raw { number: 0, bytes: Some(group(rest, field << 3 | 4, depth + 1)?) },
        Wire::GroupEnd => return Err(Flaw::new("ends a group that it did not start")),
        _ => Raw { number: number(rest, wire)?, bytes: None },
    })
}

/// Takes the fields up to the tag that ends a group.
#[inline(never)]
fn group<'a>(rest: &mut &'a [u8], end: u32, depth: usize) -> Read<&'a [u8]> {
    if depth > MAX_NESTING {
        return Err(Flaw::too_deep());
    }
    let start = *rest;
    loop {
        let mut after = *rest;
        if varint(&mut after)? == u64::from(end) {
            let fields = &start[..start.len() - rest.len()];
            *rest = after;
            return Ok(fields);
        }
        next_field(rest, depth)?;
    }
}
