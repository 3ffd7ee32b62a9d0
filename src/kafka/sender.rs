//! "Send these, and wait for the acknowledgements", for any number of threads and tasks at once.

use std::{
    collections::HashMap,
    sync::{Arc, Mutex, MutexGuard, mpsc},
    thread::{self, JoinHandle},
    time::Duration,
};

use super::{Delivery, Error, Inherited, Outgoing, Producer, Promise, Result, Ticket, Topic};
use crate::config::Cluster;

/// Unacknowledged bytes beyond which a call fails at once.
const MAX_BYTES: usize = 128 << 20;
/// Small enough for any topic in use, so that one caller's record is hardly ever refused for another's size.
const BATCH_BYTES: usize = 64 << 10;

/// Cheap to clone. It writes outside any transaction. After an error, some of a call's records may have been written.
#[derive(Clone)]
pub struct Sender(Arc<Running>);

struct Running {
    state: Arc<Mutex<Calls>>,
    reporter: Option<JoinHandle<()>>,
}

struct Calls {
    producer: Arc<Producer>,
    topics: HashMap<String, Topic>,
    open: HashMap<Ticket, Call>,
    last_ticket: Ticket,
    bytes: usize,
    closed: bool,
}

struct Call {
    unreported: usize,
    bytes: usize,
    result: Result<()>,
    answer: Box<dyn FnOnce(Result<()>) + Send>,
}

impl Sender {
    /// It does not block. A record that is not acknowledged within `timeout` fails.
    pub fn new(cluster: &Cluster, timeout: Duration) -> Result<Self> {
        let cluster = cluster.clone();
        let connect = move || Producer::new(&cluster, Promise::Within(timeout), BATCH_BYTES).map(Arc::new);
        let (topics, open) = Default::default();
        let state = Calls { producer: connect()?, topics, open, last_ticket: 0, bytes: 0, closed: false };
        let state = Arc::new(Mutex::new(state));
        let reporter = thread::Builder::new().name("sender".into()).spawn({
            let state = state.clone();
            move || report(&state, &connect)
        });
        let reporter = reporter.map_err(|error| Error::other(format!("cannot start a thread: {error}")))?;
        Ok(Self(Arc::new(Running { state, reporter: Some(reporter) })))
    }

    /// Queues the records at once, in order. The future borrows nothing.
    pub fn send(&self, records: &[Outgoing<'_>]) -> impl Future<Output = Result<()>> + Send + use<> {
        self.send_holding(records, ())
    }

    /// Like `send`, and keeps `held` for as long as librdkafka has a copy of the records, even if the future is dropped.
    pub fn send_holding<T: Send + 'static>(
        &self,
        records: &[Outgoing<'_>],
        held: T,
    ) -> impl Future<Output = Result<()>> + Send + use<T> {
        let (answer, answered) = tokio::sync::oneshot::channel();
        let answer = move |result| {
            drop(held);
            let _ = answer.send(result);
        };
        lock(&self.0.state).start(records, Box::new(answer));
        async { answered.await.unwrap_or_else(|_| Err(closed())) }
    }

    pub fn send_blocking(&self, records: &[Outgoing<'_>]) -> Result<()> {
        self.send_blocking_unless(&|| false, records)
    }

    /// `send_blocking`, which fails once `is_futile` says so. The records stay queued until the sender is dropped.
    pub fn send_blocking_unless(&self, is_futile: &dyn Fn() -> bool, records: &[Outgoing<'_>]) -> Result<()> {
        let (answer, answered) = mpsc::channel();
        lock(&self.0.state).start(records, Box::new(move |result| drop(answer.send(result))));
        loop {
            match answered.recv_timeout(Duration::from_millis(500)) {
                Err(mpsc::RecvTimeoutError::Timeout) if !is_futile() => {}
                Err(mpsc::RecvTimeoutError::Timeout) => {
                    return Err(Error::other("Kafka will not acknowledge the write"));
                }
                answer => return answer.unwrap_or_else(|_| Err(closed())),
            }
        }
    }
}

fn closed() -> Error {
    Error::other("the producer ended before Kafka acknowledged the write")
}

fn lock(state: &Mutex<Calls>) -> MutexGuard<'_, Calls> {
    state.lock().expect("no panic holds it")
}

fn report(state: &Mutex<Calls>, connect: &dyn Fn() -> Result<Arc<Producer>>) {
    while let Some(producer) = Some(lock(state)).filter(|calls| !calls.closed).map(|calls| calls.producer.clone()) {
        producer.poll(Duration::from_secs(1), &mut |delivery| lock(state).note(delivery));
        if producer.is_spent()
            && let Ok(fresh) = connect()
        {
            let mut calls = lock(state);
            calls.topics.clear();
            calls.open.clear();
            (calls.producer, calls.bytes) = (fresh, 0);
        }
    }
}

impl Calls {
    fn start(&mut self, records: &[Outgoing<'_>], answer: Box<dyn FnOnce(Result<()>) + Send>) {
        if self.bytes > MAX_BYTES {
            return answer(Err(Error::other("Kafka does not keep up with what is being written")));
        }
        self.last_ticket = self.last_ticket.wrapping_add(1);
        let mut call = Call { unreported: 0, bytes: 0, result: Ok(()), answer };
        call.result = records.iter().try_for_each(|record| {
            if !self.topics.contains_key(record.topic) {
                self.topics.insert(record.topic.to_owned(), self.producer.topic(record.topic)?);
            }
            self.producer.send(&self.topics[record.topic], record, Inherited::NONE, self.last_ticket)?;
            call.unreported += 1;
            call.bytes += record.size(&[]);
            Ok(())
        });
        if call.unreported == 0 {
            return (call.answer)(call.result);
        }
        self.bytes += call.bytes;
        self.open.insert(self.last_ticket, call);
    }

    fn note(&mut self, delivery: Delivery) {
        let Some(mut call) = self.open.remove(&delivery.ticket) else { return };
        call.unreported -= delivery.records;
        if let Some((_, error)) = delivery.failure {
            call.result = call.result.and(Err(error));
        }
        if call.unreported > 0 {
            self.open.insert(delivery.ticket, call);
        } else {
            self.bytes -= call.bytes;
            (call.answer)(call.result);
        }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let mut calls = lock(&self.state);
        calls.closed = true;
        calls.producer.wake();
        drop(calls);
        let _ = self.reporter.take().map(JoinHandle::join);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn what_a_call_holds_outlasts_its_future_while_the_records_are_queued() {
        let silent = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let cluster = Cluster { brokers: silent.local_addr().unwrap().to_string(), ..Cluster::default() };
        let sender = Sender::new(&cluster, Duration::from_secs(3600)).unwrap();
        let held = Arc::new(());
        drop(sender.send_holding(&[Outgoing::new("t", None, Some(b"x"))], held.clone()));
        assert_eq!(Arc::strong_count(&held), 2);
        drop(sender);
        assert_eq!(Arc::strong_count(&held), 1);
    }
}
