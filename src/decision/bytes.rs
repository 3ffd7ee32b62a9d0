use std::borrow::Cow;

use super::decider::Decider;
use crate::{
    expr::{BindError, Binding, Reading, failing_discreetly, text_of},
    record::text_bytes,
    schema::{Obstacle, Trouble},
};

impl Decider<'_, '_, '_> {
    /// What a binding gives as a key or an identity. A whole Kafka key stays its raw bytes. None if it is absent.
    pub(super) fn bound_bytes<'v>(
        &self,
        binding: &'v Binding,
        fields: &'v Reading<'_, '_>,
    ) -> Result<Option<Cow<'v, [u8]>>, Trouble> {
        if let Some(key) = fields.record.key.filter(|_| binding.gives_whole_key(fields)) {
            return Ok(Some(key.into()));
        }
        let is_personal = || self.policy.personal_sources().are_read_by(Some(self.event.event_type()), binding);
        match failing_discreetly(is_personal, || binding.value(fields)) {
            // An empty text would make one key, or one identity, of all events that lack the field.
            Ok(value) => Ok(value.map(text_of).filter(|text| !text.is_empty()).map(text_bytes)),
            Err(BindError::Payload(trouble)) => Err(trouble),
            Err(BindError::Failed(cause)) => Err(Obstacle::Failure.because(cause.into())),
        }
    }
}
