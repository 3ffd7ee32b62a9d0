//! The span of one attempt to call a target.

use std::time::SystemTime;

use url::Url;

use super::job::{Job, trace};
use crate::{
    config::TriggerConfig,
    context::Context,
    decision::Identity,
    event::{TRACEPARENT, TraceParent},
    provider::{Call, Failure, Reply},
    telemetry::traces::{Kind, Seed, Span, tracer},
};

/// Boxed, since every queued event would otherwise have room for it.
pub struct CallSpan(Box<Span>);

impl CallSpan {
    /// Has the call carry the span as its `traceparent`. None, and the call stays as it is, unless the event is sampled.
    pub fn begin(context: &Context, config: &TriggerConfig, job: &Job, call: &mut Call, made: u32) -> Option<Self> {
        let (tracer, event) = (tracer()?, job.event().ok()?);
        let (mut carried, low) = (trace(&event), Seed::of(&context.config.group).low(event.record()));
        let parent = carried.first().and_then(|(_, parent)| TraceParent::parse(parent.as_bytes()));
        if !tracer.sampler.samples(parent, || low) {
            return None;
        }
        let own = TraceParent::under(parent, [fastrand::u64(1..), low], fastrand::u64(..), true);
        carried.retain(|(name, _)| *name != TRACEPARENT && parent.is_some());
        carried.push((TRACEPARENT, own.to_string()));
        call.trace = carried;

        let mut span = Span::new(Kind::Client, format!("call {}", config.name), own, parent, SystemTime::now());
        let (target, url) = match (&config.webhook, &config.temporal) {
            (Some(webhook), _) => ("webhook", Url::parse(&webhook.url).ok()),
            (_, Some(temporal)) => ("temporal", Url::parse(&temporal.url).ok()),
            _ => ("tool", None),
        };
        span.text("semroute.trigger", config.name.clone());
        span.text("semroute.route", config.route.clone());
        span.text("semroute.target", target);
        span.text("semroute.origin", event.record().origin().text());
        span.number("semroute.attempt", made.saturating_add(1));
        span.identify(&Identity::of(&event));
        if let Some((host, port)) = url.as_ref().and_then(|url| url.host_str().zip(url.port_or_known_default())) {
            span.text("http.request.method", "POST");
            span.text("server.address", host.to_owned());
            span.number("server.port", port);
        }
        Some(Self(Box::new(span)))
    }

    pub fn end(self, result: &Result<(), Failure>) {
        let Self(mut span) = self;
        // As `semroute_trigger_attempts_total` counts it.
        let outcome = match result {
            Ok(()) => "delivered",
            // Nothing was called, and an event may look for its tool every few seconds for days.
            Err(Failure::Waiting(_)) => return,
            Err(Failure::Passing { .. }) => "failed",
            Err(Failure::Rejected { .. } | Failure::Final(_)) => "refused",
        };
        span.text("semroute.outcome", outcome);
        match result.as_ref().map_err(Failure::reply) {
            Ok(()) => {}
            Err(Some(Reply::Status(status))) => {
                span.number("http.response.status_code", status.as_u16());
                span.fail(status.as_str().to_owned());
            }
            Err(_) => span.fail(outcome),
        }
        if let Some(tracer) = tracer() {
            tracer.queue.push(*span);
        }
    }
}
