//! Causes that would name what lies inside a personal value, or that a log must not have.

use super::{decider::Decider, meaning::Match};
use crate::{
    catalog::{Property, fields_of_parts},
    expr::PropertyType,
    ids::{Finding, Reason},
    policy::Policy,
    schema::Step,
};

impl Decider<'_, '_, '_> {
    /// A schema's complaint quotes no value, but it names members, and those of a `json` value may be a person's name.
    /// So the cause ends where it comes to the field of such a property.
    #[cold]
    pub(super) fn without_personal_names(&self, found: &Match<'_>, mut finding: Finding) -> Finding {
        use Reason::{EventTooLarge, PayloadUnreadable, SchemaNotAllowed, SchemaViolation};
        if !matches!(finding.reason, SchemaViolation | SchemaNotAllowed | EventTooLarge | PayloadUnreadable) {
            return finding;
        }
        let properties = found.concept.record().into_iter().flat_map(|concept| &concept.properties);
        let bound = properties.filter_map(|(name, one)| Some((one, found.rule.binding_of(found.concept, name)?)));
        let is_open_ended =
            |part: &Property| part.is_personal() && part.has_part(&|one| one.property_type == PropertyType::Json);
        let sources = bound.flat_map(|(property, binding)| fields_of_parts(property, binding));
        let sources = sources.filter(|(field, part)| {
            is_open_ended(part) && self.policy.personal_sources().has(Some(self.event.event_type()), field)
        });
        let ends = sources.filter_map(|(field, _)| {
            let mut steps = field.path()?.0.iter().rev();
            let end = match steps.find_map(|step| if let Step::Member(name) = step { Some(name) } else { None }) {
                Some(name) => {
                    let place = finding.cause.find(" at `")?;
                    place + finding.cause[place..].find(&**name)? + name.len()
                }
                None => [": ", " at `"].into_iter().filter_map(|start| finding.cause.find(start)).min()?,
            };
            Some((end, field))
        });
        if let Some((end, field)) = ends.min() {
            finding.cause = format!("{}… (the rest is withheld, as `{field}` is personal)", &finding.cause[..end]);
        }
        finding
    }
}

/// Before a mapping has given an event its properties, and outside them, nothing tells what is personal. Beside a route
/// that is to have none of it, such a cause stays with the held entry, which has the whole record anyway.
pub fn fit_for_logs(policy: &Policy, finding: &Finding) -> Finding {
    use Reason::*;
    let may_quote_anything = matches!(
        finding.reason,
        EventMalformed
            | EventTooLarge
            | MappingMissing
            | ConceptUnknown
            | ClaimConflict
            | SchemaUnknown
            | SchemaMismatch
            | SchemaNotAllowed
            | SchemaViolation
            | PayloadUnreadable
    );
    if !may_quote_anything || !policy.has_closed_route() {
        return finding.clone();
    }
    const WITHHELD: &str =
        "The details may quote personal data, so only the held entry and `semroute explain` have them";
    let cause = match finding.reason.gist(&finding.cause) {
        gist if gist == finding.cause && finding.reason == SchemaUnknown => gist.to_owned(),
        "" => WITHHELD.to_owned(),
        gist => format!("{gist}. {WITHHELD}"),
    };
    Finding { cause, ..*finding }
}
