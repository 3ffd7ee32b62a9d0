//! A structured event that Glue's serializer has compressed as a whole. An event is a view of its record, so the
//! record is decided as it would be uncompressed, and the decision is then made to borrow nothing of those bytes.

use super::{Decision, Identity, Output, decider::Schemas, each::Part};
use crate::{
    event::Event,
    policy::Policy,
    record::Record,
    schema::{Framing, GlueFrame, inflate},
};

/// The value uncompressed, in its frame, if only that makes the record an event.
#[inline]
pub(super) fn event_inside(schemas: Schemas<'_>, record: &Record<'_>) -> Option<Vec<u8>> {
    let value = record.value?;
    let frame = GlueFrame::of(value).filter(|frame| frame.is_compressed)?;
    if schemas.registries.0[schemas.registry?].framing != Framing::Glue || Event::read(record).is_ok() {
        return None;
    }
    let mut plain = GlueFrame::plain(&frame.version_id);
    inflate(&value[GlueFrame::LENGTH..], &mut plain).ok()?;
    let is_event = Event::read(&Record { value: Some(&plain), ..*record }).is_ok();
    is_event.then_some(plain)
}

impl Decision<'_> {
    /// As the decision of the compressed record, which is what is held.
    #[cold]
    pub(super) fn for_compressed<'a>(self, policy: &'a Policy, record: &Record<'a>) -> Decision<'a> {
        let Decision {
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
            ..
        } = self;
        let event = event.map(Identity::into_owned);
        let meaning = meaning.map(|meaning| meaning.outliving_event(policy));
        let detached = |Output { route_index, takes, key, message, foreseen, .. }: Output<'_>| Output {
            route: &policy.settings().routes[route_index],
            route_index,
            takes: policy.node_at(takes.place),
            key: key.map(|key| key.into_owned().into()),
            message: message.detached(record.headers),
            foreseen,
        };
        let (part, outputs) = (Part::whole(record), outputs.into_iter().map(detached).collect());
        Decision {
            part,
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
        }
    }
}
