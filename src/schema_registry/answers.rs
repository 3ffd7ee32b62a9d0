//! The answers at hand: how long each stands, and how many are kept.

use std::{
    cell::RefCell,
    collections::VecDeque,
    hash::BuildHasher,
    sync::{
        Mutex, PoisonError,
        atomic::{AtomicU64, Ordering},
    },
    time::{Duration, Instant},
};

use dashmap::DashMap;

use crate::schema::{Answer, Question, SchemaRef};

const MAX_ENTRIES: usize = 10_000;
const MAX_TEXT: usize = 64 << 20;
/// A subject's versions, and a schema's subjects, are refreshed this often while they are in use.
const VERSIONS_FRESH: Duration = Duration::from_secs(10);
/// How long "no such schema" stands.
const MISS_STANDS: Duration = Duration::from_secs(5);
/// How soon a failed fetch is tried again, and how long it is reported if nobody asks in between.
const RETRY_AFTER: Duration = Duration::from_millis(500);
const FAILURE_STANDS: Duration = Duration::from_secs(5);
/// How soon a route's schema is asked about again: with an id, since its subject may be deleted, and without one.
const ID_FRESH: Duration = Duration::from_secs(30);
const REGISTER_AGAIN: Duration = Duration::from_secs(2);
/// A miss or failure waits this long for whoever asked, however slow they are to come back.
const UNREAD_STANDS: Duration = Duration::from_secs(30);

pub struct Answers {
    /// Tells this cache's entries from another's among a thread's own.
    id: u64,
    entries: DashMap<SchemaRef, Entry>,
    /// Schemas and misses are bounded apart, so that invented ids push out no schema.
    found: Mutex<Queue>,
    others: Mutex<Queue>,
}

struct Entry {
    answer: Answer,
    at: Instant,
    read: bool,
    refreshing: bool,
    /// Whatever it says stands until it is replaced, so that no record waits twice for one route's registry.
    is_registration: bool,
}

/// Oldest first, with the size of each.
#[derive(Default)]
struct Queue {
    keys: VecDeque<(SchemaRef, usize)>,
    size: usize,
}

pub struct Hit {
    pub answer: Answer,
    /// The caller has to fetch it again, in the background.
    pub refresh: bool,
}

/// What a thread has lately been told, so that its usual answer takes no lock.
struct Own {
    cache: u64,
    wanted: SchemaRef,
    answer: Answer,
    until: Option<Instant>,
}

const OWN_SLOTS: usize = 256;

thread_local! {
    static OWN: RefCell<Vec<Option<Own>>> = RefCell::new((0..OWN_SLOTS).map(|_| None).collect());
}

impl Answers {
    pub fn new() -> Self {
        static IDS: AtomicU64 = AtomicU64::new(0);
        let (entries, found, others) = Default::default();
        Self { id: IDS.fetch_add(1, Ordering::Relaxed), entries, found, others }
    }

    pub fn get(&self, wanted: &SchemaRef) -> Option<Hit> {
        let slot = foldhash::fast::FixedState::default().hash_one(wanted) as usize % OWN_SLOTS;
        OWN.with_borrow_mut(|own| {
            if let Some(own) = &own[slot]
                && own.cache == self.id
                && own.wanted == *wanted
                && own.until.is_none_or(|until| Instant::now() < until)
            {
                return Some(Hit { answer: own.answer.clone(), refresh: false });
            }
            let mut entry = self.entries.get_mut(wanted)?;
            let hit = entry.consult(Instant::now())?;
            let until = match hit.answer {
                Answer::Missing(_) | Answer::Refused(_) | Answer::Unavailable(_) => return Some(hit),
                Answer::Registered(_) => Some(entry.at + ID_FRESH),
                Answer::Versions(_) | Answer::Subjects(_) => Some(entry.at + VERSIONS_FRESH),
                Answer::Schema(_) | Answer::Listed(_) => None,
            };
            own[slot] = Some(Own { cache: self.id, wanted: wanted.clone(), answer: hit.answer.clone(), until });
            Some(hit)
        })
    }

    pub fn has(&self, wanted: &SchemaRef) -> bool {
        self.entries.get(wanted).is_some_and(|entry| entry.stands(Instant::now()))
    }

    /// Whether a registration has been answered, and not with an id.
    pub fn lacks_an_id(&self, wanted: &SchemaRef) -> bool {
        (self.entries.get(wanted))
            .is_some_and(|entry| entry.is_registration && !matches!(entry.answer, Answer::Registered(_)))
    }

