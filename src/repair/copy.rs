//! What a repair has to know of a copy on a route's topic.

use serde::{Deserialize, Serialize};

use crate::{
    event::Event,
    policy::{Policy, Route},
    record::{Header, ORIGIN_HEADER, Origin, ROUTE_HEADER, Record, TIMESTAMP_HEADER},
    schema::SchemaSource,
    schema_registry::TypedCopy,
    trigger::is_normalized,
};

#[derive(Serialize, Deserialize)]
pub struct SentCopy {
    /// Whether the mapping under repair has sent it.
    pub is_suspect: bool,
    pub topic: String,
    pub partition: i32,
    pub offset: i64,
    /// Of its original, as far as the copy tells.
    pub timestamp: Option<i64>,
    /// As the copy names it.
    pub route_then: String,
    /// Its place among today's routes, unless the config has lost it.
    pub route: Option<usize>,
    /// As the copy has it.
    pub origin: String,
    pub element: Option<u32>,
    pub generation: u32,
    pub is_correction: bool,
    pub is_released: bool,
    pub key: Option<Vec<u8>>,
    pub id: String,
    pub source: String,
    pub event_type: String,
    /// The concept by which the route took it, and that which its mapping gave it.
    pub concept: String,
    pub mapped_concept: String,
    pub mapping: String,
    pub snapshot: String,
    pub properties: Option<Properties>,
    /// Of a suspect, by trigger. None where it can no longer be worked out.
    pub idempotency_keys: Vec<(String, Option<String>)>,
}

/// A normalized payload.
#[derive(Serialize, Deserialize)]
pub struct Properties {
    pub dataschema: String,
    /// None if the schema of a typed copy is not to be had.
    pub json: Option<Vec<u8>>,
}

impl Properties {
    pub fn of(event: &Event<'_>, policy: &Policy, schemas: &dyn SchemaSource) -> Option<Self> {
        let dataschema = event.attribute("dataschema").filter(|_| is_normalized(event))?.to_owned();
        let json = match TypedCopy::of(event.record()) {
            Some(typed) => typed.data(policy, schemas).ok(),
            None => event.data_bytes().ok().flatten().map(Into::into),
        };
        Some(Self { dataschema, json })
    }
}

/// As the copy has it, with its generation.
pub fn origin_of(copy: &Record<'_>) -> Option<Origin<'static>> {
    copy.header(ORIGIN_HEADER)?.value_text()?.parse().ok()
}

pub fn original_timestamp(copy: &Record<'_>) -> Option<i64> {
    copy.header(TIMESTAMP_HEADER).and_then(|header| header.value_text()?.parse().ok()).or(copy.timestamp)
}

impl SentCopy {
    /// None for what semroute has not routed. It is no suspect yet.
    pub fn read(event: &Event<'_>, origin: &Origin<'_>, policy: &Policy, schemas: &dyn SchemaSource) -> Option<Self> {
        let (record, text) = (event.record(), |name| event.attribute(name).map(str::to_owned));
        let route_then = record.header(ROUTE_HEADER).and_then(Header::value_text)?;
        let concept = text("semantictype").or_else(|| text("semanticcandidate"))?;
        Some(Self {
            is_suspect: false,
            topic: record.topic.to_owned(),
            partition: record.partition,
            offset: record.offset,
            timestamp: original_timestamp(record),
            route_then: route_then.to_owned(),
            route: route_today(policy, route_then, record.topic, &concept),
            origin: origin.text(),
            element: origin.element,
            generation: origin.generation(),
            is_correction: event.attribute("semanticcorrects").is_some(),
            is_released: event.attribute("semanticreleased").is_some(),
            key: record.key.map(<[u8]>::to_vec),
            id: event.id().to_owned(),
            source: event.source().to_owned(),
            event_type: event.event_type().to_owned(),
            mapped_concept: text("semanticoriginal").unwrap_or_else(|| concept.clone()),
            concept,
            mapping: text("semanticmapping")?,
            snapshot: text("semanticsnapshot")?,
            properties: Properties::of(event, policy, schemas),
            idempotency_keys: Vec::new(),
        })
    }

    /// `TOPIC/PARTITION/OFFSET` of the copy itself.
    pub fn position(&self) -> String {
        format!("{}/{}/{}", self.topic, self.partition, self.offset)
    }

    pub fn route_in<'p>(&self, policy: &'p Policy) -> Option<&'p Route> {
        self.route.map(|place| &policy.settings().routes[place])
    }

    pub fn route_name<'a>(&'a self, policy: &'a Policy) -> &'a str {
        self.route_in(policy).map_or(&self.route_then, |route| &route.name)
    }

    /// About what it takes in memory.
    pub fn footprint(&self) -> usize {
        let bytes = [self.key.as_ref(), self.properties.as_ref().and_then(|properties| properties.json.as_ref())];
        1024 + self.id.len() + self.source.len() + bytes.into_iter().flatten().map(Vec::len).sum::<usize>()
    }
}

/// A route that was renamed is known by its topic and concept, and one that has moved by its name.
fn route_today(policy: &Policy, name: &str, topic: &str, concept: &str) -> Option<usize> {
    let (routes, named) = (&policy.settings().routes, policy.route_named(name));
    if named.is_some_and(|place| routes[place].topic == topic) {
        return named;
    }
    let mut on_topic = (0..routes.len()).filter(|place| routes[*place].topic == topic && routes[*place].names(concept));
    named.or(on_topic.next().filter(|_| on_topic.next().is_none()))
}
