//! One configured registry, and how it answers each question.

use std::{
    collections::{BTreeSet, HashMap, HashSet},
    sync::{Arc, Mutex, PoisonError},
    time::{Duration, Instant},
};

use futures_util::{StreamExt, future::try_join_all};

use super::{
    client::{Client, Paging, REQUESTS_AT_ONCE},
    directory::Directory,
    document::{Document, Fetched, Refusal, optional, qualified, split_context},
    glue::Glue,
};
use crate::{
    config::SchemaRegistryConfig,
    ids::excerpt,
    schema::{
        Answer, Identity, MAX_SCHEMA_BYTES, Origin, Question, RouteSchema, Schema, SchemaId, Source, Subject, Versions,
    },
};

const MAX_REFERENCES: usize = 1000;
/// Versions are kept this long and up to this size, so that one subject is not read anew for each of its schemas.
const KEEP_VERSIONS: (Duration, usize) = (Duration::from_secs(60), 16 << 20);
/// Compilers recurse along references, and a schema within the size limit can have a long chain of them.
const COMPILER_STACK: usize = 64 << 20;

pub struct Registry {
    pub name: String,
    context: Option<String>,
    backend: Backend,
    recent: Mutex<Recent>,
}

enum Backend {
    Directory(Directory),
    Http(Box<Client>),
    Glue(Box<Glue>),
}

struct Recent {
    since: Instant,
    size: usize,
    versions: HashMap<Question, Arc<Document>>,
}

impl Recent {
    fn new() -> Self {
        Self { since: Instant::now(), size: 0, versions: HashMap::new() }
    }
}

impl Registry {
    pub fn new(name: &str, config: &SchemaRegistryConfig) -> anyhow::Result<Self> {
        let backend = match (&config.directory, &config.glue) {
            (Some(path), _) => Backend::Directory(Directory::open(&path.0)?),
            (None, Some(glue)) => Backend::Glue(Box::new(Glue::new(glue, config)?)),
            (None, None) => Backend::Http(Box::new(Client::new(config.url.as_deref().unwrap_or_default(), config)?)),
        };
        Ok(Self { name: name.to_owned(), context: config.context.clone(), backend, recent: Mutex::new(Recent::new()) })
    }

    pub fn is_remote(&self) -> bool {
        !matches!(self.backend, Backend::Directory(_))
    }

    pub async fn probe(&self) -> Fetched<()> {
        match &self.backend {
            Backend::Directory(_) => Ok(()),
            Backend::Http(client) => client.probe().await,
            Backend::Glue(glue) => glue.probe().await,
        }
    }

    pub async fn answer(&self, question: &Question) -> Answer {
        let answer = match question {
            Question::Registration(schema) => return self.id_of(question, schema, schema.may_register).await,
            Question::Prospect(schema) => return self.id_of(question, schema, false).await,
            Question::Versions(subject) => self.all_of(subject).await.map(Answer::Versions),
            Question::Lists(subject, identity) => self.version_of(subject, identity).await.map(Answer::Listed),
            Question::Subjects(schema) => self.subjects_of(schema).await.map(Answer::Subjects),
            one => async { self.compile(one, self.document(one).await?).await }.await.map(Answer::Schema),
        };
        answer.unwrap_or_else(|refusal| match refusal {
            Refusal::Unavailable(_) => Answer::Unavailable(self.explain(question, refusal).into()),
            _ => Answer::Missing(self.explain(question, refusal).into()),
        })
    }

    async fn id_of(&self, question: &Question, schema: &RouteSchema, registers: bool) -> Answer {
        let (name, subject) = (&self.name, self.qualified(&schema.subject));
        let id = match &self.backend {
            Backend::Http(client) => client.id_of(&subject, schema, registers).await.map(SchemaId::Confluent),
            Backend::Glue(glue) => glue.id_of(schema, registers).await.map(SchemaId::Glue),
            Backend::Directory(directory) => {
                let id = directory.index().await.map(|index| index.id_of(&subject, &schema.text));
                let why = "it is a `directory`, which lacks the schema and takes none";
                id.and_then(|id| id.ok_or_else(|| Refusal::Unavailable(why.into())))
            }
        };
        match id {
            Ok(id) => Answer::Registered(id),
            Err(Refusal::Missing) => {
                Answer::Missing(format!("the registry {name} does not have {question} yet").into())
            }
            Err(Refusal::Unusable(why)) => {
                Answer::Refused(format!("the registry {name} refuses {question}: {why}").into())
            }
            Err(outage) => Answer::Unavailable(self.explain(question, outage).into()),
        }
    }

    pub fn explain(&self, wanted: impl std::fmt::Display, refusal: Refusal) -> String {
        let name = &self.name;
        match refusal {
            Refusal::Missing => format!("the registry {name} has no {wanted}"),
            Refusal::Unusable(why) => format!("{wanted} of the registry {name} cannot be used: {why}"),
            Refusal::Unavailable(why) => format!("the registry {name} gave no answer about {wanted}: {why}"),
        }
    }

