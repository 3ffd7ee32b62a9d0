//! The `OTEL_*` variables. The SDK reads some of them too, but it passes over a bad value, and knows no certificates.

use std::{env::VarError, ops::RangeInclusive, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use percent_encoding::percent_decode_str;
use reqwest::header::{HeaderMap, HeaderName, HeaderValue};
use url::Url;

use super::sampler::Sampler;
use crate::{
    config::{FilePath, Tls},
    ids::excerpt,
};

const HOUR_MILLIS: u64 = 3_600_000;
/// The standard's 2,048 would not hold the spans that one acknowledgement or one transaction can end.
const QUEUE: u64 = 16_384;
const MAX_QUEUE: u64 = 1 << 20;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Protocol {
    Protobuf,
    Json,
    Grpc,
}

#[derive(Clone)]
pub struct Settings {
    /// With the path, under HTTP.
    pub endpoint: Url,
    pub protocol: Protocol,
    pub headers: HeaderMap,
    pub tls: Tls,
    pub is_gzipped: bool,
    /// For one request, and for one batch with its retries.
    pub timeout: Duration,
    pub export_timeout: Duration,
    /// A later one takes the place of an earlier one of its name.
    pub resource: Vec<(String, String)>,
    pub sampler: Sampler,
    /// In spans.
    pub queue: usize,
    pub batch: usize,
    pub delay: Duration,
}

/// One that is set, and not empty.
struct Variable {
    name: String,
    value: String,
}

impl Settings {
    /// None if no traces are to be sent. Nothing else is looked at then.
    pub fn from_environment() -> anyhow::Result<Option<Self>> {
        let Some(endpoint) = of_exporter("ENDPOINT")? else { return Ok(None) };
        if is_true(variable("OTEL_SDK_DISABLED")?)?
            || !choice(variable("OTEL_TRACES_EXPORTER")?, &[("otlp", true), ("none", false)])?
        {
            return Ok(None);
        }
        let protocols =
            [("http/protobuf", Protocol::Protobuf), ("http/json", Protocol::Json), ("grpc", Protocol::Grpc)];
        let protocol = choice(of_exporter("PROTOCOL")?, &protocols)?;
        let queue = number(variable("OTEL_BSP_MAX_QUEUE_SIZE")?, 1..=MAX_QUEUE, QUEUE)?;
        let batch = number(variable("OTEL_BSP_MAX_EXPORT_BATCH_SIZE")?, 1..=MAX_QUEUE, 512)?;
        Ok(Some(Self {
            endpoint: url(&endpoint, protocol)?,
            protocol,
            headers: headers(of_exporter("HEADERS")?)?,
            tls: tls()?,
            is_gzipped: choice(of_exporter("COMPRESSION")?, &[("none", false), ("gzip", true)])?,
            timeout: time_limit(of_exporter("TIMEOUT")?, 10_000)?,
            export_timeout: time_limit(variable("OTEL_BSP_EXPORT_TIMEOUT")?, 30_000)?,
            resource: resource()?,
            sampler: sampler()?,
            queue: queue as usize,
            batch: batch.min(queue) as usize,
            // With no delay at all, the exporter's thread would spin.
            delay: Duration::from_millis(number(variable("OTEL_BSP_SCHEDULE_DELAY")?, 0..=HOUR_MILLIS, 5000)?.max(10)),
        }))
    }

    /// For the log. The rest of the URL may hold a token.
    pub fn collector(&self) -> String {
        self.endpoint.origin().ascii_serialization()
    }
}

fn variable(name: &str) -> anyhow::Result<Option<Variable>> {
    match std::env::var(name).as_deref().map(str::trim) {
        Ok("") | Err(VarError::NotPresent) => Ok(None),
        Ok(value) => Ok(Some(Variable { name: name.to_owned(), value: value.to_owned() })),
        Err(VarError::NotUnicode(_)) => bail!("{name} is not UTF-8"),
    }
}

/// The variable for traces alone, or else that for all signals.
fn of_exporter(end: &str) -> anyhow::Result<Option<Variable>> {
    match variable(&format!("OTEL_EXPORTER_OTLP_TRACES_{end}"))? {
        None => variable(&format!("OTEL_EXPORTER_OTLP_{end}")),
        own => Ok(own),
    }
}

/// The first is the default.
fn choice<T: Copy>(variable: Option<Variable>, choices: &[(&str, T)]) -> anyhow::Result<T> {
    let Some(Variable { name, value }) = variable else { return Ok(choices[0].1) };
    let chosen = choices.iter().find(|(text, _)| text.eq_ignore_ascii_case(&value));
    chosen.map(|(_, chosen)| *chosen).with_context(|| {
        let known: Vec<_> = choices.iter().map(|(text, _)| format!("`{text}`")).collect();
        format!("{name} is `{}`, and has to be one of {}", excerpt(&value), known.join(", "))
    })
}

fn is_true(variable: Option<Variable>) -> anyhow::Result<bool> {
    choice(variable, &[("false", false), ("true", true)])
}

fn number(variable: Option<Variable>, range: RangeInclusive<u64>, default: u64) -> anyhow::Result<u64> {
    let Some(Variable { name, value }) = variable else { return Ok(default) };
    value.parse().ok().filter(|number| range.contains(number)).with_context(|| {
        format!(
            "{name} is `{}`, and has to be a whole number from {} to {}",
            excerpt(&value),
            range.start(),
            range.end()
        )
    })
}

/// By the standard, zero means no limit.
fn time_limit(variable: Option<Variable>, default: u64) -> anyhow::Result<Duration> {
    let millis = number(variable, 0..=HOUR_MILLIS, default).map_err(|error| anyhow!("{error}, in milliseconds"))?;
    Ok(Duration::from_millis(if millis == 0 { HOUR_MILLIS } else { millis }))
}

fn url(Variable { name, value }: &Variable, protocol: Protocol) -> anyhow::Result<Url> {
    let text = match protocol == Protocol::Grpc && !value.contains("://") {
        true if is_true(of_exporter("INSECURE")?)? => format!("http://{value}"),
        true => format!("https://{value}"),
        false => value.clone(),
    };
    let mut url = (Url::parse(&text).ok().filter(|url| ["http", "https"].contains(&url.scheme())))
        .with_context(|| format!("{name} has to be an http or https URL, such as http://localhost:4318"))?;
    ensure!(
        url.username().is_empty() && url.password().is_none(),
        "{name} holds a login: put an `authorization` header into OTEL_EXPORTER_OTLP_HEADERS instead"
    );
    if protocol != Protocol::Grpc && !name.contains("TRACES") {
        url.set_path(&format!("{}/v1/traces", url.path().trim_end_matches('/')));
    }
    Ok(url)
}

/// Of `NAME=VALUE,NAME=VALUE`, with the values decoded. An error quotes nothing, since any part may be a secret.
fn pairs(Variable { name, value }: &Variable) -> anyhow::Result<Vec<(String, String)>> {
    let pair = |(place, item): (usize, &str)| {
        let (key, value) = (item.split_once('=').filter(|(key, _)| !key.trim().is_empty()))
            .with_context(|| format!("item {place} of {name} is not NAME=VALUE (write a comma in a value as %2C)"))?;
        let value = (percent_decode_str(value.trim()).decode_utf8().ok())
            .with_context(|| format!("item {place} of {name} is not UTF-8 once its % escapes are decoded"))?;
        Ok((key.trim().to_owned(), value.into_owned()))
    };
    (1..).zip(value.split(',')).filter(|(_, item)| !item.trim().is_empty()).map(pair).collect()
}

fn headers(variable: Option<Variable>) -> anyhow::Result<HeaderMap> {
    let Some(variable) = variable else { return Ok(HeaderMap::new()) };
    let header = |(place, (name, value)): (usize, (String, String))| {
        let unfit = |part| anyhow!("the {part} of item {place} of {} does not fit into an HTTP header", variable.name);
        let mut value = HeaderValue::try_from(value).map_err(|_| unfit("value"))?;
        value.set_sensitive(true);
        Ok((HeaderName::try_from(name).map_err(|_| unfit("name"))?, value))
    };
    (1..).zip(pairs(&variable)?).map(header).collect()
}

fn tls() -> anyhow::Result<Tls> {
    let variables = [of_exporter("CERTIFICATE")?, of_exporter("CLIENT_CERTIFICATE")?, of_exporter("CLIENT_KEY")?];
    let names: Vec<_> = variables.iter().flatten().map(|variable| variable.name.clone()).collect();
    let [ca, cert, key] = variables.map(|variable| variable.map(|variable| FilePath(variable.value.into())));
    ensure!(
        cert.is_some() == key.is_some(),
        "OTEL_EXPORTER_OTLP_CLIENT_CERTIFICATE and OTEL_EXPORTER_OTLP_CLIENT_KEY go together"
    );
    let tls = Tls { ca, cert, key };
    if !names.is_empty() {
        tls.connector().with_context(|| names.join(", "))?;
    }
    Ok(tls)
}

fn resource() -> anyhow::Result<Vec<(String, String)>> {
    let own = [("service.name", "semroute"), ("service.version", env!("CARGO_PKG_VERSION"))];
    let mut resource = Vec::from(own.map(|(name, value)| (name.to_owned(), value.to_owned())));
    resource.extend(variable("OTEL_RESOURCE_ATTRIBUTES")?.as_ref().map(pairs).transpose()?.unwrap_or_default());
    resource.extend(variable("OTEL_SERVICE_NAME")?.map(|service| ("service.name".to_owned(), service.value)));
    Ok(resource)
}

fn sampler() -> anyhow::Result<Sampler> {
    let samplers = [
        ("parentbased_always_on", (true, Some(1.0))),
        ("parentbased_always_off", (true, Some(0.0))),
        ("parentbased_traceidratio", (true, None)),
        ("always_on", (false, Some(1.0))),
        ("always_off", (false, Some(0.0))),
        ("traceidratio", (false, None)),
    ];
    let (follows_parent, ratio) = choice(variable("OTEL_TRACES_SAMPLER")?, &samplers)?;
    let ratio = match (ratio, variable("OTEL_TRACES_SAMPLER_ARG")?) {
        (None, Some(Variable { name, value })) => (value.parse().ok().filter(|ratio| (0.0..=1.0).contains(ratio)))
            .with_context(|| format!("{name} is `{}`, and has to be from 0 to 1, such as 0.01", excerpt(&value)))?,
        (Some(ratio), Some(Variable { name, .. })) => {
            tracing::warn!(
                "{name} has no effect unless OTEL_TRACES_SAMPLER is `parentbased_traceidratio` or `traceidratio`"
            );
            ratio
        }
        (_, None) => ratio.unwrap_or(1.0),
    };
    Ok(Sampler::new(follows_parent, ratio))
}
