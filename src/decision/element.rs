//! Deciding a wrapped event. Its headers last only for that, so the decision is made to borrow from the record instead.

use std::borrow::Cow;

use super::{
    Decision, Identity, Meaning, Options, Output,
    decider::{Decider, Schemas},
    each::Part,
    limits::{Budget, allocated, cost_of_output, cost_of_route},
    wrap::{Wrapped, is_plain},
};
use crate::{
    event::{Event, Message},
    policy::{CompiledInput, Policy, Wrapping},
    record::{Header, ORIGIN_HEADER, ROUTE_HEADER},
    schema::{Carrier, SchemaRef},
};

/// What nearly every copy has in its headers.
const USUAL_TEXTS: [&str; 12] = [
    "ce_specversion",
    "1.0",
    "ce_id",
    "ce_source",
    "ce_type",
    "content-type",
    "application/json",
    "ce_semantictype",
    "ce_semanticmapping",
    "ce_semanticsnapshot",
    ROUTE_HEADER,
    ORIGIN_HEADER,
];

impl<'a> Wrapped<'a> {
    /// The decision is incomplete if `budget` is overspent afterwards.
    pub fn decide(
        self,
        (policy, input): (&'a Policy, &'a CompiledInput),
        schemas: Schemas<'_>,
        wrapping: &'a Wrapping,
        options: &Options<'_>,
        budget: &Budget,
    ) -> Result<Decision<'a>, SchemaRef> {
        let decision = self.decide_borrowed((policy, input), schemas, wrapping, options, budget)?;
        let mut decision = Decision { part: self.part, ..decision };
        decision.conclude(input, options);
        Ok(decision)
    }

    /// The decision lacks what was unpacked of an element.
    fn decide_borrowed(
        &self,
        (policy, input): (&'a Policy, &'a CompiledInput),
        schemas: Schemas<'_>,
        wrapping: &'a Wrapping,
        options: &Options<'_>,
        budget: &Budget,
    ) -> Result<Decision<'a>, SchemaRef> {
        let record = &self.part.borrowed;
        let headers = self.headers();
        let event = match Event::read(&self.as_event(&headers)) {
            Ok(event) => event,
            Err(finding) => return Ok(Decision::unread(record, finding, options)),
        };
        let unwrapped = (schemas, &self.part.record());
        let payload = schemas.payload(Carrier::Event(&event)).of(unwrapped.1);
        let made = Decider {
            policy,
            input,
            options,
            budget,
            event: &event,
            payload: &payload,
            wrapping: Some(wrapping),
            unwrapped,
        }
        .decide()?;
        // Each of many elements could unpack to the limit on one event.
        budget.spend(record.element.map_or(0, |_| payload.unpacked_size()));

        let meaning = made.meaning.map(|meaning| meaning.outliving_event(policy));
        let mut outputs = Vec::with_capacity(made.outputs.len());
        for output in made.outputs {
            let (Some(meaning), Ok(())) = (meaning, budget.check()) else { break };
            let spent = cost_of_output(&output);
            let output = self.rebuilt(output, policy, meaning, &headers);
            budget.spend(cost_of_output(&output).saturating_sub(spent));
            outputs.push(output);
        }
        let event = made.event.map(Identity::into_owned);
        let texts = event.iter().flat_map(|event| [&event.id, &event.source, &event.event_type]);
        budget.spend(texts.map(|text| allocated(text.len())).sum());
        let routes = made.progress.iter().flat_map(|progress| progress.owed.iter().chain(&progress.served));
        let causes = made.finding.iter().chain(&made.warning).map(|finding| allocated(finding.cause.len()));
        budget.spend(size_of::<Decision<'_>>() + routes.map(cost_of_route).chain(causes).sum::<usize>());
        let Decision { outcome, finding, warning, own_trace, progress, sighting, queue, steps, .. } = made;
        Ok(Decision {
            part: Part::whole(record),
            outcome,
            finding,
            warning,
            event,
            own_trace,
            meaning,
            outputs,
            progress,
            sighting,
            queue,
            steps,
        })
    }

    /// `output` was made of an event with these headers.
    fn rebuilt(
        &self,
        output: Output<'_>,
        policy: &'a Policy,
        meaning: Meaning<'a>,
        event_headers: &[Header<'_>],
    ) -> Output<'a> {
        let Output { route_index, takes, key, message: Message { value, keeps_headers, headers }, foreseen, .. } =
            output;
        let (record, route, takes) =
            (&self.part.borrowed, &policy.settings().routes[route_index], policy.node_at(takes.place));
        let digest = &policy.trust(policy.rules()[meaning.mapping_index].authority).digest;
        let texts = [&route.name, takes.id.as_str(), meaning.mapping, digest];
        let known =
            |bytes: Cow<'_, [u8]>| borrowed_from(USUAL_TEXTS.iter().chain(&texts).map(|text| text.as_bytes()), bytes);

        let keeps_own = keeps_headers && self.part.record().headers.iter().all(|header| is_plain(record, header));
        let kept = match (keeps_own, keeps_headers) {
            (true, _) => &event_headers[record.headers.len()..],
            (false, true) => event_headers,
            (false, false) => &[],
        };
        // The record's headers come first, and in their order.
        let mut originals = record.headers.iter();
        let mut all = Vec::with_capacity(kept.len() + headers.len());
        for header in kept.iter().map(Header::borrowed).chain(headers) {
            all.push(
                match originals.find(|original| std::ptr::eq(&*original.name, &*header.name) && **original == header) {
                    Some(original) => original.borrowed(),
                    None => Header { name: known(header.name), value: header.value.map(known) },
                },
            );
        }
        let (key, value) =
            (key.map(|key| borrowed_from(record.key, key)), value.map(|value| borrowed_from(record.value, value)));
        let message = Message { value, keeps_headers: keeps_own, headers: all };
        Output { route, route_index, takes, key, message, foreseen }
    }
}

/// One of `lasting` if it has these bytes, and else the bytes as its own.
fn borrowed_from<'a>(lasting: impl IntoIterator<Item = &'a [u8]>, bytes: Cow<'_, [u8]>) -> Cow<'a, [u8]> {
    let same = lasting.into_iter().find(|lasting| std::ptr::eq(*lasting, &*bytes) || **lasting == *bytes);
    same.map_or_else(|| Cow::Owned(bytes.into_owned()), Cow::Borrowed)
}
