//! An entry with more headers than librdkafka reads back keeps the last of them inside one.

use super::{FORMAT, KEY, ORIGINALS, OWES_ROUTE, ROUTES, Stored, split};
use crate::record::{Header, MAX_HEADERS, Record};

const FOLDED: &str = "semroute.folded-headers";
/// More than the headers of ours that stand outside the fold.
const ROOM: usize = 32;

/// Lends `write` the entry in a form that can be read back.
pub(super) fn with_folded<T>(entry: &Stored<'_>, write: impl FnOnce(&Stored<'_>) -> T) -> T {
    if entry.original_headers.len() + entry.own_headers.len() <= MAX_HEADERS {
        return write(entry);
    }
    let (kept, rest) = entry.original_headers.split_at(entry.original_headers.len().min(MAX_HEADERS - ROOM));
    let mut folded = Vec::new();
    for part in rest.iter().chain(entry.own_headers).flat_map(|header| [Some(&*header.name), header.value.as_deref()]) {
        folded.extend(part.map_or(-1, |part| part.len() as i32).to_be_bytes());
        folded.extend(part.unwrap_or_default());
    }
    // The small ones are repeated outside, for people and other programs.
    let is_repeated =
        |header: &&Header<'_>| ![FORMAT, KEY, ORIGINALS, OWES_ROUTE, ROUTES].iter().any(|name| header.is(name));
    let mut own = vec![Header { name: FOLDED.as_bytes().into(), value: Some(folded.into()) }];
    own.extend(entry.own_headers.iter().filter(is_repeated).map(Header::borrowed));
    own.extend([Header::text(FORMAT, "2"), Header::text(ORIGINALS, kept.len().to_string())]);
    write(&Stored { original_headers: kept, own_headers: &own, ..*entry })
}

/// Lends `read` a record of a holding topic as it was before any folding.
pub fn with_unfolded<T>(stored: &Record<'_>, read: impl FnOnce(&Record<'_>) -> T) -> T {
    match unfold(stored.headers) {
        Some(headers) => read(&Record { headers: &headers, ..*stored }),
        None => read(stored),
    }
}

/// None if there is no fold, or a damaged one, which `Entry::read` then reports.
fn unfold<'h>(headers: &'h [Header<'h>]) -> Option<Vec<Header<'h>>> {
    let (kept, own) = split(headers)?;
    let mut folded = own.first().filter(|first| *first.name == *FOLDED.as_bytes())?.value.as_deref()?;
    let mut headers: Vec<_> = kept.iter().map(Header::borrowed).collect();
    while !folded.is_empty() && headers.len() < 10 * MAX_HEADERS {
        let (name, value) = (take_part(&mut folded)??, take_part(&mut folded)?);
        headers.push(Header { name: name.into(), value: value.map(Into::into) });
    }
    folded.is_empty().then_some(headers)
}

/// The inner None is a null.
fn take_part<'f>(folded: &mut &'f [u8]) -> Option<Option<&'f [u8]>> {
    let (length, rest) = folded.split_first_chunk()?;
    *folded = rest;
    match i32::from_be_bytes(*length) {
        -1 => Some(None),
        length => folded.split_off(..usize::try_from(length).ok()?).map(Some),
    }
}
