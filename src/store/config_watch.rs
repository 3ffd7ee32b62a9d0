//! Notices edits to the config, its included files and its keys, and tells what of them can reload.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::PathBuf,
    time::Instant,
};

use anyhow::bail;

use super::{
    files::{Changes, Stamp},
    load::read_keyrings,
};
use crate::{config::Config, policy::Route, schema::Registries, telemetry::Part, trust::Keyring};

/// By team. The main file, the keys and the included files without bounds have none.
type Stamps = BTreeMap<Option<String>, Vec<(PathBuf, Option<Stamp>)>>;

pub struct ConfigWatch {
    /// The config as it last loaded, in force or not. It names the files to watch.
    latest: Config,
    previous_look: Stamps,
    /// Each team's files as they last were when still.
    settled: Stamps,
    changes: Changes<Stamps>,
    needs_restart: Vec<&'static str>,
}

impl ConfigWatch {
    pub fn new(config: Config) -> Self {
        let (previous_look, settled) = Default::default();
        Self { latest: config, previous_look, settled, changes: Changes::new(), needs_restart: Vec::new() }
    }

    fn stamps(&self) -> Stamps {
        let keys = self.latest.authorities.iter().flat_map(|each| each.keys.iter().chain(&each.revocation_keys));
        let mut stamps = Stamps::new();
        for (path, team) in self.latest.watched_files().into_iter().chain(keys.map(|key| (key.0.clone(), None))) {
            let stamp = Stamp::of(&path).ok();
            stamps.entry(team).or_default().push((path, stamp));
        }
        stamps
    }

    /// If a file may have changed: the running config with the keys that reload taken from the files.
    /// With `anyway`, also if none has.
    pub fn look(&mut self, running: &Config, anyway: bool) -> Option<anyhow::Result<(Config, Vec<Keyring>)>> {
        // The first half of a YAML file is often valid too, so nothing counts until it has been still for a while.
        let stamps = self.stamps();
        let mut restless = teams_that_differ(&std::mem::replace(&mut self.previous_look, stamps.clone()), &stamps)?;
        let is_restless = |team: &Option<String>| team.as_ref().is_some_and(|team| restless.contains(team));
        self.settled.retain(|team, _| is_restless(team));
        self.settled.extend(stamps.clone().into_iter().filter(|(team, _)| !is_restless(team)));
        if !(self.changes.is_due(self.settled.clone(), Instant::now()) || anyway) {
            return None;
        }
        let loaded = Config::load(&running.path);
        restless.extend(teams_that_differ(&stamps, &self.stamps())?);
        Some(loaded.and_then(|mut loaded| {
            // No other team waits for one that keeps writing.
            restless.iter().for_each(|team| loaded.rewind_team(team, &self.latest));
            self.merge(running, loaded)
        }))
    }

    fn merge(&mut self, running: &Config, mut loaded: Config) -> anyhow::Result<(Config, Vec<Keyring>)> {
        for section in running.renew_logins(&loaded) {
            tracing::info!("the new secret of `{section}` is in use");
        }
        let mut fixed = fixed_keys_that_differ(running, &loaded);
        self.latest = loaded.clone();
        let kept = is_moving(running, &loaded).then(|| keep_sources(running, &mut loaded, &mut fixed));
        if !fixed.is_empty() && fixed != self.needs_restart {
            tracing::warn!("a change to `{}` needs a restart to take effect", fixed.join("`, `"));
        }
        Part::FixedKeys.set((!fixed.is_empty()).then(|| format!("`{}`", fixed.join("`, `"))));
        self.needs_restart = fixed;
        kept.transpose()?;
        let Config { teams, include, prefixes, authorities, routes, triggers, providers, .. } = loaded;
        let Config { inputs, ingress, schema_registries, .. } = loaded;
        let config = Config { teams, include, prefixes, authorities, routes, triggers, providers, ..running.clone() };
        let config = Config { inputs, ingress, schema_registries, ..config };
        let keyrings = read_keyrings(&config)?;
        Ok((config, keyrings))
    }
}

