//! A writer's librdkafka producers: one for each cluster, and a probe beside each.

use std::time::{Duration, Instant};

use super::{Transport, instance::instance_name, output_topic::TopicIndex, probe::Probe};
use crate::{
    config::{Guarantee, Side},
    kafka::{Delivery, Error, Generation, Inherited, Outgoing, Position, Producer, Promise, Result, Ticket, Topic},
    record::Header,
    stop::Stop,
    topics::{Described, Topics},
};

pub struct Producers {
    topics: Topics,
    /// By `TopicIndex`.
    open: Vec<Option<OpenTopic>>,
    /// For the destination, and for the source if that is another cluster. Each is made when it is first needed.
    producers: [Option<Producer>; 2],
    probes: [Probe; 2],
    transactional_id: Option<String>,
    batch_bytes: usize,
}

struct OpenTopic {
    /// The place of its producer.
    slot: usize,
    name: String,
    handle: Topic,
}

impl Producers {
    pub fn new(topics: &Topics, name: &str) -> Self {
        let config = topics.config();
        let transactional_id = (config.guarantee == Guarantee::ExactlyOnce)
            .then(|| format!("{}.{}.{name}", config.group, instance_name(&config.state_dir.0)));
        let probe = |side| Probe::new(config.cluster(side), transactional_id.as_ref().map(|id| format!("{id}-probe")));
        Self {
            topics: topics.clone(),
            open: Vec::new(),
            producers: [None, None],
            probes: [Side::Destination, Side::Source].map(probe),
            transactional_id,
            batch_bytes: usize::MAX,
        }
    }

    fn slot(&self, side: Side) -> usize {
        usize::from(side == Side::Source && self.topics.config().destination.is_some())
    }

    fn producer(&mut self, side: Side) -> Result<&Producer> {
        match &mut self.producers[self.slot(side)] {
            Some(producer) => Ok(producer),
            none => {
                let promise = self.transactional_id.as_deref().map_or(Promise::Gapless, Promise::Transactional);
                // A topic's limit applies to whole batches.
                self.batch_bytes = self.batch_bytes.min(self.topics.lowest_limit().saturating_sub(1024));
                Ok(none.insert(Producer::new(self.topics.admin(side).cluster(), promise, self.batch_bytes)?))
            }
        }
    }
}

impl Transport for Producers {
    type Generation = Generation;

    fn now(&self) -> Instant {
        Instant::now()
    }

    fn describe(&mut self, side: Side, topic: &str) -> Result<Described> {
        self.topics.describe(side, topic)
    }

    fn last_described(&self, side: Side, topic: &str) -> Option<Described> {
        self.topics.last_described(side, topic)
    }

    fn connect(&mut self) -> Result<()> {
        self.producer(Side::Destination).map(drop)
    }

    fn open(&mut self, TopicIndex(index): TopicIndex, side: Side, topic: &str) -> Result<()> {
        let handle = self.producer(side)?.topic(topic)?;
        self.open.resize_with(self.open.len().max(index + 1), || None);
        self.open[index] = Some(OpenTopic { slot: self.slot(side), name: topic.to_owned(), handle });
        Ok(())
    }

    #[inline]
    fn send(&mut self, to: TopicIndex, record: &Outgoing<'_>, inherited: Inherited<'_>, ticket: Ticket) -> Result<()> {
        let topic = self.open[to.0].as_ref().expect("the topic is open");
        let producer = self.producers[topic.slot].as_ref().expect("an open topic has its producer");
        producer.send(&topic.handle, record, inherited, ticket)
    }

    fn probe(&mut self, side: Side, record: &Outgoing<'_>, inherited: &[Header<'_>], interrupt: &Stop) -> Result<()> {
        self.probes[self.slot(side)].ask(record, inherited, interrupt)
    }

    fn poll(&mut self, wait: Duration, report: &mut dyn FnMut(Delivery, Option<TopicIndex>)) {
        let wait = if self.producers[1].is_some() { wait.min(Duration::from_millis(2)) } else { wait };
        for (slot, producer) in self.producers.iter().enumerate() {
            let Some(producer) = producer else { continue };
            producer.poll(wait, &mut |delivery| {
                let index_of = |(name, _): &(String, Error)| {
                    let is_named = |open: &OpenTopic| open.slot == slot && open.name == *name;
                    self.open.iter().position(|open| open.as_ref().is_some_and(is_named))
                };
                let topic = delivery.failure.as_ref().and_then(index_of).map(TopicIndex);
                report(delivery, topic)
            });
        }
    }

    fn hurry(&mut self) {
        self.producers.iter().flatten().for_each(Producer::hurry);
    }

    fn shrink_batches(&mut self) {
        self.batch_bytes = (self.batch_bytes / 4).max(self.batch_bytes.min(4096));
    }

    fn begin(&mut self) -> Result<()> {
        self.producer(Side::Destination)?.begin()
    }

    fn commit(&mut self, offsets: Option<(&Generation, &[Position])>) -> Result<()> {
        self.probes.iter_mut().for_each(Probe::abort);
        let producer = self.producer(Side::Destination)?;
        offsets.map_or(Ok(()), |(generation, positions)| producer.add_offsets(generation, positions))?;
        producer.commit()
    }

    fn transaction_failure(&self) -> Option<Error> {
        self.producers[0].as_ref()?.transaction_failure(None)
    }

    fn drop_producers(&mut self, aborts: bool) {
        if let Some(producer) = self.producers[0].as_ref().filter(|_| aborts) {
            // If this fails, the next producer of this id, or the broker's time-out, aborts the transaction.
            let _ = producer.abort();
        }
        self.probes.iter_mut().for_each(Probe::abort);
        self.open.clear();
        self.producers = [None, None];
    }
}
