//! Reading a typed route's copy back, for those who show or deliver JSON.

use crate::{
    event::Event,
    ids::{Reason, excerpt},
    policy::Policy,
    record::{OwnedRecord, REGISTRY_HEADER, Record},
    schema::{Answer, Format, GlueFrame, SchemaId, SchemaRef, SchemaSource, Trouble, decode_framed},
    typed::{FRAME_BYTES, as_normalized, full_name},
};

pub struct TypedCopy<'r> {
    event: Event<'r>,
    registry: &'r str,
    id: SchemaId,
    value: &'r [u8],
}

impl<'r> TypedCopy<'r> {
    /// None for any other route's copy.
    pub fn of(record: &Record<'r>) -> Option<Self> {
        let (registry, value) = (record.header(REGISTRY_HEADER)?.value_text()?, record.value?);
        let id = match GlueFrame::of(value) {
            Some(GlueFrame { version_id, is_compressed: false }) => SchemaId::Glue(version_id),
            _ => SchemaId::Confluent(u32::from_be_bytes(*value.strip_prefix(&[0])?.first_chunk()?)),
        };
        Some(Self { event: Event::read(record).ok()?, registry, id, value })
    }

    /// Its payload, as `format: json` would have written that.
    pub fn data(&self, policy: &Policy, schemas: &dyn SchemaSource) -> Result<Vec<u8>, Trouble> {
        let attribute = |name| self.event.attribute(name);
        let is_its = |format: &Format| attribute("datacontenttype") == Some(format.media_type());
        let Some(format) = [Format::Avro, Format::Protobuf].into_iter().find(is_its) else {
            let frame = if let SchemaId::Glue(_) = self.id { GlueFrame::LENGTH } else { FRAME_BYTES };
            return Ok(self.value[frame..].to_vec());
        };
        let concept = attribute("semantictype").or(attribute("semanticcandidate")).unwrap_or_default();
        let decoded = self.decode(policy, schemas, &full_name(concept).unwrap_or_default())?;
        let record = policy.node(concept).and_then(|node| node.record());
        Ok(as_normalized(&decoded, format, record.map_or(&Default::default(), |record| &record.properties)))
    }

    /// An id means something only in its own registry. If that has been renamed, the record's name tells which it is.
    fn decode(&self, policy: &Policy, schemas: &dyn SchemaSource, name: &str) -> Result<String, Trouble> {
        let registries = &policy.settings().registries;
        let candidates = registries.for_input(Some(self.registry)).map_or(0..registries.0.len(), |own| own..own + 1);
        for registry in candidates {
            let wanted = SchemaRef { registry, question: self.id.question() };
            match schemas.answer(&wanted).ok_or(Trouble::Needs(wanted))? {
                Answer::Schema(schema) if let Some(json) = decode_framed(&schema, self.value, name)? => {
                    return Ok(json);
                }
                Answer::Unavailable(why) => return Err(Reason::SchemaRegistryUnavailable.because(&*why).into()),
                _ => {}
            }
        }
        let (id, registry) = (self.id.question(), excerpt(self.registry));
        let cause = format!(
            "the copy was written as {name} with {id} of the registry {registry}, and no registry of the config has that schema"
        );
        Err(Reason::SchemaUnknown.because(cause).mended_by(REPLAY).into())
    }

    /// The whole copy, as `format: json` and `mode: binary` would have written that.
    pub fn to_json(&self, policy: &Policy, schemas: &dyn SchemaSource) -> Result<OwnedRecord, Trouble> {
        let mut record = self.event.record().to_owned_record();
        record.value = Some(self.data(policy, schemas)?);
        for header in record.headers.iter_mut().filter(|header| header.is("content-type")) {
            header.value = Some(b"application/json".into());
        }
        Ok(record)
    }
}

const REPLAY: &str = "Put that registry back into the config, or send the event again with `semroute replay`.";
