//! What the parts of a running service, or a command, share.

use std::sync::Arc;

use crate::{config::Config, schema_registry::SchemaCache, stop::Stop, store::Live, telemetry::Auditor};

/// For every thread that reads events: deciding recurses as deep as an event may nest.
pub const STACK_BYTES: usize = 8 << 20;

/// What the parts of a running service share. Cheap to clone.
#[derive(Clone)]
pub struct Context {
    /// The config as it was at start. What reloads is in `live`.
    pub config: Arc<Config>,
    pub live: Live,
    pub auditor: Auditor,
    pub stop: Stop,
    pub runtime: tokio::runtime::Handle,
}

impl Context {
    /// For a command, where nothing reloads. A service takes them from the same `InForce` as its policy.
    pub fn schemas(&self) -> SchemaCache {
        self.live.load().schemas.clone()
    }
}
