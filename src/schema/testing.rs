//! What the readers' property tests share.

use fastrand::Rng;
use serde_json::Value as Json;

use super::{Step, Value, scalar, walk::Walk};

pub fn put_varint(mut number: u64, out: &mut Vec<u8>) {
    while number >= 0x80 {
        out.push(number as u8 | 0x80);
        number >>= 7;
    }
    out.push(number as u8);
}

pub fn any_text(rng: &mut Rng) -> String {
    (0..rng.usize(..12)).map(|_| rng.choice(['a', 'b', 'é', '"', '\\', '\n', '{', ']', '😀']).unwrap()).collect()
}

/// The bytes cut short, lengthened, or with one of them changed.
pub fn damaged(bytes: &[u8], rng: &mut Rng) -> Vec<u8> {
    let (mut bytes, at) = (bytes.to_vec(), rng.usize(..=bytes.len()));
    match rng.u8(..4) {
        0 => bytes.truncate(at),
        1 | 2 if at < bytes.len() => bytes[at] ^= 1 << rng.u8(..8),
        _ => bytes.insert(at, rng.u8(..)),
    }
    bytes
}

impl<'a> From<Option<Value<'a>>> for Walk<'a> {
    fn from(value: Option<Value<'a>>) -> Self {
        Self::Ends(value)
    }
}

pub fn as_json<'a>(walk: impl Into<Walk<'a>>) -> Json {
    let mut text = String::new();
    scalar::write_json(walk.into().value().as_ref(), &mut text);
    serde_json::from_str(&text).unwrap()
}

/// Checks that `get` agrees with `expected` at every path that it has, and at some that it lacks.
pub fn assert_every_path(expected: &Json, steps: &mut Vec<Step>, get: &dyn Fn(&[Step]) -> Json) {
    assert_eq!(get(steps), *expected, "at {steps:?}");
    let mut children = vec![(Step::Member("absent".into()), &Json::Null), (Step::Index(1 << 20), &Json::Null)];
    match expected {
        Json::Null => return,
        Json::Object(members) => {
            children.extend(members.iter().map(|(name, child)| (Step::Member(name.clone()), child)))
        }
        Json::Array(items) => {
            children.extend(items.iter().enumerate().map(|(index, child)| (Step::Index(index), child)));
            let last = items.last().and_then(Json::as_object).into_iter().flatten();
            for (member, equals) in last.filter_map(|(member, value)| Some((member, value.as_str()?))).take(1) {
                let spells =
                    |value: &Json| value == equals || (!value.is_null() && equals.parse().ok().as_ref() == Some(value));
                // A list with elements could hide the member, and so ends the search with nothing.
                let hides = |item: &Json| item.as_array().is_some_and(|inner| !inner.is_empty());
                let first = items.iter().find(|item| hides(item) || spells(&item[member])).unwrap();
                let first = if hides(first) { &Json::Null } else { first };
                children.push((Step::Select { member: member.clone(), equals: equals.to_owned() }, first));
            }
        }
        _ => {}
    }
    for (step, child) in children {
        steps.push(step);
        assert_every_path(child, steps, get);
        steps.pop();
    }
}
