//! Wrappers: CloudEvents, in binary mode, made of records that are none.

use serde::de::IgnoredAny;
use serde_json::value::RawValue;

use super::{
    limits::{Budget, allocated, check_elements},
    meaning::unverified,
};
use crate::{
    event::{self, Event, MAX_NESTING},
    expr::{BindError, Binding, Field, Fields, PropertyType, RecordFields, json_value, text_of},
    ids::{Finding, Reason, without_bom},
    policy::{Intake, Unverified, Wrapping},
    record::{Header, Record},
    schema::{Path, Trouble, Value},
};

const MAX_ELEMENTS: usize = 10_000;

pub(super) enum Read<'a> {
    Event(Event<'a>),
    Wrapped(&'a Wrapping, Vec<Wrapped<'a>>),
}

/// A record, or one element of it, and the attributes that its wrapper gives it.
pub(super) struct Wrapped<'a> {
    pub record: Record<'a>,
    attributes: Vec<Header<'static>>,
}

/// A record that is a CloudEvent already needs no wrapper, so one topic may carry both.
pub(super) fn read<'a>(intake: &'a Intake, record: &Record<'a>, budget: &Budget) -> Result<Read<'a>, Finding> {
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
        return Ok(Read::Wrapped(wrapping, vec![Wrapped::new(wrapping, *record, json, budget)?]));
    };
    check_elements(record, elements.len())?;
    let wrap = |(index, element): (usize, &'a str)| {
        Wrapped::new(
            wrapping,
            Record { element: Some(index as u32), value: Some(element.as_bytes()), ..*record },
            Ok(element),
            budget,
        )
    };
    Ok(Read::Wrapped(wrapping, elements.into_iter().enumerate().map(wrap).collect::<Result<_, _>>()?))
}

/// Whether a wrapped event keeps this header of its record.
pub(super) fn is_plain(header: &Header<'_>) -> bool {
    event::attribute_name(&header.name).is_none() && !event::is_content_type(header)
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
        let no_list = |_| misfit(wrapping, format!("`{path}` is no list"));
        // A list that could be too long is counted first, which allocates nothing.
        let count = || serde_json::from_str::<Vec<IgnoredAny>>(found).map(|all| all.len()).map_err(no_list);
        if found.len() > 1 << 20 {
            check_count(path, count()?)?;
        }
        let elements: Vec<&RawValue> = serde_json::from_str(found).map_err(no_list)?;
        check_count(path, elements.len())?;
        return match elements.len() {
            0 => Err(misfit(wrapping, format!("`{path}` is empty"))),
            _ => Ok(Some(elements.into_iter().map(RawValue::get).collect())),
        };
    }
    let paths: Vec<_> = wrapping.each.iter().map(|path| format!("`{path}`")).collect();
    Err(misfit(wrapping, format!("it has no {}", paths.join(" or "))))
}

fn check_count(path: &Path, count: usize) -> Result<(), Finding> {
    match count {
        ..=MAX_ELEMENTS => Ok(()),
        _ => {
            Err(Reason::EventTooLarge
                .because(format!("`{path}` has {count} elements, and the limit is {MAX_ELEMENTS}")))
        }
    }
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
    fn new(
        wrapping: &Wrapping,
        record: Record<'a>,
        json: Result<&str, String>,
        budget: &Budget,
    ) -> Result<Self, Finding> {
        let fields = Unwrapped { record: RecordFields(&record), json: &json };
        let mut texts = vec![("specversion", "1.0".to_owned())];
        for (name, binding) in wrapping.record.attributes.iter().filter(|(name, _)| *name != "specversion") {
            match attribute_text(name, binding, &fields) {
                Ok(text) => {
                    budget.spend(size_of::<Header<'_>>() + allocated(name.len()) + allocated(text.len()));
                    budget.check()?;
                    texts.push((name, text));
                }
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
        self.record
            .headers
            .iter()
            .filter(|header| is_plain(header))
            .chain(&self.attributes)
            .map(Header::borrowed)
            .collect()
    }

    pub fn as_event<'h>(&'h self, headers: &'h [Header<'h>]) -> Record<'h> {
        Record { headers, ..self.record }
    }
}
