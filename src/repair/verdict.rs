//! Whether a copy was wrong, by today's decision for its original.

use serde_json::Value as Json;

use super::copy::{Properties, SentCopy};
use crate::{
    catalog::Property,
    decision::{Decision, Output, correction_id},
    event::Event,
    expr::Field,
    ids::{Outcome, Reason, excerpt},
    policy::Policy,
    schema::SchemaSource,
};

#[derive(Clone, Debug, PartialEq)]
pub enum Verdict {
    Right,
    Wrong(Cause),
    /// It differs from today's copy, and a change of the config could be why.
    Doubtful(Cause),
    /// Its original is gone, or another record has taken that one's place.
    Expired,
    /// With the code of why: `narrowed`, or the reason for which today's policy holds the event.
    LeftAlone(&'static str),
}

/// It names concepts and properties, and never a value, so it is fit for a closed route.
#[derive(Clone, Debug, PartialEq)]
pub struct Cause {
    pub code: &'static str,
    pub text: String,
}

fn other_values(text: String) -> Cause {
    Cause { code: "other_values", text }
}

pub fn hold_of(decision: &Decision<'_>) -> Option<&'static str> {
    let is_held = !matches!(decision.outcome, Outcome::Routed | Outcome::Ignored);
    decision.finding.as_ref().filter(|_| is_held).map(|finding| finding.reason.code())
}

pub struct Judge<'a> {
    pub policy: &'a Policy,
    pub schemas: &'a dyn SchemaSource,
}

impl Judge<'_> {
    /// `unfiltered` gives the decision as it would be if no route had a `where` or a `since`.
    pub fn verdict<'d>(
        &self,
        copy: &SentCopy,
        today: &Decision<'_>,
        unfiltered: impl FnOnce() -> Option<&'d Decision<'d>>,
    ) -> Verdict {
        if today.event.is_some() && !is_of(copy, today) {
            return Verdict::Expired;
        }
        if let Some(reason) = hold_of(today) {
            return Verdict::LeftAlone(reason);
        }
        let Some(meaning) = today.meaning else {
            return match &today.finding {
                Some(finding) if finding.reason == Reason::IgnoredByMapping => {
                    Verdict::Wrong(Cause { code: "ignored", text: finding.cause.clone() })
                }
                finding => Verdict::LeftAlone(finding.as_ref().map_or("narrowed", |finding| finding.reason.code())),
            };
        };
        let (then, now) = (copy.mapped_concept.as_str(), meaning.concept);
        if !self.policy.is_exactly(then, now) && !self.policy.is_exactly(now, then) {
            let text = format!("It was routed as {then}, and by {} it means {now}", meaning.mapping);
            return Verdict::Wrong(Cause { code: "other_concept", text });
        }
        let is_its = |output: &&Output<'_>| Some(output.route_index) == copy.route;
        if let Some(output) = today.outputs.iter().find(is_its) {
            return self.compare(copy, output, today);
        }
        // Its `where` may read the very property that was wrong. If the route is gone, another one's copy may tell.
        let all = unfiltered().map_or(&[][..], |all| &all.outputs);
        let compared = match all.iter().find(is_its) {
            Some(output) => Some(self.compare(copy, output, today)),
            None => {
                all.iter().map(|other| self.compare(copy, other, today)).find(|one| matches!(one, Verdict::Wrong(_)))
            }
        };
        compared.filter(|verdict| *verdict != Verdict::Right).unwrap_or(Verdict::LeftAlone("narrowed"))
    }

    fn compare(&self, copy: &SentCopy, output: &Output<'_>, today: &Decision<'_>) -> Verdict {
        let authority = today.meaning.map(|meaning| self.policy.rules()[meaning.mapping_index].authority);
        let has_same_mapping = today.meaning.is_some_and(|meaning| meaning.mapping == copy.mapping);
        if has_same_mapping && authority.is_some_and(|place| self.policy.trust(place).digest == copy.snapshot) {
            return Verdict::Right;
        }
        if let Some(then) = &copy.properties {
            let record = output.to_record(&today.record());
            let event = Event::read(&record.view());
            let now = event.ok().and_then(|event| Properties::of(&event, self.policy, self.schemas));
            let concept = self.policy.node(&copy.concept).and_then(|node| node.record());
            let is_personal =
                |name: &str| concept.is_none_or(|one| one.properties.get(name).is_none_or(Property::has_personal));
            match compare_properties(then, now.as_ref(), &is_personal) {
                Verdict::Right => {}
                verdict => return verdict,
            }
        }
        let reads_property =
            output.route.key.iter().flat_map(|key| key.fields()).any(|one| matches!(one, Field::Property(..)));
        if reads_property && output.key.as_deref() != copy.key.as_deref() {
            return Verdict::Doubtful(other_values("The property that its key is bound to has another value".into()));
        }
        Verdict::Right
    }
}

/// An input that was created anew has other records at the old offsets.
fn is_of(copy: &SentCopy, today: &Decision<'_>) -> bool {
    let (Some(event), record) = (&today.event, today.record()) else { return false };
    let has_its_id = match copy.generation {
        0 => copy.id == event.id,
        _ => copy.id == correction_id(&event.source, &event.id, &copy.origin),
    };
    // A wrapper's default id is the origin, and so tells nothing.
    let is_older = !copy.is_released && event.id == copy.origin && copy.timestamp < record.timestamp;
    has_its_id && copy.source == event.source && !is_older
}

