//! The top level of the config, which holds all the sections.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    time::Duration,
};

use schemars::JsonSchema;
use serde::Deserialize;

use super::{
    AuthorityConfig, Cluster, DeadLetterConfig, FilePath, Guarantee, HttpSetting, Include, IngressConfig,
    OAUTH_CLIENT_SECRET, OAUTH_URL, ProviderConfig, QuarantineConfig, SchemaRegistryConfig, Side, Span, Start, Teams,
    TopicConfig, TopicsConfig, TriggerConfig, WaitFor, schema_registry,
};
use crate::{
    ids::Prefixes,
    policy::{HoldOrSkip, Input, Route, Settings},
};

/// A loaded config: variables and prefixes are expanded, `include`s merged, paths absolute and defaults filled in.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase", default)]
pub struct Config {
    /// The file that it was read from.
    #[serde(skip)]
    pub path: PathBuf,
    /// The included files that have bounds.
    #[serde(skip)]
    pub teams: Teams,
    /// The cluster to read from.
    pub kafka: Cluster,
    /// Another cluster to write to, at-least-once only. Nothing is inherited from `kafka`.
    pub destination: Option<Cluster>,
    /// Files with more `routes` and `triggers`: glob patterns, or a team's `files` with their bounds.
    pub include: Vec<Include>,
    /// The consumer group. Instances that share it share the work.
    pub group: String,
    pub guarantee: Guarantee,
    /// Where a new group starts.
    pub start: Start,
    /// Create missing output and holding topics.
    pub create_topics: bool,
    pub topics: TopicsConfig,
    /// What becomes of an event whose concept no route takes.
    pub unrouted: HoldOrSkip,
    /// How long a partition waits for a registry or for fresh trust before its events are quarantined.
    pub wait_for: WaitFor,
    /// How long read-only routes go on after a snapshot has expired.
    pub stale_for: Span,
    /// Where accepted snapshots and revocation lists are kept.
    pub state_dir: FilePath,
    /// Threads that route. Default: the cores available.
    pub workers: Option<std::num::NonZeroUsize>,
    pub prefixes: Prefixes,
    pub inputs: Vec<Input>,
    pub authorities: Vec<AuthorityConfig>,
    pub schema_registries: BTreeMap<String, SchemaRegistryConfig>,
    pub routes: Vec<Route>,
    pub quarantine: QuarantineConfig,
    pub dead_letter: DeadLetterConfig,
    pub audit: TopicConfig,
    pub state: TopicConfig,
    /// What `dedupe` remembers. The topic exists only if an input has that key.
    pub identities: TopicConfig,
    /// Probes, metrics, the API and the console. `false` serves nothing.
    pub http: HttpSetting,
    pub ingress: Vec<IngressConfig>,
    pub triggers: Vec<TriggerConfig>,
    pub providers: Vec<ProviderConfig>,
}

impl Default for Config {
    fn default() -> Self {
        Self {
            path: PathBuf::new(),
            teams: Teams::default(),
            kafka: Cluster::default(),
            destination: None,
            include: Vec::new(),
            group: "semroute".to_owned(),
            guarantee: Guarantee::default(),
            start: Start::default(),
            create_topics: true,
            topics: TopicsConfig::default(),
            unrouted: HoldOrSkip::Hold,
            wait_for: WaitFor(Some(Duration::from_mins(5))),
            stale_for: Span(Duration::from_hours(7 * 24)),
            state_dir: FilePath::written(".semroute"),
            workers: None,
            prefixes: Prefixes::default(),
            inputs: Vec::new(),
            authorities: Vec::new(),
            schema_registries: BTreeMap::new(),
            routes: Vec::new(),
            quarantine: QuarantineConfig::default(),
            dead_letter: DeadLetterConfig::default(),
            audit: TopicConfig::default(),
            state: TopicConfig::default(),
            identities: TopicConfig::default(),
            http: HttpSetting::default(),
            ingress: Vec::new(),
            triggers: Vec::new(),
            providers: Vec::new(),
        }
    }
}

impl Config {
    pub fn has_teams(&self) -> bool {
        self.include.iter().any(|entry| entry.bounds().is_some())
    }

