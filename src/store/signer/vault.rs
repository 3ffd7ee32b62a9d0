//! One version of an Ed25519 key in Vault's Transit engine, over Vault's HTTP API.

use std::{collections::BTreeMap, env, fmt, io::ErrorKind, time::Duration};

use anyhow::{Context, anyhow, bail, ensure};
use base64::{Engine, prelude::BASE64_STANDARD};
use reqwest::StatusCode;
use serde::{Deserialize, de::DeserializeOwned};
use serde_json::{Value, json};
use url::Url;

use crate::{
    config::{Auth, FilePath, Headers, Secret, Tls, shown_url},
    http_client::{http_client, read_body, request_error},
    ids::{Span, excerpt},
    trust::PublicKey,
};

const DEFAULT_MOUNT: &str = "transit";
/// A key's description lists all of its versions.
const MAX_ANSWER_BYTES: usize = 16 << 20;
/// The default of a Vault listener's `max_json_string_value_length`.
const USUAL_INPUT_LIMIT: usize = 1 << 20;

pub struct TransitKey {
    address: Url,
    mount: String,
    name: String,
    version: u32,
    timeout: Duration,
}

/// What `GET MOUNT/keys/NAME` says.
#[derive(Deserialize)]
struct Description {
    #[serde(rename = "type")]
    algorithm: String,
    derived: bool,
    latest_version: u32,
    /// Vault holds signing to this too.
    min_encryption_version: u32,
    keys: BTreeMap<u32, Value>,
}

impl TransitKey {
    /// `place` is `[MOUNT/]KEY[@VERSION]`.
    pub async fn open(place: &str, timeout: Duration) -> anyhow::Result<(Self, PublicKey)> {
        let (path, pin) = place.split_once('@').map_or((place, None), |(path, pin)| (path, Some(pin)));
        let pin =
            pin.map(str::parse::<u32>).transpose().ok().context("a version is a number, as in `vault:board@1`")?;
        ensure!(
            path.split('/').all(|part| !["", ".", ".."].contains(&part)),
            "write it as `vault:KEY` or `vault:MOUNT/KEY`"
        );
        let (mount, name) = path.rsplit_once('/').unwrap_or((DEFAULT_MOUNT, path));
        let key =
            Self { address: address()?, mount: mount.into(), name: name.into(), version: pin.unwrap_or(1), timeout };
        let description: Description = key.call("keys", None).await?;
        let public = key.public_key(&description, pin.is_some())?;
        Ok((key, public))
    }

    fn public_key(&self, description: &Description, is_pinned: bool) -> anyhow::Result<PublicKey> {
        let Description { algorithm, derived, latest_version: latest, min_encryption_version, keys } = description;
        let make = "make another with `type=ed25519`";
        ensure!(algorithm == "ed25519", "the key is of type `{}`: {make}", excerpt(algorithm));
        ensure!(!derived, "the key is derived, so it has no one public key: {make} and without `derived`");
        // Left to itself, Vault signs with the latest version, which no router knows yet.
        ensure!(
            is_pinned || *latest == 1,
            "the key has been rotated, and each version is a key of its own to a router: add the one that routers \
             list, as in `@1`. The latest is {latest}"
        );
        let oldest = keys.keys().next().unwrap_or(latest).max(min_encryption_version);
        let version = keys.get(&self.version).filter(|_| self.version >= *oldest).with_context(|| {
            format!("Vault does not sign with version {} of the key, but with {oldest} to {latest}", self.version)
        })?;
        let bytes = version["public_key"].as_str().and_then(decode).context("Vault's answer has no public key")?;
        Ok(PublicKey::from_bytes(&bytes)?)
    }

    pub async fn sign(&self, message: &[u8]) -> anyhow::Result<[u8; 64]> {
        #[derive(Deserialize)]
        struct Signed {
            /// `vault:vVERSION:BASE64`
            signature: String,
        }
        let input = BASE64_STANDARD.encode(message);
        let signed = self.call("sign", Some(json!({"input": input, "key_version": self.version}))).await;
        let Signed { signature } = signed.map_err(|error| match input.len() {
            ..=USUAL_INPUT_LIMIT => error,
            size => anyhow!(
                "{error:#}. The message has {size} bytes in base64, for which Vault's listener needs a higher \
                 `max_json_string_value_length` than its default"
            ),
        })?;
        signature.rsplit(':').next().and_then(decode).context("Vault's answer has no Ed25519 signature")
    }

