//! Probation: whether an event's meaning rests on a change that has yet to pass.

use std::collections::{BTreeMap, BTreeSet};

use jiff::Timestamp;

use super::{
    Options,
    decider::{Decider, Schemas},
    limits::Budget,
    meaning::Match,
    normalize::Properties,
    wrap::{self, Read},
};
use crate::{
    catalog::EventRelation,
    event::Event,
    expr::{Field, Fields},
    ids::{Finding, Outcome, Reason, excerpt},
    policy::{CompiledInput, Contrast, Pending, Policy, Risk, Sense, Standing, Trial, pending},
    record::Record,
    schema::{Carrier, Path, SchemaRef, Trouble},
};

/// What a policy makes of an event, as far as probation cares.
#[derive(Clone, PartialEq)]
enum Import {
    Ignored,
    /// A mapping speaks for it, and does not allow its claim.
    Refused,
    Means {
        concept: String,
        is_exact: bool,
        /// As JSON, by property.
        values: BTreeMap<String, Vec<u8>>,
        /// The routes that change state and take it, each with the concept that it names.
        routes: BTreeSet<(usize, String)>,
    },
    /// Of a record: its wrapper makes events of it, with this `each`.
    Wrapped(Vec<Path>),
}

impl Sense for Import {
    /// What is dropped cannot be had back.
    fn may_start_at_once(&self) -> bool {
        *self != Self::Ignored
    }

    fn covers(&self, next: &Self) -> bool {
        match (self, next) {
            (
                Self::Means { concept, is_exact, values, routes },
                Self::Means { concept: its_concept, is_exact: is_it_exact, values: its_values, routes: its_routes },
            ) => {
                (concept, values) == (its_concept, its_values)
                    && is_exact >= is_it_exact
                    && routes.is_superset(its_routes)
            }
            _ => self == next,
        }
    }
}

type Judged = Result<Standing<Import>, SchemaRef>;

impl<'a> Decider<'_, '_, 'a> {
    /// Why only read-only routes may have the event yet.
    #[inline]
    pub(super) fn pending_change(&self, found: &Match<'a>) -> Result<Option<Finding>, Trouble> {
        if self.policy.trials().is_empty() {
            return Ok(None);
        }
        let may_differ = |trial: &Trial, contrast: &Contrast| {
            contrast.may_differ_on_rule(found.rule) && self.is_covered_by(trial.authority)
                || contrast.may_differ_on_concept(self.policy, found.concept)
        };
        self.judge(&may_differ, &|| self.import_of(found)).map_err(Trouble::Needs)
    }

    /// For the trouble of the `map` step: an event that a change would drop or dead-letter is held instead.
    pub(super) fn unless_pending(&self, trouble: Trouble) -> Trouble {
        let is_ignored = match &trouble {
            Trouble::Found(finding) if finding.reason == Reason::IgnoredByMapping => true,
            Trouble::Found(finding) if finding.reason.outcome() == Outcome::DeadLettered => false,
            _ => return trouble,
        };
        let may_differ = |trial: &Trial, contrast: &Contrast| {
            contrast.may_differ_on_unmapped(is_ignored) && self.is_covered_by(trial.authority)
        };
        match self
            .judge(&may_differ, &|| Ok(if is_ignored { Standing::Is(Import::Ignored) } else { Standing::Nothing }))
        {
            Ok(pending) => pending.map_or(trouble, Trouble::Found),
            Err(wanted) => Trouble::Needs(wanted),
        }
    }

    fn judge(
        &self,
        may_differ: &dyn Fn(&Trial, &Contrast) -> bool,
        now: &dyn Fn() -> Judged,
    ) -> Result<Option<Finding>, SchemaRef> {
        let may_differ = |trial: &Trial, contrast: &Contrast| {
            may_differ(trial, contrast) || self.wrapping.is_some_and(|wrapping| contrast.has_other_wrapper(wrapping))
        };
        let (schemas, record) = self.unwrapped;
        let then =
            |earlier: Option<&Policy>| earlier.map_or(Ok(Standing::Unknown), |one| import_under(one, schemas, record));
        judge(self.policy, &may_differ, now, &then)
    }

