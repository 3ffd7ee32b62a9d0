//! Tries one event until it is delivered or dead-lettered.

use std::{
    sync::Mutex,
    time::{Duration, Instant},
};

use jiff::Timestamp;
use prometheus::IntGauge;

use super::{
    call_limits::CallLimits,
    dead_letter::DeadLetters,
    job::Job,
    retraction::retracted_by,
    retry::{Retry, Setback},
    shared_gate::SharedGate,
    target::{Attempts, Target},
};
use crate::{
    config::TriggerOn,
    context::Context,
    ids::{Finding, Reason},
    stop::Stop,
    telemetry::{
        Throttle,
        triggers::{TriggerMetrics, waiting_label},
    },
};

/// Looking for a tool calls none, so it can be frequent, and a newly signed record takes effect soon.
const LONGEST_PAUSE_WITHOUT_A_TOOL: Duration = Duration::from_secs(2);

pub struct Deliverer {
    pub context: Context,
    pub target: Target,
    pub metrics: TriggerMetrics,
    pub throttle: Throttle,
    /// Only retractions wait at it.
    pub gate: SharedGate,
    dead_letters: DeadLetters,
    limits: CallLimits,
    trouble: Mutex<Trouble>,
}

#[derive(Default)]
struct Trouble {
    /// Events that have failed and are not finished.
    events: usize,
    /// Since when there have been such events, with no other finishing.
    since: Option<Instant>,
    /// Since when there have been such events at all.
    began: Option<Timestamp>,
    last_cause: String,
}

/// Counts one event as waiting for as long as it lives.
struct Waiting<'a>(&'a Deliverer, IntGauge);

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.1.dec();
        let mut trouble = self.0.trouble.lock().unwrap();
        trouble.events -= 1;
        if trouble.events == 0 {
            (trouble.since, trouble.began) = (None, None);
        }
    }
}

impl Deliverer {
    pub fn new(context: &Context, target: Target, dead_letters: DeadLetters) -> Self {
        Self {
            context: context.clone(),
            metrics: TriggerMetrics::of(&target.config.name),
            throttle: Throttle::default(),
            gate: SharedGate::default(),
            limits: CallLimits::new(&target.config),
            trouble: Mutex::default(),
            target,
            dead_letters,
        }
    }

    pub fn name(&self) -> &str {
        &self.target.config.name
    }

    /// For how long it has got nowhere, and why.
    pub fn stuck(&self) -> Option<(Duration, String)> {
        let trouble = self.trouble.lock().unwrap();
        Some((trouble.since?.elapsed(), trouble.last_cause.clone()))
    }

    /// The last failure and when failures began, while any event waits for another attempt. Other keys may go on.
    pub fn failing(&self) -> Option<(String, Timestamp)> {
        let trouble = self.trouble.lock().unwrap();
        trouble.began.map(|began| (trouble.last_cause.clone(), began))
    }

    /// Whether the event is finished. Once `closing` is raised, a call under way goes on and no other starts.
    pub async fn deliver(&self, job: &Job, closing: &Stop) -> bool {
        match self.call_until_settled(job, closing).await {
            Some(Ok(())) => {
                self.metrics.delivered.inc();
                self.note_progress();
                true
            }
            Some(Err(finding)) => self.dead_letter(job, &finding, closing).await,
            None => false,
        }
    }

