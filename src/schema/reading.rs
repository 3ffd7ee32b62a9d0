//! A payload's bytes, read in one format.

use std::{borrow::Cow, cell::OnceCell, sync::Arc};

use super::{
    Frame, Path, Schema, Value, avro,
    compiled::Plan,
    cursor::Offsets,
    framing::{AvroEncoding, Framing, MessageHint, read_frame},
    glue::{GlueFrame, inflate},
    json, scalar,
    walk::{Stop, Walk},
};
use crate::ids::{Finding, Reason, without_bom};

/// It holds positions in the payload's bytes, which its methods are given again.
pub enum Reading<'a> {
    Absent,
    Json(JsonReading<'a>),
    Binary(BinaryReading),
    /// Text or bytes of a format that has no fields.
    Opaque,
    /// The bytes are not even the start of what they should be.
    Broken(Finding),
}

pub struct JsonReading<'a> {
    text: Cow<'a, str>,
    syntax: OnceCell<Result<(), Finding>>,
}

pub struct BinaryReading {
    schema: Arc<Schema>,
    start: usize,
    /// A body that came compressed, or as Avro in another encoding. It is read in place of the payload's bytes.
    transcoded: Option<Vec<u8>>,
    /// Which of a Protobuf file's messages it is.
    message: usize,
    checked: OnceCell<Result<Offsets, Finding>>,
}

/// A value in Confluent's or Glue's framing as JSON, if it is a record or message of this name.
pub fn decode_framed(schema: &Arc<Schema>, value: &[u8], name: &str) -> Result<Option<String>, Finding> {
    let frame = read_frame(value, &[], if GlueFrame::starts(value) { Framing::Glue } else { Framing::Confluent })?;
    let reading = frame.map_or(Reading::Absent, |frame| Reading::framed(schema, &value.into(), &frame));
    if reading.name(value)? != Some(name) {
        return Ok(None);
    }
    Ok(reading.to_untagged_json(value)?.map(Cow::into_owned))
}

impl<'a> Reading<'a> {
    pub fn well_formed_json(text: &'a str) -> Self {
        Self::Json(JsonReading { text: text.into(), syntax: Ok(()).into() })
    }

    pub fn json(bytes: &Cow<'a, [u8]>, start: usize) -> Self {
        let text = match bytes {
            Cow::Borrowed(bytes) => str::from_utf8(without_bom(&bytes[start..])).map(Cow::Borrowed),
            Cow::Owned(bytes) => str::from_utf8(without_bom(&bytes[start..])).map(|text| text.to_owned().into()),
        };
        match text {
            Ok(text) => Self::Json(JsonReading { text, syntax: OnceCell::new() }),
            Err(error) => Self::Broken(Reason::SchemaViolation.because(format!("the payload is not JSON: {error}"))),
        }
    }

    /// The bytes from `start` on, in the schema's format.
    pub fn with(schema: &Arc<Schema>, bytes: &Cow<'a, [u8]>, start: usize, hint: MessageHint<'_>) -> Self {
        let (message, skipped) = match &schema.plan {
            Plan::Json(_) => return Self::json(bytes, start),
            Plan::Avro(_) => (0, 0),
            Plan::Protobuf(plan) => match plan.choose_message(hint, &bytes[start..]) {
                Ok(chosen) => chosen,
                Err(flaw) => return Self::Broken(flaw.finding(&schema.label)),
            },
        };
        Self::Binary(BinaryReading {
            schema: schema.clone(),
            start: start + skipped,
            transcoded: None,
            message,
            checked: OnceCell::new(),
        })
    }

    /// The bytes after a frame, as the serializer that made the frame writes them.
    pub fn framed(schema: &Arc<Schema>, bytes: &Cow<'a, [u8]>, frame: &Frame<'_>) -> Self {
        if frame.is_compressed {
            return Self::inflated(schema, &bytes[frame.length..], frame.message);
        }
        let mut reading = Self::with(schema, bytes, frame.length, frame.message);
        if let (Self::Binary(binary), Plan::Avro(plan)) = (&mut reading, &schema.plan) {
            let body = &bytes[frame.length..];
            binary.transcoded = match frame.avro {
                AvroEncoding::Binary => None,
                AvroEncoding::Confluent => plan.with_length(body),
                AvroEncoding::Json => match avro_from_json(plan, body, &schema.label) {
                    Ok(binary) => Some(binary),
                    Err(finding) => return Self::Broken(finding),
                },
            };
        }
        reading
    }

