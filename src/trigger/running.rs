//! One trigger that runs: its deliverer, what it has to read, and its shares of this instance's partitions.

use std::{
    collections::BTreeMap,
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    changeover::Horizon,
    delivery::Deliverer,
    history::{History, Itinerary, Offsets},
    partition::{Event, Load},
    share::Share,
    target::Spec,
};
use crate::{
    config::TriggerOn,
    kafka::{Error, Kind, Partition},
    offsets::{BookmarkSchedule, OffsetOwner},
    telemetry::triggers::TriggerStatus,
};

pub struct RunningTrigger {
    pub spec: Spec,
    pub deliverer: Arc<Deliverer>,
    pub load: Arc<Load>,
    /// Its offsets are kept under this group's name.
    pub group: String,
    pub itinerary: Itinerary,
    pub changeover: Changeover,
    pub open: BTreeMap<Partition, OpenShare>,
    /// The partitions that it cannot read, until they are tried again.
    pub shut: BTreeMap<Partition, Shut>,
}

pub struct OpenShare {
    pub share: Arc<Share>,
    pub bookmarks: BookmarkSchedule,
    pub horizon: Horizon,
}

pub struct Shut {
    pub error: Error,
    pub retry_at: Instant,
}

/// How far a trigger has come with the backlogs of its former sources.
pub struct Changeover {
    /// The place of the first source that may have a backlog.
    pub unfinished: usize,
    /// The ends that the source at that place has to be delivered to, once they are known.
    pub ends: Option<Offsets>,
    pub since: Instant,
    /// When the finished sources' topics were last seen to be there.
    pub topics_seen_at: Instant,
}

impl Changeover {
    /// For a trigger that has delivered all sources before this place.
    fn from_place(itinerary: &Itinerary, place: usize) -> Self {
        let unfinished = itinerary.first_open_from(place);
        Self { unfinished, ends: None, since: Instant::now(), topics_seen_at: Instant::now() }
    }
}

impl RunningTrigger {
    pub fn new(spec: Spec, deliverer: Arc<Deliverer>, itinerary: Itinerary) -> Self {
        let (group, changeover) = (
            OffsetOwner::Trigger(deliverer.name()).group(&deliverer.context.config),
            Changeover::from_place(&itinerary, 0),
        );
        let (load, open, shut) = Default::default();
        Self { spec, deliverer, load, group, itinerary, changeover, open, shut }
    }

    pub fn name(&self) -> &str {
        self.deliverer.name()
    }

    pub fn on(&self) -> TriggerOn {
        self.deliverer.target.config.on
    }

    pub fn history_key(&self) -> String {
        History::key_of(self.name(), self.on())
    }

    pub fn offset_owner(&self) -> OffsetOwner<'_> {
        OffsetOwner::Trigger(self.name())
    }

    pub fn shares(&self) -> impl Iterator<Item = &Arc<Share>> {
        self.open.values().map(|open| &open.share)
    }

    pub fn reads(&self, topic: &str) -> bool {
        self.itinerary.topics().any(|read| read == topic)
    }

    pub fn set_deliverer(&mut self, spec: Spec, deliverer: Arc<Deliverer>) {
        self.shares().for_each(|share| share.set_deliverer(&deliverer));
        self.spec = spec;
        retire(std::mem::replace(&mut self.deliverer, deliverer));
    }

    pub fn set_itinerary(&mut self, itinerary: Itinerary) {
        if itinerary == self.itinerary {
            return;
        }
        // That a source is done changes nothing of what is known of the others.
        let names = |one: &Itinerary| {
            (
                one.own,
                one.history
                    .sources
                    .iter()
                    .map(|source| (source.route.clone(), source.topic.clone()))
                    .collect::<Vec<_>>(),
            )
        };
        let unfinished = self.changeover.unfinished;
        if names(&itinerary) != names(&self.itinerary) {
            self.changeover = Changeover::from_place(&itinerary, 0);
        } else if itinerary.first_open_from(unfinished) > unfinished {
            // Another instance was the first to find that source delivered. Earlier ones may stay open for stragglers.
            self.changeover = Changeover::from_place(&itinerary, unfinished);
        }
        self.itinerary = itinerary;
        self.brief_shares();
    }

    /// Tells each share which records are the trigger's, and how far it may read.
    pub fn brief_shares(&self) {
        for OpenShare { share, horizon, .. } in self.open.values() {
            let (Partition { topic, number }, id) = (&share.partition, share.topic_id.as_ref());
            let sure_to = self.itinerary.left_at(topic, *number, id).map_or(i64::MAX, |end| end.max(horizon.sure_to));
            let limit = self.itinerary.limit(self.changeover.unfinished, topic, *number, id).min(sure_to);
            share.tell(Event::Filtered { filter: self.itinerary.filter(topic, *number, id), limit });
        }
    }

    /// Why each partition that needs an operator has stopped.
    pub fn stoppages(&self) -> Vec<Error> {
        let config = &self.deliverer.context.config;
        let halted = self.shares().filter_map(|share| {
            Some(self.offset_owner().explain(config, &share.partition, share.state().machine.obstacle()?))
        });
        let shut = self.shut.values().map(|shut| &shut.error).filter(|error| error.kind == Kind::OutOfRange);
        halted.chain(shut.cloned()).collect()
    }

    pub fn lag(&self) -> i64 {
        self.shares().map(|share| share.state()).map(|state| (state.end - state.machine.finished_to()).max(0)).sum()
    }

    pub fn status(&self) -> TriggerStatus {
        let (metrics, shut) = (&self.deliverer.metrics, self.shut.values().map(|shut| &shut.error));
        let denied = shut.filter(|error| error.kind == Kind::Denied).cloned();
        TriggerStatus {
            name: self.name().to_owned(),
            lag: self.lag(),
            delivered: metrics.delivered.get(),
            dead_lettered: metrics.dead_lettered.get(),
            failing: self.deliverer.failing(),
            held_back: self.deliverer.gate.held_back(),
            stoppages: self.stoppages().into_iter().chain(denied).map(|error| error.message).collect(),
        }
    }

    pub fn warn(&self, topic: &str, trouble: &dyn std::fmt::Display) {
        if let Some(left_out) = self.deliverer.throttle.admit(topic) {
            tracing::warn!(trigger = self.name(), left_out, "{trouble}");
        }
    }

    pub fn report(&self, topic: &str, trouble: &dyn std::fmt::Display) {
        if let Some(left_out) = self.deliverer.throttle.admit(topic) {
            tracing::error!(trigger = self.name(), left_out, "{trouble}");
        }
    }
}

/// Closes a deliverer's target once its last call has ended.
pub fn retire(deliverer: Arc<Deliverer>) {
    deliverer.context.runtime.clone().spawn(async move {
        while Arc::strong_count(&deliverer) > 1 {
            tokio::time::sleep(Duration::from_millis(100)).await;
        }
        deliverer.target.close().await;
    });
}