    /// None if `closing` is raised first. The error is why the event is to be dead-lettered.
    async fn call_until_settled(&self, job: &Job, closing: &Stop) -> Option<Result<(), Finding>> {
        let (config, mut attempts, mut _waiting) = (&self.target.config, Attempts::default(), None);
        if config.on == TriggerOn::Retraction {
            match retracted_by(&job.record.view()) {
                // Boxed, since every queued event would otherwise have room for it.
                Ok(retracted) => unless(closing, Box::pin(self.gate.pass(retracted, job.read_at))).await?,
                Err(finding) => return Some(Err(finding)),
            }
        }
        let mut slot = unless(closing, self.limits.admit()).await?;
        loop {
            let started = Instant::now();
            let result = self.target.attempt(&self.context, job, &mut attempts).await;
            self.metrics.seconds.observe(started.elapsed().as_secs_f64());
            let retry = match result {
                Ok(()) => {
                    self.metrics.attempts_delivered.inc();
                    return Some(Ok(()));
                }
                Err(Setback::Final(finding)) => {
                    self.metrics.attempts_refused.inc();
                    return Some(Err(finding));
                }
                Err(Setback::Retry(retry)) => retry,
            };
            let pause = self.pause_after(&retry, attempts.made);
            _waiting = Some(self.note_waiting(job, retry.reason, &retry.cause));
            let rest = self.limits.note_failure();
            let next_turn = async {
                tokio::time::sleep(rest).await;
                drop(slot);
                tokio::time::sleep(pause.saturating_sub(rest)).await;
                self.limits.admit().await
            };
            slot = match unless(closing, before(attempts.failures.deadline(config), next_turn)).await? {
                Some(slot) => slot,
                None => return Some(Err(attempts.failures.last_failure())),
            };
        }
    }

    /// Counts the attempt, and says how long its key pauses.
    fn pause_after(&self, retry: &Retry, attempts_made: u32) -> Duration {
        let pause = self.target.pause_after(attempts_made);
        if retry.reason.is_some() {
            self.metrics.attempts_waiting.inc();
            return pause.min(LONGEST_PAUSE_WITHOUT_A_TOOL);
        }
        self.metrics.attempts_failed.inc();
        if let Some(asked) = retry.asked.filter(|_| retry.is_throttled) {
            self.limits.pause(asked);
        }
        pause.max(retry.asked.unwrap_or_default())
    }

    async fn dead_letter(&self, job: &Job, finding: &Finding, closing: &Stop) -> bool {
        let mut _waiting = None;
        while let Err(error) = self.dead_letters.write(self.name(), job, finding).await {
            _waiting =
                Some(self.note_waiting(job, Some(finding.reason), &format!("it cannot be dead-lettered: {error}")));
            if unless(closing, tokio::time::sleep(Duration::from_secs(2))).await.is_none() {
                return false;
            }
        }
        self.metrics.dead_lettered.inc();
        self.note_progress();
        if let Some(left_out) = self.throttle.admit("dead-lettered") {
            let (trigger, origin, reason) = (self.name(), job.record.view().origin(), finding.reason.code());
            tracing::warn!(trigger, %origin, reason, left_out, "an event is dead-lettered: {finding}");
        }
        true
    }

    fn note_progress(&self) {
        self.limits.note_success();
        let mut trouble = self.trouble.lock().unwrap();
        trouble.since = trouble.since.map(|_| Instant::now());
    }

    fn note_waiting(&self, job: &Job, reason: Option<Reason>, cause: &str) -> Waiting<'_> {
        let (gauge, reason) = (self.metrics.waiting(reason), waiting_label(reason));
        if let Some(left_out) = self.throttle.admit(reason) {
            let (trigger, origin) = (self.name(), job.record.view().origin());
            tracing::warn!(trigger, %origin, reason, left_out, "an event waits: {cause}");
        }
        gauge.inc();
        let mut trouble = self.trouble.lock().unwrap();
        trouble.events += 1;
        trouble.since.get_or_insert_with(Instant::now);
        trouble.began.get_or_insert_with(Timestamp::now);
        trouble.last_cause = format!("{reason}: {cause}");
        Waiting(self, gauge)
    }
}

/// None if the deadline comes first.
async fn before<T>(deadline: Option<Instant>, work: impl Future<Output = T>) -> Option<T> {
    match deadline {
        Some(deadline) => tokio::time::timeout_at(deadline.into(), work).await.ok(),
        None => Some(work.await),
    }
}

/// None if `stop` is raised first.
pub async fn unless<T>(stop: &Stop, work: impl Future<Output = T>) -> Option<T> {
    tokio::select! {
        biased;
        () = stop.raised() => None,
        done = work => Some(done),
    }
}
