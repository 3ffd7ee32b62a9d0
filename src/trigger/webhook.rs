//! CloudEvents over HTTP, signed as Standard Webhooks.

use std::num::NonZeroU32;

use anyhow::anyhow;
use base64::{Engine, prelude::BASE64_STANDARD};
use hmac::{Hmac, KeyInit, Mac};
use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use reqwest::{RequestBuilder, StatusCode};
use sha2::Sha256;
use url::Url;

use crate::{
    config::{WebhookConfig, WebhookMode},
    event::Event,
    http_client::TargetClient,
    ids::Finding,
    provider::{Answer, Call, Failure},
};

/// What the CloudEvents HTTP binding escapes in a header, besides all that is not ASCII.
const ESCAPED: &AsciiSet = &CONTROLS.add(b' ').add(b'"').add(b'%');

pub struct Webhook {
    pub client: TargetClient,
    url: Url,
    keys: Vec<Vec<u8>>,
    mode: WebhookMode,
}

impl Webhook {
    pub fn new(config: &WebhookConfig, concurrency: NonZeroU32) -> anyhow::Result<Self> {
        Ok(Self {
            client: TargetClient::new(&config.tls, &config.auth, &config.headers, concurrency)?,
            url: config.url.parse()?,
            keys: config.signing_keys().map_err(|(_, message)| anyhow!(message))?,
            mode: config.mode,
        })
    }

    /// Made anew for each attempt, since the signature covers the time.
    pub fn request(&self, event: &Event<'_>, call: &Call) -> Result<RequestBuilder, Finding> {
        let mut request = call.add_headers(self.client.http.post(self.url.clone()));
        let body = match self.mode {
            WebhookMode::Structured => {
                request = request.header("content-type", "application/cloudevents+json");
                event.to_json()?
            }
            WebhookMode::Binary => {
                for (name, value) in event.attributes().filter(|(name, _)| *name != "datacontenttype") {
                    request = request.header(format!("ce-{name}"), utf8_percent_encode(value, ESCAPED).to_string());
                }
                let implied = matches!(event.data()?, crate::event::Data::Json(_)).then_some("application/json");
                if let Some(media_type) = event.attribute("datacontenttype").or(implied) {
                    request = request.header("content-type", media_type);
                }
                event.data_bytes()?.unwrap_or_default()
            }
        };
        let now = jiff::Timestamp::now().as_second();
        request = request.header("webhook-id", &call.key).header("webhook-timestamp", now);
        if !self.keys.is_empty() {
            let signatures: Vec<_> = self.keys.iter().map(|key| signature(key, &call.key, now, &body)).collect();
            request = request.header("webhook-signature", signatures.join(" "));
        }
        Ok(request.body(body.into_owned()))
    }

    pub fn judge(answer: &Answer) -> Result<(), Failure> {
        // To Knative's receivers, a 409 means "not now".
        if answer.status == StatusCode::CONFLICT { Err(answer.passing()) } else { answer.success() }
    }
}

fn signature(key: &[u8], id: &str, time: i64, body: &[u8]) -> String {
    let mut mac = Hmac::<Sha256>::new_from_slice(key).expect("HMAC takes a key of any length");
    mac.update(format!("{id}.{time}.").as_bytes());
    mac.update(body);
    format!("v1,{}", BASE64_STANDARD.encode(mac.finalize().into_bytes()))
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_signature_is_that_of_standard_webhooks() {
        let signed = super::signature(b"0123456789abcdef01234567", "evt_1", 1_700_000_000, br#"{"a":1}"#);
        assert_eq!(signed, "v1,Z/jkivYuQapEc+CETDjLa/ymTZQRCdBx0WzhKRfU5wI=");
    }
}
