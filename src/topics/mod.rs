//! The clusters of a config, and the topics that it needs on them.

mod audit;
mod creation;
mod disk_time;
mod fitness;
mod new_topic;
mod placed;
mod roll;
mod state_store;
mod timestamps;

use std::{
    collections::HashMap,
    sync::{Arc, Mutex},
    thread,
    time::{Duration, Instant},
};

use arc_swap::ArcSwap;

use self::new_topic::{FOREVER, InputShape, Purpose, USUAL_LIMIT};
pub use self::{
    audit::{AuditLog, own_source, write_audit},
    disk_time::{command_to_bound_lag, lacks_compaction_lag, time_to_leave_disk},
    fitness::retention_mismatch,
    placed::PlacedSender,
    roll::{finish_roll, is_nudge, is_rolling, roll},
    state_store::{StateRecords, StateStore, state_value},
    timestamps::{TimestampFit, TimestampLimits},
};
use crate::{
    config::{Config, Side},
    kafka::{Admin, Error, Kind, Result, State, TopicInfo},
    policy::{Input, Route},
    record::held::Owner,
};

/// How long what a broker said of a topic is believed.
pub const FRESH_FOR: Duration = Duration::from_secs(2);

/// Cheap to clone. Its calls block.
#[derive(Clone)]
pub struct Topics {
    config: Arc<Config>,
    /// The config's inputs, or those that `follow` has put in their place.
    read: Arc<ArcSwap<Vec<Input>>>,
    source: Admin,
    destination: Admin,
    described: Arc<Mutex<HashMap<(Side, String), Described>>>,
    input_shape: Arc<Mutex<Option<(Instant, InputShape)>>>,
}

#[derive(Clone)]
pub struct Described {
    pub at: Instant,
    pub info: TopicInfo,
    /// Kept for as long as `info` stays the same.
    pub timestamps: Arc<TimestampLimits>,
}

/// The config's inputs, as the cluster has them now.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Inputs {
    /// Sorted.
    pub found: Vec<String>,
    /// Named, but not there.
    pub missing: Vec<String>,
}

impl Topics {
    /// Fails, saying what to mend, if a cluster does not answer. It creates nothing.
    pub fn connect(config: &Arc<Config>) -> Result<Self> {
        if config.kafka.brokers.is_empty() {
            return Err(Error::other("the config names no cluster: add `kafka: {brokers: \"localhost:9092\"}`"));
        }
        let source = Admin::connect(&config.kafka)?;
        let destination = config.destination.as_ref().map_or_else(|| Ok(source.clone()), Admin::connect)?;
        Ok(Self::of(config, source, destination))
    }

    /// For an edit of the config that names the same clusters.
    pub fn under(&self, config: &Arc<Config>) -> Self {
        Self { described: self.described.clone(), ..Self::of(config, self.source.clone(), self.destination.clone()) }
    }

    pub fn of(config: &Arc<Config>, source: Admin, destination: Admin) -> Self {
        let (read, (described, input_shape)) =
            (Arc::new(ArcSwap::from_pointee(config.inputs.clone())), Default::default());
        Self { config: config.clone(), read, source, destination, described, input_shape }
    }

    /// From now on, the topics that this and its clones create take after the edited inputs.
    pub fn follow(&self, edited: &Config) {
        self.read.store(Arc::new(edited.inputs.clone()));
        *self.input_shape.lock().expect("no panic holds it") = None;
    }

    pub fn config(&self) -> &Config {
        &self.config
    }

    pub fn admin(&self, side: Side) -> &Admin {
        if side == Side::Source { &self.source } else { &self.destination }
    }

