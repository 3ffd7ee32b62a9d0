//! Whether some matches together take every event of another. It says so only if that is certain.

use std::collections::{BTreeMap, HashMap};

use crate::{
    expr::{Case, Condition, ConditionResult, Field, Literal, Test},
    schema::Value,
};

/// The combinations of listed values can grow with the power of the fields.
const MAX_STEPS: usize = 2_000_000;

/// The values that a field may have, each with a number.
type Listed<'c> = HashMap<&'c Literal, usize>;
/// For each field with listed values, the numbers of those that a cover takes. None if it takes any.
type Choice = Vec<Option<Vec<usize>>>;

/// Whether each event that meets all of `region` meets all of one of the `covers`.
///
/// Where the region lists a field's values, covers may share those out. On any other field, one has to take all.
pub fn is_covered(region: &[&Condition], covers: &[Vec<&Condition>]) -> bool {
    if covers.is_empty() {
        return false;
    }
    let listed = listed_values(region);
    let is_implied = |wanted: &Condition| region.iter().any(|known| implies(known, wanted));
    let choice = |cover: &Vec<&Condition>| -> Option<Choice> {
        let on = |field: &Field, values: &Listed<'_>| {
            let each = cover.iter().filter(|one| one.field == *field).map(|one| admitted(one, values));
            each.reduce(|some, others| some.into_iter().filter(|value| others.contains(value)).collect())
        };
        let may_count = cover.iter().all(|one| listed.contains_key(&one.field) || is_implied(one));
        may_count.then(|| listed.iter().map(|(field, values)| on(field, values)).collect())
    };
    let choices: Vec<_> = covers.iter().filter_map(choice).collect();
    let sizes: Vec<_> = listed.values().map(HashMap::len).collect();
    fill(&sizes, &choices.iter().map(Vec::as_slice).collect::<Vec<_>>(), &mut { MAX_STEPS })
}

fn listed_values<'c>(region: &[&'c Condition]) -> BTreeMap<&'c Field, Listed<'c>> {
    let numbered = |all: &mut dyn Iterator<Item = &'c Literal>| {
        let mut listed = Listed::new();
        for literal in all {
            let number = listed.len();
            listed.entry(literal).or_insert(number);
        }
        listed
    };
    let mut fields = BTreeMap::new();
    for condition in region.iter().filter(|one| !one.field.has_wildcard()) {
        let list = |test: &'c Test| if let Test::OneOf(all, Case::Exact) = test { Some(all) } else { None };
        if let Some(literals) = condition.tests.iter().find_map(list) {
            fields.entry(&condition.field).or_insert_with(|| numbered(&mut literals.iter()));
        }
    }
    for condition in region {
        if let Some(values) = fields.get_mut(&condition.field) {
            let mut is_left = vec![false; values.len()];
            admitted(condition, values).into_iter().for_each(|number| is_left[number] = true);
            *values = numbered(&mut values.iter().filter(|(_, number)| is_left[**number]).map(|(value, _)| *value));
        }
    }
    fields
}

fn admitted(condition: &Condition, values: &Listed<'_>) -> Vec<usize> {
    if let [Test::OneOf(literals, Case::Exact)] = &condition.tests[..] {
        return literals.iter().filter_map(|literal| values.get(literal).copied()).collect();
    }
    let holds = |literal: &Literal| condition.judge(Some(&literal.value())) == ConditionResult::Holds;
    values.iter().filter(|(literal, _)| holds(literal)).map(|(_, number)| *number).collect()
}

/// Whether the choices leave out no combination of values.
fn fill(sizes: &[usize], choices: &[&[Option<Vec<usize>>]], steps: &mut usize) -> bool {
    let Some((size, sizes)) = sizes.split_first() else { return !choices.is_empty() };
    let Some(left) = steps.checked_sub(size + choices.len()) else { return false };
    *steps = left;
    let (mut for_any, mut by_value) = (Vec::new(), vec![Vec::new(); *size]);
    for choice in choices {
        match &choice[0] {
            Some(values) => values.iter().for_each(|value| by_value[*value].push(&choice[1..])),
            None => for_any.push(&choice[1..]),
        }
    }
    fill(sizes, &for_any, steps)
        || by_value.iter().all(|own| !own.is_empty() && fill(sizes, &[&own[..], &for_any[..]].concat(), steps))
}

fn implies(known: &Condition, wanted: &Condition) -> bool {
    if known.field != wanted.field {
        return false;
    }
    // Under `[*]`, `not` is of all elements, and other tests have to meet in one.
    if known.field.has_wildcard() {
        let is_plain =
            |one: &Condition| matches!(one.tests[..], [Test::OneOf(..) | Test::Prefix(..) | Test::Suffix(..)]);
        if !is_plain(known) || !is_plain(wanted) {
            return known == wanted;
        }
    }
    wanted.tests.iter().all(|test| known.tests.iter().any(|own| test_implies(&known.field, own, test)))
}

fn test_implies(field: &Field, known: &Test, wanted: &Test) -> bool {
    let alone = Condition { field: field.clone(), tests: vec![wanted.clone()] };
    let holds = |value: Value<'_>| alone.judge(Some(&value)) == ConditionResult::Holds;
    let minds_no_more = known.case() == Case::Exact || wanted.case() == Case::Ignored;
    match (known, wanted) {
        _ if known == wanted => true,
        (Test::Exists(_), _) => false,
        (_, Test::Exists(is_wanted)) => *is_wanted,
        (Test::OneOf(literals, _), Test::OneOf(..) | Test::Prefix(..) | Test::Suffix(..)) => {
            minds_no_more && literals.iter().all(|literal| holds(literal.value()))
        }
        (Test::Prefix(parts, _), Test::Prefix(..)) | (Test::Suffix(parts, _), Test::Suffix(..)) => {
            minds_no_more && parts.iter().all(|part| holds(Value::Text((&**part).into())))
        }
        (Test::Compare(order, _, bound), Test::Compare(wanted_order, ..)) => {
            order == wanted_order && holds(Value::Number(bound.to_string().into()))
        }
        // `not` holds only for a value of a type that its tests can judge.
        (Test::Not(barred), Test::Not(fewer)) => match (&barred[..], &fewer[..]) {
            ([barred], [fewer]) => is_of_text(barred) && is_of_text(fewer) && test_implies(field, fewer, barred),
            _ => false,
        },
        _ => false,
    }
}

fn is_of_text(test: &Test) -> bool {
    match test {
        Test::OneOf(literals, _) => literals.iter().all(|literal| literal.text().is_some()),
        other => matches!(other, Test::Prefix(..) | Test::Suffix(..)),
    }
}

/// Whether `condition` could hold where `other` finds its field absent, or of a type that it cannot judge.
pub fn admits_unjudged(condition: &Condition, other: &Condition) -> bool {
    use ConditionResult::{Holds, Missing, Unjudged};
    if condition.field != other.field {
        return false;
    }
    let is_unjudged = |value| matches!(other.judge(value), Unjudged | Missing);
    let texts = ["x", "0"].map(|text| Value::Text(text.into()));
    let others = [Value::Number("0".into()), Value::Bool(true), Value::Json("{}".into())];
    let mut one_of_each_type = texts.iter().chain(others.iter().filter(|_| !condition.field.is_text()));
    // Under `[*]` the elements may be of several types.
    condition.field.has_wildcard()
        || condition.judge(None) == Holds && is_unjudged(None)
        || one_of_each_type.any(|value| condition.judge(Some(value)) != Unjudged && is_unjudged(Some(value)))
}
