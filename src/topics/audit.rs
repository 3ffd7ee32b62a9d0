//! Audit events, written to the audit topic as CloudEvents.

use std::{
    sync::mpsc::{Receiver, RecvTimeoutError},
    thread::{self, JoinHandle},
    time::Duration,
};

use cloudevents::{EventBuilder, EventBuilderV10};

use super::Topics;
use crate::{
    config::Side,
    kafka,
    kafka::{Outgoing, Sender},
    record::{Header, OwnedRecord},
    stop::Stop,
    telemetry::{AuditEvent, Throttle},
};

const WRITE_TIMEOUT: Duration = Duration::from_secs(10);

/// Writes audit events and waits for their acknowledgement, for a command.
pub fn write_audit(topics: &Topics, events: Vec<AuditEvent>) -> kafka::Result<()> {
    send(topics, &events.into_iter().map(|event| record_of(topics, event)).collect::<Vec<_>>())
}

/// Writes what the service's `Auditor` is given, on a thread of its own.
pub struct AuditLog {
    ending: Stop,
    thread: Option<JoinHandle<()>>,
}

impl AuditLog {
    pub fn start(topics: &Topics, events: Receiver<AuditEvent>, stop: &Stop) -> std::io::Result<Self> {
        let ending = Stop::default();
        let (topics, signal) = (topics.clone(), ending.clone());
        let guard = stop.on_panic("the thread that writes audit events");
        let thread = thread::Builder::new().name("audit".into()).spawn(move || {
            let _guard = guard;
            keep_writing(&topics, &events, &signal)
        })?;
        Ok(Self { ending, thread: Some(thread) })
    }
}

impl Drop for AuditLog {
    /// Writes what is left first.
    fn drop(&mut self) {
        self.ending.raise();
        let _ = self.thread.take().map(JoinHandle::join);
    }
}

fn keep_writing(topics: &Topics, events: &Receiver<AuditEvent>, ending: &Stop) {
    let (throttle, mut unwritten) = (Throttle::default(), Vec::new());
    loop {
        let mut is_last = ending.is_raised();
        match events.recv_timeout(Duration::from_millis(if is_last { 0 } else { 200 })) {
            Ok(event) => {
                unwritten.extend([event].into_iter().chain(events.try_iter()).map(|event| record_of(topics, event)))
            }
            Err(error) => is_last |= error == RecvTimeoutError::Disconnected,
        }
        match send(topics, &unwritten) {
            Ok(()) => unwritten.clear(),
            Err(error) if is_last || ending.is_raised() => {
                // The log is then the only trace of them.
                for value in unwritten.iter().filter_map(|record| record.value.as_deref()) {
                    tracing::error!(event = %String::from_utf8_lossy(value), "an audit event is not written: {error}");
                }
                return;
            }
            Err(error) => {
                if throttle.admit("audit").is_some() {
                    tracing::warn!(events = unwritten.len(), "audit events wait: {error}");
                }
                ending.sleep(Duration::from_secs(1));
            }
        }
        if is_last {
            return;
        }
    }
}

/// Events are rare, so no connection is kept for them.
fn send(topics: &Topics, records: &[OwnedRecord]) -> kafka::Result<()> {
    let Some(first) = records.first() else { return Ok(()) };
    topics.ensure(Side::Destination, &first.topic)?;
    let records: Vec<_> = records.iter().map(|record| Outgoing::of(&record.view())).collect();
    Sender::new(topics.admin(Side::Destination).cluster(), WRITE_TIMEOUT)?.send_blocking(&records)
}

/// The `source` of the events that semroute makes itself.
pub fn own_source(owner: crate::record::held::Owner<'_>) -> String {
    format!("urn:semroute:router:{}:{}", in_urn(owner.cluster), in_urn(owner.group))
}

fn record_of(topics: &Topics, AuditEvent { kind, subject, data }: AuditEvent) -> OwnedRecord {
    let event = EventBuilderV10::new()
        .id(format!("{:032x}", fastrand::u128(..)))
        .source(own_source(topics.owner()))
        .ty(format!("semroute.{kind}"))
        .subject(&subject)
        .time(jiff::Timestamp::now().to_string())
        .data("application/json", data)
        .build()
        .expect("it has every required attribute");
    OwnedRecord {
        topic: topics.config().audit_topic(),
        key: Some(subject.into_bytes()),
        value: Some(serde_json::to_vec(&event).expect("it is plain data")),
        headers: vec![Header::text("content-type", "application/cloudevents+json")],
        ..OwnedRecord::default()
    }
}

fn in_urn(name: &str) -> impl std::fmt::Display {
    const ESCAPED: percent_encoding::AsciiSet =
        percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');
    percent_encoding::utf8_percent_encode(name, &ESCAPED)
}
