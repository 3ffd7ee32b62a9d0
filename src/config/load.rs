//! From files to a checked config, with every problem in its place.

use std::{
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use schemars::JsonSchema;
use serde::{Deserialize, de::DeserializeOwned};

use super::{
    Config, FilePath, HttpSetting, Problem, TriggerConfig, cross_checks, masking,
    variables::{self, Environment},
};
use crate::{
    catalog::{Diagnostic, Diagnostics, Fault, Node, Source},
    ids::{Invalid, invalid},
    policy::Route,
};

const MAX_FILE_BYTES: u64 = 16 << 20;

/// A file that `include` names.
#[derive(Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
struct Included {
    routes: Vec<Route>,
    triggers: Vec<TriggerConfig>,
}

struct File {
    path: PathBuf,
    /// With its secrets masked.
    source: Source,
    root: Node,
}

impl Config {
    /// The error is ready to print: every problem, with file, line and the text underlined.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        Ok(load(path, &|name| std::env::var(name))?)
    }

    /// The files that loading would read now: unlike `files`, it follows what `include` matches as files come and go.
    pub fn watched_files(&self) -> Vec<PathBuf> {
        let included = self.include.iter().flat_map(|pattern| included(self.folder(), pattern).unwrap_or_default());
        std::iter::once(self.path.clone()).chain(included).collect()
    }
}

impl HttpSetting {
    /// The config's `http` alone. A router that refuses the rest of the file still listens there.
    pub fn load(path: &Path) -> anyhow::Result<Self> {
        let (source, mut root) = parse_masked(path)?;
        let Some(http) = root.get_mut("http") else { return Ok(Self::default()) };
        let unset = variables::expand(http, &|name| std::env::var(name));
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
    let mut seen = std::collections::HashSet::from([path.canonicalize().ok()]);
    for (index, pattern) in config.include.iter().enumerate() {
        let paths = included(path.parent().unwrap_or(Path::new("")), pattern).unwrap_or_else(|message| {
            found.push(diagnose(&files, &Problem { at: format!("/include/{index}"), message: message.into() }));
            Vec::new()
        });
        for path in paths.iter().filter(|path| seen.insert(path.canonicalize().ok())) {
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
    config.files = files.iter().map(|file| file.path.clone()).collect();
    if complete {
        found.extend(cross_checks::check(&mut config).iter().map(|problem| diagnose(&files, problem)));
    }
    if found.is_empty() { Ok(config) } else { Err(Diagnostics::sorted(found)) }
}

/// The files that one entry of `include` names, in order of name. A pattern may match none; a plain path has to exist.
fn included(folder: &Path, pattern: &str) -> Result<Vec<PathBuf>, Invalid> {
    if !pattern.contains(['*', '?', '[']) {
        let path = folder.join(pattern);
        return if path.is_file() { Ok(vec![path]) } else { Err(invalid!("there is no file {}", path.display())) };
    }
    let full = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    // Editors and Kubernetes keep their own files under names that start with a dot.
    let options = glob::MatchOptions { require_literal_leading_dot: true, ..glob::MatchOptions::new() };
    let paths = glob::glob_with(&full.to_string_lossy(), options)
        .map_err(|error| invalid!("this is no glob pattern: {}", error.msg))?;
    paths.filter(|path| !path.as_ref().is_ok_and(|path| path.is_dir())).map(|path| path.map_err(Invalid::new)).collect()
}

fn read<T: DeserializeOwned>(path: &Path, environment: Environment<'_>) -> Result<(File, T), Vec<Diagnostic>> {
    let (source, mut root) = parse_masked(path).map_err(|error| vec![error])?;
    let mut faults = variables::expand(&mut root, environment);
    let unset: std::collections::HashSet<_> = faults.iter().map(|fault| fault.place.start).collect();
    for route in root.get_mut("routes").map(Node::items_mut).unwrap_or_default() {
        faults.extend(route.get_mut("where").map(Node::prepare_conditions).unwrap_or_default());
    }
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    match FilePath::within(path.parent().unwrap_or(&path), || root.read()) {
        Ok(value) if faults.is_empty() => return Ok((File { path, source, root }, value)),
        Ok(_) => {}
        Err(more) => faults.extend(more.into_iter().filter(|fault| !unset.contains(&fault.place.start))),
    }
    Err(faults.into_iter().map(|fault| source.diagnose(fault)).collect())
}

/// A file's tree, and its text with the secrets masked for errors to quote.
fn parse_masked(path: &Path) -> Result<(Source, Node), Diagnostic> {
    let mut source = read_source(path)?;
    // Where the file does not parse, nothing tells a secret from the rest of its line.
    let root = source.parse().map_err(|fault| source.diagnose(fault).without_excerpt())?;
    masking::mask_secrets(&mut source, &root);
    Ok((source, root))
}

fn read_source(path: &Path) -> Result<Source, Diagnostic> {
    let name = path.display().to_string();
    let mut bytes = Vec::new();
    match std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes)) {
        Ok(size) if size as u64 <= MAX_FILE_BYTES => Source::new(&name, &bytes),
        Ok(_) => Err(Diagnostic::error(&name, format!("a config file holds at most {} MiB", MAX_FILE_BYTES >> 20))),
        Err(error) if error.kind() == ErrorKind::NotFound => {
            Err(Diagnostic::error(&name, "there is no such config file")
                .help("name one with `-c FILE`, or make one with `semroute init DIR`"))
        }
        Err(error) => Err(Diagnostic::error(&name, format!("cannot read the config: {error}"))),
    }
}

/// Finds a problem's line. Routes and triggers are numbered through all files.
fn diagnose(files: &[File], problem: &Problem) -> Diagnostic {
    let mut path: Vec<_> =
        problem.at.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect();
    let mut file = &files[0];
    if let [list, index, ..] = &mut path[..]
        && let Ok(mut position) = index.parse::<usize>()
    {
        for candidate in files {
            let count = candidate.root.get(list).map_or(0, |list| list.items().len());
            if position < count {
                (file, *index) = (candidate, position.to_string());
                break;
            }
            position -= count;
        }
    }
    file.source.diagnose(Fault::new(file.root.locate(&path), &problem.message))
}
