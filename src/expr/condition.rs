//! What a `match` or a `where` asks of an event.

use std::{borrow::Cow, cmp::Ordering, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json};

use super::{Field, Fields, decimal::Decimal};
use crate::{
    event::plain_text,
    ids::{Invalid, closest, invalid},
    schema::{Obstacle, Trouble, Value},
};

/// A value that a field may equal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Literal {
    Bool(bool),
    Number(Decimal),
    Text(Box<str>),
}

impl Literal {
    /// None for an object or an array, which equal no literal.
    pub fn of(value: &Value<'_>) -> Option<Self> {
        match value {
            Value::Bool(truth) => Some(Self::Bool(*truth)),
            Value::Number(digits) => Decimal::parse(digits).map(Self::Number),
            other => other.as_text().map(|text| Self::Text(text.into())),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    OneOf(Vec<Literal>),
    Prefix(Vec<Box<str>>),
    Suffix(Vec<Box<str>>),
    /// The value has to compare with the bound in this way, or equal it where the flag says so.
    Compare(Ordering, bool, Decimal),
    Exists(bool),
    Not(Vec<Test>),
}

/// From best to worst, so that the result of several tests is the greatest of theirs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ConditionResult {
    Holds,
    /// The field is absent or of another JSON type, so the test cannot say.
    Unjudged,
    /// `exists: true` of an absent field.
    Missing,
    Fails,
}

/// All that is asked of one field.
#[derive(Clone, Debug, PartialEq)]
pub struct Condition {
    pub field: Field,
    pub tests: Vec<Test>,
}

/// A `match` or a `where`: conditions that all have to hold, those on the envelope first.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(try_from = "Map<String, Json>")]
pub struct Conditions(Vec<Condition>);

impl Test {
    /// `is_text` lets text that spells a number be compared as one.
    fn judge(&self, value: Option<&Value<'_>>, is_text: bool) -> ConditionResult {
        let Some(value) = value else {
            return match self {
                Self::Exists(false) => ConditionResult::Holds,
                Self::Exists(true) => ConditionResult::Missing,
                _ => ConditionResult::Unjudged,
            };
        };
        let holds = match self {
            Self::Exists(wanted) => Some(*wanted),
            Self::OneOf(literals) => is_one_of(value, literals),
            Self::Prefix(starts) => value.any_text(|text| starts.iter().any(|start| text.starts_with(&**start))),
            Self::Suffix(ends) => value.any_text(|text| ends.iter().any(|end| text.ends_with(&**end))),
            Self::Compare(order, or_equal, bound) => match value {
                Value::Number(digits) => Decimal::parse(digits),
                Value::Text(digits) if is_text => Decimal::parse(digits),
                _ => None,
            }
            .map(|number| number.cmp(bound))
            .map(|found| found == *order || *or_equal && found.is_eq()),
            Self::Not(tests) => match judge_all(tests, Some(value), is_text) {
                ConditionResult::Unjudged => None,
                result => Some(result != ConditionResult::Holds),
            },
        };
        holds.map_or(
            ConditionResult::Unjudged,
            |holds| if holds { ConditionResult::Holds } else { ConditionResult::Fails },
        )
    }
}

/// None if no literal has the value's type.
fn is_one_of(value: &Value<'_>, literals: &[Literal]) -> Option<bool> {
    let texts =
        || literals.iter().filter_map(|literal| if let Literal::Text(text) = literal { Some(text) } else { None });
    if let Some(is_listed) = value.any_text(|text| texts().any(|literal| **literal == *text)) {
        return texts().next().map(|_| is_listed);
    }
    let value = Literal::of(value)?;
    let same_type = |literal: &Literal| std::mem::discriminant(literal) == std::mem::discriminant(&value);
    literals.iter().any(same_type).then(|| literals.contains(&value))
}

fn judge_all(tests: &[Test], value: Option<&Value<'_>>, is_text: bool) -> ConditionResult {
    tests.iter().map(|test| test.judge(value, is_text)).max().unwrap_or(ConditionResult::Holds)
}

impl Condition {
    pub fn judge(&self, value: Option<&Value<'_>>) -> ConditionResult {
        judge_all(&self.tests, value, self.field.is_text())
    }

    #[inline]
    pub fn judge_in(&self, fields: &dyn Fields) -> Result<ConditionResult, Trouble> {
        match fields.get(&self.field) {
            Ok(Some(value)) if matches!(&self.field, Field::Data(path) if path.0.is_empty()) => {
                self.judge_payload(&value)
            }
            Ok(value) => Ok(self.judge(value.as_ref())),
            // A header that is no text is there all the same.
            Err(Trouble::Unreadable(unreadable))
                if matches!(unreadable.obstacle, Obstacle::NoText { .. })
                    && matches!(self.field, Field::Header(_))
                    && matches!(self.tests[..], [Test::Exists(_)]) =>
            {
                Ok(self.judge(Some(&Value::Bytes(Cow::default()))))
            }
            Err(trouble) => Err(trouble),
        }
    }

