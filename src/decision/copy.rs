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
    event::{Added, Change, Mode, NewData},
    expr::{Binding, text_of},
    ids::Reason,
    policy::{Closeness, OutputMode, OutputPayload, Reach, Route},
    record::{Header, ORIGIN_HEADER, REGISTRY_HEADER, ROUTE_HEADER, TIMESTAMP_HEADER},
    schema::{Trouble, names_key_schema},
};

const MEND_THE_CONCEPT: &str = "Mend the concept's properties and sign, or give the route another `format`.";

impl<'a> Decider<'_, '_, 'a> {
    pub(super) fn copy(
        &self,
        route: &'a Route,
        reach: &'a Reach,
        found: &Match<'a>,
        fields: &Properties<'_, '_>,
    ) -> Result<Output<'a>, Trouble> {
        let (record, target) = (self.event.record(), self.policy.node_at(reach.path.to));
        let (typed, mut foreseen) = (self.policy.typed_output_of(reach).transpose(), None);
        let typed = typed.map_err(|cause| {
            Trouble::Found(Reason::NormalizationFailed.because(cause.to_string()).mended_by(MEND_THE_CONCEPT))
        })?;
        let data = match route.payload {
            _ if let Some(typed) = typed => {
                let value;
                (value, foreseen) = self.framed_value(typed, fields)?;
                let (media_type, dataschema) = (typed.plan.format.media_type(), Some(target.dataschema()));
                Some(NewData { value: Some(value), media_type, dataschema })
            }
            OutputPayload::Original => None,
            OutputPayload::Normalized => {
                Some(NewData::json(Some(fields.to_json(self.budget)?), Some(target.dataschema())))
            }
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
        let (added, keeps_frame) = (&self.attributes(reach, found), mode.is_none() && data.is_none());
        let mut message = self.event.rewrite(Change { mode, data, added }).map_err(Trouble::Found)?;
        if keeps_frame && self.payload.is_broken_in(&message, found.allowed)? {
            message = self.event.with_added_as_headers(added);
        }

        // A list goes on past a key that is absent.
        let keeps_key =
            |key: &Binding| key.gives_whole_key(fields) && (record.key.is_some() || key.as_field().is_some());
        let key = match route.key.as_ref().filter(|key| !keeps_key(key)) {
            None => record.key.map(Cow::Borrowed),
            Some(binding) => {
                let value = bound(format_args!("The key"), binding, fields, true)?;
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
