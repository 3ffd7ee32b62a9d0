//! Numbers as YAML 1.2 spells them, and whether JSON can carry them unchanged.

use serde_json::Number;

use crate::{
    expr::{Decimal, same_number},
    ids::{Invalid, excerpt, invalid},
};

/// RFC 8785 writes numbers as doubles, which hold every integer up to here.
const MAX_EXACT: u64 = (1 << 53) - 1;

fn with_radix(text: &str) -> Option<u64> {
    let (digits, radix) =
        text.strip_prefix("0x").map(|hex| (hex, 16)).or(text.strip_prefix("0o").map(|oct| (oct, 8)))?;
    u64::from_str_radix(digits, radix).ok().filter(|_| !digits.starts_with('+'))
}

/// The JSON number nearest to a plain scalar, if it spells one.
pub fn nearest(text: &str) -> Option<Number> {
    if let Some(number) = with_radix(text) {
        return Some(number.into());
    }
    Decimal::parse_yaml(text)?;
    (text.parse::<u64>().map(Number::from).ok())
        .or_else(|| text.parse::<i64>().map(Number::from).ok())
        .or_else(|| Number::from_f64(text.parse().ok()?))
}

/// The number that a plain scalar spells, or why it would not survive. None if it is no number.
pub fn read(text: &str) -> Option<Result<Number, Invalid>> {
    let refuse = |why: &str| Some(Err(invalid!("`{}` {why}: put it in quotes if it is text", excerpt(text))));
    let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
    if matches!(unsigned, ".inf" | ".Inf" | ".INF" | ".nan" | ".NaN" | ".NAN") {
        return refuse("is a number that JSON cannot hold");
    }
    let Some(number) = nearest(text) else {
        return Decimal::parse_yaml(text).and_then(|_| refuse("is too large a number"));
    };
    if number.as_f64().is_none_or(|value| value.abs() > MAX_EXACT as f64) {
        return refuse("lies beyond 2^53, where JSON numbers are rounded");
    }
    if matches!(unsigned.as_bytes(), [b'0', b'0'..=b'9', ..]) {
        return refuse("would lose its leading zero as a number");
    }
    if with_radix(text).is_none() && !same_number(text, &number.to_string()) {
        return refuse("has more digits than a JSON number keeps");
    }
    Some(Ok(number))
}

/// Whether a number is spelled as JSON allows.
pub fn is_json(text: &str) -> bool {
    serde_json::from_str::<serde::de::IgnoredAny>(text).is_ok()
}
