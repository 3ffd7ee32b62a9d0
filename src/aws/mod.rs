//! AWS's credential chain, and requests signed with what it gives.

mod connector;

use std::{
    sync::Arc,
    time::{Duration, SystemTime},
};

use anyhow::{Context, anyhow};
use aws_config::{BehaviorVersion, Region, SdkConfig, sts::AssumeRoleProvider};
use aws_credential_types::{Credentials, provider::ProvideCredentials};
use aws_sigv4::{
    http_request::{SignableBody, SignableRequest, SignatureLocation, SigningInstructions, SigningSettings, sign},
    sign::v4::SigningParams,
};
use aws_types::service_config::ServiceConfigKey;
use reqwest::header::HeaderValue;
use tokio::sync::Mutex;
use url::Url;

use crate::config::AwsConfig;

/// Credentials are fetched anew this long before they expire. Those with no expiry are read again this often.
const RENEWAL: Duration = Duration::from_secs(300);
/// After a renewal that has failed, or has given credentials that are due already.
const ASK_AGAIN: Duration = Duration::from_secs(10);
const CHAIN_TIMEOUT: Duration = Duration::from_secs(20);

/// One configured identity, whose credentials are kept until they are due.
pub struct Identity {
    config: AwsConfig,
    kept: Mutex<Option<(Session, SystemTime)>>,
}

#[derive(Clone)]
pub struct Session {
    pub region: String,
    credentials: Credentials,
    sdk: Arc<SdkConfig>,
}

impl Identity {
    pub fn new(config: &AwsConfig) -> Self {
        Self { config: config.clone(), kept: Mutex::default() }
    }

    pub async fn session(&self) -> anyhow::Result<Session> {
        let mut kept = self.kept.lock().await;
        if let Some((session, due)) = &*kept
            && SystemTime::now() < *due
        {
            return Ok(session.clone());
        }
        let asking = tokio::time::timeout(CHAIN_TIMEOUT, ask_chain(&self.config));
        let asked = asking.await.unwrap_or_else(|_| Err(anyhow!("AWS gave no credentials within {CHAIN_TIMEOUT:?}")));
        let now = SystemTime::now();
        let session = match (asked, kept.take()) {
            (Ok(session), _) => session,
            (Err(error), Some((old, _))) if old.expiry().is_some_and(|expiry| now + ASK_AGAIN < expiry) => {
                tracing::warn!("AWS's credentials are not renewed yet, and the old ones still hold: {error:#}");
                old
            }
            (Err(error), _) => return Err(error),
        };
        let due = session.expiry().map_or(now + RENEWAL, |expiry| (expiry - RENEWAL).max(now + ASK_AGAIN).min(expiry));
        *kept = Some((session.clone(), due));
        Ok(session)
    }

    /// For when AWS has refused the credentials: they may have been rotated.
    pub async fn forget(&self) {
        *self.kept.lock().await = None;
    }
}

/// The chain is built anew each time, so that an edited credentials file counts.
async fn ask_chain(config: &AwsConfig) -> anyhow::Result<Session> {
    let mut loader = aws_config::defaults(BehaviorVersion::latest()).http_client(connector::client()?);
    if let Some(profile) = &config.profile {
        loader = loader.profile_name(profile);
    }
    if let Some(region) = &config.region {
        loader = loader.region(Region::new(region.clone()));
    }
    let sdk = loader.load().await;
    let region = sdk.region().context("no AWS region is known: write `region`, or set AWS_REGION")?.to_string();
    let credentials = match &config.role_arn {
        Some(role) => {
            let provider = AssumeRoleProvider::builder(role).session_name("semroute").configure(&sdk).build().await;
            provider.provide_credentials().await.with_context(|| format!("the role {role} cannot be assumed"))?
        }
        None => {
            let provider = sdk.credentials_provider().context("AWS's credential chain is missing")?;
            provider.provide_credentials().await.context("AWS's credential chain gave no credentials")?
        }
    };
    Ok(Session { region, credentials, sdk: Arc::new(sdk) })
}