    pub fn put(&self, wanted: &SchemaRef, answer: Answer) {
        let size = |answer: &Answer| match answer {
            Answer::Schema(schema) => Some(schema.size),
            Answer::Versions(all) => Some(all.iter().map(|schema| schema.size).sum()),
            Answer::Listed(_) | Answer::Registered(_) => Some(0),
            Answer::Subjects(all) => Some(all.iter().map(String::len).sum()),
            Answer::Missing(_) | Answer::Refused(_) | Answer::Unavailable(_) => None,
        };
        let before = self.entries.get(wanted).map(|entry| entry.answer.clone());
        let answer = match (&before, answer) {
            // What is cached keeps flowing through an outage.
            (Some(known), Answer::Unavailable(_)) if size(known).is_some() => known.clone(),
            (_, answer) => answer,
        };
        let (kept, was_kept) = (size(&answer), before.as_ref().map(|known| size(known).is_some()));
        // A refresh has nobody waiting for it.
        let read = self.entries.get(wanted).is_some_and(|entry| entry.refreshing);
        let is_registration = matches!(wanted.question, Question::Registration(_));
        self.entries
            .insert(wanted.clone(), Entry { answer, at: Instant::now(), read, refreshing: false, is_registration });
        if was_kept == Some(kept.is_some()) {
            return;
        }
        let queue = if kept.is_some() { &self.found } else { &self.others };
        let mut queue = queue.lock().unwrap_or_else(PoisonError::into_inner);
        queue.size += kept.unwrap_or(0);
        queue.keys.push_back((wanted.clone(), kept.unwrap_or(0)));
        while (queue.keys.len() > MAX_ENTRIES || (queue.size > MAX_TEXT && queue.keys.len() > 8))
            && let Some((oldest, its_size)) = queue.keys.pop_front()
        {
            queue.size -= its_size;
            self.entries.remove_if(&oldest, |_, entry| size(&entry.answer).is_some() == kept.is_some());
        }
    }
}

impl Entry {
    fn stands(&self, now: Instant) -> bool {
        let lasts = match self.answer {
            Answer::Schema(_) | Answer::Listed(_) | Answer::Versions(_) | Answer::Subjects(_) => return true,
            _ if self.refreshing || self.is_registration => return true,
            _ if !self.read => UNREAD_STANDS,
            Answer::Missing(_) | Answer::Refused(_) => MISS_STANDS,
            Answer::Registered(_) => ID_FRESH,
            Answer::Unavailable(_) => FAILURE_STANDS,
        };
        now.duration_since(self.at) < lasts
    }

    fn consult(&mut self, now: Instant) -> Option<Hit> {
        if !self.stands(now) {
            return None;
        }
        let age = now.duration_since(self.at);
        let is_due = match self.answer {
            Answer::Versions(_) | Answer::Subjects(_) => age >= VERSIONS_FRESH,
            Answer::Registered(_) => age >= ID_FRESH,
            _ if self.is_registration => age >= REGISTER_AGAIN,
            Answer::Unavailable(_) => age >= RETRY_AFTER,
            _ => false,
        };
        let refresh = is_due && !self.refreshing;
        self.read = true;
        self.refreshing |= refresh;
        Some(Hit { answer: self.answer.clone(), refresh })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(id: usize) -> SchemaRef {
        SchemaRef { registry: 0, question: Question::Id(id as u32, None) }
    }

    #[test]
    fn a_flood_of_misses_is_bounded_and_pushes_out_nothing_found() {
        let answers = Answers::new();
        answers.put(&id(0), Answer::Listed(1));
        (1..=2 * MAX_ENTRIES).for_each(|n| answers.put(&id(n), Answer::Missing("no".into())));
        assert_eq!(answers.entries.len(), MAX_ENTRIES + 1);
        assert!(answers.has(&id(0)) && !answers.has(&id(1)) && answers.has(&id(2 * MAX_ENTRIES)));
    }

    #[test]
    fn a_miss_is_brief_and_a_failure_is_retried_once_at_a_time() {
        let at = Instant::now();
        let entry = |answer| Entry { answer, at, read: false, refreshing: false, is_registration: false };
        let mut miss = entry(Answer::Missing("no".into()));
        assert!(miss.consult(at + MISS_STANDS).is_some(), "whoever asked gets the answer");
        assert!(miss.consult(at + MISS_STANDS).is_none());
        let mut failure = entry(Answer::Unavailable("down".into()));
        let refreshes = [at, at + RETRY_AFTER, at + UNREAD_STANDS].map(|now| failure.consult(now).unwrap().refresh);
        assert_eq!(refreshes, [false, true, false]);
    }

    #[test]
    fn an_outage_replaces_nothing_found() {
        let answers = Answers::new();
        answers.put(&id(1), Answer::Versions(Default::default()));
        answers.put(&id(1), Answer::Unavailable("down".into()));
        assert!(matches!(answers.get(&id(1)).unwrap().answer, Answer::Versions(_)));
    }
}
