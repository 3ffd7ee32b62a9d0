//! Ways into the core for this crate's own benchmarks and fuzzer. They are no part of its API, and may change at any time.

#[cfg(any(test, feature = "fuzz"))]
pub mod fuzz;
#[cfg(test)]
#[path = "../../tests/simulator/mod.rs"]
mod simulator;

use std::{hint::black_box, sync::Arc};

use jiff::Timestamp;

pub use crate::schema::Format;
use crate::{
    decision::{Options, decide},
    policy::{Policy, Settings},
    record::{Header, OwnedRecord},
    schema::{Identity, NoSchemas, Origin, Path, Schema, Source, Step},
    trust::{Authority, Snapshot},
};

/// A policy, and one record to decide under it.
pub struct Case {
    policy: Policy,
    record: OwnedRecord,
}

impl Case {
    /// `content` is a snapshot's, and `routes` is the config's.
    pub fn new(
        content: serde_json::Value,
        routes: serde_json::Value,
        headers: &[(&'static str, &'static str)],
        value: Vec<u8>,
    ) -> Self {
        let content = serde_json::from_value(content).expect("a snapshot's content");
        let authority =
            Authority::believed(Snapshot::unsigned("urn:example:registry:bench", content, Timestamp::UNIX_EPOCH));
        let settings = Settings { routes: serde_json::from_value(routes).expect("routes"), ..Settings::default() };
        let headers = headers.iter().map(|(name, value)| Header::text(name, *value)).collect();
        Self {
            policy: Policy::compile(vec![authority], settings).expect("a policy"),
            record: OwnedRecord { topic: "events".into(), value: Some(value), headers, ..OwnedRecord::default() },
        }
    }

    /// Decides, with all outputs made, and lends the first one's value to `look`. Panics unless the record is routed.
    pub fn route<T>(&self, look: impl FnOnce(&[u8]) -> T) -> T {
        let decisions = decide(&self.policy, &NoSchemas, &self.record.view(), &Options::at(Timestamp::UNIX_EPOCH))
            .expect("no registry");
        let output = decisions[0].outputs.first().unwrap_or_else(|| panic!("{}", decisions[0].detail()));
        look(output.message.value.as_deref().unwrap_or_default())
    }
}

/// A schema's reader alone, with no event around the payload.
pub struct Reader {
    schema: Arc<Schema>,
    paths: Vec<Path>,
}

impl Reader {
    /// `fields` are the top-level members to read.
    pub fn new(format: Format, text: &str, fields: &[&str]) -> Self {
        let identity = Identity::new(text, &[], None, None);
        let schema = Schema::compile("the schema", format, Origin::Catalog, identity, Source { name: "", text }, &[])
            .expect("a schema");
        let paths = fields.iter().map(|name| Path(vec![Step::Member((*name).into())])).collect();
        Self { schema: Arc::new(schema), paths }
    }

    /// Whether the payload keeps to the schema and has all the fields.
    pub fn passes(&self, payload: &[u8]) -> bool {
        self.schema.has_values(payload, &self.paths, |value| drop(black_box(value)))
    }
}
