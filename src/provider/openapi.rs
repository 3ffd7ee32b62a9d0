//! Services that an OpenAPI 3 document describes.

use std::{
    num::NonZeroU32,
    path::{Path, PathBuf},
    sync::{Arc, Mutex},
};

use reqwest::RequestBuilder;
use serde_json::{Map, Value};
use url::Url;

use super::{
    Addresses, Answer, Call, Failure, Listing,
    call::fetch,
    operation::{self, Operation, Place},
    style::Style,
};
use crate::{
    config::{Headers, OpenApiConfig, ProviderConfig},
    http_client::TargetClient,
    ids::{Digest, Invalid, excerpt, invalid, without_bom},
};

const MAX_DOCUMENT: usize = 16 << 20;

pub struct Service {
    client: TargetClient,
    url: Url,
    document: Document,
    /// The names of the configured headers, which no argument may replace.
    own_headers: Vec<String>,
    /// The last document's digest and what it lists, since it seldom changes.
    read: Mutex<Option<(Digest, Arc<Listing>)>>,
}

enum Document {
    File(PathBuf),
    Url(TargetClient, Url),
}

impl Service {
    pub fn new(config: &OpenApiConfig, folder: &Path, concurrency: NonZeroU32) -> anyhow::Result<Self> {
        let client = TargetClient::new(&config.tls, &config.auth, &config.headers, concurrency)?;
        let url = Url::parse(&config.url)?;
        let document = match Url::parse(&config.document) {
            Ok(document) if document.origin() == url.origin() => Document::Url(client.clone(), document),
            // The service's credentials go to nobody else.
            Ok(document) if matches!(document.scheme(), "http" | "https") => Document::Url(
                TargetClient::new(&config.tls, &Default::default(), &Headers::new(), NonZeroU32::MIN)?,
                document,
            ),
            _ => Document::File(folder.join(&config.document)),
        };
        let mut own_headers: Vec<_> = config.headers.keys().map(|name| name.to_ascii_lowercase()).collect();
        own_headers.extend((config.auth != Default::default()).then(|| "authorization".to_owned()));
        Ok(Self { client, url, document, own_headers, read: Mutex::default() })
    }

    pub async fn list(&self, provider: &ProviderConfig) -> Result<Arc<Listing>, Failure> {
        let text = match &self.document {
            Document::Url(client, url) => fetch(client, client.http.get(url.clone()), MAX_DOCUMENT).await?,
            Document::File(path) => (read_file(path).await)
                .map_err(|error| Failure::passing(format!("cannot read {}: {error}", path.display())))?,
        };
        let digest = Digest::of(&text);
        if let Some((_, listing)) = self.read.lock().unwrap().as_ref().filter(|(known, _)| *known == digest) {
            return Ok(listing.clone());
        }
        let (provider, own_headers) = (provider.clone(), self.own_headers.clone());
        let read = move || {
            let (tools, operations) = operation::read_all(&parse(&text)?, &own_headers).map_err(Failure::passing)?;
            Listing::new(&provider, tools, Addresses::OpenApi(operations))
        };
        let listing =
            tokio::task::spawn_blocking(read).await.map_err(|error| Failure::passing(error.to_string()))??;
        *self.read.lock().unwrap() = Some((digest, listing.clone()));
        Ok(listing)
    }

    pub async fn call(&self, operation: &Operation, arguments: Map<String, Value>, call: &Call) -> Result<(), Failure> {
        let request = self.request(operation, arguments).map_err(Failure::refused)?;
        Answer::to(&self.client, call.add_headers(request)).await?.success()
    }

