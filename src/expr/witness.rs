//! An event that meets some conditions, if there is one.
//!
//! Tests cut a field's values into a few classes, so trying one value of each class decides the question.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value as Json, json};

use super::{
    Condition, ConditionResult, Conditions, Field, Literal, Test, decimal::Decimal, example::Example, text_of,
};
use crate::schema::Value;

impl Conditions {
    /// Whether any event can meet all the conditions.
    pub fn satisfiable(&self) -> bool {
        find(&[self]).is_some()
    }
}

/// A record in `kcat -J` form that meets all the conditions.
pub(super) fn find(all: &[&Conditions]) -> Option<Json> {
    let mut by_field: BTreeMap<&Field, Vec<&Condition>> = BTreeMap::new();
    for condition in all.iter().flat_map(|conditions| conditions.iter()) {
        by_field.entry(&condition.field).or_default().push(condition);
    }
    let mut event = json!({"specversion": "1.0", "id": "1", "source": "/example", "type": "example"});
    let mut record = json!({"topic": "example", "key": null, "headers": []});
    let (mut in_payload, mut in_key) = (Example::default(), Example::default());
    for (field, conditions) in &by_field {
        let holds = |value: Option<&Value<'_>>| {
            conditions.iter().all(|condition| condition.judge(value) == ConditionResult::Holds)
        };
        let is_required =
            matches!(field, Field::Topic) || matches!(field, Field::Attribute(name) if event.get(name).is_some());
        let example = match field {
            Field::Data(path) => Some((&mut in_payload, path)),
            Field::Key(path) => Some((&mut in_key, path)),
            _ => None,
        };
        if holds(None) && !is_required {
            example.into_iter().for_each(|(example, path)| example.add(path, None, conditions));
            continue;
        }
        let is_possible = |value: &Value<'_>| !(is_required && *value == Value::Text("".into()));
        let value = candidates(field, conditions).find(|value| is_possible(value) && holds(Some(value)))?;
        match field {
            Field::Attribute(name) => event[name] = text_of(value).into(),
            Field::Topic => record["topic"] = text_of(value).into(),
            Field::SchemaName => record["schema"]["name"] = text_of(value).into(),
            Field::SchemaSubject => record["schema"]["subject"] = text_of(value).into(),
            Field::Header(name) => {
                record["headers"].as_array_mut()?.extend([name.as_str().into(), text_of(value).into()])
            }
            Field::Data(_) | Field::Key(_) => {
                example.into_iter().for_each(|(example, path)| example.add(path, Some(value.clone()), conditions));
            }
            Field::Property(_) => {}
        }
    }
    if let Some(data) = in_payload.payload()? {
        event["data"] = data;
    }
    record["key"] = in_key.key()?.into();
    record["payload"] = event.to_string().into();
    Some(record)
}

#[derive(Default)]
struct Constants<'c> {
    literals: Vec<&'c Literal>,
    starts: BTreeSet<&'c str>,
    ends: BTreeSet<&'c str>,
    numbers: BTreeSet<&'c Decimal>,
}

impl<'c> Constants<'c> {
    fn gather(&mut self, tests: &'c [Test]) {
        for test in tests {
            match test {
                Test::OneOf(literals) => self.literals.extend(literals),
                Test::Prefix(starts) => self.starts.extend(starts.iter().map(|start| &**start)),
                Test::Suffix(ends) => self.ends.extend(ends.iter().map(|end| &**end)),
                Test::Compare(_, _, bound) => drop(self.numbers.insert(bound)),
                Test::Not(tests) => self.gather(tests),
                Test::Exists(_) => {}
            }
        }
    }

    /// A character in none of them: between a start and an end, it completes no other start, end or literal.
    fn filler(&self) -> char {
        let literals = self
            .literals
            .iter()
            .filter_map(|literal| if let Literal::Text(text) = literal { Some(&**text) } else { None });
        let used: BTreeSet<char> =
            literals.chain(self.starts.iter().copied()).chain(self.ends.iter().copied()).flat_map(str::chars).collect();
        "xzq0_".chars().chain('¡'..=char::MAX).find(|c| !used.contains(c)).unwrap_or('x')
    }
}

/// One value of each class that the conditions tell apart, the plainest first.
fn candidates<'c>(field: &'c Field, conditions: &[&'c Condition]) -> Box<dyn Iterator<Item = Value<'static>> + 'c> {
    let value = |literal: &Literal| match literal {
        Literal::Bool(truth) => Value::Bool(*truth),
        Literal::Number(number) => Value::Number(number.to_string().into()),
        Literal::Text(text) => Value::Text(text.to_string().into()),
    };
    let mut constants = Constants::default();
    for condition in conditions {
        if let [Test::OneOf(literals)] = &condition.tests[..] {
            return Box::new(literals.iter().map(value));
        }
        constants.gather(&condition.tests);
    }
    let literal_numbers = constants
        .literals
        .iter()
        .filter_map(|literal| if let Literal::Number(number) = literal { Some(number) } else { None });
    // A bound has at most 17 digits, so a neighbour 20 places further in lies before the next bound.
    let around = |number: &Decimal| {
        [number.clone()]
            .into_iter()
            .chain([0, 1, 2, 20].into_iter().flat_map(|places| number.neighbours(places)))
            .collect::<Vec<_>>()
    };
    let zero = Decimal::default();
    let numbers: Vec<String> = constants
        .numbers
        .iter()
        .copied()
        .chain(literal_numbers)
        .chain([&zero])
        .flat_map(around)
        .map(|number| number.to_string())
        .collect();

    let mut middles = vec![String::new(), constants.filler().to_string()];
    if field.is_text() && !constants.numbers.is_empty() {
        // Text can have a start, an end and a size at once, and a number has many spellings.
        middles
            .extend(numbers.iter().flat_map(|number| ["", ".", ".0", "0", "e0"].map(|more| format!("{number}{more}"))));
        middles
            .extend((0..20).flat_map(|zeros| ["", ".", "1", "-1"].map(|lead| format!("{lead}{}", "0".repeat(zeros)))));
    }
    let Constants { literals, mut starts, mut ends, .. } = constants;
    starts.insert("");
    ends.insert("");
    let texts = starts.into_iter().flat_map(move |start| {
        ends.iter()
            .flat_map(|end| middles.iter().map(move |middle| Value::Text(format!("{start}{middle}{end}").into())))
            .collect::<Vec<_>>()
    });
    let texts = literals.into_iter().map(value).chain(texts);
    if field.is_text() {
        return Box::new(texts);
    }
    // An object stands for "anything", and gives way to what deeper paths need.
    let others =
        numbers.into_iter().map(|digits| Value::Number(digits.into())).chain([Value::Bool(true), Value::Bool(false)]);
    Box::new([Value::Json("{}".into())].into_iter().chain(texts).chain(others))
}
