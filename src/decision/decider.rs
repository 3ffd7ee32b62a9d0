//! One event's way through the steps: dedupe, map, concept, schema, routes.

use std::sync::LazyLock;

use super::{Decision, Identity, Meaning, Options, Step, limits::Budget};
use crate::{
    event::{Event, Mode, TraceParent},
    expr::{Field, Reading, withholding},
    ids::{Outcome, excerpt, sentence},
    policy::{CompiledInput, Policy, Rule, Wrapping},
    record::Record,
    schema::{Allowed, Carrier, Payload, Registries, SchemaRef, SchemaSource, Trouble},
};

pub(super) static NO_SCHEMAS: LazyLock<Allowed> = LazyLock::new(Allowed::default);

/// All that deciding one event needs. `'a` is what a decision may borrow: the policy and the record.
pub(super) struct Decider<'t, 'p, 'a> {
    pub policy: &'a Policy,
    pub input: &'a CompiledInput,
    pub options: &'t Options<'t>,
    pub budget: &'t Budget,
    pub event: &'t Event<'a>,
    pub payload: &'t Payload<'p>,
    pub wrapping: Option<&'a Wrapping>,
    /// For earlier rules to read the event anew: the record or element, as it was before any wrapper.
    pub unwrapped: (Schemas<'t>, &'t Record<'t>),
}

/// Where an input's payloads get their schemas.
#[derive(Clone, Copy)]
pub(super) struct Schemas<'s> {
    pub registries: &'s Registries,
    pub registry: Option<usize>,
    pub source: &'s dyn SchemaSource,
}

impl<'s> Schemas<'s> {
    #[inline]
    pub fn payload(self, carrier: Carrier<'s>) -> Payload<'s> {
        Payload::new(carrier, self.registries, self.registry, self.source)
    }

    /// Of an event that needed no wrapper. One that was taken out of a record still has its notes.
    #[inline]
    pub fn payload_of(self, event: &'s Event<'s>) -> Payload<'s> {
        let payload = self.payload(Carrier::Event(event));
        if event.record().element.is_some() { payload.of(event.record()) } else { payload }
    }
}

impl<'t, 'p, 'a> Decider<'t, 'p, 'a> {
    pub fn reading<'r>(&self, allowed: &'r Allowed) -> Reading<'r, 'p>
    where
        't: 'r,
    {
        Reading { record: self.event.record(), payload: self.payload, allowed }
    }

    /// What a field holds, for a cause: its value, unless that may be personal.
    pub fn state_of(&self, field: &Field, allowed: &Allowed) -> String {
        let is_personal = self.policy.personal_sources().has(Some(self.event.event_type()), field);
        withholding(is_personal, || field.state_in(&self.reading(allowed)))
    }

    /// Whether the operator believes this authority about this event.
    pub fn is_covered_by(&self, authority: usize) -> bool {
        self.policy.trust(authority).covers(self.event.event_type(), self.event.record().topic)
    }

    pub fn note(&self, decision: &mut Decision<'_>, step: &'static str, detail: impl FnOnce() -> String) {
        if self.options.explain {
            decision.steps.push(Step { step, route: None, ok: true, skipped: false, detail: detail() });
        }
    }

    pub fn decide(&self) -> Result<Decision<'a>, SchemaRef> {
        let mut decision = Decision::new(self.event.record());
        decision.event = Some(Identity::of(self.event));
        if self.options.traced {
            decision.own_trace = TraceParent::of_attribute(self.event);
        }
        if let Err((step, trouble)) = self.take_steps(&mut decision) {
            decision.stop(step, trouble.into_finding()?, self.options);
        }
        if decision.outcome == Outcome::Quarantined && decision.queue.is_none() && !self.input.order.is_none() {
            self.enqueue(&mut decision, &NO_SCHEMAS)?;
        }
        decision.conclude(self.input, self.options);
        Ok(decision)
    }

    fn take_steps(&self, decision: &mut Decision<'a>) -> Result<(), (&'static str, Trouble)> {
        self.note(decision, "read", || self.description());
        if let Some(dedupe) = &self.input.dedupe {
            self.check_identity(dedupe, decision).map_err(|trouble| ("dedupe", trouble))?;
        }
        let rule = self.find_mapping().map_err(|trouble| ("map", self.unless_pending(trouble)))?;
        if !self.input.order.is_none() {
            self.enqueue(decision, &rule.allowed).map_err(|wanted| ("map", Trouble::Needs(wanted)))?;
        }
        self.note(decision, "map", || format!("Mapping {} matches{}", rule.name, self.which_alternative(rule)));

        let in_concept_step = |finding| ("concept", Trouble::Found(finding));
        let found = self.find_concept(rule).map_err(in_concept_step)?;
        let (concept, relation) = (found.concept.id.as_str(), found.relation);
        let (mapping_index, concept_index) = (rule.index, found.concept.place);
        decision.meaning = Some(Meaning { concept, mapping: &rule.name, mapping_index, concept_index, relation });
        self.check_concept(&found).map_err(in_concept_step)?;
        self.note(decision, "concept", || format!("It means {} ({})", found.concept.id, relation.code()));
        let pending = self.pending_change(&found).map_err(|trouble| ("concept", trouble))?;
        if let Some(pending) = pending.as_ref().filter(|_| self.options.explain) {
            let detail = pending.cause.clone();
            decision.steps.push(Step { step: "concept", route: None, ok: false, skipped: false, detail });
        }

        let in_schema_step = |trouble| match trouble {
            // Under its old meaning the payload may be sound, and a dead letter would not flow on by itself.
            Trouble::Found(finding)
                if let Some(pending) =
                    pending.as_ref().filter(|_| finding.reason.outcome() == Outcome::DeadLettered) =>
            {
                ("schema", Trouble::Found(pending.clone()))
            }
            Trouble::Found(finding) => ("schema", Trouble::Found(self.without_personal_names(&found, finding))),
            other => ("schema", other),
        };
        let mut checked = self.payload.check(found.allowed, rule.validation).map_err(in_schema_step)?;
        checked.warning = checked.warning.map(|warning| self.without_personal_names(&found, warning));
        self.note(decision, "schema", || match &checked.warning {
            Some(warning) => format!("Let through by `validation: warn`. {}", sentence(&warning.cause)),
            None => sentence(&self.payload.describe(found.allowed)),
        });
        decision.warning = checked.warning;
        let asked = self.ask_routes(&found, pending.as_ref(), decision);
        self.budget.check().map_err(|finding| ("route", Trouble::Found(finding)))?;
        asked.map_err(in_schema_step)
    }

    /// Empty for a mapping that has only one.
    fn which_alternative(&self, rule: &Rule) -> String {
        let (mut all, fields) = (rule.record().conditions.iter(), self.reading(&rule.allowed));
        let count = all.len();
        let holding = all.position(|one| count > 1 && matches!(one.hold(&fields), Ok(true)));
        holding.map(|at| format!(", by alternative {} of {count}", at + 1)).unwrap_or_default()
    }

    fn description(&self) -> String {
        let form = match (self.wrapping, self.event.mode()) {
            (Some(wrapping), _) => format!("Wrapper {} makes an event", wrapping.name),
            (None, Mode::Binary) => "A binary-mode event".to_owned(),
            (None, Mode::Structured) => "A structured event".to_owned(),
        };
        format!("{form} of type `{}` from `{}`", excerpt(self.event.event_type()), excerpt(self.event.source()))
    }
}