    fn in_context(&self, question: &Question) -> Question {
        match question {
            Question::Id(id, None) => Question::Id(*id, self.context.as_deref().map(Arc::from)),
            Question::Version(subject, version) => Question::Version(self.qualified(subject).into(), *version),
            other => other.clone(),
        }
    }

    /// In the registry's own context they have their plain names, as a mapping writes them.
    async fn subjects_of(&self, schema: &Question) -> Fetched<Arc<[String]>> {
        let subjects = match (self.in_context(schema), &self.backend) {
            (Question::Version(subject, _), _) => vec![subject.to_string()],
            (Question::Versions(subject), _) => vec![subject.name.clone()],
            (Question::Artifact(artifact), _) => vec![artifact.id.clone()],
            (schema, Backend::Directory(directory)) => directory.index().await?.subjects_of(&schema)?,
            (schema, Backend::Http(client)) => client.subjects_of(&schema).await?,
            (schema, Backend::Glue(_)) => self.document(&schema).await?.subject.iter().cloned().collect(),
        };
        let plain = |subject: &String| match split_context(subject) {
            (context, name) if context.is_none() || context == self.context.as_deref() => name.to_owned(),
            _ => subject.clone(),
        };
        let subjects: BTreeSet<_> = subjects.iter().map(plain).collect();
        if subjects.is_empty() { Err(Refusal::Missing) } else { Ok(subjects.into_iter().collect()) }
    }

    pub async fn document(&self, question: &Question) -> Fetched<Arc<Document>> {
        let question = self.in_context(question);
        if let Some(document) = self.recent().versions.get(&question) {
            return Ok(document.clone());
        }
        let document = Arc::new(match &self.backend {
            Backend::Directory(directory) => return directory.index().await?.document(&question),
            Backend::Http(client) => client.document(&question).await?,
            Backend::Glue(glue) => glue.document(&question).await?,
        });
        if matches!(question, Question::Version(..) | Question::GlueVersion(_)) {
            let mut recent = self.recent();
            recent.size += document.schema.len() + 512;
            recent.versions.insert(question, document.clone());
        }
        Ok(document)
    }

