//! strftime formats, for reading. jiff's own reader takes `25` for a year, and each offset in one spelling only.

use jiff::{
    SignedDuration, Timestamp,
    civil::Weekday,
    fmt::strtime::{self, BrokenDownTime},
    tz::TimeZone,
};

use super::time_text::{nanoseconds, read_offset, split_digits};
use crate::schema::UtcTime;

#[derive(Clone, Debug, PartialEq)]
pub(super) struct TimeFormat {
    pub written: String,
    pieces: Vec<Piece>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Piece {
    Literal(char),
    /// Any number of them.
    Blanks,
    Number {
        directive: char,
        width: usize,
    },
    /// The name of a month, a weekday or a half of the day.
    Name(u8),
    Fraction,
    /// `%.f`, which may be left out.
    PointAndFraction,
    EpochSeconds,
    Offset,
    /// An offset, or a zone's name, which counts for nothing: its meaning differs from place to place.
    Zone,
    /// A directive that can only be written.
    Unreadable(char),
}

impl TimeFormat {
    /// A format that can read nothing is still one, since a signed snapshot may have it: see [`Self::flaw`].
    pub fn parse(written: &str) -> Result<Self, jiff::Error> {
        write_sample(written)?;
        let mut pieces = Vec::new();
        push_pieces(written, &mut pieces);
        // `%z` reads all of `GMT+0100`.
        pieces.dedup_by(|next, previous| {
            let is_one_offset = (*previous, *next) == (Piece::Zone, Piece::Offset);
            *previous = if is_one_offset { Piece::Offset } else { *previous };
            is_one_offset
        });
        Ok(Self { written: written.to_owned(), pieces })
    }

    /// What to change, if the format cannot even read a time that it wrote.
    pub fn flaw(&self) -> Option<String> {
        let sample = write_sample(&self.written).ok()?;
        let has = |directives: &str| {
            let is_one =
                |piece: &Piece| matches!(piece, Piece::Number { directive, .. } if directives.contains(*directive));
            self.pieces.iter().any(is_one)
        };
        let unreadable =
            self.pieces.iter().find_map(|piece| if let Piece::Unreadable(name) = piece { Some(name) } else { None });
        Some(match (unreadable, self.fields(&sample)) {
            _ if self.read(&sample).is_some() => return None,
            (Some(name), _) => format!("`%{name}` can only be written: spell it out, as in `%Y-%m-%d %H:%M:%S`"),
            _ if self.lacks_half_of_day() => "its hours go up to 12: add `%p`, or use `%H`".to_owned(),
            (_, None) => format!("its parts run together, as in \"{sample}\": put a separator between them"),
            _ if !has("YyGg") => "it has no year: add `%Y`, with `join` if the text has none".to_owned(),
            (_, Some(fields)) if fields.civil.to_date().is_err() => {
                "it names no day: add `%m` and `%d`, with `join` if the text has none".to_owned()
            }
            _ => "it skips a unit: a fraction needs `%S`, `%S` needs `%M`, and `%M` needs `%H`".to_owned(),
        })
    }

    pub fn read(&self, text: &str) -> Option<UtcTime> {
        let Fields { mut civil, century, short_year, epoch_seconds, offset, names_zone } = self.fields(text)?;
        if self.lacks_half_of_day() {
            return None;
        }
        if let Some((sign, seconds)) = epoch_seconds {
            let elapsed = SignedDuration::new(seconds, civil.subsec_nanosecond().unwrap_or(0));
            return UtcTime::since_epoch(elapsed.checked_mul(sign)?);
        }
        if let Some((century, year)) = century.zip(short_year) {
            civil.set_year(Some(century.checked_mul(100)?.checked_add(year)?)).ok()?;
        }
        UtcTime::from_local(civil.to_datetime().ok()?, offset.or((!names_zone).then_some(0))?)
    }

    fn lacks_half_of_day(&self) -> bool {
        self.pieces.iter().any(|piece| matches!(piece, Piece::Number { directive: 'I' | 'l', .. }))
            && !self.pieces.iter().any(|piece| matches!(piece, Piece::Name(b'p' | b'P')))
    }

