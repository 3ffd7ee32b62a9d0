//! Writing decisions: which outputs their topics will take, and in which order all goes out.

use std::time::Instant;

use smallvec::SmallVec;

use super::{
    Learnt, Occasion, Refusal, Writer,
    entries::{bare_entry, cached_held_by, entry_of, is_held, send_entry},
    outlet::{Inherited, TargetId},
};
use crate::{
    config::Side,
    decision::{Decision, Output},
    ids::{Outcome, Reason},
    kafka::{Kind, Outgoing, Placement, Received, Result},
    record::{
        Record,
        held::{Entry, Owes},
    },
};

/// One output, and what is to become of it.
struct Planned<'a> {
    decision: usize,
    output: &'a Output<'a>,
    target: TargetId,
    timestamp: Option<i64>,
    size: usize,
    refused: Option<String>,
}

impl Writer {
    /// Writes nothing unless every topic that it needs is ready.
    pub(in crate::router) fn write_decisions(
        &mut self,
        occasion: Occasion<'_>,
        decisions: &[Decision<'_>],
    ) -> Result<Vec<Refusal>> {
        let (holding_under, source) = match occasion {
            Occasion::Live(in_force, source) => (Some(in_force), source),
            Occasion::Later(in_force) => (Some(in_force), None),
            Occasion::LaterOutputsOnly => (None, None),
        };
        let mut plan = SmallVec::<[Planned<'_>; 4]>::new();
        for (place, decision) in decisions.iter().enumerate() {
            let timestamp = decision.record.timestamp.filter(|_| matches!(occasion, Occasion::Live(..)));
            for output in &decision.outputs {
                plan.push(Planned { timestamp, ..self.plan(place, &decision.record, output)? });
            }
            match decision.outcome {
                Outcome::Quarantined if holding_under.is_some() => self.outlet.open(self.quarantine)?,
                Outcome::DeadLettered if holding_under.is_some() => self.outlet.open(self.dead_letter)?,
                _ => {}
            }
        }
        // What is likeliest to fail goes first, so that trying again repeats as little as it can.
        let source = source.filter(|_| matches!(decisions, [only] if only.record.element.is_none()));
        for decision in decisions.iter().filter(|decision| is_held(decision)) {
            let Some(in_force) = holding_under else { break };
            let (owner, held_by) = (self.topics.owner(), cached_held_by(&mut self.held_by, in_force));
            let entry = entry_of(owner, decision, held_by).expect("a held decision has a finding");
            let target = if entry.held_by.is_some() { self.quarantine } else { self.dead_letter };
            send_entry(&mut self.outlet, target, &entry, source.filter(|_| plan.is_empty()))?;
        }
        let refusals = self.dead_letter_refused(decisions, &plan)?;
        if plan.len() > 1 {
            plan.sort_by_key(|planned| !self.outlet.is_careful(planned.target));
        }
        for (place, planned) in plan.iter().enumerate().filter(|(_, planned)| planned.refused.is_none()) {
            let movable_from = source.filter(|_| place + 1 == plan.len());
            self.send_output(&decisions[planned.decision].record, planned, movable_from)?;
        }
        Ok(refusals)
    }

    fn plan<'a>(&mut self, decision: usize, input: &Record<'_>, output: &'a Output<'a>) -> Result<Planned<'a>> {
        let target = self.target_of(output);
        self.outlet.open(target)?;
        let size = outgoing(input, output).size(if output.message.keeps_headers { input.headers } else { &[] });
        let mut refused = self.foreseen_refusal(target, output, size);
        if refused.is_some() {
            self.outlet.describe_again(target);
            refused = self.foreseen_refusal(target, output, size);
        }
        let is_this = |learnt: &&Learnt| learnt.origin == input.origin() && learnt.route == output.route.name;
        let refused = refused.or_else(|| self.learnt.iter().find(is_this).map(|learnt| learnt.cause.clone()));
        if refused.is_some() {
            self.outlet.open(self.dead_letter)?;
        }
        Ok(Planned { decision, output, target, timestamp: None, size, refused })
    }

    fn target_of(&mut self, Output { route, route_index, .. }: &Output<'_>) -> TargetId {
        if self.route_targets.len() <= *route_index {
            self.route_targets.resize(route_index + 1, None);
        }
        let known = self.route_targets[*route_index].filter(|target| self.outlet.name(*target) == route.topic);
        *self.route_targets[*route_index]
            .insert(known.unwrap_or_else(|| self.outlet.target(Side::Destination, &route.topic)))
    }

    fn foreseen_refusal(&self, target: TargetId, output: &Output<'_>, size: usize) -> Option<String> {
        let (info, topic) = (self.outlet.info(target), &output.route.topic);
        if let Some(limit) = info.max_message_bytes.filter(|limit| size > *limit) {
            return Some(format!(
                "The record is {size} bytes as routed, and the topic {topic} has max.message.bytes={limit}"
            ));
        }
        (output.key.is_none() && info.is_compacted())
            .then(|| format!("The record has no key, and the topic {topic} is compacted"))
    }

    /// One dead letter for each decision with refused outputs, which owes their routes.
    fn dead_letter_refused(&mut self, decisions: &[Decision<'_>], plan: &[Planned<'_>]) -> Result<Vec<Refusal>> {
        let mut refusals = Vec::new();
        for outputs in plan.chunk_by(|a, b| a.decision == b.decision) {
            let refused = || outputs.iter().filter_map(|planned| Some((planned.output, planned.refused.as_deref()?)));
            if refused().next().is_none() {
                continue;
            }
            let decision = outputs[0].decision;
            let finding =
                Reason::DeliveryRefused.because(refused().map(|(_, cause)| cause).collect::<Vec<_>>().join(". "));
            let owes = Owes::Routes(refused().map(|(output, _)| output.route.name.as_str()).collect());
            let is_refused = |route| refused().any(|(output, _)| output.route_index == route);
            let progress = Some(decisions[decision].progress_when_refused(is_refused));
            let entry = Entry { owes, progress, ..bare_entry(self.topics.owner(), &decisions[decision], &finding) };
            send_entry(&mut self.outlet, self.dead_letter, &entry, None)?;
            refusals.extend(refused().map(|(output, _)| Refusal {
                decision,
                route_index: output.route_index,
                finding: finding.clone(),
            }));
        }
        Ok(refusals)
    }

    fn send_output(
        &mut self,
        input: &Record<'_>,
        planned: &Planned<'_>,
        movable_from: Option<&Received<'_>>,
    ) -> Result<()> {
        let Planned { output, target, timestamp, size, .. } = *planned;
        let inherited = if output.message.keeps_headers {
            Inherited { headers: input.headers, movable_from }
        } else {
            Inherited::NONE
        };
        self.outlet.send(target, &Outgoing { timestamp, ..outgoing(input, output) }, inherited, size).inspect_err(
            |error| {
                // `send` reports a refusal only when it is this record's own.
                if error.kind == Kind::Refused {
                    let cause = format!("The broker refused the record ({error})");
                    let (origin, route) = (input.origin().into_owned(), output.route.name.clone());
                    self.learnt.push(Learnt { origin, route, cause, at: Instant::now() });
                }
            },
        )
    }
}

fn outgoing<'a>(input: &Record<'_>, output: &'a Output<'a>) -> Outgoing<'a> {
    let key = output.key.as_deref();
    Outgoing {
        topic: &output.route.topic,
        placement: Placement::of(key, input.partition),
        timestamp: None,
        key,
        value: output.message.value.as_deref(),
        headers: &output.message.headers,
    }
}
