//! The clusters, and semroute's own topics on them.

use std::{collections::BTreeMap, num::NonZeroU16, path::Path};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Problem, Secret, WaitFor};
use crate::ids::{Invalid, printable};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Cluster {
    /// `HOST:PORT` of one or more brokers, separated by commas.
    pub brokers: String,
    /// librdkafka properties, such as `security.protocol` or `sasl.username`. Those that would break the guarantee are refused.
    pub properties: BTreeMap<String, Secret>,
}

pub const OAUTH_URL: &str = "sasl.oauthbearer.token.endpoint.url";
pub const OAUTH_CLIENT_ID: &str = "sasl.oauthbearer.client.id";
pub const OAUTH_CLIENT_SECRET: &str = "sasl.oauthbearer.client.secret";

/// librdkafka's names for the client credentials grant, which semroute carries out itself.
const OAUTH: [&str; 7] = [
    OAUTH_URL,
    OAUTH_CLIENT_ID,
    OAUTH_CLIENT_SECRET,
    "sasl.oauthbearer.method",
    "sasl.oauthbearer.scope",
    "sasl.oauthbearer.extensions",
    "https.ca.location",
];

/// Properties that semroute sets: their names, the values that agree with it, and why no other will do.
const RESERVED: &[(&[&str], &[&str], &str)] = &[
    (&["bootstrap.servers", "metadata.broker.list"], &[], "write `brokers` instead"),
    (&["group.id"], &[], "write `group` instead"),
    (&["auto.offset.reset"], &[], "it could skip events unseen. `start` says where a new group begins"),
    (&["transactional.id"], &[], "each worker needs its own. Write `guarantee: exactly-once` instead"),
    (
        &["enable.auto.commit", "auto.commit.enable", "enable.auto.offset.store", "offset.store.method"],
        &[],
        "an offset is committed only once all that its record caused is acknowledged",
    ),
    (&["acks", "request.required.acks"], &["all", "-1"], "a write that not all replicas have can be lost"),
    (&["enable.idempotence"], &["true"], "retries would reorder and repeat events"),
    (&["isolation.level"], &["read_committed"], "aborted events would be routed"),
    (&["partitioner"], &["murmur2_random"], "keys are partitioned as Java clients do"),
    (&["allow.auto.create.topics"], &["false"], "write `createTopics` instead"),
    (&["check.crcs"], &["false"], "librdkafka skips a batch that fails this check"),
    (
        &["message.timeout.ms", "delivery.timeout.ms", "retries", "message.send.max.retries"],
        &[],
        "a write that is given up leaves a gap, while later ones go on",
    ),
    (
        &[
            "delivery.report.only.error",
            "enable.gapless.guarantee",
            "enable.partition.eof",
            "queuing.strategy",
            "sticky.partitioning.linger.ms",
        ],
        &[],
        "semroute's guarantees rest on its own value",
    ),
];

impl Cluster {
    pub fn property(&self, name: &str) -> Option<&str> {
        self.properties.get(name).map(Secret::expose)
    }

    /// The properties to hand to librdkafka.
    pub fn client_properties(&self) -> impl Iterator<Item = (&str, &str)> {
        let properties = self.properties.iter().map(|(name, value)| (name.as_str(), value.expose()));
        properties.filter(|(name, _)| !OAUTH.contains(name) && reserved(name).is_none())
    }

    /// The values that no message may show.
    pub fn secrets(&self) -> impl Iterator<Item = &str> {
        let is_secret = |name: &str| {
            ["password", "passphrase", "secret", "key.pem", ".config"].iter().any(|end| name.ends_with(end))
        };
        let secrets = self.properties.iter().filter(move |(name, _)| is_secret(name));
        secrets.map(|(_, value)| value.expose()).filter(|value| !value.is_empty())
    }

    pub(super) fn problems(&self, section: &str) -> Vec<Problem> {
        let mut problems = Vec::new();
        if self.brokers.trim().is_empty() {
            problems.push(Problem {
                at: format!("/{section}"),
                message: "name the `brokers`, such as \"localhost:9092\"".into(),
            });
        }
        for (name, value) in &self.properties {
            let at = format!("/{section}/properties/{}", name.replace('~', "~0").replace('/', "~1"));
            problems.extend(self.property_fault(name, value.expose()).map(|message| Problem { at, message }));
        }
        problems
    }

    fn property_fault(&self, name: &str, value: &str) -> Option<String> {
        if let Some((_, agreeing, why)) = reserved(name) {
            return (!agreeing.contains(&value)).then(|| format!("`{name}` cannot be set: {why}"));
        }
        if OAUTH.contains(&name) {
            let lacking = [OAUTH_URL, OAUTH_CLIENT_ID, OAUTH_CLIENT_SECRET]
                .into_iter()
                .find(|part| self.property(part).is_none());
            let is_web_url = || url::Url::parse(value).is_ok_and(|url| matches!(url.scheme(), "http" | "https"));
            return match lacking {
                Some(part) => Some(format!("OAUTHBEARER with client credentials also needs `{part}`")),
                None => {
                    (name == OAUTH_URL && !is_web_url()).then(|| format!("`{name}` has to be an http or https URL"))
                }
            };
        }
        match rdkafka::ClientConfig::new().set(name, value).create_native_config() {
            Ok(_) => None,
            Err(rdkafka::error::KafkaError::ClientConfig(_, cause, ..)) => Some(
                self.secrets().fold(printable(&cause).into_owned(), |cause, secret| cause.replace(secret, "[secret]")),
            ),
            Err(_) => Some("a property cannot have a NUL character in it".into()),
        }
    }

