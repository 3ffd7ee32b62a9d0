//! What a payload's schema is called: `schema.name` and `schema.subject`.

use std::sync::Arc;

use super::{
    Allowed, Answer, NAME_NOTE, Obstacle, Payload, Question, SUBJECT_NOTE, SchemaRef, Subject, Trouble, Value,
    Versions, payload::Named, reading::Reading,
};
use crate::ids::excerpt;

/// A schema as `allowedSchemas` names it.
pub struct Registered {
    pub registry: String,
    pub subject: String,
    pub version: u32,
    pub message: Option<String>,
}

impl Payload<'_> {
    /// Where the schema that frames the payload stands, if its registry tells.
    pub fn registered(&self, topic: &str) -> Option<Registered> {
        let (allowed, registry) = (&Allowed::default(), self.registry?);
        let (decoded, subject) = (self.decoded(allowed).ok()?, self.schema_subject(topic, allowed).ok()??);
        let subject = Arc::new(Subject { name: subject.as_text()?.into_owned(), versions: Versions::From(1) });
        Some(Registered {
            registry: self.registries.0[registry].name.clone(),
            version: self.version_among(&subject, registry, decoded.framed.as_ref()?).ok()??,
            subject: subject.name.clone(),
            message: decoded.reading.message().map(str::to_owned),
        })
    }

    /// The full name of the Avro record or Protobuf message that the payload is.
    pub fn schema_name(&self, allowed: &Allowed) -> Result<Option<Value<'_>>, Trouble> {
        if let Some(name) = self.note(NAME_NOTE) {
            return Ok(name);
        }
        let name = self.reading_for("schema.name", allowed)?.name(self.carried()?.bytes())?;
        Ok(name.map(|name| Value::Text(name.into())))
    }

    /// An id may stand under many subjects. A serializer chose one of them by the topic or by the record's name.
    pub fn schema_subject(&self, topic: &str, allowed: &Allowed) -> Result<Option<Value<'_>>, Trouble> {
        let unreadable = |why: &str| Obstacle::Failure.because(format!("`schema.subject` is unreadable, as {why}"));
        match (self.note(SUBJECT_NOTE), self.note(NAME_NOTE)) {
            (Some(subject), _) => return Ok(subject),
            (None, Some(_)) => return Err(unreadable("an element keeps it only if its wrapper reads it too")),
            (None, None) => {}
        }
        let name = self.reading_for("schema.subject", allowed)?.name(self.carried()?.bytes())?;
        let SchemaRef { registry, question } = match (&self.carried()?.frame, self.named(allowed)) {
            (Ok(Some(frame)), _) if self.is_framed(allowed)? => self.framed_ref(frame, allowed)?,
            (_, Named::Registered(wanted)) => wanted,
            _ => match self.framed_event().map_or(Ok(None), |event| self.envelope_schema(event, allowed))? {
                Some((_, wanted)) => wanted,
                None => return Ok(None),
            },
        };
        let question = Question::Subjects(Arc::new(question));
        let subjects = match self.ask(&SchemaRef { registry, question })? {
            Answer::Subjects(subjects) => subjects,
            Answer::Missing(why) => return Err(unreadable(&why)),
            _ => Arc::default(),
        };
        let of_topic = |subject: &str, end: &str| {
            subject.strip_prefix(topic).and_then(|rest| rest.strip_prefix('-')).is_some_and(|rest| rest == end)
        };
        let find = |is_it: &dyn Fn(&str) -> bool| subjects.iter().find(|subject| is_it(without_context(subject)));
        let chosen = find(&|subject| of_topic(subject, "value"))
            .or_else(|| find(&|subject| name.is_some_and(|name| of_topic(subject, name))))
            .or_else(|| find(&|subject| Some(subject) == name));
        match (chosen, &*subjects) {
            (Some(subject), _) | (None, [subject]) => Ok(Some(Value::Text(subject.clone().into()))),
            (None, all) => Err(unreadable(&format!(
                "the schema stands under {} subjects, and none is named after the topic or the record: {}",
                all.len(),
                excerpt(&all.join(", "))
            ))),
        }
    }

    fn reading_for(&self, field: &str, allowed: &Allowed) -> Result<&Reading<'_>, Trouble> {
        match &self.decoded(allowed)?.reading {
            Reading::Opaque => {
                Err(Obstacle::Failure.because(format!("`{field}` is unreadable, as the payload names no schema")))
            }
            reading => Ok(reading),
        }
    }
}

fn without_context(subject: &str) -> &str {
    subject.strip_prefix(":.").and_then(|rest| rest.split_once(':')).map_or(subject, |(_, name)| name)
}
