//! From files to a checked config, with every problem in its place.

use std::{
    collections::{BTreeMap, HashSet},
    path::{Path, PathBuf},
    sync::Arc,
};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    Config, FilePath, HttpSetting, Include, LastGoodFiles, Problem, Teams, TriggerConfig, cross_checks,
    file::{File, diagnose, parse_masked, read, read_tree, retain},
    include::included,
    routes, schema_registry, secret_files,
    team_files::{Found, OnDisk},
    variables::{Environment, Variables},
};
use crate::{
    catalog::{Diagnostic, Diagnostics, Node},
    policy::Route,
};

/// A file that `include` names.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Included {
    routes: Vec<Route>,
    triggers: Vec<TriggerConfig>,
}

/// Whether a config's registries will be called, or a pulled copy stands in for them.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Reach {
    Live,
    Copy,
}

impl Config {
    /// The error is ready to print: every problem, with file, line and the text underlined. A fault in a team's
    /// file is none: `teams` tells of it, and the file is left out until `admit_teams` is given its last good text.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        Ok(load(path, &|name| std::env::var(name))?)
    }

    /// The config's `schemaRegistries` alone and, where there are several, the `inputs` that choose among them.
    /// Whoever tests a catalog lacks the router's other variables and files.
    pub fn load_registries(path: &Path, reach: Reach) -> Result<Self, Diagnostics> {
        let environment = |name: &str| std::env::var(name);
        let (source, mut root) = parse_masked(path)?;
        let has_choice = root.get("schemaRegistries").is_some_and(|all| all.entries().len() > 1);
        retain(&mut root, |key| key == "schemaRegistries" || key == "inputs" && has_choice);
        for input in root.get_mut("inputs").map(Node::items_mut).unwrap_or_default() {
            retain(input, |key| key != "wrap");
        }
        let registries = root.get_mut("schemaRegistries").filter(|_| reach == Reach::Copy);
        let mut of_glue = Vec::new();
        for (name, registry) in registries.map(Node::entries_mut).unwrap_or_default() {
            of_glue.extend(registry.get("glue").and(name.text()).map(str::to_owned));
            // A URL that is known still tells which `dataschema` is the registry's.
            let is_unset = |key| {
                registry
                    .get(key)
                    .is_some_and(|url| !Variables::of(path, &environment).expand(&mut url.clone()).is_empty())
            };
            let unset: Vec<_> = ["url", "directory", "aliases"].into_iter().filter(|key| is_unset(key)).collect();
            let is_for_calls = |key: &str| ["glue", "auth", "tls", "headers", "timeout"].contains(&key);
            retain(registry, |key| !is_for_calls(key) && !unset.contains(&key));
        }
        let (file, mut config) = read_tree::<Self>(path, source, root, &environment).map_err(Diagnostics::sorted)?;
        for (name, registry) in config.schema_registries.iter_mut().filter(|_| reach == Reach::Copy) {
            // Until the copy's folder takes its place, this only keeps the registry apart from the others.
            if registry.url.is_none() {
                registry.directory.get_or_insert_with(|| FilePath(name.into()));
            }
            if of_glue.contains(name) {
                registry.framing = Some(crate::schema::Framing::Glue);
            }
        }
        let mut problems = schema_registry::check(&mut config.schema_registries);
        routes::check_inputs(&config, &mut |at, message| problems.push(Problem { at, message }));
        let found: Vec<_> = problems.iter().map(|problem| diagnose(std::slice::from_ref(&file), problem)).collect();
        if found.is_empty() { Ok(config) } else { Err(Diagnostics::sorted(found)) }
    }

    /// The ids under `authorities`, as far as they can be read.
    pub fn authorities_in(path: &Path) -> Vec<String> {
        let Ok((_, mut root)) = parse_masked(path) else { return Vec::new() };
        let id = |authority: &mut Node| {
            let id = authority.get_mut("id")?;
            Variables::of(path, &|name| std::env::var(name)).expand(id);
            id.text().map(str::to_owned)
        };
        root.get_mut("authorities").map(Node::items_mut).unwrap_or_default().iter_mut().filter_map(id).collect()
    }

    /// The files that loading would read now, each with its team if it has bounds.
    pub fn watched_files(&self) -> BTreeMap<PathBuf, Option<String>> {
        let mut files = BTreeMap::from([(self.path.clone(), None)]);
        let (bounded, plain): (Vec<_>, _) = self.include.iter().partition(|entry| entry.bounds().is_some());
        for entry in bounded.into_iter().chain(plain) {
            for path in entry.patterns().iter().flat_map(|one| included(self.folder(), one).unwrap_or_default()) {
                files.entry(path).or_insert_with(|| entry.bounds().map(|bounds| bounds.team.clone()));
            }
        }
        for (path, team) in secret_files::named() {
            files.entry(path).or_insert(team);
        }
        files
    }

    /// Takes this team's files as `earlier` has read them. They count from the next `admit_teams`.
    pub fn rewind_team(&mut self, team: &str, earlier: &Self) {
        let patterns = |config: &'_ Self, entry: usize| {
            config.include[entry].bounds().filter(|bounds| bounds.team == team).map(|bounds| bounds.files.clone())
        };
        for entry in 0..self.include.len() {
            let Some(files) = patterns(self, entry) else { continue };
            let is_same = |old: &usize| patterns(earlier, *old).is_some_and(|old| old.as_slice() == files.as_slice());
            let Some(old_entry) = (0..earlier.include.len()).find(is_same) else { continue };
            let (disk, old) = (Arc::make_mut(&mut self.teams.on_disk), &earlier.teams.on_disk);
            for (now, before) in [(&mut disk.files, &old.files), (&mut disk.unlisted, &old.unlisted)] {
                now.retain(|found| found.entry != entry);
                // An edit of `include` may have given a file to another entry.
                let is_free = |found: &&Found| found.entry == old_entry && now.iter().all(|one| one.path != found.path);
                let kept: Vec<_> =
                    before.iter().filter(is_free).map(|found| Found { entry, ..found.clone() }).collect();
                now.extend(kept);
            }
        }
    }
}