fn compare_properties(then: &Properties, now: Option<&Properties>, is_personal: &dyn Fn(&str) -> bool) -> Verdict {
    let members =
        |properties: &Properties| serde_json::from_slice::<serde_json::Map<_, _>>(properties.json.as_ref()?).ok();
    let Some((old, new)) = members(then).zip(now.and_then(members)) else {
        return Verdict::Doubtful(other_values("Its properties cannot be compared with today's".into()));
    };
    let has_same_schema = now.is_some_and(|now| now.dataschema == then.dataschema);
    let differences =
        old.keys().chain(new.keys()).map(|name| match difference(old.get(name), new.get(name), has_same_schema) {
            Difference::OfHashes if !is_personal(name) => (Difference::Certain, name),
            difference => (difference, name),
        });
    let cause = |name| other_values(format!("Its property `{}` has another value", excerpt(name)));
    match differences.max_by_key(|(difference, _)| *difference) {
        Some((Difference::Certain, name)) => Verdict::Wrong(cause(name)),
        Some((Difference::OfHashes | Difference::OfTypes, name)) => Verdict::Doubtful(cause(name)),
        _ => Verdict::Right,
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Difference {
    None,
    /// The property may have been given another type.
    OfTypes,
    /// The route may have begun or ceased to hash, or have another secret.
    OfHashes,
    Certain,
}

/// Under another schema, what only one side has may be a property that was added, or that the route now leaves out.
fn difference(old: Option<&Json>, new: Option<&Json>, has_same_schema: bool) -> Difference {
    let is_hash = |value: &Json| {
        value.as_str().is_some_and(|text| text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit()))
    };
    let worst = |pairs: &mut dyn Iterator<Item = (Option<&Json>, Option<&Json>)>| {
        pairs.map(|(old, new)| difference(old, new, has_same_schema)).max().unwrap_or(Difference::None)
    };
    match (old, new) {
        _ if old == new => Difference::None,
        (Some(Json::Object(old)), Some(Json::Object(new))) => {
            worst(&mut old.keys().chain(new.keys()).map(|name| (old.get(name), new.get(name))))
        }
        (Some(Json::Array(old)), Some(Json::Array(new))) if old.len() == new.len() => {
            worst(&mut old.iter().map(Some).zip(new.iter().map(Some)))
        }
        (Some(old), Some(new)) if is_hash(old) || is_hash(new) => Difference::OfHashes,
        _ if has_same_schema => Difference::Certain,
        (Some(old), Some(new)) if is_respelt(old, new) => Difference::OfTypes,
        (Some(_), Some(_)) => Difference::Certain,
        _ => Difference::None,
    }
}

/// Whether another type, scale or format could make one of the other.
fn is_respelt(old: &Json, new: &Json) -> bool {
    let number = |value: &Json| value.as_f64().or_else(|| value.as_str()?.parse().ok());
    let time = |value: &Json| Some(value.as_str()?.parse::<jiff::Timestamp>().ok()?.as_millisecond());
    std::mem::discriminant(old) != std::mem::discriminant(new)
        || number(old).is_some() && number(old) == number(new)
        || time(old).is_some() && time(old) == time(new)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn compared(old: Json, new: Json, new_schema: &str) -> &'static str {
        let properties =
            |json: Json, schema: &str| Properties { dataschema: schema.into(), json: Some(json.to_string().into()) };
        match compare_properties(&properties(old, "a"), Some(&properties(new, new_schema)), &|name| name == "email") {
            Verdict::Right => "right",
            Verdict::Wrong(_) => "wrong",
            _ => "doubtful",
        }
    }

    #[test]
    fn values_are_wrong_only_where_no_change_of_the_route_or_the_concept_explains_them() {
        let [one, other] = ["a", "b"].map(|digit| digit.repeat(64));
        let cases = [
            (json!({"n": 1, "m": 2}), json!({"m": 2, "n": 1}), "right", "right"),
            (json!({"n": 1}), json!({"n": 2}), "wrong", "wrong"),
            (json!({"n": 1}), json!({"n": 1, "added": 2}), "wrong", "right"),
            (json!({"lines": [{"n": 1, "m": 1}]}), json!({"lines": [{"n": 1}]}), "wrong", "right"),
            (json!({"lines": [1]}), json!({"lines": [1, 2]}), "wrong", "wrong"),
            (json!({"n": 1}), json!({"n": "1"}), "wrong", "doubtful"),
            (json!({"n": "1.1"}), json!({"n": "1.10"}), "wrong", "doubtful"),
            (json!({"email": "a@example.com"}), json!({"email": "b@example.com"}), "wrong", "wrong"),
            (json!({"email": "a@example.com"}), json!({"email": one}), "doubtful", "doubtful"),
            (json!({"email": one, "n": 1}), json!({"email": other, "n": 2}), "wrong", "wrong"),
            (json!({"checksum": one}), json!({"checksum": other}), "wrong", "wrong"),
        ];
        for (old, new, under_its_schema, under_another) in cases {
            let verdicts = ["a", "b"].map(|schema| compared(old.clone(), new.clone(), schema));
            assert_eq!(verdicts, [under_its_schema, under_another], "{old} against {new}");
        }
    }
}
