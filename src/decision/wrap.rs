//! Wrappers: CloudEvents, in binary mode, made of records that are none.

use std::borrow::Cow;

use serde_json::value::RawValue;

use super::{Decision, Identity, Meaning, Options, Output, meaning::unverified, trial::Trial};
use crate::{
    event::{self, Event, MAX_NESTING},
    expr::{BindError, Binding, Field, Fields, PropertyType, RecordFields, json_value, text_of},
    ids::{Finding, Reason, without_bom},
    policy::{Intake, Policy, Unverified, Wrapping},
    record::{Header, Record},
    schema::{Payload, SchemaRef, SchemaSource, Trouble, Value},
};

/// Each element takes a copy of the record's headers along.
const MAX_ELEMENTS: usize = 10_000;

pub(super) enum Read<'a> {
    Event(Event<'a>),
    Wrapped(&'a Wrapping, Vec<Wrapped<'a>>),
}

/// A record, or one element of it, and the attributes that its wrapper gives it.
pub(super) struct Wrapped<'a> {
    record: Record<'a>,
    attributes: Vec<Header<'static>>,
}

/// A record that is a CloudEvent already needs no wrapper, so one topic may carry both.
pub(super) fn read<'a>(intake: &'a Intake, record: &Record<'a>) -> Result<Read<'a>, Finding> {
    let (Some(wrapping), Some(value)) = (&intake.wrapping, record.value) else {
        return Event::read(record).map(Read::Event);
    };
    if let (None, Ok(event)) = (record.element, Event::read(record)) {
        return Ok(Read::Event(event));
    }
    event::check_size(record)?;
    let wrapping = wrapping.as_ref().map_err(|Unverified { authority, wrapper }| {
        unverified(authority, &format!("may have this input's wrapper, `{wrapper}`"))
    })?;
    if wrapping.revoked {
        return Err(Reason::MappingRevoked.because(format!("This input's wrapper, {}, is revoked", wrapping.name)));
    }
    let json = match serde_json::from_slice::<&RawValue>(without_bom(value)) {
        Ok(_) if event::nests_too_deep(value) => {
            return Err(Reason::EventTooLarge.because(format!("The value nests deeper than {MAX_NESTING} levels")));
        }
        json => json.map(RawValue::get).map_err(|error| format!("the value is not JSON: {error}")),
    };
    let elements =
        if wrapping.each.is_empty() || record.element.is_some() { None } else { elements(wrapping, json.clone())? };
    let Some(elements) = elements else {
        return Ok(Read::Wrapped(wrapping, vec![Wrapped::new(wrapping, *record, json)?]));
    };
    let wrap = |(index, element): (usize, &'a str)| {
        Wrapped::new(
            wrapping,
            Record { element: Some(index as u32), value: Some(element.as_bytes()), ..*record },
            Ok(element),
        )
    };
    Ok(Read::Wrapped(wrapping, elements.into_iter().enumerate().map(wrap).collect::<Result<_, _>>()?))
}

fn misfit(wrapping: &Wrapping, cause: impl std::fmt::Display) -> Finding {
    Reason::EventMalformed
        .because(format!("The record does not fit wrapper {}: {cause}", wrapping.name))
        .mended_by("Mend the producer, or the wrapper. To `explain` an event with its headers, give it as a record.")
}

/// None if `each` leads to the whole value, and that is one object.
fn elements<'a>(wrapping: &Wrapping, json: Result<&'a str, String>) -> Result<Option<Vec<&'a str>>, Finding> {
    let json = json.map_err(|cause| misfit(wrapping, cause))?;
    for path in &wrapping.each {
        let Some(found) = path.find(json).map_err(|finding| misfit(wrapping, finding.cause))? else { continue };
        if found.starts_with('{') {
            return Ok((!path.0.is_empty()).then(|| vec![found]));
        }
        let elements: Vec<&RawValue> =
            serde_json::from_str(found).map_err(|_| misfit(wrapping, format!("`{path}` is no list")))?;
        return match elements.len() {
            0 => Err(misfit(wrapping, format!("`{path}` is empty"))),
            1..=MAX_ELEMENTS => Ok(Some(elements.into_iter().map(RawValue::get).collect())),
            count => Err(Reason::EventTooLarge
                .because(format!("`{path}` has {count} elements, and the limit is {MAX_ELEMENTS}"))),
        };
    }
    let paths: Vec<_> = wrapping.each.iter().map(|path| format!("`{path}`")).collect();
    Err(misfit(wrapping, format!("it has no {}", paths.join(" or "))))
}

/// A record's fields, with its JSON checked once.
struct Unwrapped<'r> {
    record: RecordFields<'r>,
    json: &'r Result<&'r str, String>,
}

