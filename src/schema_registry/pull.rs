//! Copies a registry into a schema directory.

use std::{collections::BTreeSet, fs, path::Path, sync::Arc};

use anyhow::{Context as _, anyhow};
use futures_util::StreamExt;
use indicatif::ProgressBar;
use serde::Serialize;

use super::{
    SchemaCache,
    client::REQUESTS_AT_ONCE,
    directory::folder_name,
    document::{Document, Refusal, optional, qualified, split_context},
    registry::Registry,
};
use crate::schema::{Subject, Versions};

/// What to copy of one registry.
pub struct Pull<'a> {
    pub registry: &'a str,
    /// Those that mappings allow. Their references follow by themselves.
    pub subjects: BTreeSet<String>,
    /// Also all others: an event may name any, and is then decided by it.
    pub everything: bool,
    pub into: &'a Path,
}

#[derive(Default, Serialize)]
pub struct Pulled {
    pub subjects: usize,
    pub versions: usize,
    /// Subjects that are allowed or referred to, and that the registry lacks.
    pub missing: Vec<String>,
}

impl Pull<'_> {
    /// Files that are there already are replaced, and none is removed.
    pub async fn run(self, cache: &SchemaCache, progress: &ProgressBar) -> anyhow::Result<Pulled> {
        let registry =
            cache.registries().find(|registry| registry.name == self.registry).context("no such registry")?;
        let mut needed: BTreeSet<_> = self.subjects.iter().map(|subject| registry.qualified(subject)).collect();
        let mut pending = needed.clone();
        if self.everything {
            let listed = registry.subjects().await.map_err(|refusal| {
                anyhow!("{}; --allowed-only needs no such list", registry.explain("its list of subjects", refusal))
            })?;
            pending.extend(listed.iter().map(|subject| registry.qualified(subject)));
        }
        fs::create_dir_all(self.into).with_context(|| format!("cannot create {}", self.into.display()))?;
        let (mut pulled, mut seen) = (Pulled::default(), BTreeSet::new());
        while !pending.is_empty() {
            progress.inc_length(pending.len() as u64);
            seen.extend(pending.iter().cloned());
            let fetches =
                futures_util::stream::iter(std::mem::take(&mut pending)).map(|name| versions_of(registry, name));
            let mut subjects = fetches.buffered(REQUESTS_AT_ONCE);
            while let Some(subject) = subjects.next().await {
                let (name, documents) = subject?;
                progress.inc(1);
                if documents.is_empty() {
                    pulled.missing.push(name);
                    continue;
                }
                for document in &documents {
                    write(&self.into.join(folder_name(&name)), document)?;
                    let used =
                        document.references().iter().map(|used| qualified(&used.subject, split_context(&name).0));
                    needed.extend(used.clone());
                    pending.extend(used.filter(|subject| !seen.contains(subject)));
                }
                pulled.subjects += 1;
                pulled.versions += documents.len();
            }
        }
        pulled.missing.retain(|subject| needed.contains(subject));
        Ok(pulled)
    }
}

async fn versions_of(registry: &Registry, name: String) -> anyhow::Result<(String, Vec<Document>)> {
    let subject = Subject { name, versions: Versions::From(1) };
    let mut documents = Vec::new();
    let listing = async {
        let listed = Subject {
            name: subject.name.clone(),
            versions: Versions::Listed(registry.all_numbers(&subject.name).await?),
        };
        let keep = |document: Arc<Document>| {
            documents.push(Document::clone(&document));
            true
        };
        registry.each_version(&listed, keep).await
    };
    optional(listing.await).map_err(|refusal: Refusal| anyhow!(registry.explain(&subject, refusal)))?;
    for document in &mut documents {
        document.global_id = registry.global_id(document).await;
    }
    Ok((subject.name, documents))
}

/// By way of a hidden file, so that a router that reads the folder meanwhile sees no half of one.
fn write(folder: &Path, document: &Document) -> anyhow::Result<()> {
    let version = document.version.unwrap_or_default();
    let (draft, path) = (folder.join(format!(".{version}.json")), folder.join(format!("{version}.json")));
    let text = serde_json::to_string_pretty(document)? + "\n";
    (fs::create_dir_all(folder).and_then(|()| fs::write(&draft, text)).and_then(|()| fs::rename(&draft, &path)))
        .with_context(|| format!("cannot write {}", path.display()))
}