    fn request(&self, operation: &Operation, arguments: Map<String, Value>) -> Result<RequestBuilder, Invalid> {
        let (mut headers, mut cookies, mut path) = (Vec::new(), Vec::new(), operation.path.clone());
        let mut query: Vec<_> = self.url.query().map(str::to_owned).into_iter().collect();
        let (mut members, mut whole) = (Map::new(), None);
        for (name, value) in arguments {
            match operation.places.get(&name) {
                Some(Place::Path(style)) => {
                    let written = style.write(&name, &value)?;
                    if written.is_empty() {
                        return Err(invalid!("`{}` is empty, and so cannot stand in a path", excerpt(&name)));
                    }
                    path = path.replace(&format!("{{{name}}}"), &written);
                }
                Some(Place::Query(style)) => query.push(style.write(&name, &value)?),
                Some(Place::Header(style)) => headers.push((style.write(&name, &value)?, name)),
                Some(Place::Cookie(style)) => cookies.push(style.write(&name, &value)?),
                Some(Place::Member) => drop(members.insert(name, value)),
                Some(Place::Body) => whole = Some(value),
                None => return Err(invalid!("the operation has no parameter `{}`", excerpt(&name))),
            }
        }
        // URLs resolve these segments even when they are percent-encoded.
        if path.split('/').any(|segment| matches!(segment, "." | "..")) || path.contains('{') {
            return Err(invalid!("its arguments make the path {}, which is not the operation's", excerpt(&path)));
        }
        let mut url = self.url.clone();
        url.set_path(&format!("{}{path}", self.url.path().trim_end_matches('/')));
        url.set_query(joined(query, "&").as_deref());
        headers.extend(joined(cookies, "; ").map(|cookies| (cookies, "cookie".into())));
        let mut request = self.client.http.request(operation.method.clone(), url);
        for (value, name) in headers {
            request = request.header(name, value);
        }
        let Some(body) = &operation.body else { return Ok(request) };
        let Some(value) = whole.or((body.required || !members.is_empty()).then_some(Value::Object(members))) else {
            return Ok(request);
        };
        if body.media_type != operation::FORM {
            return Ok(request.header("content-type", &body.media_type).body(value.to_string()));
        }
        let mut fields = Vec::new();
        for (name, value) in value.as_object().ok_or("a form has to be an object")? {
            let style = Style::of_field(&body.encoding[name], value);
            fields.push(
                style
                    .ok_or_else(|| invalid!("the style of `{}` is not supported", excerpt(name)))?
                    .write(name, value)?,
            );
        }
        Ok(request.header("content-type", operation::FORM).body(joined(fields, "&").unwrap_or_default()))
    }
}

/// None if all are empty.
fn joined(mut parts: Vec<String>, between: &str) -> Option<String> {
    parts.retain(|part| !part.is_empty());
    (!parts.is_empty()).then(|| parts.join(between))
}

/// Reads no more than it takes to see that the file is too large.
async fn read_file(path: &Path) -> std::io::Result<Vec<u8>> {
    use tokio::io::AsyncReadExt;
    let mut text = Vec::new();
    tokio::fs::File::open(path).await?.take(2 * MAX_DOCUMENT as u64).read_to_end(&mut text).await?;
    Ok(text)
}

