//! What a worker has counted and not yet added to the metrics. Counting an event touches nothing shared.

use std::{collections::VecDeque, sync::LazyLock};

use foldhash::HashMap;
use prometheus::IntCounter;

use crate::{
    decision::{Decision, Meaning, fit_for_logs},
    ids::{Finding, Outcome, excerpt},
    policy::Policy,
    telemetry::{Throttle, routing::METRICS},
    writer::{BatchNumber, Refusal, WriterMachine},
};

/// Counts are published when their batch settles, so that a record which is read again is counted once.
#[derive(Default)]
pub struct UnsettledCounts {
    pub tally: Tally,
    /// Of the policy that the tally's indexes belong to.
    generation: u64,
    closed: VecDeque<(BatchNumber, Counts)>,
}

impl UnsettledCounts {
    pub fn follow_policy(&mut self, generation: u64, latest: BatchNumber) {
        if std::mem::replace(&mut self.generation, generation) != generation {
            self.close(latest);
            self.tally = Tally::default();
        }
    }

    /// While one batch waits, what needs no write is counted on, so that a long stall takes no memory.
    pub fn end_burst(&mut self, latest: BatchNumber) {
        if self.closed.back().is_none_or(|(batch, _)| *batch != latest) {
            self.close(latest);
        }
    }

    fn close(&mut self, latest: BatchNumber) {
        if !self.tally.is_empty() {
            self.closed.push_back((latest, self.tally.take()));
        }
    }

    pub fn publish_settled(&mut self, writer: &WriterMachine) {
        while let Some((_, counts)) = self.closed.pop_front_if(|(batch, _)| *batch <= writer.ledger().settled()) {
            counts.publish();
        }
        if self.closed.is_empty() && writer.is_acknowledged() {
            self.tally.take().publish();
        }
    }

    pub fn forget(&mut self) {
        self.tally.take();
        self.closed.clear();
    }
}

#[derive(Default)]
pub struct Tally {
    routed: u64,
    /// Few kinds occur at a time.
    others: Vec<Other>,
    warnings: Option<Other>,
    /// By mapping and concept.
    meanings: Counters,
    /// By the place of those in `meanings`, and the route.
    outputs: Counters,
}

/// What a tally has counted of some records. It is published once they are safely written, and else dropped.
#[derive(Default)]
pub struct Counts {
    routed: u64,
    others: Vec<Other>,
    warnings: Option<Other>,
    counters: Vec<(IntCounter, u64)>,
}

/// The events of one outcome and reason, with the first as an example for the log.
struct Other {
    outcome: Outcome,
    finding: Finding,
    origin: String,
    event_type: Option<String>,
    count: u64,
}

/// Counters by two indexes of the policy in force.
#[derive(Default)]
struct Counters {
    places: HashMap<(usize, usize), usize>,
    slots: Vec<([IntCounter; 2], u64)>,
    touched: Vec<usize>,
}

impl Counters {
    /// Gives the place of the key's slot.
    #[inline]
    fn count(&mut self, key: (usize, usize), counters: impl FnOnce() -> [IntCounter; 2]) -> usize {
        let place = *self.places.entry(key).or_insert_with(|| {
            self.slots.push((counters(), 0));
            self.slots.len() - 1
        });
        let (_, count) = &mut self.slots[place];
        if *count == 0 {
            self.touched.push(place);
        }
        *count += 1;
        place
    }

    fn drain(&mut self, mut take: impl FnMut(&IntCounter, u64)) {
        for place in self.touched.drain(..) {
            let (counters, count) = &mut self.slots[place];
            counters.iter().for_each(|counter| take(counter, *count));
            *count = 0;
        }
    }
}

impl Tally {
    #[inline]
    pub fn count(&mut self, policy: &Policy, decisions: &[Decision<'_>], refusals: &[Refusal]) {
        for (place, decision) in decisions.iter().enumerate() {
            let refusals = || refusals.iter().filter(|refusal| refusal.decision == place);
            let about = || {
                (
                    decision.record().origin().text(),
                    decision.event.as_ref().map(|event| excerpt(&event.event_type).into()),
                )
            };
            match (&decision.finding, refusals().next()) {
                (Some(finding), _) if decision.outcome != Outcome::Routed => {
                    self.count_other(policy, decision.outcome, finding, about)
                }
                (_, Some(refusal)) => self.count_other(policy, Outcome::DeadLettered, &refusal.finding, about),
                _ => self.routed += 1,
            }
            if let Some(finding) = &decision.warning {
                self.warnings.get_or_insert_with(|| Other::new(policy, decision.outcome, finding, about())).count += 1;
            }
            let Some(Meaning { mapping, concept, mapping_index, concept_index, .. }) = decision.meaning else {
                continue;
            };
            let meaning = self.meanings.count((mapping_index, concept_index), || METRICS.of_meaning(mapping, concept));
            for output in &decision.outputs {
                if refusals().all(|refusal| refusal.route_index != output.route_index) {
                    let counters = || METRICS.of_output(mapping, concept, &output.route.name);
                    self.outputs.count((meaning, output.route_index), counters);
                }
            }
        }
    }

    /// `about` gives the event's origin and type.
    pub fn count_other(
        &mut self,
        policy: &Policy,
        outcome: Outcome,
        finding: &Finding,
        about: impl FnOnce() -> (String, Option<String>),
    ) {
        match self.others.iter_mut().find(|other| other.outcome == outcome && other.finding.reason == finding.reason) {
            Some(other) => other.count += 1,
            None => self.others.push(Other { count: 1, ..Other::new(policy, outcome, finding, about()) }),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.routed == 0 && self.others.is_empty()
    }

    /// All since the last call.
    pub fn take(&mut self) -> Counts {
        let mut counters = Vec::new();
        for some in [&mut self.outputs, &mut self.meanings] {
            some.drain(|counter, count| counters.push((counter.clone(), count)));
        }
        let (routed, others) = (std::mem::take(&mut self.routed), std::mem::take(&mut self.others));
        Counts { routed, others, warnings: self.warnings.take(), counters }
    }
}

impl Counts {
    /// Adds the counts to the metrics, and logs what was held.
    pub fn publish(self) {
        static ROUTED: LazyLock<IntCounter> = LazyLock::new(|| METRICS.events(Outcome::Routed, None));
        if self.routed > 0 {
            ROUTED.inc_by(self.routed);
        }
        for other in self.others {
            METRICS.events(other.outcome, Some(other.finding.reason)).inc_by(other.count);
            if other.outcome != Outcome::Ignored {
                other.log(other.outcome.code());
            }
        }
        if let Some(warnings) = self.warnings {
            METRICS.schema_warnings.inc_by(warnings.count);
            warnings.log("let through");
        }
        self.counters.iter().for_each(|(counter, count)| counter.inc_by(*count));
    }
}

impl Other {
    fn new(
        policy: &Policy,
        outcome: Outcome,
        finding: &Finding,
        (origin, event_type): (String, Option<String>),
    ) -> Self {
        Self { outcome, finding: fit_for_logs(policy, finding), origin, event_type, count: 0 }
    }

    fn log(&self, fate: &str) {
        static THROTTLE: LazyLock<Throttle> = LazyLock::new(Throttle::default);
        let reason = self.finding.reason.code();
        if let Some(left_out) = THROTTLE.admit_many(&format!("{fate} {reason}"), self.count) {
            let left_out = (left_out > 0).then_some(left_out);
            tracing::warn!(
                reason,
                origin = self.origin,
                r#type = self.event_type,
                left_out,
                "{fate}: {}",
                self.finding
            );
        }
    }
}
