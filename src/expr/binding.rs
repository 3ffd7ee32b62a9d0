//! How a value is made from an event's fields.

use std::{borrow::Cow, collections::BTreeMap, fmt};

use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use super::{
    Field, Fields,
    convert::{number_of, shown},
    push_json,
    steps::{Step, failure, scaled},
    text_of,
    time_format::TimeFormat,
};
use crate::{
    ids::{Invalid, invalid},
    schema::{Trouble, Value},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "Json")]
pub struct Binding(pub(super) Form);

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Form {
    Field(Field),
    Const(Value<'static>),
    /// The first one present.
    First(Vec<Binding>),
    Join(Vec<Binding>),
    From(Box<Binding>, Vec<FromStep>),
    /// A list, and what each of its elements becomes.
    Each(Field, Box<Binding>),
    Object(BTreeMap<String, Binding>),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) enum FromStep {
    Fixed(Step),
    /// `scale`, with a power that another binding gives.
    ScaleBy(Binding),
}

#[derive(Debug)]
pub enum BindError {
    Payload(Trouble),
    /// A clause that says which value could not be converted, and why.
    Failed(Invalid),
}

impl BindError {
    /// The same, said of a part of a list or an object.
    pub fn within(self, place: fmt::Arguments<'_>) -> Self {
        match self {
            Self::Failed(cause) => Self::Failed(invalid!("{place}: {cause}")),
            trouble => trouble,
        }
    }
}

impl fmt::Display for BindError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Payload(Trouble::Found(finding)) => f.write_str(&finding.cause),
            Self::Payload(Trouble::Unreadable(unreadable)) => f.write_str(&unreadable.cause),
            Self::Payload(Trouble::Needs(_)) => f.write_str("the payload needs a schema from a registry"),
            Self::Failed(cause) => cause.fmt(f),
        }
    }
}

impl From<Field> for Binding {
    fn from(field: Field) -> Self {
        Self(Form::Field(field))
    }
}

impl Binding {
    /// Whether it gives the record's whole key: it is `kafka.key`, or a list that gets as far as that.
    pub fn gives_whole_key(&self, fields: &dyn Fields) -> bool {
        match &self.0 {
            Form::Field(field) => matches!(field, Field::Key(path) if path.0.is_empty()),
            Form::First(alternatives) => (alternatives.iter())
                .find(|one| one.gives_whole_key(fields) || !matches!(one.value(fields), Ok(None)))
                .is_some_and(|one| one.gives_whole_key(fields)),
            _ => false,
        }
    }

    /// The field, if the binding is nothing more.
    pub fn as_field(&self) -> Option<&Field> {
        if let Form::Field(field) = &self.0 { Some(field) } else { None }
    }

    /// What each element becomes, if it makes a list.
    pub fn element(&self) -> Option<&Self> {
        if let Form::Each(_, element) = &self.0 { Some(element) } else { None }
    }

    /// The list that it goes through, if it makes one.
    pub fn list(&self) -> Option<&Field> {
        if let Form::Each(list, _) = &self.0 { Some(list) } else { None }
    }

    /// If it makes an object.
    pub fn members(&self) -> Option<&BTreeMap<String, Self>> {
        if let Form::Object(members) = &self.0 { Some(members) } else { None }
    }

    /// The bindings of which the first present counts: itself, unless it is a list of them.
    pub fn alternatives(&self) -> Vec<&Self> {
        if let Form::First(all) = &self.0 { all.iter().flat_map(Self::alternatives).collect() } else { vec![self] }
    }

    /// The parts of a `join`. Any other binding is its own one part.
    pub fn joined(&self) -> &[Self] {
        if let Form::Join(parts) = &self.0 { parts } else { std::slice::from_ref(self) }
    }