    /// Files are named relative to the config, as everywhere in it.
    pub(super) fn anchor_paths(&mut self, folder: &Path) {
        for (name, value) in &mut self.properties {
            let is_path = name.ends_with(".location") && value.expose() != "probe";
            if is_path && let Some(path) = folder.join(value.expose()).to_str() {
                *value = path.into();
            }
        }
    }
}

fn reserved(name: &str) -> Option<&'static (&'static [&'static str], &'static [&'static str], &'static str)> {
    // librdkafka also takes a topic's properties under this prefix.
    let bare = name.strip_prefix("topic.").unwrap_or(name);
    RESERVED.iter().find(|(names, ..)| names.contains(&bare))
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Guarantee {
    /// Nothing is lost. After a crash, an event may be written twice.
    #[default]
    AtLeastOnce,
    /// Outputs and offsets are written in Kafka transactions. Consumers have to read with `isolation.level=read_committed`.
    ExactlyOnce,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Start {
    /// With the oldest record.
    #[default]
    Earliest,
    /// With the first record after the very first start.
    Latest,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Side {
    /// The cluster that routes write to.
    #[default]
    Destination,
    /// The cluster that is read, `kafka`.
    Source,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Release {
    /// Held events flow on by themselves once a change explains them.
    #[default]
    Automatic,
    /// Only `semroute quarantine release` does so.
    Manual,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct QuarantineConfig {
    /// Default: `GROUP.quarantine`. Its `cleanup.policy` has to be `compact` alone.
    pub topic: Option<String>,
    /// Which cluster has it, where there is a `destination`.
    pub cluster: Side,
    pub release: Release,
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct DeadLetterConfig {
    /// Default: `GROUP.dead-letter`. It must not be compacted.
    pub topic: Option<String>,
    /// Which cluster has it, where there is a `destination`.
    pub cluster: Side,
    /// How long dead letters are kept, such as `30d`, redriven or not. Default: `forever`. The topic is created with
    /// it. One that exists is not changed, and the start and the status say so if the two differ.
    pub retention: Option<Retention>,
}

/// A topic's `retention.ms`, in which -1 is for ever.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(try_from = "String")]
#[schemars(with = "String")]
pub struct Retention(pub i64);

impl TryFrom<String> for Retention {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        match WaitFor::try_from(text)?.0.map(|time| time.as_millis() as i64) {
            Some(0) => {
                Err("dead letters would be deleted as they are written: give a length of time, or `forever`".into())
            }
            millis => Ok(Self(millis.unwrap_or(-1))),
        }
    }
}

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct TopicConfig {
    /// Default: `GROUP.audit`, `GROUP.state` or `GROUP.identities`. It lies on the cluster that routes write to.
    pub topic: Option<String>,
}

/// How the topics that semroute creates differ from what they would take from the inputs.
#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct TopicsConfig {
    /// The number of replicas. Default: that of the input which has the most.
    #[schemars(range(max = 32767))]
    pub replication: Option<NonZeroU16>,
    /// Kafka's topic settings, such as `min.insync.replicas` or `retention.ms`. The quarantine, the dead letters and
    /// the state topic keep the `cleanup.policy` and the retention that they need.
    #[schemars(with = "BTreeMap<String, serde_json::Value>")]
    pub config: BTreeMap<String, String>,
}

impl TopicsConfig {
    pub fn apply_to(&self, replication: &mut Option<usize>, settings: &mut BTreeMap<String, String>) {
        *replication = self.replication.map(|replicas| replicas.get().into()).or(*replication);
        settings.extend(self.config.clone());
    }

    pub(super) fn problem(&self) -> Option<Problem> {
        let replicas = self.replication?.get();
        let in_sync = self.config.get("min.insync.replicas").and_then(|count| count.parse::<u16>().ok());
        let message = match in_sync {
            _ if i16::try_from(replicas).is_err() => "Kafka takes at most 32767 replicas".to_owned(),
            Some(in_sync) if in_sync > replicas => {
                format!("with {replicas} replicas and `min.insync.replicas: {in_sync}`, no write could ever succeed")
            }
            _ => return None,
        };
        Some(Problem { at: "/topics/replication".into(), message })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(properties: &[(&str, &str)]) -> Vec<String> {
        let properties = properties.iter().map(|(name, value)| (name.to_string(), Secret::from(*value))).collect();
        let cluster = Cluster { brokers: "b:9092".into(), properties };
        cluster.problems("kafka").into_iter().map(|problem| problem.message).collect()
    }

    #[test]
    fn a_property_that_would_break_the_guarantee_is_refused_under_each_of_its_names() {
        for name in ["acks", "request.required.acks", "topic.acks"] {
            assert!(faults(&[(name, "1")])[0].contains("can be lost"), "{name}");
            assert!(faults(&[(name, "all")]).is_empty(), "{name}");
        }
    }

    #[test]
    fn a_mistyped_property_is_named_and_its_value_is_not() {
        let fault = &faults(&[("sasl.pasword", "hunter2")])[0];
        assert!(fault.contains("sasl.pasword") && !fault.contains("hunter2"), "{fault}");
    }

    #[test]
    fn client_credentials_need_all_three_parts() {
        assert!(
            faults(&[(OAUTH_URL, "https://id.example/token"), (OAUTH_CLIENT_ID, "a")])[0].contains(OAUTH_CLIENT_SECRET)
        );
    }
}
