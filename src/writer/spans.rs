//! The spans of the events that a writer writes, and the headers by which their copies continue the trace.
//!
//! A span ends once what its event has caused is safe. If that is purged, the span goes with it.

use std::{
    collections::VecDeque,
    time::{Duration, SystemTime},
};

use super::{
    ledger::BatchNumber,
    occasion::{Occasion, Refusal},
};
use crate::{
    decision::{Decision, Output},
    event::{Event, TRACEPARENT, TRACESTATE, TraceParent, is_fit_tracestate},
    ids::{Outcome, excerpt},
    record::{Header, MAX_HEADERS, Record},
    telemetry::traces::{Kind, Seed, Span, Tracer, tracer},
};

/// Of one span's list.
const MAX_ROUTES: usize = 64;

pub struct EventSpans {
    tracer: &'static Tracer,
    seed: Seed,
    group: String,
    /// The writer's name, such as `release`. It names the spans of events that are not live.
    later_operation: String,
    unsettled: VecDeque<(BatchNumber, Span)>,
}

/// The span of a sampled event that is about to be written.
pub struct Begun {
    /// The place of its decision among those written.
    pub decision: usize,
    span: Span,
}

impl EventSpans {
    /// None unless traces are sent.
    pub fn new(writer: &str, group: &str) -> Option<Self> {
        let (tracer, unsettled) = (tracer()?, VecDeque::new());
        Some(Self { tracer, seed: Seed::of(group), group: group.into(), later_operation: writer.into(), unsettled })
    }

    /// In the order of the decisions. All that an event costs unless it is sampled is in here.
    #[inline]
    pub fn begin(&self, occasion: Occasion<'_>, decisions: &[Decision<'_>]) -> Vec<Begun> {
        let mut begun = Vec::new();
        for (place, decision) in decisions.iter().enumerate() {
            let record = decision.record();
            let parent = TraceParent::of_header(&record).or(decision.own_trace);
            if self.tracer.sampler.samples(parent, || self.seed.low(&record))
                && (occasion.in_force().is_some() || !decision.outputs.is_empty())
            {
                begun.push(Begun { decision: place, span: self.span(occasion, decision, parent, decisions.len()) });
            }
        }
        begun
    }

    #[cold]
    fn span(&self, occasion: Occasion<'_>, decision: &Decision<'_>, parent: Option<TraceParent>, all: usize) -> Span {
        let record = decision.record();
        let mut span = if let Occasion::Live { now, .. } = occasion {
            let (name, context) = (format!("process {}", record.topic), self.seed.routing_span(&record, parent));
            let read_at = SystemTime::UNIX_EPOCH + Duration::from_micros(now.as_microsecond().unsigned_abs());
            let mut span = Span::new(Kind::Consumer, name, context, parent, read_at);
            span.link = decision.own_trace.filter(|own| own.trace_id != context.trace_id);
            span.text("messaging.operation.name", "process");
            span
        } else {
            // Several decisions are those of a record that was held whole, before a wrapper split it.
            let held = Record { element: record.element.filter(|_| all == 1), ..record };
            let original = self.seed.routing_span(&held, parent);
            // With the original's low half, a sampler that goes by the id keeps the rest of the new trace too.
            let context = TraceParent::under(None, [fastrand::u64(1..), original.trace_id[1]], fastrand::u64(..), true);
            let name = format!("{} {}", self.later_operation, record.topic);
            let mut span = Span::new(Kind::Consumer, name, context, None, SystemTime::now());
            span.link = Some(original);
            span.text("messaging.operation.name", self.later_operation.clone());
            span
        };
        span.text("messaging.system", "kafka");
        span.text("messaging.operation.type", "process");
        span.text("messaging.consumer.group.name", self.group.clone());
        span.text("messaging.destination.name", record.topic.to_owned());
        span.text("messaging.destination.partition.id", record.partition.to_string());
        span.number("messaging.kafka.offset", record.offset);
        span.text("semroute.origin", record.origin().text());
        if let Some(event) = &decision.event {
            span.text("messaging.message.id", excerpt(&event.id).into_owned());
            span.identify(event);
        }
        if let Some(meaning) = decision.meaning {
            span.text("semroute.concept", meaning.concept.to_owned());
            span.text("semroute.mapping", meaning.mapping.to_owned());
        }
        span
    }

    /// The decisions have been queued, and `batch` has the last of their records.
    #[cold]
    pub fn keep(&mut self, begun: Vec<Begun>, decisions: &[Decision<'_>], refusals: &[Refusal], batch: BatchNumber) {
        for Begun { decision: place, mut span } in begun {
            if self.unsettled.len() >= self.tracer.queue.capacity {
                self.tracer.queue.count_dropped();
                continue;
            }
            let (decision, refusals) = (&decisions[place], || refusals.iter().filter(|one| one.decision == place));
            // As `semroute_events_total` counts it.
            let (outcome, reason) = match (&decision.finding, refusals().next()) {
                (Some(finding), _) if decision.outcome != Outcome::Routed => (decision.outcome, Some(finding.reason)),
                (_, Some(refusal)) => (Outcome::DeadLettered, Some(refusal.finding.reason)),
                _ => (Outcome::Routed, None),
            };
            span.text("semroute.outcome", outcome.code());
            if let Some(reason) = reason {
                span.text("semroute.reason", reason.code());
                if outcome == Outcome::DeadLettered {
                    span.fail(reason.code());
                }
            }
            let written = decision.outputs.iter().filter(|one| refusals().all(|no| no.route_index != one.route_index));
            span.list("semroute.routes", written.take(MAX_ROUTES).map(|one| one.route.name.clone()).collect());
            self.unsettled.push_back((batch, span));
        }
    }

    /// Ends the spans of this batch, and of all before it.
    pub fn settle(&mut self, settled: BatchNumber) {
        while let Some((_, span)) = self.unsettled.pop_front_if(|(batch, _)| *batch <= settled) {
            self.tracer.queue.push(span);
        }
    }

    pub fn forget(&mut self) {
        self.unsettled.clear();
    }
}