    /// The values that it is known to give: its `const`, or those of a table that is its last step.
    pub fn fixed_values(&self) -> Vec<&Value<'static>> {
        match &self.0 {
            Form::Const(value) => vec![value],
            Form::From(_, steps) if let Some(FromStep::Fixed(Step::Values(table, default))) = steps.last() => {
                table.values().chain(default).collect()
            }
            _ => Vec::new(),
        }
    }

    fn parts(&self) -> Vec<&Self> {
        match &self.0 {
            Form::Field(_) | Form::Const(_) => Vec::new(),
            Form::First(parts) | Form::Join(parts) => parts.iter().collect(),
            Form::From(source, steps) => {
                [&**source].into_iter().chain(steps.iter().filter_map(FromStep::binding)).collect()
            }
            Form::Each(_, element) => vec![element],
            Form::Object(members) => members.values().collect(),
        }
    }

    fn steps(&self) -> impl Iterator<Item = &Step> {
        let steps = if let Form::From(_, steps) = &self.0 { &steps[..] } else { &[] };
        steps.iter().filter_map(|step| if let FromStep::Fixed(step) = step { Some(step) } else { None })
    }

    /// The event's fields that it reads. One under `item` stands as its list's, with `[*]`.
    pub fn fields(&self) -> Vec<Field> {
        let inner = self.parts().into_iter().flat_map(Self::fields);
        match &self.0 {
            Form::Field(field) => vec![field.clone()],
            Form::Each(list, _) => {
                [list.clone()].into_iter().chain(inner.map(|one| one.within_each_of(list))).collect()
            }
            _ => inner.collect(),
        }
    }

    /// Each `time` format that can read no text, and what to change in it.
    pub fn useless_time_formats(&self) -> Vec<(&str, String)> {
        let own =
            self.steps().flat_map(Step::time_formats).filter_map(|one: &TimeFormat| Some((&*one.written, one.flaw()?)));
        self.parts().into_iter().flat_map(Self::useless_time_formats).chain(own).collect()
    }

    /// What is allowed, and is hardly meant: each as a message and its help.
    pub fn likely_slips(&self) -> Vec<(String, &'static str)> {
        let steps: Vec<_> = self.steps().collect();
        let mut slips: Vec<_> = (0..steps.len()).filter_map(|at| steps[at].likely_slip(&steps[..at])).collect();
        if self.element().is_some_and(|element| !element.fields().iter().any(|field| matches!(field, Field::Item(_)))) {
            slips.push((
                "the `bind` of this `each` reads nothing of the element".into(),
                "write `item.NAME`, or `item`",
            ));
        }
        slips.extend(self.parts().into_iter().flat_map(Self::likely_slips));
        slips
    }

    /// Whether the first release cannot read it.
    pub fn needs_format_2(&self) -> bool {
        match &self.0 {
            Form::Field(field) => field.needs_format_2(),
            Form::Each(..) | Form::Object(_) => true,
            _ => self.steps().any(Step::needs_format_2) || self.parts().into_iter().any(Self::needs_format_2),
        }
    }

    /// None if what it needs is absent.
    pub fn value<'a>(&'a self, fields: &'a dyn Fields) -> Result<Option<Value<'a>>, BindError> {
        match &self.0 {
            Form::Field(field) => fields.get(field).map_err(BindError::Payload),
            Form::Const(Value::Text(text)) => Ok(Some(Value::Text((&**text).into()))),
            Form::Const(value) => Ok(Some(value.clone())),
            Form::First(alternatives) => {
                let mut unreadable = None;
                for alternative in alternatives {
                    match alternative.value(fields) {
                        Ok(None) => {}
                        // A fixed value stands in for what is absent, and an unreadable field may not be.
                        Ok(Some(_)) if unreadable.is_some() && alternative.is_fixed(fields) => break,
                        Err(error @ BindError::Payload(Trouble::Unreadable(_))) => {
                            unreadable = unreadable.or(Some(error))
                        }
                        value => return value,
                    }
                }
                unreadable.map_or(Ok(None), Err)
            }
            Form::Join(parts) => {
                let (mut joined, mut unreadable) = (String::new(), None);
                for part in parts {
                    match part.text(fields) {
                        Ok(Some(text)) => joined.push_str(&text),
                        Ok(None) => return Ok(None),
                        Err(error @ BindError::Payload(Trouble::Unreadable(_))) => {
                            unreadable = unreadable.or(Some(error))
                        }
                        Err(error) => return Err(error),
                    }
                }
                unreadable.map_or(Ok(Some(Value::Text(joined.into()))), Err)
            }
            Form::From(source, steps) => {
                let Some(value) = source.value(fields)? else { return Ok(None) };
                steps.iter().try_fold(value, |value, step| step.apply(value, fields)).map(Some)
            }
            Form::Each(list, element) => element.for_each_of(list, fields),
            Form::Object(members) => Self::object_of(members, fields),
        }
    }

    /// Whether no field has a part in the value that it gives.
    fn is_fixed(&self, fields: &dyn Fields) -> bool {
        match &self.0 {
            Form::Field(_) | Form::Each(..) => false,
            Form::Object(members) => {
                members.values().all(|one| one.is_fixed(fields) || matches!(one.value(fields), Ok(None)))
            }
            Form::Const(_) => true,
            Form::First(all) => {
                all.iter().find(|one| matches!(one.value(fields), Ok(Some(_)))).is_some_and(|one| one.is_fixed(fields))
            }
            Form::Join(parts) => parts.iter().all(|part| part.is_fixed(fields)),
            Form::From(source, _) => source.is_fixed(fields),
        }
    }

    /// The value as JSON text; none if absent.
    pub fn json(&self, fields: &dyn Fields) -> Result<Option<String>, BindError> {
        Ok(self.value(fields)?.map(|value| {
            let mut json = Vec::new();
            push_json(&mut json, &value);
            String::from_utf8_lossy(&json).into_owned()
        }))
    }

    /// The value as text; none if absent.
    pub fn text<'a>(&'a self, fields: &'a dyn Fields) -> Result<Option<Cow<'a, str>>, BindError> {
        Ok(self.value(fields)?.map(text_of))
    }

    /// The fields that it found absent, for a message: "`data.a` is absent".
    pub fn absence(&self, fields: &dyn Fields) -> String {
        let absent =
            self.fields().into_iter().filter(|field| !field.has_wildcard() && matches!(fields.get(field), Ok(None)));
        let mut names: Vec<String> = absent.map(|field| format!("`{field}`")).collect();
        names.sort();
        names.dedup();
        format!("{} {} absent", names.join(" and "), if names.len() == 1 { "is" } else { "are" })
    }
}

impl FromStep {
    fn binding(&self) -> Option<&Binding> {
        if let Self::ScaleBy(binding) = self { Some(binding) } else { None }
    }

    fn apply<'a>(&'a self, value: Value<'a>, fields: &'a dyn Fields) -> Result<Value<'a>, BindError> {
        let binding = match self {
            Self::Fixed(step) => return step.apply(value).map_err(BindError::Failed),
            Self::ScaleBy(binding) => binding,
        };
        let failed = |why: String| BindError::Failed(failure(&value, &why));
        let power = (binding.value(fields)?)
            .ok_or_else(|| failed(format!("cannot be scaled, as {}", binding.absence(fields))))?;
        let whole = number_of(&power).and_then(|power| power.to_integer());
        let whole = whole.ok_or_else(|| failed(format!("cannot be scaled by {}", shown(&power))))?;
        scaled(&value, whole).map_err(BindError::Failed)
    }
}
