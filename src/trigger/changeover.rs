//! A trigger whose route has been renamed, moved or replaced delivers the old backlog first.

use std::time::Duration;

use jiff::{SignedDuration, Timestamp};

use super::{
    edits::Ends,
    history::{History, Source},
    running::Running,
};
use crate::{
    kafka::{Admin, GroupOffsets, Result, TopicId},
    router::{StateRecords, StateStore, state_value},
};

/// By then, instances that read the same file have all reloaded, and what they had routed before has landed.
const LANDING: Duration = Duration::from_secs(3);
/// For this long, instances that have yet to reload may go on writing under a route's old name or to its old topic.
const STRAGGLERS: SignedDuration = SignedDuration::from_hours(24);

impl Running {
    /// Lets the trigger go on to its next topic once all instances have finished the one before.
    pub fn change_over(&mut self, admin: &Admin, offsets: &mut GroupOffsets, store: &StateStore) -> Result<()> {
        let (mut history, ends) = (self.itinerary.history.clone(), Ends::new(admin));
        for (place, source) in self.itinerary.clone().former_sources() {
            let Some(left) = &mut history.sources[place].left else { continue };
            if place == self.changeover.unfinished {
                let now = ends.of(&source.topic)?;
                if now.offsets.is_empty() || TopicId::differ(now.topic_id.as_ref(), left.ends.topic_id.as_ref()) {
                    let (trigger, topic) = (self.name(), &source.topic);
                    tracing::warn!(
                        trigger,
                        "{topic} has been deleted, with whatever the trigger had not delivered of it"
                    );
                    left.is_done = true;
                } else if !self.has_delivered(place, source, admin, offsets, &ends)? {
                    break;
                }
                let next = self.itinerary.former_sources().map(|(later, _)| later).find(|later| *later > place);
                (self.changeover.unfinished, self.changeover.ends) = (next.unwrap_or(self.itinerary.own), None);
                self.brief_shares();
                left.is_done |= left.route_lives_on;
            } else if place < self.changeover.unfinished && left.at.duration_until(Timestamp::now()) > STRAGGLERS {
                self.changeover.ends = None;
                if self.has_delivered(place, source, admin, offsets, &ends)? {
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
        let key = History::key(self.name());
        if store.read()?.get::<History>(&key)?.as_ref() == Some(&self.itinerary.history) {
            store.write(&StateRecords::from([(key, state_value(&history))]))?;
            self.set_itinerary(super::history::Itinerary { history, own: self.itinerary.own });
        }
        Ok(())
    }
}
