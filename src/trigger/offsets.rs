//! The triggers' offsets: opening a share where its trigger stands, committing what is finished, and closing it.
//!
//! Each trigger's offsets lie in a group of its own, which has no members. Who may commit them is settled in the one
//! group that all triggers share.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
    thread::sleep,
    time::{Duration, Instant},
};

use super::{
    cursor::{Cursor, Filter},
    running::{OpenShare, RunningTrigger, Shut},
    share::Share,
};
use crate::{
    kafka::{Admin, Committed, Error, GroupOffsets, Kind, Partition, Result, TopicLayouts},
    offsets::{BookmarkSchedule, Bounds, KnownOffsets, Obstacle},
    topics::StateStore,
};

/// How long calls under way may take to end when their partition is given up. The next owner repeats the rest.
const GRACE: Duration = Duration::from_secs(5);
/// The first part of that time, in which calls still start. An event that is finished ahead of another would be repeated.
const LAST_CALLS: Duration = Duration::from_secs(2);
/// The offsets of a group without members expire, counted from their last commit.
const RENEW_AFTER: Duration = Duration::from_secs(30);

pub struct TriggerOffsets {
    pub admin: Admin,
    pub offsets: GroupOffsets,
    pub store: StateStore,
}

/// A trigger, and some of its partitions.
pub type Selection<'a> = (&'a mut RunningTrigger, Vec<Partition>);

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
            self.offsets.commit(&commits.filter(|(_, starts)| !starts.is_empty()).collect::<Vec<_>>()).into_iter();
        for ((running, _), starts) in wanted.into_iter().zip(starts).filter(|(_, starts)| !starts.is_empty()) {
            let answer = answers.next().expect("each group has its answer");
            for (partition, (Committed { offset, topic_id }, before)) in starts {
                if running.unless_shut(&partition, answer.clone()).is_some() {
                    let cursor = Cursor::new(offset, Filter::default());
                    let share =
                        Arc::new(Share::new(partition.clone(), topic_id, cursor, &running.deliverer, &running.load));
                    let (now, bookmarks) = (Instant::now(), BookmarkSchedule::new(before.as_ref(), Instant::now()));
                    running.shut.remove(&partition);
                    running.open.insert(
                        partition,
                        OpenShare {
                            share,
                            committed: offset,
                            committed_at: now,
                            bookmarks,
                            horizon: Default::default(),
                        },
                    );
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
        let committed = self.offsets.read(&groups);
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

    /// Commits the marks that have moved, or are about to expire.
    pub fn commit_progress<'a>(&mut self, triggers: impl Iterator<Item = &'a mut RunningTrigger>) {
        let is_due =
            |open: &OpenShare| open.share.state().mark() != open.committed || open.committed_at.elapsed() > RENEW_AFTER;
        let due = triggers.map(|running| {
            let partitions =
                running.open.iter().filter(|(_, open)| is_due(open)).map(|(partition, _)| partition.clone()).collect();
            (running, partitions)
        });
        for (running, _) in self.commit(due.collect()) {
            self.bookmark_what_is_due(running);
        }
    }

    /// Gives those whose marks are committed.
    fn commit<'a>(&mut self, mut some: Vec<Selection<'a>>) -> Vec<Selection<'a>> {
        // An offset of a topic that is gone would undo an operator's reset.
        let is_current = |share: &Share| share.state().obstacle != Some(Obstacle::Recreated);
        some.iter_mut().for_each(|(running, partitions)| partitions.retain(|one| is_current(&running.open[one].share)));
        some.retain(|(_, partitions)| !partitions.is_empty());
        let mark = |share: &Share| {
            (share.partition.clone(), Committed { offset: share.state().mark(), topic_id: share.topic_id.clone() })
        };
        let marks: Vec<Vec<_>> = some
            .iter()
            .map(|(running, partitions)| partitions.iter().map(|one| mark(&running.open[one].share)).collect())
            .collect();
        let groups = some.iter().map(|(running, _)| running.group.as_str());
        let answers = self.offsets.commit(&groups.zip(marks.clone()).collect::<Vec<_>>());
        let mut committed = Vec::new();
        for (((running, partitions), marks), answer) in some.into_iter().zip(marks).zip(answers) {
            if let Err(error) = answer {
                running.report("commit", &format!("some events may be delivered again: {error}"));
                continue;
            }
            for (partition, mark) in marks {
                running
                    .open
                    .entry(partition)
                    .and_modify(|open| (open.committed, open.committed_at) = (mark.offset, Instant::now()));
            }
            committed.push((running, partitions));
        }
        committed
    }

    fn bookmark_what_is_due(&self, running: &mut RunningTrigger) {
        let (deliverer, now) = (running.deliverer.clone(), Instant::now());
        for (partition, open) in running.open.iter_mut().filter(|(_, open)| open.bookmarks.is_due(open.committed, now))
        {
            let position = partition.at(open.committed);
            crate::offsets::OffsetOwner::Trigger(deliverer.name()).bookmark(
                &self.store,
                &position,
                open.share.topic_id.as_ref(),
            );
            open.bookmarks.done(open.committed, now);
        }
    }

    /// Lets calls under way end, so that the next owner neither repeats nor overtakes them.
    pub fn await_calls(shares: &[Arc<Share>]) {
        let started = Instant::now();
        while shares.iter().filter(|share| share.state().stop_reading()).count() > 0 && started.elapsed() < LAST_CALLS {
            sleep(Duration::from_millis(5));
        }
        shares.iter().for_each(|share| share.state().close());
        while shares.iter().any(|share| share.state().is_busy()) && started.elapsed() < GRACE {
            sleep(Duration::from_millis(5));
        }
    }

    /// Commits and bookmarks shares that are about to be given up.
    pub fn commit_for_the_last_time(&mut self, leaving: Vec<Selection<'_>>) {
        for (running, partitions) in self.commit(leaving) {
            for OpenShare { share, committed, .. } in partitions.iter().map(|partition| &running.open[partition]) {
                running.offset_owner().bookmark(&self.store, &share.partition.at(*committed), share.topic_id.as_ref());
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
