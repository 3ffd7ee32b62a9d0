//! Writes what decisions call for, under either guarantee: for live routing, release, redrive and replay.
//!
//! `machine` has the states and touches nothing. `sending` joins it to a `transport`, and `outputs` and `entries` make
//! records of decisions.

mod entries;
mod identities;
mod instance;
mod ledger;
mod machine;
mod occasion;
mod output_topic;
mod outputs;
mod pace;
mod probe;
mod producers;
mod sending;
mod spans;
mod transport;
mod window;

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

pub use self::{
    entries::{entry_of, held_by},
    identities::{is_wholly_dead, remembered},
    ledger::BatchNumber,
    machine::WriterMachine,
    occasion::{Occasion, Refusal},
    output_topic::TopicIndex,
    producers::Producers,
    transport::Transport,
    window::Visit,
};
use self::{machine::Event, output_topic::OutputTopic, pace::Pace, spans::EventSpans};
use crate::{
    config::{Config, Guarantee, Side},
    decision::Decision,
    ids::Finding,
    kafka::{Error, Inherited, Outgoing, Position, Result},
    record::{
        OwnedRecord, Record,
        held::{Entry, Owner},
    },
    stop::Stop,
    store::InForce,
    topics::Topics,
};

/// A group's offsets, to be committed in the transaction, and how to learn the generation of the member that has read
/// them. Nothing is committed if that member has been replaced. It has no effect under at-least-once.
pub type Fence<'a, T> = (&'a dyn Fn() -> Result<<T as Transport>::Generation>, &'a [Position]);

/// One thread's writer. Write, then `commit`; `write_window` does both and deals with refusals.
///
/// After an error, call `recover` and write everything since the last commit again. If it was `commit` that failed,
/// other than with a refusal, it may have taken effect all the same: read back what counts before writing again.
pub struct Writer<T: Transport = Producers> {
    machine: WriterMachine,
    transport: T,
    topics: Vec<OutputTopic>,
    quarantine: TopicIndex,
    dead_letter: TopicIndex,
    /// None unless an input has `dedupe`.
    identities: Option<TopicIndex>,
    /// By the route's index. It is checked against the route's topic, which a reload can change.
    route_topics: Vec<Option<TopicIndex>>,
    owner: Arc<OwnerNames>,
    /// The text of `held_by` for one generation of the policy.
    held_by_text: Option<(u64, Arc<str>)>,
    afterwards: Vec<(Side, OwnedRecord)>,
    /// False for a worker's own writer: its worker sends what would need a wait by the sidetrack.
    may_wait: bool,
    /// Whether any record has been probed, or has had to wait for room.
    probed_or_waited: bool,
    pace: Option<Pace>,
    /// None unless traces are sent.
    spans: Option<EventSpans>,
    /// Ends every wait, and lets nothing more be written.
    pub interrupt: Stop,
}

/// Whose entries a writer's are.
struct OwnerNames {
    group: String,
    cluster: String,
}

impl OwnerNames {
    fn view(&self) -> Owner<'_> {
        Owner { group: &self.group, cluster: &self.cluster }
    }
}

impl Writer {
    /// `name` tells it from this process's other writers, such as `release`. Under exactly-once it blocks.
    pub fn new(topics: &Topics, name: &str) -> Result<Self> {
        let mut writer = Self::over(Producers::new(topics, name), topics.config(), topics.owner().cluster)?;
        writer.spans = EventSpans::new(name, &topics.config().group);
        Ok(writer)
    }
}

impl<T: Transport> Writer<T> {
    pub fn over(transport: T, config: &Config, source_cluster: &str) -> Result<Self> {
        let destination = config.cluster(Side::Destination);
        let limit = |name| destination.property(name)?.parse().ok().filter(|limit: &usize| *limit > 0);
        let in_flight_limit = (
            limit("queue.buffering.max.messages").unwrap_or(10_000),
            limit("queue.buffering.max.kbytes").unwrap_or(32 << 10) << 10,
        );
        let mut writer = Self {
            machine: WriterMachine::new(
                config.guarantee == Guarantee::ExactlyOnce,
                in_flight_limit,
                probe::unacknowledged_error(destination),
            ),
            transport,
            topics: vec![
                OutputTopic::new(config.quarantine.cluster, &config.quarantine_topic()),
                OutputTopic::new(config.dead_letter.cluster, &config.dead_letter_topic()),
            ],
            quarantine: TopicIndex(0),
            dead_letter: TopicIndex(1),
            identities: None,
            route_topics: Vec::new(),
            owner: Arc::new(OwnerNames { group: config.group.clone(), cluster: source_cluster.to_owned() }),
            held_by_text: None,
            afterwards: Vec::new(),
            may_wait: true,
            probed_or_waited: false,
            pace: None,
            spans: None,
            interrupt: Stop::default(),
        };
        writer.identities = config.identities_topic().map(|topic| writer.index_of(Side::Destination, &topic));
        writer.reconnect().map(|()| writer)
    }

