//! Settings of the holding topics that keep data for longer, or less long, than was meant.

use super::{Problem, Severity::Warning};
use crate::{
    config::Side,
    holding::HoldingTopic,
    topics::{Topics, command_to_bound_lag, is_rolling, lacks_compaction_lag, retention_mismatch},
};

pub const ROLL_UNFINISHED: &str = "roll_unfinished";

/// Of the holding topics that `is_here` admits. Settings that cannot be read have been warned of at the start.
pub fn problems(topics: &Topics, is_here: impl Fn(Side) -> bool) -> Vec<Problem> {
    let mut problems = Vec::new();
    for shelf in [HoldingTopic::Quarantine, HoldingTopic::DeadLetter] {
        let (side, topic) = shelf.place(topics.config());
        let admin = topics.admin(side);
        let Some(Ok(settings)) = is_here(side).then(|| admin.topic_settings(&topic)) else { continue };
        let mut warn =
            |code, cause: String, remedy| problems.push(Problem::new(Warning, code, cause, remedy).about(&topic));
        if shelf == HoldingTopic::Quarantine && lacks_compaction_lag(&settings) {
            let cause = format!(
                "the topic {topic} has no max.compaction.lag.ms, so a payload that is released, discarded or erased \
                 can stay on disk for ever"
            );
            warn("compaction_unbounded", cause, format!("Run: {}", command_to_bound_lag(admin, &topic)));
        }
        if shelf == HoldingTopic::DeadLetter
            && let Some((cause, command)) = retention_mismatch(topics, settings.number("retention.ms"))
        {
            warn("retention_differs", cause, format!("Change the config and restart, or run: {command}"));
        }
        if is_rolling(&settings) {
            let cause =
                format!("an erase or discard was killed, and has left {topic} with a segment.ms of half a second");
            warn(ROLL_UNFINISHED, cause, "Run `semroute erase` with any key: it puts the setting back.".to_owned());
        }
    }
    problems
}
