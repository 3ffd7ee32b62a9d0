//! What each trigger may take of the process's memory and file descriptors.

use std::num::NonZeroU32;

use crate::config::TriggerConfig;

/// For the unfinished events of one trigger, and of all together.
const BYTES_EACH: usize = 64 << 20;
const BYTES_IN_ALL: usize = 256 << 20;
const FLOOR_BYTES: usize = 1 << 20;

/// What one of so many triggers may hold, and each of its partitions whatever the others hold.
pub fn bytes(triggers: usize, partitions: usize) -> (usize, usize) {
    let most = BYTES_EACH.min(BYTES_IN_ALL / triggers.max(1));
    (most, FLOOR_BYTES.min(most / partitions.max(1)))
}

/// How many calls all triggers together may have under way. It raises the soft limit on descriptors as far as it can.
pub fn connections() -> u64 {
    const ENOUGH: u64 = 65_536;
    let descriptors = rlimit::increase_nofile_limit(ENOUGH).unwrap_or(1024);
    // The rest is for Kafka, the HTTP server and files.
    descriptors * 2 / 5
}

/// The highest `concurrency` with which all of these fit. Each keeps connections of its own, so that a target which
/// hangs takes none from another.
pub fn concurrency(triggers: &[TriggerConfig], connections: u64) -> NonZeroU32 {
    let mut asked: Vec<_> = triggers.iter().map(|trigger| u64::from(trigger.concurrency.get())).collect();
    asked.sort_unstable();
    let mut left = connections;
    for (place, wanted) in asked.iter().enumerate() {
        let even_share = left / (asked.len() - place) as u64;
        if *wanted > even_share {
            return NonZeroU32::new(even_share as u32).unwrap_or(NonZeroU32::MIN);
        }
        left -= wanted;
    }
    NonZeroU32::MAX
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_triggers_that_ask_for_more_than_an_even_share_get_less() {
        let cap = |asked: &[u32], connections| {
            let trigger = |calls| serde_json::json!({"name": "t", "route": "r", "concurrency": calls});
            let triggers: Vec<_> = asked.iter().map(|calls| serde_json::from_value(trigger(calls)).unwrap()).collect();
            concurrency(&triggers, connections).get()
        };
        assert_eq!(
            [cap(&[16, 64], 80), cap(&[1, 16, 64], 57), cap(&[16; 200], 409), cap(&[16; 9], 4)],
            [u32::MAX, 40, 2, 1]
        );
    }
}
