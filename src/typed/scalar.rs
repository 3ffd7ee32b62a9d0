//! Converted values as the scalars of a binary format. What would be rounded does not fit.

use num_bigint::BigInt;

use crate::{
    expr::{Decimal, PropertyType, push_json, shown, text_of},
    ids::{Invalid, invalid},
    schema::{UtcTime, Value},
};

/// Our own reader takes a decimal of this many digits, and so triggers do.
pub const MAX_PRECISION: u16 = 1000;

/// What both formats write a property as.
pub(super) enum Scalar<'v> {
    Text(std::borrow::Cow<'v, str>),
    Integer(i64),
    Double(f64),
    Boolean(bool),
    Time(UtcTime),
}

impl<'v> Scalar<'v> {
    /// Of a value that has been converted to this type. A `decimal` is its digits, and a `json` its text.
    pub fn of(property_type: PropertyType, value: Value<'v>) -> Result<Self, Invalid> {
        Ok(match (property_type, value) {
            (PropertyType::Json, value) => {
                let mut json = Vec::new();
                push_json(&mut json, &value);
                Self::Text(String::from_utf8(json).map_err(Invalid::new)?.into())
            }
            (PropertyType::Integer, ref whole @ Value::Number(ref digits)) => {
                Self::Integer(digits.parse().map_err(|_| invalid!("{} needs more than 64 bits", shown(whole)))?)
            }
            (PropertyType::Number, ref number @ Value::Number(ref digits)) => Self::Double(
                double(digits)
                    .ok_or_else(|| invalid!("a double would round {}, as a `decimal` would not", shown(number)))?,
            ),
            (_, Value::Bool(truth)) => Self::Boolean(truth),
            (_, Value::Time(instant)) => Self::Time(instant),
            (_, text) => Self::Text(text_of(text)),
        })
    }
}

/// The double that gives these digits back, when it is printed with as many or with the fewest that it needs.
fn double(digits: &str) -> Option<f64> {
    let near = digits.parse().ok().filter(|near: &f64| near.is_finite())?;
    let (mantissa, exponent) = digits.split_once(['e', 'E']).unwrap_or((digits, ""));
    if exponent.is_empty() && mantissa.len() <= f64::DIGITS as usize {
        return Some(near);
    }
    let significant = mantissa.trim_matches(['-', '0', '.']).bytes().filter(u8::is_ascii_digit).count();
    // No double has more than 767 digits.
    let (written, places) = (Decimal::parse(digits)?, significant.clamp(1, 800) - 1);
    let is_written = |printed: String| Decimal::parse(&printed).as_ref() == Some(&written);
    (is_written(format!("{near:e}")) || is_written(format!("{near:.places$e}"))).then_some(near)
}

/// A decimal's plain digits times ten to the power of `scale`, as big-endian two's complement.
pub(super) fn unscaled(digits: &str, precision: u16, scale: u16) -> Result<Vec<u8>, Invalid> {
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let (places, number) = (usize::from(scale), || shown(&Value::Number(digits.into())));
    if fraction.len() > places {
        return Err(invalid!("{} has more digits after the point than its `scale` of {scale}", number()));
    }
    if whole.trim_start_matches(['-', '0']).len() + places > usize::from(precision) {
        return Err(invalid!("{} is too large for its `precision` of {precision} and `scale` of {scale}", number()));
    }
    Ok(format!("{whole}{fraction:0<places$}").parse::<BigInt>().map_err(Invalid::new)?.to_signed_bytes_be())
}

pub(super) fn push_varint(out: &mut Vec<u8>, number: u64) {
    prost::encoding::encode_varint(number, out);
}

/// Puts a varint at `start`, before what it counts or measures.
pub(super) fn insert_varint(out: &mut Vec<u8>, start: usize, number: u64) {
    let end = out.len();
    push_varint(out, number);
    let length = out.len() - end;
    out[start..].rotate_right(length);
}
