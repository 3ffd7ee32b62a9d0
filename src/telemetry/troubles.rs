//! What is going wrong just now, as each part of the service reports it. `health` words these for operators.

use std::{
    collections::BTreeMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::{Duration, Instant},
};

use jiff::Timestamp;

const DENIAL_TOLD: Duration = Duration::from_secs(15);

/// Where a trouble lies. Each has at most one at a time.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Part {
    /// The config's files are refused.
    Config,
    /// A file that `include` bounds is refused.
    TeamFile {
        team: String,
        file: String,
    },
    /// Keys that do not reload have been edited. The cause lists them.
    FixedKeys,
    StateFolder,
    /// Its history cannot be read or written.
    Probation,
    /// A registry does not answer its probe.
    Registry(String),
    /// A fetch from a registry has failed.
    SchemaFetch(String),
    /// A typed route has no id for one of its schemas.
    RouteSchema(String),
    /// A worker waits for the group to give it partitions.
    Joining(usize),
    /// The group or an input refuses a worker.
    Reading(usize),
    /// Kafka has not taken the records of a request.
    Ingress,
    Release,
    TriggerStart,
    TriggerReading,
}

#[derive(Clone, Debug)]
pub struct Trouble {
    pub cause: String,
    pub since: Timestamp,
    /// None lasts until it is cleared.
    until: Option<Instant>,
}

fn standing() -> MutexGuard<'static, BTreeMap<Part, Trouble>> {
    static TROUBLES: Mutex<BTreeMap<Part, Trouble>> = Mutex::new(BTreeMap::new());
    let (mut troubles, now) = (TROUBLES.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
    troubles.retain(|_, trouble| trouble.until.is_none_or(|until| now < until));
    troubles
}

impl Part {
    /// The trouble stands until `clear`.
    pub fn report(self, cause: impl ToString) {
        self.put(cause.to_string(), None);
    }

    /// For a failure whose end nothing announces: it stands for this long after it last happened.
    pub fn report_for(self, time: Duration, cause: impl ToString) {
        self.put(cause.to_string(), Some(Instant::now() + time));
    }

    /// For a denial that a group's member has met. One that is out of its group hears of the end by being let in, and one
    /// that is in may just go on.
    pub fn report_denial(self, is_in_group: bool, cause: impl ToString) {
        if is_in_group { self.report_for(DENIAL_TOLD, cause) } else { self.report(cause) }
    }

    pub fn clear(self) {
        standing().remove(&self);
    }

    pub fn set(self, cause: Option<impl ToString>) {
        match cause {
            Some(cause) => self.report(cause),
            None => self.clear(),
        }
    }

    pub fn trouble(&self) -> Option<Trouble> {
        standing().get(self).cloned()
    }

    fn put(self, cause: String, until: Option<Instant>) {
        let mut troubles = standing();
        let since = troubles.get(&self).map_or_else(Timestamp::now, |earlier| earlier.since);
        troubles.insert(self, Trouble { cause, since, until });
    }
}

pub fn troubles() -> BTreeMap<Part, Trouble> {
    standing().clone()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_trouble_keeps_its_start_until_it_is_cleared_or_lapses() {
        let part = || Part::Registry("of this test".into());
        part().report("refused");
        let since = part().trouble().unwrap().since;
        part().report_for(Duration::from_hours(1), "timed out");
        assert_eq!(part().trouble().map(|now| (now.since, now.cause)), Some((since, "timed out".into())));
        part().report_for(Duration::ZERO, "once");
        assert!(part().trouble().is_none());
    }
}
