//! The thread that reads the topic of identities for all workers of an instance.

use std::{
    sync::{Arc, mpsc},
    thread,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{Inbox, Loading};
use crate::{
    config::Side,
    kafka::{At, BEGINNING, Error, FetchPurpose, Fetcher, Partition, Polled, Position, Result, TopicId},
    policy::Dedupe,
    record::identity::Source,
    stop::Stop,
    telemetry::Throttle,
    topics::{StateStore, Topics, state_value},
};

const WAIT: Duration = Duration::from_millis(50);
const AFTER_FAILURE: Duration = Duration::from_millis(500);
/// For clocks that differ between instances, and writes that were slow.
const MARGIN_MS: i64 = 10 * 60 * 1000;

/// On the state topic. It spares a partition's next owner the reading of what has expired.
#[derive(Serialize, Deserialize)]
struct Oldest {
    format: u32,
    /// In milliseconds since the epoch.
    since: i64,
}

fn state_key(input: &Partition) -> String {
    format!("identities/{input}")
}

/// `since` is a table's `oldest`. It returns at once.
pub fn note_oldest(state: &StateStore, input: &Partition, since: i64) {
    state.write_later(state_key(input), state_value(&Oldest { format: 1, since }));
}

/// The thread ends when this is dropped.
pub struct IdentityReader {
    topics: Topics,
    requests: mpsc::Sender<Reading>,
}

struct Reading {
    input: Partition,
    loading: Loading,
    /// None until it has started, and after a failure.
    place: Option<Place>,
}

/// Where a reading is in the topic of identities.
struct Place {
    partition: i32,
    next: i64,
    /// The table is whole from here on.
    watermark: i64,
}

impl IdentityReader {
    pub fn start(topics: &Topics, topic: String, state: &StateStore, stop: &Stop) -> Result<Self> {
        let fetcher = Fetcher::new(topics.admin(Side::Destination).cluster(), FetchPurpose::Watch)?;
        let ((requests, queue), stop, state) = (mpsc::channel(), stop.clone(), state.clone());
        let reader = Background { topics: topics.clone(), state, topic, topic_id: None, fetcher, readings: Vec::new() };
        let spawned = thread::Builder::new().name("identities".into()).spawn(move || {
            let _guard = stop.on_panic("the reader of identities");
            reader.run(&queue);
        });
        spawned.map_err(|error| Error::other(format!("cannot start a thread: {error}")))?;
        Ok(Self { topics: topics.clone(), requests })
    }

    /// For a partition that is read from `start` on. It is followed until the inbox is dropped.
    pub fn load(&self, start: &Position, topic_id: Option<&TopicId>, dedupe: &Dedupe) -> Arc<Inbox> {
        let (Partition { topic, number }, topic_id) = (&start.partition, topic_id.map(TopicId::as_str));
        let source = Source { owner: self.topics.owner(), topic, partition: *number, topic_id };
        let (loading, inbox) = Loading::new(source, start.offset, dedupe);
        // If the thread has ended, its panic is stopping the service.
        let _ = self.requests.send(Reading { input: start.partition.clone(), loading, place: None });
        inbox
    }
}

struct Background {
    topics: Topics,
    state: StateStore,
    topic: String,
    topic_id: Option<TopicId>,
    fetcher: Fetcher,
    readings: Vec<Reading>,
}

impl Background {
    fn run(mut self, requests: &mpsc::Receiver<Reading>) {
        let (throttle, mut checked_metadata) = (Throttle::default(), 0);
        loop {
            match requests.try_recv() {
                Err(mpsc::TryRecvError::Disconnected) => return,
                first => self.readings.extend(first.into_iter().chain(requests.try_iter())),
            }
            self.drop_unwanted();
            let has_new_metadata =
                std::mem::replace(&mut checked_metadata, self.fetcher.metadata_count()) != checked_metadata;
            let checked = if has_new_metadata { self.check_topic_id() } else { Ok(()) };
            if let Err(error) = checked.and_then(|()| self.start_new()).and_then(|()| self.read(&throttle)) {
                if throttle.admit(&error.message).is_some() {
                    tracing::warn!("inputs with `dedupe` cannot read their identities: {error}");
                }
                self.readings.iter().for_each(|reading| reading.loading.report(&error));
                self.start_over();
                thread::sleep(AFTER_FAILURE);
            }
        }
    }

    fn places(&self, partition: i32) -> impl Iterator<Item = &Place> {
        self.readings.iter().flat_map(|reading| &reading.place).filter(move |place| place.partition == partition)
    }

    fn drop_unwanted(&mut self) {
        let gone: Vec<_> = self.readings.extract_if(.., |reading| !reading.loading.is_wanted()).collect();
        for Place { partition, .. } in gone.into_iter().filter_map(|reading| reading.place) {
            if self.places(partition).next().is_none() {
                self.fetcher.stop(&Partition::new(&self.topic, partition));
            }
        }
    }

    /// What has been read before does no harm when it is read again.
    fn start_over(&mut self) {
        self.fetcher.stop_all();
        self.readings.iter_mut().for_each(|reading| reading.place = None);
    }

    fn check_topic_id(&mut self) -> Result<()> {
        let Some(id) = self.topics.admin(Side::Destination).topic_id(&self.topic)? else { return Ok(()) };
        if self.topic_id.replace(id.clone()).is_some_and(|before| before != id) {
            tracing::warn!("{} was deleted: after a restart, resends of earlier events are routed", self.topic);
            self.start_over();
        }
        Ok(())
    }

    fn start_new(&mut self) -> Result<()> {
        if self.readings.iter().all(|reading| reading.place.is_some()) {
            return Ok(());
        }
        let count = self.topics.describe_anew(Side::Destination, &self.topic)?.info.partitions.max(1);
        let (admin, mut started) = (self.topics.admin(Side::Destination), Vec::new());
        let unplaced = || self.readings.iter().filter(|reading| reading.place.is_none());
        let partitions: Vec<_> = (0..count).map(|number| Partition::new(&self.topic, number)).collect();
        let watermarks = admin.offsets(&partitions, At::HighWatermark)?;
        let state = self.state.read()?;
        let oldest = unplaced().map(|reading| state.get::<Oldest>(&state_key(&reading.input)));
        let oldest = oldest.collect::<Result<Vec<_>>>()?;
        drop(state);
        for (reading, oldest) in self.readings.iter_mut().filter(|reading| reading.place.is_none()).zip(oldest) {
            let number = (reading.input.number % count) as usize;
            let from =
                oldest.map(|oldest| admin.offsets(&partitions[number..=number], At::Time(oldest.since - MARGIN_MS)));
            let next = from.transpose()?.map_or(BEGINNING, |offsets| offsets[0]);
            reading.place = Some(Place { partition: number as i32, next, watermark: watermarks[number] });
            started.push(&partitions[number]);
        }
        started.sort();
        started.dedup();
        started.into_iter().try_for_each(|partition| {
            let next = self.places(partition.number).map(|place| place.next).min().unwrap_or(BEGINNING);
            self.fetcher.start(&partition.at(next))
        })
    }

    fn read(&mut self, throttle: &Throttle) -> Result<()> {
        let mut wait = WAIT;
        for polled in std::iter::from_fn(|| self.fetcher.poll(std::mem::take(&mut wait))).take(256) {
            let (partition, next, received) = match &polled {
                Polled::Record(received) => (received.partition(), received.offset() + 1, Some(received)),
                Polled::End(end) => (end.partition.number, end.offset, None),
                Polled::Failed { error, .. } => return Err(error.clone()),
                Polled::Assigned(_) | Polled::Revoked { .. } => continue,
            };
            let headers = received.map(|received| received.headers()).unwrap_or_default();
            let stored = received.map(|received| received.record(&headers));
            for Reading { loading, place, .. } in &mut self.readings {
                let Some(place) = place.as_mut().filter(|place| place.partition == partition && place.next < next)
                else {
                    continue;
                };
                place.next = next;
                if let Some(stored) = stored.filter(|stored| !loading.follow(stored))
                    && throttle.admit("unreadable").is_some()
                {
                    tracing::warn!(
                        "the record at {} is damaged or of a later format, and is passed over",
                        stored.origin()
                    );
                }
            }
        }
        let is_whole = |place: &Place| place.next.max(0) >= place.watermark;
        let whole = self.readings.iter_mut().filter(|reading| reading.place.as_ref().is_some_and(is_whole));
        whole.for_each(|reading| reading.loading.finish());
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_frozen_note_of_the_oldest_identity_opens_and_its_key_is_made_as_it_was() {
        let frozen: serde_json::Value =
            serde_json::from_str(include_str!("../../tests/frozen/state-identities.v1.json")).unwrap();
        assert_eq!(frozen["key"], state_key(&Partition::new("orders", 2)));
        assert_eq!(Oldest::deserialize(&frozen["value"]).unwrap().since, 1_790_000_000_000);
    }
}
