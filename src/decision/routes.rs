//! The `route` step: what each route makes of a match.

use super::{
    Decision, Output, Step,
    decider::Decider,
    limits::{check_copy_headers, cost_of_output},
    meaning::Match,
    normalize::Properties,
    owed::{Owed, known_route},
};
use crate::{
    expr::{AtFaceValue, ConditionResult, withholding},
    ids::{Finding, Outcome, Reason, excerpt, sentence},
    policy::{HoldOrSkip, PersonalLevel, Reach, Risk, Route},
    record::held::Progress,
    schema::{Trouble, Validation},
};

enum Answer<'a> {
    Takes(Output<'a>),
    Skips(Finding),
    /// It refuses or waits, as the reason says.
    Holds(Finding),
}

impl<'a> Answer<'a> {
    fn by(setting: HoldOrSkip, finding: Finding) -> Self {
        if setting == HoldOrSkip::Skip { Self::Skips(finding) } else { Self::Holds(finding) }
    }
}

impl<'p, 'a> Decider<'_, 'p, 'a> {
    /// Fails with trouble in the payload, which is the whole event's and not one route's.
    /// With a `pending` change of its meaning, only read-only routes are asked.
    pub(super) fn ask_routes(
        &self,
        found: &Match<'a>,
        pending: Option<&Finding>,
        decision: &mut Decision<'a>,
    ) -> Result<(), Trouble> {
        let (routes, concept) = (&self.policy.settings().routes, found.concept.id.as_str());
        let reached = || self.reaches(found).map(|reach| reach.route).collect::<Vec<_>>();
        let owed = self.options.progress.map(|earlier| Owed::new(self.policy, earlier, concept, &reached()));
        let (mut skipped, mut held, mut waits, mut refused, mut stale) = (None, None, None, None, None);
        let (mut follows, mut polled, mut holding, mut is_taken) = (None, None, Vec::new(), false);
        for reach in self.reaches(found) {
            let route = &routes[reach.route];
            if self.options.only.is_some_and(|only| !only.contains(&route.name)) {
                continue;
            }
            is_taken = true;
            if owed.as_ref().is_some_and(|owed| !owed.includes(reach.route)) {
                continue;
            }
            let mut answer = match pending {
                Some(pending) if route.risk != Risk::ReadOnly => Answer::Holds(pending.reason.because(format!(
                    "Route `{}` is {}, so it waits",
                    route.name,
                    route.risk.code()
                ))),
                _ => withholding(route.is_closed(), || self.ask(route, reach, found))?,
            };
            if let (Answer::Takes(_), Some(queue)) = (&answer, &decision.queue) {
                answer = queue.objection(self.policy, reach.route, self.event.record()).map_or(answer, Answer::Holds);
            }
            self.budget.check().map_err(Trouble::Found)?;
            if self.options.explain && self.budget.take_route_step() {
                decision.steps.push(step(route, &answer));
            }
            match answer {
                Answer::Takes(output) => decision.outputs.push(output),
                Answer::Skips(finding) => skipped = skipped.or(Some(finding)),
                Answer::Holds(finding) => {
                    holding.push(reach);
                    let first = match self.options.outcome_of(finding.reason) {
                        // A route's own registry delays no other route.
                        _ if finding.reason.rests_on_registry() => &mut polled,
                        Outcome::Waiting => &mut waits,
                        Outcome::DeadLettered => &mut refused,
                        _ if finding.reason == Reason::EarlierEventHeld => &mut follows,
                        // Under another reason, the next heartbeat would not release it.
                        _ if finding.reason == Reason::RegistryStale => &mut stale,
                        _ => &mut held,
                    };
                    first.get_or_insert(finding);
                }
            }
        }
        // If the change is withdrawn, the event is owed to routes that its new meaning does not even reach.
        let is_for_some = self.options.progress.is_some_and(|earlier| earlier.owed_only)
            || self.options.only.is_some() && !decision.outputs.is_empty();
        let pending =
            pending.filter(|_| !is_for_some || holding.iter().any(|reach| routes[reach.route].risk != Risk::ReadOnly));
        if waits.is_some() {
            decision.outputs.clear();
            decision.progress = self.options.progress.cloned().map(Box::new);
        } else if owed.is_some() || !holding.is_empty() || self.options.only.is_some() || pending.is_some() {
            let unasked = self.note_progress(concept, owed, &holding, decision);
            // A `route_missing` would let later events pass to the routes that hold this one.
            held = if self.input.order.is_none() { unasked.or(held) } else { held.or(unasked) };
        }
        // Only a follower is decided again when the events before it leave.
        let held = pending.cloned().or(follows).or(stale).or(held);
        let (outcome, finding) = match (waits, held.or(refused), skipped) {
            (Some(finding), ..) => (Outcome::Waiting, finding),
            // Under another reason, nothing would ask the registry again. Asking again decides the other routes too.
            _ if let Some(finding) = polled => (Outcome::Quarantined, finding),
            (None, Some(finding), _) => (self.options.outcome_of(finding.reason), finding),
            _ if !decision.outputs.is_empty() => return Ok(()),
            (None, None, Some(finding)) => (Outcome::Ignored, finding),
            _ if is_taken => (Outcome::Ignored, Reason::Filtered.because("Every route that takes it has had it")),
            _ => {
                self.stop_unrouted(concept, decision);
                return Ok(());
            }
        };
        (decision.outcome, decision.finding) = (outcome, Some(finding));
        Ok(())
    }

    /// The best way to each route that takes the concept.
    pub(super) fn reaches(&self, found: &Match<'a>) -> impl Iterator<Item = &'a Reach> {
        let has_force = |way: &&Reach| way.path.linked_by.iter().all(|authority| self.is_covered_by(*authority));
        let ways = self.policy.reaches_of(found.concept).chunk_by(|a, b| a.route == b.route);
        ways.filter_map(move |ways| ways.iter().find(has_force))
    }

    /// Gives why the event stays held, if it is owed to a route that could not be asked.
    fn note_progress(
        &self,
        concept: &str,
        owed: Option<Owed<'_>>,
        holding: &[&Reach],
        decision: &mut Decision<'a>,
    ) -> Option<Finding> {
        let known = |reach: &&Reach| {
            known_route(self.policy, reach.route, Some(self.policy.node_at(reach.path.to).id.as_str()))
        };
        let mut progress = Progress {
            concept: Some(concept.to_owned()),
            owed: holding.iter().map(known).collect(),
            owed_only: self.options.only.is_some(),
            ..Progress::default()
        };
        let mut why = None;
        if let Some((owed, earlier)) = owed.zip(self.options.progress) {
            let taking = decision.outputs.iter().map(|output| output.route_index);
            let answered: Vec<_> = taking.chain(holding.iter().map(|reach| reach.route)).collect();
            for (route, finding) in owed.unasked(&answered) {
                progress.owed.push(route);
                why.get_or_insert(finding);
            }
            (progress.served, progress.owed_only) = (owed.served, earlier.owed_only);
            if answered.is_empty() && why.is_some() && progress.owed == earlier.owed {
                // The owed routes are still those of the earlier meaning.
                progress = earlier.clone();
            }
        }
        decision.progress = Some(Box::new(progress));
        why
    }

    fn stop_unrouted(&self, concept: &str, decision: &mut Decision<'a>) {
        let progress = decision.progress.take();
        decision.stop("route", Reason::RouteMissing.because(format!("No route takes {concept}")), self.options);
        decision.progress = progress;
        if self.policy.settings().unrouted == HoldOrSkip::Skip {
            decision.outcome = Outcome::Ignored;
        }
    }

    #[inline]
    fn admit(&self, output: Output<'a>) -> Answer<'a> {
        self.budget.spend(cost_of_output(&output));
        check_copy_headers(self.event.record(), &output).map_or_else(Answer::Holds, |()| Answer::Takes(output))
    }

    #[inline]
    pub(super) fn properties<'f>(&'f self, reach: &'f Reach, found: &'f Match<'a>) -> Properties<'f, 'p> {
        let (policy, reading, event_type) = (self.policy, self.reading(found.allowed), self.event.event_type());
        Properties { reading, found, target: policy.node_at(reach.path.to), view: None, policy, event_type }
    }

    fn ask(&self, route: &'a Route, reach: &'a Reach, found: &Match<'a>) -> Result<Answer<'a>, Trouble> {
        let name = &route.name;
        let fields = self.properties(reach, found);
        // A failure to bind is this route's alone. So is a broken payload that the mapping chose to let through.
        let own_failure = |trouble| match trouble {
            Trouble::Found(Finding { reason, cause, remedy })
                if reason == Reason::NormalizationFailed
                    || reason.outcome() == Outcome::DeadLettered && found.rule.validation != Validation::Enforce =>
            {
                // Such a cause may name any member of the payload.
                let is_withheld = route.is_closed() && reason != Reason::NormalizationFailed;
                let cause = if is_withheld { format!("The payload cannot be read, for a {reason}") } else { cause };
                let finding = Reason::NormalizationFailed
                    .because(format!("Route `{name}` cannot make its copy. {}", sentence(&cause)));
                Ok(if reason == finding.reason { finding.mended_by(remedy) } else { finding })
            }
            Trouble::Unreadable(unreadable) => {
                Ok(Reason::PayloadUnreadable
                    .because(format!("Route `{name}` cannot make its copy. {}", unreadable.cause)))
            }
            trouble => Err(trouble),
        };

        if let (Some(since), Some(timestamp)) = (route.since, self.event.record().timestamp)
            && timestamp < since.as_millisecond()
            && !self.options.unfiltered
        {
            return Ok(Answer::Skips(
                Reason::Filtered.because(format!("Route `{name}` takes no record from before {since}")),
            ));
        }
        // Before `where`, since even which events are held would tell what that reads.
        if let Some(leak) = reach.view.as_ref().and_then(|view| view.leak.as_ref()) {
            let (cause, _) = leak.message.rsplit_once(": ").unwrap_or((&leak.message, ""));
            let finding = Reason::NormalizationFailed.because(format!("Route `{name}` would leak, as {cause}"));
            return Ok(Answer::Holds(finding.mended_by("Mend the route, with the help of `semroute check`.")));
        }
        let mut unfiltered = None;
        match if self.options.unfiltered { Ok(None) } else { route.filter.objection(&fields) } {
            Ok(None) => {}
            Ok(Some((verdict, condition))) => {
                let (wanted, field) = (condition.to_string(), &condition.field);
                let state = withholding(fields.may_be_personal(field), || field.state_in(&fields));
                let cause = format!("Route `{name}` wants `{}`, and that is {state}", excerpt(&wanted));
                return Ok(match verdict {
                    ConditionResult::Unjudged => Answer::by(route.absent, Reason::FilterFieldMissing.because(cause)),
                    _ => Answer::Skips(Reason::Filtered.because(cause)),
                });
            }
            Err(Trouble::Unreadable(unreadable)) => {
                let reason = match route.filter.objection(&AtFaceValue(&fields)) {
                    Ok(Some((ConditionResult::Unjudged, _))) => Reason::FilterFieldMissing,
                    _ => Reason::PayloadUnreadable,
                };
                let cause = format!("Route `{name}` cannot judge its `where`. {}", unreadable.cause);
                return Ok(Answer::by(route.absent, reason.because(cause)));
            }
            Err(trouble) => unfiltered = Some(own_failure(trouble)?),
        }
        let risk = route.risk.code();
        if let Some(shortfall) = reach.path.shortfall(route, found.relation) {
            return Ok(Answer::by(
                route.inexact,
                Reason::MappingInexact.because(format!("Route `{name}` is {risk}, and {shortfall}")),
            ));
        }
        let relied_on = [found.rule.authority]
            .into_iter()
            .chain(reach.path.rests_on.iter().copied())
            .chain(self.wrapping.map(|wrapping| wrapping.authority));
        if let Some(staleness) = relied_on
            .into_iter()
            .find_map(|authority| self.policy.trust(authority).staleness(route.risk, self.options.now))
        {
            return Ok(Answer::Holds(
                Reason::RegistryStale.because(format!("Route `{name}` is {risk}, and {staleness}")),
            ));
        }
        if let Some(finding) = unfiltered {
            return Ok(Answer::Holds(finding));
        }
        match self.copy(route, reach, found) {
            Ok(mut output) => {
                Ok(self.put_schema_id(reach, &mut output)?.map_or_else(|| self.admit(output), Answer::Holds))
            }
            Err(trouble) => own_failure(trouble).map(Answer::Holds),
        }
    }
}

fn step(route: &Route, answer: &Answer<'_>) -> Step {
    let detail = match answer {
        Answer::Takes(output) => {
            let typed = output.foreseen.as_ref().map(|foreseen| format!(", {foreseen}")).unwrap_or_default();
            let fresh = if route.timestamp.is_original() { "" } else { ", with a fresh timestamp" };
            let personal = match route.personal.level() {
                PersonalLevel::Keep => "",
                PersonalLevel::Hash => ", with personal properties hashed",
                PersonalLevel::Omit => ", without personal properties",
            };
            let keyless = if route.is_closed() && output.key.is_none() { " and with no key" } else { "" };
            format!("Route `{}` takes it, to topic {}{personal}{keyless}{fresh}{typed}", route.name, route.topic)
        }
        Answer::Skips(finding) => format!("{}, so it skips the event", finding.cause),
        Answer::Holds(finding) => finding.cause.clone(),
    };
    let (ok, skipped) = (!matches!(answer, Answer::Holds(_)), matches!(answer, Answer::Skips(_)));
    Step { step: "route", route: Some(route.name.clone()), ok, skipped, detail }
}
