//! Numbers as they were written, with no rounding.

use std::{borrow::Cow, cmp::Ordering, fmt};

/// `digits` times ten to the power of `exponent`. Each number has one form.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Decimal {
    negative: bool,
    /// With no zero at either end, and so empty for zero.
    digits: String,
    exponent: i64,
}

/// A short exponent must not become a huge text.
const MAX_PLAIN_DIGITS: u64 = 1000;

impl Decimal {
    /// Reads a number in JSON's syntax.
    pub fn parse(text: &str) -> Option<Self> {
        let (negative, unsigned) = text.strip_prefix('-').map_or((false, text), |rest| (true, rest));
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, "0"));
        if whole.is_empty() || fraction.is_empty() || whole.len() > 1 && whole.starts_with('0') {
            return None;
        }
        Self::from_parts(negative, whole, fraction, exponent)
    }

    /// Reads a decimal number in YAML 1.2's syntax, which adds `+1`, `007`, `1.` and `.5` to JSON's.
    pub fn parse_yaml(text: &str) -> Option<Self> {
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        if whole.is_empty() && fraction.is_empty() {
            return None;
        }
        Self::from_parts(text.starts_with('-'), whole, fraction, exponent)
    }

    #[inline]
    fn from_parts(negative: bool, whole: &str, fraction: &str, exponent: &str) -> Option<Self> {
        let is_digits = |part: &str| part.bytes().all(|byte| byte.is_ascii_digit());
        if !is_digits(whole) || !is_digits(fraction) {
            return None;
        }
        let exponent = i64::from(exponent.parse::<i32>().ok()?) - fraction.len() as i64;
        let all = [whole, fraction].concat();
        let significant = all.trim_end_matches('0');
        Some(match significant.trim_start_matches('0') {
            "" => Self::default(),
            digits => Self {
                negative,
                digits: digits.to_owned(),
                exponent: exponent + (all.len() - significant.len()) as i64,
            },
        })
    }

    /// Times ten to this power.
    pub fn scaled(self, power: i32) -> Self {
        if self.digits.is_empty() { self } else { Self { exponent: self.exponent + i64::from(power), ..self } }
    }

    pub fn is_integer(&self) -> bool {
        self.exponent >= 0
    }

    pub fn to_integer<T: std::str::FromStr>(&self) -> Option<T> {
        self.plain()?.parse().ok()
    }

    /// With no exponent and no needless zero, unless that would be very long.
    pub fn plain(&self) -> Option<String> {
        if self.exponent.unsigned_abs() > MAX_PLAIN_DIGITS {
            return None;
        }
        let (sign, digits, places) =
            (if self.negative { "-" } else { "" }, &self.digits, self.exponent.unsigned_abs() as usize);
        Some(match digits.len().saturating_sub(places) {
            _ if digits.is_empty() => "0".to_owned(),
            _ if self.is_integer() => format!("{sign}{digits}{}", "0".repeat(places)),
            0 => format!("{sign}0.{digits:0>places$}"),
            point => format!("{sign}{}.{}", &digits[..point], &digits[point..]),
        })
    }

    /// The numbers one unit below and above it, in the decimal place after its last digit.
    pub(super) fn neighbours(&self, finer_places: usize) -> [Self; 2] {
        let sign = if self.negative { "-" } else { "" };
        let whole: num_bigint::BigInt =
            format!("{sign}0{}{}", self.digits, "0".repeat(finer_places)).parse().expect("digits");
        let exponent = self.exponent - finer_places as i64;
        [-1, 1].map(|step| Self::parse(&format!("{}e{exponent}", &whole + step)).unwrap_or_default())
    }

    fn magnitude(&self) -> (bool, i64, &str) {
        (!self.digits.is_empty(), self.exponent + self.digits.len() as i64, &self.digits)
    }
}

/// Whether two spellings, in JSON or YAML, are exactly the same number, however many digits they have.
pub fn same_number(a: &str, b: &str) -> bool {
    Decimal::parse_yaml(a).is_some_and(|a| Some(a) == Decimal::parse_yaml(b))
}

/// Text that can mean only one number, in JSON's syntax and with its fraction as written: `+007.50` gives `7.50`.
/// Groups of digits and other bases are not read, since `1,234` is two numbers.
pub(super) fn json_spelling(text: &str) -> Option<Cow<'_, str>> {
    if Decimal::parse(text).is_some() {
        return Some(text.into());
    }
    let text = text.trim();
    let unsigned = text.strip_prefix(['+', '-', '−']).unwrap_or(text);
    let sign = if text.starts_with(['-', '−']) { "-" } else { "" };
    let (mantissa, exponent) = unsigned.split_at(unsigned.find(['e', 'E']).unwrap_or(unsigned.len()));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    if whole.is_empty() && fraction.is_empty() || !whole.bytes().all(|byte| byte.is_ascii_digit()) {
        return None;
    }
    let whole = Some(whole.trim_start_matches('0')).filter(|digits| !digits.is_empty()).unwrap_or("0");
    let spelling = [sign, whole, if fraction.is_empty() { "" } else { "." }, fraction, exponent].concat();
    Decimal::parse(&spelling).map(|_| spelling.into())
}

impl From<&serde_json::Number> for Decimal {
    fn from(number: &serde_json::Number) -> Self {
        Self::parse(&number.to_string()).expect("a JSON number is in JSON's syntax")
    }
}

impl Ord for Decimal {
    fn cmp(&self, other: &Self) -> Ordering {
        match (self.negative, other.negative) {
            (false, false) => self.magnitude().cmp(&other.magnitude()),
            (true, true) => other.magnitude().cmp(&self.magnitude()),
            (negative, other_negative) => other_negative.cmp(&negative),
        }
    }
}

impl PartialOrd for Decimal {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl fmt::Display for Decimal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.plain() {
            Some(plain) => f.write_str(&plain),
            None => write!(f, "{}{}e{}", if self.negative { "-" } else { "" }, self.digits, self.exponent),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_spelling_of_a_number_has_one_form() {
        for (written, plain) in [
            ("19.90", "19.9"),
            ("1990e-2", "19.9"),
            ("-0.0", "0"),
            ("5E-4", "0.0005"),
            ("1.2e+3", "1200"),
            ("-0.50", "-0.5"),
        ] {
            assert_eq!(Decimal::parse(written).unwrap().to_string(), plain);
        }
        for no_number in ["", "007", "+1", "1.", ".5", "1e", "1_0", "NaN", " 1"] {
            assert_eq!(Decimal::parse(no_number), None, "{no_number}");
        }
        assert_eq!(Decimal::parse("1e999999999").unwrap().plain(), None);
    }

    #[test]
    fn order_is_exact_where_floats_are_not() {
        let ascending = ["-10", "-9.5", "-0.01", "0", "1e-30", "0.1", "9007199254740992", "9007199254740993", "1e30"];
        assert!(ascending.map(|text| Decimal::parse(text).unwrap()).is_sorted_by(|a, b| a < b));
    }
}
