//! Reads one holding topic for the API, no more often than it has to.

use std::{
    sync::{Arc, Mutex},
    time::{Duration, Instant},
};

use axum::http::StatusCode;

use super::{
    filter::Filter,
    sample::Examined,
    scan::{Listed, MAX_QUEUES, Scan},
};
use crate::{
    backlog::Reading,
    config::Side,
    decision::SchemaIds,
    holding::{BlockedKey, Holding, HoldingTopic, Redecider},
    http::api::{Answer, ApiError, Call},
    kafka::{At, Range},
    topics::Topics,
};

/// A scan is reused for this long, or for five times as long as it took if that is more.
const MIN_REUSE: Duration = Duration::from_secs(2);
/// After that it is reused while the topic's offsets stay the same. Those of a topic that was made anew can do so too.
const MAX_REUSE: Duration = Duration::from_secs(300);
const MAX_EXAMINED: usize = 1000;

/// Its calls block, and its work queue makes them one at a time.
pub struct Scanner {
    shelf: HoldingTopic,
    /// Connected at the first request.
    topics: Mutex<Option<Topics>>,
    whole: Mutex<Option<Cached>>,
    /// For a filter whose entries the scan of the whole topic may have left out.
    filtered: Mutex<Option<Cached>>,
}

struct Cached {
    filter: Filter,
    /// Of the policy that the samples were decided under.
    generation: u64,
    offsets: Vec<Range>,
    scan: Answer<Arc<Scan>>,
    made_at: Instant,
    check_at: Instant,
}

impl Scanner {
    pub fn new(shelf: HoldingTopic) -> Self {
        Self { shelf, topics: Mutex::default(), whole: Mutex::default(), filtered: Mutex::default() }
    }

    /// A scan in which to apply `filter`. `is_complete` says whether one has all that the request lists.
    pub fn scan(&self, call: &Call, filter: &Filter, is_complete: fn(&Scan) -> bool) -> Answer<Arc<Scan>> {
        if !call.server.health.routing {
            let message = "this instance runs `semroute serve`, which reads no Kafka";
            let error = ApiError::new(StatusCode::NOT_FOUND, "not_routing", message);
            return Err(error.recover("Ask an instance of `semroute run`."));
        }
        if let Some(cause) = call.server.health.outage(self.shelf.place(&call.in_force.config).0) {
            return Err(self.unavailable(&cause));
        }
        let whole = self.cached(call, &self.whole, &Filter::default())?;
        if is_complete(&whole) || *filter == Filter::default() {
            Ok(whole)
        } else {
            self.cached(call, &self.filtered, filter)
        }
    }

    fn cached(&self, call: &Call, slot: &Mutex<Option<Cached>>, filter: &Filter) -> Answer<Arc<Scan>> {
        let (mut slot, start, generation) = (slot.lock().unwrap(), Instant::now(), call.in_force.generation);
        slot.take_if(|cached| cached.filter != *filter);
        if let Some(Cached { scan: Ok(scan), generation: decided_under, .. }) = &mut *slot
            && std::mem::replace(decided_under, generation) != generation
        {
            scan.examined.lock().unwrap().clear();
            // Other routes can change who waits for whom.
            slot.iter_mut().filter(|_| call.in_force.config.has_order()).for_each(|cached| cached.offsets.clear());
        }
        if let Some(cached) = slot.as_ref().filter(|cached| start < cached.check_at) {
            return cached.scan.clone();
        }
        let offsets = self.offsets(call);
        if let Some(Cached { scan: Ok(scan), offsets: before, made_at, check_at, .. }) = &mut *slot
            && offsets.as_ref().is_ok_and(|now| now == before)
            && made_at.elapsed() < MAX_REUSE
        {
            scan.confirm(call.now);
            *check_at = start + MIN_REUSE;
            return Ok(scan.clone());
        }
        *slot = None;
        let known = offsets.as_ref().cloned().unwrap_or_default();
        let scan = offsets.and_then(|_| {
            self.read(call, |holding, reading| Scan::read(holding, self.shelf, filter, reading, call.now))
        });
        let scan = scan.map(Arc::new).map_err(|error| self.unavailable(&format!("{error:#}")));
        let check_at = Instant::now() + if scan.is_ok() { MIN_REUSE.max(start.elapsed() * 5) } else { MIN_REUSE };
        let cached = Cached { filter: filter.clone(), generation, offsets: known, scan, made_at: start, check_at };
        slot.insert(cached).scan.clone()
    }

