//! The Confluent registry API, and the little of Apicurio's own that its serializers' ids need.

mod lists;
mod registration;
mod subjects;

use std::time::Duration;

use anyhow::Context as _;
use reqwest::{StatusCode, header::ACCEPT};
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::Value as Json;
use tokio::sync::{Mutex, Semaphore};
use url::Url;

pub use self::lists::Paging;
use super::document::{Document, Fetched, Refusal, optional};
use crate::{
    config::{SchemaRegistryConfig, shown_url},
    http_client::{Login, http_client, read_body},
    ids::excerpt,
    schema::{Artifact, Format, MAX_SCHEMA_BYTES, Question, Reference, uuid},
};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
pub const REQUESTS_AT_ONCE: usize = 8;

pub struct Client {
    http: reqwest::Client,
    login: Login,
    base: Url,
    /// The base of Apicurio's own API, if the registry is one.
    apicurio: Option<Url>,
    /// The group of artifacts that Apicurio's Confluent API shows.
    group: String,
    turns: Semaphore,
    /// Apart, so that a registry which is slow to take schemas still gives those that events name.
    turns_to_post: Semaphore,
    /// Apicurio's database can deadlock for seconds on schemas that come at once.
    turn_to_register: Mutex<()>,
}

impl Client {
    pub fn new(url: &str, config: &SchemaRegistryConfig) -> anyhow::Result<Self> {
        let base = Url::parse(url).context("its `url` is no URL")?;
        let apicurio = base.path().split_once("/apis/ccompat/").map(|(root, _)| {
            let mut own = base.clone();
            own.set_path(&format!("{root}/apis/registry/v2"));
            own
        });
        let timeout = config.timeout.map_or(DEFAULT_TIMEOUT, |timeout| timeout.0);
        let http = http_client(&config.tls, &config.auth, &config.headers)?.timeout(timeout).build()?;
        let group = config.headers.iter().find(|(name, _)| name.eq_ignore_ascii_case("X-Registry-GroupId"));
        let group = group.map_or("default", |(_, value)| value.expose()).to_owned();
        let [turns, turns_to_post] = [REQUESTS_AT_ONCE; 2].map(Semaphore::new);
        Ok(Self {
            http,
            login: Login::of(&config.auth)?,
            base,
            apicurio,
            group,
            turns,
            turns_to_post,
            turn_to_register: Mutex::default(),
        })
    }

    pub async fn document(&self, question: &Question) -> Fetched<Document> {
        match (question, &self.apicurio) {
            (Question::Id(id, context), _) => self.by_id((*id).into(), context.as_deref()).await,
            (Question::ContentId(id), _) | (Question::GlobalId(id), None) => self.by_id(*id, None).await,
            (Question::Guid(guid), _) => {
                let document = self.by_guid(guid).await?;
                // A GUID is the same in every context, and an id is not.
                Ok(Document { guid: Some(uuid(guid)), id: None, ..document })
            }
            (Question::Version(subject, version), _) => {
                let url = at(&self.base, &["subjects", subject, "versions", &version.to_string()]);
                let document: Document = self.json(with_deleted(url)).await?;
                Ok(Document { subject: Some(subject.to_string()), version: Some(*version), ..document })
            }
            (Question::GlobalId(id), Some(own)) => self.native(own, &["ids", "globalIds", &id.to_string()]).await,
            (Question::ContentHash(hash), Some(own)) => self.native(own, &["ids", "contentHashes", hash]).await,
            (Question::Artifact(artifact), Some(own)) => {
                let Artifact { group, id, version } = &**artifact;
                self.native(own, &["groups", group, "artifacts", id, "versions", version]).await
            }
            _ => Err(Refusal::Missing),
        }
    }

    /// Fails if the registry is down, or refuses the credentials. One that lacks this path, or keeps it from us, is up.
    pub async fn probe(&self) -> Fetched<()> {
        let url = at(&self.base, &["schemas", "types"]);
        let (status, body) = self.send(&url).await?;
        if status.is_server_error() || status == StatusCode::UNAUTHORIZED {
            accept(&url, status, body).map(drop)
        } else {
            Ok(())
        }
    }

    async fn by_guid(&self, guid: &[u8; 16]) -> Fetched<Document> {
        let url = at(&self.base, &["schemas", "guids", &uuid(guid)]);
        let (status, body) = self.send(&url).await?;
        // Most registries lack this path, and any stray bytes can look like a GUID. Waiting would never end, so a
        // registry that answers about ids is taken to have none.
        if status == StatusCode::NOT_FOUND
            && !says_missing(status, &body)
            && optional(self.by_id(0, None).await).is_ok()
        {
            return Err(Refusal::Unusable("the registry does not serve schemas by GUID".into()));
        }
        parse(&url, &accept(&url, status, body)?)
    }

    async fn by_id(&self, id: u64, context: Option<&str>) -> Fetched<Document> {
        // A registry's ids have 31 bits, and it answers a larger one as it does a wrong path.
        let id = i32::try_from(id).map_err(|_| Refusal::Missing)?.cast_unsigned();
        let mut url = at(&self.base, &["schemas", "ids", &id.to_string()]);
        if let Some(context) = context {
            url.query_pairs_mut().append_pair("subject", &format!(":{context}:"));
        }
        Ok(Document { id: Some(id), subject: None, version: None, ..self.json(url).await? })
    }

