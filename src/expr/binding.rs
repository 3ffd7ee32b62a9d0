//! How a value is made from an event's fields.

use std::{borrow::Cow, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::{
    Field, Fields,
    convert::{constant, constant_json, number_of, shown},
    push_json,
    steps::{STEP_NAMES, Step, failure, scaled},
    text_of,
    time_format::TimeFormat,
};
use crate::{
    ids::{Invalid, closest, invalid},
    schema::{Trouble, Value},
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "Json", into = "Json")]
pub struct Binding(Form);

#[derive(Clone, Debug, PartialEq)]
enum Form {
    Field(Field),
    Const(Value<'static>),
    /// The first one present.
    First(Vec<Binding>),
    Join(Vec<Binding>),
    From(Box<Binding>, Vec<FromStep>),
}

#[derive(Clone, Debug, PartialEq)]
enum FromStep {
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

    pub fn fields(&self) -> Vec<&Field> {
        match &self.0 {
            Form::Field(field) => vec![field],
            Form::Const(_) => Vec::new(),
            Form::First(parts) | Form::Join(parts) => parts.iter().flat_map(Self::fields).collect(),
            Form::From(source, steps) => [&**source]
                .into_iter()
                .chain(steps.iter().filter_map(FromStep::binding))
                .flat_map(Self::fields)
                .collect(),
        }
    }

    /// Each `time` format that can read no text, and what to change in it.
    pub fn useless_time_formats(&self) -> Vec<(&str, String)> {
        match &self.0 {
            Form::Field(_) | Form::Const(_) => Vec::new(),
            Form::First(parts) | Form::Join(parts) => parts.iter().flat_map(Self::useless_time_formats).collect(),
            Form::From(source, steps) => {
                let inner = [&**source].into_iter().chain(steps.iter().filter_map(FromStep::binding));
                let own =
                    steps.iter().flat_map(FromStep::time_formats).filter_map(|one| Some((&*one.written, one.flaw()?)));
                inner.flat_map(Self::useless_time_formats).chain(own).collect()
            }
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
        }
    }

    /// Whether no field has a part in the value that it gives.
    fn is_fixed(&self, fields: &dyn Fields) -> bool {
        match &self.0 {
            Form::Field(_) => false,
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
        let absent = self.fields().into_iter().filter(|field| matches!(fields.get(field), Ok(None)));
        let mut names: Vec<String> = absent.map(|field| format!("`{field}`")).collect();
        names.sort();
        names.dedup();
        format!("{} {} absent", names.join(" and "), if names.len() == 1 { "is" } else { "are" })
    }

    fn parse(written: &Json) -> Result<Self, Invalid> {
        let all = |parts: &[Json]| match parts {
            [] => Err("an empty list binds nothing".into()),
            parts => parts.iter().map(Self::parse).collect(),
        };
        Ok(Self(match written {
            Json::String(field) => {
                Form::Field(field.parse().map_err(|cause| invalid!("{cause} (for fixed text, write `{{const: …}}`)"))?)
            }
            Json::Array(alternatives) => Form::First(all(alternatives)?),
            Json::Object(keys) => match (check_keys(keys)?, keys.len()) {
                ("const", 1) => Form::Const(constant(&keys["const"])?),
                ("join", 1) => Form::Join(all(keys["join"].as_array().ok_or("`join` takes a list of bindings")?)?),
                ("from", _) => Form::From(Box::new(Self::parse(&keys["from"])?), FromStep::parse_all(keys)?),
                (form, _) => return Err(invalid!("`{form}` stands alone: to add steps, put it under `from`")),
            },
            _ => return Err(invalid!("{written} is no binding: for a fixed value, write `{{const: {written}}}`")),
        }))
    }
}

impl FromStep {
    fn parse_all(keys: &Map<String, Json>) -> Result<Vec<Self>, Invalid> {
        let parse = |name, operand: &Json| match name {
            "scale" if !operand.is_number() => Binding::parse(operand).map(Self::ScaleBy),
            _ => Step::parse(name, operand).map(Self::Fixed),
        };
        STEP_NAMES.into_iter().filter_map(|name| Some(parse(name, keys.get(name)?))).collect()
    }

    fn to_json(&self) -> (&'static str, Json) {
        match self {
            Self::Fixed(step) => step.to_json(),
            Self::ScaleBy(binding) => ("scale", json!(binding)),
        }
    }

    fn binding(&self) -> Option<&Binding> {
        if let Self::ScaleBy(binding) = self { Some(binding) } else { None }
    }

    fn time_formats(&self) -> &[TimeFormat] {
        if let Self::Fixed(step) = self { step.time_formats() } else { &[] }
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

const FORMS: [&str; 3] = ["const", "join", "from"];

/// Which form the keys are of.
fn check_keys(keys: &Map<String, Json>) -> Result<&'static str, Invalid> {
    let known = || FORMS.into_iter().chain(STEP_NAMES);
    if let Some(unknown) = keys.keys().find(|key| !known().any(|name| name == *key)) {
        return Err(match closest(unknown, known()) {
            Some(near) => invalid!("a binding has no `{unknown}`: did you mean `{near}`?"),
            None => invalid!("a binding has no `{unknown}`: use {}", known().collect::<Vec<_>>().join(", ")),
        });
    }
    FORMS.into_iter().find(|form| keys.contains_key(*form)).ok_or("a binding needs `from`, `const` or `join`".into())
}

impl TryFrom<Json> for Binding {
    type Error = Invalid;

    fn try_from(written: Json) -> Result<Self, Invalid> {
        Self::parse(&written)
    }
}

impl From<Binding> for Json {
    fn from(binding: Binding) -> Self {
        match binding.0 {
            Form::Field(field) => field.to_string().into(),
            Form::Const(value) => json!({"const": constant_json(&value)}),
            Form::First(alternatives) => json!(alternatives),
            Form::Join(parts) => json!({"join": parts}),
            Form::From(source, steps) => {
                [("from", json!(source))].into_iter().chain(steps.iter().map(FromStep::to_json)).collect()
            }
        }
    }
}

impl JsonSchema for Binding {
    fn schema_name() -> Cow<'static, str> {
        "Binding".into()
    }

    fn json_schema(_: &mut SchemaGenerator) -> Schema {
        json_schema!({
            "description": "A field; a list of bindings, of which the first present counts; `const`; `join`; or `from` with steps.",
            "type": ["string", "array", "object"],
            "propertyNames": {"enum": FORMS.into_iter().chain(STEP_NAMES).collect::<Vec<_>>()},
        })
    }
}
