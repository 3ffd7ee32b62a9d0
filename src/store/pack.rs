//! The catalogs that are built into the binary, and the working folder that is made from one.

use std::{
    fs::{self, OpenOptions},
    io::Write,
    path::{Path, PathBuf},
    time::Duration,
};

use anyhow::{Context, bail};
use include_dir::{Dir, include_dir};

use super::{ListChange, Signing, SigningKey, check_catalog, make_key, sign_catalog, sign_revocations};
use crate::{config, ids::excerpt};

static PACKS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/mappings");

/// The pack that `init` takes when none is named.
pub const STARTER_PACK: &str = "starter";

const KEY: &str = "board.key";
const PUBLIC_KEY: &str = "board.pub";
const SNAPSHOT: &str = "catalog.snapshot.json";
const REVOCATIONS: &str = "catalog.revocations.json";
const CONFIG_SCHEMA: &str = "editor/config.schema.json";
const CATALOG_SCHEMA: &str = "editor/catalog.schema.json";
const LIST_LIFETIME: Duration = Duration::from_hours(7 * 24);
const IGNORED: [&str; 2] = ["*.key", ".semroute/"];

pub fn pack_names() -> impl Iterator<Item = &'static str> {
    PACKS.dirs().filter_map(|pack| pack.path().to_str())
}

/// Whether `folder` has the catalog and the config that `lay_out_pack` makes.
pub fn is_laid_out(folder: &Path) -> bool {
    folder.join("catalog").is_dir() && folder.join("semroute.yaml").is_file()
}

/// Makes `folder` ready for `semroute run`: `catalog/`, `semroute.yaml`, a new key, and the snapshot and revocation list
/// that it signs. Writes nothing if one of these files is there. Returns their paths from `folder`.
pub fn lay_out_pack(name: &str, folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    if !pack_names().any(|known| known == name) {
        bail!("there is no pack `{}`: use one of {}", excerpt(name), pack_names().collect::<Vec<_>>().join(", "));
    }
    let mut files = vec![
        (CONFIG_SCHEMA.into(), format!("{:#}\n", config::config_schema()).into_bytes()),
        (CATALOG_SCHEMA.into(), format!("{:#}\n", config::catalog_schema()).into_bytes()),
    ];
    collect(PACKS.get_dir(name).expect("the pack is listed"), name, &mut files);
    let signed = [KEY, PUBLIC_KEY, SNAPSHOT, REVOCATIONS].map(PathBuf::from);
    let paths: Vec<_> = files.iter().map(|(path, _)| path.clone()).chain(signed).collect();
    // Files that are already in `catalog/` would be signed with the pack's.
    let catalog = PathBuf::from("catalog");
    if let Some(taken) =
        [&catalog].into_iter().chain(&paths).map(|path| folder.join(path)).find(|path| path.symlink_metadata().is_ok())
    {
        bail!("{} is there already, and nothing is overwritten: choose another folder", taken.display());
    }
    for (path, bytes) in &files {
        create(&folder.join(path), bytes)?;
    }
    ignore_secrets(&folder.join(".gitignore"))
        .with_context(|| format!("cannot write {}/.gitignore", folder.display()))?;
    sign(folder)?;
    Ok(paths)
}

/// A pack's `starter/` goes to the top of the folder, and the rest to `catalog/`.
fn collect(dir: &Dir<'_>, pack: &str, files: &mut Vec<(PathBuf, Vec<u8>)>) {
    for file in dir.files() {
        let inner = file.path().strip_prefix(pack).expect("a pack's files lie in it");
        let path = inner.strip_prefix("starter").map_or_else(|_| Path::new("catalog").join(inner), Path::to_owned);
        let schema = match path.extension().is_some_and(|ending| ending == "yaml") {
            true if path == Path::new("semroute.yaml") => Some(CONFIG_SCHEMA.to_owned()),
            true if path.parent() == Some(Path::new("catalog")) => Some(format!("../{CATALOG_SCHEMA}")),
            _ => None,
        };
        let link = schema.map(|schema| format!("# yaml-language-server: $schema={schema}\n")).unwrap_or_default();
        files.push((path, [link.as_bytes(), file.contents()].concat()));
    }
    dir.dirs().for_each(|inner| collect(inner, pack, files));
}

fn create(path: &Path, bytes: &[u8]) -> anyhow::Result<()> {
    (path.parent().map_or(Ok(()), fs::create_dir_all))
        .and_then(|()| fs::File::create_new(path)?.write_all(bytes))
        .with_context(|| format!("cannot write {}", path.display()))
}

/// Adds to a `.gitignore` that is there.
fn ignore_secrets(path: &Path) -> std::io::Result<()> {
    let mut file = OpenOptions::new().append(true).create(true).open(path)?;
    let present = String::from_utf8_lossy(&fs::read(path)?).into_owned();
    if !present.is_empty() && !present.ends_with('\n') {
        writeln!(file)?;
    }
    IGNORED
        .iter()
        .filter(|line| !present.lines().any(|old| old == **line))
        .try_for_each(|line| writeln!(file, "{line}"))
}

fn sign(folder: &Path) -> anyhow::Result<()> {
    let catalog = check_catalog(&folder.join("catalog"), &[])?;
    let keys = [SigningKey::File(make_key(&folder.join(KEY).with_extension(""))?.key)];
    let snapshot = sign_catalog(&catalog, None, &Signing::new(&keys, &folder.join(SNAPSHOT)))?;
    let list = folder.join(REVOCATIONS);
    let signing = Signing { lifetime: LIST_LIFETIME, ..Signing::new(&keys, &list) };
    sign_revocations(&snapshot, &ListChange::default(), &signing).map(drop)
}
