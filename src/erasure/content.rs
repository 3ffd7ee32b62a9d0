//! Whether a record has the key or the text that is to be erased.

use std::borrow::Cow;

use memchr::memmem::Finder;

use super::layers::Digger;
use crate::{
    decision::with_events,
    event::{Event, header_text, plain_text},
    expr::text_of,
    holding::Redecider,
    policy::Policy,
    record::{Record, held::Entry},
    schema::{Allowed, Carrier, Path, Payload, Value, is_gzip, key_framing, read_frame},
    schema_registry::{SchemaCache, TypedCopy},
};

/// Each costs a walk along all headers of its record.
const MAX_BINARY_HEADERS: usize = 256;

/// It has no `Debug`, since no log may have it.
pub enum Wanted {
    Key(String),
    Text(Box<Finder<'static>>),
}

impl Wanted {
    pub fn text(text: &str) -> Self {
        Self::Text(Box::new(Finder::new(text).into_owned()))
    }
}

pub enum Verdict {
    Matches,
    Clean,
    /// What could be read is clean. With a clause that says why the rest could not.
    Undecoded(String),
}

pub struct Matcher<'a> {
    pub wanted: Wanted,
    policy: &'a Policy,
    schemas: Redecider,
}

/// A payload or key as text or JSON, or why no schema reads it.
type Decoded = Result<Vec<u8>, String>;

impl<'a> Matcher<'a> {
    pub fn new(wanted: Wanted, policy: &'a Policy, schemas: &SchemaCache) -> Self {
        Self { wanted, policy, schemas: Redecider::new(schemas) }
    }

    /// What a registry that did not answer has said, if there was one.
    pub fn outage(&self) -> Option<String> {
        self.schemas.outage()
    }

    /// Of semroute's own headers only those count that quote the event: text could be in a digest by chance.
    pub fn judge_entry(&self, entry: &Entry<'_>) -> Verdict {
        let quotes = [Some(&*entry.detail), entry.event_type, entry.event_id];
        match &self.wanted {
            Wanted::Text(finder) if quotes.iter().flatten().any(|text| Digger::new(finder).finds(text.as_bytes())) => {
                Verdict::Matches
            }
            _ => self.judge(&entry.record),
        }
    }

    pub fn judge(&self, record: &Record<'_>) -> Verdict {
        let searched = match &self.wanted {
            Wanted::Key(wanted) => self.has_key(record, wanted),
            Wanted::Text(finder) => self.has_text(record, Digger::new(finder)),
        };
        searched.map_or_else(Verdict::Undecoded, |is_found| if is_found { Verdict::Matches } else { Verdict::Clean })
    }

    fn has_key(&self, record: &Record<'_>, wanted: &str) -> Result<bool, String> {
        if record.key == Some(wanted.as_bytes()) {
            return Ok(true);
        }
        let Some(key) = self.key_of(record)? else { return Ok(false) };
        let json = |bytes| serde_json::from_slice::<serde_json::Value>(bytes).ok();
        // Numbers are compared as text alone, since long ones are rounded as JSON values.
        Ok(*key == *wanted.as_bytes()
            || json(&key).is_some_and(|key| key == wanted || key.is_object() && Some(key) == json(wanted.as_bytes())))
    }

    fn has_text(&self, record: &Record<'_>, mut digger: Digger<'_>) -> Result<bool, String> {
        let headers = record.headers.iter().flat_map(|header| [Some(&*header.name), header.value.as_deref()]);
        if [record.key, record.value].into_iter().chain(headers).flatten().any(|bytes| digger.finds(bytes)) {
            return Ok(true);
        }
        // AMQP's numbers and ids are not text as they lie.
        let binary = record.headers.iter().filter(|header| header.value.as_deref().and_then(plain_text).is_none());
        if binary
            .take(MAX_BINARY_HEADERS)
            .filter_map(|header| header_text(header, record.headers))
            .any(|text| digger.finds(text.as_bytes()))
        {
            return Ok(true);
        }
        let (key, payload) = (self.key_of(record), self.payload_of(record));
        if [&key, &payload].into_iter().flatten().flatten().any(|decoded| digger.finds(decoded)) {
            return Ok(true);
        }
        key.and(payload)?;
        digger.obstacle.map_or(Ok(false), |why| Err(why.to_owned()))
    }

