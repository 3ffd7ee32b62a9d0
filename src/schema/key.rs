//! A record's key, which may be text, JSON, or framed as a value is.

use std::borrow::Cow;

use super::{
    Allowed, Carrier, Obstacle, Path, Payload, Question, Registries, SchemaSource, Step, Trouble, Value, framing::Mark,
};
use crate::{
    event::plain_text,
    ids::{Finding, Reason},
    record::{Header, Record},
};

/// Whether a header is part of a key's framing.
pub fn names_key_schema(header: &Header<'_>) -> bool {
    as_of_a_value(header).is_some()
}

/// The headers of a key's framing, for `Carrier::Key`.
pub fn key_framing<'r>(record: &Record<'r>) -> Vec<Header<'r>> {
    record.headers.iter().filter_map(as_of_a_value).collect()
}

fn as_of_a_value<'h>(header: &'h Header<'_>) -> Option<Header<'h>> {
    let name = match header.name.strip_prefix(b"apicurio.key.") {
        Some(rest) => [b"apicurio.value.", rest].concat(),
        None if header.is("__key_schema_id") => b"__value_schema_id".to_vec(),
        None => return None,
    };
    Some(Header { name: name.into(), ..header.borrowed() })
}

impl Payload<'_> {
    /// The value at a path into the key of the payload's record.
    pub fn key<'r>(&self, record: &Record<'r>, path: &Path) -> Result<Option<Value<'r>>, Trouble> {
        key_value(record, path, self.registries, self.registry, self.source)
    }
}

/// The value at a path into the key. The whole key is text, whatever scalar it holds.
pub fn key_value<'r>(
    record: &Record<'r>,
    path: &Path,
    registries: &Registries,
    registry: Option<usize>,
    source: &dyn SchemaSource,
) -> Result<Option<Value<'r>>, Trouble> {
    let Some(key) = record.key else { return Ok(None) };
    let headers = key_framing(record);
    let text = plain_text(key).filter(|_| headers.is_empty());
    if let (Some(text), true) = (text, path.0.is_empty()) {
        return Ok(Some(Value::Text(text.into())));
    }
    let obstacle = if path.0.is_empty() { Obstacle::of_bytes(key) } else { Obstacle::Cover };
    let unreadable = |why: &str| obstacle.because(format!("`kafka.key{}` is unreadable, as {why}", path.steps()));
    let payload = Payload::new(Carrier::Key(key, &headers), registries, registry, source);
    match payload.carried()?.mark {
        Some(Mark::Glue(_)) => {
            return Err(unreadable("the key has AWS Glue's framing, and no Glue registry is configured for its input"));
        }
        Some(Mark::SingleObject(_)) => return Err(unreadable("the key names its schema by a fingerprint")),
        None => {}
    }
    let is_framed = match &payload.carried()?.frame {
        Ok(None) => false,
        // This is how a small number of eight bytes starts, and no registry has the id 0.
        Ok(Some(frame)) if !matches!(frame.schema, Question::Id(0, _)) => true,
        _ => return Err(unreadable("the key is bytes that name no schema")),
    };
    if !is_framed && path.0.is_empty() {
        let text = plain_text(key).ok_or_else(|| unreadable("the key is bytes that name no schema"))?;
        return Ok(Some(Value::Text(text.into())));
    }
    if is_framed && registry.is_none() {
        return Err(unreadable("the key is framed, and its input has no schema registry"));
    }
    let value = match payload.get(path, &Allowed::default()) {
        // A key's flaw is no reason to dead-letter a sound payload.
        Err(Trouble::Found(finding)) if finding.reason == Reason::SchemaViolation => {
            return Err(unreadable(&format!("the key cannot be decoded. {}", finding.cause)));
        }
        Err(Trouble::Found(finding)) if finding.reason == Reason::SchemaUnknown => {
            return Err(
                Finding { cause: format!("`kafka.key` starts as a frame does. {}", finding.cause), ..finding }.into()
            );
        }
        value => value?,
    };
    let text = |text: Cow<'_, str>| Ok(Some(Value::Text(text.into_owned().into())));
    match value {
        Some(Value::Number(digits)) if path.0.is_empty() => text(digits),
        Some(Value::Bool(truth)) if path.0.is_empty() => text(truth.to_string().into()),
        Some(Value::Json(json)) if path.0.is_empty() => {
            Err(unreadable(&format!("the key is no scalar: `kafka.key{}` would read a part", first_step(&json))))
        }
        value => Ok(value.map(Value::into_owned)),
    }
}

fn first_step(json: &str) -> Step {
    let members: serde_json::Map<_, _> = serde_json::from_str(json).unwrap_or_default();
    members.into_iter().next().map_or(Step::Index(0), |(name, _)| Step::Member(name))
}
