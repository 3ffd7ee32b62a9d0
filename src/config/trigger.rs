//! Triggers: what is called with a route's events, and how hard.

use std::{
    collections::{BTreeMap, BTreeSet},
    num::NonZeroU32,
    time::Duration,
};

use base64::{Engine, engine::general_purpose::STANDARD_PAD_INDIFFERENT};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    AnswerPattern, Auth, Headers, Problem, ProviderConfig, Secret, Span, Start, Tls,
    problem::{Problems, unknown},
};
use crate::{
    capability::{Requirement, RequirementError},
    expr::{Binding, Field},
    ids::Prefixes,
    policy::{OutputPayload, Route},
    schema::Step,
};

/// Calls a webhook, a workflow or a tool with each event of a route. It has one of `webhook`, `temporal` and `capability`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TriggerConfig {
    /// Part of its consumer group and of its idempotency keys, so a renamed trigger is a new one.
    pub name: String,
    pub route: String,
    /// What it is called with. Default: `event`.
    #[serde(default)]
    pub on: TriggerOn,
    /// Where a new trigger starts on the topic that it reads. Default: `latest`.
    #[serde(default = "latest")]
    pub start: Start,
    /// Events for which this binding has the same value count as one. Default: the event's origin, `source` and `id`.
    pub idempotency_key: Option<Binding>,
    /// How many calls each instance may have under way (default 16). Events of one key always go one at a time.
    #[serde(default = "count::<16>")]
    pub concurrency: NonZeroU32,
    /// The most calls a second from each instance, retries included. Default: no limit.
    pub rate: Option<f64>,
    /// How many events of a partition may be read past its oldest unfinished one (default 10000). A stuck key stops
    /// the others only when this fills. It is also the most that a crash repeats.
    #[serde(default = "count::<10_000>")]
    pub window: NonZeroU32,
    /// How long one attempt may take (default 30s).
    #[serde(default = "millis::<30_000>")]
    pub timeout: Span,
    /// The pause before the first retry (default 200ms). It doubles with each failure.
    #[serde(default = "millis::<200>")]
    pub backoff: Span,
    /// The longest pause between attempts (default 30s), unless `Retry-After` asks for more. Lower it to recover
    /// sooner, at the price of more calls to a struggling target.
    #[serde(default = "millis::<30_000>")]
    pub max_backoff: Span,
    /// Answers to try again, where they would be final: HTTP statuses, classes such as `4xx`, and MCP's `isError`.
    #[serde(default)]
    pub retry: Vec<AnswerPattern>,
    /// Answers to dead-letter at once, where they would be retried. A status in one list outranks its class in the other.
    #[serde(default, rename = "final")]
    pub final_answers: Vec<AnswerPattern>,
    /// Dead-letter an event once its calls have failed for this long, so that its key goes on. In a longer outage, that
    /// is every event. Default: never.
    pub give_up_after: Option<Span>,
    pub webhook: Option<WebhookConfig>,
    pub temporal: Option<TemporalConfig>,
    pub capability: Option<CapabilityConfig>,
    /// That of the bounded file which it comes from.
    #[serde(skip)]
    pub team: Option<String>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum TriggerOn {
    /// Each copy that the route writes.
    #[default]
    Event,
    /// Each retraction of such a copy, once the route's other triggers have passed that copy.
    Retraction,
}

impl TriggerConfig {
    /// Each with its key.
    pub(super) fn bindings(&self) -> impl Iterator<Item = (&'static str, &Binding)> {
        let arguments = self.capability.iter().flat_map(|capability| capability.arguments.values());
        (self.idempotency_key.iter().map(|key| ("idempotencyKey", key)))
            .chain(arguments.map(|argument| ("capability/arguments", argument)))
    }
}

fn latest() -> Start {
    Start::Latest
}

fn count<const N: u32>() -> NonZeroU32 {
    const { NonZeroU32::new(N).unwrap() }
}

fn millis<const N: u64>() -> Span {
    Span(Duration::from_millis(N))
}

/// Posts each event as a CloudEvent.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct WebhookConfig {
    pub url: String,
    /// Signs each request as Standard Webhooks does: `whsec_` and a key in base64.
    pub secret: Option<Secret>,
    /// Adds a second signature, while the receiver changes over from this secret.
    pub previous_secret: Option<Secret>,
    #[serde(default)]
    pub mode: WebhookMode,
    #[serde(default)]
    pub auth: Auth,
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub tls: Tls,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum WebhookMode {
    /// The whole event is the body, so a signature covers all of it.
    #[default]
    Structured,
    /// The payload is the body, and the attributes are `ce-` headers, which no signature covers.
    Binary,
}