    /// Bytes that were not decoded can be told by their base64, but might say anything.
    fn judge_payload(&self, value: &Value<'_>) -> Result<ConditionResult, Trouble> {
        let is_undecoded = match value {
            Value::Text(text) => plain_text(text.as_bytes()).is_none(),
            other => matches!(other, Value::Bytes(_)),
        };
        let result = self.judge(Some(value));
        let is_certain = |test: &Test| match test {
            Test::Exists(_) => true,
            Test::Not(_) => false,
            _ => result == ConditionResult::Holds,
        };
        if !is_undecoded || self.tests.iter().all(is_certain) {
            return Ok(result);
        }
        let cause = "`data` cannot be compared, as it is bytes that were not decoded".to_owned();
        Err(Obstacle::NoText { is_utf8: matches!(value, Value::Text(_)) }.because(cause))
    }

    fn parse(field: &str, written: &Json) -> Result<Self, Invalid> {
        let field: Field = field.parse()?;
        Ok(Self { tests: parse_tests(written, field.is_text())?, field })
    }
}

const OPERATORS: [&str; 8] = ["not", "prefix", "suffix", "exists", "gt", "gte", "lt", "lte"];

fn parse_tests(written: &Json, is_text: bool) -> Result<Vec<Test>, Invalid> {
    let Json::Object(operators) = written else {
        let literals = listed(written)?.iter().map(|value| parse_literal(value, is_text));
        return Ok(vec![Test::OneOf(literals.collect::<Result<_, _>>()?)]);
    };
    if operators.is_empty() {
        return Err(invalid!(
            "an empty condition asks nothing: use a value, a list, or one of {}",
            OPERATORS.join(", ")
        ));
    }
    let mut operators: Vec<_> = operators.iter().collect();
    operators.sort_by_key(|(name, _)| *name);
    operators.into_iter().map(|(name, operand)| parse_test(name, operand, is_text)).collect()
}

fn parse_test(name: &str, operand: &Json, is_text: bool) -> Result<Test, Invalid> {
    let texts = || {
        let text = |value: &Json| {
            value.as_str().map(Box::from).ok_or_else(|| invalid!("`{name}` takes text: put {value} in quotes"))
        };
        listed(operand)?.iter().map(text).collect::<Result<_, _>>()
    };
    let compare = |order, or_equal| match operand {
        Json::Number(bound) => Ok(Test::Compare(order, or_equal, bound.into())),
        _ => Err(invalid!("`{name}` takes a number")),
    };
    match name {
        "prefix" => texts().map(Test::Prefix),
        "suffix" => texts().map(Test::Suffix),
        "exists" => operand.as_bool().map(Test::Exists).ok_or("`exists` is `true` or `false`".into()),
        "gt" => compare(Ordering::Greater, false),
        "gte" => compare(Ordering::Greater, true),
        "lt" => compare(Ordering::Less, false),
        "lte" => compare(Ordering::Less, true),
        "not" if operand.get("exists").is_some() => {
            Err("`exists` cannot stand under `not`: use `exists: false` or `exists: true`".into())
        }
        "not" => parse_tests(operand, is_text).map(Test::Not),
        _ => Err(match closest(name, OPERATORS) {
            Some(near) => invalid!("`{name}` is no condition: did you mean `{near}`?"),
            None => invalid!(
                "`{name}` is no condition: use one of {}, or name a nested field as `data.a.{name}`",
                OPERATORS.join(", ")
            ),
        }),
    }
}

fn listed(written: &Json) -> Result<&[Json], Invalid> {
    match written {
        Json::Array(values) if values.is_empty() => Err("an empty list matches nothing".into()),
        Json::Array(values) => Ok(values),
        value => Ok(std::slice::from_ref(value)),
    }
}

fn parse_literal(written: &Json, is_text: bool) -> Result<Literal, Invalid> {
    match written {
        Json::String(text) => Ok(Literal::Text(text.as_str().into())),
        Json::Null => Err("null counts as absent: use `{exists: false}`".into()),
        Json::Array(_) | Json::Object(_) => Err("a list holds text, numbers, `true` or `false`".into()),
        // A snapshot spells 1.0 as 1, so the text that was meant would be lost.
        Json::Number(number) if is_text && number.is_f64() => {
            Err(invalid!("this field is compared as text: put {number} in quotes"))
        }
        _ if is_text => Ok(Literal::Text(written.to_string().into())),
        Json::Bool(truth) => Ok(Literal::Bool(*truth)),
        Json::Number(number) => Ok(Literal::Number(number.into())),
    }
}

impl Conditions {
    /// Checks one entry, so that an error can point at it.
    pub fn check_entry(field: &str, condition: &Json) -> Result<(), Invalid> {
        Condition::parse(field, condition).map(drop)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn iter(&self) -> std::slice::Iter<'_, Condition> {
        self.0.iter()
    }

    pub fn fields(&self) -> impl Iterator<Item = &Field> {
        self.iter().map(|condition| &condition.field)
    }

