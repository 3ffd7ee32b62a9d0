//! What changed between two catalogs or snapshots, for whoever has to approve it.

mod meaning;
mod reach;

use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;
use serde_json::Value;

pub use self::{meaning::meaning_changes, reach::Reach};
use crate::{
    catalog::{Content, Status},
    ids::Digest,
    trust::breaking_changes,
};

#[derive(Debug, Serialize)]
pub struct Change {
    pub effect: Reach,
    /// `added`, `removed` or `changed`.
    pub change: &'static str,
    /// `concept`, `mapping`, `link`, `wrapper`, `capability` or `schema`.
    pub record: &'static str,
    pub id: String,
    /// Why it has that effect.
    pub because: Vec<&'static str>,
    /// Whether a consumer of a stable concept's properties may fail on it.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub breaking: bool,
    /// Each way in which it does.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub breaks: Vec<String>,
    /// A concept's properties, or a mapping's fields, that routes which omit or hash personal data would now get in the clear.
    #[serde(rename = "noLongerPersonal", skip_serializing_if = "Vec::is_empty")]
    pub no_longer_personal: Vec<String>,
    pub fields: Vec<FieldChange>,
}

/// Null stands for absent.
#[derive(Debug, Serialize)]
pub struct FieldChange {
    pub field: String,
    pub before: Value,
    pub after: Value,
}

/// What stops being personal comes first, then breaking changes, and then those that widen what reaches a consumer.
pub fn diff(old: &Content, new: &Content) -> Vec<Change> {
    let mut changes = Vec::new();
    let mut laid_open: BTreeMap<_, _> = new.fields_laid_open_since(old).collect();
    let mappings = records("mapping", &old.mappings, &new.mappings, |mapping| &mapping.id);
    changes.extend(
        mappings
            .into_iter()
            .map(|change| Change { no_longer_personal: laid_open.remove(&*change.id).unwrap_or_default(), ..change }),
    );
    changes.extend(records("link", &old.links, &new.links, |link| &link.id));
    let concepts = records("concept", &old.concepts, &new.concepts, |concept| concept.id.as_str());
    changes.extend(concepts.into_iter().map(|change| with_breaks(change, old, new)));
    changes.extend(records("wrapper", &old.wrappers, &new.wrappers, |wrapper| &wrapper.id));
    changes.extend(records("capability", &old.capabilities, &new.capabilities, |capability| &capability.id));
    let file = |text: &String| match serde_json::from_str(text) {
        Ok(schema @ Value::Object(_)) => schema,
        _ => serde_json::json!({"text": text}),
    };
    for path in old.schemas.keys().chain(new.schemas.keys()).collect::<BTreeSet<_>>() {
        let (before, after) = (old.schemas.get(path), new.schemas.get(path));
        if before != after {
            changes.push(change("schema", path, before.map(file), after.map(file)));
        }
    }
    changes.sort_by_key(|change| (change.no_longer_personal.is_empty(), !change.breaking, change.effect));
    changes
}

fn with_breaks(change: Change, old: &Content, new: &Content) -> Change {
    let before = old.concept(&change.id.as_str().into()).filter(|before| before.status != Status::Draft);
    let breaks = match before.map(|before| (before, new.concept(&before.id))) {
        Some((before, Some(after))) => breaking_changes(before, after),
        Some((before, None)) if !before.properties.is_empty() => vec!["all its properties are removed".to_owned()],
        _ => Vec::new(),
    };
    let [before, after] = [old, new].map(|content| content.concept(&change.id.as_str().into()));
    let no_longer_personal = before.zip(after).map(|(before, after)| after.no_longer_personal(before));
    Change {
        breaking: !breaks.is_empty(),
        breaks,
        no_longer_personal: no_longer_personal.unwrap_or_default(),
        ..change
    }
}

fn records<T: Serialize + PartialEq>(kind: &'static str, old: &[T], new: &[T], id: fn(&T) -> &str) -> Vec<Change> {
    let mut pairs = BTreeMap::<_, [Option<&T>; 2]>::new();
    for (side, list) in [old, new].into_iter().enumerate() {
        for record in list {
            pairs.entry(id(record)).or_default()[side] = Some(record);
        }
    }
    let json = |record: &T| serde_json::to_value(record).expect("a record is JSON");
    let differing = pairs.into_iter().filter(|(_, [before, after])| before != after);
    let changes = differing.map(|(id, [before, after])| change(kind, id, before.map(json), after.map(json)));
    changes.filter(|change| !change.fields.is_empty()).collect()
}

fn change(record: &'static str, id: &str, before: Option<Value>, after: Option<Value>) -> Change {
    let change = match (&before, &after) {
        (None, _) => "added",
        (_, None) => "removed",
        _ => "changed",
    };
    let (before, after) = (before.unwrap_or_default(), after.unwrap_or_default());
    let (effect, because) = reach::judge(record, &before, &after);
    let mut fields = Vec::new();
    for key in keys(&before, &after).filter(|key| record == "schema" || *key != "id") {
        compare(key.clone(), &before[key], &after[key], &mut fields);
    }
    let (breaking, breaks, no_longer_personal) = Default::default();
    Change { effect, change, record, id: id.to_owned(), because, breaking, breaks, no_longer_personal, fields }
}

/// The keys of both, each once.
fn keys<'a>(before: &'a Value, after: &'a Value) -> impl Iterator<Item = &'a String> {
    let of = |value: &'a Value| value.as_object().into_iter().flat_map(|entries| entries.keys());
    of(after).chain(of(before).filter(|key| after.get(key).is_none()))
}

fn compare(field: String, before: &Value, after: &Value, found: &mut Vec<FieldChange>) {
    if before.is_object() && after.is_object() {
        keys(before, after).for_each(|key| compare(format!("{field}.{key}"), &before[key], &after[key], found));
    } else if !same(before, after) {
        found.push(FieldChange { field, before: before.clone(), after: after.clone() });
    }
}

/// As a digest sees it: a catalog's `1.0` is its snapshot's `1`.
fn same(a: &Value, b: &Value) -> bool {
    a == b || Digest::of_json(a) == Digest::of_json(b)
}
