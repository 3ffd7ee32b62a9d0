//! How much may be made of one record: in headers, and in memory.

use std::{borrow::Cow, cell::Cell};

use super::Output;
use crate::{
    ids::{Finding, Reason},
    policy::Route,
    record::{Header, MAX_HEADERS, Record, held::KnownRoute},
};

/// On what `decide` allocates for a record, and on its elements times its headers.
pub const MAX_BYTES_MADE: usize = 128 << 20;
/// Leaves room for ours, on a routed copy or an entry.
const MAX_INPUT_HEADERS: usize = MAX_HEADERS - 50;
/// Leaves room for `semroute.timestamp`, which the writer may add.
const MAX_COPY_HEADERS: usize = MAX_HEADERS - 1;
/// They have a budget of their own, or `explain` would refuse what `run` routes.
const MAX_ROUTE_STEPS: usize = 50_000;
const ALLOCATION_OVERHEAD: usize = 16;

/// What has been allocated for one record's decisions. Bytes that are borrowed cost nothing.
#[derive(Default)]
pub(super) struct Budget {
    spent: Cell<usize>,
    route_steps: Cell<usize>,
}

impl Budget {
    #[inline]
    pub fn spend(&self, bytes: usize) {
        self.spent.set(self.spent.get().saturating_add(bytes));
    }

    #[inline]
    pub fn check(&self) -> Result<(), Finding> {
        if self.spent.get() <= MAX_BYTES_MADE { Ok(()) } else { Err(overspent()) }
    }

    /// For a thing that is still growing. It is spent only if it no longer fits.
    #[inline]
    pub fn check_room_for(&self, bytes: usize) -> Result<(), Finding> {
        if self.spent.get().saturating_add(bytes) > MAX_BYTES_MADE {
            self.spend(bytes);
        }
        self.check()
    }

    /// Whether another route's step may be told.
    pub fn take_route_step(&self) -> bool {
        self.route_steps.replace(self.route_steps.get() + 1) < MAX_ROUTE_STEPS
    }
}

#[cold]
fn overspent() -> Finding {
    Reason::EventTooLarge
        .because(format!("The record's events and their copies for all routes would take more than {} MiB", MAX_BYTES_MADE >> 20))
        .mended_by("Have the producer send smaller records. Or give it fewer routes, or shorter bound keys and attributes, and redrive.")
}

pub(super) fn allocated(bytes: usize) -> usize {
    bytes + ALLOCATION_OVERHEAD
}

#[inline]
fn owned(bytes: Option<&Cow<'_, [u8]>>) -> usize {
    if let Some(Cow::Owned(bytes)) = bytes { allocated(bytes.len()) } else { 0 }
}

#[inline]
pub(super) fn cost_of_headers(headers: &Vec<Header<'_>>) -> usize {
    let bytes = headers.iter().map(|header| owned(Some(&header.name)) + owned(header.value.as_ref()));
    allocated(headers.capacity() * size_of::<Header<'_>>()) + bytes.sum::<usize>()
}

#[inline]
pub(super) fn cost_of_output(Output { key, message, .. }: &Output<'_>) -> usize {
    size_of::<Output<'_>>() + owned(key.as_ref()) + owned(message.value.as_ref()) + cost_of_headers(&message.headers)
}

pub(super) fn cost_of_route(KnownRoute { name, topic, takes }: &KnownRoute) -> usize {
    size_of::<KnownRoute>()
        + [name].into_iter().chain(topic).chain(takes).map(|text| allocated(text.len())).sum::<usize>()
}

#[inline]
pub(super) fn check_input_headers(record: &Record<'_>) -> Result<(), Finding> {
    if record.headers.len() <= MAX_INPUT_HEADERS { Ok(()) } else { Err(too_many_headers(record.headers.len())) }
}

#[cold]
fn too_many_headers(count: usize) -> Finding {
    // Past what librdkafka reads, the router sees only a broken block of headers.
    let reason = if count > MAX_HEADERS { Reason::EventMalformed } else { Reason::EventTooLarge };
    reason
        .because(format!("The record has {count} headers, and the limit is {MAX_INPUT_HEADERS}"))
        .mended_by("Have the producer send fewer headers.")
}

#[inline]
pub(super) fn check_copy_headers(
    input: &Record<'_>,
    Output { route, message, .. }: &Output<'_>,
) -> Result<(), Finding> {
    let count = message.headers.len() + if message.keeps_headers { input.headers.len() } else { 0 };
    if count <= MAX_COPY_HEADERS { Ok(()) } else { Err(copy_has_too_many_headers(route, count)) }
}

#[cold]
fn copy_has_too_many_headers(route: &Route, count: usize) -> Finding {
    Reason::EventTooLarge
        .because(format!(
            "The copy for route `{}` would have {count} headers, and the limit is {MAX_COPY_HEADERS}",
            route.name
        ))
        .mended_by(
            "Have the producer send fewer attributes and headers. Or give the route `mode: structured`, and redrive.",
        )
}

/// Each element is written with the record's key and headers, whether it is routed or held.
pub(super) fn check_elements(record: &Record<'_>, elements: usize) -> Result<(), Finding> {
    let each = Record { value: None, ..*record }.footprint();
    if each.saturating_mul(elements) <= MAX_BYTES_MADE {
        return Ok(());
    }
    let cause = format!(
        "Each of the record's {elements} elements would carry its key and headers, which count as {each} bytes, and the limit for all is {} MiB",
        MAX_BYTES_MADE >> 20
    );
    Err(Reason::EventTooLarge
        .because(cause)
        .mended_by("Have the producer send fewer elements in a record, or smaller headers."))
}