    /// Apicurio's global id of a version, if the registry is one and tells it.
    pub async fn global_id(&self, subject: &str, version: u32) -> Option<u64> {
        let steps = ["groups", "default", "artifacts", subject, "versions", &version.to_string(), "meta"];
        self.json::<Json>(at(self.apicurio.as_ref()?, &steps)).await.ok()?["globalId"].as_u64()
    }

    async fn native(&self, base: &Url, steps: &[&str]) -> Fetched<Document> {
        #[derive(Deserialize)]
        #[serde(rename_all = "camelCase")]
        struct Use {
            group_id: Option<String>,
            artifact_id: String,
            version: String,
            name: String,
        }
        let url = at(base, steps);
        let schema = String::from_utf8_lossy(&self.get(&url).await?).into_owned();
        // A page that came with status 200 fails here, before it can pass for a schema.
        let uses: Vec<Use> = self.json(at(&url, &["references"])).await?;
        let (references, artifacts) = (uses.into_iter())
            .map(|Use { group_id, artifact_id, version, name }| {
                let reference =
                    Reference { name, subject: artifact_id.clone(), version: version.parse().unwrap_or(-1) };
                (reference, Artifact { group: group_id.unwrap_or_else(|| "default".into()), id: artifact_id, version })
            })
            .unzip();
        let schema_type = Some(format_of(&schema));
        Ok(Document { schema_type, references: Some(references), schema, artifacts, ..Default::default() })
    }

    async fn json<T: DeserializeOwned>(&self, url: Url) -> Fetched<T> {
        parse(&url, &self.get(&url).await?)
    }

    async fn get(&self, url: &Url) -> Fetched<Vec<u8>> {
        let (status, body) = self.send(url).await?;
        accept(url, status, body)
    }

    async fn send(&self, url: &Url) -> Fetched<(StatusCode, Vec<u8>)> {
        let _turn = self.turns.acquire().await;
        exchange(&self.login, url, self.http.get(url.clone())).await
    }
}

async fn exchange(login: &Login, url: &Url, request: reqwest::RequestBuilder) -> Fetched<(StatusCode, Vec<u8>)> {
    let request = request.header(ACCEPT, "application/vnd.schemaregistry.v1+json, application/json, */*");
    let response = login.send(request).await.map_err(|error| failed(url, error.cause()))?;
    let status = response.status();
    Ok((status, read_body(response, 4 * MAX_SCHEMA_BYTES).await.map_err(|error| failed(url, format!("{error:#}")))?))
}

fn accept(url: &Url, status: StatusCode, body: Vec<u8>) -> Fetched<Vec<u8>> {
    let hint = match status {
        StatusCode::OK => return Ok(body),
        _ if says_missing(status, &body) => return Err(Refusal::Missing),
        StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN => ", so check its `auth`",
        StatusCode::NOT_FOUND => ", and not as a registry says that it has no such schema",
        _ => "",
    };
    Err(failed(url, format!("{status}{hint}")))
}

fn parse<T: DeserializeOwned>(url: &Url, body: &[u8]) -> Fetched<T> {
    serde_json::from_slice(body)
        .map_err(|error| failed(url, format!("it did not answer as a registry does ({})", excerpt(&error.to_string()))))
}

fn failed(url: &Url, why: String) -> Refusal {
    Refusal::Unavailable(format!("{}: {why}", shown_url(url.as_str())))
}

/// Whether this is the registry's own "no such thing", and not a proxy's or a wrong path's.
fn says_missing(status: StatusCode, body: &[u8]) -> bool {
    let error: Json = serde_json::from_slice(body).unwrap_or_default();
    match (status.as_u16(), error["error_code"].as_u64()) {
        (404, Some(40401..=40403)) | (422, Some(42202 | 42208)) => true,
        (404, _) => matches!(
            error["name"].as_str(),
            Some("ArtifactNotFoundException" | "ContentNotFoundException" | "VersionNotFoundException")
        ),
        _ => false,
    }
}

/// Apicurio's own API gives bare content. Only Protobuf is not JSON, and Avro's kinds of type are not JSON Schema's.
fn format_of(schema: &str) -> Format {
    match serde_json::from_str::<Json>(schema) {
        Err(_) => Format::Protobuf,
        Ok(json) if json.is_string() || json.is_array() => Format::Avro,
        Ok(json) if matches!(json["type"].as_str(), Some("record" | "enum" | "fixed" | "map")) => Format::Avro,
        Ok(_) => Format::Json,
    }
}

/// Each step is percent-encoded, so that no name can lead elsewhere.
fn at(base: &Url, steps: &[&str]) -> Url {
    let mut url = base.clone();
    if let Ok(mut path) = url.path_segments_mut() {
        path.pop_if_empty().extend(steps);
    }
    url
}

fn with_deleted(mut url: Url) -> Url {
    url.query_pairs_mut().append_pair("deleted", "true");
    url
}
