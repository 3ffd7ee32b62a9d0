//! One file of a config: reading it, and finding a problem's line in it.

use std::{
    io::{ErrorKind, Read},
    path::{Path, PathBuf},
};

use serde::de::DeserializeOwned;

use super::{
    FilePath, Problem, masking,
    variables::{Environment, Variables},
};
use crate::catalog::{Diagnostic, Fault, Node, Shape, Source};

const MAX_FILE_BYTES: u64 = 16 << 20;

pub(super) struct File {
    pub path: PathBuf,
    /// With its secrets masked.
    pub source: Source,
    pub root: Node,
}

pub(super) fn read<T: DeserializeOwned>(
    path: &Path,
    environment: Environment<'_>,
) -> Result<(File, T), Vec<Diagnostic>> {
    let (source, root) = parse_masked(path).map_err(|error| vec![error])?;
    read_tree(path, source, root, environment)
}

pub(super) fn read_tree<T: DeserializeOwned>(
    path: &Path,
    source: Source,
    mut root: Node,
    environment: Environment<'_>,
) -> Result<(File, T), Vec<Diagnostic>> {
    let mut faults = Variables::of(path, environment).expand(&mut root);
    let mut told: std::collections::HashSet<_> = faults.iter().map(|fault| fault.place.start).collect();
    faults.extend(dedupe_switches(&root).filter(|fault| told.insert(fault.place.start)));
    for route in root.get_mut("routes").map(Node::items_mut).unwrap_or_default() {
        faults.extend(route.get_mut("where").map(Node::prepare_conditions).unwrap_or_default());
    }
    let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
    match FilePath::within(path.parent().unwrap_or(&path), || root.read()) {
        Ok(value) if faults.is_empty() => return Ok((File { path, source, root }, value)),
        Ok(_) => {}
        Err(more) => faults.extend(more.into_iter().filter(|fault| !told.contains(&fault.place.start))),
    }
    Err(faults.into_iter().map(|fault| source.diagnose(fault)).collect())
}

/// For `dedupe: true` and its like, serde could only say that it expects keys and values.
fn dedupe_switches(root: &Node) -> impl Iterator<Item = Fault> {
    let inputs = root.get("inputs").map(Node::items).unwrap_or_default();
    let all = inputs.iter().filter_map(|input| input.get("dedupe"));
    all.filter(|dedupe| dedupe.text().is_some_and(|text| !text.is_empty()) && !dedupe.is_null()).map(|dedupe| {
        Fault::new(dedupe.place, "`dedupe` needs the span within which a resend comes")
            .help("write `dedupe: {within: 24h}`, or remove the key to route every resend")
    })
}

pub(super) fn retain(map: &mut Node, keeps: impl Fn(&str) -> bool) {
    if let Shape::Map(entries) = &mut map.shape {
        *entries = std::mem::take(entries).into_iter().filter(|(key, _)| key.text().is_some_and(&keeps)).collect();
    }
}

/// A file's tree, and its text with the secrets masked for errors to quote.
pub(super) fn parse_masked(path: &Path) -> Result<(Source, Node), Diagnostic> {
    parse_source(read_source(path)?)
}

pub(super) fn parse_source(mut source: Source) -> Result<(Source, Node), Diagnostic> {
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
pub(super) fn diagnose(files: &[File], problem: &Problem) -> Diagnostic {
    let mut path = steps(&problem.at);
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

/// Those of a JSON pointer.
pub(super) fn steps(pointer: &str) -> Vec<String> {
    pointer.split('/').skip(1).map(|step| step.replace("~1", "/").replace("~0", "~")).collect()
}
