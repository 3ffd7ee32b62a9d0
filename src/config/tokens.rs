//! `http.token`: one token that may do everything, or a list of tokens with roles.
//!
//! No error here repeats a key or a value, since a token may have been written in the place of either.

use std::{borrow::Cow, collections::HashMap, fmt};

use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Secret;

/// What a token may ask for. Each role may have all that the one before it may.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// Counts, causes and the catalog. Of an event, only its `type`, its `id` and its origin.
    Viewer,
    /// Everything, held events' payloads, keys and headers included.
    Full,
}

#[derive(Clone, Debug, PartialEq, JsonSchema)]
#[schemars(rename = "ApiToken", deny_unknown_fields)]
pub struct Token {
    /// Sent as `Authorization: Bearer TOKEN`.
    pub token: Secret,
    pub role: Role,
    /// Whose token it is. `/v1/access` and refusals tell this to whoever sends the token.
    pub name: Option<String>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Tokens(pub Vec<Token>);

impl Role {
    pub fn code(self) -> &'static str {
        match self {
            Self::Viewer => "viewer",
            Self::Full => "full",
        }
    }
}

impl Tokens {
    /// One of those that may see the most.
    pub fn widest(&self) -> Option<&Secret> {
        self.0.iter().max_by_key(|one| one.role).map(|one| &one.token)
    }

    /// Takes the new texts of a list that is otherwise the same. Says whether any has changed.
    pub(super) fn renew(&self, edited: &Self) -> bool {
        let [own, new] = [self, edited].map(|list| list.0.iter().map(|one| (one.role, &one.name)));
        own.eq(new) && self.0.iter().zip(&edited.0).filter(|(own, new)| own.token.renew(&new.token)).count() > 0
    }

    /// Reports each fault with its place under `http`. For a plain string, that place ends at the string.
    pub(super) fn check(&self, refuse: &mut impl FnMut(&str, String)) {
        if self.0.is_empty() {
            refuse("token", "the list of tokens is empty: add a `{token, role}`, or leave the key out".into());
        }
        let mut seen = HashMap::new();
        for (index, Token { token, .. }) in self.0.iter().enumerate() {
            let (text, first) = (token.expose(), *seen.entry(token.expose()).or_insert(index));
            let message = if text.is_empty() {
                "the token is empty: give it a value, or leave it out".into()
            } else if !text.bytes().all(|byte| byte.is_ascii_graphic()) {
                "a token is printable ASCII, with no space or line break".into()
            } else if first < index {
                format!("entry {} of this list has the same token: give each entry a token of its own", first + 1)
            } else {
                continue;
            };
            refuse(&format!("token/{index}/token"), message);
        }
    }
}

impl<'de> Deserialize<'de> for Role {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let written = String::deserialize(deserializer)?;
        let role = [Self::Viewer, Self::Full].into_iter().find(|role| role.code() == written);
        role.ok_or_else(|| de::Error::custom("there is no such role: write `viewer` or `full`"))
    }
}

#[derive(Deserialize)]
#[serde(try_from = "String")]
enum Key {
    Token,
    Role,
    Name,
}

impl TryFrom<String> for Key {
    type Error = &'static str;

    fn try_from(written: String) -> Result<Self, Self::Error> {
        match written.as_str() {
            "token" => Ok(Self::Token),
            "role" => Ok(Self::Role),
            "name" => Ok(Self::Name),
            _ => Err("unknown key: an entry of `http.token` has `token`, `role` and, if you wish, `name`"),
        }
    }
}

impl<'de> Deserialize<'de> for Token {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Token;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a token with its role, as `{token: …, role: viewer}`")
            }

            fn visit_map<A: de::MapAccess<'de>>(self, mut map: A) -> Result<Token, A::Error> {
                let (mut token, mut role, mut name) = (None, None, None);
                while let Some(key) = map.next_key()? {
                    match key {
                        Key::Token => token = Some(map.next_value()?),
                        Key::Role => role = Some(map.next_value()?),
                        Key::Name => name = map.next_value()?,
                    }
                }
                let token = token.ok_or_else(|| de::Error::missing_field("token"))?;
                Ok(Token { token, role: role.ok_or_else(|| de::Error::missing_field("role"))?, name })
            }
        }

        deserializer.deserialize_map(Visitor)
    }
}

impl<'de> Deserialize<'de> for Tokens {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Visitor;

        impl<'de> de::Visitor<'de> for Visitor {
            type Value = Tokens;

            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("one token, or a list of `{token: …, role: …}`")
            }

            fn visit_str<E>(self, text: &str) -> Result<Tokens, E> {
                Ok(Tokens(vec![Token { token: text.into(), role: Role::Full, name: None }]))
            }

            fn visit_seq<A: de::SeqAccess<'de>>(self, list: A) -> Result<Tokens, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(Tokens)
            }
        }

        // Asked for text, the config's reader gives any scalar as it was spelled, `007` too, and a list as a list.
        deserializer.deserialize_str(Visitor)
    }
}

impl JsonSchema for Tokens {
    fn schema_name() -> Cow<'static, str> {
        "ApiTokens".into()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        let list = json_schema!({"type": "array", "minItems": 1, "items": generator.subschema_for::<Token>()});
        json_schema!({"anyOf": [generator.subschema_for::<Secret>(), list]})
    }
}