    /// Whose entries this config's are.
    pub fn owner(&self) -> Owner<'_> {
        Owner { group: &self.config.group, cluster: self.source.cluster_id() }
    }

    /// This group's part of the state topic, which is on `Side::Destination`.
    pub fn state(&self) -> State {
        State::new(&self.destination, &self.config.state_topic(), self.source.cluster_id(), &self.config.group)
    }

    pub fn inputs(&self) -> Result<Inputs> {
        let mut inputs = Inputs::default();
        for topic in self.read.load().iter().filter_map(|input| input.topic.clone()) {
            if self.source.partitions_for("Read", &topic)?.is_empty() {
                inputs.missing.push(topic)
            } else {
                inputs.found.push(topic)
            }
        }
        if self.read.load().iter().any(|input| input.pattern.is_some()) {
            // Kafka's own topics start with two underscores.
            let matches = |topic: &String| !topic.starts_with("__") && self.is_input(topic);
            inputs.found.extend(self.source.topics()?.into_iter().filter(matches));
        }
        inputs.found.sort();
        inputs.found.dedup();
        Ok(inputs)
    }

    fn is_input(&self, topic: &str) -> bool {
        self.read.load().iter().any(|input| input.reads(topic))
    }

    /// The topics that are written under these routes: semroute's own, theirs, and those of the retractions that
    /// triggers read.
    pub fn written(&self, routes: &[Route]) -> Vec<(Side, String)> {
        let mut topics: Vec<_> = routes.iter().map(|route| (Side::Destination, route.topic.clone())).collect();
        let with_readers = routes.iter().filter(|route| route.are_retractions_read);
        topics.extend(with_readers.map(|route| (Side::Destination, route.retractions_topic())));
        topics.sort_by(|a, b| a.1.cmp(&b.1));
        topics.dedup();
        topics.extend(self.config.own_topics().into_iter().map(|(_, side, topic)| (side, topic)));
        topics
    }

    /// Ensures all that is `written`, and gives what is wrong with any.
    pub fn prepare(&self, routes: &[Route]) -> Vec<Error> {
        let mut faults = Vec::new();
        for some in self.written(routes).chunks(16) {
            thread::scope(|scope| {
                let asked: Vec<_> =
                    some.iter().map(|(side, topic)| scope.spawn(|| self.ensure(*side, topic))).collect();
                faults.extend(asked.into_iter().filter_map(|asked| asked.join().expect("it does not panic").err()));
            });
        }
        faults
    }

    /// Makes sure of a topic that is to be written, and creates it if the config allows that.
    /// Fails with `Kind::Fatal` if it is unfit for its purpose.
    pub fn ensure(&self, side: Side, topic: &str) -> Result<()> {
        self.describe(side, topic).map(drop)
    }

    pub fn describe(&self, side: Side, topic: &str) -> Result<Described> {
        let fresh = self.last_described(side, topic).filter(|known| known.at.elapsed() < FRESH_FOR);
        fresh.map_or_else(|| self.describe_anew(side, topic), Ok)
    }

    pub fn describe_anew(&self, side: Side, topic: &str) -> Result<Described> {
        let (admin, purpose) = (self.admin(side), self.purpose(side, topic));
        let info = match self.look_up(side, topic)? {
            Some(info) => info,
            None => self.create(admin, topic, purpose)?,
        };
        purpose.check(topic, &info, admin)?;
        if self.last_described(side, topic).is_none() {
            purpose.warnings(topic, &info, admin, self).iter().for_each(|warning| tracing::warn!("{warning}"));
        }
        let mut all = self.described.lock().expect("no panic holds it");
        let before = all.remove(&(side, topic.to_owned()));
        let unchanged = before.filter(|before| before.info == info);
        let timestamps = unchanged.map_or_else(|| Arc::new(TimestampLimits::of(&info)), |before| before.timestamps);
        let described = Described { at: Instant::now(), info, timestamps };
        all.insert((side, topic.to_owned()), described.clone());
        Ok(described)
    }

    /// Fails where `ensure` would, and gives what that would warn of. It creates nothing.
    pub fn rehearse(&self, side: Side, topic: &str) -> Result<Vec<String>> {
        let (admin, purpose) = (self.admin(side), self.purpose(side, topic));
        let Some(info) = self.look_up(side, topic)? else {
            let ((), warnings) = self.first_granted(admin, topic, purpose, |wish| admin.rehearse_creation(wish))?;
            return Ok(warnings);
        };
        purpose.check(topic, &info, admin)?;
        let mut warnings = purpose.warnings(topic, &info, admin, self);
        let of_inputs = self.input_shape().ok().and_then(|shape| shape.max_message_bytes);
        warnings.extend(purpose.want_of_room(topic, info.max_message_bytes, of_inputs));
        Ok(warnings)
    }

    /// Of a topic that is to be written. None if it is missing, and the config allows creating it.
    fn look_up(&self, side: Side, topic: &str) -> Result<Option<TopicInfo>> {
        let admin = self.admin(side);
        if admin.cluster_id() == self.source.cluster_id() && self.is_input(topic) {
            let message =
                format!("{topic} is also an input, as `kafka` and `destination` are one cluster: write elsewhere");
            return Err(Error { kind: Kind::Fatal, message });
        }
        match admin.describe_for("Write", topic)? {
            None if !self.config.create_topics => {
                let command = self.command_to_create(admin, topic, self.purpose(side, topic))?;
                let message = format!("the topic {topic} does not exist. Set `createTopics: true`, or run: {command}");
                Err(Error { kind: Kind::Missing, message })
            }
            info => Ok(info),
        }
    }

    pub fn last_described(&self, side: Side, topic: &str) -> Option<Described> {
        self.described.lock().expect("no panic holds it").get(&(side, topic.to_owned())).cloned()
    }

    /// The lowest size limit of all topics ensured so far.
    pub fn lowest_limit(&self) -> usize {
        let described = self.described.lock().expect("no panic holds it");
        described.values().filter_map(|known| known.info.max_message_bytes).min().unwrap_or(USUAL_LIMIT)
    }

    fn purpose(&self, side: Side, topic: &str) -> Purpose {
        let identities =
            Purpose::Identities { within_ms: self.config.dedupes_within().unwrap_or_default().as_millis() as i64 };
        let dead_letter =
            Purpose::DeadLetter { retention_ms: self.config.dead_letter.retention.map_or(FOREVER, |kept| kept.0) };
        let purposes = [Purpose::Quarantine, dead_letter, Purpose::Audit, Purpose::State, identities];
        let is_this =
            |own_side, own_topic: &str| own_topic == topic && (own_side == side || self.config.destination.is_none());
        let mut own = self.config.own_topics().into_iter().zip(purposes);
        own.find(|((_, side, topic), _)| is_this(*side, topic)).map_or(Purpose::Route, |(_, purpose)| purpose)
    }
}