    fn key_of<'r>(&self, record: &Record<'r>) -> Result<Option<Cow<'r, [u8]>>, String> {
        let (Some(key), framing) = (record.key, key_framing(record)) else { return Ok(None) };
        if framing.is_empty() && plain_text(key).is_some() {
            return Ok(Some(key.into()));
        }
        let decoded = self.decode(Carrier::Key(key, &framing), record, key);
        decoded.map(|decoded| Some(decoded.into())).map_err(|why| format!("its key cannot be decoded: {why}"))
    }

    /// None if there is nothing but text or gzip, which need no schema.
    fn payload_of<'r>(&self, record: &Record<'r>) -> Result<Option<Cow<'r, [u8]>>, String> {
        let event = Event::read(record).ok();
        let bytes = match &event {
            Some(event) => event.data_bytes().map_err(|finding| finding.cause)?,
            None => record.value.map(Cow::from),
        };
        let Some(bytes) = bytes else { return Ok(None) };
        let is_framed = read_frame(&bytes, record.headers, Default::default()).is_ok_and(|frame| frame.is_some());
        let media_type = event.as_ref().and_then(|event| event.attribute("datacontenttype")).unwrap_or_default();
        let is_binary = is_framed || ["avro", "proto"].iter().any(|word| media_type.contains(word));
        let is_text = !is_binary && plain_text(&bytes).is_some();
        if is_gzip(&bytes) || is_text && matches!(bytes.trim_ascii_start().first(), None | Some(b'{' | b'[')) {
            return Ok(None);
        }
        let decoded = match TypedCopy::of(record) {
            Some(typed) => typed.data(self.policy, &self.schemas).map_err(|trouble| trouble.into_cause()),
            None => self
                .decode(event.as_ref().map_or(Carrier::Value(record, None), Carrier::Event), record, &bytes)
                .or_else(|why| self.decode_as_mapped(record, &bytes).ok_or(why)),
        };
        match decoded {
            Ok(decoded) => Ok(Some(decoded.into())),
            // It was tried since bare Avro or Protobuf can pass for text.
            Err(_) if is_text => Ok(None),
            Err(why) => Err(format!("its payload cannot be decoded: {why}")),
        }
    }

    fn decode(&self, carrier: Carrier<'_>, record: &Record<'_>, bytes: &[u8]) -> Decoded {
        let (registries, registry) =
            (&self.policy.settings().registries, self.policy.compiled_input(record.topic).registry);
        read_whole(&Payload::new(carrier, registries, registry, &self.schemas), &Allowed::default(), bytes)
    }

    /// Bare Avro or Protobuf is readable only with the `allowedSchemas` of its mapping, and perhaps its input's wrapper.
    fn decode_as_mapped(&self, record: &Record<'_>, bytes: &[u8]) -> Option<Vec<u8>> {
        let meaning = self.schemas.decide_as_new(self.policy, record).first()?.meaning?;
        let (allowed, mut all) = (&self.policy.rules()[meaning.mapping_index].allowed, Vec::new());
        let input = self.policy.compiled_input(record.topic);
        with_events(self.policy, input, &self.schemas, record, &mut |_, payload| {
            all.push(read_whole(payload, allowed, bytes))
        })
        .ok()?;
        all.into_iter().collect::<Result<Vec<_>, _>>().ok().map(|all| all.join(&b' '))
    }
}

fn read_whole(payload: &Payload<'_>, allowed: &Allowed, bytes: &[u8]) -> Decoded {
    let decoded = match payload.get(&Path::default(), allowed).map_err(|trouble| trouble.into_cause())? {
        None => return Ok(Vec::new()),
        Some(Value::Json(json)) => return Ok(json.into_owned().into()),
        Some(Value::Bytes(inner)) => inner.into_owned(),
        Some(scalar) => text_of(scalar).into_owned().into(),
    };
    // What no schema reads is handed back as it is.
    if decoded == bytes { Err("it is bytes that name no schema".to_owned()) } else { Ok(decoded) }
}
