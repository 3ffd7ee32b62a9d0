//! The path of a record: deciding it, and handing what it causes to the writer.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use jiff::Timestamp;

use super::{Worker, wait_budget::Waited};
use crate::{
    decision::{Decisions, Options, decide},
    ids::{Finding, Outcome, Reason},
    kafka::{GroupMember, Inherited, Received},
    record::{OwnedRecord, Record},
    router::{
        assignment::{Event, Place},
        job::{Item, Moment},
    },
    telemetry::{routing::METRICS, traces::tracer},
    writer::Occasion,
};

/// One decision in this many is timed.
const SAMPLE: u32 = 128;
/// A nearby registry answers within this time, which is far less than pausing a partition costs.
const BRIEF_FETCH: Duration = Duration::from_millis(50);

/// What keeps a record from being written yet. None while its schema is being fetched, or its key's last followers leave.
struct Wait(Option<Finding>);

impl Worker {
    pub(super) fn moment(&mut self) -> Moment {
        let in_force = self.shared.context.live.load_full();
        self.counts.follow_policy(in_force.generation, self.writer.machine().ledger().latest());
        Moment { in_force, time: Timestamp::now(), instant: Instant::now() }
    }

    pub(super) fn take(&mut self, received: &Received<'_>, member: &GroupMember, moment: &Moment) {
        let (headers, now) = (received.headers(), moment.instant);
        let record = received.record(&headers);
        let Some(place) = self.assignment.place_of(record.topic, record.partition) else { return };
        if !self.check_topic_ids(member, now) {
            return self.tell(Event::Pause(place), now);
        }
        if !self.assignment.admits(place, record.offset, self.writer.machine(), now) {
            return;
        }
        if headers.is_empty() && received.has_unreadable_headers() {
            let mut item = Box::new(Item::new(&record, &[], moment));
            item.unreadable = Some(Reason::EventMalformed.because(
                "The record's headers are broken, or more than 100,000. They are left out here, and remain at its origin",
            ));
            return self.tell(Event::SetAside { place, item }, now);
        }
        if let Err(wait) = self.route_record(place, &record, Some(received.movable(&headers)), moment) {
            self.park(place, Arc::new(record.to_owned_record()), wait, now);
        }
    }

    pub(super) fn decide_again(&mut self, place: Place, record: Arc<OwnedRecord>) {
        let moment = self.moment();
        if let Err(wait) = self.route_record(place, &record.view(), None, &moment) {
            self.park(place, record, wait, moment.instant);
        }
    }

    /// Decides a record, and writes it or sets it aside. `headers` is none for one that has been waiting.
    fn route_record(
        &mut self,
        place: Place,
        record: &Record<'_>,
        headers: Option<Inherited<'_>>,
        moment: &Moment,
    ) -> Result<(), Wait> {
        let ((decisions, is_impatient), now) = (self.decide(place, record, headers.is_some(), moment)?, moment.instant);
        let occasion = Occasion::Live { in_force: &moment.in_force, now: moment.time, headers };
        let input = self.assignment.partition_mut(place);
        if input.recall.as_mut().is_some_and(|recall| recall.pauses_for(&decisions, now)) {
            return Err(Wait(None));
        }
        let written = if input.is_on_detour(now) { Ok(None) } else { self.writer.write_if_plain(occasion, &decisions) };
        if let (Some(recall), Ok(refusals)) = (&mut input.recall, &written) {
            recall.note(&decisions, refusals.as_deref().unwrap_or_default(), moment.time.as_millisecond());
        }
        match written {
            Ok(Some(refusals)) => {
                self.counts.tally.count(&moment.in_force.policy, &decisions, &refusals);
                self.tell(Event::Written { place, next: record.offset + 1 }, now);
            }
            Ok(None) => {
                let mut item = Box::new(Item::new(record, &decisions, moment));
                item.is_impatient = is_impatient;
                self.tell(Event::SetAside { place, item }, now);
            }
            Err(error) => self.tell(Event::CannotWrite { place, error }, now),
        }
        Ok(())
    }

    /// Also says whether the decisions are those of a wait that is over.
    #[inline]
    fn decide<'a>(
        &mut self,
        place: Place,
        record: &Record<'a>,
        may_block: bool,
        moment: &'a Moment,
    ) -> Result<(Decisions<'a>, bool), Wait> {
        let earlier = self.assignment.partitions()[place].recall.as_deref().map(|recall| recall as _);
        let mut options = Options { earlier, traced: tracer().is_some(), ..Options::for_writing(moment.time) };
        let (schemas, mut fetches) = (&moment.in_force.schemas, 0);
        loop {
            let started = (self.until_sample == 0).then(Instant::now);
            self.until_sample = self.until_sample.checked_sub(1).unwrap_or(SAMPLE - 1);
            let decided = decide(&moment.in_force.policy, schemas, record, &options);
            if let Some(started) = started {
                METRICS.decision_seconds.observe(started.elapsed().as_secs_f64());
            }
            let decisions = match decided {
                Ok(decisions) => decisions,
                Err(wanted) => {
                    schemas.request(&wanted);
                    fetches += 1;
                    if may_block && fetches <= 4 && schemas.wait(&wanted, BRIEF_FETCH) {
                        continue;
                    }
                    return Err(Wait(None));
                }
            };
            let Some(waiting) = decisions.iter().find(|decision| decision.outcome == Outcome::Waiting) else {
                return Ok((decisions, options.impatient));
            };
            let Some(finding) = waiting.finding.as_ref().filter(|_| !options.impatient) else {
                return Err(Wait(waiting.finding.clone()));
            };
            match self.wait_budget.judge(record, waiting, finding.reason, moment.instant) {
                Waited::TooBriefly => return Err(Wait(Some(finding.clone()))),
                Waited::JustTooLong => self.give_up_waiting(record, finding),
                Waited::TooLong => {}
            }
            options.impatient = true;
        }
    }

    #[cold]
    fn give_up_waiting(&self, record: &Record<'_>, finding: &Finding) {
        let why = format!(
            "{} has waited for `waitFor`, so such events are quarantined as {}: {finding}",
            record.topic, finding.reason
        );
        match &self.shared.goal {
            Some(goal) => goal.fail(why),
            None => tracing::error!(reason = finding.reason.code(), "{why}"),
        }
    }

    #[cold]
    fn park(&mut self, place: Place, record: Arc<OwnedRecord>, Wait(finding): Wait, now: Instant) {
        if let Some(finding) = &finding
            && self.shared.throttle.admit(&format!("{} {}", record.topic, finding.reason)).is_some()
        {
            tracing::warn!(
                reason = finding.reason.code(),
                origin = record.view().origin().text(),
                "waiting: {finding}"
            );
        }
        self.tell(Event::MustWait { place, record, finding }, now);
    }

    /// Ends the causes of waiting that have passed.
    pub(super) fn review_waits(&mut self) {
        let moment = self.moment();
        let schemas = &moment.in_force.schemas;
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
}
