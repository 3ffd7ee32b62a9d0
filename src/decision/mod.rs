//! The one function: policy + record + now → decision. Routing, `explain`, previews, catalog tests, release and redrive all call it.

mod bytes;
mod copy;
mod correction;
mod decider;
mod dedupe;
mod discretion;
mod doubts;
mod each;
mod earlier;
mod element;
mod inflated;
mod limits;
mod meaning;
mod normalize;
mod order;
mod owed;
mod probation;
mod renames;
mod report;
mod routes;
mod samples;
mod typed_copy;
mod wrap;

#[cfg(test)]
mod tests;

use std::borrow::Cow;

use jiff::Timestamp;
use serde::Serialize;

pub use self::{
    correction::correction_id,
    discretion::fit_for_logs,
    earlier::{AsTold, Earlier, JustHeld},
    limits::MAX_BYTES_MADE,
    order::{Blocker, Claim, OrderKeys},
    renames::lacking_routes,
    samples::read_samples,
    typed_copy::{Foreseen, SchemaIds},
};
use self::{
    decider::{Decider, Schemas},
    each::Part,
    earlier::WithSiblings,
    limits::Budget,
    order::Queue,
};
use crate::{
    catalog::EventRelation,
    event::{Event, Message, TraceParent},
    expr::failing_discreetly,
    ids::{Finding, Outcome, Reason, sentence},
    policy::{CompiledInput, ConceptNode, Policy, Route},
    record::{
        OwnedRecord, Record,
        held::{KnownRoute, Progress},
        identity::Sighting,
    },
    schema::{Carrier, Payload, SchemaRef, SchemaSource, Trouble},
};

/// How to decide, apart from the policy and the record.
#[derive(Clone, Copy)]
pub struct Options<'a> {
    pub now: Timestamp,
    /// Ask only these routes, as a replay does.
    pub only: Option<&'a [String]>,
    /// What the event's entry says of the routes, when a held event is decided again.
    pub progress: Option<&'a Progress>,
    /// What is held and what has been seen before the record, for its input's `order` and `dedupe`.
    pub earlier: Option<&'a dyn Earlier>,
    /// Mark the outputs with `semanticreleased`.
    pub released: bool,
    /// No route heeds its `where` or `since`, so that a repair can compare a copy which those would now skip.
    pub unfiltered: bool,
    /// The wait is over: what would wait is quarantined under its reason, and the other routes are served.
    pub impatient: bool,
    /// What is asked of the registries of typed routes.
    pub schema_ids: SchemaIds,
    /// Fill in `Decision::steps`.
    pub explain: bool,
    /// Fill in `Decision::own_trace`.
    pub traced: bool,
}

impl<'a> Options<'a> {
    pub fn at(now: Timestamp) -> Self {
        let (only, progress, earlier, released, unfiltered, impatient, explain, traced) = Default::default();
        let schema_ids = SchemaIds::Unasked;
        Self { now, only, progress, earlier, released, unfiltered, impatient, schema_ids, explain, traced }
    }

    /// For a decision whose outputs are to be written.
    pub fn for_writing(now: Timestamp) -> Self {
        Self { schema_ids: SchemaIds::Registered, ..Self::at(now) }
    }

    fn outcome_of(&self, reason: Reason) -> Outcome {
        match reason.outcome() {
            Outcome::Waiting if self.impatient => Outcome::Quarantined,
            outcome => outcome,
        }
    }
}

pub struct Decision<'a> {
    part: Part<'a>,
    pub outcome: Outcome,
    /// Why, for every outcome but `routed`.
    pub finding: Option<Finding>,
    /// A violation that `validation: warn` let through.
    pub warning: Option<Finding>,
    /// Known once the record has been read as an event.
    pub event: Option<Identity<'a>>,
    /// Its `traceparent` attribute, if that is valid and `Options::traced` asks for it.
    pub own_trace: Option<TraceParent>,
    /// Known once a mapping has given it a concept.
    pub meaning: Option<Meaning<'a>>,
    /// To be written at once, even if the outcome is `quarantined`. Empty while it is `waiting`.
    pub outputs: Vec<Output<'a>>,
    /// The routes that it still owes, and those that had it before `outputs`. None for the usual event.
    progress: Option<Box<Progress>>,
    /// What its input's `dedupe` is to remember of it.
    pub sighting: Option<Sighting>,
    /// None unless its input has an `order`, and for the usual event of one.
    queue: Option<Box<Queue>>,
    pub steps: Vec<Step>,
}

pub struct Identity<'a> {
    pub id: Cow<'a, str>,
    pub source: Cow<'a, str>,
    pub event_type: Cow<'a, str>,
}