    fn import(&self) -> Judged {
        let rule = match self.find_mapping() {
            Ok(rule) => rule,
            Err(trouble) => return Ok(standing_of(&trouble.into_finding()?)),
        };
        match self.find_concept(rule).and_then(|found| self.check_concept(&found).map(|()| found)) {
            Ok(found) => self.import_of(&found),
            Err(finding) => Ok(standing_of(&finding)),
        }
    }

    fn import_of(&self, found: &Match<'a>) -> Judged {
        let (policy, reading, event_type) = (self.policy, self.reading(found.allowed), self.event.event_type());
        let fields = Properties { reading, found, target: found.concept, view: None, policy, event_type };
        let mut values = BTreeMap::new();
        for (name, property) in found.concept.record().into_iter().flat_map(|record| &record.properties) {
            match fields.get(&Field::Property(name.clone(), Path(Vec::new()))) {
                Ok(Some(value)) => property.property_type.push_json(values.entry(name.clone()).or_default(), &value),
                Err(Trouble::Needs(wanted)) => return Err(wanted),
                Ok(None) | Err(_) => {}
            }
        }
        let taking = self.reaches(found).filter(|reach| {
            let route = &policy.settings().routes[reach.route];
            route.risk != Risk::ReadOnly && reach.path.shortfall(route, found.relation).is_none()
        });
        Ok(Standing::Is(Import::Means {
            concept: found.concept.id.to_string(),
            is_exact: found.relation != EventRelation::CloseMatch,
            values,
            routes: taking.map(|reach| (reach.route, policy.node_at(reach.path.to).id.to_string())).collect(),
        }))
    }
}

/// Why a record is held whole: its wrapper has come to refuse it, or to split it otherwise. Elements could not be joined
/// again if the change were withdrawn.
pub(super) fn pending_wrapper(
    (policy, input): (&Policy, &CompiledInput),
    schemas: Schemas<'_>,
    record: &Record<'_>,
    read: &Result<Read<'_>, Trouble>,
) -> Result<Option<Finding>, SchemaRef> {
    let now = match read {
        Ok(Read::Wrapped(wrapping, elements))
            if record.element.is_none() && elements.iter().any(|one| one.part.borrowed.element.is_some()) =>
        {
            Standing::Is(Import::Wrapped(wrapping.each.clone()))
        }
        Err(Trouble::Found(finding)) if finding.reason.outcome() == Outcome::DeadLettered => Standing::Nothing,
        _ => return Ok(None),
    };
    let Some(Ok(wrapping)) = &input.wrapping else { return Ok(None) };
    let then = |earlier: Option<&Policy>| {
        let Some(earlier) = earlier else {
            // Its elements are then judged one by one, so that read-only routes get them.
            return Ok(if now == Standing::Nothing { Standing::Unknown } else { now.clone() });
        };
        Ok(match wrap::read(earlier.compiled_input(record.topic), schemas, record, &Budget::default()) {
            Ok(Read::Wrapped(wrapping, _)) => Standing::Is(Import::Wrapped(wrapping.each.clone())),
            Ok(Read::Event(_)) => Standing::Nothing,
            Err(trouble) => standing_of(&trouble.into_finding()?),
        })
    };
    judge(policy, &|_, contrast| contrast.has_other_wrapper(wrapping), &|| Ok(now.clone()), &then)
}

/// `then` is asked only about the stages that `may_differ`, and is given None for one whose rules are not at hand.
fn judge(
    policy: &Policy,
    may_differ: &dyn Fn(&Trial, &Contrast) -> bool,
    now: &dyn Fn() -> Judged,
    then: &dyn Fn(Option<&Policy>) -> Judged,
) -> Result<Option<Finding>, SchemaRef> {
    for trial in policy.trials().iter().filter(|trial| trial.contrasts.iter().any(|one| may_differ(trial, one))) {
        let now = now()?;
        let at = |one: &Contrast| if may_differ(trial, one) { then(one.policy.as_ref()) } else { Ok(now.clone()) };
        let then = trial.contrasts.iter().map(at).collect::<Result<Vec<_>, _>>()?;
        if let Some(pending) = pending(&trial.probation.stages, &then, &now) {
            return Ok(Some(finding(policy, trial, &pending, &now)));
        }
    }
    Ok(None)
}