    /// For a worker's own writer, which takes records by `write_if_plain` alone.
    pub fn never_waiting(mut self) -> Self {
        self.may_wait = false;
        self
    }

    pub fn machine(&self) -> &WriterMachine {
        &self.machine
    }

    pub fn now(&self) -> Instant {
        self.transport.now()
    }

    /// Writes the outputs of these decisions, and an entry for each that is quarantined or dead-lettered.
    /// This is for events that are released, redriven or replayed, so the outputs get a fresh timestamp.
    pub fn write(&mut self, in_force: &InForce, decisions: &[Decision<'_>]) -> Result<Vec<Refusal>> {
        self.write_decisions(Occasion::Later(in_force), decisions)
    }

    /// Writes the outputs alone, for a caller that deals with the entry itself. Refused ones are still dead-lettered.
    pub fn write_outputs(&mut self, decisions: &[Decision<'_>]) -> Result<Vec<Refusal>> {
        self.write_decisions(Occasion::LaterOutputsOnly, decisions)
    }

    /// Writes an entry to the quarantine if it has `held_by`, and else to the dead-letter topic.
    pub fn hold(&mut self, entry: &Entry<'_>) -> Result<()> {
        self.open(self.holding_topic(entry))?;
        self.send_entry(entry, None, None)
    }

    /// Dead-letters a record that has not been decided.
    pub fn dead_letter(&mut self, record: Record<'_>, finding: &Finding) -> Result<()> {
        self.hold(&Entry::new(self.owner.clone().view(), record, finding))
    }

    /// Writes a record that no decision has made.
    pub fn send(&mut self, side: Side, record: &Outgoing<'_>) -> Result<()> {
        let index = self.index_of(side, record.topic);
        self.open(index)?;
        self.send_to(index, record, Inherited::NONE, record.size(&[]))
    }

    /// Has `commit` write this record once all else is acknowledged, or in the same transaction: a tombstone,
    /// a rewritten entry (`Entry::to_record`) or a mark (`State::record`). It goes to its `topic` and `partition`.
    pub fn afterwards(&mut self, side: Side, record: OwnedRecord) {
        self.afterwards.push((side, record));
    }

    /// Waits until all is acknowledged, something fails, or the time is over.
    pub fn wait(&mut self, timeout: Duration) {
        self.drive(Event::Wait(timeout), None);
    }

    /// Waits until all is acknowledged. An error ends the writer.
    pub fn flush(&mut self) -> Result<()> {
        self.drive(Event::Flush, None);
        self.outcome()
    }

    /// Waits until all is acknowledged, and commits it with the fence's offsets. An error ends the writer. Under
    /// exactly-once, commit within some seconds of the first write, or the transaction times out.
    pub fn commit(&mut self, fence: Option<Fence<'_, T>>) -> Result<()> {
        self.drive(Event::Commit, fence);
        self.outcome().inspect(|()| self.spans.iter_mut().for_each(|spans| spans.settle(BatchNumber::MAX)))
    }

    fn outcome(&mut self) -> Result<()> {
        if self.machine.failure().is_some() { Err(self.root_failure()) } else { Ok(()) }
    }

    /// Ends the writer until it is reconnected.
    pub fn fail(&mut self, error: Error) {
        self.tell(Event::Failed(error));
    }

    /// Purges all that is unacknowledged or in the open transaction, and ends the writer until it is reconnected.
    pub fn discard(&mut self) {
        self.afterwards.clear();
        self.spans.iter_mut().for_each(EventSpans::forget);
        self.drive(Event::Discard, None);
    }

    /// Makes a writer usable again after `discard`. Once this succeeds, the fate of its last transaction is settled.
    pub fn reconnect(&mut self) -> Result<()> {
        for topic in self.topics.iter_mut().filter(|topic| topic.has_refused) {
            // Its limit may have been lowered, and batches have to fit the new one.
            let _ = self.transport.describe(topic.side, &topic.name);
            topic.has_refused = false;
        }
        self.transport.connect()?;
        self.tell(Event::Connected);
        Ok(())
    }

    pub fn recover(&mut self) -> Result<()> {
        self.discard();
        self.reconnect()
    }

    /// Whether any record has been probed, or has had to wait for room, since the last call.
    pub fn take_probed_or_waited(&mut self) -> bool {
        std::mem::take(&mut self.probed_or_waited)
    }

    /// The topics that have been written since the last call, or the last failure.
    pub fn take_written(&mut self) -> Vec<(Side, String)> {
        let written = self.topics.iter_mut().filter_map(|topic| std::mem::take(&mut topic.is_written).then_some(topic));
        written.map(|topic| (topic.side, topic.name.clone())).collect()
    }

    /// Another writer has written to this topic, so what failed there has passed.
    pub fn forget_failures_of(&mut self, side: Side, name: &str) {
        let TopicIndex(index) = self.index_of(side, name);
        self.topics[index].forget_failures();
    }
}

impl<T: Transport> Drop for Writer<T> {
    fn drop(&mut self) {
        self.discard();
    }
}
