//! An entry's record, what the policy in force makes of it, and how to mend it.

use std::time::{Duration, Instant};

use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use super::{
    mending::{Case, Mending, Scope},
    withheld,
};
use crate::{
    config::Role,
    decision::{Decision, Earlier},
    holding::{Held, HoldingTopic, LeftAlone, Queue, Redecider, Summary},
    http::api::Call,
    ids::{Outcome, Reason, excerpt},
    policy::Policy,
    record::to_kcat,
    schema_registry::TypedCopy,
};

const MAX_SAMPLE_BYTES: usize = 32 * 1024;
/// Schemas come and trust expires with no change of policy.
const FRESH_FOR: Duration = Duration::from_secs(30);
const UNDECIDED_FOR: Duration = Duration::from_secs(2);

#[derive(Serialize, JsonSchema)]
pub struct Sample {
    /// The record, in the form that `/v1/explain` reads. Null for a viewer, if it is over 32 KiB, or if it has just left
    /// the topic.
    sample: Option<Map<String, Value>>,
    /// The payload as JSON text, if the record is a typed route's copy.
    #[serde(skip_serializing_if = "Option::is_none")]
    data: Option<String>,
    /// What a release or redrive would make of it now. Null for a trigger's entry, and while a schema is not at hand.
    now: Option<Verdict>,
    /// Why a release or redrive would leave the entry alone, as when its route or trigger is gone.
    #[serde(rename = "leftAlone")]
    left_alone: Option<String>,
    #[serde(flatten)]
    mending: Mending,
}

#[derive(Clone, Serialize, JsonSchema)]
pub struct Verdict {
    pub outcome: Outcome,
    pub reason: Option<Reason>,
    pub detail: String,
}

/// What has been learnt from an entry's record.
#[derive(Clone, Default)]
pub struct Examined {
    record: Option<Map<String, Value>>,
    data: Option<String>,
    now: Option<Verdict>,
    left_alone: Option<LeftAlone>,
    at: Option<Instant>,
    lacks_a_schema: bool,
}

impl Examined {
    pub fn of(held: &Held<'_>, policy: &Policy, redecider: &Redecider, earlier: &dyn Earlier) -> Self {
        let record = &held.entry.record;
        let headers = record.headers.iter().flat_map(|header| [Some(&*header.name), header.value.as_deref()]);
        let size: usize = headers.chain([record.key, record.value]).flatten().map(<[u8]>::len).sum();
        let verdict = |decisions: &[Decision<'_>]| {
            let is_held = |one: &&Decision<'_>| !matches!(one.outcome, Outcome::Routed | Outcome::Ignored);
            let decision = decisions.iter().find(is_held).or(decisions.first())?;
            let reason = decision.finding.as_ref().map(|finding| finding.reason);
            Some(Verdict { outcome: decision.outcome, reason, detail: decision.detail() })
        };
        let (now, left_alone) = match redecider.redecide(policy, held, Some(earlier), verdict) {
            Ok(now) => (now, None),
            Err(why) => (None, Some(why)),
        };
        let typed = TypedCopy::of(record).filter(|_| size <= MAX_SAMPLE_BYTES);
        let data = typed.and_then(|typed| String::from_utf8(typed.data(policy, redecider).ok()?).ok());
        let lacks_a_schema = redecider.outage().is_some();
        Self {
            record: (size <= MAX_SAMPLE_BYTES).then(|| to_kcat(record)),
            data,
            now: now.filter(|_| !lacks_a_schema),
            left_alone,
            at: Some(Instant::now()),
            lacks_a_schema,
        }
    }

    pub fn is_due_again(&self) -> bool {
        self.at.is_none_or(|at| at.elapsed() > if self.lacks_a_schema { UNDECIDED_FOR } else { FRESH_FOR })
    }

    /// With the commands for all entries of its cause.
    pub fn for_cause(self, call: &Call, shelf: HoldingTopic, entry: &Summary, queue: Option<&Queue>) -> Sample {
        self.into_sample(call, shelf, entry, queue, Scope::Cause)
    }

    pub fn for_entry(self, call: &Call, dead_letter: &Summary) -> Sample {
        self.into_sample(call, HoldingTopic::DeadLetter, dead_letter, None, Scope::Entry)
    }

    fn into_sample(
        self,
        call: &Call,
        shelf: HoldingTopic,
        entry: &Summary,
        queue: Option<&Queue>,
        scope: Scope,
    ) -> Sample {
        let (Self { record, data, now, left_alone, .. }, config) = (self, &call.in_force.config);
        // A topic's refusal is no part of deciding.
        let now = now.filter(|now| entry.reason != Reason::DeliveryRefused.code() || now.outcome != Outcome::Routed);
        let left_alone = left_alone.filter(|why| match why {
            LeftAlone::OwedToTrigger(name) => config.triggers.iter().all(|trigger| trigger.name != *name),
            _ => true,
        });
        let mending = Case {
            config,
            shelf,
            entry,
            now: now.as_ref(),
            left_alone: left_alone.as_ref(),
            is_draining: queue.is_some_and(Queue::is_draining),
            scope,
        }
        .mending();
        let left_alone = left_alone.map(|why| match why {
            LeftAlone::OwedToTrigger(name) => {
                format!("it is owed to the trigger `{}`, which this config lacks", excerpt(&name))
            }
            why => why.to_string(),
        });
        let role = call.caller.role;
        let now = now.map(|now| match now.outcome {
            // That detail lists routes.
            Outcome::Routed if now.reason.is_none() => now,
            _ => Verdict { detail: withheld::detail(role, now.reason, now.detail), ..now },
        });
        let (sample, data) = if role == Role::Full { (record, data) } else { (None, None) };
        Sample { sample, data, now, left_alone, mending }
    }
}
