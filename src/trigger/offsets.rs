//! The triggers' offsets: opening a share where its trigger stands, committing what is finished, and closing it.
//!
//! Each trigger's offsets lie in a group of its own, which has no members. Who may commit them is settled in the one
//! group that all triggers share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    time::{Duration, Instant},
};

use super::{
    partition::{Command, Event},
    running::{OpenShare, RunningTrigger, Shut},
    share::Share,
};
use crate::{
    kafka::{Admin, Committed, Error, GroupOffsets, Kind, Partition, Result, TopicLayouts},
    offsets::{BookmarkSchedule, Bounds, KnownOffsets, OffsetOwner},
    topics::StateStore,
};

pub struct TriggerOffsets {
    pub admin: Admin,
    pub groups: GroupOffsets,
    pub store: StateStore,
}

/// A trigger, and some of its partitions.
pub type Selection<'a> = (&'a mut RunningTrigger, Vec<Partition>);

/// The offsets to commit for one trigger.
type Marks = Vec<(Partition, Committed)>;

/// Where a share starts, and what its group had committed.
type Start = (Committed, Option<Committed>);

impl TriggerOffsets {
    /// Opens a share for each of these partitions, or notes why not.
    pub fn open(&mut self, mut wanted: Vec<Selection<'_>>) {
        let found = self.find_starts(&wanted);
        let mut starts = Vec::new();
        for ((running, partitions), found) in wanted.iter_mut().zip(found) {
            let each = partitions.iter().cloned().zip(found);
            starts.push(
                each.filter_map(|(partition, start)| {
                    running.unless_shut(&partition, start).map(|start| (partition, start))
                })
                .collect::<Vec<_>>(),
            );
        }
        // Committing also shows that no earlier release is still at work in the trigger's own group.
        let commits = wanted.iter().zip(&starts).map(|((running, _), starts)| {
            (
                running.group.as_str(),
                starts.iter().map(|(partition, (start, _))| (partition.clone(), start.clone())).collect::<Vec<_>>(),
            )
        });
        let mut answers =
            self.groups.commit(&commits.filter(|(_, starts)| !starts.is_empty()).collect::<Vec<_>>()).into_iter();
        for ((running, _), starts) in wanted.into_iter().zip(starts).filter(|(_, starts)| !starts.is_empty()) {
            let answer = answers.next().expect("each group has its answer");
            for (partition, (Committed { offset, topic_id }, before)) in starts {
                if running.unless_shut(&partition, answer.clone()).is_some() {
                    let share = Arc::new(Share::new(partition.at(offset), topic_id, &running.deliverer, &running.load));
                    let bookmarks = BookmarkSchedule::new(before.as_ref(), Instant::now());
                    running.shut.remove(&partition);
                    running.open.insert(partition, OpenShare { share, bookmarks, horizon: Default::default() });
                }
            }
            running.brief_shares();
            self.bookmark_what_is_due(running);
        }
    }

