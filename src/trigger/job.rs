//! One routed event, on its way to a target.

use std::time::{Duration, Instant};

use crate::{
    config::TriggerConfig,
    context::Context,
    event::{Event, is_fit_tracestate},
    expr::Binding,
    ids::{Digest, Outcome},
    provider::{Call, Failure},
    record::{ORIGIN_HEADER, Origin, OwnedRecord, Record},
    schema::Trouble,
    schema_registry::TypedCopy,
};

/// About what a queued event and its task take, besides the record's bytes.
const OVERHEAD: usize = 2048;
const SCHEMA_WAIT: Duration = Duration::from_secs(15);

pub struct Job {
    /// The routed copy, under the place where its event first entered semroute.
    pub record: OwnedRecord,
    /// Its offset on the route's topic.
    pub offset: i64,
    pub read_at: Instant,
}

impl Job {
    pub fn new(routed: &Record<'_>) -> Self {
        let mut record = routed.to_owned_record();
        let origin = routed.header(ORIGIN_HEADER).and_then(|header| header.value_text()?.parse::<Origin<'_>>().ok());
        if let Some(Origin { topic, partition, offset, element }) = origin {
            record = OwnedRecord { topic: topic.into_owned(), partition, offset, element, ..record };
        }
        Self { record, offset: routed.offset, read_at: Instant::now() }
    }

    pub fn size(&self) -> usize {
        let OwnedRecord { key, value, headers, .. } = &self.record;
        let headers =
            headers.iter().map(|header| 64 + header.name.len() + header.value.as_deref().map_or(0, <[u8]>::len));
        OVERHEAD + [key, value].into_iter().flatten().map(Vec::len).chain(headers).sum::<usize>()
    }

    pub fn event(&self) -> Result<Event<'_>, Failure> {
        Event::read(&self.record.view()).map_err(Failure::Final)
    }

    /// The job with the copy that `format: json` would have made, if its own is typed.
    pub async fn as_json(&self, context: &Context) -> Result<Option<Self>, Failure> {
        let Some(typed) = TypedCopy::of(&self.record.view()) else { return Ok(None) };
        let in_force = context.live.load_full();
        loop {
            match typed.to_json(&in_force.policy, &in_force.schemas) {
                Ok(record) => return Ok(Some(Self { record, ..*self })),
                Err(Trouble::Needs(wanted)) => in_force.schemas.fetched(wanted).await,
                Err(Trouble::Found(finding)) if finding.reason.outcome() == Outcome::Waiting => {
                    return Err(Failure::Waiting(finding));
                }
                Err(Trouble::Found(finding)) => return Err(Failure::Final(finding)),
                Err(Trouble::Unreadable(unreadable)) => return Err(Failure::Final(unreadable.finding())),
            }
        }
    }

    pub fn call(&self, context: &Context, trigger: &str, key: Option<&Binding>) -> Result<Call, Failure> {
        let event = self.event()?;
        let key = match key {
            None => idempotency_key(&[trigger, &event.record().origin().text(), event.source(), event.id()]),
            Some(binding) => {
                let (value, generation) =
                    (super::fields::key_text(context, &event, binding)?, event.record().origin().generation());
                // A correction has the wrong copy's value, and must not pass for a repeat of that.
                let generation = (generation > 0).then(|| generation.to_string());
                idempotency_key(&Vec::from_iter([trigger, &value].into_iter().chain(generation.as_deref())))
            }
        };
        Ok(Call { key, trace: trace(&event), ..Call::default() })
    }
}

/// The idempotency key with which a trigger is called for this copy. None if its binding gives no value. It blocks.
pub fn key_of_call(context: &Context, trigger: &TriggerConfig, routed: &Record<'_>) -> anyhow::Result<Option<String>> {
    let (job, binding, deadline) = (Job::new(routed), trigger.idempotency_key.as_ref(), Instant::now() + SCHEMA_WAIT);
    loop {
        let decoded = binding.map_or(Ok(None), |_| context.runtime.block_on(job.as_json(context)));
        match decoded.and_then(|decoded| decoded.as_ref().unwrap_or(&job).call(context, &trigger.name, binding)) {
            Err(Failure::Waiting(finding))
                if Instant::now() > deadline || context.stop.sleep(Duration::from_millis(20)) =>
            {
                anyhow::bail!("cannot work out an idempotency key of the trigger `{}`: {finding}", trigger.name)
            }
            Err(Failure::Waiting(_)) => {}
            call => return Ok(call.ok().map(|call| call.key)),
        }
    }
}

fn idempotency_key(parts: &[&str]) -> String {
    Digest::of_parts(parts.iter().map(|part| part.as_bytes())).hex()
}

/// A Kafka header holds the last hop's context, and so comes before the attribute, which holds the first's.
pub fn trace(event: &Event<'_>) -> Vec<(&'static str, String)> {
    let hop = |name: &str| event.record().header(name)?.value_text();
    let (parent, state) = match hop("traceparent").filter(|parent| is_traceparent(parent)) {
        Some(parent) => (Some(parent), hop("tracestate")),
        None => (event.attribute("traceparent").filter(|parent| is_traceparent(parent)), event.attribute("tracestate")),
    };
    [("traceparent", parent), ("tracestate", parent.and(state).filter(|state| is_fit_tracestate(state)))]
        .into_iter()
        .filter_map(|(name, value)| Some((name, value?.to_owned())))
        .collect()
}

fn is_traceparent(text: &str) -> bool {
    text.split('-').map(str::len).eq([2, 32, 16, 2])
        && text.bytes().all(|byte| byte == b'-' || byte.is_ascii_hexdigit())
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Receivers and Temporal remember these keys, so the way that they are made can never change.
    #[test]
    fn a_key_is_the_hash_of_its_parts_each_after_its_length() {
        let bytes = b"\0\0\0\0\0\0\0\x06notify\0\0\0\0\0\0\0\x03o-1";
        assert_eq!(idempotency_key(&["notify", "o-1"]), Digest::of(bytes).hex());
    }
}
