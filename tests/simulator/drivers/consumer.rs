//! A member of a group, as `GroupMember` and its `Consumer` are to a driver.

use std::rc::Rc;

use super::super::{
    model::{
        Milestone, Model,
        group::{Change, GroupName, MemberId, Standing},
        log::{PARTITIONS, Stored},
        producer::error,
    },
    scenario::Edition,
    world::World,
};
use crate::kafka::{Kind, Position, Result};

/// How long a request for offsets waits for a transaction that has some pending.
const REQUEST_TIMEOUT: u64 = 10_000;

pub enum Fetched {
    Record(Rc<Stored>),
    End { partition: usize, offset: i64 },
}

/// What fences a transaction.
#[derive(Clone, Copy)]
pub struct Generation {
    pub member: MemberId,
    pub epoch: u32,
}

pub struct Consumer {
    pub world: Rc<World>,
    pub process: usize,
    pub id: MemberId,
    /// The next offset of each partition that is fetched, and whether that has been reported as its end.
    fetching: [Option<(i64, bool)>; PARTITIONS],
    stored: [Option<i64>; PARTITIONS],
}

impl Consumer {
    pub fn join(world: &Rc<World>, process: usize, group: GroupName) -> Self {
        let Model { groups, random, .. } = &mut *world.model();
        let id = MemberId { group, process, number: groups[group as usize].join(process, random) };
        Self { world: world.clone(), process, id, fetching: Default::default(), stored: Default::default() }
    }

    pub fn edition(&self) -> Edition {
        self.world.model().processes[self.process].edition
    }

    pub fn is_stopping(&self) -> bool {
        self.world.model().processes[self.process].is_stopping
    }

    pub fn is_dead(&self) -> bool {
        self.world.model().processes[self.process].is_dead
    }

    /// A member that has just been woken may not have heard yet.
    pub fn is_lost(&self) -> bool {
        let is_inside = self.world.model().is_inside(self.id);
        !is_inside && self.world.random(0..2) == 0
    }

    /// Also commits what has been stored.
    pub fn change(&mut self) -> Option<Change> {
        if self.is_dead() {
            return None;
        }
        self.commit_stored();
        let mut model = self.world.model();
        let change = model.groups[self.id.group as usize].poll(self.id.number)?;
        match &change {
            Change::Assigned(partitions) => model.trace(format_args!("{} gets {partitions:?}", self.id)),
            Change::Revoked { partitions, lost } => {
                model.trace(format_args!("{} has to give up {partitions:?}", self.id));
                model.milestones.extend(lost.then_some(Milestone::PartitionsLost));
            }
        }
        Some(change)
    }

    pub fn fetch(&mut self) -> Option<Fetched> {
        if self.is_dead() {
            return None;
        }
        let first = self.world.random(0..PARTITIONS as u64) as usize;
        let model = self.world.model();
        for partition in (first..first + PARTITIONS).map(|one| one % PARTITIONS) {
            let Some((next, is_at_end)) = &mut self.fetching[partition] else { continue };
            let log = model.log(self.id.group.topic(), partition);
            if *is_at_end && *next == log.stable as i64 {
                continue;
            }
            let stored = log.read(*next).next();
            (*next, *is_at_end) = stored.map_or((log.stable as i64, true), |stored| (stored.record.offset + 1, false));
            return Some(
                stored.map_or(Fetched::End { partition, offset: *next }, |stored| Fetched::Record(stored.clone())),
            );
        }
        None
    }

    pub fn seek(&mut self, partition: usize, offset: i64) {
        self.fetching[partition] = Some((offset, false));
    }

    pub fn pause(&mut self, partition: usize) {
        self.fetching[partition] = None;
    }

    pub fn store(&mut self, positions: &[Position]) {
        positions.iter().for_each(|position| self.stored[position.partition.number as usize] = Some(position.offset));
    }

    fn commit_stored(&mut self) {
        for partition in 0..PARTITIONS {
            if self.stored[partition].is_some_and(|offset| self.try_commit(&[(partition, offset)]).is_ok()) {
                self.stored[partition] = None;
            }
        }
    }

    pub fn commit(&self, offsets: &[(usize, i64)]) -> Result<()> {
        if offsets.is_empty() {
            return Ok(());
        }
        self.world.round_trip(self.process);
        self.try_commit(offsets)
    }

    fn try_commit(&self, offsets: &[(usize, i64)]) -> Result<()> {
        let mut model = self.world.model();
        // A trigger's offsets lie in a group without members, which fences nobody.
        let is_admitted = model.is_inside(self.id) || self.id.group == GroupName::Triggers;
        if !is_admitted || model.loses_one(self.process) {
            return Err(error(Kind::Other));
        }
        offsets.iter().for_each(|&(partition, offset)| model.commit_offset(self.id.group, partition, offset));
        if model.loses_one(self.process) { Err(error(Kind::Other)) } else { Ok(()) }
    }

    pub fn give_up(&mut self, partitions: &[usize]) {
        if self.is_dead() {
            return;
        }
        self.commit_stored();
        partitions.iter().for_each(|&partition| (self.fetching[partition], self.stored[partition]) = (None, None));
        let mut model = self.world.model();
        model.trace(format_args!("{} gives up {partitions:?}", self.id));
        let Model { groups, random, .. } = &mut *model;
        groups[self.id.group as usize].give_up(self.id.number, partitions, random);
    }

    pub fn leave(&mut self) {
        if !self.is_dead() {
            let Model { groups, random, .. } = &mut *self.world.model();
            groups[self.id.group as usize].members[self.id.number].owned.clear();
            groups[self.id.group as usize].remove(self.id.number, Standing::Gone, random);
        }
    }

    pub fn generation(&self) -> Result<Generation> {
        let epoch = self.world.model().groups[self.id.group as usize].members[self.id.number].epoch;
        if self.is_lost() { Err(error(Kind::Other)) } else { Ok(Generation { member: self.id, epoch }) }
    }

    pub fn committed(&self, partition: usize) -> Result<Option<i64>> {
        committed(&self.world, self.process, self.id.group, partition)
    }
}

/// A group's offset, once no transaction has one pending.
pub fn committed(world: &World, process: usize, group: GroupName, partition: usize) -> Result<Option<i64>> {
    let deadline = world.millis() + REQUEST_TIMEOUT;
    while world.model().has_pending_offset(group, partition) {
        if world.millis() >= deadline {
            return Err(error(Kind::Other));
        }
        world.block(process, 1000);
    }
    let mut model = world.model();
    if model.loses_one(process) { Err(error(Kind::Other)) } else { Ok(model.groups[group as usize].offsets[partition]) }
}