/// `record` is one event, as it was before any wrapper.
fn import_under(policy: &Policy, schemas: Schemas<'_>, record: &Record<'_>) -> Judged {
    // An earlier snapshot may have expired since, which does not change what it meant.
    let (input, options, budget) =
        (policy.compiled_input(record.topic), &Options::at(Timestamp::MIN), &Budget::default());
    let unwrapped = (schemas, record);
    match wrap::read(input, schemas, record, budget) {
        Ok(Read::Event(event)) => {
            let payload = &schemas.payload_of(&event);
            Decider { policy, input, options, budget, event: &event, payload, wrapping: None, unwrapped }.import()
        }
        Ok(Read::Wrapped(wrapping, elements)) => match &elements[..] {
            [only] if only.part.borrowed.element == record.element => {
                let headers = only.headers();
                let Ok(event) = Event::read(&only.as_event(&headers)) else { return Ok(Standing::Nothing) };
                let (payload, wrapping) = (&schemas.payload(Carrier::Event(&event)).of(record), Some(wrapping));
                Decider { policy, input, options, budget, event: &event, payload, wrapping, unwrapped }.import()
            }
            _ => Ok(Standing::Is(Import::Wrapped(wrapping.each.clone()))),
        },
        Err(trouble) => Ok(standing_of(&trouble.into_finding()?)),
    }
}

fn standing_of(finding: &Finding) -> Standing<Import> {
    match finding.reason {
        Reason::IgnoredByMapping => Standing::Is(Import::Ignored),
        Reason::ClaimConflict => Standing::Is(Import::Refused),
        Reason::MappingRevoked | Reason::ConceptRevoked | Reason::MappingAmbiguous => Standing::Suspended,
        Reason::SchemaRegistryUnavailable => Standing::Unknown,
        _ => Standing::Nothing,
    }
}

fn finding(policy: &Policy, trial: &Trial, pending: &Pending<'_, Import>, now: &Standing<Import>) -> Finding {
    let end = match pending.since.map(|stage| trial.probation.end_of(stage)) {
        Some(Some(end)) => format!("is on probation until {end:.0}"),
        Some(None) => {
            format!("is on probation for {} from when a router records it", String::from(trial.probation.length))
        }
        None => "has not passed, and other instances have newer files".to_owned(),
    };
    let authority = &policy.authorities()[trial.authority].id;
    Reason::ChangePending
        .because(format!("{}. That change by {authority} {end}", difference(policy, pending.before, now)))
}

/// It quotes no value, which might be personal.
fn difference(policy: &Policy, before: &Standing<Import>, now: &Standing<Import>) -> String {
    use {Import::*, Standing::*};
    if let (
        Is(Means { concept, is_exact, values, routes }),
        Is(next @ Means { values: new_values, routes: new_routes, .. }),
    ) = (before, now)
        && let Means { concept: new_concept, is_exact: is_now_exact, .. } = next
        && concept == new_concept
    {
        let other = values.keys().chain(new_values.keys()).find(|name| values.get(*name) != new_values.get(*name));
        return match (other, new_routes.difference(routes).next()) {
            (Some(name), _) => format!("It still means {concept}, with another value of `{}`", excerpt(name)),
            (_, Some((route, _))) if is_exact == is_now_exact => {
                format!("It still means {concept}, and now reaches route `{}`", policy.settings().routes[*route].name)
            }
            _ => format!("It was only close to {concept}, and now means it exactly"),
        };
    }
    let before = match before {
        Is(Means { concept, .. }) => format!("It meant {concept}"),
        Is(Ignored) => "It was ignored".to_owned(),
        Is(Refused) => "Its claim was refused".to_owned(),
        Is(Wrapped(_)) => "Its wrapper made other events of it".to_owned(),
        Nothing | Suspended => "It had no clear meaning".to_owned(),
        Unknown => "This instance cannot tell what it meant under the earlier rules".to_owned(),
    };
    match now {
        Is(Means { concept, .. }) => format!("{before}, and now it means {concept}"),
        Is(Ignored) => format!("{before}, and now it would be ignored"),
        Is(Wrapped(_)) => format!("{before}, and now it would be split by another `each`"),
        _ => format!("{before}, and now it would be a dead letter"),
    }
}
