//! The files that `include` bounds, as they lie on disk, and what has become of each.

use std::{
    collections::{BTreeMap, HashSet},
    io::{ErrorKind, Read},
    path::{Component, Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize};

use super::{
    Bounds, Include, TriggerConfig,
    file::File,
    include::{fixed_start, included},
};
use crate::catalog::{Diagnostic, Source};

/// As JSON, the text takes up to twice this, and it has to fit in one record of the state topic.
const MAX_BYTES: usize = 256 << 10;

/// A file's last good text, with its variables unexpanded. This is its record on the state topic.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct LastGood {
    format: u32,
    pub team: String,
    pub text: String,
}

impl LastGood {
    pub(super) fn new(team: &str, text: &str) -> Self {
        Self { format: 1, team: team.to_owned(), text: text.to_owned() }
    }
}

/// By their paths from the config's folder.
pub type LastGoodFiles = BTreeMap<String, LastGood>;

/// What has become of one file.
#[derive(Clone, Debug)]
pub struct TeamFile {
    pub team: String,
    /// From the config's folder.
    pub path: String,
    /// Those of its routes and triggers that are in force.
    pub names: Vec<String>,
    /// Why it is refused. Empty if it is in force.
    pub refusal: Vec<Diagnostic>,
    /// Whether the cause may pass while no file changes.
    pub may_pass: bool,
    /// The text that is in force: the file's own, unless that is refused.
    pub last_good: Option<LastGood>,
    /// Why parts of the last good text of a refused file are not in force either.
    pub left_out: Vec<Diagnostic>,
    /// Those parts, each as "the route `x`".
    pub dropped: Vec<String>,
    /// Whether a route is left out because this process lacks a variable, which the routers may well have.
    pub lacks_a_variable: bool,
}

/// A config's bounded files, with all that it takes to judge them again.
#[derive(Clone, Default)]
pub struct Teams {
    pub files: Vec<TeamFile>,
    /// What a command has found on the state topic, or why it could not look. None until it has had to.
    pub recalled: Option<Result<LastGoodFiles, String>>,
    pub(super) on_disk: Arc<OnDisk>,
    /// The main file, and the included ones that have no bounds.
    pub(super) unbounded_files: Arc<Vec<File>>,
    pub(super) unbounded_triggers: Vec<TriggerConfig>,
}

impl Teams {
    pub fn refused(&self) -> impl Iterator<Item = &TeamFile> {
        self.files.iter().filter(|file| !file.refusal.is_empty())
    }

    pub fn last_good(&self) -> LastGoodFiles {
        self.files.iter().filter_map(|file| Some((file.path.clone(), file.last_good.clone()?))).collect()
    }
}

// Not derived: the trees of the files hold secrets.
impl std::fmt::Debug for Teams {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Teams").finish_non_exhaustive()
    }
}

#[derive(Clone, Default)]
pub(super) struct OnDisk {
    /// The config's, as the user has named it.
    pub folder: PathBuf,
    pub files: Vec<Found>,
    /// The entries whose folders cannot be listed, so that a file which is not found may still be there.
    pub unlisted: Vec<Found>,
    /// Where these files lie, and the main one.
    pub places: HashSet<PathBuf>,
}

#[derive(Clone)]
pub(super) struct Found {
    /// Its place in `include`.
    pub entry: usize,
    pub path: String,
    pub source: Result<Source, Diagnostic>,
}

impl OnDisk {
    /// A file belongs to the first entry with bounds that matches it.
    pub fn read(config: &Path, entries: &[Include]) -> Self {
        let folder = config.parent().unwrap_or(Path::new(""));
        let mut all = Self { folder: folder.to_owned(), places: HashSet::from([place_of(config)]), ..Self::default() };
        let bounded = entries.iter().enumerate().filter_map(|(entry, one)| Some((entry, one.bounds()?)));
        bounded.for_each(|(entry, bounds)| all.read_entry(entry, bounds));
        all
    }

