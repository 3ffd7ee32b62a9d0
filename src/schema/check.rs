//! The schema step: which schema an event names, whether that is allowed, and whether the payload keeps to it.

use std::{borrow::Cow, sync::Arc};

use super::{
    Allowed, Answer, Entry, Payload, Question, Schema, SchemaRef, Schemas, Subject, Trouble, Validation, Versions,
    framing::Mark,
    payload::{Decoded, Named},
    reading::Reading,
    trouble::as_sentence,
};
use crate::ids::{Finding, Reason, excerpt};

/// What the schema step saw.
pub struct Checked {
    /// Under `validation: warn`, the violation that was let through.
    pub warning: Option<Finding>,
}

/// How the schema step ended, short of a finding that no `validation` lets through.
pub(super) enum CheckOutcome<'s> {
    NoSchema,
    /// The schema, and its place in a registry if an entry allowed it.
    Passed(Cow<'s, Arc<Schema>>, Option<(&'s Entry, usize)>),
    Failed(Finding),
}

impl<'a> Payload<'a> {
    /// The whole schema step of the decision. With nothing allowed and no schema named, it reads nothing.
    pub fn check(&self, allowed: &Allowed, validation: Validation) -> Result<Checked, Trouble> {
        if allowed.is_empty() && self.registries.0.is_empty() && self.framed_event().is_none() {
            return Ok(Checked { warning: None });
        }
        match self.judge(allowed, validation != Validation::Identity)? {
            CheckOutcome::NoSchema | CheckOutcome::Passed(..) => Ok(Checked { warning: None }),
            CheckOutcome::Failed(finding)
                if validation == Validation::Warn && finding.reason != Reason::EventTooLarge =>
            {
                Ok(Checked { warning: Some(as_sentence(Reason::SchemaViolation.because(finding.cause))) })
            }
            CheckOutcome::Failed(finding) => Err(finding.into()),
        }
    }

    /// What `check` found, as a clause for `explain`: "it fits lifecycle-value version 1 (Avro)".
    pub fn describe(&self, allowed: &Allowed) -> String {
        match self.judge(allowed, true) {
            Ok(CheckOutcome::NoSchema) => "it names no schema in a registry, and its mapping asks for none".into(),
            Ok(CheckOutcome::Passed(schema, entry)) => {
                let listed = entry.and_then(|(entry, registry)| {
                    let subject = entry.subject()?;
                    let version = self.version_among(subject, registry, &schema).ok()??;
                    Some(format!("{} version {version}, ", subject.name))
                        .filter(|_| !schema.label.starts_with(&subject.name))
                });
                let message = self.decoded(allowed).ok().and_then(|decoded| decoded.reading.message());
                let message = message.map(|name| format!(" as {}", excerpt(name)));
                format!("it fits {}{}{}", listed.unwrap_or_default(), schema.label, message.unwrap_or_default())
            }
            Ok(CheckOutcome::Failed(finding)) => finding.cause,
            Err(trouble) => trouble.into_cause(),
        }
    }

    fn judge<'s>(&'s self, allowed: &'s Allowed, validate: bool) -> Result<CheckOutcome<'s>, Trouble> {
        if let Some(event) = self.framed_event()
            && let Some(outcome) = self.judge_envelope(event, allowed, validate)?
        {
            return Ok(outcome);
        }
        self.judge_data(allowed, validate)
    }

    pub(super) fn judge_data<'s>(&'s self, allowed: &'s Allowed, validate: bool) -> Result<CheckOutcome<'s>, Trouble> {
        let named = self.named(allowed);
        let carried = self.carried()?;
        let is_marked = match carried.mark {
            Some(Mark::Glue(_)) => !allowed.is_empty() || !self.registries.0.is_empty(),
            Some(Mark::SingleObject(_)) => !allowed.is_empty(),
            None => false,
        };
        if is_marked
            && let Decoded { reading, framed: Some(schema), .. } = self.decoded(allowed)?
            && !matches!(named, Named::Registered(_))
        {
            // The fingerprint was found among the allowed schemas.
            check_foreign(&named, allowed)?;
            let checked = if validate { reading.check(carried.bytes(), schema) } else { Ok(()) };
            return Ok(
                checked.map_or_else(CheckOutcome::Failed, |()| CheckOutcome::Passed(Cow::Borrowed(schema), None))
            );
        }
        let is_framed = self.is_framed(allowed)? && (self.registry.is_some() || !allowed.is_empty());
        let (schema, registry) = match (&carried.frame, &named) {
            (Err(error), _) if is_framed => return Err(Finding::from(*error).into()),
            (Ok(Some(frame)), _) if is_framed => {
                let wanted = self.framed_ref(frame, allowed)?;
                let schema = match &self.decoded(allowed)?.framed {
                    Some(schema) => Cow::Borrowed(schema),
                    None => Cow::Owned(self.schema(&wanted)?),
                };
                self.cross_check(&schema, &wanted, &named, allowed)?;
                (schema, wanted.registry)
            }
            (_, Named::Registered(wanted)) => (Cow::Owned(self.schema(wanted)?), wanted.registry),
            _ if allowed.is_empty() => return Ok(CheckOutcome::NoSchema),
            (_, Named::Listed(_)) if !validate => return Ok(CheckOutcome::NoSchema),
            _ => return self.judge_by_fit(allowed, &named),
        };
        let reading = &self.decoded(allowed)?.reading;
        let entry = self.admitting(allowed.entries().iter(), &schema, registry, reading)?;
        if entry.is_none() && !allowed.is_empty() {
            return Err(not_allowed(&schema, reading.message(), allowed).into());
        }
        match if validate { reading.check(carried.bytes(), &schema) } else { Ok(()) } {
            Ok(()) => Ok(CheckOutcome::Passed(schema, entry.map(|entry| (entry, registry)))),
            Err(finding) => Ok(CheckOutcome::Failed(finding)),
        }
    }

