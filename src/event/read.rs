//! From a record to an event: which mode it is in, and whether it can mean only one thing.

use smallvec::SmallVec;

use super::{
    Attribute, CLAIM, Event, MAX_BYTES, Mode, Place,
    binary::{self, Headers, event_format},
    framed, is_own_attribute, structured,
};
use crate::{
    ids::{Finding, Reason, excerpt},
    record::Record,
};

const REQUIRED: [&str; 4] = ["id", "source", "type", "specversion"];

fn malformed(cause: impl Into<String>) -> Finding {
    Reason::EventMalformed.because(cause)
}

/// Fails if key, value and headers together pass `MAX_BYTES`.
pub fn check_size(record: &Record<'_>) -> Result<(), Finding> {
    let length = |bytes: Option<&[u8]>| bytes.map_or(0, <[u8]>::len);
    let headers: usize = record.headers.iter().map(|header| header.name.len() + length(header.value.as_deref())).sum();
    match length(record.key) + length(record.value) + headers {
        ..=MAX_BYTES => Ok(()),
        size => {
            Err(Reason::EventTooLarge.because(format!("The record has {size} bytes, and the limit is {MAX_BYTES}")))
        }
    }
}

impl<'a> Event<'a> {
    /// Fails with `tombstone`, `event_too_large` or `event_malformed`.
    pub fn read(record: &Record<'a>) -> Result<Self, Finding> {
        if record.value.is_none() && !record.headers.iter().any(|header| binary::attribute_name(&header.name).is_some())
        {
            return Err(Reason::Tombstone.because("The record has no value and no CloudEvents headers"));
        }
        check_size(record)?;
        let headers = binary::read(record.headers)?;
        let format = headers.content_type.and_then(|(media_type, _)| event_format(media_type));
        let in_headers = |name: &&str| headers.attributes.iter().any(|attribute| attribute.name == *name);
        let is_json_format = format.is_some_and(|format| format.is_empty() || format.eq_ignore_ascii_case(b"+json"));
        match record.value {
            Some(value) if is_json_format => {
                let (prefix, members) = framed::members(value).unwrap_or_else(|| (0, structured::members(value)));
                Self::structured(record, prefix, members?, headers, true)
            }
            _ if REQUIRED.iter().all(in_headers) => Self::binary(record, headers),
            Some(_) if format.is_some() => {
                let media_type = excerpt(headers.content_type.unwrap_or_default().0);
                Err(malformed(format!(
                    "The record is `{media_type}`, and only single events in the JSON format are read"
                )))
            }
            Some(value) if structured::looks_like_an_object(value) => {
                let partly_binary = REQUIRED.iter().any(in_headers);
                match structured::members(value) {
                    Ok(members) if has_version(&members) => Self::structured(record, 0, members, headers, false),
                    _ if partly_binary => Self::binary(record, headers),
                    Ok(_) => Err(malformed(
                        "The value is JSON and no CloudEvent: it has no `specversion`, nor any `ce_` header",
                    )),
                    Err(finding) => Err(finding),
                }
            }
            Some(value)
                if let Some((prefix, Ok(members))) = framed::members(value)
                    && has_version(&members) =>
            {
                Self::structured(record, prefix, members, headers, false)
            }
            _ if !headers.attributes.is_empty() || record.value.is_none() => Self::binary(record, headers),
            _ => {
                Err(malformed("The record is no CloudEvent: it has no `ce_` headers, and its value is no JSON object"))
            }
        }
    }

    fn binary(record: &Record<'a>, headers: Headers<'a>) -> Result<Self, Finding> {
        let mut event = Self::checked(record, Mode::Binary, headers.attributes, headers.regular)?;
        if let Some((media_type, index)) = headers.content_type {
            // Quarkus writes `ce_datacontenttype` as well; the binding gives `content-type` the say.
            event
                .attributes
                .iter_mut()
                .filter(|stated| stated.name == "datacontenttype")
                .for_each(|stated| stated.text = None);
            event.attributes.push(content_type(media_type, index));
        }
        Ok(event)
    }