impl WebhookConfig {
    /// The keys to sign with. An error comes with the setting that it is about.
    pub fn signing_keys(&self) -> Result<Vec<Vec<u8>>, (&'static str, &'static str)> {
        let decode =
            |secret: &str| STANDARD_PAD_INDIFFERENT.decode(secret.strip_prefix("whsec_").unwrap_or(secret)).ok();
        let wrong = "a secret is `whsec_` and a key in base64, such as `openssl rand -base64 32` prints";
        [("secret", &self.secret), ("previousSecret", &self.previous_secret)]
            .into_iter()
            .filter_map(|(name, secret)| Some((name, secret.as_ref()?.expose().trim())))
            .map(|(name, secret)| decode(secret).filter(|key| !key.is_empty()).ok_or((name, wrong)))
            .collect()
    }
}

/// Starts one workflow for each event, with the event as its input.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct TemporalConfig {
    /// The server's HTTP API (usually port 7243), not its gRPC port.
    pub url: String,
    #[serde(default = "default_namespace")]
    pub namespace: String,
    pub task_queue: String,
    pub workflow_type: String,
    #[serde(default)]
    pub auth: Auth,
    #[serde(default)]
    pub headers: Headers,
    #[serde(default)]
    pub tls: Tls,
}

fn default_namespace() -> String {
    "default".into()
}

/// Calls the one tool that does what is required. For events, the route needs `payload: normalized`.
#[derive(Clone, Debug, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct CapabilityConfig {
    pub requires: Requirement,
    /// Bindings for parameters that the event's properties do not fill, by a parameter's name or by its concept.
    #[serde(default)]
    pub arguments: BTreeMap<String, Binding>,
    /// Look only among the tools of these providers. Default: all.
    pub providers: Option<Vec<String>>,
}

/// Also expands prefixes.
pub(super) fn check(triggers: &mut [TriggerConfig], providers: &[ProviderConfig], prefixes: &Prefixes) -> Vec<Problem> {
    let mut all = Vec::new();
    let providers: Vec<_> = providers.iter().map(|provider| provider.name.as_str()).collect();
    let mut names = BTreeSet::new();
    for (index, trigger) in triggers.iter_mut().enumerate() {
        let problems = &mut Problems { at: format!("/triggers/{index}"), all: &mut all };
        problems.check_name(&trigger.name, &mut names);
        check_pace(trigger, problems);
        check_answers(trigger, problems);
        check_target(trigger, problems);
        if let Some(capability) = &mut trigger.capability {
            check_capability(capability, prefixes, &providers, problems);
        }
        check_bindings(trigger, problems);
    }
    all
}

fn check_pace(trigger: &TriggerConfig, problems: &mut Problems<'_>) {
    if trigger.rate.is_some_and(|rate| !(0.0001..=1e9).contains(&rate)) {
        problems.add("rate", "a rate is a number of calls a second, from 0.0001 up");
    }
    let day = Duration::from_secs(24 * 3600);
    for (key, span) in [("timeout", trigger.timeout), ("backoff", trigger.backoff), ("maxBackoff", trigger.max_backoff)]
    {
        if span.0.is_zero() || span.0 > day {
            problems.add(key, format!("`{key}` has to be more than zero, and at most a day"));
        }
    }
}

fn check_answers(trigger: &TriggerConfig, problems: &mut Problems<'_>) {
    for (key, list) in [("retry", &trigger.retry), ("final", &trigger.final_answers)] {
        for (index, answer) in list.iter().enumerate() {
            let at = format!("{key}/{index}");
            if *answer == AnswerPattern::IsError && trigger.capability.is_none() {
                problems.add(&at, "only an MCP tool answers with `isError`, and this trigger has no `capability`");
            } else if key == "final" && trigger.retry.contains(answer) {
                problems.add(&at, format!("`{answer}` is under both `retry` and `final`"));
            }
        }
    }
    if trigger.give_up_after.is_some_and(|span| span.0.is_zero()) {
        problems.add("giveUpAfter", "`giveUpAfter` has to be more than zero; leave it out never to give up");
    }
}