    fn inflated(schema: &Arc<Schema>, packed: &[u8], hint: MessageHint<'_>) -> Self {
        let mut body = Vec::new();
        if let Err(finding) = inflate(packed, &mut body) {
            return Self::Broken(finding);
        }
        let body = Cow::Owned(body);
        let mut reading = Self::with(schema, &body, 0, hint);
        if let Self::Binary(binary) = &mut reading {
            let mut body = body.into_owned();
            body.drain(..binary.start);
            binary.transcoded = Some(body);
        }
        reading
    }

    /// Whether the bytes are exactly one value of an Avro or Protobuf schema.
    pub fn is_whole_binary(&self, bytes: &[u8]) -> bool {
        matches!(self, Self::Binary(binary) if binary.check(bytes).is_ok())
    }

    pub fn get<'s>(&'s self, bytes: &'s [u8], path: &Path) -> Result<Walk<'s>, Finding> {
        match self {
            Self::Absent => Ok(Walk::Ends(None)),
            Self::Json(json) => json::walk(json.text()?, &path.0),
            Self::Binary(binary) => binary.get(bytes, path),
            Self::Opaque if path.0.is_empty() => Ok(Walk::Ends(Some(Value::of_bytes(bytes.into())))),
            Self::Opaque => Ok(Walk::Stops(0, Stop::At(Value::of_bytes(bytes.into())))),
            Self::Broken(finding) => Err(finding.clone()),
        }
    }

    /// Whether it was to be JSON, and is none.
    pub fn is_broken_json(&self) -> bool {
        matches!(self, Self::Broken(_)) || matches!(self, Self::Json(json) if json.text().is_err())
    }

    /// For a list of an Avro union at this path, the name of each element's branch.
    pub fn branch_names(&self, bytes: &[u8], path: &Path) -> Result<Vec<Option<&str>>, Finding> {
        match self {
            Self::Binary(binary) if let Plan::Avro(plan) = &binary.schema.plan => {
                plan.branch_names(binary.body(bytes), &path.0).map_err(|flaw| flaw.finding(&binary.schema.label))
            }
            _ => Ok(Vec::new()),
        }
    }

    /// The full name of the Avro record or Protobuf message that it is.
    pub fn name(&self, bytes: &[u8]) -> Result<Option<&str>, Finding> {
        match self {
            Self::Binary(binary @ BinaryReading { schema, .. }) if let Plan::Avro(plan) = &schema.plan => {
                plan.record_name(binary.body(bytes)).map_err(|flaw| flaw.finding(&schema.label))
            }
            Self::Broken(finding) => Err(finding.clone()),
            _ => Ok(self.message()),
        }
    }

    pub fn to_json<'s>(&'s self, bytes: &'s [u8]) -> Result<Option<Cow<'s, str>>, Finding> {
        match self {
            Self::Binary(binary) if let Plan::Avro(plan) = &binary.schema.plan => {
                binary.check(bytes)?;
                Ok(Some(plan.to_json(binary.body(bytes)).map_err(|flaw| flaw.finding(&binary.schema.label))?.into()))
            }
            _ => self.to_untagged_json(bytes),
        }
    }

    pub fn to_untagged_json<'s>(&'s self, bytes: &'s [u8]) -> Result<Option<Cow<'s, str>>, Finding> {
        match self {
            Self::Absent => Ok(None),
            Self::Json(json) => Ok(Some(json.text()?.into())),
            _ => Ok(Some(match self.get(bytes, &Path::default())?.value() {
                Some(Value::Json(json)) => json,
                other => {
                    let mut json = String::new();
                    scalar::write_json(other.as_ref(), &mut json);
                    json.into()
                }
            })),
        }
    }

