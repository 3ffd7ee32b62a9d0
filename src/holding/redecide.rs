//! Deciding an entry again, for a release, a redrive or a preview.

use std::cell::RefCell;

use foldhash::HashMap;
use jiff::Timestamp;

use super::{Held, behind::Lags, left_alone::LeftAlone};
use crate::{
    decision::{Decision, Decisions, Earlier, Options, SchemaIds, decide},
    ids::{Outcome, Reason},
    policy::Policy,
    record::{
        Record,
        held::{Entry, Owes},
    },
    schema::{Answer, SchemaRef, SchemaSource},
    schema_registry::SchemaCache,
    telemetry::traces::tracer,
};

/// Decides entries for the length of one pass. It blocks for schemas, unless it is made `without_waiting`.
pub struct Redecider {
    schemas: SchemaCache,
    may_wait: bool,
    schema_ids: SchemaIds,
    /// A registry that comes back in the middle of a pass must not let later events overtake earlier ones.
    failures: RefCell<HashMap<SchemaRef, Answer>>,
    /// The last `held_by` that was compared with the policy, and the result.
    compared: RefCell<Option<(String, Result<Lags, LeftAlone>)>>,
}

impl SchemaSource for Redecider {
    fn answer(&self, wanted: &SchemaRef) -> Option<Answer> {
        const MAX_FAILURES: usize = 10_000;
        let mut failures = self.failures.borrow_mut();
        let answer = failures.get(wanted).cloned().unwrap_or_else(|| self.ask(wanted));
        if matches!(answer, Answer::Missing(_) | Answer::Refused(_) | Answer::Unavailable(_))
            && failures.len() < MAX_FAILURES
        {
            failures.insert(wanted.clone(), answer.clone());
        }
        Some(answer)
    }
}

impl Redecider {
    /// It serves one policy.
    pub fn new(schemas: &SchemaCache) -> Self {
        let (failures, compared) = Default::default();
        Self { schemas: schemas.clone(), may_wait: true, schema_ids: SchemaIds::Unasked, failures, compared }
    }

    /// Its outputs may be written.
    pub fn for_writing(schemas: &SchemaCache) -> Self {
        Self::new(schemas).with(SchemaIds::Registered)
    }

    pub fn with(self, schema_ids: SchemaIds) -> Self {
        Self { schema_ids, ..self }
    }

    /// A schema that is not cached counts as an `outage`, and is fetched for the next time.
    pub fn without_waiting(schemas: &SchemaCache) -> Self {
        Self { may_wait: false, ..Self::new(schemas) }
    }

    fn ask(&self, wanted: &SchemaRef) -> Answer {
        if self.may_wait {
            return self.schemas.ask(wanted);
        }
        self.schemas.answer(wanted).unwrap_or_else(|| {
            self.schemas.request(wanted);
            Answer::Unavailable(format!("{wanted} is being fetched").into())
        })
    }

    /// What a registry that did not answer has said, if there was one. Decisions that needed it tell nothing.
    pub fn outage(&self) -> Option<String> {
        let cause =
            |answer: &Answer| if let Answer::Unavailable(cause) = answer { Some(cause.to_string()) } else { None };
        self.failures.borrow().values().find_map(cause)
    }

    /// Decides an entry again, for the routes that have not had its event. With no `earlier`, it waits for no other.
    pub fn redecide<T>(
        &self,
        policy: &Policy,
        held: &Held<'_>,
        earlier: Option<&dyn Earlier>,
        then: impl FnOnce(&[Decision<'_>]) -> T,
    ) -> Result<T, LeftAlone> {
        let (entry, mut progress) = (&held.entry, held.entry.known_progress());
        if let Owes::Trigger(name) = entry.owes {
            return Err(LeftAlone::OwedToTrigger(name.to_owned()));
        }
        if entry.awaits_approval() {
            return Err(LeftAlone::AwaitsApproval);
        }
        if let Some(held_by) = entry.held_by {
            let mut compared = self.compared.borrow_mut();
            compared.take_if(|(text, _)| text != held_by);
            let (_, lags) = compared.get_or_insert_with(|| (held_by.to_owned(), Lags::of(policy, held_by)));
            let lags = lags.as_ref().map_err(LeftAlone::clone)?;
            lags.check(held.written_at)?;
            if let Some(progress) = &mut progress {
                progress.keeps_meaning = lags.has_same_snapshots && entry.reason.parse().is_ok_and(is_of_one_route);
                progress.is_open = matches!(entry.reason.parse(), Ok(Reason::EarlierEventHeld | Reason::ChangePending));
            }
        }
        let options = Options { progress: progress.as_ref(), earlier, released: true, ..Options::at(Timestamp::now()) };
        let decisions = self.decide_with(policy, &entry.record, options);
        match lacking_route(policy, &decisions) {
            Some(name) => Err(LeftAlone::OwedToUnknownRoute(name.to_owned())),
            None => Ok(then(&decisions)),
        }
    }

    /// As a replay decides: for one route, with the outputs marked.
    pub fn decide_for<'a>(
        &self,
        policy: &'a Policy,
        record: &Record<'a>,
        route: &'a String,
        earlier: &dyn Earlier,
    ) -> Decisions<'a> {
        let (only, earlier) = (Some(std::slice::from_ref(route)), Some(earlier));
        self.decide_with(policy, record, Options { only, earlier, released: true, ..Options::at(Timestamp::now()) })
    }

