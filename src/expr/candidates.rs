//! Tests cut a field's values into a few classes, so trying one value of each class decides whether they can all hold.

use std::collections::BTreeSet;

use super::{Case, Condition, Decimal, Field, Literal, Test, case::spellings};
use crate::schema::Value;

type Values<'c> = Box<dyn Iterator<Item = Value<'static>> + 'c>;

#[derive(Default)]
struct Constants<'c> {
    literals: Vec<&'c Literal>,
    starts: BTreeSet<&'c str>,
    ends: BTreeSet<&'c str>,
    numbers: BTreeSet<&'c Decimal>,
    ignores_case: bool,
}

impl<'c> Constants<'c> {
    fn gather(&mut self, tests: &'c [Test]) {
        for test in tests {
            self.ignores_case |= test.case() == Case::Ignored;
            match test {
                Test::OneOf(literals, _) => self.literals.extend(literals),
                Test::Prefix(starts, _) => self.starts.extend(starts.iter().map(|start| &**start)),
                Test::Suffix(ends, _) => self.ends.extend(ends.iter().map(|end| &**end)),
                Test::Compare(_, _, bound) => drop(self.numbers.insert(bound)),
                Test::Not(tests) => self.gather(tests),
                Test::Exists(_) => {}
            }
        }
    }

    fn texts(&self) -> impl Iterator<Item = &'c str> {
        self.literals.iter().filter_map(|literal| literal.text())
    }

    /// A character in none of them: between a start and an end, it completes no other start, end or literal.
    fn filler(&self) -> char {
        let all = self.texts().chain(self.starts.iter().copied()).chain(self.ends.iter().copied());
        let used = all.map(|text| Case::Ignored.fold(text)).collect::<String>();
        let is_unused = |letter: &char| !used.contains(&*Case::Ignored.fold(letter.encode_utf8(&mut [0; 4])));
        "xzq0_".chars().chain('¡'..=char::MAX).find(is_unused).unwrap_or('x')
    }
}

/// One value of each class that the conditions tell apart, the plainest first.
pub(super) fn candidates<'c>(field: &'c Field, conditions: &[&'c Condition]) -> Values<'c> {
    let mut constants = Constants::default();
    conditions.iter().for_each(|condition| constants.gather(&condition.tests));
    if !constants.ignores_case {
        return in_one_case(field, conditions, constants);
    }
    let starts: Vec<_> = constants.texts().chain(constants.starts.iter().copied()).collect();
    let ends = Vec::from_iter(constants.ends.iter().copied());
    Box::new(in_one_case(field, conditions, constants).flat_map(move |value| match value {
        Value::Text(text) => {
            spellings(&text, &starts, &ends).into_iter().map(|text| Value::Text(text.into())).collect()
        }
        other => vec![other],
    }))
}

fn in_one_case<'c>(field: &'c Field, conditions: &[&'c Condition], constants: Constants<'c>) -> Values<'c> {
    for test in conditions.iter().flat_map(|condition| &condition.tests) {
        if let Test::OneOf(literals, _) = test {
            return Box::new(literals.iter().map(Literal::value));
        }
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
    let texts = literals.into_iter().map(Literal::value).chain(texts);
    if field.is_text() {
        return Box::new(texts);
    }
    // An object stands for "anything", and gives way to what deeper paths need.
    let others =
        numbers.into_iter().map(|digits| Value::Number(digits.into())).chain([Value::Bool(true), Value::Bool(false)]);
    Box::new([Value::Json("{}".into())].into_iter().chain(texts).chain(others))
}