fn check_target(trigger: &TriggerConfig, problems: &mut Problems<'_>) {
    let targets = [trigger.webhook.is_some(), trigger.temporal.is_some(), trigger.capability.is_some()];
    if targets.into_iter().filter(|given| *given).count() != 1 {
        problems.add("name", "a trigger has exactly one of `webhook`, `temporal` and `capability`");
    }
    if let Some(webhook) = &trigger.webhook {
        problems.check_url("webhook/url", &webhook.url);
        problems.check_credentials("webhook", &webhook.auth, &webhook.headers);
        match webhook.signing_keys() {
            Err((key, message)) => problems.add(&format!("webhook/{key}"), message),
            Ok(keys) if !keys.is_empty() && webhook.mode == WebhookMode::Binary => {
                problems.add("webhook/mode", "a signature covers no `ce-` header: use `structured` with a `secret`");
            }
            Ok(_) => {}
        }
    }
    if let Some(temporal) = &trigger.temporal {
        problems.check_url("temporal/url", &temporal.url);
        problems.check_credentials("temporal", &temporal.auth, &temporal.headers);
        let names = [
            ("namespace", &temporal.namespace),
            ("taskQueue", &temporal.task_queue),
            ("workflowType", &temporal.workflow_type),
        ];
        for (key, _) in names.into_iter().filter(|(_, name)| name.is_empty()) {
            problems.add(&format!("temporal/{key}"), format!("`{key}` is empty"));
        }
    }
}

fn check_capability(
    capability: &mut CapabilityConfig,
    prefixes: &Prefixes,
    providers: &[&str],
    problems: &mut Problems<'_>,
) {
    if let Err(RequirementError { key, cause }) = capability.requires.expand(prefixes) {
        problems.add(&format!("capability/requires/{key}"), cause);
    }
    for (name, binding) in std::mem::take(&mut capability.arguments) {
        match if name.contains(':') { prefixes.expand(&name) } else { Ok(name) } {
            Ok(name) => drop(capability.arguments.insert(name, binding)),
            Err(message) => problems.add("capability/arguments", message),
        }
    }
    for name in capability.providers.iter().flatten().filter(|name| !providers.contains(&name.as_str())) {
        problems.unknown("capability/providers", "provider", name, providers.iter().copied());
    }
}

/// The members of a retraction's `data`.
const RETRACTION_DATA: [&str; 13] = [
    "route",
    "source",
    "id",
    "type",
    "origin",
    "concept",
    "mapping",
    "snapshot",
    "copy",
    "idempotencyKeys",
    "reason",
    "cause",
    "correctionId",
];

fn check_bindings(trigger: &TriggerConfig, problems: &mut Problems<'_>) {
    if trigger.on == TriggerOn::Retraction {
        let fields = trigger.bindings().flat_map(|(key, one)| one.fields().into_iter().map(move |field| (key, field)));
        let is_absent = |field: &Field| match field {
            Field::Data(path) => {
                matches!(path.0.first(), Some(Step::Member(name)) if !RETRACTION_DATA.contains(&&**name))
            }
            _ => matches!(field, Field::Property(..) | Field::Parent(_)),
        };
        for (key, field) in fields.filter(|(_, field)| is_absent(field)) {
            problems.add(key, format!("a retraction has no `{field}`: its `data` has {}", RETRACTION_DATA.join(", ")));
        }
        return;
    }
    let reads_parent = |binding: &Binding| binding.fields().iter().any(|one| matches!(one, Field::Parent(_)));
    for (key, _) in trigger.bindings().filter(|(_, binding)| reads_parent(binding)) {
        problems
            .add(key, "a routed copy has no `parent`: bind a property or a wrapper's attribute to it, and read that");
    }
}

/// Why none of these routes serves the trigger.
pub(super) fn route_fault<'r>(
    trigger: &TriggerConfig,
    routes: impl Iterator<Item = &'r Route> + Clone,
) -> Option<String> {
    let name = &trigger.route;
    let Some(route) = routes.clone().find(|route| route.name == *name) else {
        return Some(unknown("route", name, routes.map(|route| &*route.name)));
    };
    (trigger.capability.is_some() && trigger.on == TriggerOn::Event && route.payload != OutputPayload::Normalized)
        .then(|| format!("arguments are filled from properties: give `{name}` `payload: normalized`"))
}