    /// By trigger and partition.
    fn find_starts(&mut self, wanted: &[Selection<'_>]) -> Vec<Vec<Result<Start>>> {
        let groups: Vec<_> =
            wanted.iter().map(|(running, partitions)| (running.group.as_str(), &partitions[..])).collect();
        let committed = self.groups.read(&groups);
        let partitions: BTreeSet<_> = wanted.iter().flat_map(|(_, partitions)| partitions).cloned().collect();
        let layouts = self.admin.layouts(partitions.iter().map(|partition| partition.topic.as_str()));
        let bounds = layouts.as_ref().map(|layouts| self.bounds(Vec::from_iter(partitions), layouts));
        let needs_state = committed.iter().flatten().flatten().any(Option::is_none);
        let state = needs_state.then(|| self.store.read()).transpose();
        let start = |running: &RunningTrigger, partition: &Partition, committed: Option<Committed>| {
            let topic_id = layouts.as_ref().map_err(Error::clone)?.id(&partition.topic).cloned();
            let bounds = Some(bounds.as_ref().map_err(|error| (*error).clone())?[partition].clone()?);
            let state = state.as_ref().map_err(Error::clone)?;
            let bookmark =
                state.as_ref().map_or(Ok(None), |state| running.offset_owner().bookmarked(state, partition))?;
            let (start, starts_anew) = running.itinerary.start(&partition.topic, partition.number, topic_id.as_ref());
            let known = KnownOffsets { topic_id, committed, bookmark, start, starts_anew, bounds };
            let explain =
                |obstacle| running.offset_owner().explain(&running.deliverer.context.config, partition, obstacle);
            Ok((Committed { offset: known.next_offset().map_err(explain)?, topic_id: known.topic_id }, known.committed))
        };
        let of_trigger = |((running, partitions), committed): (&Selection<'_>, Result<Vec<_>>)| match committed {
            Ok(all) => partitions.iter().zip(all).map(|(partition, one)| start(running, partition, one)).collect(),
            Err(error) => partitions.iter().map(|_| Err(error.clone())).collect(),
        };
        wanted.iter().zip(committed).map(of_trigger).collect()
    }

    /// Topic by topic, so that one which cannot be read keeps no other from being opened.
    fn bounds(&self, sorted: Vec<Partition>, layouts: &TopicLayouts) -> BTreeMap<Partition, Result<Bounds>> {
        let mut all = BTreeMap::new();
        for partitions in sorted.chunk_by(|a, b| a.topic == b.topic) {
            let topic = &partitions[0].topic;
            let exists = layouts.get(topic).ok_or_else(|| Error::other(format!("the topic {topic} does not show")));
            let bounds = exists.and_then(|_| Bounds::of(&self.admin, partitions));
            let each = |(place, partition): (usize, &Partition)| {
                (partition.clone(), bounds.as_ref().map(|all| all[place]).map_err(Error::clone))
            };
            all.extend(partitions.iter().enumerate().map(each));
        }
        all
    }

    /// Commits the offsets that have moved, or are about to expire.
    pub fn commit_progress<'a>(&mut self, triggers: impl Iterator<Item = &'a mut RunningTrigger>) {
        let with_partitions = |running: &'a mut RunningTrigger| {
            let partitions = running.open.keys().cloned().collect();
            (running, partitions)
        };
        for (running, _) in self.commit(triggers.map(with_partitions).collect(), false) {
            self.bookmark_what_is_due(running);
        }
    }

    /// Commits and bookmarks shares that are about to be given up.
    pub fn commit_for_the_last_time(&mut self, leaving: Vec<Selection<'_>>) {
        for (running, committed) in self.commit(leaving, true) {
            for (partition, Committed { offset, topic_id }) in committed {
                running.offset_owner().bookmark(&self.store, &partition.at(offset), topic_id.as_ref());
            }
        }
    }

    /// Gives what has been committed.
    fn commit<'a>(&mut self, some: Vec<Selection<'a>>, is_last: bool) -> Vec<(&'a mut RunningTrigger, Marks)> {
        let mark = |share: &Share| {
            let Command::Commit(offset) = share.tell(Event::CommitTime { is_last })? else { return None };
            Some((share.partition.clone(), Committed { offset, topic_id: share.topic_id.clone() }))
        };
        let with_marks = |(running, partitions): Selection<'a>| {
            let marks: Marks = partitions.iter().filter_map(|partition| mark(&running.open[partition].share)).collect();
            (!marks.is_empty()).then_some((running, marks))
        };
        let mut due: Vec<_> = some.into_iter().filter_map(with_marks).collect();
        let requests: Vec<_> = due.iter().map(|(running, marks)| (running.group.as_str(), marks.clone())).collect();
        let mut answers = self.groups.commit(&requests).into_iter();
        due.retain(|(running, marks)| {
            let answer = answers.next().expect("each group has its answer");
            match &answer {
                Ok(()) => {
                    marks.iter().for_each(|(one, mark)| _ = running.open[one].share.tell(Event::Committed(mark.offset)))
                }
                Err(error) => running.report("commit", &format!("some events may be delivered again: {error}")),
            }
            answer.is_ok()
        });
        due
    }

    fn bookmark_what_is_due(&self, running: &mut RunningTrigger) {
        let (owner, now) = (OffsetOwner::Trigger(running.deliverer.name()), Instant::now());
        for (partition, OpenShare { share, bookmarks, .. }) in &mut running.open {
            let committed = share.state().machine.committed();
            if bookmarks.is_due(committed, now) {
                owner.bookmark(&self.store, &partition.at(committed), share.topic_id.as_ref());
                bookmarks.done(committed, now);
            }
        }
    }
}

impl RunningTrigger {
    fn unless_shut<T>(&mut self, partition: &Partition, result: Result<T>) -> Option<T> {
        let error = match result {
            Ok(value) => return Some(value),
            Err(error) => error,
        };
        let rest = Duration::from_secs(if matches!(error.kind, Kind::OutOfRange | Kind::Denied) { 3 } else { 1 });
        match error.kind {
            // It is told with the other stoppages.
            Kind::OutOfRange => {}
            Kind::GroupInUse => {
                self.warn("open", &format!("it waits for an earlier release of semroute to stop: {error}"))
            }
            _ => self.report("open", &error),
        }
        self.shut.insert(partition.clone(), Shut { error, retry_at: Instant::now() + rest });
        None
    }
}
