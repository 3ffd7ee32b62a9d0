//! A registry's copy in a folder: `SUBJECT/VERSION.json`.

use std::{
    collections::{BTreeMap, HashMap},
    fs,
    path::{Path, PathBuf},
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::Context as _;
use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};
use sha2::{Digest as _, Sha256};
use tokio::sync::Mutex;

use super::document::{Document, Fetched, Refusal, split_context};
use crate::{
    ids::without_bom,
    schema::{Identity, Question, SchemaId, parse_uuid},
};

/// A question reads the folder again once the last reading is this old, so that new files are seen.
const REREAD_AFTER: Duration = Duration::from_secs(2);

pub struct Directory {
    path: PathBuf,
    index: Mutex<(Instant, Arc<Index>)>,
}

#[derive(Default)]
pub struct Index {
    documents: HashMap<Question, Arc<Document>>,
    pub subjects: BTreeMap<String, Vec<u32>>,
}

impl Directory {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        let index = Arc::new(Index::read(path)?);
        Ok(Self { path: path.to_owned(), index: Mutex::new((Instant::now(), index)) })
    }

    pub async fn index(&self) -> Fetched<Arc<Index>> {
        let mut kept = self.index.lock().await;
        if kept.0.elapsed() > REREAD_AFTER {
            let path = self.path.clone();
            let read = tokio::task::spawn_blocking(move || Index::read(&path)).await;
            let index = read.unwrap_or_else(|error| Err(error.into()));
            *kept = (Instant::now(), Arc::new(index.map_err(|error| Refusal::Unavailable(format!("{error:#}")))?));
        }
        Ok(kept.1.clone())
    }
}

impl Index {
    fn read(path: &Path) -> anyhow::Result<Self> {
        let mut index = Self::default();
        for folder in listing(path)?.iter().filter(|folder| folder.is_dir()) {
            for file in listing(folder)?.iter().filter(|file| file.extension().is_some_and(|end| end == "json")) {
                index.add(folder, file).with_context(|| format!("cannot use the schema file {}", file.display()))?;
            }
        }
        Ok(index)
    }

    fn add(&mut self, folder: &Path, file: &Path) -> anyhow::Result<()> {
        let mut document: Document = serde_json::from_slice(without_bom(&fs::read(file)?))
            .context("it has to be a registry's answer, such as {\"id\": 1, \"schema\": \"…\"}")?;
        let folder_name = folder.file_name().unwrap_or_default().to_string_lossy();
        let subject =
            document.subject.get_or_insert_with(|| percent_decode_str(&folder_name).decode_utf8_lossy().into());
        let subject = subject.clone();
        document.version = document.version.or_else(|| file.file_stem()?.to_str()?.parse().ok());
        let version = document.version.context("it has no `version`, and its name is no number")?;
        let names = [
            Some(Question::Version(plain(&subject).into(), version)),
            document.id.map(|id| Question::Id(id, split_context(&subject).0.map(Arc::from))),
            document.id.map(|id| Question::ContentId(id.into())).filter(|_| split_context(&subject).0.is_none()),
            document.guid.as_deref().and_then(parse_uuid).map(Question::Guid),
            document.glue_id().map(Question::GlueVersion),
            document.global_id.map(Question::GlobalId),
            Some(Question::ContentHash(hex::encode(Sha256::digest(&document.schema)).into())),
        ];
        let document = Arc::new(document);
        for name in names.into_iter().flatten() {
            let first = self.documents.entry(name.clone()).or_insert_with(|| document.clone());
            let agrees = first.schema == document.schema || first.identity().is(&document.identity());
            anyhow::ensure!(agrees, "another file has a different schema as {name}");
        }
        self.subjects.entry(plain(&subject).to_owned()).or_default().push(version);
        Ok(())
    }

