//! The span of one request, and the `traceparent` by which its records continue the trace.

use std::time::SystemTime;

use axum::http::{HeaderMap, StatusCode};

use super::records::Records;
use crate::{
    config::IngressConfig,
    event::{TRACEPARENT, TraceParent},
    telemetry::traces::{Kind, Span, Tracer, tracer},
};

/// It ends when it is dropped, so a sender that hangs up leaves a span too.
pub struct RequestSpan<'c> {
    tracer: &'static Tracer,
    config: &'c IngressConfig,
    start: SystemTime,
    parent: Option<TraceParent>,
    new_trace: [u64; 2],
    span_id: u64,
    records: Option<usize>,
    status: Option<StatusCode>,
}

impl<'c> RequestSpan<'c> {
    /// None unless traces are sent.
    pub fn begin(config: &'c IngressConfig, headers: &HeaderMap) -> Option<Self> {
        Some(Self {
            tracer: tracer()?,
            config,
            start: SystemTime::now(),
            parent: headers.get(TRACEPARENT).and_then(|value| TraceParent::parse(value.as_bytes())),
            new_trace: [fastrand::u64(1..), fastrand::u64(..)],
            span_id: fastrand::u64(..),
            records: None,
            status: None,
        })
    }

    fn context(&self) -> TraceParent {
        let is_sampled = self.tracer.sampler.samples(self.parent, || self.new_trace[1]);
        TraceParent::under(self.parent, self.new_trace, self.span_id, is_sampled)
    }

    pub fn pass_on(&mut self, records: &mut Records<'_>) {
        self.records = Some(records.count());
        let has_header = self.parent.is_some();
        if !has_header && let Some(own) = records.first_own_trace() {
            // A header would come before the attributes, and cut each event of a batch off from its own trace.
            if records.count() > 1 {
                return;
            }
            self.parent = Some(own);
        }
        // A new trace that is not sampled says so, or the router would sample its events once more.
        let context = self.context();
        if context.is_sampled() || self.parent.is_none() {
            records.set_traceparent(context, has_header);
        }
    }

    pub fn end(mut self, status: StatusCode) {
        self.status = Some(status);
    }
}

impl Drop for RequestSpan<'_> {
    fn drop(&mut self) {
        let (context, IngressConfig { path, topic, .. }) = (self.context(), self.config);
        if !context.is_sampled() {
            return;
        }
        let mut span = Span::new(Kind::Server, format!("POST {path}"), context, self.parent, self.start);
        span.text("http.request.method", "POST");
        span.text("http.route", path.clone());
        span.text("url.path", path.clone());
        span.text("url.scheme", "http");
        span.text("messaging.system", "kafka");
        span.text("messaging.destination.name", topic.clone());
        if let Some(count) = self.records {
            span.number("messaging.batch.message_count", count as i64);
        }
        if let Some(status) = self.status {
            span.number("http.response.status_code", status.as_u16());
        }
        match self.status {
            Some(status) if status.is_server_error() => span.fail(status.as_str().to_owned()),
            Some(_) => {}
            None => span.fail("cancelled"),
        }
        self.tracer.queue.push(span);
    }
}
