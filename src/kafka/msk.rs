//! The token of Amazon MSK's IAM access control: a presigned URL for the action `kafka-cluster:Connect`, in base64.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use base64::{Engine, prelude::BASE64_URL_SAFE_NO_PAD};
use jiff::Timestamp;
use url::Url;

use crate::{aws::Identity, config::AwsConfig};

/// As AWS's own signers have it.
const LIFETIME: Duration = Duration::from_secs(900);

/// A router has a dozen clients, which share what the chain has given.
fn identity(config: &AwsConfig) -> Arc<Identity> {
    static KNOWN: Mutex<Vec<(AwsConfig, Arc<Identity>)>> = Mutex::new(Vec::new());
    let mut known = KNOWN.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some((_, identity)) = known.iter().find(|(other, _)| other == config) {
        return identity.clone();
    }
    let identity = Arc::new(Identity::new(config));
    known.push((config.clone(), identity.clone()));
    identity
}

/// The token, and when it or its credentials expire.
pub(super) async fn token(config: &AwsConfig, was_refused: bool) -> anyhow::Result<(String, Timestamp)> {
    let identity = identity(config);
    if was_refused {
        identity.forget().await;
    }
    let session = identity.session().await?;
    let own_end = Timestamp::now() + LIFETIME;
    let mut url = Url::parse(&format!("https://kafka.{}.amazonaws.com/", session.region))?;
    url.query_pairs_mut().append_pair("Action", "kafka-cluster:Connect");
    session.presign("kafka-cluster", &mut url, LIFETIME)?;
    // MSK wants this added after the signing.
    url.query_pairs_mut().append_pair("User-Agent", concat!("semroute/", env!("CARGO_PKG_VERSION")));
    let credentials_end = session.expiry().and_then(|expiry| Timestamp::try_from(expiry).ok());
    Ok((BASE64_URL_SAFE_NO_PAD.encode(url.as_str()), credentials_end.map_or(own_end, |end| end.min(own_end))))
}