    fn read_entry(&mut self, entry: usize, bounds: &Bounds) {
        for pattern in bounds.files.as_slice() {
            let start = fixed_start(pattern);
            let home = self.folder.join(&start[..start.rfind('/').map_or(0, |slash| slash + 1)]).join(".");
            let is_absent =
                |path: &Path| path.symlink_metadata().is_err_and(|error| error.kind() == ErrorKind::NotFound);
            let listed = match self.folder.join(pattern) {
                path if start == pattern => Ok(Vec::from_iter((!is_absent(&path)).then_some(path))),
                // The glob takes a folder that it may not look into for an absent one.
                _ => match home.read_dir() {
                    Err(error) if error.kind() != ErrorKind::NotFound => Err(error.to_string()),
                    _ => included(&self.folder, pattern).map_err(String::from),
                },
            };
            match listed {
                Ok(paths) => {
                    for path in paths.iter().filter(|path| self.places.insert(place_of(path))) {
                        let source = read_source(path, &home);
                        self.files.push(Found { entry, path: relative(path, &self.folder), source });
                    }
                }
                Err(cause) => {
                    let name = self.folder.join(pattern).display().to_string();
                    let source = Err(Diagnostic::error(&name, format!("cannot list these files: {cause}")));
                    self.unlisted.push(Found { entry, path: pattern.clone(), source });
                }
            }
        }
    }

    /// Whether a path that an entry without bounds matches is a bounded file, or a link to one.
    pub fn has(&self, path: &Path) -> bool {
        self.places.contains(&place_of(path)) || path.canonicalize().is_ok_and(|target| self.places.contains(&target))
    }
}

/// The same for all paths to one entry of a folder. A link is not followed, or a team could claim another's file by one.
pub(super) fn place_of(path: &Path) -> PathBuf {
    let folder = path.parent().unwrap_or(Path::new("")).join(".");
    folder.canonicalize().unwrap_or(folder).join(path.file_name().unwrap_or_default())
}

/// Every instance has to come to the same text, wherever its config lies and however that was named.
fn relative(path: &Path, folder: &Path) -> String {
    let plain = |path: &Path| path.components().filter(|step| *step != Component::CurDir).collect::<PathBuf>();
    let path = plain(path);
    path.strip_prefix(plain(folder)).unwrap_or(&path).to_string_lossy().into_owned()
}

/// `home` is the folder that the team's pattern names.
fn read_source(path: &Path, home: &Path) -> Result<Source, Diagnostic> {
    let name = path.display().to_string();
    let unreadable = |error: std::io::Error| Diagnostic::error(&name, format!("cannot read the file: {error}"));
    let target = path.canonicalize().map_err(unreadable)?;
    if !target.starts_with(home.canonicalize().map_err(unreadable)?) {
        return Err(Diagnostic::error(&name, "this is a link to a file outside the team's folder"));
    }
    // Opening a pipe would wait for a writer.
    if !target.is_file() {
        return Err(Diagnostic::error(&name, "this is no regular file"));
    }
    let mut bytes = Vec::new();
    let file = std::fs::File::open(&target).map_err(unreadable)?;
    if file.take(MAX_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(unreadable)? > MAX_BYTES {
        let message = format!("a file with bounds holds at most {} KiB", MAX_BYTES >> 10);
        return Err(Diagnostic::error(&name, message).help("split it"));
    }
    let source = Source::new(&name, &bytes)?;
    // JSON takes six bytes for each, so that the text might not fit in its record.
    match source.text().lines().position(|line| line.bytes().any(|byte| byte < b' ' && !b"\t\r".contains(&byte))) {
        Some(index) => {
            let mut error = Diagnostic::error(&name, "this line has a control character").help("remove it");
            error.line = Some(index as u32 + 1);
            Err(error)
        }
        None => Ok(source),
    }
}
