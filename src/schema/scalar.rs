//! Binary formats' scalars as values, and values as JSON.

use jiff::{SignedDuration, civil};
use num_bigint::BigInt;

use super::{UtcTime, Value};

/// Turning a longer number into digits takes quadratic time.
const MAX_DECIMAL_BYTES: usize = 512;
pub const MAX_SCALE: i64 = 1000;

pub fn integer(number: impl itoa::Integer) -> Value<'static> {
    Value::Number(itoa::Buffer::new().format(number).to_owned().into())
}

/// The shortest digits that read back as this number. JSON has no spelling for the others, so they are text.
pub fn float<F: Copy + Into<f64> + serde::Serialize>(number: F) -> Value<'static> {
    match number.into() {
        f64::INFINITY => Value::Text("Infinity".into()),
        f64::NEG_INFINITY => Value::Text("-Infinity".into()),
        wide if wide.is_nan() => Value::Text("NaN".into()),
        _ => Value::Number(serde_json::to_string(&number).unwrap_or_default().into()),
    }
}

/// A big-endian two's complement integer, divided by ten to the power of `scale`. None if either is outlandish.
pub fn decimal(unscaled: &[u8], scale: i64) -> Option<Value<'static>> {
    if unscaled.len() > MAX_DECIMAL_BYTES || !(-MAX_SCALE..=MAX_SCALE).contains(&scale) {
        return None;
    }
    let mut digits = BigInt::from_signed_bytes_be(unscaled).to_string();
    let places = scale.unsigned_abs() as usize;
    if scale > 0 {
        let sign = usize::from(digits.starts_with('-'));
        digits.insert_str(sign, &"0".repeat((places + 1).saturating_sub(digits.len() - sign)));
        digits.insert(digits.len() - places, '.');
    } else if digits != "0" {
        digits.push_str(&"0".repeat(places));
    }
    Some(Value::Number(digits.into()))
}

/// The instant so long after 1970.
pub fn instant(since_epoch: SignedDuration) -> Option<Value<'static>> {
    UtcTime::since_epoch(since_epoch).map(Value::Time)
}

pub fn wall_clock(since_epoch: SignedDuration) -> Option<civil::DateTime> {
    UtcTime::since_epoch(since_epoch).map(UtcTime::clock)
}

pub fn uuid(bytes: &[u8; 16]) -> String {
    [&bytes[..4], &bytes[4..6], &bytes[6..8], &bytes[8..10], &bytes[10..]].map(hex::encode).join("-")
}

pub fn parse_uuid(text: &str) -> Option<[u8; 16]> {
    hex::decode(text.replace('-', "")).ok()?.try_into().ok()
}

pub fn write_string(text: &str, out: &mut String) {
    if text.bytes().any(|byte| matches!(byte, b'"' | b'\\' | 0..0x20)) {
        out.push_str(&serde_json::Value::from(text).to_string());
    } else {
        out.extend(["\"", text, "\""]);
    }
}

pub fn write_json(value: Option<&Value<'_>>, out: &mut String) {
    match value {
        None => out.push_str("null"),
        Some(Value::Bool(truth)) => out.push_str(if *truth { "true" } else { "false" }),
        Some(Value::Number(json) | Value::Json(json)) => out.push_str(json),
        Some(text) => write_string(&text.as_text().unwrap_or_default(), out),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_decimal_keeps_its_scale() {
        for (unscaled, scale, digits) in [
            (&[0x07, 0xc6][..], 2, "19.90"),
            (&[0xf8, 0x31], 2, "-19.99"),
            (&[0xff], 3, "-0.001"),
            (&[], 2, "0.00"),
            (&[5], -2, "500"),
        ] {
            assert_eq!(decimal(unscaled, scale), Some(Value::Number(digits.into())));
        }
    }

    #[test]
    fn the_end_of_time_is_still_a_time() {
        let never = instant(SignedDuration::from_secs(253_402_300_799));
        assert_eq!(never, Some(Value::Time("9999-12-31T23:59:59Z".parse().unwrap())));
        assert_eq!(instant(SignedDuration::from_secs(253_402_300_800)), None);
    }
}