fn parse(text: &[u8]) -> Result<Value, Failure> {
    let text = without_bom(text);
    if text.len() > MAX_DOCUMENT {
        return Err(Failure::passing("its document is larger than 16 MiB"));
    }
    let parsed = match text.trim_ascii_start().first() {
        Some(b'{') => serde_json::from_slice(text).map_err(|error| error.to_string()),
        _ => serde_saphyr::from_slice_with_options(text, serde_saphyr::options! { strict_booleans: true })
            .map_err(|error| error.to_string()),
    };
    parsed.map_err(|error| Failure::passing(format!("its document cannot be read: {}", excerpt(&error))))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const DOCUMENT: &str = "
openapi: 3.0.3
paths:
  /chats/{id}/archive:
    parameters: [{$ref: '#/components/parameters/Id'}]
    post:
      operationId: archive
      summary: Archivé
      parameters:
        - {name: tag, in: query, schema: {type: array}}
        - {name: X-Note, in: header, schema: {type: string, enum: [no, yes]}}
        - {name: X-Key, in: header, required: true}
      requestBody: {content: {application/json: {schema: {$ref: '#/components/schemas/Body'}}}}
      responses: {200: {description: Done}}
components:
  parameters:
    Id: {name: id, in: path, required: true, x-concept: 'urn:id', schema: {type: string}}
  schemas:
    Body: {type: object, properties: {at: {$ref: '#/components/schemas/Time'}, next: {$ref: '#/components/schemas/Body'}}}
    Time: {type: string, x-concept: 'urn:time'}
";

    fn tools(document: &str) -> Vec<crate::capability::Tool> {
        operation::read_all(&parse(document.as_bytes()).unwrap(), &["x-key".into()]).unwrap().0
    }

    fn request(arguments: Value) -> Result<reqwest::Request, Invalid> {
        request_by(DOCUMENT, arguments)
    }

    fn request_by(document: &str, arguments: Value) -> Result<reqwest::Request, Invalid> {
        let config = serde_json::from_value(json!({"document": "unread.yaml", "url": "http://127.0.0.1:1/v1/"}));
        let service = Service::new(&config.unwrap(), Path::new("."), NonZeroU32::MIN).unwrap();
        let (_, operations) = operation::read_all(&parse(document.as_bytes()).unwrap(), &["x-key".into()]).unwrap();
        let request = service.request(&operations["archive"], arguments.as_object().unwrap().clone())?;
        request.build().map_err(Invalid::new)
    }

    #[test]
    fn event_text_stays_text() {
        let sent = request(json!({"id": "../a b?c#{at}", "tag": ["x&y=1", 2], "at": "\""})).unwrap();
        let url = "http://127.0.0.1:1/v1/chats/..%2Fa%20b%3Fc%23%7Bat%7D/archive?tag=x%26y%3D1&tag=2";
        assert_eq!(sent.url().as_str(), url);
        assert_eq!(sent.body().unwrap().as_bytes().unwrap(), br#"{"at":"\""}"#);
        for id in ["..", ".", ""] {
            assert!(request(json!({"id": id})).unwrap_err().contains("path"), "{id}");
        }
        assert!(request(json!({"id": "a", "X-Note": "a\r\nb: c"})).is_err());
        assert!(request(json!({"id": "a", "X-Key": "mine"})).unwrap_err().contains("no parameter"));
    }

    #[test]
    fn each_place_is_written_in_the_style_that_the_document_gives() {
        let document = "
openapi: 3.1.0
paths:
  /chats/{id}:
    post:
      operationId: archive
      parameters:
        - {name: id, in: path, style: matrix}
        - {name: tag, in: query, explode: false}
        - {name: where, in: query, x-concept: 'urn:where', content: {application/json: {schema: {type: object}}}}
        - {name: X-Note, in: header, content: {application/json: {}}}
        - {name: deep, in: query, style: deepObject}
        - {name: desk, in: cookie, required: true}
      requestBody:
        content:
          application/x-www-form-urlencoded:
            schema: {properties: {to: {}, cc: {}, meta: {}}}
            encoding: {to: {explode: false}}
";
        let list = json!(["a,b", "c"]);
        let arguments = json!({
            "id": list, "tag": list, "where": {"a": 1}, "X-Note": list, "desk": "a; b", "to": list, "cc": list, "meta": {"a": 1},
        });
        let sent = request_by(document, arguments).unwrap();
        assert_eq!(sent.url().as_str(), "http://127.0.0.1:1/v1/chats/;id=a%2Cb,c?tag=a%2Cb,c&where=%7B%22a%22%3A1%7D");
        assert_eq!([&sent.headers()["x-note"], &sent.headers()["cookie"]], [r#"["a,b","c"]"#, "desk=a%3B%20b"]);
        assert_eq!(sent.body().unwrap().as_bytes().unwrap(), b"to=a%2Cb,c&cc=a%2Cb&cc=c&meta=%7B%22a%22%3A1%7D");
        assert_eq!(json!(tools(document)[0].parameter_concepts()), json!({"where": "urn:where"}));
        // Signed digests pin the input schema.
        let properties = &tools(document)[0].input_schema["properties"];
        assert_eq!((&properties["where"], properties.get("deep")), (&json!({"x-concept": "urn:where"}), None));
    }

    #[test]
    fn concepts_and_schemas_are_found_through_references() {
        let tool = &tools(DOCUMENT)[0];
        assert_eq!(json!(tool.parameter_concepts()), json!({"id": "urn:id", "at": "urn:time"}));
        let validator = jsonschema::validator_for(&tool.input_schema).unwrap();
        assert!(validator.is_valid(&json!({"id": "a", "X-Note": "no", "next": {"at": "t"}})));
        assert!(!validator.is_valid(&json!({"id": "a", "next": {"at": 1}})));
        assert!(!validator.is_valid(&json!({})));
    }

    #[test]
    fn a_digest_follows_the_method_the_path_and_referenced_schemas_but_not_the_name_or_line_ends() {
        let digest = |from: &str, to: &str| tools(&DOCUMENT.replace(from, to))[0].digest;
        let original = tools(DOCUMENT)[0].digest;
        assert_eq!(digest("operationId: archive", "operationId: shelve"), original);
        assert_eq!(tools(&format!("\u{feff}{}", DOCUMENT.replace('\n', "\r\n")))[0].digest, original);
        for (from, to) in
            [("post:", "delete:"), ("/archive:", "/erase:"), ("Time: {type: string", "Time: {type: number")]
        {
            assert_ne!(digest(from, to), original, "{to}");
        }
    }

    #[test]
    fn a_reference_to_another_document_is_a_flaw_and_is_not_fetched() {
        let tool = &tools(&DOCUMENT.replace("#/components/schemas/Time", "time.yaml"))[0];
        assert!(tool.flaw.as_ref().unwrap().contains("time.yaml"));
    }
}
