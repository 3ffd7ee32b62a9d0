//! All that a writer asks of Kafka and the clock. `Producers` answers with librdkafka, and the simulator with its model.

use std::time::{Duration, Instant};

use super::output_topic::TopicIndex;
use crate::{
    config::Side,
    kafka::{Delivery, Error, Inherited, Outgoing, Position, Result, Ticket},
    record::Header,
    stop::Stop,
    topics::Described,
};

pub trait Transport {
    /// A consumer's place in its group, by which the broker fences a transaction.
    type Generation;

    fn now(&self) -> Instant;

    /// As `Topics::describe`.
    fn describe(&mut self, side: Side, topic: &str) -> Result<Described>;

    /// As `Topics::last_described`.
    fn last_described(&self, side: Side, topic: &str) -> Option<Described>;

    /// Makes the producer, unless there is one. That settles the last transaction of its predecessor.
    fn connect(&mut self) -> Result<()>;

    /// Makes a topic ready for `send`, until the producers are dropped.
    fn open(&mut self, index: TopicIndex, side: Side, topic: &str) -> Result<()>;

    fn send(&mut self, to: TopicIndex, record: &Outgoing<'_>, inherited: Inherited<'_>, ticket: Ticket) -> Result<()>;

    /// Puts one record to the broker alone, and waits for the answer or for `interrupt`. Under at-least-once, a record
    /// that is taken is thereby written. Under exactly-once it is aborted, and has yet to be sent.
    fn probe(&mut self, side: Side, record: &Outgoing<'_>, inherited: &[Header<'_>], interrupt: &Stop) -> Result<()>;

    /// Reports what has been acknowledged or has failed, waiting up to `wait` for the first. A failure has its topic.
    fn poll(&mut self, wait: Duration, report: &mut dyn FnMut(Delivery, Option<TopicIndex>));

    /// Sends what is queued without waiting for `linger.ms`.
    fn hurry(&mut self);

    /// Has later producers make smaller batches.
    fn shrink_batches(&mut self);

    fn begin(&mut self) -> Result<()>;

    /// After an error the transaction may have been committed or not.
    fn commit(&mut self, offsets: Option<(&Self::Generation, &[Position])>) -> Result<()>;

    /// Why the open transaction has failed, if it has.
    fn transaction_failure(&self) -> Option<Error>;

    /// Purges all that is queued. With `aborts`, readers need not wait for the open transaction to time out.
    fn drop_producers(&mut self, aborts: bool);
}