    /// One for each of these entries, in their order.
    pub fn samples<'s>(
        &self,
        call: &Call,
        scan: &Scan,
        entries: impl Iterator<Item = &'s Listed>,
    ) -> Answer<Vec<Examined>> {
        let places: Vec<_> = entries.map(|entry| (entry.partition, entry.offset)).collect();
        let mut examined = scan.examined.lock().unwrap();
        if examined.len() + places.len() > MAX_EXAMINED {
            examined.clear();
        }
        let is_due = |place: &(i32, i64)| examined.get(place).is_none_or(Examined::is_due_again);
        let due: Vec<_> = places.iter().copied().filter(is_due).collect();
        if !due.is_empty() {
            let read = self.open(call).and_then(|mut holding| {
                Ok(holding.read_at(&due, &mut |held| {
                    let redecider = Redecider::without_waiting(&call.in_force.schemas).with(SchemaIds::Foreseen);
                    examined.insert(
                        (held.partition, held.offset),
                        Examined::of(held, call.policy(), &redecider, &*scan.earlier),
                    );
                })?)
            });
            read.map_err(|error| self.unavailable(&format!("{error:#}")))?;
        }
        Ok(places.iter().map(|place| examined.get(place).cloned().unwrap_or_default()).collect())
    }

    pub fn longest_queues(&self, call: &Call, scan: &Scan) -> Answer<Arc<[BlockedKey]>> {
        let mut longest = scan.longest.lock().unwrap();
        if longest.is_none() && scan.blocked_keys > 0 {
            let queues = &scan.queues.longest()[..scan.blocked_keys.min(MAX_QUEUES)];
            let read = self.read(call, |holding, reading| Ok(BlockedKey::read(holding, queues, reading)?));
            *longest = Some(read.map_err(|error| self.unavailable(&format!("{error:#}")))?.into());
        }
        Ok(longest.clone().unwrap_or_default())
    }

    /// Opens the topic, with what it takes to tell its entries' keys.
    fn read<T>(
        &self,
        call: &Call,
        read: impl FnOnce(&mut Holding, Reading<'_>) -> anyhow::Result<T>,
    ) -> anyhow::Result<T> {
        let (topics, schemas) = (self.topics(call)?, Redecider::new(&call.in_force.schemas).with(SchemaIds::Foreseen));
        read(&mut self.open(call)?, Reading { owner: topics.owner(), policy: call.policy(), schemas: &schemas })
    }

    fn topics(&self, call: &Call) -> anyhow::Result<Topics> {
        let mut topics = self.topics.lock().unwrap();
        let connected = topics.take().map_or_else(|| Topics::connect(&call.server.context.config), Ok)?;
        Ok(topics.insert(connected).clone())
    }

    fn open(&self, call: &Call) -> anyhow::Result<Holding> {
        Ok(Holding::open(&self.topics(call)?, self.shelf)?)
    }

    /// They change with every entry that comes or goes. A redrive marks what it has served on the state topic.
    fn offsets(&self, call: &Call) -> anyhow::Result<Vec<Range>> {
        let topics = self.topics(call)?;
        let marks =
            (self.shelf == HoldingTopic::DeadLetter).then(|| (Side::Destination, topics.config().state_topic()));
        let mut offsets = Vec::new();
        for (side, topic) in [self.shelf.place(topics.config())].into_iter().chain(marks) {
            offsets.extend(topics.admin(side).ranges(&topic, At::Beginning, At::HighWatermark)?);
        }
        Ok(offsets)
    }

    fn unavailable(&self, cause: &str) -> ApiError {
        let topic = if self.shelf == HoldingTopic::Quarantine { "quarantine" } else { "dead letters" };
        ApiError::new(StatusCode::SERVICE_UNAVAILABLE, "kafka_unavailable", format!("cannot read the {topic}: {cause}"))
    }
}