    fn fields(&self, text: &str) -> Option<Fields> {
        let (mut fields, mut rest) = (Fields::default(), text);
        let starts_with_digit = |text: &str| text.as_bytes().first().is_some_and(u8::is_ascii_digit);
        let follows_digit =
            |rest: &str| text.as_bytes()[..text.len() - rest.len()].last().is_some_and(u8::is_ascii_digit);
        for piece in &self.pieces {
            rest = match *piece {
                Piece::Literal(wanted) => rest.strip_prefix(wanted)?,
                Piece::Blanks if follows_digit(rest) && starts_with_digit(rest) => return None,
                Piece::Blanks => rest.trim_ascii_start(),
                Piece::Number { directive, width } => {
                    let (start, is_year) = (rest.trim_ascii_start(), matches!(directive, 'Y' | 'G'));
                    let start = start.strip_prefix('+').filter(|_| is_year).unwrap_or(start);
                    let length = start.bytes().take(width).take_while(u8::is_ascii_digit).count();
                    // Where digits run together, only their count tells where a number ends.
                    if length < width && follows_digit(start) || length < 4 && is_year {
                        return None;
                    }
                    fields.set_number(directive, start[..length].parse().ok()?)?;
                    &start[length..]
                }
                Piece::Name(directive) => fields.read_name(directive, rest)?,
                Piece::Fraction => fields.read_fraction(rest)?,
                Piece::PointAndFraction => rest.strip_prefix('.').map_or(Some(rest), |on| fields.read_fraction(on))?,
                Piece::EpochSeconds => {
                    let start = rest.trim_ascii_start();
                    let (digits, after) = split_digits(start.strip_prefix(['+', '-']).unwrap_or(start));
                    fields.epoch_seconds = Some((if start.starts_with('-') { -1 } else { 1 }, digits.parse().ok()?));
                    after
                }
                Piece::Offset | Piece::Zone => match read_offset(rest.trim_ascii_start()) {
                    Some((offset, after)) => (*fields.offset.get_or_insert(offset) == offset).then_some(after)?,
                    None if *piece == Piece::Zone => {
                        fields.names_zone = true;
                        let is_in_name = |c: char| c.is_ascii_alphanumeric() || "/_+-".contains(c);
                        rest.strip_prefix(|c: char| c.is_ascii_alphabetic())?.trim_start_matches(is_in_name)
                    }
                    None => return None,
                },
                Piece::Unreadable(_) => return None,
            };
        }
        rest.is_empty().then_some(fields)
    }
}

/// Every number in the sample fills its width.
fn write_sample(format: &str) -> Result<String, jiff::Error> {
    strtime::format(format, &Timestamp::constant(1_763_937_346, 123_456_789).to_zoned_datetime(TimeZone::UTC))
}

fn push_pieces(format: &str, pieces: &mut Vec<Piece>) {
    let mut rest = format.chars();
    while let Some(next) = rest.next() {
        if next != '%' {
            pieces.push(if next.is_ascii_whitespace() { Piece::Blanks } else { Piece::Literal(next) });
            continue;
        }
        let start = rest.as_str();
        let after = start.trim_start_matches(|c: char| c.is_ascii_digit() || "_-^#:.".contains(c));
        let modifiers = &start[..start.len() - after.len()];
        rest = after.chars();
        let directive = rest.next().unwrap_or('%');
        let number = |usual: usize| Piece::Number { directive, width: modifiers.parse().unwrap_or(0).max(usual) };
        match directive {
            'D' => push_pieces("%m/%d/%y", pieces),
            'F' => push_pieces("%Y-%m-%d", pieces),
            'R' => push_pieces("%H:%M", pieces),
            'T' => push_pieces("%H:%M:%S", pieces),
            _ => pieces.push(match directive {
                '%' => Piece::Literal('%'),
                'n' | 't' => Piece::Blanks,
                'u' | 'w' => number(1),
                'C' | 'y' | 'g' | 'm' | 'd' | 'e' | 'U' | 'V' | 'W' | 'H' | 'k' | 'I' | 'l' | 'M' | 'S' => number(2),
                'j' => number(3),
                'Y' | 'G' => number(4),
                'A' | 'a' | 'B' | 'b' | 'h' | 'P' | 'p' => Piece::Name(directive as u8),
                'f' if modifiers.contains('.') => Piece::PointAndFraction,
                'f' | 'N' => Piece::Fraction,
                's' => Piece::EpochSeconds,
                'z' => Piece::Offset,
                'Z' | 'Q' => Piece::Zone,
                _ => Piece::Unreadable(directive),
            }),
        }
    }
}

/// What the pieces have read.
#[derive(Default)]
struct Fields {
    civil: BrokenDownTime,
    century: Option<i16>,
    short_year: Option<i16>,
    /// The sign stands apart, as a fraction shares it.
    epoch_seconds: Option<(i32, i64)>,
    offset: Option<i32>,
    names_zone: bool,
}

impl Fields {
    /// None if the number is out of range, as a leap second is.
    fn set_number(&mut self, directive: char, number: i16) -> Option<()> {
        let (civil, small) = (&mut self.civil, Some(i8::try_from(number).unwrap_or(i8::MAX)));
        // The window of POSIX: 69 is 1969, and 68 is 2068.
        let full_year = || (number < 100).then(|| number + if number < 69 { 2000 } else { 1900 });
        match directive {
            'Y' => civil.set_year(Some(number)),
            'G' => civil.set_iso_week_year(Some(number)),
            'C' => {
                self.century = Some(number);
                Ok(())
            }
            'y' => {
                self.short_year = Some(number);
                civil.set_year(Some(full_year()?))
            }
            'g' => civil.set_iso_week_year(Some(full_year()?)),
            'm' => civil.set_month(small),
            'd' | 'e' => civil.set_day(small),
            'j' => civil.set_day_of_year(Some(number)),
            'U' => civil.set_sunday_based_week(small),
            'V' => civil.set_iso_week(small),
            'W' => civil.set_monday_based_week(small),
            'u' => Weekday::from_monday_one_offset(small?).map(|day| civil.set_weekday(Some(day))),
            'w' => Weekday::from_sunday_zero_offset(small?).map(|day| civil.set_weekday(Some(day))),
            'I' | 'l' if !(1..=12).contains(&number) => return None,
            'H' | 'k' | 'I' | 'l' => civil.set_hour(small),
            'M' => civil.set_minute(small),
            _ => civil.set_second(small),
        }
        .ok()
    }

    fn read_name<'t>(&mut self, directive: u8, text: &'t str) -> Option<&'t str> {
        let (named, length) = BrokenDownTime::parse_prefix([b'%', directive], text).ok()?;
        match directive {
            b'A' | b'a' => self.civil.set_weekday(named.weekday()),
            b'P' | b'p' => self.civil.set_meridiem(named.meridiem()),
            _ => self.civil.set_month(named.month()).ok()?,
        }
        text.get(length..)
    }

    fn read_fraction<'t>(&mut self, text: &'t str) -> Option<&'t str> {
        let (digits, rest) = Some(split_digits(text)).filter(|(digits, _)| !digits.is_empty())?;
        self.civil.set_subsec_nanosecond(Some(nanoseconds(digits)?)).ok()?;
        Some(rest)
    }
}
