//! What a worker does between records, ten times a second.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use super::{Lane, Moment, Worker};
use crate::{
    decision::{Options, decide},
    ids::Outcome,
    kafka::{Error, Kind, Partition, Position},
    router::goal::Goal,
    telemetry,
};

/// With no acknowledgement for this long and no room for more, the partitions are paused.
const PAUSE_AFTER: Duration = Duration::from_secs(1);
/// With none for this long, they are said to wait.
const REPORT_AFTER: Duration = Duration::from_secs(5);
/// How long a clean stop, or giving up a partition, waits for acknowledgements.
const LAST_WAIT: Duration = Duration::from_secs(8);

impl Worker<'_> {
    pub(super) fn tick(&mut self) -> anyhow::Result<()> {
        let subscription = self.shared.subscription.load_full();
        if !Arc::ptr_eq(&subscription, &self.subscription) {
            self.consumer.subscribe(&subscription)?;
            self.subscription = subscription;
        }
        self.settle();
        self.notice_failure();
        self.try_to_recover();
        self.hand_out_jobs();
        let (is_same_topics, has_room_aside, moment) = (self.check_topic_ids(), self.has_room_aside(), self.moment());
        let is_backed_up = self.writer.outlet().is_full() && self.unsettled_for() > PAUSE_AFTER;
        for place in 0..self.lanes.len() {
            let lacks_room = !has_room_aside && self.lanes[place].detour.is_some();
            if is_backed_up || lacks_room || !is_same_topics || self.writer.outlet().failure().is_some() {
                self.lanes[place].pause(self.consumer);
            } else {
                self.retry_parked(place, &moment);
                self.lanes[place].steer(self.consumer, moment.instant);
            }
        }
        self.notice_failure();
        if let Some(goal) = &self.shared.goal {
            self.approach(goal);
        }
        if moment.instant >= self.next_report {
            self.next_report = moment.instant + Duration::from_millis(500);
            self.report();
            self.review_causes(&moment);
            self.bookmark_what_is_due(moment.instant);
        }
        Ok(())
    }

    /// Moves the offsets over what is safely written. Under exactly-once, that commits the transaction.
    pub(super) fn settle(&mut self) {
        let is_transactional = self.writer.outlet().is_transactional();
        self.writer.outlet().poll(Duration::ZERO);
        if is_transactional {
            let pending = self.lanes.iter().filter_map(|lane| Some(lane.partition.at(lane.pending_end()?)));
            let positions: Vec<_> = pending.collect();
            if positions.is_empty() || self.writer.commit(Some((self.consumer, &positions))).is_err() {
                return;
            }
        }
        let (ledger, mut moved) = (&self.writer.outlet().ledger, Vec::new());
        for lane in &mut self.lanes {
            if lane.settle(|batch| ledger.has_settled(batch)) {
                moved.push(lane.partition.at(lane.done));
            }
        }
        while let Some((_, counts)) = self.unsettled_counts.pop_front_if(|(batch, _)| ledger.has_settled(*batch)) {
            counts.publish();
        }
        let is_outstanding = ledger.load().0 > 0;
        if self.unsettled_counts.is_empty() && !is_outstanding {
            self.tally.take().publish();
        }
        self.unsettled_since =
            is_outstanding.then(|| self.unsettled_since.filter(|_| moved.is_empty()).unwrap_or_else(Instant::now));
        if !is_transactional {
            self.consumer.store(&moved);
        }
        if !moved.is_empty() && self.writer.outlet().failure().is_none() {
            self.outage = None;
        }
    }

    /// Settles all that it can, and commits it at once, before these partitions are given up.
    pub(super) fn wind_up(&mut self, leaving: &[Partition]) {
        let deadline = Instant::now() + LAST_WAIT;
        let is_leaving = |lane: &&Lane| leaving.contains(&lane.partition);
        let is_acknowledged = self.writer.outlet().wait(LAST_WAIT);
        while self.lanes.iter().filter(is_leaving).any(Lane::is_away) && Instant::now() < deadline {
            self.collect_progress(Duration::from_millis(50));
        }
        if is_acknowledged || !self.writer.outlet().is_transactional() {
            self.settle();
        } else {
            let silence = self.writer.outlet().silence();
            self.writer.outlet().spoil(silence);
        }
        if self.lanes.iter().filter(is_leaving).any(|lane| lane.has_pending() || lane.is_away()) {
            tracing::warn!(
                "some events are not known to be written: the next owner of their partitions reads them again"
            );
        }
        let committed = self.commit_now(&self.done(&|_| true));
        match committed {
            Ok(()) => self.bookmark_leaving(leaving),
            Err(error) => tracing::warn!("{error}. Some events may be routed again"),
        }
        self.notice_failure();
    }

    /// Of the wanted partitions, but for those whose offset is left for an operator to move.
    pub(super) fn done(&self, is_wanted: &dyn Fn(&Lane) -> bool) -> Vec<Position> {
        let sound = self.lanes.iter().filter(|lane| lane.done >= 0 && !lane.is_halted() && is_wanted(lane));
        sound.map(|lane| lane.partition.at(lane.done)).collect()
    }

    /// Under exactly-once, what is done has been committed already.
    fn commit_now(&mut self, positions: &[Position]) -> Result<(), Error> {
        if self.writer.outlet().is_transactional() { Ok(()) } else { self.consumer.commit(positions) }
    }

    pub(super) fn is_idle(&self) -> bool {
        self.shared.goal.is_none()
            && self.lanes.iter().all(|lane| lane.is_fetching && !lane.has_pending() && !lane.has_work_aside())
    }

    fn unsettled_for(&self) -> Duration {
        self.unsettled_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn retry_parked(&mut self, place: usize, moment: &Moment) {
        let Some(parked) = self.lanes[place].parked.take_if(|parked| parked.retry_at <= moment.instant) else { return };
        self.pass(place, &parked.record.view(), None, moment);
        // While the registry is asked again, the reason for the wait still stands.
        if let Some(again) = self.lanes[place].parked.as_mut().filter(|again| again.finding.is_none()) {
            again.finding = parked.finding;
        }
    }

    fn review_causes(&mut self, moment: &Moment) {
        let schemas = &self.shared.context.schemas;
        self.wait_budget.review(|witness, reason| {
            match decide(&moment.in_force.policy, schemas, witness, &Options::at(moment.time)) {
                Ok(decisions) => decisions.iter().any(|decision| {
                    decision.outcome == Outcome::Waiting
                        && decision.finding.as_ref().is_some_and(|finding| finding.reason == reason)
                }),
                Err(wanted) => {
                    schemas.request(&wanted);
                    true
                }
            }
        });
    }

    /// Why this worker cannot write at all, and for how long it has been so.
    fn held_up(&mut self) -> Option<(Error, Duration)> {
        let failing = self
            .outage
            .as_ref()
            .filter(|outage| outage.is_lasting())
            .map(|outage| (outage.error.clone(), outage.since.elapsed()));
        failing.or_else(|| {
            (self.unsettled_for() > REPORT_AFTER).then(|| (self.writer.outlet().silence(), self.unsettled_for()))
        })
    }

    fn report(&mut self) {
        let held_up = self.held_up().map(|(error, _)| error);
        if let Some(error) = &held_up
            && self.shared.throttle.admit("held up").is_some()
        {
            tracing::warn!("waiting: {error}");
        }
        let paused_ends = self.shared.paused_ends.load();
        let end = |partition| self.consumer.known_end(partition).max(paused_ends.get(partition).copied());
        let statuses = self.lanes.iter().map(|lane| lane.status(end(&lane.partition), held_up.as_ref())).collect();
        telemetry::report_partitions(self.number, statuses);
    }

    /// Tells `--until-end` how far each partition has come, and which will not get there.
    fn approach(&mut self, goal: &Goal) {
        let is_too_long = |time| self.shared.context.config.wait_for.0.is_some_and(|limit| time > limit);
        let (held_up, remaining) = (self.held_up().filter(|(_, time)| is_too_long(*time)), goal.remaining());
        let mut arrived = Vec::new();
        for lane in self.lanes.iter().filter(|lane| remaining.binary_search(&lane.partition).is_ok()) {
            let hopeless = lane.stuck.as_ref().filter(|stuck| {
                matches!(stuck.error.kind, Kind::OutOfRange | Kind::Fatal)
                    || stuck.error.kind.is_refusal()
                    || is_too_long(stuck.since.elapsed())
            });
            if lane.done >= lane.end && !lane.is_halted() {
                arrived.push(lane.partition.at(lane.done));
            } else if let Some(stuck) = hopeless.filter(|_| lane.is_settled_up_to_trouble()) {
                goal.give_up(&lane.partition, stuck.error.to_string());
            } else if let Some((error, _)) = &held_up {
                goal.give_up(&lane.partition, format!("{} has waited for `waitFor`: {error}", lane.partition));
            } else {
                goal.advance(&lane.partition, lane.done);
            }
        }
        match self.commit_now(&arrived) {
            Ok(()) => arrived.iter().for_each(|position| goal.advance(&position.partition, position.offset)),
            Err(error) if error.kind == Kind::Denied => {
                arrived.iter().for_each(|position| goal.give_up(&position.partition, error.to_string()))
            }
            // The group is rebalancing, or its coordinator is moving: the next round tries again.
            Err(_) => {}
        }
    }
}
