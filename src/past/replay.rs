//! Sending past input to one route again.

use std::{cell::RefCell, collections::BTreeMap};

use anyhow::{Context as _, bail, ensure};
use foldhash::HashMap;
use serde::Serialize;

use super::{
    Hindsight, Stretch,
    repaired::Generations,
    routed::{Routed, Unread, partition_of},
    stretch::scan,
};
use crate::{
    config::Side,
    context::Context,
    decision::{AsTold, Decision, Decisions, SchemaIds},
    holding::{ErasedOrigins, Redecider, add},
    ids::{Outcome, Pattern, Reason, closest, excerpt},
    kafka::{self, At, Range},
    pacing::Rate,
    policy::{Order, Policy},
    record::{OwnedRecord, Record},
    stop::Stop,
    topics::Topics,
    writer::{Visit, Writer},
};

/// The records and bytes that are gathered before any is written.
const BATCH: (usize, usize) = (4096, 8 << 20);

/// Stands among the reasons for which events were not taken.
const ERASED: &str = "erased";

/// A replay writes outputs only. What the route does not take is counted, and held no second time.
pub struct Replay<'a> {
    pub route: &'a String,
    pub stretch: Stretch,
    pub types: &'a [Pattern],
    pub dry_run: bool,
    pub rate: Option<Rate>,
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
        let unordered = without_order(&in_force.policy)?;
        let policy = unordered.as_ref().unwrap_or(&in_force.policy);
        let schema_ids = if self.dry_run { SchemaIds::Foreseen } else { SchemaIds::Registered };
        let redecider = Redecider::new(&context.schemas()).with(schema_ids);
        let routes = &policy.settings().routes;
        let route = routes.iter().find(|route| route.name == *self.route).with_context(|| {
            let near = closest(self.route, routes.iter().map(|route| route.name.as_str()));
            let hint = near.map(|near| format!(": did you mean `{near}`?")).unwrap_or_default();
            format!("the config has no route `{}`{hint}", excerpt(self.route))
        })?;
        let mut writer = None;
        if !self.dry_run {
            topics.ensure(Side::Destination, &route.topic)?;
            writer = Some(Writer::new(topics, "replay")?.paced(self.rate, &context.stop));
        }
        let (mut ranges, _) = self.stretch.ranges(topics.admin(Side::Source), &topics.inputs()?.found)?;
        let routed = self.reach_back(topics, policy, &mut ranges)?;
        let erased = ErasedOrigins::load(&topics.state())?;
        let generations = Generations::load(&topics.state(), policy, route)?;
        let (mut batch, mut bytes, mut hindsight) = (Vec::new(), 0, Hindsight::new(policy, &routed));
        let read = scan(topics.admin(Side::Source), &ranges, &mut |record| {
            go_on(&context.stop, record)?;
            let is_within = self.stretch.has_time_of(record);
            let may_be_unknown_first_copy = || {
                policy.compiled_input(record.topic).dedupe.is_some()
                    && !routed.covers(&partition_of(record), record.offset)
            };
            if !is_within && !may_be_unknown_first_copy() {
                return Ok(());
            }
            let decisions = redecider.decide_for(policy, record, self.route, &hindsight);
            hindsight.note_identities(&decisions);
            let taken = if is_within { self.count_taken(record, &decisions, &erased)? } else { 0 };
            let Some(writer) = writer.as_mut().filter(|_| taken > 0) else {
                self.counts.sent += taken;
                return Ok(());
            };
            bytes += record.footprint();
            batch.push((record.to_owned_record(), AsTold::of(&decisions)));
            if batch.len() >= BATCH.0 || bytes >= BATCH.1 {
                bytes = 0;
                self.send(
                    policy,
                    &redecider,
                    (&erased, &generations),
                    &context.stop,
                    writer,
                    &std::mem::take(&mut batch),
                )?;
            }
            Ok(())
        });
        if let Some(writer) = &mut writer {
            self.send(policy, &redecider, (&erased, &generations), &context.stop, writer, &batch)?;
        }
        read
    }

    /// Starts a range earlier by its input's `within`, unless the stored identities tell of first copies before it.
    fn reach_back(&self, topics: &Topics, policy: &Policy, ranges: &mut [Range]) -> anyhow::Result<Routed> {
        let (admin, mut widened) = (topics.admin(Side::Source), Vec::new());
        for of_topic in ranges.chunk_by(|a, b| a.partition.topic == b.partition.topic) {
            let Some(dedupe) = &policy.compiled_input(&of_topic[0].partition.topic).dedupe else { continue };
            let earliest = self.stretch.since.map(|since| At::Time(since.as_millisecond() - dedupe.within.millis()));
            let partitions: Vec<_> = of_topic.iter().map(|range| range.partition.clone()).collect();
            let starts = of_topic.iter().zip(admin.offsets(&partitions, earliest.unwrap_or(At::Beginning))?);
            let to_be_read = starts.filter(|(range, _)| range.span() > 0);
            widened.extend(to_be_read.map(|(range, from)| Range { from, ..range.clone() }));
        }
        let routed = Routed::load(topics, policy, &widened, Unread::Foreseen)?;
        let starts: HashMap<_, _> = widened.into_iter().map(|range| (range.partition, range.from)).collect();
        for range in ranges.iter_mut().filter(|range| !routed.covers(&range.partition, range.from)) {
            range.from = starts.get(&range.partition).copied().unwrap_or(range.from);
        }
        Ok(routed)
    }

    fn is_wanted(&self, decision: &Decision<'_>) -> bool {
        self.types.is_empty()
            || decision.event.as_ref().is_some_and(|event| Pattern::any_matches(self.types, &event.event_type))
    }

    fn count_taken(
        &mut self,
        record: &Record<'_>,
        decisions: &Decisions<'_>,
        erased: &ErasedOrigins,
    ) -> anyhow::Result<u64> {
        let mut taken = 0;
        for decision in decisions.iter() {
            match &decision.finding {
                _ if !self.is_wanted(decision) => {}
                _ if erased.has(&decision.record()) => add(&mut self.counts.not_taken, ERASED, 1),
                None => taken += 1,
                Some(finding) => {
                    ensure_settled(record, decision)?;
                    add(&mut self.counts.not_taken, finding.reason.code(), 1)
                }
            }
        }
        Ok(taken)
    }

    fn send(
        &mut self,
        policy: &Policy,
        redecider: &Redecider,
        (erased, generations): (&ErasedOrigins, &Generations),
        stop: &Stop,
        writer: &mut Writer,
        mut batch: &[(OwnedRecord, AsTold)],
    ) -> anyhow::Result<()> {
        while let Some((next, _)) = batch.first() {
            // At a rate, what has been gathered can take hours.
            if self.rate.is_some() {
                go_on(stop, &next.view())?;
            }
            let unsettled = RefCell::new(None);
            let read = |visit: &mut Visit<'_>| {
                unsettled.take();
                let mut records = batch.iter().map(|(record, _)| record.view()).enumerate();
                let last = records
                    .position(|(place, record)| visit(place, &record).is_break() || unsettled.borrow().is_some());
                Ok(last.map_or(batch.len(), |last| last + 1))
            };
            // One record at a time, as its decisions can be far larger than the whole batch.
            let (done, (outputs, refused)) =
                writer.write_window(None, read, |place, record, writer, tally: &mut (u64, u64)| {
                    let mut decisions = redecider.decide_for(policy, record, self.route, &batch[place].1);
                    decisions.as_mut_slice().iter_mut().try_for_each(|one| repeat_any_correction(one, generations))?;
                    let wanted = || decisions.iter().filter(|one| self.is_wanted(one) && !erased.has(&one.record()));
                    // Trust can have run out since the record was gathered.
                    if let Err(cause) = wanted().try_for_each(|decision| ensure_settled(record, decision)) {
                        unsettled.replace(Some(cause));
                        return Ok(());
                    }
                    if !writer.take_turn(wanted().filter(|decision| !decision.outputs.is_empty()).count()) {
                        return Ok(());
                    }
                    for decision in wanted() {
                        tally.0 += decision.outputs.len() as u64;
                        tally.1 += writer.write_outputs(std::slice::from_ref(decision))?.len() as u64;
                    }
                    Ok(())
                })?;
            self.counts.sent += outputs - refused;
            self.counts.refused += refused;
            unsettled.into_inner().map_or(Ok(()), Err)?;
            batch = &batch[done..];
        }
        Ok(())
    }
}

