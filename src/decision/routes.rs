//! The `route` step: what each route makes of a match, and the copies that are written.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{
    Decision, Output, Step,
    meaning::{Match, state_of},
    normalize::{Properties, failed, unbound},
    trial::Trial,
};
use crate::{
    event::{Added, Change, Mode, NewData},
    expr::{Field, Verdict},
    ids::{Finding, Outcome, Reason, excerpt, sentence},
    policy::{Closeness, HoldOrSkip, OutputMode, OutputPayload, OutputTimestamp, Reach, Route},
    record::{Header, ORIGIN_HEADER, ROUTE_HEADER, TIMESTAMP_HEADER},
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

impl<'a> Trial<'_, '_, 'a> {
    /// Fails with trouble in the payload, which is the whole event's and not one route's.
    pub(super) fn ask_routes(&self, found: &Match<'a>, decision: &mut Decision<'a>) -> Result<(), Trouble> {
        let routes = &self.policy.settings().routes;
        let (mut skipped, mut held, mut waits) = (None, None, None);
        for ways in self.policy.reaches_of(found.concept).chunk_by(|a, b| a.route == b.route) {
            let route = &routes[ways[0].route];
            let best =
                ways.iter().find(|way| way.path.linked_by.iter().all(|authority| self.is_covered_by(*authority)));
            let Some(reach) = best.filter(|_| self.options.only.is_none_or(|only| only.contains(&route.name))) else {
                continue;
            };
            let answer = self.ask(route, reach, found)?;
            if self.options.explain {
                decision.steps.push(step(route, &answer));
            }
            match answer {
                Answer::Takes(output) => decision.outputs.push(output),
                Answer::Skips(finding) => skipped = skipped.or(Some(finding)),
                Answer::Holds(finding) => {
                    decision.owed.push(&route.name);
                    let first = if self.options.outcome_of(finding.reason) == Outcome::Waiting {
                        &mut waits
                    } else {
                        &mut held
                    };
                    first.get_or_insert(finding);
                }
            }
        }
        for gone in
            self.options.only.into_iter().flatten().filter(|name| !routes.iter().any(|route| route.name == **name))
        {
            decision.owed.push(gone);
            held.get_or_insert_with(|| {
                Reason::RouteMissing
                    .because(format!("It is owed to route `{}`, which this config lacks", excerpt(gone)))
            });
        }
        (decision.outcome, decision.finding) = match (waits, held, skipped) {
            (Some(finding), ..) => {
                decision.outputs.clear();
                decision.owed = self.options.all_owed();
                (Outcome::Waiting, Some(finding))
            }
            (None, Some(finding), _) => (Outcome::Quarantined, Some(finding)),
            _ if !decision.outputs.is_empty() => (Outcome::Routed, None),
            (None, None, Some(finding)) => (Outcome::Ignored, Some(finding)),
            (None, None, None) => {
                self.stop_unrouted(found, decision);
                return Ok(());
            }
        };
        Ok(())
    }

    fn stop_unrouted(&self, found: &Match<'a>, decision: &mut Decision<'a>) {
        let concept = &found.concept.id;
        let finding = match self.options.only {
            None => Reason::RouteMissing.because(format!("No route takes {concept}")),
            Some(_) => Reason::RouteMissing.because(format!("No route that it is owed to takes {concept}")).mended_by(
                "Have an owed route take that concept; or `semroute replay` it to another route, and discard this entry.",
            ),
        };
        decision.stop("route", finding, self.options);
        if self.policy.settings().unrouted == HoldOrSkip::Skip {
            decision.outcome = Outcome::Ignored;
        }
    }

    fn ask(&self, route: &'a Route, reach: &'a Reach, found: &Match<'a>) -> Result<Answer<'a>, Trouble> {
        let name = &route.name;
        let fields =
            Properties { reading: self.reading(found.allowed), found, target: self.policy.node_at(reach.path.to) };
        // A failure to bind is this route's alone. So is a broken payload that the mapping chose to let through.
        let own_failure = |trouble| match trouble {
            Trouble::Found(Finding { reason, cause, .. })
                if reason == Reason::NormalizationFailed
                    || reason.outcome() == Outcome::DeadLettered && found.rule.validation != Validation::Enforce =>
            {
                Ok(Reason::NormalizationFailed
                    .because(format!("Route `{name}` cannot make its copy. {}", sentence(&cause))))
            }
            trouble => Err(trouble),
        };

        if let (Some(since), Some(timestamp)) = (route.since, self.event.record().timestamp)
            && timestamp < since.as_millisecond()
        {
            return Ok(Answer::Skips(
                Reason::Filtered.because(format!("Route `{name}` takes no record from before {since}")),
            ));
        }
        let mut unfiltered = None;
        match route.filter.objection(&fields) {
            Ok(None) => {}
            Ok(Some((verdict, condition))) => {
                let (wanted, state) = (condition.to_string(), state_of(&fields, &condition.field));
                let cause = format!("Route `{name}` wants `{}`, and that is {state}", excerpt(&wanted));
                return Ok(match verdict {
                    Verdict::Unjudged => Answer::by(route.absent, Reason::FilterFieldMissing.because(cause)),
                    _ => Answer::Skips(Reason::Filtered.because(cause)),
                });
            }
            Err(trouble) => unfiltered = Some(own_failure(trouble)?),
        }
        let risk = route.risk.code();
        if let Some(shortfall) =
            reach.path.shortfall(route, Some(found.relation).filter(|relation| *relation != "exactMatch"))
        {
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
            .find_map(|authority| self.policy.standing(authority).staleness(route.risk, self.options.now))
        {
            return Ok(Answer::Holds(
                Reason::RegistryStale.because(format!("Route `{name}` is {risk}, and {staleness}")),
            ));
        }
        match unfiltered {
            Some(finding) => Ok(Answer::Holds(finding)),
            None => self
                .copy(route, reach, found, &fields)
                .map(Answer::Takes)
                .or_else(|trouble| own_failure(trouble).map(Answer::Holds)),
        }
    }

    fn copy(
        &self,
        route: &'a Route,
        reach: &'a Reach,
        found: &Match<'a>,
        fields: &Properties<'_, '_>,
    ) -> Result<Output<'a>, Trouble> {
        let (record, target) = (self.event.record(), self.policy.node_at(reach.path.to));
        let data = match route.payload {
            OutputPayload::Original => None,
            OutputPayload::Normalized => {
                Some(NewData { json: Some(fields.to_json()?), dataschema: Some(target.dataschema()) })
            }
            OutputPayload::Json => Some(NewData {
                json: self.payload.to_json(found.allowed)?.map(|json| json.into_owned().into_bytes()),
                dataschema: None,
            }),
        };
        let mode = match route.mode {
            OutputMode::Original => None,
            OutputMode::Binary => Some(Mode::Binary),
            OutputMode::Structured => Some(Mode::Structured),
        };
        let mut message =
            self.event.rewrite(Change { mode, data, added: &self.attributes(reach, found) }).map_err(Trouble::Found)?;

        let key = match route.key.as_ref().filter(|key| key.as_field() != Some(&Field::Key)) {
            None => record.key.map(Cow::Borrowed),
            Some(binding) => {
                let text = binding.text(fields).map_err(|error| unbound("The key", error))?;
                let text =
                    text.ok_or_else(|| failed(format!("The key cannot be bound: {}", binding.absence(fields))))?;
                message.drop_headers(record.headers, |header| {
                    header.is("__key_schema_id") || header.name.starts_with(b"apicurio.key.")
                });
                Some(text.into_owned().into_bytes().into())
            }
        };
        message
            .headers
            .extend([Header::text(ROUTE_HEADER, &route.name), Header::text(ORIGIN_HEADER, record.origin().text())]);
        if let (OutputTimestamp::Now, Some(original)) = (route.timestamp, record.timestamp) {
            message.headers.push(Header::text(TIMESTAMP_HEADER, original.to_string()));
        }
        Ok(Output { route, route_index: reach.route, key, message })
    }

    fn attributes(&self, reach: &'a Reach, found: &Match<'a>) -> SmallVec<[Added<'a>; 6]> {
        let (named, mapped) = (self.policy.node_at(reach.path.to).id.as_str(), found.concept.id.as_str());
        let mut added: SmallVec<[Added<'a>; 6]> = SmallVec::new();
        let inexact = match reach.path.closeness {
            _ if found.relation == "closeMatch" => Some("closeMatch"),
            Closeness::Close => Some("closeMatch"),
            Closeness::Narrower => Some("narrower"),
            _ => None,
        };
        match inexact {
            None => added.push(("ce_semantictype", named.into())),
            Some(relation) => {
                added.extend([("ce_semanticcandidate", named.into()), ("ce_semanticrelation", relation.into())])
            }
        }
        if reach.path.closeness != Closeness::Same && named != mapped {
            added.push(("ce_semanticoriginal", mapped.into()));
        }
        added.push(("ce_semanticmapping", (&*found.rule.name).into()));
        added.push(("ce_semanticsnapshot", self.policy.standing(found.rule.authority).digest.as_str().into()));
        if self.options.released {
            added.push(("ce_semanticreleased", format!("{:.3}", self.options.now).into()));
        }
        added
    }
}

fn step(route: &Route, answer: &Answer<'_>) -> Step {
    let detail = match answer {
        Answer::Takes(_) => {
            let fresh = if route.timestamp.is_original() { "" } else { ", with a fresh timestamp" };
            format!("Route `{}` takes it, to topic {}{fresh}", route.name, route.topic)
        }
        Answer::Skips(finding) => format!("{}, so it skips the event", finding.cause),
        Answer::Holds(finding) => finding.cause.clone(),
    };
    Step { step: "route", route: Some(route.name.clone()), ok: !matches!(answer, Answer::Holds(_)), detail }
}
