//! A span, as plain data. Only the exporter's thread turns it into OTLP.

use std::{borrow::Cow, time::SystemTime};

use crate::{decision::Identity, event::TraceParent, ids::excerpt};

#[derive(Clone, Copy)]
pub enum Kind {
    Server,
    Consumer,
    Client,
}

pub enum Value {
    Text(Cow<'static, str>),
    Number(i64),
    List(Vec<String>),
}

/// It holds names from the config and the catalog, codes, and an event's identity. Never give it a key, a cause or a URL.
pub struct Span {
    pub kind: Kind,
    pub name: String,
    pub context: TraceParent,
    pub parent: Option<TraceParent>,
    pub link: Option<TraceParent>,
    pub start: SystemTime,
    /// Set as it is queued.
    pub(super) end: SystemTime,
    pub(super) attributes: Vec<(&'static str, Value)>,
    pub(super) has_failed: bool,
}

impl Span {
    pub fn new(kind: Kind, name: String, context: TraceParent, parent: Option<TraceParent>, start: SystemTime) -> Self {
        let attributes = Vec::with_capacity(16);
        Self { kind, name, context, parent, link: None, start, end: start, attributes, has_failed: false }
    }

    pub fn text(&mut self, name: &'static str, text: impl Into<Cow<'static, str>>) {
        self.attributes.push((name, Value::Text(text.into())));
    }

    pub fn number(&mut self, name: &'static str, number: impl Into<i64>) {
        self.attributes.push((name, Value::Number(number.into())));
    }

    pub fn list(&mut self, name: &'static str, texts: Vec<String>) {
        self.attributes.push((name, Value::List(texts)));
    }

    /// These three are on every copy, a closed route's too. A producer may make them as long as it likes.
    pub fn identify(&mut self, Identity { id, source, event_type }: &Identity<'_>) {
        self.text("cloudevents.event_id", excerpt(id).into_owned());
        self.text("cloudevents.event_source", excerpt(source).into_owned());
        self.text("cloudevents.event_type", excerpt(event_type).into_owned());
    }

    pub fn fail(&mut self, error_type: impl Into<Cow<'static, str>>) {
        self.has_failed = true;
        self.text("error.type", error_type);
    }
}
