//! Catalog folders.

use std::{
    io::{self, ErrorKind},
    path::{Path, PathBuf},
    sync::Arc,
};

use anyhow::Context;
use jiff::Timestamp;

use crate::{
    authoring::{self, Tally},
    catalog::{Catalog, Content, Diagnostic, Diagnostics, Folder, Source},
    ids::{Invalid, Prefixes, excerpt, invalid},
    schema_registry::{NoRegistries, Outage, RegistryFinder, RegistryNeed},
    trust::{Authority, Snapshot},
};

/// Of a schema or a sample.
const MAX_NAMED_FILE_BYTES: usize = 16 << 20;
const NAME_A_REGISTRY: &str = "run it with `-c FILE`, a config that has the registry, or with `--schemas DIR`, a copy from `semroute schemas pull`";
const BRING_BACK: &str = "tests need this registry: mend it or its config, or name a pulled copy with `--schemas DIR`";

/// A catalog that has passed its lint and its tests.
pub struct CheckedCatalog {
    pub authority: String,
    pub prefixes: Prefixes,
    pub content: Content,
}

/// All that checking a catalog found.
pub struct CatalogReport {
    /// Without the records that could not be read, if there are errors.
    pub catalog: CheckedCatalog,
    pub diagnostics: Diagnostics,
    pub tests: Tally,
}

impl CatalogReport {
    /// The error is ready to print.
    pub fn passed(self) -> Result<CheckedCatalog, Diagnostics> {
        without_errors(self.diagnostics.0).map(|()| self.catalog)
    }
}

/// Reads, lints and tests a catalog whose tests need no registry, as a pack's. `with` names catalogs or snapshots that
/// supply concepts defined elsewhere. Its error is ready to print.
pub fn check_catalog(folder: &Path, with: &[PathBuf]) -> anyhow::Result<CheckedCatalog> {
    Ok(examine_catalog(folder, with, &NoRegistries, Outage::Fails)?.passed()?)
}

/// Reads, lints and tests a catalog. It fails only if a folder or file that it was given cannot be read.
pub fn examine_catalog(
    folder: &Path,
    with: &[PathBuf],
    finder: &dyn RegistryFinder,
    outage: Outage,
) -> anyhow::Result<CatalogReport> {
    let others = with.iter().map(|path| read_content(path)).collect::<Result<Vec<_>, _>>()?;
    let disk = Disk::open(folder)?;
    let (mut catalog, mut found) = disk.read_catalog()?;
    found.extend(authoring::lint(&catalog, &others.iter().map(|other| &other.content).collect::<Vec<_>>()));
    let mut content = catalog.take_content();
    let is_sound = !found.iter().any(Diagnostic::is_error);
    let prepared = authoring::prepare_tests(&catalog, &disk, &mut found);
    let mut tests = Tally { skipped: prepared.len(), ..Tally::default() };
    if is_sound {
        let now = Timestamp::now();
        let believed = |id: &str, content| Authority::believed(Snapshot::unsigned(id, content, now));
        let mut authorities = vec![believed(&catalog.authority, content)];
        for other in others {
            if authorities.iter().all(|authority| authority.id != other.authority) {
                authorities.push(believed(&other.authority, Content { mappings: Vec::new(), ..other.content }));
            }
        }
        match authoring::run_tests(&catalog, &prepared, &authorities, now, &mut found) {
            Ok(mut run) => {
                let (names, urls) = (&run.registry_names, &run.registry_urls);
                let need = RegistryNeed { folder, authority: &catalog.authority, names, urls };
                let troubles = match if run.needs_registry() { finder.find(&need)? } else { Ok(None) } {
                    Ok(None) => Vec::new(),
                    Ok(Some(at_hand)) => {
                        let causes =
                            run.use_registries(&at_hand.registries, at_hand.inputs.as_deref(), &*at_hand.source);
                        causes
                            .into_iter()
                            .map(|cause| Diagnostic::error(&disk.name(), cause).help(BRING_BACK))
                            .collect()
                    }
                    Err(Diagnostics(problems)) => {
                        run.leave_open();
                        problems
                    }
                };
                let skipped;
                (tests, skipped) = run.finish(&mut found);
                found.extend(tell_of_skipped(skipped, troubles, outage));
            }
            Err(error) => found.push(Diagnostic::error(&disk.name(), error.to_string())),
        }
        let own = authorities.swap_remove(0).snapshot.expect("a believed authority has a snapshot");
        content = Arc::try_unwrap(own).map_or_else(|shared| shared.content.clone(), |own| own.content);
    }
    tests.failed += catalog.tests.len() - prepared.len();
    let catalog = CheckedCatalog { authority: catalog.authority, prefixes: catalog.prefixes, content };
    Ok(CatalogReport { catalog, diagnostics: Diagnostics::sorted(found), tests })
}

/// `troubles` are those of the registries at hand. Each is told once, however many tests it stops.
fn tell_of_skipped(skipped: Vec<Diagnostic>, troubles: Vec<Diagnostic>, outage: Outage) -> Vec<Diagnostic> {
    let help = match outage {
        _ if troubles.is_empty() => NAME_A_REGISTRY,
        Outage::Fails => return troubles,
        Outage::SkipsTests => {
            "its registry cannot be asked; `--schemas DIR` runs it on a copy from `semroute schemas pull`"
        }
    };
    troubles.into_iter().map(Diagnostic::warning).chain(skipped.into_iter().map(|one| one.help(help))).collect()
}

