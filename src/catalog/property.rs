//! A part of a normalized payload: what it may hold, and how a bound value becomes that.

use std::collections::{BTreeMap, HashSet};

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use super::is_default;
use crate::{
    event::push_json_string,
    expr::{PropertyType, closed, push_json, shown, text_of},
    ids::{ConceptId, Invalid, excerpt, invalid},
    schema::{Path, Step, Trouble, Value, items_of, json_value},
};

/// How a payload's schema marks a `decimal`.
pub const DECIMAL_PATTERN: &str = r"^-?[0-9]+(\.[0-9]+)?$";

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Property {
    #[serde(rename = "type")]
    pub property_type: PropertyType,
    #[serde(default, skip_serializing_if = "is_default")]
    pub required: bool,
    /// What the property means. A tool's parameters are filled by this.
    #[serde(default, skip_serializing_if = "is_default")]
    pub concept: Option<ConceptId>,
    /// The only values that a string or an integer may have.
    #[serde(default, skip_serializing_if = "is_default")]
    pub one_of: Option<Vec<Json>>,
    /// What each element of a list is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub items: Option<Box<Property>>,
    /// The members of an object.
    #[serde(default, skip_serializing_if = "is_default")]
    pub properties: BTreeMap<String, Property>,
    /// Its field number in Protobuf, which never changes and is never used again.
    #[serde(default, skip_serializing_if = "is_default")]
    pub number: Option<u32>,
    /// How many digits a `decimal` has in Avro. Without it, Avro gets a string.
    #[serde(default, skip_serializing_if = "is_default")]
    pub precision: Option<u16>,
    /// How many of those digits follow the point.
    #[serde(default, skip_serializing_if = "is_default")]
    pub scale: Option<u16>,
    /// Whether it is about a person, so that a route can leave it out or hash it. Default: only a `json` one is.
    #[serde(default, skip_serializing_if = "is_default")]
    pub personal: Option<bool>,
}

/// Gives what stands in a copy for the text of a personal value.
pub type Hasher<'h> = Option<&'h dyn Fn(&str) -> String>;

/// How the decimals inside a list or an object are written.
#[derive(Clone, Copy, PartialEq)]
pub enum Decimals {
    /// As in a normalized payload.
    Quoted,
    /// For conditions to compare.
    Numbers,
}

impl From<PropertyType> for Property {
    fn from(property_type: PropertyType) -> Self {
        let (required, concept, one_of, items, properties, number, precision, scale, personal) = Default::default();
        Self { property_type, required, concept, one_of, items, properties, number, precision, scale, personal }
    }
}

