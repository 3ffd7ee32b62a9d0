//! Finding the schema of a payload that names none in a registry, by trying those that are allowed.

use std::{borrow::Cow, sync::Arc};

use super::{
    Allowed, Answer, Entry, Payload, Question, Schema, SchemaRef, Schemas, Subject, Trouble, check::not_listed,
    framing::MessageHint, payload::Named, reading::Reading,
};
use crate::{
    event::Data,
    ids::{Finding, Reason, excerpt},
};

type Candidates = Arc<[Arc<Schema>]>;

impl<'a> Payload<'a> {
    /// The first allowed schema that the payload fits. Unless it is `known` to be JSON or absent, it is read anew with
    /// each, and that reading is given too.
    pub(super) fn fit<'s>(
        &self,
        allowed: &'s Allowed,
        named: &Named<'_>,
        known: Option<&Reading<'a>>,
    ) -> Result<(Cow<'s, Arc<Schema>>, Option<Reading<'a>>), Trouble> {
        let name = match named {
            Named::Foreign(name) => return Err(not_listed(name, allowed).into()),
            Named::Listed(name) => Some(*name),
            Named::Nothing | Named::Registered(_) => None,
        };
        let carried = self.carried()?;
        let known = known.filter(|known| !matches!(known, Reading::Binary(_) | Reading::Opaque));
        let mut first_failure = None;
        let mut attempt = |schema: &Arc<Schema>, entry: &Entry| {
            let hint = entry.message.as_deref().map_or(MessageHint::First, MessageHint::Name);
            let fresh = match (&carried.data, known) {
                (Data::Bytes(bytes), None) => Some(match carried.frame_of_avro_json() {
                    Some(frame) => Reading::framed(schema, bytes, frame),
                    None => Reading::with(schema, bytes, 0, hint),
                }),
                _ => None,
            };
            match fresh.as_ref().or(known).unwrap_or(&Reading::Absent).check(carried.bytes(), schema) {
                Ok(()) => Some(fresh),
                Err(finding) => {
                    first_failure.get_or_insert(finding);
                    None
                }
            }
        };
        let mut lacking = None;
        for entry in allowed.entries().iter().filter(|entry| name.is_none() || entry.dataschema.as_deref() == name) {
            match &entry.schemas {
                Schemas::File(schema) => {
                    if let Some(reading) = attempt(schema, entry) {
                        return Ok((Cow::Borrowed(schema), reading));
                    }
                }
                Schemas::Registered { registry, subject } => match self.versions(registry, subject)? {
                    Ok(versions) => {
                        for schema in versions.iter() {
                            if let Some(reading) = attempt(schema, entry) {
                                return Ok((Cow::Owned(schema.clone()), reading));
                            }
                        }
                    }
                    Err(finding) => lacking = Some(finding),
                },
            }
        }
        let finding = match (first_failure, lacking) {
            (Some(failure), _) if name.is_some() || failure.reason == Reason::EventTooLarge => failure,
            (Some(failure), _) => match known {
                Some(Reading::Broken(finding)) => finding.clone(),
                Some(Reading::Json(json)) if json.text().is_err() => failure,
                _ => Reason::SchemaNotAllowed
                    .because(format!("the event names no schema and fits no allowed one: {}", failure.cause))
                    .mended_by("If the payload is broken, mend the producer. If it is a new version, allow its schema and sign."),
            },
            (None, lacking) => {
                lacking.unwrap_or_else(|| Reason::SchemaUnknown.because(format!("{allowed} is unknown")))
            }
        };
        Err(finding.into())
    }

    /// The inner error says that there are none, which matters only if no other entry fits.
    pub(super) fn versions(&self, name: &str, subject: &Arc<Subject>) -> Result<Result<Candidates, Finding>, Trouble> {
        let Some(registry) = self.registries.for_input(Some(name)) else {
            return Ok(Err(Reason::SchemaUnknown.because(format!("no schema registry is named `{}`", excerpt(name)))));
        };
        Ok(match self.ask(&SchemaRef { registry, question: Question::Versions(subject.clone()) })? {
            Answer::Versions(versions) => Ok(versions),
            Answer::Missing(why) => Err(Reason::SchemaUnknown.because(&*why)),
            _ => Ok(Arc::default()),
        })
    }
}