/// Reads a catalog folder (without lint or tests) or a snapshot file (without verifying it).
pub fn read_content(path: &Path) -> anyhow::Result<CheckedCatalog> {
    if !path.is_dir() {
        let Snapshot { manifest, content, .. } = super::read_snapshot(path)?;
        return Ok(CheckedCatalog { authority: manifest.registry, prefixes: Prefixes::default(), content });
    }
    let (mut catalog, found) = Disk::open(path)?.read_catalog()?;
    without_errors(found)?;
    Ok(CheckedCatalog { content: catalog.take_content(), authority: catalog.authority, prefixes: catalog.prefixes })
}

/// Whether this file has a catalog's keys, as a config has not.
pub fn is_part_of_catalog(path: &Path) -> bool {
    let source = read_at_most(path, Source::MAX_BYTES).ok().and_then(|bytes| Source::new("", &bytes).ok());
    source.and_then(|source| source.parse().ok()).is_some_and(|root| Catalog::claims(&root))
}

/// Whether a file at this path would count among that folder's.
pub fn would_join_catalog(file: &Path, folder: &Path) -> bool {
    let parent = Path::new(".").join(file).with_file_name(".").canonicalize().ok();
    is_catalog_file(file) && parent.is_some() && parent == folder.canonicalize().ok()
}

fn without_errors(found: Vec<Diagnostic>) -> Result<(), Diagnostics> {
    let errors: Vec<_> = found.into_iter().filter(Diagnostic::is_error).collect();
    if errors.is_empty() { Ok(()) } else { Err(Diagnostics::sorted(errors)) }
}

struct Disk<'p> {
    given: &'p Path,
    /// With every link followed.
    real: PathBuf,
}

impl<'p> Disk<'p> {
    fn open(given: &'p Path) -> anyhow::Result<Self> {
        let real = given.canonicalize().with_context(|| format!("cannot open the catalog {}", given.display()))?;
        anyhow::ensure!(real.is_dir(), "{} is a file: a catalog is the folder that holds such files", given.display());
        Ok(Self { given, real })
    }

    fn name(&self) -> String {
        self.given.display().to_string()
    }

    fn read_catalog(&self) -> anyhow::Result<(Catalog, Vec<Diagnostic>)> {
        let entries = self.given.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
        let mut paths: Vec<PathBuf> = entries.with_context(|| format!("cannot list {}", self.name()))?;
        paths.retain(|path| is_catalog_file(path));
        paths.sort();
        let mut room = Source::MAX_BYTES;
        let mut sources = Vec::new();
        for path in paths {
            let name = path.display().to_string();
            sources.push(match read_at_most(&path, room) {
                Ok(bytes) => {
                    room -= bytes.len();
                    Source::new(&name, &bytes)
                }
                Err(error) if error.kind() == ErrorKind::FileTooLarge => {
                    anyhow::bail!("with {name}, the catalog passes its limit of {} MiB", Source::MAX_BYTES >> 20)
                }
                Err(error) => Err(Diagnostic::error(&name, format!("cannot read the file: {error}"))),
            });
        }
        Ok(Catalog::read(&self.name(), sources, self))
    }
}

/// Editors and macOS leave hidden files beside the real ones.
fn is_catalog_file(path: &Path) -> bool {
    let is_hidden = path.file_name().is_some_and(|name| name.as_encoded_bytes().starts_with(b"."));
    let has_ending = |ending| path.extension().is_some_and(|own| own.eq_ignore_ascii_case(ending));
    !is_hidden && ["yaml", "yml", "json"].into_iter().any(has_ending) && !path.is_dir()
}

fn read_at_most(path: &Path, limit: usize) -> io::Result<Vec<u8>> {
    match path.metadata()? {
        metadata if !metadata.is_file() => Err(io::Error::other("it is not a regular file")),
        metadata if metadata.len() > limit as u64 => {
            Err(io::Error::new(ErrorKind::FileTooLarge, format!("it is larger than {} MiB", limit >> 20)))
        }
        _ => std::fs::read(path),
    }
}

impl Folder for Disk<'_> {
    fn has(&self, path: &str) -> bool {
        self.real.join(path).is_file()
    }

    fn read(&self, path: &str) -> Result<Vec<u8>, Invalid> {
        let shown = excerpt(path);
        let unreadable = |error: io::Error| match error.kind() {
            ErrorKind::NotFound => invalid!("the catalog has no file `{shown}`: a path starts at the catalog's folder"),
            _ => invalid!("cannot read `{shown}`: {error}"),
        };
        let real = self.real.join(path).canonicalize().map_err(unreadable)?;
        if !real.starts_with(&self.real) {
            return Err(invalid!("`{shown}` links to a file outside the catalog's folder: copy the file into it"));
        }
        read_at_most(&real, MAX_NAMED_FILE_BYTES).map_err(unreadable)
    }
}
