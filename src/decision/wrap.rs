//! Wrappers: CloudEvents, in binary mode, made of records that are none.

use std::cell::LazyCell;

use serde_json::value::RawValue;

use super::{
    Decision, Output,
    decider::{NO_SCHEMAS, Schemas},
    each::{Part, Split, parent_note, split},
    limits::{Budget, allocated},
    meaning::unverified,
};
use crate::{
    event::{self, Event, MAX_NESTING},
    expr::{BindError, Binding, PropertyType, Reading, is_rfc_3339, text_of},
    ids::{Finding, Outcome, Reason, sentence, without_bom},
    policy::{CompiledInput, Policy, Unverified, Wrapping},
    record::{Header, Record},
    schema::{
        Carrier, NAME_NOTE, Obstacle, PARENT_NOTE, Payload, SUBJECT_NOTE, Trouble, Value, layers_in, names_schema,
    },
};

pub(super) enum Read<'a> {
    Event(Event<'a>),
    Wrapped(&'a Wrapping, Vec<Wrapped<'a>>),
}

/// A record, or one element of it, and the attributes that its wrapper gives it.
pub(super) struct Wrapped<'a> {
    pub part: Part<'a>,
    attributes: Vec<Header<'static>>,
}

/// A record that is a CloudEvent already needs no wrapper, so one topic may carry both.
#[inline]
pub(super) fn read<'a>(
    compiled_input: &'a CompiledInput,
    schemas: Schemas<'_>,
    record: &Record<'a>,
    budget: &Budget,
) -> Result<Read<'a>, Trouble> {
    let (Some(wrapping), Some(_)) = (&compiled_input.wrapping, record.value) else {
        return Event::read(record).map(Read::Event).map_err(Trouble::Found);
    };
    if let (None, Ok(event)) = (record.element, Event::read(record)) {
        return Ok(Read::Event(event));
    }
    event::check_size(record)?;
    let wrapping = wrapping.as_ref().map_err(|Unverified { authority, wrapper }| {
        Trouble::Found(unverified(authority, &format!("may have this input's wrapper, `{wrapper}`")))
    })?;
    if wrapping.revoked {
        return Err(Reason::MappingRevoked
            .because(format!("This input's wrapper, {}, is revoked", wrapping.name))
            .into());
    }
    wrap(wrapping, schemas, record, budget).map(|all| Read::Wrapped(wrapping, all))
}

/// Whether the cause of a record that the input's wrapper refuses might quote a personal value.
pub(super) fn reads_personal(policy: &Policy, input: &CompiledInput) -> bool {
    let Some(Ok(wrapping)) = &input.wrapping else { return false };
    let mut bindings = ["type", "source", "id"].into_iter().filter_map(|name| wrapping.record.attributes.get(name));
    bindings.any(|binding| policy.personal_sources().are_read_by(None, binding))
}

fn wrap<'a>(
    wrapping: &Wrapping,
    schemas: Schemas<'_>,
    record: &Record<'a>,
    budget: &Budget,
) -> Result<Vec<Wrapped<'a>>, Trouble> {
    let (payload, json) = payload_of(schemas, record);
    if json.is_some() && event::nests_too_deep(record.value.unwrap_or_default()) {
        return Err(Reason::EventTooLarge.because(format!("The value nests deeper than {MAX_NESTING} levels")).into());
    }
    let bare =
        Bare { wrapping, fields: Reading { record, payload: &payload, allowed: &NO_SCHEMAS }, is_json: json.is_some() };
    let is_split = !wrapping.each.is_empty() && record.element.is_none();
    match if is_split { split(&bare, record, budget)? } else { Split::Whole(None) } {
        Split::Whole(unreadable) => match (bare.attributes(budget), unreadable) {
            (Ok(attributes), _) => Ok(vec![Wrapped { part: Part::whole(record), attributes }]),
            (Err(Trouble::Found(Finding { reason: Reason::EventMalformed, .. })), Some(trouble))
            | (Err(trouble), _) => Err(trouble),
        },
        Split::Elements(parts) => {
            let wrap = |part: Part<'a>| {
                Ok(Wrapped { attributes: element_attributes(wrapping, schemas, &part.record(), budget)?, part })
            };
            parts.into_iter().map(wrap).collect()
        }
    }
}

