mod earlier;
mod federation;
mod limits;
mod owed;
mod parent;
mod personal;
mod planted;
mod probation;
mod properties;
mod round_trip;
mod routes;
mod shapes;
mod typed;
mod unreadable;
mod wrappers;

use std::sync::Arc;

use jiff::SignedDuration;
use serde_json::{Value as Json, json};

use super::*;
use crate::{
    ids::Pattern,
    policy::Settings,
    schema::NoSchemas,
    trust::{Authority, Revocations, Snapshot},
};

const NOW: Timestamp = Timestamp::constant(1_800_000_000, 0);

fn concept(id: &str, more: Json) -> Json {
    merged(json!({"id": id, "kind": "event", "status": "stable"}), more)
}

/// Of the events whose type is its id.
fn mapping(id: &str, concept: &str, more: Json) -> Json {
    merged(json!({"id": id, "match": {"type": id}, "concept": concept, "relation": "exactMatch"}), more)
}

fn route(name: &str, concept: &str, more: Json) -> Json {
    merged(json!({"name": name, "concept": concept, "topic": name}), more)
}

fn event(event_type: &str, more: Json) -> OwnedRecord {
    let event = merged(json!({"specversion": "1.0", "id": "e", "source": "/s", "type": event_type}), more);
    OwnedRecord {
        topic: "in".into(),
        timestamp: Some(5_000),
        value: Some(event.to_string().into()),
        ..Default::default()
    }
}

fn merged(mut base: Json, more: Json) -> Json {
    base.as_object_mut().unwrap().extend(more.as_object().cloned().unwrap_or_default());
    base
}

fn patterns(written: &[&str]) -> Vec<Pattern> {
    written.iter().copied().map(Pattern::from).collect()
}

fn expiring(id: &str, content: Json, expires_at: Timestamp) -> Authority {
    let mut snapshot = Snapshot::unsigned(id, serde_json::from_value(content).unwrap(), NOW);
    snapshot.manifest.expires_at = expires_at;
    Authority::believed(snapshot)
}

fn authority(id: &str, content: Json) -> Authority {
    expiring(id, content, Timestamp::MAX)
}

fn revoking(mut authority: Authority, entries: &[&str]) -> Authority {
    let revoked = entries.iter().map(|entry| (entry.to_string(), "a mistake".to_owned())).collect();
    authority.revocations = Some(Arc::new(Revocations { revoked, expires_at: Timestamp::MAX, ..Default::default() }));
    authority
}

fn settings(routes: Json) -> Settings {
    Settings {
        routes: serde_json::from_value(routes).unwrap(),
        stale_for: SignedDuration::from_hours(1),
        ..Default::default()
    }
}

fn policy(authorities: Vec<Authority>, routes: Json) -> Policy {
    Policy::compile(authorities, settings(routes)).unwrap()
}

/// The outcome and reason, then the routes served after `>`, then those owed after `owes`.
fn summary_with(policy: &Policy, record: &OwnedRecord, options: &Options<'_>) -> String {
    let summary = |decision: &Decision<'_>| {
        let mut words = vec![decision.outcome.code()];
        words.extend(decision.finding.as_ref().map(|finding| finding.reason.code()));
        words.extend(decision.outputs.iter().flat_map(|output| [">", &output.route.name]));
        words.extend(decision.owed().into_iter().flat_map(|route| ["owes", route]));
        words.join(" ")
    };
    decide(policy, &NoSchemas, &record.view(), options).unwrap().iter().map(summary).collect::<Vec<_>>().join(" | ")
}

fn summary(policy: &Policy, record: &OwnedRecord) -> String {
    summary_with(policy, record, &Options::at(NOW))
}

/// The first routed copy, in the JSON format.
fn first_copy(policy: &Policy, record: &OwnedRecord, options: &Options<'_>) -> Json {
    let decisions = decide(policy, &NoSchemas, &record.view(), options).unwrap();
    let copy = decisions[0].outputs[0].to_record(&record.view());
    serde_json::from_slice(&Event::read(&copy.view()).unwrap().to_json().unwrap()).unwrap()
}
