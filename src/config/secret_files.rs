//! The files that `${file:PATH}` reads.

use std::{
    collections::BTreeMap,
    io::{self, ErrorKind, Read},
    path::{Path, PathBuf},
    sync::{Mutex, PoisonError},
};

use crate::ids::without_bom;

const MAX_BYTES: u64 = 1 << 20;

/// Each file that a config has named in this process, with the team that named it and the text that it last had. A
/// config that fails to load leaves nothing else to say which files to watch.
static NAMED: Mutex<BTreeMap<(PathBuf, Option<String>), Known>> = Mutex::new(BTreeMap::new());

#[derive(Default)]
struct Known {
    text: Option<String>,
    is_unreadable: bool,
}

pub fn named() -> Vec<(PathBuf, Option<String>)> {
    NAMED.lock().unwrap_or_else(PoisonError::into_inner).keys().cloned().collect()
}

/// None if the file is absent or empty. For a team, a file that could once be read keeps its last text: the last good
/// routes name it too, and would all be dropped.
pub fn read(path: &Path, team: Option<&str>) -> io::Result<Option<String>> {
    let read = text_of(path);
    let mut named = NAMED.lock().unwrap_or_else(PoisonError::into_inner);
    let known = named.entry((path.to_owned(), team.map(str::to_owned))).or_default();
    match read {
        Ok(Some(text)) if team.is_some() => *known = Known { text: Some(text), is_unreadable: false },
        _ if known.text.is_none() => return read,
        _ if std::mem::replace(&mut known.is_unreadable, true) => {}
        _ => tracing::warn!(team, "{} is gone, empty or unreadable, and its last text stays in use", path.display()),
    }
    Ok(known.text.clone())
}

fn text_of(path: &Path) -> io::Result<Option<String>> {
    match path.metadata() {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
        // Opening a pipe would wait for a writer.
        Ok(file) if !file.is_file() => return Err(io::Error::other("it is no regular file")),
        _ => {}
    }
    let mut bytes = Vec::new();
    if std::fs::File::open(path)?.take(MAX_BYTES + 1).read_to_end(&mut bytes)? as u64 > MAX_BYTES {
        return Err(io::Error::other("it holds more than 1 MiB"));
    }
    let text = str::from_utf8(without_bom(&bytes)).ok().filter(|text| !text.contains('\0'));
    let text = text.ok_or_else(|| io::Error::other("it is not UTF-8 text"))?;
    Ok(Some(text.trim().replace("\r\n", "\n")).filter(|text| !text.is_empty()))
}
