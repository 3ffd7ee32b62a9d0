//! What judging the teams' files takes from triggers and from Kafka, where their last good texts lie.

use std::sync::{Arc, Mutex, PoisonError};

use anyhow::{Context as _, ensure};

use crate::{
    config::{Config, LastGood, LastGoodFiles, Side, TriggerConfig},
    kafka::{self, StateView},
    store::TeamBackend,
    telemetry::{self, NotReady},
    topics::{StateStore, Topics, state_value},
    trigger,
};

const PREFIX: &str = "include/";
const UNREAD: &str = "the teams' last good files cannot be read from the state topic";

/// For `check` and `serve`.
pub struct WithoutKafka;

impl TeamBackend for WithoutKafka {
    fn trigger_fault(&self, trigger: &TriggerConfig, config: &Config) -> Option<String> {
        trigger::vet(trigger, config).err().map(|error| format!("{error:#}"))
    }
}

/// For `check --team`, which has only the names of the providers.
pub struct WithoutProviders;

impl TeamBackend for WithoutProviders {
    fn trigger_fault(&self, trigger: &TriggerConfig, config: &Config) -> Option<String> {
        WithoutKafka.trigger_fault(Some(trigger).filter(|trigger| trigger.capability.is_none())?, config)
    }
}

/// For a command. It creates and writes nothing.
pub struct ReadOnly(pub Arc<Config>);

impl TeamBackend for ReadOnly {
    fn trigger_fault(&self, trigger: &TriggerConfig, config: &Config) -> Option<String> {
        WithoutProviders.trigger_fault(trigger, config)
    }

    fn recall(&self) -> anyhow::Result<LastGoodFiles> {
        let mut view = StateView::new(Topics::connect(&self.0).context(UNREAD)?.state(), &[PREFIX]);
        view.refresh().context(UNREAD)?;
        Ok(last_good_in(&view))
    }
}

/// For a router. Without teams, nothing connects before the service itself does.
pub struct Routing {
    config: Arc<Config>,
    connected: Mutex<Option<(Topics, StateStore)>>,
}

impl Routing {
    pub fn new(config: &Config) -> Self {
        Self { config: Arc::new(config.clone()), connected: Mutex::default() }
    }

    /// The service's one store. `topics` saves a connection, if there is none yet.
    pub fn state(&self, topics: Option<&Topics>) -> kafka::Result<(Topics, StateStore)> {
        let mut connected = self.connected.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(both) = &*connected {
            return Ok(both.clone());
        }
        let topics = topics.cloned().map_or_else(|| Topics::connect(&self.config), Ok)?;
        let state = StateStore::new(&topics)?;
        Ok(connected.insert((topics, state)).clone())
    }

    /// For a start without teams. A file that came back with a typo would otherwise revive its routes of long ago.
    pub fn forget_all(&self) {
        self.recall().unwrap_or_default().keys().for_each(|path| self.keep(path, None));
    }
}

impl TeamBackend for Routing {
    fn trigger_fault(&self, trigger: &TriggerConfig, config: &Config) -> Option<String> {
        WithoutKafka.trigger_fault(trigger, config)
    }

    fn topic_fault(&self, topic: &str) -> Option<String> {
        let (topics, _) = self.state(None).ok().filter(|_| !is_kafka_down())?;
        let fault = topics.ensure(Side::Destination, topic).err()?;
        (!fault.kind.passes_by_itself()).then_some(fault.message)
    }

    fn recall(&self) -> anyhow::Result<LastGoodFiles> {
        ensure!(!is_kafka_down(), UNREAD);
        let (_, state) = self.state(None).context(UNREAD)?;
        Ok(last_good_in(&*state.read().context(UNREAD)?))
    }

    fn keep(&self, path: &str, text: Option<&LastGood>) {
        let key = format!("{PREFIX}{path}");
        match (self.state(None), text) {
            (Ok((_, state)), Some(text)) => state.write_later(key, state_value(text)),
            (Ok((_, state)), None) => state.delete_later(key),
            (Err(error), _) => tracing::warn!("the last good {path} cannot be kept: {error}"),
        }
    }
}

/// A reload does not wait for brokers that are known not to answer.
fn is_kafka_down() -> bool {
    matches!(telemetry::readiness(), Err(NotReady::Kafka(_)))
}

/// One team's damaged record is no reason to stop the others.
fn last_good_in(view: &StateView) -> LastGoodFiles {
    let read = |path: &str| {
        let text = view.get(&format!("{PREFIX}{path}")).inspect_err(|error| tracing::warn!("{error}"));
        Some((path.to_owned(), text.ok()??))
    };
    view.names_under(PREFIX).filter_map(read).collect()
}
