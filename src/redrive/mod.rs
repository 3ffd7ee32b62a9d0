//! Sending dead letters on to what they owe.

mod lock;

use std::collections::BTreeMap;

use anyhow::ensure;

pub use self::lock::{Lock, retry_if_fenced};
use crate::{
    config::Side,
    context::Context,
    decision::Decision,
    holding::{Filter, Held, Holding, HoldingTopic, INTERRUPTED, Redecider, Tally, add, is_unchanged, marks},
    ids::{Finding, Outcome},
    kafka,
    kafka::State,
    pacing::Rate,
    record::{
        Record,
        held::{Entry, Owes},
    },
    stop::Stop,
    store::InForce,
    telemetry::progress,
    topics::Topics,
    writer::{Writer, entry_of},
};

/// Calls a trigger with a routed record. The inner error is its target's final refusal.
pub type Redeliver<'a> = &'a dyn Fn(&str, &Record<'_>) -> anyhow::Result<Result<(), Finding>>;

const MAX_REFUSALS_SHOWN: u64 = 10;

struct Redrive<'a> {
    topics: &'a Topics,
    in_force: &'a InForce,
    stop: &'a Stop,
    redeliver: Redeliver<'a>,
    redecider: Redecider,
    state: State,
    /// Triggers that cannot deliver now, and why. Their later entries wait too, which keeps their order.
    stalled: BTreeMap<String, String>,
}

/// Serves the dead letters that `filter` admits, up to the topic's present end. `tally` has what was done, after an error too.
pub fn redrive(
    context: &Context,
    topics: &Topics,
    filter: &Filter,
    rate: Option<Rate>,
    redeliver: Redeliver<'_>,
    tally: &mut Tally,
) -> anyhow::Result<()> {
    if Holding::open(topics, HoldingTopic::DeadLetter)?.is_blank() {
        return Ok(());
    }
    let (in_force, stop) = (context.live.load(), &context.stop);
    // The writer sizes its batches for the topics that it knows. What is wrong with one shows when it is written.
    topics.prepare(&in_force.config.routes);
    let mut writer = Writer::new(topics, "redrive")?.paced(rate, stop);
    let mut lock = Lock::acquire(topics, stop)?;
    // Only now, since the lock's last holder may have carried the entries forward.
    let mut holding = Holding::open(topics, HoldingTopic::DeadLetter)?;
    let (redecider, state) = (Redecider::for_writing(&context.schemas()), topics.state());
    let mut redrive =
        Redrive { topics, in_force: &in_force, stop, redeliver, redecider, state, stalled: BTreeMap::new() };
    retry_if_fenced(topics.config().guarantee, || {
        // What stays is counted again.
        (tally.unchanged, tally.skipped) = Default::default();
        redrive.serve_all(&mut holding, filter, &mut lock, &mut writer, tally)
    })
}

impl Redrive<'_> {
    fn serve_all(
        &mut self,
        holding: &mut Holding,
        filter: &Filter,
        lock: &mut Lock,
        writer: &mut Writer,
        total: &mut Tally,
    ) -> anyhow::Result<()> {
        let plan = holding.plan()?;
        let bar = progress("redriving", Some(plan.iter().map(|places| places.len() as u64).sum()));
        for (partition, places) in plan.iter().enumerate() {
            let mut rest = &places[..];
            while !rest.is_empty() {
                ensure!(!self.stop.is_raised(), INTERRUPTED);
                lock.renew()?;
                let fence = (&|| lock.generation()) as &dyn Fn() -> _;
                let (done, tally) = holding.write_window(
                    (partition, rest),
                    filter,
                    (writer, (fence, &lock.token)),
                    &mut |held, writer, tally| self.serve(held, writer, tally),
                )?;
                total.absorb(&tally);
                rest = &rest[done..];
                bar.inc(done as u64);
            }
        }
        bar.finish_and_clear();
        Ok(())
    }

    fn serve(&mut self, held: &Held<'_>, writer: &mut Writer, tally: &mut Tally) -> kafka::Result<()> {
        let is_served = match held.entry.owes {
            Owes::Trigger(trigger) => self.call(trigger, &held.entry, writer, tally),
            _ => self.route(held, writer, tally)?,
        };
        if is_served {
            writer.afterwards(Side::Destination, marks::mark(&self.state, held));
        }
        Ok(())
    }

    fn call(&mut self, trigger: &str, entry: &Entry<'_>, writer: &mut Writer, tally: &mut Tally) -> bool {
        if !self.stalled.contains_key(trigger) {
            if !writer.take_turn(1) {
                return false;
            }
            match (self.redeliver)(trigger, &entry.record) {
                Ok(Ok(())) => {
                    tally.routed += 1;
                    add(&mut tally.triggers, trigger, 1);
                    return true;
                }
                Ok(Err(finding)) => {
                    // The entry keeps its first cause, and this one may be another.
                    if tally.unchanged < MAX_REFUSALS_SHOWN {
                        tracing::warn!(trigger, origin = entry.record.origin().text(), "refused again: {finding}");
                    }
                    tally.unchanged += 1;
                    return false;
                }
                Err(error) => drop(self.stalled.insert(trigger.to_owned(), format!("{error:#}"))),
            }
        }
        tally.skip(&self.stalled[trigger]);
        false
    }

    fn route(&self, held: &Held<'_>, writer: &mut Writer, tally: &mut Tally) -> kafka::Result<bool> {
        let write = |decisions: &[Decision<'_>]| self.write(&held.entry, decisions, writer, tally);
        self.redecider.redecide(&self.in_force.policy, held, None, write).unwrap_or_else(|cause| {
            tally.skip(&cause.to_string());
            Ok(false)
        })
    }

    /// Says whether the entry is done with.
    fn write(
        &self,
        entry: &Entry<'_>,
        decisions: &[Decision<'_>],
        writer: &mut Writer,
        tally: &mut Tally,
    ) -> kafka::Result<bool> {
        if is_unchanged(entry, decisions) {
            tally.unchanged += 1;
            return Ok(false);
        }
        if !writer.take_turn(decisions.len()) {
            return Ok(false);
        }
        match decisions {
            // The quarantine may hold this event for other routes, under the same key. So it stays a dead letter.
            [decision] if entry.known_progress().is_some() && decision.outcome == Outcome::Quarantined => {
                let refusals = writer.write_outputs(decisions)?;
                let held = entry_of(self.topics.owner(), decision, "").expect("it is quarantined");
                writer.hold(&Entry { held_by: None, ..held })?;
                tally.count(decisions, &refusals);
                tally.quarantined -= 1;
                tally.dead_lettered += 1;
            }
            _ => tally.count(decisions, &writer.write(self.in_force, decisions)?),
        }
        Ok(true)
    }
}
