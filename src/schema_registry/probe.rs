//! Asks each remote registry whether it is there. While all schemas are cached, no fetch would tell.

use std::time::Duration;

use super::{SchemaCache, registry::Registry};
use crate::{stop::Stop, telemetry::Part};

const EVERY: Duration = Duration::from_secs(5);
const AFTER_A_FAILURE: Duration = Duration::from_secs(2);

impl SchemaCache {
    /// Probes in tasks of their own, until `stop`.
    pub fn watch_registries(&self, stop: &Stop) {
        for (place, _) in self.registries().enumerate().filter(|(_, registry)| registry.is_remote()) {
            let (cache, stop) = (self.clone(), stop.clone());
            self.runtime().spawn(async move {
                tokio::select! {
                    () = stop.raised() => {}
                    () = keep_probing(cache.registries().nth(place).expect("it has been listed")) => {}
                }
            });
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
