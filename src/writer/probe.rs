//! Asks a broker whether it takes one record, through a producer that nothing else rests on.
//!
//! Under at-least-once, a record that is taken is thereby written. Under exactly-once the probe's transaction is always
//! aborted, so the record has yet to be written in the writer's own.

use std::time::{Duration, Instant};

use super::machine::ACK_TIMEOUT;
use crate::{
    config::Cluster,
    kafka::{Error, Inherited, Kind, Outgoing, Producer, Promise, Result},
    record::Header,
    stop::Stop,
};

pub struct Probe {
    cluster: Cluster,
    transactional_id: Option<String>,
    producer: Option<Producer>,
    is_in_transaction: bool,
}

impl Probe {
    /// It connects when it is first used.
    pub fn new(cluster: &Cluster, transactional_id: Option<String>) -> Self {
        Self { cluster: cluster.clone(), transactional_id, producer: None, is_in_transaction: false }
    }

    /// Waits for the broker's answer, or for `interrupt`. `record.topic` names the topic.
    pub fn ask(&mut self, record: &Outgoing<'_>, inherited: &[Header<'_>], interrupt: &Stop) -> Result<()> {
        let answer = self.send_and_wait(record, inherited, interrupt);
        if let Err(error) = &answer {
            self.abort();
            // The producer remembers that a topic was missing or forbidden, and may still have the record. A
            // transactional one would leave a gap in its sequence numbers after a refusal.
            if !error.kind.is_refusal() || self.transactional_id.is_some() {
                self.producer = None;
            }
        }
        answer
    }

    fn send_and_wait(&mut self, record: &Outgoing<'_>, inherited: &[Header<'_>], interrupt: &Stop) -> Result<()> {
        let promise = self.transactional_id.as_deref().map_or(Promise::OneByOne, Promise::Transactional);
        let producer = match &mut self.producer {
            Some(producer) => producer,
            none => none.insert(Producer::new(&self.cluster, promise, 1)?),
        };
        if self.transactional_id.is_some() && !self.is_in_transaction {
            producer.begin()?;
            self.is_in_transaction = true;
        }
        producer.send(&producer.topic(record.topic)?, record, Inherited::copied(inherited), 0)?;
        let (started, mut answer) = (Instant::now(), None);
        while answer.is_none() && started.elapsed() < ACK_TIMEOUT && !interrupt.is_raised() {
            producer.poll(Duration::from_millis(100), &mut |delivery| answer = Some(delivery.failure));
        }
        match answer.ok_or_else(|| unacknowledged_error(&self.cluster))? {
            None => Ok(()),
            Some((_, error)) if error.kind == Kind::Purged && self.is_in_transaction => {
                let cause = producer.transaction_failure(Some(record.topic)).unwrap_or(error);
                Err(if cause.kind == Kind::Purged { Error::other(cause.message) } else { cause })
            }
            Some((_, error)) => Err(error),
        }
    }

    /// Ends the open transaction, which would hold back the topics' readers.
    pub fn abort(&mut self) {
        if std::mem::take(&mut self.is_in_transaction) {
            self.producer.take_if(|producer| producer.abort().is_err());
        }
    }
}

/// What to say while writes stay unacknowledged.
pub fn unacknowledged_error(cluster: &Cluster) -> Error {
    Error::other(format!("Kafka at {} does not acknowledge writes", cluster.brokers))
}
