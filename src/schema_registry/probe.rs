//! Asks each remote registry whether it is there. While all schemas are cached, no fetch would tell.

use std::time::Duration;

use futures_util::future::{join, join_all};

use super::{SchemaCache, registry::Registry};
use crate::telemetry::Part;

const EVERY: Duration = Duration::from_secs(5);
const AFTER_A_FAILURE: Duration = Duration::from_secs(2);

impl SchemaCache {
    /// Probes the registry of this name once, and gives why it does not serve.
    pub async fn registry_fault(&self, name: &str) -> Option<String> {
        let registry = self.registries().find(|registry| registry.name == name)?;
        registry.probe().await.err().map(|refusal| registry.explain("its health", refusal))
    }

    /// Probes until `end`, and then takes back what it has reported: a successor may not have these registries.
    pub async fn watch_registries(&self, end: impl Future<Output = ()>) {
        let remote = self.registries().filter(|registry| registry.is_remote());
        tokio::select! {
            () = end => {}
            _ = join(join_all(remote.map(keep_probing)), std::future::pending::<()>()) => {}
        }
        for registry in self.registries() {
            Part::Registry(registry.name.clone()).clear();
            Part::SchemaFetch(registry.name.clone()).clear();
        }
    }
}

async fn keep_probing(registry: &Registry) {
    let (name, mut was_down) = (&registry.name, false);
    loop {
        let failure = registry.probe().await.err();
        if was_down && failure.is_none() {
            Part::SchemaFetch(name.clone()).clear();
        }
        was_down = failure.is_some();
        Part::Registry(name.clone()).set(failure.map(|refusal| registry.explain("its health", refusal)));
        tokio::time::sleep(if was_down { AFTER_A_FAILURE } else { EVERY }).await;
    }
}
