//! The clusters, and semroute's own topics on them.

mod oauth;
mod services;

use std::{collections::BTreeMap, num::NonZeroU16, path::Path};

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::oauth::{Assertion, JWT_BEARER_GRANT, OAUTH_CLIENT_SECRET, OAUTH_URL, TokenEndpoint, TokenSource};
use super::{AwsConfig, Problem, Secret, WaitFor};
use crate::ids::{Invalid, printable};

#[derive(Clone, Debug, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, default)]
pub struct Cluster {
    /// `HOST:PORT` of one or more brokers, separated by commas.
    pub brokers: String,
    /// librdkafka properties, such as `security.protocol` or `sasl.username`. Those that would break the guarantee are refused.
    pub properties: BTreeMap<String, Secret>,
    /// Log in to Amazon MSK with IAM. `{}` will do: the region defaults to that in the brokers' names.
    #[serde(deserialize_with = "given_even_if_empty")]
    #[schemars(with = "Option<AwsConfig>")]
    pub iam: Option<AwsConfig>,
}

/// A bare `iam:` must not mean plaintext.
fn given_even_if_empty<'d, D: serde::Deserializer<'d>>(from: D) -> Result<Option<AwsConfig>, D::Error> {
    Ok(Some(Option::deserialize(from)?.unwrap_or_default()))
}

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
        properties.filter(|(name, _)| !oauth::NAMES.contains(name) && reserved(name).is_none())
    }

    /// In lower case.
    pub fn security_protocol(&self) -> String {
        self.property("security.protocol").unwrap_or("plaintext").to_lowercase()
    }

    pub fn mechanism(&self) -> Option<&str> {
        self.property("sasl.mechanisms").or(self.property("sasl.mechanism"))
    }

    /// The codec that the operator has chosen.
    pub fn compression(&self) -> Option<&str> {
        self.property("compression.type").or(self.property("compression.codec"))
    }

    pub fn token_source(&self) -> Option<TokenSource> {
        TokenSource::of(&self.properties).ok()
    }

    /// By its brokers' names, or by the user name that goes with its connection strings.
    pub fn is_event_hubs(&self) -> bool {
        services::is_event_hubs(&self.brokers) || self.property("sasl.username") == Some("$ConnectionString")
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
        let at = |name: &str| format!("/{section}/properties/{}", name.replace('~', "~0").replace('/', "~1"));
        for (name, value) in self.properties.iter().filter(|(name, _)| !oauth::NAMES.contains(&name.as_str())) {
            problems.extend(self.property_fault(name, value.expose()).map(|message| Problem { at: at(name), message }));
        }
        let of_oauth = oauth::NAMES.into_iter().find(|name| self.property(name).is_some());
        if let Some(iam) = &self.iam {
            let fault = iam.fault().map(str::to_owned).or_else(|| self.clash_with_iam(of_oauth));
            problems.extend(fault.map(|message| Problem { at: format!("/{section}/iam"), message }));
        } else if let Some(name) = of_oauth {
            problems.extend(TokenSource::of(&self.properties).err().map(|message| Problem { at: at(name), message }));
        }
        let of_mechanism = match self.mechanism().filter(|_| self.iam.is_none()) {
            _ if !self.security_protocol().starts_with("sasl_") => None,
            Some("AWS_MSK_IAM") => Some("for MSK's IAM, write `iam: {}` beside `brokers` in place of `sasl.mechanism`"),
            None if self.iam.is_none() => Some("set `sasl.mechanism`: its default is Kerberos, which is not built in"),
            _ => None,
        };
        problems.extend(
            of_mechanism
                .map(|message| Problem { at: at("security.protocol"), message: format!("`{section}`: {message}") }),
        );
        problems
    }

    fn clash_with_iam(&self, of_oauth: Option<&str>) -> Option<String> {
        let of_password = ["sasl.username", "sasl.password"].into_iter().find(|name| self.property(name).is_some());
        if let Some(name) = of_oauth.or(of_password) {
            Some(format!("`iam` and `{name}` are two ways to log in: keep one"))
        } else if self.mechanism() != Some("OAUTHBEARER") {
            Some("`iam` logs in by OAUTHBEARER: leave `sasl.mechanism` out".into())
        } else {
            let has_sasl = self.security_protocol().starts_with("sasl_");
            (!has_sasl).then(|| "`iam` needs SASL: leave `security.protocol` out, which makes it sasl_ssl".into())
        }
    }

    fn property_fault(&self, name: &str, value: &str) -> Option<String> {
        if let Some((_, agreeing, why)) = reserved(name) {
            return (!agreeing.contains(&value)).then(|| format!("`{name}` cannot be set: {why}"));
        }
        match rdkafka::ClientConfig::new().set(name, value).create_native_config() {
            Ok(_) => None,
            Err(rdkafka::error::KafkaError::ClientConfig(_, cause, ..)) => Some(
                self.secrets().fold(printable(&cause).into_owned(), |cause, secret| cause.replace(secret, "[secret]")),
            ),
            Err(_) => Some("a property cannot have a NUL character in it".into()),
        }
    }

    /// Files are named relative to the config, as everywhere in it. It also fills in what `iam` implies.
    pub(super) fn anchor_paths(&mut self, folder: &Path) {
        for (name, value) in &mut self.properties {
            let is_path = name.ends_with(".location") && value.expose() != "probe" || name == oauth::ASSERTION_FILE;
            if is_path && let Some(path) = folder.join(value.expose()).to_str() {
                *value = path.into();
            } else if name == OAUTH_URL
                && let Some(url) = oauth::anchored_url(value.expose(), folder)
            {
                *value = url.as_str().into();
            }
        }
        let Some(iam) = &mut self.iam else { return };
        iam.region = iam.region.take().or_else(|| services::msk_region(&self.brokers));
        self.properties.entry("security.protocol".into()).or_insert_with(|| "sasl_ssl".into());
        if self.mechanism().is_none() {
            self.properties.insert("sasl.mechanism".into(), "OAUTHBEARER".into());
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
        let cluster = Cluster { brokers: "b:9092".into(), properties, iam: None };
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
    fn a_mechanism_that_is_missing_or_javas_is_named() {
        let sasl = ("security.protocol", "SASL_SSL");
        assert!(faults(&[sasl])[0].contains("set `sasl.mechanism`"));
        assert!(faults(&[sasl, ("sasl.mechanism", "AWS_MSK_IAM")])[0].contains("write `iam: {}`"));
    }

    #[test]
    fn client_credentials_need_all_three_parts() {
        let given = [(OAUTH_URL, "https://id.example/token"), (oauth::CLIENT_ID, "a")];
        assert!(faults(&given)[0].contains(OAUTH_CLIENT_SECRET));
    }

    #[test]
    fn iam_takes_the_region_of_the_brokers_unless_it_names_one() {
        let region = |brokers: &str, written: Option<&str>| {
            let iam = AwsConfig { region: written.map(str::to_owned), ..AwsConfig::default() };
            let mut cluster = Cluster { brokers: brokers.into(), iam: Some(iam), ..Cluster::default() };
            cluster.anchor_paths(Path::new("/"));
            assert_eq!((&*cluster.security_protocol(), cluster.mechanism()), ("sasl_ssl", Some("OAUTHBEARER")));
            cluster.iam.unwrap().region
        };
        let provisioned = "b-1.kafka.a1b2c3.c4.kafka.eu-west-1.amazonaws.com:9098";
        assert_eq!(region(provisioned, None).unwrap(), "eu-west-1");
        assert_eq!(region(provisioned, Some("us-east-2")).unwrap(), "us-east-2");
        assert_eq!(region("a:1, boot-x.c1.kafka-serverless.us-east-1.amazonaws.com:9098", None).unwrap(), "us-east-1");
        assert_eq!(region("SASL_SSL://b-2.o.c3.kafka.cn-north-1.amazonaws.com.cn:9098", None).unwrap(), "cn-north-1");
        assert_eq!(region("msk.elb.eu-west-1.amazonaws.com:9098,kafka.internal:9098", None), None);
    }

    #[test]
    fn event_hubs_is_known_by_its_domain() {
        let is = |brokers: &str| Cluster { brokers: brokers.into(), ..Cluster::default() }.is_event_hubs();
        assert!(is("shop.servicebus.windows.net:9093") && !is("shop.servicebus.windows.net.example.com:9093"));
    }
}
