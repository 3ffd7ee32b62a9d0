//! A schema and what it imports, each from `.proto` text or from the base64 descriptor that some clients register.

use std::collections::{HashMap, HashSet};

use base64::{Engine, engine::general_purpose::STANDARD_NO_PAD};
use prost::Message as _;

use super::{built_in, descriptor::File, parse};
use crate::{
    ids::{Invalid, excerpt, invalid},
    schema::Source,
};

/// Twice the references that a registry's schema may have. Finding what each file sees takes quadratic time.
const MAX_FILES: usize = 2000;

/// The files whose types a schema imports.
pub fn imports(file: Source<'_>) -> Result<Vec<String>, Invalid> {
    Ok(open(file.name, file.text)?.imports)
}

/// The schema itself is the first.
pub struct Files(pub Vec<Loaded>);

pub struct Loaded {
    pub name: String,
    pub file: File,
    /// The place of each import. None for one that is not at hand, which matters only if a field needs its types:
    /// many files just declare options.
    imported: Vec<Option<usize>>,
}

impl Files {
    pub fn load(main: Source<'_>, references: &[Source<'_>]) -> Result<Self, Invalid> {
        let name = if main.name.is_empty() { "(schema)" } else { main.name };
        let texts: HashMap<_, _> = references.iter().rev().map(|source| (source.name, source.text)).collect();
        let find = |name: &str| match (built_in::well_known(name), texts.get(name)) {
            (Some(file), _) => Some(Ok(file)),
            (None, Some(text)) => Some(open(name, text)),
            (None, None) => built_in::source(name).map(|text| open(name, &text)),
        };
        let file = built_in::well_known(name).map_or_else(|| open(name, main.text), Ok)?;
        let mut files = vec![Loaded { name: name.into(), file, imported: Vec::new() }];
        let mut places = HashMap::from([(name.to_owned(), 0)]);
        // The files whose imports are being loaded, from the schema down.
        let mut importers = vec![0];
        while let Some(&importer) = importers.last() {
            let Some(name) = files[importer].file.imports.get(files[importer].imported.len()).cloned() else {
                importers.pop();
                continue;
            };
            let mut place = places.get(&name).copied();
            if place.is_some_and(|place| importers.contains(&place)) {
                return Err(invalid!("its imports form a cycle through `{}`", excerpt(&name)));
            }
            if place.is_none()
                && let Some(file) = find(&name).transpose()?
            {
                if files.len() == MAX_FILES {
                    return Err(invalid!("it imports more than {MAX_FILES} files"));
                }
                place = Some(files.len());
                importers.push(files.len());
                places.insert(name.clone(), files.len());
                files.push(Loaded { name, file, imported: Vec::new() });
            }
            files[importer].imported.push(place);
        }
        Ok(Self(files))
    }

    /// The file whose messages a payload may be. As in Confluent's serializers, a schema that is nothing but one
    /// `import public` stands for the file that it imports.
    pub fn own(&self) -> usize {
        let Loaded { file, imported, .. } = &self.0[0];
        match (&file.messages[..], &file.enums[..], &file.public_imports[..], &imported[..]) {
            ([], [], [0], [Some(place)]) => *place,
            _ => 0,
        }
    }

    /// Whether each file's types can be named in the one at `place`.
    pub fn seen_from(&self, place: usize) -> Vec<bool> {
        let mut seen = vec![false; self.0.len()];
        seen[place] = true;
        let mut pending: Vec<_> = self.0[place].imported.iter().flatten().copied().collect();
        while let Some(next) = pending.pop() {
            if !std::mem::replace(&mut seen[next], true) {
                let Loaded { file, imported, .. } = &self.0[next];
                pending.extend(file.public_imports.iter().filter_map(|public| *imported.get(*public as usize)?));
            }
        }
        seen
    }

    /// The imports that are not at hand, of all files that the one at `place` sees.
    pub fn lacking(&self, place: usize) -> Vec<&str> {
        let seen = self.0.iter().zip(self.seen_from(place)).filter(|(_, is_seen)| *is_seen);
        let imports = seen.flat_map(|(loaded, _)| loaded.file.imports.iter().zip(&loaded.imported));
        let mut listed = HashSet::new();
        imports.filter(|(name, place)| place.is_none() && listed.insert(*name)).map(|(name, _)| &**name).collect()
    }
}

fn open(name: &str, text: &str) -> Result<File, Invalid> {
    let (name, text) = (excerpt(name), text.trim_start_matches('\u{feff}'));
    let base64 = text.trim().trim_end_matches('=').replace(['\r', '\n'], "");
    match STANDARD_NO_PAD.decode(base64).map(|bytes| File::decode(&*bytes)) {
        Ok(Ok(file)) => Ok(file),
        // A lone comment can be base64 too.
        Ok(Err(why)) => parse::file(text)
            .map_err(|_| invalid!("{name}: it is base64, and no Protobuf descriptor: {}", excerpt(&why.to_string()))),
        Err(_) => parse::file(text).map_err(|why| invalid!("{name}:{why}")),
    }
}
