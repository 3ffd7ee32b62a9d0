//! Opening topics and sending records, and the driver that carries out the commands of the writer's machine.
//!
//! Any failed write ends the writer until it is reconnected with new producers. A broker refuses a whole batch without
//! naming the record, so what follows to that topic is then probed: put to the broker one record at a time.

use std::{mem::take, time::Duration};

use super::{
    Fence, Transport, Writer,
    machine::{Command, Event},
    output_topic::{Access, OutputTopic, TopicIndex},
};
use crate::{
    config::Side,
    kafka::{Delivery, Error, Inherited, Kind, Outgoing, Placement, Result, Ticket},
    record::Header,
    topics::FRESH_FOR,
};

impl<T: Transport> Writer<T> {
    #[inline]
    pub(super) fn tell(&mut self, event: Event) -> Option<Command> {
        self.machine.handle(event, || self.transport.now())
    }

    /// Gives the machine an event, and carries out its commands until it has no more.
    pub(super) fn drive(&mut self, event: Event, fence: Option<Fence<'_, T>>) {
        let mut next = self.tell(event);
        while let Some(command) = next {
            next = self.execute(command, fence).and_then(|answer| self.tell(answer));
        }
    }

    fn execute(&mut self, command: Command, fence: Option<Fence<'_, T>>) -> Option<Event> {
        let fence = fence.filter(|(_, positions)| !positions.is_empty());
        match command {
            Command::BeginTransaction => return self.transport.begin().err().map(Event::Failed),
            Command::Hurry => {
                self.poll(Duration::ZERO);
                if !self.machine.is_acknowledged() {
                    self.transport.hurry();
                }
            }
            Command::Poll => self.poll(Duration::from_millis(100)),
            Command::QueueAfterwards => {
                let queued = take(&mut self.afterwards).into_iter().try_for_each(|(side, record)| {
                    let placement = Placement::Following(record.partition);
                    self.send(side, &Outgoing { placement, ..Outgoing::of(&record.view()) })
                });
                return Some(
                    queued.map_or_else(Event::Failed, |()| Event::AfterwardsQueued { has_offsets: fence.is_some() }),
                );
            }
            Command::CommitTransaction { begins } => {
                return Some(self.commit_transaction(begins, fence).map_or_else(Event::Failed, |()| Event::Committed));
            }
            Command::DropProducers { aborts } => {
                self.transport.drop_producers(aborts);
                self.topics.iter_mut().for_each(OutputTopic::close);
                return None;
            }
        }
        Some(Event::Polled { is_interrupted: self.interrupt.is_raised() })
    }

    fn commit_transaction(&mut self, begins: bool, fence: Option<Fence<'_, T>>) -> Result<()> {
        if begins {
            self.transport.begin()?;
        }
        match fence {
            Some((generation, positions)) => self.transport.commit(Some((&generation()?, positions))),
            None => self.transport.commit(None),
        }
    }

    pub(super) fn index_of(&mut self, side: Side, name: &str) -> TopicIndex {
        let known = self.topics.iter().position(|topic| topic.side == side && topic.name == name);
        TopicIndex(known.unwrap_or_else(|| {
            self.topics.push(OutputTopic::new(side, name));
            self.topics.len() - 1
        }))
    }

    pub(super) fn topic(&self, index: TopicIndex) -> &OutputTopic {
        &self.topics[index.0]
    }

    /// Has the next record to this topic written alone, so that a refusal is known to be its own.
    pub(super) fn probe_next(&mut self, index: TopicIndex) {
        self.topics[index.0].probe_at_least(usize::from(self.may_wait));
    }

    /// Makes a topic ready for `send_to`. If that fails, the writer is as good as before.
    #[inline]
    pub(super) fn open(&mut self, index: TopicIndex) -> Result<()> {
        match (self.machine.failure(), &self.topic(index).access) {
            (Some(failure), _) => Err(failure.clone()),
            (None, Access::Open) => Ok(()),
            (None, _) => self.open_anew(index),
        }
    }

    /// As `open`. A writer that may not wait leaves a topic that has failed to the sidetrack, which may.
    #[inline]
    pub(super) fn open_unless_probed(&mut self, index: TopicIndex) -> Result<()> {
        if !self.may_wait && self.topic(index).needs_probing() { Ok(()) } else { self.open(index) }
    }

    fn open_anew(&mut self, index: TopicIndex) -> Result<()> {
        let (topic, transport) = (&mut self.topics[index.0], &mut self.transport);
        if let Some(error) = topic.recent_failure(transport.now()) {
            return Err(error.clone());
        }
        // What was found at start will do until something fails, and saves asking a cluster that may be down by now.
        let has_failed = matches!(topic.access, Access::Failed { .. }) || topic.needs_probing();
        let known = transport.last_described(topic.side, &topic.name).filter(|_| !has_failed);
        let described = known.map_or_else(|| transport.describe(topic.side, &topic.name), Ok);
        let opened = described.and_then(|described| transport.open(index, topic.side, &topic.name).map(|()| described));
        topic.access = match &opened {
            Ok(_) => Access::Open,
            Err(error) => Access::Failed { at: transport.now(), error: error.clone() },
        };
        opened.map(|described| topic.learn(described))
    }

