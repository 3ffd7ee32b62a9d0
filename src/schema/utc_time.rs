//! Instants up to the end of the year 9999.

use std::fmt;

use jiff::{
    SignedDuration, Timestamp, civil,
    fmt::{StdIoWrite, temporal::DateTimePrinter},
    tz::Offset,
};

/// An instant, as a clock in UTC shows it. jiff's `Timestamp` ends a day before `9999-12-31T23:59:59Z`, which databases
/// write for "never".
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct UtcTime(civil::DateTime);

impl UtcTime {
    /// The instant so long after the start of 1970.
    pub fn since_epoch(elapsed: SignedDuration) -> Option<Self> {
        match Timestamp::from_duration(elapsed) {
            Ok(instant) => Some(Self(Offset::UTC.to_datetime(instant))),
            Err(_) => civil::date(1970, 1, 1).at(0, 0, 0, 0).checked_add(elapsed).ok().map(Self),
        }
    }

    /// The instant at which a clock that is `offset` seconds ahead of UTC shows `local`.
    pub fn from_local(local: civil::DateTime, offset: i32) -> Option<Self> {
        match offset {
            0 => Some(Self(local)),
            _ => local.checked_sub(SignedDuration::from_secs(offset.into())).ok().map(Self),
        }
    }

    /// How long after the start of 1970 it is.
    pub fn elapsed(self) -> SignedDuration {
        self.0.duration_since(civil::date(1970, 1, 1).at(0, 0, 0, 0))
    }

    pub fn clock(self) -> civil::DateTime {
        self.0
    }

    /// Appends what `Display` writes.
    pub fn push_to(self, out: &mut Vec<u8>) {
        DateTimePrinter::new().print_datetime(&self.0, &mut *out).expect("a vector takes any bytes");
        out.push(b'Z');
    }
}

impl fmt::Display for UtcTime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // Written in one piece, so that `to_string` allocates once.
        let mut buffer = [b'Z'; 40];
        let mut unused = &mut buffer[..];
        DateTimePrinter::new().print_datetime(&self.0, StdIoWrite(&mut unused)).map_err(|_| fmt::Error)?;
        let spare = unused.len() - 1;
        f.write_str(str::from_utf8(&buffer[..buffer.len() - spare]).map_err(|_| fmt::Error)?)
    }
}

#[cfg(test)]
impl std::str::FromStr for UtcTime {
    type Err = jiff::Error;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        text.trim_end_matches('Z').parse().map(Self)
    }
}