    /// For every route, with the outputs marked. The event has been let through before, so it waits for no other.
    pub fn decide_for_repair<'a>(&self, policy: &'a Policy, record: &Record<'a>, unfiltered: bool) -> Decisions<'a> {
        self.decide_with(policy, record, Options { released: true, unfiltered, ..Options::at(Timestamp::now()) })
    }

    /// As the router decides, once any wait is over.
    pub fn decide_as_new<'a>(&self, policy: &'a Policy, record: &Record<'a>) -> Decisions<'a> {
        self.decide_with(policy, record, Options::at(Timestamp::now()))
    }

    /// As `decide_as_new`, with the input's `order` and `dedupe`.
    pub fn decide_after<'a>(&self, policy: &'a Policy, record: &Record<'a>, earlier: &dyn Earlier) -> Decisions<'a> {
        self.decide_with(policy, record, Options { earlier: Some(earlier), ..Options::at(Timestamp::now()) })
    }

    fn decide_with<'a>(&self, policy: &'a Policy, record: &Record<'a>, options: Options<'_>) -> Decisions<'a> {
        let options = Options { impatient: true, schema_ids: self.schema_ids, traced: tracer().is_some(), ..options };
        decide(policy, self, record, &options).unwrap_or_else(|wanted| unreachable!("{wanted} was waited for"))
    }
}

/// Whether an entry with this reason was within reach of the routes that it owes.
fn is_of_one_route(reason: Reason) -> bool {
    use Reason::*;
    matches!(reason, FilterFieldMissing | MappingInexact | RegistryStale | SchemaIncompatible | NormalizationFailed)
}

/// An owed route that the config lacks, if no other route gets the event. This config may be the older one.
fn lacking_route<'d>(policy: &Policy, decisions: &'d [Decision<'_>]) -> Option<&'d str> {
    let [decision] = decisions else { return None };
    decision
        .finding
        .as_ref()
        .filter(|finding| finding.reason == Reason::RouteMissing && decision.outputs.is_empty())?;
    decision.owed().into_iter().find(|name| policy.route_named(name).is_none())
}

/// Whether these decisions keep the entry held for the same reason and the same routes.
pub fn is_held_as_before(entry: &Entry<'_>, decisions: &[Decision<'_>]) -> bool {
    let [decision] = decisions else { return false };
    let owed = if let Owes::Routes(routes) = &entry.owes { &routes[..] } else { &[] };
    let still_owed = decision.owed();
    matches!(decision.outcome, Outcome::Quarantined | Outcome::DeadLettered)
        && decision.record().element == entry.record.element
        && decision.outputs.is_empty()
        && decision.finding.as_ref().is_some_and(|finding| finding.reason.code() == entry.reason)
        && still_owed.len() == owed.len()
        && (still_owed == owed || still_owed.iter().all(|route| owed.contains(route)))
}

/// Whether what the entry records of its routes is up to date too, so that nothing is to be written.
pub fn is_unchanged(entry: &Entry<'_>, decisions: &[Decision<'_>]) -> bool {
    let is_current = |then| decisions[0].progress_when_held().is_some_and(|now| now.is_like(then));
    is_held_as_before(entry, decisions) && entry.progress.as_ref().is_none_or(is_current)
}

/// Whether an entry that is held as before names a cause that no longer holds it, as when one of two faults is mended.
pub fn has_other_cause(entry: &Entry<'_>, decisions: &[Decision<'_>]) -> bool {
    decisions.first().and_then(|decision| decision.finding.as_ref()).is_some_and(|finding| !entry.tells(finding))
}
