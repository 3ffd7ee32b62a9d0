//! The transaction coordinator: epochs that fence an earlier producer, offsets that are pending, and time-outs.

use super::{
    Milestone, Millis, Model,
    group::GroupName,
    log::{PARTITIONS, Slot, Topic},
};

const TRANSACTION_TIMEOUT: Millis = 10_000;

pub struct TransactionalId {
    name: (usize, &'static str),
    epoch: u32,
    open: Option<Transaction>,
}

struct Transaction {
    times_out_at: Millis,
    offsets: Vec<(GroupName, usize, i64)>,
}

/// What a transactional producer writes under.
#[derive(Clone, Copy)]
pub struct Epoch {
    pub id: usize,
    number: u32,
}

impl Model {
    /// Aborts what the last producer of this name has left open, and fences that producer.
    pub fn init_transactions(&mut self, name: (usize, &'static str)) -> Epoch {
        let id = self.transactional_ids.iter().position(|known| known.name == name).unwrap_or_else(|| {
            self.transactional_ids.push(TransactionalId { name, epoch: 0, open: None });
            self.transactional_ids.len() - 1
        });
        Epoch { id, number: self.fence(id) }
    }

    fn fence(&mut self, id: usize) -> u32 {
        self.end_transaction(id, false);
        self.transactional_ids[id].epoch += 1;
        self.transactional_ids[id].epoch
    }

    pub fn is_fenced(&self, epoch: Epoch) -> bool {
        self.transactional_ids[epoch.id].epoch != epoch.number
    }

    /// Opens the transaction if it is not open, and adds these offsets.
    pub fn add_to_transaction(&mut self, id: usize, offsets: &[(GroupName, usize, i64)]) {
        let begun = Transaction { times_out_at: self.now + TRANSACTION_TIMEOUT, offsets: Vec::new() };
        self.transactional_ids[id].open.get_or_insert(begun).offsets.extend(offsets);
    }

    /// Reading a group's offset waits while this is so.
    pub fn has_pending_offset(&self, group: GroupName, partition: usize) -> bool {
        let mut pending = self.transactional_ids.iter().flat_map(|id| &id.open).flat_map(|open| &open.offsets);
        pending.any(|offset| (offset.0, offset.1) == (group, partition))
    }

    pub(super) fn time_out_transactions(&mut self) {
        for id in 0..self.transactional_ids.len() {
            if self.transactional_ids[id].open.as_ref().is_some_and(|open| open.times_out_at <= self.now) {
                self.reach(Milestone::TransactionTimedOut);
                self.fence(id);
            }
        }
    }

    pub fn end_transaction(&mut self, id: usize, commits: bool) {
        let Some(transaction) = self.transactional_ids[id].open.take() else { return };
        self.trace(format_args!("transaction {id} {}", if commits { "commits" } else { "aborts" }));
        let (mut committed, mut written) = (Vec::new(), Vec::new());
        for (topic, partition) in Topic::ALL.into_iter().flat_map(|topic| (0..PARTITIONS).map(move |one| (topic, one)))
        {
            let log = &mut self.logs[topic as usize][partition];
            for slot in &mut log.slots[log.stable..] {
                let Slot::Open(stored, owner) = slot else { continue };
                if *owner == id {
                    committed.extend(commits.then(|| stored.clone()));
                    *slot = if commits { Slot::Committed(stored.clone()) } else { Slot::Unreadable };
                    written.push((topic, partition));
                }
            }
        }
        self.checker.committed(&committed.iter().map(|stored| &**stored).collect::<Vec<_>>());
        written.dedup();
        written.into_iter().for_each(|(topic, partition)| self.append_marker(topic, partition));
        for (group, partition, offset) in transaction.offsets.into_iter().filter(|_| commits) {
            self.commit_offset(group, partition, offset);
        }
    }
}
