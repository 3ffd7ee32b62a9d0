//! Taking on partitions, handing them over, and going back after a failure.

use std::time::{Duration, Instant};

use super::{Lane, Worker};
use crate::{
    kafka,
    kafka::{END, Error, Kind, Partition, Position},
    offsets::{BookmarkSchedule, Obstacle},
    telemetry::routing::METRICS,
};

/// Failed writes with no progress since.
pub struct Outage {
    pub error: Error,
    pub since: Instant,
    failures: u32,
    /// When to reconnect. None once that is done.
    retry_at: Option<Instant>,
}

impl Outage {
    /// One failure is common: a rebalance aborts a transaction, or a topic refuses a record.
    pub fn is_lasting(&self) -> bool {
        self.failures > 1 && self.retry_at.is_some()
    }

    pub fn is_over(&self) -> bool {
        self.retry_at.is_none()
    }
}

impl Worker<'_> {
    pub(super) fn take_on(&mut self, partitions: Vec<Partition>) -> anyhow::Result<()> {
        let known_offsets = loop {
            match self.known_offsets(&partitions) {
                Ok(known_offsets) => break known_offsets,
                Err(error) if error.kind == Kind::Denied && self.shared.goal.is_some() => return Err(error.into()),
                Err(error) if self.consumer.ending().is_some() => return Err(error.into()),
                Err(error) if self.shared.throttle.admit("positions").is_some() => tracing::warn!("{error}"),
                Err(_) => {}
            }
            if self.shared.is_over() {
                return Ok(());
            }
            std::thread::sleep(Duration::from_millis(200));
        };
        let positions =
            partitions.iter().zip(&known_offsets).map(|(one, known)| one.at(known.next_offset().unwrap_or(END)));
        self.consumer.assign(&positions.collect::<Vec<_>>())?;
        self.lanes.retain(|lane| !partitions.contains(&lane.partition));
        for (partition, known) in partitions.iter().zip(known_offsets) {
            let end = self.shared.goal.as_ref().map_or(i64::MAX, |goal| goal.end_of(partition));
            let (next, bookmarks) =
                (known.next_offset(), BookmarkSchedule::new(known.committed.as_ref(), Instant::now()));
            self.consumer.stamp(partition, known.topic_id.as_ref());
            self.lanes.push(Lane::new(partition.clone(), known.topic_id, bookmarks, next.unwrap_or(END), end));
            if let Err(obstacle) = next {
                self.halt_lane(self.lanes.len() - 1, obstacle);
            }
        }
        self.lanes.sort_by(|a, b| a.partition.cmp(&b.partition));
        if self.writer.outlet().failure().is_some() || self.writer.outlet().is_full() {
            self.lanes.iter_mut().for_each(|lane| lane.pause(self.consumer));
        }
        self.log_change("took on", &partitions);
        Ok(())
    }

    pub(super) fn hand_over(&mut self, partitions: &[Partition], lost: bool) -> anyhow::Result<()> {
        if !lost {
            self.wind_up(partitions);
        }
        self.let_go(partitions, || Error::other("the group gives this worker's partitions to others"));
        self.consumer.unassign(partitions)?;
        self.log_change(if lost { "lost" } else { "handed over" }, partitions);
        Ok(())
    }

    /// Purges what is still queued of these partitions: it would land after what their next owner writes.
    pub(super) fn let_go(&mut self, partitions: &[Partition], cause: impl FnOnce() -> Error) {
        if self.lanes.iter().any(|lane| lane.has_pending() && partitions.contains(&lane.partition)) {
            self.writer.outlet().spoil(cause());
            self.notice_failure();
        }
        self.lanes.retain(|lane| !partitions.contains(&lane.partition));
        self.await_cancelled_jobs();
    }

    fn log_change(&mut self, change: &str, partitions: &[Partition]) {
        if !partitions.is_empty() {
            let partitions: Vec<_> = partitions.iter().map(Partition::to_string).collect();
            tracing::info!(worker = self.number, "{change} {}", partitions.join(", "));
        }
        self.next_report = Instant::now();
    }

    /// The end of a partition can lie past its last record, behind transactions' markers and aborted records.
    pub(super) fn reach_end(&mut self, Position { partition, offset }: &Position) {
        let Some(place) = self.lane_of(&partition.topic, partition.number) else { return };
        let is_same_topic = self.check_topic_ids();
        let lane = &mut self.lanes[place];
        let offset = lane.end.min(*offset);
        if !is_same_topic {
            lane.pause(self.consumer);
        } else if lane.is_fetching && offset > lane.next {
            lane.advance(offset, self.writer.outlet().ledger.latest());
        } else if lane.is_fetching && !lane.has_pending() && !lane.has_work_aside() {
            lane.unstick();
        }
    }

    pub(super) fn fail_to_read(&mut self, partition: Option<Partition>, error: Error) -> anyhow::Result<()> {
        if matches!(error.kind, Kind::Fatal | Kind::Expelled)
            || (error.kind == Kind::Denied && self.shared.goal.is_some())
        {
            return Err(error.into());
        }
        let Some(place) = partition.and_then(|partition| self.lane_of(&partition.topic, partition.number)) else {
            if self.shared.throttle.admit(&error.message).is_some() {
                tracing::error!("{error}");
            }
            return Ok(());
        };
        self.check_topic_ids();
        let lane = &self.lanes[place];
        if lane.is_halted() {
            return Ok(());
        }
        let message = match error.kind {
            Kind::OutOfRange => self.explain(place, Obstacle::OutOfRange { offset: lane.next }).message,
            _ => format!("{} stops: {error}", lane.partition),
        };
        self.stop_lane(place, Error { message, ..error });
        Ok(())
    }

    /// If a write has just failed, gives up all that is not safely written, to read it again.
    #[inline]
    pub(super) fn notice_failure(&mut self) {
        if self.writer.outlet().failure().is_some()
            && self.outage.as_ref().is_none_or(|outage| outage.retry_at.is_none())
        {
            self.go_back();
        }
    }

    #[cold]
    fn go_back(&mut self) {
        let error = self.writer.outlet().root_failure();
        if !self.writer.outlet().is_transactional() {
            self.settle();
        }
        self.close_tally();
        self.unsettled_counts.clear();
        self.writer.abandon();
        // A job on the sidetrack rests on nothing of this writer.
        for lane in self.lanes.iter_mut().filter(|lane| !lane.is_away()) {
            if error.kind.is_refusal() && lane.has_pending() {
                lane.suspect(lane.next, Instant::now());
            }
            lane.rewind(self.consumer);
        }
        self.unsettled_since = None;
        METRICS.write_failures.inc();
        if self.shared.throttle.admit("write").is_some() {
            tracing::warn!("{error}. What is not safely written is read again");
        }
        self.note_outage(error);
    }

    fn note_outage(&mut self, error: Error) {
        let now = Instant::now();
        let (since, failures) = self.outage.as_ref().map_or((now, 0), |outage| (outage.since, outage.failures));
        let rest = Duration::from_millis(100) * failures.min(10);
        self.outage = Some(Outage { error, since, failures: failures + 1, retry_at: Some(now + rest) });
    }

    pub(super) fn try_to_recover(&mut self) {
        let retry_at = self.outage.as_ref().and_then(|outage| outage.retry_at);
        if retry_at.is_none_or(|at| at > Instant::now()) || self.shared.is_over() {
            return;
        }
        match self.writer.outlet().reconnect().and_then(|()| self.find_out_what_was_committed()) {
            Ok(()) => self.outage.iter_mut().for_each(|outage| outage.retry_at = None),
            Err(error) => {
                self.writer.outlet().spoil(error.clone());
                self.note_outage(error);
            }
        }
    }

    /// A transaction whose commit failed may have been committed all the same.
    fn find_out_what_was_committed(&mut self) -> kafka::Result<()> {
        if self.writer.outlet().is_transactional() {
            let lanes: Vec<_> = self.lanes.iter_mut().filter(|lane| !lane.is_away() && !lane.is_halted()).collect();
            let partitions: Vec<_> = lanes.iter().map(|lane| lane.partition.clone()).collect();
            for (lane, committed) in lanes.into_iter().zip(self.consumer.committed(&partitions)?) {
                lane.done = committed.map_or(lane.done, |committed| committed.offset);
                lane.rewind(self.consumer);
            }
        }
        Ok(())
    }
}
