//! What a repair has found: item by item, and counted by route and trigger.

use std::collections::BTreeMap;

use serde::Serialize;

use crate::holding::add;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    Right,
    Retracted,
    AlreadyRetracted,
    LeftAlone,
    Corrected,
    /// A correction that would follow a newer event of its key.
    AfterNewer,
    /// A correction that its topic has refused.
    Refused,
    CallUndone,
    CallCannotBeUndone,
    /// The trigger has yet to finish the wrong copy.
    CallToCome,
    DeadLetterEnded,
    CallMissing,
}

/// It names an event by its origin alone, and so holds no personal data.
#[derive(Debug, Serialize)]
pub struct Item {
    pub kind: Kind,
    /// None for an event that an `ignore` record has dropped.
    pub route: Option<String>,
    pub trigger: Option<String>,
    pub origin: String,
    pub reason: Option<&'static str>,
}

impl Item {
    pub(super) fn new(kind: Kind, route: Option<&str>, origin: &str) -> Self {
        Self { kind, route: route.map(str::to_owned), trigger: None, origin: origin.to_owned(), reason: None }
    }

    pub(super) fn because(self, reason: &'static str) -> Self {
        Self { reason: Some(reason), ..self }
    }

    pub(super) fn of_trigger(self, name: &str) -> Self {
        Self { trigger: Some(name.to_owned()), ..self }
    }

    pub(super) fn is_of_correction(&self, route: Option<&str>, origin: &str) -> bool {
        matches!(self.kind, Kind::Corrected | Kind::CallMissing)
            && self.route.as_deref() == route
            && self.origin == origin
    }
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Report {
    pub retracted: u64,
    pub corrected: u64,
    /// By reason: copies, and events that an `ignore` record has dropped.
    pub left_alone: BTreeMap<String, u64>,
    pub routes: BTreeMap<String, OfRoute>,
    pub triggers: BTreeMap<String, OfTrigger>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OfRoute {
    pub retracted: u64,
    /// Of those, by their code.
    pub causes: BTreeMap<String, u64>,
    pub corrected: u64,
    /// Only a rehearsal counts them.
    pub after_newer: u64,
    pub refused: u64,
    pub right: u64,
    pub already_retracted: u64,
    pub left_alone: BTreeMap<String, u64>,
}

#[derive(Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct OfTrigger {
    pub route: String,
    pub undone: u64,
    pub cannot_be_undone: u64,
    pub to_come: u64,
    pub dead_letters_ended: u64,
    pub missing: u64,
}

impl Report {
    pub fn count(&mut self, item: &Item) {
        let reason = item.reason.unwrap_or_default();
        match item.kind {
            Kind::Retracted => self.retracted += 1,
            Kind::Corrected => self.corrected += 1,
            Kind::LeftAlone => add(&mut self.left_alone, reason, 1),
            _ => {}
        }
        let Some(name) = &item.route else { return };
        if let Some(trigger) = &item.trigger {
            let new = || OfTrigger { route: name.clone(), ..OfTrigger::default() };
            let counts = self.triggers.entry(trigger.clone()).or_insert_with(new);
            match item.kind {
                Kind::CallUndone => counts.undone += 1,
                Kind::CallCannotBeUndone => counts.cannot_be_undone += 1,
                Kind::CallToCome => counts.to_come += 1,
                Kind::DeadLetterEnded => counts.dead_letters_ended += 1,
                _ => counts.missing += 1,
            }
            return;
        }
        let counts = self.routes.entry(name.clone()).or_default();
        match item.kind {
            Kind::Retracted => {
                counts.retracted += 1;
                add(&mut counts.causes, reason, 1);
            }
            Kind::Corrected => counts.corrected += 1,
            Kind::AfterNewer => counts.after_newer += 1,
            Kind::Refused => counts.refused += 1,
            Kind::Right => counts.right += 1,
            Kind::AlreadyRetracted => counts.already_retracted += 1,
            _ => add(&mut counts.left_alone, reason, 1),
        }
    }

    /// For another go through the same copies, which counts these anew.
    pub(super) fn forget_the_untouched(&mut self) {
        self.left_alone.clear();
        for counts in self.routes.values_mut() {
            (counts.right, counts.already_retracted, counts.left_alone) = Default::default();
        }
    }

    pub fn found_nothing(&self) -> bool {
        self.routes.is_empty() && self.left_alone.is_empty()
    }

    pub fn changes_anything(&self) -> bool {
        self.retracted + self.corrected > 0
            || self.triggers.values().any(|counts| counts.dead_letters_ended > 0)
            || self.routes.values().any(|counts| counts.refused > 0)
    }
}