/// With the value's text, if that is JSON.
fn payload_of<'r>(schemas: Schemas<'r>, record: &'r Record<'r>) -> (Payload<'r>, Option<&'r str>) {
    let json =
        serde_json::from_slice::<&RawValue>(without_bom(record.value.unwrap_or_default())).ok().map(RawValue::get);
    let has_schema = record.element.is_none()
        && schemas.registry.is_some()
        && record.headers.iter().any(|header| names_schema(&header.name));
    (schemas.payload(Carrier::Value(record, json.filter(|_| !has_schema))).of(record), json)
}

/// Where nothing reads `parent`, only elements that are held get its note: the mapping that releases them may read it.
pub(super) fn note_parent_of_held(
    wrapping: &Wrapping,
    schemas: Schemas<'_>,
    record: &Record<'_>,
    decisions: &mut [Decision<'_>],
) {
    if record.element.is_some() || !wrapping.parent_paths.is_empty() {
        return;
    }
    let elements = decisions.len();
    let note = LazyCell::new(move || parent_note(&payload_of(schemas, record).0, wrapping, elements).ok());
    let is_held =
        |decision: &&mut Decision<'_>| matches!(decision.outcome, Outcome::Quarantined | Outcome::DeadLettered);
    for Decision { part, outputs, .. } in decisions.iter_mut().filter(is_held) {
        let Some(note) = part.borrowed.element.and_then(|_| note.clone()) else { continue };
        // A copy for another route must not take the note along with the element's other headers.
        for Output { message, .. } in outputs.iter_mut().filter(|output| output.message.keeps_headers) {
            message.headers.splice(..0, part.borrowed.headers.iter().map(Header::borrowed));
            message.keeps_headers = false;
        }
        part.add_note(note);
    }
}

fn element_attributes(
    wrapping: &Wrapping,
    schemas: Schemas<'_>,
    record: &Record<'_>,
    budget: &Budget,
) -> Result<Vec<Header<'static>>, Trouble> {
    let json = record.value.and_then(|value| str::from_utf8(value).ok());
    let payload = &schemas.payload(Carrier::Value(record, json)).of(record);
    let bare = Bare { wrapping, fields: Reading { record, payload, allowed: &NO_SCHEMAS }, is_json: true };
    let attributes = bare.attributes(budget)?;
    budget.spend(payload.unpacked_size());
    Ok(attributes)
}

/// Whether a wrapped event keeps this header of its record. An element is JSON, whatever schema its record had.
pub(super) fn is_plain(record: &Record<'_>, header: &Header<'_>) -> bool {
    let is_about_its_record =
        || names_schema(&header.name) || [NAME_NOTE, SUBJECT_NOTE, PARENT_NOTE].iter().any(|note| header.is(note));
    event::attribute_name(&header.name).is_none()
        && !event::is_content_type(header)
        && !(record.element.is_some() && is_about_its_record())
}

pub(super) fn misfit(wrapping: &Wrapping, cause: impl std::fmt::Display) -> Finding {
    Reason::EventMalformed
        .because(format!("The record does not fit wrapper {}: {cause}", wrapping.name))
        .mended_by("Mend the producer, or the wrapper. To `explain` an event with its headers, give it as a record.")
}

/// A record, or an element, that is yet to be wrapped.
pub(super) struct Bare<'t, 'p> {
    pub wrapping: &'t Wrapping,
    pub fields: Reading<'t, 'p>,
    is_json: bool,
}

impl Bare<'_, '_> {
    /// For a value that is text in which no path would find a field.
    pub fn why_not_json(&self) -> Option<String> {
        let text = event::plain_text(self.fields.record.value?).filter(|_| !self.is_json)?;
        let error = serde_json::from_slice::<&RawValue>(without_bom(text.as_bytes())).err()?;
        layers_in(&Value::Text(text.into())).is_none().then(|| format!("the value is not JSON: {error}"))
    }

    /// What becomes of a record of which `what` cannot be made. `is_vital` says that no event can be made without it.
    pub fn refusal(&self, what: &str, trouble: Trouble, is_vital: bool) -> Trouble {
        match (trouble, self.why_not_json().filter(|_| is_vital)) {
            (Trouble::Unreadable(unreadable), Some(why)) if unreadable.obstacle == Obstacle::Cover => {
                misfit(self.wrapping, why).into()
            }
            (Trouble::Unreadable(unreadable), _) => self.held(what, &unreadable.cause),
            (Trouble::Found(finding), _) if finding.reason == Reason::SchemaViolation && self.is_json => {
                misfit(self.wrapping, finding.cause).into()
            }
            (trouble, _) => trouble,
        }
    }