    pub fn document(&self, question: &Question) -> Fetched<Arc<Document>> {
        let found = match question {
            Question::Artifact(artifact) if artifact.group == "default" => (artifact.version.parse().ok())
                .and_then(|version| self.documents.get(&Question::Version(artifact.id.as_str().into(), version))),
            Question::Version(subject, version) => {
                self.documents.get(&Question::Version(plain(subject).into(), *version))
            }
            Question::Id(id, Some(context)) if &**context == "." => self.documents.get(&Question::Id(*id, None)),
            other => self.documents.get(other),
        };
        found.cloned().ok_or(Refusal::Missing)
    }

    pub fn subjects_of(&self, question: &Question) -> Fetched<Vec<String>> {
        let wanted = self.document(question)?;
        let context = |document: &Document| Some(split_context(document.subject.as_deref()?).0?.to_owned());
        let is_same = |other: &&Arc<Document>| {
            (other.id, other.unique_id(), &other.schema) == (wanted.id, wanted.unique_id(), &wanted.schema)
                && context(other) == context(&wanted)
        };
        match question {
            Question::GlobalId(_) => Ok(wanted.subject.iter().cloned().collect()),
            _ => Ok(self.documents.values().filter(is_same).filter_map(|same| same.subject.clone()).collect()),
        }
    }

    /// Of the version that has this text, as far as that shows without compiling either.
    pub fn id_of(&self, subject: &str, text: &str) -> Option<SchemaId> {
        let wanted = Identity::new(text, &[], None, None);
        let version = |number: &u32| self.documents.get(&Question::Version(plain(subject).into(), *number));
        self.subjects
            .get(plain(subject))?
            .iter()
            .filter_map(version)
            .find(|one| one.identity().is(&wanted))?
            .id_in_frames()
    }

    pub fn versions(&self, subject: &str) -> Fetched<Vec<u32>> {
        self.subjects.get(plain(subject)).cloned().ok_or(Refusal::Missing)
    }
}

/// The registries of a copy that has a folder for each. Empty for a copy of one, whose folders hold versions.
pub fn registries_in(copy: &Path) -> anyhow::Result<Vec<String>> {
    let (mut names, mut is_nested) = (Vec::new(), false);
    for folder in listing(copy)?.iter().filter(|folder| folder.is_dir()) {
        let entries = listing(folder)?;
        if entries.iter().any(|entry| entry.is_file() && entry.extension().is_some_and(|end| end == "json")) {
            return Ok(Vec::new());
        }
        is_nested |= entries.iter().any(|entry| entry.is_dir());
        names.push(
            percent_decode_str(&folder.file_name().unwrap_or_default().to_string_lossy()).decode_utf8_lossy().into(),
        );
    }
    Ok(if is_nested { names } else { Vec::new() })
}

/// Whether a copy is that of a Glue registry. One that cannot be read says so when it is opened.
pub fn is_of_glue(copy: &Path) -> bool {
    Index::read(copy).is_ok_and(|index| index.documents.keys().any(|name| matches!(name, Question::GlueVersion(_))))
}

/// A subject's name without the default context.
fn plain(subject: &str) -> &str {
    subject.strip_prefix(":.:").unwrap_or(subject)
}

/// What a folder holds, in order, but for hidden entries.
fn listing(folder: &Path) -> anyhow::Result<Vec<PathBuf>> {
    let read = || fs::read_dir(folder)?.map(|entry| Ok(entry?.path())).collect::<std::io::Result<Vec<_>>>();
    let mut paths = read().with_context(|| format!("cannot read the schema directory {}", folder.display()))?;
    paths.retain(|path| path.file_name().is_some_and(|name| !name.as_encoded_bytes().starts_with(b".")));
    paths.sort();
    Ok(paths)
}

/// A name as one folder on any system: it cannot leave its parent, or hide.
pub fn folder_name(name: &str) -> String {
    const UNSAFE: &AsciiSet =
        &CONTROLS.add(b'/').add(b'\\').add(b':').add(b'%').add(b'*').add(b'?').add(b'"').add(b'<').add(b'>').add(b'|');
    match name.strip_prefix('.') {
        Some(rest) => format!("%2E{}", utf8_percent_encode(rest, UNSAFE)),
        None => utf8_percent_encode(name, UNSAFE).to_string(),
    }
}
