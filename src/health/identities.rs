//! Identities that `dedupe` has had to forget before their time.

use jiff::Timestamp;

use super::{Problem, Severity::Warning, problem::some_of};
use crate::{config::Config, telemetry::routing::METRICS};

/// Follows the workers' count of them.
#[derive(Default)]
pub struct ForgottenEarly {
    counted: u64,
    spell: Option<Spell>,
}

struct Spell {
    /// The count before it.
    base: u64,
    since: Timestamp,
    last: Timestamp,
}

impl ForgottenEarly {
    pub fn problem(&mut self, config: &Config, now: Timestamp) -> Option<Problem> {
        // Until `within` has passed, a resend of what was forgotten would still have been known.
        let within = config.dedupes_within()?;
        self.spell.take_if(|spell| now.duration_since(spell.last).unsigned_abs() > within);
        let count = METRICS.forgotten_early.get();
        let base = std::mem::replace(&mut self.counted, count);
        if count > base {
            self.spell.get_or_insert(Spell { base, since: now, last: now }).last = now;
        }
        let spell = self.spell.as_ref()?;
        let inputs = config.inputs.iter().filter(|input| input.dedupe.is_some());
        let names = inputs.filter_map(|input| input.topic.clone().or_else(|| input.pattern.clone().map(String::from)));
        let cause = format!(
            "a partition has more identities than `dedupe.atMost`, so resends of the oldest are routed. \
             Forgotten early: {}. Inputs with `dedupe`: {}",
            count - spell.base,
            some_of(names.map(|name| format!("`{name}`")))
        );
        let remedy = "Raise `atMost` or shorten `within`. The log names the partition.";
        Some(Problem::new(Warning, "identities_forgotten", cause, remedy).since(spell.since))
    }
}
