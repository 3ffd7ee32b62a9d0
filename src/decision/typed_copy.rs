//! The value of a typed route's copy: the concept's properties, after the id of their schema.

use std::{borrow::Cow, fmt, sync::Arc};

use base64::{Engine, prelude::BASE64_STANDARD};
use serde_json::{Map, Value as Json, json};

use super::{Output, decider::Decider, normalize::Properties};
use crate::{
    ids::{Finding, Reason, excerpt},
    policy::{Reach, TypedOutput},
    schema::{Answer, Format, GlueFrame, RouteSchema, SchemaId, Trouble},
    typed::FRAME_BYTES,
};

const REGISTER_IT: &str = "Run `semroute schemas register`, with credentials that may write to the registry.";

/// What a decision asks of a typed route's registry.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum SchemaIds {
    /// Nothing, for a caller that wants only an event's meaning or keys.
    Unasked,
    /// What it would answer, with nothing registered. Where that cannot be told, the route takes the event with no id.
    Foreseen,
    /// The id. Without one, the event is held for that route.
    Registered,
}

/// A typed copy that is only looked at.
pub struct Foreseen {
    schema: Arc<RouteSchema>,
    registry: String,
    /// Or why it is not known.
    id: Result<SchemaId, String>,
    /// The payload as JSON. Empty unless the decision is explained.
    pub(super) json: Vec<u8>,
}

impl<'a> Decider<'_, '_, 'a> {
    /// The frame's id is left for `put_schema_id`.
    pub(super) fn framed_value(
        &self,
        typed: &TypedOutput,
        fields: &Properties<'_, '_>,
    ) -> Result<(Vec<u8>, Option<Box<Foreseen>>), Trouble> {
        let mut value = typed.plan.frame();
        match typed.plan.format {
            Format::Json => value.append(&mut fields.to_json(self.budget)?),
            Format::Avro | Format::Protobuf => fields.encode(&typed.plan, &mut value, self.budget)?,
        }
        if self.options.schema_ids == SchemaIds::Registered {
            return Ok((value, None));
        }
        let json = if self.options.explain { fields.to_json(self.budget)? } else { Vec::new() };
        let (schema, registry) = (typed.schema.clone(), typed.registry_name.clone());
        Ok((value, Some(Box::new(Foreseen { schema, registry, id: Err("no registry was asked".into()), json }))))
    }

    /// Gives why the route holds the event instead, if it does.
    #[inline]
    pub(super) fn put_schema_id(&self, reach: &Reach, output: &mut Output<'a>) -> Result<Option<Finding>, Trouble> {
        let Some(Ok(typed)) = self.policy.typed_output_of(reach) else { return Ok(None) };
        let wanted = match self.options.schema_ids {
            SchemaIds::Unasked => return Ok(None),
            SchemaIds::Foreseen => &typed.prospect,
            SchemaIds::Registered => &typed.registration,
        };
        let answer = self.payload.source().answer(wanted).ok_or_else(|| Trouble::Needs(wanted.clone()))?;
        let (reason, why) = match answer {
            Answer::Registered(id) => {
                output.message.value.iter_mut().for_each(|value| put_in_frame(id, Cow::to_mut(value)));
                output.foreseen.iter_mut().for_each(|foreseen| foreseen.id = Ok(id));
                return Ok(None);
            }
            Answer::Refused(why) => (Reason::SchemaIncompatible, why),
            Answer::Missing(why) => (Reason::SchemaUnknown, why),
            Answer::Unavailable(why) => (Reason::SchemaRegistryUnavailable, why),
            _ => (Reason::SchemaUnknown, format!("the registry gave no id for {wanted}").into()),
        };
        let finding = reason.because(format!("Route `{}` has no id for its schema, as {why}", output.route.name));
        Ok(match (reason, &mut output.foreseen) {
            (Reason::SchemaUnknown, _) if !typed.schema.may_register => Some(finding.mended_by(REGISTER_IT)),
            (Reason::SchemaIncompatible, _) | (_, None) => Some(finding),
            (_, Some(foreseen)) => {
                let is_to_come = reason == Reason::SchemaUnknown;
                let then =
                    if is_to_come { "registers it first" } else { "holds the event for this route until it has one" };
                foreseen.id = Err(format!("{why}. A router {then}"));
                None
            }
        })
    }
}

/// The zero after a Protobuf frame stays under Glue's too: a concept's message sorts before those nested in it.
#[inline]
fn put_in_frame(id: SchemaId, value: &mut Vec<u8>) {
    match id {
        SchemaId::Confluent(id) => value[1..FRAME_BYTES].copy_from_slice(&id.to_be_bytes()),
        SchemaId::Glue(id) => drop(value.splice(..FRAME_BYTES, GlueFrame::plain(&id))),
    }
}

impl Foreseen {
    /// Puts the JSON in place of a record's payload. Its bytes go under `typed`, unless their id would be made up.
    pub(super) fn show_in(&self, record: &mut Map<String, Json>, output: &Output<'_>) {
        let value = output.message.value.as_deref().filter(|_| self.id.is_ok());
        record.shift_remove("payload_base64");
        record.insert("payload".into(), String::from_utf8_lossy(&self.json).into());
        let typed = json!({
            "format": output.route.format,
            "registry": self.registry,
            "subject": self.schema.subject,
            "id": self.id.as_ref().ok(),
            "base64": value.map(|value| BASE64_STANDARD.encode(value)),
        });
        record.insert("typed".into(), typed);
    }
}

impl fmt::Display for Foreseen {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (format, subject) = (self.schema.format, excerpt(&self.schema.subject));
        match &self.id {
            Ok(id) => write!(f, "as {format} with {} of the subject {subject}", id.question()),
            Err(why) => write!(f, "as {format}. The schema's id is not known, as {why}"),
        }
    }
}