    /// The `data` of the answer at `MOUNT/operation/NAME`. The token and the certificates are read anew for each call,
    /// since Vault Agent replaces them under a long-running `heartbeat`.
    async fn call<T: DeserializeOwned>(&self, operation: &str, body: Option<Value>) -> anyhow::Result<T> {
        let path = format!("{}/{operation}/{}", self.mount, self.name);
        let mut url = self.address.clone();
        url.path_segments_mut().expect("an HTTP URL has a path").pop_if_empty().push("v1").extend(path.split('/'));
        let token = token()?;
        let client = client(token.as_deref())?;
        let request = match &body {
            Some(body) => client.post(url).json(body),
            None => client.get(url),
        };
        let vault = format!("Vault at {}", shown_url(self.address.as_str()));
        let exchange = async {
            let response = request.send().await.map_err(|error| anyhow!(with_tls_advice(request_error(error))))?;
            anyhow::Ok((response.status(), read_body(response, MAX_ANSWER_BYTES).await?))
        };
        let (status, answer) = tokio::time::timeout(self.timeout, exchange)
            .await
            .map_err(|_| {
                anyhow!("{vault} has not answered within {} (`--signer-timeout`)", String::from(Span(self.timeout)))
            })?
            .with_context(|| format!("cannot ask {vault}"))?;
        let mut answer: Value = serde_json::from_slice(&answer).unwrap_or_default();
        if status.is_success() {
            let data = answer.get_mut("data").and_then(|data| serde_json::from_value(data.take()).ok());
            return data
                .with_context(|| format!("{vault} does not answer `{}` as a Transit engine does", excerpt(&path)));
        }
        let errors = answer["errors"].as_array().into_iter().flatten().filter_map(Value::as_str);
        let mut said = errors.flat_map(str::split_whitespace).collect::<Vec<_>>().join(" ");
        if let Some(token) = &token {
            said = said.replace(token, "…");
        }
        let (path, capability) = (excerpt(&path), if body.is_some() { "update" } else { "read" });
        let advice = match status {
            StatusCode::FORBIDDEN if token.is_none() => ": there is no token in VAULT_TOKEN or ~/.vault-token".into(),
            StatusCode::FORBIDDEN => format!(": the token has expired, or its policy lacks `{capability}` on `{path}`"),
            StatusCode::NOT_FOUND => format!(": there is no `{path}`. Check the key, the mount and VAULT_NAMESPACE"),
            _ if status.is_redirection() => {
                ": the token follows no redirect, so name the active node in VAULT_ADDR".into()
            }
            _ => String::new(),
        };
        let said = if said.is_empty() { said } else { format!(" ({})", excerpt(&said)) };
        bail!("{vault} answers {}{said}{advice}", status.as_u16())
    }
}

impl fmt::Display for TransitKey {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "vault:{}/{}@{}", self.mount, self.name, self.version)
    }
}

fn decode<const BYTES: usize>(base64: &str) -> Option<[u8; BYTES]> {
    BASE64_STANDARD.decode(base64).ok()?.try_into().ok()
}

/// A CI sets a variable to nothing where it has no value.
fn variable(name: &str) -> Option<String> {
    env::var(name).ok().map(|value| value.trim().to_owned()).filter(|value| !value.is_empty())
}

fn address() -> anyhow::Result<Url> {
    let example = "such as https://vault.example.com:8200";
    let address = variable("VAULT_ADDR").with_context(|| format!("set VAULT_ADDR to Vault's URL, {example}"))?;
    let url = Url::parse(&address).ok().filter(|url| ["http", "https"].contains(&url.scheme()));
    let url = url.with_context(|| format!("VAULT_ADDR is no http or https URL, {example}"))?;
    ensure!(!url.path().trim_end_matches('/').ends_with("/v1"), "VAULT_ADDR goes without `/v1`, {example}");
    Ok(url)
}

/// None is needed behind a Vault Proxy that adds its own.
fn token() -> anyhow::Result<Option<String>> {
    let (None, Some(home)) = (variable("VAULT_TOKEN"), env::home_dir()) else { return Ok(variable("VAULT_TOKEN")) };
    match std::fs::read_to_string(home.join(".vault-token")) {
        Ok(text) => Ok(Some(text.trim_start_matches('\u{feff}').trim().to_owned()).filter(|token| !token.is_empty())),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(error).context("cannot read ~/.vault-token"),
    }
}

fn client(token: Option<&str>) -> anyhow::Result<reqwest::Client> {
    let [ca, cert, key] = ["VAULT_CACERT", "VAULT_CLIENT_CERT", "VAULT_CLIENT_KEY"]
        .map(|name| variable(name).map(|path| FilePath(path.into())));
    ensure!(cert.is_some() == key.is_some(), "VAULT_CLIENT_CERT and VAULT_CLIENT_KEY go together");
    let namespace = variable("VAULT_NAMESPACE");
    // A Vault Proxy may insist on the last.
    let headers =
        [("x-vault-token", token), ("x-vault-namespace", namespace.as_deref()), ("x-vault-request", Some("true"))];
    let headers: Headers =
        headers.into_iter().filter_map(|(name, value)| Some((name.into(), Secret::from(value?)))).collect();
    Ok(http_client(&Tls { ca, cert, key }, &Auth::default(), &headers)?.build()?)
}

fn with_tls_advice(cause: String) -> String {
    if cause.contains("certificate verify failed") { format!("{cause}: name its CA in VAULT_CACERT") } else { cause }
}
