//! Looking a route's schema up, testing it against its subject's rule, and registering it.

use std::time::Duration;

use reqwest::{StatusCode, header::CONTENT_TYPE};
use serde::Deserialize;
use serde_json::{Value as Json, json};
use url::Url;

use super::{Client, Fetched, Refusal, accept, at, exchange, optional, parse, says_missing};
use crate::{
    ids::printable,
    schema::{Format, RouteSchema},
    schema_registry::document::split_context,
};

/// The `error_code` of a 422 that blames the schema. Others tell of the registry, such as that it is read-only.
const INVALID_SCHEMA: u64 = 42201;
const INCOMPATIBLE: &str = "it is incompatible with an earlier version";
const MOST_TRIES: u32 = 4;
const BETWEEN_TRIES: Duration = Duration::from_millis(100);

#[derive(Deserialize)]
struct Identified {
    id: u32,
}

impl Client {
    /// `Refusal::Missing` says that the registry would take the schema, and `Refusal::Unusable` why it does not.
    pub async fn id_of(&self, subject: &str, schema: &RouteSchema, registers: bool) -> Fetched<u32> {
        let (known, versions) =
            (at(&self.base, &["subjects", subject]), at(&self.base, &["subjects", subject, "versions"]));
        let mut tries = 0;
        loop {
            // First, since this needs no right to write, and an old version need not be compatible with the latest.
            if let Some(id) = optional(id_in(&known, self.post(&known, schema).await?))? {
                return Ok(id);
            }
            if !registers {
                return self.test(subject, schema).await.and(Err(Refusal::Missing));
            }
            let turn = self.turn_to_register.lock().await;
            let (status, body) = self.post(&versions, schema).await?;
            drop(turn);
            let failure = match id_in(&versions, (status, body)) {
                Ok(id) => return Ok(id),
                Err(Refusal::Missing) => return Err(Refusal::Unusable("it takes no such subject".into())),
                Err(failure) => failure,
            };
            // Apicurio answers so also to the second of two requests that bring it one subject or one text at once.
            let may_be_a_race = status == StatusCode::CONFLICT || status.is_server_error();
            tries += 1;
            if !may_be_a_race || tries == MOST_TRIES || self.test(subject, schema).await.is_err() {
                return Err(self.other_format(subject, schema, status).await.unwrap_or(failure));
            }
            tokio::time::sleep(BETWEEN_TRIES).await;
        }
    }

    /// Apicurio's rules stumble over a schema of another format than its subject's, with any of several statuses.
    async fn other_format(&self, subject: &str, schema: &RouteSchema, failure: StatusCode) -> Option<Refusal> {
        if !matches!(failure.as_u16(), 200 | 409 | 422 | 500) {
            return None;
        }
        let latest: Identified = self.json(at(&self.base, &["subjects", subject, "versions", "latest"])).await.ok()?;
        let format = self.by_id(latest.id.into(), split_context(subject).0).await.ok()?.schema_type.unwrap_or_default();
        (format != schema.format).then(|| Refusal::Unusable(format!("the subject's latest version is {format}")))
    }

    /// Fails unless the subject's rule lets the schema pass.
    async fn test(&self, subject: &str, schema: &RouteSchema) -> Fetched<()> {
        #[derive(Deserialize)]
        struct Verdict {
            is_compatible: bool,
            #[serde(default)]
            messages: Json,
        }
        let steps = ["compatibility", "subjects", subject, "versions", "latest"];
        let verbose = |mut url: Url| {
            url.set_query(Some("verbose=true"));
            url
        };
        // Only the shorter path heeds a transitive rule, and not every registry has it.
        let mut url = verbose(at(&self.base, &steps[..4]));
        let (mut status, mut body) = self.post(&url, schema).await?;
        if matches!(status, StatusCode::NOT_FOUND | StatusCode::METHOD_NOT_ALLOWED) && !says_missing(status, &body) {
            url = verbose(at(&self.base, &steps));
            (status, body) = self.post(&url, schema).await?;
        }
        let verdict = judge(&url, status, body).and_then(|body| parse(&url, &body));
        let failure = match verdict {
            Ok(Verdict { is_compatible: true, .. }) | Err(Refusal::Missing) => return Ok(()),
            Ok(Verdict { messages, .. }) => {
                let messages: Vec<_> = messages.as_array().into_iter().flatten().filter_map(Json::as_str).collect();
                refused(INCOMPATIBLE, &messages.join("; "))
            }
            Err(failure) => failure,
        };
        Err(self.other_format(subject, schema, status).await.unwrap_or(failure))
    }

    async fn post(&self, url: &Url, schema: &RouteSchema) -> Fetched<(StatusCode, Vec<u8>)> {
        let mut body = json!({"schema": schema.text});
        // Registries from before there were other formats refuse the key.
        if schema.format != Format::Avro {
            body["schemaType"] = json!(schema.format);
        }
        let request = self.http.post(url.clone()).header(CONTENT_TYPE, "application/vnd.schemaregistry.v1+json");
        let _turn = self.turns_to_post.acquire().await;
        exchange(&self.login, url, request.body(body.to_string())).await
    }
}

fn id_in(url: &Url, (status, body): (StatusCode, Vec<u8>)) -> Fetched<u32> {
    Ok(parse::<Identified>(url, &judge(url, status, body)?)?.id)
}

fn judge(url: &Url, status: StatusCode, body: Vec<u8>) -> Fetched<Vec<u8>> {
    let error: Json = serde_json::from_slice(&body).unwrap_or_default();
    let message = error["message"].as_str().unwrap_or_default();
    match (status, error["error_code"].as_u64()) {
        (StatusCode::CONFLICT, Some(_)) => Err(refused(INCOMPATIBLE, message)),
        (StatusCode::UNPROCESSABLE_ENTITY, Some(INVALID_SCHEMA)) => Err(refused("it is invalid there", message)),
        _ => accept(url, status, body),
    }
}

/// A registry's own words may quote both schemas whole.
fn refused(why: &str, message: &str) -> Refusal {
    const MAX_BYTES: usize = 400;
    let words = message.split_whitespace().collect::<Vec<_>>().join(" ");
    let (start, rest) = words.split_at(words.floor_char_boundary(MAX_BYTES));
    Refusal::Unusable(match (start, rest) {
        ("", _) => why.to_owned(),
        (_, "") => format!("{why} ({})", printable(start)),
        _ => format!("{why} ({}…)", printable(start)),
    })
}