impl<'a> Identity<'a> {
    #[inline]
    pub fn of(event: &Event<'a>) -> Self {
        let [id, source, event_type] = event.identity();
        Self { id, source, event_type }
    }

    fn into_owned(self) -> Identity<'static> {
        let [id, source, event_type] = [self.id, self.source, self.event_type].map(|text| text.into_owned().into());
        Identity { id, source, event_type }
    }
}

#[derive(Clone, Copy)]
pub struct Meaning<'a> {
    pub concept: &'a str,
    /// `AUTHORITY#ID`.
    pub mapping: &'a str,
    /// Its place among `Policy::mappings`.
    pub mapping_index: usize,
    /// What `Policy::node_at` takes.
    pub concept_index: usize,
    pub relation: EventRelation,
}

impl Meaning<'_> {
    /// The same, for as long as the policy that gave it lives.
    fn outliving_event(self, policy: &Policy) -> Meaning<'_> {
        let Self { mapping_index, concept_index, relation, .. } = self;
        let (concept, mapping) = (policy.node_at(concept_index).id.as_str(), &policy.rules()[mapping_index].name);
        Meaning { concept, mapping, mapping_index, concept_index, relation }
    }
}

/// One routed copy. Its headers already hold `semroute.route` and `semroute.origin`.
pub struct Output<'a> {
    pub route: &'a Route,
    /// Its place among `Settings::routes`.
    pub route_index: usize,
    /// The concept by which the route takes the event.
    takes: &'a ConceptNode,
    pub key: Option<Cow<'a, [u8]>>,
    pub message: Message<'a>,
    /// On a typed route, unless the decision was made `for_writing`. Such a copy is never written.
    pub foreseen: Option<Box<Foreseen>>,
}

impl Output<'_> {
    fn known_route(&self) -> KnownRoute {
        let Route { name, topic, .. } = self.route;
        KnownRoute { name: name.clone(), topic: Some(topic.clone()), takes: Some(self.takes.id.as_str().to_owned()) }
    }

    /// The whole record, as written to the route's topic. It has no timestamp if the route asks for a fresh one.
    pub fn to_record(&self, input: &Record<'_>) -> OwnedRecord {
        let Message { value, headers, .. } = self.message.detached(input.headers);
        OwnedRecord {
            topic: self.route.topic.clone(),
            timestamp: input.timestamp.filter(|_| self.route.timestamp.is_original()),
            key: self.key.as_deref().map(<[u8]>::to_vec),
            value: value.map(Cow::into_owned),
            headers,
            ..Default::default()
        }
    }
}

#[derive(Clone, Debug, Serialize)]
pub struct Step {
    /// `read`, `dedupe`, `map`, `concept`, `schema` or `route`.
    pub step: &'static str,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub route: Option<String>,
    pub ok: bool,
    /// The route passes the event over, which is no failure.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
    pub detail: String,
}

