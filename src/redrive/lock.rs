//! One redrive, repair or erasure at a time, over all machines: whoever owns the state topic's first partition in a group may go on.

use std::time::{Duration, Instant};

use anyhow::{bail, ensure};

use crate::{
    config::{Guarantee, Side},
    holding::INTERRUPTED,
    kafka::{self, Consumer, Generation, GroupMember, Kind, Membership, Partition, Polled, Position, Rejoin},
    stop::Stop,
    topics::Topics,
};

/// A dead member's session has timed out by then.
const JOIN_TIMEOUT: Duration = Duration::from_secs(75);
const RENEW_EVERY: Duration = Duration::from_millis(100);
const ATTEMPTS: usize = 4;

pub struct Lock {
    member: GroupMember,
    /// What to commit with a transaction, so that it fails once the lock is lost.
    pub token: [Position; 1],
    has_joined: bool,
    renewed_at: Instant,
}

impl Lock {
    /// Waits for as long as another command has the lock.
    pub fn acquire(topics: &Topics, stop: &Stop) -> anyhow::Result<Self> {
        let (owner, topic) = (topics.owner(), topics.config().state_topic());
        topics.ensure(Side::Destination, &topic)?;
        let group = format!("{}.redrive.{}", owner.group, owner.cluster);
        let (cluster, joined) = (topics.admin(Side::Destination).cluster().clone(), group.clone());
        let mut member = GroupMember::new(Rejoin::Never, move || {
            // The sticky assignor leaves a partition with its owner when another member joins.
            let name = format!("redrive-{:x}", fastrand::u64(..));
            Consumer::new(&cluster, &Membership { group: &joined, name: &name, transactional: false })
        })?;
        member.subscribe(std::slice::from_ref(&topic))?;
        let mut lock =
            Self { member, token: [Partition::new(&topic, 0).at(0)], has_joined: false, renewed_at: Instant::now() };
        let started = Instant::now();
        while !lock.has_joined {
            ensure!(started.elapsed() < JOIN_TIMEOUT, "cannot join the group {group}: Kafka does not answer");
            lock.answer_group(Duration::from_millis(100))?;
        }
        if !lock.is_held() {
            tracing::warn!("another redrive, repair, erase or discard is running: this one waits for its end");
        }
        while !lock.is_held() {
            ensure!(!stop.is_raised(), INTERRUPTED);
            lock.answer_group(Duration::from_millis(100))?;
        }
        // This waits for a transaction that the last holder has left unfinished.
        lock.member.consumer().committed(std::slice::from_ref(&lock.token[0].partition))?;
        Ok(lock)
    }

    /// Call it every few seconds.
    pub fn renew(&mut self) -> anyhow::Result<()> {
        self.renewed_at = Instant::now();
        self.answer_group(Duration::ZERO)?;
        ensure!(self.is_held() && !self.member.is_lost(), "another command has taken over: run this one again");
        Ok(())
    }

    /// `renew`, cheap enough to call for each record. It fails too once `stop` is raised.
    pub fn go_on(&mut self, stop: &Stop) -> anyhow::Result<()> {
        ensure!(!stop.is_raised(), INTERRUPTED);
        if self.renewed_at.elapsed() < RENEW_EVERY { Ok(()) } else { self.renew() }
    }

    pub fn generation(&self) -> kafka::Result<Generation> {
        self.member.consumer().generation()
    }

    fn is_held(&self) -> bool {
        self.member.owned().contains(&self.token[0].partition)
    }

    fn answer_group(&mut self, wait: Duration) -> anyhow::Result<()> {
        while let Some(polled) = self.member.poll(wait)? {
            match polled {
                Polled::Assigned(partitions) => {
                    self.member.own_unread(&partitions)?;
                    self.has_joined = true;
                }
                Polled::Revoked { partitions, .. } => {
                    self.member.give_up(&partitions)?;
                    if partitions.contains(&self.token[0].partition) {
                        break;
                    }
                }
                Polled::Failed { error, .. } if error.kind == Kind::Denied => bail!(error),
                _ => {}
            }
        }
        Ok(())
    }
}

/// For work under the lock that can start over. Under exactly-once, another command that joins the group aborts this
/// one's transaction, so one failure means little.
pub fn retry_if_fenced(guarantee: Guarantee, mut work: impl FnMut() -> anyhow::Result<()>) -> anyhow::Result<()> {
    let may_pass = |error: &anyhow::Error| {
        guarantee == Guarantee::ExactlyOnce
            && error.downcast_ref::<kafka::Error>().is_some_and(|error| error.kind == Kind::Other)
    };
    for _ in 1..ATTEMPTS {
        match work() {
            Err(error) if may_pass(&error) => {}
            ended => return ended,
        }
    }
    work()
}
