//! The schema step for a structured event that is framed as a whole. The frame's schema describes the envelope,
//! `data` included.

use std::{borrow::Cow, sync::Arc};

use super::{
    Allowed, Carrier, Entry, Payload, Schema, SchemaRef, Trouble,
    check::{CheckOutcome, not_allowed},
    framing::{Framing, Mark, read_frame},
    marked::framed_by_glue,
    payload::Named,
    reading::Reading,
};
use crate::{
    event::{Event, Message},
    ids::{Finding, Reason},
};

impl<'a> Payload<'a> {
    #[inline]
    pub(super) fn framed_event(&self) -> Option<&'a Event<'a>> {
        match self.carrier {
            Carrier::Event(event) if event.frame_length().is_some() => Some(event),
            _ => None,
        }
    }

    /// None leaves `data` to be judged as that of any other event.
    #[cold]
    pub(super) fn judge_envelope<'s>(
        &'s self,
        event: &Event<'_>,
        allowed: &'s Allowed,
        validate: bool,
    ) -> Result<Option<CheckOutcome<'s>>, Trouble> {
        let Some((schema, wanted)) = self.envelope_schema(event, allowed)? else { return Ok(None) };
        let named = self.named(allowed);
        let names_another = match self.cross_check(&schema, &wanted, &named, allowed) {
            Err(Trouble::Found(finding)) if finding.reason == Reason::SchemaMismatch => true,
            agrees => agrees.map(|()| false)?,
        };
        let data_is_framed = matches!(self.carried()?.frame, Ok(Some(_)));
        let entry = self.admitting(allowed.entries().iter(), &schema, wanted.registry, &Reading::Absent)?;
        let is_admitted = entry.is_some() || allowed.is_empty();
        // `data` is not tried against a subject that the event does not name for it: that may be a subject of
        // envelopes, which a payload could fit by chance.
        let is_tried =
            |entry: &&Entry| !matches!(named, Named::Listed(name) if entry.dataschema.as_deref() != Some(name));
        let data_stands_in = data_is_framed
            || names_another && matches!(named, Named::Registered(_))
            || allowed.entries().iter().filter(is_tried).all(|entry| entry.file().is_some());
        if !is_admitted && !data_stands_in {
            return Err(not_allowed(&schema, None, allowed).into());
        }
        let data_is_judged = !is_admitted || names_another || data_is_framed;
        if validate && let Err(finding) = check(event.body().unwrap_or_default(), &schema) {
            // `validation: warn` lets the violation through, and must not let a schema through with it.
            if data_is_judged {
                self.judge_data(allowed, validate)?;
            }
            return Ok(Some(CheckOutcome::Failed(finding)));
        }
        Ok((!data_is_judged)
            .then(|| CheckOutcome::Passed(Cow::Owned(schema), entry.map(|entry| (entry, wanted.registry)))))
    }

    /// Whether a copy that keeps the event's frame breaks the frame's schema, though the event itself does not.
    #[inline]
    pub fn is_broken_in(&self, copy: &Message<'_>, allowed: &Allowed) -> Result<bool, Trouble> {
        let (Some(event), Some(copy)) = (self.framed_event(), &copy.value) else { return Ok(false) };
        let Some((schema, _)) = self.envelope_schema(event, allowed)? else { return Ok(false) };
        let (copy, body) = (&copy[event.frame_length().unwrap_or_default()..], event.body().unwrap_or_default());
        Ok(check(copy, &schema).is_err() && check(body, &schema).is_ok())
    }

    /// None if there is no registry to ask and none is needed, or if the id is not the envelope's after all.
    pub(super) fn envelope_schema(
        &self,
        event: &Event<'_>,
        allowed: &Allowed,
    ) -> Result<Option<(Arc<Schema>, SchemaRef)>, Trouble> {
        let (record, length) = (event.record(), event.frame_length().unwrap_or_default());
        let value = record.value.unwrap_or_default();
        if let Some(Mark::Glue(version)) = Mark::of(value).filter(|_| self.framing() != Framing::Glue) {
            return Err(framed_by_glue(&version).into());
        }
        if self.registry.is_none() && allowed.entries().iter().all(|entry| entry.file().is_some()) {
            return Ok(None);
        }
        let headers = if length == 0 { record.headers } else { &[] };
        let frame = match read_frame(value, headers, self.framing()) {
            Ok(Some(frame)) if frame.length == length => frame,
            Ok(_) if length == 0 => return Ok(None),
            Ok(_) => {
                let cause = format!("the event is framed with {length} bytes, which is not its input's `framing`");
                return Err(Reason::SchemaUnknown.because(cause).into());
            }
            Err(error) => return Err(Finding::from(error).into()),
        };
        let wanted = self.framed_ref(&frame, allowed)?;
        match self.schema(&wanted)? {
            schema if !schema.is_binary() => Ok(Some((schema, wanted))),
            _ if length == 0 => Ok(None),
            schema => {
                Err(Reason::SchemaViolation.because(format!("the event is JSON, which breaks {}", schema.label)).into())
            }
        }
    }
}

fn check(envelope: &[u8], schema: &Schema) -> Result<(), Finding> {
    Reading::json(&envelope.into(), 0).check(envelope, schema)
}
