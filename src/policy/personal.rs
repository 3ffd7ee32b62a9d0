//! What a route may see of personal data, and what its team may.

use std::fmt;

use hmac::{Hmac, KeyInit, Mac};
use schemars::JsonSchema;
use secrecy::{ExposeSecret, SecretString};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};
use sha2::Sha256;

use crate::ids::Pattern;

/// What becomes of a route's personal properties.
#[derive(Clone, Debug, Default, PartialEq, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Personal {
    #[default]
    Keep,
    Omit,
    /// Each personal value becomes its HMAC-SHA256 under this secret, in hex.
    Hash(#[schemars(with = "String")] Box<HashSecret>),
}

/// From the least that is seen to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum PersonalLevel {
    Omit,
    Hash,
    #[default]
    Keep,
}

/// The bounds of a route's file that rest on the catalog, and so have to hold under snapshots that are yet to come.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Team {
    pub name: String,
    /// With prefixes expanded. Empty for no bound.
    pub concepts: Vec<Pattern>,
    pub personal: PersonalLevel,
}

#[derive(Clone)]
pub struct HashSecret {
    text: SecretString,
    keyed: Hmac<Sha256>,
}

impl Personal {
    pub fn level(&self) -> PersonalLevel {
        match self {
            Self::Keep => PersonalLevel::Keep,
            Self::Omit => PersonalLevel::Omit,
            Self::Hash(_) => PersonalLevel::Hash,
        }
    }

    pub fn is_keep(&self) -> bool {
        matches!(self, Self::Keep)
    }

    pub fn secret(&self) -> Option<&HashSecret> {
        if let Self::Hash(secret) = self { Some(secret) } else { None }
    }
}

impl PersonalLevel {
    pub fn code(self) -> &'static str {
        match self {
            Self::Omit => "omit",
            Self::Hash => "hash",
            Self::Keep => "keep",
        }
    }
}

impl HashSecret {
    /// Whoever has one hash and its value can try every shorter secret.
    pub const ADVISED_BYTES: usize = 16;

    pub fn hash(&self, text: &str) -> String {
        hex::encode(self.keyed.clone().chain_update(text).finalize().into_bytes())
    }

    pub fn is_short(&self) -> bool {
        self.text.expose_secret().len() < Self::ADVISED_BYTES
    }
}

impl PartialEq for HashSecret {
    fn eq(&self, other: &Self) -> bool {
        self.text.expose_secret() == other.text.expose_secret()
    }
}

impl fmt::Debug for HashSecret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.text.fmt(f)
    }
}

/// Without the secret, which the routes' digest must not let anyone test guesses at.
impl Serialize for Personal {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.level().serialize(serializer)
    }
}

/// Its errors quote nothing, since what is misplaced here is likely the secret.
impl<'de> Deserialize<'de> for Personal {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_any(Forms)
    }
}

struct Forms;

const FORMS: &str = "`personal` is `keep`, `omit` or `{hash: SECRET}`";

impl<'de> de::Visitor<'de> for Forms {
    type Value = Personal;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("`keep`, `omit` or `{hash: SECRET}`")
    }

    fn visit_str<E: de::Error>(self, word: &str) -> Result<Personal, E> {
        match word {
            "keep" => Ok(Personal::Keep),
            "omit" => Ok(Personal::Omit),
            "hash" => Err(E::custom("`hash` needs a secret: write `personal: {hash: \"${VARIABLE}\"}`")),
            _ => Err(E::custom(FORMS)),
        }
    }

    fn visit_map<M: de::MapAccess<'de>>(self, mut map: M) -> Result<Personal, M::Error> {
        if map.next_key::<String>()?.as_deref() != Some("hash") {
            return Err(de::Error::custom(FORMS));
        }
        let text = map.next_value::<Option<String>>()?.filter(|text| !text.trim().is_empty());
        let text =
            text.ok_or_else(|| de::Error::custom("the secret of `hash` is empty, so anyone could hash guesses"))?;
        if map.next_key::<de::IgnoredAny>()?.is_some() {
            return Err(de::Error::custom(FORMS));
        }
        let keyed = Hmac::new_from_slice(text.as_bytes()).expect("HMAC takes a key of any length");
        Ok(Personal::Hash(Box::new(HashSecret { text: text.into(), keyed })))
    }
}
