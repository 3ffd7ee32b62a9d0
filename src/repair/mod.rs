//! Taking back what a wrong mapping has sent, and sending what it should have.
//!
//! A `survey` sorts all that is known of the events in question by their origins, on disk. `originals` then reads the
//! inputs beside that, a `plan` says what each record calls for, and `windows` carry it out. In a router, the
//! `keeper` records what that needs and no topic would tell.

mod calls;
mod copy;
mod dropped;
mod ignore_records;
mod in_force;
mod keeper;
mod late;
mod originals;
mod plan;
mod report;
mod retraction;
mod sorted;
mod survey;
mod verdict;
mod windows;

use anyhow::ensure;

use self::{calls::Calls, dropped::Dropped, late::Lateness, plan::Planner, survey::Survey, windows::Windows};
pub use self::{
    in_force::ensure_same_probation,
    keeper::PolicyKeeper,
    report::{Item, Report},
};
use crate::{
    context::Context,
    decision::SchemaIds,
    holding::{ErasedOrigins, INTERRUPTED, Redecider},
    ids::Digest,
    pacing::Rate,
    past::{Stretch, trace::is_mapping_named},
    record::Record,
    redrive::{Lock, retry_if_fenced},
    stop::Stop,
    topics::{StateStore, Topics},
    trust::Snapshot,
    writer::Writer,
};

/// Which copies are suspect, and what may be taken for wrong without proof.
pub struct Request {
    /// `ID` or `AUTHORITY#ID`.
    pub mapping: String,
    pub snapshot: Option<Digest>,
    /// By the Kafka timestamp: of a copy, or for an `ignore` record of the input.
    pub stretch: Stretch,
    pub takes_expired: bool,
    pub takes_doubtful: bool,
    /// Topics that routes wrote to, and that the config no longer has.
    pub former_topics: Vec<String>,
    /// Has the `ignore` record, where no router has kept that.
    pub former_snapshot: Option<Snapshot>,
}

impl Request {
    pub fn names(&self, mapping: &str) -> bool {
        is_mapping_named(mapping, &self.mapping)
    }
}

/// What the steps of one repair share.
#[derive(Clone, Copy)]
pub struct Repair<'a> {
    pub context: &'a Context,
    pub topics: &'a Topics,
    pub request: &'a Request,
}

/// Is told of each item, once its window is committed.
pub type Tell<'t> = dyn FnMut(&Item) -> anyhow::Result<()> + 't;

/// Keeps the lock while topics are read, and ends the work at Ctrl-C.
struct Guard<'a> {
    lock: Option<&'a mut Lock>,
    stop: &'a Stop,
}

impl Guard<'_> {
    fn go_on(&mut self) -> anyhow::Result<()> {
        ensure!(!self.stop.is_raised(), INTERRUPTED);
        self.lock.as_mut().map_or(Ok(()), |lock| lock.go_on(self.stop))
    }
}

impl Repair<'_> {
    /// Tells what `carry_out` would do, and writes nothing.
    pub fn rehearse(self, tell: &mut Tell<'_>) -> anyhow::Result<()> {
        self.go_through(Guard { lock: None, stop: &self.context.stop }, None, tell)
    }

    /// `report` has what was done, after an error too.
    pub fn carry_out(self, rate: Option<Rate>, report: &mut Report) -> anyhow::Result<()> {
        let Self { context, topics, .. } = self;
        // The writer sizes its batches for the topics that it knows. What is wrong with one shows when it is written.
        topics.prepare(&context.config.routes);
        let mut writer = Writer::new(topics, "repair")?.paced(rate, &context.stop);
        let mut lock = Lock::acquire(topics, &context.stop)?;
        retry_if_fenced(context.config.guarantee, || {
            report.forget_the_untouched();
            let guard = Guard { lock: Some(&mut lock), stop: &context.stop };
            let mut count = |item: &Item| {
                report.count(item);
                Ok(())
            };
            self.go_through(guard, Some(&mut writer), &mut count)
        })
    }

    fn go_through(self, mut guard: Guard<'_>, writer: Option<&mut Writer>, tell: &mut Tell<'_>) -> anyhow::Result<()> {
        let Self { context, topics, request } = self;
        let (in_force, store) = (context.live.load_full(), StateStore::new(topics)?);
        let policy = &in_force.policy;
        in_force::ensure_not_behind(&in_force, &*store.read()?)?;
        let schema_ids = if writer.is_some() { SchemaIds::Registered } else { SchemaIds::Foreseen };
        let redecider = &Redecider::new(&context.schemas()).with(schema_ids);
        let (calls, dropped) = (Calls::load(self, &store)?, Dropped::load(self, policy, &store)?);
        let mut lateness = writer.is_none().then(Lateness::new);

        let survey = Survey { repair: self, policy, redecider, calls: &calls };
        let (scope, facts) = survey.take(dropped.ranges(), lateness.as_mut(), &mut guard, tell)?;
        let erased = ErasedOrigins::load(&topics.state())?;
        let planner = Planner { topics, request, policy, redecider, calls: &calls, erased: &erased };
        let mut windows = Windows::new(&planner, guard, writer, lateness.as_mut(), tell);
        let drops = |record: &Record<'_>| dropped.events_of(policy, redecider, record);
        originals::join(topics, &scope, facts, &drops, &mut windows)?;
        lateness.map_or(Ok(()), |lateness| lateness.tell(tell))?;
        let outage = redecider.outage();
        outage.map_or(Ok(()), |cause| Err(anyhow::anyhow!("some copies could not be judged, so run it again: {cause}")))
    }
}