impl Fields for Unwrapped<'_> {
    fn get(&self, field: &Field) -> Result<Option<Value<'_>>, Trouble> {
        match (field, self.json) {
            (Field::Data(path), Ok(json)) => json_value(json, path).map_err(Trouble::Found),
            (Field::Data(_), Err(cause)) => Err(Trouble::Found(Reason::EventMalformed.because(cause))),
            _ => self.record.get(field),
        }
    }
}

fn attribute_text(name: &str, binding: &Binding, fields: &dyn Fields) -> Result<String, String> {
    let value =
        binding.value(fields).map_err(|error: BindError| error.to_string())?.ok_or_else(|| binding.absence(fields))?;
    let converted = match name {
        // A time that is RFC 3339 already keeps its spelling.
        "time" => PropertyType::Timestamp.convert(value.clone()).map(|_| value)?,
        _ => PropertyType::String.convert(value)?,
    };
    Some(text_of(converted).into_owned()).filter(|text| !text.is_empty()).ok_or("it would be empty".to_owned())
}

impl<'a> Wrapped<'a> {
    fn new(wrapping: &Wrapping, record: Record<'a>, json: Result<&str, String>) -> Result<Self, Finding> {
        let fields = Unwrapped { record: RecordFields(&record), json: &json };
        let mut texts = vec![("specversion", "1.0".to_owned())];
        for (name, binding) in wrapping.record.attributes.iter().filter(|(name, _)| *name != "specversion") {
            match attribute_text(name, binding, &fields) {
                Ok(text) => texts.push((name, text)),
                Err(cause) if name == "type" || name == "source" => {
                    let element = record.element.map(|index| format!(" of element {index}")).unwrap_or_default();
                    return Err(misfit(wrapping, format!("the `{name}`{element} cannot be made, as {cause}")));
                }
                Err(_) => {}
            }
        }
        let lacks = |texts: &[(&str, String)], wanted| !texts.iter().any(|(name, _)| *name == wanted);
        if lacks(&texts, "id") {
            texts.push(("id", record.origin().text()));
        }
        let own_type =
            record.header("content-type").and_then(Header::value_text).filter(|own| !own.contains("cloudevents"));
        if let Some(media_type) =
            json.is_ok().then_some("application/json").or(own_type).filter(|_| lacks(&texts, "datacontenttype"))
        {
            texts.push(("datacontenttype", media_type.to_owned()));
        }
        let header = |(name, text): (&str, String)| {
            let name = if name == "datacontenttype" { "content-type".to_owned() } else { format!("ce_{name}") };
            Header { name: name.into_bytes().into(), value: Some(text.into_bytes().into()) }
        };
        Ok(Self { record, attributes: texts.into_iter().map(header).collect() })
    }

    /// The record's own headers, without any that would pass for attributes, and then the wrapper's.
    pub fn headers(&self) -> Vec<Header<'_>> {
        let is_plain =
            |header: &&Header<'_>| event::attribute_name(&header.name).is_none() && !event::is_content_type(header);
        self.record.headers.iter().filter(is_plain).chain(&self.attributes).map(Header::borrowed).collect()
    }

    pub fn as_event<'h>(&'h self, headers: &'h [Header<'h>]) -> Record<'h> {
        Record { headers, ..self.record }
    }

    pub fn decide(
        &self,
        policy: &'a Policy,
        schemas: &dyn SchemaSource,
        intake: &Intake,
        wrapping: &'a Wrapping,
        options: &Options<'a>,
    ) -> Result<Decision<'a>, SchemaRef> {
        let headers = self.headers();
        let event = match Event::read(&self.as_event(&headers)) {
            Ok(event) => event,
            Err(finding) => return Ok(Decision::unread(&self.record, finding, options)),
        };
        let payload = Payload::new(&event, &policy.settings().registries, intake.registry, schemas);
        let made = Trial { policy, options, event: &event, payload: &payload, wrapping: Some(wrapping) }.decide()?;

        // The headers end with this call, so what borrows them is copied, and the rest is looked up again.
        let routes = &policy.settings().routes;
        let owned = |text: Cow<'_, str>| Cow::Owned(text.into_owned());
        let output = |output: &Output<'_>| Output {
            route: &routes[output.route_index],
            route_index: output.route_index,
            takes: policy.node_at(output.takes.place),
            key: output.key.as_deref().map(|key| key.to_vec().into()),
            message: output.message.detached(&headers),
        };
        Ok(Decision {
            record: self.record,
            outcome: made.outcome,
            finding: made.finding,
            warning: made.warning,
            event: made.event.map(|event| Identity {
                id: owned(event.id),
                source: owned(event.source),
                event_type: owned(event.event_type),
            }),
            meaning: made.meaning.and_then(|Meaning { concept, mapping_index, relation, .. }| {
                Some(Meaning {
                    concept: policy.node(concept)?.id.as_str(),
                    mapping: &policy.rules()[mapping_index].name,
                    mapping_index,
                    relation,
                })
            }),
            outputs: made.outputs.iter().map(output).collect(),
            progress: made.progress,
            steps: made.steps,
        })
    }
}
