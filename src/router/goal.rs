//! What `--until-end` has to reach: the inputs' end offsets as of its start.

use std::{
    collections::{BTreeSet, HashMap},
    sync::{Mutex, MutexGuard},
};

use crate::kafka::{Admin, At, Partition, Result};

pub struct Goal {
    ends: HashMap<Partition, i64>,
    progress: Mutex<Progress>,
}

#[derive(Default)]
struct Progress {
    remaining: BTreeSet<Partition>,
    /// For each partition, the offset that is done.
    done: HashMap<Partition, i64>,
    failures: Vec<String>,
}

impl Goal {
    pub fn new(source: &Admin, topics: &[String]) -> Result<Self> {
        let (mut ends, mut progress) = (HashMap::new(), Progress::default());
        for topic in topics {
            for range in source.ranges(topic, At::Beginning, At::End)? {
                // Even one that is empty by now may have lost records to retention, which its worker finds out.
                if range.to > 0 {
                    progress.remaining.insert(range.partition.clone());
                }
                progress.done.insert(range.partition.clone(), range.from);
                ends.insert(range.partition, range.to);
            }
        }
        Ok(Self { ends, progress: Mutex::new(progress) })
    }

    fn progress(&self) -> MutexGuard<'_, Progress> {
        self.progress.lock().expect("no panic holds it")
    }

    /// A partition that has been added since has nothing to read.
    pub fn end_of(&self, partition: &Partition) -> i64 {
        self.ends.get(partition).copied().unwrap_or_default()
    }

    pub fn remaining(&self) -> Vec<Partition> {
        self.progress().remaining.iter().cloned().collect()
    }

    /// Notes a committed offset.
    pub fn advance(&self, partition: &Partition, offset: i64) {
        let mut progress = self.progress();
        if let Some(done) = progress.done.get_mut(partition) {
            *done = offset.max(*done);
        }
        if offset >= self.end_of(partition) {
            progress.remaining.remove(partition);
        }
    }

    /// How many offsets are still to go.
    pub fn distance(&self) -> u64 {
        self.progress().done.iter().map(|(partition, done)| (self.end_of(partition) - done).max(0) as u64).sum()
    }

    /// The run goes on without this partition, and ends in failure.
    pub fn give_up(&self, partition: &Partition, why: String) {
        if self.progress().remaining.remove(partition) {
            self.fail(why);
        }
    }

    /// The run goes on, and ends in failure.
    pub fn fail(&self, why: String) {
        self.progress().failures.push(why);
    }

    pub fn outcome(&self) -> anyhow::Result<()> {
        const SHOWN: usize = 5;
        let failures = &self.progress().failures;
        let more = failures.len().checked_sub(SHOWN).filter(|more| *more > 0).map(|more| format!("and {more} more"));
        anyhow::ensure!(
            failures.is_empty(),
            "{}",
            failures.iter().take(SHOWN).cloned().chain(more).collect::<Vec<_>>().join("\n")
        );
        Ok(())
    }
}
