//! Carrying plans out, some thousands of records to a commit. A rehearsal only tells of them.

use super::{
    Guard, Tell,
    late::Lateness,
    originals::Case,
    plan::{Plan, Planner},
    report::{Item, Kind},
    survey::Fact,
};
use crate::{
    config::Side,
    kafka::{self, Outgoing},
    record::Origin,
    writer::{Visit, Writer},
};

/// The records and bytes that are gathered before any is written.
const BATCH: (usize, usize) = (4096, 8 << 20);

pub struct Windows<'w, 't> {
    planner: &'w Planner<'w>,
    guard: Guard<'w>,
    /// None in a rehearsal, which alone has `lateness`.
    writer: Option<&'w mut Writer>,
    lateness: Option<&'w mut Lateness>,
    tell: &'w mut Tell<'t>,
    batch: Vec<Case>,
    bytes: usize,
}

impl<'w, 't> Windows<'w, 't> {
    pub fn new(
        planner: &'w Planner<'w>,
        guard: Guard<'w>,
        writer: Option<&'w mut Writer>,
        lateness: Option<&'w mut Lateness>,
        tell: &'w mut Tell<'t>,
    ) -> Self {
        Self { planner, guard, writer, lateness, tell, batch: Vec::new(), bytes: 0 }
    }

    pub fn go_on(&mut self) -> anyhow::Result<()> {
        self.guard.go_on()
    }

    pub fn add(&mut self, case: Case) -> anyhow::Result<()> {
        let size = |fact: &Fact| if let Fact::Copy(copy) = fact { copy.footprint() } else { 256 };
        self.bytes += case.original.view().footprint() + case.facts.iter().map(size).sum::<usize>();
        self.batch.push(case);
        if self.batch.len() >= BATCH.0 || self.bytes >= BATCH.1 { self.flush() } else { self.go_on() }
    }

    pub fn flush(&mut self) -> anyhow::Result<()> {
        let (batch, planner) = (std::mem::take(&mut self.batch), self.planner);
        self.bytes = 0;
        let mut rest = &batch[..];
        while let Some(next) = rest.first() {
            self.guard.go_on()?;
            let (done, items) = match (&mut self.writer, &self.guard.lock) {
                (Some(writer), Some(lock)) => {
                    let read = |visit: &mut Visit<'_>| {
                        let mut records = rest.iter().map(|case| case.original.view()).enumerate();
                        Ok(records
                            .position(|(place, record)| visit(place, &record).is_break())
                            .map_or(rest.len(), |last| last + 1))
                    };
                    writer.write_window(
                        Some((&|| lock.generation(), &lock.token)),
                        read,
                        |place, _, writer, items| write(planner.plan(&rest[place]), writer, items),
                    )?
                }
                _ => (1, self.rehearse(next)?),
            };
            items.iter().try_for_each(|item| (self.tell)(item))?;
            rest = &rest[done..];
        }
        Ok(())
    }

    fn rehearse(&mut self, case: &Case) -> anyhow::Result<Vec<Item>> {
        let (plan, original) = (self.planner.plan(case), case.original.view());
        let Some(lateness) = &mut self.lateness else { return Ok(plan.items) };
        for copy in &plan.standing {
            let origin = Origin { element: copy.element, ..original.origin() };
            lateness.note_copy((&copy.topic, copy.key.as_deref()), &origin, original.timestamp.or(copy.timestamp))?;
        }
        for correction in &plan.corrections {
            let decision = &plan.decisions.as_deref().unwrap_or_default()[correction.decision];
            for output in decision.outputs.iter().filter(|output| correction.routes.contains(&output.route_index)) {
                lateness.note_correction(output, &decision.record(), correction.generation)?;
            }
        }
        Ok(plan.items)
    }
}

/// The marks follow the rest, so a kill can repeat a retraction or a correction, and loses neither.
fn write(mut plan: Plan<'_>, writer: &mut Writer, items: &mut Vec<Item>) -> kafka::Result<()> {
    if !writer.take_turn(plan.events) {
        return Ok(());
    }
    for retraction in &plan.retractions {
        writer.send(Side::Destination, &Outgoing::of(&retraction.view()))?;
    }
    let decisions = plan.decisions.as_mut().map(|all| all.as_mut_slice()).unwrap_or_default();
    for correction in &plan.corrections {
        let decision = &mut decisions[correction.decision];
        let origin = decision.record().origin().in_generation(correction.generation).text();
        let failed = |finding| kafka::Error::other(format!("cannot make the correction {origin}: {finding}"));
        decision.correct(correction.generation, &correction.routes).map_err(failed)?;
        for refusal in writer.write_outputs(std::slice::from_ref(decision))? {
            let refused = decision.outputs.iter().find(|output| output.route_index == refusal.route_index);
            let route = refused.map(|output| &*output.route.name);
            plan.items.retain(|item| !item.is_of_correction(route, &origin));
            plan.items.push(Item::new(Kind::Refused, route, &origin));
        }
    }
    plan.marks.into_iter().for_each(|mark| writer.afterwards(Side::Destination, mark));
    items.append(&mut plan.items);
    Ok(())
}
