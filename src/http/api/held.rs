//! What the quarantine and the dead-letter topic hold: entry by entry, and grouped by cause.

mod blocked;
mod filter;
mod mending;
mod sample;
mod scan;
mod scanner;
mod withheld;

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

pub use self::scanner::Scanner;
use self::{
    filter::Selection,
    sample::Sample,
    scan::{Group, Listed, Scan},
};
use super::{Answer, Call, Operation, WorkQueue, page::Page};
use crate::{
    config::Role,
    holding::{HoldingTopic, Standing, Summary},
};

pub fn operations() -> Vec<Operation> {
    let quarantine = [
        Operation::get("/v1/quarantine", "listQuarantine", "List the held events, without their payloads", held_events),
        Operation::get(
            "/v1/quarantine/causes",
            "listCauses",
            "Group the held events by cause, the largest first",
            |call, selection| causes(call, HoldingTopic::Quarantine, selection),
        ),
        Operation::get(
            "/v1/quarantine/keys",
            "listBlockedKeys",
            "List the keys that a held event blocks, the longest queue first",
            blocked::blocked_keys,
        ),
    ];
    let dead_letters = [
        Operation::get(
            "/v1/dead-letters",
            "listDeadLetters",
            "List the dead letters that no redrive has served, the newest first",
            dead_letters,
        ),
        Operation::get(
            "/v1/dead-letters/causes",
            "listDeadLetterCauses",
            "Group the dead letters by cause, the largest first",
            |call, selection| causes(call, HoldingTopic::DeadLetter, selection),
        ),
    ];
    let quarantine = quarantine.map(|operation| operation.in_queue(WorkQueue::Quarantine));
    let dead_letters = dead_letters.map(|operation| operation.in_queue(WorkQueue::DeadLetters));
    quarantine.into_iter().chain(dead_letters).map(|operation| operation.may_answer(&[404, 503])).collect()
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Held{T}Page")]
struct Held<T> {
    #[serde(flatten)]
    page: Page<T>,
    /// How many entries the whole group has on the topic, whatever the filter.
    held: usize,
    /// The same, by reason.
    reasons: BTreeMap<String, usize>,
    /// False if more would match than this list keeps. A narrower filter reaches the rest.
    complete: bool,
    /// When the topic was last known to be so.
    read_at: String,
    /// True for a viewer, who gets no sample, no key, and no `detail` that may quote an event.
    withheld: bool,
}

/// The entries of one reason, type, input topic and trigger.
#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Cause {
    /// Stands for these four, as the `cause` filter takes it.
    cause: String,
    reason: String,
    #[serde(rename = "type")]
    event_type: Option<String>,
    topic: String,
    trigger: Option<String>,
    count: usize,
    /// When the first and the last of them were held.
    oldest: String,
    newest: String,
    /// The one whose record is the sample.
    first: HeldEvent,
    #[serde(flatten)]
    sample: Sample,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
#[schemars(rename = "Entry")]
struct HeldEvent {
    #[serde(flatten)]
    summary: Summary,
    #[serde(flatten)]
    standing: Standing,
    /// For a `duplicate_conflict`, the origin of the earlier record that has its identity.
    #[serde(skip_serializing_if = "Option::is_none")]
    conflicts_with: Option<String>,
}

impl HeldEvent {
    fn of(Listed { summary, partition, offset }: &Listed, scan: &Scan, role: Role) -> Self {
        let standing = summary.origin.parse().map(|origin| scan.queues.standing((*partition, *offset), origin));
        let conflicts_with = mending::conflicts_with(summary).map(str::to_owned);
        Self { summary: withheld::summary(role, summary), standing: standing.unwrap_or_default(), conflicts_with }
    }
}

#[derive(Serialize, JsonSchema)]
struct DeadLetter {
    #[serde(flatten)]
    summary: Summary,
    #[serde(flatten)]
    sample: Sample,
}

impl<T> Held<T> {
    fn new(call: &Call, page: Page<T>, scan: &Scan, complete: bool) -> Self {
        let (held, reasons) = (scan.reasons.values().sum(), scan.reasons.clone());
        Self {
            page,
            held,
            reasons,
            complete,
            read_at: scan.read_at().to_string(),
            withheld: call.caller.role < Role::Full,
        }
    }
}

fn page_of_entries(scan: &Scan, selection: Selection) -> Page<&Listed> {
    let (filter, cursor, limit) = selection.split();
    let found = scan.entries.iter().filter(|(_, entry)| filter.takes(&entry.summary));
    Page::of(found.map(|(key, entry)| (key.as_str(), entry)), cursor, limit, |entry| entry)
}

fn held_events(call: &Call, selection: Selection) -> Answer<Held<HeldEvent>> {
    let scan = call.server.quarantine.scan(call, &selection.filter(), Scan::has_all_entries)?;
    let page = page_of_entries(&scan, selection).map(|entry| HeldEvent::of(entry, &scan, call.caller.role));
    Ok(Held::new(call, page, &scan, scan.has_all_entries()))
}

fn dead_letters(call: &Call, selection: Selection) -> Answer<Held<DeadLetter>> {
    let scanner = &call.server.dead_letters;
    let scan = scanner.scan(call, &selection.filter(), Scan::has_all_entries)?;
    let page = page_of_entries(&scan, selection);
    let mut samples = scanner.samples(call, &scan, page.items().iter().copied())?.into_iter();
    let page = page.map(|entry| DeadLetter {
        summary: withheld::summary(call.caller.role, &entry.summary),
        sample: samples.next().expect("each entry has one").for_entry(call, &entry.summary),
    });
    Ok(Held::new(call, page, &scan, scan.has_all_entries()))
}

fn causes(call: &Call, shelf: HoldingTopic, selection: Selection) -> Answer<Held<Cause>> {
    let scanner = if shelf == HoldingTopic::Quarantine { &call.server.quarantine } else { &call.server.dead_letters };
    let (filter, cursor, limit) = selection.split();
    let scan = scanner.scan(call, &filter, Scan::has_all_causes)?;
    let found = scan.causes.iter().filter(|(_, group)| filter.takes(&group.first.summary));
    let page = Page::of(found.map(|(key, group)| (key.as_str(), group)), cursor, limit, |group| group);
    let mut samples = scanner.samples(call, &scan, page.items().iter().map(|group| &group.first))?.into_iter();
    let page = page.map(|Group { size, first: first @ Listed { summary, .. } }| Cause {
        cause: filter::cause_of(summary),
        reason: summary.reason.clone(),
        event_type: summary.event_type.clone(),
        topic: filter::topic_of(summary).to_owned(),
        trigger: summary.trigger.clone(),
        count: size.count,
        oldest: size.oldest().to_string(),
        newest: size.newest().to_string(),
        first: HeldEvent::of(first, &scan, call.caller.role),
        sample: samples.next().expect("each cause has one").for_cause(
            call,
            shelf,
            summary,
            scan.queues.of((first.partition, first.offset)),
        ),
    });
    Ok(Held::new(call, page, &scan, scan.has_all_causes()))
}