/// Whether the edit is for other clusters, other topics of semroute's own, or a listener that is not there. Its inputs,
/// ingress and registries have been checked against those, and are likely meant for them.
fn is_moving(running: &Config, loaded: &Config) -> bool {
    let place = |config: &Config| {
        let destination = config.destination.as_ref().map(|cluster| cluster.brokers.clone());
        let own = [config.quarantine_topic(), config.dead_letter_topic(), config.audit_topic(), config.state_topic()];
        let sides = (config.quarantine.cluster, config.dead_letter.cluster);
        let identities = (config.group.clone(), config.identities.clone());
        (config.kafka.brokers.clone(), destination, own, sides, identities, config.http.0.is_some())
    };
    place(running) != place(loaded)
}

/// Gives `loaded` the running inputs, ingress and registries, and adds those that differed to `fixed`.
fn keep_sources(running: &Config, loaded: &mut Config, fixed: &mut Vec<&'static str>) -> anyhow::Result<()> {
    let (old, new) = (running.settings().registries, loaded.settings().registries);
    fixed.extend(take_back(&mut loaded.inputs, &running.inputs).then_some("inputs"));
    fixed.extend(take_back(&mut loaded.schema_registries, &running.schema_registries).then_some("schemaRegistries"));
    fixed.extend(take_back(&mut loaded.ingress, &running.ingress).then_some("ingress"));
    // Loading checked the routes against the new inputs, and the old ones are still being read. The teams' routes
    // are judged later, under the merged config.
    let unbounded = || loaded.routes.iter().filter(|route| route.team.is_none());
    let is_read = |topic: &str| running.destination.is_none() && running.inputs.iter().any(|each| each.reads(topic));
    if let Some(route) = unbounded().find(|route| is_read(&route.topic)) {
        bail!("the route `{}` writes to `{}`, which is an input until a restart", route.name, route.topic);
    }
    // Likewise for the registries.
    let name_in = |registries: &Registries, route: &Route| {
        registries.for_input(route.schema_registry.as_deref()).map(|place| registries.0[place].name.clone())
    };
    let mut typed = unbounded().filter(|route| !route.format.is_json());
    if let Some(route) = typed.find(|route| name_in(&old, route) != name_in(&new, route)) {
        bail!("the route `{}` needs a change to `schemaRegistries`, which waits for the restart", route.name);
    }
    Ok(())
}

/// Says whether the two differed.
fn take_back<T: Clone + PartialEq>(edited: &mut T, running: &T) -> bool {
    std::mem::replace(edited, running.clone()) != *running
}

/// None if a file without bounds differs.
fn teams_that_differ(a: &Stamps, b: &Stamps) -> Option<BTreeSet<String>> {
    a.keys().chain(b.keys()).filter(|team| a.get(*team) != b.get(*team)).cloned().collect()
}

pub fn reloadable_keys_differ(a: &Config, b: &Config) -> bool {
    (&a.prefixes, &a.authorities, &a.routes, &a.triggers, &a.providers)
        != (&b.prefixes, &b.authorities, &b.routes, &b.triggers, &b.providers)
        || (&a.inputs, &a.ingress, &a.schema_registries) != (&b.inputs, &b.ingress, &b.schema_registries)
}

fn fixed_keys_that_differ(a: &Config, b: &Config) -> Vec<&'static str> {
    let keys = [
        ("kafka", a.kafka != b.kafka),
        ("destination", a.destination != b.destination),
        ("group", a.group != b.group),
        ("guarantee", a.guarantee != b.guarantee),
        ("start", a.start != b.start),
        ("createTopics", a.create_topics != b.create_topics),
        ("topics", a.topics != b.topics),
        ("unrouted", a.unrouted != b.unrouted),
        ("waitFor", a.wait_for != b.wait_for),
        ("staleFor", a.stale_for != b.stale_for),
        ("stateDir", a.state_dir != b.state_dir),
        ("workers", a.workers != b.workers),
        ("quarantine", a.quarantine != b.quarantine),
        ("deadLetter", a.dead_letter != b.dead_letter),
        ("audit", a.audit != b.audit),
        ("state", a.state != b.state),
        ("identities", a.identities != b.identities),
        ("http", a.http != b.http),
    ];
    keys.into_iter().filter(|(_, differs)| *differs).map(|(key, _)| key).collect()
}
