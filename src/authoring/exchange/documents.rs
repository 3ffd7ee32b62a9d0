//! A file to import, and the files that its `$ref`s lead to. URLs are never fetched.

use std::collections::HashMap;

use percent_encoding::percent_decode_str;
use serde_json::Value;
use url::Url;

use crate::ids::{Invalid, invalid};

/// Links between folders can give one file any number of paths.
const MAX_FILES: usize = 10_000;

pub struct Documents {
    /// The file to import comes first. An error says why a file could not be read.
    files: Vec<Result<Value, Invalid>>,
    /// The file that each reference leads into, by the address of the reference's text: the same text means another
    /// file in another folder.
    targets: HashMap<*const u8, usize>,
}

impl Documents {
    /// `read` is asked once for each `file:` URL that `root`, which lies at `location`, leads to.
    pub fn gather(root: Value, location: Url, mut read: impl FnMut(&Url) -> Result<Value, Invalid>) -> Self {
        let mut documents = Self { files: vec![Ok(root)], targets: HashMap::new() };
        let (mut locations, mut places) = (vec![location.clone()], HashMap::from([(location, 0)]));
        let mut current = 0;
        while let Some(file) = documents.files.get(current) {
            for reference in file.iter().flat_map(references_in) {
                let Some(target) = file_of(reference, &locations[current]) else { continue };
                let place = *places.entry(target).or_insert_with_key(|target| {
                    locations.push(target.clone());
                    locations.len() - 1
                });
                documents.targets.insert(reference.as_ptr(), place);
            }
            current += 1;
            documents.files.extend(locations.get(current).map(|next| match current {
                ..MAX_FILES => read(next),
                _ => Err(invalid!("an import reads at most {MAX_FILES} files")),
            }));
        }
        documents
    }

    pub(super) fn root(&self) -> &Value {
        self.files[0].as_ref().expect("the first file was given")
    }

    /// What a `$ref` in one of the files points at, or the note for one that cannot be followed.
    pub(super) fn resolve(&self, reference: &str) -> Result<&Value, Invalid> {
        let place = self.targets.get(&reference.as_ptr()).ok_or("references to URLs are not followed")?;
        let file = self.files[*place].as_ref().map_err(|cause| invalid!("references are left out where {cause}"))?;
        let pointer = reference.split_once('#').map_or("", |(_, pointer)| pointer);
        file.pointer(&percent_decode_str(pointer).decode_utf8_lossy()).ok_or_else(|| LEADS_NOWHERE.into())
    }
}

pub(super) const LEADS_NOWHERE: &str = "references that lead nowhere are left out";

/// None for a URL.
fn file_of(reference: &str, base: &Url) -> Option<Url> {
    let path = reference.split('#').next().unwrap_or_default();
    base.join(path).ok().filter(|target| Url::parse(path).is_err() && !target.has_host())
}

fn references_in(document: &Value) -> Vec<&str> {
    let (mut references, mut pending) = (Vec::new(), vec![document]);
    while let Some(value) = pending.pop() {
        references.extend(value["$ref"].as_str());
        pending.extend(value.as_array().into_iter().flatten());
        pending.extend(value.as_object().into_iter().flat_map(|members| members.values()));
    }
    references
}
