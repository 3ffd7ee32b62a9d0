//! What a `match` or a `where` asks of an event.

use std::{borrow::Cow, cmp::Ordering};

use super::{Case, Field, Fields, decimal::Decimal};
use crate::{
    event::plain_text,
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

    pub fn value(&self) -> Value<'static> {
        match self {
            Self::Bool(truth) => Value::Bool(*truth),
            Self::Number(number) => Value::Number(number.to_string().into()),
            Self::Text(text) => Value::Text(text.to_string().into()),
        }
    }

    #[inline]
    pub fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub enum Test {
    OneOf(Vec<Literal>, Case),
    Prefix(Vec<Box<str>>, Case),
    Suffix(Vec<Box<str>>, Case),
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

/// Conditions that all have to hold, those on the envelope first.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Conditions(pub(super) Vec<Condition>);

impl Test {
    pub fn case(&self) -> Case {
        match self {
            Self::OneOf(_, case) | Self::Prefix(_, case) | Self::Suffix(_, case) => *case,
            _ => Case::Exact,
        }
    }

    /// `is_text` lets text that spells a number be compared as one.
    pub(super) fn judge(&self, value: Option<&Value<'_>>, is_text: bool) -> ConditionResult {
        let Some(value) = value else {
            return match self {
                Self::Exists(false) => ConditionResult::Holds,
                Self::Exists(true) => ConditionResult::Missing,
                _ => ConditionResult::Unjudged,
            };
        };
        let holds = match self {
            Self::Exists(wanted) => Some(*wanted),
            Self::OneOf(literals, case) => is_one_of(value, literals, *case),
            Self::Prefix(starts, case) => {
                value.any_text(|text| starts.iter().any(|start| case.starts_with(text, start)))
            }
            Self::Suffix(ends, case) => value.any_text(|text| ends.iter().any(|end| case.ends_with(text, end))),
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
fn is_one_of(value: &Value<'_>, literals: &[Literal], case: Case) -> Option<bool> {
    let texts = || literals.iter().filter_map(Literal::text);
    if let Some(is_listed) = value.any_text(|text| texts().any(|literal| case.equals(text, literal))) {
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
        if self.field.has_wildcard() {
            return self.judge_elements(fields);
        }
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
}

impl Conditions {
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

    /// The values of a text field that its condition lists, if that is a plain equality.
    pub fn listed(&self, field: &Field) -> Vec<&str> {
        match self.on(field).map(|condition| &condition.tests[..]) {
            Some([Test::OneOf(literals, Case::Exact)]) => literals.iter().filter_map(Literal::text).collect(),
            _ => Vec::new(),
        }
    }

    /// Whether an event of this type may meet them.
    pub fn admit_type(&self, event_type: &str) -> bool {
        let value = Value::Text(event_type.into());
        self.on(&Field::event_type()).is_none_or(|condition| condition.judge(Some(&value)) == ConditionResult::Holds)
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