/// Under its first identity, an event that the route has had as a correction would arrive as a new one.
fn repeat_any_correction(decision: &mut Decision<'_>, generations: &Generations) -> kafka::Result<()> {
    let Some((generation, output)) = generations.of(&decision.record()).zip(decision.outputs.first()) else {
        return Ok(());
    };
    decision.correct(generation, &[output.route_index]).map_err(|finding| kafka::Error::other(finding.to_string()))
}

fn go_on(stop: &Stop, next: &Record<'_>) -> anyhow::Result<()> {
    ensure!(!stop.is_raised(), "the replay was interrupted at {}", next.origin());
    Ok(())
}

/// Fails at an event whose fate is still open. To go on would leave a gap that nobody has decided on.
fn ensure_settled(record: &Record<'_>, decision: &Decision<'_>) -> anyhow::Result<()> {
    let is_open = |reason: Reason| reason.outcome() == Outcome::Waiting || reason == Reason::ChangePending;
    match &decision.finding {
        Some(finding) if is_open(finding.reason) || is_held_by_its_registry(decision) => {
            bail!("the replay stops at {} with {}: {finding}", record.origin(), finding.reason)
        }
        _ => Ok(()),
    }
}

/// None if no input has an `order`. A replay holds nothing, so no event is to wait, not even for its record's others.
fn without_order(policy: &Policy) -> anyhow::Result<Option<Policy>> {
    let mut settings = policy.settings().clone();
    if settings.inputs.iter().all(|input| input.order.is_none()) {
        return Ok(None);
    }
    settings.inputs.iter_mut().for_each(|input| input.order = Order::None);
    Ok(Some(Policy::compile(policy.authorities().to_vec(), settings)?))
}

/// Whether all is well with the event, and the route has no id for its schema.
fn is_held_by_its_registry(decision: &Decision<'_>) -> bool {
    !decision.owed().is_empty() && decision.finding.as_ref().is_some_and(|finding| finding.reason.rests_on_registry())
}