impl Session {
    pub fn expiry(&self) -> Option<SystemTime> {
        self.credentials.expiry()
    }

    /// The URL of a service whose id is also its host's first label, by the settings that AWS's SDKs heed.
    pub fn endpoint(&self, service: &str) -> String {
        let key =
            ServiceConfigKey::builder().service_id(service).env("AWS_ENDPOINT_URL").profile("endpoint_url").build();
        let own = key.ok().and_then(|key| self.sdk.service_config()?.load_config(key));
        own.or_else(|| self.sdk.endpoint_url().map(str::to_owned)).unwrap_or_else(|| {
            let fips = if self.sdk.use_fips() == Some(true) { "-fips" } else { "" };
            let domain = domain_of(&self.region, self.sdk.use_dual_stack() == Some(true));
            format!("https://{service}{fips}.{}.{domain}", self.region)
        })
    }

    /// Adds the headers of Signature Version 4. The request's own headers are signed too.
    pub fn sign(&self, service: &str, request: &mut reqwest::Request) -> anyhow::Result<()> {
        let headers = request.headers().iter().filter_map(|(name, value)| Some((name.as_str(), value.to_str().ok()?)));
        let body = SignableBody::Bytes(request.body().and_then(reqwest::Body::as_bytes).unwrap_or_default());
        let signable = SignableRequest::new(request.method().as_str(), request.url().as_str(), headers, body)?;
        let (headers, _) = self.signature(service, signable, SigningSettings::default())?.into_parts();
        for header in headers {
            let mut value = HeaderValue::from_str(header.value())?;
            value.set_sensitive(true);
            request.headers_mut().insert(header.name(), value);
        }
        Ok(())
    }

    /// Adds the query that lets anyone GET the URL for that long.
    pub fn presign(&self, service: &str, url: &mut Url, lifetime: Duration) -> anyhow::Result<()> {
        let mut settings = SigningSettings::default();
        (settings.signature_location, settings.expires_in) = (SignatureLocation::QueryParams, Some(lifetime));
        let signable = SignableRequest::new("GET", url.as_str(), std::iter::empty(), SignableBody::empty())?;
        let signature = self.signature(service, signable, settings)?;
        url.query_pairs_mut().extend_pairs(signature.params());
        Ok(())
    }

    fn signature(
        &self,
        service: &str,
        request: SignableRequest<'_>,
        settings: SigningSettings,
    ) -> anyhow::Result<SigningInstructions> {
        let identity = self.credentials.clone().into();
        let parameters = SigningParams::builder().identity(&identity).region(&self.region).name(service);
        let parameters = parameters.time(SystemTime::now()).settings(settings).build()?;
        Ok(sign(request, &parameters.into())?.into_parts().0)
    }
}

fn domain_of(region: &str, is_dual_stack: bool) -> &'static str {
    match (region.split('-').next(), is_dual_stack) {
        (Some("cn"), false) => "amazonaws.com.cn",
        (Some("cn"), true) => "api.amazonwebservices.com.cn",
        (Some("eusc"), false) => "amazonaws.eu",
        (Some("eusc"), true) => "api.amazonwebservices.eu",
        (_, false) => "amazonaws.com",
        (_, true) => "api.aws",
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// botocore's rules for Glue give the same.
    #[test]
    fn an_endpoint_follows_the_region_and_the_settings() {
        let endpoint = |region: &str, fips, dual_stack| {
            let sdk = Arc::new(SdkConfig::builder().use_fips(fips).use_dual_stack(dual_stack).build());
            let credentials = Credentials::new("key", "secret", None, None, "test");
            Session { region: region.to_owned(), credentials, sdk }.endpoint("glue")
        };
        assert_eq!(endpoint("eu-west-1", false, false), "https://glue.eu-west-1.amazonaws.com");
        assert_eq!(endpoint("cn-north-1", false, false), "https://glue.cn-north-1.amazonaws.com.cn");
        assert_eq!(endpoint("us-gov-west-1", true, true), "https://glue-fips.us-gov-west-1.api.aws");
    }
}
