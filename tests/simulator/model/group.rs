//! A consumer group: who is to own each partition, who does, and the committed offsets.

use std::fmt;

use super::log::{PARTITIONS, Topic};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GroupName {
    Router,
    Release,
    Triggers,
}

impl GroupName {
    pub fn topic(self) -> Topic {
        [Topic::Input, Topic::Quarantine, Topic::A][self as usize]
    }
}

#[derive(Clone, Copy)]
pub struct MemberId {
    pub group: GroupName,
    pub number: usize,
    pub process: usize,
}

impl fmt::Display for MemberId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} of process {}", self.group, self.process)
    }
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Inside,
    /// Its session has timed out. It still thinks that it owns its partitions.
    Expelled,
    Gone,
}

pub struct Member {
    pub process: usize,
    pub standing: Standing,
    pub owned: Vec<usize>,
    /// Rises with each change of its partitions. A transaction's offsets need the present one.
    pub epoch: u32,
    has_to_revoke_all: bool,
}

pub enum Change {
    Assigned(Vec<usize>),
    Revoked { partitions: Vec<usize>, lost: bool },
}

#[derive(Default)]
pub struct Group {
    /// If so, every member gives up all its partitions in each rebalance.
    pub is_eager: bool,
    pub members: Vec<Member>,
    pub offsets: [Option<i64>; PARTITIONS],
    /// The member that is to own each partition.
    target: [Option<usize>; PARTITIONS],
}

impl Group {
    pub fn join(&mut self, process: usize, random: &mut fastrand::Rng) -> usize {
        let standing = Standing::Inside;
        self.members.push(Member { process, standing, owned: Vec::new(), epoch: 0, has_to_revoke_all: false });
        self.rebalance(random);
        self.members.len() - 1
    }

    pub fn remove(&mut self, member: usize, standing: Standing, random: &mut fastrand::Rng) {
        self.members[member].standing = standing;
        self.rebalance(random);
    }

    pub fn rebalance(&mut self, random: &mut fastrand::Rng) {
        let inside: Vec<_> =
            (0..self.members.len()).filter(|one| self.members[*one].standing == Standing::Inside).collect();
        self.target = std::array::from_fn(|_| random.choice(&inside).copied());
        for member in &mut self.members {
            member.has_to_revoke_all = self.is_eager && member.standing == Standing::Inside && !member.owned.is_empty();
        }
    }

    pub fn poll(&mut self, number: usize) -> Option<Change> {
        let member = &self.members[number];
        if member.standing != Standing::Inside {
            return Some(Change::Revoked { partitions: member.owned.clone(), lost: true });
        }
        let is_leaving = |partition: &usize| member.has_to_revoke_all || self.target[*partition] != Some(number);
        if member.owned.iter().any(is_leaving) {
            return Some(Change::Revoked {
                partitions: member.owned.iter().copied().filter(is_leaving).collect(),
                lost: false,
            });
        }
        let is_in_the_way = |other: &Member, partition: usize| {
            other.standing == Standing::Inside && (other.has_to_revoke_all || other.owned.contains(&partition))
        };
        let mut free = Vec::new();
        for partition in 0..PARTITIONS {
            let is_due = self.target[partition] == Some(number) && !member.owned.contains(&partition);
            if is_due && !self.members.iter().any(|other| is_in_the_way(other, partition)) {
                free.push(partition);
            }
        }
        if free.is_empty() {
            return None;
        }
        self.members[number].owned.extend(&free);
        self.members[number].epoch += 1;
        Some(Change::Assigned(free))
    }

    /// A member that has lost its partitions joins again.
    pub fn give_up(&mut self, number: usize, partitions: &[usize], random: &mut fastrand::Rng) {
        let member = &mut self.members[number];
        member.owned.retain(|partition| !partitions.contains(partition));
        member.has_to_revoke_all &= !member.owned.is_empty();
        member.epoch += 1;
        if member.standing == Standing::Expelled && member.owned.is_empty() {
            member.standing = Standing::Inside;
            self.rebalance(random);
        }
    }
}