    pub fn on(&self, field: &Field) -> Option<&Condition> {
        self.iter().find(|condition| condition.field == *field)
    }

    /// The values that the `type` condition lists, if it is an equality.
    pub fn types(&self) -> Vec<&str> {
        match self.on(&Field::Attribute("type".into())).map(|condition| &condition.tests[..]) {
            Some([Test::OneOf(literals)]) => literals
                .iter()
                .filter_map(|literal| if let Literal::Text(text) = literal { Some(&**text) } else { None })
                .collect(),
            _ => Vec::new(),
        }
    }

    /// Whether they all hold. The payload is read only if the envelope passes. An unreadable field is trouble only if
    /// all the other conditions hold.
    pub fn hold(&self, fields: &dyn Fields) -> Result<bool, Trouble> {
        let mut unreadable = None;
        for condition in self.iter() {
            match condition.judge_in(fields) {
                Ok(ConditionResult::Holds) => {}
                Ok(_) => return Ok(false),
                Err(trouble @ Trouble::Unreadable(_)) => unreadable = unreadable.or(Some(trouble)),
                Err(trouble) => return Err(trouble),
            }
        }
        unreadable.map_or(Ok(true), Err)
    }

    /// The worst result and the first condition to give it; none if all hold. An unreadable field is trouble unless
    /// another condition declines the event.
    pub fn objection(&self, fields: &dyn Fields) -> Result<Option<(ConditionResult, &Condition)>, Trouble> {
        let (mut worst, mut unreadable) = (None, None);
        for condition in self.iter() {
            match condition.judge_in(fields) {
                Ok(ConditionResult::Fails) => return Ok(Some((ConditionResult::Fails, condition))),
                Ok(result) if result > worst.map_or(ConditionResult::Holds, |(result, _)| result) => {
                    worst = Some((result, condition));
                }
                Ok(_) => {}
                Err(trouble @ Trouble::Unreadable(_)) => unreadable = unreadable.or(Some(trouble)),
                Err(trouble) => return Err(trouble),
            }
        }
        unreadable.filter(|_| !matches!(worst, Some((ConditionResult::Missing, _)))).map_or(Ok(worst), Err)
    }
}

impl TryFrom<Map<String, Json>> for Conditions {
    type Error = Invalid;

    fn try_from(written: Map<String, Json>) -> Result<Self, Invalid> {
        let parse = |(field, condition): (&String, &Json)| {
            Condition::parse(field, condition).map_err(|cause| invalid!("`{field}`: {cause}"))
        };
        let mut conditions = written.iter().map(parse).collect::<Result<Vec<_>, _>>()?;
        conditions.sort_by(|a, b| a.field.cmp(&b.field));
        conditions.shrink_to_fit();
        match conditions.windows(2).find(|pair| pair[0].field == pair[1].field) {
            Some(pair) => Err(invalid!("`{}` is named twice, in two spellings", pair[0].field)),
            None => Ok(Self(conditions)),
        }
    }
}

fn one_or_list(mut values: Vec<Json>) -> Json {
    if values.len() == 1 { values.remove(0) } else { values.into() }
}

fn number_json(number: &Decimal) -> Json {
    serde_json::from_str(&number.to_string()).expect("it was read from a JSON number")
}

fn tests_json(tests: &[Test]) -> Json {
    let texts = |texts: &[Box<str>]| one_or_list(texts.iter().map(|text| Json::from(&**text)).collect());
    let mut operators = Map::new();
    for test in tests {
        let (name, operand) = match test {
            Test::OneOf(literals) => {
                let json = |literal: &Literal| match literal {
                    Literal::Bool(truth) => Json::from(*truth),
                    Literal::Number(number) => number_json(number),
                    Literal::Text(text) => Json::from(&**text),
                };
                return one_or_list(literals.iter().map(json).collect());
            }
            Test::Prefix(starts) => ("prefix", texts(starts)),
            Test::Suffix(ends) => ("suffix", texts(ends)),
            Test::Compare(Ordering::Greater, or_equal, bound) => {
                (if *or_equal { "gte" } else { "gt" }, number_json(bound))
            }
            Test::Compare(_, or_equal, bound) => (if *or_equal { "lte" } else { "lt" }, number_json(bound)),
            Test::Exists(wanted) => ("exists", Json::from(*wanted)),
            Test::Not(tests) => ("not", tests_json(tests)),
        };
        operators.insert(name.to_owned(), operand);
    }
    operators.into()
}

impl Serialize for Conditions {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter().map(|condition| (condition.field.to_string(), tests_json(&condition.tests))))
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.field, tests_json(&self.tests))
    }
}

impl JsonSchema for Conditions {
    fn schema_name() -> Cow<'static, str> {
        "Conditions".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "For each field: a value, a list of values, or operators. All have to hold.",
            "type": "object",
            "additionalProperties": {
                "type": ["string", "number", "boolean", "array", "object"],
                "propertyNames": {"enum": OPERATORS},
            },
        })
    }
}
