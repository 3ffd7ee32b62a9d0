//! Conversions to and from the C types of librdkafka's calls.

use std::{
    ffi::{CStr, CString, c_char, c_int},
    time::Duration,
};

pub(super) fn millis(wait: Duration) -> c_int {
    wait.as_millis().try_into().unwrap_or(c_int::MAX)
}

/// A NUL has no place in a name or a property, and is replaced so that it cannot cut one short.
pub(super) fn c_string(text: &str) -> CString {
    CString::new(text.replace('\0', "\u{fffd}")).expect("no NUL is left")
}

/// `raw` is null, or a NUL-terminated string.
pub(super) unsafe fn text(raw: *const c_char) -> String {
    // SAFETY: as the caller promises.
    if raw.is_null() { String::new() } else { unsafe { CStr::from_ptr(raw) }.to_string_lossy().into_owned() }
}

/// `first` is null, or points at `count` items that live for `'a`.
pub(super) unsafe fn slice<'a, T>(first: *const T, count: usize) -> &'a [T] {
    // SAFETY: as the caller promises.
    if first.is_null() { &[] } else { unsafe { std::slice::from_raw_parts(first, count) } }
}
