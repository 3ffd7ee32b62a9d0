//! The registries that a catalog's tests run against: a config's, or a pulled copy.

use std::{
    cell::RefCell,
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
    rc::Rc,
};

use anyhow::{Context as _, ensure};
use tokio::runtime::Handle;

use super::{RegistryFinder, RegistryNeed, SchemaCache, TestRegistries, directory};
use crate::{
    catalog::{Diagnostic, Diagnostics},
    config::{Config, FilePath, Reach, SchemaRegistryConfig},
    schema::{Answer, Framing, SchemaRef, SchemaSource},
};

/// By a registry's place, its first failure to answer.
type Silent = Rc<RefCell<BTreeMap<String, Answer>>>;

/// Where a command looks. Nothing is read until a test needs a registry.
pub struct RegistrySearch<'s> {
    /// The config that the user named, which serves every catalog.
    pub named: Option<&'s Path>,
    /// Configs that are checked together with the catalogs.
    pub listed: &'s [PathBuf],
    default: &'s Path,
    /// A pulled copy, to stand in for the registries.
    pub copy: Option<&'s Path>,
    runtime: &'s Handle,
    silent: Silent,
}

impl RegistryFinder for RegistrySearch<'_> {
    fn find(&self, need: &RegistryNeed<'_>) -> anyhow::Result<Result<Option<TestRegistries>, Diagnostics>> {
        let path = self.config_for(need);
        if let Some(path) = &path {
            ensure!(path.exists(), "there is no config file {}", path.display());
        }
        let reach = if self.copy.is_some() { Reach::Copy } else { Reach::Live };
        let config = match path.as_deref().map(|path| Config::load_registries(path, reach)).transpose() {
            Ok(config) => config.filter(|config| !config.schema_registries.is_empty()),
            Err(problems) => return Ok(Err(problems)),
        };
        Ok(match (self.copy, config) {
            (Some(copy), config) => Ok(Some(self.open_copy(copy, config, need)?)),
            (None, Some(config)) => self.open(&config, &config, true).map(Some).map_err(|error| {
                Diagnostic::error(&path.unwrap_or_default().display().to_string(), format!("{error:#}")).into()
            }),
            (None, None) => Ok(None),
        })
    }
}

impl<'s> RegistrySearch<'s> {
    /// `default` is the config to try if no other is a catalog's.
    pub fn new(default: &'s Path, runtime: &'s Handle) -> Self {
        Self { named: None, listed: &[], default, copy: None, runtime, silent: Silent::default() }
    }

    fn config_for(&self, need: &RegistryNeed<'_>) -> Option<PathBuf> {
        if let Some(named) = self.named {
            return Some(named.to_owned());
        }
        let lists = |config: &Path| Config::authorities_in(config).iter().any(|id| id == need.authority);
        let folder = need.folder.canonicalize().ok()?;
        // As `init` lays a folder out. The path as it was given reads better in an error.
        let of_init = [need.folder, &folder]
            .into_iter()
            .find(|folder| folder.ends_with("catalog"))
            .map(|folder| folder.with_file_name("semroute.yaml"))
            .filter(|config| config.is_file());
        let is_beside = self.default.canonicalize().is_ok_and(|config| config.parent() == folder.parent());
        (self.listed.iter().find(|config| lists(config)).cloned())
            .or(of_init)
            .or_else(|| self.listed.first().cloned())
            .or_else(|| {
                let is_own = lists(self.default) || is_beside && Config::authorities_in(self.default).is_empty();
                is_own.then(|| self.default.to_owned())
            })
    }

    /// A config still tells the names, framing, contexts and URLs. With none, the catalog and its tests tell what they can.
    fn open_copy(
        &self,
        copy: &Path,
        config: Option<Config>,
        need: &RegistryNeed<'_>,
    ) -> anyhow::Result<TestRegistries> {
        let inner = directory::registries_in(copy)?;
        let at = |name: &str| {
            Some(FilePath(if inner.is_empty() { copy.to_owned() } else { copy.join(directory::folder_name(name)) }))
        };
        let has_config = config.is_some();
        let described = config.unwrap_or_else(|| {
            let mut names: BTreeSet<_> = need.names.iter().chain(&inner).cloned().collect();
            if names.is_empty() {
                names.insert(copy.display().to_string());
            }
            let registry = |name: String| {
                let aliases = need.urls.iter().cloned().collect();
                let directory = at(&name);
                let framing = directory.iter().any(|own| directory::is_of_glue(&own.0)).then_some(Framing::Glue);
                (name, SchemaRegistryConfig { directory, aliases, framing, ..Default::default() })
            };
            Config { schema_registries: names.into_iter().map(registry).collect(), ..Config::default() }
        });
        let mut reached = described.clone();
        for (name, registry) in &mut reached.schema_registries {
            (registry.url, registry.directory) = (None, at(name));
        }
        self.open(&described, &reached, has_config).context("cannot use the copy that `--schemas` names")
    }

    fn open(&self, described: &Config, reached: &Config, has_config: bool) -> anyhow::Result<TestRegistries> {
        let places = reached.settings().registries.0.into_iter().map(|registry| registry.place).collect();
        let cache = SchemaCache::new(reached, self.runtime.clone())?;
        Ok(TestRegistries {
            registries: described.settings().registries,
            inputs: has_config.then(|| described.inputs.clone()),
            source: Box::new(AskedOnce { cache, places, silent: self.silent.clone() }),
        })
    }
}

/// Waits for each answer, and asks no registry again that has given none. So an outage costs one timeout.
struct AskedOnce {
    cache: SchemaCache,
    places: Vec<String>,
    silent: Silent,
}

impl SchemaSource for AskedOnce {
    fn answer(&self, wanted: &SchemaRef) -> Option<Answer> {
        let place = &self.places[wanted.registry];
        if let Some(failure) = self.silent.borrow().get(place) {
            return Some(failure.clone());
        }
        let answer = self.cache.ask(wanted);
        if matches!(answer, Answer::Unavailable(_)) {
            self.silent.borrow_mut().insert(place.clone(), answer.clone());
        }
        Some(answer)
    }
}
