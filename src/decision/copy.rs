//! The copy that a route gets.

use std::borrow::Cow;

use smallvec::SmallVec;

use super::{
    Output,
    decider::Decider,
    meaning::Match,
    normalize::{Properties, bound, failed},
};
use crate::{
    catalog::EventRelation,
    event::{Added, Change, Listed, Message, Mode, NewData},
    expr::{Binding, failing_discreetly, is_rfc_3339, text_of},
    ids::Reason,
    policy::{Closeness, OutputMode, OutputPayload, Reach, Route},
    record::{Header, ORIGIN_HEADER, REGISTRY_HEADER, ROUTE_HEADER, TIMESTAMP_HEADER},
    schema::{Trouble, names_key_schema},
};

const MEND_THE_CONCEPT: &str = "Mend the concept's properties and sign, or give the route another `format`.";

impl<'a> Decider<'_, '_, 'a> {
    pub(super) fn copy(&self, route: &'a Route, reach: &'a Reach, found: &Match<'a>) -> Result<Output<'a>, Trouble> {
        let (record, target) = (self.event.record(), self.policy.node_at(reach.path.to));
        let hash = route.personal.secret().map(|secret| |text: &str| secret.hash(text));
        let view = reach.view.as_deref().map(|view| (view, hash.as_ref().map(|hash| hash as _)));
        let fields = &Properties { view, ..self.properties(reach, found) };
        let dataschema = || Some(reach.view.as_ref().map_or_else(|| target.dataschema(), |view| &view.dataschema));
        let (typed, mut foreseen) = (self.policy.typed_output_of(reach).transpose(), None);
        let typed = typed.map_err(|cause| {
            Trouble::Found(Reason::NormalizationFailed.because(cause.to_string()).mended_by(MEND_THE_CONCEPT))
        })?;
        let data = match route.payload {
            _ if let Some(typed) = typed => {
                let value;
                (value, foreseen) = self.framed_value(typed, fields)?;
                Some(NewData {
                    value: Some(value),
                    media_type: typed.plan.format.media_type(),
                    dataschema: dataschema(),
                })
            }
            OutputPayload::Original => None,
            OutputPayload::Normalized => Some(NewData::json(Some(fields.to_json(self.budget)?), dataschema())),
            OutputPayload::Json => {
                let json = self.payload.to_json(found.allowed)?;
                Some(NewData::json(json.map(|json| json.into_owned().into_bytes()), None))
            }
        };
        let mode = match route.mode {
            _ if typed.is_some() => Some(Mode::Binary),
            OutputMode::Original => None,
            OutputMode::Binary => Some(Mode::Binary),
            OutputMode::Structured => Some(Mode::Structured),
        };
        let mut message = self.message(route, found, Change { mode, data, added: &self.attributes(reach, found) })?;

        // A list goes on past a key that is absent.
        let keeps_key =
            |key: &Binding| key.gives_whole_key(fields) && (record.key.is_some() || key.as_field().is_some());
        let key = match route.key.as_ref().filter(|key| !keeps_key(key)) {
            None => record.key.filter(|_| !route.is_closed()).map(Cow::Borrowed),
            Some(binding) => {
                let is_personal = || binding.fields().iter().any(|field| fields.may_be_personal(field));
                let value = failing_discreetly(is_personal, || bound(format_args!("The key"), binding, fields, true))?;
                let value =
                    value.ok_or_else(|| failed(format!("The key cannot be bound: {}", binding.absence(fields))))?;
                message.drop_headers(record.headers, names_key_schema);
                Some(text_of(value).into_owned().into_bytes().into())
            }
        };
        message
            .headers
            .extend([Header::text(ROUTE_HEADER, &route.name), Header::text(ORIGIN_HEADER, record.origin().text())]);
        message.headers.extend(typed.map(|typed| Header::text(REGISTRY_HEADER, &typed.registry_name)));
        let has_waited_its_turn = self.options.released && !self.input.order.is_none();
        if let Some(original) = record.timestamp.filter(|_| !route.timestamp.is_original() || has_waited_its_turn) {
            message.headers.push(Header::text(TIMESTAMP_HEADER, original.to_string()));
        }
        Ok(Output { route, route_index: reach.route, takes: target, key, message, foreseen })
    }

    /// The copy's value, and its headers but for the route's own.
    #[inline]
    fn message(&self, route: &Route, found: &Match<'a>, change: Change<'_, 'a>) -> Result<Message<'a>, Trouble> {
        let (event, added, mode) = (self.event, change.added, change.mode.unwrap_or(self.event.mode()));
        let listed = Listed { headers: route.headers.as_deref(), attributes: route.attributes.as_deref() };
        if route.is_closed() {
            let data = change.data.filter(|_| route.payload == OutputPayload::Normalized);
            let data = data.ok_or_else(|| failed("Only a normalized payload is known to be clean".into()))?;
            return Ok(event.rebuilt(
                mode,
                event.attribute("time").filter(|time| is_rfc_3339(time)),
                listed,
                data,
                added,
            ));
        }
        let keeps_frame = change.mode.is_none() && change.data.is_none();
        let mut message = event.rewrite(change).map_err(Trouble::Found)?;
        let is_broken =
            |message: &Message<'a>| Ok::<_, Trouble>(keeps_frame && self.payload.is_broken_in(message, found.allowed)?);
        if is_broken(&message)? {
            message = event.with_added_as_headers(added);
        }
        if listed.headers.is_some() || listed.attributes.is_some() {
            let is_framed = |length: &usize| {
                *length > 0
                    && message
                        .value
                        .as_deref()
                        .is_some_and(|value| value.starts_with(&event.record().value.unwrap_or_default()[..*length]))
            };
            let frame = event.frame_length().filter(is_framed).unwrap_or(0);
            (message.narrow(event.record().headers, (mode, frame), listed, names_key_schema))
                .map_err(|finding| failed(finding.cause))?;
            if listed.attributes.is_some() && is_broken(&message)? {
                return Err(failed("The event's schema requires an attribute that `attributes` does not list".into()));
            }
        }
        Ok(message)
    }

    fn attributes(&self, reach: &'a Reach, found: &Match<'a>) -> SmallVec<[Added<'a>; 6]> {
        let (named, mapped) = (self.policy.node_at(reach.path.to).id.as_str(), found.concept.id.as_str());
        let mut added: SmallVec<[Added<'a>; 6]> = SmallVec::new();
        let inexact = match reach.path.closeness {
            _ if found.relation == EventRelation::CloseMatch => Some("closeMatch"),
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
        added.push(("ce_semanticsnapshot", self.policy.trust(found.rule.authority).digest.as_str().into()));
        if self.options.released {
            added.push(("ce_semanticreleased", format!("{:.3}", self.options.now).into()));
        }
        added
    }
}
