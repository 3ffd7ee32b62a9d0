//! The files that a catalog's records name: schemas, which are embedded, and samples.

use std::{
    collections::{BTreeMap, HashMap},
    fmt::Display,
};

use super::Source;
use crate::{
    ids::{Invalid, excerpt, invalid},
    schema::SchemaFiles,
};

/// A catalog's folder. Paths go from it, with `/`, and never lead out of it.
pub trait Folder {
    fn has(&self, path: &str) -> bool;
    /// Its error names the file.
    fn read(&self, path: &str) -> Result<Vec<u8>, Invalid>;
}

/// The one spelling of a path within a catalog, the same on every system.
pub fn inner_path(written: &str) -> Result<String, Invalid> {
    let outside = || invalid!("`{}` lies outside the catalog's folder: copy the file into it", excerpt(written));
    if written.contains('\\') {
        return Err("write a path with `/`, on every system".into());
    }
    if written.starts_with('/') || written.contains(":/") {
        return Err(outside());
    }
    let mut steps = Vec::new();
    for step in written.split('/') {
        match step {
            "" | "." => {}
            ".." => drop(steps.pop().ok_or_else(outside)?),
            name => steps.push(name),
        }
    }
    if steps.is_empty() { Err("this path names no file".into()) } else { Ok(steps.join("/")) }
}

/// Collects schema files and all that they reference, reading each once.
pub(super) struct Embedder<'f> {
    folder: &'f dyn Folder,
    /// The bytes that the catalog may still take.
    room: usize,
    outcomes: HashMap<String, Result<(), Invalid>>,
    pub texts: BTreeMap<String, String>,
}

impl<'f> Embedder<'f> {
    pub fn new(folder: &'f dyn Folder, room: usize) -> Self {
        Self { folder, room, outcomes: HashMap::new(), texts: BTreeMap::new() }
    }

    pub fn embed(&mut self, path: &str) -> Result<(), Invalid> {
        if !self.outcomes.contains_key(path) {
            let outcome = self.embed_with_references(path);
            self.outcomes.insert(path.to_owned(), outcome);
        }
        self.outcomes[path].clone()
    }

    fn embed_with_references(&mut self, path: &str) -> Result<(), Invalid> {
        let mut wanted = vec![path.to_owned()];
        while let Some(path) = wanted.pop() {
            if self.texts.contains_key(&path) {
                continue;
            }
            let about = |cause: &dyn Display| invalid!("{}: {cause}", excerpt(&path));
            let source = Source::new(&path, &self.folder.read(&path)?).map_err(|error| about(&error.message))?;
            self.room = (self.room.checked_sub(source.text().len()))
                .ok_or_else(|| about(&format!("with it, the catalog passes {} MiB", Source::MAX_BYTES >> 20)))?;
            let exists = |other: &str| inner_path(other).is_ok_and(|other| self.folder.has(&other));
            for reference in SchemaFiles::references(&path, source.text(), &exists)? {
                wanted.push(inner_path(&reference).map_err(|cause| about(&cause))?);
            }
            self.texts.insert(path, source.into_text());
        }
        Ok(())
    }
}
