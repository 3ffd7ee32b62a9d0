//! Deciding an entry again, for a release, a redrive or a preview.

use std::{cell::RefCell, collections::BTreeMap, fmt};

use foldhash::HashMap;
use jiff::Timestamp;
use serde::Serialize;

use super::{Held, behind::Lags, left_alone::LeftAlone};
use crate::{
    decision::{Decision, Decisions, Options, decide},
    ids::{Outcome, Reason},
    policy::Policy,
    record::{
        Record,
        held::{Entry, Owes},
    },
    schema::{Answer, SchemaRef, SchemaSource},
    schema_registry::SchemaCache,
    writer::Refusal,
};

/// Decides entries for the length of one pass. It blocks for schemas.
pub struct Redecider {
    schemas: SchemaCache,
    /// A registry that comes back in the middle of a pass must not let later events overtake earlier ones.
    failures: RefCell<HashMap<SchemaRef, Answer>>,
    /// The last `held_by` that was compared with the policy, and the result.
    compared: RefCell<Option<(String, Result<Lags, LeftAlone>)>>,
}

impl SchemaSource for Redecider {
    fn answer(&self, wanted: &SchemaRef) -> Option<Answer> {
        const MAX_FAILURES: usize = 10_000;
        let mut failures = self.failures.borrow_mut();
        let answer = failures.get(wanted).cloned().unwrap_or_else(|| self.schemas.ask(wanted));
        if matches!(answer, Answer::Missing(_) | Answer::Unavailable(_)) && failures.len() < MAX_FAILURES {
            failures.insert(wanted.clone(), answer.clone());
        }
        Some(answer)
    }
}

impl Redecider {
    /// It serves one policy.
    pub fn new(schemas: &SchemaCache) -> Self {
        Self { schemas: schemas.clone(), failures: RefCell::default(), compared: RefCell::default() }
    }

    /// What a registry that did not answer has said, if there was one. Decisions that needed it tell nothing.
    pub fn outage(&self) -> Option<String> {
        let cause =
            |answer: &Answer| if let Answer::Unavailable(cause) = answer { Some(cause.to_string()) } else { None };
        self.failures.borrow().values().find_map(cause)
    }

    /// Decides an entry again, for the routes that have not had its event.
    pub fn redecide<T>(
        &self,
        policy: &Policy,
        held: &Held<'_>,
        then: impl FnOnce(&[Decision<'_>]) -> T,
    ) -> Result<T, LeftAlone> {
        let (entry, mut progress) = (&held.entry, held.entry.known_progress());
        if let Owes::Trigger(name) = entry.owes {
            return Err(LeftAlone::OwedToTrigger(name.to_owned()));
        }
        if let Some(held_by) = entry.held_by {
            let mut compared = self.compared.borrow_mut();
            compared.take_if(|(text, _)| text != held_by);
            let (_, lags) = compared.get_or_insert_with(|| (held_by.to_owned(), Lags::of(policy, held_by)));
            let lags = lags.as_ref().map_err(LeftAlone::clone)?;
            lags.check(held.written_at)?;
            if let Some(progress) = &mut progress {
                progress.keeps_meaning = lags.has_same_snapshots && entry.reason.parse().is_ok_and(is_of_one_route);
            }
        }
        let options = Options { progress: progress.as_ref(), released: true, ..Options::at(Timestamp::now()) };
        let decisions = self.decide_with(policy, &entry.record, options);
        match lacking_route(policy, &decisions) {
            Some(name) => Err(LeftAlone::OwedToUnknownRoute(name.to_owned())),
            None => Ok(then(&decisions)),
        }
    }

    /// As a replay decides: for one route, with the outputs marked.
    pub fn decide_for<'a>(&self, policy: &'a Policy, record: &Record<'a>, route: &'a String) -> Decisions<'a> {
        let only = Some(std::slice::from_ref(route));
        self.decide_with(policy, record, Options { only, released: true, ..Options::at(Timestamp::now()) })
    }

    /// As the router decides, once any wait is over.
    pub fn decide_as_new<'a>(&self, policy: &'a Policy, record: &Record<'a>) -> Decisions<'a> {
        self.decide_with(policy, record, Options::at(Timestamp::now()))
    }

    fn decide_with<'a>(&self, policy: &'a Policy, record: &Record<'a>, options: Options<'a>) -> Decisions<'a> {
        let options = Options { impatient: true, ..options };
        decide(policy, self, record, &options).unwrap_or_else(|wanted| unreachable!("{wanted} was waited for"))
    }
}

/// Whether an entry with this reason was within reach of the routes that it owes.
fn is_of_one_route(reason: Reason) -> bool {
    use Reason::*;
    matches!(reason, FilterFieldMissing | MappingInexact | RegistryStale | NormalizationFailed)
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

/// What a release, redrive or replay has done.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Tally {
    /// Events by their outcome now.
    pub routed: u64,
    pub quarantined: u64,
    pub dead_lettered: u64,
    pub ignored: u64,
    /// Entries that stay as they were.
    pub unchanged: u64,
    /// Entries that could not be decided here, by the cause.
    pub skipped: BTreeMap<String, u64>,
    /// Records written, by route.
    pub routes: BTreeMap<String, u64>,
    /// Calls that succeeded, by trigger.
    pub triggers: BTreeMap<String, u64>,
}

impl Tally {
    pub fn count(&mut self, decisions: &[Decision<'_>], refusals: &[Refusal]) {
        for (place, decision) in decisions.iter().enumerate() {
            let refused = || refusals.iter().filter(|refusal| refusal.decision == place);
            for output in &decision.outputs {
                if refused().all(|refusal| refusal.route_index != output.route_index) {
                    add(&mut self.routes, &output.route.name, 1);
                }
            }
            *match decision.outcome {
                Outcome::Routed if refused().next().is_none() => &mut self.routed,
                Outcome::Routed | Outcome::DeadLettered => &mut self.dead_lettered,
                Outcome::Quarantined | Outcome::Waiting => &mut self.quarantined,
                Outcome::Ignored => &mut self.ignored,
            } += 1;
        }
    }

    pub fn skip(&mut self, cause: &str) {
        add(&mut self.skipped, cause, 1);
    }

    pub fn absorb(&mut self, other: &Self) {
        self.routed += other.routed;
        self.quarantined += other.quarantined;
        self.dead_lettered += other.dead_lettered;
        self.ignored += other.ignored;
        self.unchanged += other.unchanged;
        for (own, others) in [
            (&mut self.skipped, &other.skipped),
            (&mut self.routes, &other.routes),
            (&mut self.triggers, &other.triggers),
        ] {
            others.iter().for_each(|(name, count)| add(own, name, *count));
        }
    }

    pub fn has_changes(&self) -> bool {
        self.routed + self.quarantined + self.dead_lettered + self.ignored > 0
    }
}

pub fn add(counts: &mut BTreeMap<String, u64>, name: &str, count: u64) {
    match counts.get_mut(name) {
        Some(sum) => *sum += count,
        None => drop(counts.insert(name.to_owned(), count)),
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} routed", self.routed)?;
        let others = [
            (self.quarantined, "quarantined"),
            (self.dead_lettered, "dead-lettered"),
            (self.ignored, "ignored"),
            (self.unchanged, "held as before"),
        ];
        for (count, outcome) in others.into_iter().filter(|(count, _)| *count > 0) {
            write!(f, ", {count} {outcome}")?;
        }
        self.skipped.iter().try_for_each(|(cause, count)| write!(f, "; {count} left alone, as {cause}"))
    }
}
