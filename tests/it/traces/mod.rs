//! Traces, as a collector decodes them with OpenTelemetry's own definitions.

mod calls;
mod events;
mod export;

use std::{collections::BTreeMap, path::PathBuf, process::Command};

use serde::Deserialize;
use serde_json::{Value, json};

use crate::support::{Process, Service, Workspace, eventually, python};

const ENDPOINT: &str = "OTEL_EXPORTER_OTLP_ENDPOINT";

#[derive(Clone, Debug, Deserialize)]
pub struct Span {
    name: String,
    kind: String,
    trace: String,
    id: String,
    parent: String,
    links: Vec<(String, String)>,
    start: i128,
    end: i128,
    failed: bool,
    attributes: Value,
    resource: Value,
    /// Of the request that has brought it.
    path: String,
    headers: BTreeMap<String, String>,
}

impl Span {
    pub fn traceparent(&self) -> String {
        format!("00-{}-{}-01", self.trace, self.id)
    }

    /// Empty for the first span of a trace.
    pub fn parents_traceparent(&self) -> String {
        if self.parent.is_empty() { String::new() } else { format!("00-{}-{}-01", self.trace, self.parent) }
    }

    #[track_caller]
    pub fn expect(&self, attributes: Value) {
        for (name, value) in attributes.as_object().unwrap() {
            assert_eq!(&self.attributes[name], value, "{name} of {self:#?}");
        }
    }
}

pub struct Collector {
    process: Process,
    urls: BTreeMap<String, String>,
}

impl Collector {
    pub fn start() -> Self {
        Self::with_tls(&[])
    }

    /// `files` are the CA, the server's certificate and its key.
    fn with_tls(files: &[PathBuf]) -> Self {
        let mut process = Process::spawn(python("otlp_collector.py").args(files));
        process.wait_for_log("}\n");
        let urls = serde_json::from_str(process.log().lines().next().unwrap()).unwrap();
        Self { process, urls }
    }

    /// `semroute` with these arguments, sending here over HTTP.
    pub fn command(&self, workspace: &Workspace, arguments: &[&str]) -> Command {
        let mut command = workspace.command(arguments);
        command.env(ENDPOINT, &self.urls["http"]).env("OTEL_BSP_SCHEDULE_DELAY", "50");
        command
    }

    fn spans(&self) -> Vec<Span> {
        self.process.log().lines().filter_map(|line| serde_json::from_str(line).ok()).collect()
    }

    /// Those of this kind of operation and this event, once there are so many.
    #[track_caller]
    fn wait_for(&self, operation: &str, event_id: &str, count: usize) -> Vec<Span> {
        let is_wanted =
            |span: &Span| span.name.starts_with(operation) && span.attributes["cloudevents.event_id"] == event_id;
        let spans = eventually(&format!("{count} of `{operation}` for the event {event_id}"), || {
            Some(Vec::from_iter(self.spans().into_iter().filter(is_wanted))).filter(|spans| spans.len() >= count)
        });
        assert_eq!(spans.len(), count, "{spans:#?}");
        spans
    }

    #[track_caller]
    pub fn one(&self, operation: &str, event_id: &str) -> Span {
        self.wait_for(operation, event_id, 1).remove(0)
    }
}

fn start(command: &mut Command) -> Service {
    let mut service = Service::spawn(command);
    service.wait_until_ready();
    service
}

/// A sampled parent in a trace of its own.
fn parent(number: u8) -> String {
    format!("00-4bf92f3577b34da6a3ce929d0e0e47{number:02x}-00f067aa0ba902b7-01")
}

/// An order with these further members.
fn event(id: &str, more: Value) -> Value {
    let mut event = json!({
        "specversion": "1.0", "id": id, "source": "/shop", "type": "com.example.order.placed", "data": {"orderId": "o-1"},
    });
    event.as_object_mut().unwrap().extend(more.as_object().unwrap().clone());
    event
}
