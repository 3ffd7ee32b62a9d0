//! Payloads whose first bytes name a schema outside the configured registries: AWS Glue's framing on an input with
//! no Glue registry, and Avro's single-object encoding.

use std::{borrow::Cow, sync::Arc};

use super::{
    Allowed, Carrier, Payload, Schema, Schemas, Trouble,
    compiled::Plan,
    framing::{Mark, MessageHint},
    payload::{Decoded, Named},
    reading::Reading,
    scalar,
};
use crate::ids::{Finding, Reason, excerpt};

impl<'a> Payload<'a> {
    /// Bare Avro can start as a mark does, so bytes that are exactly one value of a schema at hand are bare.
    #[cold]
    pub(super) fn decode_marked(
        &self,
        mark: Mark,
        bytes: &Cow<'a, [u8]>,
        allowed: &Allowed,
    ) -> Result<Decoded<'a>, Trouble> {
        if let Mark::SingleObject(fingerprint) = mark
            && let Some(schema) = self.with_fingerprint(fingerprint, allowed)?
        {
            let reading = Reading::with(&schema, bytes, Mark::SINGLE_OBJECT_LENGTH, MessageHint::First);
            return Ok(Decoded::new(reading, Some(schema)));
        }
        match self.decode_bare(bytes, allowed) {
            Ok(bare) if bare.reading.is_whole_binary(bytes) => Ok(bare),
            Err(Trouble::Found(finding)) if finding.reason == Reason::SchemaRegistryUnavailable => Err(finding.into()),
            Err(needs @ Trouble::Needs(_)) => Err(needs),
            _ if matches!((self.carrier, mark), (Carrier::Value(..), Mark::SingleObject(_))) => {
                let mend = "A wrapper has no `allowedSchemas`: bind its attributes to headers or constants, and read `data` in mappings.";
                Err(unknown(mark, allowed, &Named::Nothing).mended_by(mend).into())
            }
            _ => Err(unknown(mark, allowed, &self.named(allowed)).into()),
        }
    }

    /// The schema of this fingerprint, among those that `dataschema` names or else those that are allowed.
    fn with_fingerprint(&self, fingerprint: u64, allowed: &Allowed) -> Result<Option<Arc<Schema>>, Trouble> {
        let mut found: Option<Arc<Schema>> = None;
        let mut consider = |schema: &Arc<Schema>| match (&schema.plan, found.as_deref()) {
            (Plan::Avro(plan), _) if plan.fingerprint() != fingerprint => Ok(()),
            (Plan::Avro(plan), Some(Schema { plan: Plan::Avro(first), label, .. })) if !plan.reads_like(first) => {
                let cause = format!("{label} and {} have one fingerprint, and other logical types", schema.label);
                Err(Reason::SchemaUnknown.because(cause).mended_by("Allow one of them, or name one with `dataschema`."))
            }
            (Plan::Avro(_), _) => {
                found.get_or_insert_with(|| schema.clone());
                Ok(())
            }
            _ => Ok(()),
        };
        let name = match self.named(allowed) {
            Named::Registered(wanted) => {
                consider(&self.schema(&wanted)?)?;
                return Ok(found);
            }
            Named::Listed(name) => Some(name),
            Named::Nothing | Named::Foreign(_) => None,
        };
        for entry in allowed.entries().iter().filter(|entry| name.is_none() || entry.dataschema.as_deref() == name) {
            match &entry.schemas {
                Schemas::File(schema) => consider(schema)?,
                Schemas::Registered { registry, subject } => {
                    self.versions(registry, subject)?.unwrap_or_default().iter().try_for_each(&mut consider)?
                }
            }
        }
        Ok(found)
    }
}

fn unknown(mark: Mark, allowed: &Allowed, named: &Named<'_>) -> Finding {
    let fingerprint = match mark {
        Mark::Glue(version) => return framed_by_glue(&version),
        Mark::SingleObject(fingerprint) => hex::encode(fingerprint.to_le_bytes()),
    };
    let lack = match named {
        Named::Registered(wanted) => format!("is not that of {wanted}, which `dataschema` names"),
        Named::Listed(name) => format!("is not that of `{}`, which `dataschema` names", excerpt(name)),
        _ if allowed.is_empty() => "is unknown, as no `allowedSchemas` are at hand".to_owned(),
        _ => format!("is that of no allowed schema: {allowed}"),
    };
    Reason::SchemaUnknown
        .because(format!("the payload is in Avro's single-object encoding, and its fingerprint {fingerprint} {lack}"))
        .mended_by("Add the schema that the producer writes with to `allowedSchemas`, and sign.")
}

pub(super) fn framed_by_glue(version: &[u8; 16]) -> Finding {
    let version = scalar::uuid(version);
    Reason::SchemaUnknown
        .because(format!(
            "the payload has AWS Glue's framing, with the schema version {version}, and no Glue registry is configured for its input"
        ))
        .mended_by("Give its input a registry with `glue`, or a `directory` with `framing: glue`.")
}
