//! A registry of AWS Glue. What the Confluent API calls a subject is a schema there.

mod api;
mod registration;

use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value as Json, json};

use self::api::Api;
use super::document::{Document, Fetched, Refusal};
use crate::{
    config::{GlueConfig, SchemaRegistryConfig},
    ids::excerpt,
    schema::{Format, Question, uuid},
};

const MAX_VERSION: u32 = 100_000;
const PAGE: usize = 100;
/// Enough for every version that a schema can have.
const MAX_PAGES: usize = 2000;

pub struct Glue {
    api: Api,
    registry: String,
    /// Whether Glue's last word on the registry itself was anything but that there is none.
    is_confirmed: AtomicBool,
}

#[derive(Clone, Copy, Debug, PartialEq, Deserialize)]
#[serde(rename_all = "UPPERCASE")]
enum Status {
    Available,
    /// Its compatibility is being checked.
    Pending,
    /// It is incompatible.
    Failure,
    Deleting,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Version {
    schema_version_id: String,
    schema_definition: String,
    data_format: Format,
    schema_arn: String,
    version_number: u32,
    status: Status,
}

impl Glue {
    pub fn new(glue: &GlueConfig, config: &SchemaRegistryConfig) -> anyhow::Result<Self> {
        Ok(Self { api: Api::new(glue, config)?, registry: glue.registry.clone(), is_confirmed: false.into() })
    }

    /// Fails if Glue is down, refuses the credentials, lacks the registry, or lets no schema be read.
    pub async fn probe(&self) -> Fetched<()> {
        if self.confirm_registry().await? {
            return Ok(());
        }
        match self.document(&Question::GlueVersion([0; 16])).await {
            Err(outage @ Refusal::Unavailable(_)) => Err(outage),
            _ => Ok(()),
        }
    }

    /// Fails if there is no such registry. False if the credentials may not ask.
    async fn confirm_registry(&self) -> Fetched<bool> {
        #[derive(Deserialize)]
        struct Found {
            #[serde(rename = "RegistryName")]
            _name: String,
        }
        let may_ask = match self.api.call::<Found>("GetRegistry", &self.in_registry()).await {
            Ok(_) => true,
            Err(failure) if failure.is("AccessDenied") => false,
            Err(failure) if failure.is("EntityNotFound") => {
                self.is_confirmed.store(false, Ordering::Relaxed);
                let registry = &self.registry;
                let why = format!("Glue has no registry `{registry}` in this account and region: {failure}");
                return Err(Refusal::Unavailable(why));
            }
            Err(failure) => return Err(Refusal::Unavailable(failure.to_string())),
        };
        self.is_confirmed.store(true, Ordering::Relaxed);
        Ok(may_ask)
    }

    /// In a wrong region or account Glue lacks every schema, which says nothing about an event.
    async fn settled<T>(&self, fetched: Fetched<T>) -> Fetched<T> {
        if matches!(fetched, Err(Refusal::Missing | Refusal::Unusable(_))) && !self.is_confirmed.load(Ordering::Relaxed)
        {
            self.confirm_registry().await?;
        }
        fetched
    }

    pub async fn document(&self, question: &Question) -> Fetched<Document> {
        let input = match question {
            Question::GlueVersion(id) => json!({"SchemaVersionId": uuid(id)}),
            Question::Version(name, number @ 1..=MAX_VERSION) => {
                json!({"SchemaId": self.schema_id(name)?, "SchemaVersionNumber": {"VersionNumber": number}})
            }
            _ => return Err(Refusal::Missing),
        };
        let version = self.api.call("GetSchemaVersion", &input).await.map_err(Refusal::from);
        let is_by_id = matches!(question, Question::GlueVersion(_));
        self.settled(version.and_then(|version| self.accept(version, is_by_id))).await
    }

    /// An id leads to a version of any registry of the account, and in any status.
    fn accept(&self, version: Version, is_by_id: bool) -> Fetched<Document> {
        let place = version.schema_arn.split_once(":schema/").and_then(|(_, path)| path.split_once('/'));
        let Some((registry, name)) = place else {
            return Err(Refusal::Unavailable(format!("`{}` is no ARN of a schema", excerpt(&version.schema_arn))));
        };
        let unusable = |why: &str| {
            Err(Refusal::Unusable(format!("it is {} version {}, {why}", excerpt(name), version.version_number)))
        };
        match version.status {
            _ if registry != self.registry => {
                unusable(&format!("in the Glue registry `{}` and not in `{}`", excerpt(registry), self.registry))
            }
            Status::Pending if is_by_id => unusable("whose compatibility Glue is still checking"),
            Status::Failure if is_by_id => unusable("which Glue has refused as incompatible"),
            Status::Pending | Status::Failure | Status::Deleting => Err(Refusal::Missing),
            Status::Available => Ok(Document {
                subject: Some(name.to_owned()),
                version: Some(version.version_number),
                schema_version_id: Some(version.schema_version_id),
                schema_type: Some(version.data_format),
                schema: version.schema_definition,
                ..Default::default()
            }),
        }
    }

    pub async fn schemas(&self) -> Fetched<Vec<String>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Listed {
            schema_name: String,
        }
        // A list that is empty for want of a registry is no copy of one.
        self.confirm_registry().await?;
        let listed = self.list::<Listed>("ListSchemas", self.in_registry()).await?;
        Ok(listed.into_iter().map(|one| one.schema_name).collect())
    }

    /// Those that are available.
    pub async fn versions(&self, name: &str) -> Fetched<Vec<u32>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Listed {
            version_number: u32,
            status: Status,
        }
        let listed = self.list::<Listed>("ListSchemaVersions", json!({"SchemaId": self.schema_id(name)?})).await;
        let available = self.settled(listed).await?.into_iter().filter(|one| one.status == Status::Available);
        Ok(available.map(|one| one.version_number).collect())
    }

    /// A page may be short or empty and still have a next one.
    async fn list<T: DeserializeOwned>(&self, action: &str, mut input: Json) -> Fetched<Vec<T>> {
        #[derive(Deserialize)]
        #[serde(rename_all = "PascalCase")]
        struct Page<T> {
            schemas: Vec<T>,
            next_token: Option<String>,
        }
        let mut all = Vec::new();
        input["MaxResults"] = json!(PAGE);
        for _ in 0..MAX_PAGES {
            let Page { schemas, next_token } = self.api.call(action, &input).await?;
            all.extend(schemas);
            let Some(token) = next_token.filter(|token| !token.is_empty()) else { return Ok(all) };
            input["NextToken"] = json!(token);
        }
        Err(Refusal::Unavailable(format!("glue:{action} goes on past {MAX_PAGES} pages")))
    }

    fn in_registry(&self) -> Json {
        json!({"RegistryId": {"RegistryName": self.registry}})
    }

    /// Fails for a name that no schema can have.
    fn schema_id(&self, name: &str) -> Fetched<Json> {
        let id = GlueConfig::is_name(name).then(|| json!({"RegistryName": self.registry, "SchemaName": name}));
        id.ok_or(Refusal::Missing)
    }
}