    /// Checks it against a schema, which for a binary format is the one that it is read with.
    pub fn check(&self, bytes: &[u8], schema: &Schema) -> Result<(), Finding> {
        let broken = |why: &str| Err(Reason::SchemaViolation.because(format!("{why}, which breaks {}", schema.label)));
        match (self, &schema.plan) {
            (Self::Broken(finding), _) => Err(finding.clone()),
            (Self::Binary(binary), _) => binary.check(bytes).map(drop),
            (Self::Json(json), Plan::Json(validator)) if validator.vouches_for(&json.text) => {
                let _ = json.syntax.set(Ok(()));
                Ok(())
            }
            (Self::Json(json), Plan::Json(validator)) => {
                let document = json::parse(&json.text)?;
                let _ = json.syntax.set(Ok(()));
                validator.check(&json.text, &document, &schema.label)
            }
            (Self::Absent, Plan::Json(validator)) if validator.check("null", &json::parse("null")?, "").is_ok() => {
                Ok(())
            }
            (Self::Absent, _) => broken("the event has no payload"),
            (Self::Json(_), _) => broken("the payload is JSON"),
            (Self::Opaque, _) => broken("the payload is of another format"),
        }
    }

    /// The full name of the Protobuf message that it is.
    pub fn message(&self) -> Option<&str> {
        let Self::Binary(binary) = self else { return None };
        let Plan::Protobuf(plan) = &binary.schema.plan else { return None };
        Some(plan.message_name(binary.message))
    }

    pub fn is_message(&self, name: &str) -> bool {
        let Self::Binary(binary) = self else { return false };
        matches!(&binary.schema.plan, Plan::Protobuf(plan) if plan.message_named(name) == Some(binary.message))
    }
}

impl Schema {
    /// Whether an unframed payload passes the check and has a value at each path. `look` is given those values.
    pub fn has_values(self: &Arc<Self>, payload: &[u8], paths: &[Path], look: impl Fn(Value<'_>)) -> bool {
        let reading = Reading::with(self, &payload.into(), 0, MessageHint::First);
        reading.check(payload, self).is_ok()
            && paths.iter().all(|path| reading.get(payload, path).is_ok_and(|walk| walk.value().map(&look).is_some()))
    }
}

impl JsonReading<'_> {
    pub fn text(&self) -> Result<&str, Finding> {
        self.syntax.get_or_init(|| json::check_syntax(&self.text)).clone()?;
        Ok(&self.text)
    }
}

fn avro_from_json(plan: &avro::Plan, body: &[u8], label: &str) -> Result<Vec<u8>, Finding> {
    let text = str::from_utf8(without_bom(body))
        .map_err(|error| Reason::SchemaViolation.because(format!("the payload is not JSON: {error}")))?;
    json::check_syntax(text)?;
    plan.json_to_binary(text).map_err(|flaw| flaw.finding(&format!("{label} in the JSON encoding")))
}

impl BinaryReading {
    fn body<'s>(&'s self, bytes: &'s [u8]) -> &'s [u8] {
        self.transcoded.as_deref().unwrap_or_else(|| &bytes[self.start..])
    }

    fn check(&self, bytes: &[u8]) -> Result<&Offsets, Finding> {
        let check = || match &self.schema.plan {
            Plan::Avro(plan) => plan.check(self.body(bytes)),
            Plan::Protobuf(plan) => plan.check(self.message, self.body(bytes)),
            Plan::Json(_) => Ok(Default::default()),
        };
        let checked = self.checked.get_or_init(|| check().map_err(|flaw| flaw.finding(&self.schema.label)));
        checked.as_ref().map_err(Finding::clone)
    }

    fn get<'s>(&'s self, bytes: &'s [u8], path: &Path) -> Result<Walk<'s>, Finding> {
        let offsets = self.check(bytes)?;
        let value = match &self.schema.plan {
            Plan::Avro(plan) => plan.get(self.body(bytes), offsets, &path.0),
            Plan::Protobuf(plan) => plan.get(self.message, self.body(bytes), offsets, &path.0),
            Plan::Json(_) => Ok(Walk::Ends(None)),
        };
        value.map_err(|flaw| flaw.finding(&self.schema.label))
    }
}
