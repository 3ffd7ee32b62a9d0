//! What looks wrong in a policy and is no error, since a snapshot that is yet to come may mend it.

use jiff::Timestamp;

use super::{OutputPayload, Policy, Risk, Route, RuleKind, revoked_in};
use crate::{
    expr::{ConditionResult, Field},
    ids::{Pattern, closest},
    schema::Value,
};

impl Policy {
    pub fn warnings(&self) -> Vec<String> {
        let mut warnings: Vec<_> = self.settings.routes.iter().flat_map(|route| self.route_warnings(route)).collect();
        for (place, authority) in self.authorities.iter().enumerate() {
            let id = &authority.id;
            let mut unowned =
                authority.snapshot.iter().flat_map(|snapshot| &snapshot.content.concepts).filter_map(|concept| {
                    let owner = self.node(concept.id.as_str()).and_then(|node| node.owner());
                    (owner != Some(place)).then_some(&concept.id)
                });
            if let Some(first) = unowned.next() {
                let some = and_more(first, unowned);
                warnings.push(format!(
                    "no force, since outside the `defines` of {id} or defined by an earlier authority: {some}"
                ));
            }
            if let (Some(snapshot), Some(list)) = (&authority.snapshot, &authority.revocations) {
                warnings.extend(revoked_in(id, &snapshot.content, Some(&self.trusts[place].digest), &list.revoked));
            }
            let mut untrusted = self.rules.iter().filter(|rule| rule.authority == place && !rule.trusted);
            if let Some(first) = untrusted.next() {
                warnings.push(format!(
                    "no force, since mapped outside its authority's `mapsTo`: {}",
                    and_more(&first.name, untrusted)
                ));
            }
        }
        warnings.extend(self.shared_subjects());
        let is_normalized = |route: &usize| self.settings.routes[*route].payload == OutputPayload::Normalized;
        let mut unbound = self.rules.iter().filter(|rule| match rule.kind {
            RuleKind::Concept(concept, crate::catalog::Relation::ExactMatch)
                if rule.trusted && !rule.revoked && rule.record().bind.is_none() =>
            {
                self.routes_of(self.node_at(concept).id.as_str()).iter().any(is_normalized)
            }
            _ => false,
        });
        if let Some(first) = unbound.next() {
            warnings.push(format!(
                "a normalized route will refuse the events of a mapping that has no `bind`: {}",
                and_more(&first.name, unbound)
            ));
        }
        warnings
    }

    /// The snapshots and revocation lists that have expired, and the heartbeats that are stale, each as a clause.
    pub fn expired_files(&self, now: Timestamp) -> impl Iterator<Item = String> {
        self.authorities.iter().zip(&self.trusts).filter_map(move |(authority, trust)| {
            trust.staleness(if authority.revocations.is_some() { Risk::Destructive } else { Risk::StateChanging }, now)
        })
    }

    fn route_warnings(&self, route: &Route) -> Vec<String> {
        let name = &route.name;
        let mut warnings = self.personal_warnings(route);
        let mut named = Vec::new();
        for pattern in route.concept.as_slice() {
            let before = named.len();
            match pattern.as_str() {
                wildcard if wildcard.ends_with('*') => {
                    named.extend(self.concepts().filter(|(_, concept)| pattern.matches(concept.id.as_str())))
                }
                id => named.extend(self.concept(id)),
            }
            if named.len() == before {
                warnings.push(format!(
                    "route `{name}` names {pattern}, which is in no trusted snapshot or is revoked{}",
                    self.hint(pattern)
                ));
            }
        }
        if let Some((authority, _)) =
            named.iter().find(|(authority, _)| route.risk == Risk::Destructive && authority.revocations.is_none())
        {
            warnings.push(format!(
                "route `{name}` is destructive, and the config names no `revocations` for {}: its events will wait",
                authority.id
            ));
        }
        for field in route.fields() {
            if let Some((_, concept)) = named.iter().find(|(_, concept)| concept.lacks(&field)) {
                warnings.push(format!("route `{name}` reads `{field}`, and {} has no such property", concept.id));
            }
        }
        for condition in route.filter.conditions() {
            let Field::Property(property, path) = &condition.field else { continue };
            let allowed = named.iter().map(|(_, concept)| {
                let (_, property, steps) = concept.property_at(property, path)?;
                property.at(steps)?.one_of.as_ref()
            });
            let allowed: Vec<_> = allowed.collect::<Option<Vec<_>>>().into_iter().flatten().flatten().collect();
            let is_met = |one: &&serde_json::Value| {
                let value =
                    one.as_str().map_or_else(|| Value::Number(one.to_string().into()), |text| Value::Text(text.into()));
                condition.judge(Some(&value)) == ConditionResult::Holds
            };
            if !allowed.is_empty() && !allowed.iter().any(is_met) && condition.judge(None) != ConditionResult::Holds {
                warnings
                    .push(format!("route `{name}` wants `{condition}`, and no value of that property's `oneOf` is so"));
            }
        }
        warnings
    }

    fn hint(&self, unknown: &Pattern) -> String {
        let near = closest(unknown.as_str(), self.concepts().map(|(_, concept)| concept.id.as_str()));
        near.map(|near| format!(" (the nearest is {near})")).unwrap_or_default()
    }
}

fn and_more(first: impl std::fmt::Display, rest: impl Iterator) -> String {
    match rest.count() {
        0 => first.to_string(),
        count => format!("{first} and {count} more"),
    }
}
