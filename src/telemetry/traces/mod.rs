//! Traces over OTLP, set up by the standard `OTEL_*` variables. Without an endpoint there is no `Tracer`.
//!
//! Whoever does the work asks the `sampler`, fills in a `span` and puts it on the `queue`. One thread exports.
#![cfg_attr(not(feature = "otel"), allow(dead_code, reason = "only the exporter reads a span and its settings"))]

#[cfg(not(feature = "otel"))]
mod no_otlp;
#[cfg(feature = "otel")]
mod otlp;
mod queue;
mod sampler;
mod settings;
mod span;

use std::sync::{Arc, OnceLock};

#[cfg(not(feature = "otel"))]
use self::no_otlp::Exporter;
#[cfg(feature = "otel")]
use self::otlp::Exporter;
use self::{queue::Queue, settings::Settings};
pub use self::{
    sampler::{Sampler, Seed},
    span::{Kind, Span},
};

static TRACER: OnceLock<Tracer> = OnceLock::new();

pub struct Tracer {
    pub sampler: Sampler,
    pub queue: Arc<Queue>,
}

/// None unless `start` has found an endpoint.
#[inline]
pub fn tracer() -> Option<&'static Tracer> {
    TRACER.get()
}

/// For a command that writes copies or calls targets, once and before it does. Nothing is contacted yet.
pub fn start() -> anyhow::Result<()> {
    let Some(settings) = Settings::from_environment()? else { return Ok(()) };
    let (runtime, exporter) = exporter(&settings)?;
    let queue = Queue::start(&settings, runtime, async move |spans| exporter.export(spans).await)?;
    tracing::info!(collector = settings.collector(), "sending traces");
    let _ = TRACER.set(Tracer { sampler: settings.sampler, queue });
    Ok(())
}

/// Fails where `start` would, and contacts nothing.
pub fn vet() -> anyhow::Result<()> {
    let Some(settings) = Settings::from_environment()? else { return Ok(()) };
    exporter(&settings).map(|(runtime, _)| runtime.shutdown_background())
}

/// Exports the spans that are left, for a few seconds at most.
pub fn finish() {
    tracer().inspect(|tracer| tracer.queue.close());
}

/// The exporter has a runtime of its own, so that encoding delays no trigger and no ingress request.
fn exporter(settings: &Settings) -> anyhow::Result<(tokio::runtime::Runtime, Exporter)> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let exporter = {
        let _in_runtime = runtime.enter();
        Exporter::new(settings)?
    };
    Ok((runtime, exporter))
}