    /// The folder that the config's paths are relative to.
    pub fn folder(&self) -> &Path {
        self.path.parent().unwrap_or(Path::new(""))
    }

    /// The part that decisions rest on.
    pub fn settings(&self) -> Settings {
        Settings {
            inputs: self.inputs.clone(),
            routes: self.routes.clone(),
            unrouted: self.unrouted,
            stale_for: self.stale_for.0.try_into().unwrap_or(jiff::SignedDuration::MAX),
            registries: schema_registry::registries(&self.schema_registries),
        }
    }

    /// Takes from `edited` the secrets that can change in sections which are not loaded anew. Gives those sections.
    pub fn renew_logins(&self, edited: &Self) -> Vec<&'static str> {
        let renew_cluster = |own: &Cluster, new: &Cluster| {
            let each = ["sasl.username", "sasl.password", OAUTH_CLIENT_SECRET].into_iter();
            let pairs = each.filter_map(|name| own.properties.get(name).zip(new.properties.get(name)));
            // Another server's password is not for this one.
            let is_same_server = own.brokers == new.brokers && own.property(OAUTH_URL) == new.property(OAUTH_URL);
            is_same_server && pairs.filter(|(own, new)| own.renew(new)).count() > 0
        };
        let [own, new] = [self, edited].map(|config| config.http.0.as_ref().and_then(|http| http.tokens.as_ref()));
        let destinations = self.destination.as_ref().zip(edited.destination.as_ref());
        let sections = [
            ("kafka", renew_cluster(&self.kafka, &edited.kafka)),
            ("destination", destinations.is_some_and(|(own, new)| renew_cluster(own, new))),
            ("http", own.zip(new).is_some_and(|(own, new)| own.renew(new))),
        ];
        sections.into_iter().filter(|(_, is_renewed)| *is_renewed).map(|(section, _)| section).collect()
    }

    /// The topic of the route that one of this config's triggers reads.
    pub fn topic_of(&self, trigger: &TriggerConfig) -> &str {
        let route = self.routes.iter().find(|route| route.name == trigger.route);
        &route.expect("a loaded config has each trigger's route").topic
    }

    pub fn cluster(&self, side: Side) -> &Cluster {
        self.destination.as_ref().filter(|_| side == Side::Destination).unwrap_or(&self.kafka)
    }

    /// semroute's own topics: the section that names each, its cluster and its name.
    pub fn own_topics(&self) -> Vec<(&'static str, Side, String)> {
        let mut topics = vec![
            ("quarantine", self.quarantine.cluster, self.quarantine_topic()),
            ("deadLetter", self.dead_letter.cluster, self.dead_letter_topic()),
            ("audit", Side::Destination, self.audit_topic()),
            ("state", Side::Destination, self.state_topic()),
        ];
        topics.extend(self.identities_topic().map(|topic| ("identities", Side::Destination, topic)));
        topics
    }

    pub fn has_order(&self) -> bool {
        self.inputs.iter().any(|input| !input.order.is_none())
    }

    /// The longest `within` of any input's `dedupe`.
    pub fn dedupes_within(&self) -> Option<Duration> {
        self.inputs.iter().flat_map(|input| &input.dedupe).map(|dedupe| dedupe.within.0).max()
    }

    /// None if no input has `dedupe`.
    pub fn identities_topic(&self) -> Option<String> {
        self.dedupes_within().map(|_| self.own_topic(self.identities.topic.as_deref(), "identities"))
    }

    pub fn quarantine_topic(&self) -> String {
        self.own_topic(self.quarantine.topic.as_deref(), "quarantine")
    }

    pub fn dead_letter_topic(&self) -> String {
        self.own_topic(self.dead_letter.topic.as_deref(), "dead-letter")
    }

    pub fn audit_topic(&self) -> String {
        self.own_topic(self.audit.topic.as_deref(), "audit")
    }

    pub fn has_probation(&self) -> bool {
        self.authorities.iter().any(|authority| authority.probation.is_some())
    }

    pub fn state_topic(&self) -> String {
        self.own_topic(self.state.topic.as_deref(), "state")
    }

    fn own_topic(&self, named: Option<&str>, suffix: &str) -> String {
        named.map_or_else(|| format!("{}.{suffix}", self.group), str::to_owned)
    }
}