impl Begun {
    /// All of a copy's headers, with this span as its `traceparent`. None if the copy cannot or may not have one.
    pub fn headers_of<'a>(&self, decision: &'a Decision<'a>, output: &'a Output<'a>) -> Option<Vec<Header<'a>>> {
        let (input, Output { route, message, .. }) = (decision.record(), output);
        let allows = |name: &str| match &route.headers {
            Some(listed) => listed.iter().any(|listed| listed.eq_ignore_ascii_case(name)),
            None => !route.is_closed(),
        };
        if !allows(TRACEPARENT) {
            return None;
        }
        // A `tracestate` means something only in the trace that it came with.
        let is_continued =
            |from: Option<TraceParent>| from.is_some_and(|from| from.trace_id == self.span.context.trace_id);
        let keeps_state = is_continued(TraceParent::of_header(&input));
        let own = (if message.keeps_headers { input.headers } else { &[] }).iter().chain(&message.headers);
        let kept = own.filter(|header| !header.is(TRACEPARENT) && (keeps_state || !header.is(TRACESTATE)));
        let mut headers: Vec<_> = kept.map(Header::borrowed).collect();
        if is_continued(decision.own_trace) && allows(TRACESTATE) && !headers.iter().any(|one| one.is(TRACESTATE)) {
            // Of the copy, so that an attribute which the route leaves out does not come back as a header.
            let copy = Event::read(&Record { value: message.value.as_deref(), headers: &headers, ..input }).ok();
            let state = copy.and_then(|copy| copy.attribute(TRACESTATE).map(str::to_owned));
            headers.extend(state.filter(|state| is_fit_tracestate(state)).map(|state| Header::text(TRACESTATE, state)));
        }
        headers.push(Header::text(TRACEPARENT, self.span.context.to_string()));
        // `semroute.timestamp` may still come.
        (headers.len() < MAX_HEADERS).then_some(headers)
    }
}
