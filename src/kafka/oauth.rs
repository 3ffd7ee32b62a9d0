//! OAUTHBEARER tokens by the client credentials grant. librdkafka's own fetch would need libcurl.

use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use rdkafka::bindings as sys;
use serde::Deserialize;

use super::{
    ffi::{c_string, text},
    log::ClientLog,
};
use crate::{
    config::{self, Auth, Cluster, FilePath, Tls},
    http_client,
};

const TOKEN_FETCH_TIMEOUT: Duration = Duration::from_secs(10);

pub(super) struct Credentials {
    url: String,
    client_id: String,
    auth: Auth,
    tls: Tls,
    scope: Option<String>,
    /// Names and values in turn.
    extensions: Vec<String>,
}

#[derive(Deserialize)]
struct Token {
    access_token: String,
    /// Seconds. Some servers send it as a string.
    #[serde(default)]
    expires_in: serde_json::Value,
}

impl Credentials {
    pub fn of(cluster: &Cluster) -> Option<Self> {
        let client_id = cluster.property(config::OAUTH_CLIENT_ID)?.to_owned();
        let extensions = cluster.property("sasl.oauthbearer.extensions").unwrap_or_default().split(',');
        Some(Self {
            url: cluster.property(config::OAUTH_URL)?.to_owned(),
            auth: Auth {
                username: Some(client_id.clone()),
                password: cluster.properties.get(config::OAUTH_CLIENT_SECRET).cloned(),
                ..Auth::default()
            },
            client_id,
            tls: Tls { ca: cluster.property("https.ca.location").map(|ca| FilePath(ca.into())), ..Tls::default() },
            scope: cluster.property("sasl.oauthbearer.scope").map(str::to_owned),
            extensions: (extensions.filter_map(|pair| pair.split_once('=')))
                .flat_map(|(name, value)| [name.trim().to_owned(), value.trim().to_owned()])
                .collect(),
        })
    }

    /// Fetches a token and hands it, or the failure, to `client`, which has to be live.
    pub unsafe fn refresh(&self, client: *mut sys::rd_kafka_t, log: &ClientLog) {
        let set = self.fetch_blocking().and_then(|token| {
            let extensions: Vec<_> = self.extensions.iter().map(|part| c_string(part)).collect();
            let mut extensions: Vec<_> = extensions.iter().map(|part| part.as_ptr()).collect();
            let mut cause = [0; 256];
            // SAFETY: the client is live, all strings are copied, and each length goes with its buffer.
            unsafe {
                let code = sys::rd_kafka_oauthbearer_set_token(
                    client,
                    c_string(&token.access_token).as_ptr(),
                    token.expires_at_millis(),
                    c_string(&self.client_id).as_ptr(),
                    extensions.as_mut_ptr(),
                    extensions.len(),
                    cause.as_mut_ptr(),
                    cause.len(),
                );
                ensure!(super::error::is_ok(code), "{}", text(cause.as_ptr()).replace(&token.access_token, "[secret]"));
            }
            Ok(())
        });
        let trouble = set.err().map(|error| {
            log.without_secrets(&format!("no OAuth token from {}: {error:#}", config::shown_url(&self.url)))
        });
        if let Some(trouble) = &trouble {
            tracing::warn!("Kafka: {trouble}");
            // SAFETY: the client is live, and the string is copied.
            unsafe { sys::rd_kafka_oauthbearer_set_token_failure(client, c_string(trouble).as_ptr()) };
        }
        log.note_token_fetch(trouble);
    }

    async fn fetch(&self) -> anyhow::Result<Token> {
        let client = http_client::http_client(&self.tls, &self.auth, &Default::default())?
            .timeout(TOKEN_FETCH_TIMEOUT)
            .build()?;
        let mut form = vec![("grant_type", "client_credentials")];
        form.extend(self.scope.as_deref().map(|scope| ("scope", scope)));
        let sent = client.post(&self.url).form(&form).send().await;
        let response = sent.map_err(|error| anyhow!(http_client::request_error(error)))?;
        ensure!(
            response.status().is_success(),
            "it answers {}: check the client id, secret and scope",
            response.status()
        );
        // The parser's own message could quote the token.
        serde_json::from_slice(&http_client::read_body(response, 1 << 20).await?)
            .ok()
            .context("its answer has no `access_token`")
    }

    fn fetch_blocking(&self) -> anyhow::Result<Token> {
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(self.fetch())
    }
}

impl Token {
    fn expires_at_millis(&self) -> i64 {
        const UNLESS_STATED: i64 = 300;
        let seconds = self.expires_in.as_i64().or_else(|| self.expires_in.as_str()?.parse().ok());
        jiff::Timestamp::now().as_millisecond() + seconds.unwrap_or(UNLESS_STATED).clamp(1, 86_400) * 1000
    }
}
