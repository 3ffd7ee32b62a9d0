//! A schema of any format, ready for use.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use serde::{Deserialize, Serialize};
use sha2::{Digest as _, Sha256};

use super::{Format, Origin, Path, Source, Step, avro, json, protobuf, scalar};
use crate::ids::{Invalid, excerpt, invalid};

/// The most text that a schema may have, with all that it refers to.
pub const MAX_SCHEMA_BYTES: usize = 8 << 20;

/// One schema's use of another in a registry.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Reference {
    pub name: String,
    pub subject: String,
    /// -1 is the latest.
    pub version: i64,
}

/// What tells whether two names lead to one schema.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Identity {
    /// Its id in the Confluent API.
    id: Option<u32>,
    guid: Option<[u8; 16]>,
    content: [u8; 32],
}

impl Identity {
    pub fn new(text: &str, references: &[Reference], id: Option<u32>, guid: Option<&str>) -> Self {
        let mut content = Sha256::new();
        match (Source { name: "", text }).json() {
            Ok(mut json) => {
                json.sort_all_objects();
                content.update(json.to_string());
            }
            Err(_) => content.update(text.trim()),
        }
        let mut references = references.to_vec();
        references.sort();
        content.update(serde_json::to_vec(&references).unwrap_or_default());
        Self { id, guid: guid.and_then(scalar::parse_uuid), content: content.finalize().into() }
    }

    /// Equal ids are not enough, since each context has its own.
    pub fn is(&self, other: &Self) -> bool {
        match (self.guid, other.guid) {
            (Some(own), Some(others)) => own == others,
            _ => self.content == other.content && self.id.zip(other.id).is_none_or(|(own, others)| own == others),
        }
    }
}

pub struct Schema {
    /// For messages, such as "orders-value version 3 (Avro)".
    pub label: String,
    pub identity: Arc<Identity>,
    /// The length of its text and its references'.
    pub size: usize,
    /// No other schema of this process has the same, and none has zero.
    pub(super) serial: u64,
    pub(super) plan: Plan,
}

pub(super) enum Plan {
    Avro(avro::Plan),
    Json(Box<json::Validator>),
    Protobuf(protobuf::Plan),
}

impl Schema {
    /// `references` are all that `main` needs, at any depth.
    pub fn compile(
        label: &str,
        format: Format,
        origin: Origin,
        identity: Identity,
        main: Source<'_>,
        references: &[Source<'_>],
    ) -> Result<Self, Invalid> {
        static SERIALS: AtomicU64 = AtomicU64::new(1);
        let size = main.text.len() + references.iter().map(|source| source.text.len()).sum::<usize>();
        if size > MAX_SCHEMA_BYTES {
            return Err(invalid!("with its references it is larger than {} MiB", MAX_SCHEMA_BYTES >> 20));
        }
        let documents = || {
            let read = |source: &Source<'_>| source.json().map_err(|why| invalid!("{}: {why}", excerpt(source.name)));
            references.iter().map(read).collect::<Result<Vec<_>, _>>()
        };
        let plan = match format {
            Format::Avro => Plan::Avro(avro::Plan::compile(&main.json()?, &documents()?)?),
            Format::Json => {
                let named = references.iter().map(|source| source.name).zip(documents()?).collect();
                Plan::Json(Box::new(json::Validator::compile(main.name, main.json()?, named, origin)?))
            }
            Format::Protobuf => Plan::Protobuf(protobuf::Plan::compile(main, references)?),
        };
        let serial = SERIALS.fetch_add(1, Ordering::Relaxed);
        Ok(Self { label: format!("{label} ({format})"), identity: Arc::new(identity), size, serial, plan })
    }

    /// Whether a payload of this schema may have a value at the path. `message` narrows a Protobuf file to one type.
    pub fn has(&self, path: &Path, message: Option<&str>) -> bool {
        match &self.plan {
            Plan::Avro(plan) => plan.has(path.outer_steps()),
            Plan::Json(validator) => {
                let (steps, member) = (path.outer_steps(), |name: &str| [Step::Member(name.to_owned())]);
                let is_of_envelopes = || validator.has(&member("specversion"));
                validator.has(steps) || is_of_envelopes() && validator.has(&[&member("data"), steps].concat())
            }
            Plan::Protobuf(plan) => plan.has(path.outer_steps(), message),
        }
    }

    pub fn has_message(&self, name: &str) -> bool {
        matches!(&self.plan, Plan::Protobuf(plan) if plan.message_named(name).is_some())
    }

    pub(super) fn is_binary(&self) -> bool {
        !matches!(self.plan, Plan::Json(_))
    }
}
