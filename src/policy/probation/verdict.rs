//! Whether what is so now has passed, given what was so at each stage.

use crate::trust::Stage;

/// What one stage makes of an event, or of a record.
#[derive(Clone, PartialEq)]
pub enum Standing<T> {
    Nothing,
    /// Revoked or ambiguous. That breaks a change's time in force, and leaves what had passed before.
    Suspended,
    /// This instance lacks the rules.
    Unknown,
    Is(T),
}

pub trait Sense: PartialEq {
    /// Whether having this, where there was nothing, does no harm that could not wait to be noticed.
    fn may_start_at_once(&self) -> bool;

    /// Whether `next` adds nothing to it.
    fn covers(&self, next: &Self) -> bool {
        self == next
    }
}

impl<T: Sense> Standing<T> {
    fn covers(&self, next: &Self) -> bool {
        match (self, next) {
            (Self::Is(this), Self::Is(next)) => this.covers(next),
            (Self::Nothing, Self::Nothing) => true,
            _ => false,
        }
    }

    fn gives_way_to(&self, next: &Self) -> bool {
        *self == Self::Nothing && if let Self::Is(next) = next { next.may_start_at_once() } else { true }
    }
}

/// A change that has not passed.
pub struct Pending<'a, T> {
    /// What passed last.
    pub before: &'a Standing<T>,
    /// The stage since which it has been in force without a break. None if the fleet's last stage lacks it.
    pub since: Option<&'a Stage>,
}

/// `then` has one for each of `stages`.
pub fn pending<'a, T: Sense>(
    stages: &'a [Stage],
    then: &'a [Standing<T>],
    now: &Standing<T>,
) -> Option<Pending<'a, T>> {
    let (mut before, mut start) = (then.first()?, 0);
    for (place, standing) in then.iter().enumerate().skip(1) {
        if *standing == Standing::Unknown || *standing != then[place - 1] {
            start = place;
        }
        let has_lasted = stages[start].passed_under.is_some_and(|number| number <= stages[place].number);
        if *standing != Standing::Suspended && (has_lasted || before.gives_way_to(standing)) {
            before = standing;
        }
    }
    let unbroken = then.iter().rev().take_while(|standing| standing.covers(now)).count();
    let since = stages.get(stages.len() - unbroken);
    let has_passed = before.covers(now) || since.is_some_and(|stage| stage.passed_under.is_some());
    (!has_passed && !before.gives_way_to(now)).then_some(Pending { before, since })
}
