//! What is looked after while the workers run: Kafka's health, the output topics, and new inputs.

use std::{
    sync::Arc,
    time::{Duration, Instant},
};

use anyhow::bail;

use super::shared::WorkerShared;
use crate::{
    config::Side,
    kafka::{At, Consumer, Membership, Partition, TopicId},
    telemetry::{self, PartitionState, Throttle},
    topics::Inputs,
};

pub struct Watch {
    shared: Arc<WorkerShared>,
    throttle: Throttle,
    generation: u64,
    pinged: Instant,
    listed: Instant,
    unreachable_since: Option<Instant>,
    /// Reads the offsets that other instances commit. It never joins the group.
    onlooker: Option<Consumer>,
}

impl Watch {
    const PING_EVERY: Duration = Duration::from_secs(3);

    pub fn new(shared: Arc<WorkerShared>) -> Self {
        let (now, generation) = (Instant::now(), shared.context.live.load().generation);
        Self {
            shared,
            throttle: Throttle::default(),
            generation,
            pinged: now,
            listed: now,
            unreachable_since: None,
            onlooker: None,
        }
    }

    pub fn look(&mut self, inputs: &mut Inputs) -> anyhow::Result<()> {
        if self.pinged.elapsed() > Self::PING_EVERY {
            self.ping()?;
            self.pinged = Instant::now();
        }
        if self.unreachable_since.is_some() {
            return Ok(());
        }
        let in_force = self.shared.context.live.load_full();
        if std::mem::replace(&mut self.generation, in_force.generation) != in_force.generation {
            for fault in self.shared.topics.prepare(&in_force.config.routes) {
                tracing::error!("{fault}");
            }
        }
        let has_patterns = self.shared.context.config.inputs.iter().any(|input| input.pattern.is_some());
        // Listing all topics is heavy on a large cluster.
        let is_due = self.listed.elapsed() > Duration::from_secs(if has_patterns { 5 } else { 1 });
        if is_due && self.shared.goal.is_none() && (has_patterns || !inputs.missing.is_empty()) {
            self.find_new_inputs(inputs);
            self.listed = Instant::now();
        }
        Ok(())
    }

    fn ping(&mut self) -> anyhow::Result<()> {
        let Err(error) = self.shared.topics.admin(Side::Source).ping(Self::PING_EVERY) else {
            if self.unreachable_since.take().is_some() {
                tracing::info!("Kafka answers again");
                telemetry::set_readiness(Ok(()));
            }
            self.look_up_paused_ends();
            return self.note_what_others_did();
        };
        let since = *self.unreachable_since.get_or_insert(self.pinged);
        if self.shared.goal.is_some()
            && self.shared.context.config.wait_for.0.is_some_and(|limit| since.elapsed() > limit)
        {
            bail!(error);
        }
        if self.throttle.admit("unreachable").is_some() {
            tracing::error!("{error}");
        }
        telemetry::set_readiness(Err(telemetry::NotReady::Kafka(error.message)));
        Ok(())
    }

    fn look_up_paused_ends(&self) {
        let paused =
            telemetry::partition_statuses().into_iter().filter(|status| status.state != PartitionState::Running);
        let paused: Vec<_> = paused.map(|status| Partition { topic: status.topic, number: status.partition }).collect();
        let ends = self.shared.topics.admin(Side::Source).offsets(&paused, At::HighWatermark).unwrap_or_default();
        self.shared.paused_ends.store(Arc::new(paused.into_iter().zip(ends).collect()));
    }

    /// Other instances of the group may have some of the partitions whose ends are to be reached.
    fn note_what_others_did(&mut self) -> anyhow::Result<()> {
        let Some(goal) = &self.shared.goal else { return Ok(()) };
        let config = &self.shared.context.config;
        if self.onlooker.is_none() {
            let membership = Membership { group: &config.group, name: "onlooker", transactional: true };
            self.onlooker = Some(Consumer::new(&config.kafka, &membership)?);
        }
        let remaining = goal.remaining();
        // The workers report what keeps the offsets from being read.
        let committed =
            self.onlooker.as_ref().and_then(|onlooker| onlooker.committed(&remaining).ok()).unwrap_or_default();
        let topics = remaining.iter().map(|partition| partition.topic.as_str());
        let Ok(layouts) = self.shared.topics.admin(Side::Source).layouts(topics) else { return Ok(()) };
        for (partition, committed) in remaining.iter().zip(committed) {
            let is_current = |id: Option<&TopicId>| !TopicId::differ(id, layouts.id(&partition.topic));
            if let Some(committed) = committed.filter(|committed| is_current(committed.topic_id.as_ref())) {
                goal.advance(partition, committed.offset);
            }
        }
        Ok(())
    }

    fn find_new_inputs(&self, inputs: &mut Inputs) {
        match self.shared.topics.inputs() {
            Ok(now) => {
                for topic in now.found.iter().filter(|topic| !inputs.found.contains(topic)) {
                    tracing::info!("reading the new input topic {topic}");
                }
                if now.found != inputs.found {
                    telemetry::set_inputs_found(&now.found);
                    self.shared.subscription.store(Arc::new(now.found.clone()));
                }
                *inputs = now;
            }
            Err(error) if self.throttle.admit("inputs").is_some() => tracing::warn!("{error}"),
            Err(_) => {}
        }
    }
}
