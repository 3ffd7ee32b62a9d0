//! This instance's place in the group that shares out the partitions of all triggers' topics. It fetches nothing.

use std::{
    collections::BTreeSet,
    time::{Duration, Instant},
};

use crate::{
    kafka::{Admin, Consumer, END, Kind, Membership, Partition, Polled, Result},
    telemetry::Throttle,
};

/// How often a topic that does not exist is looked for.
const LOOK_EVERY: Duration = Duration::from_millis(250);

pub struct Member {
    admin: Admin,
    group: String,
    /// None before the first topic, and after a failure.
    consumer: Option<Consumer>,
    subscription: Vec<String>,
    next_look: Instant,
    pub owned: BTreeSet<Partition>,
    throttle: Throttle,
}

/// Partitions that have to be given up before `Member::release` is called.
pub struct Revoked {
    pub partitions: Vec<Partition>,
    /// Others may have them already, so nothing is to be committed.
    pub lost: bool,
}

impl Member {
    pub fn new(admin: &Admin, group: &str) -> Self {
        let (subscription, owned, throttle) = Default::default();
        let (admin, group) = (admin.clone(), format!("{group}.triggers"));
        Self { admin, group, consumer: None, subscription, next_look: Instant::now(), owned, throttle }
    }

    pub fn is_lost(&self) -> bool {
        self.consumer.as_ref().is_none_or(Consumer::is_lost)
    }

    pub fn subscribe(&mut self, topics: &BTreeSet<&str>) {
        if !self.subscription.iter().eq(topics) && Instant::now() >= self.next_look {
            let subscribed = self.try_subscribe(topics);
            self.next_look = Instant::now() + LOOK_EVERY;
            subscribed.unwrap_or_else(|error| self.report(&error.message));
        }
    }

    fn try_subscribe(&mut self, topics: &BTreeSet<&str>) -> Result<()> {
        // A consumer that subscribes to a missing topic can take minutes to notice it appear.
        let (layouts, mut existing) = (self.admin.layouts(topics.iter().copied())?, Vec::new());
        for topic in topics {
            match layouts.get(topic) {
                Some(_) => existing.push(topic.to_string()),
                None => self.admin.partitions(topic).map_or_else(|error| self.report(&error.message), drop),
            }
        }
        if existing != self.subscription {
            let membership = Membership { group: &self.group, name: "triggers", transactional: false };
            let consumer = self.consumer.take().map_or_else(|| Consumer::new(self.admin.cluster(), &membership), Ok)?;
            self.consumer.insert(consumer).subscribe(&existing)?;
            self.subscription = existing;
        }
        Ok(())
    }

    /// Answers the group, and waits for up to `wait`.
    pub fn poll(&mut self, wait: Duration) -> Option<Revoked> {
        let Some(consumer) = &self.consumer else {
            std::thread::sleep(wait);
            return None;
        };
        let failure = match consumer.poll(wait)? {
            Polled::Assigned(partitions) => {
                let assigned =
                    consumer.assign(&partitions.iter().map(|partition| partition.at(END)).collect::<Vec<_>>());
                partitions.iter().for_each(|partition| consumer.pause(partition));
                self.owned.extend(partitions);
                assigned.err()?
            }
            Polled::Revoked { partitions, lost } => return Some(Revoked { partitions, lost }),
            Polled::Failed { error, .. } if matches!(error.kind, Kind::Fatal | Kind::Expelled) => error,
            Polled::Failed { error, .. } => {
                self.report(&error.message);
                return None;
            }
            Polled::Record(_) | Polled::End(_) => return None,
        };
        self.report(&failure.message);
        (self.subscription, self.next_look) = (Vec::new(), Instant::now() + Consumer::REJOIN_AFTER);
        Some(Revoked { partitions: self.owned.iter().cloned().collect(), lost: true })
    }

    pub fn release(&mut self, Revoked { partitions, .. }: Revoked) {
        self.owned.retain(|partition| !partitions.contains(partition));
        let released = self.consumer.as_ref().is_some_and(|consumer| consumer.unassign(&partitions).is_ok());
        if self.owned.is_empty() && (!released || self.subscription.is_empty()) {
            (self.consumer, self.subscription) = (None, Vec::new());
        }
    }

    fn report(&self, trouble: &str) {
        if let Some(left_out) = self.throttle.admit(trouble) {
            tracing::error!(left_out, "triggers wait: {trouble}");
        }
    }
}
