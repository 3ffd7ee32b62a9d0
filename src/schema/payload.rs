//! An event's payload: what format it is in, and the values in it.

use std::{borrow::Cow, cell::OnceCell, sync::Arc};

use base64::{Engine, engine::general_purpose::STANDARD};

use super::{
    Allowed, Answer, Carrier, Frame, Framing, Path, Question, Registries, Schema, SchemaRef, SchemaSource, Step,
    Trouble, Value,
    carrier::Wrapped,
    encoded::is_gzip,
    framing::{AvroEncoding, FrameError, Mark, MessageHint},
    items::{Visit, visit_items},
    json,
    layers::Layers,
    read_frame,
    reading::Reading,
    walk::Walk,
};
use crate::{
    event::{Data, is_json_type},
    ids::{Finding, Reason, without_bom},
};

/// An event's payload. Making one costs nothing: it is decoded when first needed, and then once.
pub struct Payload<'a> {
    pub carrier: Carrier<'a>,
    pub(super) registries: &'a Registries,
    pub(super) registry: Option<usize>,
    pub(super) source: &'a dyn SchemaSource,
    pub(super) wrapped: Wrapped<'a>,
    carried: OnceCell<Result<Carried<'a>, Finding>>,
    /// The decoding that needs no mapping's `allowedSchemas`.
    plain: OnceCell<Result<Decoded<'a>, Trouble>>,
    cached: OnceCell<Box<DecodingCache<'a>>>,
}

/// The payload out of its envelope.
pub(super) struct Carried<'a> {
    pub data: Data<'a>,
    pub frame: Result<Option<Frame<'a>>, FrameError>,
    /// Only where there is no frame.
    pub mark: Option<Mark>,
}

pub(super) struct Decoded<'a> {
    pub reading: Reading<'a>,
    /// The schema that its frame or fingerprint names.
    pub framed: Option<Arc<Schema>>,
    layers: Layers,
}

/// What an event's `dataschema` stands for.
pub(super) enum Named<'e> {
    Nothing,
    /// The entries of `allowedSchemas` that have this `dataschema`.
    Listed(&'e str),
    Registered(SchemaRef),
    Foreign(&'e str),
}

/// A linked cache of decodings, one for each `allowedSchemas` set.
struct DecodingCache<'a> {
    allowed: Allowed,
    decoded: Result<Decoded<'a>, Trouble>,
    next: OnceCell<Box<DecodingCache<'a>>>,
}

impl<'a> Payload<'a> {
    /// `registry` is the input's, from `Registries::for_input`.
    pub fn new(
        carrier: Carrier<'a>,
        registries: &'a Registries,
        registry: Option<usize>,
        source: &'a dyn SchemaSource,
    ) -> Self {
        let (carried, plain, cached) = Default::default();
        Self { carrier, registries, registry, source, wrapped: Wrapped::No, carried, plain, cached }
    }

