//! The one account of what is wrong with this instance now. `/v1/status` gives it, and the console, `semroute status`
//! and the metrics all render that.
//!
//! The parts of the service report bare facts to `telemetry`, and a `survey` adds the clusters'. The other files here
//! turn those into problems.

mod clusters;
mod holding_topics;
mod identities;
mod partitions;
mod parts;
mod probation;
mod problem;
mod survey;
mod triggers;
mod trust;

use std::{
    collections::HashSet,
    sync::{Arc, Mutex},
    thread,
    time::Duration,
};

use arc_swap::ArcSwap;
use jiff::Timestamp;

use self::{identities::ForgottenEarly, survey::Survey};
pub use self::{
    problem::{Problem, Severity},
    trust::stays_in_force,
};
use crate::{
    config::Side,
    context::Context,
    telemetry::{self, NotReady, problems::PROBLEMS},
    topics::Topics,
};

/// Cheap to clone.
#[derive(Clone)]
pub struct Health {
    context: Context,
    /// False under `semroute serve`, which has no Kafka.
    pub routing: bool,
    survey: Arc<ArcSwap<Survey>>,
    forgotten_early: Arc<Mutex<ForgottenEarly>>,
}

impl Health {
    pub fn new(context: &Context, routing: bool) -> Self {
        Self { context: context.clone(), routing, survey: Arc::default(), forgotten_early: Arc::default() }
    }

    /// Keeps asking the clusters and the registries how they are, until `stop`.
    pub fn watch(&self, topics: &Topics) -> std::io::Result<()> {
        let (Self { context, survey, .. }, topics) = (self.clone(), topics.clone());
        context.runtime.spawn(watch_registries(context.clone()));
        // The thread is not waited for: it has nothing to finish, and may be waiting for a broker that is down.
        let thread = thread::Builder::new().name("survey".into()).spawn(move || {
            let _guard = context.stop.on_panic("the thread that surveys the clusters");
            survey::keep_surveying(&context, &topics, &survey)
        });
        thread.map(drop)
    }

    /// Without a router, verified snapshots are enough, and nothing is served before those.
    pub fn readiness(&self) -> Result<(), NotReady> {
        match self.routing {
            _ if self.context.stop.is_raised() => Err(NotReady::ShuttingDown),
            true => telemetry::readiness(),
            false => Ok(()),
        }
    }

    /// Why a cluster does not answer, if it does not.
    pub fn outage(&self, side: Side) -> Option<String> {
        let (side, survey) =
            (self.context.config.destination.as_ref().map_or(Side::Source, |_| side), self.survey.load());
        match self.readiness() {
            Err(NotReady::Kafka(cause)) if side == Side::Source => Some(cause),
            _ => Some(survey.iter().find(|cluster| cluster.side == side)?.outage.clone()?.0),
        }
    }

    /// The worst first, and of those, causes before their effects.
    pub fn problems(&self, now: Timestamp) -> Vec<Problem> {
        let (in_force, mut problems) = (self.context.live.load_full(), Vec::new());
        self.survey.load().iter().for_each(|cluster| clusters::problems(cluster, &in_force.config, &mut problems));
        problems.extend(self.readiness().err().map(|why| match why {
            NotReady::Kafka(cause) => clusters::unreachable(Side::Source, &cause).about("kafka"),
            why => Problem::new(Severity::Warning, "not_ready", why.to_string(), "Wait. If this lasts, read the log."),
        }));
        let can_join = !problems.iter().any(|problem| ["kafka_unreachable", "no_input"].contains(&&*problem.code));
        problems.extend(parts::problems(&telemetry::troubles(), can_join, now));
        // Two parts, or two workers, may have seen the same thing.
        let mut told = HashSet::new();
        problems.retain(|problem| told.insert((problem.code.clone(), problem.subject.clone())));
        problems.extend(trust::problems(&in_force.policy, now));
        problems.extend(probation::problems(&in_force.policy).filter(|_| self.routing));
        problems.extend(partitions::problems(&telemetry::partition_statuses()));
        problems.extend(self.forgotten_early.lock().expect("no panic holds it").problem(&in_force.config, now));
        problems.extend(telemetry::triggers::statuses().iter().flat_map(|trigger| triggers::problems(trigger, now)));
        problems.sort_by_key(|problem| problem.severity);
        problems
    }

    pub fn publish_metrics(&self) {
        PROBLEMS.reset();
        for Problem { code, severity, .. } in self.problems(Timestamp::now()) {
            PROBLEMS.with_label_values(&[&*code, severity.code()]).inc();
        }
    }
}

async fn watch_registries(Context { live, stop, .. }: Context) {
    while !stop.is_raised() {
        let schemas = live.load().schemas.clone();
        let is_replaced = async {
            while live.load().schemas.is(&schemas) && !stop.is_raised() {
                tokio::time::sleep(Duration::from_millis(500)).await;
            }
        };
        schemas.watch_registries(is_replaced).await;
    }
}
