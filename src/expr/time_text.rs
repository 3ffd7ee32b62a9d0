//! Times in text that need no format: RFC 3339, the rest of ISO 8601, and offsets however they are spelt.

use jiff::civil;

use crate::schema::UtcTime;

const NAMES_OF_UTC: [&str; 4] = ["UTC", "GMT", "UT", "Etc/UTC"];

/// Whether the text is a `date-time` of RFC 3339, to the letter.
pub fn is_rfc_3339(text: &str) -> bool {
    Rfc3339::parse(text).is_some()
}

/// A date, a time of day and an offset. None for a leap second or a fraction of a nanosecond, which would be lost.
pub(super) fn parse_timestamp(text: &str) -> Option<UtcTime> {
    let (local, offset) = match Rfc3339::parse(text) {
        Some(Rfc3339 { is_leap_second: true, .. }) => return None,
        Some(Rfc3339 { whole, fraction, offset, .. }) => (with_fraction(whole, fraction)?, offset),
        None => parse_iso_8601(text.trim())?,
    };
    UtcTime::from_local(local, offset)
}

struct Rfc3339<'t> {
    whole: civil::DateTime,
    is_leap_second: bool,
    fraction: &'t str,
    offset: i32,
}

impl<'t> Rfc3339<'t> {
    fn parse(text: &'t str) -> Option<Self> {
        let (head, rest) = text.split_at_checked(19)?;
        let [c1, c2, y1, y2, b'-', m1, m2, b'-', d1, d2, b'T' | b't', h1, h2, b':', n1, n2, b':', s1, s2] =
            *head.as_bytes()
        else {
            return None;
        };
        let (fraction, zone) = match rest.strip_prefix('.') {
            Some(rest) => Some(split_digits(rest)).filter(|(digits, _)| !digits.is_empty())?,
            None => ("", rest),
        };
        let offset = match *zone.as_bytes() {
            [b'Z' | b'z'] => 0,
            [b'+' | b'-', _, _, b':', _, _] => numeric_offset(zone).filter(|(_, rest)| rest.is_empty())?.0,
            _ => return None,
        };
        let year = i16::from(pair(c1, c2)?) * 100 + i16::from(pair(y1, y2)?);
        let (hour, minute, second) = (pair(h1, h2)?, pair(n1, n2)?, pair(s1, s2)?);
        let minute_in_utc = || (i32::from(hour) * 60 + i32::from(minute) - offset / 60).rem_euclid(24 * 60);
        let is_leap_second = second == 60 && minute_in_utc() == 24 * 60 - 1;
        let second = second - i8::from(is_leap_second);
        let whole = civil::DateTime::new(year, pair(m1, m2)?, pair(d1, d2)?, hour, minute, second, 0).ok()?;
        Some(Self { whole, is_leap_second, fraction, offset })
    }
}

fn parse_iso_8601(text: &str) -> Option<(civil::DateTime, i32)> {
    let (date, rest) = text.split_once(['T', 't', ' '])?;
    let (clock, rest) = rest.split_at(rest.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b':')).count());
    let (fraction, zone) = rest.strip_prefix(['.', ',']).map_or(("", rest), split_digits);
    let digits = clock.replace(':', "");
    let (seconds, has_point) = (digits.get(4..6), zone.len() < rest.len());
    // jiff would quietly take a leap second for the second before it.
    if clock.is_empty() || seconds == Some("60") || seconds.is_none() && has_point {
        return None;
    }
    let whole = text[..date.len() + 1 + clock.len()].parse().ok()?;
    let zone = zone.trim_start();
    let (offset, name) = read_offset(zone)?;
    // Beside an offset, a zone's name adds nothing: Java writes `+01:00[Europe/Paris]`, and Go `+0100 CET`.
    let name = name.trim_start();
    let adds_nothing = name.is_empty()
        || name.starts_with('[') && name.ends_with(']')
        || numeric_offset(zone).is_some() && is_abbreviation_at(name, offset);
    adds_nothing.then_some((with_fraction(whole, fraction)?, offset))
}

fn is_abbreviation_at(name: &str, offset: i32) -> bool {
    match read_offset(name) {
        Some(named) => named == (offset, ""),
        None => (3..=5).contains(&name.len()) && name.bytes().all(|byte| byte.is_ascii_uppercase()),
    }
}

fn with_fraction(whole: civil::DateTime, digits: &str) -> Option<civil::DateTime> {
    let time = civil::Time::new(whole.hour(), whole.minute(), whole.second(), nanoseconds(digits)?).ok()?;
    Some(whole.date().to_datetime(time))
}

/// The digits after a second's point. None if they are finer than a nanosecond.
pub(super) fn nanoseconds(digits: &str) -> Option<i32> {
    let digits = digits.trim_end_matches('0');
    let unit = 10i32.pow(9usize.checked_sub(digits.len())? as u32);
    Some(digits.bytes().fold(0, |count, digit| count * 10 + i32::from(digit - b'0')) * unit)
}

/// The offset at the start of the text in seconds, and the rest: `Z`, `UTC`, `+01`, `+0100`, `+01:00`, `GMT+1`.
/// Other names are no offsets, since `CST` and `IST` each stand for three zones.
pub(super) fn read_offset(text: &str) -> Option<(i32, &str)> {
    let after_word = |name: &str| {
        let (word, rest) = text.split_at_checked(name.len())?;
        (word.eq_ignore_ascii_case(name) && !rest.starts_with(char::is_alphabetic)).then_some(rest)
    };
    let named = || NAMES_OF_UTC.into_iter().find_map(after_word).map(|rest| numeric_offset(rest).unwrap_or((0, rest)));
    numeric_offset(text).or_else(|| Some((0, after_word("Z")?))).or_else(named)
}

fn numeric_offset(text: &str) -> Option<(i32, &str)> {
    // ISO 8601 prefers the minus sign of typography.
    let (digits, mut rest) = split_digits(text.strip_prefix(['+', '-', '−'])?);
    let mut parts = match digits.len() {
        1 | 2 => [digits, "0", "0"],
        4 => [&digits[..2], &digits[2..], "0"],
        6 => [&digits[..2], &digits[2..4], &digits[4..]],
        _ => return None,
    };
    for part in parts[1..].iter_mut().filter(|_| digits.len() <= 2) {
        match rest.strip_prefix(':').map(split_digits) {
            Some((two, after)) if two.len() == 2 => (*part, rest) = (two, after),
            _ => break,
        }
    }
    let below = |part: &str, limit| part.parse::<i32>().ok().filter(|number| *number < limit);
    let seconds = below(parts[0], 24)? * 3600 + below(parts[1], 60)? * 60 + below(parts[2], 60)?;
    Some((if text.starts_with('+') { seconds } else { -seconds }, rest))
}

/// The digits at the start of the text, and the rest.
pub(super) fn split_digits(text: &str) -> (&str, &str) {
    text.split_at(text.bytes().take_while(u8::is_ascii_digit).count())
}

fn pair(tens: u8, ones: u8) -> Option<i8> {
    (tens.is_ascii_digit() && ones.is_ascii_digit()).then(|| ((tens - b'0') * 10 + (ones - b'0')) as i8)
}