    /// Asks for a topic's settings again unless they are fresh: someone may have mended them.
    pub(super) fn describe_again(&mut self, index: TopicIndex) {
        let (topic, transport) = (&mut self.topics[index.0], &mut self.transport);
        if topic.described_at.is_none_or(|at| transport.now() > at + FRESH_FOR) {
            if let Ok(described) = transport.describe(topic.side, &topic.name) {
                topic.learn(described);
            }
            topic.described_at = Some(transport.now());
        }
    }

    /// Queues a record of `size` bytes for an open topic. A refusal is this record's own, and does not end the writer.
    pub(super) fn send_to(
        &mut self,
        index: TopicIndex,
        record: &Outgoing<'_>,
        inherited: Inherited<'_>,
        size: usize,
    ) -> Result<()> {
        if self.may_wait {
            // A probe must not overtake what is queued, unless it is aborted anyway.
            let is_written_by_probe = self.topic(index).needs_probing() && !self.machine.is_transactional();
            self.probed_or_waited |= self.machine.is_full();
            if is_written_by_probe || self.machine.is_full() || self.interrupt.is_raised() {
                // A failure among earlier records must not pass for a refusal of this one.
                self.flush().map_err(|error| Error { kind: Kind::Purged, ..error })?;
            }
            if self.topic(index).needs_probing() {
                self.probe(index, record, inherited.headers, size)?;
            }
            self.topics[index.0].is_written = true;
            if is_written_by_probe {
                self.tell(Event::WrittenByProbe);
                return Ok(());
            }
        }
        let ticket = self.machine.ledger().ticket();
        if let Some(begin) = self.tell(Event::Queueing { bytes: size })
            && let Some(Event::Failed(error)) = self.execute(begin, None)
        {
            self.fail(error.clone());
            return Err(error);
        }
        self.transport.send(index, record, inherited, ticket).map_err(|error| {
            self.note_failure(Some(index), ticket, error.clone());
            if error.kind.is_refusal() { Error { kind: Kind::Purged, ..error } } else { error }
        })
    }

    fn probe(&mut self, index: TopicIndex, record: &Outgoing<'_>, inherited: &[Header<'_>], size: usize) -> Result<()> {
        let topic = &mut self.topics[index.0];
        let (record, was_foreseen) = (Outgoing { topic: &topic.name, ..*record }, topic.is_over_limit(size));
        let answer = self.transport.probe(topic.side, &record, inherited, &self.interrupt);
        topic.note_probe(answer.as_ref().err(), was_foreseen, self.transport.now());
        self.probed_or_waited |= was_foreseen || answer.is_err();
        answer
    }

    /// Takes the acknowledgements that have come, waiting up to `wait` for the first.
    pub fn poll(&mut self, wait: Duration) {
        self.tell(Event::Polling);
        let (now, mut failures) = (self.transport.now(), Vec::new());
        self.transport.poll(wait, &mut |Delivery { ticket, records, failure }, topic| match failure {
            None => drop(self.machine.handle(Event::Acknowledged { ticket, records }, || now)),
            Some((_, error)) => failures.push((topic, ticket, error)),
        });
        for (topic, ticket, error) in failures {
            self.note_failure(topic, ticket, error);
        }
        if let Some(spans) = self.spans.as_mut().filter(|_| !self.machine.is_transactional()) {
            spans.settle(self.machine.ledger().settled());
        }
    }

    fn note_failure(&mut self, index: Option<TopicIndex>, ticket: Ticket, error: Error) {
        if let Some(topic) = index.map(|index| &mut self.topics[index.0]) {
            match error.kind {
                Kind::Purged => {}
                kind if kind.is_refusal() => {
                    let is_first = !std::mem::replace(&mut topic.has_refused, true);
                    if is_first && kind == Kind::TooLarge && topic.info.max_message_bytes.is_none() {
                        // With the limit unknown, it may be the batch that is too large.
                        self.transport.shrink_batches();
                    }
                    topic.probe_at_least(if self.may_wait { self.machine.records_to_repeat(ticket) } else { 0 });
                }
                _ => {
                    topic.probe_at_least(1);
                    topic.access = Access::Failed { at: self.transport.now(), error: error.clone() };
                }
            }
        }
        self.fail(error);
    }

    /// The failure that has ended the writer. Its report can come just after those of the records that it took along.
    pub fn root_failure(&mut self) -> Error {
        let is_unexplained = |writer: &Self| writer.machine.failure().is_some_and(|error| error.kind == Kind::Purged);
        for _ in 0..5 {
            if is_unexplained(self) {
                self.poll(Duration::from_millis(20));
            }
        }
        let asks = self.machine.is_in_transaction() && is_unexplained(self);
        if let Some(mut cause) = asks.then(|| self.transport.transaction_failure()).flatten() {
            match cause.kind {
                // A topic that may not be written fails the whole transaction, which does not say which topic it was.
                Kind::Denied => self.topics.iter_mut().for_each(|topic| topic.probe_at_least(1)),
                _ => cause.kind = Kind::Purged,
            }
            self.tell(Event::Explained(cause));
        }
        self.machine.failure().unwrap_or(self.machine.unacknowledged_error()).clone()
    }
}
