//! Problems with triggers.

use jiff::{SignedDuration, Timestamp};

use super::{
    Problem,
    Severity::{Critical, Warning},
    problem::split_remedy,
};
use crate::telemetry::triggers::{HeldBack, TriggerStatus};

/// A call that succeeds at its next attempt is no problem.
const TOLD_AFTER: SignedDuration = SignedDuration::from_secs(2);

pub fn problems(trigger: &TriggerStatus, now: Timestamp) -> impl Iterator<Item = Problem> {
    let name = &trigger.name;
    let stopped = trigger.stoppages.first().map(|first| {
        let (why, remedy) = split_remedy(first);
        let cause = format!("the trigger `{name}` cannot read {} of its partitions: {why}", trigger.stoppages.len());
        Problem::new(Critical, "trigger_stopped", cause, remedy.unwrap_or("Mend what the cause names."))
    });
    let failing = trigger.failing.as_ref().filter(|(_, since)| now.duration_since(*since) >= TOLD_AFTER);
    let failing = failing.map(|(why, since)| {
        let cause = format!("the trigger `{name}` cannot deliver, and has a lag of {}: {why}", trigger.lag);
        let remedy = "Bring the target back, or mend what else the cause names. Its events are tried again, each key's in order.";
        Problem::new(Warning, "trigger_failing", cause, remedy).since(*since)
    });
    let held_back = trigger.held_back.iter().filter(|held| now.duration_since(held.since) >= TOLD_AFTER);
    let waiting = waiting(name, &held_back.collect::<Vec<_>>());
    stopped.into_iter().chain(failing).chain(waiting).map(|problem| problem.about(name))
}

fn waiting(name: &str, held_back: &[&HeldBack]) -> Option<Problem> {
    let since = held_back.iter().map(|held| held.since).min()?;
    let describe = |HeldBack { by, retractions, .. }: &&HeldBack| match by {
        Ok(other) => format!("{retractions} for the trigger `{other}` to pass their copies"),
        Err(cause) => format!("{retractions} for the other triggers' offsets: {cause}"),
    };
    let all: Vec<_> = held_back.iter().map(describe).collect();
    let cause = format!("the trigger `{name}` has retractions that wait: {}", all.join("; "));
    let remedy =
        "See to what they wait for, and they follow by themselves. A trigger that you delete is not waited for.";
    Some(Problem::new(Warning, "trigger_waiting", cause, remedy).since(since))
}