    pub fn source(&self) -> &'a dyn SchemaSource {
        self.source
    }

    /// The value at a path. `allowed` is the asking mapping's, and matters only where it `decodes`.
    pub fn get(&self, path: &Path, allowed: &Allowed) -> Result<Option<Value<'_>>, Trouble> {
        self.reach(path, allowed).map(Walk::value)
    }

    /// Visits the elements of the list at a path. False if there is no list.
    pub fn each(&self, path: &Path, allowed: &Allowed, visit: Visit<'_>) -> Result<bool, Trouble> {
        let path = path.and(Step::Each);
        visit_items(self.carrier.root(), &path, self.reach(&path, allowed)?, visit)
    }

    #[inline]
    pub(super) fn reach(&self, path: &Path, allowed: &Allowed) -> Result<Walk<'_>, Trouble> {
        let (decoded, bytes) = (self.decoded(allowed)?, self.carried()?.bytes());
        let walk = match decoded.reading.get(bytes, path) {
            Err(_) if self.is_merely_undecoded(decoded, bytes, path) => Reading::Opaque.get(bytes, path),
            walk => walk,
        };
        let walk = walk?;
        if matches!(walk, Walk::Ends(None)) && self.is_element_of_binary() {
            self.check_other_names(path, allowed)?;
        }
        decoded.layers.reach(self.carrier.root(), path, self.with_bytes_restored(walk))
    }

    /// A media type tells what a payload is once it is unpacked, and a bare record's tells nothing for certain.
    fn is_merely_undecoded(&self, decoded: &Decoded<'_>, bytes: &[u8], path: &Path) -> bool {
        let is_packed = is_gzip(bytes) || matches!(path.0.first(), Some(Step::Open(_)));
        decoded.framed.is_none()
            && decoded.reading.is_broken_json()
            && (is_packed || !matches!(self.carrier, Carrier::Event(_)))
    }

    /// How many bytes `[json]`, `[base64]` and `[gzip]` steps have made of the payload.
    pub fn unpacked_size(&self) -> usize {
        let cached = std::iter::successors(self.cached.get(), |cached| cached.next.get());
        let all = self.plain.get().into_iter().chain(cached.map(|cached| &cached.decoded));
        all.flatten().map(|decoded| decoded.layers.size()).sum()
    }

    /// The whole payload as JSON, without its framing.
    pub fn to_json(&self, allowed: &Allowed) -> Result<Option<Cow<'_, str>>, Trouble> {
        Ok(self.decoded(allowed)?.reading.to_json(self.carried()?.bytes())?)
    }

    /// The same as paths see it: no branch of an Avro union stands under its name.
    pub fn to_untagged_json(&self, allowed: &Allowed) -> Result<Option<Cow<'_, str>>, Trouble> {
        Ok(self.decoded(allowed)?.reading.to_untagged_json(self.carried()?.bytes())?)
    }

    pub(super) fn carried(&self) -> Result<&Carried<'a>, Finding> {
        self.carried.get_or_init(|| self.unwrap()).as_ref().map_err(Finding::clone)
    }

    fn unwrap(&self) -> Result<Carried<'a>, Finding> {
        let data = match self.carrier.data()? {
            // Debezium puts base64 in `data`, where the format would have `data_base64`.
            Data::Json(string) if string.starts_with('"') && self.is_declared_binary() => {
                let text = json::value_of(string)?;
                let bytes = if let Some(Value::Text(text)) = text { STANDARD.decode(&*text).ok() } else { None };
                bytes.map_or(Data::Json(string), |bytes| Data::Bytes(bytes.into()))
            }
            data => data,
        };
        let frame = match &data {
            Data::Bytes(bytes) => self.frame(bytes),
            Data::Absent | Data::Json(_) => Ok(None),
        };
        let mark = match (&data, &frame) {
            (Data::Bytes(bytes), Ok(None)) => Mark::of(bytes).filter(|mark| self.may_have(*mark)),
            _ => None,
        };
        Ok(Carried { data, frame, mark })
    }

    fn may_have(&self, mark: Mark) -> bool {
        self.may_be_framed() && (self.framing() != Framing::None || matches!(mark, Mark::SingleObject(_)))
    }

    pub(super) fn framing(&self) -> Framing {
        self.registry.map_or(Framing::Confluent, |registry| self.registries.0[registry].framing)
    }

    /// Other formats may start with the same byte as a frame.
    fn may_be_framed(&self) -> bool {
        let words = ["avro", "proto", "octet-stream", "schemaregistry", "binary", "text/plain", "glue"];
        self.media_type().is_none_or(|own| {
            matches!(own, "application/avro" | "application/protobuf")
                || is_json_type(own)
                || words.iter().any(|word| mentions(own, word))
        })
    }

    fn frame(&self, bytes: &[u8]) -> Result<Option<Frame<'a>>, FrameError> {
        match read_frame(bytes, self.carrier.headers(), self.framing()) {
            Ok(Some(Frame { length: 1.., .. })) | Err(_) if !self.may_be_framed() => Ok(None),
            Err(_) if bytes.len() < 5 && self.media_type().is_some() && !self.is_declared_binary() => Ok(None),
            frame => frame,
        }
    }

    fn media_type(&self) -> Option<&str> {
        self.carrier.media_type()
    }

    fn is_declared_binary(&self) -> bool {
        self.media_type().is_some_and(|own| (mentions(own, "avro") || mentions(own, "proto")) && !is_json_type(own))
    }

    pub(super) fn decoded(&self, allowed: &Allowed) -> Result<&Decoded<'a>, Trouble> {
        if !allowed.decodes() {
            let plain = self.plain.get_or_init(|| self.decode(&Allowed::default()));
            let needs_schemas = match plain {
                Ok(plain) => matches!(plain.reading, Reading::Opaque),
                Err(_) => self.carried()?.mark.is_some(),
            };
            if allowed.is_empty() || !needs_schemas {
                return plain.as_ref().map_err(Trouble::clone);
            }
        }
        let mut cell = &self.cached;
        loop {
            let cached = cell.get_or_init(|| {
                Box::new(DecodingCache {
                    allowed: allowed.clone(),
                    decoded: self.decode(allowed),
                    next: OnceCell::new(),
                })
            });
            if cached.allowed.is(allowed) {
                return cached.decoded.as_ref().map_err(Trouble::clone);
            }
            cell = &cached.next;
        }
    }

    fn decode(&self, allowed: &Allowed) -> Result<Decoded<'a>, Trouble> {
        let carried = self.carried()?;
        let bare = |reading| Ok(Decoded::new(reading, None));
        let bytes = match &carried.data {
            Data::Absent => return bare(Reading::Absent),
            Data::Json(text) => return bare(Reading::well_formed_json(text)),
            Data::Bytes(bytes) => bytes,
        };
        if self.is_framed(allowed)? {
            let frame = carried.frame.as_ref().map_err(|error| Finding::from(*error))?;
            if let Some(frame) = frame {
                let schema = self.schema(&self.framed_ref(frame, allowed)?)?;
                let reading = Reading::framed(&schema, bytes, frame);
                return Ok(Decoded::new(reading, Some(schema)));
            }
        }
        if carried.frame_of_avro_json().is_some() {
            return bare(self.fit(allowed, &self.named(allowed), None)?.1.unwrap_or(Reading::Opaque));
        }
        match carried.mark {
            Some(mark) => self.decode_marked(mark, bytes, allowed),
            None => self.decode_bare(bytes, allowed),
        }
    }

    pub(super) fn decode_bare(&self, bytes: &Cow<'a, [u8]>, allowed: &Allowed) -> Result<Decoded<'a>, Trouble> {
        let bare = |reading| Ok(Decoded::new(reading, None));
        if bytes.is_empty() && !self.is_declared_binary() && !allowed.decodes() {
            return bare(Reading::Absent);
        }
        if self.media_type().is_some_and(is_json_type) {
            return bare(Reading::json(bytes, 0));
        }
        let opens_json = matches!(without_bom(bytes).trim_ascii_start().first(), Some(b'{' | b'['));
        let undeclared = self.media_type().is_none().then(|| Reading::json(bytes, 0));
        let is_json = matches!(&undeclared, Some(Reading::Json(json)) if json.text().is_ok());
        let named = self.named(allowed);
        match (named, undeclared) {
            (_, Some(json)) if is_json && (opens_json || !allowed.decodes()) => bare(json),
            (Named::Registered(wanted), _) => bare(Reading::with(&self.schema(&wanted)?, bytes, 0, MessageHint::First)),
            (_, Some(broken)) if allowed.is_empty() && opens_json => bare(broken),
            _ if allowed.is_empty() => bare(Reading::Opaque),
            (named, _) => bare(self.fit(allowed, &named, None)?.1.unwrap_or(Reading::Opaque)),
        }
    }

    /// Whether the payload has a frame, whole or broken. Bare Avro can start as a frame does, so where a mapping
    /// allows only files, bytes that are exactly one value of such a file are bare.
    pub(super) fn is_framed(&self, allowed: &Allowed) -> Result<bool, Finding> {
        let carried = self.carried()?;
        let Data::Bytes(bytes) = &carried.data else { return Ok(false) };
        let fits =
            |schema: &Arc<Schema>| Reading::with(schema, bytes, 0, MessageHint::First).check(bytes, schema).is_ok();
        let files = || allowed.entries().iter().map(|entry| entry.file());
        Ok(match carried.frame {
            Ok(None) => false,
            Ok(Some(Frame { length: 0, .. })) if self.registry.is_some() => true,
            _ if allowed.decodes() && files().all(|file| file.is_some()) => {
                self.registry.is_some() && !files().flatten().any(fits)
            }
            _ => true,
        })
    }

    pub(super) fn named(&self, allowed: &Allowed) -> Named<'a> {
        match self.carrier.dataschema() {
            None | Some("") => Named::Nothing,
            Some(name) if allowed.listing(name).next().is_some() => Named::Listed(name),
            Some(name) => self.registries.locate(name, self.registry).map_or(Named::Foreign(name), Named::Registered),
        }
    }

    pub(super) fn framed_ref(&self, frame: &Frame<'_>, allowed: &Allowed) -> Result<SchemaRef, Finding> {
        let registry = self.registry.ok_or_else(|| {
            let cause = format!("the payload names {}, and its input has no schema registry", frame.schema);
            Reason::SchemaUnknown.because(cause)
        })?;
        let question = match frame.schema {
            Question::Id(id, None) => Question::Id(id, allowed.context().cloned()),
            _ => frame.schema.clone(),
        };
        Ok(SchemaRef { registry, question })
    }

    /// Any answer but that the registry is unavailable.
    pub(super) fn ask(&self, wanted: &SchemaRef) -> Result<Answer, Trouble> {
        match self.source.answer(wanted) {
            None => Err(Trouble::Needs(wanted.clone())),
            Some(Answer::Unavailable(why)) => Err(Reason::SchemaRegistryUnavailable.because(&*why).into()),
            Some(answer) => Ok(answer),
        }
    }

    pub(super) fn schema(&self, wanted: &SchemaRef) -> Result<Arc<Schema>, Trouble> {
        match self.ask(wanted)? {
            Answer::Schema(schema) => Ok(schema),
            Answer::Versions(all) if !all.is_empty() => Ok(all[0].clone()),
            Answer::Missing(why) => Err(Reason::SchemaUnknown.because(&*why).into()),
            _ => Err(Reason::SchemaUnknown.because(format!("the registry has no {wanted}")).into()),
        }
    }
}

impl<'a> Decoded<'a> {
    pub fn new(reading: Reading<'a>, framed: Option<Arc<Schema>>) -> Self {
        Self { reading, framed, layers: Layers::default() }
    }
}

impl Carried<'_> {
    /// Headers that say that the value is in Avro's JSON encoding count with no registry too.
    pub fn frame_of_avro_json(&self) -> Option<&Frame<'_>> {
        self.frame.as_ref().ok()?.as_ref().filter(|frame| frame.length == 0 && frame.avro == AvroEncoding::Json)
    }

    pub fn bytes(&self) -> &[u8] {
        if let Data::Bytes(bytes) = &self.data { bytes } else { &[] }
    }
}

/// The value at a path in well-formed JSON text.
pub fn json_value<'j>(json: &'j str, path: &Path) -> Result<Option<Value<'j>>, Trouble> {
    match json::walk(json, &path.0)? {
        Walk::Ends(value) => Ok(value),
        stopped => Ok(Layers::default().finish("data", path, stopped)?.map(Value::into_owned)),
    }
}

fn mentions(media_type: &str, word: &str) -> bool {
    media_type.as_bytes().windows(word.len()).any(|window| window.eq_ignore_ascii_case(word.as_bytes()))
}
