//! OAUTHBEARER tokens: from a file, a token endpoint or AWS. librdkafka's own fetch would need libcurl.

use std::time::Duration;

use jiff::Timestamp;

use super::jwt_file;
use crate::{
    config::{self, Assertion, Auth, AwsConfig, Cluster, TokenEndpoint, TokenSource},
    http_client,
};

/// The lifetime of a token that states none.
const UNLESS_STATED: Duration = Duration::from_secs(300);
const JWT_CLIENT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

pub(super) enum Tokens {
    OAuth(TokenSource),
    Msk(AwsConfig),
}

impl Tokens {
    pub fn of(cluster: &Cluster) -> Option<Self> {
        cluster.iam.clone().map(Self::Msk).or_else(|| cluster.token_source().map(Self::OAuth))
    }

    pub fn is_file(&self) -> bool {
        matches!(self, Self::OAuth(TokenSource::File(_)))
    }

    /// Follows "no".
    pub fn describe(&self) -> String {
        match self {
            Self::OAuth(TokenSource::File(_)) => "OAuth token".to_owned(),
            Self::OAuth(TokenSource::Endpoint(endpoint)) => {
                format!("OAuth token from {}", config::shown_url(&endpoint.url))
            }
            Self::Msk(_) => "token for MSK's IAM".to_owned(),
        }
    }

    /// A token and its expiry. It blocks. `was_refused` says that a broker has refused the last one.
    pub fn get(&self, was_refused: bool) -> anyhow::Result<(String, Timestamp)> {
        match self {
            Self::OAuth(TokenSource::File(path)) => {
                let (token, expiry) = jwt_file::read(path)?;
                Ok((token, expiry.unwrap_or_else(|| Timestamp::now() + UNLESS_STATED)))
            }
            Self::OAuth(TokenSource::Endpoint(endpoint)) => block_on(fetch(endpoint)),
            #[cfg(feature = "aws")]
            Self::Msk(identity) => block_on(super::msk::token(identity, was_refused)),
            #[cfg(not(feature = "aws"))]
            Self::Msk(identity) => unreachable!("the config is refused: {identity:?}, {was_refused}"),
        }
    }
}

fn block_on<T>(work: impl Future<Output = anyhow::Result<T>>) -> anyhow::Result<T> {
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(work)
}

async fn fetch(endpoint: &TokenEndpoint) -> anyhow::Result<(String, Timestamp)> {
    let TokenEndpoint { url, client_id, client_secret, assertion, scope, tls } = endpoint;
    let grant = |name: &str| ("grant_type", name.to_owned());
    let mut form = match assertion {
        None => vec![grant("client_credentials")],
        Some(Assertion::Client(file)) => vec![
            grant("client_credentials"),
            ("client_assertion_type", JWT_CLIENT_ASSERTION.to_owned()),
            ("client_assertion", jwt_file::read(file)?.0),
        ],
        Some(Assertion::Grant(file)) => vec![grant(config::JWT_BEARER_GRANT), ("assertion", jwt_file::read(file)?.0)],
    };
    let mut request = http_client::http_client(tls, &Auth::default(), &Default::default())?.build()?.post(url);
    match (client_id, client_secret) {
        (Some(id), Some(secret)) => request = request.basic_auth(id, Some(secret.current().expose())),
        _ => form.extend(client_id.clone().map(|id| ("client_id", id))),
    }
    form.extend(scope.clone().map(|scope| ("scope", scope)));
    let token = http_client::oauth::request_token(request.form(&form)).await?;
    Ok((token.access_token.expose().to_owned(), Timestamp::now() + token.lifetime))
}