/// One decision for a record, or one for each element under a wrapper's `each`. If one waits, write nothing of any.
#[expect(
    clippy::large_enum_variant,
    reason = "nearly every record is one event, and a box would cost it an allocation"
)]
pub enum Decisions<'a> {
    One(Decision<'a>),
    Each(Vec<Decision<'a>>),
}

impl<'a> std::ops::Deref for Decisions<'a> {
    type Target = [Decision<'a>];

    fn deref(&self) -> &[Decision<'a>] {
        match self {
            Self::One(decision) => std::slice::from_ref(decision),
            Self::Each(decisions) => decisions,
        }
    }
}

impl<'a> Decisions<'a> {
    pub fn as_mut_slice(&mut self) -> &mut [Decision<'a>] {
        match self {
            Self::One(decision) => std::slice::from_mut(decision),
            Self::Each(decisions) => decisions,
        }
    }
}

impl<'a> Decision<'a> {
    /// What to hold, if it is held: the record itself, or one element of it under a wrapper's `each`.
    #[inline]
    pub fn record(&self) -> Record<'_> {
        self.part.record()
    }

    fn new(record: &Record<'a>) -> Self {
        Self {
            part: Part::whole(record),
            outcome: Outcome::Routed,
            finding: None,
            warning: None,
            event: None,
            own_trace: None,
            meaning: None,
            outputs: Vec::new(),
            progress: None,
            sighting: None,
            queue: None,
            steps: Vec::new(),
        }
    }

    /// Ends it at a step before the routes.
    fn stop(&mut self, step: &'static str, finding: Finding, options: &Options<'_>) {
        if options.explain {
            self.steps.push(Step { step, route: None, ok: false, skipped: false, detail: sentence(&finding.cause) });
        }
        self.outcome = options.outcome_of(finding.reason);
        self.finding = Some(finding);
        self.outputs.clear();
        self.progress = options.progress.cloned().map(Box::new);
    }

    /// A dead letter leaves no identity behind, and an event in quarantine has its place in its key's queue.
    #[inline]
    fn conclude(&mut self, input: &CompiledInput, options: &Options<'_>) {
        match self.outcome {
            Outcome::DeadLettered => self.sighting = None,
            Outcome::Quarantined if self.queue.is_none() && !input.order.is_none() => {
                let keys = OrderKeys::of_unread(&input.order, &self.record());
                self.queue = Some(Queue::new(&input.order, keys, options.earlier));
            }
            _ => {}
        }
    }

    fn unread(record: &Record<'a>, finding: Finding, options: &Options<'_>) -> Self {
        let mut decision = Self::new(record);
        decision.stop("read", finding, options);
        decision
    }

    /// For a record that is refused unread. Its entry still names the event, if it is one.
    #[cold]
    fn too_large(record: &Record<'a>, finding: Finding, options: &Options<'_>) -> Self {
        Self {
            event: Event::read(record).ok().map(|event| Identity::of(&event)),
            ..Self::unread(record, finding, options)
        }
    }
}

/// Fails with a schema that `schemas` lacks: fetch it, and ask again.
pub fn decide<'a>(
    policy: &'a Policy,
    schemas: &dyn SchemaSource,
    record: &Record<'a>,
    options: &Options<'_>,
) -> Result<Decisions<'a>, SchemaRef> {
    let (input, budget) = (policy.compiled_input(record.topic), &Budget::default());
    let refused = |mut decision: Decision<'a>| {
        decision.conclude(input, options);
        Ok(Decisions::One(decision))
    };
    if let Err(finding) = limits::check_input_headers(record) {
        return refused(Decision::too_large(record, finding, options));
    }
    let schemas = Schemas { registries: &policy.settings().registries, registry: input.registry, source: schemas };
    if let Some(value) = inflated::event_inside(schemas, record)
        && let Decisions::One(made) =
            decide(policy, schemas.source, &Record { value: Some(&value), ..*record }, options)?
    {
        return Ok(Decisions::One(made.for_compressed(policy, record)));
    }
    let read =
        failing_discreetly(|| wrap::reads_personal(policy, input), || wrap::read(input, schemas, record, budget));
    if !policy.trials().is_empty()
        && let Some(finding) = probation::pending_wrapper((policy, input), schemas, record, &read)?
    {
        return refused(Decision::unread(record, finding, options));
    }
    match read {
        Ok(wrap::Read::Event(event)) => {
            let (payload, unwrapped) = (schemas.payload_of(&event), (schemas, record));
            Decider { policy, input, options, budget, event: &event, payload: &payload, wrapping: None, unwrapped }
                .decide()
                .map(Decisions::One)
        }
        Ok(wrap::Read::Wrapped(wrapping, elements)) => {
            let (count, mut siblings) = (elements.len(), WithSiblings::new(options.earlier));
            let mut decisions = Vec::with_capacity(count);
            for element in elements {
                let options = &Options { earlier: Some(&siblings), ..*options };
                let decision = element.decide((policy, input), schemas, wrapping, options, budget)?;
                if let Err(finding) = budget.check() {
                    return refused(Decision::unread(record, finding, options));
                }
                if decisions.len() + 1 < count {
                    siblings.note(&decision);
                }
                decisions.push(decision);
            }
            wrap::note_parent_of_held(wrapping, schemas, record, &mut decisions);
            Ok(Decisions::Each(decisions))
        }
        Err(trouble) => refused(Decision::unread(record, trouble.into_finding()?, options)),
    }
}

/// Calls `visit` with each event of a record (wrapped, if its input says so) and its payload, for tools that look inside.
pub fn with_events(
    policy: &Policy,
    compiled_input: &CompiledInput,
    schemas: &dyn SchemaSource,
    record: &Record<'_>,
    visit: &mut dyn FnMut(&Event<'_>, &Payload<'_>),
) -> Result<(), Trouble> {
    let schemas =
        Schemas { registries: &policy.settings().registries, registry: compiled_input.registry, source: schemas };
    let inflated = inflated::event_inside(schemas, record);
    let record = &Record { value: inflated.as_deref().or(record.value), ..*record };
    match wrap::read(compiled_input, schemas, record, &Budget::default())? {
        wrap::Read::Event(event) => visit(&event, &schemas.payload_of(&event)),
        wrap::Read::Wrapped(_, elements) => {
            for element in &elements {
                let headers = element.headers();
                let event = Event::read(&element.as_event(&headers))?;
                visit(&event, &schemas.payload(Carrier::Event(&event)).of(&element.part.record()));
            }
        }
    }
    Ok(())
}