    /// For a payload that names no schema of a registry.
    fn judge_by_fit<'s>(&'s self, allowed: &'s Allowed, named: &Named<'_>) -> Result<CheckOutcome<'s>, Trouble> {
        let fit = self.decoded(allowed).and_then(|decoded| self.fit(allowed, named, Some(&decoded.reading)));
        match fit {
            Ok((schema, _)) => Ok(CheckOutcome::Passed(schema, None)),
            Err(Trouble::Found(finding))
                if matches!(finding.reason, Reason::SchemaViolation | Reason::SchemaNotAllowed)
                    && !matches!(named, Named::Foreign(_)) =>
            {
                Ok(CheckOutcome::Failed(finding))
            }
            Err(trouble) => Err(trouble),
        }
    }

    /// Checks that `dataschema` does not contradict the frame.
    pub(super) fn cross_check(
        &self,
        schema: &Schema,
        own: &SchemaRef,
        named: &Named<'_>,
        allowed: &Allowed,
    ) -> Result<(), Trouble> {
        let other = match named {
            Named::Nothing => return Ok(()),
            Named::Registered(wanted) if wanted == own => return Ok(()),
            Named::Registered(wanted) => {
                let agrees = match &wanted.question {
                    // What is latest changes while events are on their way, so any version agrees.
                    Question::Versions(latest) => {
                        let any = Arc::new(Subject { name: latest.name.clone(), versions: Versions::From(1) });
                        self.version_among(&any, wanted.registry, schema)?.is_some()
                    }
                    Question::Id(id, None) if matches!(own.question, Question::Id(own, Some(_)) if own == *id) => true,
                    _ => self.schema(wanted)?.identity.is(&schema.identity),
                };
                if agrees && self.registries.are_one(wanted.registry, own.registry) {
                    return Ok(());
                }
                format!("{wanted} of {}", self.registries.0[wanted.registry].name)
            }
            Named::Listed(name) => {
                let reading = &self.decoded(allowed)?.reading;
                if self.admitting(allowed.listing(name), schema, own.registry, reading)?.is_some() {
                    return Ok(());
                }
                format!("`{}`", excerpt(name))
            }
            Named::Foreign(_) => return Ok(check_foreign(named, allowed)?),
        };
        let cause = format!("`dataschema` names {other}, but the payload was written with {}", schema.label);
        Err(Reason::SchemaMismatch.because(cause).into())
    }

    /// The entry that allows a schema of this registry.
    pub(super) fn admitting<'s>(
        &self,
        entries: impl Iterator<Item = &'s Entry> + Clone,
        schema: &Schema,
        registry: usize,
        reading: &Reading<'_>,
    ) -> Result<Option<&'s Entry>, Trouble> {
        // A payload that does not even tell its message is a violation, whichever is allowed.
        let is_broken = matches!(reading, Reading::Broken(_));
        let entries =
            entries.filter(|entry| is_broken || entry.message.as_ref().is_none_or(|own| reading.is_message(own)));
        if let Some(entry) = entries.clone().find(|entry| entry.has_admitted(schema)) {
            return Ok(Some(entry));
        }
        let mut trouble = None;
        for entry in entries {
            let admits = match &entry.schemas {
                Schemas::File(file) => file.identity.is(&schema.identity),
                Schemas::Registered { registry: name, subject } => match self.registries.for_input(Some(name)) {
                    Some(own) if self.registries.are_one(own, registry) => {
                        // An entry that is cached may allow it while another cannot be looked up.
                        let version = self.version_among(subject, own, schema);
                        version.map_err(|own| trouble = trouble.take().or(Some(own))).is_ok_and(|found| found.is_some())
                    }
                    _ => false,
                },
            };
            if admits {
                entry.admit(schema);
                return Ok(Some(entry));
            }
        }
        trouble.map_or(Ok(None), Err)
    }

    pub(super) fn version_among(
        &self,
        subject: &Arc<Subject>,
        registry: usize,
        schema: &Schema,
    ) -> Result<Option<u32>, Trouble> {
        match self.ask(&SchemaRef { registry, question: Question::Lists(subject.clone(), schema.identity.clone()) })? {
            Answer::Listed(version) => Ok(Some(version)),
            _ => Ok(None),
        }
    }
}

/// Beside an id, a `dataschema` that nothing knows is ignored, unless every entry lists one.
fn check_foreign(named: &Named<'_>, allowed: &Allowed) -> Result<(), Finding> {
    let all_list_one = || !allowed.is_empty() && allowed.entries().iter().all(|entry| entry.dataschema.is_some());
    match named {
        Named::Foreign(name) if all_list_one() => Err(not_listed(name, allowed)),
        _ => Ok(()),
    }
}

pub(super) fn not_allowed(schema: &Schema, message: Option<&str>, allowed: &Allowed) -> Finding {
    let message = message.map(|name| format!(", message {}", excerpt(name))).unwrap_or_default();
    Reason::SchemaNotAllowed
        .because(format!("the event names {}{message}, and its mapping allows only {allowed}", schema.label))
}

pub(super) fn not_listed(dataschema: &str, allowed: &Allowed) -> Finding {
    let cause = format!("`dataschema` is `{}`, and its mapping allows only {allowed}", excerpt(dataschema));
    Reason::SchemaNotAllowed.because(cause)
}
