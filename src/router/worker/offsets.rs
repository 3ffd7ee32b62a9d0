//! Where each of a worker's partitions is read from, that it stays the same topic, and its bookmark.

use std::time::{Duration, Instant};

use super::{Lane, Worker};
use crate::{
    config::Side,
    kafka,
    kafka::{Error, Partition, Position, TopicId},
    offsets::{Bounds, KnownOffsets, Obstacle, OffsetOwner},
};

impl Worker<'_> {
    pub(super) fn known_offsets(&self, partitions: &[Partition]) -> kafka::Result<Vec<KnownOffsets>> {
        let source = self.shared.topics.admin(Side::Source);
        let committed = self.consumer.committed(partitions)?;
        let layouts = source.layouts(partitions.iter().map(|partition| partition.topic.as_str()))?;
        let state = committed.iter().any(Option::is_none).then(|| self.shared.state.read()).transpose()?;
        let mut all = Vec::new();
        for (partition, committed) in partitions.iter().zip(committed) {
            let topic_id = layouts.id(&partition.topic).cloned();
            let bookmark = state.as_ref().map_or(Ok(None), |state| OffsetOwner::Inputs.bookmarked(state, partition))?;
            let start = self.shared.starts.offset(partition, topic_id.as_ref());
            let mut known = KnownOffsets { topic_id, committed, bookmark, start, starts_anew: false, bounds: None };
            if known.topic_id.is_none() {
                // The topic has just been deleted, or the broker that was asked has yet to hear of it.
                known.topic_id = known.committed.as_ref().and_then(|committed| committed.topic_id.clone());
            }
            if known.needs_bounds() && layouts.get(&partition.topic).is_some() {
                known.bounds = Bounds::of(source, std::slice::from_ref(partition))?.pop();
            }
            all.push(known);
        }
        Ok(all)
    }

    /// Halts the partitions whose topic has been made anew. False while that cannot be told.
    #[inline]
    pub(super) fn check_topic_ids(&mut self) -> bool {
        let count = self.consumer.metadata_count();
        count == self.checked_metadata || self.look_up_topic_ids(count)
    }

    #[cold]
    fn look_up_topic_ids(&mut self, metadata_count: u64) -> bool {
        if self.next_id_check > Instant::now() {
            return false;
        }
        let topics = self.lanes.iter().map(|lane| lane.partition.topic.as_str());
        let Ok(layouts) = self.shared.topics.admin(Side::Source).layouts(topics) else {
            self.next_id_check = Instant::now() + Duration::from_millis(500);
            return false;
        };
        self.checked_metadata = metadata_count;
        for place in 0..self.lanes.len() {
            let lane = &mut self.lanes[place];
            let current = layouts.id(&lane.partition.topic);
            if lane.topic_id.is_none() {
                lane.topic_id = current.cloned();
                self.consumer.stamp(&lane.partition, current);
            } else if TopicId::differ(lane.topic_id.as_ref(), current) {
                // Its offsets keep the old id as their stamp.
                lane.topic_id = current.cloned();
                self.halt_lane(place, Obstacle::Recreated);
            }
        }
        true
    }

    pub(super) fn explain(&self, place: usize, obstacle: Obstacle) -> Error {
        OffsetOwner::Inputs.explain(&self.shared.context.config, &self.lanes[place].partition, obstacle)
    }

    pub(super) fn halt_lane(&mut self, place: usize, obstacle: Obstacle) {
        let error = self.explain(place, obstacle);
        tracing::error!("{error}");
        self.lanes[place].halt(self.consumer, error);
    }

    pub(super) fn bookmark_what_is_due(&mut self, now: Instant) {
        let due = self.done(&|lane| lane.bookmarks.is_due(lane.done, now) && self.is_surely_at_done(lane));
        if due.is_empty() || self.outage.as_ref().is_some_and(|outage| !outage.is_over()) {
            return;
        }
        // Under exactly-once too: an offset where nothing has been routed yet is in no transaction.
        let is_committed = self.consumer.commit(&due).is_ok();
        for position in &due {
            let Some(place) = self.lane_of(&position.partition.topic, position.partition.number) else { continue };
            match is_committed {
                true => self.bookmark(place, position, now),
                false => self.lanes[place].bookmarks.put_off(Instant::now() + Duration::from_secs(2)),
            }
        }
    }

    /// Under exactly-once, the sidetrack may have committed a later offset already.
    fn is_surely_at_done(&self, lane: &Lane) -> bool {
        !lane.is_away() || self.shared.context.config.guarantee == crate::config::Guarantee::AtLeastOnce
    }

    /// Their offsets have just been committed.
    pub(super) fn bookmark_leaving(&mut self, leaving: &[Partition]) {
        let is_transactional = self.writer.outlet().is_transactional();
        let is_committed = |lane: &Lane| !is_transactional || lane.bookmarks.has_any() || lane.has_moved;
        for position in self.done(&|lane| leaving.contains(&lane.partition) && is_committed(lane)) {
            if let Some(place) = self.lane_of(&position.partition.topic, position.partition.number) {
                self.bookmark(place, &position, Instant::now());
            }
        }
    }

    fn bookmark(&mut self, place: usize, position: &Position, now: Instant) {
        let lane = &mut self.lanes[place];
        OffsetOwner::Inputs.bookmark(&self.shared.state, position, lane.topic_id.as_ref());
        lane.bookmarks.done(position.offset, now);
    }
}
