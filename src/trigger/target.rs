//! One attempt to deliver one event, to any kind of target.

use std::time::{Duration, Instant};

use anyhow::{Context as _, bail};

use super::{
    job::Job,
    personal,
    retry::{Failures, Setback},
    secrets::Secrets,
    span::CallSpan,
    temporal::Temporal,
    tool::ToolTarget,
    webhook::Webhook,
};
use crate::{
    config::{Config, ProviderConfig, TriggerConfig, TriggerOn},
    context::Context,
    ids::{Reason, excerpt},
    pacing::Backoff,
    policy::Risk,
    provider::{Answer, Call, Failure, within},
};

pub struct Target {
    pub config: TriggerConfig,
    kind: Kind,
    secrets: Secrets,
}

/// All that a trigger is started anew for.
#[derive(PartialEq)]
pub struct Spec {
    trigger: TriggerConfig,
    topic: String,
    providers: Vec<ProviderConfig>,
}

impl Spec {
    pub fn of(trigger: &TriggerConfig, config: &Config) -> Self {
        let providers = if trigger.capability.is_some() { config.providers.clone() } else { Vec::new() };
        Self { trigger: trigger.clone(), topic: config.topic_read_by(trigger), providers }
    }
}

enum Kind {
    Webhook(Webhook),
    Temporal(Temporal),
    Tool(ToolTarget),
}

/// What one event's attempts hand on to each other.
#[derive(Default)]
pub struct Attempts {
    pub made: u32,
    pub failures: Failures,
    call: Option<Call>,
    last_ended: Option<Instant>,
}

impl Target {
    /// Nothing is contacted or started yet.
    pub fn new(config: &TriggerConfig, all: &Config) -> anyhow::Result<Self> {
        let kind = match (&config.webhook, &config.temporal, &config.capability) {
            (Some(webhook), ..) => Webhook::new(webhook, config.concurrency).map(Kind::Webhook),
            (_, Some(temporal), _) => Temporal::new(&config.name, temporal, config.concurrency).map(Kind::Temporal),
            (.., Some(capability)) => ToolTarget::new(config, capability, all).map(Kind::Tool),
            _ => bail!("trigger `{}` has no target", config.name),
        };
        let kind = kind.with_context(|| format!("trigger `{}`", config.name))?;
        Ok(Self { config: config.clone(), kind, secrets: Secrets::of(config, all) })
    }

    /// How long a key pauses after this many attempts with one event have failed.
    pub fn pause_after(&self, attempts: u32) -> Duration {
        Backoff { first: self.config.backoff.0, longest: self.config.max_backoff.0 }.jittered_after(attempts)
    }

    pub async fn attempt(&self, context: &Context, job: &Job, attempts: &mut Attempts) -> Result<(), Setback> {
        let started = Instant::now();
        let result = self.call(context, job, attempts).await;
        attempts.made = attempts.made.saturating_add(1);
        attempts.last_ended = Some(Instant::now());
        result.map_err(|mut failure| {
            self.secrets.mask(failure.cause_mut());
            Secrets::oauth_tokens().mask(failure.cause_mut());
            attempts.failures.note(failure, started)
        })
    }

    async fn call(&self, context: &Context, job: &Job, attempts: &mut Attempts) -> Result<(), Failure> {
        // To undo is right whatever has become of the mapping, and of trust in its authority.
        if self.config.on == TriggerOn::Event {
            check_mapping(context, &self.config.route, job)?;
        }
        let decoded = job.as_json(context).await?;
        let job = decoded.as_ref().unwrap_or(job);
        self.call_with_json(context, job, attempts).await.map_err(|mut failure| {
            job.event().iter().for_each(|event| personal::mask(context, event, failure.cause_mut()));
            failure
        })
    }

    async fn call_with_json(&self, context: &Context, job: &Job, attempts: &mut Attempts) -> Result<(), Failure> {
        let call = match &mut attempts.call {
            Some(call) => call,
            none => none.insert(job.call(context, &self.config.name, self.config.idempotency_key.as_ref())?),
        };
        let span = CallSpan::begin(context, &self.config, job, call, attempts.made);
        let timeout = self.config.timeout.0;
        let judge = |failure| attempts.failures.judge(&self.config, failure);
        let result = match &self.kind {
            Kind::Webhook(webhook) => {
                let request = webhook.request(&job.event()?, call).map_err(Failure::Final)?;
                within(timeout, Answer::to(&webhook.client, request))
                    .await
                    .and_then(|answer| Webhook::judge(&answer))
                    .map_err(judge)
            }
            Kind::Temporal(temporal) => {
                let request = temporal.request(&job.event()?, call).map_err(Failure::Final)?;
                let answer = within(timeout, Answer::to(&temporal.client, request)).await.map_err(Temporal::advise);
                answer.and_then(|answer| Temporal::judge(&answer)).map_err(judge)
            }
            Kind::Tool(tool) => {
                let since = attempts.last_ended.unwrap_or(job.read_at);
                // Boxed, since every queued event would otherwise have room for it.
                Box::pin(tool.call(context, (job, call), since, timeout, judge)).await
            }
        };
        span.into_iter().for_each(|span| span.end(&result));
        result
    }

    pub async fn close(&self) {
        if let Kind::Tool(tool) = &self.kind {
            tool.close().await;
        }
    }
}

/// Fails where starting the trigger would for want of a file, and contacts nothing.
pub fn vet(trigger: &TriggerConfig, config: &Config) -> anyhow::Result<()> {
    Target::new(trigger, config).map(drop)
}

/// Checked before every attempt, since an event may wait for days.
fn check_mapping(context: &Context, route: &str, job: &Job) -> Result<(), Failure> {
    let event = job.event()?;
    let [mapping, snapshot] =
        ["semanticmapping", "semanticsnapshot"].map(|name| event.attribute(name).unwrap_or_default());
    let policy = &context.live.load().policy;
    if policy.is_mapping_revoked(mapping, snapshot) {
        let cause = format!("the mapping {} has been revoked since it routed this event", excerpt(mapping));
        let reason = Reason::MappingRevoked;
        return Err(Failure::Final(reason.because(cause).mended_by(reason.remedy_once_dead())));
    }
    let signed_it = |id: &str| mapping.strip_prefix(id).is_some_and(|rest| rest.starts_with('#'));
    let Some(authority) = policy.authorities().iter().find(|authority| signed_it(&authority.id)) else { return Ok(()) };
    let only_reads =
        || policy.route_named(route).is_some_and(|place| policy.settings().routes[place].risk == Risk::ReadOnly);
    let doubt = match authority.is_verified() {
        true => authority.heartbeat_staleness(jiff::Timestamp::now()).filter(|_| !only_reads()),
        false => Some(format!("nothing of {} is verified", authority.id)),
    };
    let waiting =
        |doubt| Reason::RegistryStale.because(format!("{doubt}, so the event's mapping may have been revoked"));
    doubt.map_or(Ok(()), |doubt| Err(Failure::Waiting(waiting(doubt))))
}
