//! The record that takes a copy back.

use serde_json::{Map, json};

use super::{copy::SentCopy, verdict::Cause};
use crate::{
    ids::Digest,
    policy::{Policy, Route},
    record::{Header, ORIGIN_HEADER, Origin, OwnedRecord, RETRACTS_HEADER, ROUTE_HEADER},
    topics::{Topics, own_source},
};

const RETRACTED: &str = "semroute.event.retracted";

pub struct Retraction<'a> {
    pub copy: &'a SentCopy,
    pub cause: &'a Cause,
    pub correction_id: Option<&'a str>,
    /// Whether its route gives the event another key today.
    pub has_other_key: bool,
}

impl Retraction<'_> {
    /// It has nothing of the payload, and the same `id` and origin however often it is written.
    pub fn record(&self, topics: &Topics, policy: &Policy) -> OwnedRecord {
        let Self { copy, cause, correction_id, has_other_key } = *self;
        let lost = || Route { topic: copy.topic.clone(), ..Route::default() }.retractions_topic();
        let (route, name) = (copy.route_in(policy), copy.route_name(policy));
        let identity = [&copy.topic, &copy.route_then, &copy.origin, &copy.source, &copy.id];
        let event = json!({
            "specversion": "1.0",
            "type": RETRACTED,
            "source": own_source(topics.owner()),
            "id": Digest::of_parts(identity.map(String::as_bytes)).hex(),
            "subject": copy.id,
            "time": format!("{:.3}", jiff::Timestamp::now()),
            "datacontenttype": "application/json",
            "data": {
                "route": name,
                "source": copy.source,
                "id": copy.id,
                "type": copy.event_type,
                "origin": copy.origin,
                "concept": copy.concept,
                "mapping": copy.mapping,
                "snapshot": copy.snapshot,
                "copy": copy.position(),
                "idempotencyKeys": Map::from_iter(copy.idempotency_keys.iter().map(|(name, key)| (name.clone(), json!(key)))),
                "reason": cause.code,
                "cause": cause.text,
                "correctionId": correction_id,
            },
        });
        // The key may be from before the route was closed, or be a personal value that the mistake has bound.
        let keeps_key = route.is_none_or(|route| {
            !route.is_closed() || route.key.is_some() && copy.properties.is_some() && !has_other_key
        });
        let origin = copy.origin.parse::<Origin<'_>>().map(|origin| origin.of_retraction().text()).unwrap_or_default();
        OwnedRecord {
            topic: route.map_or_else(lost, Route::retractions_topic),
            partition: copy.partition,
            key: copy.key.clone().filter(|_| keeps_key),
            value: Some(event.to_string().into_bytes()),
            headers: vec![
                Header::text("content-type", "application/cloudevents+json"),
                Header::text(ROUTE_HEADER, name.to_owned()),
                Header::text(ORIGIN_HEADER, origin),
                Header::text(RETRACTS_HEADER, copy.position()),
            ],
            ..OwnedRecord::default()
        }
    }
}
