//! One fetch for each question, however many workers ask it.

use std::{
    collections::HashSet,
    sync::{
        Arc, Condvar, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use anyhow::Context as _;
use tokio::runtime::Handle;

use super::{answers::Answers, document::Refusal, registry::Registry};
use crate::{
    config::Config,
    decision::{self, Decisions, Options},
    pacing::RateLimit,
    policy::Policy,
    record::Record,
    schema::{Answer, Question, SchemaRef, SchemaSource},
    telemetry::{Part, schemas::SchemaMetrics},
};

/// Fetches that find nothing start this far apart, after a burst of a hundred.
const FRUITLESS_GAP: Duration = Duration::from_millis(50);
const FRUITLESS_BURST: Duration = FRUITLESS_GAP.saturating_mul(100);
/// How long a failed fetch is told of, unless another succeeds. Whatever still needs the schema asks sooner.
const FAILURE_TOLD: Duration = Duration::from_secs(20);

/// How long the events of a partition wait for one route's schema to be registered, before that route's are held.
const A_MOMENT: Duration = Duration::from_secs(3);

/// Cheap to clone, and shared by all threads.
#[derive(Clone)]
pub struct SchemaCache(Arc<Shared>);

struct Shared {
    /// In the order of `schema::Registries`.
    sources: Vec<Source>,
    answers: Arc<Answers>,
    fetching: Mutex<HashSet<SchemaRef>>,
    fetched: Condvar,
    recoveries: Arc<AtomicU64>,
    runtime: Handle,
}

struct Source {
    registry: Registry,
    metrics: SchemaMetrics,
    /// Every remote fetch is charged, and one that finds something is refunded.
    rate_limit: Mutex<RateLimit>,
    /// After a slow failure, so that a command waits for one time-out and not for one with each route's schema.
    silent_until: Mutex<Option<Instant>>,
}

impl SchemaSource for SchemaCache {
    fn answer(&self, wanted: &SchemaRef) -> Option<Answer> {
        self.cached(wanted).inspect(|_| self.0.sources[wanted.registry].metrics.hits.inc())
    }
}

impl SchemaCache {
    /// Fetches run on `runtime`.
    pub fn new(config: &Config, runtime: Handle) -> anyhow::Result<Self> {
        Self::with(config, runtime, Arc::new(Answers::new()), Arc::default())
    }

    /// The cache for `config`, where this one is for `before`. What it knows is kept if only the ways to log in differ.
    pub fn succeed(&self, before: &Config, config: &Config) -> anyhow::Result<Self> {
        if before.schema_registries == config.schema_registries {
            return Ok(self.clone());
        }
        let places = |config: &Config| {
            let mut registries = config.schema_registries.clone();
            registries.values_mut().for_each(|one| (one.auth, one.tls, one.timeout) = Default::default());
            registries
        };
        let answers = if places(before) == places(config) { self.0.answers.clone() } else { Arc::new(Answers::new()) };
        Self::with(config, self.0.runtime.clone(), answers, self.0.recoveries.clone())
    }

    pub fn is(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }

    fn with(
        config: &Config,
        runtime: Handle,
        answers: Arc<Answers>,
        recoveries: Arc<AtomicU64>,
    ) -> anyhow::Result<Self> {
        let mut sources = Vec::new();
        for (name, registry) in &config.schema_registries {
            let registry =
                Registry::new(name, registry).with_context(|| format!("cannot use the schema registry {name}"))?;
            let rate_limit = Mutex::new(RateLimit::new(FRUITLESS_BURST, Instant::now()));
            sources.push(Source {
                registry,
                metrics: SchemaMetrics::of(name),
                rate_limit,
                silent_until: Mutex::default(),
            });
        }
        let (fetching, fetched) = Default::default();
        Ok(Self(Arc::new(Shared { sources, answers, fetching, fetched, recoveries, runtime })))
    }

    /// How often a route's schema has got an id after it had none, which ends the cause of what that route holds.
    pub fn recoveries(&self) -> u64 {
        self.0.recoveries.load(Ordering::Acquire)
    }

    /// An answer that is due to be refreshed is still given.
    #[inline]
    pub fn cached(&self, wanted: &SchemaRef) -> Option<Answer> {
        let hit = self.0.answers.get(wanted)?;
        if hit.refresh {
            self.start(wanted, &mut lock(&self.0.fetching));
        }
        Some(hit.answer)
    }

    /// Starts the fetch, unless it is under way, and returns at once. Once it ends, deciding again finds the schema,
    /// its absence, or for a short while `schema_registry_unavailable`.
    pub fn request(&self, wanted: &SchemaRef) {
        let mut fetching = lock(&self.0.fetching);
        if !self.0.answers.has(wanted) && self.start(wanted, &mut fetching) {
            self.0.sources[wanted.registry].metrics.misses.inc();
        }
    }

    /// Waits up to `timeout` for the fetch to end, and says whether it has. Not for a tokio worker thread.
    pub fn wait(&self, wanted: &SchemaRef, timeout: Duration) -> bool {
        let waited = self.0.fetched.wait_timeout_while(lock(&self.0.fetching), timeout, |all| all.contains(wanted));
        !waited.unwrap_or_else(PoisonError::into_inner).0.contains(wanted)
    }

    /// Decides, blocking for each fetch that it needs: for everything off the hot path. Not for a tokio worker thread.
    pub fn decide<'a>(&self, policy: &'a Policy, record: &Record<'a>, options: &Options<'_>) -> Decisions<'a> {
        // Starting over after each fetch would never end where one failure lapses before the next fetch has failed.
        decision::decide(policy, &self.blocking(), record, options)
            .unwrap_or_else(|wanted| unreachable!("{wanted} was waited for"))
    }

    /// Blocks until there is an answer. Not for a tokio worker thread.
    pub fn ask(&self, wanted: &SchemaRef) -> Answer {
        loop {
            match self.answer(wanted) {
                Some(answer) => return answer,
                None => self.fetch(wanted),
            }
        }
    }

    /// A source that always has an answer, since it waits for each as `ask` does.
    pub fn blocking(&self) -> impl SchemaSource {
        struct Blocking<'a>(&'a SchemaCache);
        impl SchemaSource for Blocking<'_> {
            fn answer(&self, wanted: &SchemaRef) -> Option<Answer> {
                Some(self.0.ask(wanted))
            }
        }
        Blocking(self)
    }

    /// Returns once there is an answer.
    pub async fn fetched(&self, wanted: SchemaRef) {
        self.request(&wanted);
        // Each of a trigger's events may be waiting, and none is to hold a thread for that.
        while lock(&self.0.fetching).contains(&wanted) {
            tokio::time::sleep(Duration::from_millis(20)).await;
        }
    }

    fn fetch(&self, wanted: &SchemaRef) {
        self.request(wanted);
        while !self.wait(wanted, Duration::from_secs(60)) {}
    }

    pub(super) fn registries(&self) -> impl Iterator<Item = &Registry> {
        self.0.sources.iter().map(|source| &source.registry)
    }

    fn start(&self, wanted: &SchemaRef, fetching: &mut HashSet<SchemaRef>) -> bool {
        let is_new = fetching.insert(wanted.clone());
        if is_new {
            let (shared, wanted) = (self.0.clone(), wanted.clone());
            self.0.runtime.spawn(async move {
                let mut fetch = Fetch { shared, wanted, answer: None };
                fetch.answer = Some(fetch.shared.fetch(&fetch.wanted).await);
                drop(fetch);
            });
        }
        is_new
    }
}