    fn structured(
        record: &Record<'a>,
        prefix: u8,
        mut members: Vec<Attribute<'a>>,
        headers: Headers<'a>,
        marked: bool,
    ) -> Result<Self, Finding> {
        let frame = (prefix > 0 || framed::is_framed_by_headers(record.headers, &members)).then_some(prefix);
        // The .NET SDK repeats attributes as headers. Readers differ in which they believe, so what identifies the event has to agree.
        // A routed copy of a framed event has our attributes as headers if its schema has no room for them.
        let telling = |header: &Attribute<'_>| {
            REQUIRED.contains(&&*header.name)
                || header.name == CLAIM
                || frame.is_some() && is_own_attribute(header.name.as_bytes())
        };
        members.extend(headers.attributes.into_iter().filter(telling));
        let regular = marked && headers.regular && frame.is_none();
        let mut event = Self { frame, ..Self::checked(record, Mode::Structured, members, regular)? };
        let present = |name| event.member(name).is_some_and(|json| json != "null");
        if present("data") && present("data_base64") {
            return Err(malformed("The event has both `data` and `data_base64`"));
        }
        // The Python SDK 1.x moves `datacontenttype` out of the body into the header.
        if let Some((media_type, index)) =
            headers.content_type.filter(|_| !marked && event.named("datacontenttype").is_none())
        {
            event.attributes.push(content_type(media_type, index));
        }
        Ok(event)
    }

    fn checked(
        record: &Record<'a>,
        mode: Mode,
        attributes: Vec<Attribute<'a>>,
        regular: bool,
    ) -> Result<Self, Finding> {
        check_repeats(&attributes)?;
        let mut places = [0; 4];
        for (place, name) in places.iter_mut().zip(REQUIRED) {
            *place = required(&attributes, name, mode)?;
        }
        let version = attributes[places[3]].text.as_deref().unwrap_or_default();
        if !matches!(version, "1.0" | "0.3") && !version.starts_with("1.0.") {
            return Err(malformed(format!(
                "The `specversion` is `{}`, and only 1.0 and 0.3 are read",
                excerpt(version)
            )));
        }
        Ok(Self {
            record: *record,
            mode,
            attributes,
            identity: [places[0], places[1], places[2]],
            regular,
            frame: None,
        })
    }
}

fn has_version(members: &[Attribute<'_>]) -> bool {
    members.iter().any(|member| member.name == "specversion")
}

fn content_type(media_type: &str, index: usize) -> Attribute<'_> {
    Attribute { name: "datacontenttype".into(), text: Some(media_type.into()), place: Place::Header(index) }
}

fn required(attributes: &[Attribute<'_>], name: &str, mode: Mode) -> Result<usize, Finding> {
    let in_its_place = |attribute: &Attribute<'_>| mode == Mode::Binary || matches!(attribute.place, Place::Member(..));
    let Some(place) = attributes.iter().position(|one| one.name == name && one.text.is_some() && in_its_place(one))
    else {
        return Err(malformed(match mode {
            Mode::Binary => format!("The event has no `{name}`: the header `ce_{name}` is missing"),
            Mode::Structured => format!("The event has no `{name}`"),
        }));
    };
    match &attributes[place] {
        Attribute { text: Some(text), .. } if text.is_empty() => {
            Err(malformed(format!("The event's `{name}` is empty")))
        }
        // A string's content is shorter than its spelling.
        Attribute { text: Some(text), place: Place::Member(_, json), .. } if text.len() == json.len() => {
            Err(malformed(format!("The event's `{name}` is {}, which is no string of text", excerpt(json))))
        }
        _ => Ok(place),
    }
}

/// An attribute may be repeated only with the same value, since readers disagree about which one counts.
fn check_repeats(attributes: &[Attribute<'_>]) -> Result<(), Finding> {
    // Names that fall on different bits differ, which spares the usual event the sorting.
    let bit = |name: &[u8]| 1_u64 << ((name.len() * 7 + usize::from(*name.get(1).unwrap_or(&0))) % 64);
    let bits = attributes.iter().fold(0, |bits, attribute| bits | bit(attribute.name.as_bytes()));
    if bits.count_ones() as usize == attributes.len() {
        return Ok(());
    }
    let mut sorted: SmallVec<[&Attribute<'_>; 16]> = attributes.iter().collect();
    sorted.sort_by(|a, b| a.name.len().cmp(&b.name.len()).then_with(|| a.name.bytes().cmp(b.name.bytes())));
    for pair in sorted.windows(2).filter(|pair| pair[0].name == pair[1].name) {
        let (name, first, second) = (&pair[0].name, pair[0].spelling(), pair[1].spelling());
        if first != second && (name == CLAIM || !is_own_attribute(name.as_bytes())) {
            // The others, such as `subject` and `data`, may be personal.
            let is_quoted = REQUIRED.contains(&&**name) || name == CLAIM;
            let values =
                if is_quoted { format!(", `{}` and `{}`", excerpt(first), excerpt(second)) } else { String::new() };
            return Err(malformed(format!("The event is ambiguous: it has two values of `{}`{values}", excerpt(name))));
        }
    }
    Ok(())
}

impl Attribute<'_> {
    fn spelling(&self) -> &str {
        match (&self.text, &self.place) {
            (Some(text), _) => text,
            (None, Place::Member(_, json)) => json,
            (None, Place::Header(_)) => "",
        }
    }
}
