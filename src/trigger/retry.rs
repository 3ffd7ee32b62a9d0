//! What follows a target's answer: the trigger's `retry`, `final` and `giveUpAfter`.

use std::time::{Duration, Instant};

use reqwest::StatusCode;

use crate::{
    config::{AnswerPattern, TriggerConfig},
    ids::{Finding, Reason},
    provider::{Failure, Reply},
};

/// Why an attempt did not deliver.
pub enum Setback {
    Final(Finding),
    Retry(Retry),
}

pub struct Retry {
    /// Why there was nothing to call. None if the target has failed.
    pub reason: Option<Reason>,
    pub cause: String,
    /// The target's `Retry-After`.
    pub asked: Option<Duration>,
    /// A 429 is about the sender, and other failures may be about this one event.
    pub is_throttled: bool,
}

/// What the earlier attempts with one event mean for the next.
#[derive(Default)]
pub struct Failures {
    /// Whether the target may still be working on one of them.
    went_unanswered: bool,
    /// When the failures in a row began, and the last one's cause. Waiting for a tool or for trust is no failure.
    failing: Option<(Instant, String)>,
}

impl Failures {
    /// Judges the answer to a call. Not for a failure to list tools, which says nothing of the event.
    pub fn judge(&mut self, config: &TriggerConfig, failure: Failure) -> Failure {
        let Some(reply) = failure.reply() else { return failure };
        // A gateway gives these two when its own call went unanswered.
        self.went_unanswered |=
            matches!(reply, Reply::Silence | Reply::Status(StatusCode::BAD_GATEWAY | StatusCode::GATEWAY_TIMEOUT));
        // To a request whose `Idempotency-Key` is still being served, the answer is 409.
        let is_under_way = self.went_unanswered && reply == Reply::Status(StatusCode::CONFLICT);
        match is_listed_for_retry(config, reply).or(is_under_way.then_some(true)) {
            Some(true) => failure.into_passing(),
            Some(false) => Failure::refused(failure.cause()),
            None => failure,
        }
    }

    /// Notes the failure of an attempt that began at `started`.
    pub fn note(&mut self, failure: Failure, started: Instant) -> Setback {
        let earlier = self.failing.take();
        match failure {
            Failure::Final(finding) => Setback::Final(finding),
            Failure::Rejected { cause, .. } => Setback::Final(Reason::DeliveryRefused.because(cause)),
            Failure::Waiting(finding) => {
                let (reason, cause) = (Some(finding.reason), finding.to_string());
                Setback::Retry(Retry { reason, cause, asked: None, is_throttled: false })
            }
            Failure::Passing { cause, reply, retry_after } => {
                self.failing = Some((earlier.map_or(started, |(since, _)| since), cause.clone()));
                let is_throttled = reply == Some(Reply::Status(StatusCode::TOO_MANY_REQUESTS));
                Setback::Retry(Retry { reason: None, cause, asked: retry_after, is_throttled })
            }
        }
    }

    /// When the event is to be given up, if the trigger ever does so and its calls are failing.
    pub fn deadline(&self, config: &TriggerConfig) -> Option<Instant> {
        Some(self.failing.as_ref()?.0 + config.give_up_after?.0)
    }

    /// For the dead letter of an event that is given up.
    pub fn last_failure(&self) -> Finding {
        let (seconds, cause) =
            self.failing.as_ref().map_or((0.0, ""), |(since, cause)| (since.elapsed().as_secs_f64(), cause));
        Reason::DeliveryRefused
            .because(format!("given up under `giveUpAfter`, after failing for {seconds:.1}s: {cause}"))
    }
}

/// False if it is listed under `final`. A status outranks its class.
fn is_listed_for_retry(config: &TriggerConfig, reply: Reply) -> Option<bool> {
    let listed = |pattern| match config.retry.contains(&pattern) {
        true => Some(true),
        false => config.final_answers.contains(&pattern).then_some(false),
    };
    match reply {
        Reply::Status(status) => {
            listed(AnswerPattern::Status(status.as_u16())).or(listed(AnswerPattern::Class(status.as_u16() / 100)))
        }
        Reply::IsError => listed(AnswerPattern::IsError),
        Reply::Silence => None,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Whether each of these answers to one event is retried. Zero stands for a connection that was refused.
    fn retried<const N: usize>(mut keys: Value, statuses: [u16; N]) -> [bool; N] {
        (keys["name"], keys["route"]) = ("t".into(), "r".into());
        let (config, mut failures) = (serde_json::from_value(keys).unwrap(), Failures::default());
        statuses.map(|status| {
            let answer = StatusCode::from_u16(status).map(|status| Failure::of_status(status, None, b""));
            let judged = failures.judge(&config, answer.unwrap_or(Failure::passing("refused")));
            matches!(failures.note(judged, Instant::now()), Setback::Retry(_))
        })
    }

    #[test]
    fn a_status_outranks_its_class_and_both_outrank_the_default() {
        let keys = json!({"retry": ["429", "3xx"], "final": ["4xx", "501", "308"]});
        assert_eq!(retried(keys, [429, 404, 307, 308, 501, 503]), [true, false, true, false, false, true]);
    }

    #[test]
    fn a_409_is_retried_only_once_the_target_may_have_an_earlier_attempt() {
        assert_eq!(retried(json!({}), [0, 503, 409]), [true, true, false]);
        assert_eq!(retried(json!({}), [504, 409, 409, 422]), [true, true, true, false]);
        assert_eq!(retried(json!({"final": ["409"]}), [504, 409]), [true, false]);
    }
}
