//! A trigger whose route has been renamed, moved or replaced delivers the old backlog first.

use std::time::{Duration, Instant};

use jiff::{SignedDuration, Timestamp};

use super::{
    edits::{Ends, warn_of_deletion},
    history::{History, Source},
    partition::Event,
    running::RunningTrigger,
};
use crate::{
    kafka::{Admin, GroupOffsets, Result},
    topics::{StateRecords, StateStore, state_value},
};

/// By then, instances that read the same file have all reloaded, and what they had routed before has landed.
const LANDING: Duration = Duration::from_secs(3);
/// For this long, instances that have yet to reload may go on writing under a route's old name or to its old topic.
const STRAGGLERS: SignedDuration = SignedDuration::from_hours(24);
const SEE_TOPICS_EVERY: Duration = Duration::from_secs(10);

/// How far a partition of a former topic is known to hold nothing but late copies.
///
/// A copy past the end at which the topic was left may also be the first of a route that has just moved back, and has
/// to wait for the topics in between. So it is read only once such an edit would have shown in the history.
#[derive(Default)]
pub struct Horizon {
    pub sure_to: i64,
    /// A later end, and when it was seen.
    seen: Option<(i64, Instant)>,
}

impl RunningTrigger {
    pub fn is_changing_over(&self) -> bool {
        self.changeover.unfinished < self.itinerary.own || self.open.values().any(|open| open.horizon.seen.is_some())
    }

    pub fn note_late_copies(&mut self, now: Instant) {
        for (partition, open) in &mut self.open {
            let left_at = self.itinerary.left_at(&partition.topic, partition.number, open.share.topic_id.as_ref());
            let end = open.share.state().end;
            if left_at.is_some_and(|left_at| end > left_at.max(open.horizon.sure_to)) {
                open.horizon.seen.get_or_insert((end, now));
            }
        }
    }

    /// The itinerary is that of the config and the state topic as they were at this time.
    pub fn confirm(&mut self, as_of: Instant) {
        let mut has_moved = false;
        for open in self.open.values_mut() {
            open.share.tell(Event::Confirmed(Some(as_of)));
            if let Some((end, _)) = open.horizon.seen.take_if(|(_, at)| *at + LANDING < as_of) {
                (open.horizon.sure_to, has_moved) = (end, true);
            }
        }
        if has_moved {
            self.brief_shares();
        }
    }

    /// Lets the trigger go on to its next topic once all instances have finished the one before.
    pub fn change_over(
        &mut self,
        admin: &Admin,
        ends: &Ends<'_>,
        offsets: &mut GroupOffsets,
        store: &StateStore,
    ) -> Result<()> {
        let mut history = self.itinerary.history.clone();
        let sees_topics = self.changeover.topics_seen_at.elapsed() > SEE_TOPICS_EVERY;
        if sees_topics {
            self.changeover.topics_seen_at = Instant::now();
        }
        for (place, source) in self.itinerary.clone().former_sources() {
            let Some(left) = &mut history.sources[place].left else { continue };
            if place == self.changeover.unfinished {
                let had_goal = self.changeover.ends.is_some();
                if left.has_lost_its_topic(&ends.of(&source.topic)?) {
                    warn_of_deletion(self.name(), &source.topic);
                    left.is_done = true;
                } else if !self.has_delivered(place, source, admin, offsets, ends)? {
                    // Should the route move back, what was under way at this edit still comes first.
                    if let Some(goal) = self.changeover.ends.as_ref().filter(|_| !had_goal) {
                        left.ends = goal.clone();
                    }
                    break;
                }
                (self.changeover.unfinished, self.changeover.ends) = (self.itinerary.first_open_from(place + 1), None);
                self.brief_shares();
                left.is_done |= left.route_lives_on;
            } else if place > self.changeover.unfinished {
                break;
            } else if sees_topics && left.has_lost_its_topic(&ends.of(&source.topic)?) {
                left.is_done = true;
            } else if left.at.duration_until(Timestamp::now()) > STRAGGLERS {
                self.changeover.ends = None;
                if self.has_delivered(place, source, admin, offsets, ends)? {
                    (left.ends, left.is_done) = (ends.of(&source.topic)?, true);
                }
                self.changeover.ends = None;
            }
        }
        if history != self.itinerary.history {
            self.store_history(history, store)?;
        }
        Ok(())
    }

    fn has_delivered(
        &mut self,
        place: usize,
        source: &Source,
        admin: &Admin,
        offsets: &mut GroupOffsets,
        ends: &Ends<'_>,
    ) -> Result<bool> {
        let Some(left) = &source.left else { return Ok(false) };
        let goal = match &mut self.changeover.ends {
            Some(goal) => goal,
            none if left.route_lives_on || self.itinerary.returns_to_topic_of(place) => none.insert(left.ends.clone()),
            _ if self.changeover.since.elapsed() < LANDING => return Ok(false),
            none => none.insert(ends.of(&source.topic)?),
        };
        let partitions = admin.partitions(&source.topic)?;
        let Some(committed) = offsets.read(&[(&self.group, &partitions)]).pop().transpose()? else { return Ok(false) };
        Ok(goal.offsets.iter().zip(committed).all(|(end, at)| at.map_or(0, |at| at.offset) >= *end))
    }

    /// Unless another instance has changed the history meanwhile.
    fn store_history(&mut self, history: History, store: &StateStore) -> Result<()> {
        let key = self.history_key();
        if store.read()?.get::<History>(&key)?.as_ref() == Some(&self.itinerary.history) {
            store.write(&StateRecords::from([(key, state_value(&history))]))?;
            self.set_itinerary(super::history::Itinerary { history, own: self.itinerary.own });
        }
        Ok(())
    }
}