    fn held(&self, what: &str, cause: &str) -> Trouble {
        let cause = format!("Wrapper {} cannot make the {what}. {}", self.wrapping.name, sentence(cause));
        Reason::PayloadUnreadable.because(cause).into()
    }

    /// None if it is absent or empty.
    fn attribute_text(&self, name: &str, binding: &Binding) -> Result<Option<String>, BindError> {
        let Some(value) = binding.value(&self.fields)? else { return Ok(None) };
        let converted = match name {
            // A time that is RFC 3339 already keeps its spelling.
            "time" if matches!(&value, Value::Text(text) if is_rfc_3339(text)) => Ok(value),
            "time" => PropertyType::Timestamp.convert(value),
            _ => PropertyType::String.convert(value),
        };
        Ok(Some(text_of(converted.map_err(BindError::Failed)?).into_owned()).filter(|text| !text.is_empty()))
    }

    fn attributes(&self, budget: &Budget) -> Result<Vec<Header<'static>>, Trouble> {
        let (wrapping, record) = (self.wrapping, self.fields.record);
        let (mut texts, mut held) = (vec![("specversion", "1.0".to_owned())], None);
        for (name, binding) in wrapping.record.attributes.iter().filter(|(name, _)| *name != "specversion") {
            let is_vital = name == "type" || name == "source";
            let what = || {
                let element = record.element.map(|index| format!(" of element {index}")).unwrap_or_default();
                format!("`{name}`{element}")
            };
            let misfit = |cause| Err(misfit(wrapping, format!("the {} cannot be made, as {cause}", what())).into());
            match self.attribute_text(name, binding) {
                Ok(Some(text)) => {
                    budget.spend(size_of::<Header<'_>>() + allocated(name.len()) + allocated(text.len()));
                    budget.check()?;
                    texts.push((name, text));
                }
                Ok(None) if is_vital && matches!(binding.value(&self.fields), Ok(None)) => {
                    return misfit(binding.absence(&self.fields));
                }
                Ok(None) if is_vital => return misfit("it would be empty".to_owned()),
                Err(BindError::Failed(cause)) if is_vital => return misfit(cause.into()),
                Err(BindError::Payload(trouble @ Trouble::Unreadable(_))) if !is_vital => {
                    held.get_or_insert_with(|| self.refusal(&what(), trouble, false));
                }
                Err(BindError::Payload(trouble)) => return Err(self.refusal(&what(), trouble, is_vital)),
                // Consumers tell repeats by the id, so the origin stands in only for one that the producer did not give.
                Err(BindError::Failed(cause)) if name == "id" => {
                    held = held.or_else(|| Some(self.held(&what(), &cause.to_string())))
                }
                Ok(None) | Err(BindError::Failed(_)) => {}
            }
        }
        held.map_or(Ok(()), Err)?;
        let lacks = |texts: &[(&str, String)], wanted| !texts.iter().any(|(name, _)| *name == wanted);
        if lacks(&texts, "id") {
            texts.push(("id", record.origin().text()));
        }
        let own_type =
            record.header("content-type").and_then(Header::value_text).filter(|own| !own.contains("cloudevents"));
        if let Some(media_type) =
            self.is_json.then_some("application/json").or(own_type).filter(|_| lacks(&texts, "datacontenttype"))
        {
            texts.push(("datacontenttype", media_type.to_owned()));
        }
        let header = |(name, text): (&str, String)| {
            let name = if name == "datacontenttype" { "content-type".to_owned() } else { format!("ce_{name}") };
            Header { name: name.into_bytes().into(), value: Some(text.into_bytes().into()) }
        };
        Ok(texts.into_iter().map(header).collect())
    }
}

impl Wrapped<'_> {
    /// The record's own headers, without any that would pass for attributes, and then the wrapper's.
    pub fn headers(&self) -> Vec<Header<'_>> {
        let record = &self.part.borrowed;
        let own = record.headers.iter().filter(|header| is_plain(record, header));
        own.chain(&self.attributes).map(Header::borrowed).collect()
    }

    pub fn as_event<'h>(&'h self, headers: &'h [Header<'h>]) -> Record<'h> {
        Record { headers, ..self.part.record() }
    }
}
