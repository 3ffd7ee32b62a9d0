//! W3C Trace Context, as a record's header and as an event's attribute.

use std::{fmt, num::NonZeroU64};

use super::Event;
use crate::record::Record;

pub const TRACEPARENT: &str = "traceparent";
pub const TRACESTATE: &str = "tracestate";

const SAMPLED: u8 = 1;
/// Says that the end of the trace's id is random, and so holds for all of its spans.
const RANDOM: u8 = 2;

/// Each byte's value as a hex digit in lower case, or else `NO_DIGIT`. Comparing ranges would mispredict on random ids.
const DIGITS: [u8; 256] = {
    let (mut table, mut value) = ([NO_DIGIT; 256], 0);
    while value < 16 {
        table[b"0123456789abcdef"[value] as usize] = value as u8;
        value += 1;
    }
    table
};
const NO_DIGIT: u8 = 0xff;

/// One span of one trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TraceParent {
    /// The high and the low half.
    pub trace_id: [u64; 2],
    pub span_id: NonZeroU64,
    flags: u8,
}

impl TraceParent {
    /// None for what the standard says to ignore.
    pub fn parse(text: &[u8]) -> Option<Self> {
        let (known, more) = text.split_first_chunk::<55>()?;
        let (version, trace_id) = (hex(&known[..2])?, [hex(&known[3..19])?, hex(&known[19..35])?]);
        // A later version may add fields.
        let ends_well = more.first().is_none_or(|next| version > 0 && *next == b'-');
        let is_valid = [known[2], known[35], known[52]] == *b"---" && ends_well && version < 0xff && trace_id != [0, 0];
        let (span_id, flags) = (NonZeroU64::new(hex(&known[36..52])?)?, hex(&known[53..])? as u8);
        is_valid.then_some(Self { trace_id, span_id, flags })
    }

    /// The last hop's.
    #[inline]
    pub fn of_header(record: &Record<'_>) -> Option<Self> {
        Self::parse(record.header(TRACEPARENT)?.value.as_deref()?)
    }

    /// The producer's.
    pub fn of_attribute(event: &Event<'_>) -> Option<Self> {
        Self::parse(event.attribute(TRACEPARENT)?.as_bytes())
    }

    /// A span under `parent`, or else the first of the trace `new_trace`.
    pub fn under(parent: Option<Self>, new_trace: [u64; 2], span_id: u64, is_sampled: bool) -> Self {
        Self {
            trace_id: parent.map_or(new_trace, |parent| parent.trace_id),
            span_id: NonZeroU64::new(span_id).unwrap_or(NonZeroU64::MIN),
            flags: parent.map_or(0, |parent| parent.flags & RANDOM) | if is_sampled { SAMPLED } else { 0 },
        }
    }

    pub fn is_sampled(self) -> bool {
        self.flags & SAMPLED != 0
    }
}

impl fmt::Display for TraceParent {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { trace_id: [high, low], span_id, flags } = self;
        write!(f, "00-{high:016x}{low:016x}-{span_id:016x}-{flags:02x}")
    }
}

/// Whether a `tracestate` is fit for a header, and no longer than the standard asks everyone to pass on.
pub fn is_fit_tracestate(state: &str) -> bool {
    (1..=512).contains(&state.len()) && state.bytes().all(|byte| matches!(byte, b' '..=b'~'))
}

#[inline]
fn hex(digits: &[u8]) -> Option<u64> {
    let values = digits.iter().map(|digit| DIGITS[usize::from(*digit)]);
    let (number, all) = values.fold((0, 0), |(number, all), value| (number << 4 | u64::from(value), all | value));
    (all != NO_DIGIT).then_some(number)
}

#[cfg(test)]
mod tests {
    use super::*;

    const GOOD: &str = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01";

    #[test]
    fn only_what_the_standard_allows_is_a_parent() {
        let parsed = |text: &str| TraceParent::parse(text.as_bytes()).map(|parent| parent.to_string());
        let later = GOOD.replacen("00", "01", 1);
        for good in [GOOD, &later, &format!("{later}-more")] {
            assert_eq!(parsed(good).as_deref(), Some(GOOD), "{good}");
        }
        for bad in [
            "",
            &GOOD[..54],
            &format!("{GOOD}-more"),
            &format!("{later}0"),
            &GOOD.to_uppercase(),
            &GOOD.replacen("00", "ff", 1),
            &GOOD.replace('-', "_"),
            &GOOD.replace("0a", "é"),
            &GOOD.replace("-01", "-0g"),
            &GOOD.replace(&GOOD[3..35], &"0".repeat(32)),
            &GOOD.replace(&GOOD[36..52], &"0".repeat(16)),
        ] {
            assert_eq!(parsed(bad), None, "{bad}");
        }
    }
}
