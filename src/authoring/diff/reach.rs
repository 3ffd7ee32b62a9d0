//! Whether a change lets more reach a consumer. One that cannot be shown to be harmless counts as widening.

use std::collections::HashSet;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use super::{keys, same};

/// In the order that a reviewer should read them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Reach {
    /// A consumer may get events, or values, that it did not get before.
    Widens,
    /// Events may be ignored that were routed or held before.
    Silences,
    Narrows,
    Neutral,
}

use Reach::{Narrows, Neutral, Silences, Widens};

use crate::{
    catalog::{Concept, Kind, LinkRelation, Relation, Status},
    ids::Digest,
};

type Finding = (Reach, &'static str);

const FOR_PEOPLE: [&str; 10] = [
    "justification",
    "governance",
    "provenance",
    "annotations",
    "notation",
    "labels",
    "definition",
    "expressions",
    "examples",
    "hardNegatives",
];

/// The weightiest effect of a change to a record, and its causes. A null record is absent.
pub fn judge(record: &str, before: &Value, after: &Value) -> (Reach, Vec<&'static str>) {
    let changed = keys(before, after).map(String::as_str).filter(|key| !same(&before[key], &after[key]));
    let changed = changed.filter(|key| record == "schema" || !FOR_PEOPLE.contains(key));
    let findings: Vec<_> = match (record, before.is_null(), after.is_null()) {
        (_, true, _) => added(record, after).into_iter().collect(),
        (_, _, true) => removed(record, before).into_iter().collect(),
        ("mapping", ..) => changed.filter_map(|key| mapping(key, before, after)).collect(),
        ("concept", ..) => changed.filter_map(|key| concept(key, before, after)).collect(),
        ("link", ..) => changed.map(|_| (Widens, "it makes another claim")).collect(),
        ("wrapper", ..) => changed.map(|_| (Widens, "it makes other events of the same records")).collect(),
        ("capability", ..) => changed.map(|_| (Widens, "triggers may call its tool otherwise")).collect(),
        _ => changed.map(|_| (Widens, "it may admit other payloads")).collect(),
    };
    let effect = findings.iter().map(|(effect, _)| *effect).min().unwrap_or(Neutral);
    let mut because: Vec<_> = findings.iter().filter(|found| found.0 == effect).map(|found| found.1).collect();
    because.dedup();
    (effect, because)
}

fn added(record: &str, new: &Value) -> Option<Finding> {
    match record {
        "mapping" if new["ignore"] == true => Some((Silences, "it drops the events that no mapping takes")),
        "mapping" if new["declared"].is_array() => Some((Widens, "producers may state these concepts themselves")),
        "mapping" => Some((Widens, "the events that it matches get this meaning")),
        "link" if is(&new["relation"], LinkRelation::Incompatible) => {
            Some((Narrows, "it cuts any link between the two"))
        }
        "link" => Some((Widens, "routes for one concept may get events of the other")),
        "concept" if is(&new["kind"], Kind::Event) && new["relations"].is_null() => {
            Some((Widens, "a `declared` pattern or another authority's mapping may lead to it"))
        }
        "concept" => relations(&Value::Null, &new["relations"]),
        "wrapper" => Some((Widens, "records that it wraps become events")),
        "capability" => Some((Widens, "triggers may call its tool")),
        _ => None,
    }
}

fn removed(record: &str, old: &Value) -> Option<Finding> {
    match record {
        "mapping" if old["ignore"] == true => Some((Neutral, "the events that it matched are held again")),
        "mapping" => Some((Narrows, "its events are held, unless a `declared` or `ignore` record matches them")),
        "link" if is(&old["relation"], LinkRelation::Incompatible) => {
            Some((Widens, "a link between the two counts again"))
        }
        "schema" => None,
        _ => Some((Narrows, "what rests on it stops")),
    }
}

fn mapping(key: &str, before: &Value, after: &Value) -> Option<Finding> {
    let (old, new) = (&before[key], &after[key]);
    if after["ignore"] == true {
        let only_narrower = before["ignore"] == true && implies(&after["match"], &before["match"]);
        return (!only_narrower).then_some((Silences, "it ignores events that it did not before"));
    }
    Some(match key {
        "match" if implies(new, old) && implies(old, new) && (old.is_array() || new.is_array()) => return None,
        "match" if implies(new, old) => (Narrows, "it matches fewer events"),
        "match" => (Widens, "it may match events that it did not before"),
        "relation" if is(new, Relation::CloseMatch) => (Narrows, "its events no longer reach state-changing routes"),
        "relation" => (Widens, "its events now reach state-changing routes"),
        "declared" if !new.is_null() && is_subset(new, old) => (Narrows, "producers may state fewer concepts"),
        "declared" if !new.is_null() => (Widens, "producers may state more concepts"),
        "bind" => (Widens, "normalized events get other values"),
        "allowedSchemas" if old.is_null() => (Widens, "its own schemas replace any that its concept names"),
        "allowedSchemas" => schemas(old, new),
        "validation" if strictness(new) < strictness(old) => (Widens, "payloads are checked less"),
        "validation" => (Narrows, "payloads are checked more"),
        _ => (Widens, "its events get another meaning"),
    })
}

fn concept(key: &str, before: &Value, after: &Value) -> Option<Finding> {
    let (old, new) = (&before[key], &after[key]);
    match key {
        "status" if is(old, Status::Draft) => Some((Widens, "its events now reach state-changing routes")),
        "status" if is(new, Status::Draft) => Some((Narrows, "its events no longer reach state-changing routes")),
        "status" if after["relations"].get("supersededBy").is_some() && is(new, Status::Deprecated) => {
            Some((Widens, "routes for its successor may get its events"))
        }
        "status" | "semanticConstraints" | "contract" => None,
        "relations" => relations(old, new),
        "allowedSchemas" => Some(schemas(old, new)),
        "properties" => properties(before, after),
        _ => Some((Widens, "its meaning changes")),
    }
}

fn properties(before: &Value, after: &Value) -> Option<Finding> {
    fn unclassified(value: &Value) -> Value {
        let Value::Object(members) = value else { return value.clone() };
        let others = members.iter().filter(|(key, member)| *key != "personal" || !member.is_boolean());
        others.map(|(key, member)| (key, unclassified(member))).collect()
    }
    let is_same_shape = same(&unclassified(&before["properties"]), &unclassified(&after["properties"]));
    match (Concept::deserialize(before), Concept::deserialize(after)) {
        (Ok(old), Ok(new)) if !new.no_longer_personal(&old).is_empty() => {
            Some((Widens, "a property stops being personal"))
        }
        (Ok(old), Ok(new)) if is_same_shape => (old.classification() != new.classification())
            .then_some((Narrows, "routes that omit or hash personal data get less")),
        _ => Some((Widens, "normalized events get another shape")),
    }
}

fn relations(old: &Value, new: &Value) -> Option<Finding> {
    let widens = |key: &String| match key.as_str() {
        "incompatible" => !is_subset(&old[key], &new[key]),
        _ => !is_subset(&new[key], &old[key]),
    };
    if keys(old, new).any(widens) {
        return Some((Widens, "routes for one concept may get events of another"));
    }
    keys(old, new).next().map(|_| (Narrows, "fewer concepts stand in for one another"))
}

fn schemas(old: &Value, new: &Value) -> Finding {
    if !new.is_null() && (old.is_null() || is_subset(new, old)) {
        (Narrows, "it allows fewer schemas")
    } else {
        (Widens, "it allows other schemas")
    }
}

/// Whether a member of a record, in its JSON form, is this variant.
fn is<'a, T: Deserialize<'a> + PartialEq>(member: &'a Value, variant: T) -> bool {
    T::deserialize(member).is_ok_and(|read| read == variant)
}

fn strictness(validation: &Value) -> u8 {
    match validation.as_str() {
        Some("identity") => 0,
        Some("warn") => 1,
        _ => 2,
    }
}

/// Whether every event that meets the `new` match plainly meets the `old` one.
fn implies(new: &Value, old: &Value) -> bool {
    let is_within = |new: &Value, old: &Value| {
        let holds =
            |(field, condition): (&String, &Value)| !new[field].is_null() && is_stricter(&new[field], condition);
        old.as_object().is_some_and(|conditions| conditions.iter().all(holds))
    };
    items(new).iter().all(|new| items(old).iter().any(|old| is_within(new, old)))
}

/// Of two conditions on one field.
fn is_stricter(new: &Value, old: &Value) -> bool {
    fn values_in_any_case(condition: &Value) -> Option<&Value> {
        condition.as_object().filter(|keys| keys.len() == 2 && keys.contains_key("ignoreCase"))?.get("equals")
    }
    match values_in_any_case(old) {
        Some(values) => is_subset(values_in_any_case(new).unwrap_or(new), values),
        None => is_subset(new, old),
    }
}

/// Of a value that is one thing, a list of things, or absent.
fn items(value: &Value) -> &[Value] {
    match value {
        Value::Null => &[],
        Value::Array(items) => items,
        one => std::slice::from_ref(one),
    }
}

fn is_subset(some: &Value, all: &Value) -> bool {
    let all: HashSet<_> = items(all).iter().map(Digest::of_json).collect();
    items(some).iter().all(|item| all.contains(&Digest::of_json(item)))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn effect(record: &str, base: &Value, before: Value, after: Value) -> Reach {
        let [before, after] = [before, after].map(|edit| {
            let mut whole = base.clone();
            whole.as_object_mut().unwrap().extend(edit.as_object().unwrap().clone());
            whole
        });
        judge(record, &before, &after).0
    }

    #[test]
    fn a_mapping_widens_unless_it_plainly_does_not() {
        let base = json!({"id": "m", "match": {"type": "a"}, "concept": "urn:c", "relation": "exactMatch"});
        let cases = [
            (json!({}), json!({"match": {"type": ["a", "b"]}}), Widens),
            (json!({"match": {"type": ["a", "b"]}}), json!({}), Narrows),
            (json!({"match": {"type": "a", "data.x": 1}}), json!({}), Widens),
            (json!({}), json!({"match": {"type": "a", "data.x": 1}}), Narrows),
            (json!({"match": {"type": {"not": ["a", "b"]}}}), json!({"match": {"type": {"not": ["a"]}}}), Widens),
            (json!({}), json!({"match": [{"type": "a"}, {"type": "b"}]}), Widens),
            (json!({"match": [{"type": "b"}, {"type": "a"}]}), json!({}), Narrows),
            (json!({}), json!({"match": [{"type": "a", "data.x": 1}, {"type": "a", "data.y[*]": 1}]}), Narrows),
            (json!({"match": [{"type": "b"}, {"id": "a"}]}), json!({"match": [{"id": "a"}, {"type": "b"}]}), Neutral),
            (json!({}), json!({"match": {"type": {"equals": "a", "ignoreCase": true}}}), Widens),
            (json!({"match": {"type": {"equals": "a", "ignoreCase": true}}}), json!({}), Narrows),
            (
                json!({"match": {"type": {"not": {"equals": "a", "ignoreCase": true}}}}),
                json!({"match": {"type": {"not": "a"}}}),
                Widens,
            ),
            (json!({"relation": "closeMatch"}), json!({}), Widens),
            (json!({}), json!({"relation": "closeMatch"}), Narrows),
            (json!({}), json!({"concept": "urn:d", "relation": "closeMatch"}), Widens),
            (json!({}), json!({"validation": "warn"}), Widens),
            (json!({"allowedSchemas": [{"file": "a"}]}), json!({}), Widens),
            (json!({}), json!({"concept": null, "relation": null, "ignore": true}), Silences),
            (json!({}), json!({"justification": "Because."}), Neutral),
        ];
        for (before, after, expected) in cases {
            assert_eq!(effect("mapping", &base, before.clone(), after.clone()), expected, "{before} to {after}");
        }
    }

    #[test]
    fn a_concept_widens_by_its_status_and_relations() {
        let base = json!({"id": "urn:c", "kind": "event", "status": "stable"});
        let cases = [
            (json!({"status": "draft"}), json!({}), Widens),
            (json!({}), json!({"relations": {"exactMatch": "urn:d"}}), Widens),
            (json!({"relations": {"incompatible": ["urn:d"]}}), json!({}), Widens),
            (json!({}), json!({"relations": {"incompatible": ["urn:d"]}}), Narrows),
            (json!({}), json!({"labels": {"en": "c"}, "status": "deprecated"}), Neutral),
        ];
        for (before, after, expected) in cases {
            assert_eq!(effect("concept", &base, before.clone(), after.clone()), expected, "{before} to {after}");
        }
    }
}
