//! Starts the workers, and sees when they are done.

use std::{
    num::NonZeroUsize,
    sync::Arc,
    thread::{self, JoinHandle},
    time::Duration,
};

use anyhow::{Context as _, anyhow};
use arc_swap::ArcSwap;

use super::{goal::Goal, shared::WorkerShared, watch::Watch, worker::Worker};
use crate::{
    backlog::follow_in_background,
    config::Side,
    context::{Context, STACK_BYTES},
    identities::IdentityReader,
    kafka::{self, Starts},
    offsets::start_name,
    stop::Stop,
    telemetry,
    telemetry::Throttle,
    topics::{Inputs, StateStore, Topics},
};

/// The running workers. Dropping it stops them cleanly.
pub struct Router {
    shared: Arc<WorkerShared>,
    inputs: Inputs,
    watch: Watch,
    workers: Vec<JoinHandle<kafka::Result<()>>>,
}

impl Router {
    /// With `until_end` it reads no further than the inputs' present ends. The topics have been prepared.
    pub fn start(context: &Context, topics: &Topics, state: &StateStore, until_end: bool) -> anyhow::Result<Self> {
        let inputs = topics.inputs()?;
        for topic in &inputs.missing {
            tracing::warn!(
                "the input topic {topic} does not exist{}",
                if until_end { "" } else { " yet: it is read once it does" }
            );
        }
        telemetry::set_inputs_found(&inputs.found);
        let follow_identities = |topic| IdentityReader::start(topics, topic, state, &context.stop);
        let shared = Arc::new(WorkerShared {
            context: context.clone(),
            topics: topics.clone(),
            state: state.clone(),
            backlog: context.config.has_order().then(|| follow_in_background(context, topics)).transpose()?,
            identities: context.config.identities_topic().map(follow_identities).transpose()?,
            subscription: ArcSwap::from_pointee(inputs.found.clone()),
            starts: starts(topics, &inputs)?,
            throttle: Throttle::default(),
            paused_ends: ArcSwap::default(),
            goal: until_end.then(|| Goal::new(topics.admin(Side::Source), &inputs.found)).transpose()?,
            dismissed: Stop::default(),
        });
        let count = worker_count(topics, &inputs)?;
        let mut router = Self { watch: Watch::new(shared.clone()), shared, inputs, workers: Vec::new() };
        // All are set up before any joins the group, so that one rebalance will do.
        let prepared: Vec<_> =
            (0..count).map(|number| Worker::prepare(&router.shared, number)).collect::<Result<_, _>>()?;
        for (number, work) in prepared.into_iter().enumerate() {
            let spawned = thread::Builder::new().name(format!("worker-{number}")).stack_size(STACK_BYTES).spawn(work);
            router.workers.push(spawned.context("cannot start a worker")?);
        }
        telemetry::set_readiness(Ok(()));
        tracing::info!(group = context.config.group, inputs = router.inputs.found.len(), workers = count, "routing");
        Ok(router)
    }

    /// Returns once all that is done has been committed.
    pub fn finish(mut self) -> anyhow::Result<()> {
        telemetry::set_readiness(Err(telemetry::NotReady::Stopping));
        self.dismiss()?;
        self.shared.goal.as_ref().map_or(Ok(()), Goal::outcome)
    }

    /// As `finish`, for another router of this process. The instance stays ready, or its ingress would get no requests.
    pub fn make_way(mut self) -> anyhow::Result<()> {
        self.dismiss()
    }

    fn dismiss(&mut self) -> anyhow::Result<()> {
        self.shared.dismissed.raise();
        let results: Vec<_> = self.workers.drain(..).map(JoinHandle::join).collect();
        results.into_iter().try_for_each(|result| Ok(result.map_err(|_| anyhow!("a worker panicked"))??))
    }

    /// Blocks until there is some `news`. Gives none if `stop` is raised, the end is reached or a worker fails.
    pub fn watch_until<T>(&mut self, mut news: impl FnMut() -> Option<T>) -> anyhow::Result<Option<T>> {
        let shared = self.shared.clone();
        let total = shared.goal.as_ref().map(Goal::distance);
        let bar = total.map(|total| (telemetry::progress("routing", Some(total)), total));
        while !shared.is_over() && !self.workers.iter().any(JoinHandle::is_finished) {
            if let (Some(goal), Some((bar, total))) = (&shared.goal, &bar) {
                bar.set_position(total.saturating_sub(goal.distance()));
                if goal.remaining().is_empty() {
                    break;
                }
            }
            if let Some(news) = news() {
                return Ok(Some(news));
            }
            self.watch.look(&mut self.inputs)?;
            thread::sleep(Duration::from_millis(if shared.goal.is_some() { 20 } else { 250 }));
        }
        if let Some((bar, _)) = bar {
            bar.finish_and_clear();
        }
        Ok(None)
    }
}

impl Drop for Router {
    fn drop(&mut self) {
        let _ = self.dismiss();
    }
}

fn starts(topics: &Topics, inputs: &Inputs) -> anyhow::Result<Starts> {
    let mut starts = Starts::default();
    for input in &topics.config().inputs {
        let Some(name) = start_name(topics, input) else { continue };
        let read: Vec<_> = inputs.found.iter().filter(|topic| input.reads(topic)).cloned().collect();
        starts.merge(topics.state().start_at_end_once(&name, topics.admin(Side::Source), &read)?);
    }
    Ok(starts)
}

/// By default one for each core, but no more than there are partitions, unless more topics are expected.
fn worker_count(topics: &Topics, inputs: &Inputs) -> anyhow::Result<usize> {
    let config = topics.config();
    let cores = thread::available_parallelism().map_or(1, NonZeroUsize::get);
    if config.workers.is_some()
        || !inputs.missing.is_empty()
        || config.inputs.iter().any(|input| input.pattern.is_some())
    {
        return Ok(config.workers.map_or(cores, NonZeroUsize::get));
    }
    let mut partitions = 0;
    for topic in &inputs.found {
        partitions += topics.admin(Side::Source).partitions(topic)?.len();
    }
    Ok(partitions.clamp(1, cores))
}
