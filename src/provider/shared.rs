//! One `Provider` for all the triggers that use it, so that its program runs once and its tools are listed once.

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::{Arc, Mutex, PoisonError, Weak},
};

use super::{Provider, folder_of, named};
use crate::{
    config::{Config, ProviderConfig},
    ids::Digest,
};

static IN_USE: Mutex<Vec<Weak<Shared>>> = Mutex::new(Vec::new());

struct Shared {
    provider: Arc<Provider>,
    setting: Setting,
}

/// What else than its config sets a provider apart.
#[derive(PartialEq)]
struct Setting {
    folder: PathBuf,
    /// It bounds the idle connections, of which a program has none.
    concurrency: Option<NonZeroU32>,
    /// So that a trigger which starts after a certificate was renewed uses the new one.
    key_files: Vec<Option<Digest>>,
}

/// One trigger's use of a provider.
pub struct Lease(Arc<Shared>);

impl Lease {
    /// Of the config's providers, or those named. Nothing is contacted or started yet.
    pub fn all(config: &Config, only: Option<&[String]>, concurrency: NonZeroU32) -> anyhow::Result<Vec<Self>> {
        named(config, only).map(|provider| Self::new(provider, folder_of(config), concurrency)).collect()
    }

    fn new(config: &ProviderConfig, folder: &Path, concurrency: NonZeroU32) -> anyhow::Result<Self> {
        let setting = Setting {
            folder: folder.to_owned(),
            concurrency: (!config.is_program()).then_some(concurrency),
            key_files: config.key_files().map(|file| std::fs::read(&file.0).ok().map(Digest::of)).collect(),
        };
        let mut in_use = IN_USE.lock().unwrap_or_else(PoisonError::into_inner);
        in_use.retain(|shared| shared.strong_count() > 0);
        let is_alike = |shared: &Arc<Shared>| shared.provider.config == *config && shared.setting == setting;
        if let Some(shared) = in_use.iter().filter_map(Weak::upgrade).find(is_alike) {
            return Ok(Self(shared));
        }
        let shared = Arc::new(Shared { provider: Provider::new(config, folder, concurrency)?, setting });
        in_use.push(Arc::downgrade(&shared));
        Ok(Self(shared))
    }

    pub fn provider(&self) -> Arc<Provider> {
        self.0.provider.clone()
    }

    /// The last lease to end closes the provider.
    pub async fn end(self) {
        if let Some(shared) = Arc::into_inner(self.0) {
            shared.provider.close().await;
        }
    }
}
