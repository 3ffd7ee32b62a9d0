//! Finds the properties that librdkafka refuses only when a client is made, by making clients that know no broker.

use super::{
    Consumer, Error, Membership, Producer, Promise, Reader, Result,
    client::{BOOTSTRAP_SERVERS, REQUEST_TIMEOUT},
};
use crate::{
    config::{self, Auth, Cluster, Config, Guarantee, Side, TokenSource},
    http_client,
};

/// Makes each kind of client that a router would, and gives the first refusal of each cluster with its section's name.
pub fn vet(config: &Config) -> Vec<(&'static str, Error)> {
    let mut clusters = vec![("kafka", Side::Source)];
    clusters.extend(config.destination.as_ref().map(|_| ("destination", Side::Destination)));
    clusters.retain(|(_, side)| !config.cluster(*side).brokers.is_empty());
    clusters.into_iter().filter_map(|(section, side)| Some((section, vet_side(config, side).err()?))).collect()
}

fn vet_side(config: &Config, side: Side) -> Result<()> {
    let cluster = config.cluster(side);
    let is = |other: Side| side == other || config.destination.is_none();
    let member = |transactional| Membership { group: &config.group, name: "check", transactional };
    let exactly_once = config.guarantee == Guarantee::ExactlyOnce;
    vet_client(cluster, Reader::new)?;
    vet_client(cluster, |cluster| Consumer::new(cluster, &member(exactly_once)))?;
    if is(config.quarantine.cluster) {
        vet_client(cluster, |cluster| Consumer::frugal(cluster, &member(true)))?;
    }
    if [Side::Destination, config.quarantine.cluster, config.dead_letter.cluster].into_iter().any(is) {
        let routing = if exactly_once { Promise::Transactional(&config.group) } else { Promise::Gapless };
        for promise in [routing, Promise::Within(REQUEST_TIMEOUT)] {
            vet_client(cluster, |cluster| Producer::unstarted(cluster, promise, usize::MAX))?;
        }
    }
    check_schemes(cluster).and_then(|()| check_oauth(cluster))
}

/// Gives `make` the cluster without its brokers and its source of tokens, so that the client has nobody to contact.
pub fn vet_client<T>(cluster: &Cluster, make: impl FnOnce(&Cluster) -> Result<T>) -> Result<()> {
    let mut offline = cluster.clone();
    offline.properties.insert(BOOTSTRAP_SERVERS.into(), "".into());
    offline.properties.remove(config::OAUTH_URL);
    offline.iam = None;
    make(&offline).map(drop)
}

/// librdkafka only logs such a broker, and leaves it out with all that follow it.
fn check_schemes(cluster: &Cluster) -> Result<()> {
    let (first, protocol) = (cluster.brokers.split(',').next().unwrap_or_default().trim(), cluster.security_protocol());
    match first.split_once("://") {
        Some((scheme, _)) if !scheme.eq_ignore_ascii_case(&protocol) => Err(Error::other(format!(
            "`brokers` starts with `{scheme}://`, and `security.protocol` is {protocol}: write HOST:PORT"
        ))),
        _ => Ok(()),
    }
}

/// What a client that fetches no token cannot show.
fn check_oauth(cluster: &Cluster) -> Result<()> {
    let Some(source) = cluster.token_source() else { return Ok(()) };
    if cluster.mechanism() != Some("OAUTHBEARER") || !cluster.security_protocol().starts_with("sasl_") {
        return Err(Error::other(format!(
            "`{}` needs `sasl.mechanism: OAUTHBEARER`, and a `security.protocol` with SASL",
            config::OAUTH_URL
        )));
    }
    let TokenSource::Endpoint(endpoint) = source else { return Ok(()) };
    let client = http_client::http_client(&endpoint.tls, &Auth::default(), &Default::default());
    client.map(drop).map_err(|error| Error::other(format!("`https.ca.location`: {error:#}")))
}
