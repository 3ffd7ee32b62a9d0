//! Records out to the topics of both clusters, with one account of what is acknowledged.
//!
//! Any failed write spoils the outlet until it is reconnected with new producers. A broker refuses a whole batch
//! without naming the record, so what follows to that topic is then put to the broker one record at a time, by a `Probe`.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{instance::instance_name, ledger::Ledger, probe::Probe};
use crate::{
    config::{Cluster, Guarantee, Side},
    kafka::{Delivery, Error, Kind, Member, Outgoing, Position, Producer, Promise, Received, Result, Topic, TopicInfo},
    record::Header,
    stop::Stop,
    topics::{Described, FRESH_FOR, TimestampLimits, Topics},
};

/// How long a write may stay unacknowledged while its writer waits for it.
pub const PATIENCE: Duration = Duration::from_secs(30);
/// How long a topic that failed for no fault of a record is left alone.
const REST: Duration = Duration::from_secs(3);
/// After a refusal that nothing foretold, this many more records are probed: the next one may not be far.
const WARY_FOR: usize = 256;

#[derive(Clone, Copy, PartialEq, Eq)]
pub struct TargetId(usize);

#[derive(Default)]
struct Target {
    side: Side,
    name: String,
    handle: Option<Topic>,
    info: TopicInfo,
    timestamps: Arc<TimestampLimits>,
    described_at: Option<Instant>,
    /// Whether its settings may be other than they were described.
    has_refused: bool,
    is_written: bool,
    /// This many records are still to be written one at a time.
    careful: usize,
    resting: Option<(Instant, Error)>,
}

impl Target {
    fn learn(&mut self, Described { at, info, timestamps }: Described) {
        (self.described_at, self.info, self.timestamps) = (Some(at), info, timestamps);
    }
}

/// The headers that go before a record's own.
#[derive(Clone, Copy)]
pub struct Inherited<'a> {
    pub headers: &'a [Header<'a>],
    /// Has exactly these headers, and nothing needs them after this write.
    pub movable_from: Option<&'a Received<'a>>,
}

impl Inherited<'_> {
    pub const NONE: Self = Self { headers: &[], movable_from: None };
}

pub struct Outlet {
    topics: Topics,
    targets: Vec<Target>,
    /// For the destination, and for the source if that is another cluster. Each is made when it is first needed.
    producers: [Option<Producer>; 2],
    probes: [Probe; 2],
    transactional_id: Option<String>,
    /// The number of records in the open transaction.
    transaction: Option<usize>,
    pub ledger: Ledger,
    /// The records and bytes that may be unacknowledged.
    window: (usize, usize),
    batch_bytes: usize,
    /// Set on a worker's own outlet, which never waits: its worker sends what needs care by the sidetrack.
    pub is_hasty: bool,
    /// Ends every wait, and lets nothing more be written.
    pub interrupt: Stop,
    needed_care: bool,
    failure: Option<Error>,
}

impl Outlet {
    pub fn new(topics: &Topics, name: &str) -> Self {
        let config = topics.config();
        let limit =
            |name| config.cluster(Side::Destination).property(name)?.parse().ok().filter(|limit: &usize| *limit > 0);
        let transactional_id = (config.guarantee == Guarantee::ExactlyOnce)
            .then(|| format!("{}.{}.{name}", config.group, instance_name(&config.state_dir.0)));
        Self {
            topics: topics.clone(),
            targets: Vec::new(),
            producers: [None, None],
            probes: [Side::Destination, Side::Source].map(|side| {
                Probe::new(config.cluster(side), transactional_id.as_ref().map(|id| format!("{id}-probe")))
            }),
            transactional_id,
            transaction: None,
            ledger: Ledger::default(),
            window: (
                limit("queue.buffering.max.messages").unwrap_or(10_000),
                limit("queue.buffering.max.kbytes").unwrap_or(32 << 10) << 10,
            ),
            batch_bytes: usize::MAX,
            is_hasty: false,
            interrupt: Stop::default(),
            needed_care: false,
            failure: None,
        }
    }

    pub fn is_transactional(&self) -> bool {
        self.transactional_id.is_some()
    }

    pub fn failure(&self) -> Option<&Error> {
        self.failure.as_ref()
    }

    pub fn is_full(&self) -> bool {
        let (records, bytes) = self.ledger.load();
        records >= self.window.0 || bytes >= self.window.1
    }

    /// Whether this much may be queued without a wait in between.
    pub fn takes_at_once(&self, bytes: usize) -> bool {
        bytes <= self.window.1.max(32 << 20)
    }

