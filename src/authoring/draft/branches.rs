//! Payloads that have one of several objects, as a Protobuf `oneof` gives: each is a kind of event.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::Sample;
use crate::schema::{Path, Step};

const MAX_SHAPES: usize = 24;

/// For each set of top-level objects, how many payloads have it, and one of them.
#[derive(Default)]
pub(super) struct Shapes(BTreeMap<BTreeSet<String>, (u64, Option<Sample>)>);

pub(super) struct Branch<'s> {
    pub name: &'s str,
    /// It is there and the others are not, so that the drafts do not overlap.
    pub conditions: Vec<(String, Value)>,
    pub count: u64,
    pub sample: Option<&'s Sample>,
}

impl Shapes {
    pub fn note(&mut self, data: Option<&Value>, take_sample: &mut dyn FnMut() -> Option<Sample>) {
        let members = data.and_then(Value::as_object).into_iter().flatten();
        let shape = members.filter(|(_, value)| value.is_object()).map(|(name, _)| name.clone()).collect();
        if self.0.len() <= MAX_SHAPES {
            self.0.entry(shape).or_insert_with(|| (0, take_sample())).0 += 1;
        }
    }

    /// None unless each payload has exactly one object besides those that all have.
    pub fn branches(&self) -> Option<Vec<Branch<'_>>> {
        let is_common = |name: &&String| self.0.keys().all(|shape| shape.contains(*name));
        let own_name = |shape| match BTreeSet::iter(shape).filter(|name| !is_common(name)).collect::<Vec<_>>()[..] {
            [name] => Some(name.as_str()),
            _ => None,
        };
        let names: Vec<_> = self.0.keys().map(own_name).collect::<Option<_>>()?;
        let condition =
            |name: &str, exists| (Path(vec![Step::Member(name.into())]).to_string(), json!({"exists": exists}));
        let branches = names.iter().zip(self.0.values()).map(|(name, (count, sample))| Branch {
            name,
            conditions: names.iter().map(|other| condition(other, other == name)).collect(),
            count: *count,
            sample: sample.as_ref(),
        });
        (2..=MAX_SHAPES).contains(&names.len()).then(|| branches.collect())
    }
}
