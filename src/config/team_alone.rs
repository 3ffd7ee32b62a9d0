//! A config as one team's CI can load it, where nobody else's variables, secrets and key files are to be had.

use std::{collections::BTreeSet, path::Path};

use super::{
    Config, FilePath, Include, authority,
    file::{diagnose, parse_masked, read_tree, retain},
    include::{self, included},
    load::with_teams,
    team_files::{OnDisk, place_of},
    team_version::{List, named},
    variables::Variables,
};
use crate::catalog::{Diagnostic, Diagnostics, Fault, Node, Shape};

/// The sections that a team's file is judged against, each with the keys that matter in its entries.
const NEEDED: [(&str, &[&str]); 9] = [
    ("inputs", &["topic", "pattern", "dedupe"]),
    ("providers", &["name"]),
    ("destination", &["brokers"]),
    ("kafka", &["brokers"]),
    ("quarantine", &["topic", "cluster"]),
    ("deadLetter", &["topic", "cluster"]),
    ("audit", &["topic"]),
    ("state", &["topic"]),
    ("identities", &["topic"]),
];
const KEPT_WHOLE: [&str; 6] = ["prefixes", "include", "group", "stateDir", "authorities", "schemaRegistries"];

pub struct TeamAlone {
    /// With no routes and triggers but the team's. Its providers and registries have only their names.
    pub config: Config,
    /// The path of the file that was asked about, as `TeamFile` has it.
    pub path: String,
    /// The names in that file which files of others use too.
    pub clashes: Vec<Diagnostic>,
    /// Whether `authorities` is left out, for a variable that is not set.
    pub lacks_authorities: bool,
}

impl TeamAlone {
    pub fn load(path: &Path, file: &Path) -> Result<Self, Diagnostics> {
        let (source, mut root) = parse_masked(path)?;
        let mut others = names_in(&root, source.name(), true);
        let had_authorities = root.get("authorities").is_some_and(|all| !all.items().is_empty());
        reduce(&mut root, &Variables::of(path, &|name| std::env::var(name)));
        let (main, mut config) =
            read_tree::<Config>(path, source, root, &|name| std::env::var(name)).map_err(Diagnostics::sorted)?;
        config.path = main.path.clone();
        for (name, registry) in &mut config.schema_registries {
            registry.directory = Some(FilePath(name.into()));
        }
        let mut problems = include::check(&mut config.include, &config.prefixes, &config.providers);
        problems.extend(authority::check(&mut config.authorities, &config.prefixes));
        let files = vec![main];
        if !problems.is_empty() {
            return Err(Diagnostics::sorted(problems.iter().map(|problem| diagnose(&files, problem)).collect()));
        }

        let mut disk = OnDisk::read(path, &config.include);
        let asked = disk.files.iter().position(|found| place_of(&disk.folder.join(&found.path)) == place_of(file));
        let asked = disk.files.remove(asked.ok_or_else(|| unbounded(path, file))?);
        let plain = config.include.iter().filter(|entry| entry.bounds().is_none()).flat_map(Include::patterns);
        let plain = plain.flat_map(|pattern| included(&disk.folder, pattern).unwrap_or_default());
        for (source, root) in plain.filter(|path| !disk.has(path)).filter_map(|path| parse_masked(&path).ok()) {
            others.extend(names_in(&root, source.name(), true));
        }
        for source in disk.files.extract_if(.., |found| found.entry != asked.entry).flat_map(|found| found.source) {
            others.extend(source.parse().iter().flat_map(|root| names_in(root, source.name(), false)));
        }
        let clashes = clashes(file, &others);
        let (path, lacks_authorities) = (asked.path.clone(), had_authorities && config.authorities.is_empty());
        // Last, so that it is the newcomer among its team's files.
        disk.files.push(asked);
        Ok(Self { config: with_teams(config, files, disk), path, clashes, lacks_authorities })
    }
}

fn unbounded(config: &Path, file: &Path) -> Diagnostic {
    let name = file.display().to_string();
    if file.is_dir() {
        return Diagnostic::error(&name, "this is a folder").help("name one of the team's files in it");
    }
    if !file.is_file() {
        return Diagnostic::error(&name, "there is no such file");
    }
    Diagnostic::error(&name, format!("no entry with bounds under `include` in {} matches this file", config.display()))
        .help("put it where the team's `files` say; an entry that reads a variable counts only if that is set")
}

/// Leaves only what a team's file is judged against, and of that only what reads no variable that is unset here.
fn reduce(root: &mut Node, variables: &Variables<'_>) {
    retain(root, |key| KEPT_WHOLE.contains(&key) || NEEDED.iter().any(|(section, _)| *section == key));
    for (section, keys) in NEEDED {
        let Some(section) = root.get_mut(section) else { continue };
        retain(section, |key| keys.contains(&key));
        section.items_mut().iter_mut().for_each(|entry| retain(entry, |key| keys.contains(&key)));
    }
    for (_, registry) in root.get_mut("schemaRegistries").map(Node::entries_mut).unwrap_or_default() {
        registry.shape = Shape::Map(Box::default());
    }
    for authority in root.get_mut("authorities").map(Node::items_mut).unwrap_or_default() {
        drop_unset(authority, &["auth", "headers", "tls"], variables);
    }
    for entry in root.get_mut("include").map(Node::items_mut).unwrap_or_default() {
        drop_unset(entry, &["hosts"], variables);
    }
    for list in ["inputs", "providers", "include"] {
        let Some(Node { shape: Shape::List(items), .. }) = root.get_mut(list) else { continue };
        *items = std::mem::take(items).into_iter().filter(|item| is_set(item, variables)).collect();
    }
    if let Some(destination) = root.get_mut("destination") {
        // Whatever its brokers are, they are not those of the inputs.
        destination.for_each_scalar(&mut |text, _, _| *text = "destination".into());
    }
    let optional: Vec<_> =
        NEEDED.iter().map(|(section, _)| *section).chain(["group", "stateDir", "authorities"]).collect();
    drop_unset(root, &optional, variables);
}

fn is_set(node: &Node, variables: &Variables<'_>) -> bool {
    variables.expand(&mut node.clone()).is_empty()
}

fn drop_unset(map: &mut Node, keys: &[&str], variables: &Variables<'_>) {
    let unset: Vec<_> = keys.iter().filter(|key| map.get(key).is_some_and(|value| !is_set(value, variables))).collect();
    retain(map, |key| !unset.contains(&&key));
}

/// A name as it is written, with its file, and whether that file has no bounds.
type Use = (List, String, String, bool);

fn names_in(root: &Node, file: &str, is_unbounded: bool) -> BTreeSet<Use> {
    named(root).map(|(list, name, _)| (list, name.to_owned(), file.to_owned(), is_unbounded)).collect()
}

/// Another team may be the newcomer, which only the state topic tells, so its use of a name is a warning.
fn clashes(file: &Path, others: &BTreeSet<Use>) -> Vec<Diagnostic> {
    let Ok((source, root)) = parse_masked(file) else { return Vec::new() };
    let clash = |(list, name, node): (List, &str, &Node)| {
        let (.., other, is_unbounded) = others.iter().find(|(kind, used, ..)| *kind == list && used == name)?;
        let message = format!("{other} has a {} named `{name}` too, and a router refuses the later one", list.noun());
        let error = source.diagnose(Fault::new(node.place, message));
        Some(if *is_unbounded { error } else { error.warning() })
    };
    named(&root).filter_map(clash).collect()
}