impl Property {
    /// The value as this property has it. An object loses the members that are not declared.
    #[inline]
    pub fn convert<'v>(&self, value: Value<'v>, decimals: Decimals) -> Result<Value<'v>, Invalid> {
        self.convert_hashing(value, (decimals, None))
    }

    /// The same, with each single value hashed that says `personal: true`.
    #[inline]
    pub fn convert_hashing<'v>(&self, value: Value<'v>, way: (Decimals, Hasher<'_>)) -> Result<Value<'v>, Invalid> {
        let single = match (self.property_type, self.property_type.convert(value)?, &self.one_of) {
            (PropertyType::List, list, _) => return self.convert_list(list, way),
            (PropertyType::Object, Value::Json(object), _) => return self.convert_object(&object, way),
            (_, value, Some(allowed)) => chosen(value, allowed)?,
            (_, value, None) => value,
        };
        Ok(match way {
            (_, Some(hash)) if self.personal == Some(true) => Value::Text(hash(&text_of(single)).into()),
            _ => single,
        })
    }

    fn convert_list(&self, list: Value<'_>, way: (Decimals, Hasher<'_>)) -> Result<Value<'static>, Invalid> {
        let any = Self::from(PropertyType::Json);
        let items = self.items.as_deref().unwrap_or(&any);
        let (mut json, mut index, mut result) = (vec![b'['], 0, Ok(()));
        let mut push = |element: Result<Option<Value<'_>>, Trouble>| {
            json.extend((index > 0).then_some(b','));
            result = match element {
                Ok(Some(value)) => items.push(&mut json, value, way),
                Ok(None) if items.property_type == PropertyType::Json => items.push(&mut json, null(), way),
                Ok(None) => Err("it is absent".into()),
                Err(trouble) => Err(unread(trouble)),
            }
            .map_err(|cause| invalid!("element {index}: {cause}"));
            index += 1;
            result.is_ok()
        };
        items_of("data", &Path::default(), list, &mut |item| push(item.get(&Path::default()))).map_err(unread)?;
        result.map(|()| closed(json, b']'))
    }

    fn convert_object(&self, object: &str, way: (Decimals, Hasher<'_>)) -> Result<Value<'static>, Invalid> {
        let mut json = vec![b'{'];
        for (name, member) in &self.properties {
            match json_value(object, &Path(vec![Step::Member(name.clone())])).map_err(unread)? {
                Some(value) => {
                    json.extend((json.len() > 1).then_some(b','));
                    push_json_string(&mut json, name);
                    json.push(b':');
                    member.push(&mut json, value, way).map_err(|cause| invalid!("`{}`: {cause}", excerpt(name)))?;
                }
                None if member.required => return Err(invalid!("`{}` is required, and is absent", excerpt(name))),
                None => {}
            }
        }
        Ok(closed(json, b'}'))
    }

    fn push(&self, json: &mut Vec<u8>, value: Value<'_>, way: (Decimals, Hasher<'_>)) -> Result<(), Invalid> {
        let value = self.convert_hashing(value, way)?;
        match way.0 {
            Decimals::Quoted => self.property_type.push_json(json, &value),
            Decimals::Numbers => push_json(json, &value),
        }
        Ok(())
    }

    /// Why these cannot be its `oneOf`, and what to do.
    pub fn flaw_of_one_of(&self, allowed: &[Json]) -> Option<(String, &'static str)> {
        let (fits, noun, help): (fn(&Json) -> bool, _, _) = match self.property_type {
            PropertyType::String => (Json::is_string, "string", "put it in quotes"),
            PropertyType::Integer => (Json::is_i64, "integer", "list whole numbers, with no quotes"),
            _ => {
                return Some((
                    "only a `string` or an `integer` has `oneOf`".into(),
                    "for a list, put it under `items`",
                ));
            }
        };
        let mut seen = HashSet::new();
        match allowed.iter().find(|one| !fits(one) || !seen.insert(*one)) {
            Some(twice) if fits(twice) => {
                Some((format!("{} is listed twice", excerpt(&twice.to_string())), "remove one"))
            }
            Some(unfit) => Some((format!("{} is no {noun}", excerpt(&unfit.to_string())), help)),
            None => {
                allowed.is_empty().then(|| ("an empty `oneOf` allows nothing".into(), "list the values, or remove it"))
            }
        }
    }

    /// The part at these steps. A `json` one stands for whatever lies inside it.
    pub fn at(&self, steps: &[Step]) -> Option<&Self> {
        match steps {
            _ if self.property_type == PropertyType::Json => Some(self),
            [] | [Step::Open(_), ..] => Some(self),
            [Step::Member(name), rest @ ..] => self.properties.get(name)?.at(rest),
            [_, rest @ ..] => self.items.as_ref()?.at(rest),
        }
    }

    /// Whether it is a list or an object, or has a `oneOf`.
    pub fn has_shape(&self) -> bool {
        matches!(self.property_type, PropertyType::List | PropertyType::Object) || self.one_of.is_some()
    }

    /// Whether it, or any part of it, has a `number` or a `precision`: both are of use only to consumers' code.
    pub fn states_encoding(&self) -> bool {
        self.has_part(&|part| part.number.is_some() || part.precision.is_some())
    }

    /// Whether the first release cannot read it.
    pub fn needs_format_2(&self) -> bool {
        self.has_shape() || self.states_encoding() || self.personal.is_some()
    }

    /// The members of an object, or of the objects in a list at any depth.
    pub fn members(&self) -> &BTreeMap<String, Self> {
        self.items.as_ref().map_or(&self.properties, |items| items.members())
    }

    /// Its type with that of its elements, such as "list of decimal".
    pub fn type_name(&self) -> String {
        let own = json!(self.property_type).as_str().unwrap_or_default().to_owned();
        self.items.as_ref().map_or(own, |items| format!("list of {}", items.type_name()))
    }

    fn schema(&self) -> Json {
        let mut schema = match self.property_type {
            PropertyType::String => json!({"type": "string"}),
            PropertyType::Integer => json!({"type": "integer"}),
            PropertyType::Number => json!({"type": "number"}),
            PropertyType::Decimal => json!({"type": "string", "pattern": DECIMAL_PATTERN}),
            PropertyType::Boolean => json!({"type": "boolean"}),
            PropertyType::Timestamp => json!({"type": "string", "format": "date-time"}),
            PropertyType::Json => json!({}),
            PropertyType::List => {
                json!({"type": "array", "items": self.items.as_ref().map_or(json!({}), |one| one.schema())})
            }
            PropertyType::Object => object_schema(&self.properties).into(),
        };
        if let Some(allowed) = &self.one_of {
            schema["enum"] = json!(allowed);
        }
        if let Some(concept) = &self.concept {
            schema["x-concept"] = concept.as_str().into();
        }
        schema
    }
}

/// The JSON Schema of an object with these members, and no others.
pub(super) fn object_schema(properties: &BTreeMap<String, Property>) -> Map<String, Json> {
    let schemas: Map<_, _> = properties.iter().map(|(name, property)| (name.clone(), property.schema())).collect();
    let required: Vec<_> = properties.iter().filter(|(_, property)| property.required).map(|(name, _)| name).collect();
    let keywords = [
        ("type", json!("object")),
        ("properties", schemas.into()),
        ("required", json!(required)),
        ("additionalProperties", json!(false)),
    ];
    keywords.into_iter().map(|(keyword, value)| (keyword.to_owned(), value)).collect()
}

/// Of an enum's aliases, the one that is allowed is written.
fn chosen<'v>(value: Value<'v>, allowed: &[Json]) -> Result<Value<'v>, Invalid> {
    let is_allowed = |text: &str| allowed.iter().any(|one| one == text);
    match &value {
        Value::Text(text) if is_allowed(text) => Ok(value),
        Value::Aliases(names) if let Some(name) = names.iter().find(|name| is_allowed(name)) => {
            Ok(Value::Text(name.clone().into()))
        }
        Value::Number(digits) if digits.parse::<i64>().is_ok_and(|whole| allowed.iter().any(|one| *one == whole)) => {
            Ok(value)
        }
        _ => Err(invalid!("{} is not in its `oneOf`, {}", shown(&value), excerpt(&json!(allowed).to_string()))),
    }
}

fn unread(trouble: Trouble) -> Invalid {
    Invalid::new(trouble.into_cause())
}

fn null() -> Value<'static> {
    Value::Json("null".into())
}