impl HttpSetting {
    /// The config's `http` alone. A router that refuses the rest of the file still listens there.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let (source, mut root) = parse_masked(path)?;
        let Some(http) = root.get_mut("http") else { return Ok(Self::default()) };
        let unset = Variables::of(path, &|name| std::env::var(name)).expand(http);
        let read = if unset.is_empty() { http.read() } else { Err(unset) };
        Ok(read
            .map_err(|faults| Diagnostics::sorted(faults.into_iter().map(|fault| source.diagnose(fault)).collect()))?)
    }
}

fn load(path: &Path, environment: Environment<'_>) -> Result<Config, Diagnostics> {
    let (main, mut config) = read::<Config>(path, environment).map_err(Diagnostics::sorted)?;
    if main.root.is_null() {
        let error = Diagnostic::error(main.source.name(), "the config is empty");
        return Err(error.help("`semroute init DIR` makes one to start from").into());
    }
    config.path = main.path.clone();
    let mut files = vec![main];
    let mut found = Vec::new();
    let mut complete = true;
    let mut seen = HashSet::from([path.canonicalize().ok()]);
    let bounded = OnDisk::read(path, &config.include);
    for (index, entry) in config.include.iter().enumerate() {
        let Include::Plain(pattern) = entry else { continue };
        let paths = included(path.parent().unwrap_or(Path::new("")), pattern).unwrap_or_else(|message| {
            found.push(diagnose(&files, &Problem { at: format!("/include/{index}"), message: message.into() }));
            Vec::new()
        });
        for path in paths.iter().filter(|path| !bounded.has(path) && seen.insert(path.canonicalize().ok())) {
            match read::<Included>(path, environment) {
                Ok((file, more)) => {
                    config.routes.extend(more.routes);
                    config.triggers.extend(more.triggers);
                    files.push(file);
                }
                Err(more) => {
                    found.extend(more);
                    complete = false;
                }
            }
        }
    }
    if complete {
        found.extend(cross_checks::check(&mut config).iter().map(|problem| diagnose(&files, problem)));
    }
    if found.is_empty() { Ok(with_teams(config, files, bounded)) } else { Err(Diagnostics::sorted(found)) }
}

/// Adds the teams' files to a config that is sound without them.
pub(super) fn with_teams(mut config: Config, files: Vec<File>, bounded: OnDisk) -> Config {
    config.teams = Teams {
        on_disk: Arc::new(bounded),
        unbounded_files: Arc::new(files),
        unbounded_triggers: config.triggers.clone(),
        ..Teams::default()
    };
    if config.has_teams() {
        // Whether the other files are at fault depends on the last good texts, so a later call has the say.
        let _ = config.admit_teams(&LastGoodFiles::new(), &());
    }
    config
}
