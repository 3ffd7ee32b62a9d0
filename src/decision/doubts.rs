//! Mappings that may match an event or not, as a field that they read is unreadable.

use std::cell::RefCell;

use super::decider::Decider;
use crate::{
    expr::AtFaceValue,
    ids::{Finding, Outcome, Reason},
    policy::{Rule, RuleKind},
    schema::{Trouble, Unreadable},
};

/// Each rule that could not be matched, with the field that was unreadable.
#[derive(Default)]
pub(super) struct UndecidedRules<'a>(RefCell<Vec<(&'a Rule, Box<Unreadable>)>>);

impl<'a> UndecidedRules<'a> {
    /// Takes a rule in doubt for one that does not match, so that the search can show whether the doubt matters.
    #[inline]
    pub fn set_aside(&self, rule: &'a Rule, matches: Result<bool, Trouble>) -> Result<bool, Trouble> {
        let Err(Trouble::Unreadable(unreadable)) = matches else { return matches };
        self.0.borrow_mut().push((rule, unreadable));
        Ok(false)
    }

    /// The first doubt that `counts`, as a clause.
    pub fn first(&self, counts: impl Fn(&Rule) -> bool) -> Option<String> {
        let all = self.0.borrow();
        let (rule, unreadable) = all.iter().find(|(rule, _)| counts(rule))?;
        Some(format!("{} cannot be judged: {}", rule.name, unreadable.cause))
    }

    /// What the search found, unless a rule in doubt could have come first.
    #[inline]
    pub fn settle(&self, decider: &Decider<'_, '_, 'a>, found: Result<&'a Rule, Trouble>) -> Result<&'a Rule, Trouble> {
        if self.0.borrow().is_empty() {
            return found;
        }
        let doubt = match &found {
            // One catalog's concept mappings never overlap.
            Ok(found) if matches!(found.kind, RuleKind::Concept(..)) => {
                self.first(|rule| rule.authority != found.authority && !rule.has_effect_of(found))
            }
            Ok(_) => self.first(|_| true),
            Err(Trouble::Found(Finding { reason: Reason::IgnoredByMapping, .. })) => {
                self.first(|rule| rule.kind != RuleKind::Ignore || rule.revoked)
            }
            Err(Trouble::Found(finding)) if finding.reason.outcome() == Outcome::Quarantined => self.first(|rule| {
                !matches!(rule.record().conditions.hold(&AtFaceValue(&decider.reading(&rule.allowed))), Ok(false))
            }),
            Err(_) => None,
        };
        doubt.map_or(found, |doubt| Err(Trouble::Found(Reason::PayloadUnreadable.because(format!("Mapping {doubt}")))))
    }
}