    pub fn target(&mut self, side: Side, name: &str) -> TargetId {
        let known = self.targets.iter().position(|target| target.side == side && target.name == name);
        TargetId(known.unwrap_or_else(|| {
            self.targets.push(Target { side, name: name.to_owned(), ..Target::default() });
            self.targets.len() - 1
        }))
    }

    pub fn name(&self, target: TargetId) -> &str {
        &self.targets[target.0].name
    }

    pub fn info(&self, target: TargetId) -> &TopicInfo {
        &self.targets[target.0].info
    }

    pub fn timestamps(&self, target: TargetId) -> &TimestampLimits {
        &self.targets[target.0].timestamps
    }

    pub fn is_over_limit(&self, target: TargetId, size: usize) -> bool {
        self.info(target).max_message_bytes.is_some_and(|limit| size > limit)
    }

    /// Whether any record has been probed, or written in parts, since the last call.
    pub fn take_needed_care(&mut self) -> bool {
        std::mem::take(&mut self.needed_care)
    }

    /// The topics that have been written since the last call, or the last failure.
    pub fn take_written(&mut self) -> Vec<(Side, String)> {
        let written =
            self.targets.iter_mut().filter_map(|target| std::mem::take(&mut target.is_written).then_some(target));
        written.map(|target| (target.side, target.name.clone())).collect()
    }

    /// Another outlet has written to this topic, so what failed there has passed.
    pub fn trust(&mut self, side: Side, name: &str) {
        let TargetId(index) = self.target(side, name);
        (self.targets[index].careful, self.targets[index].resting) = (0, None);
    }

    pub fn is_careful(&self, target: TargetId) -> bool {
        self.targets[target.0].careful > 0
    }

    /// Has the next record to this topic written alone, so that a refusal is known to be its own.
    pub fn take_care(&mut self, target: TargetId) {
        let careful = &mut self.targets[target.0].careful;
        *careful = (*careful).max(usize::from(!self.is_hasty));
    }

    fn slot(&self, side: Side) -> usize {
        usize::from(side == Side::Source && self.topics.config().destination.is_some())
    }

    /// Makes a topic ready for `send`. If that fails, the outlet is as good as before.
    #[inline]
    pub fn open(&mut self, target: TargetId) -> Result<()> {
        match (&self.failure, &self.targets[target.0].handle) {
            (Some(failure), _) => Err(failure.clone()),
            (None, Some(_)) => Ok(()),
            (None, None) => self.open_anew(target),
        }
    }

    /// As `open`. A hasty outlet leaves a topic that has failed to the sidetrack, which can wait for it.
    #[inline]
    pub fn open_unless_careful(&mut self, target: TargetId) -> Result<()> {
        if self.is_hasty && self.is_careful(target) { Ok(()) } else { self.open(target) }
    }

    fn open_anew(&mut self, id: TargetId) -> Result<()> {
        let Target { side, name, resting, careful, .. } = &self.targets[id.0];
        if let Some((_, error)) = resting.as_ref().filter(|(since, _)| since.elapsed() < REST) {
            return Err(error.clone());
        }
        // What was found at start will do until something fails, and saves asking a cluster that may be down by now.
        let known = self.topics.last_described(*side, name).filter(|_| resting.is_none() && *careful == 0);
        let (side, name) = (*side, name.clone());
        let described = known.map_or_else(|| self.topics.describe(side, &name), Ok);
        let opened = described.and_then(|described| Ok((described, self.producer(side)?.topic(&name)?)));
        let target = &mut self.targets[id.0];
        target.resting = opened.as_ref().err().map(|error| (Instant::now(), error.clone()));
        let (described, handle) = opened?;
        target.learn(described);
        target.handle = Some(handle);
        Ok(())
    }

    /// Asks for a topic's settings again unless they are fresh: someone may have mended them.
    pub fn describe_again(&mut self, target: TargetId) {
        let target = &mut self.targets[target.0];
        if target.described_at.is_none_or(|at| at.elapsed() > FRESH_FOR) {
            if let Ok(described) = self.topics.describe(target.side, &target.name) {
                target.learn(described);
            }
            target.described_at = Some(Instant::now());
        }
    }

    fn producer(&mut self, side: Side) -> Result<&Producer> {
        let slot = &mut self.producers[self.slot(side)];
        if slot.is_none() {
            let promise = self.transactional_id.as_deref().map_or(Promise::Gapless, Promise::Transactional);
            // A topic's limit applies to whole batches.
            self.batch_bytes = self.batch_bytes.min(self.topics.lowest_limit().saturating_sub(1024));
            *slot = Some(Producer::new(self.topics.admin(side).cluster(), promise, self.batch_bytes)?);
        }
        Ok(slot.as_ref().expect("it was just made"))
    }

