//! A catalog that is yet to be signed, for the commands that look ahead.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::{Context as _, ensure};
use jiff::Timestamp;

use crate::{
    context::Context,
    ids::excerpt,
    policy::Policy,
    schema_registry::Outage,
    schema_registry::RegistrySearch,
    store,
    trust::{Snapshot, broken_promises, tolerated_breaks},
};

/// The policy in force, with this catalog as its authority's next snapshot.
pub fn once_signed(folder: &Path, with: &[PathBuf], context: &Context, policy: &Policy) -> anyhow::Result<Policy> {
    let config = &context.config;
    let mut search = RegistrySearch::new(&config.path, &context.runtime);
    search.named = Some(&config.path);
    let report = store::examine_catalog(folder, with, &search, Outage::SkipsTests)?;
    let skipped = report.tests.skipped;
    let catalog = report.passed()?;
    if skipped > 0 {
        tracing::warn!(
            "{skipped} of the catalog's tests were skipped for want of a registry: `semroute check` says why"
        );
    }
    let mut authorities = policy.authorities().to_vec();
    let authority = authorities.iter_mut().find(|authority| authority.id == catalog.authority).with_context(|| {
        format!("the catalog is of {}, which is none of the config's `authorities`", excerpt(&catalog.authority))
    })?;
    let broken = authority.snapshot.as_ref().map(|old| broken_promises(old, &catalog.content)).unwrap_or_default();
    ensure!(
        broken.is_empty(),
        "a stable concept keeps its meaning, so `sign` would refuse this:\n  {}",
        broken.join("\n  ")
    );
    let breaks = authority.snapshot.iter().flat_map(|old| tolerated_breaks(&old.content, &catalog.content));
    breaks.for_each(|warning| tracing::warn!("{warning}"));
    if let Some(length) =
        config.authorities.iter().find(|one| one.id == catalog.authority).and_then(|one| one.probation)
    {
        tracing::warn!(
            "this is how events fare once the probation of {} is over: until then, one that had a meaning and gets \
             another reaches only read-only routes",
            String::from(length)
        );
    }
    let mut snapshot = Snapshot::unsigned(&catalog.authority, catalog.content, Timestamp::now());
    // It would be newer than any that has held an entry.
    snapshot.manifest.sequence = u64::MAX;
    authority.snapshot = Some(Arc::new(snapshot));
    Ok(Policy::compile(authorities, config.settings())?)
}
