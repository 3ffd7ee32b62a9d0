//! Where events went, as far as the topics still tell.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::value::RawValue;

use super::{
    Stretch,
    routed::{Routed, Unread},
    stretch::scan,
};
use crate::{
    config::Side,
    context::Context,
    decision::{Decision, correction_id, with_events},
    event::Event,
    holding::{Filter, Holding, HoldingTopic, Redecider},
    record::{Header, ORIGIN_HEADER, Origin, RETRACTS_HEADER, ROUTE_HEADER, Record, input_named},
    schema_registry::TypedCopy,
    topics::Topics,
};

pub enum Subject {
    EventId(String),
    /// A mapping's id, `AUTHORITY#ID`, or a snapshot's digest.
    Mapping(String),
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Place {
    #[default]
    Input,
    Route,
    Retraction,
    Quarantine,
    DeadLetter,
}

/// One record of a traced event.
#[derive(Default, Serialize)]
pub struct Sighting {
    pub place: Place,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    pub time: Option<Timestamp>,
    pub origin: Option<String>,
    pub id: Option<String>,
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    pub source: Option<String>,
    pub route: Option<String>,
    pub concept: Option<String>,
    /// How the event stands to `concept`, if the match was inexact.
    pub relation: Option<String>,
    pub mapping: Option<String>,
    pub snapshot: Option<String>,
    pub released: Option<String>,
    /// On a correction, the origin of its original.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub corrects: Option<String>,
    /// A typed route's payload, as JSON.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data: Option<Box<RawValue>>,
    /// Why it is held. On an input: `duplicate` or `duplicate_conflict`, for a resend.
    pub reason: Option<String>,
    /// The origin of the record that it is a resend of.
    #[serde(rename = "firstCopy", skip_serializing_if = "Option::is_none")]
    pub first_copy: Option<String>,
    /// The routes or the trigger that a held event has still to reach.
    pub owes: Vec<String>,
}

impl Sighting {
    fn of(place: Place, record: &Record<'_>, event: &Event<'_>) -> Self {
        Self {
            place,
            topic: record.topic.to_owned(),
            partition: record.partition,
            offset: record.offset,
            time: record.timestamp.and_then(|time| Timestamp::from_millisecond(time).ok()),
            id: Some(event.id().to_owned()),
            event_type: Some(event.event_type().to_owned()),
            source: Some(event.source().to_owned()),
            ..Self::default()
        }
    }