    fn recent(&self) -> std::sync::MutexGuard<'_, Recent> {
        let mut recent = self.recent.lock().unwrap_or_else(PoisonError::into_inner);
        if recent.since.elapsed() > KEEP_VERSIONS.0 || recent.size > KEEP_VERSIONS.1 {
            *recent = Recent::new();
        }
        recent
    }

    pub fn qualified(&self, subject: &str) -> String {
        qualified(subject, self.context.as_deref())
    }

    pub async fn subjects(&self) -> Fetched<Vec<String>> {
        match &self.backend {
            Backend::Directory(directory) => Ok(directory.index().await?.subjects.keys().cloned().collect()),
            Backend::Http(client) => client.subjects(self.context.as_deref()).await,
            Backend::Glue(glue) => glue.schemas().await,
        }
    }

    pub async fn global_id(&self, document: &Document) -> Option<u64> {
        let Backend::Http(client) = &self.backend else { return document.global_id };
        client.global_id(document.subject.as_deref()?, document.version?).await
    }

    /// Every version of a subject, however short the registry's pages are.
    pub async fn all_numbers(&self, subject: &str) -> Fetched<Vec<u32>> {
        match &self.backend {
            Backend::Directory(directory) => directory.index().await?.versions(&self.qualified(subject)),
            Backend::Http(client) => client.versions(&self.qualified(subject), Paging::Always).await,
            Backend::Glue(glue) => glue.versions(subject).await,
        }
    }

    /// The versions that these may be, newest first.
    pub async fn numbers(&self, subject: &str, versions: &Versions) -> Fetched<Vec<u32>> {
        let mut numbers = match (versions, &self.backend) {
            (Versions::Listed(listed), _) => listed.clone(),
            (_, Backend::Directory(directory)) => directory.index().await?.versions(&self.qualified(subject))?,
            (_, Backend::Http(client)) => client.versions(&self.qualified(subject), Paging::IfLong).await?,
            (_, Backend::Glue(glue)) => glue.versions(subject).await?,
        };
        numbers.sort_unstable_by(|a, b| b.cmp(a));
        match versions {
            Versions::From(lowest) => numbers.retain(|number| number >= lowest),
            Versions::Latest => numbers.truncate(1),
            Versions::Listed(_) => {}
        }
        Ok(numbers)
    }

    /// Gives `visit` each of these versions that exists, newest first, until it returns false.
    pub async fn each_version(&self, subject: &Subject, mut visit: impl FnMut(Arc<Document>) -> bool) -> Fetched<()> {
        let fetch =
            |number| async move { self.document(&Question::Version(subject.name.as_str().into(), number)).await };
        let numbers = self.numbers(&subject.name, &subject.versions).await?;
        let mut documents = futures_util::stream::iter(numbers).map(fetch).buffered(REQUESTS_AT_ONCE);
        while let Some(document) = documents.next().await {
            if optional(document)?.is_some_and(|document| !visit(document)) {
                break;
            }
        }
        Ok(())
    }

    async fn version_of(&self, subject: &Subject, identity: &Identity) -> Fetched<u32> {
        let mut found = None;
        let search = self.each_version(subject, |document| {
            found = document.version.filter(|_| document.identity().is(identity));
            found.is_none()
        });
        search.await?;
        found.ok_or(Refusal::Missing)
    }

    /// A version that cannot be used is left out, unless all are such.
    async fn all_of(&self, subject: &Subject) -> Fetched<Arc<[Arc<Schema>]>> {
        let mut documents = Vec::new();
        let listing = self.each_version(subject, |document| {
            documents.push(document);
            true
        });
        listing.await?;
        let (mut schemas, mut refusal) = (Vec::new(), Refusal::Missing);
        for document in documents {
            let question = Question::Version(subject.name.as_str().into(), document.version.unwrap_or_default());
            match self.compile(&question, document).await {
                Ok(schema) => schemas.push(schema),
                Err(outage @ Refusal::Unavailable(_)) => return Err(outage),
                Err(other) => refusal = other,
            }
        }
        if schemas.is_empty() { Err(refusal) } else { Ok(schemas.into()) }
    }

    async fn compile(&self, question: &Question, document: Arc<Document>) -> Fetched<Arc<Schema>> {
        let context = match question {
            Question::Id(_, context) => context.as_deref(),
            _ => document.subject.as_deref().and_then(|subject| split_context(subject).0),
        };
        let references = self.references(&document, context).await?;
        // Glue's console and a mapping both go by the name and the number.
        let label = match (question, &document.subject, document.version) {
            (Question::GlueVersion(_), Some(name), Some(number)) => format!("{} version {number}", excerpt(name)),
            _ => question.to_string(),
        };
        let (done, compiled) = tokio::sync::oneshot::channel();
        let compile = move || {
            let sources: Vec<_> = references.iter().map(|(name, used)| Source { name, text: &used.schema }).collect();
            let (format, main) =
                (document.schema_type.unwrap_or_default(), Source { name: "", text: &document.schema });
            let _ = done.send(Schema::compile(&label, format, Origin::Registry, document.identity(), main, &sources));
        };
        let thread = std::thread::Builder::new().name("schema-compiler".into()).stack_size(COMPILER_STACK);
        thread.spawn(compile).map_err(|error| Refusal::Unavailable(format!("no thread could compile it: {error}")))?;
        compiled
            .await
            .unwrap_or_else(|_| Err("its compiler failed".into()))
            .map(Arc::new)
            .map_err(|why| Refusal::Unusable(why.into()))
    }

    /// All that a document refers to, nearest first, each once under each name. So a cycle ends.
    pub async fn references(
        &self,
        root: &Arc<Document>,
        context: Option<&str>,
    ) -> Fetched<Vec<(String, Arc<Document>)>> {
        let (mut all, mut seen, mut size) = (Vec::new(), HashSet::new(), 0);
        let mut level = vec![root.clone()];
        while !level.is_empty() {
            let mut uses = Vec::new();
            for user in &level {
                let fresh = user.references().iter().enumerate().filter(|(_, used)| seen.insert((*used).clone()));
                uses.extend(fresh.map(|(index, _)| (user.clone(), index)));
            }
            level.clear();
            for batch in uses.chunks(REQUESTS_AT_ONCE) {
                if seen.len() > MAX_REFERENCES || size > MAX_SCHEMA_BYTES {
                    let megabytes = MAX_SCHEMA_BYTES >> 20;
                    return Err(Refusal::Unusable(format!(
                        "it has more than {MAX_REFERENCES} references or {megabytes} MiB"
                    )));
                }
                let fetches: Vec<_> = batch.iter().map(|(user, index)| self.reference(user, *index, context)).collect();
                for (name, document) in try_join_all(fetches).await? {
                    size += document.schema.len();
                    level.push(document.clone());
                    all.push((name, document));
                }
            }
        }
        Ok(all)
    }

    async fn reference(
        &self,
        user: &Document,
        index: usize,
        context: Option<&str>,
    ) -> Fetched<(String, Arc<Document>)> {
        let used = &user.references()[index];
        let context = user.subject.as_deref().and_then(|subject| split_context(subject).0).or(context);
        let subject = qualified(&used.subject, context);
        let fetch = async {
            let question = match (user.artifacts.get(index), u32::try_from(used.version)) {
                (Some(artifact), _) => Question::Artifact(Arc::new(artifact.clone())),
                (None, Ok(version)) => Question::Version(subject.as_str().into(), version),
                (None, Err(_)) => {
                    let latest = self.numbers(&subject, &Versions::Latest).await?.pop().ok_or(Refusal::Missing)?;
                    Question::Version(subject.as_str().into(), latest)
                }
            };
            self.document(&question).await
        };
        let lacking =
            || Refusal::Unusable(format!("its reference {} version {} is gone", excerpt(&subject), used.version));
        Ok((used.name.clone(), optional(fetch.await)?.ok_or_else(lacking)?))
    }
}