    /// Queues a record of `size` bytes for an open target. A refusal is this record's own, and spoils nothing.
    pub fn send(
        &mut self,
        target: TargetId,
        record: &Outgoing<'_>,
        inherited: Inherited<'_>,
        size: usize,
    ) -> Result<()> {
        if !self.is_hasty {
            // A probe must not overtake what is queued, unless it is aborted anyway.
            let writes_at_once = self.is_careful(target) && !self.is_transactional();
            self.needed_care |= self.is_full();
            if writes_at_once || self.is_full() || self.interrupt.is_raised() {
                // A failure among earlier records must not pass for a refusal of this one.
                self.drain().map_err(|error| Error { kind: Kind::Purged, ..error })?;
            }
            if self.is_careful(target) {
                self.probe(target, record, inherited.headers, size)?;
            }
            self.targets[target.0].is_written = true;
            if writes_at_once {
                return Ok(());
            }
        }
        self.queue(target, record, inherited, size)
    }

    fn probe(&mut self, id: TargetId, record: &Outgoing<'_>, inherited: &[Header<'_>], size: usize) -> Result<()> {
        let (slot, was_foreseen) = (self.slot(self.targets[id.0].side), self.is_over_limit(id, size));
        let target = &mut self.targets[id.0];
        let answer = self.probes[slot].ask(&Outgoing { topic: &target.name, ..*record }, inherited, &self.interrupt);
        self.needed_care |= was_foreseen || answer.is_err();
        match &answer {
            Err(error) if matches!(error.kind, Kind::TooLarge | Kind::Refused) && !was_foreseen => {
                target.careful = target.careful.max(WARY_FOR)
            }
            Err(error) if !error.kind.is_refusal() => {
                (target.handle, target.resting) = (None, Some((Instant::now(), error.clone())))
            }
            _ => target.careful -= 1,
        }
        answer
    }

    fn queue(&mut self, id: TargetId, record: &Outgoing<'_>, inherited: Inherited<'_>, size: usize) -> Result<()> {
        self.begin()?;
        let target = &self.targets[id.0];
        let producer = self.producers[self.slot(target.side)].as_mut().expect("the target is open");
        let (topic, ticket) = (target.handle.as_ref().expect("the target is open"), self.ledger.ticket());
        let sent = match inherited.movable_from {
            Some(source) => producer.forward(topic, record, source, ticket),
            None => producer.send(topic, record, inherited.headers, ticket),
        };
        // Counted even if it failed, so that its batch never settles.
        self.ledger.add(size);
        self.transaction = self.transaction.map(|records| records + 1);
        sent.map_err(|error| {
            self.note_failure(Some(id), error.clone(), 0);
            if error.kind.is_refusal() { Error { kind: Kind::Purged, ..error } } else { error }
        })
    }

    fn begin(&mut self) -> Result<()> {
        if self.transaction.is_none() && self.is_transactional() {
            self.producer(Side::Destination)
                .and_then(Producer::begin)
                .inspect_err(|error| self.spoil(error.clone()))?;
            self.transaction = Some(0);
        }
        Ok(())
    }

    pub fn spoil(&mut self, error: Error) {
        if self.failure.as_ref().is_none_or(|known| known.kind == Kind::Purged && error.kind != Kind::Purged) {
            self.failure = Some(error);
        }
    }

    /// `later` counts the records that were written after the batch that failed.
    fn note_failure(&mut self, target: Option<TargetId>, error: Error, later: usize) {
        let to_repeat = self.transaction.unwrap_or(self.ledger.load().0).saturating_sub(later);
        if let Some(TargetId(index)) = target {
            let target = &mut self.targets[index];
            match error.kind {
                Kind::Purged => {}
                kind if kind.is_refusal() => {
                    let is_first = !std::mem::replace(&mut target.has_refused, true);
                    if is_first && kind == Kind::TooLarge && target.info.max_message_bytes.is_none() {
                        // With the limit unknown, it may be the batch that is too large.
                        self.batch_bytes = (self.batch_bytes / 4).max(self.batch_bytes.min(4096));
                    }
                    target.careful = target.careful.max(if self.is_hasty { 0 } else { to_repeat });
                }
                _ => (target.careful, target.resting) = (target.careful.max(1), Some((Instant::now(), error.clone()))),
            }
        }
        self.spoil(error);
    }

    /// Takes the acknowledgements that have come, waiting up to `wait` for the first.
    pub fn poll(&mut self, wait: Duration) {
        self.ledger.seal();
        let wait = if self.producers[1].is_some() { wait.min(Duration::from_millis(2)) } else { wait };
        let mut failures = Vec::new();
        for (slot, producer) in self.producers.iter().enumerate() {
            let Some(producer) = producer else { continue };
            producer.poll(wait, &mut |Delivery { ticket, records, failure }| match failure {
                None => self.ledger.acknowledge(ticket, records),
                Some(failure) => failures.push((slot, ticket, failure)),
            });
        }
        for (slot, ticket, (topic, error)) in failures {
            let target = self.targets.iter().position(|target| self.slot(target.side) == slot && target.name == topic);
            self.note_failure(target.map(TargetId), error, self.ledger.records_after(ticket));
        }
    }

    /// Waits until all is acknowledged, something fails, or `patience` ends. Says whether all is acknowledged.
    pub fn wait(&mut self, patience: Duration) -> bool {
        let started = Instant::now();
        self.poll(Duration::ZERO);
        if self.ledger.load().0 > 0 {
            self.producers.iter().flatten().for_each(Producer::hurry);
        }
        while self.ledger.load().0 > 0 && self.failure.is_none() && started.elapsed() < patience {
            if self.interrupt.is_raised() {
                break;
            }
            self.poll(Duration::from_millis(100));
        }
        self.ledger.load().0 == 0 && self.failure.is_none()
    }

    /// Waits until all is acknowledged. An error spoils the outlet.
    pub fn drain(&mut self) -> Result<()> {
        if self.wait(PATIENCE) && !self.interrupt.is_raised() {
            return Ok(());
        }
        if self.failure.is_none() {
            self.spoil(self.silence());
        }
        Err(self.root_failure())
    }

    /// What to say while writes stay unacknowledged.
    pub fn silence(&self) -> Error {
        silence(self.topics.admin(Side::Destination).cluster())
    }

    /// The failure that spoilt the outlet. Its report can come just after those of the records that it took along.
    pub fn root_failure(&mut self) -> Error {
        for _ in 0..5 {
            if self.failure.as_ref().is_some_and(|failure| failure.kind == Kind::Purged) {
                self.poll(Duration::from_millis(20));
            }
        }
        if self.transaction.is_some() && self.failure.as_ref().is_some_and(|failure| failure.kind == Kind::Purged) {
            self.ask_the_transaction();
        }
        self.failure.clone().unwrap_or_else(|| self.silence())
    }

    /// A topic that may not be written fails the whole transaction, which does not say which topic it was.
    fn ask_the_transaction(&mut self) {
        let Some(cause) = self.producers[0].as_ref().and_then(|producer| producer.transaction_failure(None)) else {
            return;
        };
        if cause.kind != Kind::Denied {
            self.failure = Some(Error { kind: Kind::Purged, ..cause });
            return;
        }
        self.targets.iter_mut().for_each(|target| target.careful = target.careful.max(1));
        self.spoil(cause);
    }

    /// Commits the open transaction, with these offsets. All has to be acknowledged. An error spoils the outlet.
    pub fn commit(&mut self, fence: Option<(&Member, &[Position])>) -> Result<()> {
        self.probes.iter_mut().for_each(Probe::abort);
        if fence.is_some() {
            self.begin()?;
        }
        let (Some(producer), Some(_)) = (&self.producers[0], self.transaction) else { return Ok(()) };
        let added = fence.map_or(Ok(()), |(member, positions)| producer.add_offsets(member, positions));
        added.and_then(|()| producer.commit()).inspect_err(|error| self.spoil(error.clone()))?;
        self.transaction = None;
        Ok(())
    }

    /// Discards all that has not settled or is in the open transaction, and the producers with it.
    pub fn abandon(&mut self) {
        if let (Some(producer), Some(_)) = (&self.producers[0], self.transaction.take()) {
            // If this fails, the next producer of this id, or the broker's time-out, aborts it.
            let _ = producer.abort();
        }
        self.probes.iter_mut().for_each(Probe::abort);
        self.targets.iter_mut().for_each(|target| (target.handle, target.is_written) = (None, false));
        self.producers = [None, None];
        self.ledger.clear();
    }

    /// Makes a spoilt outlet usable again. Once this succeeds, the fate of its last transaction is settled.
    pub fn reconnect(&mut self) -> Result<()> {
        for target in self.targets.iter_mut().filter(|target| target.has_refused) {
            // Its limit may have been lowered, and batches have to fit it.
            let _ = self.topics.ensure(target.side, &target.name);
            target.has_refused = false;
        }
        self.producer(Side::Destination)?;
        self.failure = None;
        Ok(())
    }
}

pub fn silence(cluster: &Cluster) -> Error {
    Error::other(format!("Kafka at {} does not acknowledge writes", cluster.brokers))
}

impl Drop for Outlet {
    fn drop(&mut self) {
        self.abandon();
    }
}
