//! The GitHub workflows that check and sign the catalog in a folder that `init` has made.

use std::{
    io,
    path::{Component, Path, PathBuf},
};

use anyhow::{Context, bail, ensure};

use super::{is_laid_out, write_new};
use crate::ids::excerpt;

const TEMPLATES: [(&str, &str); 2] = [("check", include_str!("check.yml")), ("sign", include_str!("sign.yml"))];
const INSTALL_STEP: &str = include_str!("install.yml");

pub struct Workflows {
    /// What the names of their files, environment and branch start with. Each folder of a repository has its own.
    pub name: String,
    /// Each one's absolute path, and its text.
    files: Vec<(PathBuf, String)>,
}

impl Workflows {
    /// Writes nothing yet, and `folder` need not exist. GitHub looks for workflows only at the root of a repository.
    /// A folder that lies in none is taken for the root of its own.
    pub fn plan(folder: &Path) -> anyhow::Result<Self> {
        let folder = resolved(folder).with_context(|| format!("cannot find {}", folder.display()))?;
        let root = folder.ancestors().find(|above| above.join(".git").exists()).unwrap_or(&folder);
        let inner = folder.strip_prefix(root)?;
        let path = inner.to_string_lossy();
        // Any other character means something in YAML, in an expression or in a filter of paths.
        ensure!(
            path.chars().all(|c| c.is_alphanumeric() || "/._- ".contains(c))
                && inner.components().all(|part| matches!(part, Component::Normal(_))),
            "a workflow cannot name the folder `{}`: use letters, digits, spaces, `.`, `_` and `-`",
            excerpt(&path)
        );
        let words = path.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
        let name = ["semroute"].into_iter().chain(words).collect::<Vec<_>>().join("-");
        let (path, prefix) =
            if path.is_empty() { (".".into(), String::new()) } else { (path.clone(), format!("{path}/")) };
        let file = |(job, template): (&str, &str)| {
            let text = template.replace("@INSTALL@", INSTALL_STEP).replace("@NAME@", &name);
            let text = text.replace("@FOLDER@", &path).replace("@PREFIX@", &prefix);
            (root.join(format!(".github/workflows/{name}-{job}.yml")), text)
        };
        let files = Vec::from(TEMPLATES.map(file));
        if let Some((taken, _)) = files.iter().find(|(file, _)| file.symlink_metadata().is_ok()) {
            bail!(
                "{} is there already, for this folder or one of a like name: nothing is overwritten",
                taken.display()
            );
        }
        let is_key = |name: &str| name.starts_with("board") && name.ends_with(".pub");
        let has_key =
            || Ok::<_, io::Error>(folder.read_dir()?.flatten().any(|file| is_key(&file.file_name().to_string_lossy())));
        ensure!(
            !is_laid_out(&folder) || has_key()?,
            "the workflows believe the keys `board*.pub`, and {} has none: rename its public key",
            folder.display()
        );
        Ok(Self { name, files })
    }

    /// Gives their paths.
    pub fn write(&self) -> anyhow::Result<Vec<&Path>> {
        self.files.iter().map(|(path, text)| write_new(path, text.as_bytes(), 0o666).map(|()| &**path)).collect()
    }
}

/// The absolute path, with the links followed in as much of it as exists.
fn resolved(folder: &Path) -> anyhow::Result<PathBuf> {
    let folder = std::path::absolute(folder)?;
    let existing = folder.ancestors().find(|above| above.exists()).context("none of its folders exists")?;
    Ok(existing.canonicalize()?.components().chain(folder.strip_prefix(existing)?.components()).collect())
}
