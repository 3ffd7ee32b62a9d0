//! Sends spans to a collector, over HTTP or gRPC. The only file that knows OpenTelemetry's crates.

use std::sync::{Arc, Mutex};

use anyhow::Context;
use futures_util::future::BoxFuture;
use opentelemetry::{
    InstrumentationScope, KeyValue, StringValue,
    trace::{Link, SpanContext, SpanId, SpanKind, Status, TraceFlags, TraceId, TraceState},
};
use opentelemetry_http::{Bytes, HttpClient, HttpError, Request, Response};
use opentelemetry_otlp::{
    Compression, SpanExporter, WithExportConfig, WithHttpConfig, WithTonicConfig,
    tonic_types::{
        metadata::MetadataMap,
        transport::{Certificate, ClientTlsConfig, Identity},
    },
};
use opentelemetry_sdk::{
    Resource,
    error::OTelSdkError,
    resource::TelemetryResourceDetector,
    trace::{SpanData, SpanExporter as _, SpanLinks},
};

use super::{
    settings::{Protocol, Settings},
    span::{Kind, Span, Value},
};
use crate::{
    config::{FilePath, Tls},
    event::TraceParent,
    http_client::{http_client, request_error},
    ids::without_bom,
};

pub struct Exporter {
    otlp: SpanExporter,
    scope: InstrumentationScope,
    last_cause: LastCause,
}

/// Why the last HTTP request has had no answer. The crate says only "network error".
type LastCause = Arc<Mutex<Option<String>>>;

#[derive(Debug)]
struct Client(reqwest::Client, LastCause);

impl Exporter {
    /// Call it within the runtime that will export.
    pub fn new(settings: &Settings) -> anyhow::Result<Self> {
        let last_cause = LastCause::default();
        let mut otlp = match settings.protocol {
            Protocol::Protobuf => over_http(settings, opentelemetry_otlp::Protocol::HttpBinary, &last_cause),
            Protocol::Json => over_http(settings, opentelemetry_otlp::Protocol::HttpJson, &last_cause),
            Protocol::Grpc => over_grpc(settings),
        }
        .context("cannot set up the export of traces by the OTEL_EXPORTER_OTLP_* variables")?;
        let resource = Resource::builder_empty().with_detector(Box::new(TelemetryResourceDetector));
        let given = settings.resource.iter().map(|(name, value)| KeyValue::new(name.clone(), value.clone()));
        otlp.set_resource(&resource.with_attributes(given).build());
        let scope = InstrumentationScope::builder("semroute").with_version(env!("CARGO_PKG_VERSION")).build();
        Ok(Self { otlp, scope, last_cause })
    }

    /// Retries as the protocol says. The error quotes no answer, which might repeat a header.
    pub async fn export(&self, spans: Vec<Span>) -> Result<(), String> {
        let exported = self.otlp.export(spans.into_iter().map(|span| self.data_of(span)).collect()).await;
        exported.map_err(|error| match (self.last_cause.lock().unwrap().take(), error) {
            (Some(cause), _) | (None, OTelSdkError::InternalFailure(cause)) => cause,
            (None, other) => other.to_string(),
        })
    }

    fn data_of(&self, span: Span) -> SpanData {
        let mut links = SpanLinks::default();
        links.links.extend(span.link.map(|link| Link::with_context(context_of(link, true))));
        let attributes = span.attributes.into_iter().map(|(name, value)| match value {
            Value::Text(text) => KeyValue::new(name, text),
            Value::Number(number) => KeyValue::new(name, number),
            Value::List(texts) => {
                let texts = Vec::from_iter(texts.into_iter().map(StringValue::from));
                KeyValue::new(name, opentelemetry::Value::Array(texts.into()))
            }
        });
        SpanData {
            span_context: context_of(span.context, false),
            parent_span_id: span.parent.map_or(SpanId::INVALID, |parent| parent.span_id.get().into()),
            parent_span_is_remote: span.parent.is_some(),
            span_kind: match span.kind {
                Kind::Server => SpanKind::Server,
                Kind::Consumer => SpanKind::Consumer,
                Kind::Client => SpanKind::Client,
            },
            name: span.name.into(),
            start_time: span.start,
            end_time: span.end,
            attributes: attributes.collect(),
            dropped_attributes_count: 0,
            events: Default::default(),
            links,
            status: if span.has_failed { Status::error("") } else { Status::Unset },
            instrumentation_scope: self.scope.clone(),
        }
    }
}

/// Without a `tracestate`, which is a producer's free text.
fn context_of(span: TraceParent, is_remote: bool) -> SpanContext {
    let [high, low] = span.trace_id.map(u128::from);
    let flags = TraceFlags::default().with_sampled(span.is_sampled());
    SpanContext::new(TraceId::from(high << 64 | low), span.span_id.get().into(), flags, is_remote, TraceState::NONE)
}

fn over_http(
    settings: &Settings,
    protocol: opentelemetry_otlp::Protocol,
    last_cause: &LastCause,
) -> anyhow::Result<SpanExporter> {
    let client = http_client(&settings.tls, &Default::default(), &Default::default())?
        .timeout(settings.timeout)
        .default_headers(settings.headers.clone());
    let mut builder = (SpanExporter::builder().with_http().with_protocol(protocol))
        .with_http_client(Client(client.build()?, last_cause.clone()))
        .with_endpoint(settings.endpoint.as_str())
        .with_timeout(settings.timeout);
    if settings.is_gzipped {
        builder = builder.with_compression(Compression::Gzip);
    }
    Ok(builder.build()?)
}

fn over_grpc(settings: &Settings) -> anyhow::Result<SpanExporter> {
    let mut builder = (SpanExporter::builder().with_tonic())
        .with_metadata(MetadataMap::from_headers(settings.headers.clone()))
        .with_endpoint(settings.collector())
        .with_timeout(settings.timeout);
    if settings.is_gzipped {
        builder = builder.with_compression(Compression::Gzip);
    }
    if settings.endpoint.scheme() == "https" {
        builder = builder.with_tls_config(grpc_tls(&settings.tls)?);
    }
    Ok(builder.build()?)
}

fn grpc_tls(Tls { ca, cert, key }: &Tls) -> std::io::Result<ClientTlsConfig> {
    let read = |FilePath(path): &FilePath| std::fs::read(path).map(|pem| without_bom(&pem).to_vec());
    let tls = match ca {
        Some(ca) => ClientTlsConfig::new().ca_certificate(Certificate::from_pem(read(ca)?)),
        None => ClientTlsConfig::new().with_native_roots(),
    };
    Ok(match cert.as_ref().zip(key.as_ref()) {
        Some((cert, key)) => tls.identity(Identity::from_pem(read(cert)?, read(key)?)),
        None => tls,
    })
}

impl HttpClient for Client {
    // The signature that `async_trait` makes of the trait's method.
    fn send_bytes<'s: 'f, 'f>(&'s self, request: Request<Bytes>) -> BoxFuture<'f, Result<Response<Bytes>, HttpError>> {
        Box::pin(async move {
            let answer = self.0.send_bytes(request).await.map_err(|error| match error.downcast::<reqwest::Error>() {
                Ok(error) => request_error(*error),
                Err(other) => other.to_string(),
            });
            *self.1.lock().unwrap() = answer.as_ref().err().cloned();
            Ok(answer?)
        })
    }
}
