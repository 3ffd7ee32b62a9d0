//! Calling a trigger for a redrive, outside its consumer group.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use anyhow::{Context as _, bail};

use super::{
    call_limits::CallLimits,
    delivery::unless,
    history::History,
    job::Job,
    retraction::{RetractedCopies, retracted_by},
    retry::{Retry, Setback},
    target::{Attempts, Spec, Target},
};
use crate::{
    config::{Config, TriggerConfig, TriggerOn},
    context::Context,
    ids::{Finding, Reason},
    record::{ROUTE_HEADER, Record},
    telemetry::triggers::waiting_label,
    topics::Topics,
};

/// Someone is waiting at a terminal, and can run the redrive again.
const RETRY_FOR: Duration = Duration::from_secs(10);

struct Ready {
    spec: Spec,
    target: Target,
    limits: CallLimits,
    foreign_routes: BTreeSet<String>,
    retracted: RetractedCopies,
}

/// Kept from one record to the next, so that connections and started programs are too.
static READY: Mutex<BTreeMap<String, Arc<Ready>>> = Mutex::new(BTreeMap::new());

/// Calls one trigger with one routed record, for a redrive. It blocks. The inner error is the target's final refusal.
pub fn redeliver(context: &Context, trigger: &str, routed: &Record<'_>) -> anyhow::Result<Result<(), Finding>> {
    let Ready { target, limits, foreign_routes, retracted, .. } = &*ready(trigger, &context.live.load().config)?;
    let route = routed.header(ROUTE_HEADER).and_then(|header| header.value_text());
    if let Some(route) = route.filter(|route| foreign_routes.contains(*route)) {
        let cause = format!("the trigger has come to another team since it was given this copy of the route `{route}`");
        return Ok(Err(Reason::DeliveryRefused.because(cause)));
    }
    let (job, mut attempts, deadline) = (Job::new(routed), Attempts::default(), Instant::now() + RETRY_FOR);
    let refusal = |cause, remedy| Ok(Err(Reason::DeliveryRefused.because(cause).mended_by(remedy)));
    match (target.config.on, retracted_by(routed)) {
        (TriggerOn::Retraction, Err(finding)) => return Ok(Err(finding)),
        (TriggerOn::Event, Ok(_)) => {
            let remedy = "Discard it, or redrive it to a trigger with `on: retraction`.";
            return refusal("this is a retraction, and the trigger has `on: event` now", remedy);
        }
        (TriggerOn::Event, Err(_)) if retracted.has(&job) => {
            return refusal("the copy has been retracted since, so this call would follow its undo", "Discard it.");
        }
        _ => {}
    }
    let deliver = async {
        loop {
            let _slot = limits.admit().await;
            let Retry { reason, cause, asked, .. } = match target.attempt(context, &job, &mut attempts).await {
                Ok(()) => return Ok(Ok(())),
                Err(Setback::Final(finding)) => return Ok(Err(finding)),
                Err(Setback::Retry(retry)) => retry,
            };
            let pause = target.pause_after(attempts.made);
            let next = Instant::now() + pause.max(asked.unwrap_or_default());
            // Under a long `giveUpAfter` too, or an event that always fails would end every redrive.
            if attempts.failures.deadline(&target.config).is_some_and(|limit| next > limit.min(deadline)) {
                return Ok(Err(attempts.failures.last_failure()));
            }
            if next > deadline {
                bail!("trigger `{trigger}` cannot deliver now: {}: {cause}", waiting_label(reason));
            }
            tokio::time::sleep_until(next.into()).await;
        }
    };
    context.runtime.block_on(unless(&context.stop, deliver)).context("the redrive was interrupted")?
}

fn ready(name: &str, config: &Config) -> anyhow::Result<Arc<Ready>> {
    let trigger = config.triggers.iter().find(|trigger| trigger.name == name);
    let trigger =
        trigger.with_context(|| format!("the config has no trigger named `{}`", crate::ids::excerpt(name)))?;
    let (mut all, spec) = (READY.lock().unwrap(), Spec::of(trigger, config));
    if let Some(ready) = all.get(name).filter(|ready| ready.spec == spec) {
        return Ok(ready.clone());
    }
    let (target, foreign_routes) = (Target::new(trigger, config)?, foreign_routes(trigger, config)?);
    let (limits, retracted) = (CallLimits::new(trigger), retracted(trigger, config)?);
    let ready = Arc::new(Ready { spec, target, limits, foreign_routes, retracted });
    all.insert(name.to_owned(), ready.clone());
    Ok(ready)
}

/// None are looked for unless another trigger undoes this one's calls.
fn retracted(trigger: &TriggerConfig, config: &Config) -> anyhow::Result<RetractedCopies> {
    let route = config.routes.iter().find(|route| route.name == trigger.route && route.are_retractions_read);
    let Some(route) = route.filter(|_| trigger.on == TriggerOn::Event) else { return Ok(RetractedCopies::default()) };
    Ok(RetractedCopies::read(&Topics::connect(&Arc::new(config.clone()))?, trigger, &route.retractions_topic())?)
}

fn foreign_routes(trigger: &TriggerConfig, config: &Config) -> anyhow::Result<BTreeSet<String>> {
    let Some(team) = &trigger.team else { return Ok(BTreeSet::new()) };
    let stored =
        Topics::connect(&Arc::new(config.clone()))?.state().get(&History::key_of(&trigger.name, trigger.on))?;
    let history = stored.map(|value| serde_json::from_slice::<History>(&value)).transpose()?;
    Ok(history.map(|history| history.of_team(Some(team), &trigger.route).foreign_routes).unwrap_or_default())
}
