//! One reading of the quarantine topic, in bounded memory.

use std::{cmp::Reverse, collections::BTreeMap};

use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;
use serde_json::{Map, Value};

use crate::{
    config::Config,
    holding::{Summary, for_each_held},
    ids::Reason,
    record::{Record, to_kcat},
};

const MAX_ENTRIES: usize = 50_000;
/// A producer chooses its `type`, so there may be a cause for each event.
const MAX_CAUSES: usize = 500;
const MAX_SAMPLE_BYTES: usize = 32 * 1024;

/// Entries and causes each come with the key that they are paged by.
pub struct Scan {
    pub read_at: Timestamp,
    pub held: usize,
    pub entries: Vec<(String, Summary)>,
    pub causes: Vec<(String, Cause)>,
}

/// The held events of one reason, type and input topic.
#[derive(Clone, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub struct Cause {
    pub reason: String,
    #[serde(rename = "type")]
    pub event_type: Option<String>,
    pub topic: String,
    pub count: usize,
    /// The first of them.
    first: Summary,
    /// Its record, in the form that `/v1/explain` reads. Null if it is over 32 KiB.
    sample: Option<Map<String, Value>>,
    /// What would mend it.
    remedy: Option<&'static str>,
    /// The commands that lead there. Words in capitals are for the reader to fill in.
    commands: Vec<String>,
}

impl Scan {
    pub fn read(config: &Config, now: Timestamp) -> anyhow::Result<Self> {
        let (mut held, mut entries, mut causes) = (0, Vec::new(), BTreeMap::<_, Cause>::new());
        for_each_held(config, &mut |entry, record| {
            held += 1;
            if entries.len() < MAX_ENTRIES {
                let Record { topic, partition, offset, element, .. } = record;
                let key = format!("{topic}/{partition:010}/{offset:019}/{:010}/{}", element.unwrap_or(0), entry.entry);
                entries.push((key, entry.clone()));
            }
            let key = (entry.reason.clone(), entry.event_type.clone(), record.topic.to_owned());
            if causes.len() < MAX_CAUSES || causes.contains_key(&key) {
                causes.entry(key).or_insert_with(|| Cause::of(entry, record)).count += 1;
            }
        })?;
        let mut causes: Vec<_> = causes.into_values().collect();
        causes.sort_by_key(|cause| Reverse(cause.count));
        let causes = causes.into_iter().enumerate().map(|(rank, cause)| (format!("{rank:03}"), cause)).collect();
        Ok(Self { read_at: now, held, entries, causes })
    }
}

impl Cause {
    fn of(entry: &Summary, record: &Record<'_>) -> Self {
        let reason = entry.reason.parse::<Reason>().ok();
        let headers = record.headers.iter().flat_map(|header| [Some(&*header.name), header.value.as_deref()]);
        let size: usize = headers.chain([record.key, record.value]).flatten().map(<[u8]>::len).sum();
        Self {
            reason: entry.reason.clone(),
            event_type: entry.event_type.clone(),
            topic: record.topic.to_owned(),
            count: 0,
            first: entry.clone(),
            sample: (size <= MAX_SAMPLE_BYTES).then(|| to_kcat(record)),
            // An entry stores its cause and its remedy as one text, so only the text shows which remedy it has.
            remedy: reason.map(Reason::remedy).filter(|usual| entry.detail.ends_with(usual)),
            commands: commands(reason, &entry.origin),
        }
    }
}

/// They hold no producer's text, since people paste them into a shell.
fn commands(reason: Option<Reason>, origin: &str) -> Vec<String> {
    let is_plain = origin.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"._-/".contains(&byte));
    let explain = format!("semroute explain --at={}", if is_plain { origin } else { "ORIGIN" });
    let sign = "semroute sign CATALOG --key KEY --out SNAPSHOT";
    let commands: &[&str] = match reason {
        Some(Reason::MappingMissing) => &["semroute discover", "semroute preview CATALOG", sign],
        Some(Reason::MappingRevoked | Reason::ConceptRevoked) => {
            &[&explain, "semroute revoke SNAPSHOT --reinstate ID --key KEY --out REVOCATIONS"]
        }
        Some(Reason::RegistryStale) => &[sign, "semroute revoke SNAPSHOT --key KEY --out REVOCATIONS"],
        Some(
            Reason::RouteMissing | Reason::FilterFieldMissing | Reason::MappingUntrusted | Reason::MappingAmbiguous,
        ) => &[&explain, "semroute preview NEW_CONFIG"],
        Some(Reason::SchemaRegistryUnavailable | Reason::SchemaUnknown | Reason::SchemaMismatch) | None => &[&explain],
        Some(_) => &[&explain, "semroute preview CATALOG", sign],
    };
    commands.iter().map(|&command| command.to_owned()).collect()
}
