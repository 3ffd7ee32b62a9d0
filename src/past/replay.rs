//! Sending past input to one route again.

use std::collections::BTreeMap;

use anyhow::{Context as _, bail, ensure};
use serde::Serialize;

use super::Stretch;
use crate::{
    config::Side,
    context::Context,
    decision::{Decision, Decisions},
    holding::{Redecider, add},
    ids::{Outcome, Pattern, closest, excerpt},
    policy::Policy,
    record::{OwnedRecord, Record},
    topics::Topics,
    writer::{Visit, Writer},
};

/// The records and bytes that are gathered before any is written.
const BATCH: (usize, usize) = (4096, 8 << 20);

/// A replay writes outputs only. What the route does not take is counted, and held no second time.
pub struct Replay<'a> {
    pub route: &'a String,
    pub stretch: Stretch,
    pub types: &'a [Pattern],
    pub dry_run: bool,
    pub counts: Replayed,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Replayed {
    pub sent: u64,
    /// By the route's topic, and so dead-lettered.
    pub refused: u64,
    /// By reason.
    pub not_taken: BTreeMap<String, u64>,
}

impl Replay<'_> {
    /// `counts` has what was done, after an error too.
    pub fn run(&mut self, context: &Context, topics: &Topics) -> anyhow::Result<()> {
        let in_force = context.live.load();
        let (policy, redecider) = (&in_force.policy, Redecider::new(&context.schemas));
        let routes = &policy.settings().routes;
        let route = routes.iter().find(|route| route.name == *self.route).with_context(|| {
            let near = closest(self.route, routes.iter().map(|route| route.name.as_str()));
            let hint = near.map(|near| format!(": did you mean `{near}`?")).unwrap_or_default();
            format!("the config has no route `{}`{hint}", excerpt(self.route))
        })?;
        let mut writer = None;
        if !self.dry_run {
            topics.ensure(Side::Destination, &route.topic)?;
            writer = Some(Writer::new(topics, "replay")?);
        }
        let (mut batch, mut bytes) = (Vec::new(), 0);
        let read = { self.stretch }.read(topics.admin(Side::Source), &topics.inputs()?.found, &mut |record| {
            ensure!(!context.stop.is_raised(), "the replay was interrupted at {}", record.origin());
            let taken = self.count_taken(record, &redecider.decide_for(policy, record, self.route))?;
            let Some(writer) = writer.as_mut().filter(|_| taken > 0) else {
                self.counts.sent += taken;
                return Ok(());
            };
            bytes += record.footprint();
            batch.push(record.to_owned_record());
            if batch.len() >= BATCH.0 || bytes >= BATCH.1 {
                bytes = 0;
                self.send(policy, &redecider, writer, &std::mem::take(&mut batch))?;
            }
            Ok(())
        });
        if let Some(writer) = &mut writer {
            self.send(policy, &redecider, writer, &batch)?;
        }
        read.map(drop)
    }

    fn is_wanted(&self, decision: &Decision<'_>) -> bool {
        self.types.is_empty()
            || decision.event.as_ref().is_some_and(|event| Pattern::any_matches(self.types, &event.event_type))
    }

    fn count_taken(&mut self, record: &Record<'_>, decisions: &Decisions<'_>) -> anyhow::Result<u64> {
        let mut taken = 0;
        for decision in decisions.iter() {
            match &decision.finding {
                _ if !self.is_wanted(decision) => {}
                None => taken += 1,
                // To go on would leave a gap that nobody has decided on.
                Some(finding) if finding.reason.outcome() == Outcome::Waiting => {
                    bail!("the replay stops at {} with {}: {finding}", record.origin(), finding.reason)
                }
                Some(finding) => add(&mut self.counts.not_taken, finding.reason.code(), 1),
            }
        }
        Ok(taken)
    }

    fn send(
        &mut self,
        policy: &Policy,
        redecider: &Redecider,
        writer: &mut Writer,
        mut batch: &[OwnedRecord],
    ) -> anyhow::Result<()> {
        while !batch.is_empty() {
            let read = |visit: &mut Visit<'_>| {
                let last = batch.iter().enumerate().position(|(place, record)| visit(place, &record.view()).is_break());
                Ok(last.map_or(batch.len(), |last| last + 1))
            };
            // One record at a time, as its decisions can be far larger than the whole batch.
            let (done, (outputs, refused)) =
                writer.write_window(None, read, |_, record, writer, tally: &mut (u64, u64)| {
                    for decision in
                        redecider.decide_for(policy, record, self.route).iter().filter(|one| self.is_wanted(one))
                    {
                        tally.0 += decision.outputs.len() as u64;
                        tally.1 += writer.write_outputs(std::slice::from_ref(decision))?.len() as u64;
                    }
                    Ok(())
                })?;
            self.counts.sent += outputs - refused;
            self.counts.refused += refused;
            batch = &batch[done..];
        }
        Ok(())
    }
}
