//! Which writes Kafka has acknowledged, counted by batch so that a record costs three additions.

use std::collections::VecDeque;

use crate::kafka::Ticket;

/// A batch's number. They rise for as long as the ledger lives.
pub type BatchNumber = u64;

#[derive(Clone, Copy, Default)]
struct Batch {
    records: usize,
    bytes: usize,
    /// A failed record stays in this count, so that its batch never settles.
    unacknowledged: usize,
}

#[derive(Default)]
pub struct Ledger {
    /// The number of the last batch that has settled, along with all before it.
    settled: BatchNumber,
    sealed: VecDeque<Batch>,
    open: Batch,
    /// Of all batches that have not settled.
    records: usize,
    bytes: usize,
}

impl Ledger {
    /// The batch that has the last record so far.
    pub fn latest(&self) -> BatchNumber {
        self.settled + self.sealed.len() as u64 + u64::from(self.open.records > 0)
    }

    /// For the next record.
    pub fn ticket(&self) -> Ticket {
        (self.settled + self.sealed.len() as u64) as Ticket
    }

    pub fn add(&mut self, bytes: usize) {
        self.open = Batch {
            records: self.open.records + 1,
            bytes: self.open.bytes + bytes,
            unacknowledged: self.open.unacknowledged + 1,
        };
        self.records += 1;
        self.bytes += bytes;
    }

    /// Ends the current batch. Call it before acknowledgements are taken.
    pub fn seal(&mut self) {
        if self.open.records > 0 {
            self.sealed.push_back(std::mem::take(&mut self.open));
        }
    }

    pub fn acknowledge(&mut self, ticket: Ticket, records: usize) {
        let place = self.place(ticket);
        self.sealed[place].unacknowledged -= records;
        while let Some(batch) = self.sealed.pop_front_if(|batch| batch.unacknowledged == 0) {
            self.settled += 1;
            self.records -= batch.records;
            self.bytes -= batch.bytes;
        }
    }

    fn place(&self, ticket: Ticket) -> usize {
        ticket.wrapping_sub(self.settled as Ticket) as usize
    }

    /// All that was written up to and in this batch is acknowledged.
    pub fn settled(&self) -> BatchNumber {
        self.settled
    }

    /// The records and bytes that have not settled.
    pub fn load(&self) -> (usize, usize) {
        (self.records, self.bytes)
    }

    /// How many of the records that have not settled lie after this ticket's batch.
    pub fn records_after(&self, ticket: Ticket) -> usize {
        self.sealed.iter().chain([&self.open]).skip(self.place(ticket) + 1).map(|batch| batch.records).sum()
    }

    /// Forgets what has not settled.
    pub fn clear(&mut self) {
        *self = Self { settled: self.latest(), ..Self::default() };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_batch_settles_only_after_all_before_it() {
        // The tickets wrap around within the test.
        let mut ledger = Ledger { settled: Ticket::MAX.into(), ..Ledger::default() };
        let [first, second] = [2, 1].map(|records| {
            let ticket = ledger.ticket();
            (0..records).for_each(|_| ledger.add(10));
            let batch = (ledger.latest(), ticket);
            ledger.seal();
            batch
        });
        let wrote_nothing = ledger.latest();
        ledger.add(10);
        let settled = |ledger: &Ledger| [first.0, second.0, wrote_nothing].map(|batch| batch <= ledger.settled());
        ledger.acknowledge(second.1, 1);
        ledger.acknowledge(first.1, 1);
        assert_eq!((settled(&ledger), ledger.load()), ([false; 3], (4, 40)));
        ledger.acknowledge(first.1, 1);
        assert_eq!((settled(&ledger), ledger.load()), ([true; 3], (1, 10)));
    }
}