impl Shared {
    async fn fetch(&self, wanted: &SchemaRef) -> Answer {
        let source = &self.sources[wanted.registry];
        // The config bounds how many of these there are, so they take no part in the limit that guards against events.
        let (Question::Registration(_) | Question::Prospect(_)) = wanted.question else {
            return source.fetch(wanted).await;
        };
        let silence =
            |why: &str| Answer::Unavailable(source.registry.explain(wanted, Refusal::Unavailable(why.into())).into());
        if lock(&source.silent_until).is_some_and(|until| Instant::now() < until) {
            return silence("it has just left another request unanswered");
        }
        let mut answer = std::pin::pin!(source.registry.answer(&wanted.question));
        if let Ok(answer) = tokio::time::timeout(A_MOMENT, &mut answer).await {
            return answer;
        }
        if !self.answers.has(wanted) {
            self.answers.put(wanted, silence(&format!("it has been silent for {} s", A_MOMENT.as_secs())));
        }
        let answer = answer.await;
        if let Answer::Unavailable(_) = answer {
            *lock(&source.silent_until) = Some(Instant::now() + A_MOMENT);
        }
        answer
    }
}

/// Dropping it files the answer, so that even a fetch that is cut short wakes those who wait.
struct Fetch {
    shared: Arc<Shared>,
    wanted: SchemaRef,
    answer: Option<Answer>,
}

impl Drop for Fetch {
    fn drop(&mut self) {
        let cut_short = || Answer::Unavailable(format!("the fetch of {} was cut short", self.wanted).into());
        let answer = self.answer.take().unwrap_or_else(cut_short);
        let mut fetching = lock(&self.shared.fetching);
        let recovers = matches!(answer, Answer::Registered(_)) && self.shared.answers.lacks_an_id(&self.wanted);
        self.shared.answers.put(&self.wanted, answer);
        self.shared.recoveries.fetch_add(recovers.into(), Ordering::Release);
        fetching.remove(&self.wanted);
        self.shared.fetched.notify_all();
    }
}

impl Source {
    async fn fetch(&self, wanted: &SchemaRef) -> Answer {
        let cost = if self.registry.is_remote() { FRUITLESS_GAP } else { Duration::ZERO };
        let delay = {
            let (mut rate_limit, now) = (lock(&self.rate_limit), Instant::now());
            rate_limit.charge(cost, now);
            rate_limit.delay(now)
        };
        if let Some(delay) = delay {
            tokio::time::sleep(delay).await;
        }
        let started = Instant::now();
        let answer = self.registry.answer(&wanted.question).await;
        match (&answer, Part::SchemaFetch(self.registry.name.clone())) {
            (Answer::Unavailable(cause), fetching) => fetching.report_for(FAILURE_TOLD, cause),
            (_, fetching) => fetching.clear(),
        }
        let histogram = match answer {
            Answer::Missing(_) => &self.metrics.missing,
            Answer::Unavailable(_) => &self.metrics.unavailable,
            _ => {
                lock(&self.rate_limit).refund(cost);
                &self.metrics.found
            }
        };
        histogram.observe(started.elapsed().as_secs_f64());
        answer
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