    fn note_if_resend(&mut self, decision: &Decision<'_>) {
        let Some(sighting) = decision.sighting.filter(|_| decision.first_identity().is_none()) else { return };
        let first = Origin { offset: sighting.seen.first.get(), element: None, ..decision.record().origin() };
        self.first_copy = Some(first.text());
        self.reason = decision.finding.as_ref().map(|finding| finding.reason.code().to_owned());
    }
}

pub type Visit<'v> = dyn FnMut(Sighting) -> anyhow::Result<()> + 'v;

/// `former` names topics that routes wrote to and that the config no longer has.
pub fn trace(
    context: &Context,
    topics: &Topics,
    subject: &Subject,
    stretch: Stretch,
    former: &[String],
    visit: &mut Visit<'_>,
) -> anyhow::Result<()> {
    if let Subject::EventId(id) = subject {
        on_inputs(context, topics, id, stretch, visit)?;
    }
    let mut written: Vec<_> = context.config.routes.iter().map(|route| &route.topic).chain(former).cloned().collect();
    written.sort();
    written.dedup();
    let (in_force, schemas, mut undecoded) = (context.live.load(), Redecider::new(&context.schemas()), None);
    stretch.read(topics.admin(Side::Destination), &written, &mut |record| {
        let Some(sighting) = on_route(record, subject) else { return Ok(()) };
        let data = TypedCopy::of(record).map(|typed| typed.data(&in_force.policy, &schemas)).transpose();
        let data = data.map_err(|trouble| undecoded = trouble.into_finding().ok()).unwrap_or_default();
        visit(Sighting { data: data.and_then(|json| serde_json::from_slice(&json).ok()), ..sighting })
    })?;
    undecoded.inspect(|finding| tracing::warn!("a payload is left out. {finding}"));
    if let Subject::EventId(id) = subject {
        let retractions: BTreeSet<_> = context.config.routes.iter().map(|route| route.retractions_topic()).collect();
        let admin = topics.admin(Side::Destination);
        // Such a topic exists only once something was retracted, and may be one that this user cannot read.
        let kept = admin.topics()?.into_iter().filter(|topic| retractions.contains(topic));
        stretch
            .read(admin, &Vec::from_iter(kept), &mut |record| retraction_of(record, id).map_or(Ok(()), &mut *visit))?;
        on_shelf(topics, HoldingTopic::Quarantine, id, visit)?;
        on_shelf(topics, HoldingTopic::DeadLetter, id, visit)?;
    }
    Ok(())
}

fn on_inputs(
    context: &Context,
    topics: &Topics,
    id: &str,
    stretch: Stretch,
    visit: &mut Visit<'_>,
) -> anyhow::Result<()> {
    let (in_force, schemas) = (context.live.load(), Redecider::new(&context.schemas()));
    let (ranges, _) = stretch.ranges(topics.admin(Side::Source), &topics.inputs()?.found)?;
    let has_dedupe = |topic: &str| in_force.policy.compiled_input(topic).dedupe.is_some();
    let deduped: Vec<_> = ranges.iter().filter(|range| has_dedupe(&range.partition.topic)).cloned().collect();
    let routed = Routed::load(topics, &in_force.policy, &deduped, Unread::LeftOpen)?;
    scan(topics.admin(Side::Source), &ranges, &mut |record| {
        if !stretch.has_time_of(record) {
            return Ok(());
        }
        let mut found = Vec::new();
        // What is no event has no id to be found by.
        let _ = with_events(
            &in_force.policy,
            in_force.policy.compiled_input(record.topic),
            &schemas,
            record,
            &mut |event, _| {
                if event.id() == id {
                    found.push(Sighting {
                        origin: Some(event.record().origin().text()),
                        ..Sighting::of(Place::Input, record, event)
                    });
                }
            },
        );
        if !found.is_empty() && has_dedupe(record.topic) && routed.has_passed(record) {
            for decision in schemas.decide_after(&in_force.policy, record, &routed).iter() {
                let origin = Some(decision.record().origin().text());
                found.iter_mut().filter(|one| one.origin == origin).for_each(|one| one.note_if_resend(decision));
            }
        }
        found.into_iter().try_for_each(&mut *visit)
    })
}

fn on_route(record: &Record<'_>, subject: &Subject) -> Option<Sighting> {
    let header = |name| record.header(name).and_then(Header::value_text).map(str::to_owned);
    let event = Event::read(record).ok()?;
    let (mapping, snapshot) = (event.attribute("semanticmapping")?, event.attribute("semanticsnapshot")?);
    let is_traced = match subject {
        Subject::EventId(id) => {
            is_of_event(id, (event.source(), event.id()), &header(ORIGIN_HEADER).unwrap_or_default())
        }
        Subject::Mapping(name) => snapshot == name || is_mapping_named(mapping, name),
    };
    is_traced.then(|| Sighting {
        origin: header(ORIGIN_HEADER),
        route: header(ROUTE_HEADER),
        concept: event.attribute("semantictype").or(event.attribute("semanticcandidate")).map(str::to_owned),
        relation: event.attribute("semanticrelation").map(str::to_owned),
        mapping: Some(mapping.to_owned()),
        snapshot: Some(snapshot.to_owned()),
        corrects: event.attribute("semanticcorrects").map(str::to_owned),
        released: event.attribute("semanticreleased").map(str::to_owned),
        ..Sighting::of(Place::Route, record, &event)
    })
}

/// Whether `name`, an `ID` or `AUTHORITY#ID` as a user writes it, stands for this `semanticmapping`.
pub fn is_mapping_named(mapping: &str, name: &str) -> bool {
    mapping.strip_suffix(name).is_some_and(|start| start.is_empty() || start.ends_with('#'))
}

/// Whether a copy has this id, or is a correction of the event that has.
fn is_of_event(id: &str, (source, own_id): (&str, &str), origin: &str) -> bool {
    own_id == id || input_named(origin) != origin && own_id == correction_id(source, id, origin)
}

fn retraction_of(record: &Record<'_>, id: &str) -> Option<Sighting> {
    let (event, json) = (Event::read(record).ok()?, serde_json::from_slice::<serde_json::Value>(record.value?).ok()?);
    let text = |name: &str| json["data"][name].as_str().map(str::to_owned);
    let is_traced =
        record.header(RETRACTS_HEADER).is_some() && is_of_event(id, (&text("source")?, &text("id")?), &text("origin")?);
    is_traced.then(|| Sighting {
        origin: text("origin"),
        route: text("route"),
        concept: text("concept"),
        mapping: text("mapping"),
        snapshot: text("snapshot"),
        reason: text("reason"),
        ..Sighting::of(Place::Retraction, record, &event)
    })
}

fn on_shelf(topics: &Topics, shelf: HoldingTopic, id: &str, visit: &mut Visit<'_>) -> anyhow::Result<()> {
    let (_, topic) = shelf.place(topics.config());
    Holding::open(topics, shelf)?.for_each(&Filter::default(), &mut |held| {
        if held.entry.event_id != Some(id) {
            return Ok(());
        }
        let summary = held.summary();
        visit(Sighting {
            place: if shelf == HoldingTopic::Quarantine { Place::Quarantine } else { Place::DeadLetter },
            topic: topic.clone(),
            partition: held.partition,
            offset: held.offset,
            time: Some(held.since),
            origin: Some(summary.origin),
            id: summary.id,
            event_type: summary.event_type,
            reason: Some(summary.reason),
            owes: summary.owes.into_iter().chain(summary.trigger).collect(),
            ..Sighting::default()
        })
    })
}
