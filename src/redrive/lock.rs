//! One redrive at a time, over all machines: whoever owns the state topic's first partition in a group may go on.

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};

use crate::{
    config::Side,
    holding::INTERRUPTED,
    kafka::{Consumer, Kind, Membership, Partition, Polled, Position},
    stop::Stop,
    topics::Topics,
};

/// As an offset to read from. The records are of no interest here.
const END: i64 = -1;
/// A dead member's session has timed out by then.
const JOIN_PATIENCE: Duration = Duration::from_secs(75);

pub struct Lock {
    pub consumer: Consumer,
    /// What to commit with a transaction, so that it fails once the lock is lost.
    pub token: [Position; 1],
    has_joined: bool,
    is_held: bool,
}

impl Lock {
    /// Waits for as long as another redrive runs.
    pub fn acquire(topics: &Topics, stop: &Stop) -> anyhow::Result<Self> {
        let (owner, topic) = (topics.owner(), topics.config().state_topic());
        let group = format!("{}.redrive.{}", owner.group, owner.cluster);
        // The sticky assignor leaves a partition with its owner when another member joins.
        let membership =
            Membership { group: &group, name: &format!("redrive-{:x}", fastrand::u64(..)), transactional: false };
        let consumer = Consumer::new(topics.admin(Side::Destination).cluster(), &membership)?;
        consumer.subscribe(std::slice::from_ref(&topic))?;
        let mut lock = Self { consumer, token: [Partition::new(&topic, 0).at(0)], has_joined: false, is_held: false };
        let started = Instant::now();
        while !lock.has_joined {
            ensure!(started.elapsed() < JOIN_PATIENCE, "cannot join the group {group}: Kafka does not answer");
            lock.answer_group(Duration::from_millis(100))?;
        }
        if !lock.is_held {
            tracing::warn!("another redrive is running: this one waits for its end");
        }
        while !lock.is_held {
            ensure!(!stop.is_raised(), INTERRUPTED);
            lock.answer_group(Duration::from_millis(100))?;
        }
        // This waits for a transaction that the last holder has left unfinished.
        lock.consumer.committed(std::slice::from_ref(&lock.token[0].partition))?;
        Ok(lock)
    }

    /// Call it every few seconds.
    pub fn renew(&mut self) -> anyhow::Result<()> {
        self.answer_group(Duration::ZERO)?;
        ensure!(self.is_held && !self.consumer.is_lost(), "another redrive has taken over: run this one again");
        Ok(())
    }

    fn answer_group(&mut self, wait: Duration) -> anyhow::Result<()> {
        while let Some(polled) = self.consumer.poll(wait) {
            match polled {
                Polled::Assigned(partitions) => {
                    self.consumer.assign(&partitions.iter().map(|partition| partition.at(END)).collect::<Vec<_>>())?;
                    partitions.iter().for_each(|partition| self.consumer.pause(partition));
                    self.is_held |= partitions.contains(&self.token[0].partition);
                    self.has_joined = true;
                }
                Polled::Revoked { partitions, .. } => {
                    self.consumer.unassign(&partitions)?;
                    if partitions.contains(&self.token[0].partition) {
                        self.is_held = false;
                        break;
                    }
                }
                Polled::Failed { error, .. } if matches!(error.kind, Kind::Fatal | Kind::Expelled | Kind::Denied) => {
                    bail!(error)
                }
                _ => {}
            }
        }
        Ok(())
    }
}
